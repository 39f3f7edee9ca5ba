#include "output/shorten.h"

/* Instances of one template tend to differ at the end. */
#define KEPT_AT_START 100
#define KEPT_AT_END 57

static bool continues_character(char byte) {
    return ((uint8_t)byte & 0xc0) == 0x80;
}

const char *shorten(arena *a, const char *name) {
    size_t size = strlen(name);
    const char *copy;
    if (size <= KEPT_AT_START + strlen("...") + KEPT_AT_END) {
        copy = arena_strdup(a, name);
    } else {
        int start = KEPT_AT_START;
        const char *end = name + size - KEPT_AT_END;
        while (start && continues_character(name[start]))
            start--;
        while (continues_character(*end))
            end++;
        copy = arena_printf(a, "%.*s...%s", start, name, end);
    }
    return copy ? copy : "...";
}
