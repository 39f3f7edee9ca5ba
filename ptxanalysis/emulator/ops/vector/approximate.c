/* The approximate functions, with an H100's own errors. The first part models the special function
 * unit, MUFU, which flushes subnormal operands and results to zero (see quadratics.h). The handlers
 * then add the few steps that NVIDIA's compiler puts around it. */
#include "emulator/ops/quadratics.h"
#include "emulator/ops/vector/float_lanes.h"

enum { X_BITS = 17, X_MASK = (1 << X_BITS) - 1 };

#define F32_ONE UINT32_C(0x3f800000)
#define F32_FRACTION UINT32_C(0x7fffff)

/* A narrow vector's lanes as doubles, in which the unit's fixed-point sums are exact. */
typedef struct {
    vf64 halves[2];
} doubles;

/* Converts to f32, and rounds toward zero. */
EMU_INLINE vf32 truncated(doubles x) {
    halved result;
    for (int half = 0; half < 2; half++) {
        vf64 cut = (vf64)((vu64)x.halves[half] & ~((UINT64_C(1) << 29) - 1));
        result.halves[half] = (hu32) __builtin_convertvector(cut, hf32);
    }
    return (vf32)result.whole;
}

/* Returns x² in units of 2^-15. It leaves out the products of two bits that are worth less. */
EMU_INLINE vu32 short_square(vu32 x) {
    vu32 square = {0};
#pragma GCC unroll 7
    for (int position = 1; position <= 7; position++) {
        vu32 from_here = x << (32 - X_BITS - 1 + position);
        vu32 row = (from_here - (1u << 30)) >> (15 + 2 * position);
        square += (vu32)((vs32)from_here >> 31) & row;
    }
    return square;
}

/* The constants, slopes and curves of each lane's segment. */
EMU_INLINE void look_up(const emu_quadratic *table, vu32 segment, vu32 columns[3]) {
#if defined(X86)
    /* Rows are loaded whole and transposed, which is quicker than three gathers. Their offsets go
     * through memory, which is quicker than taking them from the vector one by one. */
    volatile union {
        vu32 all;
        uint32_t each[EMU_NARROW_LANES];
    } offsets = {segment * (uint32_t)sizeof *table};
    x86_integers rows[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        __m128i parts[EMU_NARROW_LANES / 4];
#pragma GCC unroll 4
        for (int j = 0; j < EMU_NARROW_LANES / 4; j++)
            parts[j] = *(const __m128i *)((const char *)table + offsets.each[i + 4 * j]);
#if defined(EMU_AVX512)
        rows[i] = _mm512_inserti32x4(_mm512_castsi256_si512(_mm256_set_m128i(parts[1], parts[0])),
                                     parts[2], 2);
        rows[i] = _mm512_inserti32x4(rows[i], parts[3], 3);
#elif defined(EMU_AVX2)
        rows[i] = _mm256_set_m128i(parts[1], parts[0]);
#else
        rows[i] = parts[0];
#endif
    }
    x86_integers first = X86(unpacklo_epi32)(rows[0], rows[1]);
    x86_integers second = X86(unpacklo_epi32)(rows[2], rows[3]);
    columns[0] = (vu32)X86(unpacklo_epi64)(first, second);
    columns[1] = (vu32)X86(unpackhi_epi64)(first, second);
    columns[2] = (vu32)X86(unpacklo_epi64)(X86(unpackhi_epi32)(rows[0], rows[1]),
                                           X86(unpackhi_epi32)(rows[2], rows[3]));
#else
    for (int i = 0; i < EMU_NARROW_LANES; i++) {
        columns[0][i] = (uint32_t)table[segment[i]].constant;
        columns[1][i] = (uint32_t)table[segment[i]].slope;
        columns[2][i] = (uint32_t)table[segment[i]].curve;
    }
#endif
}

/* `position` is a segment's number, followed by X_BITS bits within the segment. Each function has a
 * small bias, in units of 2^-41. */
EMU_INLINE doubles interpolate(const emu_quadratic *table, vu32 position, double bias) {
    vu32 columns[3], x = position & X_MASK, square = short_square(x) * 4;
    look_up(table, position >> X_BITS, columns);
    doubles y;
#pragma GCC unroll 2
    for (int half = 0; half < 2; half++)
        y.halves[half] = (half_as_f64(columns[0], half) * 0x1p14 + bias +
                          half_as_f64(columns[1], half) * half_as_f64(x, half) +
                          half_as_f64(columns[2], half) * half_as_f64(square, half)) *
                         0x1p-41;
    return y;
}

/* Interpolates and truncates to f32, for the functions whose results lie in one binade: [1, 2), or
 * [1/2, 1) if `exponent` is -1. These are the most used, and their sums fit in two words. */
EMU_INLINE vf32 interpolate_in_binade(const emu_quadratic *table, vu32 position, int bias,
                                      int exponent) {
    vu32 columns[3], x = position & X_MASK, square = short_square(x) * 4;
    look_up(table, position >> X_BITS, columns);
    vs32 low = (vs32)(columns[1] * (x & 0x7ff) + columns[2] * square) + bias;
    vu32 sum = (columns[0] << 3) + columns[1] * (x >> 11) + (vu32)(low >> 11);
    return (vf32)((sum >> (7 + exponent)) + ((uint32_t)(126 + exponent) << 23));
}

/* The special function unit. Its reciprocal and reciprocal root also take the upper word of a
 * double, whose fraction has 20 bits. */

typedef struct {
    int fraction_bits;
    uint32_t one, infinity;
} word_format;

static const word_format single = {23, F32_ONE, F32_INFINITY};
static const word_format upper_word = {20, 0x3ff00000, 0x7ff00000};

EMU_INLINE vu32 in_format(word_format format, vf32 x) {
    return (vu32)((vs32)((vu32)x - F32_ONE) >> (23 - format.fraction_bits)) + format.one;
}

EMU_INLINE vs32 is_zero(word_format format, vu32 x) {
    return (x & format.infinity) == 0;
}

EMU_INLINE vs32 is_nan(word_format format, vu32 x) {
    return (vs32)(x & ~SIGN_32) > (int32_t)format.infinity;
}

EMU_INLINE vu32 reciprocal_word(word_format format, vu32 x) {
    vu32 fraction = x << (23 - format.fraction_bits) & F32_FRACTION;
    vf32 y = interpolate_in_binade(emu_reciprocal_segments, fraction << 1, 8092, -1);
    y = select_f32(fraction == 0, all_f32(1), y);
    vu32 size = in_format(format, y) + format.one - (x & format.infinity);
    size &= (vu32)((vs32)size >= 1 << format.fraction_bits);
    size = select_32(is_zero(format, x), all_32(format.infinity), size);
    return select_32(is_nan(format, x), all_32(F32_NAN), size | (x & SIGN_32));
}

EMU_INLINE vu32 root_word(word_format format, vu32 x, bool is_reciprocal) {
    vu32 above_one = x - format.one;
    vu32 position = above_one << (23 - format.fraction_bits) & (2 * F32_FRACTION + 1);
    vf32 y = interpolate_in_binade(is_reciprocal ? emu_reciprocal_root_segments : emu_root_segments,
                                   position, -2, -is_reciprocal);
    vu32 scale = (vu32)((vs32)above_one >> (format.fraction_bits + 1)) << format.fraction_bits;
    vu32 root = in_format(format, select_f32(position == 0, all_f32(1), y));
    root += is_reciprocal ? -scale : +scale;
    if (__builtin_expect(!bits_32(x - (1u << format.fraction_bits) >=
                                  format.infinity - (1u << format.fraction_bits)),
                         1))
        return root;
    root = select_32(x == format.infinity, all_32(is_reciprocal ? 0 : format.infinity), root);
    root = select_32(x > format.infinity, all_32(F32_NAN), root);
    return select_32(is_zero(format, x), (x & SIGN_32) | (is_reciprocal ? format.infinity : 0),
                     root);
}

EMU_INLINE vf32 mufu_reciprocal(vf32 x) {
    return (vf32)reciprocal_word(single, (vu32)x);
}

EMU_INLINE vf32 mufu_exp2(vf32 x) {
    vf32 size = (vf32)least_s32((vs32)magnitude_f32(x), (vs32)all_f32(130));
    vu32 fixed = (vu32) __builtin_convertvector(size * 0x1p23f, vs32);
    /* A negative fraction is complemented, and so comes out one unit too low. */
    fixed = select_32(x < 0, ~fixed - (vu32)((fixed & F32_FRACTION) == 0), fixed);
    vu32 y = (vu32)interpolate_in_binade(emu_power_segments, fixed & F32_FRACTION, -240, 0);
    vs32 exponent = (vs32)fixed >> 23;
    y = select_32(exponent > 127, all_32(F32_INFINITY), y + (fixed & ~F32_FRACTION));
    return (vf32)((y & (vu32)(exponent >= -126)) | (vu32)is_nan_f32(x));
}

EMU_OUTLINE vf32 mufu_log2(vf32 x) {
    doubles y = interpolate(emu_logarithm_segments, (vu32)x & F32_FRACTION, 6696);
    vu32 exponent = ((vu32)x >> 23 & 0xff) - 127;
    for (int half = 0; half < 2; half++) {
        /* The sum keeps 36 bits of fraction, and a negative one is complemented. */
        vf64 fraction = y.halves[half] - 0x1.ep-38 + 0x1.8p16 - 0x1.8p16;
        y.halves[half] =
            half_as_f64(exponent, half) + fraction + half_as_f64(exponent >> 31, half) * 0x1p-36;
    }
    vf32 logarithm = (vf32)((vs32)truncated(y) & (x != 1));
    logarithm = select_f32((vu32)x >= F32_INFINITY, (vf32)((vs32)x | (x < 0)), logarithm);
    return select_f32(is_zero(single, (vu32)x), all_f32(-INFINITY), logarithm);
}

/* An angle in radians is first converted to turns, by a multiplication that rounds toward zero. */
EMU_OUTLINE vf32 mufu_sine(vf32 x, bool is_cosine, bool is_in_radians) {
    halved size = {(vu32)least_s32((vs32)magnitude_f32(x), (vs32)all_f32(0x1p28f))};
    vf32 turns = (vf32)size.whole;
    if (is_in_radians)
        turns = truncated((doubles){{f64_of_f32(size.halves[0]) * 0x1.45f306p-3,
                                     f64_of_f32(size.halves[1]) * 0x1.45f306p-3}});
    turns -= __builtin_convertvector(__builtin_convertvector(turns, vs32), vf32);
    vu32 phase =
        (vu32) __builtin_convertvector(turns * 0x1p25f, vs32) + ((uint32_t)is_cosine << 23);
    vu32 position = (phase ^ (vu32)((vs32)(phase << 8) >> 31)) & F32_FRACTION;
    vu32 sign = (phase << 7 ^ ((vu32)x & (is_cosine ? 0 : SIGN_32))) & SIGN_32;
    vu32 y = (vu32)truncated(interpolate(emu_sine_segments, position, 0)) | sign;
    return (vf32)(y | (vu32)(((vu32)x & F32_INFINITY) == F32_INFINITY));
}

EMU_OUTLINE vf32 mufu_tanh(vf32 x) {
    /* For each binade from 2^-8 up: its first segment, and the bits that number its segments. */
    static const struct {
        uint8_t first, bits;
    } binades[] = {{0, 0},  {1, 0},  {2, 0},  {3, 1},  {5, 1}, {7, 2},
                   {11, 2}, {15, 2}, {19, 3}, {27, 4}, {43, 3}};
    vf32 size = magnitude_f32(x);
    vs32 is_tabulated = (size >= 0x1p-8f) & (size < 8);
    vu32 position = ((vu32)size - f32_bits(0x1p-8f)) & (vu32)is_tabulated;
    for (int i = 0; i < EMU_NARROW_LANES; i++)
        position[i] =
            ((uint32_t)binades[position[i] >> 23].first << X_BITS) +
            ((position[i] & F32_FRACTION) >> (23 - X_BITS - binades[position[i] >> 23].bits));
    vf32 y = select_f32(is_tabulated, truncated(interpolate(emu_tangent_segments, position, 0)),
                        select_f32(size >= 8, all_f32(1), size));
    return (vf32)((vu32)y | sign_f32(x));
}

/* f32. Without `ftz`, a value that is too small for the unit is scaled on the way in and out. */

EMU_INLINE vs32 is_scaled(const emu_op *op, vf32 x) {
    return (magnitude_f32(x) < FLT_MIN) & (op->ftz ? 0 : -1);
}

EMU_INLINE vf32 factor(vs32 condition, float scale) {
    return select_f32(condition, all_f32(scale), all_f32(1));
}

/* With `is_full`, a divisor is also scaled if its reciprocal would be too small. */
EMU_INLINE vf32 divisor_scale(const emu_op *op, vf32 b, bool is_full) {
    return factor(is_scaled(op, b), 0x1p24f) *
           factor(magnitude_f32(b) > (is_full ? 0x1p126f : INFINITY), 0.25f);
}

EMU_NARROW_HANDLER(DIVISOR_SCALE) {
    put_u32(at, 0, (vu32)divisor_scale(at->op, get_f32(at, 0), at->op->division.is_full_range));
}

EMU_NARROW_HANDLER(MUFU_RECIPROCAL) {
    put_u32(at, 0, (vu32)mufu_reciprocal(get_f32(at, 0)));
}

EMU_NARROW_HANDLER(APPROXIMATE_RECIPROCAL) {
    vf32 scale = divisor_scale(at->op, get_f32(at, 0), true);
    put_u32(at, 0, canonical_f32(scale * mufu_reciprocal(get_f32(at, 0) * scale)));
}

EMU_INLINE vu32 scaled_root(const emu_op *op, vf32 x, bool is_reciprocal) {
    vs32 needs_scaling = is_scaled(op, x);
    bool any_needs_scaling = __builtin_expect(bits_32(needs_scaling), 0);
    if (any_needs_scaling)
        x *= factor(needs_scaling, 0x1p24f);
    vu32 root = root_word(single, (vu32)x, is_reciprocal);
    if (any_needs_scaling)
        root =
            canonical_f32((vf32)root * factor(needs_scaling, is_reciprocal ? 0x1p12f : 0x1p-12f));
    return root;
}

EMU_NARROW_HANDLER(APPROXIMATE_SQRT) {
    put_u32(at, 0, scaled_root(at->op, get_f32(at, 0), false));
}

EMU_NARROW_HANDLER(APPROXIMATE_RSQRT) {
    put_u32(at, 0, scaled_root(at->op, get_f32(at, 0), true));
}

EMU_NARROW_HANDLER(APPROXIMATE_LOG2) {
    vs32 needs_scaling = is_scaled(at->op, get_f32(at, 0));
    vf32 y = mufu_log2(get_f32(at, 0) * factor(needs_scaling, 0x1p24f));
    put_u32(at, 0, canonical_f32(select_f32(needs_scaling, y - 24, y)));
}

EMU_NARROW_HANDLER(MUFU_EXP2) {
    put_u32(at, 0, canonical_f32(mufu_exp2(get_f32(at, 0))));
}

EMU_NARROW_HANDLER(APPROXIMATE_EXP2) {
    vs32 needs_scaling = get_f32(at, 0) < -126;
    vf32 y = mufu_exp2(get_f32(at, 0) * factor(needs_scaling, 0.5f));
    put_u32(at, 0, canonical_f32(y * select_f32(needs_scaling, y, all_f32(1))));
}

EMU_NARROW_HANDLER(APPROXIMATE_SINE) {
    put_u32(at, 0, canonical_f32(mufu_sine(get_f32(at, 0), false, true)));
}

EMU_NARROW_HANDLER(APPROXIMATE_COSINE) {
    put_u32(at, 0, canonical_f32(mufu_sine(get_f32(at, 0), true, true)));
}

EMU_NARROW_HANDLER(MUFU_SINE) {
    put_u32(at, 0, canonical_f32(mufu_sine(get_f32(at, 0), false, false)));
}

EMU_NARROW_HANDLER(MUFU_COSINE) {
    put_u32(at, 0, canonical_f32(mufu_sine(get_f32(at, 0), true, false)));
}

EMU_NARROW_HANDLER(APPROXIMATE_TANH) {
    put_u32(at, 0, canonical_f32(mufu_tanh(get_f32(at, 0))));
}

/* f16 and bf16. Their results are the f32 results, truncated. */

EMU_OUTLINE vu32 half_function(const emu_op *op, vu32 bits, bool is_tanh) {
    bool is_bf16 = op->type[0] == EMU_TYPE_BF16 || op->type[0] == EMU_TYPE_BF16X2;
    vf32 x = is_bf16 ? f32_of_bf16(bits) : f32_of_f16(bits);
    vf32 y = (vf32)canonical_f32(is_tanh ? mufu_tanh(x) : mufu_exp2(x));
    if (is_bf16)
        return (vu32)y >> 16;
    vu32 nearest = f16_of_f32(y);
    return nearest +
           (vu32)((magnitude_f32(f32_of_f16(nearest)) > magnitude_f32(y)) & (y < 0x1p16f));
}

EMU_INLINE vu32 on_halves(const emu_slice *at, bool is_tanh) {
    vu32 result = half_function(at->op, get_u32(at, 0), is_tanh);
    if (emu_type_bits(at->op->type[0]) == 32)
        result |= half_function(at->op, get_u32(at, 0) >> 16, is_tanh) << 16;
    return result;
}

EMU_NARROW_HANDLER(APPROXIMATE_EXP2_HALF) {
    put_u32(at, 0, on_halves(at, false));
}

EMU_NARROW_HANDLER(APPROXIMATE_TANH_HALF) {
    put_u32(at, 0, on_halves(at, true));
}

/* f64. The unit reads and writes only the upper word. */

EMU_OUTLINE vu64 mufu_f64(vu64 x, bool is_root) {
    vu32 words =
        is_root ? root_word(upper_word, (vu32)x, true) : reciprocal_word(upper_word, (vu32)x);
    return (vu64)words >> 32 << 32;
}

EMU_WIDE_HANDLER(MUFU_RECIPROCAL_F64) {
    put_u64(at, 0, mufu_f64(get_u64(at, 0), false));
}

EMU_WIDE_HANDLER(MUFU_RSQRT_F64) {
    put_u64(at, 0, mufu_f64(get_u64(at, 0), true));
}

/* Refines the unit's estimate by one step of third order. */
EMU_OUTLINE vu64 refined_root_of(vf64 x) {
    const vf64 zero = {0};
    vs64 needs_scaling = x < DBL_MIN;
    vf64 scaled = x * select_f64(needs_scaling, zero + 0x1p54, zero + 1);
    vf64 y = (vf64)mufu_f64((vu64)scaled, true);
    vf64 error = (vf64)fused_f64(scaled, -(y * y), zero + 1);
    vf64 series = (vf64)fused_f64(error, zero + 0.375, zero + 0.5);
    y = (vf64)fused_f64(series, y * error, y) * select_f64(needs_scaling, zero + 0x1p27, zero + 1);
    return with_nan_of(select_f64((x == 0) | (x == INFINITY), 1 / x, y), x, x, x);
}

EMU_WIDE_HANDLER(APPROXIMATE_RSQRT_F64) {
    put_u64(at, 0, refined_root_of(get_f64(at, 0)));
}
