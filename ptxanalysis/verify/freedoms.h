/* Watches a run of PTX for the things that PTX leaves to the compiler or the GPU, and can choose
 * some of them otherwise. A result that changes with such a choice says nothing about a cubin. */
#ifndef PTXA_VERIFY_FREEDOMS_H
#define PTXA_VERIFY_FREEDOMS_H

#include "verify/fusion.h"

typedef enum {
    VARY_NOTHING,
    VARY_NAN,       /* Each NaN that an operation gives gets another payload and sign. */
    VARY_UNWRITTEN, /* Registers and local memory start with other bits than zeros. */
    /* An approximate function whose result the cubin never computed gives the exact one, as it does
     * when the compiler knows its operand. */
    VARY_FOLDING,
} variation;

typedef struct {
    fusion_log *fusion;
    variation varies;
    bool is_negative; /* picks one of two patterns of bits */
    bool folds_all; /* Every result is exact, for a cubin that both folds and computes the same one.
                     */

    /* What the run has shown. */
    const char *open_cause; /* why any of its results might be otherwise, or NULL */
    uint64_t nan_types;     /* a bit for each emu_type of which an operation gave a NaN */
    bool has_approximations;
    bool has_unwritten; /* It may read a register or local memory before it writes it. */
    word_table cells;   /* the words that atomics updated */
    bool has_read_only_loads;
    word_table stored; /* with those, the words that it wrote, and a flag for each byte */
} freedom_watch;

interceptor freedom_interceptor(freedom_watch *watch);
void freedom_watch_free(freedom_watch *watch);

/* Whether the word of global memory at an address depends on the order of atomics. */
bool is_unordered_cell(const freedom_watch *watch, uint64_t address);

/* The NaN that VARY_NAN plants. */
uint64_t planted_nan(emu_type type, bool is_negative);

#define ORDER_OF_ATOMICS "the order of atomics"

#endif
