/* One table as RFC 4180 has it, but with LF line ends. */
#include "output/cells.h"
#include "output/escape.h"
#include "output/render.h"

static void escape_field(text *out, const char *string) {
    escape_lines(out, span_of_string(string));
}

/* Spreadsheets run a field that starts with one of these, unless it is a number. */
static bool is_formula(const char *string) {
    char *end;
    strtod(string, &end);
    string += strspn(string, " \n");
    return *end && *string && strchr("=+-@\t", *string) && strcmp(string, "-") != 0;
}

static void add_field(text *out, text *field, const cell *c) {
    text_clear(field);
    spell_value(field, c, escape_field);
    const char *value = text_string(field);
    const char *guard = c->type == CELL_TEXT && is_formula(value) ? "'" : "";
    if (!strpbrk(value, "\",;\t\n")) {
        text_add(out, guard);
        text_add(out, value);
        return;
    }
    text_printf(out, "\"%s", guard);
    for (const char *quote; (quote = strchr(value, '"')); value = quote + 1) {
        text_append(out, value, (size_t)(quote - value));
        text_add(out, "\"\"");
    }
    text_add(out, value);
    text_add_char(out, '"');
}

/* Prints the names if `row` is NULL. */
static void add_row(text *out, text *field, const table *t, const cell *row) {
    const char *separator = "";
    for (size_t i = 0; i < t->column_count; i++) {
        if (!t->columns[i].name)
            continue;
        text_add(out, separator);
        cell c = row ? row[i] : cell_text(t->columns[i].name);
        add_field(out, field, &c);
        separator = ",";
    }
    text_add_char(out, '\n');
}

bool render_csv(const table *t, const render_options *options) {
    text out = {0};
    text field = {0};
    add_row(&out, &field, t, NULL);
    for (size_t row = 0; row < t->rows.count; row++) {
        add_row(&out, &field, t, t->rows.items[row]);
        flush_text(&out, options->stream);
    }
    out.failed |= field.failed;
    text_free(&field);
    return finish_text(&out, options->stream);
}
