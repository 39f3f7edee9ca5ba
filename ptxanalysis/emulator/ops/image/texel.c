/* Turns stored texels into results: formats, border colours and weighted sums. */
#include "emulator/ops/image/texel.h"

#include "emulator/core/float_format.h"
#include "emulator/ops/integer_value.h"

#include <math.h>

enum { GUARD_BITS = 4, WEIGHT_BITS = 8, SRGB_FRACTION_BITS = 7, NO_EXPONENT = -1000 };

/* The linear values of sRGB's codes, in units of 2^-16. The GPU's table is this coarse. */
static const uint32_t srgb_values[256] = {
    0,     20,    40,    60,    80,    100,   120,   140,   160,   180,   200,   220,   240,
    264,   288,   312,   340,   368,   396,   428,   460,   492,   524,   560,   600,   636,
    676,   720,   760,   804,   852,   896,   944,   1000,  1048,  1104,  1160,  1216,  1272,
    1328,  1392,  1456,  1520,  1584,  1648,  1720,  1792,  1864,  1936,  2016,  2096,  2176,
    2256,  2336,  2416,  2496,  2592,  2688,  2768,  2864,  2960,  3056,  3152,  3264,  3360,
    3456,  3584,  3680,  3776,  3904,  4000,  4128,  4256,  4352,  4480,  4608,  4736,  4864,
    4992,  5120,  5248,  5408,  5536,  5664,  5824,  5952,  6112,  6240,  6400,  6560,  6688,
    6848,  7008,  7168,  7328,  7488,  7680,  7808,  8000,  8192,  8320,  8512,  8704,  8896,
    9088,  9280,  9472,  9664,  9856,  10048, 10240, 10432, 10624, 10816, 11008, 11264, 11456,
    11648, 11904, 12096, 12288, 12544, 12736, 12992, 13184, 13440, 13696, 13888, 14144, 14400,
    14656, 14848, 15104, 15360, 15616, 15872, 16128, 16384, 16640, 16896, 17152, 17408, 17664,
    18048, 18304, 18560, 18816, 19072, 19456, 19712, 19968, 20224, 20608, 20864, 21120, 21504,
    21760, 22144, 22400, 22784, 23040, 23296, 23680, 24064, 24320, 24704, 24960, 25344, 25600,
    25984, 26368, 26752, 27008, 27392, 27776, 28032, 28416, 28800, 29184, 29568, 29952, 30336,
    30720, 30976, 31488, 31744, 32256, 32512, 33024, 33280, 33792, 34048, 34560, 35072, 35328,
    35840, 36096, 36608, 37120, 37376, 37888, 38400, 38656, 39168, 39680, 39936, 40448, 40960,
    41216, 41728, 42240, 42752, 43264, 43520, 44032, 44544, 45056, 45568, 45824, 46336, 46848,
    47360, 47872, 48384, 48896, 49408, 49920, 50432, 50944, 51456, 51968, 52480, 52992, 53504,
    54016, 54528, 55040, 55552, 56064, 56576, 57088, 57600, 58112, 58624, 59392, 59904, 60416,
    60928, 61440, 61952, 62464, 62976, 64000, 64512, 65024, 65536};

static bool is_normalised(const texture_descriptor *object) {
    return object->kind != TEXEL_FLOAT && object->channel_bytes < 4 &&
           object->flags & TEXTURE_READ_NORMALIZED;
}

static bool is_srgb(const texture_descriptor *object, unsigned channel) {
    return object->flags & TEXTURE_SRGB && is_normalised(object) &&
           object->kind == TEXEL_UNSIGNED && object->channel_bytes == 1 &&
           channel < (object->channels == 4 ? 3 : 1);
}

static int64_t integer_value(const texture_descriptor *object, uint32_t bits) {
    return extend_bits(bits, 8u * object->channel_bytes, object->kind == TEXEL_SIGNED);
}

/* What stands for 1 in a normalised integer of this many bytes. */
static float full_scale(const texture_descriptor *object, unsigned bytes) {
    return (float)low_bits_mask(8 * bytes - (object->kind == TEXEL_SIGNED));
}

/* Unlike a conversion operation, this keeps a NaN's sign and payload. */
static uint32_t widen_half(uint32_t half) {
    if ((half & 0x7c00) == 0x7c00)
        return (half & 0x8000) << 16 | F32_INFINITY | (half & 0x3ff) << 13;
    return (uint32_t)float_convert(EMU_TYPE_F32, EMU_TYPE_F16, half);
}

texel texel_from_bytes(const texture_descriptor *object, const uint8_t *bytes) {
    texel value = {0};
    for (size_t i = 0; i < object->channels; i++)
        memcpy(&value.channels[i], bytes + i * object->channel_bytes, object->channel_bytes);
    return value;
}

/* The colour is cut to four bits more than the format has, and then rounded. */
static uint32_t normalised_border(const texture_descriptor *object, unsigned channel) {
    double colour = fminf(fmaxf(object->border[channel], object->kind == TEXEL_SIGNED ? -1 : 0), 1);
    double scale = full_scale(object, object->channel_bytes), steps = 16 * (scale + 1);
    if (is_srgb(object, channel))
        colour = colour < 0.0031308 ? colour * 12.92 : 1.055 * pow(colour, 1 / 2.4) - 0.055;
    else
        colour = trunc(colour * steps) / steps;
    return (uint32_t)lround(colour * scale);
}

/* The border is first brought into the texture's own format. */
texel texel_of_border(const texture_descriptor *object) {
    texel value = {0};
    for (unsigned i = 0; i < object->channels; i++) {
        uint32_t bits = f32_bits(object->border[i]);
        if (is_normalised(object)) {
            bits = normalised_border(object, i);
        } else if (object->kind == TEXEL_FLOAT && object->channel_bytes == 2) {
            bits = (uint32_t)float_pack(float_format_of(EMU_TYPE_F16),
                                        float_unpack(float_format_of(EMU_TYPE_F32), bits),
                                        EMU_ROUND_ZERO);
        }
        value.channels[i] = bits;
    }
    return value;
}

uint32_t texel_result(const texture_descriptor *object, const texel *value, unsigned channel) {
    uint32_t bits = value->channels[channel];
    if (object->kind == TEXEL_FLOAT)
        return object->channel_bytes == 2 ? widen_half(bits) : bits;
    if (is_srgb(object, channel))
        return f32_bits((float)srgb_values[bits & 0xff] * 0x1p-16f);
    int64_t integer = integer_value(object, bits);
    if (!is_normalised(object))
        return (uint32_t)integer;
    return f32_bits(fmaxf((float)integer / full_scale(object, object->channel_bytes), -1));
}

/* Normalised integers are summed exactly, and then rounded to 16 bits. */
static uint32_t filter_integers(const texture_descriptor *object, const texel_quad *quads,
                                unsigned count, unsigned channel) {
    int64_t sum = 0;
    for (unsigned i = 0; i < 4 * count; i++)
        sum += quads[i / 4].weights[i % 4] *
               integer_value(object, quads[i / 4].texels[i % 4].channels[channel]);
    if (object->channel_bytes == 2)
        sum = (sum + WEIGHT_ONE / 2) >> WEIGHT_BITS;
    else if (object->kind == TEXEL_UNSIGNED)
        sum += (sum + WEIGHT_ONE / 2) >> WEIGHT_BITS;
    else /* times 32767 / 32512, as nearly as the GPU does it */
        sum += (sum + (sum >> 12) * 16 + 64) >> 7;
    return f32_bits(fmaxf((float)sum / full_scale(object, 2), -1));
}

/* A quad's weighted sum, and the largest exponent among its terms. */
typedef struct {
    double value;
    int exponent;
} partial_sum;

typedef struct {
    const texture_descriptor *object;
    unsigned channel;
    emu_type type;
    double special; /* the sum of infinities and NaNs */
    bool has_positive;
} float_filter;

/* Each eight entries of the sRGB table share the exponent of their last. */
static int exponent_of(const float_filter *filter, const texel *value, uint32_t bits) {
    if (is_srgb(filter->object, filter->channel))
        return 15 - __builtin_clz(srgb_values[(value->channels[filter->channel] & 0xff) | 7]);
    int exponent = (int)(bits >> 23 & 0xff) - 127;
    return filter->type == EMU_TYPE_F16 && exponent < -14 ? -14 : exponent;
}

/* The texels are cut to GUARD_BITS more than their format has, under the largest exponent. */
static partial_sum sum_quad(float_filter *filter, const texel_quad *quad) {
    const float_format *f32 = float_format_of(EMU_TYPE_F32);
    double values[4] = {0};
    partial_sum sum = {0, NO_EXPONENT};
    for (int i = 0; i < 4; i++) {
        uint32_t bits =
            quad->is_used[i] ? texel_result(filter->object, &quad->texels[i], filter->channel) : 0;
        float value = f32_value((uint32_t)float_flush(f32, bits));
        if (!isfinite(value)) {
            filter->special += value;
        } else if (quad->weights[i]) {
            values[i] = value;
            filter->has_positive |= !signbit(value);
            int exponent = exponent_of(filter, &quad->texels[i], bits);
            sum.exponent = exponent > sum.exponent ? exponent : sum.exponent;
        }
    }
    if (sum.exponent == NO_EXPONENT)
        return sum;
    int kept_bits = is_srgb(filter->object, filter->channel)
                        ? SRGB_FRACTION_BITS
                        : (int)float_format_of(filter->type)->fraction_bits + GUARD_BITS;
    double unit = ldexp(1, sum.exponent - kept_bits);
    for (int i = 0; i < 4; i++)
        sum.value += (double)(int64_t)(values[i] / unit) * quad->weights[i];
    sum.value *= unit / WEIGHT_ONE;
    return sum;
}

/* Quads are aligned in steps of four bits, rounding down. */
static partial_sum add_sums(partial_sum a, partial_sum b, const float_format *format) {
    int exponent = a.exponent > b.exponent ? a.exponent : b.exponent;
    if (exponent == NO_EXPONENT)
        return a;
    double unit =
        ldexp(1, ((exponent + 3) & ~3) - 3 - (int)format->fraction_bits - GUARD_BITS - WEIGHT_BITS);
    return (partial_sum){(floor(a.value / unit) + floor(b.value / unit)) * unit, exponent};
}

static uint32_t filter_floats(float_filter filter, const texel_quad *quads, unsigned count) {
    const float_format *format = float_format_of(filter.type);
    partial_sum sum = sum_quad(&filter, &quads[0]);
    for (unsigned i = 1; i < count; i++)
        sum = add_sums(sum, sum_quad(&filter, &quads[i]), format);
    float_number number =
        float_unpack(float_format_of(EMU_TYPE_F64), f64_bits(sum.value + filter.special));
    number.is_negative |= !filter.has_positive && filter.special == 0;
    uint64_t bits = number.kind == NUMBER_NAN ? float_sign(format) - 1
                                              : float_pack(format, number, EMU_ROUND_AWAY);
    return filter.type == EMU_TYPE_F16 ? widen_half((uint32_t)bits)
                                       : (uint32_t)float_flush(format, bits);
}

uint32_t texel_filter(const texture_descriptor *object, const texel_quad *quads, unsigned count,
                      unsigned channel) {
    if (object->kind != TEXEL_FLOAT && !is_srgb(object, channel))
        return filter_integers(object, quads, count, channel);
    emu_type type = object->channel_bytes == 4 ? EMU_TYPE_F32 : EMU_TYPE_F16;
    return filter_floats((float_filter){object, channel, type}, quads, count);
}
