// The kernels of the six main programs, for opencl.c. Each takes an input and an output buffer.

kernel void saxpy(global const float *x, global float *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = 3.0f * x[i] + y[i];
}

kernel void matmul(global const float *a, global float *c, int n) {
    local float ta[16][16], tb[16][16];
    global const float *b = a + n * n;
    int tx = get_local_id(0), ty = get_local_id(1), row = get_global_id(1), col = get_global_id(0);
    float sum = 0;
    for (int t = 0; t < n; t += 16) {
        ta[ty][tx] = a[row * n + t + tx];
        tb[ty][tx] = b[(t + ty) * n + col];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++) sum += ta[ty][k] * tb[k][tx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + col] = sum;
}

// OpenCL 1.2 has no shuffles, so this sums through local memory.
kernel void reduce(global const uint *in, global uint *sums, int n) {
    local uint part[256];
    int t = get_local_id(0);
    uint v = 0;
    for (int k = 0; k < 8; k++) v += in[get_group_id(0) * 2048 + k * 256 + t];
    part[t] = v;
    for (int step = 128; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (t < step) part[t] += part[t + step];
    }
    if (t == 0) sums[get_group_id(0)] += part[0];
}

kernel void mandelbrot(global const int *unused, global int *counts, int limit) {
#pragma OPENCL FP_CONTRACT OFF
    int px = get_global_id(0), py = get_global_id(1), i = 0;
    float cx = -2.0f + px / 256.0f, cy = -1.0f + py / 256.0f, x = 0, y = 0;
    for (; i < limit; i++) {
        float xx = x * x, yy = y * y;
        if (xx + yy > 4.0f) break;
        y = (x + x) * y + cy;
        x = xx - yy + cx;
    }
    counts[py * get_global_size(0) + px] = i;
}

kernel void histogram(global const uchar *in, global uint *bins, int n) {
    local uint counts[256];
    int t = get_local_id(0);
    counts[t] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&counts[in[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[t], counts[t]);
}

kernel void nbody(global const float4 *body, global float4 *accel, int n) {
    float4 me = body[get_global_id(0)];
    float ax = 0, ay = 0, az = 0;
    for (int j = 0; j < n; j++) {
        float4 other = body[j];
        float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
        float inv = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
        float s = other.w * inv * inv * inv;
        ax += dx * s, ay += dy * s, az += dz * s;
    }
    accel[get_global_id(0)] = (float4)(ax, ay, az, 0);
}
