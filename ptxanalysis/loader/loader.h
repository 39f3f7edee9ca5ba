/* What the emulator runs. The driver's rules decide whether a module loads; the run is PTX. */
#ifndef PTXA_COMPAT_RUN_PLAN_H
#define PTXA_COMPAT_RUN_PLAN_H

#include "compat/load.h"
#include "contents/contents.h"

typedef struct {
    load_choice load;          /* unless load_works(), the rest is empty: see load_explain() */
    const fatbin_image *cubin; /* for attributes and occupancy; NULL under JIT */
    /* To link and run: one, or one for each link input that has any. With none, the module loads
     * but cannot be judged. */
    image_list ptx;
    bool substitute;    /* the GPU would run a cubin that was built from other PTX: worth a note */
    size_t without_ptx; /* link inputs that had none to give */
} run_plan;

/* For run_plan_free(). It reads the chosen cubin, to learn which PTX that was built from. */
MUST_USE fatbin_error *run_plan_make(const load_unit *unit, platform on, run_plan *out);
void run_plan_free(run_plan *plan);

/* The number of the GPU to emulate: the H100's if all the units with kernels load there, else the
 * newest of their targets on which they do, else their newest target. */
uint32_t default_emulated_gpu(const load_unit *units, size_t count);

#endif
