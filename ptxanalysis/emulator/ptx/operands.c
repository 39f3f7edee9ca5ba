/* From the operands of a PTX instruction to values. */
#include "emulator/ptx/lowering.h"

#include "emulator/core/address_space.h"
#include "emulator/core/special.h"

#include <stdarg.h>
#include <stdio.h>

void emu_reject(emu_lowering *lowering, const char *format, ...) {
    if (lowering->rejection)
        return;
    char reason[EMU_MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    lowering->rejection = arena_strdup(&lowering->scratch, reason);
    emu_check_memory(lowering, lowering->rejection != NULL);
}

bool emu_expect_operands(emu_lowering *lowering, uint32_t least, uint32_t most) {
    uint32_t count = lowering->instruction->operand_count;
    if (count < least || count > most)
        emu_reject(lowering, "%u operand%s", count, plural(count));
    return count >= least && count <= most;
}

ptx_space emu_named_space(const emu_lowering *lowering) {
    return lowering->match->space;
}

bool emu_is_predicate(const emu_lowering *lowering, const ptx_operand *operand) {
    return operand->kind == PTX_OPERAND_REGISTER &&
           lowering->function.syntax->registers[operand->reg].variable->type == PTX_TYPE_PRED;
}

static emu_reg reject_operand(emu_lowering *lowering, emu_type type) {
    emu_reject(lowering, "an operand of the wrong kind or size");
    return emu_temporary(lowering, emu_width_of(type));
}

/* Registers */

uint32_t emu_register_values(emu_lowering *lowering, uint32_t reg, uint32_t *first) {
    const ptx_variable *variable = lowering->function.syntax->registers[reg].variable;
    uint32_t size = ptx_type_size(variable->type);
    uint32_t count = variable->vector_length * (size > EMU_WIDE ? 2 : 1);
    emu_width width = size > EMU_NARROW ? EMU_WIDE : EMU_NARROW;
    emu_register_use *use = &lowering->function.registers[reg];
    if (use->first_value == EMU_NO_VALUE) {
        use->first_value = (uint32_t)lowering->values.count;
        for (uint32_t i = 0; i < count; i++) {
            emu_reg value =
                emu_new_value(lowering, variable->type == PTX_TYPE_PRED ? EMU_PREDICATE : width);
            emu_value_of(lowering, value)->is_written_once =
                use->write_count == 1 && variable->scope == PTX_SCOPE_BODY;
        }
    }
    *first = lowering->is_out_of_memory ? EMU_NO_VALUE : use->first_value;
    return lowering->is_out_of_memory ? 1 : count;
}

/* Which element a suffix such as .y picks, or -1. */
static int element_number(const char *suffix) {
    static const char letters[] = "xyzwrgba";
    const char *letter = suffix[0] && !suffix[1] ? strchr(letters, suffix[0]) : NULL;
    return letter ? (int)(letter - letters) % 4 : -1;
}

/* The one value that a register operand names. */
static bool find_register(emu_lowering *lowering, const ptx_operand *operand, emu_reg *out) {
    uint32_t first = operand->reg, count = 1;
    if (operand->kind == PTX_OPERAND_REGISTER)
        count = emu_register_values(lowering, operand->reg, &first);
    else if (operand->kind != EMU_OPERAND_VALUE)
        return false;
    uint32_t element = count > 1 ? (uint32_t)element_number(operand->suffix) : 0;
    if (element < count)
        *out = emu_reg_of(lowering, first + element);
    return element < count;
}

static unsigned declared_bits(const emu_lowering *lowering, const ptx_operand *operand) {
    if (operand->kind != PTX_OPERAND_REGISTER)
        return 0;
    return 8 * ptx_type_size(lowering->function.syntax->registers[operand->reg].variable->type);
}

/* Sources */

static uint64_t float_bits(double value, emu_width width) {
    uint64_t bits = 0;
    float single = (float)value;
    if (width == EMU_WIDE)
        memcpy(&bits, &value, sizeof value);
    else
        memcpy(&bits, &single, sizeof single);
    return bits;
}

static uint64_t immediate_bits(const ptx_operand *operand, emu_type type) {
    emu_width width = emu_width_of(type);
    if (operand->kind == PTX_OPERAND_F64 && width != EMU_WIDE) {
        double value;
        memcpy(&value, &operand->bits, sizeof value);
        return float_bits(value, width);
    }
    /* ptxas takes the bits of a 0f literal as they are, even for a double. */
    return operand->bits;
}

static emu_reg special_value(emu_lowering *lowering, const ptx_operand *operand, emu_type type) {
    emu_special special;
    emu_reg reg;
    if (emu_find_special(operand->special, operand->suffix, &special)) {
        emu_input input = {.reg.width = type == EMU_TYPE_PRED ? EMU_PREDICATE : EMU_NARROW,
                           .kind = EMU_INPUT_SPECIAL,
                           .value = special.number};
        reg = emu_input_value(lowering, input, special.level);
        emu_value_of(lowering, reg)->is_uniform = special.is_uniform;
        lowering->program->uses_reserved_shared |= special.is_reserved_address;
    } else if (!emu_lower_clock(lowering, operand->special, &reg)) {
        emu_reject(lowering, "the special register %s", operand->special);
        return emu_temporary(lowering, emu_width_of(type));
    }
    if (reg.width == EMU_NARROW && emu_width_of(type) == EMU_WIDE)
        return emu_emit_step(lowering, (emu_step){EMU_WIDEN_UNSIGNED, .a = reg});
    return reg;
}

static emu_address_sum shared_address(emu_lowering *lowering, const void *definition) {
    const map_entry *entry =
        map_find(&lowering->shared_addresses, (const void *)&definition, sizeof definition);
    return (emu_address_sum){.displacement =
                                 entry ? entry->number : lowering->program->dynamic_shared.address};
}

emu_address_sum emu_variable_address(emu_lowering *lowering, const ptx_variable *variable,
                                     ptx_space *space) {
    const emu_function_state *function = &lowering->function;
    const linked_variable *definition =
        emu_resolve_variable(lowering->module, function->function->function->unit, variable);
    *space = variable->space;
    if (definition && definition->allocation)
        return (emu_address_sum){.displacement =
                                     definition->allocation->address - emu_window_of(*space)};
    if (*space == PTX_SPACE_SHARED &&
        (definition || variable->scope == PTX_SCOPE_BODY || variable->size == 0))
        return shared_address(lowering, definition ? definition->syntax : variable);
    if (variable->scope == PTX_SCOPE_PARAMETER && function->syntax->is_kernel)
        return (emu_address_sum){.displacement = variable->offset};
    if (variable->scope != PTX_SCOPE_MODULE) {
        const variable_storage *storage = &function->storage[variable->scope][variable->index];
        *space = PTX_SPACE_LOCAL;
        if (storage->is_in_frame)
            return (emu_address_sum){.index = function->frame.offset,
                                     .displacement = storage->offset};
    }
    emu_reject(lowering, "undefined variable %s", variable->name);
    return (emu_address_sum){0};
}

static emu_reg address_value(emu_lowering *lowering, const ptx_operand *operand, emu_width width) {
    ptx_space space;
    emu_address_sum sum = emu_variable_address(lowering, operand->variable, &space);
    sum.displacement += (uint64_t)operand->offset;
    return emu_sum_value(lowering, sum, width);
}

static emu_reg raw_source(emu_lowering *lowering, const ptx_operand *operand, emu_type type) {
    emu_width width = emu_width_of(type);
    const linked_unit *unit = lowering->function.function->function->unit;
    emu_reg reg;
    switch (operand->kind) {
    case PTX_OPERAND_INTEGER:
    case PTX_OPERAND_F32:
    case PTX_OPERAND_F64: return emu_constant(lowering, width, immediate_bits(operand, type));
    case PTX_OPERAND_SPECIAL: return special_value(lowering, operand, type);
    case PTX_OPERAND_FUNCTION:
        return emu_constant(lowering, EMU_WIDE, emu_function_address(unit, operand->function));
    case PTX_OPERAND_VARIABLE:
        return address_value(lowering, operand, width == EMU_WIDE ? EMU_WIDE : EMU_NARROW);
    default:
        return find_register(lowering, operand, &reg) ? emu_original(lowering, reg)
                                                      : reject_operand(lowering, type);
    }
}

static const ptx_operand *without_braces(const ptx_operand *operand) {
    return operand->kind == PTX_OPERAND_VECTOR && operand->count == 1 ? operand->elements : operand;
}

emu_reg emu_source(emu_lowering *lowering, const ptx_operand *operand, emu_type type) {
    operand = without_braces(operand);
    emu_width width = emu_width_of(type);
    emu_reg reg = raw_source(lowering, operand, type);
    if (reg.width == EMU_WIDE && width == EMU_NARROW)
        reg = emu_emit_step(lowering, (emu_step){EMU_LOW_HALF, .a = reg});
    if (reg.width != width)
        return reject_operand(lowering, type);
    if (width == EMU_PREDICATE)
        return operand->is_negated
                   ? emu_emit_step(lowering, (emu_step){EMU_NOT_PREDICATE, .a = reg})
                   : reg;
    if (operand->kind != PTX_OPERAND_REGISTER || !operand->offset)
        return reg;
    emu_reg offset = emu_constant(lowering, width, (uint64_t)operand->offset);
    emu_primitive add = width == EMU_WIDE ? EMU_ADD_WIDE : EMU_ADD_NARROW;
    return emu_emit_step(lowering, (emu_step){add, .a = reg, .b = offset});
}

/* Destinations */

emu_reg emu_destination(emu_lowering *lowering, const ptx_operand *operand, emu_type type) {
    operand = without_braces(operand);
    emu_width width = emu_width_of(type);
    emu_reg reg;
    if (operand->kind == PTX_OPERAND_SINK)
        return emu_temporary(lowering, width);
    if (!find_register(lowering, operand, &reg) || reg.width < width ||
        (reg.width != width && width == EMU_PREDICATE))
        return reject_operand(lowering, type);
    bool is_wider =
        width != EMU_PREDICATE && declared_bits(lowering, operand) > emu_type_bits(type);
    if (reg.width == width && (!is_wider || width == EMU_WIDE))
        return reg;
    emu_extension extension = {reg, emu_temporary(lowering, width), type};
    emu_check_memory(lowering, array_push(&lowering->extensions, extension));
    return extension.from;
}

void emu_unpack_field(emu_lowering *lowering, emu_reg to, emu_reg word, unsigned position,
                      emu_type type) {
    emu_primitive field = emu_type_is_signed(type) ? EMU_FIELD_SIGNED : EMU_FIELD_UNSIGNED;
    emu_emit_step(lowering, (emu_step){field, to, word,
                                       .constant = emu_field(position, emu_type_bits(type))});
}

emu_reg emu_pack_word(emu_lowering *lowering, const emu_reg *parts, size_t count, unsigned bits) {
    emu_reg word = parts[0];
    for (unsigned i = 1; i < count; i++)
        word = emu_emit_step(lowering, (emu_step){EMU_INSERT_FIELD, .a = word, .b = parts[i],
                                                  .constant = emu_field(i * bits, bits)});
    return word;
}

void emu_finish_writes(emu_lowering *lowering, size_t first) {
    for (size_t i = first; i < lowering->extensions.count; i++) {
        emu_extension extension = lowering->extensions.items[i];
        bool is_wide = extension.to.width == EMU_WIDE;
        emu_reg word = extension.from;
        if (emu_type_bits(extension.type) < 32) {
            word = is_wide ? emu_temporary(lowering, EMU_NARROW) : extension.to;
            emu_unpack_field(lowering, word, extension.from, 0, extension.type);
        }
        emu_primitive widen =
            emu_type_is_signed(extension.type) ? EMU_WIDEN_SIGNED : EMU_WIDEN_UNSIGNED;
        if (is_wide)
            emu_emit_step(lowering, (emu_step){widen, extension.to, word});
    }
    lowering->extensions.count = first;
}

/* Vectors */

typedef emu_reg operand_reader(emu_lowering *lowering, const ptx_operand *operand, emu_type type);

/* A whole vector register, or a 128-bit one, is several values. */
static size_t read_vector(emu_lowering *lowering, const ptx_operand *operand, emu_type type,
                          operand_reader *read, emu_reg *out, size_t capacity) {
    uint32_t first = 0, count = 1;
    operand = without_braces(operand);
    if (operand->kind == PTX_OPERAND_VECTOR)
        count = operand->count;
    else if (operand->kind == PTX_OPERAND_REGISTER && !operand->suffix[0])
        count = emu_register_values(lowering, operand->reg, &first);
    if (count > capacity) {
        emu_reject(lowering, "a vector of %u elements", count);
        count = (uint32_t)capacity;
    }
    for (uint32_t i = 0; i < count; i++) {
        ptx_operand element = {.kind = EMU_OPERAND_VALUE, .reg = first + i};
        if (operand->kind == PTX_OPERAND_VECTOR)
            element = operand->elements[i];
        else if (count == 1)
            element = *operand;
        out[i] = read(lowering, &element, type);
    }
    return count;
}

size_t emu_sources(emu_lowering *lowering, const ptx_operand *operand, emu_type type, emu_reg *out,
                   size_t capacity) {
    return read_vector(lowering, operand, type, emu_source, out, capacity);
}

size_t emu_destinations(emu_lowering *lowering, const ptx_operand *operand, emu_type type,
                        emu_reg *out, size_t capacity) {
    return read_vector(lowering, operand, type, emu_destination, out, capacity);
}
