/* The emulator: any PTX or cubin is linked, lowered and launched, and no kernel may harm the host.
 */
#include "fuzz.h"

#include "base/common.h"
#include "emulator/core/emulator.h"

#define MAX_KERNELS 3
#define BUFFER_SIZE (16 * KIB)

/* Each 8-byte parameter points at the buffer, and each other one is a small number. */
static void launch(ptxa_kernel *kernel, ptxa_address buffer, uint32_t threads) {
    const emu_kernel_info *declaration = emu_kernel_describe(kernel);
    uint8_t parameters[4 * KIB] = {0};
    if (declaration->parameter_bytes > sizeof parameters)
        return;
    for (uint32_t i = 0; i < declaration->parameter_count; i++) {
        const emu_parameter *parameter = &declaration->parameters[i];
        uint64_t value = parameter->size == sizeof buffer ? buffer : 37;
        memcpy(parameters + parameter->offset, &value, min_u64(parameter->size, sizeof value));
    }
    ptxa_launch_opts shape = {
        .size = sizeof shape, .grid = {2}, .block = {threads}, .dynamic_shared = KIB};
    emu_launch *running;
    if (!succeeded(emu_launch_create(kernel, &shape, parameters, &running)))
        return;
    if (emu_launch_finish(running) != EMU_LAUNCH_DONE)
        require(emu_launch_fault(running)->message[0] != '\0');
    emu_launch_destroy(running);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ptxa_device_opts opts = {.size = sizeof opts, .threads = 1, .max_steps = 20000};
    ptxa_device *device;
    require(succeeded(ptxa_device_create(&opts, &device)));
    emu_device_limits(device)->memory_bytes = 16 * MIB;
    ptxa_module *module;
    ptxa_address buffer;
    if (succeeded(ptxa_module_load(device, data, size, &module)) &&
        succeeded(ptxa_alloc(device, BUFFER_SIZE, NULL, &buffer))) {
        require(succeeded(ptxa_write(device, buffer, data, min_u64(size, BUFFER_SIZE))));
        for (size_t i = 0; i < emu_kernel_count(module) && i < MAX_KERNELS; i++)
            launch(emu_kernel_at(module, i), buffer, size % 2 ? 64 : 45);
    }
    ptxa_device_destroy(device);
    return 0;
}
