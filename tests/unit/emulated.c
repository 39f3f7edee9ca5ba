/* Builds and runs the kernels of the emulator's tests. */
#include "emulated.h"

#include "base/text.h"

emulated emulate(ptxa_device_opts opts, const char *declarations, const char *body) {
    ptxa_device *device;
    opts.size = sizeof opts;
    assert_ok(ptxa_device_create(&opts, &device));
    return emulate_on(device, declarations, body);
}

emulated emulate_on(ptxa_device *device, const char *declarations, const char *body) {
    emulated e = {device};
    text ptx = {0};
    text_printf(&ptx,
                PTX_HEADER "%s\n.visible .entry test(.param .u64 words) {\n"
                           ".reg .b32 %%r<32>, %%t, %%b, %%i; .reg .b64 %%x<16>, %%words, %%own;"
                           ".reg .f32 %%f<8>; .reg .pred %%p<8>; ld.param.u64 %%words, [words];"
                           "mov.u32 %%t, %%tid.x; mov.u32 %%b, %%ctaid.x;"
                           "{ .reg .b32 n; mov.u32 n, %%ntid.x; mad.lo.u32 %%i, %%b, n, %%t; }"
                           "mad.wide.u32 %%own, %%i, 4, %%words;\n%s\n}",
                declarations, body);
    assert_ok(ptxa_module_load(e.device, ptx.data, ptx.size, &e.module));
    assert_ok(ptxa_module_kernel(e.module, "test", &e.kernel));
    emu_allocation_request request = {EMU_MEMORY_PINNED, EMULATED_WORDS * sizeof *e.words};
    assert_ok(emu_allocate(e.device, &request, &e.buffer));
    e.words = (uint32_t *)e.buffer->bytes;
    text_free(&ptx);
    return e;
}

void emulated_free(emulated *e) {
    ptxa_device_destroy(e->device);
}

emu_launch *emulated_launch(emulated *e, ptxa_launch_opts shape) {
    emu_launch *launch;
    shape.size = sizeof shape;
    assert_ok(emu_launch_create(e->kernel, &shape, &e->buffer->address, &launch));
    return launch;
}

static bool has_faulted(emulated *e, uint32_t blocks, uint32_t threads) {
    emu_launch *launch =
        emulated_launch(e, (ptxa_launch_opts){.grid = {blocks}, .block = {threads}});
    bool faulted = emu_launch_finish(launch) == EMU_LAUNCH_FAULTED;
    if (faulted)
        e->fault = *emu_launch_fault(launch);
    emu_launch_destroy(launch);
    return faulted;
}

void assert_runs(emulated *e, uint32_t blocks, uint32_t threads) {
    if (has_faulted(e, blocks, threads))
        fail_msg("PTX line %u: %s", e->fault.location.position, e->fault.message);
}

void assert_faults(emulated *e, uint32_t blocks, uint32_t threads, emu_fault_kind kind,
                   const char *part) {
    if (!has_faulted(e, blocks, threads))
        fail_msg("no fault, for '%s'", part);
    if (e->fault.kind != kind || !strstr(e->fault.message, part))
        fail_msg("%s: %s", emu_fault_kind_name(e->fault.kind), e->fault.message);
}
