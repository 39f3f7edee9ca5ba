/* What the lanes of a warp do together: shuffles, votes, matches and reductions.
 *
 * These instructions have no member mask, and act on the lanes that are there. After a WARPSYNC
 * that is .COLLECTIVE or .EXCLUSIVE, they take its mask. */
#include "emulator/sass/lowering.h"

enum { MAX_SOURCES = 4 };
enum { EXCHANGES = 1 }; /* as a row's argument: the lanes learn from each other, as in PTX */

/* A shuffle needs no mask where its lanes are together, but ptxas keeps the mask in a register for
 * tools to check. Observers are told of an exchange only if it has members. */
static emu_reg members_of(sass_lowering *lowering, emu_op_id id) {
    if (lowering->collective_mask.offset != EMU_NO_VALUE)
        return lowering->collective_mask;
    if (lowering->exclusive_mask.offset != EMU_NO_VALUE || id == EMU_OP_BROADCAST)
        return lowering->exclusive_mask;
    uint32_t mask;
    if (id == EMU_OP_SHUFFLE && sass_find_warp_sync(lowering, lowering->instruction->pc, &mask) &&
        mask != FLOW_NONE)
        return sass_value_of(lowering, mask, SASS_READ);
    if (lowering->builder->program->describes_accesses)
        return emu_compute(lowering->builder, (emu_op){EMU_OP_ACTIVE_MASK}, NULL, 0);
    return (emu_reg){0};
}

static void emit_collective(sass_lowering *lowering, emu_op op, const emu_reg *results,
                            size_t result_count, const emu_reg *sources, size_t source_count) {
    emu_reg all[MAX_SOURCES];
    memcpy(all, sources, source_count * sizeof *sources);
    emu_reg members = members_of(lowering, op.id);
    if (members.offset != EMU_NO_VALUE) {
        op.flags |= EMU_MEMBERS;
        all[source_count++] = members;
    }
    emu_emit(lowering->builder, op, results, result_count, all, source_count);
}

/* Uniform results. Each lane has its own copy of a uniform register. So a result must reach all the
 * active lanes, even if the guard holds for only some. */

/* Returns the guard, which no longer applies to the rest of the instruction. */
static emu_reg lift_guard(emu_builder *builder) {
    emu_reg guard = builder->guard;
    uint32_t flags = builder->guard_flags;
    builder->guard_flags = 0;
    if (!flags)
        return emu_constant(builder, EMU_PREDICATE, true);
    return flags & EMU_GUARD_NEGATED
               ? emu_prepare(builder, (emu_op){EMU_OP_NOT_PREDICATE}, &guard, 1)
               : guard;
}

/* If there are no givers, the result keeps its value. */
static void broadcast(sass_lowering *lowering, emu_reg result, emu_reg value, emu_reg givers) {
    emu_reg otherwise = sass_equals(lowering, givers, true) ? value : result;
    emit_collective(lowering, (emu_op){EMU_OP_BROADCAST}, &result, 1,
                    EMU_OPERANDS(value, givers, otherwise));
}

/* Follows the operations that have written the instruction's results where its guard holds. */
static void spread_uniform_results(sass_lowering *lowering) {
    if (!lowering->builder->guard_flags)
        return;
    emu_reg givers = lift_guard(lowering->builder);
    for (unsigned i = 0; sass_operand_at(lowering, i)->role == SASS_WRITE; i++) {
        sass_register run = sass_operand_at(lowering, i)->registers[0];
        if (run.count && (run.file == SASS_FILE_UR || run.file == SASS_FILE_UP))
            broadcast(lowering, sass_result(lowering, i), sass_result(lowering, i), givers);
    }
}

emu_reg sass_share_with_skipped(sass_lowering *lowering, emu_reg predicate) {
    emu_builder *builder = lowering->builder;
    if (!builder->guard_flags)
        return predicate;
    emu_reg givers = lift_guard(builder), shared = emu_temporary(builder, EMU_PREDICATE);
    emu_emit(builder, (emu_op){EMU_OP_BROADCAST}, &shared, 1,
             EMU_OPERANDS(predicate, givers, emu_constant(builder, EMU_PREDICATE, false)));
    return shared;
}

/* R2UR takes the value of the first lane. Its predicate says which lanes hold another, and with .OR
 * it also stays true where it was. */
static void lower_to_uniform(sass_lowering *lowering) {
    emu_builder *builder = lowering->builder;
    emu_reg value = sass_source(lowering, 2), result = sass_result(lowering, 1);
    if (!builder->guard_flags && !sass_is_kept(lowering, 0) &&
        emu_value_of(builder, value)->is_uniform) {
        emu_emit_move(builder, result, value);
        return;
    }
    emu_reg givers = lift_guard(builder);
    broadcast(lowering, result, value, givers);
    if (!sass_is_kept(lowering, 0))
        return;
    if (!sass_equals(lowering, givers, true))
        emu_set_guard(builder, givers, false);
    bool adds = sass_takes(lowering, "OR");
    emu_reg differs = adds ? emu_temporary(builder, EMU_PREDICATE) : sass_result(lowering, 0);
    emu_emit_comparison(builder, EMU_IF_LESS | EMU_IF_GREATER, EMU_TYPE_U32, differs, value,
                        result);
    if (adds)
        sass_emit(lowering, 0, (emu_op){EMU_OP_OR_PREDICATE},
                  EMU_OPERANDS(sass_source(lowering, 0), differs));
}

/* Collectives */

static void lower_shuffle(sass_lowering *lowering) {
    emu_op shuffle = {EMU_OP_SHUFFLE,
                      .collective.mode = (uint8_t)sass_takes_one(lowering, "UP DOWN BFLY IDX", 0)};
    emit_collective(
        lowering, shuffle, EMU_OPERANDS(sass_result(lowering, 1), sass_result(lowering, 0)),
        EMU_OPERANDS(sass_source(lowering, 2), sass_source(lowering, 3), sass_source(lowering, 4)));
}

static void lower_vote(sass_lowering *lowering) {
    emu_op vote = {EMU_OP_VOTE,
                   .collective.mode = (uint8_t)sass_takes_one(lowering, "ALL ANY EQ", 0)};
    emu_reg answer = sass_source(lowering, 2);
    if (sass_is_kept(lowering, 0))
        emit_collective(lowering, (emu_op){EMU_OP_BALLOT}, EMU_OPERANDS(sass_result(lowering, 0)),
                        &answer, 1);
    if (sass_is_kept(lowering, 1) || !sass_is_kept(lowering, 0))
        emit_collective(lowering, vote, EMU_OPERANDS(sass_result(lowering, 1)), &answer, 1);
    spread_uniform_results(lowering);
}

static void lower_match(sass_lowering *lowering) {
    unsigned is_all = (unsigned)sass_takes_one(lowering, "ANY ALL", 0);
    bool is_wide = sass_takes(lowering, "U64");
    emu_op match = {is_all ? EMU_OP_MATCH_ALL : EMU_OP_MATCH_ANY,
                    .type = {is_wide ? EMU_TYPE_B64 : EMU_TYPE_B32}};
    emu_reg value =
        is_wide ? sass_wide_source(lowering, is_all + 1, 0) : sass_source(lowering, is_all + 1);
    emit_collective(lowering, match,
                    (emu_reg[]){sass_result(lowering, is_all), sass_result(lowering, 0)},
                    is_all + 1, &value, 1);
}

static void lower_reduce(sass_lowering *lowering) {
    static const emu_type types[] = {EMU_TYPE_S32, EMU_TYPE_F32, EMU_TYPE_U32};
    emu_op reduce = {EMU_OP_WARP_REDUCE, .type = {types[sass_takes_one(lowering, "S32 F32", 2)]}};
    reduce.collective.mode =
        (uint8_t)sass_takes_one(lowering, "SUM AND OR XOR MIN MAX", EMU_ATOMIC_AND);
    emu_reg value = sass_source(lowering, 1);
    if (reduce.type[0] == EMU_TYPE_F32) {
        reduce.constant = sass_takes(lowering, "NAN");
        int magnitude = sass_takes_one(lowering, "MINABS MAXABS", -1);
        if (magnitude >= 0) {
            reduce.collective.mode = magnitude ? EMU_ATOMIC_MAX : EMU_ATOMIC_MIN;
            value = emu_emit_step(lowering->builder, (emu_step){EMU_OP_FIELD_UNSIGNED, .a = value,
                                                                .constant = emu_field(0, 31)});
        }
    }
    emit_collective(lowering, reduce, EMU_OPERANDS(sass_result(lowering, 0)), &value, 1);
    spread_uniform_results(lowering);
}

/* The first candidate is elected, and with none the result is -1. A predicate names the candidates,
 * or a mask does. */
static void lower_elect(sass_lowering *lowering) {
    emu_builder *builder = lowering->builder;
    emu_reg candidates = sass_source(lowering, 2), leader = sass_result(lowering, 1);
    emu_reg lane = emu_special_value(builder, EMU_NARROW, EMU_SPECIAL_LANE, 0);
    if (candidates.width != EMU_PREDICATE) {
        emu_reg own = emu_special_value(builder, EMU_NARROW, EMU_SPECIAL_LANE_EQ, 0);
        emu_reg kept = emu_emit_step(builder, (emu_step){EMU_OP_AND_32, .a = candidates, .b = own});
        if (sass_takes_flag(lowering, 2, SASS_INVERT))
            own = emu_constant(builder, EMU_NARROW, 0);
        candidates = emu_emit_step(builder, (emu_step){EMU_OP_EQUAL_32, .a = kept, .b = own});
    }
    emit_collective(lowering, (emu_op){EMU_OP_BROADCAST}, &leader, 1,
                    EMU_OPERANDS(lane, candidates, emu_constant(builder, EMU_NARROW, UINT32_MAX)));
    sass_emit(lowering, 0, (emu_op){EMU_OP_EQUAL_32}, EMU_OPERANDS(lane, leader));
    spread_uniform_results(lowering);
}

SASS_FAMILY(warp) = {
    {"to_uniform", lower_to_uniform, "BROADCAST FILL"},
    {"shuffle", lower_shuffle, NULL, EXCHANGES},
    {"vote", lower_vote, NULL, EXCHANGES},
    {"match", lower_match, NULL, EXCHANGES},
    {"reduce_warp", lower_reduce, NULL, EXCHANGES},
    {"elect", lower_elect, "IGNOREKILL", EXCHANGES},
    {0},
};
