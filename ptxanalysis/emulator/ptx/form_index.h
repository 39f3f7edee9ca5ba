/* Finding the row of the form table that an instruction's spelling matches. */
#ifndef PTXA_EMULATOR_PTX_FORM_INDEX_H
#define PTXA_EMULATOR_PTX_FORM_INDEX_H

#include "base/arena.h"
#include "base/map.h"
#include "emulator/ptx/form.h"

typedef enum { EMU_SIMD_BASELINE, EMU_SIMD_AVX2, EMU_SIMD_AVX512, EMU_SIMD_COUNT } emu_simd;

/* The best that the CPU has, or what FATINSPECT_SIMD names. */
fatbin_error *emu_choose_simd(emu_simd *out);

/* All that follows from a spelling. */
typedef struct {
    const emu_form *form; /* NULL if no row matches */
    ptx_opcode opcode;    /* a copy of our own */
    emu_op prototype;
    ptx_space space;
} emu_match;

/* Zero, with `simd` set, is an empty one. It fills as it is used. */
typedef struct {
    emu_simd simd;
    arena memory;
    map rows;    /* by opcode: the first of a list */
    map matches; /* by whole spelling */
} emu_form_index;

/* NULL if memory ran out. The match lives as long as the index. */
const emu_match *emu_match_spelling(emu_form_index *index, const char *spelling);
void emu_form_index_free(emu_form_index *index);

#endif
