/* fatinspect extract: each image as a file of its own.
 *
 * A file's name is made here, from the input's base name and numbers, and never taken from inside
 * the input, so nothing can be written outside the folder. */
#include "base/unicode.h"
#include "cli/destination.h"
#include "cli/selection.h"
#include "commands/commands.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>

#define MAX_STEM 120

static const option options[] = {
    {"output", "DIR", "the folder to write to, which is made if need be", 'o'},
    {"force", NULL, "replace files that are there already"},
    {0},
};

static const column columns[] = {
    PLACE_COLUMNS,
    {"module", "module"},
    {"index"},
    {"kind"},
    {"target", "target"},
    {"bytes", "size", STYLE_BYTES},
    {"path", "written to"},
};

typedef struct {
    invocation *in;
    binary *binary;
    table *files;
    const char *folder;
    bool force;
    map stems; /* in lower case, as some file systems see them; with how often each was used */
    arena arena;
    text stem, path;
} extraction;

/* Keeps letters of any script, digits, and "._+-" after the first character. */
static void add_safe_name(text *out, const char *path) {
    const char *base = basename(path);
    for (span rest = span_of_string(base); rest.size && out->size < MAX_STEM;) {
        uint32_t c;
        size_t size = utf8_next(rest, &c);
        bool is_letter =
            c < 0x80 ? isalnum((int)c) : c >= 0xc0 && (c < 0x2000 || (c >= 0x3040 && c < 0xfe00));
        if (is_letter || (out->size && c < 0x80 && strchr("._+-", (int)c)))
            text_append(out, rest.data, size);
        else
            text_add_char(out, '_');
        rest = span_from(rest, size);
    }
}

/* Binaries of one name, from different folders, become NAME, NAME~2 and so on. */
static bool choose_stem(extraction *e, const binary *b) {
    const char *name = b->member ? b->member : b->path;
    text_clear(&e->stem);
    add_safe_name(&e->stem, strcmp(name, "-") == 0 ? "stdin" : name);
    char *key = arena_strdup(&e->arena, text_string(&e->stem));
    for (char *c = key; c && *c; c++)
        *c = (char)tolower((unsigned char)*c);
    map_entry *uses = key ? map_insert(&e->stems, key, strlen(key), NULL) : NULL;
    if (uses && ++uses->number > 1)
        text_printf(&e->stem, "~%zu", uses->number);
    return uses && !e->stem.failed;
}

/* What cannot be decompressed by anybody but NVIDIA is written as it is stored. */
static const char *extension_of(const fatbin_image *image) {
    static const char *const extensions[] = {[FATBIN_CUBIN] = "cubin",
                                             [FATBIN_PTX] = "ptx",
                                             [FATBIN_LTO] = "ltoir",
                                             [FATBIN_OTHER] = "bin"};
    return image->opaque ? "stored" : extensions[image->target.kind];
}

/* Returns DIR/STEM.MODULE-IMAGE.TARGET.EXTENSION, or NULL if memory ran out. */
static const char *path_of(extraction *e, const fatbin_image *image) {
    text_clear(&e->path);
    text_printf(&e->path, "%s%s%s.%zu-%zu.%s.%s", e->folder,
                e->folder[strlen(e->folder) - 1] == '/' ? "" : "/", text_string(&e->stem),
                image->module->index, image->index, image->target_name.text, extension_of(image));
    return e->path.failed ? NULL : e->path.data;
}

static fatbin_error *check_replaceable(const extraction *e, const char *path) {
    struct stat status;
    if (lstat(path, &status))
        return NULL;
    for (size_t i = 0; i < e->in->operands.count; i++)
        if (!S_ISLNK(status.st_mode) && same_file(path, e->in->operands.items[i]))
            return error_new(FATBIN_ERR_ARGUMENT, "%s is one of the inputs, and is not replaced",
                             path);
    if (!e->force)
        return error_new(FATBIN_ERR_ARGUMENT,
                         "%s is there already: give --force to replace it, or another folder",
                         path);
    return NULL;
}

static fatbin_error *write_file(const extraction *e, const char *path, span bytes) {
    destination file;
    fatbin_error *error = destination_create(path, e->force, &file);
    if (error)
        return error;
    fwrite(bytes.data, 1, bytes.size, file.stream);
    return destination_commit(&file);
}

static bool write_image(void *context, const fatbin_image *image, span bytes, fatbin_error *error) {
    extraction *e = context;
    if (error && !image->opaque) {
        binary_fail(e->in, e->binary, error);
        return true;
    }
    fatbin_error_free(error);
    bytes = image->opaque ? image->payload : bytes;
    const char *path = path_of(e, image);
    error = path ? write_file(e, path, bytes) : error_no_memory();
    if (error) {
        fail_with(e->in, STATUS_ERROR, error);
        return false;
    }
    table_add(e->files, PLACE_CELLS(e->binary, image->module), cell_count(image->module->index),
              cell_count(image->index), cell_text(kind_name(image->target.kind)),
              cell_text(image->target_name.text), cell_count(bytes.size), cell_text(path));
    return true;
}

static void extract_binary(invocation *in, binary *b, void *context) {
    extraction *e = context;
    e->binary = b;
    image_list images = select_images(in, b, SELECT_ALL);
    select_by_kernel(in, b, &images);
    check_ptx_file(in, b, &images);
    fatbin_error *error = choose_stem(e, b) ? NULL : error_no_memory();
    for (size_t i = 0; i < images.count && !error; i++) {
        const char *path = path_of(e, images.items[i]);
        error = path ? check_replaceable(e, path) : error_no_memory();
    }
    if (!error && images.count)
        error = make_folders(e->folder);
    if (error)
        fail_with(in, STATUS_ERROR, error);
    else
        images_load_each(&images, in->threads, write_image, e);
    array_free(&images);
}

static void run_extract(invocation *in) {
    extraction e = {
        .in = in, .folder = option_value(in, "output"), .force = option_given(in, "force")};
    if (!e.folder || !*e.folder) {
        fail_usage(in, "extract needs a folder to write to: -o DIR");
        return;
    }
    e.files = document_table(&in->document, "files", columns, COUNT_OF(columns), FOR_ALL);
    inputs_visit_operands(in, extract_binary, &e);
    map_free(&e.stems);
    arena_free(&e.arena);
    text_free(&e.stem);
    text_free(&e.path);
}

const command extract_command = {
    .name = "extract",
    .question = "Give me the images as files.",
    .usage = "[OPTION]... FILE... -o DIR",
    .help =
        "Writes each image, decompressed, as DIR/NAME.MODULE-IMAGE.TARGET.cubin, .ptx or .ltoir, "
        "with the "
        "numbers that `list` shows. Obfuscated LTO-IR is written as it is stored, as .stored.\n\n"
        "If a file of a binary is there already, none of that binary's are written without "
        "--force.",
    .examples = "fatinspect extract app -o images\n"
                "fatinspect extract libops.so --target sm_90 --kernel softmax -o images --force",
    .options = options,
    .traits = TAKES_USUAL & ~TAKES_OUTPUT,
    .run = run_extract,
};
