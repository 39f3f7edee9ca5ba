/* Reads the full symbol table, or else the dynamic one: a runtime may be a renamed library. */
#include "patch/symbols.h"

#include <errno.h>
#include <sys/auxv.h>

bool mapped_elf_open(const char *path, mapped_elf *out) {
    out->file = (mapping){0};
    fatbin_error *error = mapping_open(path, &out->file);
    if (!error)
        error = elf_file_open(out->file.bytes, &out->elf);
    if (!error)
        return true;
    fatbin_error_free(error);
    mapping_close(&out->file);
    return false;
}

void mapped_elf_close(mapped_elf *opened) {
    elf_file_close(&opened->elf);
    mapping_close(&opened->file);
}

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

/* Returns the runtime's major version, or 0. The linker takes the runtime as one whole object file,
 * so the functions that are present identify the version. */
static unsigned major_version(const runtime_symbols *found) {
    if (!defines(found, "__cudaRegisterFatBinary"))
        return 0;
    if (defines(found, "cudaGetDeviceProperties_v2"))
        return 12;
    return defines(found, "__cudaGetKernel") ? 13 : 0;
}

/* Adds the functions that the file defines whose names start with `prefix`, with or without two
 * leading underscores. Returns false if memory ran out. */
static bool find_functions(const elf_file *elf, const char *prefix, runtime_symbols *found) {
    const elf_section *table = symbol_table(elf);
    if (!table)
        return true;
    span names = elf->sections[table->header.sh_link].bytes;
    for (size_t i = 0; i < table->bytes.size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        memcpy(&symbol, table->bytes.data + i * sizeof symbol, sizeof symbol);
        span start = span_from(names, symbol.st_name);
        if (span_starts_with(start, "__", 2))
            start = span_from(start, 2);
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
            !span_starts_with(start, prefix, strlen(prefix)))
            continue;
        const char *name = elf_string_at(names, symbol.st_name);
        if (name && !array_push(&found->functions,
                                (runtime_function){name, symbol.st_value, symbol.st_size}))
            return false;
    }
    return true;
}

runtime_symbols runtime_symbols_find(const elf_file *elf) {
    runtime_symbols found = {0};
    if (find_functions(elf, "cuda", &found))
        found.major = major_version(&found);
    return found;
}

bool elf_has_text(const elf_file *elf, const char *wanted) {
    const elf_section *constants = elf_file_section(elf, ".rodata");
    return constants && constants->bytes.size &&
           memmem(constants->bytes.data, constants->bytes.size, wanted, strlen(wanted));
}

bool elf_holds_runtime(const elf_file *elf) {
    return elf_has_text(elf, "/cudart.shm.");
}

bool elf_holds_compiler(const elf_file *elf) {
    runtime_symbols found = {0};
    bool holds = find_functions(elf, "nvrtcCompileProgram", &found) &&
                 find_functions(elf, "nvJitLinkComplete", &found) && found.functions.count;
    array_free(&found.functions);
    return holds;
}

const char *own_program_path(void) {
    /* If the dynamic loader was run as the command, /proc/self/exe names the loader and not the
     * program. */
    return getauxval(AT_BASE) ? "/proc/self/exe" : program_invocation_name;
}
