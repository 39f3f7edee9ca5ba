/* The last instruction of the targets that read code: the flow analyses. */
#ifndef TESTS_FUZZ_FLOW_H
#define TESTS_FUZZ_FLOW_H

#include "fuzz.h"

#include "flow/analysis.h"

/* Consumes the program. */
static inline void analyze_for_fuzzing(flow_program *program) {
    flow_analysis analysis;
    if (succeeded(flow_analyze(program, (const uint32_t[3]){128, 1, 1}, &analysis))) {
        require(analysis.divergent_branches <= analysis.branches);
        flow_analysis_free(&analysis);
    }
    flow_program_free(program);
}

#endif
