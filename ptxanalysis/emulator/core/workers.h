/* Running a launch's blocks on several host threads. */
#ifndef PTXA_EMULATOR_CORE_WORKERS_H
#define PTXA_EMULATOR_CORE_WORKERS_H

#include "emulator/core/launch.h"

/* Runs the blocks that have not started, until all end, or one faults or waits for long. Those that
 * wait are left resident. The launch never uses threads again, and none at all if it cannot. */
void emu_run_on_threads(emu_launch *launch);

void emu_workers_destroy(emu_workers *workers); /* takes NULL too */

#endif
