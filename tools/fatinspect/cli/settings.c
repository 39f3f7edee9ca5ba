/* The options that `run`, `verify` and `exec` share. */
#include "cli/settings.h"

#include <strings.h>

const option emulation_options[] = {
    {"code", "KIND", "auto, ptx or cubin: the kind of device code to run (default: auto)"},
    {"gpu", "G", "the GPU to emulate (default: an H100, else the code's newest target)"},
    {"check", "LIST", "race, init, leak, all or none; bounds and barriers are always checked"},
    {"seed", "N", "run blocks and warps in an order drawn from N"},
    {"unordered", NULL, "let any kernel use threads, so that runs may differ"},
    {"no-fuse", NULL, "never fuse a multiply and an add"},
    {"max-steps", "N", "give up on a launch after N warp instructions"},
    {0},
};

static bool read_code(invocation *in, code_choice *out) {
    static const char *const names[] = {
        [CODE_AUTO] = "auto", [CODE_PTX] = "ptx", [CODE_CUBIN] = "cubin"};
    const char *typed = option_value(in, "code");
    for (size_t i = 0; typed && i < COUNT_OF(names); i++) {
        *out = (code_choice)i;
        if (strcasecmp(typed, names[i]) == 0)
            return true;
    }
    return !typed || fail_usage(in, "--code %s: give auto, ptx or cubin", typed);
}

bool emulation_settings_read(invocation *in, unsigned default_checks, emulation_settings *out) {
    *out = (emulation_settings){
        .checks = option_given(in, "check") ? 0 : default_checks,
        .device = {.size = sizeof out->device, .threads = in->threads},
    };
    const char *gpu_spelt = option_value(in, "gpu");
    if (gpu_spelt && !option_accept(in, "gpu", gpu_parse(gpu_spelt, &out->gpu)))
        return false;
    for (size_t i = 0; option_value_at(in, "check", i); i++) {
        if (!option_accept(in, "check",
                           check_set_parse(option_value_at(in, "check", i), &out->checks)))
            return false;
    }
    out->device.flags = (option_given(in, "seed") ? PTXA_DEVICE_SHUFFLE : 0) |
                        (option_given(in, "unordered") ? PTXA_DEVICE_UNORDERED : 0) |
                        (option_given(in, "no-fuse") ? PTXA_DEVICE_NO_FUSE : 0);
    return read_code(in, &out->code) &&
           option_number(in, "seed", 0, UINT64_MAX, &out->device.seed) &&
           option_number(in, "max-steps", 1, UINT64_MAX, &out->device.max_steps);
}
