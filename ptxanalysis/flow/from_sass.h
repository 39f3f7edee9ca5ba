/* The flow of a cubin's function. */
#ifndef PTXA_FLOW_FROM_SASS_H
#define PTXA_FLOW_FROM_SASS_H

#include "cubin/lines.h"
#include "cubin/machine_code.h"
#include "flow/liveness.h"

/* Gives a count for each instruction, padding too, for free(). `*unknown` is the number that could
 * not be decoded: the counts lack their registers. */
MUST_USE fatbin_error *flow_sass_pressure(const machine_code *code, const cubin_function *function,
                                          flow_live_count **out, size_t *unknown);

/* For the other analyses: a step for each instruction. The program borrows its source locations
 * from `lines`, which may be NULL. FATBIN_ERR_UNSUPPORTED if the code is not decodable. */
MUST_USE fatbin_error *flow_from_sass(const machine_code *code, const cubin_function *function,
                                      const cubin_lines *lines, flow_program *out);

#endif
