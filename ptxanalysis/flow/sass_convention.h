/* The calling convention of machine code, as nvdisasm's life ranges show it. */
#ifndef PTXA_FLOW_SASS_CONVENTION_H
#define PTXA_FLOW_SASS_CONVENTION_H

#include "cubin/machine_code.h"
#include "flow/sass_formula.h"

/* nvdisasm's table of life ranges lacks the uniform registers that sm_100 added. */
#define NVDISASM_UNIFORM_REGISTERS 63

typedef struct {
    bool has[MACHINE_REGISTERS];
} register_set;

/* For one function, while its program is built. */
typedef struct {
    const machine_code *code;
    flow_program *program;
    uint32_t register_count; /* general ones */
} convention;

convention convention_of(const machine_code *code, const cubin_function *function,
                         flow_program *program);
/* Returns whether a function elsewhere may overwrite the register. */
bool convention_is_scratch(const convention *c, uint32_t reg);
/* Makes the last instruction a call, which in those views overwrites the scratch registers. */
void convention_add_call(const convention *c, flow_view views);
/* Once all instructions are there, adds what returns and tail calls read. */
MUST_USE fatbin_error *convention_add_returns(const convention *c);

#endif
