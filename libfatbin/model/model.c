/* Names for the records of an open file, and the functions that add to them. */
#include "model/model.h"

#define MAX_PROBLEMS 1000

const char *format_name(file_format format) {
    static const char *const names[] = {
        [FORMAT_DATA] = "data",
        [FORMAT_ELF_EXECUTABLE] = "ELF executable",
        [FORMAT_ELF_LIBRARY] = "ELF shared library",
        [FORMAT_ELF_OBJECT] = "ELF object",
        [FORMAT_PE] = "Windows program or DLL",
        [FORMAT_COFF] = "COFF object",
        [FORMAT_ARCHIVE] = "static archive",
        [FORMAT_FATBIN] = "fatbin",
        [FORMAT_CUBIN] = "cubin",
        [FORMAT_PTX] = "PTX",
    };
    return names[format];
}

const char *origin_name(fatbin_origin origin) {
    static const char *const names[] = {
        [FATBIN_REGISTERED] = "registered",
        [FATBIN_LINK_INPUT] = "link-input",
        [FATBIN_EMBEDDED] = "embedded",
    };
    return names[origin];
}

const char *compression_name(compression method) {
    static const char *const names[] = {
        [COMPRESSION_NONE] = "none", [COMPRESSION_ZLIB] = "zlib",       [COMPRESSION_LZ4] = "lz4",
        [COMPRESSION_ZSTD] = "zstd", [COMPRESSION_UNKNOWN] = "unknown",
    };
    return names[method];
}

fatbin_error *image_error(const fatbin_image *image, fatbin_error *error) {
    const fatbin_module *module = image->module;
    if (!module->bare || module->file->modules.count > 1)
        error = error_wrap(error, "module %zu, image %zu (%s)", module->index, image->index,
                           image->target_name.text);
    return module->member ? error_wrap(error, "%s", module->member) : error;
}

fatbin_module *file_add_module(fatbin_file *file, const fatbin_module *module) {
    fatbin_module *copy = arena_copy(&file->arena, module, 1, sizeof *copy);
    if (!copy || !array_push(&file->modules, copy))
        return NULL;
    copy->file = file;
    copy->index = file->modules.count - 1;
    return copy;
}

fatbin_error *file_add_problem(fatbin_file *file, const char *member, fatbin_error *problem) {
    if (member)
        problem = error_wrap(problem, "%s", member);
    if (fatbin_error_code(problem) == FATBIN_ERR_NO_MEMORY)
        return problem;
    if (file->problems.count == MAX_PROBLEMS)
        return error_wrap(problem, "damaged in more than %d places, the last of them",
                          MAX_PROBLEMS);
    if (array_push(&file->problems, problem))
        return NULL;
    fatbin_error_free(problem);
    return error_no_memory();
}
