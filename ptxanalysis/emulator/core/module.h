/* A module: units of PTX whose names are linked, and whose variables have memory. */
#ifndef PTXA_EMULATOR_CORE_MODULE_H
#define PTXA_EMULATOR_CORE_MODULE_H

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"
#include "emulator/core/op.h"

typedef struct linked_unit linked_unit;

/* A function or a variable as one unit declares it. */
typedef struct linked_function {
    const ptx_function *syntax;
    const linked_unit *unit;
    struct linked_function *definition; /* what the name means; NULL if no unit defines it */
    uint64_t address;                   /* a definition's, for pointers to it */
    bool is_address_taken;
    ptxa_kernel *kernel; /* if it defines one */
    emu_unsupported
        *unsupported; /* of its own code; NULL until emu_kernel_unsupported() has looked */
    size_t unsupported_count;
} linked_function;

typedef struct linked_variable {
    const ptx_variable *syntax;
    const linked_unit *unit;
    struct linked_variable *definition;
    emu_allocation *allocation; /* a global or constant definition's */
} linked_variable;

struct linked_unit {
    const ptx_module *syntax;
    linked_function *functions; /* by the tree's indices */
    linked_variable *variables;
};

struct ptxa_kernel {
    ptxa_module *module;
    const linked_function *function;
    emu_program *program; /* NULL until it is lowered */
};

struct ptxa_module {
    ptxa_device *device;
    arena memory;
    linked_unit *units;
    size_t unit_count;
    ptx_module *own_syntax; /* if the module parsed its own text */
    map functions;          /* definitions by name; one that other units can see comes first */
    map variables;
    ARRAY(ptxa_kernel *) kernels;
    ARRAY(linked_variable *) allocated; /* those with memory */
    map body_variables; /* global and constant ones that a function declares, by their syntax */
    ARRAY(const linked_function *) pointed_to; /* see emu_find_pointed_to() */
    bool knows_pointed_to;
};

/* What a unit means by a name. NULL if no unit defines it. */
static inline const linked_function *emu_resolve_function(const linked_unit *unit,
                                                          const ptx_function *function) {
    return unit->functions[function->index].definition;
}
const linked_variable *emu_resolve_variable(const ptxa_module *module, const linked_unit *unit,
                                            const ptx_variable *variable);

/* A function's address. One that is not defined has an address at which calls fail. */
uint64_t emu_function_address(const linked_unit *unit, const ptx_function *function);

/* Fills `pointed_to` with the functions whose address is taken anywhere in the module, since one
 * kernel may call what another has stored. False if memory ran out. */
bool emu_find_pointed_to(ptxa_module *module);

#endif
