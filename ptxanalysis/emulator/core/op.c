/* The table of operations. */
#include "emulator/core/op.h"

enum { CONTROL = EMU_CONTROL, VECTOR = 0, SCALAR = 0 };

const emu_op_info emu_op_table[EMU_OP_COUNT] = {
    [EMU_OP_NONE] = {"NONE", "", "", 0},
#define OP(id, kind, results, sources, flags) \
    [EMU_OP_##id] = {#id, results, sources, (kind) | (flags)},
#include "emulator/core/ops.def"
#undef OP
};
