/* Finds NVIDIA's runtime among the symbols of an ELF file. */
#ifndef RUNTIME_PATCH_SYMBOLS_H
#define RUNTIME_PATCH_SYMBOLS_H

#include "base/array.h"
#include "base/elf.h"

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

/* For array_free() on `functions`. Without memory it finds nothing. */
runtime_symbols runtime_symbols_find(const elf_file *elf);

#endif
