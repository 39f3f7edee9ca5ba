/* Conversions. A result's type is named before its source's, and f32 and s32 may go unnamed. */
#include "emulator/sass/forms/float.h"

static emu_type take_float_type(sass_lowering *lowering, emu_type otherwise) {
    static const emu_type types[] = {EMU_TYPE_F16,    EMU_TYPE_BF16,   EMU_TYPE_TF32,
                                     EMU_TYPE_F32,    EMU_TYPE_F64,    EMU_TYPE_E4M3X2,
                                     EMU_TYPE_E5M2X2, EMU_TYPE_E3M2X2, EMU_TYPE_E2M3X2,
                                     EMU_TYPE_E2M1X2, EMU_TYPE_UE8M0X2};
    int found = sass_takes_one(lowering, "F16 BF16 TF32 F32 F64 E4M3 E5M2 E3M2 E2M3 E2M1 E8", -1);
    return found < 0 ? otherwise : types[found];
}

static emu_type take_integer_type(sass_lowering *lowering) {
    static const emu_type types[] = {EMU_TYPE_S32, EMU_TYPE_U32, EMU_TYPE_S64, EMU_TYPE_U64,
                                     EMU_TYPE_S16, EMU_TYPE_U16, EMU_TYPE_S8,  EMU_TYPE_U8,
                                     EMU_TYPE_S4,  EMU_TYPE_U4,  EMU_TYPE_S2,  EMU_TYPE_U2};
    return types[sass_takes_one(lowering, "S32 U32 S64 U64 S16 U16 S8 U8 S4 U4 S2 U2", 0)];
}

/* The operations flush only f32 values, as PTX does. ptxas gives .FTZ only where that is the same.
 */
static emu_op conversion(sass_lowering *lowering, emu_op_id id, emu_type to, emu_type from) {
    emu_op op = sass_float_op(lowering, id, to);
    op.type[1] = from;
    bool may_flush = from == EMU_TYPE_F32 ? to != EMU_TYPE_F16 && to != EMU_TYPE_F64
                                          : to == EMU_TYPE_F32 && from != EMU_TYPE_F16;
    if (op.ftz && !may_flush)
        emu_reject(lowering->builder, ".FTZ for these types");
    return op;
}

static emu_reg read_float(sass_lowering *lowering, emu_type type) {
    return emu_type_bits(type) == 16 ? sass_half_source(lowering, 1)
                                     : sass_float_source(lowering, 1, type);
}

/* Single values */

/* The vector operation that does the same as a general conversion, or else that conversion. */
static emu_op_id quickest(const emu_op *op) {
    enum { ANY_ROUNDING = 1, ANY_FTZ = 2, ANY = ANY_ROUNDING | ANY_FTZ };
#define ROW(to, from, id, takes) \
    { EMU_TYPE_##to, EMU_TYPE_##from, takes, EMU_OP_##id }
#define OWN(to, from, takes) ROW(to, from, to##_FROM_##from, takes)
    // clang-format off
    static const struct {
        uint8_t to, from, takes;
        uint16_t id;
    } rows[] = {
        OWN(F32, S32, 0), ROW(F32, S32, F32_FROM_INTEGER, ANY), OWN(F64, S32, 0),
        OWN(F32, U32, 0), ROW(F32, U32, F32_FROM_INTEGER, ANY), OWN(F64, U32, 0),
        OWN(F32, S64, 0), ROW(F32, S64, F32_FROM_INTEGER, ANY), OWN(F64, S64, 0),
        OWN(F32, U64, 0), ROW(F32, U64, F32_FROM_INTEGER, ANY), OWN(F64, U64, 0),
        OWN(S32, F32, ANY), OWN(U32, F32, ANY), OWN(S32, F64, ANY), OWN(U32, F64, ANY),
        ROW(S16, F32, SMALL_FROM_F32, ANY), ROW(U16, F32, SMALL_FROM_F32, ANY),
        ROW(S8, F32, SMALL_FROM_F32, ANY), ROW(U8, F32, SMALL_FROM_F32, ANY),
        ROW(S64, F32, WIDE_FROM_FLOAT, ANY_ROUNDING), ROW(S64, F64, WIDE_FROM_FLOAT, ANY_ROUNDING),
        ROW(U64, F32, WIDE_FROM_FLOAT, ANY_ROUNDING), ROW(U64, F64, WIDE_FROM_FLOAT, ANY_ROUNDING),
        ROW(F32, F32, ROUND_F32, ANY), ROW(F64, F64, ROUND_F64, ANY),
        OWN(F64, F32, 0), OWN(F32, F64, 0), OWN(F32, F16, ANY), OWN(F16, F32, 0), OWN(BF16, F32, 0),
    };
    // clang-format on
#undef OWN
#undef ROW
    unsigned needs =
        (op->rounding != EMU_ROUND_NEAREST ? ANY_ROUNDING : 0) | (op->ftz ? ANY_FTZ : 0);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].to == op->type[0] && rows[i].from == op->type[1] && !(needs & ~rows[i].takes))
            return rows[i].id;
    return op->id;
}

static void emit_conversion(sass_lowering *lowering, emu_op op, emu_reg source) {
    op.id = quickest(&op);
    sass_emit(lowering, 0, op, &source, 1);
}

/* A conversion to f64 is exact, and its signs are applied as a double's are, so a NaN keeps its
 * own. */
static void lower_float_to_float(sass_lowering *lowering) {
    emu_type to = take_float_type(lowering, EMU_TYPE_F32);
    emu_type from = take_float_type(lowering, EMU_TYPE_F32);
    emu_op op = conversion(lowering, EMU_OP_TO_FLOAT, to, from);
    if (to != EMU_TYPE_F64 || !lowering->untaken_flags[1]) {
        emit_conversion(lowering, op, read_float(lowering, from));
        return;
    }
    emu_reg wide = emu_temporary(lowering->builder, EMU_WIDE);
    op.id = quickest(&op);
    emu_emit(lowering->builder, op, &wide, 1, EMU_OPERANDS(sass_part_source(lowering, 1)));
    sass_set_wide(lowering, 0, 0, sass_with_signs(lowering, 1, wide, to));
}

static void lower_round(sass_lowering *lowering) {
    emu_type type = take_float_type(lowering, EMU_TYPE_F32);
    emit_conversion(lowering, conversion(lowering, EMU_OP_TO_WHOLE_FLOAT, type, type),
                    read_float(lowering, type));
}

/* .NTZ turns a NaN into zero. ptxas gives it exactly where neither type has 64 bits. */
static void lower_float_to_integer(sass_lowering *lowering) {
    emu_type to = take_integer_type(lowering), from = take_float_type(lowering, EMU_TYPE_F32);
    if (sass_takes(lowering, "NTZ") != (emu_type_bits(to) < 64 && from != EMU_TYPE_F64))
        emu_reject(lowering->builder, "an unusual result for a NaN");
    emu_op op = conversion(lowering, EMU_OP_FLOAT_TO_INTEGER, to, from);
    emu_reg source = read_float(lowering, from);
    if (emu_type_bits(from) == 16) {
        source = sass_widen_half(lowering, source, from);
        op.type[1] = EMU_TYPE_F32;
    }
    emit_conversion(lowering, op, source);
}

/* An immediate is the upper word of a 64-bit integer. */
static emu_reg read_integer(sass_lowering *lowering, emu_type type) {
    if (emu_type_bits(type) < 64)
        return sass_part_source(lowering, 1);
    const sass_operand *source = sass_operand_at(lowering, 1);
    return source->kind == SASS_OPERAND_IMMEDIATE
               ? emu_constant(lowering->builder, EMU_WIDE, (uint64_t)source->value << 32)
               : sass_wide_source(lowering, 1, 0);
}

static void lower_integer_to_float(sass_lowering *lowering) {
    emu_builder *builder = lowering->builder;
    emu_type to = take_float_type(lowering, EMU_TYPE_F32), from = take_integer_type(lowering);
    emu_op op = conversion(lowering, EMU_OP_TO_FLOAT, to, from);
    emu_reg source = read_integer(lowering, from);
    if (emu_type_bits(from) < 32) {
        source = emu_unpack_field(builder, emu_temporary(builder, EMU_NARROW), source, 0, from);
        op.type[1] = EMU_TYPE_S32;
    }
    /* Any integer that is in the range of f16 is exact in f32. */
    if (to == EMU_TYPE_F16 && emu_type_bits(from) < 64 && op.rounding == EMU_ROUND_NEAREST) {
        emu_op_id widen = from == EMU_TYPE_U32 ? EMU_OP_F32_FROM_U32 : EMU_OP_F32_FROM_S32;
        source = emu_emit_step(builder, (emu_step){widen, .a = source});
        op.type[1] = EMU_TYPE_F32;
    }
    emit_conversion(lowering, op, source);
}

/* Packing. A goes above B, and the rest of the result comes from the low bits of C. */

/* Sets the result to `bits` bits of `low`, with `rest` above them. */
static void emit_merged(sass_lowering *lowering, emu_reg low, unsigned bits, emu_reg rest) {
    if (bits == 32)
        emu_emit_move(lowering->builder, sass_result(lowering, 0), low);
    else
        sass_emit(lowering, 0, (emu_op){EMU_OP_SET_FIELD, .constant = emu_field(bits, 32 - bits)},
                  EMU_OPERANDS(low, rest));
}

static emu_reg at_least(sass_lowering *lowering, emu_reg value, int32_t least) {
    return emu_emit_step(
        lowering->builder,
        (emu_step){EMU_OP_MAX_S32, .a = value, .b = sass_constant_word(lowering, (uint32_t)least)});
}

static emu_reg saturated(sass_lowering *lowering, emu_reg value, emu_type type, bool is_positive) {
    bool is_signed = emu_type_is_signed(type);
    int32_t greatest = (int32_t)(UINT32_MAX >> (32 - emu_type_bits(type) + is_signed));
    value = at_least(lowering, value, is_signed && !is_positive ? ~greatest : 0);
    return emu_emit_step(lowering->builder,
                         (emu_step){EMU_OP_MIN_S32, .a = value,
                                    .b = sass_constant_word(lowering, (uint32_t)greatest)});
}

static void lower_saturate_integer(sass_lowering *lowering) {
    emu_reg value =
        saturated(lowering, sass_source(lowering, 1), take_integer_type(lowering), false);
    emu_emit_move(lowering->builder, sass_result(lowering, 0), value);
}

/* The sources are s32 values, or f32 values that are first rounded to those. */
static void lower_pack_integers(sass_lowering *lowering) {
    emu_builder *builder = lowering->builder;
    emu_type type = take_integer_type(lowering);
    bool is_from_float = sass_takes(lowering, "F32");
    int clamp = sass_takes_one(lowering, "SAT SATRELU RELU", is_from_float ? 0 : -1);
    if (is_from_float && !sass_takes(lowering, "NTZ"))
        emu_reject(builder, "an unusual result for a NaN");
    if (clamp < 0)
        emu_reject(builder, "no saturation");
    emu_op round = sass_float_op(lowering, EMU_OP_S32_FROM_F32, EMU_TYPE_S32);
    emu_reg parts[2];
    for (unsigned i = 0; i < 2; i++) {
        parts[i] = sass_source(lowering, 2 - i);
        if (sass_equals(lowering, parts[i], 0))
            continue;
        if (is_from_float)
            parts[i] = emu_compute(builder, round, &parts[i], 1);
        parts[i] = saturated(lowering, parts[i], type, clamp > 0);
    }
    sass_takes_selector(lowering, 3, "24 28", 0); /* the number of C's bits that fit */
    unsigned bits = emu_type_bits(type);
    emit_merged(lowering, emu_pack_word(builder, parts, 2, bits), 2 * bits,
                sass_part_source(lowering, 3));
}

static emu_type pair_of(emu_type type) {
    return type == EMU_TYPE_F16 ? EMU_TYPE_F16X2 : type == EMU_TYPE_BF16 ? EMU_TYPE_BF16X2 : type;
}

static emu_op_id quickest_packing(const emu_op *op) {
    if (op->relu || op->satfinite || op->rounding != EMU_ROUND_NEAREST ||
        op->type[1] != EMU_TYPE_F32)
        return op->id;
    switch (op->type[0]) {
    case EMU_TYPE_F16: return EMU_OP_F16_FROM_F32;
    case EMU_TYPE_BF16: return EMU_OP_BF16_FROM_F32;
    case EMU_TYPE_TF32: return EMU_OP_EVEN_TF32_FROM_F32;
    case EMU_TYPE_F16X2: return EMU_OP_F16_PAIR_FROM_F32;
    case EMU_TYPE_BF16X2: return EMU_OP_BF16_PAIR_FROM_F32;
    default: return op->id;
    }
}

/* A modifier says whether the sources are A and B, B alone, or the two halves of B, and whether C
 * follows them. */
static void lower_pack_floats(sass_lowering *lowering) {
    enum { ONE, TWO, UNPACKED, LAYOUTS };
    int layout = sass_takes_one(
        lowering, "PACK_B PACK_AB UNPACK_B MERGE_C PACK_AB_MERGE_C UNPACK_B_MERGE_C", TWO);
    bool merges = layout >= LAYOUTS;
    layout %= LAYOUTS;
    emu_type to = take_float_type(lowering, EMU_TYPE_F16);
    emu_type from = take_float_type(lowering, EMU_TYPE_F32);
    emu_op op = layout == ONE
                    ? conversion(lowering, EMU_OP_TO_CLAMPED, to, from)
                    : conversion(lowering, EMU_OP_TO_CLAMPED_PAIR, pair_of(to), pair_of(from));
    op.relu = sass_takes(lowering, "RELU");
    op.satfinite = sass_takes(lowering, "SATFINITE");
    bool is_scale = to == EMU_TYPE_UE8M0X2;
    if (op.rounding == (is_scale ? EMU_ROUND_NEAREST : EMU_ROUND_UP))
        emu_reject(lowering->builder, "this rounding");
    if (is_scale ? op.relu : !op.satfinite && !float_format_of(to)->has_infinity)
        emu_reject(lowering->builder, "this saturation");
    op.constant = to == EMU_TYPE_TF32 ? 13 : 0;
    op.id = quickest_packing(&op);
    unsigned count = layout == TWO ? 2 : 1, bits = emu_type_bits(op.type[0]);
    emu_reg sources[2];
    for (unsigned i = 0; i < count; i++)
        sources[i] = sass_part_source(lowering, 1 + i);
    if (merges)
        emit_merged(lowering, emu_compute(lowering->builder, op, sources, count), bits,
                    sass_part_source(lowering, 1 + count));
    else
        sass_emit(lowering, 0, op, sources, count);
}

SASS_FAMILY(conversion) = {
    {"float_to_float", lower_float_to_float},
    {"round_to_whole", lower_round},
    {"float_to_integer", lower_float_to_integer},
    {"integer_to_float", lower_integer_to_float},
    {"saturate_integer", lower_saturate_integer, "S32 SAT"},
    {"pack_integers", lower_pack_integers, "S32"},
    {"pack_floats_as_integers", lower_pack_integers},
    {"pack_floats", lower_pack_floats},
    {0},
};
