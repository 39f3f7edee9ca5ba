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
    if (device != 0)
        return cudaErrorInvalidDevice;
    cuCtxSetCurrent(NULL);
    /* A nested call that needs a context makes the primary one current. A sticky error stays. */
    fatinspect_enter(NULL, NEEDS_CONTEXT | FROM_RUNTIME);
    fatinspect_leave();
    return cudaSuccess;
}

CUresult get_device_flags(unsigned *out) {
    unsigned flags = 0;
    CUresult status = cuDevicePrimaryCtxGetState(0, &flags, &(int){0});
    return status ? status : GIVE(out, flags | CU_CTX_MAP_HOST);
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

CUresult allocate_rows(CUdeviceptr *out, size_t *pitch, size_t width, size_t height) {
    if (width && height)
        return cuMemAllocPitch_v2(out, pitch, width, height, 4);
    OFFER(out, 0);
    return GIVE(pitch, 0);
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
