/* The leaves of the treemap, and the savings: what `size` says. */
#include "commands/report/report.h"
#include "commands/size/measure.h"

static void add_leaf(report *r, json_writer *w, const size_row *row) {
    const size_entry *e = &row->first;
    bool has_target = part_is_in_image(e->part) && e->part != PART_FILTERED;
    target_spelling name = target_name(e->target);
    const char *words[] = {
        e->binary->path,
        e->binary->member,
        has_target ? name.text : NULL,
        e->kernel ? e->kernel->template_name : part_label(e->part),
        e->kernel ? e->kernel->demangled : NULL,
    };
    int64_t numbers[COUNT_OF(words) + 1] = {(int64_t)row->stored_bytes};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        numbers[i + 1] = string_number(r, words[i]);
    write_numbers(w, numbers, COUNT_OF(numbers));
}

static void add_saving(report *r, json_writer *w, const size_saving *saving) {
    text what = {0};
    describe_saving(&what, saving);
    int64_t numbers[] = {(int64_t)saving->saved_bytes, saving->estimated,
                         string_number(r, text_string(&what)), string_number(r, saving->note)};
    write_numbers(w, numbers, COUNT_OF(numbers));
    text_free(&what);
}

void report_write_sizes(report *r, json_writer *w) {
    size_rows rows;
    size_duplicates duplicates = {0};
    size_savings savings = {0};
    fatbin_error *error = size_group(&r->ledger, BY_FILE | BY_TARGET | BY_KERNEL, &rows);
    if (!error)
        error = size_find_duplicates(&r->ledger, &duplicates);
    if (!error)
        error = size_find_savings(&r->ledger, &duplicates, &savings);

    json_write_key(w, "sizes");
    json_begin_array(w, JSON_LAYOUT_LINES);
    for (size_t i = 0; i < rows.count; i++)
        add_leaf(r, w, &rows.items[i]);
    json_end(w);
    json_write_key(w, "savings");
    json_begin_array(w, JSON_LAYOUT_LINES);
    for (size_t i = 0; i < savings.count; i++)
        add_saving(r, w, &savings.items[i]);
    json_end(w);
    r->failed |= error != NULL;
    fatbin_error_free(error);
    array_free(&rows);
    array_free(&duplicates);
    array_free(&savings);
}
