/* The PTX parser, in both of its modes, and the analysis of what it builds. */
#include "flow.h"

#include "ptx/tree.h"

static void use_module(const ptx_module *module) {
    for (uint32_t i = 0; i < module->function_count; i++) {
        const ptx_function *function = module->functions[i];
        uint64_t shared;
        require(ptx_find_function(module, function->name) != NULL);
        if (function->is_kernel)
            succeeded(ptx_static_shared(module, function, &shared));
        flow_program program;
        if (function->instruction_count && succeeded(flow_from_ptx(function, &program)))
            analyze_for_fuzzing(&program);
        for (uint32_t j = 0; j < function->instruction_count; j++)
            if (function->instructions[j].location)
                source_user_location(function->instructions[j].location);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ptx_module *whole;
    ptx_module *outline;
    if (succeeded(ptx_parse(data, size, PTX_PARSE_ALL, &whole)))
        use_module(whole);
    if (succeeded(ptx_parse(data, size, PTX_PARSE_OUTLINE, &outline)))
        use_module(outline);
    ptx_module_free(whole);
    ptx_module_free(outline);
    return 0;
}
