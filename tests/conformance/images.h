/* The texture and surface objects that some cases of the conformance suite read or write. */
#ifndef CONFORMANCE_IMAGES_H
#define CONFORMANCE_IMAGES_H

#include <stddef.h>

/* Makes the object that a line of images.txt describes (after its kernel's name), with texels from
 * `inputs`. Returns NULL, or what went wrong. Objects live until the process ends. */
const char *image_create(void *driver, const char *description, const unsigned char *inputs,
                         size_t input_size, unsigned long long *handle);

#endif
