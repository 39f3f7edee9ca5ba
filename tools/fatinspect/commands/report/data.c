/* Keeps the page's data compact: a row is an array of numbers, and a string is a table index. */
#include "commands/report/report.h"

int64_t string_number(report *r, const char *string) {
    if (!string)
        return -1;
    size_t known = r->string_numbers.count;
    const map_entry *entry = map_intern(&r->string_numbers, &r->arena, string, strlen(string));
    if (!entry) {
        r->failed = true;
        return -1;
    }
    if (entry->number == known)
        json_write_string(&r->strings, string);
    return (int64_t)entry->number;
}

json_writer page_array(json_layout layout) {
    json_writer w = {.is_in_html = true};
    json_begin_array(&w, layout);
    return w;
}

void write_numbers(json_writer *w, const int64_t *numbers, size_t count) {
    json_begin_array(w, JSON_LAYOUT_TIGHT);
    for (size_t i = 0; i < count; i++)
        json_write_integer(w, numbers[i]);
    json_end(w);
}
