/* Integer arithmetic.
 *
 * A negated term enters a sum as its complement plus one, so that -0 carries. Under .X the term is
 * only complemented, and the carries come in as predicates. */
#include "emulator/sass/lowering.h"

enum { MAX_TERMS = 3 };

typedef struct {
    emu_reg terms[MAX_TERMS];
    bool is_inverted[MAX_TERMS];
    size_t count;
    emu_reg carries[MAX_TERMS]; /* that come in */
    size_t carry_count;
} sum;

static emu_reg read_source(sass_lowering *lowering, unsigned operand, emu_width width) {
    return width == EMU_WIDE ? sass_wide_source(lowering, operand, 0)
                             : sass_source(lowering, operand);
}

/* Adds a term that has the sign of an operand. */
static void add_term(sass_lowering *lowering, sum *s, emu_reg term, unsigned operand) {
    bool is_negated = sass_takes_flag(lowering, operand, SASS_NEGATE);
    bool is_inverted = sass_takes_flag(lowering, operand, SASS_INVERT) || is_negated;
    if (is_negated)
        s->carries[s->carry_count++] = emu_constant(lowering->builder, EMU_PREDICATE, true);
    if (!is_inverted && sass_equals(lowering, term, 0))
        return;
    s->is_inverted[s->count] = is_inverted;
    s->terms[s->count++] = term;
}

/* Under .X, the operands from `first` on are the carries. */
static void add_carries(sass_lowering *lowering, sum *s, unsigned first) {
    bool takes_carries = sass_takes(lowering, "X");
    for (unsigned i = first; takes_carries && i < lowering->instruction->operand_count; i++) {
        emu_reg carry = sass_source(lowering, i);
        if (!sass_equals(lowering, carry, false))
            s->carries[s->carry_count++] = carry;
    }
}

static emu_reg step(sass_lowering *lowering, emu_op_id narrow, emu_op_id wide, emu_reg a,
                    emu_reg b) {
    return emu_emit_step(lowering->builder,
                         (emu_step){a.width == EMU_WIDE ? wide : narrow, .a = a, .b = b});
}

/* A sum that no carry enters or leaves is plain additions and subtractions. */
static void emit_plain_sum(sass_lowering *lowering, const sum *s, emu_width width, emu_reg to) {
    emu_builder *builder = lowering->builder;
    size_t first = 0, left = s->count;
    while (first < s->count && s->is_inverted[first])
        first++;
    emu_reg total = first < s->count ? s->terms[first] : emu_constant(builder, width, 0);
    left -= first < s->count;
    if (!left)
        emu_emit_move(builder, to, total);
    for (size_t i = 0; i < s->count; i++) {
        static const emu_op_id ids[2][2] = {{EMU_OP_ADD_32, EMU_OP_ADD_64},
                                            {EMU_OP_SUBTRACT_32, EMU_OP_SUBTRACT_64}};
        if (i != first)
            total =
                emu_emit_step(builder, (emu_step){ids[s->is_inverted[i]][width == EMU_WIDE],
                                                  --left ? (emu_reg){0} : to, total, s->terms[i]});
    }
}

/* Chains adders of two terms, and gives the carry out of each. Returns how many there are. */
static size_t emit_adders(sass_lowering *lowering, sum *s, emu_width width, emu_reg *total,
                          emu_reg *carries) {
    emu_builder *builder = lowering->builder;
    size_t count = max_u64(max_u64(s->count, 2) - 1, s->carry_count);
    emu_reg zero = emu_constant(builder, width, 0);
    *total = s->count ? s->terms[0] : zero;
    if (s->count && s->is_inverted[0])
        *total = step(lowering, EMU_OP_NOT_32, EMU_OP_NOT_64, *total, (emu_reg){0});
    for (size_t i = 0; i < count; i++) {
        bool has_term = i + 1 < s->count;
        emu_op add = {width == EMU_WIDE ? EMU_OP_ADD_WITH_CARRY_64 : EMU_OP_ADD_WITH_CARRY_32,
                      .add.subtracts = has_term && s->is_inverted[i + 1]};
        emu_reg carry =
            i < s->carry_count ? s->carries[i] : emu_constant(builder, EMU_PREDICATE, false);
        emu_reg results[] = {emu_temporary(builder, width),
                             carries[i] = emu_temporary(builder, EMU_PREDICATE)};
        emu_emit(builder, add, results, 2,
                 EMU_OPERANDS(*total, has_term ? s->terms[i + 1] : zero, carry));
        *total = results[0];
    }
    return count;
}

/* Computes a sum into `to`. The operands from 1 up to `end` get its carries: the first is set if
 * the sum overflows at least once, and the second if it does so twice. */
static void emit_sum(sass_lowering *lowering, sum *s, emu_reg to, unsigned end) {
    emu_builder *builder = lowering->builder;
    bool is_plain = !sass_has_modifier(lowering->instruction, "X");
    for (unsigned i = 1; i < end; i++)
        is_plain &= !sass_is_kept(lowering, i);
    if (is_plain) {
        emit_plain_sum(lowering, s, to.width, to);
        return;
    }
    emu_reg total, carries[MAX_TERMS];
    for (size_t i = 0; i < MAX_TERMS; i++)
        carries[i] = emu_constant(builder, EMU_PREDICATE, false);
    size_t count = emit_adders(lowering, s, to.width, &total, carries);
    emu_emit_move(builder, to, total);
    static const uint8_t at_least[] = {0xfe, 0xe8}; /* the truth tables for one of three, and two */
    for (unsigned i = 1; i < end; i++) {
        if (i == 1 && count == 1)
            emu_emit_move(builder, sass_result(lowering, i), carries[0]);
        else if (sass_is_kept(lowering, i))
            sass_emit(lowering, i, (emu_op){EMU_OP_LOGIC_3_PREDICATE, .constant = at_least[i - 1]},
                      carries, MAX_TERMS);
    }
}

static void finish_sum(sass_lowering *lowering, sum *s, emu_width width, unsigned end) {
    emu_reg to = width == EMU_WIDE ? sass_new_wide(lowering) : sass_result(lowering, 0);
    emit_sum(lowering, s, to, end);
    if (width == EMU_WIDE)
        sass_set_wide(lowering, 0, 0, to);
}

/* The row's argument is the number of terms. There is one carry fewer. */
static void lower_add(sass_lowering *lowering) {
    unsigned count = lowering->form->argument;
    emu_width width = sass_takes(lowering, "64") ? EMU_WIDE : EMU_NARROW;
    sum s = {0};
    for (unsigned i = count; i < 2 * count; i++)
        add_term(lowering, &s, read_source(lowering, i, width), i);
    add_carries(lowering, &s, 2 * count);
    finish_sum(lowering, &s, width, count);
}

/* LEA adds B to a shifted A. With .HI it takes the upper half of C:A, once that is shifted. */
static void lower_shift_add(sass_lowering *lowering) {
    emu_builder *builder = lowering->builder;
    bool is_high = sass_takes(lowering, "HI"), extends = sass_takes(lowering, "SX32");
    unsigned shift_at = is_high && !extends ? 5 : 4;
    unsigned shift = (unsigned)sass_operand_at(lowering, shift_at)->value;
    emu_reg a = sass_source(lowering, 2), shifted;
    if (extends)
        shifted = emu_emit_step(builder, (emu_step){EMU_OP_SHIFT_RIGHT_S32_BY_CONSTANT, .a = a,
                                                    .constant = min_u64(32 - shift, 31)});
    else if (is_high)
        shifted = emu_compute(
            builder, (emu_op){EMU_OP_FUNNEL_SHIFT, .shift.is_left = true},
            EMU_OPERANDS(a, sass_source(lowering, 4), emu_constant(builder, EMU_NARROW, shift)));
    else
        shifted = emu_emit_step(
            builder, (emu_step){EMU_OP_SHIFT_LEFT_32_BY_CONSTANT, .a = a, .constant = shift});
    sum s = {0};
    add_term(lowering, &s, shifted, 2);
    add_term(lowering, &s, sass_source(lowering, 3), 3);
    add_carries(lowering, &s, shift_at + 1);
    finish_sum(lowering, &s, EMU_NARROW, 2);
}

/* ptxas also uses IMAD for moves, additions and shifts, to spread them over its pipelines. */
static void lower_multiply_add(sass_lowering *lowering) {
    emu_reg a = sass_source(lowering, 1), b = sass_source(lowering, 2),
            c = sass_source(lowering, 3);
    bool is_zero = sass_equals(lowering, a, 0) || sass_equals(lowering, b, 0),
         is_trivial = is_zero || sass_equals(lowering, b, 1);
    if (!is_trivial && !lowering->untaken_flags[3] &&
        !sass_has_modifier(lowering->instruction, "X")) {
        bool adds = !sass_equals(lowering, c, 0);
        sass_emit(lowering, 0, (emu_op){adds ? EMU_OP_MULTIPLY_ADD_32 : EMU_OP_MULTIPLY_32},
                  (emu_reg[]){a, b, c}, 2 + adds);
        return;
    }
    sum s = {0};
    if (!is_zero)
        add_term(lowering, &s,
                 is_trivial ? a : step(lowering, EMU_OP_MULTIPLY_32, EMU_OP_NONE, a, b), 1);
    add_term(lowering, &s, c, 3);
    add_carries(lowering, &s, 4);
    finish_sum(lowering, &s, EMU_NARROW, 1);
}

/* An element's address is a base plus an index times a power of two, which an access can compute.
 */
static void note_element_address(sass_lowering *lowering, emu_reg wide, const emu_reg *sources,
                                 bool is_signed) {
    emu_builder *builder = lowering->builder;
    emu_address_sum address = {.index = sources[0].offset, .is_signed = is_signed};
    uint64_t size;
    if (!builder->guard_flags && emu_is_constant(builder, sources[1], &size) &&
        emu_scale_sum(&address, size) &&
        emu_add_sums(builder, address, emu_sum_of(builder, sources[2]), &address)) {
        emu_value_of(builder, wide)->fact = EMU_FACT_SUM;
        emu_value_of(builder, wide)->sum = address;
    }
}

/* IMAD.WIDE and IMAD.HI both add a pair to the whole product. The second keeps the upper half. */
static void lower_multiply_wide(sass_lowering *lowering) {
    emu_builder *builder = lowering->builder;
    bool is_signed = !sass_takes(lowering, "U32"), is_high = sass_takes(lowering, "HI");
    emu_reg sources[] = {sass_source(lowering, 2), sass_source(lowering, 3),
                         sass_wide_source(lowering, 4, 0)};
    emu_reg wide = sass_new_wide(lowering);
    if (!lowering->untaken_flags[4] && !sass_is_kept(lowering, 1) &&
        !sass_has_modifier(lowering->instruction, "X")) {
        emu_emit(builder,
                 (emu_op){is_signed ? EMU_OP_MULTIPLY_ADD_WIDE_S32 : EMU_OP_MULTIPLY_ADD_WIDE_U32},
                 &wide, 1, sources, 3);
        note_element_address(lowering, wide, sources, is_signed);
    } else {
        sum s = {0};
        add_term(
            lowering, &s,
            emu_compute(builder,
                        (emu_op){is_signed ? EMU_OP_MULTIPLY_WIDE_S32 : EMU_OP_MULTIPLY_WIDE_U32},
                        sources, 2),
            2);
        add_term(lowering, &s, sources[2], 4);
        add_carries(lowering, &s, 5);
        emit_sum(lowering, &s, wide, 2);
    }
    if (is_high)
        sass_emit(lowering, 0, (emu_op){EMU_OP_HIGH_HALF}, &wide, 1);
    else
        sass_set_wide(lowering, 0, 0, wide);
}

static void lower_absolute(sass_lowering *lowering) {
    sass_emit(lowering, 0, (emu_op){EMU_OP_ABSOLUTE_32}, EMU_OPERANDS(sass_source(lowering, 1)));
}

SASS_FAMILY(integer) = {
    {"add", lower_add, NULL, 2},
    {"add3", lower_add, NULL, 3},
    {"add3_64", lower_add, NULL, 3},
    {"shift_add", lower_shift_add},
    {"multiply_add", lower_multiply_add, "MOV IADD SHL U32"},
    {"multiply_add_wide", lower_multiply_wide, "WIDE"},
    {"multiply_add_high", lower_multiply_wide},
    {"absolute", lower_absolute},
    {0},
};
