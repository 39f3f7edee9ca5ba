/* Building a program, for the two front ends. */
#include "flow/program.h"

#define MAX_ACCESSES ((size_t)1 << 28)

fatbin_error *flow_reserve_insns(flow_program *p, size_t count) {
    if (count > FLOW_MAX_INSNS)
        return error_new(FATBIN_ERR_LIMIT, "%zu instructions are more than the limit of %zu", count,
                         FLOW_MAX_INSNS);
    return array_reserve(&p->insns, count) ? NULL : error_no_memory();
}

flow_insn *flow_add_insn(flow_program *p, uint64_t position) {
    flow_insn insn = {
        .position = position,
        .formula = {.result = FLOW_NONE, .nonzero = FLOW_NONE, .width = 32, .result_width = 32},
        .first_access = (uint32_t)p->accesses.count,
        .first_target = (uint32_t)p->targets.count,
        .guard = FLOW_NONE,
        .starts_function = p->insns.count == 0,
    };
    if (p->failed || !array_push(&p->insns, insn)) {
        p->failed = true;
        return NULL;
    }
    return &p->insns.items[p->insns.count - 1];
}

static void push_access(flow_program *p, flow_insn *insn, flow_access access) {
    if (p->accesses.count < MAX_ACCESSES && array_push(&p->accesses, access))
        insn->access_count++;
    else
        p->failed = true;
}

void flow_add_access(flow_program *p, uint32_t reg, sass_role role, flow_view views) {
    push_access(p, &p->insns.items[p->insns.count - 1],
                (flow_access){reg, (uint8_t)role, (uint8_t)views});
}

/* An instruction's accesses must be contiguous, so they are first copied to the end of the
 * array. */
void flow_add_late_access(flow_program *p, flow_insn *insn, flow_access access) {
    uint32_t first = insn->first_access, count = insn->access_count;
    if (first + count != p->accesses.count) {
        insn->first_access = (uint32_t)p->accesses.count;
        insn->access_count = 0;
        for (uint32_t i = 0; i < count; i++)
            push_access(p, insn, p->accesses.items[first + i]);
    }
    push_access(p, insn, access);
}

void flow_add_target(flow_program *p, uint64_t insn) {
    if (p->targets.count < MAX_ACCESSES &&
        array_push(&p->targets, (uint32_t)min_u64(insn, FLOW_NONE)))
        p->insns.items[p->insns.count - 1].target_count++;
    else
        p->failed = true;
}

fatbin_error *flow_program_finish(flow_program *p) {
    if (!p->failed)
        return NULL;
    flow_program_free(p);
    return error_no_memory();
}

void flow_program_free(flow_program *p) {
    array_free(&p->insns);
    array_free(&p->registers);
    array_free(&p->accesses);
    array_free(&p->targets);
    *p = (flow_program){0};
}

bool flow_lists_word(const char *list, const char *word) {
    size_t size = strlen(word);
    for (const char *at = size ? strstr(list + 1, word) : NULL; at; at = strstr(at + 1, word))
        if (at[-1] == ' ' && at[size] == ' ')
            return true;
    return false;
}
