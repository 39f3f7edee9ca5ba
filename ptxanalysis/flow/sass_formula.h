/* For from_sass.c: how SASS registers are numbered, and what each instruction computes. */
#ifndef PTXA_FLOW_SASS_FORMULA_H
#define PTXA_FLOW_SASS_FORMULA_H

#include "flow/program.h"

/* A program's registers are all of the machine's, file after file. */
enum {
    FIRST_R = 0,
    FIRST_UR = FIRST_R + 256,
    FIRST_P = FIRST_UR + 256,
    FIRST_UP = FIRST_P + 8,
    MACHINE_REGISTERS = FIRST_UP + 8,
};

/* Returns the number of the register that is `index` into a run; FLOW_NONE past its end, and for
 * RZ, PT and convergence barriers. */
uint32_t sass_register_number(sass_register run, unsigned index);

/* Fills what it knows of the formula, which starts as flow_add_insn() leaves it. */
void sass_formula(const sass_instruction *instruction, uint32_t sm, flow_formula *out);

#endif
