/* A command's result: flat, typed tables, with prose between them for people. The renderers know
 * nothing about commands, so every command gets every format.
 *
 * A document copies all that it is given. It records running out of memory, and reports that when
 * it is rendered, so commands add rows without checking. Text is escaped by the renderers. */
#ifndef FATINSPECT_OUTPUT_DOCUMENT_H
#define FATINSPECT_OUTPUT_DOCUMENT_H

#include "base/arena.h"
#include "base/array.h"
#include "base/text.h"

typedef enum { CELL_NULL, CELL_BOOL, CELL_INTEGER, CELL_REAL, CELL_TEXT, CELL_LIST } cell_type;

/* Colours a verdict on a terminal. */
typedef enum { TONE_PLAIN, TONE_GOOD, TONE_WARNING, TONE_BAD, TONE_STRONG, TONE_FAINT } tone;

typedef struct cell {
    cell_type type;
    tone tone;
    union {
        int64_t integer; /* CELL_BOOL too */
        double real;
        const char *text;
        struct {
            const struct cell *items; /* none of them a list */
            size_t count;
        } list;
    };
} cell;

static inline cell cell_null(void) {
    return (cell){.type = CELL_NULL};
}

static inline cell cell_bool(bool value) {
    return (cell){.type = CELL_BOOL, .integer = value};
}

static inline cell cell_integer(int64_t value) {
    return (cell){.type = CELL_INTEGER, .integer = value};
}

static inline cell cell_count(uint64_t value) {
    return cell_integer((int64_t)value);
}

/* Returns a null cell for a negative value, such as FATBIN_UNKNOWN. */
static inline cell cell_figure(int64_t value) {
    return value < 0 ? cell_null() : cell_integer(value);
}

/* JSON gives a value that is not finite as a string. */
static inline cell cell_real(double value) {
    return (cell){.type = CELL_REAL, .real = value};
}

/* Returns a null cell for NULL. */
static inline cell cell_text(const char *value) {
    return (cell){.type = value ? CELL_TEXT : CELL_NULL, .text = value};
}

static inline cell cell_toned(const char *value, tone t) {
    return (cell){.type = value ? CELL_TEXT : CELL_NULL, .tone = t, .text = value};
}

static inline cell cell_list(const cell *items, size_t count) {
    return (cell){.type = CELL_LIST, .list = {items, count}};
}

/* How people see a column. JSON and CSV always give the bare value. */
typedef enum {
    STYLE_PLAIN,
    STYLE_BYTES,   /* 12.4 KiB */
    STYLE_HEX,     /* 0x40 */
    STYLE_PERCENT, /* 67% */
    STYLE_CODE,    /* a kernel's name: code in Markdown, and cut to fit a terminal */
    STYLE_GROUP,   /* `file` and `member`: in text, a heading over the rows that share them */
} column_style;

typedef struct {
    const char *name;    /* in JSON and CSV; NULL leaves it out of them */
    const char *heading; /* in text and Markdown; NULL leaves it out of them */
    column_style style;
    bool optional; /* people do not see it when all its cells are null */
} column;

typedef enum {
    FOR_PROGRAMS = 1, /* JSON and CSV */
    FOR_PEOPLE = 2,   /* text and Markdown; an empty table is left out */
    FOR_ALL = FOR_PROGRAMS | FOR_PEOPLE,
} audience;

typedef struct {
    const char *name;
    const column *columns; /* borrowed; text shows no heading line if every heading is "" */
    size_t column_count;
    audience audience;
    ARRAY(const cell *) rows;
    struct document *document;
} table;

typedef enum { BLOCK_TABLE, BLOCK_HEADLINE, BLOCK_DETAIL, BLOCK_LINE, BLOCK_VERBATIM } block_kind;

typedef struct {
    block_kind kind;
    tone tone;
    const char *text;
    table *table;
} block;

typedef enum { CASE_PASSED, CASE_FAILED, CASE_ERROR, CASE_SKIPPED } case_outcome;

typedef struct {
    const char *suite, *name, *message;
    case_outcome outcome;
} gate_case;

/* A zeroed struct is an empty document. */
typedef struct document {
    ARRAY(block) blocks;
    ARRAY(gate_case) cases;
    arena arena;
    table spare; /* handed out when memory has run out */
    bool failed;
} document;

/* Adds an empty table at this place in the document. Never NULL. */
table *document_table(document *d, const char *name, const column *columns, size_t column_count,
                      audience readers);
/* Returns the table of that name that programs see, or the first such table if `name` is NULL.
 * Returns NULL if there is none. */
table *document_find_table(const document *d, const char *name);

/* Adds a row, with one cell for each column. */
#define table_add(t, ...) \
    table_add_cells(t, (const cell[]){__VA_ARGS__}, COUNT_OF(((const cell[]){__VA_ARGS__})))
void table_add_cells(table *t, const cell *cells, size_t count);

/* Prose, which only people see. A headline opens a paragraph; details are indented under it, and
 * are bullets in Markdown; a line stands as it is. */
PRINTF_LIKE(3, 4) void document_headline(document *d, tone t, const char *format, ...);
PRINTF_LIKE(2, 3) void document_detail(document *d, const char *format, ...);
PRINTF_LIKE(2, 3) void document_line(document *d, const char *format, ...);
/* Adds each line, after `prefix`, as a detail. `lines` may be NULL. */
void document_details(document *d, const char *prefix, const char *lines);
/* Lines whose layout matters, such as a plot or code. Markdown fences them. */
void document_verbatim(document *d, const char *lines);

/* Adds one result of a gate, which only JUnit shows. `message` may be NULL. */
void document_case(document *d, const char *suite, const char *name, case_outcome outcome,
                   const char *message);

/* Consumes the text, and gives a copy that lasts as long as the document; NULL if it is empty. */
const char *document_keep(document *d, text *t);

void document_free(document *d);

#endif
