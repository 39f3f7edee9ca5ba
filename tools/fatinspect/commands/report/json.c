/* The pieces that the page's data is written in. */
#include "commands/report/report.h"
#include "output/escape.h"

#include <inttypes.h>

void add_string(text *out, const char *string) {
    if (!string) {
        text_add(out, "null");
        return;
    }
    text quoted = {0};
    escape_json(&quoted, string);
    for (const char *at = text_string(&quoted); *at;) {
        size_t plain = strcspn(at, "<");
        text_append(out, at, plain);
        at += plain;
        if (*at) {
            text_add(out, "\\u003c");
            at++;
        }
    }
    out->failed |= quoted.failed;
    text_free(&quoted);
}

int64_t string_number(report *r, const char *string) {
    if (!string)
        return -1;
    size_t size = strlen(string);
    map_entry *entry = map_find(&r->string_numbers, string, size);
    if (entry)
        return (int64_t)entry->number;
    const char *copy = arena_strdup(&r->arena, string);
    if (!copy || !(entry = map_insert(&r->string_numbers, copy, size, NULL))) {
        r->failed = true;
        return -1;
    }
    entry->number = r->string_numbers.count - 1;
    text_separate(&r->strings, ",\n");
    add_string(&r->strings, string);
    return (int64_t)entry->number;
}

void add_numbers(text *out, const int64_t *numbers, size_t count) {
    text_separate(out, ",\n");
    text_add_char(out, '[');
    for (size_t i = 0; i < count; i++)
        text_printf(out, "%s%" PRId64, i ? "," : "", numbers[i]);
    text_add_char(out, ']');
}
