#include "commands/analyze/studied.h"

#include <inttypes.h>

static void add_ptx_instruction(const ptx_function *function, size_t step, text *out) {
    const ptx_instruction *instruction = &function->instructions[step];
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

void studied_add_instruction(const studied *s, size_t step, text *out) {
    if (s->ptx) {
        add_ptx_instruction(s->ptx, step, out);
        return;
    }
    sass_instruction instruction;
    char line[SASS_MAX_TEXT];
    machine_code_decode(s->code, s->function, studied_step(s, step)->position, &instruction);
    text_append(out, line, sass_print(&instruction, line));
}

void studied_add_place(const studied *s, size_t step, text *out) {
    uint64_t position = studied_step(s, step)->position;
    if (s->ptx)
        text_printf(out, "line %" PRIu64, position);
    else
        text_printf(out, "0x%04" PRIx64, position);
    const source_location *place = source_user_location(studied_step(s, step)->location);
    if (!place)
        return;
    const char *name = place->file->path;
    for (const char *c = name; *c; c++)
        if (*c == '/' || *c == '\\')
            name = c + 1;
    text_printf(out, " (%s:%u)", name, place->line);
}
