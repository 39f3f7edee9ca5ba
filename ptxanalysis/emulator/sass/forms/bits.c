/* Logic, shifts and bit fields. */
#include "emulator/sass/lowering.h"

/* In a truth table, these are the bits for which each of the three sources is true. */
static const uint8_t source_bits[] = {0xf0, 0xcc, 0xaa};

/* Most uses of LOP3 are a plain operation on one or two sources, which is quicker. The others are
 * zeros, so only the table's entries for which those are false matter. */
static bool emit_simple_logic(sass_lowering *lowering, const emu_reg *sources, unsigned table) {
    unsigned matters = 0xff;
    for (size_t i = 0; i < 3; i++)
        matters &= sass_equals(lowering, sources[i], 0) ? ~source_bits[i] : 0xff;
    for (size_t i = 0; i < 3; i++) {
        size_t k = (i + 1) % 3;
        unsigned a = source_bits[i], b = source_bits[k];
        const struct {
            unsigned table;
            emu_op_id id;
        } plain[] = {{~a, EMU_OP_NOT_32},
                     {a & b, EMU_OP_AND_32},
                     {a | b, EMU_OP_OR_32},
                     {a ^ b, EMU_OP_XOR_32}};
        for (size_t n = 0; n < COUNT_OF(plain); n++) {
            if ((plain[n].table ^ table) & matters)
                continue;
            sass_emit(lowering, 1, (emu_op){plain[n].id}, (emu_reg[]){sources[i], sources[k]},
                      n ? 2 : 1);
            return true;
        }
    }
    return false;
}

static void lower_logic(sass_lowering *lowering) {
    emu_reg sources[5];
    for (unsigned i = 0; i < COUNT_OF(sources); i++)
        sources[i] = sass_source(lowering, 2 + i);
    emu_op logic = {EMU_OP_LOGIC_3, .logic.ands_predicate = sass_takes(lowering, "PAND")};
    if (sass_is_kept(lowering, 0))
        emu_emit(lowering->builder, logic,
                 EMU_OPERANDS(sass_result(lowering, 1), sass_result(lowering, 0)), sources, 5);
    else if (!emit_simple_logic(lowering, sources, (unsigned)sass_operand_at(lowering, 5)->value))
        sass_emit(lowering, 1, logic, sources, 4);
}

/* SHF shifts the 64 bits C:A by B, and keeps one half. Its type limits the amount. */
static void lower_funnel_shift(sass_lowering *lowering) {
    emu_builder *builder = lowering->builder;
    bool is_left = sass_takes_one(lowering, "R L", 0), is_high = sass_takes(lowering, "HI");
    int type = sass_takes_one(lowering, "U32 S32 U64 S64", 0);
    bool is_signed = type & 1, is_wide = type & 2;
    emu_reg low = sass_source(lowering, 1), amount = sass_source(lowering, 2),
            high = sass_source(lowering, 3);
    uint64_t bits = UINT64_MAX, limit = is_wide ? 64 : 32;
    (void)emu_is_constant(builder, amount, &bits);
    if (sass_takes(lowering, "W") && bits >= limit)
        amount =
            emu_emit_step(builder, (emu_step){EMU_OP_AND_32, .a = amount,
                                              .b = emu_constant(builder, EMU_NARROW, limit - 1)});
    if (is_left && !is_high) {
        sass_emit(lowering, 0, (emu_op){EMU_OP_SHIFT_LEFT_32}, EMU_OPERANDS(low, amount));
    } else if (!is_left && is_high) {
        sass_emit(lowering, 0,
                  (emu_op){is_signed ? EMU_OP_SHIFT_RIGHT_S32 : EMU_OP_SHIFT_RIGHT_U32},
                  EMU_OPERANDS(high, amount));
    } else if (!is_wide || bits <= 32) {
        sass_emit(lowering, 0,
                  (emu_op){EMU_OP_FUNNEL_SHIFT, .shift = {.clamps = true, .is_left = is_left}},
                  EMU_OPERANDS(low, high, amount));
    } else {
        emu_op shift = {is_left     ? EMU_OP_SHIFT_LEFT_64
                        : is_signed ? EMU_OP_SHIFT_RIGHT_S64
                                    : EMU_OP_SHIFT_RIGHT_U64};
        emu_reg shifted =
            emu_compute(builder, shift, EMU_OPERANDS(emu_join(builder, low, high), amount));
        sass_emit(lowering, 0, (emu_op){is_high ? EMU_OP_HIGH_HALF : EMU_OP_LOW_HALF}, &shifted, 1);
    }
}

static void lower_permute(sass_lowering *lowering) {
    int mode = sass_takes_one(lowering, "F4E B4E RC8 ECL ECR RC16", -1);
    emu_op permute = {mode < 0 ? EMU_OP_PERMUTE_BYTES : EMU_OP_PERMUTE_BYTES_IN_MODE,
                      .permute.mode = (uint8_t)mode};
    emu_reg a = sass_source(lowering, 1), selector = sass_source(lowering, 2),
            c = sass_source(lowering, 3);
    sass_emit(lowering, 0, permute, EMU_OPERANDS(a, c, selector));
}

/* The row's argument is the operation. */
static void lower_field(sass_lowering *lowering) {
    emu_op op = {lowering->form->argument,
                 .type = {sass_takes(lowering, "U32") ? EMU_TYPE_U32 : EMU_TYPE_S32},
                 .shift.clamps = !sass_takes(lowering, "W")};
    emu_reg a = sass_source(lowering, 1);
    sass_emit(lowering, 0, op, EMU_OPERANDS(a, sass_source(lowering, 2)));
}

/* The row's argument is the operation, and the last operand is its source. */
static void lower_unary(sass_lowering *lowering) {
    unsigned last = lowering->instruction->operand_count - 1u;
    emu_op op = {lowering->form->argument,
                 .type = {sass_takes(lowering, "U32") ? EMU_TYPE_U32 : EMU_TYPE_S32},
                 .find.gives_shift = sass_takes(lowering, "SH")};
    emu_reg source = sass_source(lowering, last);
    if (sass_takes_flag(lowering, last, SASS_INVERT))
        source = emu_emit_step(lowering->builder, (emu_step){EMU_OP_NOT_32, .a = source});
    emu_reg result = sass_result(lowering, 0);
    emu_emit(lowering->builder, op, &result, 1, &source, 1);
    if (last > 1 && sass_is_kept(lowering, 1)) /* FLO says whether it found a bit. */
        sass_emit(lowering, 1, (emu_op){EMU_OP_LESS_U32},
                  EMU_OPERANDS(result, emu_constant(lowering->builder, EMU_NARROW, 32)));
}

SASS_FAMILY(bits) = {
    {"logic3", lower_logic, "LUT"},
    {"funnel_shift", lower_funnel_shift},
    {"permute", lower_permute},
    {"sign_extend", lower_field, NULL, EMU_OP_EXTEND_FIELD},
    {"bit_mask", lower_field, NULL, EMU_OP_MAKE_MASK},
    {"find_leading_one", lower_unary, NULL, EMU_OP_FIND_HIGHEST_BIT_32},
    {"reverse_bits", lower_unary, NULL, EMU_OP_REVERSE_32},
    {"count_ones", lower_unary, NULL, EMU_OP_COUNT_ONES_32},
    {0},
};
