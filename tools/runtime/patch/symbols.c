/* Reads the full symbol table, or the dynamic one of a runtime that is a library by another name.
 */
#include "patch/symbols.h"

static const elf_section *symbol_table(const elf_file *elf) {
    const elf_section *table = elf_file_section(elf, ".symtab");
    if (!table)
        table = elf_file_section(elf, ".dynsym");
    bool is_ours = elf->header.e_ident[EI_CLASS] == ELFCLASS64;
    return table && is_ours && table->header.sh_link < elf->section_count ? table : NULL;
}

static bool defines(const runtime_symbols *found, const char *name) {
    for (size_t i = 0; i < found->functions.count; i++)
        if (strcmp(found->functions.items[i].name, name) == 0)
            return true;
    return false;
}

/* The runtime is one object file, which the linker takes whole: so what it has tells its age. */
static unsigned major_version(const runtime_symbols *found) {
    if (!defines(found, "__cudaRegisterFatBinary"))
        return 0;
    if (defines(found, "cudaGetDeviceProperties_v2"))
        return 12;
    return defines(found, "__cudaGetKernel") ? 13 : 0;
}

runtime_symbols runtime_symbols_find(const elf_file *elf) {
    runtime_symbols found = {0};
    const elf_section *table = symbol_table(elf);
    if (!table)
        return found;
    span names = elf->sections[table->header.sh_link].bytes;
    for (size_t i = 0; i < table->bytes.size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        memcpy(&symbol, table->bytes.data + i * sizeof symbol, sizeof symbol);
        span start = span_from(names, symbol.st_name);
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
            !(span_starts_with(start, "cuda", 4) || span_starts_with(start, "__cuda", 6)))
            continue;
        const char *name = elf_string_at(names, symbol.st_name);
        if (name && !array_push(&found.functions,
                                (runtime_function){name, symbol.st_value, symbol.st_size}))
            return found;
    }
    found.major = major_version(&found);
    return found;
}
