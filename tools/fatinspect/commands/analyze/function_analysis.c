#include "commands/analyze/function_analysis.h"

#include <inttypes.h>

static void add_ptx_instruction(const ptx_function *function, size_t insn, text *out) {
    const ptx_instruction *instruction = &function->instructions[insn];
    if (instruction->guard)
        text_printf(out, "@%s%s ", instruction->guard->is_negated ? "!" : "",
                    function->registers[instruction->guard->reg].name);
    text_add(out, instruction->opcode->text);
    const ptx_operand *first = instruction->operand_count ? &instruction->operands[0] : NULL;
    if (first && first->kind == PTX_OPERAND_LABEL)
        text_printf(out, " %s", first->label->name);
    else if (first && first->kind == PTX_OPERAND_REGISTER)
        text_printf(out, " %s", function->registers[first->reg].name);
}

void describe_instruction(const function_analysis *s, size_t insn, text *out) {
    if (s->ptx) {
        add_ptx_instruction(s->ptx, insn, out);
        return;
    }
    sass_instruction instruction;
    char line[SASS_MAX_TEXT];
    machine_code_decode(s->code, s->function, insn_at(s, insn)->position, &instruction);
    text_append(out, line, sass_print(&instruction, line));
}

void describe_position(const function_analysis *s, size_t insn, text *out) {
    uint64_t position = insn_at(s, insn)->position;
    if (s->ptx)
        text_printf(out, "line %" PRIu64, position);
    else
        text_printf(out, "0x%04" PRIx64, position);
    const source_location *place = source_user_location(insn_at(s, insn)->location);
    if (!place)
        return;
    const char *name = place->file->path;
    for (const char *c = name; *c; c++)
        if (*c == '/' || *c == '\\')
            name = c + 1;
    text_printf(out, " (%s:%u)", name, place->line);
}
