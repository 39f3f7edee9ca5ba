/* One object with a key for each table, and a line for each row, so that tables of any size print
 * in little memory and baselines diff well. */
#include "output/cells.h"
#include "output/escape.h"
#include "output/render.h"

#include <math.h>

static void add_value(text *out, const cell *c) {
    if (c->type == CELL_NULL) {
        text_add(out, "null");
    } else if (c->type == CELL_LIST) {
        text_add_char(out, '[');
        for (size_t i = 0; i < c->list.count; i++) {
            text_add(out, i ? ", " : "");
            add_value(out, &c->list.items[i]);
        }
        text_add_char(out, ']');
    } else if (c->type == CELL_REAL && c->real == 0 && signbit(c->real)) {
        text_add(out, "-0.0"); /* readers take -0 for an integer, and lose the sign */
    } else {
        const char *quote = c->type == CELL_REAL && !isfinite(c->real) ? "\"" : "";
        text_add(out, quote);
        spell_value(out, c, escape_json);
        text_add(out, quote);
    }
}

static void add_row(text *out, const table *t, const cell *row) {
    const char *separator = "\"";
    text_add(out, "    {");
    for (size_t i = 0; i < t->column_count; i++) {
        if (!t->columns[i].name)
            continue;
        text_add(out, separator);
        text_add(out, t->columns[i].name);
        text_add(out, "\": ");
        add_value(out, &row[i]);
        separator = ", \"";
    }
    text_add_char(out, '}');
}

bool render_json(const document *d, const render_options *options) {
    text out = {0};
    text_printf(&out, "{\n  \"schema\": %d", OUTPUT_SCHEMA);
    for (size_t i = 0; i < d->blocks.count; i++) {
        const table *t = d->blocks.items[i].table;
        if (!t || !(t->audience & FOR_PROGRAMS))
            continue;
        text_printf(&out, ",\n  \"%s\": [", t->name);
        for (size_t row = 0; row < t->rows.count; row++) {
            text_add(&out, row ? ",\n" : "\n");
            add_row(&out, t, t->rows.items[row]);
            flush_text(&out, options->stream);
        }
        text_add(&out, t->rows.count ? "\n  ]" : "]");
    }
    text_add(&out, "\n}\n");
    return finish_text(&out, options->stream);
}
