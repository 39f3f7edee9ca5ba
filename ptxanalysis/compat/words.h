/* Splits a command line into words as a POSIX shell would, and expands nothing. */
#ifndef PTXA_COMPAT_WORDS_H
#define PTXA_COMPAT_WORDS_H

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

typedef ARRAY(char *) word_list;

/* Appends the words, which live in `memory`. A quote that is never closed is an error. */
MUST_USE fatbin_error *words_split(const char *line, arena *memory, word_list *out);

/* Skips what editors and shells put between words: white space, a byte-order mark, a no-break
 * space, and a backslash that continues the line. */
const char *skip_blanks(const char *at);

#endif
