/* Formats a finding as text. */
#include "checkers/finding.h"

#include "base/unicode.h"

/* Names and paths come from the program, so control characters and broken UTF-8 are spelt out. */
static void add_safely(text *out, const char *string, const char *line_break) {
    span rest = {(const uint8_t *)string, strlen(string)};
    while (rest.size > 0) {
        uint32_t character;
        size_t length = utf8_next(rest, &character);
        bool is_control = character < ' ' || (character >= 0x7F && character < 0xA0);
        if (character == '\n' && line_break)
            text_add(out, line_break);
        else if (is_control || character == UNICODE_INVALID)
            text_printf(out, "\\x%02x", rest.data[length - 1]);
        else
            text_append(out, rest.data, length);
        rest = span_from(rest, length);
    }
}

void verify_finding_describe(text *out, const verify_finding *finding) {
    if (finding->source) {
        add_safely(out, finding->source, NULL);
        text_printf(out, ":%u: ", finding->line);
    }
    text_printf(out, "%s: ", finding->kind);
    add_safely(out, finding->message, "\n  ");
    text_add_char(out, '\n');
}
