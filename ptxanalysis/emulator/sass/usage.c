/* Tells observers what the code around a memory access does with it: see emu_access_usage. */
#include "emulator/sass/lowering.h"

enum { MAX_SWEEPS = 16 }; /* Each follows copies once more round a loop. */

static uint8_t *uses_of(sass_lowering *lowering, sass_register run, unsigned index,
                        sass_role role) {
    uint32_t reg = sass_register_number(run, index);
    emu_reg value = reg == FLOW_NONE ? (emu_reg){0} : sass_value_of(lowering, reg, role);
    return &lowering
                ->uses[value.offset ? value.offset - lowering->builder->function->first_value + 1
                                    : 0];
}

/* Whether it only copies, packs or takes apart its sources. */
static bool is_copy(const sass_instruction *instruction) {
    return flow_lists_word(" move permute shuffle funnel_shift logic3 to_uniform ",
                           instruction->operation) ||
           sass_has_modifier(instruction, "MOV");
}

/* A copied source has the uses of the result. */
static uint8_t use_of_sources(sass_lowering *lowering, const sass_instruction *instruction) {
    if (instruction->op_class == SASS_CLASS_STORE)
        return EMU_USE_STORED;
    if (starts_with(instruction->operation, "select"))
        return EMU_USE_SELECTED;
    if (!is_copy(instruction))
        return EMU_USE_COMPUTED;
    uint8_t all = 0;
    for (size_t i = 0; i < instruction->operand_count; i++) {
        const sass_operand *result = &instruction->operands[i];
        for (unsigned n = 0; result->role == SASS_WRITE && n < result->registers[0].count; n++)
            all |= *uses_of(lowering, result->registers[0], n, SASS_WRITE);
    }
    return all;
}

/* Returns whether any value has gained a use. */
static bool add_uses(sass_lowering *lowering, const sass_instruction *instruction) {
    uint8_t of_sources = use_of_sources(lowering, instruction), gained = 0;
    for (size_t i = 0; i < instruction->operand_count; i++) {
        const sass_operand *operand = &instruction->operands[i];
        bool is_register = operand->kind == SASS_OPERAND_REGISTER;
        if (operand->kind == SASS_OPERAND_PREDICATES ||
            (is_register && !(operand->role & SASS_READ)))
            continue;
        for (unsigned n = 0; n < operand->registers[0].count; n++) {
            uint8_t *uses = uses_of(lowering, operand->registers[0], n, SASS_READ);
            uint8_t use = is_register && !sass_is_predicate(operand->registers[0])
                              ? of_sources
                              : EMU_USE_COMPUTED;
            gained |= use & ~*uses;
            *uses |= use;
        }
    }
    return gained;
}

void sass_find_uses(sass_lowering *lowering) {
    emu_builder *builder = lowering->builder;
    lowering->uses =
        emu_scratch_alloc(builder, builder->values.count - builder->function->first_value + 1, 1);
    bool has_changed = lowering->uses != NULL;
    for (int sweep = 0; has_changed && sweep < MAX_SWEEPS; sweep++) {
        has_changed = false;
        for (size_t i = lowering->program.insns.count - 1; --i > 0;) {
            sass_instruction instruction;
            lowering->step = &lowering->program.insns.items[i];
            if (sass_decode_at(lowering, lowering->function, lowering->step->position,
                               &instruction))
                has_changed |= add_uses(lowering, &instruction);
        }
    }
}

static void describe_load(sass_lowering *lowering, const sass_instruction *load,
                          emu_access_usage *out) {
    for (size_t i = 0; i < load->operand_count; i++) {
        const sass_operand *operand = &load->operands[i];
        sass_register run = operand->registers[0];
        if (operand->kind == SASS_OPERAND_ADDRESS) {
            out->has_offset = operand->value != 0;
            out->names_variable = load->space == SASS_SPACE_SHARED && !run.count;
        }
        if (operand->kind != SASS_OPERAND_REGISTER || sass_is_predicate(run))
            continue;
        for (unsigned n = 0; n < run.count && out->part_count < EMU_MAX_PARTS; n++)
            out->uses[out->part_count++] = *uses_of(lowering, run, n, SASS_WRITE);
    }
    /* Machine code has no types, so any byte may be a piece of a struct. */
    out->has_small_register = load->access_bytes == 1;
}

const emu_access_usage *sass_describe_usage(sass_lowering *lowering,
                                            const sass_instruction *instruction,
                                            const source_location *location) {
    emu_access_usage *usage = lowering->uses && instruction->space != SASS_SPACE_NONE
                                  ? emu_program_alloc(lowering->builder, sizeof *usage)
                                  : NULL;
    if (!usage)
        return NULL;
    usage->is_in_cub = location && strstr(location->file->path, "/cub/");
    usage->is_copy = instruction->op_class == SASS_CLASS_COPY;
    usage->has_no_result = instruction->op_class == SASS_CLASS_ATOMIC;
    for (size_t i = 0; i < instruction->operand_count; i++)
        usage->has_no_result &= instruction->operands[i].role != SASS_WRITE ||
                                !instruction->operands[i].registers[0].count;
    if (strcmp(instruction->operation, "load") == 0)
        describe_load(lowering, instruction, usage);
    return usage;
}
