/* Making errors. An error has a code for programs and a place for people, and each caller adds
 * what only it knows: "_C.so: module 3: offset 0x40: header is cut short".
 * None of these returns NULL: without memory they return the out-of-memory error. */
#ifndef FATBIN_BASE_ERROR_H
#define FATBIN_BASE_ERROR_H

#include "base/common.h"

#include <fatbin/fatbin.h>
#include <stdarg.h>

#define MAKES_ERROR __attribute__((returns_nonnull, warn_unused_result))

MAKES_ERROR fatbin_error *error_no_memory(void);
MAKES_ERROR PRINTF_LIKE(2, 3) fatbin_error *error_new(fatbin_errc code, const char *format, ...);
MAKES_ERROR PRINTF_LIKE(2, 0) fatbin_error *error_vnew(fatbin_errc code, const char *format,
                                                       va_list args);
/* Makes an error whose message starts with the offset: "offset 0x40: ...". */
MAKES_ERROR PRINTF_LIKE(3, 4) fatbin_error *error_at(fatbin_errc code, uint64_t offset,
                                                     const char *format, ...);
/* Makes an error whose message ends with the text of an errno value: "...: No such file or
 * directory". */
MAKES_ERROR PRINTF_LIKE(2, 3) fatbin_error *error_from_errno(int number, const char *format, ...);
/* Consumes `error`, which is not NULL, and puts "CONTEXT: " before its message. */
MAKES_ERROR PRINTF_LIKE(2, 3) fatbin_error *error_wrap(fatbin_error *error, const char *format,
                                                       ...);
MAKES_ERROR fatbin_error *error_copy(const fatbin_error *error);

/* Copies a caller's option struct, which leads with its size and may be NULL, older or newer than
 * ours. Fields that it lacks become zero; fields that we lack must be zero. */
MUST_USE fatbin_error *options_copy(void *ours, size_t our_size, const void *theirs);

#endif
