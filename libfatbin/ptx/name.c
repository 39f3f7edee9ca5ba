/* Interns identifiers, so that each spelling has one record. Most identifiers are names such as
 * %r4711, and a large kernel has so many that a hash table would miss the cache on every look-up.
 * So a name that ends in a number is found through its stem (%r), which has an array indexed by
 * number. Code that counts upwards then walks that array in order. */
#include "ptx/parser.h"

enum {
    NAMES_IN_RUN = 8,  /* neighbours, which are allocated together */
    SPARE_RUNS = 4096, /* beyond one for each byte of text */
};

static ptx_name *new_names(ptx_parser *p, size_t count) {
    ptx_name *names = arena_alloc(&p->name_memory, count, sizeof *names);
    ptx_check_memory(p, names != NULL);
    return names;
}

/* Copies the spelling into a blank record, which may be NULL. */
static ptx_name *set_spelling(ptx_parser *p, ptx_name *name, const char *spelling, size_t length) {
    char *copy = name ? arena_strndup(&p->tree->memory, spelling, length) : NULL;
    if (!ptx_check_memory(p, copy != NULL))
        return NULL;
    name->spelling = copy;
    name->length = (uint32_t)length;
    return name;
}

/* The key is borrowed: it is in the text or in the tree, and both outlast the parser. */
static ptx_name *intern_by_hash(ptx_parser *p, const char *spelling, size_t length) {
    map_entry *entry = map_insert(&p->names, spelling, length, NULL);
    if (!ptx_check_memory(p, entry != NULL))
        return NULL;
    if (!entry->pointer)
        entry->pointer = set_spelling(p, new_names(p, 1), spelling, length);
    return entry->pointer;
}

/* Interns a stem such as %r. A text has only a few short stems, so they are cached by their
 * bytes. */
static ptx_name *intern_stem(ptx_parser *p, const char *spelling, size_t length) {
    if (length > sizeof(uint64_t))
        return intern_by_hash(p, spelling, length);
    uint64_t packed = 0;
    for (size_t i = 0; i < length; i++)
        packed = packed << 8 | (uint8_t)spelling[i];
    ptx_recent_stem *recent =
        &p->recent_stems[(packed + (packed >> 8) * 5) % COUNT_OF(p->recent_stems)];
    if (recent->packed != packed)
        *recent = (ptx_recent_stem){packed, intern_by_hash(p, spelling, length)};
    return recent->name;
}

/* Grows a stem's array. The arrays' total size is kept in proportion to the text. A stem that would
 * exceed that never grows again, so that each of its names is always looked up in the same
 * place. */
static bool grow_stem(ptx_parser *p, ptx_name *stem, uint32_t run) {
    uint32_t capacity = 2 * (run + 1);
    size_t budget = (size_t)(p->lexer.end - p->lexer.start) + SPARE_RUNS;
    stem->is_sparse |= capacity > budget - p->run_total;
    if (stem->is_sparse)
        return false;
    ptx_name **larger = (ptx_name **)arena_alloc(&p->scratch, capacity, sizeof(ptx_name *));
    if (!ptx_check_memory(p, larger != NULL))
        return false;
    for (uint32_t i = 0; i < stem->run_capacity; i++)
        larger[i] = stem->runs[i];
    stem->runs = larger;
    stem->run_capacity = capacity;
    p->run_total += capacity;
    return true;
}

/* Returns the stem's record for that number, which may be blank, or NULL if its array cannot hold
 * the number. */
static ptx_name *numbered_record(ptx_parser *p, ptx_name *stem, uint32_t number) {
    uint32_t run = number / NAMES_IN_RUN;
    if (run >= stem->run_capacity && !grow_stem(p, stem, run))
        return NULL;
    if (!stem->runs[run])
        stem->runs[run] = new_names(p, NAMES_IN_RUN);
    return stem->runs[run] ? &stem->runs[run][number % NAMES_IN_RUN] : NULL;
}

static ptx_name *intern_numbered(ptx_parser *p, const char *spelling, size_t length,
                                 size_t stem_length, uint32_t number) {
    ptx_name *stem = intern_stem(p, spelling, stem_length);
    ptx_name *name = stem ? numbered_record(p, stem, number) : NULL;
    if (name && name->spelling)
        return name;
    name = name ? set_spelling(p, name, spelling, length) : intern_by_hash(p, spelling, length);
    if (name) {
        name->stem = stem;
        name->number = number;
    }
    return name;
}

ptx_name *ptx_intern_spelling(ptx_parser *p, const char *spelling, size_t length) {
    size_t stem_length = length;
    uint32_t number = 0;
    for (uint32_t unit = 1; stem_length > 1; unit *= 10, stem_length--) {
        uint32_t digit = (uint32_t)(spelling[stem_length - 1] - '0');
        if (digit > 9)
            break;
        number += digit * unit;
    }
    size_t digits = length - stem_length;
    if (digits == 0 || digits > PTX_MAX_NUMBER_DIGITS ||
        (digits > 1 && spelling[stem_length] == '0'))
        return intern_by_hash(p, spelling, length);
    return intern_numbered(p, spelling, length, stem_length, number);
}
