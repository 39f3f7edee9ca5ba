#include "output/document.h"

#include "base/text.h"

#include <assert.h>

static const char *copy_string(document *d, const char *string) {
    const char *copy = string ? arena_strdup(&d->arena, string) : NULL;
    d->failed |= string && !copy;
    return copy;
}

static void add_block(document *d, block b) {
    d->failed |= !array_push(&d->blocks, b);
}

table *document_table(document *d, const char *name, const column *columns, size_t column_count,
                      audience readers) {
    table *t = arena_alloc(&d->arena, 1, sizeof *t);
    if (t) {
        add_block(d, (block){.kind = BLOCK_TABLE, .table = t});
    } else {
        d->failed = true;
        t = &d->spare;
    }
    *t = (table){.name = name,
                 .columns = columns,
                 .column_count = column_count,
                 .audience = readers,
                 .document = d};
    return t;
}

table *document_find_table(const document *d, const char *name) {
    for (size_t i = 0; i < d->blocks.count; i++) {
        table *t = d->blocks.items[i].table;
        if (t && t->audience & FOR_PROGRAMS && (!name || strcmp(t->name, name) == 0))
            return t;
    }
    return NULL;
}

/* Rows repeat their neighbours' file, target and section, so those are stored once. */
static void own_text(document *d, cell *c, const cell *before) {
    if (before && before->type == CELL_TEXT && strcmp(before->text, c->text) == 0)
        c->text = before->text;
    else
        c->text = copy_string(d, c->text);
}

static void own_list(document *d, cell *list) {
    cell *items = arena_copy(&d->arena, list->list.items, list->list.count, sizeof *items);
    d->failed |= !items;
    for (size_t i = 0; i < list->list.count && !d->failed; i++)
        if (items[i].type == CELL_TEXT)
            own_text(d, &items[i], i ? &items[i - 1] : NULL);
    list->list.items = items;
}

void table_add_cells(table *t, const cell *cells, size_t count) {
    document *d = t->document;
    if (d->failed)
        return;
    assert(count == t->column_count);
    const cell *before = t->rows.count ? t->rows.items[t->rows.count - 1] : NULL;
    cell *row = arena_copy(&d->arena, cells, count, sizeof *row);
    if (!row || !array_push(&t->rows, row)) {
        d->failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (row[i].type == CELL_TEXT)
            own_text(d, &row[i], before ? &before[i] : NULL);
        else if (row[i].type == CELL_LIST)
            own_list(d, &row[i]);
    }
}

PRINTF_LIKE(4, 0)
static void add_prose(document *d, block_kind kind, tone t, const char *format, va_list args) {
    text prose = {0};
    text_vprintf(&prose, format, args);
    d->failed |= prose.failed;
    add_block(d, (block){.kind = kind, .tone = t, .text = copy_string(d, text_string(&prose))});
    text_free(&prose);
}

void document_headline(document *d, tone t, const char *format, ...) {
    va_list args;
    va_start(args, format);
    add_prose(d, BLOCK_HEADLINE, t, format, args);
    va_end(args);
}

void document_detail(document *d, const char *format, ...) {
    va_list args;
    va_start(args, format);
    add_prose(d, BLOCK_DETAIL, TONE_PLAIN, format, args);
    va_end(args);
}

void document_details(document *d, const char *prefix, const char *lines) {
    while (lines && *lines) {
        size_t length = strcspn(lines, "\n");
        document_detail(d, "%s%.*s", prefix, (int)length, lines);
        lines += length + (lines[length] != '\0');
    }
}

void document_line(document *d, const char *format, ...) {
    va_list args;
    va_start(args, format);
    add_prose(d, BLOCK_LINE, TONE_PLAIN, format, args);
    va_end(args);
}

void document_verbatim(document *d, const char *lines) {
    add_block(d, (block){.kind = BLOCK_VERBATIM, .text = copy_string(d, lines)});
}

void document_case(document *d, const char *suite, const char *name, case_outcome outcome,
                   const char *message) {
    gate_case c = {copy_string(d, suite), copy_string(d, name), copy_string(d, message), outcome};
    d->failed |= !array_push(&d->cases, c);
}

const char *document_keep(document *d, text *t) {
    const char *copy = t->size ? arena_strdup(&d->arena, text_string(t)) : NULL;
    d->failed |= t->failed || (t->size && !copy);
    text_free(t);
    return copy;
}

void document_free(document *d) {
    for (size_t i = 0; i < d->blocks.count; i++)
        if (d->blocks.items[i].table)
            array_free(&d->blocks.items[i].table->rows);
    array_free(&d->blocks);
    array_free(&d->cases);
    arena_free(&d->arena);
    *d = (document){0};
}
