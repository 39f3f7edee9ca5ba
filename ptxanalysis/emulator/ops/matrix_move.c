/* Moves matrices between memory and fragments (see fragment.h). Memory is accessed a row at a time,
 * and each access counts as that of the lane with the row's number. */
#include "emulator/core/block.h"
#include "emulator/ops/fragment.h"
#include "emulator/ops/handler.h"

#include <assert.h>
#include <string.h>

/* Loads, stores and transposes of blocks of 8 by 8 halves, as in ldmatrix */

typedef union {
    uint16_t halves[BLOCK_ROWS][BLOCK_ROWS];
    uint16_t all[2 * EMU_LANES];
    uint32_t words[EMU_LANES];
} block;

static void transpose(block *matrix) {
    block before = *matrix;
    /* This is three perfect shuffles, each of which compiles to a few vector instructions. */
    for (int round = 0; round < 3; round++, before = *matrix) {
        for (unsigned i = 0; i < EMU_LANES; i++)
            matrix->words[i] = before.all[i] | (uint32_t)before.all[EMU_LANES + i] << 16;
    }
}

static void set_register(const emu_warp *warp, emu_reg reg, const void *lanes) {
    uint8_t *to = emu_register(warp, reg);
    if (warp->mask == EMU_ALL_LANES && reg.width == EMU_NARROW) {
        memcpy(to, lanes, (size_t)EMU_LANES * EMU_NARROW);
        return;
    }
    for (uint32_t rest = warp->mask; rest; rest &= rest - 1) {
        size_t at = (size_t)emu_first_lane(rest) * reg.width;
        memcpy(to + at, (const uint8_t *)lanes + at, reg.width);
    }
}

/* Lane 8i + r gives the address of row r of block i. The rows of inactive lanes are left alone. */
EMU_INLINE bool move_rows(const emu_op *op, const emu_warp *warp, block *blocks, unsigned count,
                          emu_access_kind kind) {
    const emu_lane64 *addresses = emu_lanes64(warp, op->src[0]);
    for (unsigned lane = 0; lane < count * BLOCK_ROWS; lane++) {
        uint16_t *row = blocks[lane / BLOCK_ROWS].halves[lane % BLOCK_ROWS];
        const uint32_t size = sizeof blocks->halves[0];
        if (!(warp->mask >> lane & 1))
            continue;
        uint8_t *memory =
            emu_locate(op, warp, lane, (emu_access){addresses[lane], size, size, kind});
        if (!memory)
            return false;
        if (kind == EMU_ACCESS_READ)
            memcpy(row, memory, size);
        else
            memcpy(memory, row, size);
    }
    return true;
}

EMU_WARP_HANDLER(LOAD_MATRICES) {
    block blocks[4] = {0};
    if (!move_rows(op, warp, blocks, op->dst_count, EMU_ACCESS_READ))
        return false;
    for (unsigned i = 0; i < op->dst_count; i++) {
        if (op->matrix.transposes)
            transpose(&blocks[i]);
        set_register(warp, op->dst[i], &blocks[i]);
    }
    return true;
}

EMU_WARP_HANDLER(STORE_MATRICES) {
    block blocks[4];
    for (unsigned i = 0; i < op->matrix.count; i++) {
        memcpy(&blocks[i], emu_register(warp, op->src[1 + i]), sizeof(block));
        if (op->matrix.transposes)
            transpose(&blocks[i]);
    }
    return move_rows(op, warp, blocks, op->matrix.count, EMU_ACCESS_WRITE);
}

EMU_WARP_HANDLER(TRANSPOSE_MATRIX) {
    block matrix;
    memcpy(&matrix, emu_register(warp, op->src[0]), sizeof matrix);
    transpose(&matrix);
    set_register(warp, op->dst[0], &matrix);
    return true;
}

/* A row of 32 elements fills one block before, and two after. */
EMU_WARP_HANDLER(WIDEN_MATRIX) {
    const emu_lane32 *nibbles = emu_lanes32(warp, op->src[0]);
    uint32_t bytes[2][EMU_LANES] = {0};
    for (unsigned row = 0; row < EMU_LANES; row += BLOCK_WORDS)
        for (unsigned i = 0; i < 32; i++)
            bytes[i / 16][row + i / 4 % BLOCK_WORDS] |= (nibbles[row + i / 8] >> i % 8 * 4 & 15)
                                                        << i % 4 * 8;
    set_register(warp, op->dst[0], bytes[0]);
    set_register(warp, op->dst[1], bytes[1]);
    return true;
}

/* Loads and stores of whole wmma fragments */

typedef struct {
    unsigned row, column;
} position;

/* Returns where an element of A or B is: its row of A or column of B, and then its depth. An f16
 * fragment holds its elements more than once. */
static position factor_position(tiling tiles, bool is_left, unsigned per_word, unsigned reg,
                                unsigned lane, unsigned element) {
    assert(tiles.tiles && tiles.row_blocks && tiles.depth_blocks);
    unsigned row_blocks = is_left ? tiles.row_blocks : 1,
             per_tile = row_blocks * tiles.depth_blocks;
    unsigned tile = is_left == tiles.shares_left ? 0 : reg / per_tile % tiles.tiles;
    unsigned word = reg / row_blocks % tiles.depth_blocks * BLOCK_WORDS + lane % BLOCK_WORDS;
    return (position){(tile * row_blocks + reg % row_blocks) * BLOCK_ROWS + lane / BLOCK_WORDS,
                      word * per_word + element};
}

static position sum_position(tiling tiles, unsigned index, unsigned lane) {
    unsigned tile = index / (2 * tiles.row_blocks), row_block = index / 2 % tiles.row_blocks;
    return (position){(row_block + (tiles.shares_left ? 0 : tile * tiles.row_blocks)) * BLOCK_ROWS +
                          lane / BLOCK_WORDS,
                      (tiles.shares_left ? tile * BLOCK_ROWS : 0) + lane % BLOCK_WORDS * 2 +
                          index % 2};
}

unsigned emu_plan_fragment(fragment_role role, emu_type type, matrix_shape shape, bool is_by_row,
                           fragment_plan *plan) {
    bool is_a = role == FRAGMENT_A, is_b = role == FRAGMENT_B;
    unsigned bits = emu_type_bits(type), per_word = word_bits(type) / bits;
    unsigned rows = is_b ? shape.k : shape.m, columns = is_a ? shape.k : shape.n;
    unsigned registers = (is_a || is_b) && type == EMU_TYPE_F16
                             ? MAX_FRAGMENT_REGISTERS
                             : rows * columns / per_word / EMU_LANES;
    tiling tiles = tiling_of(shape, type);
    /* Whether the elements of a word are neighbours in memory, as those under 8 bits always are. */
    bool is_along = is_by_row != (is_b || (!is_a && tiles.is_transposed));
    unsigned per_piece = is_along ? per_word : 1;
    *plan = (fragment_plan){.lines = is_by_row ? rows : columns,
                            .line_bytes = (is_by_row ? columns : rows) * bits / 8,
                            .element_bits = bits,
                            .count = registers * EMU_LANES * per_word / per_piece,
                            .piece_bytes = per_piece * bits / 8};
    for (unsigned i = 0; i < plan->count; i++) {
        unsigned n = i * per_piece, reg = n / per_word / EMU_LANES, lane = n / per_word % EMU_LANES;
        position at = is_a || is_b ? factor_position(tiles, is_b == tiles.is_transposed, per_word,
                                                     reg, lane, n % per_word)
                                   : sum_position(tiles, reg * per_word + n % per_word, lane);
        plan->offsets[i] = (uint16_t)((is_along ? at.row : at.column) * plan->line_bytes +
                                      (is_along ? at.column : at.row) * bits / 8);
    }
    return registers;
}

/* The sources are the address, and the stride between lines in elements. */
static bool move_lines(const emu_op *op, const emu_warp *warp, uint8_t *matrix,
                       emu_access_kind kind) {
    const fragment_plan *plan = op->data;
    unsigned first = emu_first_lane(warp->mask);
    uint64_t start = emu_lanes64(warp, op->src[0])[first];
    int64_t stride =
        (int64_t)(int32_t)emu_lanes32(warp, op->src[1])[first] * plan->element_bits / 8;
    for (unsigned line = 0; line < plan->lines; line++, matrix += plan->line_bytes) {
        emu_access access = {start + (uint64_t)(stride * line), plan->line_bytes, plan->piece_bytes,
                             kind};
        uint8_t *memory = emu_locate(op, warp, warp->mask >> line & 1 ? line : first, access);
        if (!memory)
            return false;
        memcpy(kind == EMU_ACCESS_READ ? matrix : memory, kind == EMU_ACCESS_READ ? memory : matrix,
               plan->line_bytes);
    }
    return true;
}

/* Constant sizes let the compiler make each copy one move. */
EMU_INLINE void copy_piece(uint8_t *to, const uint8_t *from, unsigned size) {
    if (size == 2)
        memcpy(to, from, 2);
    else if (size == 4)
        memcpy(to, from, 4);
    else
        memcpy(to, from, size);
}

EMU_WARP_HANDLER(LOAD_FRAGMENT) {
    const fragment_plan *plan = op->data;
    uint8_t matrix[MAX_MATRIX_BYTES], registers[MAX_MATRIX_BYTES];
    if (!move_lines(op, warp, matrix, EMU_ACCESS_READ))
        return false;
    for (size_t i = 0, size = plan->piece_bytes; i < plan->count; i++)
        copy_piece(&registers[i * size], &matrix[plan->offsets[i]], (unsigned)size);
    for (size_t i = 0; i < op->dst_count; i++)
        set_register(warp, op->dst[i], &registers[i * EMU_LANES * op->dst[i].width]);
    return true;
}

EMU_WARP_HANDLER(STORE_FRAGMENT) {
    const fragment_plan *plan = op->data;
    uint8_t matrix[MAX_MATRIX_BYTES], registers[MAX_MATRIX_BYTES];
    for (size_t i = 2; i < op->src_count; i++) {
        size_t size = (size_t)EMU_LANES * op->src[i].width;
        memcpy(&registers[(i - 2) * size], emu_register(warp, op->src[i]), size);
    }
    for (size_t i = 0, size = plan->piece_bytes; i < plan->count; i++)
        copy_piece(&matrix[plan->offsets[i]], &registers[i * size], (unsigned)size);
    return move_lines(op, warp, matrix, EMU_ACCESS_WRITE);
}
