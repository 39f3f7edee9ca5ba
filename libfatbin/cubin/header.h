/* Reads a cubin's target, toolkit and length from its headers. */
#ifndef FATBIN_CUBIN_HEADER_H
#define FATBIN_CUBIN_HEADER_H

#include "cubin/cubin.h"

/* Opens `c->elf`, and fills the target, the toolkit and the layout. */
MUST_USE fatbin_error *cubin_read_header(span bytes, cubin *c);
/* Returns whether the section occupies sh_size bytes of the file. */
bool cubin_section_is_stored(const elf_section *section);

#endif
