/* Infers a kernel's signature. One pass follows each loaded parameter through copies and address
 * arithmetic, and notes whether it ends up as an address or as a number. */
#include "runner/signature.h"

#include "base/array.h"
#include "base/demangle.h"
#include "base/map.h"
#include "emulator/ptx/front_end.h"

typedef struct {
    uint32_t parameter;
    uint32_t offset;
} field_key;

typedef struct {
    field_key key;
    signature_field field;
    const element_type *pointee, *inner;
    bool is_address, is_number;
} field_uses;

/* A register's value may be computed from a field, or loaded from the address in one. */
typedef struct {
    field_uses *derived_from;
    field_uses *loaded_through;
    const ptx_variable *parameter; /* whose address it is */
} register_origin;

typedef struct {
    arena *arena;
    const emu_kernel_info *kernel;
    signature *signature;
    map by_key;
    ARRAY(field_uses *) fields;
    register_origin *registers;
    bool failed;
} inference;

static const element_type *type_named(const char *name) {
    return element_type_named(name, strlen(name));
}

/* Returns the last type that an opcode names. A packed pair counts as its element. */
static const element_type *type_of_opcode(const ptx_opcode *opcode) {
    for (uint32_t i = opcode->modifier_count; i-- > 0;) {
        const char *name = opcode->modifiers[i];
        const element_type *type = element_type_named(name, strcspn(name, "x"));
        if (type)
            return type;
    }
    return NULL;
}

static bool is_among(const char *name, const char *const *names) {
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

static field_uses *field_at(inference *in, field_key key, const element_type *type) {
    const map_entry *found = map_find(&in->by_key, &key, sizeof key);
    if (found)
        return found->pointer;
    field_uses *uses = arena_alloc(in->arena, 1, sizeof *uses);
    if (uses)
        *uses = (field_uses){key, {key.parameter, key.offset, type->size, .type = type}};
    map_entry *entry = uses ? map_insert(&in->by_key, &uses->key, sizeof key, NULL) : NULL;
    if (!entry || !array_push(&in->fields, uses)) {
        in->failed = true;
        return NULL;
    }
    entry->pointer = uses;
    return uses;
}

static register_origin *origin_of(const inference *in, const ptx_operand *operand) {
    return operand->kind == PTX_OPERAND_REGISTER ? &in->registers[operand->reg] : NULL;
}

static field_uses *source_of(const inference *in, const ptx_operand *operand) {
    const register_origin *origin = origin_of(in, operand);
    return origin ? origin->derived_from : NULL;
}

/* Returns a vector's elements, or else the operand itself. */
static const ptx_operand *parts_of(const ptx_operand *operand, uint32_t *count) {
    bool is_vector = operand->kind == PTX_OPERAND_VECTOR;
    *count = is_vector ? operand->count : 1;
    return is_vector ? operand->elements : operand;
}

static void load_parameter(inference *in, const ptx_instruction *load, const ptx_variable *from,
                           const element_type *type) {
    uint32_t count;
    const ptx_operand *parts = parts_of(&load->operands[0], &count);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t offset = (uint64_t)load->operands[1].offset + (uint64_t)i * type->size;
        register_origin *origin = origin_of(in, &parts[i]);
        if (origin && span_holds((span){NULL, from->size}, offset, type->size))
            origin->derived_from = field_at(in, (field_key){from->index, (uint32_t)offset}, type);
    }
}

static void note_pointee(field_uses *uses, const element_type *type) {
    if (type &&
        (!uses->pointee || (type->kind == ELEMENT_FLOAT && uses->pointee->kind != ELEMENT_FLOAT)))
        uses->pointee = type;
}

/* Returns the parameter whose address an operand is, or NULL. */
static const ptx_variable *parameter_at(const inference *in, const ptx_operand *operand) {
    if (operand->kind == PTX_OPERAND_VARIABLE)
        return operand->variable->scope == PTX_SCOPE_PARAMETER ? operand->variable : NULL;
    return origin_of(in, operand) ? origin_of(in, operand)->parameter : NULL;
}

static void follow_access(inference *in, const ptx_instruction *access, uint32_t position) {
    const ptx_operand *base = &access->operands[position].elements[0];
    const element_type *type = type_of_opcode(access->opcode);
    const ptx_variable *parameter = parameter_at(in, base);
    if (parameter) {
        if (type && position == 1)
            load_parameter(in, access, parameter, type);
        return;
    }
    field_uses *uses = source_of(in, base);
    field_uses *table = origin_of(in, base) ? origin_of(in, base)->loaded_through : NULL;
    if (table && (!uses || uses->is_number) && !table->inner && table->pointee &&
        table->pointee->size == sizeof(uint64_t))
        table->inner = type;
    if (!uses || uses->field.size != sizeof(uint64_t) || uses->is_number)
        return;
    uses->is_address = true;
    note_pointee(uses, type);
    uint32_t count;
    const ptx_operand *parts = parts_of(&access->operands[0], &count);
    for (uint32_t i = 0; i < count; i++) {
        if (origin_of(in, &parts[i]))
            *origin_of(in, &parts[i]) = (register_origin){.loaded_through = uses};
    }
}

/* Of two fields that are added, the address is the one that has not been used as a number. */
static void follow_copy(inference *in, const ptx_instruction *copy, uint32_t first_source) {
    register_origin *result = origin_of(in, &copy->operands[0]);
    if (result && copy->operand_count == 2)
        result->parameter = parameter_at(in, &copy->operands[1]);
    for (uint32_t i = copy->operand_count; result && i-- > first_source;) {
        field_uses *uses = source_of(in, &copy->operands[i]);
        if (uses && !uses->is_number && !(result->derived_from && result->derived_from->is_address))
            result->derived_from = uses;
        const register_origin *source = origin_of(in, &copy->operands[i]);
        if (source && source->loaded_through)
            result->loaded_through = source->loaded_through;
        if (uses && strcmp(copy->opcode->name, "cvta") == 0)
            uses->is_address = true;
    }
}

static void note_arithmetic(inference *in, const ptx_operand *source, const element_type *type,
                            bool is_numeric) {
    const register_origin *origin = origin_of(in, source);
    if (!origin)
        return;
    if (origin->loaded_through && type && type->kind == ELEMENT_FLOAT)
        note_pointee(origin->loaded_through, type);
    field_uses *uses = origin->derived_from;
    if (!uses || uses->is_address)
        return;
    bool is_float = type && type->kind == ELEMENT_FLOAT && type->size == uses->field.size;
    uses->is_number |= is_numeric || is_float;
    if (is_float)
        uses->field.type = type;
}

static void note_special(signature *s, const ptx_operand *operand) {
    uint32_t rank = operand->suffix[0] >= 'x' ? (uint32_t)(operand->suffix[0] - 'x') + 1 : 1;
    if (strcmp(operand->special, "%tid") == 0)
        s->block_rank = (uint32_t)max_u64(s->block_rank, rank);
    if (strcmp(operand->special, "%ctaid") == 0)
        s->grid_rank = (uint32_t)max_u64(s->grid_rank, rank);
    s->needs_cooperation |= starts_with(operand->special, "%envreg");
    s->reads_clock |=
        starts_with(operand->special, "%clock") || starts_with(operand->special, "%globaltimer");
}

static void follow_instruction(inference *in, const ptx_instruction *instruction) {
    static const char *const copies[] = {"mov", "cvta", "add", "selp", NULL};
    static const char *const numeric[] = {"mul", "shl", "div", "rem", "min", "max", "neg", NULL};
    const char *name = instruction->opcode->name;
    const element_type *type = type_of_opcode(instruction->opcode);
    in->signature->uses_halves |= strstr(instruction->opcode->text, "f16") != NULL;
    bool is_mad = strcmp(name, "mad") == 0;
    bool is_ordering = strcmp(name, "setp") == 0 && !ptx_has_modifier(instruction->opcode, "eq") &&
                       !ptx_has_modifier(instruction->opcode, "ne");
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const ptx_operand *operand = &instruction->operands[i];
        if (operand->kind == PTX_OPERAND_SPECIAL)
            note_special(in->signature, operand);
        else if (operand->kind == PTX_OPERAND_ADDRESS)
            follow_access(in, instruction, i);
        else if (i > 0)
            note_arithmetic(in, operand, type,
                            is_ordering || (is_mad && i < 3) || is_among(name, numeric));
    }
    if (instruction->operand_count > 1 && (is_mad || is_among(name, copies)))
        follow_copy(in, instruction, is_mad ? 3 : 1);
}

/* A vector, such as float4 or __half2, counts as its element. */
static const element_type *type_of_cpp(const char *spelling) {
    static const struct {
        const char *cpp, *name;
    } names[] = {
        {"unsigned long", "u64"},
        {"unsigned int", "u32"},
        {"unsigned short", "u16"},
        {"unsigned char", "u8"},
        {"signed char", "s8"},
        {"long", "s64"},
        {"int", "s32"},
        {"short", "s16"},
        {"char", "s8"},
        {"bool", "u8"},
        {"float", "f32"},
        {"double", "f64"},
        {"__half", "f16"},
        {"__nv_bfloat16", "bf16"},
        {"c10::Half", "f16"},
        {"c10::BFloat16", "bf16"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        size_t length = strlen(names[i].cpp);
        if (!starts_with(spelling, names[i].cpp))
            continue;
        length += spelling[length] >= '2' && spelling[length] <= '4';
        if (strchr(" *", spelling[length]))
            return type_named(names[i].name);
    }
    return NULL;
}

/* Splits a demangled name's parameter list at its commas. Fails unless it has `count` items. */
static bool split_parameters(arena *a, const char *demangled, const char **out, uint32_t count) {
    const char *end = demangled + strlen(demangled);
    if (end == demangled || *--end != ')')
        return false;
    int depth = 0;
    for (const char *c = end; c-- > demangled && count > 0;) {
        depth += (*c == ')' || *c == '>') - (*c == '(' || *c == '<');
        if (depth > 0 || (depth == 0 && *c != ','))
            continue;
        const char *start = c + 1 + (c[1] == ' ');
        out[--count] = arena_strndup(a, start, (size_t)(end - start));
        if (!out[count] || depth < 0)
            return out[count] && count == 0;
        end = c;
    }
    return false;
}

static bool is_pointer_type(const char *spelling) {
    const char *star = strrchr(spelling, '*');
    return star && !strpbrk(star, ">)");
}

static void apply_declaration(field_uses *uses, const char *spelling) {
    bool is_pointer = is_pointer_type(spelling) && uses->field.size == sizeof(uint64_t);
    const element_type *type = type_of_cpp(spelling);
    if (is_pointer) {
        uses->is_address = true;
        uses->field.is_declared = type && strrchr(spelling, '*') == strchr(spelling, '*');
        uses->pointee = uses->field.is_declared ? type : uses->pointee;
        uses->inner = uses->field.is_declared ? NULL : type;
    } else if (type && type->size == uses->field.size) {
        uses->is_number = uses->field.is_declared = true;
        uses->field.type = type;
    }
}

/* A scalar parameter is a field whether or not the code loads it, and so is a __half. `declared` is
 * the type in the device code, or NULL for an aggregate. */
static field_uses *declare_parameter(inference *in, uint32_t index, const char *declared,
                                     bool is_cpp) {
    const char **spelling = &in->signature->spellings[index];
    uint64_t size = in->kernel->parameters[index].size;
    const element_type *type = declared ? type_named(declared) : NULL;
    if (is_cpp && !type)
        type = type_of_cpp(*spelling);
    field_uses *uses =
        type && type->size == size ? field_at(in, (field_key){index, 0}, type) : NULL;
    if (uses && is_cpp)
        apply_declaration(uses, *spelling);
    if (!is_cpp)
        *spelling = declared ? declared : arena_printf(in->arena, "%ju bytes", (uintmax_t)size);
    in->failed |= !*spelling;
    in->signature->kinds[index] = !declared            ? PARAMETER_AGGREGATE
                                  : declared[0] == 'b' ? PARAMETER_UNTYPED
                                                       : PARAMETER_TYPED;
    return uses;
}

static int compare_fields(const void *left, const void *right) {
    const signature_field *a = left;
    const signature_field *b = right;
    if (a->parameter != b->parameter)
        return a->parameter < b->parameter ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Eight bytes that are never used as a number are most likely an address. */
static signature_field resolve_field(const emu_kernel_info *kernel, const field_uses *uses) {
    signature_field field = uses->field;
    field.is_whole = field.size == kernel->parameters[field.parameter].size;
    field.is_pointer = field.size == sizeof(uint64_t) && field.type->kind != ELEMENT_FLOAT &&
                       (uses->is_address || !uses->is_number);
    if (field.is_pointer)
        field.type = uses->pointee ? uses->pointee : type_named("u32");
    field.inner = field.is_pointer && !field.is_declared ? uses->inner : NULL;
    return field;
}

static void read_ptx(inference *in, const ptx_function *kernel, bool is_cpp) {
    signature *s = in->signature;
    in->registers = calloc(kernel->register_count + 1, sizeof *in->registers);
    in->failed |= !in->registers;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const ptx_variable *parameter = kernel->parameters[i];
        field_uses *uses = declare_parameter(
            in, i, parameter->is_array ? NULL : ptx_type_name(parameter->type), is_cpp);
        if (uses && parameter->is_pointer)
            uses->is_address = true;
    }
    for (uint32_t i = 0; i < kernel->instruction_count && in->registers; i++)
        follow_instruction(in, &kernel->instructions[i]);
    for (uint32_t i = 0; i < kernel->used_variable_count; i++) {
        const ptx_variable *variable = kernel->used_variables[i];
        s->uses_dynamic_shared |= variable->space == PTX_SPACE_SHARED && variable->size == 0;
    }
    memcpy(s->max_block, kernel->directives.max_threads, sizeof s->max_block);
    free(in->registers);
}

/* A cubin gives only sizes, so a parameter of a scalar's size is taken for one, unless its C++ type
 * is a vector. */
static void read_cubin(inference *in, bool is_cpp) {
    static const char *const scalars[] = {[1] = "b8", [2] = "b16", [4] = "b32", [8] = "b64"};
    for (uint32_t i = 0; i < in->kernel->parameter_count; i++) {
        uint64_t size = in->kernel->parameters[i].size;
        const char *spelling = in->signature->spellings[i];
        bool is_value = is_cpp && !is_pointer_type(spelling);
        const element_type *type = is_value ? type_of_cpp(spelling) : NULL;
        bool is_scalar = size < COUNT_OF(scalars) && (!type || type->size == size);
        if (declare_parameter(in, i, is_scalar ? scalars[size] : NULL, is_cpp) && is_value && !type)
            in->signature->kinds[i] = PARAMETER_OPAQUE;
    }
    in->signature->max_block[0] = (uint32_t)in->kernel->max_threads;
    in->signature->max_block[1] = in->signature->max_block[2] = in->kernel->max_threads != 0;
}

fatbin_error *signature_of_kernel(arena *a, const ptxa_kernel *kernel, signature *out) {
    inference in = {.arena = a, .kernel = emu_kernel_describe(kernel), .signature = out};
    uint32_t count = in.kernel->parameter_count;
    *out = (signature){.spellings = (const char **)arena_alloc(a, count, sizeof(char *)),
                       .kinds = arena_alloc(a, count, sizeof *out->kinds)};
    const char *demangled = demangle(a, in.kernel->name);
    if (!out->spellings || !out->kinds || !demangled)
        return error_no_memory();
    bool is_cpp = split_parameters(a, demangled, out->spellings, count);
    if (ptx_kernel_syntax(kernel))
        read_ptx(&in, ptx_kernel_syntax(kernel), is_cpp);
    else
        read_cubin(&in, is_cpp);
    out->fields = arena_alloc(a, in.fields.count, sizeof *out->fields);
    in.failed |= !out->fields;
    for (size_t i = 0; i < in.fields.count && !in.failed; i++)
        out->fields[out->field_count++] = resolve_field(in.kernel, in.fields.items[i]);
    if (out->fields)
        qsort(out->fields, out->field_count, sizeof *out->fields, compare_fields);
    map_free(&in.by_key);
    array_free(&in.fields);
    return in.failed ? error_no_memory() : NULL;
}

const signature_field *signature_whole(const signature *s, uint32_t parameter) {
    signature_field key = {.parameter = parameter};
    const signature_field *found =
        s->field_count ? bsearch(&key, s->fields, s->field_count, sizeof key, compare_fields)
                       : NULL;
    return found && found->is_whole ? found : NULL;
}
