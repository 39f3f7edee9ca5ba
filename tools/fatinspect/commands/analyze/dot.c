/* The control-flow graph as Graphviz dot: a box for each block, with its code. */
#include "commands/analyze/function_analysis.h"
#include "output/escape.h"
#include "output/shorten.h"

#include <stdio.h>

#define MAX_LINES 24       /* of code in one box; a longer block shows its two ends */
#define MAX_LINE_BYTES 200 /* Graphviz refuses a line of 16 KiB */

/* Adds one line of a label, flush left, and empties `line`. */
static void add_label_line(text *out, text *line) {
    text printable = {0};
    char start[MAX_LINE_BYTES + sizeof "..."];
    snprintf(start, sizeof start, "%.*s%s", MAX_LINE_BYTES, text_string(line),
             line->size > MAX_LINE_BYTES ? "..." : "");
    escape_line(&printable, start);
    for (const char *c = text_string(&printable); *c; c++) {
        if (*c == '"' || *c == '\\')
            text_add_char(out, '\\');
        if (*c == '&')
            text_add(out, "&amp;"); /* Graphviz reads entities in any label */
        else
            text_add_char(out, *c);
    }
    text_add(out, "\\l");
    out->failed |= printable.failed || line->failed;
    text_free(&printable);
    text_clear(line);
}

static void add_code(text *out, const function_analysis *s, const flow_block *b, text *line) {
    uint32_t count = b->end - b->first;
    for (uint32_t i = b->first; i < b->end; i++) {
        if (count > MAX_LINES && i == b->first + MAX_LINES / 2) {
            text_printf(line, "     ... %u more ...", count - MAX_LINES);
            add_label_line(out, line);
            i = b->end - MAX_LINES / 2;
        }
        text_printf(line, "%3u  ", s->analysis.needed[i].in[FLOW_GENERAL]);
        describe_instruction(s, i, line);
        if (insn_at(s, i)->is_spill)
            text_add(line, "  (spill)");
        add_label_line(out, line);
    }
}

static void add_block(text *out, const function_analysis *s, uint32_t index, text *line) {
    const flow_graph *g = &s->analysis.graph;
    const flow_block *b = &g->blocks[index];
    uint32_t last = b->end - 1;
    bool diverges = flow_is_own_branch(&s->analysis, last) && s->analysis.diverges[last];
    text_printf(out, "  b%u [%s%slabel=\"", index, diverges ? "color=red, " : "",
                b->loop != FLOW_NONE ? "style=filled, " : "");
    describe_position(s, b->first, line);
    if (b->first && insn_at(s, b->first)->starts_function)
        text_add(line, ", a helper");
    if (diverges)
        text_add(line, ", can diverge");
    add_label_line(out, line);
    add_code(out, s, b, line);
    text_add(out, "\"];\n");
    for (uint32_t i = 0; i < b->successors.count; i++) {
        uint32_t to = b->successors.items[i];
        text_printf(out, "  b%u -> b%u [color=%s, style=%s];\n", index, to,
                    diverges ? "red" : "black", flow_dominates(g, to, index) ? "bold" : "solid");
    }
}

void analysis_add_dot(text *out, const function_analysis *s) {
    const flow_graph *g = &s->analysis.graph;
    text line = {0};
    arena names = {0};
    text_add(out, "digraph {\n  labelloc=t;\n  label=\"");
    text_printf(&line, "%s (%s)", shorten(&names, s->demangled), s->image->target_name.text);
    add_label_line(out, &line);
    text_add(out, "\";\n  node [shape=box, fontname=monospace, fontsize=10, fillcolor=gray92];\n");
    for (uint32_t b = FLOW_ROOT + 1; b < g->block_count; b++)
        if (g->blocks[b].rank != FLOW_NONE)
            add_block(out, s, b, &line);
    text_add(out, "}\n");
    arena_free(&names);
    text_free(&line);
}
