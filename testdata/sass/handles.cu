// Each thread picks its own texture or surface, so the code cannot take handles from a constant bank.
// With an argument, only part of a quad runs.
#include <cstdio>
#include <cstring>
#include <vector>
constexpr int N = 32, SIDE = 8, LAYERS = 3, LEVELS = 3, RESULTS = 14;
struct Objects {
    cudaTextureObject_t flat, layered, volume, line, gathered;
    cudaSurfaceObject_t surface;
};
#define FOUR(v) "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)

__global__ void fetch(const Objects *objects, float4 *results) {
    int t = threadIdx.x, layer = t % LAYERS, dx = t % 5 - 2, dy = t % 3 - 1;
    Objects o = objects[t % 3 == 0];
    float x = (t * 5 % 16 + 0.5f) / 16, y = (t * 3 % 16 + 0.5f) / 16, level = t % LEVELS;
    float step = float(1 << t % LEVELS) / SIDE;
    float4 *out = results + t * RESULTS, v;
    *out++ = tex2D<float4>(o.flat, x, y);
    *out++ = tex2DLod<float4>(o.flat, x, y, level);
    *out++ = tex2DLod<float4>(o.flat, x, y, 0);
    v = tex2DLayeredLod<float4>(o.layered, x, y, layer, level);
    *out++ = {v.y, v.w};
    *out++ = tex3DLod<float4>(o.volume, x, y, 1 - x, level);
    *out++ = tex1Dfetch<float4>(o.line, t);
    *out++ = tex2DGrad<float4>(o.flat, x, y, {0, 0}, {step, 0});
    *out++ = tex3DGrad<float4>(o.volume, x, y, 1 - x, {0, 0, 0}, {0, 0, step});
    asm("tex.grad.a2d.v4.f32.f32 {%0,%1,%2,%3}, [%4,{%5,%6,%7,%7}], {%8,%9}, {%9,%9}, {%10,%11};"
        : FOUR(v) : "l"(o.layered), "r"(layer), "f"(x), "f"(y), "f"(step), "f"(0.f), "r"(dx), "r"(dy));
    *out++ = v;
    asm("tex.level.2d.v4.f32.f32 {%0,%1,%2,%3}, [%4,{%5,%6}], %7, {%8,%9};"
        : FOUR(v) : "l"(o.flat), "f"(x), "f"(y), "f"(level), "r"(dx), "r"(dy));
    *out++ = v;
    asm("tex.level.2d.v4.f32.s32 {%0,%1,%2,%3}, [%4,{%5,%6}], %7, {%8,%9};"
        : FOUR(v) : "l"(o.flat), "r"(t % 4), "r"(t / 8), "r"(t % 2), "r"(dx), "r"(dy));
    *out++ = v;
    asm("tld4.b.2d.v4.f32.f32 {%0,%1,%2,%3}, [%4,{%5,%6}], {%7,%8};"
        : FOUR(v) : "l"(o.gathered), "f"(x), "f"(y), "r"(dx), "r"(dy));
    *out++ = v;
    int width, height;
    asm("txq.level.width.b32 %0, [%1], %2;" : "=r"(width) : "l"(o.flat), "r"(t % LEVELS));
    asm("suq.height.b32 %0, [%1];" : "=r"(height) : "l"(o.surface));
    *out++ = {float(width), float(height)};
    v = surf2DLayeredread<float4>(o.surface, t % SIDE * sizeof v, t / SIDE, layer);
    surf2DLayeredwrite(float4{v.w, v.z, v.y, v.x}, o.surface, t % SIDE * sizeof v, 4 + t / SIDE, layer);
    *out++ = surf2DLayeredread<float4>(o.surface, t % SIDE * sizeof v, 4 + t / SIDE, layer);
}

static const cudaChannelFormatDesc format = cudaCreateChannelDesc<float4>();

static std::vector<float> fresh_texels(size_t count) {
    static float next;
    std::vector<float> texels(4 * count);
    for (float &texel : texels) texel = ++next;
    return texels;
}

static cudaArray_t fill(cudaArray_t array) {
    cudaMemcpy3DParms copy = {};
    cudaArrayGetInfo(nullptr, &copy.extent, nullptr, array);
    copy.extent.depth += !copy.extent.depth;
    auto texels = fresh_texels(copy.extent.width * copy.extent.height * copy.extent.depth);
    copy.srcPtr = {texels.data(), copy.extent.width * sizeof(float4), copy.extent.width, copy.extent.height};
    copy.dstArray = array;
    copy.kind = cudaMemcpyHostToDevice;
    cudaMemcpy3D(&copy);
    return array;
}

static cudaResourceDesc one_array(size_t depth, unsigned flags) {
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaMalloc3DArray(&resource.res.array.array, &format, {SIDE, SIDE, depth}, flags);
    fill(resource.res.array.array);
    return resource;
}

static cudaResourceDesc mipmaps(size_t depth, unsigned flags) {
    cudaResourceDesc resource = {cudaResourceTypeMipmappedArray};
    cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, {SIDE, SIDE, depth}, LEVELS, flags);
    for (int i = 0; i < LEVELS; i++) {
        cudaArray_t level;
        cudaGetMipmappedArrayLevel(&level, resource.res.mipmap.mipmap, i);
        fill(level);
    }
    return resource;
}

static cudaResourceDesc linear_memory() {
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {nullptr, format, N * sizeof(float4)};
    cudaMalloc(&resource.res.linear.devPtr, N * sizeof(float4));
    cudaMemcpy(resource.res.linear.devPtr, fresh_texels(N).data(), N * sizeof(float4), cudaMemcpyDefault);
    return resource;
}

static cudaTextureObject_t texture_of(cudaResourceDesc resource) {
    cudaTextureDesc sampling = {};
    sampling.normalizedCoords = resource.resType != cudaResourceTypeLinear;
    sampling.maxMipmapLevelClamp = LEVELS - 1;
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
    return texture;
}

int main(int argc, char **) {
    Objects *objects;
    float4 *results;
    cudaMallocManaged(&objects, 2 * sizeof *objects);
    cudaMallocManaged(&results, N * RESULTS * sizeof *results);
    for (int i = 0; i < 2; i++) {
        objects[i] = {texture_of(mipmaps(0, 0)), texture_of(mipmaps(LAYERS, cudaArrayLayered)),
                      texture_of(mipmaps(SIDE, 0)), texture_of(linear_memory()),
                      texture_of(one_array(0, cudaArrayTextureGather))};
        cudaResourceDesc layers = one_array(LAYERS, cudaArrayLayered | cudaArraySurfaceLoadStore);
        cudaCreateSurfaceObject(&objects[i].surface, &layers);
    }
    fetch<<<1, argc > 1 ? N - 1 : N>>>(objects, results);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
    for (int i = 0; i < RESULTS; i++) {
        unsigned hash = 0;
        for (int t = 0; t < N; t++) {
            float4 v = results[t * RESULTS + i];
            for (float channel : {v.x, v.y, v.z, v.w}) hash = hash * 31 + unsigned(channel);
        }
        printf("%d %08x\n", i, hash);
    }
}
