/* The flow of a cubin's function. */
#ifndef PTXA_FLOW_FROM_SASS_H
#define PTXA_FLOW_FROM_SASS_H

#include "cubin/lines.h"
#include "cubin/machine_code.h"
#include "flow/liveness.h"

/* Gives the live registers at each instruction, including padding, in an array that the caller
 * frees. `*unknown` is the number of instructions that could not be decoded, whose registers are
 * missing from the counts. */
MUST_USE fatbin_error *flow_sass_pressure(const machine_code *code, const cubin_function *function,
                                          flow_live_count **out, size_t *unknown);

/* Translates a function into a program with an instruction for each of its words. The program
 * borrows its source locations from `lines`, which may be NULL. Fails with FATBIN_ERR_UNSUPPORTED
 * if the code is not decodable. */
MUST_USE fatbin_error *flow_from_sass(const machine_code *code, const cubin_function *function,
                                      const cubin_lines *lines, flow_program *out);

#endif
