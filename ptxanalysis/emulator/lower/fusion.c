/* Fusing a multiply and an add that name no rounding, as ptxas usually does.
 *
 * It fuses when every use of the product, directly or through mov and neg, is an add or a subtract
 * in the same basic block, with the same .ftz. If both sides of an add are products, it takes the
 * first. The add becomes an fma on copies of the factors, and the multiply is then unused. */
#include "emulator/lower/lowering.h"

#include "emulator/compose.h"

#include <stdio.h>

/* A register that holds the result of a multiply, or its negation. */
typedef struct {
    uint32_t multiply; /* the instruction, from 1; 0 for none */
    bool is_negated;
} product;

/* One for each instruction, and then one for each register. */
struct emu_fusion {
    bool is_spoilt;     /* a multiply: its product is needed as it is */
    bool is_fused;      /* a multiply: some add takes it */
    emu_reg factors[2]; /* a multiply that is */
    product sides[2];   /* an add */
    product held;       /* a register */
    uint32_t seen;      /* a register: its reads in this block */
};

static bool is_float(emu_type type) {
    return type == EMU_TYPE_F32 || type == EMU_TYPE_F64 ||
           (type >= EMU_TYPE_F16 && type <= EMU_TYPE_BF16X2);
}

static const emu_op *prototype_of(emu_lowering *lowering, const ptx_instruction *instruction) {
    const emu_match *match = emu_match_of(lowering, instruction->opcode->text);
    return match ? &match->prototype : &lowering->spare_op;
}

static bool is_plain_register(const ptx_operand *operand) {
    return operand->kind == PTX_OPERAND_REGISTER && !operand->suffix[0];
}

static bool is_unrounded(emu_lowering *lowering, const ptx_instruction *instruction,
                         const char *name) {
    if (instruction->operand_count != 3 || strcmp(instruction->opcode->name, name) != 0 ||
        !is_plain_register(instruction->operands))
        return false;
    const emu_match *match = emu_match_of(lowering, instruction->opcode->text);
    return match && is_float(match->prototype.type[0]) && !match->prototype.type[1] &&
           !match->prototype.rounding;
}

static emu_fusion *register_entry(const emu_lowering *lowering, uint32_t reg) {
    return &lowering->function.fusions[lowering->function.syntax->instruction_count + reg];
}

static void spoil(const emu_lowering *lowering, product held) {
    if (held.multiply)
        lowering->function.fusions[held.multiply - 1].is_spoilt = true;
}

static product read_register(const emu_lowering *lowering, const ptx_operand *operand) {
    if (operand->kind != PTX_OPERAND_REGISTER)
        return (product){0};
    emu_fusion *entry = register_entry(lowering, operand->reg);
    entry->seen++;
    return entry->held;
}

static void spoil_operand(const emu_lowering *lowering, const ptx_operand *operand) {
    spoil(lowering, read_register(lowering, operand));
    if (operand->kind >= PTX_OPERAND_ADDRESS)
        for (uint32_t i = 0; i < operand->count; i++)
            spoil_operand(lowering, &operand->elements[i]);
}

static void note_add(emu_lowering *lowering, uint32_t number) {
    const ptx_instruction *instructions = lowering->function.syntax->instructions;
    const emu_op *add = prototype_of(lowering, &instructions[number]);
    product *sides = lowering->function.fusions[number].sides;
    for (int side = 0; side < 2; side++) {
        sides[side] = read_register(lowering, &instructions[number].operands[1 + side]);
        if (!sides[side].multiply)
            continue;
        const emu_op *multiply = prototype_of(lowering, &instructions[sides[side].multiply - 1]);
        if (multiply->ftz != add->ftz || multiply->type[0] != add->type[0] ||
            (side == 1 && sides[0].multiply == sides[1].multiply))
            spoil(lowering, sides[side]);
    }
}

/* ptxas drops a computation whose result is never read before it thinks of fusing. */
static bool is_dead_code(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!instruction->operand_count || !is_plain_register(instruction->operands) ||
        lowering->function.registers[instruction->operands[0].reg].read_count)
        return false;
    const emu_match *match = emu_match_of(lowering, instruction->opcode->text);
    return match && (match->form->run || match->form->lane) && !match->form->flags &&
           lowering->function.syntax->registers[instruction->operands[0].reg].variable->scope ==
               PTX_SCOPE_BODY;
}

/* Notes what an instruction reads, and returns the product that it gives, if any. */
static product note_reads(emu_lowering *lowering, uint32_t number) {
    const ptx_instruction *instruction = &lowering->function.syntax->instructions[number];
    const ptx_operand *operands = instruction->operands;
    const char *name = instruction->opcode->name;
    if (is_unrounded(lowering, instruction, "add") || is_unrounded(lowering, instruction, "sub")) {
        note_add(lowering, number);
        return (product){0};
    }
    bool negates =
        strcmp(name, "neg") == 0 && is_float(prototype_of(lowering, instruction)->type[0]);
    if ((negates || strcmp(name, "mov") == 0) && !instruction->guard &&
        instruction->operand_count == 2 && is_plain_register(&operands[0]) &&
        is_plain_register(&operands[1])) {
        product held = read_register(lowering, &operands[1]);
        held.is_negated ^= negates;
        return held;
    }
    bool is_dead = is_dead_code(lowering, instruction);
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        if (i > 0 && is_dead)
            read_register(lowering, &operands[i]);
        else if (i > 0 || !is_plain_register(operands))
            spoil_operand(lowering, &operands[i]);
    }
    bool is_multiply = !instruction->guard && is_unrounded(lowering, instruction, "mul") &&
                       !prototype_of(lowering, instruction)->sat;
    return (product){.multiply = is_multiply ? number + 1 : 0};
}

static emu_fusion *written_entry(const emu_lowering *lowering, uint32_t number) {
    const ptx_instruction *instruction = &lowering->function.syntax->instructions[number];
    if (!instruction->operand_count || !is_plain_register(instruction->operands))
        return NULL;
    return register_entry(lowering, instruction->operands[0].reg);
}

static void follow_products(emu_lowering *lowering, uint32_t first, uint32_t end) {
    const ptx_instruction *instructions = lowering->function.syntax->instructions;
    for (uint32_t i = first; i < end; i++)
        if (written_entry(lowering, i))
            written_entry(lowering, i)->seen = 0;
    for (uint32_t i = first; i < end; i++) {
        product result = note_reads(lowering, i);
        emu_fusion *entry = written_entry(lowering, i);
        if (entry && instructions[i].guard)
            spoil(lowering, entry->held);
        if (entry)
            entry->held = result;
    }
    /* What is still held may be read in another block. */
    for (uint32_t i = first; i < end; i++) {
        emu_fusion *entry = written_entry(lowering, i);
        if (!entry)
            continue;
        if (entry->seen < lowering->function.registers[instructions[i].operands[0].reg].read_count)
            spoil(lowering, entry->held);
        entry->held = (product){0};
    }
}

void emu_plan_fusion(emu_lowering *lowering, uint32_t first, uint32_t end) {
    emu_function_state *function = &lowering->function;
    uint32_t start = first;
    while (start < end && !is_unrounded(lowering, &function->syntax->instructions[start], "mul"))
        start++;
    if (start == end)
        return;
    size_t entries = (size_t)function->syntax->instruction_count + function->syntax->register_count;
    if (!function->fusions)
        function->fusions = emu_scratch_alloc(lowering, entries, sizeof(emu_fusion));
    if (!function->fusions)
        return;
    follow_products(lowering, first, end);
    for (uint32_t i = start; i < end; i++) {
        product *sides = function->fusions[i].sides;
        for (int side = 0; side < 2; side++) {
            emu_fusion *multiply =
                sides[side].multiply ? &function->fusions[sides[side].multiply - 1] : NULL;
            if (multiply && !multiply->is_spoilt && (side == 0 || !sides[0].multiply))
                multiply->is_fused = true;
            else
                sides[side].multiply = 0;
        }
    }
}

static emu_reg negate(emu_lowering *lowering, emu_reg value, emu_type type) {
    if (type == EMU_TYPE_F64) /* whose NaNs keep their signs */
        return emu_compute(lowering, "neg.f64", EMU_WIDE, &value, 1);
    uint64_t sign = UINT64_C(1) << (emu_type_bits(type) - 1);
    if (type == EMU_TYPE_F16X2 || type == EMU_TYPE_BF16X2)
        sign |= sign >> 16;
    emu_reg operands[] = {emu_temporary(lowering, value.width), value,
                          emu_constant(lowering, value.width, sign)};
    emu_emit_as(lowering, "xor.b32", operands, 3);
    return operands[0];
}

static void emit_fma(emu_lowering *lowering, const product *sides) {
    const ptx_instruction *instruction = lowering->instruction;
    const ptx_opcode *opcode = instruction->opcode;
    const emu_op *add = emu_prototype(lowering);
    emu_type type = add->type[0];
    int side = sides[0].multiply ? 0 : 1;
    bool subtracts = strcmp(opcode->name, "sub") == 0;
    const emu_reg *factors = lowering->function.fusions[sides[side].multiply - 1].factors;

    emu_reg operands[] = {emu_destination(lowering, &instruction->operands[0], type), factors[0],
                          factors[1], emu_source(lowering, &instruction->operands[2 - side], type)};
    if (sides[side].is_negated != (subtracts && side == 1))
        operands[1] = negate(lowering, operands[1], type);
    if (subtracts && side == 0)
        operands[3] = negate(lowering, operands[3], type);
    char spelling[64];
    (void)snprintf(spelling, sizeof spelling, "fma.rn%s", opcode->text + strlen(opcode->name));
    emu_emit_as(lowering, spelling, operands, COUNT_OF(operands));
    emu_finish_writes(lowering, 0);
}

bool emu_lower_fused(emu_lowering *lowering, uint32_t instruction) {
    if (!lowering->function.fusions)
        return false;
    emu_fusion *fusion = &lowering->function.fusions[instruction];
    for (int i = 0; fusion->is_fused && i < 2; i++) {
        emu_reg factor = emu_source(lowering, &lowering->instruction->operands[1 + i],
                                    emu_prototype(lowering)->type[0]);
        fusion->factors[i] = emu_new_value(lowering, factor.width);
        emu_value_of(lowering, fusion->factors[i])->is_single = true;
        emu_emit_move(lowering, fusion->factors[i], factor);
    }
    if (!fusion->sides[0].multiply && !fusion->sides[1].multiply)
        return false;
    emit_fma(lowering, fusion->sides);
    return true;
}
