#include "target/target.h"

#include <ctype.h>
#include <stdio.h>

#define MAX_NUMBER 9999

static const struct {
    const char *name, *prefix;
} kinds[] = {
    [FATBIN_CUBIN] = {"cubin", "sm_"},
    [FATBIN_PTX] = {"ptx", "compute_"},
    [FATBIN_LTO] = {"lto", "lto_"},
    [FATBIN_OTHER] = {"other", "other_"},
};

const char *kind_name(fatbin_kind kind) {
    return kinds[kind].name;
}

target_spelling target_name(target t) {
    target_spelling name;
    snprintf(name.text, sizeof name.text, "%s%u%.1s", kinds[t.kind].prefix, t.number, &t.suffix);
    return name;
}

bool target_parse_number(const char *spelling, target *out) {
    uint32_t number = 0;
    const char *c = spelling;
    for (; isdigit((unsigned char)*c) && number <= MAX_NUMBER; c++)
        number = number * 10 + (uint32_t)(*c - '0');
    if (c[0] == '.' && isdigit((unsigned char)c[1])) {
        number = number * 10 + (uint32_t)(c[1] - '0');
        c += 2;
    }
    char suffix = '\0';
    if (*c == 'a' || *c == 'f')
        suffix = *c++;
    if (*c || spelling[0] == '0' || number < 10 || number > MAX_NUMBER)
        return false;
    out->number = number;
    out->suffix = suffix;
    return true;
}

bool target_parse(const char *spelling, target *out) {
    for (fatbin_kind kind = FATBIN_CUBIN; kind < FATBIN_OTHER; kind++) {
        if (starts_with(spelling, kinds[kind].prefix) && !strchr(spelling, '.')) {
            out->kind = kind;
            return target_parse_number(spelling + strlen(kinds[kind].prefix), out);
        }
    }
    return false;
}

static uint64_t rank(target t) {
    uint64_t narrowness = (t.suffix == 'f') + 2U * (t.suffix == 'a');
    return (uint64_t)t.kind << 40 | (uint64_t)t.number << 2 | narrowness;
}

int target_compare(target a, target b) {
    return (rank(a) > rank(b)) - (rank(a) < rank(b));
}
