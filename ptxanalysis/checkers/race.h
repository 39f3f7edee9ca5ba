/* Finds accesses that conflict and that nothing orders, in shared and global memory. Launches are
 * checked one by one: two that overlap in different streams are not compared. */
#ifndef PTXA_CHECKERS_RACE_H
#define PTXA_CHECKERS_RACE_H

#include "checkers/report.h"
#include "checkers/shadow.h"

typedef struct race_launch race_launch;
typedef struct race_block race_block;

/* The two starts give NULL if memory ran out, which they report. The rest then do nothing. */
race_launch *race_launch_start(reporter *r, shadow_pool *pages, const emu_launch_view *view);
void race_launch_end(race_launch *launch);
race_block *race_block_start(race_launch *launch, const emu_block_view *view);
void race_block_end(race_block *block);

void race_check_access(race_block *block, const emu_access_event *event);
void race_synchronise(race_block *block, const emu_sync_event *event);

#endif
