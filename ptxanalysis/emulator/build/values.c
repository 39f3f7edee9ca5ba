/* Values, what is known about them, and emitting operations on them. */
#include "emulator/ptx/lowering.h"

/* Each takes a register in every warp for the whole launch. */
#define MAX_THREAD_INVARIANTS 192

bool emu_check_memory(emu_lowering *lowering, bool ok) {
    lowering->is_out_of_memory |= !ok;
    return ok;
}

void *emu_scratch_alloc(emu_lowering *lowering, size_t count, size_t size) {
    void *memory = arena_alloc(&lowering->scratch, count, size);
    emu_check_memory(lowering, memory != NULL);
    return memory;
}

void *emu_lowering_alloc(emu_lowering *lowering, size_t size) {
    void *memory = arena_alloc(&lowering->program->memory, 1, size);
    emu_check_memory(lowering, memory != NULL);
    return memory;
}

/* Values */

emu_width emu_width_of(emu_type type) {
    if (type == EMU_TYPE_PRED)
        return EMU_PREDICATE;
    return emu_type_bits(type) > 32 ? EMU_WIDE : EMU_NARROW;
}

emu_reg emu_reg_of(const emu_lowering *lowering, uint32_t value) {
    return (emu_reg){.offset = value, .width = lowering->values.items[value].width};
}

emu_reg emu_new_value(emu_lowering *lowering, emu_width width) {
    bool ok = array_push(&lowering->values, (emu_value){.width = width, .level = EMU_VARYING});
    if (!emu_check_memory(lowering, ok))
        return (emu_reg){.width = width};
    return emu_reg_of(lowering, (uint32_t)lowering->values.count - 1);
}

emu_reg emu_temporary(emu_lowering *lowering, emu_width width) {
    emu_reg reg = emu_new_value(lowering, width);
    emu_value_of(lowering, reg)->is_scratch = true;
    return reg;
}

emu_reg emu_carry(emu_lowering *lowering) {
    if (lowering->function.carry.offset == EMU_NO_VALUE)
        lowering->function.carry = emu_new_value(lowering, EMU_PREDICATE);
    return lowering->function.carry;
}

emu_reg emu_input_value(emu_lowering *lowering, emu_input input, uint8_t level) {
    uint64_t key[] = {input.value, input.kind | input.type << 8 | (uint32_t)input.reg.width << 16};
    const map_entry *known = map_find(&lowering->input_values, key, sizeof key);
    if (known)
        return emu_reg_of(lowering, (uint32_t)known->number);
    input.reg = emu_new_value(lowering, input.reg.width);
    const void *kept = arena_copy(&lowering->scratch, key, 1, sizeof key);
    map_entry *entry = kept ? map_insert(&lowering->input_values, kept, sizeof key, NULL) : NULL;
    if (!entry || !input.reg.offset || !array_push(&lowering->inputs, input)) {
        lowering->is_out_of_memory = true;
        return input.reg;
    }
    entry->number = input.reg.offset;
    emu_value *value = emu_value_of(lowering, input.reg);
    value->level = level;
    value->is_constant = input.kind == EMU_INPUT_CONSTANT;
    value->is_uniform = input.kind != EMU_INPUT_SPECIAL;
    value->bits = input.value;
    return input.reg;
}

emu_reg emu_constant(emu_lowering *lowering, emu_width width, uint64_t bits) {
    if (width == EMU_PREDICATE)
        bits = bits != 0;
    else if (width == EMU_NARROW)
        bits = (uint32_t)bits;
    emu_input input = {.reg.width = width, .kind = EMU_INPUT_CONSTANT, .value = bits};
    return emu_input_value(lowering, input, EMU_BY_LAUNCH);
}

bool emu_is_constant(const emu_lowering *lowering, emu_reg reg, uint64_t *bits) {
    const emu_value *value = emu_value_of(lowering, reg);
    if (value->is_constant)
        *bits = value->bits;
    return value->is_constant;
}

bool emu_still_holds(const emu_lowering *lowering, uint32_t holder, uint32_t value) {
    const emu_value *result = &lowering->values.items[holder];
    const emu_value *source = &lowering->values.items[value];
    bool is_in_this_block = result->written > lowering->block_clock;
    if (!is_in_this_block && !result->is_written_once)
        return false;
    if (value == EMU_NO_VALUE || source->level != EMU_VARYING)
        return true;
    if (source->written >= result->written)
        return false;
    /* Further away, the source must be one that cannot be written again without the result. */
    return is_in_this_block || (source->is_written_once && source->written &&
                                (!source->is_in_loop || source->block == result->block));
}

bool emu_is_zero_extended(const emu_lowering *lowering, emu_reg reg) {
    return emu_value_of(lowering, reg)->is_zero_extended &&
           emu_still_holds(lowering, reg.offset, EMU_NO_VALUE);
}

emu_reg emu_original(const emu_lowering *lowering, emu_reg reg) {
    const emu_value *value = emu_value_of(lowering, reg);
    if (value->fact == EMU_FACT_COPY && emu_still_holds(lowering, reg.offset, value->original))
        return emu_reg_of(lowering, value->original);
    return reg;
}

/* Operations */

static bool run_warps(const emu_op *op, const emu_active_warps *active) {
    for (uint32_t i = 0; i < active->count; i++) {
        emu_warp warp = emu_warp_at(active, i);
        if (!op->warp(op, &warp))
            return false;
    }
    return true;
}

static bool run_lanes(const emu_op *op, const emu_active_warps *active) {
    uint64_t in[EMU_MAX_OPERANDS], out[EMU_MAX_OPERANDS];
    for (uint32_t i = 0; i < active->count; i++) {
        emu_warp warp = emu_warp_at(active, i);
        for (uint32_t rest = warp.mask; rest; rest &= rest - 1) {
            unsigned lane = emu_first_lane(rest);
            for (unsigned k = 0; k < op->src_count; k++)
                in[k] = emu_get(&warp, op->src[k], lane);
            for (unsigned k = 0; k < op->dst_count; k++)
                out[k] = 0;
            op->lane(op, in, out);
            for (unsigned k = 0; k < op->dst_count; k++)
                emu_set(&warp, op->dst[k], lane, out[k]);
        }
    }
    return true;
}

void emu_settle_meaning(emu_op *op) {
    if (!op->run && op->warp) {
        op->run = run_warps;
        op->flags |= EMU_EFFECT;
    } else if (!op->run && op->lane) {
        op->run = run_lanes;
    }
    if (op->flags & (EMU_MEMBERS | EMU_ALIGNED | EMU_MAY_POLL | EMU_SERIAL | EMU_CONTROL))
        op->flags |= EMU_EFFECT;
}

static void note_write(emu_lowering *lowering, emu_reg reg) {
    emu_value *value = emu_value_of(lowering, reg);
    value->written = ++lowering->clock;
    value->block = (uint32_t)lowering->blocks.count - 1;
    value->is_in_loop = lowering->blocks.items[value->block].is_in_loop;
    value->fact = EMU_FACT_NONE;
    value->is_zero_extended = false;
}

emu_op *emu_emit_core(emu_lowering *lowering, emu_op op, const emu_reg *dst, size_t dst_count,
                      const emu_reg *src, size_t src_count) {
    lowering->spare_op = op;
    lowering->spare_op.dst = lowering->spare_op.src = lowering->spare_regs;
    if (dst_count > EMU_MAX_OPERANDS || src_count > EMU_MAX_OPERANDS) {
        emu_reject(lowering, "more than %d operands", EMU_MAX_OPERANDS);
        return &lowering->spare_op;
    }
    op.dst = emu_scratch_alloc(lowering, dst_count + src_count, sizeof(emu_reg));
    if (!op.dst)
        return &lowering->spare_op;
    op.src = op.dst + dst_count;
    op.dst_count = (uint8_t)dst_count;
    op.src_count = (uint8_t)src_count;
    for (size_t i = 0; i < src_count; i++)
        op.src[i] = emu_original(lowering, src[i]);
    for (size_t i = 0; i < dst_count; i++) {
        op.dst[i] = dst[i];
        note_write(lowering, dst[i]);
    }
    op.flags |= lowering->guard_flags | (op.role >= EMU_ROLE_BRANCH ? EMU_CONTROL : 0);
    op.guard = lowering->guard;
    op.location = lowering->location;
    if (!emu_check_memory(lowering, array_push(&lowering->ops, op)))
        return &lowering->spare_op;
    return &lowering->ops.items[lowering->ops.count - 1];
}

const emu_op *emu_prototype(const emu_lowering *lowering) {
    return &lowering->match->prototype;
}

emu_op *emu_emit(emu_lowering *lowering, const emu_reg *dst, size_t dst_count, const emu_reg *src,
                 size_t src_count) {
    return emu_emit_core(lowering, lowering->match->prototype, dst, dst_count, src, src_count);
}

static emu_width result_width(emu_primitive primitive) {
    switch (primitive) {
    case EMU_MOVE_PREDICATE:
    case EMU_NOT_PREDICATE:
    case EMU_IS_IN_WINDOW: return EMU_PREDICATE;
    case EMU_MOVE_WIDE:
    case EMU_ADD_WIDE:
    case EMU_JOIN_HALVES:
    case EMU_WIDEN_UNSIGNED:
    case EMU_WIDEN_SIGNED: return EMU_WIDE;
    default: return EMU_NARROW;
    }
}

emu_reg emu_emit_step(emu_lowering *lowering, emu_step step) {
    if (step.to.offset == EMU_NO_VALUE)
        step.to = emu_temporary(lowering, result_width(step.primitive));
    emu_op op = {.run = EMU_HANDLERS(emu_primitives, lowering->simd)[step.primitive],
                 .role = step.primitive <= EMU_MOVE_WIDE ? EMU_ROLE_MOVE : EMU_ROLE_NONE,
                 .constant = step.constant};
    emu_reg sources[] = {step.a, step.b};
    emu_emit_core(lowering, op, &step.to, 1, sources, step.b.offset ? 2 : 1);
    return step.to;
}

void emu_emit_move(emu_lowering *lowering, emu_reg to, emu_reg from) {
    from = emu_original(lowering, from);
    if (to.width != from.width) {
        emu_reject(lowering, "operands of different sizes");
        return;
    }
    emu_primitive move = to.width == EMU_WIDE     ? EMU_MOVE_WIDE
                         : to.width == EMU_NARROW ? EMU_MOVE_NARROW
                                                  : EMU_MOVE_PREDICATE;
    emu_emit_step(lowering, (emu_step){move, to, from});
    emu_value *value = emu_value_of(lowering, to);
    bool is_certain = !lowering->guard_flags && !value->is_transfer;
    /* Calls write transfer values unseen, and scratch values end with their instruction. */
    const emu_value *source = emu_value_of(lowering, from);
    if (is_certain && !source->is_scratch && !source->is_transfer) {
        value->fact = EMU_FACT_COPY;
        value->original = from.offset;
    }
}

/* Hoisting */

static bool is_written_by(const emu_op *ops, size_t count, emu_reg reg) {
    for (size_t i = 0; i < count; i++)
        for (unsigned k = 0; k < ops[i].dst_count; k++)
            if (ops[i].dst[k].offset == reg.offset)
                return true;
    return false;
}

static uint8_t level_of(const emu_lowering *lowering, const emu_op *ops, size_t count,
                        bool *is_uniform) {
    uint8_t level = EMU_BY_LAUNCH;
    for (size_t i = 0; i < count && level != EMU_VARYING; i++) {
        if (ops[i].flags & (EMU_EFFECT | EMU_GUARDED))
            return EMU_VARYING;
        for (unsigned k = 0; k < ops[i].dst_count; k++) {
            const emu_value *result = emu_value_of(lowering, ops[i].dst[k]);
            if (!result->is_written_once && !result->is_scratch)
                return EMU_VARYING;
        }
        for (unsigned k = 0; k < ops[i].src_count; k++) {
            if (is_written_by(ops, i, ops[i].src[k]))
                continue;
            level |= emu_value_of(lowering, ops[i].src[k])->level;
            *is_uniform &= emu_value_of(lowering, ops[i].src[k])->is_uniform;
        }
    }
    return level;
}

void emu_hoist(emu_lowering *lowering, size_t first_op) {
    size_t count = lowering->ops.count - first_op;
    if (!count)
        return;
    const emu_op *ops = &lowering->ops.items[first_op];
    bool is_uniform = true;
    uint8_t level = level_of(lowering, ops, count, &is_uniform);
    if (level == EMU_VARYING)
        return;
    if (level == EMU_BY_THREAD && ops[0].role != EMU_ROLE_MOVE &&
        (lowering->thread_invariants += count) > MAX_THREAD_INVARIANTS)
        return;
    for (size_t i = 0; i < count; i++) {
        for (unsigned k = 0; k < ops[i].dst_count; k++) {
            emu_value_of(lowering, ops[i].dst[k])->level = level;
            emu_value_of(lowering, ops[i].dst[k])->is_uniform = is_uniform;
        }
        emu_check_memory(lowering, array_push(&lowering->hoisted, ops[i]));
    }
    lowering->ops.count = first_op;
}

uint32_t emu_add_ahead(emu_lowering *lowering, uint32_t a, uint32_t b) {
    const emu_value *values = lowering->values.items;
    if (values[a].width != EMU_WIDE || values[b].width != EMU_WIDE ||
        values[a].level != EMU_BY_LAUNCH || values[b].level != EMU_BY_LAUNCH)
        return EMU_NO_VALUE;
    size_t first_op = lowering->ops.count;
    emu_reg sum = emu_emit_step(lowering, (emu_step){EMU_ADD_WIDE, .a = emu_reg_of(lowering, a),
                                                     .b = emu_reg_of(lowering, b)});
    emu_hoist(lowering, first_op);
    return emu_value_of(lowering, sum)->level == EMU_BY_LAUNCH ? sum.offset : EMU_NO_VALUE;
}
