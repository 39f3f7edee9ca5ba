/* One object with a key for each table, and a line for each row, so that tables of any size print
 * in little memory and baselines diff well. */
#include "base/json_writer.h"
#include "output/cells.h"
#include "output/render.h"

#include <math.h>

static void write_cell(json_writer *w, const cell *c) {
    if (c->type == CELL_NULL || c->type == CELL_TEXT) {
        json_write_string(w, c->type == CELL_TEXT ? c->text : NULL);
    } else if (c->type == CELL_LIST) {
        json_begin_array(w, JSON_LAYOUT_SPACED);
        for (size_t i = 0; i < c->list.count; i++)
            write_cell(w, &c->list.items[i]);
        json_end(w);
    } else if (c->type == CELL_REAL && c->real == 0 && signbit(c->real)) {
        /* Readers take -0 for an integer, and lose the sign. */
        text_add(json_begin_value(w), "-0.0");
    } else if (c->type == CELL_REAL && !isfinite(c->real)) {
        json_write_string(w, isnan(c->real) ? "nan" : c->real < 0 ? "-inf" : "inf");
    } else {
        spell_value(json_begin_value(w), c, NULL);
    }
}

static void write_row(json_writer *w, const table *t, const cell *row) {
    json_begin_object(w, JSON_LAYOUT_SPACED);
    for (size_t i = 0; i < t->column_count; i++) {
        if (!t->columns[i].name)
            continue;
        json_write_key(w, t->columns[i].name);
        write_cell(w, &row[i]);
    }
    json_end(w);
}

bool render_json(const document *d, const render_options *options) {
    json_writer w = {0};
    json_begin_object(&w, JSON_LAYOUT_INDENTED);
    json_member_integer(&w, "schema", OUTPUT_SCHEMA);
    for (size_t i = 0; i < d->blocks.count; i++) {
        const table *t = d->blocks.items[i].table;
        if (!t || !(t->audience & FOR_PROGRAMS))
            continue;
        json_write_key(&w, t->name);
        json_begin_array(&w, JSON_LAYOUT_INDENTED);
        for (size_t row = 0; row < t->rows.count; row++) {
            write_row(&w, t, t->rows.items[row]);
            flush_text(&w.out, options->stream);
        }
        json_end(&w);
    }
    json_end(&w);
    text_add_char(&w.out, '\n');
    return finish_text(&w.out, options->stream);
}
