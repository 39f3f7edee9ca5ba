/* Cubins: functions, resources, line tables, and the analysis of their machine code. */
#include "flow.h"

#include "flow/from_sass.h"

static void use_function(const machine_code *code, const cubin_function *function,
                         const cubin_lines *lines) {
    machine_code_spills(code, function);
    machine_code_body(code, function);
    flow_program program;
    if (succeeded(flow_from_sass(code, function, lines, &program)))
        analyze_for_fuzzing(&program);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    cubin c;
    if (!succeeded(cubin_open((span){data, size}, &c)))
        return 0;
    cubin_lines lines;
    bool has_lines = succeeded(cubin_lines_read(&c, &lines));
    machine_code code;
    if (succeeded(machine_code_open(&c, &code))) {
        for (size_t i = 0; i < c.function_count; i++)
            use_function(&code, &c.functions[i], has_lines ? &lines : NULL);
        machine_code_close(&code);
    }
    if (has_lines)
        cubin_lines_free(&lines);
    cubin_close(&c);
    return 0;
}
