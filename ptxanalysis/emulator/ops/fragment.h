/* How matrices are spread over a warp's registers.
 *
 * One register holds a block of 8 rows of 4 words: lane l has word l % 4 of row l / 4. The tensor
 * cores multiply a tile of one or two such blocks of rows (the left factor) by one block of columns
 * (the right factor), along one or more blocks of depth. In the result, lane l has columns
 * 2 * (l % 4) and the next, of row l / 4 of each block.
 *
 * wmma leaves its layout open, and an H100 makes it one or two of those tiles. For m8n32 it
 * computes the transposed product, so that B is the left factor. */
#ifndef PTXA_EMULATOR_OPS_FRAGMENT_H
#define PTXA_EMULATOR_OPS_FRAGMENT_H

#include "emulator/ptx/form.h"

#include <stdlib.h>

enum { BLOCK_ROWS = 8, BLOCK_WORDS = 4, MOST_FRAGMENT_REGISTERS = 8 };

typedef struct {
    unsigned m, n, k;
} matrix_shape;

typedef struct {
    unsigned tiles;
    unsigned row_blocks; /* of a tile */
    unsigned depth_blocks;
    bool is_transposed;
    bool shares_left; /* the tiles lie side by side, and not one above the other */
} tiling;

/* From the modifier that a row has already matched. */
static inline matrix_shape shape_of(const ptx_opcode *opcode) {
    matrix_shape shape = {0};
    for (uint32_t i = 0; i < opcode->modifier_count && !shape.k; i++) {
        char *rest = (char *)opcode->modifiers[i];
        if (rest[0] != 'm' || rest[1] < '0' || rest[1] > '9')
            continue;
        shape.m = (unsigned)strtoul(rest + 1, &rest, 10);
        shape.n = (unsigned)strtoul(rest + 1, &rest, 10);
        shape.k = (unsigned)strtoul(rest + 1, &rest, 10);
    }
    return shape;
}

/* The bits of a register that holds elements of this type. */
static inline unsigned word_bits(emu_type element) {
    return element == EMU_TYPE_F64 ? 64 : 32;
}

static inline emu_type word_type(emu_type element) {
    return emu_type_bits(element) < 32 ? EMU_TYPE_B32 : element;
}

static inline tiling tiling_of(matrix_shape shape, emu_type factor) {
    unsigned row_blocks = shape.m * shape.n > BLOCK_ROWS * BLOCK_ROWS ? 2 : 1;
    return (tiling){.tiles = shape.m * shape.n / (row_blocks * BLOCK_ROWS * BLOCK_ROWS),
                    .row_blocks = row_blocks,
                    .depth_blocks =
                        shape.k * emu_type_bits(factor) / (BLOCK_WORDS * word_bits(factor)),
                    .is_transposed = shape.n > shape.m,
                    .shares_left = shape.n == shape.m};
}

#endif
