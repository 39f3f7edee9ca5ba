/* Moves, packing and unpacking, and conversions between state spaces. */
#include "emulator/ptx/lowering.h"

enum { MAX_PARTS = 8 };

static emu_type bits_type(unsigned bits) {
    return bits == 8    ? EMU_TYPE_B8
           : bits == 16 ? EMU_TYPE_B16
           : bits == 32 ? EMU_TYPE_B32
                        : EMU_TYPE_B64;
}

/* The bits of each element of a vector that packs into the instruction's type, or 0. */
static unsigned element_bits(emu_lowering *lowering, const ptx_operand *vector) {
    unsigned bits = emu_type_bits(emu_prototype(lowering)->type[0]) / vector->count;
    if ((vector->count == 2 || vector->count == 4) && bits >= 8)
        return bits;
    emu_reject(lowering, "a vector of %u elements", vector->count);
    return 0;
}

/* Packs parts of `bits` bits into one value of `total` bits. */
static void pack(emu_lowering *lowering, emu_reg to, unsigned total, const emu_reg *parts,
                 unsigned bits) {
    size_t per_word = (total < 32 ? total : 32) / bits;
    if (bits == total)
        emu_emit_move(lowering, to, parts[0]);
    else if (total == 32 && bits == 16)
        emu_emit_step(lowering,
                      (emu_step){EMU_INSERT_FIELD, to, parts[0], parts[1], emu_field(16, 16)});
    else if (total <= 32)
        emu_emit_move(lowering, to, emu_pack_word(lowering, parts, per_word, bits));
    else
        emu_emit_step(lowering,
                      (emu_step){EMU_JOIN_HALVES, to,
                                 emu_pack_word(lowering, parts, per_word, bits),
                                 emu_pack_word(lowering, parts + per_word, per_word, bits)});
}

static void unpack(emu_lowering *lowering, const emu_reg *parts, unsigned bits, emu_reg from,
                   unsigned total) {
    for (unsigned position = 0; position < total; position += bits, parts++) {
        emu_primitive half = position < 32 ? EMU_LOW_HALF : EMU_HIGH_HALF;
        if (bits == 32) {
            emu_emit_step(lowering, (emu_step){half, *parts, from});
            continue;
        }
        emu_reg word =
            total > 32 && bits < 32 ? emu_emit_step(lowering, (emu_step){half, .a = from}) : from;
        if (position % 32 == 0)
            emu_emit_move(lowering, *parts, word);
        else
            emu_unpack_field(lowering, *parts, word, position % 32, bits_type(bits));
    }
}

/* The sources are copied first, in case the destinations are the same registers in another order.
 */
static void move_all(emu_lowering *lowering, const emu_reg *to, emu_reg *from, size_t count) {
    for (size_t i = 1; i < count; i++) {
        emu_reg copy = emu_temporary(lowering, from[i].width);
        emu_emit_move(lowering, copy, from[i]);
        from[i] = copy;
    }
    for (size_t i = 0; i < count; i++)
        emu_emit_move(lowering, to[i], from[i]);
}

static bool is_packed_vector(const ptx_operand *operand) {
    return operand->kind == PTX_OPERAND_VECTOR && operand->count > 1;
}

static void lower_move(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!emu_expect_operands(lowering, 2, 2))
        return;
    const ptx_operand *target = &instruction->operands[0], *source = &instruction->operands[1];
    emu_type type = emu_prototype(lowering)->type[0];
    bool is_vector = emu_prototype(lowering)->choice[0] != 0;
    bool packs = !is_vector && is_packed_vector(source),
         unpacks = !is_vector && is_packed_vector(target);
    unsigned bits =
        packs || unpacks ? element_bits(lowering, packs ? source : target) : emu_type_bits(type);
    if (!bits)
        return;
    /* A 128-bit value is two of 64 bits. */
    unsigned whole_bits = (unsigned)min_u64(emu_type_bits(type), 64);
    emu_reg to[MAX_PARTS], from[MAX_PARTS];
    size_t from_count =
        emu_sources(lowering, source, packs ? bits_type(bits) : type, from, MAX_PARTS);
    size_t to_count =
        emu_destinations(lowering, target, unpacks ? bits_type(bits) : type, to, MAX_PARTS);
    size_t ratio = packs || unpacks ? whole_bits / bits : 1;
    if (from_count * (unpacks ? ratio : 1) != to_count * (packs ? ratio : 1) || (packs && unpacks))
        emu_reject(lowering, "operands of different sizes");
    else if (packs)
        for (size_t i = 0; i < to_count; i++)
            pack(lowering, to[i], whole_bits, from + i * ratio, bits);
    else if (unpacks)
        for (size_t i = 0; i < from_count; i++)
            unpack(lowering, to + i * ratio, bits, from[i], whole_bits);
    else
        move_all(lowering, to, from, to_count);
}

/* Addresses */

static void lower_to_generic(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!emu_expect_operands(lowering, 2, 2))
        return;
    const ptx_operand *source = &instruction->operands[1];
    ptx_space space = emu_named_space(lowering);
    if (space == PTX_SPACE_PARAM && !lowering->function.syntax->is_kernel)
        space = PTX_SPACE_LOCAL;
    emu_reg to = emu_destination(lowering, &instruction->operands[0], EMU_TYPE_U64);
    if (source->kind == PTX_OPERAND_VARIABLE || space == PTX_SPACE_GLOBAL) {
        emu_emit_move(lowering, to, emu_generic_address(lowering, source, space));
        return;
    }
    emu_emit_step(lowering, (emu_step){EMU_ADD_WIDE, to, emu_source(lowering, source, EMU_TYPE_U64),
                                       emu_constant(lowering, EMU_WIDE, emu_window_of(space))});
}

static void lower_from_generic(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!emu_expect_operands(lowering, 2, 2))
        return;
    uint64_t window = emu_window_of(emu_named_space(lowering));
    emu_reg from = emu_source(lowering, &instruction->operands[1], EMU_TYPE_U64);
    emu_reg to = emu_destination(lowering, &instruction->operands[0], EMU_TYPE_U64);
    if (window)
        emu_emit_step(lowering, (emu_step){EMU_ADD_WIDE, to, from,
                                           emu_constant(lowering, EMU_WIDE, 0 - window)});
    else
        emu_emit_move(lowering, to, from);
}

static void lower_is_in_space(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!emu_expect_operands(lowering, 2, 2))
        return;
    emu_reg address = emu_source(lowering, &instruction->operands[1], EMU_TYPE_U64);
    emu_reg to = emu_destination(lowering, &instruction->operands[0], EMU_TYPE_PRED);
    emu_emit_step(lowering, (emu_step){EMU_IS_IN_WINDOW, to, address,
                                       .constant = emu_window_of(emu_named_space(lowering))});
}

/* Every block is a cluster of its own: its rank is 0, and it can map only its own memory. */
static void lower_map_to_block(emu_lowering *lowering, const ptx_instruction *instruction) {
    emu_type type = emu_prototype(lowering)->type[0];
    if (emu_expect_operands(lowering, 3, 3))
        emu_emit_move(lowering, emu_destination(lowering, &instruction->operands[0], type),
                      emu_source(lowering, &instruction->operands[1], type));
}

static void lower_zero(emu_lowering *lowering, const ptx_instruction *instruction) {
    emu_type type = emu_prototype(lowering)->constant;
    if (emu_expect_operands(lowering, 1, 4))
        emu_emit_move(lowering, emu_destination(lowering, &instruction->operands[0], type),
                      emu_constant(lowering, emu_width_of(type), 0));
}

#define SPACES "(.global|.shared|.shared::cta|.shared::cluster|.local|.const|.param|.param::entry)"

static const emu_form forms[] = {
    {"mov[.v2|.v4](.pred|.b8|.b16|.b32|.b64|.b128|.u16|.u32|.u64|.s16|.s32|.s64|.f32|.f64)",
     .lower = lower_move},
    {"cvta" SPACES ".u64", .lower = lower_to_generic},
    {"cvta.to" SPACES ".u64", .lower = lower_from_generic},
    {"isspacep" SPACES, .lower = lower_is_in_space},
    {"mapa[.shared::cluster](.u32|.u64)", .lower = lower_map_to_block},
    {"getctarank[.shared::cluster](.u32|.u64)", .lower = lower_zero, .constant = EMU_TYPE_U32},
    /* A cache policy is only a hint, and there is no cache. */
    {"createpolicy(.fractional|.range|.cvt)[.global][.L2]"
     "[.L2::evict_last|.L2::evict_normal|.L2::evict_first|.L2::evict_unchanged]"
     "[.L2::evict_first|.L2::evict_unchanged].b64",
     .lower = lower_zero, .constant = EMU_TYPE_B64},
};

EMU_FAMILY(move, "Moves and addresses", forms);
