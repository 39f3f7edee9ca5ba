/* A device with one kernel, for tests that write their own PTX. */
#ifndef TESTS_UNIT_EMULATED_H
#define TESTS_UNIT_EMULATED_H

#include "support.h"

#include "emulator/core/emulator.h"

#define PTX_HEADER ".version 8.7\n.target sm_90\n.address_size 64\n"

enum { EMULATED_WORDS = 1 << 16 };

typedef struct {
    ptxa_device *device;
    ptxa_module *module;
    ptxa_kernel *kernel;
    emu_allocation *buffer; /* the kernel's argument: pinned, and zeroed */
    uint32_t *words;
    emu_fault fault;
} emulated;

/* The kernel is `body`, after `declarations` at module scope. It has the registers %r<32>, %x<16>,
 * %f<8> and %p<8>, and finds the buffer in %words, %tid.x in %t, %ctaid.x in %b, its place in the
 * grid in %i, and the address of word %i in %own. */
emulated emulate(ptxa_device_opts opts, const char *declarations, const char *body);
/* The same on a device that the caller has made, and that emulated_free() destroys. */
emulated emulate_on(ptxa_device *device, const char *declarations, const char *body);
void emulated_free(emulated *e);

emu_launch *emulated_launch(emulated *e, ptxa_launch_opts shape);

/* These run it, and want it to end well, or with a fault whose message holds `part`. */
void assert_runs(emulated *e, uint32_t blocks, uint32_t threads);
void assert_faults(emulated *e, uint32_t blocks, uint32_t threads, emu_fault_kind kind,
                   const char *part);

#endif
