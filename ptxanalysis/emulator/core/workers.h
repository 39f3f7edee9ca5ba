/* Runs a launch's blocks on several host threads. */
#ifndef PTXA_EMULATOR_CORE_WORKERS_H
#define PTXA_EMULATOR_CORE_WORKERS_H

#include "emulator/core/launch.h"

/* Runs the blocks that have not started, until all have ended, or one faults or waits too long.
 * Blocks that wait are left resident. A launch does this only once. If there are no threads to be
 * had, no block is run. */
void emu_run_on_threads(emu_launch *launch);

void emu_workers_destroy(emu_workers *workers); /* takes NULL too */

#endif
