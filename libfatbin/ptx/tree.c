/* Questions about a finished tree. */
#include "ptx/parser.h"

#define AS_TYPE_INFO(id, spelling, bytes, class) \
    [PTX_TYPE_##id] = {spelling, bytes, PTX_CLASS_##class},

static const struct {
    const char *name;
    uint32_t size;
    ptx_type_class type_class;
} type_table[PTX_TYPE_COUNT] = {PTX_TYPES(AS_TYPE_INFO)};

const char *ptx_type_name(ptx_type type) {
    return type_table[type].name;
}

uint32_t ptx_type_size(ptx_type type) {
    return type_table[type].size;
}

ptx_type_class ptx_type_class_of(ptx_type type) {
    return type_table[type].type_class;
}

const char *ptx_space_name(ptx_space space) {
    static const char *const names[] = {
        [PTX_SPACE_REG] = "reg",       [PTX_SPACE_PARAM] = "param",     [PTX_SPACE_LOCAL] = "local",
        [PTX_SPACE_SHARED] = "shared", [PTX_SPACE_GLOBAL] = "global",   [PTX_SPACE_CONST] = "const",
        [PTX_SPACE_TEX] = "tex",       [PTX_SPACE_GENERIC] = "generic",
    };
    return names[space];
}

static const void *find_by_name(const map *by_name, const char *name) {
    const map_entry *entry = map_find(by_name, name, strlen(name));
    return entry ? entry->pointer : NULL;
}

const ptx_function *ptx_find_function(const ptx_module *module, const char *name) {
    return find_by_name(&((const ptx_tree *)module)->functions, name);
}

const ptx_variable *ptx_find_variable(const ptx_module *module, const char *name) {
    return find_by_name(&((const ptx_tree *)module)->variables, name);
}

static bool any_is_shared(const ptx_variable *const *variables, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (variables[i]->space == PTX_SPACE_SHARED && variables[i]->size > 0)
            return true;
    return false;
}

void ptx_tree_finish(ptx_tree *tree) {
    tree->only_kernels_use_shared = true;
    for (uint32_t i = 0; i < tree->module.function_count; i++) {
        const ptx_function *f = tree->module.functions[i];
        if (!f->is_kernel && (any_is_shared(f->variables, f->variable_count) ||
                              any_is_shared(f->used_variables, f->used_variable_count)))
            tree->only_kernels_use_shared = false;
    }
}

/* A walk over all that a kernel calls. `seen` is keyed by the functions' and variables' names. */
typedef struct {
    map seen;
    ARRAY(const ptx_function *) waiting;
    uint64_t bytes;
} shared_walk;

static void add_shared(shared_walk *walk, const ptx_variable *variable) {
    if (variable->space == PTX_SPACE_SHARED && variable->size > 0)
        walk->bytes = min_u64(align_up(walk->bytes, variable->alignment) + variable->size,
                              PTX_MAX_VARIABLE_BYTES);
}

static bool queue_function(shared_walk *walk, const ptx_function *function) {
    bool is_new;
    return map_insert(&walk->seen, function->name, strlen(function->name), &is_new) &&
           (!is_new || array_push(&walk->waiting, function));
}

static bool visit_function(shared_walk *walk, const ptx_function *function) {
    for (uint32_t i = 0; i < function->used_variable_count; i++) {
        const ptx_variable *variable = function->used_variables[i];
        bool is_new;
        if (!map_insert(&walk->seen, variable->name, strlen(variable->name), &is_new))
            return false;
        if (is_new)
            add_shared(walk, variable);
    }
    for (uint32_t i = 0; i < function->variable_count; i++)
        add_shared(walk, function->variables[i]);
    for (uint32_t i = 0; i < function->used_function_count; i++) {
        const ptx_function *callee = function->used_functions[i];
        if (!callee->is_kernel && !queue_function(walk, callee))
            return false;
    }
    return !function->alias_of || queue_function(walk, function->alias_of);
}

fatbin_error *ptx_static_shared(const ptx_module *module, const ptx_function *kernel,
                                uint64_t *bytes) {
    /* Where many kernels call one large library, each would walk all of it. */
    size_t most = ((const ptx_tree *)module)->only_kernels_use_shared ? 1 : SIZE_MAX;
    shared_walk walk = {0};
    bool succeeded = queue_function(&walk, kernel);
    for (size_t next = 0; succeeded && next < min_u64(walk.waiting.count, most); next++)
        succeeded = visit_function(&walk, walk.waiting.items[next]);
    *bytes = walk.bytes;
    map_free(&walk.seen);
    array_free(&walk.waiting);
    return succeeded ? NULL : error_no_memory();
}

bool ptx_has_variables(const ptx_module *module) {
    for (uint32_t i = 0; i < module->variable_count; i++) {
        const ptx_variable *variable = module->variables[i];
        if (variable->linkage != PTX_LINKAGE_EXTERN &&
            (variable->space == PTX_SPACE_GLOBAL || variable->space == PTX_SPACE_CONST))
            return true;
    }
    return false;
}

uint64_t ptx_max_threads(const ptx_function *kernel) {
    const ptx_directives *directives = &kernel->directives;
    const uint32_t *shape =
        directives->required_threads[0] ? directives->required_threads : directives->max_threads;
    return min_u64((uint64_t)shape[0] * shape[1], UINT32_MAX) * shape[2];
}

bool ptx_has_modifier(const ptx_opcode *opcode, const char *modifier) {
    for (uint32_t i = 0; i < opcode->modifier_count; i++) {
        if (strcmp(opcode->modifiers[i], modifier) == 0)
            return true;
    }
    return false;
}
