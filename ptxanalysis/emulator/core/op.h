/* A pre-decoded operation, and what its handler sees when it runs.
 *
 * A register holds one value for each of a warp's 32 lanes. Values of up to 32 bits have 32-bit
 * lanes, in which THE BITS ABOVE A NARROW VALUE ARE UNDEFINED: whoever reads one cuts or extends
 * it. 64-bit values have 64-bit lanes, and a predicate is one mask. Immediates, parameters and
 * special registers are registers too, so an operation has one form.
 *
 * A handler runs one operation for a gang: the warps of a block that are there together, each with
 * a mask that is not empty. Guards are already in the masks. The rules for every handler:
 *   - Lanes outside the mask hold anything. They may be computed, but are never written.
 *   - A destination may be the same register as a source: read all that you need, then write.
 *   - The host rounds to nearest and keeps subnormals. Who changes that puts it back.
 *
 * Few handlers are written by hand. vector.h makes the fast ones from an expression on vectors,
 * and form.h takes plain functions of one lane, or of one warp. */
#ifndef PTXA_EMULATOR_CORE_OP_H
#define PTXA_EMULATOR_CORE_OP_H

#include "emulator/core/observer.h"
#include "emulator/core/type.h"

/* With a sanitizer's checks in every copy, compiling would take minutes. */
#ifdef EMU_NO_FORCED_INLINING
#define EMU_INLINE static inline
#else
#define EMU_INLINE static inline __attribute__((always_inline))
#endif

enum { EMU_LANES = 32, EMU_SET_WARPS = 8, EMU_MAX_CHOICES = 12 };
#define EMU_ALL_LANES UINT32_MAX

/* Vector handlers copy up to this many operands, whether they have them or not. */
enum { EMU_OPERAND_PADDING = 8 };

typedef struct emu_op emu_op;
typedef struct emu_block emu_block;
typedef struct emu_program emu_program;

/* The bytes of one lane. A predicate has a bit. */
typedef enum { EMU_PREDICATE = 0, EMU_NARROW = 4, EMU_WIDE = 8 } emu_width;

typedef struct {
    uint32_t offset; /* in the register file; while lowering, the number of a value */
    int8_t per_warp; /* all ones, or 0 if the warps of a block share one copy */
    uint8_t width;   /* an emu_width */
} emu_reg;

typedef struct {
    uint8_t *file; /* the block's registers */
    emu_block *block;
    uint32_t count;
    uint32_t mask[EMU_SET_WARPS];
    uint32_t base[EMU_SET_WARPS]; /* of each warp's own registers in the file */
    uint32_t warp[EMU_SET_WARPS]; /* its number in the block */
    bool is_whole;                /* every mask is known to have all lanes */
} emu_active_warps;

/* One warp of a gang. */
typedef struct {
    uint8_t *file;
    emu_block *block;
    uint32_t base;
    uint32_t mask;
    uint32_t number;
} emu_warp;

/* These return false after a fault, and only then. */
typedef bool emu_handler(const emu_op *op, const emu_active_warps *active);
typedef bool emu_warp_function(const emu_op *op, const emu_warp *warp);

/* The values are as the lanes hold them, widened with zeros; a predicate is 0 or 1. */
typedef void emu_lane_function(const emu_op *op, const uint64_t *in, uint64_t *out);

/* With no flag, an operation is pure: each lane's results depend on its own sources alone. So it
 * may be moved, run for more lanes than asked, or dropped if nothing reads its results. */
enum {
    EMU_EFFECT = 1 << 0, /* not pure. A warp function has this without saying so. */
    /* The last source is a member mask. The scheduler checks it, and runs the operation only for
     * lanes whose live members are all there. The lanes of a warp may give different masks. */
    EMU_MEMBERS = 1 << 1,
    EMU_ALIGNED = 1 << 2,  /* .sync.aligned: it runs when all of a warp's live lanes are there */
    EMU_MAY_POLL = 1 << 3, /* a loop around this may be waiting for another thread */
    EMU_SERIAL = 1 << 4,   /* results may depend on the order of blocks, so they run in turn */

    /* The rest are the core's. */
    EMU_GUARDED = 1 << 8,
    EMU_GUARD_NEGATED = 1 << 9,
    EMU_CONTROL = 1 << 10, /* the scheduler runs it: see program.h */
    EMU_DECIDES_LOOP = 1 << 11,
    EMU_ORDERS_WARP = 1 << 12,
    EMU_GUARDS_NEXT = 1 << 13, /* lanes that skip it skip the next operation too */
};

typedef enum {
    EMU_ROUND_NONE,
    EMU_ROUND_NEAREST,
    EMU_ROUND_ZERO,
    EMU_ROUND_DOWN,
    EMU_ROUND_UP,
    EMU_ROUND_AWAY
} emu_rounding;

struct emu_op {
    emu_handler *run;
    emu_reg *dst;
    emu_reg *src;
    uint32_t flags;
    bool may_write_all; /* lanes outside the mask may be written all the same */
    uint8_t dst_count;
    uint8_t src_count;

    /* From the instruction's modifiers. */
    uint8_t type[4];  /* each emu_type that it names, in order; then EMU_TYPE_NONE */
    uint8_t rounding; /* an emu_rounding: .rn and .rni alike, and so on */
    bool ftz;
    bool sat;
    uint8_t choice[EMU_MAX_CHOICES]; /* for each bracket of its form: which word, from 1, or 0 */

    uint8_t role; /* the core's: an emu_role */
    union {
        uint32_t target;      /* of a branch or a call */
        uint32_t cache_index; /* of an access, among its block's emu_access_cache entries */
    };
    uint64_t constant; /* the form's, unless its lowering sets another */
    const void *data;  /* likewise */
    emu_lane_function *lane;
    emu_warp_function *warp;
    emu_reg guard;
    const emu_code_location *location;
};

EMU_INLINE emu_warp emu_warp_at(const emu_active_warps *active, uint32_t i) {
    return (emu_warp){active->file, active->block, active->base[i], active->mask[i],
                      active->warp[i]};
}

/* The lowest lane of a mask that is not empty. To visit them all:
 *     for (uint32_t rest = warp->mask; rest; rest &= rest - 1) { lane = emu_first_lane(rest); } */
EMU_INLINE unsigned emu_first_lane(uint32_t mask) {
    return (unsigned)__builtin_ctz(mask);
}

/* Registers, for warp functions. Lanes are aligned to 64 bytes. */

typedef uint16_t emu_lane16 __attribute__((may_alias));
typedef uint32_t emu_lane32 __attribute__((may_alias));
typedef uint64_t emu_lane64 __attribute__((may_alias));

EMU_INLINE void *emu_register(const emu_warp *warp, emu_reg reg) {
    return warp->file + reg.offset + (warp->base & (uint32_t)reg.per_warp);
}

EMU_INLINE emu_lane32 *emu_lanes32(const emu_warp *warp, emu_reg reg) {
    return emu_register(warp, reg);
}

EMU_INLINE emu_lane64 *emu_lanes64(const emu_warp *warp, emu_reg reg) {
    return emu_register(warp, reg);
}

EMU_INLINE uint32_t emu_predicate(const emu_warp *warp, emu_reg reg) {
    return *emu_lanes32(warp, reg);
}

/* Writes the lanes of the warp's mask only. */
EMU_INLINE void emu_set_predicate(const emu_warp *warp, emu_reg reg, uint32_t bits) {
    emu_lane32 *predicate = emu_lanes32(warp, reg);
    *predicate = (*predicate & ~warp->mask) | (bits & warp->mask);
}

/* One lane of a register of any width. */
EMU_INLINE uint64_t emu_get(const emu_warp *warp, emu_reg reg, unsigned lane) {
    if (reg.width == EMU_NARROW)
        return emu_lanes32(warp, reg)[lane];
    if (reg.width == EMU_WIDE)
        return emu_lanes64(warp, reg)[lane];
    return emu_predicate(warp, reg) >> lane & 1;
}

EMU_INLINE void emu_set(const emu_warp *warp, emu_reg reg, unsigned lane, uint64_t value) {
    if (reg.width == EMU_NARROW) {
        emu_lanes32(warp, reg)[lane] = (uint32_t)value;
    } else if (reg.width == EMU_WIDE) {
        emu_lanes64(warp, reg)[lane] = value;
    } else {
        emu_lane32 *predicate = emu_lanes32(warp, reg);
        *predicate = (*predicate & ~(1u << lane)) | (uint32_t)(value & 1) << lane;
    }
}

/* Memory and faults, for warp functions */

/* One lane's access to shared or global memory, at a generic address. */
typedef struct {
    uint64_t address;
    uint32_t size;
    uint32_t alignment; /* a power of two */
    emu_access_kind kind;
    bool is_unobserved; /* an mbarrier's own word, or a descriptor */
} emu_access;

/* Whether a generic address is in shared memory, and if so its offset there. */
bool emu_shared_offset(const emu_warp *warp, uint64_t address, uint32_t *offset);

/* Ends the launch with a fault. Returns false, for a handler to return. */
bool emu_raise(const emu_op *op, const emu_warp *warp, unsigned lane, emu_fault_kind kind,
               const char *format, ...) __attribute__((format(printf, 5, 6)));

/* Tells the observer, if there is one. */
void emu_report_sync(const emu_op *op, const emu_warp *warp, uint32_t lanes, emu_sync_kind kind,
                     uint32_t object);

#endif
