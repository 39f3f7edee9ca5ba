/* The video instructions, whose operands have suffixes that select bytes and halves. */
#include "emulator/ptx/lowering.h"

#include "emulator/ops/video.h"

/* A scalar instruction's .b2 or .h1, or the whole word. */
static bool read_part(const char *suffix, unsigned word_at, video_part *out) {
    *out = (video_part){word_at, 32};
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
        video_part *which = operand == 0   ? &form->elements[index].d
                            : operand == 1 ? &form->elements[i].a
                                           : &form->elements[i].b;
        *which = (video_part){index * bits, bits};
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

static video_second_operation second_operation(const ptx_opcode *opcode) {
    return ptx_has_modifier(opcode, "add")   ? VIDEO_SECOND_ADD
           : ptx_has_modifier(opcode, "min") ? VIDEO_SECOND_MIN
           : ptx_has_modifier(opcode, "max") ? VIDEO_SECOND_MAX
                                             : VIDEO_NO_SECOND;
}

/* The row's argument is the video_operation. A digit in the opcode is the number of elements. */
static void lower_video(ptx_lowering *lowering, const ptx_instruction *instruction) {
    video_form *form = emu_program_alloc(lowering->builder, sizeof *form);
    if (!form || !ptx_expect_operands(lowering, 3, 4))
        return;
    const ptx_opcode *opcode = instruction->opcode;
    const ptx_operand *operands = instruction->operands;
    *form = (video_form){.operation = lowering->match->form->argument,
                         .second = second_operation(opcode),
                         .true_if = ptx_comparison(opcode),
                         .wraps = ptx_has_modifier(opcode, "wrap"),
                         .scale = ptx_has_modifier(opcode, "shr7")    ? 7
                                  : ptx_has_modifier(opcode, "shr15") ? 15
                                                                      : 0,
                         .negates_product = operands[1].is_negated != operands[2].is_negated,
                         .negates_addend = instruction->operand_count > 3 && operands[3].is_negated,
                         .adds_one = ptx_has_modifier(opcode, "po"),
                         .count = strchr(opcode->name, '4')   ? 4
                                  : strchr(opcode->name, '2') ? 2
                                                              : 1};
    for (unsigned i = 0, first = form->operation == VIDEO_SET; first + i < 3; i++)
        form->is_signed[first + i] = emu_type_is_signed(ptx_prototype(lowering)->type[i]);
    if (!read_selectors(operands, form))
        emu_reject(lowering->builder, "a selector that this instruction does not have");
    ptx_emit_form(lowering)->data = form;
}

#define SECOND "[.add|.min|.max]"
#define TYPES INTEGERS_32 INTEGERS_32 INTEGERS_32
#define COMPARISON "(.eq|.ne|.lt|.le|.gt|.ge)" INTEGERS_32 INTEGERS_32
#define SHIFT "(.clamp|.wrap)[.sat]" INTEGERS_32 INTEGERS_32 ".u32"
#define SCALAR(operation) \
    "b32 = b32 b32 b32?", {EMU_OP_VIDEO_SCALAR}, lower_video, VIDEO_##operation
#define SIMD(operation) "b32 = b32 b32 b32", {EMU_OP_VIDEO_SIMD}, lower_video, VIDEO_##operation

static const ptx_form forms[] = {
    {"vadd" SECOND "[.sat]" TYPES, SCALAR(ADD)},
    {"vsub" SECOND "[.sat]" TYPES, SCALAR(SUBTRACT)},
    {"vabsdiff" SECOND "[.sat]" TYPES, SCALAR(DISTANCE)},
    {"vmin" SECOND "[.sat]" TYPES, SCALAR(MIN)},
    {"vmax" SECOND "[.sat]" TYPES, SCALAR(MAX)},
    {"vshl" SECOND SHIFT, SCALAR(SHIFT_LEFT)},
    {"vshr" SECOND SHIFT, SCALAR(SHIFT_RIGHT)},
    {"vset" SECOND COMPARISON, SCALAR(SET)},
    {"vmad[.po][.shr7|.shr15][.sat]" TYPES,
     "b32 = b32 b32 b32",
     {EMU_OP_VIDEO_MULTIPLY_ADD},
     lower_video,
     VIDEO_PRODUCT},
    {"vadd2[.add][.sat]" TYPES, SIMD(ADD)},
    {"vsub2[.add][.sat]" TYPES, SIMD(SUBTRACT)},
    {"vavrg2[.add][.sat]" TYPES, SIMD(AVERAGE)},
    {"vabsdiff2[.add][.sat]" TYPES, SIMD(DISTANCE)},
    {"vmin2[.add][.sat]" TYPES, SIMD(MIN)},
    {"vmax2[.add][.sat]" TYPES, SIMD(MAX)},
    {"vset2[.add]" COMPARISON, SIMD(SET)},
    {"vadd4[.add][.sat]" TYPES, SIMD(ADD)},
    {"vsub4[.add][.sat]" TYPES, SIMD(SUBTRACT)},
    {"vavrg4[.add][.sat]" TYPES, SIMD(AVERAGE)},
    {"vabsdiff4[.add][.sat]" TYPES, SIMD(DISTANCE)},
    {"vmin4[.add][.sat]" TYPES, SIMD(MIN)},
    {"vmax4[.add][.sat]" TYPES, SIMD(MAX)},
    {"vset4[.add]" COMPARISON, SIMD(SET)},
};

PTX_FAMILY(video, "Video instructions", forms, NULL);
