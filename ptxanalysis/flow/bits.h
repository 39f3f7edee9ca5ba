/* What is known about each bit of a value across the threads of a warp: it is a known 0 or 1, or
 * unknown but the same in all threads, or it may vary. Bits are the right grain because warps are
 * runs of 32 threads: `tid / 32` drops just the five bits of `tid` that vary, and `tid % 2` keeps
 * one. */
#ifndef PTXA_FLOW_BITS_H
#define PTXA_FLOW_BITS_H

#include "base/common.h"

/* A zeroed struct is a value that is unknown, but the same in all threads. */
typedef struct {
    uint64_t known;
    uint64_t ones;    /* among the known */
    uint64_t varying; /* among the others */
} warp_bits;

static inline warp_bits bits_constant(uint64_t value) {
    return (warp_bits){UINT64_MAX, value, 0};
}

static inline warp_bits bits_unknown(bool varies) {
    return (warp_bits){.varying = varies ? UINT64_MAX : 0};
}

static inline bool bits_equal(warp_bits a, warp_bits b) {
    return a.known == b.known && a.ones == b.ones && a.varying == b.varying;
}

/* Returns a value up to `most`, of which only the bits in `varying` may vary. */
warp_bits bits_up_to(uint64_t most, uint64_t varying);
/* Returns the lattice join: a value that is `a` or `b`, where all threads make the same choice. */
warp_bits bits_join(warp_bits a, warp_bits b);
/* Like bits_join(), but a bit that changes in `a` makes all higher bits unknown, so that a loop
 * counter reaches its fixed point at once. */
warp_bits bits_widen(warp_bits a, warp_bits b);

/* Keeps the low `width` bits, and extends them. */
warp_bits bits_extend(warp_bits a, unsigned width, bool is_signed);
warp_bits bits_not(warp_bits a);
warp_bits bits_add(warp_bits a, warp_bits b);
warp_bits bits_multiply(warp_bits a, warp_bits b);
warp_bits bits_shift_left(warp_bits a, warp_bits count);
warp_bits bits_shift_right(warp_bits a, warp_bits count, bool is_signed);
warp_bits bits_divide(warp_bits a, warp_bits b);
warp_bits bits_logic(warp_bits a, warp_bits b, warp_bits c, uint8_t truth_table);
/* Returns whether a < b may differ between threads, be the `width` bits signed or not. */
bool bits_order_varies(warp_bits a, warp_bits b, unsigned width);

#endif
