/* sass-words: the decoder's side of the scripts in this folder. Each line of its input and output
 * starts with an sm number and a word in hex.
 *
 *   sass-words decode         reads `SM WORD PC`; adds the row's place in the table, and our text
 *   sass-words random N SEED  for each row and encoding, N random words that it decodes, each with
 *                             the row's number
 *   sass-words shapes FILE... one word for each shape in the files' cubins, and how many have it */
#ifndef SASS_LAB_WORDS_H
#define SASS_LAB_WORDS_H

#include "sass/row.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define WORD_FORMAT "%u %016" PRIx64 "%016" PRIx64

void print_random_words(unsigned long count, uint64_t seed);
MUST_USE fatbin_error *print_shapes(char *const *paths, size_t count);

#endif
