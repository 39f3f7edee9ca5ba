/* What the files that read a spec share. */
#ifndef SPEC_READING_H
#define SPEC_READING_H

#include "spec/spec.h"

/* members.c: the members of a JSON object */

MAKES_ERROR PRINTF_LIKE(1, 2) fatbin_error *spec_invalid(const char *format, ...);

/* Fails on a key that is not in `known`, because a misspelt "expected" would otherwise check
 * nothing. The list ends in NULL. */
MUST_USE fatbin_error *spec_check_keys(json_t *object, const char *const *known);

/* A key whose value is null counts as absent. */
json_t *spec_member(const json_t *object, const char *key);

/* Reads a number, or a string for one that JSON cannot hold: "nan", "18446744073709551615". */
MUST_USE fatbin_error *spec_read_element(const json_t *item, const element_type *type,
                                         uint64_t *bits);

/* These leave `*out` alone if the key is absent. A whole number must fit in `size` bytes. */
MUST_USE fatbin_error *spec_read_whole(const json_t *object, const char *key, size_t size,
                                       uint64_t *out);
MUST_USE fatbin_error *spec_read_flag(const json_t *object, const char *key, bool *out);
MUST_USE fatbin_error *spec_read_string(const json_t *object, const char *key, const char **out);

/* Returns the path of a file that the spec names, in the arena. */
const char *spec_path_beside(const spec *s, const char *name, arena *a);

/* values.c */

/* Fills in a launch's arguments, buffers and variables from its `object`. */
MUST_USE fatbin_error *spec_read_values(const spec *s, const json_t *object, arena *a,
                                        spec_launch *launch);

#endif
