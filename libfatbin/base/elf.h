/* An ELF file's header and sections, read through libelf. One thread uses a handle at a time. */
#ifndef FATBIN_BASE_ELF_H
#define FATBIN_BASE_ELF_H

#include "base/error.h"

#include <gelf.h>

typedef struct {
    const char *name; /* "" if it has none that can be read */
    GElf_Shdr header;
    span bytes; /* what the file holds of it: nothing for NOBITS, and less than sh_size if cut */
} elf_section;

typedef struct {
    Elf *handle;
    span bytes;
    GElf_Ehdr header;
    elf_section *sections; /* by ELF index */
    size_t section_count;
    uint64_t name_bytes; /* counted so far */
} elf_file;

/* Everything borrows from `bytes`. On failure there is nothing to close. */
MUST_USE fatbin_error *elf_file_open(span bytes, elf_file *out);
void elf_file_close(elf_file *elf);
/* Returns the first section of that name, or NULL. */
const elf_section *elf_file_section(const elf_file *elf, const char *name);
/* Returns a section's contents as gelf_getnote() and similar functions take them, or NULL if they
 * are damaged. */
Elf_Data *elf_file_data(const elf_file *elf, const elf_section *section);
/* Checks a name from one of the file's string tables against the size limits. Without the limits,
 * names that share their bytes would make the work quadratic in the file's size. elf_file_open()
 * has already counted the names of sections. */
MUST_USE fatbin_error *elf_file_count_name(elf_file *elf, const char *name);
/* Returns the NUL-terminated string at `offset` of a string table, or NULL. */
const char *elf_string_at(span table, uint64_t offset);

#endif
