/* The table of GPUs. The limits are those that NVIDIA documents for each compute capability. */
#include "gpus/gpu.h"

#include <stdio.h>

static const uint8_t from_0_to_96[] = {0, 8, 16, 32, 64, 96};
static const uint8_t from_32_to_64[] = {32, 64};
static const uint8_t from_0_to_228[] = {0, 8, 16, 32, 64, 100, 132, 164, 196, 228};

/* clang-format off */
static const gpu_limits
/*                threads blocks shared/SM  opt-in     reserve unit registers parts barriers */
    limits_60  = {2048,   32,    64 * KIB,  48 * KIB,  0,      256, 65536,    2,    0,  NULL},
    limits_61  = {2048,   32,    96 * KIB,  48 * KIB,  0,      256, 65536,    4,    0,  NULL},
    limits_62  = {2048,   32,    64 * KIB,  48 * KIB,  0,      256, 32768,    4,    0,  NULL},
    limits_70  = {2048,   32,    96 * KIB,  96 * KIB,  0,      256, 65536,    4,    0,  from_0_to_96},
    limits_75  = {1024,   16,    64 * KIB,  64 * KIB,  0,      256, 65536,    4,    0,  from_32_to_64},
    limits_80  = {2048,   32,    164 * KIB, 163 * KIB, KIB,    128, 65536,    4,    0,  from_0_to_228},
    limits_86  = {1536,   16,    100 * KIB, 99 * KIB,  KIB,    128, 65536,    4,    0,  from_0_to_228},
    limits_87  = {1536,   16,    164 * KIB, 163 * KIB, KIB,    128, 65536,    4,    0,  from_0_to_228},
    limits_89  = {1536,   24,    100 * KIB, 99 * KIB,  KIB,    128, 65536,    4,    0,  from_0_to_228},
    limits_90  = {2048,   32,    228 * KIB, 227 * KIB, KIB,    128, 65536,    4,    64, from_0_to_228},
    limits_110 = {1536,   24,    228 * KIB, 227 * KIB, KIB,    128, 65536,    4,    24, from_0_to_228},
    limits_120 = {1536,   24,    100 * KIB, 99 * KIB,  KIB,    128, 65536,    4,    24, from_0_to_228};

static const gpu gpus[] = {
    {30,  "Kepler",    "GTX 680"},
    {32,  "Kepler",    "Jetson TK1",    .tegra = true},
    {35,  "Kepler",    "K40"},
    {37,  "Kepler",    "K80"},
    {50,  "Maxwell",   "GTX 750"},
    {52,  "Maxwell",   "GTX 980, M60"},
    {53,  "Maxwell",   "Jetson Nano",   .tegra = true},
    {60,  "Pascal",    "P100",          &limits_60},
    {61,  "Pascal",    "GTX 10, P40",   &limits_61},
    {62,  "Pascal",    "Jetson TX2",    &limits_62, .tegra = true},
    {70,  "Volta",     "V100",          &limits_70},
    {72,  "Volta",     "Jetson Xavier", .tegra = true},
    {75,  "Turing",    "T4, RTX 20",    &limits_75},
    {80,  "Ampere",    "A100",          &limits_80},
    {86,  "Ampere",    "RTX 30, A10",   &limits_86},
    {87,  "Ampere",    "Jetson Orin",   &limits_87, .tegra = true},
    {88,  "Ampere",    "",              &limits_86},
    {89,  "Ada",       "RTX 40, L4",    &limits_89},
    {90,  "Hopper",    "H100",          &limits_90},
    {100, "Blackwell", "B200",          &limits_90,  .family = 100},
    {103, "Blackwell", "B300",          &limits_90,  .family = 100},
    {107, "Rubin",     "",              .family = 100},
    {110, "Blackwell", "Jetson Thor",   &limits_110, .family = 110, .tegra = true,
                                        .former_number = 101},
    {120, "Blackwell", "RTX 50",        &limits_120, .family = 120},
    {121, "Blackwell", "DGX Spark",     &limits_120, .family = 120},
};
/* clang-format on */

size_t gpu_count(void) {
    return COUNT_OF(gpus);
}

const gpu *gpu_at(size_t index) {
    return index < COUNT_OF(gpus) ? &gpus[index] : NULL;
}

const gpu *gpu_find(uint32_t number) {
    for (size_t i = 0; number && i < COUNT_OF(gpus); i++)
        if (gpus[i].number == number || gpus[i].former_number == number)
            return &gpus[i];
    return NULL;
}

const gpu *gpu_default(void) {
    return gpu_find(DEFAULT_GPU_NUMBER);
}

target_spelling gpu_name(const gpu *g) {
    return target_name((target){FATBIN_CUBIN, g->number, 0});
}

fatbin_error *gpu_require_limits(const gpu *g) {
    if (g->limits)
        return NULL;
    return error_new(FATBIN_ERR_UNSUPPORTED,
                     "the limits of %s are not known, so it has no occupancy", gpu_name(g).text);
}

gpu_spelling gpu_label(gpu_choice choice) {
    gpu_spelling label;
    if (choice.product)
        snprintf(label.text, sizeof label.text, "%s (sm_%u)", choice.product, choice.gpu->number);
    else
        snprintf(label.text, sizeof label.text, "sm_%u", choice.gpu->number);
    return label;
}
