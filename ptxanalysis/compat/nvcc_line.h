/* What an nvcc command line asks for, before any toolkit has judged it. */
#ifndef PTXA_COMPAT_NVCC_LINE_H
#define PTXA_COMPAT_NVCC_LINE_H

#include "compat/words.h"

/* One `code` of a -gencode, with its `arch`. */
typedef struct {
    const char *arch, *code;
} gencode;

typedef enum { NVCC_FATBIN, NVCC_CUBIN_ONLY, NVCC_PTX_ONLY } nvcc_output;

typedef struct {
    const char *arch; /* the last -arch, or NULL */
    word_list codes;  /* of every -code */
    ARRAY(gencode) gencodes;
    bool relocatable, link_time_opt;
    bool unoptimised; /* -G, with no -dopt */
    nvcc_output output;
    const char *options_file; /* named by --options-file, which is not read; or NULL */
    arena arena;
} nvcc_line;

/* Parses flags, or a whole command line, and ignores what does not affect targets. What every nvcc
 * refuses gives FATBIN_ERR_SYNTAX, and what the shell would refuse gives FATBIN_ERR_ARGUMENT. Call
 * nvcc_line_free() on `*out` even after a failure. */
MUST_USE fatbin_error *nvcc_line_parse(const char *flags, nvcc_line *out);
void nvcc_line_free(nvcc_line *line);

#endif
