/* Opening and closing a file, and the record of what was found in it. */
#include "file/file.h"

#include "base/pool.h"
#include "host/host.h"

#define DEFAULT_MAX_IMAGE_SIZE GIB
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

static fatbin_error *open_bytes(span bytes, mapping owner, const fatbin_open_opts *opts,
                                fatbin_file **out) {
    *out = NULL;
    fatbin_file *file = malloc(sizeof *file);
    if (!file) {
        mapping_close(&owner);
        return error_no_memory();
    }
    *file =
        (fatbin_file){.bytes = bytes, .mapping = owner, .links_lock = PTHREAD_MUTEX_INITIALIZER};
    fatbin_error *error = options_copy(&file->opts, sizeof file->opts, opts);
    if (!file->opts.max_image_size)
        file->opts.max_image_size = DEFAULT_MAX_IMAGE_SIZE;
    file->opts.max_image_size = min_u64(file->opts.max_image_size, SIZE_MAX / 8);
    file->opts.threads = min_u64(file->opts.threads, POOL_MAX_THREADS);
    if (!error)
        error = host_read(file);
    if (error) {
        fatbin_close(file);
        return error;
    }
    *out = file;
    return NULL;
}

fatbin_error *file_open_mapping(mapping bytes, const fatbin_open_opts *opts, fatbin_file **out) {
    return open_bytes(bytes.bytes, bytes, opts, out);
}

fatbin_error *fatbin_open_memory(const void *data, size_t size, const fatbin_open_opts *opts,
                                 fatbin_file **out) {
    return open_bytes((span){data, size}, (mapping){0}, opts, out);
}

fatbin_error *fatbin_open(const char *path, const fatbin_open_opts *opts, fatbin_file **out) {
    *out = NULL;
    mapping bytes;
    fatbin_error *error = mapping_open(path, &bytes);
    if (!error)
        error = file_open_mapping(bytes, opts, out);
    return error ? error_wrap(error, "%s", path) : NULL;
}

void fatbin_close(fatbin_file *file) {
    if (!file)
        return;
    for (size_t i = 0; i < file->problems.count; i++)
        fatbin_error_free(file->problems.items[i]);
    array_free(&file->problems);
    array_free(&file->members);
    array_free(&file->modules);
    free((void *)file->links);
    pthread_mutex_destroy(&file->links_lock);
    arena_free(&file->arena);
    mapping_close(&file->mapping);
    free(file);
}
