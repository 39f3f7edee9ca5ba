/* fatinspect cuobjdump: what NVIDIA's cuobjdump would print, for the scripts that parse it. */
#include "commands/commands.h"
#include "commands/cuobjdump/dump.h"
#include "container/layout.h"

#include <sys/stat.h>
#include <unistd.h>

/* Scripts look for "release X.Y" in the version, to learn which layout to expect. */
#define FOLLOWED_RELEASE "13.2"

static char *absolute_path(const char *path) {
    text full = {0};
    char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
    if (folder)
        text_printf(&full, "%s/", folder);
    text_add(&full, path);
    free(folder);
    return text_take(&full);
}

/* cuobjdump takes a file of any other kind for one with no device code, unless it is very short. */
static void refuse_foreign_file(dump *d) {
    struct stat status;
    if (stat(d->path, &status) == 0 && status.st_size >= CONTAINER_HEADER_SIZE)
        dump_no_device_code(d);
    else
        dump_fail(d, error_new(FATBIN_ERR_FOREIGN, "Invalid fatbin header in '%s'", d->path));
}

static void open_and_dump(dump *d, const char *path, unsigned threads) {
    fatbin_file *file;
    fatbin_open_opts opts = {.size = sizeof opts, .threads = threads};
    fatbin_error *error = fatbin_open(path, &opts, &file);
    if (!error) {
        dump_file(d, file);
        fatbin_close(file);
        return;
    }
    if (fatbin_error_code(error) == FATBIN_ERR_IO)
        dump_fail(d, error_new(FATBIN_ERR_IO, "Could not open input file '%s'", d->path));
    else if (fatbin_error_code(error) == FATBIN_ERR_FOREIGN)
        refuse_foreign_file(d);
    else
        dump_fail(d, error_copy(error));
    fatbin_error_free(error);
}

static void answer(dump *d, unsigned threads) {
    const request *r = &d->request;
    if (r->given[FLAG_VERSION]) {
        fprintf(d->stream, "cuobjdump: fatinspect %s\nPrints the layouts of release %s\n",
                fatbin_version(), FOLLOWED_RELEASE);
        return;
    }
    if (r->given[FLAG_HELP] || r->files.count != 1) {
        request_print_usage(d->stream);
        return;
    }
    char *path = absolute_path(r->files.items[0]);
    d->path = path;
    if (path)
        open_and_dump(d, r->files.items[0], threads);
    else
        dump_fail(d, error_no_memory());
    free(path);
}

static void run_cuobjdump(invocation *in) {
    dump d = {.stream = in->output.stream, .terminal = in->output.width != 0};
    fatbin_error *error = request_parse(&d.request, in->operands.items, in->operands.count);
    if (error)
        dump_fail(&d, error);
    else
        answer(&d, in->threads);
    dump_flush(&d);
    if (d.out.failed)
        dump_fail(&d, error_no_memory());
    in->passed_on_status = d.status;
    text_free(&d.out);
    request_free(&d.request);
}

const command cuobjdump_command = {
    .name = "cuobjdump",
    .question = "What would cuobjdump print?",
    .usage = "[FLAG]... FILE",
    .help =
        "Takes the flags of NVIDIA's cuobjdump, and gives its output and its exit codes. A link "
        "named cuobjdump does the same. `fatinspect cuobjdump -h` lists the flags.",
    .examples = "fatinspect cuobjdump -sass -arch sm_90 -fun _Z5saxpyifPfS_ app\n"
                "ln -s \"$(command -v fatinspect)\" ~/.local/bin/cuobjdump",
    .traits = TAKES_RAW,
    .run = run_cuobjdump,
};
