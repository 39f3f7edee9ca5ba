/* The vector handlers that the core emits itself. Each table is built for every instruction set. */
#ifndef PTXA_EMULATOR_OPS_PRIMITIVES_H
#define PTXA_EMULATOR_OPS_PRIMITIVES_H

#include "emulator/ptx/form.h"

typedef enum {
    EMU_MOVE_PREDICATE,
    EMU_MOVE_NARROW,
    EMU_MOVE_WIDE,
    EMU_NOT_PREDICATE,
    EMU_ADD_NARROW,
    EMU_ADD_WIDE,
    EMU_LOW_HALF,
    EMU_HIGH_HALF,
    EMU_JOIN_HALVES,
    EMU_WIDEN_UNSIGNED,
    EMU_WIDEN_SIGNED,
    EMU_FIELD_UNSIGNED, /* for these three, `constant` is from emu_field() */
    EMU_FIELD_SIGNED,
    EMU_INSERT_FIELD, /* the first source, with the low bits of the second in the field */
    EMU_IS_IN_WINDOW, /* the one at `constant`; with 0, in none */
    EMU_PRIMITIVE_COUNT,
} emu_primitive;

static inline uint64_t emu_field(unsigned position, unsigned bits) {
    return position | bits << 8;
}

/* How a lane's access maps to registers: bytes and halves fill one, and a word is 32 bits. */
typedef enum {
    EMU_SHAPE_U8,
    EMU_SHAPE_S8,
    EMU_SHAPE_U16,
    EMU_SHAPE_S16,
    EMU_SHAPE_WORD,
    EMU_SHAPE_2_WORDS,
    EMU_SHAPE_4_WORDS,
    EMU_SHAPE_WIDE,
    EMU_SHAPE_2_WIDE,
    EMU_SHAPE_COUNT,
} emu_shape;

typedef emu_handler *const emu_handler_table[];

#define EMU_DECLARE_HANDLERS(name) \
    extern emu_handler_table name##_baseline, name##_avx2, name##_avx512

EMU_DECLARE_HANDLERS(emu_primitives);   /* by emu_primitive */
EMU_DECLARE_HANDLERS(emu_loads);        /* by emu_shape */
EMU_DECLARE_HANDLERS(emu_stores);       /* likewise */
EMU_DECLARE_HANDLERS(emu_local_loads);  /* likewise */
EMU_DECLARE_HANDLERS(emu_local_stores); /* likewise */
EMU_DECLARE_HANDLERS(emu_atomics);      /* just one */

typedef enum {
    /* Takes as many bytes as its source says, aligned to `constant`. Gives their address, and the
     * top of the stack as it was, which EMU_POP_FRAME takes. */
    EMU_PUSH_FRAME,
    EMU_POP_FRAME,
    EMU_READ_STACK_TOP,
    EMU_SAVE_REGISTERS, /* these three work on the emu_reg_list `data` */
    EMU_RESTORE_REGISTERS,
    EMU_CLEAR_REGISTERS,
} emu_stack_function;

typedef emu_warp_function *const emu_stack_table[];
extern emu_stack_table emu_stack_functions_baseline, emu_stack_functions_avx2,
    emu_stack_functions_avx512;

/* One of those tables, for an emu_simd. */
#if defined(__x86_64__)
#define EMU_HANDLERS(name, simd)               \
    ((simd) == EMU_SIMD_AVX512 ? name##_avx512 \
     : (simd) == EMU_SIMD_AVX2 ? name##_avx2   \
                               : name##_baseline)
#else
#define EMU_HANDLERS(name, simd) ((void)(simd), name##_baseline)
#endif

#endif
