/* PTX instructions, sorted into the classes of SASS, with what divergence needs to know of them. */
#include "flow/ptx_formula.h"

#define BY_TYPE UINT8_MAX /* in place of a class: integer, float and so on, by the operands */

typedef struct {
    const char *names; /* between spaces */
    uint8_t op_class;
    uint8_t op;          /* for integers, where it is followed bit by bit; else they are pure */
    uint8_t truth_table; /* for FLOW_OP_LOGIC */
} opcode_row;

/* clang-format off */
static const opcode_row rows[] = {
    {" mov ",                         SASS_CLASS_MOVE,      FLOW_OP_MOVE},
    {" add sub ",                     BY_TYPE,              FLOW_OP_ADD},
    {" mul mad ",                     BY_TYPE,              FLOW_OP_MULTIPLY_ADD},
    {" ld ldu ",                      SASS_CLASS_LOAD,      FLOW_OP_PURE},
    {" st stmatrix ",                 SASS_CLASS_STORE,     FLOW_OP_VARYING},
    {" setp ",                        BY_TYPE,              FLOW_OP_LESS},
    {" bra brx ret exit trap ",       SASS_CLASS_CONTROL,   FLOW_OP_PURE},
    {" cvt ",                         SASS_CLASS_CONVERT,   FLOW_OP_MOVE},
    {" shl ",                         BY_TYPE,              FLOW_OP_SHIFT_ADD},
    {" shr bfe ",                     BY_TYPE,              FLOW_OP_SHIFT_RIGHT},
    {" and ",                         BY_TYPE,              FLOW_OP_LOGIC, 0xc0},
    {" or ",                          BY_TYPE,              FLOW_OP_LOGIC, 0xfc},
    {" xor ",                         BY_TYPE,              FLOW_OP_LOGIC, 0x3c},
    {" not ",                         BY_TYPE,              FLOW_OP_LOGIC, 0x0f},
    {" div ",                         BY_TYPE,              FLOW_OP_DIVIDE},
    {" fma neg abs min max rem set slct testp copysign mul24 mad24 sad popc clz bfind fns brev bfi"
     " szext bmsk dp4a dp2a cnot lop3 shf prmt cvta isspacep mapa getctarank createpolicy vadd vsub"
     " vabsdiff vmin vmax vshl vshr vmad vset vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2 vset2 vadd4"
     " vsub4 vavrg4 vabsdiff4 vmin4 vmax4 vset4 ",
                                      BY_TYPE,              FLOW_OP_PURE},
    {" addc subc madc ",              BY_TYPE,              FLOW_OP_VARYING}, /* a hidden carry */
    {" selp ",                        SASS_CLASS_MOVE,      FLOW_OP_PURE},
    {" rcp sqrt rsqrt sin cos lg2 ex2 tanh ",
                                      SASS_CLASS_SPECIAL,   FLOW_OP_PURE},
    {" call ",                        SASS_CLASS_CONTROL,   FLOW_OP_VARYING},
    {" shfl ",                        SASS_CLASS_WARP,      FLOW_OP_BROADCAST},
    {" vote redux activemask ",       SASS_CLASS_WARP,      FLOW_OP_UNIFORM},
    {" match elect movmatrix ",       SASS_CLASS_WARP,      FLOW_OP_VARYING},
    {" bar barrier ",                 SASS_CLASS_SYNC,      FLOW_OP_UNIFORM},
    {" membar fence mbarrier griddepcontrol ",
                                      SASS_CLASS_SYNC,      FLOW_OP_VARYING},
    {" atom red multimem ",           SASS_CLASS_ATOMIC,    FLOW_OP_VARYING},
    {" ldmatrix ",                    SASS_CLASS_LOAD,      FLOW_OP_VARYING},
    {" cp ",                          SASS_CLASS_COPY,      FLOW_OP_VARYING},
    {" mma wmma wgmma tcgen05 ",      SASS_CLASS_TENSOR,    FLOW_OP_VARYING},
    {" tex tld4 txq suld sust sured suq ",
                                      SASS_CLASS_TEXTURE,   FLOW_OP_VARYING},
    {NULL,                            SASS_CLASS_OTHER,     FLOW_OP_VARYING},
};
/* clang-format on */

static const opcode_row *row_of(const ptx_opcode *opcode) {
    const opcode_row *row = rows;
    while (row->names && !flow_lists_word(row->names, opcode->name))
        row++;
    return row;
}

static bool is(const ptx_opcode *opcode, const char *names) {
    return flow_lists_word(names, opcode->name);
}

static bool has_any(const ptx_opcode *opcode, const char *modifiers) {
    for (uint32_t i = 0; i < opcode->modifier_count; i++)
        if (flow_lists_word(modifiers, opcode->modifiers[i]))
            return true;
    return false;
}

/* Returns the type that is `back` from the end of the modifiers; PTX_TYPE_COUNT if there is
 * none. */
static ptx_type type_at(const ptx_opcode *opcode, uint32_t back) {
    ptx_type type = 0;
    while (type < PTX_TYPE_COUNT &&
           (back >= opcode->modifier_count ||
            strcmp(ptx_type_name(type), opcode->modifiers[opcode->modifier_count - 1 - back]) != 0))
        type++;
    return type;
}

static bool is_integer(ptx_type type) {
    return type != PTX_TYPE_COUNT && ptx_type_size(type) <= sizeof(uint64_t) &&
           ptx_type_class_of(type) >= PTX_CLASS_BITS && ptx_type_class_of(type) <= PTX_CLASS_SIGNED;
}

static sass_class class_of(const ptx_opcode *opcode, const opcode_row *row, ptx_type type) {
    if (row->op_class == SASS_CLASS_TENSOR && !is(opcode, " mma ") &&
        !has_any(opcode, " mma mma_async "))
        return has_any(opcode, " load ld ")    ? SASS_CLASS_LOAD
               : has_any(opcode, " store st ") ? SASS_CLASS_STORE
                                               : SASS_CLASS_SYNC;
    if (row->op_class == SASS_CLASS_COPY && has_any(opcode, " commit_group wait_group wait_all "))
        return SASS_CLASS_SYNC;
    if (row->op_class != BY_TYPE)
        return row->op_class;
    if (type == PTX_TYPE_PRED)
        return SASS_CLASS_PREDICATE;
    if (type == PTX_TYPE_F64)
        return SASS_CLASS_DOUBLE;
    if (type == PTX_TYPE_F32 || ptx_has_modifier(opcode, "f32x2"))
        return SASS_CLASS_FLOAT;
    return type >= PTX_TYPE_F16 && type <= PTX_TYPE_BF16X2 ? SASS_CLASS_HALF : SASS_CLASS_INTEGER;
}

static void describe_memory(const ptx_opcode *opcode, ptx_type type, flow_insn *insn) {
    static const struct {
        const char *modifiers;
        sass_space space;
    } spaces[] = {
        {" global ", SASS_SPACE_GLOBAL},
        {" shared shared::cta shared::cluster ", SASS_SPACE_SHARED},
        {" local ", SASS_SPACE_LOCAL},
        {" const param param::entry param::func ", SASS_SPACE_CONSTANT},
    };
    insn->space = SASS_SPACE_GENERIC;
    for (size_t i = COUNT_OF(spaces); i-- > 0;)
        if (has_any(opcode, spaces[i].modifiers))
            insn->space = (uint8_t)spaces[i].space;
    uint32_t lanes = has_any(opcode, " v8 ")   ? 8
                     : has_any(opcode, " v4 ") ? 4
                     : has_any(opcode, " v2 ") ? 2
                                               : 1;
    if (is(opcode, " ld ldu st ") && type != PTX_TYPE_COUNT)
        insn->access_bytes = (uint8_t)(lanes * ptx_type_size(type));
}

static flow_source special_source(const ptx_operand *operand) {
    static const char *const uniform[] = {
        "%ctaid",        "%nctaid",     "%warpid",    "%nwarpid",    "%smid",
        "%nsmid",        "%gridid",     "%cluster",   "%nclusterid", "%is_explicit",
        "%dynamic_smem", "%total_smem", "%aggr_smem", "%envreg",     "%reserved_smem",
    };
    const char *name = operand->special;
    bool has_dimension = operand->suffix[0] >= 'x' && operand->suffix[0] <= 'z';
    uint64_t dimension = (uint64_t)(operand->suffix[0] - 'x');
    if (strcmp(name, "%tid") == 0 && has_dimension)
        return (flow_source){dimension, FLOW_SOURCE_THREAD_INDEX};
    if (strcmp(name, "%ntid") == 0 && has_dimension)
        return (flow_source){dimension, FLOW_SOURCE_BLOCK_SIZE};
    if (strcmp(name, "%ctaid") == 0 && operand->suffix[0] == 'x')
        return (flow_source){.kind = FLOW_SOURCE_BLOCK_INDEX};
    if (strcmp(name, "%laneid") == 0)
        return (flow_source){.kind = FLOW_SOURCE_LANE};
    for (size_t i = 0; i < COUNT_OF(uniform); i++)
        if (starts_with(name, uniform[i]))
            return (flow_source){.kind = FLOW_SOURCE_UNIFORM};
    return (flow_source){.kind = FLOW_SOURCE_VARYING};
}

static bool is_whole_register(const ptx_operand *operand) {
    return operand->kind == PTX_OPERAND_REGISTER && !operand->suffix[0] && !operand->offset &&
           !operand->is_negated;
}

/* Converts an operand to a formula's source. Registers inside other kinds of operand are not
 * sources, but still count as read. */
static flow_source source_of(const ptx_operand *operand) {
    if (is_whole_register(operand))
        return (flow_source){operand->reg, FLOW_SOURCE_REGISTER};
    if (operand->kind == PTX_OPERAND_INTEGER)
        return (flow_source){operand->bits, FLOW_SOURCE_CONSTANT};
    if (operand->kind == PTX_OPERAND_SPECIAL)
        return special_source(operand);
    return (flow_source){.kind = FLOW_SOURCE_UNIFORM};
}

static bool names_varying_special(const ptx_operand *operands, uint32_t count, int depth) {
    for (uint32_t i = 0; i < count; i++) {
        if (source_of(&operands[i]).kind >= FLOW_SOURCE_THREAD_INDEX)
            return true;
        if (depth && operands[i].kind >= PTX_OPERAND_ADDRESS &&
            names_varying_special(operands[i].elements, operands[i].count, depth - 1))
            return true;
    }
    return false;
}

/* Fits the sources to the formula's a, b and c. Returns false if it cannot be followed bit by
 * bit. */
static bool adapt(const ptx_instruction *instruction, flow_formula *f) {
    const ptx_opcode *opcode = instruction->opcode;
    flow_source *sources = f->sources;
    if (has_any(opcode, " hi sat pack cc ") && !is(opcode, " setp "))
        return false;
    sources[1].negated = is(opcode, " sub ");
    if (ptx_has_modifier(opcode, "wide"))
        f->result_width = (uint8_t)(2 * f->width);
    if (is(opcode, " cvt ")) {
        ptx_type to = type_at(opcode, 1);
        f->result_width = is_integer(to) ? (uint8_t)(8 * ptx_type_size(to)) : 0;
    } else if (is(opcode, " setp ")) {
        if (has_any(opcode, " gt le hi ls ")) {
            flow_source first = sources[0];
            sources[0] = sources[1];
            sources[1] = first;
        }
        sources[2] = (flow_source){0};
        return !has_any(opcode, " eq ne ");
    } else if (is(opcode, " shfl ")) {
        return ptx_has_modifier(opcode, "idx");
    }
    return f->result_width && f->result_width <= 64;
}

static bool follow_bits(const ptx_function *function, const ptx_instruction *instruction,
                        ptx_type type, flow_formula *f) {
    if (!is_integer(type) || instruction->operand_count < 2)
        return false;
    const ptx_operand *result = &instruction->operands[0];
    if (result->kind == PTX_OPERAND_PAIR && result->count)
        result = &result->elements[0];
    f->width = f->result_width = (uint8_t)(8 * ptx_type_size(type));
    f->is_signed = ptx_type_class_of(type) == PTX_CLASS_SIGNED;
    for (uint32_t i = 1; i < instruction->operand_count && i <= COUNT_OF(f->sources); i++) {
        const ptx_operand *operand = &instruction->operands[i];
        if (operand->kind >= PTX_OPERAND_ADDRESS && names_varying_special(operand, 1, 1))
            return false;
        f->sources[i - 1] = source_of(operand);
    }
    if (!is_whole_register(result) || !adapt(instruction, f))
        return false;
    f->result = result->reg;
    ptx_type held = function->registers[result->reg].variable->type;
    if (f->op != FLOW_OP_LESS && 8 * ptx_type_size(held) != f->result_width)
        return false;
    if (!is(instruction->opcode, " bfe "))
        return true;
    flow_source length = f->sources[2];
    f->sources[2] = (flow_source){0};
    f->result_width = (uint8_t)min_u64(length.value, f->width);
    return !f->is_signed && length.kind == FLOW_SOURCE_CONSTANT && length.value < 256;
}

/* Returns whether all threads that load from one address get one value. */
static bool load_is_uniform(const ptx_function *function, const ptx_instruction *instruction,
                            sass_space space) {
    if (!has_any(instruction->opcode, " param param::entry param::func "))
        return space != SASS_SPACE_LOCAL && space != SASS_SPACE_GENERIC;
    if (!function->is_kernel || instruction->operand_count < 2)
        return false;
    const ptx_operand *address = &instruction->operands[1];
    bool is_named = address->kind == PTX_OPERAND_ADDRESS && address->count &&
                    address->elements[0].kind == PTX_OPERAND_VARIABLE;
    return !is_named || address->elements[0].variable->scope == PTX_SCOPE_PARAMETER;
}

static flow_op plain_op(const ptx_function *function, const ptx_instruction *instruction,
                        const opcode_row *row, sass_space space) {
    const ptx_opcode *opcode = instruction->opcode;
    if (row->op == FLOW_OP_VARYING ||
        names_varying_special(instruction->operands, instruction->operand_count, 1) ||
        (row->op_class == SASS_CLASS_LOAD && !load_is_uniform(function, instruction, space)) ||
        (row->op == FLOW_OP_BROADCAST && instruction->operand_count &&
         instruction->operands[0].kind == PTX_OPERAND_PAIR))
        return FLOW_OP_VARYING;
    if (row->op_class == SASS_CLASS_CONTROL && ptx_has_modifier(opcode, "uni"))
        return FLOW_OP_UNIFORM;
    /* A vote among some of the lanes is the same only for those. */
    if (row->op == FLOW_OP_UNIFORM && is(opcode, " vote redux ") &&
        instruction->operand_count > 2 && instruction->operands[2].kind == PTX_OPERAND_INTEGER &&
        (uint32_t)instruction->operands[2].bits != UINT32_MAX)
        return FLOW_OP_VARYING;
    return row->op == FLOW_OP_UNIFORM ? FLOW_OP_UNIFORM : FLOW_OP_PURE;
}

static sass_role first_operand_role(const ptx_instruction *instruction) {
    const ptx_opcode *opcode = instruction->opcode;
    if (!instruction->operand_count || instruction->operands[0].kind == PTX_OPERAND_ADDRESS ||
        is(opcode, " brx nanosleep stackrestore ") || ptx_has_modifier(opcode, "dealloc"))
        return SASS_READ;
    if (is(opcode, " bar barrier "))
        return ptx_has_modifier(opcode, "red") ? SASS_WRITE : SASS_READ;
    if (is(opcode, " call "))
        return instruction->operands[0].kind == PTX_OPERAND_LIST ? SASS_WRITE : SASS_READ;
    bool keeps_part = is(opcode, " wgmma ") || instruction->operands[0].suffix[0];
    return keeps_part ? SASS_READ_WRITE : SASS_WRITE;
}

sass_role ptx_describe(const ptx_function *function, const ptx_instruction *instruction,
                       flow_insn *insn) {
    const ptx_opcode *opcode = instruction->opcode;
    const opcode_row *row = row_of(opcode);
    ptx_type type = type_at(opcode, 0);
    insn->op_class = (uint8_t)class_of(opcode, row, type);
    if (insn->op_class >= SASS_CLASS_LOAD && insn->op_class <= SASS_CLASS_COPY)
        describe_memory(opcode, type, insn);
    insn->widens_float =
        is(opcode, " cvt ") && type == PTX_TYPE_F32 && type_at(opcode, 1) == PTX_TYPE_F64;

    flow_formula followed = insn->formula;
    followed.op = row->op;
    followed.truth_table = row->truth_table;
    if (row->op > FLOW_OP_PURE && follow_bits(function, instruction, type, &followed))
        insn->formula = followed;
    else
        insn->formula.op = (uint8_t)plain_op(function, instruction, row, insn->space);
    return first_operand_role(instruction);
}
