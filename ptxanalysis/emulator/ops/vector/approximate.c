/* The approximate instructions, with an H100's own errors. First comes the special function unit,
 * which takes subnormals for zeros and gives none (see quadratics.h). The instructions are then the
 * few steps that the compiler puts around it. */
#include "emulator/ops/quadratics.h"
#include "emulator/ops/vector/float_lanes.h"
#include "emulator/ptx/compose.h"

enum { X_BITS = 17, X_MASK = (1 << X_BITS) - 1 };

#define F32_ONE UINT32_C(0x3f800000)
#define F32_FRACTION UINT32_C(0x7fffff)

/* A narrow vector's lanes as doubles, in which the unit's fixed-point sums are exact. */
typedef struct {
    vf64 halves[2];
} doubles;

/* Cut toward zero to f32. */
EMU_INLINE vf32 truncated(doubles x) {
    halved result;
    for (int half = 0; half < 2; half++) {
        vf64 cut = (vf64)((vu64)x.halves[half] & ~((UINT64_C(1) << 29) - 1));
        result.halves[half] = (hu32) __builtin_convertvector(cut, hf32);
    }
    return (vf32)result.whole;
}

/* x² in units of 2^-15, from those products of two bits that are worth that much. */
EMU_INLINE vu32 short_square(vu32 x) {
    vu32 square = {0};
#pragma GCC unroll 7
    for (int place = 1; place <= 7; place++) {
        vu32 from_here = x << (32 - X_BITS - 1 + place);
        vu32 row = (from_here - (1u << 30)) >> (15 + 2 * place);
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

/* `place` is a segment's number, and then X_BITS bits within it. Each function has a small bias,
 * in units of 2^-41. */
EMU_INLINE doubles interpolate(const emu_quadratic *table, vu32 place, double bias) {
    vu32 columns[3], x = place & X_MASK, square = short_square(x) * 4;
    look_up(table, place >> X_BITS, columns);
    doubles y;
#pragma GCC unroll 2
    for (int half = 0; half < 2; half++)
        y.halves[half] = (half_as_f64(columns[0], half) * 0x1p14 + bias +
                          half_as_f64(columns[1], half) * half_as_f64(x, half) +
                          half_as_f64(columns[2], half) * half_as_f64(square, half)) *
                         0x1p-41;
    return y;
}

/* The same, cut to f32, for the functions whose results lie in one binade: [1, 2), or with an
 * exponent of -1 [1/2, 1). They are the most used, and their sums can be done in two words. */
EMU_INLINE vf32 interpolate_in_binade(const emu_quadratic *table, vu32 place, int bias,
                                      int exponent) {
    vu32 columns[3], x = place & X_MASK, square = short_square(x) * 4;
    look_up(table, place >> X_BITS, columns);
    vs32 low = (vs32)(columns[1] * (x & 0x7ff) + columns[2] * square) + bias;
    vu32 sum = (columns[0] << 3) + columns[1] * (x >> 11) + (vu32)(low >> 11);
    return (vf32)((sum >> (7 + exponent)) + ((uint32_t)(126 + exponent) << 23));
}

/* The unit. Reciprocals also take the upper word of a double, whose fraction has 20 bits. */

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
    vu32 place = above_one << (23 - format.fraction_bits) & (2 * F32_FRACTION + 1);
    vf32 y = interpolate_in_binade(is_reciprocal ? emu_reciprocal_root_segments : emu_root_segments,
                                   place, -2, -is_reciprocal);
    vu32 scale = (vu32)((vs32)above_one >> (format.fraction_bits + 1)) << format.fraction_bits;
    vu32 root = in_format(format, select_f32(place == 0, all_f32(1), y));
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

EMU_INLINE vf32 unit_reciprocal(vf32 x) {
    return (vf32)reciprocal_word(single, (vu32)x);
}

EMU_INLINE vf32 unit_power(vf32 x) {
    vf32 size = (vf32)least_s32((vs32)magnitude_f32(x), (vs32)all_f32(130));
    vu32 fixed = (vu32) __builtin_convertvector(size * 0x1p23f, vs32);
    /* A negative fraction is complemented, and so comes out one place too low. */
    fixed = select_32(x < 0, ~fixed - (vu32)((fixed & F32_FRACTION) == 0), fixed);
    vu32 y = (vu32)interpolate_in_binade(emu_power_segments, fixed & F32_FRACTION, -240, 0);
    vs32 exponent = (vs32)fixed >> 23;
    y = select_32(exponent > 127, all_32(F32_INFINITY), y + (fixed & ~F32_FRACTION));
    return (vf32)((y & (vu32)(exponent >= -126)) | (vu32)is_nan_f32(x));
}

EMU_OUTLINE vf32 unit_logarithm(vf32 x) {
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

/* The angle is first made turns, by a multiplication that rounds toward zero. */
EMU_OUTLINE vf32 unit_sine(vf32 x, bool is_cosine) {
    halved size = {(vu32)least_s32((vs32)magnitude_f32(x), (vs32)all_f32(0x1p28f))};
    vf32 turns = truncated((doubles){
        {f64_of_f32(size.halves[0]) * 0x1.45f306p-3, f64_of_f32(size.halves[1]) * 0x1.45f306p-3}});
    turns -= __builtin_convertvector(__builtin_convertvector(turns, vs32), vf32);
    vu32 phase =
        (vu32) __builtin_convertvector(turns * 0x1p25f, vs32) + ((uint32_t)is_cosine << 23);
    vu32 place = (phase ^ (vu32)((vs32)(phase << 8) >> 31)) & F32_FRACTION;
    vu32 sign = (phase << 7 ^ ((vu32)x & (is_cosine ? 0 : SIGN_32))) & SIGN_32;
    vu32 y = (vu32)truncated(interpolate(emu_sine_segments, place, 0)) | sign;
    return (vf32)(y | (vu32)(((vu32)x & F32_INFINITY) == F32_INFINITY));
}

EMU_OUTLINE vf32 unit_tangent(vf32 x) {
    /* For each binade from 2^-8 up: its first segment, and the bits that number its segments. */
    static const struct {
        uint8_t first, bits;
    } binades[] = {{0, 0},  {1, 0},  {2, 0},  {3, 1},  {5, 1}, {7, 2},
                   {11, 2}, {15, 2}, {19, 3}, {27, 4}, {43, 3}};
    vf32 size = magnitude_f32(x);
    vs32 is_tabulated = (size >= 0x1p-8f) & (size < 8);
    vu32 place = ((vu32)size - f32_bits(0x1p-8f)) & (vu32)is_tabulated;
    for (int i = 0; i < EMU_NARROW_LANES; i++)
        place[i] = ((uint32_t)binades[place[i] >> 23].first << X_BITS) +
                   ((place[i] & F32_FRACTION) >> (23 - X_BITS - binades[place[i] >> 23].bits));
    vf32 y = select_f32(is_tabulated, truncated(interpolate(emu_tangent_segments, place, 0)),
                        select_f32(size >= 8, all_f32(1), size));
    return (vf32)((vu32)y | sign_f32(x));
}

/* f32. Without .ftz, what is too small for the unit is scaled on the way in and out. */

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

EMU_NARROW_HANDLER(scale_for_division) {
    put_u32(at, 0, (vu32)divisor_scale(at->op, get_f32(at, 0), at->op->constant));
}

EMU_NARROW_HANDLER(flushed_reciprocal) {
    put_u32(at, 0, (vu32)unit_reciprocal(get_f32(at, 0)));
}

EMU_NARROW_HANDLER(reciprocal) {
    vf32 scale = divisor_scale(at->op, get_f32(at, 0), true);
    put_u32(at, 0, canonical_f32(scale * unit_reciprocal(get_f32(at, 0) * scale)));
}

static const char *multiplication(const emu_lowering *lowering) {
    return emu_prototype(lowering)->ftz ? "mul.rn.ftz.f32" : "mul.rn.f32";
}

/* The compiler itself takes the reciprocal of a constant, and so more exactly. */
static void make_factors(emu_lowering *lowering, emu_reg operands[2]) {
    uint64_t bits = 0;
    (void)emu_is_constant(lowering, operands[1], &bits);
    float divisor = f32_value((uint32_t)bits);
    if (fabsf(divisor) >= FLT_MIN && fabsf(divisor) <= 0x1p126f) {
        /* The caller of the library may have another rounding mode in force. */
        uint64_t inverse = float_convert(EMU_TYPE_F32, EMU_TYPE_F64, f64_bits(1.0 / divisor));
        operands[1] = emu_constant(lowering, EMU_NARROW, inverse);
        return;
    }
    if (!emu_prototype(lowering)->ftz || emu_prototype(lowering)->constant) {
        emu_reg scale = emu_temporary(lowering, EMU_NARROW);
        emu_emit_handler(lowering, scale_for_division, scale, &operands[1], 1);
        for (int i = 0; i < 2; i++)
            operands[i] = emu_compute(lowering, multiplication(lowering), EMU_NARROW,
                                      EMU_REGISTERS(operands[i], scale));
    }
    operands[1] = emu_compute(lowering, "rcp.approx.ftz.f32", EMU_NARROW, &operands[1], 1);
}

static void lower_division(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!emu_expect_operands(lowering, 3, 3))
        return;
    emu_reg operands[3];
    for (int i = 1; i < 3; i++)
        operands[i] = emu_source(lowering, &instruction->operands[i], EMU_TYPE_F32);
    make_factors(lowering, &operands[1]);
    operands[0] = emu_destination(lowering, &instruction->operands[0], EMU_TYPE_F32);
    emu_emit_as(lowering, multiplication(lowering), operands, 3);
}

static const emu_quotient quotient = {make_factors};

EMU_INLINE vu32 scaled_root(const emu_op *op, vf32 x, bool is_reciprocal) {
    vs32 is_small = is_scaled(op, x);
    bool has_small = __builtin_expect(bits_32(is_small), 0);
    if (has_small)
        x *= factor(is_small, 0x1p24f);
    vu32 root = root_word(single, (vu32)x, is_reciprocal);
    if (has_small)
        root = canonical_f32((vf32)root * factor(is_small, is_reciprocal ? 0x1p12f : 0x1p-12f));
    return root;
}

EMU_NARROW_HANDLER(square_root) {
    put_u32(at, 0, scaled_root(at->op, get_f32(at, 0), false));
}

EMU_NARROW_HANDLER(reciprocal_root) {
    put_u32(at, 0, scaled_root(at->op, get_f32(at, 0), true));
}

EMU_NARROW_HANDLER(logarithm) {
    vs32 is_small = is_scaled(at->op, get_f32(at, 0));
    vf32 y = unit_logarithm(get_f32(at, 0) * factor(is_small, 0x1p24f));
    put_u32(at, 0, canonical_f32(select_f32(is_small, y - 24, y)));
}

EMU_NARROW_HANDLER(flushed_power) {
    put_u32(at, 0, canonical_f32(unit_power(get_f32(at, 0))));
}

EMU_NARROW_HANDLER(power) {
    vs32 is_small = get_f32(at, 0) < -126;
    vf32 y = unit_power(get_f32(at, 0) * factor(is_small, 0.5f));
    put_u32(at, 0, canonical_f32(y * select_f32(is_small, y, all_f32(1))));
}

EMU_NARROW_HANDLER(sine) {
    put_u32(at, 0, canonical_f32(unit_sine(get_f32(at, 0), at->op->constant)));
}

EMU_NARROW_HANDLER(tangent) {
    put_u32(at, 0, canonical_f32(unit_tangent(get_f32(at, 0))));
}

/* f16 and bf16 cut the f32 result short. The constant chooses tanh over ex2. */

EMU_OUTLINE vu32 half_function(const emu_op *op, vu32 bits) {
    bool is_bf16 = op->type[0] == EMU_TYPE_BF16 || op->type[0] == EMU_TYPE_BF16X2;
    vf32 x = is_bf16 ? f32_of_bf16(bits) : f32_of_f16(bits);
    vf32 y = (vf32)canonical_f32(op->constant ? unit_tangent(x) : unit_power(x));
    if (is_bf16)
        return (vu32)y >> 16;
    vu32 nearest = f16_of_f32(y);
    return nearest +
           (vu32)((magnitude_f32(f32_of_f16(nearest)) > magnitude_f32(y)) & (y < 0x1p16f));
}

EMU_NARROW_HANDLER(on_halves) {
    vu32 result = half_function(at->op, get_u32(at, 0));
    if (emu_type_bits(at->op->type[0]) == 32)
        result |= half_function(at->op, get_u32(at, 0) >> 16) << 16;
    put_u32(at, 0, result);
}

/* f64. The unit reads and writes only the upper word. */

EMU_OUTLINE vu64 unit_double(vu64 x, bool is_root) {
    vu32 words =
        is_root ? root_word(upper_word, (vu32)x, true) : reciprocal_word(upper_word, (vu32)x);
    return (vu64)words >> 32 << 32;
}

EMU_WIDE_HANDLER(rough_double) {
    put_u64(at, 0, unit_double(get_u64(at, 0), at->op->constant));
}

/* One step of third order from the unit's estimate. */
EMU_OUTLINE vu64 refined_root_of(vf64 x) {
    const vf64 zero = {0};
    vs64 is_small = x < DBL_MIN;
    vf64 scaled = x * select_f64(is_small, zero + 0x1p54, zero + 1);
    vf64 y = (vf64)unit_double((vu64)scaled, true);
    vf64 error = (vf64)fused_f64(scaled, -(y * y), zero + 1);
    vf64 series = (vf64)fused_f64(error, zero + 0.375, zero + 0.5);
    y = (vf64)fused_f64(series, y * error, y) * select_f64(is_small, zero + 0x1p27, zero + 1);
    return with_nan_of(select_f64((x == 0) | (x == INFINITY), 1 / x, y), x, x, x);
}

EMU_WIDE_HANDLER(refined_root) {
    put_u64(at, 0, refined_root_of(get_f64(at, 0)));
}

static const emu_form forms[] = {
    {"div.approx[.ftz].f32", .lower = lower_division, .data = &quotient},
    {"div.full[.ftz].f32", .lower = lower_division, .data = &quotient, .constant = true},
    {"rcp.approx.f32", "T = T", .run = reciprocal},
    {"rcp.approx.ftz.f32", "T = T", .run = flushed_reciprocal},
    {"sqrt.approx[.ftz].f32", "T = T", .run = square_root},
    {"rsqrt.approx[.ftz].f32", "T = T", .run = reciprocal_root},
    {"lg2.approx[.ftz].f32", "T = T", .run = logarithm},
    {"ex2.approx.f32", "T = T", .run = power},
    {"ex2.approx.ftz.f32", "T = T", .run = flushed_power},
    {"sin.approx[.ftz].f32", "T = T", .run = sine},
    {"cos.approx[.ftz].f32", "T = T", .run = sine, .constant = true},
    {"tanh.approx.f32", "T = T", .run = tangent},
    {"ex2.approx(.f16|.f16x2)", "T = T", .run = on_halves},
    {"ex2.approx.ftz(.bf16|.bf16x2)", "T = T", .run = on_halves},
    {"tanh.approx(.f16|.f16x2|.bf16|.bf16x2)", "T = T", .run = on_halves, .constant = true},
    {"rcp.approx.ftz.f64", "T = T", .run = rough_double},
    {"rsqrt.approx.ftz.f64", "T = T", .run = rough_double, .constant = true},
    {"rsqrt.approx.f64", "T = T", .run = refined_root},
};

EMU_FAMILY(approximate, "Approximate functions", forms);
