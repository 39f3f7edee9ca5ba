/* The relocations of a cubin, read through libelf. */
#ifndef FATBIN_CUBIN_RELOCATIONS_H
#define FATBIN_CUBIN_RELOCATIONS_H

#include "cubin/cubin.h"

typedef struct {
    uint64_t offset; /* in the section that is relocated */
    uint32_t type;
    const cubin_symbol *symbol; /* NULL if the cubin has no such symbol */
    bool has_addend;            /* otherwise the addend is in the bytes at `offset` */
    int64_t addend;
} cubin_relocation;

/* Reads entry `index` of a SHT_REL or SHT_RELA section. Returns false past the last entry, and for
 * a section that is damaged or of another type. It uses the cubin's libelf handle, so only one
 * thread may call it at a time. */
bool cubin_relocation_at(const cubin *c, const elf_section *section, size_t index,
                         cubin_relocation *out);

#endif
