/* Which images and kernels of a binary a command works on, under --target and --kernel. */
#ifndef FATINSPECT_CLI_SELECTION_H
#define FATINSPECT_CLI_SELECTION_H

#include "cli/inputs.h"

typedef enum {
    SELECT_ALL,     /* every image, link inputs too */
    SELECT_PTX,     /* all PTX, link inputs too: a linked module has none of its own */
    SELECT_CUBINS,  /* cubins, without link inputs that a linked module stands for */
    SELECT_KERNELS, /* the same, and PTX where --target names it or its module has no cubin */
} selection;

/* Returns the images that --target keeps, in the file's order. Free the list with array_free(). */
image_list select_images(invocation *in, binary *b, selection which);
/* With --kernel, drops the images that hold no matching kernel. */
void select_by_kernel(invocation *in, binary *b, image_list *images);

/* Parses a PTX file and reports any error, for commands that would not otherwise look inside it. No
 * header says where such a file should end, so only parsing shows that it was cut short. With
 * --kernel, select_by_kernel() has already parsed it. */
void check_ptx_file(invocation *in, binary *b, const image_list *images);

/* Adds that there is no PTX, what there is instead, and the nvcc flag that would embed it. */
void explain_missing_ptx(const fatbin_file *file, text *out);

/* Borrows `contents` for the visit. The kernels have their demangled names, and are not filtered.
 */
typedef void selection_visitor(invocation *in, binary *b, const fatbin_image *image,
                               const fatbin_kernels *contents, void *context);

/* Reads the images on all threads, reports the damaged ones, and visits the others in order. */
void visit_contents(invocation *in, binary *b, const image_list *images, selection_visitor *visit,
                    void *context);

#endif
