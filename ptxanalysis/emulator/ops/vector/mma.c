/* Dense and sparse matrix products on the tensor cores. fragment.h has the layout.
 *
 * Each result is a sum over the depth. The factors are first spread, so that every lane has those
 * of its own row and column. */
#include "emulator/ops/fragment.h"
#include "emulator/ops/vector/float_lanes.h"

enum {
    SLICES = EMU_LANES / EMU_NARROW_LANES,
    MAX_TILES = 2,
    MAX_DEPTH = 64,      /* in elements of 4 bits or more */
    FRACTION_BITS = 25,  /* of the fixed-point sum, below the largest exponent */
    NO_EXPONENT = -1000, /* a zero's, which never counts as the largest */
    LEAST_EXPONENT = -133,
};

typedef struct {
    const product_plan *plan;
    const emu_warp *warp;
    const emu_reg *left, *right, *addend;
    emu_reg metadata;
} tile;

/* A tile's results, indexed by row block and then by column, as each lane holds them. */
typedef struct {
    union {
        vu32 narrow[SLICES];
        vf64 wide[2 * SLICES];
    } at[2][2];
} tile_result;

/* Factors */

/* A value is significand * 2^exponent; that of an infinity or a NaN is the value itself. Integers
 * are only a significand, since their products add up exactly in f32. */
typedef struct {
    vf32 significand;
    vs32 exponent;
} factor;

/* A subnormal keeps its format's least exponent, and is not normalised. */
EMU_INLINE factor factor_of_f32(vf32 value, int least_exponent) {
    vs32 exponent =
        greatest_s32((vs32)((vu32)value >> 23 & 0xff) - 127, (vs32){0} + least_exponent);
    vu32 half_scale = (vu32)(128 - least_s32(exponent, (vs32){0} + 127)) << 23;
    return (factor){value * (vf32)half_scale * 0.5f,
                    (vs32)select_32(value == 0, all_32((uint32_t)NO_EXPONENT), (vu32)exponent)};
}

/* The GPU has no fp8 product of this shape, and converts to f16. */
EMU_INLINE vf32 f32_of_e4m3(vu32 bits) {
    vf32 value = f32_of_f16((bits & 0x7f) << 7 | (bits & 0x80) << 8) * 256;
    return (vf32)((vs32)value | ((bits & 0x7f) == 0x7f));
}

EMU_INLINE void decode(emu_type type, vu32 word, factor *elements) {
    unsigned bits = emu_type_bits(type);
#pragma GCC unroll 2
    for (unsigned i = 0; i < 32 / bits; i++) {
        vu32 element = word >> i * bits;
        switch (type) {
        case EMU_TYPE_F16: elements[i] = factor_of_f32(f32_of_f16(element), -14); break;
        case EMU_TYPE_E5M2: elements[i] = factor_of_f32(f32_of_f16(element << 8), -14); break;
        case EMU_TYPE_E4M3: elements[i] = factor_of_f32(f32_of_e4m3(element), -14); break;
        case EMU_TYPE_BF16: elements[i] = factor_of_f32(f32_of_bf16(element), -126); break;
        case EMU_TYPE_TF32: elements[i] = factor_of_f32((vf32)(element & 0xffffe000), -126); break;
        default:
            element = extend_32(element, bits, emu_type_is_signed(type));
            elements[i] = (factor){__builtin_convertvector((vs32)element, vf32)};
        }
    }
}

EMU_INLINE vu32 own_row(unsigned word) {
    return (lane_numbers_32() & ~3u) + word;
}

EMU_INLINE vu32 own_column(unsigned column, unsigned word) {
    return ((lane_numbers_32() & 3) * 2 + column) * BLOCK_WORDS + word;
}

/* Spreads a row's factors in the order of depth, and returns the depth. */
EMU_INLINE unsigned spread_row(const tile *t, emu_type type, unsigned row_block, unsigned slice,
                               factor *row) {
    const tiling *tiles = &t->plan->tiling;
    unsigned per_word = 32 / emu_type_bits(type);
    for (unsigned block = 0; block < tiles->depth_blocks; block++) {
        const vu32 *words = emu_register(t->warp, t->left[block * tiles->row_blocks + row_block]);
        factor elements[8];
        decode(type, words[slice], elements);
#pragma GCC unroll 2
        for (unsigned i = 0; i < per_word; i++)
#pragma GCC unroll 4
            for (unsigned word = 0; word < BLOCK_WORDS; word++)
                row[(block * BLOCK_WORDS + word) * per_word + i] =
                    (factor){(vf32)permute_32((vu32)elements[i].significand, own_row(word)),
                             (vs32)permute_32((vu32)elements[i].exponent, own_row(word))};
    }
    return tiles->depth_blocks * BLOCK_WORDS * per_word;
}

EMU_INLINE void spread_column(const tile *t, emu_type type, unsigned column, factor *factors) {
    unsigned per_word = 32 / emu_type_bits(type);
    for (unsigned i = 0; i < t->plan->tiling.depth_blocks * BLOCK_WORDS; i++) {
        const emu_lane32 *words = emu_lanes32(t->warp, t->right[i / BLOCK_WORDS]);
        decode(type, pick_lanes(words, own_column(column, i % BLOCK_WORDS)),
               &factors[i * per_word]);
    }
}

/* Returns where the `index`th stored element of a sparse row is in the full depth. Two bits of
 * metadata give each element's position in a group of four. A tf32 has four bits, and is in a group
 * of two. */
static unsigned sparse_depth(const tile *t, unsigned lane, unsigned row_block, unsigned index) {
    unsigned bits = emu_type_bits(t->plan->left), entry = bits == 32 ? 2 * index : index;
    unsigned holder = bits == 8 ? entry / 16 * 2 + row_block : entry / 8;
    unsigned field = bits == 8 ? entry % 16 : entry % 8 + 8 * row_block;
    holder += t->plan->selector * t->plan->tiling.depth_blocks * (bits == 8 ? 2 : 1);
    unsigned within = emu_lanes32(t->warp, t->metadata)[(lane & ~3u) + holder % 4] >> 2 * field & 3;
    return bits == 32 ? index * 2 + within / 2 : index / 2 * 4 + within;
}

static void spread_sparse_column(const tile *t, unsigned row_block, unsigned slice, unsigned column,
                                 factor *factors) {
    unsigned bits = emu_type_bits(t->plan->right), per_word = 32 / bits;
    for (unsigned i = 0; i < t->plan->tiling.depth_blocks * BLOCK_WORDS * per_word; i += per_word) {
        vu32 chosen = {0};
        for (unsigned n = 0; n < EMU_NARROW_LANES * per_word; n++) {
            unsigned lane = n / per_word, element = n % per_word;
            unsigned depth =
                sparse_depth(t, slice * EMU_NARROW_LANES + lane, row_block, i + element);
            const emu_lane32 *words =
                emu_lanes32(t->warp, t->right[depth / per_word / BLOCK_WORDS]);
            uint32_t word = words[own_column(column, depth / per_word % BLOCK_WORDS)[lane]];
            chosen[lane] |= (word >> depth % per_word * bits & UINT32_MAX >> (32 - bits))
                            << element * bits;
        }
        decode(t->plan->right, chosen, &factors[i]);
    }
}

/* Sums */

/* A term in fixed point, cut toward zero. `lift` is the exponent field of a term of exponent 0. */
EMU_INLINE vu32 aligned(vf32 significand, vs32 exponent, vs32 lift) {
    vf32 scaled = significand * (vf32)((vu32)greatest_s32(exponent + lift, (vs32){0}) << 23);
#if defined(X86)
    return (vu32)X86(cvttps_epi32)(scaled);
#else
    return (vu32) __builtin_convertvector((vf32)((vs32)scaled & (magnitude_f32(scaled) < 0x1p31f)),
                                          vs32);
#endif
}

/* The sum of two fixed-point numbers as an f32: cut toward zero, or for an f16 result rounded to
 * odd. */
EMU_INLINE vf32 normalised(const vu32 sums[2], vs32 exponent, bool is_to_odd) {
    halved result;
#pragma GCC unroll 2
    for (int half = 0; half < 2; half++) {
        vu64 scale = widen_unsigned((halved){(vu32)exponent + 1023 - FRACTION_BITS}.halves[half])
                     << 52;
        vf64 exact = (half_as_f64(sums[0], half) + half_as_f64(sums[1], half)) * (vf64)scale;
        hu32 nearest = (hu32) __builtin_convertvector(exact, hf32);
        vs64 overshoots = (magnitude_f64(f64_of_f32(nearest)) > magnitude_f64(exact)) &
                          (magnitude_f64(exact) < 0x1p128);
        result.halves[half] = nearest + low_words((vu64)overshoots);
        if (is_to_odd)
            result.halves[half] |= low_words((vu64)(f64_of_f32(nearest) != exact)) & 1;
    }
    return (vf32)result.whole;
}

/* One step of the tensor cores. The products are exact. They and the addend are each cut to
 * FRACTION_BITS under the largest exponent, and then added exactly. `count` is even. */
EMU_OUTLINE vf32 tensor_sum(const factor *row, const factor *column, unsigned count, vf32 addend,
                            bool is_f16) {
    factor c = factor_of_f32(addend, is_f16 ? -14 : -126);
    vs32 largest = greatest_s32(c.exponent, (vs32){0} + LEAST_EXPONENT);
#pragma GCC unroll 4
    for (unsigned i = 0; i < count; i++)
        largest = greatest_s32(largest, row[i].exponent + column[i].exponent);
    vs32 lift = 127 + FRACTION_BITS - largest;
    vu32 sums[2] = {aligned(c.significand, c.exponent, lift)}; /* One sum could overflow. */
    vf32 rough[2] = {c.significand}; /* These are finite if all the terms are. */
    for (unsigned i = 0; i < count; i += 2) {
#pragma GCC unroll 2
        for (unsigned j = 0; j < 2; j++) {
            vf32 product = row[i + j].significand * column[i + j].significand;
            sums[j] += aligned(product, row[i + j].exponent + column[i + j].exponent, lift);
            rough[j] += product;
        }
    }
    vf32 special = rough[0] + rough[1];
    vf32 sum =
        select_f32(magnitude_f32(special) < INFINITY, normalised(sums, largest, is_f16), special);
    if (is_f16)
        sum = f32_of_f16(f16_of_f32(sum));
    return sum + 0.0f; /* Adding zero turns -0 into +0. */
}

/* Sums the products in the low halves of the words, starting from zero, and then those in the high
 * halves. The addend comes last. */
static vf32 fp8_sum(const factor *row, const factor *column, unsigned depth, vf32 addend,
                    bool is_f16) {
    vf32 sum = {0};
    for (unsigned half = 0; half < 2; half++) {
        factor left[MAX_DEPTH / 2], right[MAX_DEPTH / 2];
        for (unsigned i = 0; i < depth / 2; i++) {
            left[i] = row[i / 2 * 4 + 2 * half + i % 2];
            right[i] = column[i / 2 * 4 + 2 * half + i % 2];
        }
        sum = tensor_sum(left, right, depth / 2, sum, is_f16);
    }
    return sum + addend;
}

static vu32 integer_sum(const product_plan *plan, const factor *row, const factor *column,
                        unsigned depth, vu32 addend) {
    vf32 sums[2] = {0};
    for (unsigned i = 0; i < depth; i += 2) {
        sums[0] += row[i].significand * column[i].significand;
        sums[1] += row[i + 1].significand * column[i + 1].significand;
    }
    vu32 products = (vu32) __builtin_convertvector(sums[0] + sums[1], vs32),
         sum = addend + products;
    if (!plan->is_clamped)
        return sum;
    vs32 overflows = (vs32)((sum ^ addend) & (sum ^ products)) >> 31;
    return select_32(overflows, INT32_MAX + (addend >> 31), sum);
}

/* An f16 addend is returned as an f32. */
EMU_INLINE vu32 get_addend(const tile *t, unsigned row_block, unsigned column, unsigned slice) {
    if (t->plan->addend != EMU_TYPE_F16)
        return ((const vu32 *)emu_register(t->warp, t->addend[2 * row_block + column]))[slice];
    return (vu32)f32_of_f16(((const vu32 *)emu_register(t->warp, t->addend[row_block]))[slice] >>
                            16 * column);
}

static vu32 one_result(const product_plan *plan, const factor *row, const factor *column,
                       unsigned depth, vu32 addend) {
    if (plan->result == EMU_TYPE_S32)
        return integer_sum(plan, row, column, depth, addend);
    bool is_f16 = plan->result == EMU_TYPE_F16 && plan->addend == EMU_TYPE_F16;
    vf32 sum = (vf32)addend;
    if (emu_type_bits(plan->left) == 8) {
        sum = fp8_sum(row, column, depth, sum, is_f16);
    } else {
        unsigned step = depth / plan->tiling.depth_blocks * plan->blocks_at_once;
        for (unsigned done = 0; done < depth; done += step)
            sum = tensor_sum(row + done, column + done, step, sum, is_f16);
    }
    return plan->result == EMU_TYPE_F16 ? f16_of_f32(sum) : canonical_f32(sum);
}

/* Tiles */

/* `left` and `right` are the plan's types. Passing constants gives loops specialised for them. */
EMU_INLINE void multiply_factors(const tile *t, emu_type left, emu_type right,
                                 tile_result *result) {
    factor row[MAX_DEPTH], columns[2][MAX_DEPTH];
    for (unsigned column = 0; column < 2 && !t->plan->is_sparse; column++)
        spread_column(t, right, column, columns[column]);
    for (unsigned n = 0; n < t->plan->tiling.row_blocks * SLICES; n++) {
        unsigned row_block = n / SLICES, slice = n % SLICES;
        unsigned depth = spread_row(t, left, row_block, slice, row);
        for (unsigned column = 0; column < 2; column++) {
            if (t->plan->is_sparse)
                spread_sparse_column(t, row_block, slice, column, columns[column]);
            result->at[row_block][column].narrow[slice] = one_result(
                t->plan, row, columns[column], depth, get_addend(t, row_block, column, slice));
        }
    }
}

static void multiply_bits(const tile *t, tile_result *result) {
    const tiling *tiles = &t->plan->tiling;
    for (unsigned n = 0; n < tiles->row_blocks * 2 * SLICES; n++) {
        unsigned row_block = n / SLICES / 2, column = n / SLICES % 2, slice = n % SLICES;
        vu32 sum = get_addend(t, row_block, column, slice);
        for (unsigned i = 0; i < tiles->depth_blocks * BLOCK_WORDS; i++) {
            unsigned block = i / BLOCK_WORDS, word = i % BLOCK_WORDS;
            const vu32 *rows =
                emu_register(t->warp, t->left[block * tiles->row_blocks + row_block]);
            vu32 a = permute_32(rows[slice], own_row(word));
            vu32 b = pick_lanes(emu_lanes32(t->warp, t->right[block]), own_column(column, word));
            sum += count_bits_32(t->plan->is_xor ? a ^ b : a & b);
        }
        result->at[row_block][column].narrow[slice] = sum;
    }
}

/* A chain of fused multiply-adds from the addend, in the order of depth. */
static void multiply_doubles(const tile *t, tile_result *result) {
    const tiling *tiles = &t->plan->tiling;
    for (unsigned n = 0; n < tiles->row_blocks * 2; n++) {
        vf64 *sums = result->at[n / 2][n % 2].wide;
        memcpy(sums, emu_register(t->warp, t->addend[n]), EMU_LANES * sizeof(double));
        for (unsigned i = 0; i < tiles->depth_blocks * BLOCK_WORDS; i++) {
            unsigned block = i / BLOCK_WORDS, word = i % BLOCK_WORDS;
            const emu_lane64 *rows =
                emu_lanes64(t->warp, t->left[block * tiles->row_blocks + n / 2]) + word;
            const emu_lane64 *columns =
                emu_lanes64(t->warp, t->right[block]) + n % 2 * BLOCK_WORDS + word;
#pragma GCC unroll 16
            for (unsigned first = 0; first < EMU_LANES; first += EMU_WIDE_LANES) {
                vu64 a = {0}, b = {0};
#pragma GCC unroll 8
                for (unsigned lane = first; lane < first + EMU_WIDE_LANES; lane++) {
                    a[lane - first] = rows[lane & ~3u];
                    b[lane - first] = columns[lane % 4 * 2 * BLOCK_WORDS];
                }
                vf64 *sum = &sums[first / EMU_WIDE_LANES];
                *sum = (vf64)fused_f64((vf64)a, (vf64)b, *sum);
            }
        }
    }
}

/* Returns the registers after those that it has written. */
static const emu_reg *store_result(const product_plan *plan, const emu_warp *warp,
                                   tile_result *result, const emu_reg *to) {
    unsigned columns = plan->result == EMU_TYPE_F16 ? 1 : 2;
    for (unsigned n = 0; n < plan->tiling.row_blocks * columns; n++, to++) {
        vu32 *values = result->at[n / columns][n % columns].narrow,
             *lanes = emu_register(warp, *to);
        for (unsigned i = 0; i < SLICES && columns == 1; i++)
            values[i] |= result->at[n][1].narrow[i] << 16;
        for (unsigned i = 0; i < SLICES && to->width == EMU_NARROW; i++)
            store_masked_32(&lanes[i], values[i], warp->mask, i * EMU_NARROW_LANES);
        for (unsigned i = 0; i < 2 * SLICES && to->width == EMU_WIDE; i++)
            store_masked_64(&lanes[i], (vu64)result->at[n / 2][n % 2].wide[i], warp->mask,
                            i * EMU_WIDE_LANES);
    }
    return to;
}

static void multiply_in_warp(const emu_op *op, const emu_warp *warp) {
    const product_plan *plan = op->data;
    tile_result results[MAX_TILES];
    const emu_reg *sources = op->src, *destinations = op->dst;
    for (unsigned i = 0; i < plan->tiling.tiles; i++) {
        tile t = {plan,
                  warp,
                  sources,
                  sources + plan->left_count,
                  sources + plan->left_count + plan->right_count,
                  op->src[op->src_count - 1]};
        sources = t.addend + plan->addend_count;
        if (plan->left == EMU_TYPE_F64)
            multiply_doubles(&t, &results[i]);
        else if (plan->left == EMU_TYPE_B1)
            multiply_bits(&t, &results[i]);
        else if (plan->left == EMU_TYPE_F16)
            multiply_factors(&t, EMU_TYPE_F16, EMU_TYPE_F16, &results[i]);
        else if (plan->left == EMU_TYPE_BF16)
            multiply_factors(&t, EMU_TYPE_BF16, EMU_TYPE_BF16, &results[i]);
        else
            multiply_factors(&t, plan->left, plan->right, &results[i]);
    }
    for (unsigned i = 0; i < plan->tiling.tiles; i++)
        destinations = store_result(plan, warp, &results[i], destinations);
}

EMU_HANDLER(MMA_NEAREST) {
    for (uint32_t i = 0; i < active->count; i++) {
        emu_warp warp = emu_warp_at(active, i);
        multiply_in_warp(op, &warp);
    }
    return true;
}

EMU_ROUNDED_HANDLER(MMA, MMA_NEAREST)
