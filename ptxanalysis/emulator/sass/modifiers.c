/* Finds an instruction's form, and keeps track of which of its modifiers the form has understood.
 */
#include "emulator/sass/lowering.h"

/* The position of a word in a list of words that spaces separate, or -1. */
static int position_in(const char *list, const char *word, size_t length) {
    for (int position = 0; list && *list; position++) {
        size_t size = strcspn(list, " ");
        if (size == length && memcmp(list, word, length) == 0)
            return position;
        list += size + (list[size] == ' ');
    }
    return -1;
}

int sass_takes_one(sass_lowering *lowering, const char *list, int otherwise) {
    for (size_t i = 0; i < lowering->word_count; i++) {
        int position = lowering->words[i].is_taken
                           ? -1
                           : position_in(list, lowering->words[i].text, lowering->words[i].length);
        if (position >= 0) {
            lowering->words[i].is_taken = true;
            return position;
        }
    }
    return otherwise;
}

bool sass_takes(sass_lowering *lowering, const char *word) {
    return sass_takes_one(lowering, word, -1) >= 0;
}

bool sass_takes_flag(sass_lowering *lowering, unsigned operand, sass_operand_flag flag) {
    lowering->untaken_flags[operand] &= (uint8_t)~flag;
    return sass_operand_at(lowering, operand)->flags & flag;
}

int sass_takes_selector(sass_lowering *lowering, unsigned operand, const char *list,
                        int otherwise) {
    const char *name = sass_operand_at(lowering, operand)->name;
    int position = name ? position_in(list, name, strlen(name)) : -1;
    if (position < 0)
        return otherwise;
    lowering->untaken_selectors[operand] = NULL;
    return position;
}

/* One field of the instruction may hold several words: "STRONG.GPU". */
static void list_modifiers(sass_lowering *lowering) {
    const sass_instruction *instruction = lowering->instruction;
    lowering->word_count = 0;
    for (size_t i = 0; i < instruction->modifier_count; i++) {
        for (const char *at = instruction->modifiers[i];
             *at && lowering->word_count < SASS_MAX_WORDS;) {
            size_t length = strcspn(at, ".");
            lowering->words[lowering->word_count].text = at;
            lowering->words[lowering->word_count].length = length;
            lowering->words[lowering->word_count++].is_taken = false;
            at += length + (at[length] == '.');
        }
    }
    for (size_t i = 0; i < instruction->operand_count; i++) {
        const sass_operand *operand = &instruction->operands[i];
        lowering->untaken_flags[i] = operand->flags & (SASS_NEGATE | SASS_ABSOLUTE | SASS_INVERT);
        /* PR and UPR are the names of operands, and select nothing. */
        lowering->untaken_selectors[i] =
            operand->kind == SASS_OPERAND_PREDICATES ? NULL : operand->name;
    }
}

static void reject_untaken(sass_lowering *lowering) {
    while (sass_takes_one(lowering, lowering->form->ignored, -1) >= 0) {
    }
    for (size_t i = 0; i < lowering->word_count; i++)
        if (!lowering->words[i].is_taken)
            emu_reject(lowering->builder, "the modifier .%.*s", (int)lowering->words[i].length,
                       lowering->words[i].text);
    for (unsigned i = 0; lowering->form->lower && i < lowering->instruction->operand_count; i++) {
        if (lowering->untaken_flags[i])
            emu_reject(lowering->builder, "a sign on operand %u", i + 1);
        if (lowering->untaken_selectors[i])
            emu_reject(lowering->builder, "%s", lowering->untaken_selectors[i]);
    }
}

static const sass_form *find_form(sass_lowering *lowering) {
    static const sass_form *const families[] = {
#define FAMILY(name) sass_forms_##name,
#include "emulator/sass/forms/families.def"
    };
    const char *operation = sass_operation_of(lowering, lowering->instruction);
    bool is_new;
    map_entry *entry = map_insert(&lowering->module->forms, operation, strlen(operation), &is_new);
    if (!emu_check_memory(lowering->builder, entry != NULL))
        return NULL;
    for (size_t i = 0; is_new && i < COUNT_OF(families); i++)
        for (const sass_form *form = families[i]; form->operation; form++)
            if (strcmp(form->operation, operation) == 0)
                entry->pointer = (void *)form;
    return entry->pointer;
}

void sass_lower_by_form(sass_lowering *lowering) {
    lowering->form = find_form(lowering);
    if (!lowering->form) {
        emu_reject(lowering->builder, "%s", "");
        return;
    }
    list_modifiers(lowering);
    if (lowering->form->lower)
        lowering->form->lower(lowering);
    reject_untaken(lowering);
}
