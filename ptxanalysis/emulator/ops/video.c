/* The video instructions: arithmetic on chosen bytes and halves of words. GPUs since Maxwell have
 * few of these in hardware, and where the compiler's stand-in departs from the manual, this follows
 * the compiler. */
#include "emulator/ops/integer_value.h"
#include "emulator/ptx/compose.h"

#include <string.h>

typedef enum {
    ADD,
    SUBTRACT,
    AVERAGE,
    DISTANCE,
    MIN,
    MAX,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    SET,
    MULTIPLY_ADD
} video_operation;
typedef enum { NO_SECOND, SECOND_ADD, SECOND_MIN, SECOND_MAX } second_operation;

typedef struct {
    unsigned at, bits;
} part;

enum { MOST_ELEMENTS = 4 };

/* All that the spelling and the operands' suffixes say. */
typedef struct {
    video_operation operation;
    second_operation second;
    unsigned
        variant; /* the comparison, the shift's mode or vmad's scale, as its bracket numbers it */
    bool is_signed[3]; /* d, a, b */
    bool negates_product, negates_addend, adds_one;
    unsigned count; /* of elements: 1, 2 or 4 */
    struct {
        part d, a, b; /* a and b are parts of the 64 bits b:a; d.bits is 0 if it is not written */
    } elements[MOST_ELEMENTS];
} video_form;

static int64_t operate(const video_form *form, int64_t a, int64_t b) {
    /* For .eq, .ne, .lt, .le, .gt and .ge: a bit each for less, equal and greater. */
    static const int comparisons[] = {2, 5, 1, 3, 4, 6};
    bool is_wrapped = form->variant == 2;
    int shift = (int)(is_wrapped ? b & 31 : clamp_between(b, 0, 32));
    switch (form->operation) {
    case ADD: return a + b;
    case SUBTRACT: return a - b;
    case AVERAGE: return (a + b + (a + b >= 0)) >> 1;
    case DISTANCE: return a < b ? b - a : a - b;
    case MIN: return a < b ? a : b;
    case MAX: return a > b ? a : b;
    case SHIFT_LEFT: return (int64_t)((uint64_t)a << shift);
    case SHIFT_RIGHT: return a >> shift;
    default: return (comparisons[form->variant - 1] >> ((a >= b) + (a > b))) & 1;
    }
}

static int64_t part_of(const uint64_t *in, part which, bool is_signed) {
    return extend_bits((in[1] << 32 | in[0]) >> which.at, which.bits, is_signed);
}

static uint64_t merged(uint64_t into, part which, int64_t value) {
    uint64_t mask = low_bits_mask(which.bits) << which.at;
    return (into & ~mask) | ((uint64_t)value << which.at & mask);
}

static int64_t element(const video_form *form, const uint64_t *in, unsigned index) {
    return operate(form, part_of(in, form->elements[index].a, form->is_signed[1]),
                   part_of(in, form->elements[index].b, form->is_signed[2]));
}

static void on_elements(const emu_op *op, const uint64_t *in, uint64_t *out) {
    const video_form *form = op->data;
    out[0] = in[2];
    for (unsigned i = 0; i < form->count; i++) {
        part d = form->elements[i].d;
        if (!d.bits)
            continue;
        int64_t value = element(form, in, i);
        if (op->sat)
            value = clamp_to_bits(value, d.bits, form->is_signed[0]);
        out[0] = form->second ? out[0] + (uint64_t)value : merged(out[0], d, value);
    }
}

/* By the manual, this would clamp to the range of the destination's part. */
static int64_t saturated_scalar(const video_form *form, int64_t value) {
    unsigned bits = form->elements[0].d.bits;
    if (form->operation == SHIFT_LEFT || form->operation == SHIFT_RIGHT)
        return clamp_to_bits(extend_bits((uint64_t)value, 34, true), 32, form->is_signed[0]);
    if (bits < 32) {
        uint64_t greatest = low_bits_mask(bits - form->is_signed[0]);
        return (uint64_t)value > greatest ? (int64_t)greatest : value;
    }
    return form->is_signed[0] ? clamp_to_bits(value, 32, true) : value < 0 ? 0 : value;
}

static void on_scalar(const emu_op *op, const uint64_t *in, uint64_t *out) {
    const video_form *form = op->data;
    bool is_signed = form->is_signed[form->operation == SET];
    int64_t value = element(form, in, 0),
            c = op->src_count > 2 ? extend_bits(in[2], 32, is_signed) : 0;
    if (op->sat)
        value = saturated_scalar(form, value);
    if ((op->sat && form->operation == SHIFT_LEFT) || form->operation == ADD ||
        form->operation == SUBTRACT)
        value = (int32_t)value;
    bool is_less = is_signed ? value < c : (uint64_t)value < (uint64_t)c;
    part d = form->elements[0].d;
    switch (form->second) {
    case SECOND_ADD: out[0] = (uint64_t)c + (uint64_t)value; break;
    case SECOND_MIN: out[0] = (uint64_t)(is_less ? value : c); break;
    case SECOND_MAX: out[0] = (uint64_t)(is_less ? c : value); break;
    default: /* .h1 takes the result's upper half, where the manual has the lower */
        out[0] = merged((uint64_t)c, d, d.bits == 16 ? value >> d.at : value);
    }
}

/* Whole words count as signed, whatever their type. */
static void multiply_add(const emu_op *op, const uint64_t *in, uint64_t *out) {
    static const int scales[] = {0, 7, 15};
    const video_form *form = op->data;
    bool is_signed =
        form->is_signed[1] || form->is_signed[2] || form->negates_product || form->negates_addend;
    int64_t product = (int64_t)(int32_t)part_of(in, form->elements[0].a, form->is_signed[1]) *
                      (int32_t)part_of(in, form->elements[0].b, form->is_signed[2]);
    int64_t c = (int32_t)in[2];
    int64_t sum = (form->negates_product ? -product : product) + (form->negates_addend ? -c : c) +
                  form->adds_one;
    sum = is_signed ? sum >> scales[form->variant]
                    : (int64_t)((uint64_t)sum >> scales[form->variant]);
    out[0] = (uint64_t)(op->sat ? clamp_to_bits(sum, 32, is_signed) : sum);
}

/* Lowering */

/* A scalar instruction's .b2 or .h1, or the whole word. */
static bool read_part(const char *suffix, unsigned word_at, part *out) {
    *out = (part){word_at, 32};
    if (!suffix[0])
        return true;
    out->bits = suffix[0] == 'b' ? 8 : 16;
    unsigned index = (unsigned)(suffix[1] - '0');
    out->at += index * out->bits;
    return strchr("bh", suffix[0]) && index < 32 / out->bits && !suffix[2];
}

/* A SIMD instruction's .b3210 names parts from the highest element down. A destination's names
 * the elements that are written. */
static bool read_parts(const char *suffix, unsigned operand, video_form *form) {
    unsigned bits = 32 / form->count,
             length = suffix[0] ? (unsigned)strlen(suffix) - 1 : form->count;
    if (suffix[0] && (suffix[0] != (bits == 8 ? 'b' : 'h') || (operand && length != form->count)))
        return false;
    for (unsigned i = 0; i < length; i++) {
        unsigned index =
            suffix[0] ? (unsigned)(suffix[length - i] - '0') : i + (operand == 2) * form->count;
        if (index >= (operand ? 2 : 1) * form->count)
            return false;
        part *which = operand == 0   ? &form->elements[index].d
                      : operand == 1 ? &form->elements[i].a
                                     : &form->elements[i].b;
        *which = (part){index * bits, bits};
    }
    return true;
}

static bool read_selectors(const ptx_operand *operands, video_form *form) {
    if (form->count > 1)
        return read_parts(operands[0].suffix, 0, form) && read_parts(operands[1].suffix, 1, form) &&
               read_parts(operands[2].suffix, 2, form);
    return read_part(operands[0].suffix, 0, &form->elements[0].d) &&
           read_part(operands[1].suffix, 0, &form->elements[0].a) &&
           read_part(operands[2].suffix, 32, &form->elements[0].b);
}

/* A row's constant is its operation and its count of elements. Its first bracket is the second
 * operation, or .po, and the next is its variant. */
#define VIDEO(operation, count)                                           \
    .lane = (count) == 1 ? on_scalar : on_elements, .lower = lower_video, \
    .constant = (operation) << 8 | (count)

static void lower_video(emu_lowering *lowering, const ptx_instruction *instruction) {
    video_form *form = emu_lowering_alloc(lowering, sizeof *form);
    if (!form || !emu_expect_operands(lowering, 3, 4))
        return;
    const emu_op *prototype = emu_prototype(lowering);
    const ptx_operand *operands = instruction->operands;
    *form =
        (video_form){.operation = prototype->constant >> 8,
                     .count = prototype->constant & 0xff,
                     .second = prototype->choice[0],
                     .adds_one = prototype->choice[0],
                     .variant = prototype->choice[1],
                     .negates_product = operands[1].is_negated != operands[2].is_negated,
                     .negates_addend = instruction->operand_count > 3 && operands[3].is_negated};
    for (unsigned i = 0, first = form->operation == SET; first + i < 3; i++)
        form->is_signed[first + i] = emu_type_is_signed(prototype->type[i]);
    if (!read_selectors(operands, form))
        emu_reject(lowering, "a selector that this instruction does not have");
    emu_emit_form(lowering)->data = form;
}

#define SECOND "[.add|.min|.max]"
#define TYPES INTEGERS_32 INTEGERS_32 INTEGERS_32
#define COMPARISON "(.eq|.ne|.lt|.le|.gt|.ge)" INTEGERS_32 INTEGERS_32
#define SHIFT "(.clamp|.wrap)[.sat]" INTEGERS_32 INTEGERS_32 ".u32"
#define SCALAR "b32 = b32 b32 b32?"
#define THREE "b32 = b32 b32 b32"

static const emu_form forms[] = {
    {"vadd" SECOND "[.sat]" TYPES, SCALAR, VIDEO(ADD, 1)},
    {"vsub" SECOND "[.sat]" TYPES, SCALAR, VIDEO(SUBTRACT, 1)},
    {"vabsdiff" SECOND "[.sat]" TYPES, SCALAR, VIDEO(DISTANCE, 1)},
    {"vmin" SECOND "[.sat]" TYPES, SCALAR, VIDEO(MIN, 1)},
    {"vmax" SECOND "[.sat]" TYPES, SCALAR, VIDEO(MAX, 1)},
    {"vshl" SECOND SHIFT, SCALAR, VIDEO(SHIFT_LEFT, 1)},
    {"vshr" SECOND SHIFT, SCALAR, VIDEO(SHIFT_RIGHT, 1)},
    {"vset" SECOND COMPARISON, SCALAR, VIDEO(SET, 1)},
    {"vmad[.po][.shr7|.shr15][.sat]" TYPES, THREE, .lane = multiply_add, .lower = lower_video,
     .constant = MULTIPLY_ADD << 8 | 1},
    {"vadd2[.add][.sat]" TYPES, THREE, VIDEO(ADD, 2)},
    {"vsub2[.add][.sat]" TYPES, THREE, VIDEO(SUBTRACT, 2)},
    {"vavrg2[.add][.sat]" TYPES, THREE, VIDEO(AVERAGE, 2)},
    {"vabsdiff2[.add][.sat]" TYPES, THREE, VIDEO(DISTANCE, 2)},
    {"vmin2[.add][.sat]" TYPES, THREE, VIDEO(MIN, 2)},
    {"vmax2[.add][.sat]" TYPES, THREE, VIDEO(MAX, 2)},
    {"vset2[.add]" COMPARISON, THREE, VIDEO(SET, 2)},
    {"vadd4[.add][.sat]" TYPES, THREE, VIDEO(ADD, 4)},
    {"vsub4[.add][.sat]" TYPES, THREE, VIDEO(SUBTRACT, 4)},
    {"vavrg4[.add][.sat]" TYPES, THREE, VIDEO(AVERAGE, 4)},
    {"vabsdiff4[.add][.sat]" TYPES, THREE, VIDEO(DISTANCE, 4)},
    {"vmin4[.add][.sat]" TYPES, THREE, VIDEO(MIN, 4)},
    {"vmax4[.add][.sat]" TYPES, THREE, VIDEO(MAX, 4)},
    {"vset4[.add]" COMPARISON, THREE, VIDEO(SET, 4)},
};

EMU_FAMILY(video, "Video instructions", forms);
