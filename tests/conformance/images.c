/* Creates the suite's texture and surface objects through the driver API. */
#include "images.h"

#include "cuda/driver_types.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Only their types are used: the driver is opened at run time. */
CUresult cuMemAlloc_v2(CUdeviceptr *out, size_t size);
CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size);
CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D *copy);
CUresult cuArray3DCreate_v2(CUarray *out, const CUDA_ARRAY3D_DESCRIPTOR *array);
CUresult cuMipmappedArrayCreate(CUmipmappedArray *out, const CUDA_ARRAY3D_DESCRIPTOR *array,
                                unsigned levels);
CUresult cuMipmappedArrayGetLevel(CUarray *out, CUmipmappedArray mipmaps, unsigned level);
CUresult cuSurfObjectCreate(unsigned long long *out, const CUDA_RESOURCE_DESC *resource);
CUresult cuTexObjectCreate(unsigned long long *out, const CUDA_RESOURCE_DESC *resource,
                           const CUDA_TEXTURE_DESC *sampler, const void *view);

typedef struct {
    void *driver;
    const char *failure; /* the first one sticks, and later calls are not made */
    unsigned is_surface, resource, levels;
    size_t texel_bytes;
    CUDA_ARRAY3D_DESCRIPTOR array;
    CUDA_TEXTURE_DESC sampler;
    const unsigned char *texels;
    size_t texels_left;
} Image;

static void *bind(Image *image, const char *name) {
    void *function = dlsym(image->driver, name);
    if (!function)
        image->failure = name;
    return function;
}

#define CALL(image, function, ...)                                              \
    do {                                                                        \
        __typeof__(&function) entry;                                            \
        if (!(image)->failure && (*(void **)&entry = bind(image, #function)) && \
            entry(__VA_ARGS__))                                                 \
            (image)->failure = #function;                                       \
    } while (0)

static size_t at_level(size_t extent, unsigned level) {
    return extent >> level ? extent >> level : 1;
}

static const unsigned char *take_texels(Image *image, size_t bytes) {
    if (bytes > image->texels_left) {
        image->failure = "reading the texels";
        return NULL;
    }
    image->texels += bytes;
    image->texels_left -= bytes;
    return image->texels - bytes;
}

static void fill_level(Image *image, CUarray array, unsigned level) {
    bool layers = image->array.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    CUDA_MEMCPY3D copy = {
        .srcMemoryType = CU_MEMORYTYPE_HOST,
        .dstMemoryType = CU_MEMORYTYPE_ARRAY,
        .dstArray = array,
        .WidthInBytes = at_level(image->array.Width, level) * image->texel_bytes,
        .Height = at_level(image->array.Height, level),
        .Depth = at_level(image->array.Depth, layers ? 0 : level),
    };
    copy.srcPitch = copy.WidthInBytes;
    copy.srcHeight = copy.Height;
    copy.srcHost = take_texels(image, copy.WidthInBytes * copy.Height * copy.Depth);
    CALL(image, cuMemcpy3D_v2, &copy);
}

static void make_mipmaps(Image *image, CUmipmappedArray *mipmaps) {
    CALL(image, cuMipmappedArrayCreate, mipmaps, &image->array, image->levels);
    for (unsigned level = 0; level < image->levels; level++) {
        CUarray array = NULL;
        CALL(image, cuMipmappedArrayGetLevel, &array, *mipmaps, level);
        fill_level(image, array, level);
    }
}

static void make_linear(Image *image, CUDA_RESOURCE_DESC *resource) {
    size_t row = image->array.Width * image->texel_bytes, rows = at_level(image->array.Height, 0);
    size_t pitch = (row + 511) / 512 * 512;
    CUdeviceptr memory = 0;
    CALL(image, cuMemAlloc_v2, &memory, pitch * rows);
    for (size_t y = 0; y < rows; y++) {
        const unsigned char *texels = take_texels(image, row);
        CALL(image, cuMemcpyHtoD_v2, memory + y * pitch, texels, row);
    }
    if (image->resource == CU_RESOURCE_TYPE_LINEAR) {
        resource->res.linear.devPtr = memory;
        resource->res.linear.format = image->array.Format;
        resource->res.linear.numChannels = image->array.NumChannels;
        resource->res.linear.sizeInBytes = row;
    } else {
        resource->res.pitch2D.devPtr = memory;
        resource->res.pitch2D.format = image->array.Format;
        resource->res.pitch2D.numChannels = image->array.NumChannels;
        resource->res.pitch2D.width = image->array.Width;
        resource->res.pitch2D.height = rows;
        resource->res.pitch2D.pitchInBytes = pitch;
    }
}

static bool parse(Image *image, const char *description, size_t *offset) {
    CUDA_ARRAY3D_DESCRIPTOR *a = &image->array;
    CUDA_TEXTURE_DESC *s = &image->sampler;
    unsigned format, modes[3], filter, level_filter, border[4];
    if (sscanf(description,
               "%u %u %u %u %zu %zu %zu %zu %u %u %u %u %u %u %u %u %f %f %f %u %u %u %u %zu",
               &image->is_surface, &image->resource, &format, &a->NumChannels, &image->texel_bytes,
               &a->Width, &a->Height, &a->Depth, &a->Flags, &image->levels, &modes[0], &modes[1],
               &modes[2], &filter, &level_filter, &s->flags, &s->mipmapLevelBias,
               &s->minMipmapLevelClamp, &s->maxMipmapLevelClamp, &border[0], &border[1], &border[2],
               &border[3], offset) != 24)
        return false;
    a->Format = (CUarray_format)format;
    for (int axis = 0; axis < 3; axis++)
        s->addressMode[axis] = modes[axis];
    s->filterMode = filter;
    s->mipmapFilterMode = level_filter;
    memcpy(s->borderColor, border, sizeof border);
    return true;
}

const char *image_create(void *driver, const char *description, const unsigned char *inputs,
                         size_t input_size, unsigned long long *handle) {
    Image image = {.driver = driver};
    size_t offset;
    if (!parse(&image, description, &offset) || offset > input_size)
        return "reading images.txt";
    image.texels = inputs + offset;
    image.texels_left = input_size - offset;

    CUDA_RESOURCE_DESC resource;
    memset(&resource, 0, sizeof resource);
    resource.resType = (CUresourcetype)image.resource;
    if (image.resource == CU_RESOURCE_TYPE_ARRAY) {
        CALL(&image, cuArray3DCreate_v2, &resource.res.array.hArray, &image.array);
        fill_level(&image, resource.res.array.hArray, 0);
    } else if (image.resource == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY) {
        make_mipmaps(&image, &resource.res.mipmap.hMipmappedArray);
    } else {
        make_linear(&image, &resource);
    }
    if (image.is_surface)
        CALL(&image, cuSurfObjectCreate, handle, &resource);
    else
        CALL(&image, cuTexObjectCreate, handle, &resource, &image.sampler, NULL);
    return image.failure;
}
