/* Parses, prints, converts and generates the elements of buffers. */
#include "runner/element.h"

#include "base/cursor.h"
#include "emulator/core/float_format.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { RANDOM_INTEGERS = 100, MOST_DIGITS = 17 };

static const element_type types[] = {
    {"u8", 1, ELEMENT_UNSIGNED, EMU_TYPE_U8},   {"s8", 1, ELEMENT_SIGNED, EMU_TYPE_S8},
    {"u16", 2, ELEMENT_UNSIGNED, EMU_TYPE_U16}, {"s16", 2, ELEMENT_SIGNED, EMU_TYPE_S16},
    {"u32", 4, ELEMENT_UNSIGNED, EMU_TYPE_U32}, {"s32", 4, ELEMENT_SIGNED, EMU_TYPE_S32},
    {"u64", 8, ELEMENT_UNSIGNED, EMU_TYPE_U64}, {"s64", 8, ELEMENT_SIGNED, EMU_TYPE_S64},
    {"f16", 2, ELEMENT_FLOAT, EMU_TYPE_F16},    {"bf16", 2, ELEMENT_FLOAT, EMU_TYPE_BF16},
    {"f32", 4, ELEMENT_FLOAT, EMU_TYPE_F32},    {"f64", 8, ELEMENT_FLOAT, EMU_TYPE_F64},
};

static bool spells(const element_type *type, const char *name, size_t length) {
    if (length != strlen(type->name) || memcmp(name + 1, type->name + 1, length - 1) != 0)
        return false;
    return name[0] == type->name[0] || (name[0] == 'i' && type->kind == ELEMENT_SIGNED) ||
           (name[0] == 'b' && type->kind == ELEMENT_UNSIGNED);
}

const element_type *element_type_named(const char *name, size_t length) {
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (spells(&types[i], name, length))
            return &types[i];
    }
    return NULL;
}

const element_type *element_type_of(element_class kind, uint64_t size) {
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (types[i].kind == kind && types[i].size == size)
            return &types[i];
    }
    return NULL;
}

const element_type *element_address(void) {
    return element_type_of(ELEMENT_UNSIGNED, sizeof(uint64_t));
}

uint64_t element_load(const element_type *type, const uint8_t *elements, uint64_t index) {
    return span_le((span){elements + index * type->size, type->size}, 0, type->size);
}

void element_store(const element_type *type, uint8_t *elements, uint64_t index, uint64_t bits) {
    for (uint32_t i = 0; i < type->size; i++)
        elements[index * type->size + i] = (uint8_t)(bits >> (8 * i));
}

static uint64_t all_bits(const element_type *type) {
    return UINT64_MAX >> (64 - 8 * type->size);
}

int64_t element_as_signed(const element_type *type, uint64_t bits) {
    bool is_negative = type->kind == ELEMENT_SIGNED && bits > all_bits(type) / 2;
    return (int64_t)(is_negative ? bits | ~all_bits(type) : bits);
}

double element_as_double(const element_type *type, uint64_t bits) {
    if (type->kind != ELEMENT_FLOAT)
        return type->kind == ELEMENT_SIGNED ? (double)element_as_signed(type, bits) : (double)bits;
    if (type->type == EMU_TYPE_F32)
        return f32_value((uint32_t)bits);
    return f64_value(float_convert(EMU_TYPE_F64, type->type, bits));
}

static uint64_t float_from_double(const element_type *type, double value) {
    if (type->type == EMU_TYPE_F32)
        return f32_bits((float)value);
    return float_convert(type->type, EMU_TYPE_F64, f64_bits(value));
}

static bool integer_from_parts(const element_type *type, bool is_negative, uint64_t magnitude,
                               uint64_t *bits) {
    uint64_t most = type->kind == ELEMENT_SIGNED ? all_bits(type) / 2 + is_negative
                                                 : all_bits(type) * !is_negative;
    *bits = (is_negative ? -magnitude : magnitude) & all_bits(type);
    return magnitude <= most;
}

static bool integer_from_double(const element_type *type, double value, uint64_t *bits) {
    return value == floor(value) && fabs(value) < 0x1p64 &&
           integer_from_parts(type, value < 0, (uint64_t)fabs(value), bits);
}

/* In hexadecimal a signed integer may be given by its bits: 0xffffffff is -1. */
static bool parse_integer(const element_type *type, const char *spelling, double value,
                          uint64_t *bits) {
    bool is_negative = spelling[0] == '-';
    const char *digits = spelling + (is_negative || spelling[0] == '+');
    bool is_hex = digits[0] == '0' && (digits[1] == 'x' || digits[1] == 'X');
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(digits, &end, is_hex ? 16 : 10);
    if (*end) /* It is written as a float, such as 1e6 or 3.0. */
        return integer_from_double(type, value, bits);
    bool fits = integer_from_parts(type, is_negative, magnitude, bits);
    return errno == 0 && (fits || (is_hex && !is_negative && magnitude <= all_bits(type)));
}

fatbin_error *element_parse(const element_type *type, const char *spelling, uint64_t *bits) {
    char *end;
    errno = 0;
    double value = strtod(spelling, &end);
    bool overflowed = errno == ERANGE && isinf(value);
    if (end == spelling || *end || isspace((unsigned char)spelling[0]))
        return error_new(FATBIN_ERR_ARGUMENT, "'%.60s' is not a number", spelling);
    bool fits;
    if (type->kind == ELEMENT_FLOAT) {
        *bits = type->type == EMU_TYPE_F32 ? f32_bits(strtof(spelling, NULL))
                                           : float_from_double(type, value);
        fits = !overflowed && (isinf(value) || !isinf(element_as_double(type, *bits)));
    } else {
        fits = parse_integer(type, spelling, value, bits);
    }
    return fits ? NULL
                : error_new(FATBIN_ERR_ARGUMENT, "%.60s does not fit in %s", spelling, type->name);
}

fatbin_error *element_convert(const element_type *to, const element_type *from, uint64_t *bits) {
    double value = element_as_double(from, *bits);
    uint64_t whole = (uint64_t)element_as_signed(from, *bits);
    bool fits = true;
    if (to->kind == ELEMENT_FLOAT)
        *bits = float_from_double(to, value);
    else if (from->kind == ELEMENT_FLOAT)
        fits = integer_from_double(to, value, bits);
    else
        fits = integer_from_parts(to, value < 0, value < 0 ? -whole : whole, bits);
    return fits ? NULL
                : error_new(FATBIN_ERR_ARGUMENT, "%.17g does not fit in %s", value, to->name);
}

static void spell_float(text *out, const element_type *type, uint64_t bits) {
    double value = element_as_double(type, bits);
    if (isnan(value)) {
        text_add(out, "nan");
        return;
    }
    if (value == floor(value) && fabs(value) < 1e15) {
        text_printf(out, "%.0f", value);
        return;
    }
    char digits[32];
    for (int precision = 1; precision <= MOST_DIGITS; precision++) {
        (void)snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (float_from_double(type, strtod(digits, NULL)) == bits)
            break;
    }
    text_add(out, digits);
}

void element_spell(text *out, const element_type *type, uint64_t bits) {
    if (type->kind == ELEMENT_FLOAT)
        spell_float(out, type, bits);
    else if (type->kind == ELEMENT_SIGNED)
        text_printf(out, "%" PRId64, element_as_signed(type, bits));
    else
        text_printf(out, "%" PRIu64, bits);
}

/* Floats are in [0, 1), and integers below 100, which suits them as counts and as indices. Specs
 * depend on this sequence, so it must never change. */
static uint64_t random_element(const element_type *type, uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    if (type->kind != ELEMENT_FLOAT)
        return (*state >> 33) % RANDOM_INTEGERS;
    int precision = (int)float_format_of(type->type)->fraction_bits + 1;
    return float_from_double(type, ldexp((double)(*state >> (64 - precision)), -precision));
}

fatbin_error *element_fill(const element_type *type, const char *fill, uint64_t seed,
                           uint8_t *elements, uint64_t count) {
    bool is_iota = strcmp(fill, "iota") == 0;
    bool is_random = strcmp(fill, "random") == 0;
    uint64_t bits = 0;
    fatbin_error *error = is_iota || is_random ? NULL : element_parse(type, fill, &bits);
    uint64_t state = (seed + 1) * 0x9e3779b97f4a7c15U;
    for (uint64_t i = 0; i < count && !error; i++) {
        if (is_random)
            bits = random_element(type, &state);
        else if (is_iota)
            bits = type->kind == ELEMENT_FLOAT ? float_from_double(type, (double)i) : i;
        element_store(type, elements, i, bits);
    }
    return error;
}

/* A buffer may exist four times: as the input, on the device, and as the results of two runs. Linux
 * overcommits memory, so without this limit the process would be killed when it touched them. */
static uint64_t room_for_buffers(void) {
    enum { COPIES = 4 };
    long pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? (uint64_t)pages * (uint64_t)sysconf(_SC_PAGESIZE) / COPIES : UINT64_MAX;
}

fatbin_error *element_array_create(arena *a, const element_type *type, uint64_t count,
                                   element_array *out) {
    if (count > MAX_BUFFER_BYTES / type->size)
        return error_new(FATBIN_ERR_LIMIT, "a buffer may hold at most 16 GiB");
    if (count * type->size > MIB && a->total + count * type->size > room_for_buffers())
        return error_new(FATBIN_ERR_LIMIT,
                         "a launch's buffers may take at most a quarter of this machine's memory");
    *out = (element_array){type, arena_alloc(a, count, type->size), count * type->size};
    return out->bytes ? NULL : error_no_memory();
}
