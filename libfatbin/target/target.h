/* What an image is built for: sm_90a, compute_80, lto_90. */
#ifndef FATBIN_TARGET_TARGET_H
#define FATBIN_TARGET_TARGET_H

#include "base/common.h"

#include <fatbin/fatbin.h>

typedef struct {
    fatbin_kind kind; /* picks the prefix: sm_, compute_ or lto_ */
    uint32_t number;  /* 90; the major is number / 10 */
    char suffix;      /* 'a' for this chip alone, 'f' for its family, or 0 */
} target;

/* A name that is returned by value, so that target_name(t).text can be an argument. */
typedef struct {
    char text[24];
} target_spelling;

target_spelling target_name(target t);
/* Takes exactly what target_name() gives for a cubin, PTX or LTO-IR. */
bool target_parse(const char *spelling, target *out);
/* Takes "90", "90a" or "9.0a", and leaves `out->kind` alone. */
bool target_parse_number(const char *spelling, target *out);
/* Orders cubins before PTX before LTO-IR, then by number, and then by suffix: none, f, a. */
int target_compare(target a, target b);

static inline bool target_equal(target a, target b) {
    return target_compare(a, b) == 0;
}

/* Returns "cubin", "ptx", "lto" or "other", as in JSON. */
const char *kind_name(fatbin_kind kind);

#endif
