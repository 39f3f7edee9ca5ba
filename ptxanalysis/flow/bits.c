#include "flow/bits.h"

#define WIDTH 64

static uint64_t low_bits(unsigned count) {
    return count >= WIDTH ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

static unsigned trailing_zeros(uint64_t value) {
    return value ? (unsigned)__builtin_ctzll(value) : WIDTH;
}

static uint64_t from_lowest_up(uint64_t mask) {
    return ~low_bits(trailing_zeros(mask));
}

static bool is_constant(warp_bits a) {
    return a.known == UINT64_MAX;
}

static bool is_power_of_two(warp_bits a) {
    return is_constant(a) && __builtin_popcountll(a.ones) == 1;
}

static warp_bits make(uint64_t known, uint64_t ones, uint64_t varying) {
    return (warp_bits){known, ones & known, varying & ~known};
}

warp_bits bits_up_to(uint64_t most, uint64_t varying) {
    return make(most ? ~low_bits(WIDTH - (unsigned)__builtin_clzll(most)) : UINT64_MAX, 0, varying);
}

warp_bits bits_join(warp_bits a, warp_bits b) {
    return make(a.known & b.known & ~(a.ones ^ b.ones), a.ones, a.varying | b.varying);
}

warp_bits bits_widen(warp_bits a, warp_bits b) {
    warp_bits either = bits_join(a, b);
    uint64_t varying = a.varying | from_lowest_up(either.varying & ~a.varying);
    return make(a.known & ~from_lowest_up(a.known & ~either.known) & ~varying, a.ones, varying);
}

static uint64_t extend_mask(uint64_t mask, unsigned width) {
    return mask >> (width - 1) & 1 ? mask | ~low_bits(width) : mask & low_bits(width);
}

warp_bits bits_extend(warp_bits a, unsigned width, bool is_signed) {
    if (!is_signed || !width)
        return make(a.known | ~low_bits(width), a.ones & low_bits(width), a.varying);
    return make(extend_mask(a.known, width), extend_mask(a.ones, width),
                extend_mask(a.varying, width));
}

warp_bits bits_not(warp_bits a) {
    return make(a.known, ~a.ones, a.varying);
}

static uint64_t highest(warp_bits a) {
    return a.ones | ~a.known;
}

/* Returns the carries out of each bit of a + b + carry. */
static uint64_t carries(uint64_t a, uint64_t b, bool carry) {
    return (a & b) | ((a | b) & ~(a + b + carry));
}

/* Returns the carry out of each bit. It is known where the lowest and the highest possible sums
 * agree on it. A varying bit starts a varying carry, which propagates until a known carry stops
 * it. */
static warp_bits carries_out(warp_bits a, warp_bits b, bool carry) {
    uint64_t surely = carries(a.ones, b.ones, carry);
    uint64_t unknown = carries(highest(a), highest(b), carry) & ~surely;
    uint64_t starts = (a.varying | b.varying) & unknown;
    return make(~unknown, surely, carries(starts, unknown, false));
}

warp_bits bits_add(warp_bits a, warp_bits b) {
    warp_bits in = bits_shift_left(carries_out(a, b, false), bits_constant(1));
    return make(a.known & b.known & in.known, a.ones ^ b.ones ^ in.ones,
                a.varying | b.varying | in.varying);
}

bool bits_order_varies(warp_bits a, warp_bits b, unsigned width) {
    uint64_t varying = carries_out(a, bits_not(b), true).varying | a.varying | b.varying;
    return varying >> (width - 1) & 1;
}

warp_bits bits_multiply(warp_bits a, warp_bits b) {
    if (is_constant(a) && is_constant(b))
        return bits_constant(a.ones * b.ones);
    if (is_power_of_two(a))
        return bits_shift_left(b, bits_constant(trailing_zeros(a.ones)));
    if (is_power_of_two(b))
        return bits_shift_left(a, bits_constant(trailing_zeros(b.ones)));
    unsigned zeros_a = trailing_zeros(highest(a));
    unsigned zeros_b = trailing_zeros(highest(b));
    uint64_t steady = low_bits(trailing_zeros(a.varying) + zeros_b) &
                      low_bits(trailing_zeros(b.varying) + zeros_a);
    uint64_t most;
    if (__builtin_mul_overflow(highest(a), highest(b), &most))
        most = UINT64_MAX;
    return make(low_bits(zeros_a + zeros_b) | bits_up_to(most, 0).known, 0, ~steady);
}

warp_bits bits_shift_left(warp_bits a, warp_bits count) {
    if (!is_constant(count) || count.ones >= WIDTH)
        return bits_unknown(a.varying || count.varying);
    unsigned n = (unsigned)count.ones;
    return make(a.known << n | low_bits(n), a.ones << n, a.varying << n);
}

warp_bits bits_shift_right(warp_bits a, warp_bits count, bool is_signed) {
    if (!is_constant(count) || count.ones >= WIDTH)
        return bits_unknown(a.varying || count.varying);
    unsigned n = (unsigned)count.ones;
    return bits_extend((warp_bits){a.known >> n, a.ones >> n, a.varying >> n}, WIDTH - n,
                       is_signed);
}

warp_bits bits_divide(warp_bits a, warp_bits b) {
    bool is_positive = highest(a) <= INT64_MAX; /* a negative number rounds the other way */
    if (is_positive && is_power_of_two(b))
        return bits_shift_right(a, bits_constant(trailing_zeros(b.ones)), false);
    return bits_unknown(a.varying || b.varying);
}

/* Returns the positions at which a bit may have that value. */
static uint64_t may_be(warp_bits a, unsigned value) {
    return value ? highest(a) : ~a.ones;
}

warp_bits bits_logic(warp_bits a, warp_bits b, warp_bits c, uint8_t truth_table) {
    const uint64_t varying_input[] = {c.varying, b.varying, a.varying};
    uint64_t may_give[2] = {0};
    uint64_t varying = 0;
    for (unsigned row = 0; row < 8; row++) {
        uint64_t possible = may_be(a, row & 4) & may_be(b, row & 2) & may_be(c, row & 1);
        unsigned result = truth_table >> row & 1;
        may_give[result] |= possible;
        for (unsigned input = 0; input < COUNT_OF(varying_input); input++)
            if (result != (truth_table >> (row ^ (1U << input)) & 1U))
                varying |= possible & varying_input[input];
    }
    return make(may_give[0] ^ may_give[1], may_give[1], varying);
}
