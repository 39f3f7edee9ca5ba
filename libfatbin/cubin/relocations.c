#include "cubin/relocations.h"

#include <limits.h>

bool cubin_relocation_at(const cubin *c, const elf_section *section, size_t index,
                         cubin_relocation *out) {
    Elf_Data *data = index <= INT_MAX ? elf_file_data(&c->elf, section) : NULL;
    GElf_Rel rel;
    GElf_Rela entry;
    bool has_addend = gelf_getrela(data, (int)index, &entry) != NULL;
    if (!has_addend) {
        if (!gelf_getrel(data, (int)index, &rel))
            return false;
        entry = (GElf_Rela){rel.r_offset, rel.r_info};
    }
    size_t symbol = GELF_R_SYM(entry.r_info);
    *out = (cubin_relocation){entry.r_offset, (uint32_t)GELF_R_TYPE(entry.r_info),
                              symbol < c->symbol_count ? &c->symbols[symbol] : NULL, has_addend,
                              entry.r_addend};
    return true;
}
