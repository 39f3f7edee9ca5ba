/* fatinspect list: every image, from the headers alone. */
#include "cli/images.h"
#include "cli/selection.h"
#include "commands/commands.h"

static void note_unknown_kinds(const binary *b, const image_list *images) {
    size_t count = 0;
    const fatbin_image *last = NULL;
    for (size_t i = 0; i < images->count; i++) {
        if (images->items[i]->target.kind == FATBIN_OTHER) {
            last = images->items[i];
            count++;
        }
    }
    if (last)
        note("%s: %zu image%s of a kind that we can list but not read, such as kind 0x%x in module "
             "%zu",
             b->label, count, plural(count), last->entry_kind, last->module->index);
}

static void list_binary(invocation *in, binary *b, void *rows) {
    image_list images = select_images(in, b, SELECT_ALL);
    select_by_kernel(in, b, &images);
    check_ptx_file(in, b, &images);
    images_add(rows, b, &images);
    note_unknown_kinds(b, &images);
    array_free(&images);
}

static void run_list(invocation *in) {
    inputs_visit_operands(in, list_binary, images_table(&in->document, FOR_ALL));
}

const command list_command = {
    .name = "list",
    .question = "Which images are inside?",
    .usage = "[OPTION]... FILE...",
    .help =
        "Lists each cubin, PTX text and LTO-IR image, with its module and the section that holds "
        "it. "
        "A module is one fatbin, and the driver picks one image from each.\n\n"
        "A module is `registered` by the program, a `link-input` left over from -rdc linking, or "
        "`embedded` in plain data that the program loads by itself.",
    .examples = "fatinspect list app\n"
                "fatinspect list libops.so --target sm_90a --json",
    .traits = TAKES_USUAL,
    .run = run_list,
};
