/* The integer instructions that may treat a word as several elements: sums, minima, maxima,
 * distances and dot products. Whole words have quick operations, and the rest use a video one. */
#include "emulator/sass/lowering.h"

#include "emulator/ops/video.h"

typedef struct {
    unsigned bits;
    bool is_signed;
} element_type;

/* An instruction that names no type works on one signed word. */
static element_type take_type(sass_lowering *lowering) {
    static const element_type types[] = {{32, true},  {32, false}, {32, false}, {16, false},
                                         {16, false}, {16, true},  {8, false},  {8, true},
                                         {64, false}, {64, true}};
    return types[sass_takes_one(lowering, "S32 U32 32 16x2 U16x2 S16x2 U8x4 S8x4 U64 S64", 0)];
}

/* Combines each element of `a` with that of `b`. If the form has a second addition, the results are
 * summed into `c`. */
static emu_reg by_element(sass_lowering *lowering, video_form form, element_type type, bool clamps,
                          emu_reg a, emu_reg b, emu_reg c) {
    emu_builder *builder = lowering->builder;
    form.count = 32 / type.bits;
    form.is_signed[0] = form.is_signed[1] = form.is_signed[2] = type.is_signed;
    for (unsigned i = 0; i < form.count; i++) {
        form.elements[i].d = form.elements[i].a = (video_part){i * type.bits, type.bits};
        form.elements[i].b = (video_part){32 + i * type.bits, type.bits};
    }
    video_form *kept = emu_program_alloc(builder, sizeof *kept);
    if (kept)
        *kept = form;
    return emu_compute(builder, (emu_op){EMU_OP_VIDEO_SIMD, .sat = clamps, .data = kept},
                       EMU_OPERANDS(a, b, c));
}

static void set_result(sass_lowering *lowering, unsigned operand, emu_reg value) {
    if (value.width == EMU_WIDE)
        sass_emit(lowering, operand, (emu_op){EMU_OP_MOVE_64}, &value, 1);
    else
        emu_emit_move(lowering->builder, sass_result(lowering, operand), value);
}

/* Sums */

/* Adds operands 1 and 2, of which one may be negated. A sum of words goes to `to`, if given. */
static emu_reg emit_sum(sass_lowering *lowering, element_type type, emu_reg to) {
    bool swaps = sass_takes_flag(lowering, 1, SASS_NEGATE);
    bool subtracts = swaps || sass_takes_flag(lowering, 2, SASS_NEGATE);
    bool clamps = sass_takes(lowering, "ISAT");
    emu_reg a = sass_source(lowering, 1 + swaps), b = sass_source(lowering, 2 - swaps);
    if (type.bits == 32 && !clamps)
        return emu_emit_step(lowering->builder,
                             (emu_step){subtracts ? EMU_OP_SUBTRACT_32 : EMU_OP_ADD_32, to, a, b});
    return by_element(lowering, (video_form){subtracts ? VIDEO_SUBTRACT : VIDEO_ADD}, type, clamps,
                      a, b, sass_constant_word(lowering, 0));
}

static void lower_add(sass_lowering *lowering) {
    emu_reg result = sass_result(lowering, 0);
    emu_reg sum = emit_sum(lowering, take_type(lowering), result);
    if (sum.offset != result.offset)
        emu_emit_move(lowering->builder, result, sum);
}

static void lower_dot_product(sass_lowering *lowering) {
    static const emu_type types[] = {EMU_TYPE_U32, EMU_TYPE_S32};
    emu_op dot = {EMU_OP_DOT_PRODUCT};
    dot.dot.element_bits = sass_takes_one(lowering, "4A 2A", 0) ? 16 : 8;
    dot.dot.takes_high_half = sass_takes_one(lowering, "LO HI", 0);
    for (size_t i = 0; i < 2; i++)
        dot.type[i] = types[sass_takes_one(lowering, "U8 S8 U16 S16", 0) % 2];
    emu_reg addend = sass_source(lowering, 3);
    if (sass_takes_flag(lowering, 3, SASS_NEGATE))
        addend = emu_emit_step(lowering->builder, (emu_step){EMU_OP_NEGATE_32, .a = addend});
    sass_emit(lowering, 0, dot,
              EMU_OPERANDS(sass_source(lowering, 1), sass_source(lowering, 2), addend));
}

/* The row's argument is the width of an element. */
static void lower_distance(sass_lowering *lowering) {
    element_type type = {lowering->form->argument, !sass_takes(lowering, "U32 U8")};
    bool sums = type.bits == 32 || sass_takes(lowering, "ACC");
    emu_reg addend = sass_source(lowering, 4);
    if (sass_is_kept(lowering, 1))
        emu_reject(lowering->builder, "a predicate as a result");
    set_result(lowering, 0,
               by_element(lowering,
                          (video_form){VIDEO_DISTANCE, sums ? VIDEO_SECOND_ADD : VIDEO_NO_SECOND},
                          type, false, sass_source(lowering, 2), sass_source(lowering, 3), addend));
}

/* Minima and maxima */

enum { OF_TWO, OF_THREE, OF_SUM };

static emu_reg pick(sass_lowering *lowering, element_type type, bool is_max, emu_reg a, emu_reg b) {
    static const emu_op_id ids[2][2] = {{EMU_OP_MIN_U32, EMU_OP_MAX_U32},
                                        {EMU_OP_MIN_S32, EMU_OP_MAX_S32}};
    if (type.bits < 32)
        return by_element(lowering, (video_form){is_max ? VIDEO_MAX : VIDEO_MIN}, type, false, a, b,
                          sass_constant_word(lowering, 0));
    emu_op op = {ids[type.is_signed][is_max]};
    if (type.bits == 64)
        op = (emu_op){is_max ? EMU_OP_MAX_64 : EMU_OP_MIN_64,
                      .type = {type.is_signed ? EMU_TYPE_S64 : EMU_TYPE_U64}};
    return emu_compute(lowering->builder, op, EMU_OPERANDS(a, b));
}

static emu_reg extreme_of(sass_lowering *lowering, element_type type, bool is_max,
                          const emu_reg *sources) {
    unsigned kind = lowering->form->argument;
    if (kind == OF_TWO)
        return pick(lowering, type, is_max, sources[0], sources[1]);
    if (type.bits == 32 && !(sass_operand_at(lowering, 2)->flags & SASS_NEGATE)) {
        emu_op op = {kind == OF_SUM ? EMU_OP_ADD_MIN_MAX : EMU_OP_MIN_MAX_3,
                     .constant = (type.is_signed ? 0 : UINT32_C(1) << 31) ^ -(uint32_t)is_max};
        return emu_compute(lowering->builder, op, sources, 3);
    }
    return pick(lowering, type, is_max,
                kind == OF_SUM ? emit_sum(lowering, type, (emu_reg){0})
                               : pick(lowering, type, is_max, sources[0], sources[1]),
                sources[2]);
}

/* Operands 1 and 2 say whether the lowest and the highest element are those of the first source. */
static void tell_which(sass_lowering *lowering, element_type type, emu_reg value, emu_reg first) {
    emu_builder *builder = lowering->builder;
    emu_reg changes = emu_emit_step(builder, (emu_step){EMU_OP_XOR_32, .a = value, .b = first});
    for (unsigned i = 0; i < 2; i++) {
        emu_reg element = type.bits == 32 ? changes
                                          : emu_unpack_field(builder, (emu_reg){0}, changes, 16 * i,
                                                             EMU_TYPE_U16);
        sass_emit(lowering, 1 + i, (emu_op){EMU_OP_EQUAL_32},
                  EMU_OPERANDS(element, sass_constant_word(lowering, 0)));
    }
}

/* The predicate after the sources picks the minimum. Some targets have more predicates. */
static void lower_min_max(sass_lowering *lowering) {
    emu_builder *builder = lowering->builder;
    element_type type = take_type(lowering);
    unsigned at = 0, result = 0, count = lowering->form->argument == OF_TWO ? 2 : 3;
    bool has_predicates = false;
    for (; sass_operand_at(lowering, at)->role == SASS_WRITE; at++) {
        if (sass_is_predicate(sass_operand_at(lowering, at)->registers[0]))
            has_predicates |= sass_is_kept(lowering, at);
        else
            result = at;
    }
    emu_reg sources[3];
    for (unsigned i = 0; i < count; i++, at++)
        sources[i] =
            type.bits == 64 ? sass_wide_source(lowering, at, 0) : sass_source(lowering, at);
    emu_reg picks_min = sass_source(lowering, at++);
    if (at < lowering->instruction->operand_count &&
        !sass_equals(lowering, sass_source(lowering, at), false))
        emu_reject(builder, "a second predicate");
    emu_reg value = extreme_of(lowering, type, !sass_equals(lowering, picks_min, true), sources);
    if (!emu_value_of(builder, picks_min)->is_constant)
        value =
            emu_emit_step(builder, (emu_step){type.bits == 64 ? EMU_OP_SELECT_64 : EMU_OP_SELECT_32,
                                              .a = extreme_of(lowering, type, false, sources),
                                              .b = value, .c = picks_min});
    if (type.is_signed && sass_takes(lowering, "RELU"))
        value = pick(lowering, type, true, value, sass_constant_word(lowering, 0));
    if (has_predicates && result)
        emu_reject(builder, "a predicate as a result");
    else if (has_predicates)
        tell_which(lowering, type, value, sources[0]);
    set_result(lowering, result, value);
}

SASS_FAMILY(packed) = {
    {"add_packed", lower_add},
    {"dot_product", lower_dot_product},
    {"absolute_difference", lower_distance, NULL, 32},
    {"absolute_difference_bytes", lower_distance, NULL, 8},
    {"min_max", lower_min_max, NULL, OF_TWO},
    {"min_max_packed", lower_min_max, NULL, OF_TWO},
    {"min_max3_packed", lower_min_max, NULL, OF_THREE},
    {"add_min_max_packed", lower_min_max, NULL, OF_SUM},
    {0},
};
