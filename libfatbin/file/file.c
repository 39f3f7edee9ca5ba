/* Opening and closing a file. */
#include "file/file.h"

#include "base/pool.h"
#include "host/host.h"

#define DEFAULT_MAX_IMAGE_SIZE GIB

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
