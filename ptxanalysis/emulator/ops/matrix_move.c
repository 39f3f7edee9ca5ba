/* Matrices on their way between memory and fragments (see fragment.h). Memory is reached a row at
 * a time, by the lane that has the row's number. */
#include "emulator/core/block.h"
#include "emulator/ops/fragment.h"

#include <assert.h>
#include <string.h>

/* ldmatrix, stmatrix and movmatrix, on blocks of 8 by 8 halves */

typedef union {
    uint16_t halves[BLOCK_ROWS][BLOCK_ROWS];
    uint16_t all[2 * EMU_LANES];
    uint32_t words[EMU_LANES];
} block;

static void transpose(block *matrix) {
    block before = *matrix;
    /* Three perfect shuffles, each of which compilers make a few vector instructions. */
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

/* Lane 8i + r gives the address of row r of block i. Rows of lanes that are gone are left alone. */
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

/* The choices are (.x1|.x2|.x4)[.trans]. */
static unsigned block_count(const emu_op *op) {
    return 1u << (op->choice[0] - 1);
}

static bool load_blocks(const emu_op *op, const emu_warp *warp) {
    block blocks[4] = {0};
    if (!move_rows(op, warp, blocks, op->dst_count, EMU_ACCESS_READ))
        return false;
    for (unsigned i = 0; i < op->dst_count; i++) {
        if (op->choice[1])
            transpose(&blocks[i]);
        set_register(warp, op->dst[i], &blocks[i]);
    }
    return true;
}

static bool store_blocks(const emu_op *op, const emu_warp *warp) {
    block blocks[4];
    for (unsigned i = 0; i < block_count(op); i++) {
        memcpy(&blocks[i], emu_register(warp, op->src[1 + i]), sizeof(block));
        if (op->choice[1])
            transpose(&blocks[i]);
    }
    return move_rows(op, warp, blocks, block_count(op), EMU_ACCESS_WRITE);
}

static void lower_blocks(emu_lowering *lowering, const ptx_instruction *instruction) {
    (void)instruction;
    const emu_op *op = emu_emit_form(lowering);
    if (op->dst_count + op->src_count - 1u != block_count(op))
        emu_reject(lowering, "a register count other than its .x modifier's");
}

static bool transpose_block(const emu_op *op, const emu_warp *warp) {
    block matrix;
    memcpy(&matrix, emu_register(warp, op->src[0]), sizeof matrix);
    transpose(&matrix);
    set_register(warp, op->dst[0], &matrix);
    return true;
}

/* wmma.load and wmma.store */

enum { MOST_MATRIX_BYTES = 1024, MOST_ELEMENTS = 1024 };

/* A matrix in memory is `lines` (rows or columns) of `line_bytes`. Its registers, laid end to end,
 * are `count` pieces of `piece_bytes`, and `places` says where each is once the lines are too. */
typedef struct {
    unsigned lines, line_bytes, element_bits;
    unsigned count, piece_bytes;
    uint16_t places[MOST_ELEMENTS];
} fragment_plan;

typedef struct {
    unsigned row, column;
} position;

/* For A or B, as (row of A or column of B, depth). The f16 fragments repeat themselves. */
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

/* The choices are (.a|.b)(.row|.col), unless the constant says that it is C or D. Returns how many
 * registers the fragment has. */
static unsigned plan_fragment(const emu_op *op, matrix_shape shape, fragment_plan *plan) {
    bool is_a = !op->constant && op->choice[0] == 1, is_b = !op->constant && !is_a;
    bool is_by_row = op->choice[1] == 1;
    unsigned bits = emu_type_bits(op->type[0]), per_word = word_bits(op->type[0]) / bits;
    unsigned rows = is_b ? shape.k : shape.m, columns = is_a ? shape.k : shape.n;
    unsigned registers = (is_a || is_b) && op->type[0] == EMU_TYPE_F16
                             ? MOST_FRAGMENT_REGISTERS
                             : rows * columns / per_word / EMU_LANES;
    tiling tiles = tiling_of(shape, op->type[0]);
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
        plan->places[i] = (uint16_t)((is_along ? at.row : at.column) * plan->line_bytes +
                                     (is_along ? at.column : at.row) * bits / 8);
    }
    return registers;
}

/* The sources are the address, and the elements from one line to the next. */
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

/* A size that the compiler can see makes each piece one move. */
EMU_INLINE void copy_piece(uint8_t *to, const uint8_t *from, unsigned size) {
    if (size == 2)
        memcpy(to, from, 2);
    else if (size == 4)
        memcpy(to, from, 4);
    else
        memcpy(to, from, size);
}

static bool load_fragment(const emu_op *op, const emu_warp *warp) {
    const fragment_plan *plan = op->data;
    uint8_t matrix[MOST_MATRIX_BYTES], registers[MOST_MATRIX_BYTES];
    if (!move_lines(op, warp, matrix, EMU_ACCESS_READ))
        return false;
    for (size_t i = 0, size = plan->piece_bytes; i < plan->count; i++)
        copy_piece(&registers[i * size], &matrix[plan->places[i]], (unsigned)size);
    for (size_t i = 0; i < op->dst_count; i++)
        set_register(warp, op->dst[i], &registers[i * EMU_LANES * op->dst[i].width]);
    return true;
}

static bool store_fragment(const emu_op *op, const emu_warp *warp) {
    const fragment_plan *plan = op->data;
    uint8_t matrix[MOST_MATRIX_BYTES], registers[MOST_MATRIX_BYTES];
    for (size_t i = 2; i < op->src_count; i++) {
        size_t size = (size_t)EMU_LANES * op->src[i].width;
        memcpy(&registers[(i - 2) * size], emu_register(warp, op->src[i]), size);
    }
    for (size_t i = 0, size = plan->piece_bytes; i < plan->count; i++)
        copy_piece(&matrix[plan->places[i]], &registers[i * size], (unsigned)size);
    return move_lines(op, warp, matrix, EMU_ACCESS_WRITE);
}

static void lower_fragment(emu_lowering *lowering, const ptx_instruction *instruction) {
    fragment_plan *plan = emu_lowering_alloc(lowering, sizeof *plan);
    if (!plan || !emu_expect_operands(lowering, 2, 3))
        return;
    const ptx_operand *operands = instruction->operands;
    bool is_store = ptx_has_modifier(instruction->opcode, "store");
    emu_type word = word_type(emu_prototype(lowering)->type[0]);
    unsigned registers =
        plan_fragment(emu_prototype(lowering), shape_of(instruction->opcode), plan);
    emu_reg sources[2 + MOST_FRAGMENT_REGISTERS], results[MOST_FRAGMENT_REGISTERS];
    sources[0] = emu_generic_address(lowering, &operands[!is_store], emu_named_space(lowering));
    sources[1] =
        instruction->operand_count > 2
            ? emu_source(lowering, &operands[2], EMU_TYPE_S32)
            : emu_constant(lowering, EMU_NARROW, plan->line_bytes * 8 / plan->element_bits);
    size_t count =
        is_store ? emu_sources(lowering, &operands[1], word, sources + 2, MOST_FRAGMENT_REGISTERS)
                 : emu_destinations(lowering, &operands[0], word, results, MOST_FRAGMENT_REGISTERS);
    if (count != registers)
        emu_reject(lowering, "a fragment with the wrong number of registers");
    emu_op *op =
        emu_emit(lowering, results, is_store ? 0 : count, sources, is_store ? 2 + count : 2);
    op->data = plan;
    op->warp = is_store ? store_fragment : load_fragment;
}

#define BLOCKS "(.x1|.x2|.x4)[.trans].sync.aligned.m8n8[.shared|.shared::cta].b16"
#define FACTOR "wmma.load(.a|.b)(.row|.col).sync[.aligned][.global|.shared|.shared::cta]"
#define SUM "wmma(.c|.d)(.row|.col)(.load|.store).sync[.aligned][.global|.shared|.shared::cta]"
#define K16 "(.m16n16k16|.m8n32k16|.m32n8k16)"
#define FRAGMENT(is_sum) \
    .warp = load_fragment, .lower = lower_fragment, .flags = EMU_ALIGNED, .constant = (is_sum)

static const emu_form forms[] = {
    {"ldmatrix" BLOCKS, "{b32} = @", .warp = load_blocks, .lower = lower_blocks,
     .flags = EMU_ALIGNED},
    {"stmatrix" BLOCKS, "@ {b32}", .warp = store_blocks, .lower = lower_blocks,
     .flags = EMU_ALIGNED},
    {"movmatrix.sync.aligned.m8n8.trans.b16", "b32 = b32", .warp = transpose_block,
     .flags = EMU_ALIGNED},
    {FACTOR K16 "(.f16|.bf16|.s8|.u8)", FRAGMENT(false)},
    {FACTOR ".m16n16k8.tf32", FRAGMENT(false)},
    {FACTOR ".m8n8k4.f64", FRAGMENT(false)},
    {FACTOR ".m8n8k32(.s4|.u4)", FRAGMENT(false)},
    {FACTOR ".m8n8k128.b1", FRAGMENT(false)},
    {SUM K16 "(.f16|.f32|.s32)", FRAGMENT(true)},
    {SUM ".m16n16k8.f32", FRAGMENT(true)},
    {SUM ".m8n8k4.f64", FRAGMENT(true)},
    {SUM "(.m8n8k32|.m8n8k128).s32", FRAGMENT(true)},
};

EMU_FAMILY(matrix_move, "Matrix loads and stores", forms);
