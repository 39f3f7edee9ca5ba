/* Describes memory accesses for observers, and follows each register to the instructions that use
 * its value. */
#include "emulator/ptx/usage.h"

#include "base/common.h"

#include <stdlib.h>

enum {
    MAX_SWEEPS = 16, /* Each sweep follows copies once more round a loop. */
    WORD_BYTES = 4,
};

struct ptx_usage_index {
    const ptx_function *function;
    uint8_t uses[]; /* the EMU_USE_ bits of each register */
};

/* What an instruction does with its sources. */
typedef enum {
    ROLE_COMPUTES,
    ROLE_STORES,
    ROLE_SELECTS,
    ROLE_COPIES_FIRST, /* It copies, packs or takes apart its first source. */
    ROLE_COPIES_ALL,
} instruction_role;

static instruction_role role_of(const ptx_opcode *opcode) {
    static const char *const copies[] = {"mov.", "shfl.", "shr.", "bfe.", "cvt.u"};
    if (strcmp(opcode->name, "st") == 0)
        return ROLE_STORES;
    if (strcmp(opcode->name, "selp") == 0)
        return ROLE_SELECTS;
    if (strcmp(opcode->name, "prmt") == 0)
        return ROLE_COPIES_ALL;
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        if (starts_with(opcode->text, copies[i]))
            return ROLE_COPIES_FIRST;
    }
    return ROLE_COMPUTES;
}

static bool has_elements(const ptx_operand *operand) {
    return operand->kind >= PTX_OPERAND_ADDRESS;
}

static uint8_t uses_of(const uint8_t *uses, const ptx_operand *operand) {
    uint8_t all = operand->kind == PTX_OPERAND_REGISTER ? uses[operand->reg] : 0;
    for (uint32_t i = 0; has_elements(operand) && i < operand->count; i++)
        all |= uses_of(uses, &operand->elements[i]);
    return all;
}

static void add_use(uint8_t *uses, const ptx_operand *operand, uint8_t use, bool *has_changed) {
    if (operand->kind == PTX_OPERAND_REGISTER) {
        *has_changed |= (use & ~uses[operand->reg]) != 0;
        uses[operand->reg] |= use;
    }
    for (uint32_t i = 0; has_elements(operand) && i < operand->count; i++)
        add_use(uses, &operand->elements[i], use, has_changed);
}

/* Returns how an instruction uses the operand at `position`. The first operand is the destination,
 * unless it is an address or the only operand. A copied source has the uses of its destination. */
static uint8_t use_in(const uint8_t *uses, const ptx_instruction *instruction,
                      instruction_role role, uint32_t position) {
    if (instruction->operands[position].kind == PTX_OPERAND_ADDRESS ||
        instruction->operand_count == 1)
        return EMU_USE_COMPUTED;
    if (position == 0)
        return 0;
    if (role == ROLE_STORES)
        return EMU_USE_STORED;
    if (role == ROLE_SELECTS)
        return EMU_USE_SELECTED;
    bool is_copied = role == ROLE_COPIES_ALL || (role == ROLE_COPIES_FIRST && position == 1);
    return is_copied ? uses_of(uses, &instruction->operands[0]) : EMU_USE_COMPUTED;
}

/* Only a copy depends on the uses of another register, so later sweeps visit the copies alone. */
static void find_uses(const ptx_function *function, uint8_t *roles, uint8_t *uses) {
    for (uint32_t i = 0; i < function->instruction_count; i++)
        roles[i] = (uint8_t)role_of(function->instructions[i].opcode);
    bool has_changed = true;
    for (int sweep = 0; has_changed && sweep < MAX_SWEEPS; sweep++) {
        has_changed = false;
        for (uint32_t i = function->instruction_count; i-- > 0;) {
            const ptx_instruction *instruction = &function->instructions[i];
            if (sweep > 0 && roles[i] != ROLE_COPIES_FIRST && roles[i] != ROLE_COPIES_ALL)
                continue;
            for (uint32_t k = 0; k < instruction->operand_count; k++)
                add_use(uses, &instruction->operands[k], use_in(uses, instruction, roles[i], k),
                        &has_changed);
        }
    }
}

ptx_usage_index *ptx_usage_index_create(const ptx_function *function) {
    ptx_usage_index *index = calloc(1, sizeof *index + function->register_count);
    uint8_t *roles = index ? malloc((size_t)function->instruction_count + 1) : NULL;
    if (!roles) {
        free(index);
        return NULL;
    }
    index->function = function;
    find_uses(function, roles, index->uses);
    free(roles);
    return index;
}

void ptx_usage_index_free(ptx_usage_index *index) {
    free(index);
}

/* A call counts because printf reads memory. */
static bool may_access_memory(const ptx_instruction *instruction) {
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        ptx_operand_kind kind = instruction->operands[i].kind;
        if (kind == PTX_OPERAND_ADDRESS || kind == PTX_OPERAND_INDEXED ||
            kind == PTX_OPERAND_VARIABLE)
            return true;
    }
    return strcmp(instruction->opcode->name, "call") == 0;
}

static void describe_load(const ptx_usage_index *index, const ptx_instruction *load,
                          emu_access_usage *out) {
    const ptx_operand *result = &load->operands[0];
    const ptx_operand *address = &load->operands[1];
    bool is_vector = result->kind == PTX_OPERAND_VECTOR;
    const ptx_operand *parts = is_vector ? result->elements : result;
    uint32_t count = is_vector ? result->count : 1;
    if (count == 0 || count > EMU_MAX_PARTS)
        return;
    out->part_count = (uint8_t)count;
    for (uint32_t i = 0; i < count; i++)
        out->uses[i] = parts[i].kind == PTX_OPERAND_REGISTER ? index->uses[parts[i].reg] : 0;
    out->has_small_register = parts->kind == PTX_OPERAND_REGISTER &&
                              index->function->registers[parts->reg].variable->size < WORD_BYTES;
    out->has_offset = address->offset != 0;
    out->names_variable =
        address->kind == PTX_OPERAND_ADDRESS && address->elements[0].kind == PTX_OPERAND_VARIABLE;
}

void ptx_describe_usage(const ptx_usage_index *index, const ptx_instruction *instruction,
                        emu_access_usage *out) {
    *out = (emu_access_usage){0};
    if (!may_access_memory(instruction))
        return;
    const char *spelling = instruction->opcode->text;
    const char *path = instruction->location ? instruction->location->file->path : NULL;
    out->is_in_cub = path && strstr(path, "/cub/");
    out->has_wide_parts = strstr(spelling, ".u64") || strstr(spelling, ".b64");
    out->has_no_result = starts_with(spelling, "red.");
    if (instruction->operand_count < 2)
        return;
    out->is_copy = starts_with(spelling, "cp.");
    if (starts_with(spelling, "ld."))
        describe_load(index, instruction, out);
}
