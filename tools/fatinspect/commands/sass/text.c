/* Lays a listing out for people: a line for each instruction, between labels and source lines. */
#include "commands/sass/text.h"
#include "output/cells.h"
#include "output/escape.h"

#include <inttypes.h>

#define GUARD_WIDTH 6 /* "@!UP0 " */
#define FLUSH_SIZE (64 * KIB)

/* ANSI colours. */
#define FAINT "2"
#define SOURCE "32"
#define JUMP "33"
#define UNKNOWN "1;31"

static const char *const class_colours[] = {
    [SASS_CLASS_TENSOR] = "1;35", [SASS_CLASS_LOAD] = "1;36", [SASS_CLASS_STORE] = "1;36",
    [SASS_CLASS_ATOMIC] = "1;36", [SASS_CLASS_COPY] = "1;36", [SASS_CLASS_TEXTURE] = "1;36",
    [SASS_CLASS_SYNC] = "1;34",   [SASS_CLASS_WARP] = "1;34", [SASS_CLASS_CONTROL] = "1;33",
};

typedef struct {
    const listing *listing;
    const listing_style *style;
    text *out;
    const source_location *shown; /* the last source line */
} printer;

static void start_colour(printer *p, const char *code) {
    if (p->style->colour)
        text_printf(p->out, "\033[%sm", code);
}

static void end_colour(printer *p) {
    start_colour(p, "0");
}

/* Returns the bytes that the string took. */
static size_t add_name(printer *p, const char *code, const char *before, const char *name) {
    start_colour(p, code);
    size_t start = p->out->size;
    text_add(p->out, before);
    escape_line(p->out, name);
    size_t size = p->out->size - start;
    end_colour(p);
    return size;
}

static void add_source_line(printer *p, const source_location *location) {
    if (!location ||
        (p->shown && p->shown->line == location->line && p->shown->file == location->file))
        return;
    p->shown = location;
    start_colour(p, SOURCE);
    text_add(p->out, "  // ");
    escape_line(p->out, location->file->path);
    text_printf(p->out, ":%" PRIu32, location->line);
    end_colour(p);
    text_add_char(p->out, '\n');
}

static void add_margin(printer *p, size_t index, const listing_line *line) {
    char offset[24] = "  ";
    *sass_put_hex_digits(offset + 2, line->instruction.pc, 4) = '\0';
    start_colour(p, FAINT);
    text_add(p->out, offset);
    if (p->style->control)
        text_printf(p->out, "  %s", line->control);
    end_colour(p);
    if (p->listing->live) {
        const uint32_t *live = p->listing->live[index].in;
        text_printf(p->out, "  %3" PRIu32 " %2" PRIu32 " %2" PRIu32, live[FLOW_GENERAL],
                    live[FLOW_PREDICATE], live[FLOW_UNIFORM]);
    }
}

static const char *colour_of(const sass_instruction *instruction) {
    const char *code = instruction->op_class < COUNT_OF(class_colours)
                           ? class_colours[instruction->op_class]
                           : NULL;
    return !instruction->row ? UNKNOWN : code ? code : "1";
}

/* Returns its width after the guard. */
static size_t add_instruction(printer *p, const listing_line *line) {
    text_repeat(p->out, ' ', 1 + GUARD_WIDTH - line->guard_length);
    text_append(p->out, line->text, line->guard_length);
    size_t name_length = strcspn(line->text + line->guard_length, " ");
    size_t operands_at = line->guard_length + name_length;
    start_colour(p, colour_of(&line->instruction));
    text_append(p->out, line->text + line->guard_length, name_length);
    end_colour(p);
    text_append(p->out, line->text + operands_at, line->target_at - operands_at);
    size_t width = line->target_at - line->guard_length;
    return width + (line->target_label ? add_name(p, JUMP, "", line->target_label) : 0);
}

static void add_line(printer *p, size_t index) {
    const listing_note *note = &p->listing->notes[index];
    listing_line line;
    listing_line_at(p->listing, index, &line);
    if (note->label) {
        add_name(p, JUMP, "", note->label);
        text_add(p->out, ":\n");
    }
    add_source_line(p, line.location);
    add_margin(p, index, &line);
    size_t width = add_instruction(p, &line);
    if (p->style->hex || note->symbol)
        text_repeat(p->out, ' ', p->listing->widest - min_u64(width, p->listing->widest));
    if (p->style->hex)
        add_name(p, FAINT, "  ", line.hex);
    if (note->symbol)
        add_name(p, SOURCE, "  // ", note->symbol);
    text_add_char(p->out, '\n');
}

static void add_headings(printer *p) {
    if (!p->style->control && !p->listing->live)
        return;
    start_colour(p, FAINT);
    text_printf(p->out, "      %s%s", p->style->control ? "  waits   R  W  Y  S " : "",
                p->listing->live ? "    R  P UR" : "");
    end_colour(p);
    text_add_char(p->out, '\n');
}

bool listing_print(const listing *l, const listing_style *style, text *out, FILE *stream) {
    printer p = {.listing = l, .style = style, .out = out};
    add_headings(&p);
    for (size_t i = 0; i < l->count && !out->failed; i++) {
        add_line(&p, i);
        if (stream && out->size >= FLUSH_SIZE)
            flush_text(out, stream);
    }
    return !out->failed;
}
