/* One function, in the terms that SASS and PTX share. from_sass.c and from_ptx.c make it, and no
 * analysis knows which of them did. */
#ifndef PTXA_FLOW_PROGRAM_H
#define PTXA_FLOW_PROGRAM_H

#include "base/array.h"
#include "base/error.h"
#include "ptx/tree.h"
#include "sass/sass.h"

#define FLOW_NONE UINT32_MAX /* no instruction, block, loop or register */
#define FLOW_MAX_INSNS ((size_t)1 << 23)

typedef enum {
    FLOW_GENERAL,
    FLOW_PREDICATE,
    FLOW_UNIFORM,
    FLOW_UNIFORM_PREDICATE,
    FLOW_FILE_COUNT,
} flow_file;

typedef struct {
    uint8_t file;   /* flow_file */
    uint16_t words; /* what it adds to the pressure: 2 for a 64-bit register of PTX */
} flow_register;

/* Two ways to decide which registers are live. The first is how `nvdisasm -plr` counts, so that
 * figures can be compared with it: by the calling convention, a call overwrites every scratch
 * register, and a return reads every preserved one. The exact view knows that ptxas's own helpers
 * follow no convention, and that values stay live across calls to them. Each other difference is
 * noted where it is made. */
typedef enum { FLOW_VIEW_NVDISASM = 1, FLOW_VIEW_EXACT = 2, FLOW_VIEW_BOTH = 3 } flow_view;

typedef struct {
    uint32_t reg;
    uint8_t role;  /* sass_role */
    uint8_t views; /* flow_view */
} flow_access;

typedef enum {
    FLOW_FALLS_THROUGH,
    FLOW_CALLS,    /* and then falls through */
    FLOW_BRANCHES, /* to one of its targets */
    FLOW_LEAVES,   /* returns or exits */
} flow_control;

/* How an instruction's results can differ between the threads of a warp. */
typedef enum {
    FLOW_OP_VARYING, /* in any way */
    FLOW_OP_UNIFORM, /* never */
    FLOW_OP_PURE,    /* only if something that it reads does */
    /* The rest are pure too, but `result` is followed bit by bit from the sources a, b and c. */
    FLOW_OP_MOVE,         /* a */
    FLOW_OP_ADD,          /* a + b + c */
    FLOW_OP_MULTIPLY_ADD, /* a * b + c */
    FLOW_OP_SHIFT_ADD,    /* (a << b) + c */
    FLOW_OP_SHIFT_RIGHT,  /* (a >> b) + c */
    FLOW_OP_DIVIDE,       /* a / b */
    FLOW_OP_LOGIC,        /* any function of a, b and c, by its `truth_table` */
    FLOW_OP_LESS,         /* a < b, or its opposite */
    FLOW_OP_BROADCAST,    /* a, from the lane b */
} flow_op;

typedef enum {
    FLOW_SOURCE_CONSTANT,
    FLOW_SOURCE_REGISTER,
    FLOW_SOURCE_UNIFORM,     /* unknown, but the same for all threads */
    FLOW_SOURCE_BLOCK_INDEX, /* blockIdx.x */
    FLOW_SOURCE_BLOCK_SIZE,  /* `value` is the dimension, from 0 */
    /* The rest may vary. */
    FLOW_SOURCE_THREAD_INDEX, /* `value` is the dimension */
    FLOW_SOURCE_LANE,
    FLOW_SOURCE_VARYING,
} flow_source_kind;

/* Zero is the constant 0. */
typedef struct {
    uint64_t value; /* the constant, the register or the dimension */
    uint8_t kind;   /* flow_source_kind */
    bool negated, inverted;
} flow_source;

typedef struct {
    flow_source sources[3];
    uint32_t result;  /* a register, or FLOW_NONE */
    uint32_t nonzero; /* a predicate that tells whether the result is zero, or FLOW_NONE */
    uint8_t op;       /* flow_op */
    uint8_t width;    /* of a and b, in bits; they are extended from there */
    uint8_t result_width;
    uint8_t truth_table; /* as LOP3 has it: a is 0xf0, b 0xcc and c 0xaa */
    bool is_signed;
} flow_formula;

/* One instruction. */
typedef struct {
    uint64_t position;               /* an offset in SASS; a line of the text in PTX */
    const source_location *location; /* in the source, or NULL */
    flow_formula formula;
    uint32_t first_access, access_count;
    uint32_t first_target, target_count;
    uint32_t guard;       /* a predicate without which it has no effect, or FLOW_NONE */
    uint8_t control;      /* flow_control */
    uint8_t op_class;     /* sass_class */
    uint8_t space;        /* sass_space */
    uint8_t access_bytes; /* that a load or store moves for each thread */
    bool conditional;     /* a branch or exit that may fall through instead */
    bool returns;         /* leaves by a RET of SASS */
    bool jumps_by_call;   /* a branch that is spelt CALL, which nvdisasm takes for a call */
    bool guard_negated;
    bool starts_block;    /* an instruction targets it, if only as a reconvergence point */
    bool starts_function; /* the first instruction, or that of a helper in the same section */
    bool is_spill;        /* a spill or refill, by the cubin's record */
    bool widens_float;    /* converts a float to a double */
    bool is_padding;      /* lies after the last instruction that can run */
    bool is_unknown;      /* could not be decoded, so its registers are missing */
} flow_insn;

/* A zeroed struct is an empty program. `failed` records that memory ran out while it was built. */
typedef struct {
    ARRAY(flow_insn) insns;
    ARRAY(flow_register) registers;
    ARRAY(flow_access) accesses;
    ARRAY(uint32_t) targets; /* instructions */
    size_t own_insns;        /* those before its first helper */
    uint32_t block[3];       /* the shape that the function requires; else zeros */
    bool is_kernel;
    bool is_virtual;     /* PTX, whose registers ptxas has yet to allocate */
    bool records_spills; /* else no instruction is a known spill */
    bool failed;
} flow_program;

/* Appends an instruction that falls through, reads and writes nothing, and has a varying result.
 * The pointer is valid until the next call. Returns NULL if memory ran out. */
flow_insn *flow_add_insn(flow_program *p, uint64_t position);
/* These add to the last instruction. A target past the last instruction leaves the function. */
void flow_add_access(flow_program *p, uint32_t reg, sass_role role, flow_view views);
void flow_add_target(flow_program *p, uint64_t insn);
/* Adds an access to any instruction, after all of them have been added. */
void flow_add_late_access(flow_program *p, flow_insn *insn, flow_access access);
/* Makes room for a function of that many instructions, or says that it has too many. */
MUST_USE fatbin_error *flow_reserve_insns(flow_program *p, size_t count);
/* Ends the building. On failure it frees the program. */
MUST_USE fatbin_error *flow_program_finish(flow_program *p);
void flow_program_free(flow_program *p);

static inline const flow_access *flow_accesses(const flow_program *p, const flow_insn *insn) {
    return insn->access_count ? &p->accesses.items[insn->first_access] : NULL;
}

/* Returns whether control can fall through to the next instruction. */
static inline bool flow_falls_through(const flow_insn *insn) {
    return insn->control == FLOW_FALLS_THROUGH || insn->control == FLOW_CALLS || insn->conditional;
}

/* Returns whether a list like " add sub " holds the word. The front ends' tables are written as
 * such lists. */
bool flow_lists_word(const char *list, const char *word);

/* Translates a PTX function into a program, which borrows its source locations from the function's
 * module. */
MUST_USE fatbin_error *flow_from_ptx(const ptx_function *function, flow_program *out);

#endif
