/* Logic, shifts and bit fields. */
#include "emulator/ptx/lowering.h"

static const ptx_modifier modifiers[] = {
    PTX_SETS("and", logic.ands_predicate, true),
    PTX_SETS("clamp", shift.clamps, true),
    PTX_SETS("l", shift.is_left, true),
    PTX_SETS("shiftamt", find.gives_shift, true),
    PTX_SETS("f4e", permute.mode, EMU_PERMUTE_FORWARD),
    PTX_SETS("b4e", permute.mode, EMU_PERMUTE_BACKWARD),
    PTX_SETS("rc8", permute.mode, EMU_PERMUTE_REPLICATE_8),
    PTX_SETS("ecl", permute.mode, EMU_PERMUTE_CLAMP_LEFT),
    PTX_SETS("ecr", permute.mode, EMU_PERMUTE_CLAMP_RIGHT),
    PTX_SETS("rc16", permute.mode, EMU_PERMUTE_REPLICATE_16),
    {0},
};

static const ptx_form forms[] = {
    {"and.pred", "T = T T", {EMU_OP_AND_PREDICATE}},
    {"and(.b16|.b32)", "T = T T", {EMU_OP_AND_32}},
    {"and.b64", "T = T T", {EMU_OP_AND_64}},
    {"or.pred", "T = T T", {EMU_OP_OR_PREDICATE}},
    {"or(.b16|.b32)", "T = T T", {EMU_OP_OR_32}},
    {"or.b64", "T = T T", {EMU_OP_OR_64}},
    {"xor.pred", "T = T T", {EMU_OP_XOR_PREDICATE}},
    {"xor(.b16|.b32)", "T = T T", {EMU_OP_XOR_32}},
    {"xor.b64", "T = T T", {EMU_OP_XOR_64}},
    {"not.pred", "T = T", {EMU_OP_NOT_PREDICATE}},
    {"not(.b16|.b32)", "T = T", {EMU_OP_NOT_32}},
    {"not.b64", "T = T", {EMU_OP_NOT_64}},
    {"lop3.b32", "T = T T T T", {EMU_OP_LOGIC_3}},
    {"lop3(.and|.or).b32", "T|pred = T T T T pred", {EMU_OP_LOGIC_3}},

    {"shl(.b16|.b32)", "T = T u32", {EMU_OP_SHIFT_LEFT_32}},
    {"shl.b64", "T = T u32", {EMU_OP_SHIFT_LEFT_64}},
    {"shr(.b16|.u16|.b32|.u32)", "T = +T u32", {EMU_OP_SHIFT_RIGHT_U32}},
    {"shr(.s16|.s32)", "T = +T u32", {EMU_OP_SHIFT_RIGHT_S32}},
    {"shr(.b64|.u64)", "T = T u32", {EMU_OP_SHIFT_RIGHT_U64}},
    {"shr.s64", "T = T u32", {EMU_OP_SHIFT_RIGHT_S64}},
    {"shf(.clamp|.wrap)(.l|.r).b32", "T = T T u32", {EMU_OP_FUNNEL_SHIFT}},

    {"popc.b32", "u32 = T", {EMU_OP_COUNT_ONES_32}},
    {"popc.b64", "u32 = T", {EMU_OP_COUNT_ONES_64}},
    {"clz.b32", "u32 = T", {EMU_OP_COUNT_LEADING_ZEROS_32}},
    {"bfind[.shiftamt]" INTEGERS_32, "u32 = T", {EMU_OP_FIND_HIGHEST_BIT_32}},
    {"brev.b32", "T = T", {EMU_OP_REVERSE_32}},
    {"brev.b64", "T = T", {EMU_OP_REVERSE_64}},
    {"bfe" INTEGERS_32, "T = T u32 u32", {EMU_OP_EXTRACT_FIELD_32}},
    {"bfi.b32", "T = T T u32 u32", {EMU_OP_INSERT_FIELD_32}},
    {"bmsk(.clamp|.wrap).b32", "T = T T", {EMU_OP_MAKE_MASK}},
    {"szext(.clamp|.wrap)" INTEGERS_32, "T = T u32", {EMU_OP_EXTEND_FIELD}},
    {"prmt.b32", "T = T T T", {EMU_OP_PERMUTE_BYTES}},
    {"prmt.b32(.f4e|.b4e|.rc8|.ecl|.ecr|.rc16)", "T = T T T", {EMU_OP_PERMUTE_BYTES_IN_MODE}},
};

PTX_FAMILY(bits, "Logic, shifts and bit fields", forms, modifiers);
