/* Rounds and flushes to zero with the host's own floating-point modes. */
#include "emulator/ops/rounding.h"

#include <fenv.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

enum { SUBNORMALS_ARE_ZERO = 0x40 };

/* fesetround() would set the x87 unit too, which takes a hundred times as long. Nothing reads the
 * exception flags, and raising one that is clear is slow, so they are all set. */
static void set_host_mode(emu_rounding rounding, bool flushes) {
    static const unsigned modes[EMU_ROUND_AWAY + 1] = {[EMU_ROUND_ZERO] = _MM_ROUND_TOWARD_ZERO,
                                                       [EMU_ROUND_DOWN] = _MM_ROUND_DOWN,
                                                       [EMU_ROUND_UP] = _MM_ROUND_UP};
    _mm_setcsr(_MM_MASK_MASK | _MM_EXCEPT_MASK | modes[rounding] |
               (flushes ? _MM_FLUSH_ZERO_ON | SUBNORMALS_ARE_ZERO : 0));
}
#else
static void set_host_mode(emu_rounding rounding, bool flushes) {
    static const int modes[EMU_ROUND_AWAY + 1] = {[EMU_ROUND_NONE] = FE_TONEAREST,
                                                  [EMU_ROUND_NEAREST] = FE_TONEAREST,
                                                  [EMU_ROUND_ZERO] = FE_TOWARDZERO,
                                                  [EMU_ROUND_DOWN] = FE_DOWNWARD,
                                                  [EMU_ROUND_UP] = FE_UPWARD};
    (void)flushes;
    fesetround(modes[rounding]);
}
#endif

bool emu_run_in_mode(const emu_op *op, const emu_active_warps *active, emu_handler *handler,
                     bool flushes) {
    if (op->rounding <= EMU_ROUND_NEAREST && !flushes)
        return handler(op, active);
    /* Compilers move arithmetic across a change of mode, so the handler is hidden from them. */
    emu_handler *volatile opaque = handler;
    set_host_mode(op->rounding, flushes);
    bool is_done = opaque(op, active);
    set_host_mode(EMU_ROUND_NEAREST, false);
    return is_done;
}
