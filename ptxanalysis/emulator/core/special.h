/* The special registers that do not change while a thread runs. */
#ifndef PTXA_EMULATOR_CORE_SPECIAL_H
#define PTXA_EMULATOR_CORE_SPECIAL_H

#include "emulator/core/op.h"

typedef struct {
    uint32_t number;          /* for emu_special_value() */
    uint8_t level;            /* EMU_BY_* */
    bool is_uniform;          /* the same in every lane */
    bool is_reserved_address; /* it is EMU_RESERVED_START */
} emu_special;

/* False if there is none of that name. `component` is "x", "y", "z" or "". */
bool emu_find_special(const char *name, const char *component, emu_special *out);

/* Its value for the lanes of one warp. */
void emu_special_values(const emu_block *block, uint32_t number, uint32_t warp, uint32_t *out);

#endif
