/* Lowering an instruction by its form's `operands`, whose notation form.h describes. */
#include "emulator/ptx/lowering.h"

#include <assert.h>

typedef struct {
    emu_reg regs[EMU_MAX_OPERANDS];
    size_t count;
} reg_list;

static emu_type twice_as_wide(emu_type type) {
    if (emu_type_bits(type) == 16)
        return emu_type_is_signed(type) ? EMU_TYPE_S32 : EMU_TYPE_U32;
    return emu_type_is_signed(type) ? EMU_TYPE_S64 : EMU_TYPE_U64;
}

static emu_type type_of_word(const emu_lowering *lowering, const char *word) {
    const uint8_t *types = emu_prototype(lowering)->type;
    if (word[0] >= 'T' && word[0] <= 'V')
        return types[word[0] - 'T'];
    if (word[0] == 'W')
        return twice_as_wide(types[0]);
    emu_type type = emu_type_named(word, strcspn(word, " |}?"));
    assert(type != EMU_TYPE_NONE);
    return type;
}

static void add(emu_lowering *lowering, reg_list *list, emu_reg reg) {
    if (list->count < EMU_MAX_OPERANDS)
        list->regs[list->count++] = reg;
    else
        emu_reject(lowering, "more than %d operands", EMU_MAX_OPERANDS);
}

static void add_pair(emu_lowering *lowering, reg_list *list, const char *word,
                     const ptx_operand *operand) {
    static const ptx_operand sink = {.kind = PTX_OPERAND_SINK};
    bool is_pair = operand->kind == PTX_OPERAND_PAIR && operand->count == 2;
    emu_type first = type_of_word(lowering, word);
    emu_type second = type_of_word(lowering, strchr(word, '|') + 1);
    add(lowering, list, emu_destination(lowering, is_pair ? operand->elements : operand, first));
    add(lowering, list, emu_destination(lowering, is_pair ? &operand->elements[1] : &sink, second));
}

static ptx_space space_of_word(const emu_lowering *lowering, const char *word) {
    if (starts_with(word, "@shared"))
        return PTX_SPACE_SHARED;
    return starts_with(word, "@global") ? PTX_SPACE_GLOBAL : emu_named_space(lowering);
}

static void add_operand(emu_lowering *lowering, reg_list *list, bool is_destination,
                        const char *word, const ptx_operand *operand) {
    if (word[0] == '@') {
        add(lowering, list, emu_generic_address(lowering, operand, space_of_word(lowering, word)));
    } else if (word[0] == '{') {
        list->count += (is_destination ? emu_destinations : emu_sources)(
            lowering, operand, type_of_word(lowering, word + 1), list->regs + list->count,
            EMU_MAX_OPERANDS - list->count);
    } else if (word[strcspn(word, " |")] == '|') {
        add_pair(lowering, list, word, operand);
    } else {
        emu_type type = type_of_word(lowering, word);
        add(lowering, list,
            (is_destination ? emu_destination : emu_source)(lowering, operand, type));
    }
}

emu_op *emu_emit_form(emu_lowering *lowering) {
    const ptx_instruction *instruction = lowering->instruction;
    const char *word = lowering->match->form->operands;
    reg_list dst, src;
    dst.count = src.count = 0;
    reg_list *list = strchr(word, '=') ? &dst : &src;
    uint32_t used = 0, needed = 0;
    for (size_t length; *word; word += length + (word[length] == ' ')) {
        length = strcspn(word, " ");
        if (word[0] == '=') {
            list = &src;
        } else if (starts_with(word, "carry")) {
            add(lowering, list, emu_carry(lowering));
        } else {
            needed += word[length - 1] != '?';
            if (used < instruction->operand_count)
                add_operand(lowering, list, list == &dst, word, &instruction->operands[used++]);
        }
    }
    if (!emu_expect_operands(lowering, needed, used)) {
        /* The caller may still look at the operation's registers. */
        while (src.count < EMU_MAX_OPERANDS)
            add(lowering, &src, emu_reg_of(lowering, EMU_NO_VALUE));
    }
    return emu_emit(lowering, dst.regs, dst.count, src.regs, src.count);
}

void emu_lower_nothing(emu_lowering *lowering, const ptx_instruction *instruction) {
    (void)lowering;
    (void)instruction;
}

void emu_lower_as(emu_lowering *lowering, const emu_match *match,
                  const ptx_instruction *instruction) {
    const ptx_instruction *outer_instruction = lowering->instruction;
    const emu_match *outer_match = lowering->match;
    size_t first_extension = lowering->extensions.count;
    lowering->instruction = instruction;
    lowering->match = match;
    if (match->form->lower)
        match->form->lower(lowering, instruction);
    else
        emu_emit_form(lowering);
    emu_finish_writes(lowering, first_extension);
    lowering->instruction = outer_instruction;
    lowering->match = outer_match;
}

const emu_match *emu_match_of(emu_lowering *lowering, const char *spelling) {
    const emu_match *match = emu_match_spelling(&lowering->module->device->forms, spelling);
    emu_check_memory(lowering, match != NULL);
    return match && match->form ? match : NULL;
}

void emu_emit_as(emu_lowering *lowering, const char *spelling, const emu_reg *operands,
                 size_t count) {
    const emu_match *match = emu_match_of(lowering, spelling);
    ptx_operand *values = emu_scratch_alloc(lowering, count, sizeof *values);
    if (!match || !values) {
        emu_reject(lowering, "a step that needs %s", spelling);
        return;
    }
    for (size_t i = 0; i < count; i++)
        values[i] = (ptx_operand){.kind = EMU_OPERAND_VALUE, .reg = operands[i].offset};
    ptx_instruction instruction = {
        .opcode = &match->opcode, .operands = values, .operand_count = (uint32_t)count};
    emu_lower_as(lowering, match, &instruction);
}
