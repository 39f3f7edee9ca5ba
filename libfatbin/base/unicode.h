/* Decodes text files in the common Unicode encodings, and reads UTF-8 characters. */
#ifndef FATBIN_BASE_UNICODE_H
#define FATBIN_BASE_UNICODE_H

#include "base/error.h"
#include "base/text.h"

/* Gives a text file's content as UTF-8, without a byte-order mark or trailing NULs. UTF-16 and
 * UTF-32, with or without a mark, are converted into `storage`, and so are lines that end in a
 * lone CR, which get an LF instead. Otherwise `*out` borrows from `bytes`. CRLF is left alone. */
MUST_USE fatbin_error *unicode_decode(span bytes, text *storage, span *out);

#define UNICODE_INVALID UINT32_MAX

/* Reads one character of UTF-8 from `bytes`, which is not empty, and returns its length. A byte
 * that starts none gives UNICODE_INVALID and length 1. */
size_t utf8_next(span bytes, uint32_t *character);

#endif
