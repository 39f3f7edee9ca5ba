/* The check that a block's warps wait at one __syncthreads(). */
#include "checkers/convergence.h"

#include "checkers/syntax.h"

/* Specialised warps rightly meet from different places, at barriers that count their threads or
 * are not aligned. */
static bool is_syncthreads(const emu_actor *actor) {
    const ptx_instruction *instruction = syntax_at(actor).instruction;
    if (!instruction)
        return false;
    const ptx_opcode *opcode = instruction->opcode;
    return (strcmp(opcode->name, "bar") == 0 || ptx_has_modifier(opcode, "aligned")) &&
           instruction->operand_count == (ptx_has_modifier(opcode, "red") ? 3 : 1);
}

/* A compiler may make two of one. */
static bool is_same_line(const emu_code_location *a, const emu_code_location *b) {
    return a == b || (a->source && a->source == b->source && a->source_line == b->source_line);
}

void convergence_check(convergence *c, reporter *r, const emu_sync_event *event) {
    const emu_actor *actor = &event->actor;
    if (event->object != 0)
        return;
    if (event->kind == EMU_SYNC_BARRIER_OPEN)
        c->first.location = NULL;
    if (event->kind != EMU_SYNC_BARRIER_ARRIVE)
        return;
    if (!c->first.location)
        c->first = *actor;
    else if (!is_same_line(c->first.location, actor->location) && is_syncthreads(&c->first) &&
             is_syncthreads(actor))
        report_divergence(r, &c->first, actor);
}
