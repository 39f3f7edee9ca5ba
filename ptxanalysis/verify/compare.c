/* Compares buffers element by element, within tolerances. */
#include "verify/compare.h"

#include "base/cursor.h"
#include "emulator/core/float_format.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    double absolute, relative;
    bool may_be_floats;      /* The type is only inferred, so integers may really be floats. */
    bool may_be_tiny_floats; /* Even small integers may be, which are subnormal as floats. */
    bool may_be_halves;
    bool may_be_addresses;
} tolerance;

static bool is_near(double actual, double wanted, double absolute, double relative) {
    if (isnan(actual) || isnan(wanted))
        return isnan(actual) && isnan(wanted);
    return actual == wanted ||
           (isfinite(wanted) && fabs(actual - wanted) <= absolute + relative * fabs(wanted));
}

/* Returns the error that a different order of summing, or another target's code, may cause. */
static double rounding_allowance(uint32_t size) {
    if (size == sizeof(double))
        return 1e-9;
    return size == sizeof(float) ? 1e-4 : 2e-2;
}

static bool are_near_as_floats(uint64_t actual, uint64_t wanted, bool may_be_tiny) {
    double value = f32_value((uint32_t)wanted);
    double allowance = rounding_allowance(sizeof(float));
    return (may_be_tiny || fabs(value) > 1e-20) &&
           is_near(f32_value((uint32_t)actual), value, may_be_tiny ? allowance : 0, allowance);
}

/* Packed halves are stored as integers, and a target that computes them in f32 rounds differently.
 */
static bool are_near_as_halves(uint64_t actual, uint64_t wanted, const char *name) {
    const element_type *half = element_type_named(name, strlen(name));
    double allowance = rounding_allowance(half->size);
    for (; actual != wanted; actual >>= 16, wanted >>= 16) {
        if (!is_near(element_as_double(half, (uint16_t)actual),
                     element_as_double(half, (uint16_t)wanted), allowance, allowance))
            return false;
    }
    return true;
}

static bool elements_match(const element_type *type, uint64_t actual, uint64_t wanted,
                           tolerance allowed) {
    if (actual == wanted)
        return true;
    double wanted_value = element_as_double(type, wanted);
    if (type->kind == ELEMENT_FLOAT)
        return is_near(element_as_double(type, actual), wanted_value, allowed.absolute,
                       allowed.relative);
    if (allowed.may_be_halves && type->size > 1 &&
        (are_near_as_halves(actual, wanted, "f16") || are_near_as_halves(actual, wanted, "bf16")))
        return true;
    uint64_t gap =
        (uint64_t)element_as_signed(type, actual) - (uint64_t)element_as_signed(type, wanted);
    return (double)min_u64(gap, -gap) <= allowed.absolute + allowed.relative * fabs(wanted_value) ||
           (allowed.may_be_floats && type->size == sizeof(float) &&
            are_near_as_floats(actual, wanted, allowed.may_be_tiny_floats));
}

/* Addresses depend on the target and on the order of threads, so any two device addresses count as
 * equal. */
static bool hold_addresses(const element_type *type, span a, span b, uint64_t offset) {
    offset -= offset % sizeof(uint64_t);
    return type->kind != ELEMENT_FLOAT &&
           emu_is_device_address(span_le(a, offset, sizeof(uint64_t))) &&
           emu_is_device_address(span_le(b, offset, sizeof(uint64_t)));
}

/* If one buffer has grown less than the other, its missing elements count as zeros. */
static bool buffers_match(const launch_value *value, size_t index, span actual, span wanted,
                          tolerance allowed, text *difference) {
    if (actual.size == wanted.size &&
        (!actual.size || span_starts_with(actual, wanted.data, wanted.size)))
        return true;
    const element_type *type = value->contents.type;
    uint64_t count = max_u64(actual.size, wanted.size) / type->size;
    uint64_t wrong = 0;
    uint64_t first = 0;
    for (uint64_t at = 0; at < count * type->size; at += type->size) {
        if (elements_match(type, span_le(actual, at, type->size), span_le(wanted, at, type->size),
                           allowed) ||
            (allowed.may_be_addresses && hold_addresses(type, actual, wanted, at)))
            continue;
        if (wrong++ == 0)
            first = at;
    }
    if (wrong == 0)
        return true;
    if (value->name)
        text_add(difference, value->name);
    else
        text_printf(difference, "argument %zu", index);
    text_printf(difference, "[%" PRIu64 "] is ", first / type->size);
    element_spell(difference, type, span_le(actual, first, type->size));
    text_add(difference, ", not ");
    element_spell(difference, type, span_le(wanted, first, type->size));
    text_printf(difference, " (%" PRIu64 " of %" PRIu64 " elements differ)", wrong, count);
    return false;
}

static span bytes_of(const element_array *array) {
    return (span){array->bytes, array->size};
}

bool launch_has_expectation(const spec_launch *launch) {
    for (size_t i = 0; i < launch->value_count; i++) {
        if (launch->values[i].expected)
            return true;
    }
    return false;
}

bool is_made_up_table(const spec_launch *launch, size_t index) {
    return launch->is_guess && launch->values[index].pointer_count > 0;
}

bool result_has_effect(const spec_launch *launch, const launch_result *result) {
    for (size_t i = 0; i < launch->value_count; i++) {
        if (!is_made_up_table(launch, i) && result_changed(result, launch, i))
            return true;
    }
    return result->output.size > 0;
}

bool meets_expectation(const spec_launch *launch, const launch_result *result, text *difference) {
    for (size_t i = 0; i < launch->value_count; i++) {
        const launch_value *value = &launch->values[i];
        tolerance allowed = {value->absolute, value->relative,
                             .may_be_addresses = value->expects_addresses};
        if (value->expected &&
            !buffers_match(value, i, bytes_of(&result->values[i]),
                           (span){value->expected, value->contents.size}, allowed, difference))
            return false;
    }
    return true;
}

uint64_t hash_lines(span output) {
    uint64_t digest = 0;
    while (output.size > 0) {
        const uint8_t *newline = memchr(output.data, '\n', output.size);
        size_t length = newline ? (size_t)(newline - output.data) : output.size;
        if (!memmem(output.data, length, "0x", 2))
            digest += hash_bytes(output.data, length);
        output = span_from(output, length + 1);
    }
    return digest;
}

bool results_agree(const spec_launch *launch, const launch_result *a, const launch_result *b,
                   text *difference) {
    for (size_t i = 0; i < launch->value_count; i++) {
        const launch_value *value = &launch->values[i];
        const element_type *type = value->contents.type;
        double rounding = type->kind == ELEMENT_FLOAT ? rounding_allowance(type->size) : 0;
        tolerance allowed = {
            fmax(value->absolute, rounding),         fmax(value->relative, rounding),
            .may_be_floats = value->is_guess,        .may_be_tiny_floats = value->may_hold_floats,
            .may_be_halves = value->may_hold_halves, .may_be_addresses = true};
        if (!buffers_match(value, i, bytes_of(&a->values[i]), bytes_of(&b->values[i]), allowed,
                           difference))
            return false;
    }
    if (hash_lines(a->output) == hash_lines(b->output))
        return true;
    text_add(difference, "the printf output differs");
    return false;
}
