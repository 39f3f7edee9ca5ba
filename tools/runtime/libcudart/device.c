/* The runtime's view of the device and of its memory. */
#include "libcudart/adapters.h"

#include <string.h>

static int attribute(CUdevice_attribute which) {
    int value = 0;
    cuDeviceGetAttribute(&value, which, 0);
    return value;
}

static void fill_properties(cudaDeviceProp *out) {
#define FILL(place, name) (place) = attribute(CU_DEVICE_ATTRIBUTE_##name);
#define PROPERTY(type, field, name) FILL(out->field, name)
#define PROPERTY_2(field, first, second) FILL(out->field[0], first) FILL(out->field[1], second)
#define PROPERTY_3(field, first, second, third) \
    PROPERTY_2(field, first, second) FILL(out->field[2], third)
#include "cuda/properties.def"
}

CUresult get_properties(cudaDeviceProp *out, int device) {
    if (!out || device != 0)
        return out ? cudaErrorInvalidDevice : cudaErrorInvalidValue;
    memset(out, 0, sizeof *out);
    cuDeviceGetName(out->name, sizeof out->name, device);
    cuDeviceGetUuid(&out->uuid, device);
    fill_properties(out);
    return cuDeviceTotalMem_v2(&out->totalGlobalMem, device);
}

CUresult set_device(int device) {
    CUcontext primary;
    CUresult status = cuDevicePrimaryCtxRetain(&primary, device);
    if (status)
        return status;
    cuCtxSetCurrent(primary);
    /* Entering a call that needs a context makes the runtime retain the primary one. A sticky error
     * is not cleared. */
    fatinspect_enter(NULL, NEEDS_CONTEXT | FROM_RUNTIME);
    fatinspect_leave();
    return cuDevicePrimaryCtxRelease_v2(device);
}

CUresult set_valid_devices(const int *devices, int count) {
    return count > 1 || (count && devices && *devices) ? cudaErrorInvalidDevice : cudaSuccess;
}

CUresult initialise_device(int device, unsigned device_flags, unsigned flags) {
    CUcontext before = NULL;
    cuCtxGetCurrent(&before);
    CUresult status = set_device(device);
    if (status)
        return status;
    cuCtxSetCurrent(before);
    return flags & cudaInitDeviceFlagsAreValid ? set_device_flags(device_flags) : cudaSuccess;
}

CUresult get_device_flags(unsigned *out) {
    CUcontext current = NULL, primary = NULL;
    unsigned flags = 0;
    int is_active = 0;
    cuCtxGetCurrent(&current);
    cuDevicePrimaryCtxGetState(0, &flags, &is_active);
    if (is_active && !cuDevicePrimaryCtxRetain(&primary, 0))
        cuDevicePrimaryCtxRelease_v2(0);
    if (current && current != primary && cuCtxGetFlags(&flags) == CUDA_SUCCESS)
        return STORE_REQUIRED(out, flags);
    return STORE_REQUIRED(out, flags | CU_CTX_MAP_HOST);
}

CUresult set_device_flags(unsigned flags) {
    return cuDevicePrimaryCtxSetFlags_v2(0, flags & ~(unsigned)CU_CTX_MAP_HOST);
}

CUresult get_pointer_attributes(cudaPointerAttributes *out, CUdeviceptr address) {
    static const CUpointer_attribute wanted[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
        CU_POINTER_ATTRIBUTE_IS_MANAGED};
    if (!out)
        return cudaErrorInvalidValue;
    int is_managed = 0;
    memset(out, 0, sizeof *out);
    void *answers[] = {&out->type, &out->device, (void *)&out->devicePointer,
                       (void *)&out->hostPointer, &is_managed};
    CUresult status =
        cuPointerGetAttributes(sizeof wanted / sizeof wanted[0], wanted, answers, address);
    if (is_managed)
        out->type = cudaMemoryTypeManaged;
    return status;
}

CUresult allocate_linear(CUdeviceptr *out, size_t size) {
    return size ? cuMemAlloc_v2(out, size) : STORE_REQUIRED(out, 0);
}

CUresult allocate_managed(CUdeviceptr *out, size_t size, unsigned flags) {
    return size ? cuMemAllocManaged(out, size, flags) : STORE_REQUIRED(out, 0);
}

CUresult allocate_rows(CUdeviceptr *out, size_t *pitch, size_t width, size_t height) {
    if (width && height)
        return cuMemAllocPitch_v2(out, pitch, width, height, 4);
    STORE_OPTIONAL(out, 0);
    return STORE_REQUIRED(pitch, 0);
}

CUresult allocate_volume(cudaPitchedPtr *out, cudaExtent extent) {
    size_t rows, pitch = 0;
    CUdeviceptr address = 0;
    if (!out || __builtin_mul_overflow(extent.height, extent.depth, &rows))
        return out ? cudaErrorMemoryAllocation : cudaErrorInvalidValue;
    CUresult status = allocate_rows(&address, &pitch, extent.width, rows);
    *out = (cudaPitchedPtr){(void *)address, pitch, extent.width, extent.height};
    return status;
}
