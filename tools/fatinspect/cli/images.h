/* The `images` table, which several commands give. */
#ifndef FATINSPECT_CLI_IMAGES_H
#define FATINSPECT_CLI_IMAGES_H

#include "cli/inputs.h"

table *images_table(document *d, audience readers);
void images_add(table *images, binary *b, const image_list *list);

#endif
