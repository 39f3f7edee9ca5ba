/* The state of lowering one kernel, which the core's passes and forms share.
 *
 * kernel.c runs the passes. Instructions become operations on numbered values; as they do, what
 * never changes moves to a prologue, and copies and address arithmetic are seen through. Then
 * operations that nothing needs are dropped, and the values are given registers. */
#ifndef PTXA_EMULATOR_PTX_LOWERING_H
#define PTXA_EMULATOR_PTX_LOWERING_H

#include "base/array.h"
#include "emulator/core/access.h"
#include "emulator/core/device.h"
#include "emulator/core/module.h"
#include "emulator/core/program.h"
#include "emulator/ops/primitives.h"

/* Value 0 stands for none, and is what calls give after a failure. */
#define EMU_NO_VALUE 0u

/* An operand of emu_emit_as(), whose `reg` is a value. */
enum { EMU_OPERAND_VALUE = 0x80 };

/* base + ((index + bias) << shift) + displacement. Either value may be none. */
typedef struct {
    uint32_t base; /* the same for all of a block's threads */
    uint32_t index;
    uint32_t bias; /* added to a narrow index in 32 bits */
    uint8_t shift;
    bool is_signed; /* how the index is extended */
    uint64_t displacement;
} emu_address_sum;

typedef enum { EMU_FACT_NONE, EMU_FACT_COPY, EMU_FACT_SUM } emu_fact;

typedef struct {
    uint8_t width;
    uint8_t level;         /* EMU_BY_*, or EMU_VARYING */
    bool is_written_once;  /* one instruction writes it */
    bool is_scratch;       /* only the instruction that made it uses it */
    bool is_transfer;      /* it carries an argument or a result between functions */
    bool is_constant;      /* and then `bits` */
    bool is_uniform;       /* all lanes of a block's warps hold the same */
    bool is_zero_extended; /* its latest write left the upper 16 bits clear */
    bool is_in_loop;       /* its latest write is */
    uint32_t written;      /* the clock at that write */
    uint32_t block;        /* and the basic block */
    emu_fact fact;         /* about what that write gave it */
    uint32_t original;     /* for a copy */
    emu_address_sum sum;
    uint64_t bits;

    uint32_t read_count; /* by operations, once they are all there */
    bool decides_loop;
    uint8_t area; /* with `slot`, its register: see registers.c */
    uint32_t slot;
} emu_value;

typedef struct {
    uint32_t first_op, end_op;
    uint32_t first_edge, end_edge; /* to the blocks that may follow it */
    bool is_in_loop;
} emu_basic_block;

/* A function's instructions from `first` up to `end`. Its first block is empty, and sets it up. The
 * last is empty too, and returns. */
typedef struct {
    uint32_t first, end;
    bool falls_through, is_in_loop;
} emu_source_block;

/* A function of the kernel's call graph. */
typedef struct {
    const linked_function *function;
    uint32_t first_callee, end_callee;
    uint32_t cycle; /* shared by functions that may call each other; else 0 */
    uint32_t first_block, end_block;
    uint32_t first_value, end_value;
    uint64_t stack_bytes; /* with its callees' */
    uint32_t slot_end[3]; /* see registers.c */
    emu_reg_list *cleared, *spilled;
} emu_function;

/* Where a function's .local or .param variable is. */
typedef struct {
    bool is_in_frame, is_stored_to;
    uint32_t offset;      /* in the frame */
    uint32_t first_value; /* otherwise: its words, or one wide value */
} variable_storage;

typedef struct {
    uint32_t first_value;
    uint32_t write_count, read_count; /* by instructions; a doubtful one counts as both */
} emu_register_use;

/* A multiply and the add that it is fused into: see fusion.c. */
typedef struct emu_fusion emu_fusion;

/* A write to a register that is wider than the instruction's type, which waits for its value. */
typedef struct {
    emu_reg to, from;
    emu_type type;
} emu_extension;

/* The function being lowered. */
typedef struct {
    emu_function *function;
    const ptx_function *syntax;
    emu_register_use *registers;
    variable_storage *storage[4]; /* by ptx_scope, and then the variable's index */
    uint32_t *block_at;           /* by instruction: the basic block that starts there */
    emu_fusion *fusions;
    uint32_t frame_bytes, frame_alignment;
    bool has_frame; /* that it must leave on return */
    emu_reg frame, caller_top, return_address, carry;
} emu_function_state;

struct emu_lowering {
    ptxa_module *module;
    emu_program *program;
    emu_simd simd;
    arena scratch;
    bool is_out_of_memory;

    ARRAY(emu_function) functions; /* the kernel is first */
    ARRAY(uint32_t) callees;
    map function_numbers; /* by linked_function */
    uint32_t *function_order;
    map shared_addresses; /* by definition */

    ARRAY(emu_value) values;
    ARRAY(emu_input) inputs;
    map input_values;
    ARRAY(uint32_t) transfers[3]; /* predicates, narrow and wide */
    emu_reg return_transfer;
    size_t thread_invariants;

    ARRAY(emu_op) ops;
    ARRAY(emu_op) hoisted;
    ARRAY(emu_basic_block) blocks;
    ARRAY(uint32_t) edges;
    ARRAY(emu_unsupported) unsupported;
    map unsupported_names;
    uint32_t clock, block_clock; /* counts writes; and its reading when the block began */
    emu_op spare_op;             /* for emitting into after a failure */
    emu_reg spare_regs[EMU_MAX_OPERANDS];

    emu_function_state function;

    /* The instruction being lowered. */
    const ptx_instruction *instruction;
    const emu_match *match;
    const emu_code_location *location;
    emu_reg guard;
    uint32_t guard_flags;
    const char *rejection;
    ARRAY(emu_extension) extensions;
};

static inline bool emu_is_named(const ptx_instruction *instruction, const char *name) {
    return instruction->opcode->name[0] == name[0] && strcmp(instruction->opcode->name, name) == 0;
}

/* values.c */

static inline emu_value *emu_value_of(const emu_lowering *lowering, emu_reg reg) {
    return &lowering->values.items[reg.offset];
}
emu_reg emu_reg_of(const emu_lowering *lowering, uint32_t value);
emu_reg emu_new_value(emu_lowering *lowering, emu_width width);
emu_reg emu_input_value(emu_lowering *lowering, emu_input input, uint8_t level);
emu_width emu_width_of(emu_type type);

/* Returns `ok`, and remembers if memory ran out. */
bool emu_check_memory(emu_lowering *lowering, bool ok);
void *emu_scratch_alloc(emu_lowering *lowering, size_t count, size_t size);

/* Whether `value`, which `holder` was computed from, has stayed as it was then. */
bool emu_still_holds(const emu_lowering *lowering, uint32_t holder, uint32_t value);

/* The value that `reg` is a copy of, or itself. */
emu_reg emu_original(const emu_lowering *lowering, emu_reg reg);

/* Emits an operation of the core's own, which takes nothing from the instruction's form. */
emu_op *emu_emit_core(emu_lowering *lowering, emu_op op, const emu_reg *dst, size_t dst_count,
                      const emu_reg *src, size_t src_count);

/* Emits a primitive on `a`, and `b` unless that is no value. With no `to`, it makes a temporary. */
typedef struct {
    emu_primitive primitive;
    emu_reg to, a, b;
    uint64_t constant;
} emu_step;
emu_reg emu_emit_step(emu_lowering *lowering, emu_step step);

/* Gives an operation that has only a lane or a warp function its handler. */
void emu_settle_meaning(emu_op *op);

/* Moves the operations from `first_op` on to a prologue, if their results never change. */
void emu_hoist(emu_lowering *lowering, size_t first_op);

/* The sum of two wide values that are the same for the whole launch, computed in its prologue. For
 * other values, none. */
uint32_t emu_add_ahead(emu_lowering *lowering, uint32_t a, uint32_t b);

/* operands.c */

/* Emits the extensions from number `first` on. */
void emu_finish_writes(emu_lowering *lowering, size_t first);

/* The values of a register: how many, and the first. */
uint32_t emu_register_values(emu_lowering *lowering, uint32_t reg, uint32_t *first);

/* A variable's address in its own space, and that space. */
emu_address_sum emu_variable_address(emu_lowering *lowering, const ptx_variable *variable,
                                     ptx_space *space);

/* Packs values of `bits` bits into one word, and takes one out again. */
emu_reg emu_pack_word(emu_lowering *lowering, const emu_reg *parts, size_t count, unsigned bits);
void emu_unpack_field(emu_lowering *lowering, emu_reg to, emu_reg word, unsigned position,
                      emu_type type);

/* signature.c */

/* NULL if no form has that spelling. */
const emu_match *emu_match_of(emu_lowering *lowering, const char *spelling);
void emu_lower_as(emu_lowering *lowering, const emu_match *match,
                  const ptx_instruction *instruction);

/* addresses.c */

/* What the instruction will give its destination, if that is a sum that an access can do itself. */
bool emu_predict_sum(emu_lowering *lowering, const ptx_instruction *instruction,
                     emu_address_sum *out, emu_width *width);

/* Computes a sum into a value of `width`. */
emu_reg emu_sum_value(emu_lowering *lowering, emu_address_sum sum, emu_width width);

/* Where an access goes, as a memory operation takes it. */
typedef struct {
    emu_reg pointer; /* the index, which may be the whole address */
    emu_reg base;
    uint64_t displacement;
    uint32_t bias;
    uint8_t shift;
    bool is_signed;
    ptx_space space;
} emu_address;
emu_address emu_address_of(emu_lowering *lowering, const ptx_operand *operand, ptx_space space);
emu_address emu_frame_address(emu_lowering *lowering, uint32_t offset);

/* general/load_store.c */

/* Emits a load, a store or an atomic, whose `access` has its kind, type, parts and ordering. */
emu_op *emu_emit_access(emu_lowering *lowering, emu_memory_op access, emu_address address,
                        const emu_reg *dst, size_t dst_count, const emu_reg *values,
                        size_t value_count);

/* The instruction's ordering and scope. */
void emu_decode_order(const emu_lowering *lowering, emu_memory_op *access);

/* 2 for .v2, and so on. */
size_t emu_vector_length(const emu_lowering *lowering);

/* frames.c */

static inline emu_warp_function *emu_on_stack(const emu_lowering *lowering,
                                              emu_stack_function function) {
    return EMU_HANDLERS(emu_stack_functions, lowering->simd)[function];
}

/* Finds a place for each of the function's variables, and emits what a function starts with. */
void emu_enter_function(emu_lowering *lowering);
void emu_emit_return(emu_lowering *lowering);

/* Reads or writes a value of `type`, at `offset` in a .param variable. */
void emu_read_parameter(emu_lowering *lowering, const ptx_variable *variable, uint64_t offset,
                        emu_type type, emu_reg to);
void emu_write_parameter(emu_lowering *lowering, const ptx_variable *variable, uint64_t offset,
                         emu_type type, emu_reg from);

/* Moves a list of arguments or results into the transfer values, or out of them. */
void emu_send(emu_lowering *lowering, const ptx_operand *list);
void emu_receive(emu_lowering *lowering, const ptx_operand *list);

/* Where a call leaves the address to return to. */
emu_reg emu_return_transfer(emu_lowering *lowering);

/* Around a call that may come back to the function that makes it. */
void emu_emit_spill(emu_lowering *lowering, bool is_restore);

/* call_graph.c */

/* The parts of a call instruction. A list that is left out is empty. */
typedef struct {
    ptx_operand results, arguments;
    const ptx_operand *target;
} emu_call;
bool emu_parse_call(const ptx_instruction *instruction, emu_call *out);
uint64_t emu_argument_size(const ptx_function *caller, const ptx_operand *argument);

/* Whether a call through a pointer could mean `callee`. */
bool emu_may_call(const ptx_function *caller, const emu_call *call, const ptx_function *callee);

/* Fills `routines`, with callees first in `function_order`. */
fatbin_error *emu_find_routines(emu_lowering *lowering, const linked_function *kernel);
uint32_t emu_routine_number(const emu_lowering *lowering, const linked_function *function);

/* general/system.c */

/* Lowers a call of vprintf, malloc or the like. False if the name is none of them. */
bool emu_lower_system_call(emu_lowering *lowering, const char *name, const emu_call *call);

/* The value of a special register that changes: a clock. False if it is none of them. */
bool emu_lower_clock(emu_lowering *lowering, const char *name, emu_reg *out);

/* fusion.c */

/* Chooses the function's multiplies and adds to fuse. Its blocks will be lowered in this order. */
void emu_plan_fusion(emu_lowering *lowering, const emu_source_block *blocks, const uint32_t *order,
                     uint32_t count);

/* Lowers the instruction, and returns true, if it is a fused add. */
bool emu_lower_fused(emu_lowering *lowering, uint32_t instruction);

/* The passes, in order */

fatbin_error *emu_lay_out_shared(emu_lowering *lowering);               /* shared_layout.c */
void emu_lower_routine(emu_lowering *lowering, emu_function *function); /* function.c */
void emu_drop_unused(emu_lowering *lowering);                           /* analysis.c */
void emu_coalesce_moves(emu_lowering *lowering);
void emu_find_waits(emu_lowering *lowering);
fatbin_error *emu_assign_registers(emu_lowering *lowering); /* registers.c */

/* Once registers are assigned. */
bool emu_has_register(const emu_lowering *lowering, emu_reg value);
bool emu_is_transient(const emu_lowering *lowering, emu_reg value);
emu_reg emu_register_of(const emu_lowering *lowering, emu_reg reg);

/* An operation that a pass has dropped. */
static inline bool emu_is_dropped(const emu_op *op) {
    return !op->run && !(op->flags & EMU_CONTROL);
}

#endif
