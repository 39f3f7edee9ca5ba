/* Shared memory has no atomic addition of floats or of 64 bits. So ptxas makes a loop that loads a
 * value, adds to it, and stores the sum if the value is still there. With all of a block's threads
 * on one address, that takes a lap for each of them.
 *
 * Where nothing else happens between those three steps, this runs them as one atomic addition. A
 * GPU may schedule them so too. The race checker then also sees what the source asked for. */
#include "emulator/sass/lowering.h"

enum { MAX_OPS = 16 }; /* between the load and the store */

typedef struct {
    emu_op ops[MAX_OPS]; /* the load, and those after it that depend on it */
    size_t places[MAX_OPS], count;
} dependents;

static const emu_op *writer_of(const dependents *found, emu_reg value) {
    for (size_t i = 0; i < found->count; i++)
        for (unsigned k = 0; k < found->ops[i].dst_count; k++)
            if (found->ops[i].dst[k].offset == value.offset)
                return &found->ops[i];
    return NULL;
}

/* Works from the block's latest effect, which must be a load. False if its dependents cannot move.
 */
static bool find_dependents(const emu_builder *builder, dependents *found) {
    const emu_op *ops = builder->ops.items;
    size_t end = builder->ops.count, first = end;
    size_t limit = builder->blocks.items[builder->blocks.count - 1].first_op;
    while (first > limit && !ops[first - 1].flags)
        first--;
    if (first-- == limit || end - first > MAX_OPS || ops[first].flags != (EMU_ACCESS | EMU_EFFECT))
        return false;
    for (size_t i = first; i < end; i++) {
        bool depends = i == first;
        for (unsigned k = 0; k < ops[i].src_count; k++)
            depends |= writer_of(found, ops[i].src[k]) != NULL;
        for (unsigned k = 0; k < ops[i].dst_count; k++) {
            const emu_value *result = emu_value_of(builder, ops[i].dst[k]);
            if (!result->is_written_once && !result->is_scratch)
                return false;
        }
        if (depends) {
            found->places[found->count] = i;
            found->ops[found->count++] = ops[i];
        }
    }
    return true;
}

/* Whether a value is all that the load gave. */
static bool is_loaded(const dependents *found, emu_reg value) {
    const emu_op *load = found->ops, *writer = writer_of(found, value);
    const emu_memory_op *access = emu_memory_of(load);
    if (!writer || access->kind != EMU_ACCESS_READ || access->space != EMU_SPACE_SHARED ||
        access->size != value.width)
        return false;
    return writer == load ? load->dst_count == 1
                          : writer->id == EMU_OP_JOIN_HALVES && load->dst_count == 2 &&
                                writer->src[0].offset == load->dst[0].offset &&
                                writer->src[1].offset == load->dst[1].offset;
}

/* The type of the atomic that adds as the operation does, or none. */
static emu_type type_of_sum(const emu_op *op) {
    switch (op->id) {
    case EMU_OP_ADD_64: return EMU_TYPE_U64;
    case EMU_OP_ADD_F32_PLAIN: return EMU_TYPE_F32;
    case EMU_OP_ADD_F64_PLAIN: return EMU_TYPE_F64;
    case EMU_OP_ADD_F16_PLAIN: return EMU_TYPE_F16X2;
    case EMU_OP_ADD_BF16_PLAIN: return EMU_TYPE_BF16X2;
    default: return EMU_TYPE_NONE;
    }
}

static emu_reg low_word(emu_builder *builder, emu_reg value) {
    return value.width == EMU_WIDE ? emu_prepare(builder, (emu_op){EMU_OP_LOW_HALF}, &value, 1)
                                   : value;
}

static emu_reg add_words(emu_builder *builder, emu_reg a, emu_reg b) {
    return emu_prepare(builder, (emu_op){EMU_OP_ADD_32}, EMU_OPERANDS(a, b));
}

/* The address of an access in its window. */
static emu_reg offset_of(emu_builder *builder, const emu_op *op) {
    const emu_memory_op *access = emu_memory_of(op);
    emu_reg rest =
        add_words(builder, low_word(builder, op->src[EMU_BASE]),
                  emu_constant(builder, EMU_NARROW,
                               op->constant + ((uint64_t)access->bias << access->shift)));
    return emu_prepare(builder, (emu_op){EMU_OP_MULTIPLY_ADD_32},
                       EMU_OPERANDS(low_word(builder, op->src[EMU_POINTER]),
                                    emu_constant(builder, EMU_NARROW, 1u << access->shift), rest));
}

bool sass_add_in_place_of_swap(sass_lowering *lowering, emu_memory_op access, emu_address address,
                               const emu_reg *values, emu_reg has_stored) {
    emu_builder *builder = lowering->builder;
    dependents found = {0};
    if (builder->guard_flags || builder->rejection || address.space != EMU_SPACE_SHARED ||
        !find_dependents(builder, &found) || !is_loaded(&found, values[0]))
        return false;
    const emu_op *load = found.ops, *sum = writer_of(&found, values[1]);
    access.operation = EMU_ATOMIC_ADD;
    access.type = sum ? type_of_sum(sum) : EMU_TYPE_NONE;
    if (!access.type || writer_of(&found, emu_reg_of(builder, address.sum.index)))
        return false;
    bool is_old_first = sum->src[0].offset == values[0].offset;
    emu_reg addend = sum->src[is_old_first];
    /* Of two doubles that are NaNs, the atomic keeps the one that a second source would be. */
    if (sum->src[!is_old_first].offset != values[0].offset || writer_of(&found, addend) ||
        (access.type == EMU_TYPE_F64 && is_old_first &&
         !emu_value_of(builder, addend)->is_constant))
        return false;

    for (size_t i = 0; i < found.count; i++)
        builder->ops.items[found.places[i]] = (emu_op){.location = found.ops[i].location};
    emu_reg old = load->dst_count == 1 ? load->dst[0] : emu_temporary(builder, EMU_WIDE);
    emu_emit_access(builder, access, address, &old, 1, &addend, 1);
    emu_op update = builder->ops.items[builder->ops.count - 1];
    if (load->dst_count > 1)
        emu_split(builder, load->dst[0], load->dst[1], old);
    for (size_t i = 1; i < found.count; i++)
        emu_check_memory(builder, array_push(&builder->ops, found.ops[i]));
    /* ptxas may spell the two addresses differently. If they do differ, the loop never ends. */
    if (!builder->is_out_of_memory)
        emu_emit_step(builder, (emu_step){EMU_OP_EQUAL_32, has_stored, offset_of(builder, load),
                                          offset_of(builder, &update)});
    return true;
}
