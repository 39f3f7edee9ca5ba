/* Parses every PTX image of a binary, and prints the images, their bytes and the CPU seconds. */
#include "container/reader.h"
#include "ptx/tree.h"

#include <stdio.h>
#include <time.h>

typedef struct {
    size_t images, bytes;
    clock_t ticks;
} totals;

static fatbin_error *parse_image(image_reader *reader, const fatbin_image *image, totals *sum) {
    span source;
    fatbin_error *error = image_load(reader, image, &source);
    if (error)
        return error;
    ptx_module *tree;
    clock_t start = clock();
    error = ptx_parse(source.data, source.size, PTX_PARSE_ALL, &tree);
    ptx_module_free(tree);
    *sum = (totals){sum->images + 1, sum->bytes + source.size, sum->ticks + clock() - start};
    return error ? image_error(image, error) : NULL;
}

int main(int argc, char **argv) {
    fatbin_file *file = NULL;
    fatbin_error *error = argc == 2 ? fatbin_open(argv[1], NULL, &file)
                                    : error_new(FATBIN_ERR_ARGUMENT, "usage: parse_ptx FILE");
    image_reader reader = {0};
    totals sum = {0};
    for (size_t m = 0; !error && m < fatbin_module_count(file); m++) {
        const fatbin_module *module = fatbin_module_at(file, m);
        for (size_t i = 0; !error && i < module->image_count; i++) {
            if (module->images[i].target.kind == FATBIN_PTX)
                error = parse_image(&reader, &module->images[i], &sum);
        }
    }
    int status = error != NULL;
    if (error)
        fprintf(stderr, "%s\n", fatbin_error_message(error));
    else
        printf("%zu %zu %f\n", sum.images, sum.bytes, (double)sum.ticks / CLOCKS_PER_SEC);
    fatbin_error_free(error);
    image_reader_free(&reader);
    fatbin_close(file);
    return status;
}
