/* Aligned columns and prose, for a terminal or a log. */
#include "base/unicode.h"
#include "output/cells.h"
#include "output/escape.h"
#include "output/render.h"

#define GAP 2
#define MAX_PADDED_WIDTH 72 /* one long name must not push every other row's columns away */
#define MIN_CUT_WIDTH 32

typedef struct {
    const render_options *options;
    text line, cell;
    shown_column columns[MAX_COLUMNS];
    size_t widths[MAX_COLUMNS];
    size_t column_count;
} printer;

static void add_toned(printer *p, span bytes, tone t) {
    static const char *const codes[] = {
        [TONE_GOOD] = "32",  [TONE_WARNING] = "33", [TONE_BAD] = "1;31",
        [TONE_STRONG] = "1", [TONE_FAINT] = "2",
    };
    bool coloured = p->options->colour && t != TONE_PLAIN;
    if (coloured)
        text_printf(&p->line, "\033[%sm", codes[t]);
    text_append(&p->line, bytes.data, bytes.size);
    if (coloured)
        text_add(&p->line, "\033[0m");
}

static void end_line(printer *p) {
    while (p->line.size && p->line.data[p->line.size - 1] == ' ')
        p->line.size--;
    text_add_char(&p->line, '\n');
    flush_text(&p->line, p->options->stream);
}

static size_t spell_cell(printer *p, const cell *row, const shown_column *shown) {
    text_clear(&p->cell);
    if (row)
        spell_for_people(&p->cell, &row[shown->index], shown->column->style, escape_line);
    else
        text_add(&p->cell, shown->column->heading);
    return display_width(text_span(&p->cell));
}

/* Ends the cell with "..." so that it takes `width` columns at most, and returns what it takes. */
static size_t cut_cell(printer *p, size_t width) {
    span bytes = text_span(&p->cell);
    size_t size = 0;
    size_t taken = strlen("...");
    while (size < bytes.size) {
        uint32_t c;
        size_t length = utf8_next(span_from(bytes, size), &c);
        size_t more = display_width(span_slice(bytes, size, length));
        if (taken + more > width)
            break;
        size += length;
        taken += more;
    }
    p->cell.size = size;
    text_add(&p->cell, "...");
    return taken;
}

/* Prints the headings if `row` is NULL. */
static void print_row(printer *p, const cell *row) {
    for (size_t i = 0; i < p->column_count; i++) {
        const shown_column *shown = &p->columns[i];
        size_t width = spell_cell(p, row, shown);
        if (p->options->width && shown->column->style == STYLE_CODE && width > p->widths[i])
            width = cut_cell(p, p->widths[i]);
        bool is_last = i + 1 == p->column_count;
        size_t padding = p->widths[i] - min_u64(width, p->widths[i]);
        text_repeat(&p->line, ' ', GAP + (shown->is_numeric ? padding : 0));
        add_toned(p, text_span(&p->cell), row ? row[shown->index].tone : TONE_FAINT);
        text_repeat(&p->line, ' ', shown->is_numeric || is_last ? 0 : padding);
    }
    end_line(p);
}

/* Most cells repeat the one above, and then their texts are shared. */
static bool is_repeat(const cell *c, const cell *above) {
    return c->type == above->type &&
           (c->type == CELL_NULL || (c->type == CELL_TEXT && c->text == above->text) ||
            (c->type == CELL_INTEGER && c->integer == above->integer));
}

static size_t widest_cell(printer *p, const table *t, const shown_column *shown, size_t most) {
    size_t width = spell_cell(p, NULL, shown);
    for (size_t i = 0; i < t->rows.count && width < most; i++) {
        const cell *row = t->rows.items[i];
        if (!i || !is_repeat(&row[shown->index], &t->rows.items[i - 1][shown->index]))
            width = max_u64(width, spell_cell(p, row, shown));
    }
    return min_u64(width, most);
}

static void measure_columns(printer *p, const table *t) {
    size_t total = 0;
    for (size_t i = 0; i < p->column_count; i++) {
        size_t most =
            p->options->width && i + 1 == p->column_count ? p->options->width : MAX_PADDED_WIDTH;
        p->widths[i] = widest_cell(p, t, &p->columns[i], most);
        total += GAP + p->widths[i];
    }
    for (size_t i = 0; i < p->column_count && p->options->width && total > p->options->width; i++) {
        if (p->columns[i].column->style != STYLE_CODE || p->widths[i] <= MIN_CUT_WIDTH)
            continue;
        size_t cut = min_u64(total - p->options->width, p->widths[i] - MIN_CUT_WIDTH);
        p->widths[i] -= cut;
        total -= cut;
    }
}

/* Writes the heading of the row's group, which is its file and its member, to `out`. */
static void spell_group(text *out, const table *t, const cell *row) {
    text_clear(out);
    for (size_t i = 0; i < t->column_count; i++) {
        if (t->columns[i].style == STYLE_GROUP && t->columns[i].heading &&
            row[i].type != CELL_NULL) {
            text_separate(out, ", ");
            spell_value(out, &row[i], escape_line);
        }
    }
}

/* Headings over groups are worth their lines only if the rows differ, or come from a member. */
static bool has_groups(const table *t) {
    const cell *first = t->rows.items[0];
    for (size_t i = 0; i < t->column_count; i++) {
        for (size_t row = 0; row < t->rows.count && t->columns[i].style == STYLE_GROUP; row++) {
            const cell *c = &t->rows.items[row][i];
            if (c->type == CELL_TEXT && (t->columns[i].optional || first[i].type != CELL_TEXT ||
                                         strcmp(c->text, first[i].text) != 0))
                return true;
        }
    }
    return false;
}

static void print_table(printer *p, const table *t) {
    size_t count = shown_columns(t, p->columns);
    bool has_headings = false;
    p->column_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (p->columns[i].column->style == STYLE_GROUP)
            continue;
        has_headings |= p->columns[i].column->heading[0] != '\0';
        p->columns[p->column_count++] = p->columns[i];
    }
    measure_columns(p, t);

    bool grouped = has_groups(t);
    text groups[2] = {{0}}; /* this row's and the one before, by turns */
    for (size_t row = 0; row < t->rows.count; row++) {
        text *group = &groups[row % 2];
        if (grouped)
            spell_group(group, t, t->rows.items[row]);
        bool starts = !row || strcmp(text_string(&groups[0]), text_string(&groups[1])) != 0;
        if (starts && grouped) {
            text_add(&p->line, row ? "\n" : "");
            add_toned(p, text_span(group), TONE_STRONG);
            end_line(p);
        }
        if (starts && has_headings)
            print_row(p, NULL);
        print_row(p, t->rows.items[row]);
    }
    text_free(&groups[0]);
    text_free(&groups[1]);
}

static void print_prose(printer *p, const block *b) {
    text_clear(&p->cell);
    if (b->kind == BLOCK_VERBATIM) {
        size_t size = strlen(b->text);
        escape_lines(&p->cell,
                     (span){(const uint8_t *)b->text, size - (size && b->text[size - 1] == '\n')});
    } else {
        escape_line(&p->cell, b->text);
    }
    text_repeat(&p->line, ' ', b->kind == BLOCK_DETAIL ? GAP : 0);
    add_toned(p, text_span(&p->cell), b->tone);
    end_line(p);
}

/* A blank line sets off tables and verbatim lines, and comes before a headline that has details or
 * follows them. A run of bare headlines stays a list. */
static bool wants_blank_line(const block *before, const block *b, const block *after) {
    if (b->kind == BLOCK_HEADLINE)
        return before->kind != BLOCK_HEADLINE ||
               (after && after->kind != BLOCK_HEADLINE && is_shown_to_people(after));
    return b->table || before->table || b->kind == BLOCK_VERBATIM || before->kind == BLOCK_VERBATIM;
}

bool render_text(const document *d, const render_options *options) {
    printer p = {.options = options};
    const block *before = NULL;
    for (size_t i = 0; i < d->blocks.count; i++) {
        const block *b = &d->blocks.items[i];
        if (!is_shown_to_people(b))
            continue;
        if (before && wants_blank_line(before, b, i + 1 < d->blocks.count ? b + 1 : NULL))
            end_line(&p);
        if (b->table)
            print_table(&p, b->table);
        else
            print_prose(&p, b);
        before = b;
    }
    p.line.failed |= p.cell.failed;
    text_free(&p.cell);
    return finish_text(&p.line, options->stream);
}
