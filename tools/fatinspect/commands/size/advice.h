/* What `size` advises: the kernels that are there more than once, and what would save bytes. */
#ifndef FATINSPECT_COMMANDS_SIZE_ADVICE_H
#define FATINSPECT_COMMANDS_SIZE_ADVICE_H

#include "output/document.h"
#include "size/breakdown.h"

/* `total` is the ledger's stored bytes. People see the `top` largest duplicates. */
MUST_USE fatbin_error *show_advice(document *d, const size_ledger *ledger, uint64_t total,
                                   size_t top);

/* Returns the share of `total`, for a column of STYLE_PERCENT. */
static inline cell share_cell(uint64_t bytes, uint64_t total) {
    return cell_real(100.0 * (double)bytes / (double)max_u64(total, 1));
}

#endif
