/* Lowering loads and stores, in every state space. */
#include "emulator/ptx/lowering.h"

enum { MAX_PARTS = 8 };

void emu_decode_order(const emu_lowering *lowering, emu_memory_op *access) {
    static const struct {
        const char *modifier;
        emu_order order;
    } orders[] = {{"volatile", EMU_ORDER_VOLATILE},
                  {"relaxed", EMU_ORDER_RELAXED},
                  {"acquire", EMU_ORDER_ACQUIRE},
                  {"release", EMU_ORDER_RELEASE},
                  {"acq_rel", EMU_ORDER_ACQUIRE_RELEASE}};
    const ptx_opcode *opcode = &lowering->match->opcode;
    access->scope = EMU_SCOPE_DEVICE;
    for (uint32_t i = 0; i < opcode->modifier_count; i++) {
        const char *word = opcode->modifiers[i];
        for (size_t k = 0; k < COUNT_OF(orders); k++)
            if (strcmp(word, orders[k].modifier) == 0)
                access->order = orders[k].order;
        if (strcmp(word, "cta") == 0 || strcmp(word, "cluster") == 0)
            access->scope = EMU_SCOPE_BLOCK;
        if (strcmp(word, "sys") == 0 || strcmp(word, "volatile") == 0)
            access->scope = EMU_SCOPE_SYSTEM;
        access->is_uncached |= strcmp(word, "cg") == 0 || strcmp(word, "cv") == 0;
    }
}

/* EMU_SHAPE_COUNT if there is no fast handler for it. */
static emu_shape shape_of(const emu_memory_op *access) {
    bool is_signed = emu_type_is_signed(access->type);
    switch (access->size / access->parts * 10 + access->parts) {
    case 11: return is_signed ? EMU_SHAPE_S8 : EMU_SHAPE_U8;
    case 21: return is_signed ? EMU_SHAPE_S16 : EMU_SHAPE_U16;
    case 41: return EMU_SHAPE_WORD;
    case 42: return EMU_SHAPE_2_WORDS;
    case 44: return EMU_SHAPE_4_WORDS;
    case 81: return EMU_SHAPE_WIDE;
    case 82: return EMU_SHAPE_2_WIDE;
    default: return EMU_SHAPE_COUNT;
    }
}

static emu_handler *handler_for(const emu_memory_op *access, emu_simd simd) {
    if (access->kind == EMU_ACCESS_ATOMIC)
        return access->space == PTX_SPACE_LOCAL ? NULL : EMU_HANDLERS(emu_atomics, simd)[0];
    if (access->shape == EMU_SHAPE_COUNT || access->order >= EMU_ORDER_ACQUIRE)
        return NULL;
    bool is_read = access->kind == EMU_ACCESS_READ;
    if (access->space == PTX_SPACE_LOCAL)
        return (is_read ? EMU_HANDLERS(emu_local_loads, simd)
                        : EMU_HANDLERS(emu_local_stores, simd))[access->shape];
    return (is_read ? EMU_HANDLERS(emu_loads, simd)
                    : EMU_HANDLERS(emu_stores, simd))[access->shape];
}

emu_op *emu_emit_access(emu_lowering *lowering, emu_memory_op access, emu_address address,
                        const emu_reg *dst, size_t dst_count, const emu_reg *values,
                        size_t value_count) {
    access.size = emu_type_bits(access.type) / 8 * access.parts;
    access.shape = shape_of(&access);
    access.space = address.space;
    access.window = emu_window_of(address.space);
    access.is_fixed = !(emu_value_of(lowering, address.pointer)->level & EMU_BY_BLOCK);
    access.has_one_value =
        value_count && emu_value_of(lowering, emu_original(lowering, values[0]))->is_uniform;
    access.shift = address.shift;
    access.bias = address.bias;
    access.is_signed = address.is_signed || access.window;
    emu_memory_op *kept = emu_lowering_alloc(lowering, sizeof *kept);
    if (kept)
        *kept = access;
    emu_reg sources[EMU_FIRST_VALUE + MAX_PARTS] = {address.pointer, address.base};
    for (size_t i = 0; i < value_count; i++)
        sources[EMU_FIRST_VALUE + i] = values[i];
    emu_op op = {.run = handler_for(&access, lowering->simd),
                 .warp = emu_access_lanes,
                 .role = EMU_ROLE_MEMORY,
                 .flags = EMU_EFFECT,
                 .constant = address.displacement,
                 .data = kept};
    return emu_emit_core(lowering, op, dst, dst_count, sources, EMU_FIRST_VALUE + value_count);
}

/* What an instruction moves for each lane. */
typedef struct {
    emu_type type; /* a 128-bit value counts as two of 64 bits */
    unsigned bits;
    size_t count;
    emu_reg regs[MAX_PARTS];
} elements;

size_t emu_vector_length(const emu_lowering *lowering) {
    const ptx_opcode *opcode = &lowering->match->opcode;
    for (uint32_t i = 0; i < opcode->modifier_count; i++)
        if (opcode->modifiers[i][0] == 'v' && strlen(opcode->modifiers[i]) == 2)
            return (size_t)(opcode->modifiers[i][1] - '0');
    return 1;
}

static bool find_elements(emu_lowering *lowering, const ptx_operand *operand, bool is_load,
                          elements *out) {
    emu_type type = emu_prototype(lowering)->type[0];
    size_t expected = emu_vector_length(lowering) * (type == EMU_TYPE_B128 ? 2 : 1);
    out->type = type == EMU_TYPE_B128 ? EMU_TYPE_B64 : type;
    out->bits = emu_type_bits(out->type);
    /* A load extends a small value to 32 bits itself. */
    emu_type in_register = out->type;
    if (out->bits < 32)
        in_register = emu_type_is_signed(type) ? EMU_TYPE_S32 : EMU_TYPE_U32;
    out->count = (is_load ? emu_destinations : emu_sources)(lowering, operand, in_register,
                                                            out->regs, MAX_PARTS);
    if (out->count != expected)
        emu_reject(lowering, "a vector of %zu elements", out->count);
    return out->count == expected;
}

/* Small elements of a vector travel packed in words, or in one half of a word. */
static emu_memory_op describe(const emu_lowering *lowering, emu_access_kind kind,
                              const elements *e) {
    emu_memory_op access = {.kind = kind, .type = e->type, .parts = (uint8_t)e->count};
    size_t total_bits = e->count * e->bits;
    if (e->bits < 32 && e->count > 1) {
        access.type = total_bits < 32 ? EMU_TYPE_B16 : EMU_TYPE_B32;
        access.parts = (uint8_t)(total_bits / emu_type_bits(access.type));
    }
    emu_decode_order(lowering, &access);
    access.is_uncached &= kind == EMU_ACCESS_READ;
    return access;
}

/* The .param variable that an address names, if it does so with a fixed offset. */
static const ptx_variable *named_parameter(const ptx_operand *address, uint64_t *offset) {
    if (address->kind != PTX_OPERAND_ADDRESS || address->count != 1)
        return NULL;
    const ptx_operand *base = address->elements;
    if (base->kind != PTX_OPERAND_VARIABLE || base->variable->space != PTX_SPACE_PARAM)
        return NULL;
    *offset = (uint64_t)address->offset + (uint64_t)base->offset;
    return base->variable;
}

/* The address of a function's parameter is one in local memory. */
static ptx_space space_of(const emu_lowering *lowering) {
    ptx_space space = emu_named_space(lowering);
    bool is_kernel_parameter = lowering->function.syntax->is_kernel ||
                               ptx_has_modifier(&lowering->match->opcode, "param::entry");
    return space == PTX_SPACE_PARAM && !is_kernel_parameter ? PTX_SPACE_LOCAL : space;
}

static void lower_load(emu_lowering *lowering, const ptx_instruction *instruction) {
    elements e;
    if (!emu_expect_operands(lowering, 2, 3) ||
        !find_elements(lowering, &instruction->operands[0], true, &e))
        return;
    uint64_t offset;
    const ptx_variable *parameter = named_parameter(&instruction->operands[1], &offset);
    if (parameter) {
        for (size_t i = 0; i < e.count; i++)
            emu_read_parameter(lowering, parameter, offset + i * e.bits / 8, e.type, e.regs[i]);
        return;
    }
    emu_address address = emu_address_of(lowering, &instruction->operands[1], space_of(lowering));
    emu_memory_op access = describe(lowering, EMU_ACCESS_READ, &e);
    if (access.parts == e.count) {
        emu_emit_access(lowering, access, address, e.regs, e.count, NULL, 0);
        emu_value_of(lowering, e.regs[0])->is_zero_extended =
            e.bits < 32 && !emu_type_is_signed(e.type) && !lowering->guard_flags;
        return;
    }
    emu_reg words[MAX_PARTS];
    for (size_t i = 0; i < access.parts; i++)
        words[i] = emu_temporary(lowering, EMU_NARROW);
    emu_emit_access(lowering, access, address, words, access.parts, NULL, 0);
    for (unsigned i = 0; i < e.count; i++)
        emu_unpack_field(lowering, e.regs[i], words[i * e.bits / 32], i * e.bits % 32, e.type);
}

static void lower_store(emu_lowering *lowering, const ptx_instruction *instruction) {
    elements e;
    if (!emu_expect_operands(lowering, 2, 3) ||
        !find_elements(lowering, &instruction->operands[1], false, &e))
        return;
    uint64_t offset;
    const ptx_variable *parameter = named_parameter(&instruction->operands[0], &offset);
    if (parameter) {
        for (size_t i = 0; i < e.count; i++)
            emu_write_parameter(lowering, parameter, offset + i * e.bits / 8, e.type, e.regs[i]);
        return;
    }
    emu_address address = emu_address_of(lowering, &instruction->operands[0], space_of(lowering));
    emu_memory_op access = describe(lowering, EMU_ACCESS_WRITE, &e);
    size_t per_part = e.count / access.parts;
    for (size_t i = 0; i < access.parts; i++)
        e.regs[i] = emu_pack_word(lowering, e.regs + i * per_part, per_part, e.bits);
    emu_emit_access(lowering, access, address, NULL, 0, e.regs, access.parts);
}

#define SCOPES "[.cta|.cluster|.gpu|.sys]"
#define SHARED ".shared|.shared::cta|.shared::cluster"
#define EVICTION                                                                                 \
    "[.L1::evict_normal|.L1::evict_unchanged|.L1::evict_first|.L1::evict_last|.L1::no_allocate]" \
    "[.L2::evict_normal|.L2::evict_first|.L2::evict_last][.L2::cache_hint]"
#define ELEMENTS \
    "[.v2|.v4|.v8](.b8|.b16|.b32|.b64|.b128|.u8|.u16|.u32|.u64|.s8|.s16|.s32|.s64|.f32|.f64)"

static const emu_form forms[] = {
    {"ld[.weak|.volatile|.relaxed|.acquire][.mmio]" SCOPES "[.global|" SHARED
     "|.local|.const|.param|.param::entry|.param::func][.ca|.cg|.cs|.lu|.cv][.nc]" EVICTION
     "[.L2::64B|.L2::128B|.L2::256B]" ELEMENTS,
     .lower = lower_load},
    {"ldu[.global]" ELEMENTS, .lower = lower_load},
    {"st[.weak|.volatile|.relaxed|.release][.mmio]" SCOPES "[.global|" SHARED
     "|.local|.param|.param::func][.wb|.cg|.cs|.wt]" EVICTION ELEMENTS,
     .lower = lower_store},
    /* Hints to caches, which change no result. */
    {"prefetch[.global|.local|.const|.param]"
     "(.L1|.L2|.L2::evict_last|.L2::evict_normal|.tensormap)",
     .lower = emu_lower_nothing},
    {"prefetchu.L1", .lower = emu_lower_nothing},
    {"applypriority[.global].L2::evict_normal", .lower = emu_lower_nothing},
    {"discard[.global].L2", .lower = emu_lower_nothing},
};

EMU_FAMILY(load_store, "Loads and stores", forms);
