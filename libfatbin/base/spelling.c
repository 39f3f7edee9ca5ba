#include "base/spelling.h"

#include <ctype.h>

#define MAX_WORD 63

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Returns the edit distance from `a` to `b`, where swapping two neighbours is one edit. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size) {
    uint8_t edits[MAX_WORD + 1][MAX_WORD + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            if (!i || !j) {
                edits[i][j] = (uint8_t)(i + j);
                continue;
            }
            uint64_t least = min_u64(edits[i - 1][j], edits[i][j - 1]) + 1;
            least = min_u64(least, edits[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                least = min_u64(least, edits[i - 2][j - 2] + 1U);
            edits[i][j] = (uint8_t)least;
        }
    }
    return edits[a_size][b_size];
}

void spelling_consider(spelling *s, const char *candidate) {
    size_t typed_size = strlen(s->typed);
    size_t candidate_size = strlen(candidate);
    if (typed_size > MAX_WORD || candidate_size > MAX_WORD)
        return;
    size_t distance = edit_distance(s->typed, typed_size, candidate, candidate_size);
    size_t near = max_u64(typed_size, candidate_size) / 3 + 1;
    if (distance <= near && (!s->best || distance < s->distance)) {
        s->best = candidate;
        s->distance = distance;
    }
}
