/* Addresses. Compilers spell a[i] as a 64-bit multiply and add. An access that knows the sum does
 * it from the index and one base instead, and the arithmetic is then dropped as unused.
 *
 * The sum of a wide value is exact. That of a narrow one holds only in its low 32 bits, which is
 * all that an address in a window has. */
#include "emulator/ptx/lowering.h"

#include "emulator/core/address_space.h"

#define MAX_SHIFT 16

static emu_address_sum sum_of(const emu_lowering *lowering, emu_reg reg) {
    const emu_value *value = emu_value_of(lowering, reg);
    bool is_known =
        value->fact == EMU_FACT_SUM && emu_still_holds(lowering, reg.offset, value->sum.index);
    /* A narrow value that was computed ahead costs nothing as it is. */
    bool is_simpler = value->level == EMU_VARYING || reg.width == EMU_WIDE;
    bool is_constant_sum = !value->sum.base && !value->sum.index;
    if (value->is_constant)
        return (emu_address_sum){.displacement = value->bits};
    if (is_known && (is_constant_sum || (is_simpler && !value->is_uniform)))
        return value->sum;
    return value->is_uniform ? (emu_address_sum){.base = reg.offset}
                             : (emu_address_sum){.index = reg.offset};
}

static bool add_sums(emu_lowering *lowering, emu_address_sum a, emu_address_sum b,
                     emu_address_sum *out) {
    if (a.index && b.index)
        return false;
    *out = a.index ? a : b;
    out->base = a.base && b.base ? emu_add_ahead(lowering, a.base, b.base) : a.base | b.base;
    out->displacement = a.displacement + b.displacement;
    return out->base || !a.base;
}

static bool shift_sum(emu_address_sum *sum, uint64_t shift) {
    if (sum->base || shift > MAX_SHIFT || sum->shift + shift > MAX_SHIFT)
        return false;
    sum->shift += (uint8_t)shift;
    sum->displacement <<= shift;
    return true;
}

/* Predicting */

typedef enum { SUM_COPY, SUM_ADD, SUM_SHIFT, SUM_PRODUCT, SUM_PRODUCT_ADD, SUM_GENERIC } sum_kind;

static const struct {
    const char *spelling;
    sum_kind kind;
    emu_type from, to;
} makers[] = {
    {"add.s64", SUM_ADD, EMU_TYPE_S64, EMU_TYPE_S64},
    {"add.u64", SUM_ADD, EMU_TYPE_U64, EMU_TYPE_U64},
    {"add.s32", SUM_ADD, EMU_TYPE_S32, EMU_TYPE_S32},
    {"add.u32", SUM_ADD, EMU_TYPE_U32, EMU_TYPE_U32},
    {"shl.b64", SUM_SHIFT, EMU_TYPE_B64, EMU_TYPE_B64},
    {"shl.b32", SUM_SHIFT, EMU_TYPE_B32, EMU_TYPE_B32},
    {"mul.wide.s32", SUM_PRODUCT, EMU_TYPE_S32, EMU_TYPE_S64},
    {"mul.wide.u32", SUM_PRODUCT, EMU_TYPE_U32, EMU_TYPE_U64},
    {"mul.wide.u16", SUM_PRODUCT, EMU_TYPE_U16, EMU_TYPE_U32},
    {"mul.lo.s64", SUM_PRODUCT, EMU_TYPE_S64, EMU_TYPE_S64},
    {"mad.wide.s32", SUM_PRODUCT_ADD, EMU_TYPE_S32, EMU_TYPE_S64},
    {"mad.wide.u32", SUM_PRODUCT_ADD, EMU_TYPE_U32, EMU_TYPE_U64},
    {"mad.lo.s32", SUM_PRODUCT_ADD, EMU_TYPE_S32, EMU_TYPE_S32},
    {"cvt.s64.s32", SUM_COPY, EMU_TYPE_S32, EMU_TYPE_S64},
    {"cvt.u64.u32", SUM_COPY, EMU_TYPE_U32, EMU_TYPE_U64},
    {"mov.u64", SUM_COPY, EMU_TYPE_U64, EMU_TYPE_U64},
    {"mov.b64", SUM_COPY, EMU_TYPE_B64, EMU_TYPE_B64},
    {"cvta.local.u64", SUM_GENERIC, EMU_TYPE_U64, EMU_TYPE_U64},
    {"cvta.shared.u64", SUM_GENERIC, EMU_TYPE_U64, EMU_TYPE_U64},
    {"cvta.const.u64", SUM_GENERIC, EMU_TYPE_U64, EMU_TYPE_U64},
};

/* The sum of an operand of type `from`, once it is extended to type `to`. */
static bool operand_sum(emu_lowering *lowering, const ptx_operand *operand, emu_type from,
                        emu_type to, emu_address_sum *out) {
    if (operand->kind == PTX_OPERAND_VARIABLE && from == to) {
        ptx_space space;
        *out = emu_variable_address(lowering, operand->variable, &space);
        out->displacement += (uint64_t)operand->offset;
        return true;
    }
    if (operand->kind != PTX_OPERAND_REGISTER && operand->kind != PTX_OPERAND_INTEGER)
        return false;
    emu_reg reg = emu_source(lowering, operand, from);
    if (emu_value_of(lowering, reg)->is_scratch)
        return false;
    if (from == to) {
        *out = sum_of(lowering, reg);
        return true;
    }
    if (emu_type_bits(from) == 16) {
        *out = (emu_address_sum){.index = reg.offset};
        return emu_is_zero_extended(lowering, reg);
    }
    emu_address_sum inner = sum_of(lowering, reg);
    bool is_biased = inner.index && !inner.base && !inner.shift;
    *out = (emu_address_sum){.index = is_biased ? inner.index : reg.offset,
                             .bias = is_biased ? (uint32_t)inner.displacement : 0,
                             .is_signed = emu_type_is_signed(from)};
    return true;
}

static bool constant_of(emu_lowering *lowering, const ptx_operand *operand, emu_type type,
                        uint64_t *out) {
    emu_address_sum sum;
    if (!operand_sum(lowering, operand, type, type, &sum) || sum.base || sum.index)
        return false;
    *out = sum.displacement & (UINT64_MAX >> (64 - emu_type_bits(type)));
    return true;
}

static bool scale_sum(emu_address_sum *sum, uint64_t factor) {
    return factor && factor <= 1u << MAX_SHIFT && !(factor & (factor - 1)) &&
           shift_sum(sum, (uint64_t)__builtin_ctzll(factor));
}

bool emu_predict_sum(emu_lowering *lowering, const ptx_instruction *instruction,
                     emu_address_sum *out, emu_width *width) {
    static const uint32_t operand_counts[] = {
        [SUM_COPY] = 2,    [SUM_ADD] = 3,         [SUM_SHIFT] = 3,
        [SUM_PRODUCT] = 3, [SUM_PRODUCT_ADD] = 4, [SUM_GENERIC] = 2};
    const char *spelling = instruction->opcode->text;
    size_t row = 0;
    while (row < COUNT_OF(makers) &&
           (spelling[0] != makers[row].spelling[0] || strcmp(spelling, makers[row].spelling) != 0))
        row++;
    if (row == COUNT_OF(makers) || instruction->operand_count != operand_counts[makers[row].kind])
        return false;
    const ptx_operand *operands = instruction->operands;
    emu_type from = makers[row].from, to = makers[row].to;
    emu_address_sum other;
    uint64_t amount;
    *width = emu_width_of(to);
    if (!operand_sum(lowering, &operands[1], from, to, out))
        return false;
    switch (makers[row].kind) {
    case SUM_COPY: return true;
    case SUM_GENERIC: out->displacement += emu_window_of(emu_named_space(lowering)); return true;
    case SUM_ADD:
        if (!operand_sum(lowering, &operands[2], to, to, &other))
            return false;
        /* For i + 1, it is i that is worth keeping: that can still be extended to an index. */
        if (*width == EMU_NARROW && out->base && out->index && !out->shift && !other.index)
            *out = (emu_address_sum){.index = emu_source(lowering, &operands[1], from).offset};
        return add_sums(lowering, *out, other, out);
    case SUM_SHIFT:
        return constant_of(lowering, &operands[2], EMU_TYPE_U32, &amount) && shift_sum(out, amount);
    case SUM_PRODUCT:
        return constant_of(lowering, &operands[2], from, &amount) && scale_sum(out, amount);
    default:
        return constant_of(lowering, &operands[2], from, &amount) && scale_sum(out, amount) &&
               operand_sum(lowering, &operands[3], to, to, &other) &&
               add_sums(lowering, *out, other, out);
    }
}

/* Using */

emu_reg emu_sum_value(emu_lowering *lowering, emu_address_sum sum, emu_width width) {
    emu_reg displacement = emu_constant(lowering, width, sum.displacement);
    if (!sum.index)
        return displacement;
    emu_reg index = emu_reg_of(lowering, sum.index);
    if (width == EMU_WIDE)
        index = emu_emit_step(lowering, (emu_step){EMU_WIDEN_UNSIGNED, .a = index});
    emu_primitive add = width == EMU_WIDE ? EMU_ADD_WIDE : EMU_ADD_NARROW;
    return sum.displacement
               ? emu_emit_step(lowering, (emu_step){add, .a = index, .b = displacement})
               : index;
}

static emu_address address_from_sum(emu_lowering *lowering, emu_address_sum sum, ptx_space space) {
    /* A generic address that is sure to be on the stack: code built with -G is full of them. */
    if (space == PTX_SPACE_GENERIC && !sum.base &&
        emu_space_of(sum.displacement) == PTX_SPACE_LOCAL &&
        (!sum.index || sum.index == lowering->function.frame.offset))
        space = PTX_SPACE_LOCAL;
    return (emu_address){.pointer = sum.index ? emu_reg_of(lowering, sum.index)
                                              : emu_constant(lowering, EMU_NARROW, 0),
                         .base = sum.base ? emu_reg_of(lowering, sum.base)
                                          : emu_constant(lowering, EMU_WIDE, 0),
                         .displacement = sum.displacement,
                         .bias = sum.bias,
                         .shift = sum.shift,
                         .is_signed = sum.is_signed,
                         .space = space};
}

emu_address emu_frame_address(emu_lowering *lowering, uint32_t offset) {
    emu_address_sum sum = {.index = lowering->function.frame.offset, .displacement = offset};
    return address_from_sum(lowering, sum, PTX_SPACE_LOCAL);
}

/* What is between an address's brackets: a variable, a value, both or neither, and an offset. */
typedef struct {
    emu_address_sum fixed;
    emu_reg value;
    ptx_space space;
} address_parts;

static emu_reg pointer_value(emu_lowering *lowering, const ptx_operand *operand) {
    bool is_narrow =
        operand->kind == PTX_OPERAND_REGISTER &&
        ptx_type_size(lowering->function.syntax->registers[operand->reg].variable->type) <=
            EMU_NARROW;
    if (operand->kind == EMU_OPERAND_VALUE)
        is_narrow = emu_reg_of(lowering, operand->reg).width == EMU_NARROW;
    return emu_source(lowering, operand, is_narrow ? EMU_TYPE_U32 : EMU_TYPE_U64);
}

static address_parts split_address(emu_lowering *lowering, const ptx_operand *operand,
                                   ptx_space space) {
    address_parts parts = {.space = space};
    uint64_t offset = 0;
    if (operand->kind == PTX_OPERAND_ADDRESS && operand->count == 1) {
        offset = (uint64_t)operand->offset;
        operand = operand->elements;
    }
    if (operand->kind == PTX_OPERAND_INDEXED && operand->count == 2) {
        const ptx_variable *array = operand->elements[0].variable;
        emu_reg scaled[] = {
            emu_temporary(lowering, EMU_WIDE),
            emu_source(lowering, &operand->elements[1], EMU_TYPE_S32),
            emu_constant(lowering, EMU_NARROW,
                         (uint64_t)ptx_type_size(array->type) * array->vector_length)};
        emu_emit_as(lowering, "mul.wide.s32", scaled, COUNT_OF(scaled));
        parts.value = scaled[0];
        operand = operand->elements;
    }
    if (operand->kind == PTX_OPERAND_VARIABLE) {
        parts.fixed = emu_variable_address(lowering, operand->variable, &parts.space);
        offset += (uint64_t)operand->offset;
    } else {
        parts.value = pointer_value(lowering, operand);
    }
    parts.fixed.displacement += offset;
    return parts;
}

static emu_reg add_value(emu_lowering *lowering, emu_reg value, emu_address_sum sum) {
    if (!sum.index && !sum.displacement)
        return value;
    emu_reg addend = emu_sum_value(lowering, sum, value.width);
    emu_primitive add = value.width == EMU_WIDE ? EMU_ADD_WIDE : EMU_ADD_NARROW;
    return emu_emit_step(lowering, (emu_step){add, .a = value, .b = addend});
}

emu_address emu_address_of(emu_lowering *lowering, const ptx_operand *operand, ptx_space space) {
    address_parts parts = split_address(lowering, operand, space);
    emu_reg value = parts.value;
    bool is_in_window = emu_window_of(parts.space) != 0;
    if (!value.offset)
        return address_from_sum(lowering, parts.fixed, parts.space);
    if (parts.fixed.index) {
        value = add_value(lowering, value, (emu_address_sum){.index = parts.fixed.index});
        parts.fixed.index = EMU_NO_VALUE;
    }
    bool is_whole_address = value.width == EMU_NARROW && !is_in_window;
    emu_address_sum sum =
        is_whole_address ? (emu_address_sum){.index = value.offset} : sum_of(lowering, value);
    sum.displacement += parts.fixed.displacement;
    emu_address address = address_from_sum(lowering, sum, parts.space);
    /* Only the handlers for the stack ignore the upper half themselves. */
    if (is_in_window && address.space != PTX_SPACE_LOCAL && address.pointer.width == EMU_WIDE)
        address.pointer = emu_emit_step(lowering, (emu_step){EMU_LOW_HALF, .a = address.pointer});
    return address;
}

emu_reg emu_generic_address(emu_lowering *lowering, const ptx_operand *operand, ptx_space space) {
    address_parts parts = split_address(lowering, operand, space);
    uint64_t window = emu_window_of(parts.space);
    if (!parts.value.offset) {
        parts.fixed.displacement += window;
        return emu_sum_value(lowering, parts.fixed, EMU_WIDE);
    }
    emu_reg value = parts.value;
    if (window && value.width == EMU_WIDE)
        value = emu_emit_step(lowering, (emu_step){EMU_LOW_HALF, .a = value});
    value = add_value(lowering, value, parts.fixed);
    if (value.width == EMU_WIDE)
        return value;
    emu_reg high = emu_constant(lowering, EMU_NARROW, window >> 32);
    return emu_emit_step(lowering, (emu_step){EMU_JOIN_HALVES, .a = value, .b = high});
}
