/* The shell's quoting rules. */
#include "compat/words.h"

#include "base/text.h"

static size_t continuation_length(const char *at) {
    if (starts_with(at, "\\\r\n"))
        return 3;
    return starts_with(at, "\\\n") ? 2 : 0;
}

static size_t blank_length(const char *at) {
    static const char *const blanks[] = {" ", "\t", "\r", "\n", "\xEF\xBB\xBF", "\xC2\xA0"};
    for (size_t i = 0; i < COUNT_OF(blanks); i++)
        if (starts_with(at, blanks[i]))
            return strlen(blanks[i]);
    return 0;
}

const char *skip_blanks(const char *at) {
    while (blank_length(at) || continuation_length(at))
        at += blank_length(at) + continuation_length(at);
    return at;
}

/* Moves `*position` past one word. Returns the quote that is still open, or 0. */
static char read_word(const char **position, text *word) {
    const char *at = *position;
    char quote = 0;
    while (*at && (quote || !blank_length(at))) {
        bool escapes = *at == '\\' && at[1] && quote != '\'';
        if (escapes && continuation_length(at)) {
            at += continuation_length(at);
        } else if (escapes && (!quote || strchr("\"\\$`", at[1]))) {
            text_add_char(word, at[1]);
            at += 2;
        } else if (quote && *at == quote) {
            quote = 0;
            at++;
        } else if (!quote && (*at == '"' || *at == '\'')) {
            quote = *at++;
        } else {
            text_add_char(word, *at++);
        }
    }
    *position = at;
    return quote;
}

fatbin_error *words_split(const char *line, arena *memory, word_list *out) {
    text word = {0};
    fatbin_error *err = NULL;
    for (const char *at = skip_blanks(line); *at && !err; at = skip_blanks(at)) {
        text_clear(&word);
        char open_quote = read_word(&at, &word);
        char *copy = arena_strdup(memory, text_string(&word));
        if (open_quote)
            err = error_new(FATBIN_ERR_ARGUMENT, "a %c quote is never closed", open_quote);
        else if (word.failed || !copy || !array_push(out, copy))
            err = error_no_memory();
    }
    text_free(&word);
    return err;
}
