/* The sections of an ELF executable, shared library or object. */
#include "host/host.h"

#include "base/cursor.h"
#include "base/elf.h"

#define SECTION_LLVM_OFFLOADING 0x6fff4c0b

/* A position-independent executable is a shared object that names an interpreter. */
static bool names_interpreter(span bytes) {
    uint64_t table = span_le(bytes, offsetof(Elf64_Ehdr, e_phoff), 8);
    uint64_t count = span_le(bytes, offsetof(Elf64_Ehdr, e_phnum), 2);
    cursor c = cursor_at(bytes, table);
    for (uint64_t i = 0; i < count && !c.overrun; i++)
        if (span_le(cursor_bytes(&c, sizeof(Elf64_Phdr)), 0, 4) == PT_INTERP)
            return true;
    return false;
}

file_format elf_host_format(span bytes) {
    uint64_t type = span_le(bytes, offsetof(Elf64_Ehdr, e_type), 2);
    if (type == ET_EXEC || (type == ET_DYN && names_interpreter(bytes)))
        return FORMAT_ELF_EXECUTABLE;
    return type == ET_DYN ? FORMAT_ELF_LIBRARY : FORMAT_ELF_OBJECT;
}

static bool is_data(const elf_section *section) {
    const GElf_Shdr *header = &section->header;
    return (header->sh_type == SHT_PROGBITS || header->sh_type == SECTION_LLVM_OFFLOADING) &&
           !(header->sh_flags & (SHF_EXECINSTR | SHF_COMPRESSED)) &&
           !starts_with(section->name, ".debug_") && !starts_with(section->name, ".eh_frame");
}

fatbin_error *elf_host_sections(span bytes, host_sections *out) {
    elf_file elf;
    fatbin_error *error = elf_file_open(bytes, &elf);
    for (size_t i = 0; i < elf.section_count && !error; i++) {
        const elf_section *section = &elf.sections[i];
        if (section->header.sh_type == SHT_NULL || section->header.sh_type == SHT_NOBITS)
            continue;
        if (!array_push(out,
                        (host_section){.name = section->name,
                                       .bytes = section->bytes,
                                       .is_data = is_data(section),
                                       .cut_short = section->bytes.size < section->header.sh_size,
                                       .offset = section->header.sh_offset}))
            error = error_no_memory();
    }
    elf_file_close(&elf);
    return error;
}
