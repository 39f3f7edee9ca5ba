/* GitHub's Markdown, for a pull request or a job summary. */
#include "output/cells.h"
#include "output/escape.h"
#include "output/render.h"

static void print_table(text *out, const table *t, FILE *stream) {
    shown_column columns[MAX_COLUMNS];
    size_t count = shown_columns(t, columns);
    for (size_t i = 0; i < count; i++) {
        text_add(out, "| ");
        escape_markdown(out, columns[i].column->heading);
        text_add_char(out, ' ');
    }
    text_add(out, "|\n");
    for (size_t i = 0; i < count; i++)
        text_add(out, columns[i].is_numeric ? "|--:" : "|---");
    text_add(out, "|\n");
    for (size_t row = 0; row < t->rows.count; row++) {
        for (size_t i = 0; i < count; i++) {
            column_style style = columns[i].column->style;
            text_add(out, "| ");
            spell_for_people(out, &t->rows.items[row][columns[i].index], style,
                             style == STYLE_CODE ? escape_markdown_code : escape_markdown);
            text_add_char(out, ' ');
        }
        text_add(out, "|\n");
        flush_text(out, stream);
    }
}

/* The fence is longer than any run of backticks inside, so the lines cannot close it. */
static void add_fenced(text *out, const char *lines) {
    size_t fence = 3;
    for (const char *run = strchr(lines, '`'); run; run = strchr(run + strspn(run, "`"), '`'))
        fence = max_u64(fence, strspn(run, "`") + 1);
    size_t size = strlen(lines);
    text_repeat(out, '`', fence);
    text_add(out, "text\n");
    escape_lines(out, (span){(const uint8_t *)lines, size});
    text_add(out, size && lines[size - 1] == '\n' ? "" : "\n");
    text_repeat(out, '`', fence);
    text_add_char(out, '\n');
}

static void add_prose(text *out, const block *b) {
    const char *bold = b->kind == BLOCK_HEADLINE ? "**" : "";
    text_add(out, b->kind == BLOCK_DETAIL ? "- " : bold);
    escape_markdown(out, b->text + strspn(b->text, " "));
    text_printf(out, "%s\n", bold);
}

bool render_markdown(const document *d, const render_options *options) {
    text out = {0};
    const block *before = NULL;
    for (size_t i = 0; i < d->blocks.count; i++) {
        const block *b = &d->blocks.items[i];
        if (!is_shown_to_people(b))
            continue;
        if (before && (before->kind != BLOCK_DETAIL || b->kind != BLOCK_DETAIL))
            text_add_char(&out, '\n');
        if (b->table)
            print_table(&out, b->table, options->stream);
        else if (b->kind == BLOCK_VERBATIM)
            add_fenced(&out, b->text);
        else
            add_prose(&out, b);
        flush_text(&out, options->stream);
        before = b;
    }
    return finish_text(&out, options->stream);
}
