/* Looks into programs and libraries for NVIDIA's runtime. */
#ifndef RUNTIME_PATCH_SYMBOLS_H
#define RUNTIME_PATCH_SYMBOLS_H

#include "base/array.h"
#include "base/elf.h"
#include "base/mapping.h"

typedef struct {
    mapping file;
    elf_file elf;
} mapped_elf;

/* Returns false for a file that cannot be read or is no ELF file, and then there is nothing to
 * close. */
bool mapped_elf_open(const char *path, mapped_elf *out);
void mapped_elf_close(mapped_elf *opened);

typedef struct {
    const char *name; /* borrowed from the file */
    uint64_t address, size;
} runtime_function;

typedef struct {
    /* 12 or 13; 0 if the symbols show no runtime, or an older one. */
    unsigned major;
    /* All that it defines whose names could be the API's, whatever their binding. */
    ARRAY(runtime_function) functions;
} runtime_symbols;

/* The caller frees `functions` with array_free(). If memory runs out, nothing is found. */
runtime_symbols runtime_symbols_find(const elf_file *elf);

/* elf_has_text() and elf_holds_runtime() search .rodata, so they work on a stripped file too. */
bool elf_has_text(const elf_file *elf, const char *wanted);
bool elf_holds_runtime(const elf_file *elf);

/* Returns whether the file is NVRTC or nvJitLink, or has one of them linked in. */
bool elf_holds_compiler(const elf_file *elf);

/* Returns a path to this process's own program. */
const char *own_program_path(void);

#endif
