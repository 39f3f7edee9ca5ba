/* Each type has a few basic tests. Every other comparison is one of those with its operands swapped
 * or its answer inverted. */
#include "emulator/build/passes.h"

static emu_op_id integer_test(emu_type type, unsigned true_if) {
    bool is_wide = emu_type_bits(type) == 64;
    if (true_if == EMU_IF_EQUAL)
        return is_wide ? EMU_OP_EQUAL_64 : EMU_OP_EQUAL_32;
    if (true_if != EMU_IF_LESS)
        return EMU_OP_NONE;
    if (emu_type_is_signed(type))
        return is_wide ? EMU_OP_LESS_S64 : EMU_OP_LESS_S32;
    return is_wide ? EMU_OP_LESS_U64 : EMU_OP_LESS_U32;
}

static emu_op_id float_test(emu_type type, unsigned true_if) {
    static const emu_op_id tests[2 * EMU_IF_UNORDERED][2] = {
        [EMU_IF_EQUAL] = {EMU_OP_EQUAL_F32, EMU_OP_EQUAL_F64},
        [EMU_IF_LESS] = {EMU_OP_LESS_F32, EMU_OP_LESS_F64},
        [EMU_IF_LESS | EMU_IF_EQUAL] = {EMU_OP_AT_MOST_F32, EMU_OP_AT_MOST_F64},
        [EMU_IF_LESS | EMU_IF_GREATER] = {EMU_OP_LESS_OR_GREATER_F32, EMU_OP_LESS_OR_GREATER_F64},
        [EMU_IF_UNORDERED] = {EMU_OP_UNORDERED_F32, EMU_OP_UNORDERED_F64},
    };
    return tests[true_if][type == EMU_TYPE_F64];
}

static unsigned with_operands_swapped(unsigned true_if) {
    bool is_symmetric = !(true_if & EMU_IF_LESS) == !(true_if & EMU_IF_GREATER);
    return is_symmetric ? true_if : true_if ^ (EMU_IF_LESS | EMU_IF_GREATER);
}

void emu_emit_comparison(emu_builder *builder, unsigned true_if, emu_type type, emu_reg to,
                         emu_reg a, emu_reg b) {
    bool is_integer = emu_type_is_integer(type);
    unsigned outcomes =
        EMU_IF_LESS | EMU_IF_EQUAL | EMU_IF_GREATER | (is_integer ? 0 : EMU_IF_UNORDERED);
    for (unsigned variant = 0; variant < 4; variant++) {
        bool swaps = variant & 1, inverts = variant & 2;
        unsigned basic = (inverts ? ~true_if : true_if) & outcomes;
        emu_op_id id = (is_integer ? integer_test : float_test)(
            type, swaps ? with_operands_swapped(basic) : basic);
        if (id != EMU_OP_NONE) {
            emu_emit(builder, (emu_op){id, .compare.inverts = inverts}, &to, 1,
                     EMU_OPERANDS(swaps ? b : a, swaps ? a : b));
            return;
        }
    }
    emu_reject(builder, "a comparison whose answer is constant");
}
