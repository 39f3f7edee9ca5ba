/* The video operations: arithmetic on chosen bytes and halves of words. GPUs since Maxwell have few
 * of these in hardware. Where the code that NVIDIA's compiler substitutes departs from its manual,
 * this follows the compiler. */
#include "emulator/ops/video.h"
#include "emulator/ops/handler.h"
#include "emulator/ops/integer_value.h"

static int64_t operate(const video_form *form, int64_t a, int64_t b) {
    int shift = (int)(form->wraps ? b & 31 : clamp_between(b, 0, 32));
    switch (form->operation) {
    case VIDEO_ADD: return a + b;
    case VIDEO_SUBTRACT: return a - b;
    case VIDEO_AVERAGE: return (a + b + (a + b >= 0)) >> 1;
    case VIDEO_DISTANCE: return a < b ? b - a : a - b;
    case VIDEO_MIN: return a < b ? a : b;
    case VIDEO_MAX: return a > b ? a : b;
    case VIDEO_SHIFT_LEFT: return (int64_t)((uint64_t)a << shift);
    case VIDEO_SHIFT_RIGHT: return a >> shift;
    default: return (form->true_if >> ((a >= b) + (a > b))) & 1;
    }
}

static int64_t part_of(const uint64_t *in, video_part which, bool is_signed) {
    return extend_bits((in[1] << 32 | in[0]) >> which.at, which.bits, is_signed);
}

static uint64_t merged(uint64_t into, video_part which, int64_t value) {
    uint64_t mask = low_bits_mask(which.bits) << which.at;
    return (into & ~mask) | ((uint64_t)value << which.at & mask);
}

static int64_t element(const video_form *form, const uint64_t *in, unsigned index) {
    return operate(form, part_of(in, form->elements[index].a, form->is_signed[1]),
                   part_of(in, form->elements[index].b, form->is_signed[2]));
}

EMU_LANE_HANDLER(VIDEO_SIMD) {
    const video_form *form = op->data;
    out[0] = in[2];
    for (unsigned i = 0; i < form->count; i++) {
        video_part d = form->elements[i].d;
        if (!d.bits)
            continue;
        int64_t value = element(form, in, i);
        if (op->sat)
            value = clamp_to_bits(value, d.bits, form->is_signed[0]);
        out[0] = form->second ? out[0] + (uint64_t)value : merged(out[0], d, value);
    }
}

/* NVIDIA's manual says that this clamps to the range of the destination's part, but a GPU does
 * not. */
static int64_t saturated_scalar(const video_form *form, int64_t value) {
    unsigned bits = form->elements[0].d.bits;
    if (form->operation == VIDEO_SHIFT_LEFT || form->operation == VIDEO_SHIFT_RIGHT)
        return clamp_to_bits(extend_bits((uint64_t)value, 34, true), 32, form->is_signed[0]);
    if (bits < 32) {
        uint64_t greatest = low_bits_mask(bits - form->is_signed[0]);
        return (uint64_t)value > greatest ? (int64_t)greatest : value;
    }
    return form->is_signed[0] ? clamp_to_bits(value, 32, true) : value < 0 ? 0 : value;
}

EMU_LANE_HANDLER(VIDEO_SCALAR) {
    const video_form *form = op->data;
    bool is_signed = form->is_signed[form->operation == VIDEO_SET];
    int64_t value = element(form, in, 0),
            c = op->src_count > 2 ? extend_bits(in[2], 32, is_signed) : 0;
    if (op->sat)
        value = saturated_scalar(form, value);
    if ((op->sat && form->operation == VIDEO_SHIFT_LEFT) || form->operation == VIDEO_ADD ||
        form->operation == VIDEO_SUBTRACT)
        value = (int32_t)value;
    bool is_less = is_signed ? value < c : (uint64_t)value < (uint64_t)c;
    video_part d = form->elements[0].d;
    switch (form->second) {
    case VIDEO_SECOND_ADD: out[0] = (uint64_t)c + (uint64_t)value; break;
    case VIDEO_SECOND_MIN: out[0] = (uint64_t)(is_less ? value : c); break;
    case VIDEO_SECOND_MAX: out[0] = (uint64_t)(is_less ? c : value); break;
    /* A destination's upper half gets the result's upper half, although the manual says the
     * lower. */
    default: out[0] = merged((uint64_t)c, d, d.bits == 16 ? value >> d.at : value);
    }
}

/* Whole words count as signed, whatever their type. */
EMU_LANE_HANDLER(VIDEO_MULTIPLY_ADD) {

    const video_form *form = op->data;
    bool is_signed =
        form->is_signed[1] || form->is_signed[2] || form->negates_product || form->negates_addend;
    int64_t product = (int64_t)(int32_t)part_of(in, form->elements[0].a, form->is_signed[1]) *
                      (int32_t)part_of(in, form->elements[0].b, form->is_signed[2]);
    int64_t c = (int32_t)in[2];
    int64_t sum = (form->negates_product ? -product : product) + (form->negates_addend ? -c : c) +
                  form->adds_one;
    sum = is_signed ? sum >> form->scale : (int64_t)((uint64_t)sum >> form->scale);
    out[0] = (uint64_t)(op->sat ? clamp_to_bits(sum, 32, is_signed) : sum);
}
