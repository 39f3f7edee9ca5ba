/* atom and red. What they compute is in core/atomics.c. */
#include "emulator/ptx/lowering.h"

static size_t read_values(ptx_lowering *lowering, const ptx_operand *operand,
                          const emu_memory_op *access, bool is_destination, emu_reg *out) {
    size_t count = (is_destination ? ptx_destinations : ptx_sources)(
        lowering, operand, access->type, out, access->parts);
    if (count != access->parts && !(is_destination && operand->kind == PTX_OPERAND_SINK))
        emu_reject(lowering->builder, "a vector of %zu elements", count);
    return count == access->parts ? count : 0;
}

static void lower_atomic(ptx_lowering *lowering, const ptx_instruction *instruction) {
    emu_type type = ptx_prototype(lowering)->type[0];
    emu_memory_op access = {.kind = EMU_ACCESS_ATOMIC,
                            .order = EMU_ORDER_RELAXED,
                            .operation = lowering->match->form->argument,
                            .type = type,
                            .parts = (uint8_t)ptx_vector_length(lowering)};
    if (type == EMU_TYPE_B128) {
        access.type = EMU_TYPE_B64;
        access.parts = 2;
        lowering->builder->program->needs_one_thread = true;
    }
    ptx_decode_order(lowering, &access);
    uint32_t has_result = strcmp(instruction->opcode->name, "atom") == 0;
    uint32_t value_operands = access.operation == EMU_ATOMIC_SWAP_IF_EQUAL ? 2 : 1;
    uint32_t needed = has_result + 1 + value_operands;
    if (emu_type_bits(access.type) * access.parts > 128)
        emu_reject(lowering->builder, "more than 128 bits");
    if (!ptx_expect_operands(lowering, needed, needed + 1) || lowering->builder->rejection)
        return;

    const ptx_operand *operands = instruction->operands + has_result;
    emu_address address = ptx_address_of(lowering, &operands[0], lowering->match->space);
    emu_reg values[EMU_MAX_PARTS], results[EMU_MAX_PARTS];
    size_t value_count = 0;
    for (uint32_t i = 0; i < value_operands; i++)
        value_count +=
            read_values(lowering, &operands[1 + i], &access, false, values + value_count);
    size_t result_count =
        has_result ? read_values(lowering, instruction->operands, &access, true, results) : 0;
    emu_emit_access(lowering->builder, access, address, results, result_count, values, value_count);
}

#define QUALIFIERS                                                   \
    "[.relaxed|.acquire|.release|.acq_rel][.cta|.cluster|.gpu|.sys]" \
    "[.global|.shared|.shared::cta|.shared::cluster][.L2::cache_hint]"
#define HALVES ".noftz[.v2|.v4|.v8](.f16|.f16x2|.bf16|.bf16x2)"

#define ATOM(rest, operation) \
    { "atom" QUALIFIERS rest, .lower = lower_atomic, .argument = (operation) }
#define RED(rest, operation) \
    { "red" QUALIFIERS rest, .lower = lower_atomic, .argument = (operation) }
#define BOTH(rest, operation) ATOM(rest, operation), RED(rest, operation)

static const ptx_form forms[] = {
    BOTH(".add(.u32|.s32|.u64|.s64|.f64)", EMU_ATOMIC_ADD),
    BOTH(".add[.v2|.v4].f32", EMU_ATOMIC_ADD),
    BOTH(".add" HALVES, EMU_ATOMIC_ADD),
    BOTH(".and(.b32|.b64)", EMU_ATOMIC_AND),
    BOTH(".or(.b32|.b64)", EMU_ATOMIC_OR),
    BOTH(".xor(.b32|.b64)", EMU_ATOMIC_XOR),
    BOTH(".min(.u32|.s32|.u64|.s64)", EMU_ATOMIC_MIN),
    BOTH(".min" HALVES, EMU_ATOMIC_MIN),
    BOTH(".max(.u32|.s32|.u64|.s64)", EMU_ATOMIC_MAX),
    BOTH(".max" HALVES, EMU_ATOMIC_MAX),
    BOTH(".inc.u32", EMU_ATOMIC_INCREMENT),
    BOTH(".dec.u32", EMU_ATOMIC_DECREMENT),
    ATOM(".exch(.b32|.b64|.b128)", EMU_ATOMIC_SWAP),
    ATOM(".cas(.b16|.b32|.b64|.b128)", EMU_ATOMIC_SWAP_IF_EQUAL),
};

PTX_FAMILY(atomic, "Atomics", forms, NULL);
