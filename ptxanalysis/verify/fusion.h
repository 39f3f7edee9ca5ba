/* Makes PTX fuse just where its cubin did.
 *
 * ptxas may fuse a multiply and an add that name no rounding, even across the laps of a loop, so no
 * rule on the code can predict it. Instead the cubin runs first, and each of its sums is recorded
 * under its two terms, where the first term of a fused sum is the rounded product. The PTX then
 * runs unfused. An add with no rounding, one of whose terms came from a multiply with no rounding,
 * takes the cubin's result for the same terms. Everything else must still agree bit for bit. */
#ifndef PTXA_VERIFY_FUSION_H
#define PTXA_VERIFY_FUSION_H

#include "verify/intercept.h"
#include "verify/word_table.h"

/* Zero is an empty one. */
typedef struct {
    bool wants_sums;           /* Set it, before the cubin runs, if the PTX may fuse. */
    word_table approximations; /* the bits of the results of the cubin's approximate functions */
    word_table sums;           /* the cubin's */
    word_table products;       /* the PTX's */
    /* The cubin gave different sums for the same terms, or too many to record, or it fused two
     * multiplies where the first would have underflowed or overflowed, or it fused arithmetic on
     * halves with a conversion. */
    bool is_uncertain;
} fusion_log;

/* Whether a PTX program that was lowered unfused has anything to fuse. */
bool may_fuse(const emu_program *program);

/* Returns the interceptor for the cubin's run. */
interceptor fusion_recorder(fusion_log *log);

/* These are for the interceptor of the PTX's run. */
bool fusion_concerns(const emu_op *op);
bool fusion_follow(fusion_log *log, const emu_op *op, const emu_warp *warp);

void fusion_log_free(fusion_log *log);

#endif
