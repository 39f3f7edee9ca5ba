/* Decodes and prints SASS, the machine code of NVIDIA GPUs from sm_75 to sm_121.
 *
 * An instruction is one 128-bit word. sass_decode() fills the caller's struct from the table in
 * table/, with no allocation and no state, so threads may share everything. Printing is a separate
 * step. A word that the table does not fully explain decodes as unknown: nothing is guessed.
 *
 * Relocations are not applied, so a call to another section has the target 0. */
#ifndef FATBIN_SASS_SASS_H
#define FATBIN_SASS_SASS_H

#include "base/error.h"

enum {
    SASS_WORD_BYTES = 16,
    SASS_MAX_OPERANDS = 12,
    SASS_MAX_MODIFIERS = 12,
    SASS_OPERAND_REGISTERS = 3,
    SASS_MAX_TEXT = 512,      /* no instruction's text is longer, NUL included */
    SASS_ZERO_REGISTER = 255, /* the number of RZ and URZ */
    SASS_TRUE_PREDICATE = 7,  /* of PT and UPT */
    SASS_OLDEST_SM = 75,
    SASS_NEWEST_SM = 121,
};

typedef struct {
    uint64_t low, high;
} sass_word;

typedef enum {
    SASS_FILE_NONE,
    SASS_FILE_R,  /* 32 bits a thread */
    SASS_FILE_UR, /* 32 bits a warp */
    SASS_FILE_P,  /* a predicate a thread */
    SASS_FILE_UP, /* a predicate a warp */
    SASS_FILE_B,  /* a convergence barrier */
} sass_file;

/* A run of consecutive registers. RZ, URZ, PT and UPT hold no state: their count is 0. */
typedef struct {
    uint8_t file; /* sass_file */
    uint8_t number;
    uint8_t count;
} sass_register;

static inline bool sass_is_predicate(sass_register r) {
    return r.file == SASS_FILE_P || r.file == SASS_FILE_UP;
}

typedef enum {
    SASS_OPERAND_REGISTER,   /* registers[0] */
    SASS_OPERAND_IMMEDIATE,  /* value: an integer, or a float's bits as encoded; see `type` */
    SASS_OPERAND_CONSTANT,   /* c[bank][value + registers] */
    SASS_OPERAND_ADDRESS,    /* memory at the registers + value, in the instruction's `space` */
    SASS_OPERAND_TARGET,     /* value: a code offset from the start of the section */
    SASS_OPERAND_SPECIAL,    /* a special register; `name` is "SR_TID.X" or the like */
    SASS_OPERAND_PREDICATES, /* PR or UPR: registers[0] spans the file, value is the mask in use */
    SASS_OPERAND_KEYWORD,    /* a word such as "2D" or "gsb0", in `name` */
} sass_operand_kind;

/* What happens to a REGISTER or PREDICATES operand, or to the memory behind an ADDRESS. The
 * registers inside a CONSTANT or an ADDRESS are only ever read. */
typedef enum {
    SASS_READ = 1,
    SASS_WRITE = 2,
    SASS_READ_WRITE = SASS_READ | SASS_WRITE,
} sass_role;

typedef enum {
    SASS_TYPE_BITS, /* untyped, or typed by a modifier */
    SASS_TYPE_UNSIGNED,
    SASS_TYPE_SIGNED,
    SASS_TYPE_F16,
    SASS_TYPE_F16X2,
    SASS_TYPE_BF16,
    SASS_TYPE_BF16X2,
    SASS_TYPE_F32,
    SASS_TYPE_F64, /* an immediate holds the top 32 bits */
} sass_type;

typedef enum {
    SASS_NEGATE = 1 << 0,   /* -R0 */
    SASS_ABSOLUTE = 1 << 1, /* |R0| */
    SASS_INVERT = 1 << 2,   /* ~R0, or !P0 */
    SASS_REUSE = 1 << 3,
    SASS_HIDDEN = 1 << 4, /* takes part, but is not printed */
} sass_operand_flag;

typedef struct {
    uint8_t kind;  /* sass_operand_kind */
    uint8_t role;  /* sass_role */
    uint8_t type;  /* sass_type */
    uint8_t flags; /* sass_operand_flag */
    uint8_t bank;  /* of a CONSTANT */
    /* Unused entries have SASS_FILE_NONE. An ADDRESS has up to three: a base, a uniform offset and
     * a descriptor, which counts even on targets that do not print it. */
    sass_register registers[SASS_OPERAND_REGISTERS];
    int64_t value;
    const char *name; /* else NULL; on a REGISTER or CONSTANT, a selector such as "H0_H0" */
} sass_operand;

/* Where control goes. All but NEXT are conditional if sass_is_conditional() says so. */
typedef enum {
    SASS_FLOW_NEXT,
    SASS_FLOW_BRANCH,        /* to `target` */
    SASS_FLOW_INDIRECT,      /* BRX, JMX: the cubin's .nv.info lists the targets */
    SASS_FLOW_CALL,          /* to `target`, in this section */
    SASS_FLOW_CALL_EXTERNAL, /* through a register or a relocation */
    SASS_FLOW_RETURN,
    SASS_FLOW_EXIT,
    SASS_FLOW_TRAP,
} sass_flow;

typedef enum {
    SASS_SPACE_NONE,
    SASS_SPACE_GENERIC,
    SASS_SPACE_GLOBAL,
    SASS_SPACE_SHARED,
    SASS_SPACE_LOCAL,
    SASS_SPACE_CONSTANT, /* LDC and LDCU, not an operand in a constant bank */
    SASS_SPACE_TEXTURE,  /* textures and surfaces */
    SASS_SPACE_TENSOR,   /* tensor memory, from sm_100 */
} sass_space;

/* The kind of work, for an instruction mix. */
typedef enum {
    SASS_CLASS_OTHER,
    SASS_CLASS_INTEGER,
    SASS_CLASS_HALF,
    SASS_CLASS_FLOAT,
    SASS_CLASS_DOUBLE,
    SASS_CLASS_SPECIAL, /* MUFU */
    SASS_CLASS_TENSOR,
    SASS_CLASS_CONVERT,
    SASS_CLASS_MOVE,
    SASS_CLASS_PREDICATE,
    SASS_CLASS_LOAD,
    SASS_CLASS_STORE,
    SASS_CLASS_ATOMIC,
    SASS_CLASS_COPY, /* asynchronous, from memory to memory */
    SASS_CLASS_TEXTURE,
    SASS_CLASS_WARP, /* shuffles, votes, matches and reductions */
    SASS_CLASS_SYNC, /* barriers, fences and reconvergence */
    SASS_CLASS_CONTROL,
} sass_class;

enum { SASS_NO_SCOREBOARD = 7 };

/* What the compiler tells the warp scheduler. Valid in unknown instructions too. */
typedef struct {
    uint8_t stall;         /* cycles before the next instruction may issue */
    bool yield;            /* the scheduler should prefer another warp (the bit is clear) */
    uint8_t write_barrier; /* scoreboard released when the results are written */
    uint8_t read_barrier;  /* scoreboard released when the sources have been read */
    uint8_t wait_mask;     /* scoreboards to wait for first */
} sass_schedule;

typedef struct {
    sass_word word;
    uint64_t pc;
    const struct sass_row *row; /* NULL if the word is unknown; then only `schedule` is filled */
    const char *mnemonic;       /* "IMAD" */
    /* What the row does, whatever its spelling or datapath: "imad_wide" for IMAD.WIDE and
     * UIMAD.WIDE, "load" for LDG and LDS. The table's `op` lines name them. */
    const char *operation;
    const char *modifiers[SASS_MAX_MODIFIERS]; /* in print order: "WIDE", "STRONG.GPU" */
    sass_operand guard;                        /* a predicate; PT (count 0) if there is none */
    sass_operand operands[SASS_MAX_OPERANDS];
    uint8_t modifier_count, operand_count;
    uint8_t op_class;     /* sass_class */
    uint8_t flow;         /* sass_flow */
    uint8_t space;        /* sass_space; a copy gives its source's */
    uint8_t access_bytes; /* moved for each thread by a load, store, atomic or LDGSTS; else 0 */
    bool has_target;      /* BSSY and LEPC have one too, but do not go there */
    uint64_t target;      /* from the start of the section; may lie outside it in a damaged file */
    sass_schedule schedule;
} sass_instruction;

/* The encoding of a group of targets. sm_90 and sm_90a share one. */
typedef uint8_t sass_isa;

/* Finds the encoding of sm_`sm` (90 for sm_90a). Returns false if the table has none. */
bool sass_isa_of(unsigned sm, sass_isa *out);
/* Returns the error for a target that the table lacks, with what to do instead. */
MAKES_ERROR fatbin_error *sass_unsupported(unsigned sm);

/* Reads SASS_WORD_BYTES bytes at any alignment. */
sass_word sass_word_at(const void *bytes);

/* Decodes the word found `pc` bytes into its section. Returns false if it is unknown. */
bool sass_decode(sass_isa isa, sass_word word, uint64_t pc, sass_instruction *out);

/* `modifier` is one name without dots, such as "GPU". */
bool sass_has_modifier(const sass_instruction *instruction, const char *modifier);

/* Returns whether the instruction may have no effect: it has a guard, or it is a branch, call,
 * return or exit with a condition of its own (`BRA P1, ...`, `BRA.U !UP0, ...`, `BRA.DIV`). */
bool sass_is_conditional(const sass_instruction *instruction);

/* Writes cuobjdump's text, such as "@P0 IADD3 R1, R1, -0x8, RZ", with no final ';', into `buffer`,
 * and returns its length. An unknown word gives "UNKNOWN 0x" and its 32 hex digits. */
size_t sass_print(const sass_instruction *instruction, char buffer[SASS_MAX_TEXT]);

/* Appends `least` to 16 hex digits and no NUL, and returns the new end: printf is too slow for the
 * addresses and words beside a listing. */
char *sass_put_hex_digits(char *out, uint64_t value, unsigned least);

#endif
