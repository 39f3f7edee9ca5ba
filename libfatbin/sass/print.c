/* Prints a decoded instruction exactly as cuobjdump does.
 *
 * Each function appends at `out` and returns the new end. SASS_MAX_TEXT is far above what the
 * table's longest row can print, which the unit test checks for every row. */
#include "sass/row.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static char *put(char *out, const char *string) {
    while (*string)
        *out++ = *string++;
    return out;
}

static char *put_suffix(char *out, const char *name) {
    return name ? put(put(out, "."), name) : out;
}

char *sass_put_hex_digits(char *out, uint64_t value, unsigned least) {
    unsigned digits = value ? (67 - (unsigned)__builtin_clzll(value)) / 4 : 1;
    if (digits < least)
        digits = least;
    for (unsigned i = digits; i-- > 0; value >>= 4)
        out[i] = "0123456789abcdef"[value & 15];
    return out + digits;
}

static char *put_hex(char *out, uint64_t value) {
    return sass_put_hex_digits(put(out, "0x"), value, 1);
}

static char *put_signed(char *out, int64_t value) {
    return value < 0 ? put_hex(put(out, "-"), -(uint64_t)value) : put_hex(out, (uint64_t)value);
}

/* `bits` is a sign, then that many bits of exponent and of fraction. */
static char *put_float(char *out, uint64_t bits, int exponent_bits, int fraction_bits) {
    uint64_t fraction = bits & ((UINT64_C(1) << fraction_bits) - 1);
    int top_exponent = (1 << exponent_bits) - 1;
    int exponent = (int)(bits >> fraction_bits) & top_exponent;
    bool negative = bits >> (exponent_bits + fraction_bits) & 1;
    if (exponent == top_exponent) {
        const char *not_a_number = fraction >> (fraction_bits - 1) ? "QNAN " : "SNAN ";
        return put(put(out, negative ? "-" : "+"), fraction ? not_a_number : "INF ");
    }
    if (!exponent && !fraction)
        return put(out, negative ? "-0.0 " : "0");

    uint64_t significand = exponent ? fraction | UINT64_C(1) << fraction_bits : fraction;
    int power = (exponent ? exponent : 1) - top_exponent / 2 - fraction_bits;
    double magnitude = ldexp((double)significand, power);
    char digits[48];
    snprintf(digits, sizeof digits, magnitude >= 1e9 ? "%.20e" : "%.20g", magnitude);
    if (negative)
        *out++ = '-';
    /* A host program may have set a locale whose decimal point is not a full stop. */
    for (const char *digit = digits; *digit; digit++)
        if (strchr("0123456789e+-", *digit))
            *out++ = *digit;
        else if (out[-1] != '.')
            *out++ = '.';
    return out;
}

static char *put_list(char *out, uint64_t mask) {
    char separator = '{';
    for (int bit = 7; bit >= 0; bit--) {
        if (mask >> bit & 1) {
            *out++ = separator;
            *out++ = (char)('0' + bit);
            separator = ',';
        }
    }
    return put(out, "}");
}

static char *put_immediate(char *out, const sass_operand *operand, unsigned style) {
    uint64_t bits = (uint64_t)operand->value;
    switch (operand->type) {
    case SASS_TYPE_F16: return put_float(out, bits, 5, 10);
    case SASS_TYPE_BF16: return put_float(out, bits, 8, 7);
    case SASS_TYPE_F32: return put_float(out, bits, 8, 23);
    case SASS_TYPE_F64: return put_float(out, bits, 11, 20);
    case SASS_TYPE_F16X2:
        return put_float(put(put_float(out, bits >> 16, 5, 10), ", "), bits, 5, 10);
    case SASS_TYPE_BF16X2:
        return put_float(put(put_float(out, bits >> 16, 8, 7), ", "), bits, 8, 7);
    default: break;
    }
    if (style & SASS_STYLE_LIST)
        return put_list(out, bits);
    return style & SASS_STYLE_SIGNED ? put_signed(out, operand->value) : put_hex(out, bits);
}

static bool is_zero(sass_register r) {
    return r.number == (sass_is_predicate(r) ? SASS_TRUE_PREDICATE : SASS_ZERO_REGISTER);
}

static char *put_register(char *out, sass_register r) {
    static const char files[][3] = {[SASS_FILE_R] = "R",
                                    [SASS_FILE_UR] = "UR",
                                    [SASS_FILE_P] = "P",
                                    [SASS_FILE_UP] = "UP",
                                    [SASS_FILE_B] = "B"};
    out = put(out, files[r.file]);
    if (is_zero(r))
        return put(out, sass_is_predicate(r) ? "T" : "Z");
    if (r.number >= 100)
        *out++ = (char)('0' + r.number / 100);
    if (r.number >= 10)
        *out++ = (char)('0' + r.number / 10 % 10);
    *out++ = (char)('0' + r.number % 10);
    return out;
}

/* Prints an address such as "[R2.64+UR4+0x10]". A zero base is left out where something else
 * remains. */
static char *put_sum(char *out, const sass_operand *operand, const sass_operand_spec *spec,
                     const char *base_suffix) {
    sass_register base = operand->registers[0], uniform = operand->registers[1];
    bool shows_uniform = uniform.file && !(spec->style & SASS_STYLE_QUIET_URZ && is_zero(uniform));
    bool needs_base = !is_zero(base) || spec->style & SASS_STYLE_KEEP_BASE;
    bool shows_base = base.file && (needs_base || (!shows_uniform && !operand->value));
    out = put(out, "[");
    if (shows_base)
        out = put_suffix(put_register(out, base), needs_base ? base_suffix : NULL);
    if (shows_uniform)
        out = put_register(shows_base ? put(out, "+") : out, uniform);
    if (shows_base || shows_uniform)
        out = operand->value ? put_signed(put(out, "+"), operand->value) : out;
    else if (operand->kind == SASS_OPERAND_ADDRESS && !(spec->style & SASS_STYLE_LONE_MINUS))
        out = put_hex(
            out, sass_bits((sass_word){(uint64_t)operand->value}, 0, spec->value.pieces[0].width));
    else
        out = put_signed(out, operand->value);
    return put(out, "]");
}

static char *put_address(char *out, const sass_operand *operand, const sass_operand_spec *spec) {
    if (spec->style & SASS_STYLE_DESCRIPTOR)
        out = put(put_register(put(out, "desc["), operand->registers[2]), "]");
    const char *prefix = &sass_names[spec->prefix];
    if (!*prefix)
        return put_sum(out, operand, spec, operand->name);
    return put_suffix(put_sum(put(out, prefix), operand, spec, NULL), operand->name);
}

/* Prints a register or a constant with its modifiers: "-|R0|.reuse.H0_H0". A constant that could
 * have a selector has a space in it: "|c[0x0] [0x160].H0_H0|". */
static char *put_source(char *out, const sass_operand *operand, const sass_operand_spec *spec) {
    if (operand->flags & SASS_INVERT)
        out = put(out, sass_is_predicate(operand->registers[0]) ? "!" : "~");
    if (operand->flags & SASS_NEGATE)
        out = put(out, "-");
    const char *bar = operand->flags & SASS_ABSOLUTE ? "|" : "";
    out = put(out, bar);
    if (operand->kind == SASS_OPERAND_CONSTANT) {
        out = put(put_hex(put(out, "c["), operand->bank), spec->name.first ? "] " : "]");
        out = put_sum(out, operand, spec, NULL);
    } else {
        out = put_register(out, operand->registers[0]);
    }
    if (spec->style & SASS_STYLE_INSIDE || operand->registers[0].file != SASS_FILE_R)
        return put(put_suffix(out, operand->name), bar);
    out = put(out, bar);
    if (operand->flags & SASS_REUSE)
        out = put(out, ".reuse");
    return put_suffix(out, operand->name);
}

static char *put_operand(char *out, const sass_operand *operand, const sass_operand_spec *spec) {
    switch (operand->kind) {
    case SASS_OPERAND_REGISTER:
    case SASS_OPERAND_CONSTANT: return put_source(out, operand, spec);
    case SASS_OPERAND_IMMEDIATE: return put_immediate(out, operand, spec->style);
    case SASS_OPERAND_ADDRESS: return put_address(out, operand, spec);
    case SASS_OPERAND_TARGET: return put_signed(out, operand->value);
    default: return put(out, operand->name);
    }
}

static char *put_instruction(char *out, const sass_instruction *instruction) {
    const sass_operand *guard = &instruction->guard;
    if (guard->registers[0].count || guard->flags) {
        out = put(out, guard->flags ? "@!" : "@");
        out = put(put_register(out, guard->registers[0]), " ");
    }
    out = put(out, instruction->mnemonic);
    for (size_t i = 0; i < instruction->modifier_count; i++)
        out = put_suffix(out, instruction->modifiers[i]);

    bool first = true;
    for (size_t i = 0; i < instruction->operand_count; i++) {
        if (instruction->operands[i].flags & SASS_HIDDEN)
            continue;
        const sass_operand_spec *spec = sass_spec_of(instruction->row, i);
        out = put(out, first || spec->style & SASS_STYLE_JOINED ? " " : ", ");
        out = put_operand(out, &instruction->operands[i], spec);
        first = false;
    }
    return out;
}

size_t sass_print(const sass_instruction *instruction, char buffer[SASS_MAX_TEXT]) {
    char *out = buffer;
    if (instruction->row) {
        out = put_instruction(out, instruction);
    } else {
        out = sass_put_hex_digits(put(out, "UNKNOWN 0x"), instruction->word.high, 16);
        out = sass_put_hex_digits(out, instruction->word.low, 16);
    }
    *out = '\0';
    return (size_t)(out - buffer);
}
