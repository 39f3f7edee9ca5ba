/* Infers what a cubin's parameters hold from its lowered operations, as runner/signature.c does
 * from PTX. One pass follows each word of the parameters through copies and sums. A pointer is a
 * pair of words whose upper one ends up in the upper half of an address. */
#include "emulator/core/special.h"
#include "verify/floats.h"
#include "verify/guess.h"

enum { WORD = 4, POINTER = 8 };

/* What is known of one word of the parameters. */
typedef struct {
    const element_type *type;    /* NULL if the code does not read it */
    const element_type *pointee; /* if a pointer starts here */
} word_uses;

/* A value may come from the words that start at `low` and `high`, or be loaded through a pointer.
 */
typedef struct {
    word_uses *low, *high, *loaded_through;
} origin;

typedef struct {
    signature *signature;
    word_uses *words;
    size_t word_count;
    origin *registers;
} inference;

static origin *origin_of(const inference *in, emu_reg reg) {
    return &in->registers[reg.offset / WORD];
}

static void note_special(signature *s, uint64_t number) {
    emu_special id = (emu_special)(number / EMU_AXES);
    uint32_t rank = (uint32_t)(number % EMU_AXES) + 1;
    if (id == EMU_SPECIAL_THREAD)
        s->block_rank = (uint32_t)max_u64(s->block_rank, rank);
    if (id == EMU_SPECIAL_BLOCK)
        s->grid_rank = (uint32_t)max_u64(s->grid_rank, rank);
    s->needs_cooperation |= id == EMU_SPECIAL_WORKSPACE_LOW;
}

static void follow_input(const inference *in, const emu_input *input) {
    if (input->kind == EMU_INPUT_SPECIAL)
        note_special(in->signature, input->value);
    uint32_t size = emu_type_bits(input->type) / 8;
    if (input->kind != EMU_INPUT_PARAMETER || input->value / WORD + 1 >= in->word_count)
        return;
    word_uses *word = &in->words[input->value / WORD];
    for (uint32_t i = 0; i * WORD < size; i++)
        word[i].type = element_type_of(ELEMENT_SIGNED, min_u64(size, WORD));
    *origin_of(in, input->reg) = (origin){word, size == POINTER ? word + 1 : NULL};
}

static bool is_upper(const inference *in, const word_uses *word) {
    return word && (word - in->words) % 2;
}

static origin follow_access(const inference *in, const emu_op *op) {
    const emu_memory_op *access = emu_memory_of(op);
    word_uses *high = origin_of(in, op->src[EMU_BASE])->high;
    if (!high && op->src[EMU_POINTER].width == EMU_WIDE)
        high = origin_of(in, op->src[EMU_POINTER])->high;
    /* A cubin does not say whether it has a dynamic array, so it gets one if it might. */
    in->signature->uses_dynamic_shared |= access->space == EMU_SPACE_SHARED;
    if (access->window || !high || !is_upper(in, high))
        return (origin){0};
    if (!high[-1].pointee)
        high[-1].pointee = element_type_of(ELEMENT_SIGNED, min_u64(access->size, WORD));
    return (origin){.loaded_through = high - 1};
}

static void note_floats(const inference *in, const emu_op *op, emu_type type) {
    const element_type *element = element_type_of(ELEMENT_FLOAT, emu_type_bits(type) / 8);
    for (unsigned i = 0; i < op->src_count; i++) {
        const origin *source = origin_of(in, op->src[i]);
        if (source->loaded_through)
            source->loaded_through->pointee = element;
        else if (source->low && (element->size < POINTER || !is_upper(in, source->low)))
            source->low->type = element;
    }
}

/* Of the terms of a sum, the one that may be the upper half of a pointer counts. */
static origin follow_sum(const inference *in, const emu_op *op, unsigned first) {
    origin result = {0};
    for (unsigned i = op->src_count; i-- > first;) {
        origin term = *origin_of(in, op->src[i]);
        if (op->src[i].width && (term.high || (!result.high && is_upper(in, term.low))))
            result = term;
    }
    return result;
}

static origin follow_op(const inference *in, const emu_op *op) {
    const char *name = emu_op_table[op->id].name;
    float_op floats = float_op_of(op);
    origin first = op->src_count ? *origin_of(in, op->src[0]) : (origin){0};
    in->signature->uses_dynamic_shared |= op->id == EMU_OP_BARRIER;
    in->signature->reads_clock |= op->id == EMU_OP_READ_CLOCK;
    in->signature->uses_halves |= floats.role && emu_type_bits(floats.type) == 16;
    if (op->flags & EMU_ACCESS)
        return follow_access(in, op);
    if (floats.role && floats.role != FLOAT_OTHER)
        note_floats(in, op, floats.type);
    if (floats.role)
        return (origin){0};
    if (op->id == EMU_OP_HIGH_HALF)
        return (origin){first.high, .loaded_through = first.loaded_through};
    if (op->id == EMU_OP_LOW_HALF)
        return (origin){first.low, .loaded_through = first.loaded_through};
    if (op->id == EMU_OP_JOIN_HALVES)
        return (origin){first.low, origin_of(in, op->src[1])->low, first.loaded_through};
    if (emu_is_move(op) || op->id == EMU_OP_BROADCAST)
        return first;
    if (starts_with(name, "ADD") || starts_with(name, "SELECT"))
        return follow_sum(in, op, 0);
    return starts_with(name, "MULTIPLY_ADD") ? follow_sum(in, op, 2) : (origin){0};
}

static void follow_ops(const inference *in, const emu_op *ops, size_t count) {
    for (const emu_op *op = ops; op < ops + count; op++) {
        origin result = follow_op(in, op);
        for (unsigned i = 0; i < op->dst_count; i++)
            *origin_of(in, op->dst[i]) = op->dst[i].width ? result : (origin){0};
    }
}

static void follow_prologue(const inference *in, const emu_prologue *prologue) {
    for (size_t i = 0; i < prologue->input_count; i++)
        follow_input(in, &prologue->inputs[i]);
    follow_ops(in, prologue->ops, prologue->op_count);
}

/* A parameter of a scalar's size is one field already. */
static signature_field refine_whole(signature_field field, const word_uses *word) {
    bool is_float =
        word->type && word->type->kind == ELEMENT_FLOAT && word->type->size == field.size;
    if (field.is_declared)
        return field;
    if (field.is_pointer && word->pointee)
        field.type = word->pointee;
    else if (is_float)
        field = (signature_field){field.parameter, 0, field.size, true, .type = word->type};
    return field;
}

static void add_members(const inference *in, uint32_t index, const emu_parameter *parameter) {
    signature *s = in->signature;
    for (uint64_t at = -parameter->offset % WORD; at + WORD <= parameter->size;) {
        const word_uses *word = &in->words[(parameter->offset + at) / WORD];
        const element_type *type = word->pointee ? word->pointee : word->type;
        uint32_t size = word->pointee ? POINTER : type ? type->size : 0;
        if (size && at + size <= parameter->size)
            s->fields[s->field_count++] =
                (signature_field){index, at, size, false, word->pointee != NULL, type};
        at += max_u64(size, WORD);
    }
}

bool refine_cubin_signature(arena *a, const emu_kernel_info *kernel, const emu_program *program,
                            signature *s) {
    const signature declared = *s;
    inference in = {s, .word_count = kernel->parameter_bytes / WORD + 2};
    in.words = arena_alloc(a, in.word_count, sizeof *in.words);
    s->fields = arena_alloc(a, in.word_count + declared.field_count, sizeof *s->fields);
    in.registers = calloc((program->common_bytes + program->warp_bytes) / WORD + 1, sizeof(origin));
    s->field_count = 0;
    bool has_memory = in.words && s->fields && in.registers;
    if (has_memory) {
        follow_prologue(&in, &program->per_launch);
        follow_prologue(&in, &program->per_block);
        follow_ops(&in, program->ops, program->op_count);
    }
    for (uint32_t i = 0; has_memory && i < kernel->parameter_count; i++) {
        const signature_field *whole = signature_whole(&declared, i);
        if (whole)
            s->fields[s->field_count++] =
                refine_whole(*whole, &in.words[kernel->parameters[i].offset / WORD]);
        else
            add_members(&in, i, &kernel->parameters[i]);
    }
    free(in.registers);
    return has_memory;
}
