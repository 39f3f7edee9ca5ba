/* Directed rounding, by the host's own modes. */
#include "emulator/rounding.h"

#include <fenv.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

/* fesetround() would set the x87 unit too, which takes a hundred times as long. */
static void set_host_rounding(emu_rounding rounding) {
    static const unsigned modes[EMU_ROUND_AWAY + 1] = {[EMU_ROUND_ZERO] = _MM_ROUND_TOWARD_ZERO,
                                                       [EMU_ROUND_DOWN] = _MM_ROUND_DOWN,
                                                       [EMU_ROUND_UP] = _MM_ROUND_UP};
    _mm_setcsr((_mm_getcsr() & ~(unsigned)_MM_ROUND_MASK) | modes[rounding]);
}
#else
static void set_host_rounding(emu_rounding rounding) {
    static const int modes[EMU_ROUND_AWAY + 1] = {[EMU_ROUND_NEAREST] = FE_TONEAREST,
                                                  [EMU_ROUND_ZERO] = FE_TOWARDZERO,
                                                  [EMU_ROUND_DOWN] = FE_DOWNWARD,
                                                  [EMU_ROUND_UP] = FE_UPWARD};
    fesetround(modes[rounding]);
}
#endif

bool emu_run_rounded(const emu_op *op, const emu_gang *gang, emu_handler *handler) {
    if (op->rounding <= EMU_ROUND_NEAREST)
        return handler(op, gang);
    /* Compilers move arithmetic across a change of mode, unless they cannot see it. */
    emu_handler *volatile opaque = handler;
    set_host_rounding(op->rounding);
    bool is_done = opaque(op, gang);
    set_host_rounding(EMU_ROUND_NEAREST);
    return is_done;
}
