/* Makes up words for each row of the table, to try every field against nvdisasm. */
#include "words.h"

#include "base/map.h"

#define TRIES_FOR_EACH_WORD 2000
/* In the high half. Any instruction may stall for 1 cycle, not yield, and use no scoreboard. */
#define SCHEDULE_MASK UINT64_C(0x23fffe0000000000)
#define PLAIN_SCHEDULE UINT64_C(0x000fe20000000000)
#define REUSE_MASK UINT64_C(0x1c00000000000000)

/* The counter is hashed, which is random enough here. */
static uint64_t draw(uint64_t *counter) {
    ++*counter;
    return hash_bytes(counter, sizeof *counter);
}

/* Bytes are often 0 or 255, because zero offsets and RZ are printed in ways of their own. */
static uint64_t draw_bytes(uint64_t *counter) {
    uint64_t half = draw(counter);
    for (unsigned at = 0; at < 64; at += 8) {
        uint64_t byte = UINT64_C(0xff) << at, choice = draw(counter) % 8;
        if (choice < 4)
            half = choice % 2 ? half & ~byte : half | byte;
    }
    return draw(counter) % 4 ? half : half & UINT64_C(0xffffffffff);
}

static sass_word draw_word(const sass_row *row, uint64_t *counter) {
    uint64_t low = draw_bytes(counter), high = (draw(counter) & ~SCHEDULE_MASK) | PLAIN_SCHEDULE;
    if (draw(counter) % 4 == 0)
        high |= 0xff;
    if (draw(counter) % 2)
        high &= ~REUSE_MASK;
    return (sass_word){(low & ~row->mask.low) | row->bits.low,
                       (high & ~row->mask.high) | row->bits.high};
}

static void print_words_of_row(const sass_target *entry, const sass_row *row, unsigned long count,
                               uint64_t *counter) {
    for (unsigned long tries = count * TRIES_FOR_EACH_WORD; tries && count; tries--) {
        sass_word word = draw_word(row, counter);
        sass_instruction instruction;
        if (sass_decode(entry->isa, word, 0, &instruction) && instruction.row == row) {
            printf(WORD_FORMAT " %td\n", entry->sm, word.high, word.low, row - sass_rows);
            count--;
        }
    }
}

void print_random_words(unsigned long count, uint64_t seed) {
    uint64_t counter = seed << 40;
    for (const sass_target *entry = sass_targets; entry->sm; entry++)
        for (size_t i = 0; i < sass_first_row[SASS_KEY_COUNT]; i++)
            if (sass_rows[i].isas >> entry->isa & 1)
                print_words_of_row(entry, &sass_rows[i], count, &counter);
}
