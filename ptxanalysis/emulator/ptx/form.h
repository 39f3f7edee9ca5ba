/* The table of instruction forms, and how a PTX instruction becomes operations.
 *
 * A family is one file with one table, listed in families.h. The files in vector/ are compiled once
 * for each instruction set, and those in general/ once. An instruction takes the first row that
 * matches it, so fast rows for common forms stand before a general row for the rest:
 *
 *     static const emu_form forms[] = {
 *         {"add(.s16|.u16|.s32|.u32)", "T = T T", .run = add_32},
 *         {"add[.rn|.rz|.rm|.rp][.ftz][.sat].f32", "T = T T", .lane = add_f32},
 *         {"shfl.sync.up.b32", "b32|pred = b32 b32 b32 b32", .warp = up, .flags = EMU_MEMBERS},
 *     };
 *     EMU_FAMILY(integer, "Integer arithmetic", forms);
 *
 * A SPELLING is the opcode, and then its modifiers: `.word` must be there, one of `(.a|.b)` must
 * be, and one of `[.a|.b]` may be. Brackets of either kind fill the operation's `choice`, in order.
 * Types, .row and .col must come in the order given, and other modifiers may come in any.
 *
 * OPERANDS has a word for each operand: the destinations, then `=`, then the sources. With no `=`
 * all are sources. The words are:
 *     u32, pred...  a value of that type. Immediates are converted, `!p` is negated, `_` is a spare
 *                   register, and a register that is wider than the type is cut, or extended.
 *     T, U, V       a value of the instruction's first, second or third type
 *     W             an integer twice as wide as T
 *     T|pred        a pair. The second register is there even if the instruction leaves it out.
 *     {T}           a vector of any length, as that many registers. A lone value counts as one.
 *     @shared       an address in that space, as a 64-bit generic address. Also @global, and @ for
 *                   the space that the instruction names, if it names one.
 *     carry         the carry flag, a predicate that the instruction does not write out
 *     pred?         a last operand that may be left out: see `src_count`
 *
 * What these cannot say, a row's `lower` does with the functions below. */
#ifndef PTXA_EMULATOR_PTX_FORM_H
#define PTXA_EMULATOR_PTX_FORM_H

#include "emulator/core/op.h"

typedef struct emu_lowering emu_lowering;
typedef void emu_lower_function(emu_lowering *lowering, const ptx_instruction *instruction);

typedef struct {
    const char *spelling;
    const char *operands; /* may be NULL if `lower` does not ask for emu_emit_form() */
    /* Its meaning: one of these three. */
    emu_handler *run;
    emu_lane_function *lane;
    emu_warp_function *warp;
    emu_lower_function *lower; /* NULL: just emu_emit_form() */
    uint32_t flags;
    uint64_t constant; /* these two are for the meaning to read */
    const void *data;
} emu_form;

typedef struct {
    const char *title;
    const emu_form *forms;
    size_t count;
} emu_family;

/* The build defines EMU_SIMD for the files in vector/. This gives each build its own names. */
#define EMU_PASTE(name, suffix) name##_##suffix
#define EMU_EXPAND_AND_PASTE(name, suffix) EMU_PASTE(name, suffix)
#ifdef EMU_SIMD
#define EMU_VARIANT(name) EMU_EXPAND_AND_PASTE(name, EMU_SIMD)
#else
#define EMU_VARIANT(name) name
#endif

#define EMU_FAMILY(name, title, forms)                               \
    const emu_family EMU_VARIANT(emu_family_##name) = {title, forms, \
                                                       sizeof(forms) / sizeof((forms)[0])}

/* Every family in the order of families.h, as the baseline has them; NULL past the last. */
const emu_family *emu_family_at(size_t index);

/* Lowering
 *
 * Nothing here returns a failure. After a wrong operand, or when memory runs out, the calls go on
 * giving harmless values, and the core then replaces the instruction with one that names the cause
 * to a thread that reaches it. Operations run in the order in which they were emitted, all under
 * the instruction's guard. So get the sources first, since that may emit some. */

enum { EMU_MAX_OPERANDS = 96 }; /* the destinations, or the sources, of one operation */

/* What every operation of this instruction starts as: the row's meaning, flags and constants, and
 * the decoded modifiers. */
const emu_op *emu_prototype(const emu_lowering *lowering);

/* Emits the row's operation, by its `operands`. The result may be changed until the next emit. */
emu_op *emu_emit_form(emu_lowering *lowering);

/* The `lower` of an instruction that has no effect here. */
emu_lower_function emu_lower_nothing;

/* Emits a copy of the prototype with these registers. Set its `run`, `lane` or `warp` to give it
 * another meaning: `run` is taken first, then `warp`, so clear those that come before yours. */
emu_op *emu_emit(emu_lowering *lowering, const emu_reg *dst, size_t dst_count, const emu_reg *src,
                 size_t src_count);

/* A copy, which later operations can often see through. */
void emu_emit_move(emu_lowering *lowering, emu_reg to, emu_reg from);

/* Lowers another instruction, such as "xor.b32", whose operands are these registers. */
void emu_emit_as(emu_lowering *lowering, const char *spelling, const emu_reg *operands,
                 size_t count);

/* Operands, as the words above describe them. Suffixes (.b0, .h1) and a video instruction's minus
 * sign are the caller's to read. */
emu_reg emu_source(emu_lowering *lowering, const ptx_operand *operand, emu_type type);
emu_reg emu_destination(emu_lowering *lowering, const ptx_operand *operand, emu_type type);
emu_reg emu_generic_address(emu_lowering *lowering, const ptx_operand *operand, ptx_space space);

/* The elements of a vector, or a lone value, into `out`. Returns how many. */
size_t emu_sources(emu_lowering *lowering, const ptx_operand *operand, emu_type type, emu_reg *out,
                   size_t capacity);
size_t emu_destinations(emu_lowering *lowering, const ptx_operand *operand, emu_type type,
                        emu_reg *out, size_t capacity);

/* Whether it is a predicate register, for an operand that may be of either kind. */
bool emu_is_predicate(const emu_lowering *lowering, const ptx_operand *operand);

/* The space that the instruction names, or PTX_SPACE_GENERIC. */
ptx_space emu_named_space(const emu_lowering *lowering);

emu_reg emu_constant(emu_lowering *lowering, emu_width width, uint64_t bits);
emu_reg emu_temporary(emu_lowering *lowering, emu_width width);
emu_reg emu_carry(emu_lowering *lowering);

/* Whether a source is known while lowering, so that a quicker handler can be chosen. */
bool emu_is_constant(const emu_lowering *lowering, emu_reg reg, uint64_t *bits);

/* Whether the upper 16 bits of a narrow source are known to be clear. */
bool emu_is_zero_extended(const emu_lowering *lowering, emu_reg reg);

/* Zeroed memory that lives as long as the operations, for their `data`. NULL if there is none. */
void *emu_lowering_alloc(emu_lowering *lowering, size_t size);

/* Gives up on this instruction: "a selector that is not constant". */
void emu_reject(emu_lowering *lowering, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Refuses, and returns false, unless the instruction has from `least` to `most` operands. */
bool emu_expect_operands(emu_lowering *lowering, uint32_t least, uint32_t most);

#endif
