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

static emu_type type_of_word(const ptx_lowering *lowering, const char *word) {
    const uint8_t *types = ptx_prototype(lowering)->type;
    if (word[0] >= 'T' && word[0] <= 'V')
        return types[word[0] - 'T'];
    if (word[0] == 'W')
        return twice_as_wide(types[0]);
    emu_type type = ptx_type_named(word, strcspn(word, " |}?"));
    assert(type != EMU_TYPE_NONE);
    return type;
}

static void add(ptx_lowering *lowering, reg_list *list, emu_reg reg) {
    if (list->count < EMU_MAX_OPERANDS)
        list->regs[list->count++] = reg;
    else
        emu_reject(lowering->builder, "more than %d operands", EMU_MAX_OPERANDS);
}

static void add_pair(ptx_lowering *lowering, reg_list *list, const char *word,
                     const ptx_operand *operand) {
    static const ptx_operand sink = {.kind = PTX_OPERAND_SINK};
    bool is_pair = operand->kind == PTX_OPERAND_PAIR && operand->count == 2;
    emu_type first = type_of_word(lowering, word);
    emu_type second = type_of_word(lowering, strchr(word, '|') + 1);
    add(lowering, list, ptx_destination(lowering, is_pair ? operand->elements : operand, first));
    add(lowering, list, ptx_destination(lowering, is_pair ? &operand->elements[1] : &sink, second));
}

static emu_space space_of_word(const ptx_lowering *lowering, const char *word) {
    if (starts_with(word, "@shared"))
        return EMU_SPACE_SHARED;
    return starts_with(word, "@global") ? EMU_SPACE_GLOBAL : lowering->match->space;
}

static void add_operand(ptx_lowering *lowering, reg_list *list, bool is_destination,
                        const char *word, const ptx_operand *operand) {
    if (word[0] == '@') {
        add(lowering, list, ptx_generic_address(lowering, operand, space_of_word(lowering, word)));
    } else if (word[0] == '{') {
        list->count += (is_destination ? ptx_destinations : ptx_sources)(
            lowering, operand, type_of_word(lowering, word + 1), list->regs + list->count,
            EMU_MAX_OPERANDS - list->count);
    } else if (word[0] == '+') {
        add(lowering, list,
            ptx_extended_source(lowering, operand, type_of_word(lowering, word + 1)));
    } else if (word[strcspn(word, " |")] == '|') {
        add_pair(lowering, list, word, operand);
    } else {
        emu_type type = type_of_word(lowering, word);
        add(lowering, list,
            (is_destination ? ptx_destination : ptx_source)(lowering, operand, type));
    }
}

emu_op *ptx_emit_form(ptx_lowering *lowering) {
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

        } else {
            needed += word[length - 1] != '?';
            if (used < instruction->operand_count)
                add_operand(lowering, list, list == &dst, word, &instruction->operands[used++]);
        }
    }
    ptx_expect_operands(lowering, needed, used);
    return ptx_emit(lowering, dst.regs, dst.count, src.regs, src.count);
}

void ptx_lower_nothing(ptx_lowering *lowering, const ptx_instruction *instruction) {
    (void)lowering;
    (void)instruction;
}

bool ptx_expect_operands(ptx_lowering *lowering, uint32_t least, uint32_t most) {
    uint32_t count = lowering->instruction->operand_count;
    if (count < least || count > most)
        emu_reject(lowering->builder, "%u operand%s", count, plural(count));
    return count >= least && count <= most;
}

emu_op *ptx_emit(ptx_lowering *lowering, const emu_reg *results, size_t result_count,
                 const emu_reg *sources, size_t source_count) {
    return emu_emit(lowering->builder, *ptx_prototype(lowering), results, result_count, sources,
                    source_count);
}
