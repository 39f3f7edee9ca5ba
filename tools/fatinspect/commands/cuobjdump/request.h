/* cuobjdump's command line, which is not getopt's: a short option is a word with one dash. */
#ifndef FATINSPECT_COMMANDS_CUOBJDUMP_REQUEST_H
#define FATINSPECT_COMMANDS_CUOBJDUMP_REQUEST_H

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"
#include "target/target.h"

#include <stdio.h>

/* id, long name, short name, the name of its value, help. A value that ends in "..." is a list. */
// clang-format off
#define CUOBJDUMP_FLAGS(X)                                                                          \
    X(ALL,       "all-fatbin",          "all",       NULL,       "also show the device linker's input") \
    X(ELF,       "dump-elf",            "elf",       NULL,       "print sections, symbols and .nv.info")\
    X(SYMBOLS,   "dump-elf-symbols",    "symbols",   NULL,       "print each cubin's symbols")      \
    X(PTX,       "dump-ptx",            "ptx",       NULL,       "print the PTX")                   \
    X(RESOURCES, "dump-resource-usage", "res-usage", NULL,       "print registers and memory")      \
    X(SASS,      "dump-sass",           "sass",      NULL,       "print the machine code")          \
    X(X_ELF,     "extract-elf",         "xelf",      "PART,...", "save the cubins whose name holds PART, or all") \
    X(X_PTX,     "extract-ptx",         "xptx",      "PART,...", "the same for PTX")                \
    X(X_TEXT,    "extract-text",        "xtext",     "PART,...", "the same for each function's code") \
    X(FUNCTION,  "function",            "fun",       "NAME,...", "only these functions, by mangled name") \
    X(INDEX,     "function-index",      "findex",    "N",        "only the function with this symbol index") \
    X(ARCH,      "gpu-architecture",    "arch",      "sm_NN",    "only this target, whatever its suffix") \
    X(HELP,      "help",                "h",         NULL,       "print this")                      \
    X(L_ELF,     "list-elf",            "lelf",      NULL,       "list the cubins")                 \
    X(L_PTX,     "list-ptx",            "lptx",      NULL,       "list the PTX")                    \
    X(L_TEXT,    "list-text",           "ltext",     NULL,       "list each function's code")       \
    X(OPTIONS,   "options-file",        "optf",      "FILE,...", "read more options from files")    \
    X(SORT,      "sort-functions",      "sort",      NULL,       "print machine code in order of name") \
    X(VERSION,   "version",             "V",         NULL,       "print the version")
// clang-format on

#define AS_FLAG(id, ...) FLAG_##id,
typedef enum { CUOBJDUMP_FLAGS(AS_FLAG) FLAG_COUNT } cuobjdump_flag;
#undef AS_FLAG

typedef ARRAY(const char *) word_list;

/* A zeroed struct is an empty request. */
typedef struct {
    bool given[FLAG_COUNT];
    word_list values[FLAG_COUNT];
    word_list files;
    target arch;    /* its number is 0 for any */
    uint64_t index; /* of -findex */
    arena arena;
} request;

/* The errors are worded as cuobjdump's are. */
MUST_USE fatbin_error *request_parse(request *r, char *const *words, size_t count);
void request_free(request *r);
void request_print_usage(FILE *stream);

#endif
