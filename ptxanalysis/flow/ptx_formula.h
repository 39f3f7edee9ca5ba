/* For from_ptx.c: what each PTX instruction is, and what it computes. */
#ifndef PTXA_FLOW_PTX_FORMULA_H
#define PTXA_FLOW_PTX_FORMULA_H

#include "flow/program.h"

/* Fills the instruction's class, space, access size and formula, and returns what happens to the
 * registers of its first operand. The other operands are read. */
sass_role ptx_describe(const ptx_function *function, const ptx_instruction *instruction,
                       flow_insn *insn);

#endif
