/* sass-words: the decoder's side of the scripts in this folder. Each line of input and output
 * starts with an sm number and a word in hex.
 *
 *   sass-words decode         reads `SM WORD PC`; adds the row's place in the table, and our text
 *   sass-words random N SEED  for each row and encoding, N random words that it decodes
 *   sass-words shapes FILE... one word for each shape in the files' cubins, and how many have it */
#include "sass/row.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORD_FORMAT "%u %016" PRIx64 "%016" PRIx64

static int decode_lines(void) {
    char line[128], printed[SASS_MAX_TEXT];
    while (fgets(line, sizeof line, stdin)) {
        unsigned sm;
        sass_word word;
        uint64_t pc;
        sass_isa isa;
        // NOLINTNEXTLINE(cert-err34-c): the scripts write these lines
        if (sscanf(line, "%u %16" SCNx64 "%16" SCNx64 " %" SCNu64, &sm, &word.high, &word.low,
                   &pc) != 4 ||
            !sass_isa_of(sm, &isa)) {
            fprintf(stderr, "sass-words: expected a known sm number, a word and a pc: %s", line);
            return EXIT_FAILURE;
        }
        sass_instruction instruction;
        bool known = sass_decode(isa, word, pc, &instruction);
        sass_print(&instruction, printed);
        printf(WORD_FORMAT " %s %s\n", sm, word.high, word.low,
               known ? &sass_names[instruction.row->place] : "-", printed);
    }
    return EXIT_SUCCESS;
}

static uint64_t next_random(uint64_t *state) {
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ mixed >> 31;
}

/* Bytes are often 0 or 255, because zero offsets and RZ are printed in ways of their own. */
static uint64_t random_half(uint64_t *state) {
    uint64_t half = next_random(state);
    for (unsigned at = 0; at < 64; at += 8) {
        uint64_t byte = UINT64_C(0xff) << at, choice = next_random(state) % 8;
        half = choice < 2 ? half & ~byte : choice < 4 ? half | byte : half;
    }
    return next_random(state) % 4 ? half : half & UINT64_C(0xffffffffff);
}

static sass_word random_word(const sass_row *row, uint64_t *state) {
    /* Scheduling that any instruction may have: a stall of 1, no yield and no scoreboards. */
    const uint64_t schedule_mask = UINT64_C(0x23fffe0000000000),
                   schedule = UINT64_C(0xfe20000000000);
    uint64_t low = random_half(state), high = (next_random(state) & ~schedule_mask) | schedule;
    if (next_random(state) % 4 == 0)
        high |= 0xff;
    if (next_random(state) % 2)
        high &= ~(UINT64_C(7) << 58); /* many instructions refuse the reuse bits */
    return (sass_word){(low & ~row->mask.low) | row->bits.low,
                       (high & ~row->mask.high) | row->bits.high};
}

static void print_random_words(const sass_target *entry, unsigned long count, uint64_t *state) {
    const unsigned long tries_for_each = 2000;
    for (size_t i = 0; i < sass_first_row[SASS_KEY_COUNT]; i++) {
        const sass_row *row = &sass_rows[i];
        unsigned long found = 0, tries = row->isas >> entry->isa & 1 ? count * tries_for_each : 0;
        for (; tries && found < count; tries--) {
            sass_word word = random_word(row, state);
            sass_instruction instruction;
            if (sass_decode(entry->isa, word, 0, &instruction) && instruction.row == row) {
                printf(WORD_FORMAT " %zu\n", entry->sm, word.high, word.low, i);
                found++;
            }
        }
    }
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "decode") == 0)
        return decode_lines();
    if (argc == 4 && strcmp(argv[1], "random") == 0) {
        uint64_t state = strtoull(argv[3], NULL, 10);
        for (const sass_target *entry = sass_targets; entry->sm; entry++)
            print_random_words(entry, strtoul(argv[2], NULL, 10), &state);
        return EXIT_SUCCESS;
    }
    fputs("usage: sass-words decode | random COUNT SEED | shapes FILE...\n", stderr);
    return EXIT_FAILURE;
}
