#include "commands/size/advice.h"

#include "commands/size/measure.h"
#include "output/shorten.h"

static void show_duplicates(document *d, const size_ledger *ledger,
                            const size_duplicates *duplicates, size_t top) {
    static const column for_programs[] = {
        {"file"},  {"member"},      {"target"},
        {"name"},  {"demangled"},   {"copies"},
        {"bytes"}, {"saved_bytes"}, {"saved_stored_bytes"},
    };
    static const column for_people[] = {
        {NULL, "would save", STYLE_BYTES},
        {NULL, "copies"},
        {NULL, "target"},
        {NULL, "file", .optional = true},
        {NULL, "kernel", STYLE_CODE},
    };
    if (duplicates->count)
        document_headline(d, TONE_STRONG, "Duplicated kernels");
    table *all =
        document_table(d, "duplicates", for_programs, COUNT_OF(for_programs), FOR_PROGRAMS);
    table *shown = document_table(d, "duplicates", for_people, COUNT_OF(for_people), FOR_PEOPLE);
    for (size_t i = 0; i < duplicates->count; i++) {
        const size_duplicate *duplicate = &duplicates->items[i];
        const size_entry *e = &duplicate->first;
        target_spelling name = target_name(e->target);
        table_add(all, cell_text(e->binary->path), cell_text(e->binary->member),
                  cell_text(name.text), cell_text(e->kernel->name), cell_text(e->kernel->demangled),
                  cell_count(duplicate->copies), cell_count(e->bytes),
                  cell_count(duplicate->saved_bytes), cell_count(duplicate->saved_stored_bytes));
        const char *file = e->binary->member ? e->binary->member : e->binary->path;
        if (i < top)
            table_add(shown, cell_count(duplicate->saved_stored_bytes),
                      cell_count(duplicate->copies), cell_text(name.text),
                      cell_text(ledger->binaries.count > 1 ? basename(file) : NULL),
                      cell_text(shorten(&d->arena, e->kernel->demangled)));
    }
    if (duplicates->count > top)
        document_line(d, "and %zu more: see --top", duplicates->count - top);
}

static void show_savings(document *d, const size_savings *savings, uint64_t total) {
    static const column columns[] = {
        {"action"},
        {"target"},
        {"saved_bytes", "would save", STYLE_BYTES},
        {NULL, "share", STYLE_PERCENT},
        {"estimated"},
        {NULL, "if you"},
        {"note", "note"},
    };
    if (savings->count)
        document_headline(d, TONE_STRONG, "Savings, each on its own");
    table *t = document_table(d, "savings", columns, COUNT_OF(columns), FOR_ALL);
    text what = {0};
    for (size_t i = 0; i < savings->count; i++) {
        const size_saving *saving = &savings->items[i];
        text_clear(&what);
        describe_saving(&what, saving);
        text_add(&what, saving->estimated ? " (estimate)" : "");
        table_add(t, cell_text(saving->action),
                  cell_text(saving->target ? target_name(*saving->target).text : NULL),
                  cell_count(saving->saved_bytes), share_cell(saving->saved_bytes, total),
                  cell_bool(saving->estimated), cell_text(text_string(&what)),
                  cell_text(saving->note));
    }
    d->failed |= what.failed;
    text_free(&what);
}

fatbin_error *show_advice(document *d, const size_ledger *ledger, uint64_t total, size_t top) {
    size_duplicates duplicates;
    size_savings savings = {0};
    fatbin_error *error = size_find_duplicates(ledger, &duplicates);
    if (!error)
        error = size_find_savings(ledger, &duplicates, &savings);
    if (!error) {
        show_duplicates(d, ledger, &duplicates, top);
        show_savings(d, &savings, total);
    }
    array_free(&duplicates);
    array_free(&savings);
    return error;
}
