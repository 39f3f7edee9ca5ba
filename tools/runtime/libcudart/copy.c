/* Converts the runtime's many descriptions of a copy to the driver's CUDA_MEMCPY3D. */
#include "libcudart/adapters.h"

static bool ends_on_device(cudaMemcpyKind kind) {
    return kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
}

static bool starts_on_device(cudaMemcpyKind kind) {
    return kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
}

/* Returns the memory type of one end of a copy. An end that the copy's kind puts on the device must
 * be there, but one that it puts on the host may be in either place. */
static CUmemorytype end_type(CUarray array, bool is_on_device) {
    return array          ? CU_MEMORYTYPE_ARRAY
           : is_on_device ? CU_MEMORYTYPE_DEVICE
                          : CU_MEMORYTYPE_UNIFIED;
}

static bool is_direction_valid(cudaMemcpyKind kind, bool to_device, bool from_device) {
    return kind == cudaMemcpyDefault ||
           ((unsigned)kind < cudaMemcpyDefault && (!to_device || ends_on_device(kind)) &&
            (!from_device || starts_on_device(kind)));
}

node_request plane_copy(plane to, plane from, size_t width, size_t height, cudaMemcpyKind kind) {
    if (width && !is_direction_valid(kind, to.array, from.array))
        return (node_request){cudaErrorInvalidMemcpyDirection};
    if (height > 1 && ((!to.array && to.pitch < width) || (!from.array && from.pitch < width)))
        return (node_request){cudaErrorInvalidPitchValue};
    if (height == 1 && ((to.pitch && to.pitch < width) || (from.pitch && from.pitch < width)))
        return (node_request){cudaErrorInvalidValue};
    node_request copy = {.node.type = CU_GRAPH_NODE_TYPE_MEMCPY};
    copy.node.memcpy.copyParams = (CUDA_MEMCPY3D){
        .srcMemoryType = end_type(from.array, starts_on_device(kind)),
        .srcDevice = from.address,
        .srcPitch = from.pitch,
        .srcArray = from.array,
        .srcXInBytes = from.x,
        .srcY = from.y,
        .dstMemoryType = end_type(to.array, ends_on_device(kind)),
        .dstDevice = to.address,
        .dstPitch = to.pitch,
        .dstArray = to.array,
        .dstXInBytes = to.x,
        .dstY = to.y,
        .WidthInBytes = width,
        .Height = height,
        .Depth = 1,
    };
    return copy;
}

node_request line_copy(CUdeviceptr to, CUdeviceptr from, size_t size, cudaMemcpyKind kind) {
    return plane_copy((plane){to}, (plane){from}, size, 1, kind);
}

/* Gives the bytes in one unit of x at each end: an array's element size, or else 1. */
static CUresult find_units(CUarray to, CUarray from, size_t *to_unit, size_t *from_unit) {
    size_t width;
    *to_unit = *from_unit = 1;
    CUresult status = to ? array_row(to, to_unit, &width) : cudaSuccess;
    return !status && from ? array_row(from, from_unit, &width) : status;
}

node_request volume_copy(const cudaMemcpy3DParms *p) {
    size_t to_unit, from_unit;
    if (!p || !p->dstArray == !p->dstPtr.ptr || !p->srcArray == !p->srcPtr.ptr)
        return (node_request){cudaErrorInvalidValue};
    CUresult status = find_units(p->dstArray, p->srcArray, &to_unit, &from_unit);
    if (status)
        return (node_request){status};
    plane to = {(uintptr_t)p->dstPtr.ptr, p->dstPtr.pitch, p->dstArray, p->dstPos.x * to_unit,
                p->dstPos.y};
    plane from = {(uintptr_t)p->srcPtr.ptr, p->srcPtr.pitch, p->srcArray, p->srcPos.x * from_unit,
                  p->srcPos.y};
    node_request copy = plane_copy(to, from, p->extent.width * (p->dstArray ? to_unit : from_unit),
                                   p->extent.height, p->kind);
    CUDA_MEMCPY3D *box = &copy.node.memcpy.copyParams;
    box->dstZ = p->dstPos.z;
    box->dstHeight = p->dstPtr.ysize;
    box->srcZ = p->srcPos.z;
    box->srcHeight = p->srcPtr.ysize;
    box->Depth = p->extent.depth;
    return copy;
}

node_request peer_volume_copy(const cudaMemcpy3DPeerParms *p) {
    if (!p || p->srcDevice || p->dstDevice)
        return (node_request){p ? cudaErrorInvalidDevice : cudaErrorInvalidValue};
    return volume_copy(&(cudaMemcpy3DParms){p->srcArray, p->srcPos, p->srcPtr, p->dstArray,
                                            p->dstPos, p->dstPtr, p->extent,
                                            cudaMemcpyDeviceToDevice});
}

CUresult describe_copy(const CUDA_MEMCPY3D *c, cudaMemcpy3DParms *out) {
    size_t to_unit, from_unit;
    CUresult status = find_units(c->dstArray, c->srcArray, &to_unit, &from_unit);
    bool to_device = c->dstMemoryType == CU_MEMORYTYPE_DEVICE || c->dstArray;
    bool from_device = c->srcMemoryType == CU_MEMORYTYPE_DEVICE || c->srcArray;
    void *to = c->dstMemoryType == CU_MEMORYTYPE_HOST ? c->dstHost : (void *)c->dstDevice;
    void *from = c->srcMemoryType == CU_MEMORYTYPE_HOST ? (void *)c->srcHost : (void *)c->srcDevice;
    cudaMemcpy3DParms copy = {
        c->srcArray,
        {c->srcXInBytes / from_unit, c->srcY, c->srcZ},
        {from, c->srcPitch, c->srcPitch, c->srcHeight},
        c->dstArray,
        {c->dstXInBytes / to_unit, c->dstY, c->dstZ},
        {to, c->dstPitch, c->dstPitch, c->dstHeight},
        {c->WidthInBytes / (c->dstArray ? to_unit : from_unit), c->Height, c->Depth},
        from_device ? (to_device ? cudaMemcpyDeviceToDevice : cudaMemcpyDeviceToHost)
                    : (to_device ? cudaMemcpyHostToDevice : cudaMemcpyDefault)};
    return status ? status : STORE_REQUIRED(out, copy);
}

static CUresult find_in_symbol(const void *symbol, size_t size, size_t offset, CUdeviceptr *out) {
    size_t room;
    CUresult status = fatinspect_find_variable(symbol, out, &room);
    if (status)
        return status;
    *out += offset;
    return size == 0 || (size <= room && offset <= room - size) ? cudaSuccess
                                                                : cudaErrorInvalidValue;
}

node_request copy_to_symbol(const void *symbol, CUdeviceptr from, size_t size, size_t offset,
                            cudaMemcpyKind kind) {
    CUdeviceptr to;
    CUresult status = find_in_symbol(symbol, size, offset, &to);
    if (status || !is_direction_valid(kind, true, false))
        return (node_request){status ? status : cudaErrorInvalidMemcpyDirection};
    return line_copy(to, from, size, kind);
}

node_request copy_from_symbol(CUdeviceptr to, const void *symbol, size_t size, size_t offset,
                              cudaMemcpyKind kind) {
    CUdeviceptr from;
    CUresult status = find_in_symbol(symbol, size, offset, &from);
    if (status || !is_direction_valid(kind, false, true))
        return (node_request){status ? status : cudaErrorInvalidMemcpyDirection};
    return line_copy(to, from, size, kind);
}

CUresult submit_copy(node_request copy, const CUstream *stream) {
    const CUDA_MEMCPY3D *box = &copy.node.memcpy.copyParams;
    if (copy.error_code)
        return copy.error_code;
    return stream ? cuMemcpy3DAsync_v2(box, *stream) : cuMemcpy3D_v2(box);
}

/* Cuts `*size` down to what is left of an array's row. */
static CUresult fit_row(const plane *end, size_t *size, size_t *row) {
    size_t element = 0;
    CUresult status = end->array ? array_row(end->array, &element, row) : cudaSuccess;
    *row *= element;
    if (status || !end->array)
        return status;
    if (end->x >= *row)
        return cudaErrorInvalidValue;
    *size = *size < *row - end->x ? *size : *row - end->x;
    return cudaSuccess;
}

static void advance(plane *end, size_t size, size_t row) {
    if (!end->array) {
        end->address += size;
        return;
    }
    end->y += (end->x + size) / row;
    end->x = (end->x + size) % row;
}

CUresult copy_run(plane to, plane from, size_t size, cudaMemcpyKind kind, const CUstream *stream) {
    while (size) {
        size_t part = size, to_row = 0, from_row = 0;
        CUresult status = fit_row(&to, &part, &to_row);
        if (!status)
            status = fit_row(&from, &part, &from_row);
        if (!status)
            status = submit_copy(plane_copy(to, from, part, 1, kind), stream);
        if (status)
            return status;
        advance(&to, part, to_row);
        advance(&from, part, from_row);
        size -= part;
    }
    return cudaSuccess;
}

CUresult fill_volume(cudaPitchedPtr to, int value, cudaExtent extent, const CUstream *stream) {
    CUresult status = cudaSuccess;
    for (size_t z = 0; z < extent.depth && extent.width && extent.height && !status; z++) {
        CUdeviceptr slice = (uintptr_t)to.ptr + z * to.pitch * to.ysize;
        status =
            stream ? cuMemsetD2D8Async(slice, to.pitch, (uint8_t)value, extent.width, extent.height,
                                       *stream)
                   : cuMemsetD2D8_v2(slice, to.pitch, (uint8_t)value, extent.width, extent.height);
    }
    return status;
}
