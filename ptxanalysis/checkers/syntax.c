/* From a place back to its instruction, and from a register on to its uses. */
#include "checkers/syntax.h"

#include "emulator/core/module.h"

enum { MAX_SWEEPS = 16 }; /* each follows moves once more round a loop */

/* Units may each have a function of one name, and a place holds the very string of its own. */
static const ptx_function *function_at(const ptxa_module *module,
                                       const emu_code_location *location) {
    for (size_t i = 0; i < module->unit_count; i++) {
        const ptx_function *function =
            ptx_find_function(module->units[i].syntax, location->function);
        if (function && function->name == location->function)
            return function;
    }
    return NULL;
}

place_syntax syntax_at(const emu_actor *actor) {
    const emu_code_location *location = actor->location;
    const ptx_function *function = function_at(actor->block->launch->kernel->module, location);
    uint32_t count = function ? function->instruction_count : 0;
    uint32_t low = 0;
    for (uint32_t high = count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (function->instructions[middle].line < location->ptx_line)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && function->instructions[low].line == location->ptx_line; low++) {
        if (function->instructions[low].opcode->text == location->instruction)
            return (place_syntax){function, &function->instructions[low]};
    }
    return (place_syntax){0};
}

bool is_library_kernel(const emu_launch_view *launch) {
    const char *name = emu_kernel_declaration(launch->kernel)->name;
    return starts_with(name, "_ZN3cub") || starts_with(name, "_ZN6thrust");
}

static uint8_t uses_of(const uint8_t *uses, const ptx_operand *operand) {
    uint8_t all = operand->kind == PTX_OPERAND_REGISTER ? uses[operand->reg] : 0;
    for (uint32_t i = 0; operand->kind >= PTX_OPERAND_ADDRESS && i < operand->count; i++)
        all |= uses_of(uses, &operand->elements[i]);
    return all;
}

static void add_use(uint8_t *uses, const ptx_operand *operand, uint8_t use, bool *has_grown) {
    if (operand->kind == PTX_OPERAND_REGISTER) {
        *has_grown |= (use & ~uses[operand->reg]) != 0;
        uses[operand->reg] |= use;
    }
    for (uint32_t i = 0; operand->kind >= PTX_OPERAND_ADDRESS && i < operand->count; i++)
        add_use(uses, &operand->elements[i], use, has_grown);
}

/* Whether the source at `position` is only copied, packed or taken apart. */
static bool moves_bytes(const ptx_opcode *opcode, uint32_t position) {
    static const char *const openings[] = {"mov.", "shfl.", "shr.", "bfe.", "cvt.u"};
    for (size_t i = 0; i < COUNT_OF(openings) && position == 1; i++) {
        if (starts_with(opcode->text, openings[i]))
            return true;
    }
    return strcmp(opcode->name, "prmt") == 0;
}

/* The first operand is the destination, unless it is an address or stands alone. */
static uint8_t use_in(const uint8_t *uses, const ptx_instruction *instruction, uint32_t position) {
    const char *name = instruction->opcode->name;
    if (instruction->operands[position].kind == PTX_OPERAND_ADDRESS ||
        instruction->operand_count == 1)
        return USE_COMPUTED;
    if (position == 0)
        return 0;
    if (strcmp(name, "st") == 0)
        return USE_STORED;
    if (strcmp(name, "selp") == 0)
        return USE_SELECTED;
    return moves_bytes(instruction->opcode, position) ? uses_of(uses, &instruction->operands[0])
                                                      : USE_COMPUTED;
}

static void find_uses(const ptx_function *function, uint8_t *uses) {
    bool has_grown = true;
    for (int sweep = 0; has_grown && sweep < MAX_SWEEPS; sweep++) {
        has_grown = false;
        for (uint32_t i = function->instruction_count; i-- > 0;) {
            const ptx_instruction *instruction = &function->instructions[i];
            for (uint32_t k = 0; k < instruction->operand_count; k++)
                add_use(uses, &instruction->operands[k], use_in(uses, instruction, k), &has_grown);
        }
    }
}

const uint8_t *syntax_uses(use_cache *cache, const ptx_function *function) {
    const map_entry *found = map_find(&cache->by_function, (const void *)&function, sizeof(void *));
    if (found)
        return found->pointer;
    const void *key = arena_copy(&cache->memory, (const void *)&function, 1, sizeof(void *));
    uint8_t *uses = arena_alloc(&cache->memory, function->register_count, sizeof *uses);
    map_entry *entry =
        key && uses ? map_insert(&cache->by_function, key, sizeof(void *), NULL) : NULL;
    if (!entry)
        return NULL;
    find_uses(function, uses);
    entry->pointer = uses;
    return uses;
}

void use_cache_free(use_cache *cache) {
    map_free(&cache->by_function);
    arena_free(&cache->memory);
}
