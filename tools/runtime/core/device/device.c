/* Chooses the GPU, and answers questions about it. */
#include "core/device/device.h"

#include "compat/run_plan.h"
#include "core/api/call.h"
#include "core/api/call_site.h"
#include "core/api/report.h"
#include "core/code/registry.h"
#include "core/streams/queue.h"

#include <stdio.h>

#define H100 90
#define H100_NAME "NVIDIA H100 80GB HBM3"
#define H100_MEMORY UINT64_C(85017493504)

static const int h100_attributes[] = {
#define ATTRIBUTE(number, name, h100) [number] = (h100),
#include "cuda/attributes.def"
#undef ATTRIBUTE
};

static struct {
    ptxa_device *emulator;
    checker *checker;
    uint32_t sm;
    bool is_gpu_fixed;
    char name[64];
} device;

static void become(uint32_t sm, const char *product) {
    device.sm = sm;
    if (sm == H100 && (!product || strcmp(product, "H100") == 0))
        snprintf(device.name, sizeof device.name, H100_NAME);
    else if (product)
        snprintf(device.name, sizeof device.name, "NVIDIA %s", product);
    else
        snprintf(device.name, sizeof device.name, "NVIDIA sm_%u", sm);

    if (device_gpu()->number != sm)
        report_note("the limits of sm_%u are not known, so an H100's apply", sm);
    const gpu_limits *from = device_gpu()->limits;
    emu_limits *to = emu_device_limits(emulator());
    to->sm = sm;
    to->multiprocessors = (uint32_t)LIMIT(MULTIPROCESSOR_COUNT);
    to->threads_per_sm = from->threads_per_sm;
    to->blocks_per_sm = from->blocks_per_sm;
    to->shared_per_block = from->shared_opt_in;
    to->memory_bytes = device_memory();
}

/* CUDA reads the list up to the first entry that names no device. */
static bool is_hidden(void) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible && visible[0] != '0' && !starts_with(visible, "GPU-");
}

static fatbin_error *start_emulator(const run_settings *wanted) {
    checker_options options = {wanted->checks, NULL, report_finding, call_site_describe};
    ptxa_device *made = NULL;
    fatbin_error *error = ptxa_device_create(&wanted->device, &made);
    if (!error)
        error = checker_create(made, &options, &device.checker);
    if (error)
        ptxa_device_destroy(made);
    else
        device.emulator = made;
    return error;
}

CUresult device_initialise(void) {
    if (device.emulator)
        return is_forked_child() ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS;
    if (is_hidden()) {
        report_note("CUDA_VISIBLE_DEVICES hides the emulated GPU, which is device 0");
        return CUDA_ERROR_NO_DEVICE;
    }
    const run_settings *wanted = settings();
    gpu_choice choice = {gpu_find(H100)};
    fatbin_error *error = wanted->gpu ? gpu_parse(wanted->gpu, &choice) : NULL;
    if (!error)
        error = start_emulator(wanted);
    if (error)
        return report_failure(error);
    become(choice.gpu->number, choice.product);
    device.is_gpu_fixed = wanted->gpu != NULL;
    if (!device.is_gpu_fixed)
        registry_choose_device();
    return CUDA_SUCCESS;
}

bool device_is_initialised(void) {
    return device.emulator != NULL;
}

void device_suit(const load_unit *units, size_t count) {
    if (device.is_gpu_fixed)
        return;
    size_t loading = 0;
    while (loading < count && load_works(load_linked(&units[loading], (platform){device.sm})))
        loading++;
    uint32_t sm = loading == count ? device.sm : default_emulated_gpu(units, count);
    if (sm == device.sm || !gpu_find(sm))
        return;
    become(gpu_find(sm)->number, NULL);
    report_note("emulating sm_%u, because the code does not run on an H100; --gpu picks another",
                device.sm);
}

void device_fix_gpu(void) {
    device.is_gpu_fixed = true;
}

uint32_t device_sm(void) {
    return device.sm;
}

const gpu *device_gpu(void) {
    const gpu *own = gpu_find(device.sm);
    return own && own->limits ? own : gpu_find(H100);
}

static bool is_switched_on(const char *variable) {
    const char *value = getenv(variable);
    return value && value[0] == '1';
}

static driver_version chosen_driver(void) {
    driver_version driver = {0};
    if (settings()->driver)
        fatbin_error_free(driver_parse(settings()->driver, &driver)); /* exec has checked it */
    return driver;
}

platform device_platform(void) {
    return (platform){device.sm, chosen_driver(), is_switched_on("CUDA_DISABLE_PTX_JIT"),
                      is_switched_on("CUDA_FORCE_PTX_JIT")};
}

int device_driver_version(void) {
    const toolkit *cuda = settings()->driver ? driver_toolkit(chosen_driver()) : toolkit_newest();
    return cuda ? (int)(cuda->version / 10 * 1000 + cuda->version % 10 * 10) : 0;
}

CUresult fatinspect_check_driver(int major) {
    if (!settings()->driver || device_driver_version() / 1000 >= major)
        return CUDA_SUCCESS;
    report_note("CUDA %d's runtime needs driver %u or later", major,
                driver_for_program((uint32_t)major * 10).branch);
    return cudaErrorInsufficientDriver;
}

const char *device_name(void) {
    return device.name;
}

CUuuid device_uuid(void) {
    return (CUuuid){"fatinspect GPU"};
}

size_t device_memory(void) {
    return H100_MEMORY;
}

int device_attribute(CUdevice_attribute which) {
    const gpu_limits *limits = device_gpu()->limits;
    switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return (int)device.sm / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return (int)device.sm % 10;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return (int)limits->threads_per_sm;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return (int)limits->blocks_per_sm;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
        return (int)limits->shared_per_sm;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return (int)limits->shared_opt_in;
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK: return (int)limits->shared_reserved;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK: return (int)limits->registers_per_block;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED: return device.sm >= H100;
    default: return h100_attributes[which];
    }
}

CUresult device_get_attribute(CUdevice_attribute which, int *out) {
    if (which == 0 || (size_t)which >= COUNT_OF(h100_attributes))
        return CUDA_ERROR_INVALID_VALUE;
    return STORE_REQUIRED(out, device_attribute(which));
}

CUdevprop device_summary(void) {
#define OF(name) device_attribute(CU_DEVICE_ATTRIBUTE_##name)
    return (CUdevprop){
        .maxThreadsPerBlock = OF(MAX_THREADS_PER_BLOCK),
        .maxThreadsDim = {OF(MAX_BLOCK_DIM_X), OF(MAX_BLOCK_DIM_Y), OF(MAX_BLOCK_DIM_Z)},
        .maxGridSize = {OF(MAX_GRID_DIM_X), OF(MAX_GRID_DIM_Y), OF(MAX_GRID_DIM_Z)},
        .sharedMemPerBlock = OF(MAX_SHARED_MEMORY_PER_BLOCK),
        .totalConstantMemory = OF(TOTAL_CONSTANT_MEMORY),
        .SIMDWidth = OF(WARP_SIZE),
        .memPitch = OF(MAX_PITCH),
        .regsPerBlock = OF(MAX_REGISTERS_PER_BLOCK),
        .clockRate = OF(CLOCK_RATE),
        .textureAlign = OF(TEXTURE_ALIGNMENT),
    };
#undef OF
}

CUresult device_find_on_bus(const char *id, CUdevice *out) {
    if (!id)
        return CUDA_ERROR_INVALID_VALUE;
    return strstr(id, "00:06") ? STORE_REQUIRED(out, 0) : CUDA_ERROR_INVALID_DEVICE;
}

ptxa_device *emulator(void) {
    queue_pause_device();
    return device.emulator;
}

checker *device_checker(void) {
    queue_pause_device();
    return device.checker;
}
