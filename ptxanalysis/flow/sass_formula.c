/* What SASS instructions compute, as far as divergence needs it: the arithmetic of indices, bit by
 * bit, and for the rest only whether equal inputs give equal results. */
#include "flow/sass_formula.h"

#define MAX_SOURCES 5

/* Where constant bank 0 holds blockDim. */
#define BLOCK_SIZE_OFFSET(sm) ((sm) >= 100 ? 0x360 : 0)

typedef struct {
    const sass_instruction *instruction;
    flow_source sources[MAX_SOURCES]; /* the data that it reads, in order; no predicates */
    size_t count;
    uint32_t result, predicate; /* the first of each that it writes */
} operands;

uint32_t sass_register_number(sass_register run, unsigned index) {
    static const struct {
        uint32_t first, end;
    } files[SASS_FILE_B + 1] = {
        [SASS_FILE_R] = {FIRST_R, FIRST_UR},
        [SASS_FILE_UR] = {FIRST_UR, FIRST_P},
        [SASS_FILE_P] = {FIRST_P, FIRST_UP},
        [SASS_FILE_UP] = {FIRST_UP, MACHINE_REGISTERS},
    };
    uint32_t number = files[run.file].first + run.number + index;
    /* The last number of each file is RZ or PT, which a run may reach but which holds nothing. */
    return index < run.count && number + 1 < files[run.file].end ? number : FLOW_NONE;
}

static flow_source special_source(const char *name) {
    static const char *const uniform[] = {"SR_CTAID", "SR_CgaCtaId", "SR_CgaSize",     "SR_SWIN",
                                          "SR_LWIN",  "SR_VIRTID",   "SR_VIRTUALSMID", "SRZ"};
    if (starts_with(name, "SR_TID.") && name[7] >= 'X' && name[7] <= 'Z')
        return (flow_source){(uint64_t)(name[7] - 'X'), FLOW_SOURCE_THREAD_INDEX};
    if (strcmp(name, "SR_CTAID.X") == 0)
        return (flow_source){.kind = FLOW_SOURCE_BLOCK_INDEX};
    if (strcmp(name, "SR_LANEID") == 0)
        return (flow_source){.kind = FLOW_SOURCE_LANE};
    for (size_t i = 0; i < COUNT_OF(uniform); i++)
        if (starts_with(name, uniform[i]))
            return (flow_source){.kind = FLOW_SOURCE_UNIFORM};
    return (flow_source){.kind = FLOW_SOURCE_VARYING};
}

/* Converts an operand in a constant bank. An index register is not a source, but still counts as
 * read. */
static flow_source constant_source(const sass_operand *operand, uint32_t sm) {
    uint64_t offset = (uint64_t)operand->value - BLOCK_SIZE_OFFSET(sm);
    if (operand->bank == 0 && !operand->registers[0].count && offset < 12 && offset % 4 == 0)
        return (flow_source){offset / 4, FLOW_SOURCE_BLOCK_SIZE};
    return (flow_source){.kind = FLOW_SOURCE_UNIFORM};
}

static flow_source source_of(const sass_operand *operand, uint32_t sm) {
    flow_source source = {.kind = FLOW_SOURCE_UNIFORM};
    uint32_t reg = sass_register_number(operand->registers[0], 0);
    if (operand->kind == SASS_OPERAND_SPECIAL)
        source = special_source(operand->name ? operand->name : "");
    else if (operand->kind == SASS_OPERAND_IMMEDIATE)
        source = (flow_source){(uint64_t)operand->value, FLOW_SOURCE_CONSTANT};
    else if (operand->name || (operand->flags & SASS_ABSOLUTE))
        return source; /* not the plain value, so its register counts as read beside the sources */
    else if (operand->kind == SASS_OPERAND_CONSTANT)
        source = constant_source(operand, sm);
    else if (operand->kind == SASS_OPERAND_REGISTER && operand->registers[0].count <= 1)
        source = reg == FLOW_NONE ? (flow_source){0} : (flow_source){reg, FLOW_SOURCE_REGISTER};
    source.negated = operand->flags & SASS_NEGATE;
    source.inverted = operand->flags & SASS_INVERT;
    return source;
}

static operands operands_of(const sass_instruction *instruction, uint32_t sm) {
    operands found = {.instruction = instruction, .result = FLOW_NONE, .predicate = FLOW_NONE};
    for (size_t i = 0; i < instruction->operand_count; i++) {
        const sass_operand *operand = &instruction->operands[i];
        sass_register run = operand->registers[0];
        bool is_predicate = sass_is_predicate(run);
        uint32_t *written = is_predicate ? &found.predicate : &found.result;
        if (operand->kind == SASS_OPERAND_REGISTER && operand->role == SASS_WRITE) {
            if (*written == FLOW_NONE)
                *written = sass_register_number(run, 0);
        } else if (!is_predicate && found.count < MAX_SOURCES) {
            found.sources[found.count++] = source_of(operand, sm);
        }
    }
    return found;
}

/* Returns whether it has no modifier but those in a list like " U32 HI ". */
static bool has_only(const sass_instruction *instruction, const char *allowed) {
    for (size_t i = 0; i < instruction->modifier_count; i++)
        if (!flow_lists_word(allowed, instruction->modifiers[i]))
            return false;
    return true;
}

#define ZERO MAX_SOURCES /* in a pattern: no operand, but the constant 0 */

/* An instruction that we follow bit by bit. Its uniform twin, such as UIADD3, counts too. */
typedef struct {
    const char *mnemonic;
    const char *needs;   /* a modifier, or NULL */
    const char *allowed; /* all that it may have */
    size_t count;        /* of data operands */
    flow_op op;
    uint8_t sources[3]; /* which of them are a, b and c */
} pattern;

/* clang-format off */
static const pattern patterns[] = {
    {"MOV",   NULL,  " ",                       1, FLOW_OP_MOVE,         {0, ZERO, ZERO}},
    {"S2R",   NULL,  " ",                       1, FLOW_OP_MOVE,         {0, ZERO, ZERO}},
    {"S2UR",  NULL,  " ",                       1, FLOW_OP_MOVE,         {0, ZERO, ZERO}},
    {"LDC",   NULL,  " 64 ",                    1, FLOW_OP_MOVE,         {0, ZERO, ZERO}},
    {"LDCU",  NULL,  " 64 128 ",                1, FLOW_OP_MOVE,         {0, ZERO, ZERO}},
    {"IADD",  NULL,  " ",                       2, FLOW_OP_ADD,          {0, 1, ZERO}},
    {"VIADD", NULL,  " 32 ",                    2, FLOW_OP_ADD,          {0, 1, ZERO}},
    {"IADD3", NULL,  " ",                       3, FLOW_OP_ADD,          {0, 1, 2}},
    {"IMAD",  NULL,  " MOV IADD SHL U32 WIDE ", 3, FLOW_OP_MULTIPLY_ADD, {0, 1, 2}},
    {"LEA",   NULL,  " ",                       3, FLOW_OP_SHIFT_ADD,    {0, 2, 1}},
    {"LEA",   "HI",  " HI ",                    4, FLOW_OP_SHIFT_RIGHT,  {0, 3, 1}},
    {"LEA",   "HI",  " HI SX32 ",               3, FLOW_OP_SHIFT_RIGHT,  {0, 2, 1}},
    {"SHF",   "L",   " L U32 ",                 3, FLOW_OP_SHIFT_ADD,    {0, 1, ZERO}},
    {"SHF",   "HI",  " R U32 S32 HI ",          3, FLOW_OP_SHIFT_RIGHT,  {2, 1, ZERO}},
    {"LOP3",  NULL,  " LUT ",                   4, FLOW_OP_LOGIC,        {0, 1, 2}},
    {"ISETP", NULL,  " LT GE U32 AND OR XOR ",  2, FLOW_OP_LESS,         {0, 1, ZERO}},
    {"ISETP", NULL,  " GT LE U32 AND OR XOR ",  2, FLOW_OP_LESS,         {1, 0, ZERO}},
    {"SHFL",  "IDX", " IDX ",                   3, FLOW_OP_BROADCAST,    {0, 1, 2}},
};
/* clang-format on */

static const pattern *pattern_of(const operands *found) {
    const sass_instruction *instruction = found->instruction;
    const char *mnemonic = instruction->mnemonic + (instruction->mnemonic[0] == 'U');
    for (const pattern *p = patterns; p < patterns + COUNT_OF(patterns); p++)
        if (p->count == found->count && strcmp(p->mnemonic, mnemonic) == 0 &&
            (!p->needs || sass_has_modifier(instruction, p->needs)) &&
            has_only(instruction, p->allowed))
            return p;
    return NULL;
}

static flow_op op_by_class(const operands *found) {
    const sass_instruction *instruction = found->instruction;
    for (size_t i = 0; i < found->count; i++)
        if (found->sources[i].kind >= FLOW_SOURCE_THREAD_INDEX)
            return FLOW_OP_VARYING;
    const char *mnemonic = instruction->mnemonic;
    if (starts_with(mnemonic, "VOTE") || strstr(mnemonic, "REDUX"))
        return FLOW_OP_UNIFORM;
    if (starts_with(mnemonic, "LDSM") || starts_with(mnemonic, "MOVM") ||
        starts_with(mnemonic, "ELECT") || starts_with(mnemonic, "BMOV"))
        return FLOW_OP_VARYING; /* each lane gets a part of its own */
    switch (instruction->op_class) {
    case SASS_CLASS_LOAD:
        /* Threads that load one address get one value, except in local memory, where a generic
         * address may point. */
        return instruction->space == SASS_SPACE_GLOBAL || instruction->space == SASS_SPACE_SHARED ||
                       instruction->space == SASS_SPACE_CONSTANT
                   ? FLOW_OP_PURE
                   : FLOW_OP_VARYING;
    case SASS_CLASS_INTEGER:
    case SASS_CLASS_HALF:
    case SASS_CLASS_FLOAT:
    case SASS_CLASS_DOUBLE:
    case SASS_CLASS_SPECIAL:
    case SASS_CLASS_CONVERT:
    case SASS_CLASS_MOVE:
    case SASS_CLASS_PREDICATE: return FLOW_OP_PURE;
    default:
        return instruction->flow == SASS_FLOW_CALL ||
                       instruction->flow == SASS_FLOW_CALL_EXTERNAL ||
                       instruction->flow == SASS_FLOW_NEXT
                   ? FLOW_OP_VARYING
                   : FLOW_OP_PURE;
    }
}

/* LEA.HI takes the upper half of a 64-bit shift to the left, which is a shift to the right if the
 * upper operand is zero, or a's sign. Signed division by a power of two comes to this. */
static bool adapt_high_shift(const operands *found, flow_formula *out) {
    flow_source *count = &out->sources[1];
    const flow_source *upper = &found->sources[2];
    bool is_plain = found->count == 3 ? sass_has_modifier(found->instruction, "SX32")
                                      : upper->kind == FLOW_SOURCE_CONSTANT && !upper->value;
    count->value = out->width - count->value;
    out->is_signed = found->count == 3;
    return is_plain && count->kind == FLOW_SOURCE_CONSTANT && !out->sources[0].negated &&
           !out->sources[0].inverted;
}

void sass_formula(const sass_instruction *instruction, uint32_t sm, flow_formula *out) {
    operands found = operands_of(instruction, sm);
    const pattern *p = pattern_of(&found);
    if (!p) {
        out->op = (uint8_t)op_by_class(&found);
        return;
    }
    out->op = (uint8_t)p->op;
    for (size_t i = 0; i < COUNT_OF(out->sources); i++)
        if (p->sources[i] != ZERO)
            out->sources[i] = found.sources[p->sources[i]];
    out->result = p->op == FLOW_OP_LESS ? found.predicate : found.result;
    out->is_signed = sass_has_modifier(instruction, "S32");
    if (p->op == FLOW_OP_LOGIC) {
        out->truth_table = (uint8_t)found.sources[3].value;
        out->nonzero = found.predicate;
    }
    if (p->op == FLOW_OP_SHIFT_RIGHT && p->sources[2] != ZERO && !adapt_high_shift(&found, out))
        *out = (flow_formula){.result = FLOW_NONE, .nonzero = FLOW_NONE, .op = FLOW_OP_PURE};
}
