/* Prints a program. A register is shown as a letter for its width and then its offset in the
 * register file. The letter is a capital if all the warps of a block share the register. */
#include "emulator/core/program.h"

#include <inttypes.h>

static void dump_register(text *out, emu_reg reg) {
    const char *letters = reg.per_warp ? "pnw" : "PNW";
    text_printf(out, " %c%u", letters[reg.width / EMU_NARROW], reg.offset);
}

static void dump_op(text *out, const emu_op *op) {
    text_add(out, emu_op_table[op->id].name);
    for (unsigned i = 0; i < op->dst_count; i++)
        dump_register(out, op->dst[i]);
    text_add(out, op->dst_count && op->src_count ? " =" : "");
    for (unsigned i = 0; i < op->src_count; i++)
        dump_register(out, op->src[i]);
    if (op->constant)
        text_printf(out, " 0x%" PRIx64, op->constant);
    if (op->id == EMU_OP_BRANCH || op->id == EMU_OP_CALL)
        text_printf(out, " to %u", op->target);
    if (op->flags & EMU_GUARDED) {
        text_add(out, op->flags & EMU_GUARD_NEGATED ? " unless" : " if");
        dump_register(out, op->guard);
    }
    text_add_char(out, '\n');
}

static void dump_prologue(text *out, const char *title, const emu_prologue *prologue) {
    static const char *const kinds[] = {[EMU_INPUT_CONSTANT] = "constant",
                                        [EMU_INPUT_PARAMETER] = "parameter",
                                        [EMU_INPUT_SPECIAL] = "special"};
    for (size_t i = 0; i < prologue->input_count; i++) {
        const emu_input *input = &prologue->inputs[i];
        text_printf(out, "%s: %s", title, kinds[input->kind]);
        dump_register(out, input->reg);
        text_printf(out, " 0x%" PRIx64 "\n", input->value);
    }
    for (size_t i = 0; i < prologue->op_count; i++) {
        text_printf(out, "%s: ", title);
        dump_op(out, &prologue->ops[i]);
    }
}

void emu_dump_program(text *out, const emu_program *program) {
    text_printf(out, "%u operations from %u, with %u bytes of registers for each warp\n",
                program->op_count, program->entry, program->warp_bytes);
    dump_prologue(out, "launch", &program->per_launch);
    dump_prologue(out, "block", &program->per_block);
    for (uint32_t i = 0; i < program->op_count; i++) {
        text_printf(out, "%u: ", i);
        dump_op(out, &program->ops[i]);
    }
}
