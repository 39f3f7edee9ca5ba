/* Operands. They are gathered on a stack, and each list moves into the tree when it is whole. */
#include "ptx/parser.h"

enum { NEWEST_KNOWN_MAJOR = 9, NEWEST_KNOWN_MINOR = 1 };

/* A '#' stands for a number. */
static const char *const special_registers[] = {
    "%tid", "%ntid", "%ctaid", "%nctaid", "%laneid", "%warpid", "%nwarpid", "%smid", "%nsmid",
    "%gridid", "%lanemask_eq", "%lanemask_le", "%lanemask_lt", "%lanemask_ge", "%lanemask_gt",
    "%clock", "%clock_hi", "%clock64", "%globaltimer", "%globaltimer_lo", "%globaltimer_hi",
    "%clusterid", "%nclusterid", "%cluster_ctaid", "%cluster_nctaid", "%cluster_ctarank",
    "%cluster_nctarank", "%is_explicit_cluster", "%total_smem_size", "%aggr_smem_size",
    "%dynamic_smem_size", "%reserved_smem_offset_begin", "%reserved_smem_offset_end",
    "%reserved_smem_offset_cap", "%reserved_smem_offset_#", "%current_graph_exec", "%envreg#",
    "%pm#", "%pm#_64",
};

static bool matches(const char *pattern, const char *name) {
    for (; *pattern; pattern++) {
        size_t length = *pattern == '#' ? strspn(name, "0123456789") : *pattern == *name;
        if (length == 0)
            return false;
        name += length;
    }
    return *name == '\0';
}

/* An ISA that is newer than this table may have more of them. */
static bool is_special(const ptx_parser *p, ptx_name *name) {
    if (name->is_special || name->spelling[0] != '%')
        return name->is_special;
    const ptx_module *module = &p->tree->module;
    name->is_special =
        module->version_major > NEWEST_KNOWN_MAJOR ||
        (module->version_major == NEWEST_KNOWN_MAJOR && module->version_minor > NEWEST_KNOWN_MINOR);
    for (size_t i = 0; i < COUNT_OF(special_registers) && !name->is_special; i++)
        name->is_special = matches(special_registers[i], name->spelling);
    return name->is_special;
}

static void push(ptx_parser *p, ptx_operand operand) {
    ptx_check_memory(p, array_push(&p->operands, operand));
}

/* Takes the operands from `first` on off the stack, as the elements of a new one. */
static ptx_operand gather(ptx_parser *p, ptx_operand_kind kind, size_t first) {
    ptx_operand list = {.kind = (uint8_t)kind, .count = (uint32_t)(p->operands.count - first)};
    if (list.count > 0)
        list.elements = ptx_keep(p, p->operands.items + first, list.count, sizeof list);
    p->operands.count = first;
    return list;
}

/* suffix = [directive] */
static void read_suffix(ptx_parser *p, ptx_operand *operand) {
    const ptx_token *token = ptx_current(p);
    if (token->kind != TOKEN_DIRECTIVE)
        return;
    if (token->length > sizeof operand->suffix) {
        ptx_fail_expecting(p, "a component, such as .x");
        return;
    }
    memcpy(operand->suffix, token->text + 1, token->length - 1);
    ptx_advance(p);
}

/* Lists the name with the open function, the first time that it uses it. */
static void note_use(ptx_parser *p, ptx_binding *binding) {
    ptx_open_body *body = &p->body;
    if (binding->last_user == body->function)
        return;
    binding->last_user = body->function;
    if (binding->kind == BINDING_FUNCTION) {
        ptx_check_memory(p, array_push(&body->used_functions, binding->function));
    } else if (binding->variable->space == PTX_SPACE_REG) {
        binding->reg = (uint32_t)body->registers.count;
        ptx_register used = {binding->name->spelling, binding->variable};
        ptx_check_memory(p, array_push(&body->registers, used));
    } else if (binding->variable->scope == PTX_SCOPE_MODULE) {
        ptx_check_memory(p, array_push(&body->used_variables, binding->variable));
    }
}

/* A label's operand waits for its place in the tree, and then for the end of the label's block. */
static ptx_operand use_label(ptx_parser *p, ptx_name *name, const ptx_token *token) {
    ptx_check_memory(p, array_push(&p->label_uses, (ptx_label_use){NULL, name, *token}));
    return (ptx_operand){.kind = PTX_OPERAND_LABEL};
}

/* reference = name suffix. A name with no meaning yet is taken for a label, if one may stand here. */
static ptx_operand read_reference(ptx_parser *p, bool may_be_label) {
    ptx_token token = ptx_take(p, TOKEN_NAME, "a name");
    ptx_operand operand = {.kind = PTX_OPERAND_SINK};
    ptx_name *name = ptx_token_is(&token, "_") ? NULL : ptx_intern(p, &token);
    if (!name)
        return operand;
    ptx_binding *binding = ptx_look_up(p, name);
    if (binding && binding->kind == BINDING_FUNCTION) {
        note_use(p, binding);
        return (ptx_operand){.kind = PTX_OPERAND_FUNCTION, .function = binding->function};
    }
    if (binding && binding->kind == BINDING_VARIABLE) {
        note_use(p, binding);
        if (binding->variable->space == PTX_SPACE_REG)
            operand = (ptx_operand){.kind = PTX_OPERAND_REGISTER, .reg = binding->reg};
        else
            operand = (ptx_operand){.kind = PTX_OPERAND_VARIABLE, .variable = binding->variable};
    } else if (!binding && is_special(p, name)) {
        operand = (ptx_operand){.kind = PTX_OPERAND_SPECIAL, .special = name->spelling};
    } else if (may_be_label && (ptx_at(p, ',') || ptx_at(p, ';'))) {
        return use_label(p, name, &token);
    } else {
        ptx_fail_undeclared(p, &token);
    }
    read_suffix(p, &operand);
    return operand;
}

static bool at_reference(const ptx_parser *p) {
    return ptx_at(p, TOKEN_NAME) && !ptx_token_is(ptx_current(p), "WARP_SZ");
}

static bool at_negated_reference(const ptx_parser *p) {
    if (!ptx_at(p, '!') && !ptx_at(p, '-'))
        return false;
    ptx_lexer ahead = p->lexer;
    ptx_lexer_advance(&ahead);
    return ahead.token.kind == TOKEN_NAME && !ptx_token_is(&ahead.token, "WARP_SZ");
}

static ptx_operand read_immediate(ptx_parser *p) {
    static const uint8_t kinds[] = {
        [VALUE_SIGNED] = PTX_OPERAND_INTEGER,
        [VALUE_UNSIGNED] = PTX_OPERAND_INTEGER,
        [VALUE_F32] = PTX_OPERAND_F32,
        [VALUE_F64] = PTX_OPERAND_F64,
    };
    ptx_value value = ptx_read_constant(p);
    return (ptx_operand){.kind = kinds[value.kind], .bits = value.bits};
}

/* scalar = ["!" | "-"] reference offset | constant */
static ptx_operand read_scalar(ptx_parser *p, bool may_be_label) {
    bool is_negated = at_negated_reference(p);
    if (is_negated)
        ptx_advance(p);
    if (!at_reference(p))
        return read_immediate(p);
    ptx_operand operand = read_reference(p, may_be_label);
    operand.is_negated = is_negated;
    operand.offset = ptx_read_offset(p);
    return operand;
}

/* scalars = [scalar ("," scalar)*] closing */
static ptx_operand read_scalars(ptx_parser *p, ptx_operand_kind kind, char closing) {
    size_t first = p->operands.count;
    if (kind != PTX_OPERAND_LIST || !ptx_at(p, closing)) {
        do
            push(p, read_scalar(p, false));
        while (ptx_accept(p, ','));
    }
    ptx_expect(p, closing);
    return gather(p, kind, first);
}

/* Makes an address of the operands from `first` on. The base's offset becomes the address's. */
static ptx_operand gather_address(ptx_parser *p, size_t first) {
    int64_t offset = 0;
    if (p->operands.count > first) {
        offset = p->operands.items[first].offset;
        p->operands.items[first].offset = 0;
    }
    ptx_operand address = gather(p, PTX_OPERAND_ADDRESS, first);
    address.offset = offset;
    return address;
}

/* address = "[" scalar ("," (scalar | vector))* "]" suffix */
static ptx_operand read_address(ptx_parser *p) {
    size_t first = p->operands.count;
    push(p, read_scalar(p, false));
    while (ptx_accept(p, ','))
        push(p, ptx_accept(p, '{') ? read_scalars(p, PTX_OPERAND_VECTOR, '}')
                                   : read_scalar(p, false));
    ptx_expect(p, ']');
    ptx_operand address = gather_address(p, first);
    read_suffix(p, &address);
    return address;
}

/* element = variable "[" (register offset | integer) "]" */
static ptx_operand read_element(ptx_parser *p, ptx_operand array, ptx_operand_context context) {
    ptx_token at = *ptx_current(p);
    ptx_operand index = read_scalar(p, false);
    ptx_expect(p, ']');
    if (index.kind != PTX_OPERAND_INTEGER && index.kind != PTX_OPERAND_REGISTER)
        ptx_fail(p, &at, "an index must be a register or an integer");
    uint64_t stride = (uint64_t)ptx_type_size(array.variable->type) * array.variable->vector_length;
    uint64_t items = index.kind == PTX_OPERAND_INTEGER ? index.bits : (uint64_t)index.offset;
    array.offset = (int64_t)((uint64_t)array.offset + items * stride);
    if (index.kind == PTX_OPERAND_INTEGER && context != OPERANDS_OF_ACCESS)
        return array;

    size_t first = p->operands.count;
    push(p, array);
    if (index.kind == PTX_OPERAND_INTEGER)
        return gather_address(p, first);
    index.offset = 0;
    push(p, index);
    return gather(p, PTX_OPERAND_INDEXED, first);
}

static ptx_operand read_branch_target(ptx_parser *p) {
    ptx_token token = ptx_take(p, TOKEN_NAME, "a label");
    ptx_name *name = ptx_intern(p, &token);
    return name ? use_label(p, name, &token) : (ptx_operand){.kind = PTX_OPERAND_SINK};
}

/* operand = address | list | element | (vector | scalar) ["|" scalar]
 * vector  = "{" scalars "}"
 * list    = "(" scalars ")" */
static ptx_operand read_operand(ptx_parser *p, ptx_operand_context context) {
    if (context == OPERANDS_OF_BRANCH)
        return read_branch_target(p);
    if (ptx_accept(p, '['))
        return read_address(p);
    if (context == OPERANDS_OF_CALL && ptx_accept(p, '('))
        return read_scalars(p, PTX_OPERAND_LIST, ')');
    ptx_operand operand =
        ptx_accept(p, '{') ? read_scalars(p, PTX_OPERAND_VECTOR, '}') : read_scalar(p, true);
    if (operand.kind == PTX_OPERAND_VARIABLE && ptx_accept(p, '['))
        return read_element(p, operand, context);
    if (!ptx_accept(p, '|'))
        return operand;
    size_t first = p->operands.count;
    push(p, operand);
    push(p, read_scalar(p, false));
    return gather(p, PTX_OPERAND_PAIR, first);
}

/* operands = [operand ("," operand)*] ";" */
const ptx_operand *ptx_read_operands(ptx_parser *p, ptx_operand_context context, uint32_t *count) {
    size_t next_use = p->label_uses.count;
    p->operands.count = 0;
    if (!ptx_at(p, ';')) {
        do
            push(p, read_operand(p, context));
        while (ptx_accept(p, ','));
    }
    ptx_expect(p, ';');
    ptx_operand *operands = ptx_keep_array(p, &p->operands);
    *count = p->error ? 0 : (uint32_t)p->operands.count;
    for (uint32_t i = 0; i < *count && next_use < p->label_uses.count; i++) {
        if (operands[i].kind == PTX_OPERAND_LABEL)
            p->label_uses.items[next_use++].operand = &operands[i];
    }
    return operands;
}

/* guard = "@" ["!"] register */
const ptx_operand *ptx_read_guard(ptx_parser *p) {
    bool is_negated = ptx_accept(p, '!');
    ptx_token at = *ptx_current(p);
    ptx_operand guard = read_reference(p, false);
    guard.is_negated = is_negated;
    if (guard.kind != PTX_OPERAND_REGISTER || p->error ||
        p->body.registers.items[guard.reg].variable->type != PTX_TYPE_PRED)
        ptx_fail(p, &at, "a guard must be a .pred register");
    return ptx_keep(p, &guard, 1, sizeof guard);
}
