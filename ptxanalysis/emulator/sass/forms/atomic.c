/* Atomics and reductions in memory. What they compute is in core/atomics.c. */
#include "emulator/sass/lowering.h"

enum { MAX_VALUES = 4 }; /* the parts of a vector, or of a swap's two operands */

/* An instruction has its results first, in either order, then the address, and then its values. */
typedef struct {
    int predicate, result; /* -1 if absent, or if nothing keeps it */
    unsigned address;
} atomic_operands;

static atomic_operands find_operands(const sass_lowering *lowering) {
    atomic_operands found = {-1, -1, 0};
    for (; sass_operand_at(lowering, found.address)->kind != SASS_OPERAND_ADDRESS; found.address++)
        if (sass_is_kept(lowering, found.address))
            *(sass_is_predicate(sass_operand_at(lowering, found.address)->registers[0])
                  ? &found.predicate
                  : &found.result) = (int)found.address;
    return found;
}

static emu_type take_type(sass_lowering *lowering) {
    if (sass_takes(lowering, "F32 F32x2 F32x4")) {
        if (!sass_takes(lowering, "FTZ"))
            emu_reject(lowering->builder, "subnormals that are not flushed");
        return EMU_TYPE_F32;
    }
    if (sass_takes(lowering, "F16x2 F16x4 F16x8"))
        return EMU_TYPE_F16X2;
    if (sass_takes(lowering, "BF16x2 BF16x4 BF16x8"))
        return EMU_TYPE_BF16X2;
    static const emu_type types[] = {EMU_TYPE_U32, EMU_TYPE_S32, EMU_TYPE_U64,
                                     EMU_TYPE_S64, EMU_TYPE_F64, EMU_TYPE_B64};
    return types[sass_takes_one(lowering, "32 S32 64 S64 F64 128", 0)];
}

/* 128 bits are two parts of B64. */
static bool is_defined(const emu_memory_op *access) {
    emu_atomic_operation operation = access->operation;
    switch (access->type) {
    case EMU_TYPE_B64: return operation >= EMU_ATOMIC_SWAP;
    case EMU_TYPE_F32:
    case EMU_TYPE_F64: return operation == EMU_ATOMIC_ADD;
    case EMU_TYPE_F16X2:
    case EMU_TYPE_BF16X2:
        return operation == EMU_ATOMIC_ADD || operation == EMU_ATOMIC_MIN ||
               operation == EMU_ATOMIC_MAX;
    default: return access->parts == 1;
    }
}

/* The row's argument is the operation, unless a modifier names one. */
static emu_memory_op describe_atomic(sass_lowering *lowering) {
    emu_memory_op access = {.kind = EMU_ACCESS_ATOMIC, .order = EMU_ORDER_RELAXED};
    access.type = take_type(lowering);
    access.parts = (uint8_t)(8 * lowering->instruction->access_bytes / emu_type_bits(access.type));
    access.operation = sass_takes_one(lowering, "ADD AND OR XOR MIN MAX INC DEC EXCH CAS",
                                      (int)lowering->form->argument);
    sass_take_order(lowering, &access);
    if (!is_defined(&access))
        emu_reject(lowering->builder, "an operation that its type does not have");
    lowering->builder->program->needs_one_thread |= access.type == EMU_TYPE_B64;
    return access;
}

static size_t read_values(sass_lowering *lowering, const emu_memory_op *access, unsigned first,
                          emu_reg *values) {
    bool is_wide = emu_width_of(access->type) == EMU_WIDE;
    size_t count = 0;
    for (unsigned operand = first; operand < lowering->instruction->operand_count; operand++)
        for (unsigned i = 0; i < access->parts && count < MAX_VALUES; i++)
            values[count++] = is_wide ? sass_wide_source(lowering, operand, 2 * i)
                                      : sass_source_word(lowering, operand, i);
    return count;
}

/* The predicate says whether the instruction did its work. If not, the code that follows has other
 * ways: a plain update for local memory, and for shared memory a loop of swaps. That loop is left
 * out here, since any atomic can go straight to shared memory. */
static void report_success(sass_lowering *lowering, atomic_operands operands) {
    emu_builder *builder = lowering->builder;
    if (operands.predicate < 0)
        return;
    emu_reg succeeds = emu_constant(builder, EMU_PREDICATE, true);
    if (sass_space_of(lowering) == EMU_SPACE_GENERIC) {
        emu_reg is_local = emu_prepare(
            builder, (emu_op){EMU_OP_IS_IN_WINDOW, .constant = EMU_LOCAL_WINDOW},
            EMU_OPERANDS(sass_generic_address(lowering, operands.address, EMU_SPACE_GENERIC)));
        succeeds = emu_prepare(builder, (emu_op){EMU_OP_NOT_PREDICATE}, &is_local, 1);
    }
    emu_emit_move(builder, sass_result(lowering, (unsigned)operands.predicate), succeeds);
    sass_narrow_guard(lowering, succeeds);
}

static void emit_update(sass_lowering *lowering, emu_memory_op access, atomic_operands operands,
                        const emu_reg *values, size_t value_count) {
    emu_address address = sass_address_of(lowering, operands.address, sass_space_of(lowering));
    report_success(lowering, operands);
    bool is_wide = emu_width_of(access.type) == EMU_WIDE;
    unsigned count = operands.result < 0 ? 0 : access.parts, result = (unsigned)operands.result;
    emu_reg results[MAX_VALUES];
    for (unsigned i = 0; i < count; i++)
        results[i] = is_wide ? sass_new_wide(lowering) : sass_result_word(lowering, result, i);
    emu_emit_access(lowering->builder, access, address, results, count, values, value_count);
    for (unsigned i = 0; is_wide && i < count; i++)
        sass_set_wide(lowering, result, 2 * i, results[i]);
}

/* CAST compares and stores. It gives back whether it stored, in place of the old value. */
static void emit_store_if_equal(sass_lowering *lowering, emu_memory_op access,
                                atomic_operands operands, const emu_reg *values) {
    emu_builder *builder = lowering->builder;
    emu_space space = sass_space_of(lowering);
    if (access.parts > 1 || (operands.predicate >= 0 && space != EMU_SPACE_SHARED))
        emu_reject(builder, "results that are not known");
    emu_address address = sass_address_of(lowering, operands.address, space);
    emu_reg has_stored = operands.predicate < 0
                             ? emu_temporary(builder, EMU_PREDICATE)
                             : sass_result(lowering, (unsigned)operands.predicate);
    if (!sass_takes(lowering, "SPIN") ||
        !sass_add_in_place_of_swap(lowering, access, address, values, has_stored)) {
        emu_reg old = emu_temporary(builder, values[0].width);
        emu_emit_access(builder, access, address, &old, 1, values, 2);
        emu_emit_comparison(builder, EMU_IF_EQUAL, access.type, has_stored, old, values[0]);
    }
    if (operands.result < 0)
        return;
    unsigned result = (unsigned)operands.result;
    emu_reg zero = emu_constant(builder, EMU_NARROW, 0);
    sass_emit(lowering, result, (emu_op){EMU_OP_SELECT_32},
              EMU_OPERANDS(emu_constant(builder, EMU_NARROW, 1), zero, has_stored));
    if (sass_operand_at(lowering, result)->registers[0].count > 1)
        emu_emit_move(builder, sass_result_word(lowering, result, 1), zero);
}

static void lower_atomic(sass_lowering *lowering) {
    atomic_operands operands = find_operands(lowering);
    emu_memory_op access = describe_atomic(lowering);
    emu_reg values[MAX_VALUES] = {0};
    size_t count = read_values(lowering, &access, operands.address + 1, values);
    if (sass_takes(lowering, "CAST"))
        emit_store_if_equal(lowering, access, operands, values);
    else
        emit_update(lowering, access, operands, values, count);
}

/* POPC.INC adds the number of lanes that name an address, which is one for each of them. */
static void lower_count_lanes(sass_lowering *lowering) {
    atomic_operands operands = find_operands(lowering);
    sass_takes(lowering, "INC");
    if (operands.result >= 0)
        emu_reject(lowering->builder, "a result");
    emit_update(lowering, describe_atomic(lowering), operands,
                EMU_OPERANDS(emu_constant(lowering->builder, EMU_NARROW, 1)));
}

SASS_FAMILY(atomic) = {
    {"atomic", lower_atomic, "RN"},
    {"reduce", lower_atomic, "RN"},
    {"compare_and_swap", lower_atomic, NULL, EMU_ATOMIC_SWAP_IF_EQUAL},
    {"count_lanes", lower_count_lanes, "POPC", EMU_ATOMIC_ADD},
    {0},
};
