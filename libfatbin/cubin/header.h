/* What a cubin says of itself, and of the bytes that it takes. */
#ifndef FATBIN_CUBIN_HEADER_H
#define FATBIN_CUBIN_HEADER_H

#include "cubin/cubin.h"

/* Opens `c->elf`, and fills the target, the toolkit and the layout. */
MUST_USE fatbin_error *cubin_read_header(span bytes, cubin *c);
/* Whether the section's size is one of bytes in the file. */
bool cubin_section_is_stored(const elf_section *section);

#endif
