#include "base/elf.h"

#include <pthread.h>
#include <stdlib.h>

/* Sections and their symbols may share a name, and one name may be the end of another. */
#define NAME_BYTES_PER_FILE_BYTE 8

static void start_libelf(void) {
    elf_version(EV_CURRENT);
}

const char *elf_string_at(span table, uint64_t offset) {
    if (offset >= table.size)
        return NULL;
    const uint8_t *start = table.data + offset;
    bool ends = !table.data[table.size - 1] || memchr(start, 0, table.size - offset);
    return ends ? (const char *)start : NULL;
}

fatbin_error *elf_file_count_name(elf_file *elf, const char *name) {
    size_t size = strnlen(name, MAX_NAME_SIZE + 1);
    uint64_t offset = (uint64_t)((const uint8_t *)name - elf->bytes.data);
    elf->name_bytes += size;
    if (size > MAX_NAME_SIZE)
        return error_at(FATBIN_ERR_LIMIT, offset, "a name is longer than the limit of 1 MiB");
    if (elf->name_bytes / NAME_BYTES_PER_FILE_BYTE > elf->bytes.size)
        return error_at(
            FATBIN_ERR_LIMIT, offset,
            "names overlap, and add up to more than the limit of %d times the ELF file's size",
            NAME_BYTES_PER_FILE_BYTE);
    return NULL;
}

static fatbin_error *read_sections(elf_file *elf) {
    const GElf_Ehdr *header = &elf->header;
    if (!header->e_shoff)
        return NULL;
    /* libelf takes a table that is cut short for no table at all. */
    size_t count;
    if (elf_getshdrnum(elf->handle, &count) || !count)
        return error_at(FATBIN_ERR_TRUNCATED, header->e_shoff,
                        "the ELF section table is cut short (the data ends at 0x%zx)",
                        elf->bytes.size);
    elf->sections = calloc(count, sizeof *elf->sections);
    if (!elf->sections)
        return error_no_memory();
    elf->section_count = count;
    for (size_t i = 0; i < count; i++) {
        elf_section *section = &elf->sections[i];
        if (!gelf_getshdr(elf_getscn(elf->handle, i), &section->header))
            return error_at(FATBIN_ERR_DAMAGED, header->e_shoff, "ELF section %zu: %s", i,
                            elf_errmsg(-1));
        if (section->header.sh_type != SHT_NOBITS && section->header.sh_type != SHT_NULL)
            section->bytes =
                span_slice(elf->bytes, section->header.sh_offset, section->header.sh_size);
    }
    size_t names;
    if (elf_getshdrstrndx(elf->handle, &names) || names >= count ||
        elf->sections[names].header.sh_type != SHT_STRTAB ||
        elf->sections[names].bytes.size < elf->sections[names].header.sh_size)
        return error_at(FATBIN_ERR_DAMAGED, header->e_shoff,
                        "the ELF section names cannot be found");
    for (size_t i = 0; i < count; i++) {
        const char *name =
            elf_string_at(elf->sections[names].bytes, elf->sections[i].header.sh_name);
        elf->sections[i].name = name ? name : "";
        fatbin_error *error = name ? elf_file_count_name(elf, name) : NULL;
        if (error)
            return error;
    }
    return NULL;
}

fatbin_error *elf_file_open(span bytes, elf_file *out) {
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_libelf);
    *out = (elf_file){.bytes = bytes};
    fatbin_error *error;
    if (bytes.size < sizeof(Elf64_Ehdr))
        return error_at(FATBIN_ERR_TRUNCATED, 0, "the ELF header is cut short");
    out->handle = elf_memory((char *)bytes.data, bytes.size); /* it only reads */
    if (!out->handle || elf_kind(out->handle) != ELF_K_ELF ||
        !gelf_getehdr(out->handle, &out->header))
        error = error_at(FATBIN_ERR_DAMAGED, 0, "the ELF header is damaged");
    else
        error = read_sections(out);
    if (error)
        elf_file_close(out);
    return error;
}

void elf_file_close(elf_file *elf) {
    elf_end(elf->handle);
    free(elf->sections);
    *elf = (elf_file){0};
}

const elf_section *elf_file_section(const elf_file *elf, const char *name) {
    for (size_t i = 0; i < elf->section_count; i++)
        if (strcmp(elf->sections[i].name, name) == 0)
            return &elf->sections[i];
    return NULL;
}

Elf_Data *elf_file_data(const elf_file *elf, const elf_section *section) {
    return elf_getdata(elf_getscn(elf->handle, (size_t)(section - elf->sections)), NULL);
}
