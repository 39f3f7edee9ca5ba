/* Arithmetic on integers of several words. All of it is one adder with a carry in and out. To
 * subtract is to add the complement and one, so the flag is then the inverse of the borrow. */
#include "emulator/ops/vector/integer_lanes.h"
#include "emulator/ptx/compose.h"

#include <stdio.h>

enum { TAKES_CARRY = 1, SUBTRACTS = 2, MULTIPLIES = 4 };

EMU_NARROW_HANDLER(add_with_carry_32) {
    vu32 a = get_u32(at, 0), b = get_u32(at, 1) ^ (at->op->constant & SUBTRACTS ? UINT32_MAX : 0);
    vu32 sum = a + b - (vu32)condition_32(get_bits(at, 2), at->lane);
    put_u32(at, 0, sum);
    put_bits(at, 1, bits_32((vs32)((a & b) | ((a | b) & ~sum)) >> 31));
}

EMU_WIDE_HANDLER(add_with_carry_64) {
    vu64 a = get_u64(at, 0), b = get_u64(at, 1) ^ (at->op->constant & SUBTRACTS ? UINT64_MAX : 0);
    vu64 sum = a + b - (vu64)condition_64(get_bits(at, 2), at->lane);
    put_u64(at, 0, sum);
    put_bits(at, 1, bits_64((vs64) - (((a & b) | ((a | b) & ~sum)) >> 63)));
}

static emu_reg lower_product(emu_lowering *lowering, const ptx_instruction *instruction, emu_reg a,
                             emu_reg b) {
    char spelling[16];
    snprintf(spelling, sizeof spelling, "mul.%s.%c%d",
             ptx_has_modifier(instruction->opcode, "hi") ? "hi" : "lo",
             emu_type_is_signed(emu_prototype(lowering)->type[0]) ? 's' : 'u', 8 * a.width);
    return emu_compute(lowering, spelling, a.width, EMU_REGISTERS(a, b));
}

static void lower_sum(emu_lowering *lowering, const ptx_instruction *instruction) {
    uint64_t kind = emu_prototype(lowering)->constant;
    emu_type type = emu_prototype(lowering)->type[0];
    uint32_t count = kind & MULTIPLIES ? 4 : 3;
    if (!emu_expect_operands(lowering, count, count))
        return;
    const ptx_operand *operands = instruction->operands;
    emu_reg a = emu_source(lowering, &operands[1], type);
    emu_reg b = emu_source(lowering, &operands[count - 1], type);
    if (kind & MULTIPLIES)
        a = lower_product(lowering, instruction, a, emu_source(lowering, &operands[2], type));
    emu_reg carry_in = kind & TAKES_CARRY ? emu_carry(lowering)
                                          : emu_constant(lowering, EMU_PREDICATE,
                                                         kind & SUBTRACTS ? UINT32_MAX : 0);
    emu_reg carry_out = ptx_has_modifier(instruction->opcode, "cc")
                            ? emu_carry(lowering)
                            : emu_temporary(lowering, EMU_PREDICATE);
    emu_reg sum = emu_destination(lowering, &operands[0], type);
    emu_emit(lowering, EMU_REGISTERS(sum, carry_out), EMU_REGISTERS(a, b, carry_in))->run =
        emu_type_bits(type) == 64 ? add_with_carry_64 : add_with_carry_32;
}

#define WORDS "(.s32|.u32|.s64|.u64)"

static const emu_form forms[] = {
    {"add.cc" WORDS, .lower = lower_sum},
    {"addc[.cc]" WORDS, .lower = lower_sum, .constant = TAKES_CARRY},
    {"sub.cc" WORDS, .lower = lower_sum, .constant = SUBTRACTS},
    {"subc[.cc]" WORDS, .lower = lower_sum, .constant = SUBTRACTS | TAKES_CARRY},
    {"mad(.lo|.hi).cc" WORDS, .lower = lower_sum, .constant = MULTIPLIES},
    {"madc(.lo|.hi)[.cc]" WORDS, .lower = lower_sum, .constant = MULTIPLIES | TAKES_CARRY},
};

EMU_FAMILY(carry, "Integers with a carry", forms);
