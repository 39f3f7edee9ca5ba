/* Matches spellings against the form table, whose notation form.h describes. */
#include "emulator/ptx/form_index.h"

#include "base/error.h"
#include "emulator/ptx/families.h"

#include <stdlib.h>

/* Instruction sets */

#define DECLARE_GENERAL(name) extern const emu_family emu_family_##name;
#define DECLARE_VECTOR(name)                                                        \
    extern const emu_family emu_family_##name##_baseline, emu_family_##name##_avx2, \
        emu_family_##name##_avx512;
EMU_FAMILIES(DECLARE_VECTOR, DECLARE_GENERAL)

#define GENERAL_ROW(name) {&emu_family_##name, &emu_family_##name, &emu_family_##name},
#if defined(__x86_64__)
#define VECTOR_ROW(name) \
    {&emu_family_##name##_baseline, &emu_family_##name##_avx2, &emu_family_##name##_avx512},
#else
#define VECTOR_ROW(name) {&emu_family_##name##_baseline},
#endif

static const emu_family *const families[][EMU_SIMD_COUNT] = {EMU_FAMILIES(VECTOR_ROW, GENERAL_ROW)};

const emu_family *emu_family_at(size_t index) {
    return index < COUNT_OF(families) ? families[index][EMU_SIMD_BASELINE] : NULL;
}

static const char *simd_name(emu_simd simd) {
    static const char *const names[] = {"baseline", "avx2", "avx512"};
    return names[simd];
}

static emu_simd best_simd(void) {
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi2"))
        return EMU_SIMD_BASELINE;
    bool has_avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512cd");
    return has_avx512 ? EMU_SIMD_AVX512 : EMU_SIMD_AVX2;
#else
    return EMU_SIMD_BASELINE;
#endif
}

fatbin_error *emu_choose_simd(emu_simd *out) {
    *out = best_simd();
    const char *wanted = getenv("FATINSPECT_SIMD");
    if (!wanted || !*wanted)
        return NULL;
    for (emu_simd simd = 0; simd < EMU_SIMD_COUNT; simd++) {
        if (strcmp(wanted, simd_name(simd)) != 0)
            continue;
        if (simd > *out)
            return error_new(FATBIN_ERR_UNSUPPORTED,
                             "FATINSPECT_SIMD is %s, but the best that this CPU has is %s", wanted,
                             simd_name(*out));
        *out = simd;
        return NULL;
    }
    return error_new(FATBIN_ERR_ARGUMENT, "FATINSPECT_SIMD is '%s': use avx512, avx2 or baseline",
                     wanted);
}

/* Modifiers */

static bool spells(const char *word, size_t length, const char *name) {
    return strncmp(word, name, length) == 0 && name[length] == '\0';
}

emu_type emu_type_named(const char *name, size_t length) {
#define AS_NAME(id, spelling, bits, is_signed) spelling,
    static const char *const names[] = {EMU_TYPES(AS_NAME)};
    for (emu_type type = 1; type < EMU_TYPE_COUNT; type++)
        if (names[type][0] == name[0] && spells(name, length, names[type]))
            return type;
    return EMU_TYPE_NONE;
}

static const struct {
    const char *name;
    emu_rounding rounding;
} roundings[] = {
    {"rn", EMU_ROUND_NEAREST}, {"rni", EMU_ROUND_NEAREST}, {"rz", EMU_ROUND_ZERO},
    {"rzi", EMU_ROUND_ZERO},   {"rm", EMU_ROUND_DOWN},     {"rmi", EMU_ROUND_DOWN},
    {"rp", EMU_ROUND_UP},      {"rpi", EMU_ROUND_UP},      {"rna", EMU_ROUND_AWAY},
};

static void decode_modifiers(emu_match *match) {
    emu_op *op = &match->prototype;
    size_t type_count = 0;
    match->space = PTX_SPACE_GENERIC;
    for (uint32_t i = 0; i < match->opcode.modifier_count; i++) {
        const char *word = match->opcode.modifiers[i];
        emu_type type = emu_type_named(word, strlen(word));
        if (type && type_count < COUNT_OF(op->type))
            op->type[type_count++] = (uint8_t)type;
        for (size_t k = 0; k < COUNT_OF(roundings); k++)
            if (strcmp(word, roundings[k].name) == 0)
                op->rounding = (uint8_t)roundings[k].rounding;
        op->ftz |= strcmp(word, "ftz") == 0;
        op->sat |= strcmp(word, "sat") == 0;
        for (ptx_space space = PTX_SPACE_PARAM; space <= PTX_SPACE_CONST; space++)
            if (match->space == PTX_SPACE_GENERIC &&
                spells(word, strcspn(word, ":"), ptx_space_name(space)))
                match->space = space;
    }
}

/* Patterns */

enum { MAX_PARTS = 32 };

/* One `.word`, or one bracket, of a pattern. */
typedef struct {
    const char *start, *end; /* from the first dot */
    bool is_bracket, is_optional;
    uint8_t chosen;
} part;

static size_t split_pattern(const char *pattern, part *parts) {
    size_t count = 0;
    for (const char *at = pattern + strcspn(pattern, ".(["); *at && count < MAX_PARTS; count++) {
        bool is_bracket = *at != '.';
        const char *end = at + 1 + strcspn(at + 1, is_bracket ? ")]" : ".([");
        parts[count] = (part){at + is_bracket, end, is_bracket, *at == '[', 0};
        at = end + is_bracket;
    }
    return count;
}

/* Which of the part's words this is, from 1, or 0. */
static uint8_t position_in(const part *p, const char *word) {
    uint8_t position = 1;
    for (const char *at = p->start; at < p->end; position++) {
        size_t length = strcspn(at + 1, "|)].([");
        if (spells(at + 1, length, word))
            return position;
        at += length + 2;
    }
    return 0;
}

static bool keeps_its_order(const char *word) {
    return emu_type_named(word, strlen(word)) || !strcmp(word, "row") || !strcmp(word, "col");
}

static bool matches(const emu_form *form, const ptx_opcode *opcode, uint8_t *choices) {
    part parts[MAX_PARTS];
    size_t count = split_pattern(form->spelling, parts), next_ordered = 0;
    for (uint32_t i = 0; i < opcode->modifier_count; i++) {
        const char *word = opcode->modifiers[i];
        bool is_ordered = keeps_its_order(word);
        size_t k = is_ordered ? next_ordered : 0;
        while (k < count && (parts[k].chosen || !position_in(&parts[k], word)))
            k++;
        if (k == count)
            return false;
        parts[k].chosen = position_in(&parts[k], word);
        next_ordered = is_ordered ? k + 1 : next_ordered;
    }
    for (size_t k = 0; k < count; k++)
        if (!parts[k].chosen && !parts[k].is_optional)
            return false;
    for (size_t k = 0, bracket = 0; k < count && bracket < EMU_MAX_CHOICES; k++)
        if (parts[k].is_bracket)
            choices[bracket++] = parts[k].chosen;
    return true;
}

/* The index */

typedef struct row {
    const emu_form *form;
    const struct row *next;
} row;

/* Backwards, so that each list ends up in the table's order. */
static bool index_rows(emu_form_index *index) {
    for (size_t i = COUNT_OF(families); i-- > 0;) {
        const emu_family *family = families[i][index->simd];
        row *rows = arena_alloc(&index->memory, family->count, sizeof *rows);
        if (!rows)
            return false;
        for (size_t k = family->count; k-- > 0;) {
            const char *spelling = family->forms[k].spelling;
            map_entry *entry = map_insert(&index->rows, spelling, strcspn(spelling, ".(["), NULL);
            if (!entry)
                return false;
            rows[k] = (row){&family->forms[k], entry->pointer};
            entry->pointer = &rows[k];
        }
    }
    return true;
}

static bool split_spelling(arena *memory, const char *spelling, ptx_opcode *opcode) {
    size_t dots = 0;
    for (const char *at = spelling; *at; at++)
        dots += *at == '.';
    char *words = arena_strdup(memory, spelling);
    const char **modifiers = (const char **)arena_alloc(memory, dots, sizeof *modifiers);
    *opcode = (ptx_opcode){arena_strdup(memory, spelling), words, modifiers, 0, 0};
    if (!words || !modifiers || !opcode->text)
        return false;
    for (char *dot = strchr(words, '.'); dot; dot = strchr(dot + 1, '.')) {
        *dot = '\0';
        modifiers[opcode->modifier_count++] = dot + 1;
    }
    return true;
}

static void find_form(const emu_form_index *index, emu_match *match) {
    const map_entry *entry = map_find(&index->rows, match->opcode.name, strlen(match->opcode.name));
    const row *r = entry ? entry->pointer : NULL;
    emu_op *op = &match->prototype;
    while (r && !matches(r->form, &match->opcode, op->choice))
        r = r->next;
    if (!r)
        return;
    match->form = r->form;
    op->run = r->form->run;
    op->lane = r->form->lane;
    op->warp = r->form->warp;
    op->flags = r->form->flags;
    op->constant = r->form->constant;
    op->data = r->form->data;
    decode_modifiers(match);
}

const emu_match *emu_match_spelling(emu_form_index *index, const char *spelling) {
    size_t length = strlen(spelling);
    map_entry *entry = map_find(&index->matches, spelling, length);
    if (entry)
        return entry->pointer;
    if (!index->rows.count && !index_rows(index)) {
        map_clear(&index->rows);
        return NULL;
    }
    emu_match *match = arena_alloc(&index->memory, 1, sizeof *match);
    if (!match || !split_spelling(&index->memory, spelling, &match->opcode))
        return NULL;
    find_form(index, match);
    entry = map_insert(&index->matches, match->opcode.text, length, NULL);
    if (!entry)
        return NULL;
    entry->pointer = match;
    return match;
}

void emu_form_index_free(emu_form_index *index) {
    map_free(&index->rows);
    map_free(&index->matches);
    arena_free(&index->memory);
}
