/* Helps a row build its instruction out of simpler operations, whose meanings are written
 * elsewhere: a 16-bit division is a 32-bit one of extended operands. */
#ifndef PTXA_EMULATOR_PTX_COMPOSE_H
#define PTXA_EMULATOR_PTX_COMPOSE_H

#include "emulator/ptx/form.h"

/* Spellings that many rows share. */
#define INTEGERS_16_32 "(.s16|.u16|.s32|.u32)"
#define INTEGERS_64 "(.s64|.u64)"
#define INTEGERS_32 "(.s32|.u32)"
#define ROUNDINGS "(.rn|.rz|.rm|.rp)"
#define ANY_ROUNDING "[.rn|.rz|.rm|.rp]"
#define INTEGER_ROUNDINGS "(.rni|.rzi|.rmi|.rpi)"

#define EMU_REGISTERS(...) \
    (const emu_reg[]){__VA_ARGS__}, sizeof((const emu_reg[]){__VA_ARGS__}) / sizeof(emu_reg)

/* Emits `spelling`, with a new register as its destination, and returns that. */
emu_reg emu_compute(emu_lowering *lowering, const char *spelling, emu_width width,
                    const emu_reg *sources, size_t count);

/* Emits an operation with this handler, whatever the row's own meaning. */
emu_op *emu_emit_handler(emu_lowering *lowering, emu_handler *run, emu_reg destination,
                         const emu_reg *sources, size_t count);

/* The `data` of an approximate division's row. It turns the operands into two factors, whose
 * product is the quotient. */
typedef struct {
    void (*make_factors)(emu_lowering *lowering, emu_reg operands[2]);
} emu_quotient;

/* An integer source. One of 16 bits is extended to 32. */
emu_reg emu_extended_source(emu_lowering *lowering, const ptx_operand *operand, emu_type type);

/* The `lower` of a row "T = T ..." or "W = T T [W]" on 16 bits, whose meaning is for 32. */
emu_lower_function emu_lower_extended;

#endif
