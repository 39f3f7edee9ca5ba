/* Tells observers what the PTX around a memory access does with it: see emu_access_usage.
 *
 * Following a loaded value takes a pass over its whole function. So make one index for each
 * function, describe its instructions with that, and then free it. */
#ifndef PTXA_EMULATOR_PTX_USAGE_H
#define PTXA_EMULATOR_PTX_USAGE_H

#include "emulator/core/observer.h"
#include "ptx/tree.h"

typedef struct ptx_usage_index ptx_usage_index;

/* Finds how the function uses each of its registers. Returns NULL if memory ran out. */
ptx_usage_index *ptx_usage_index_create(const ptx_function *function);
void ptx_usage_index_free(ptx_usage_index *index); /* takes NULL too */

/* Fills `*out` for any instruction of the index's function, with zeros if it cannot access memory.
 * The result does not point into the index. */
void ptx_describe_usage(const ptx_usage_index *index, const ptx_instruction *instruction,
                        emu_access_usage *out);

#endif
