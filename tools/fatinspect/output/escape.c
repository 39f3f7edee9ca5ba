#include "output/escape.h"

#include "base/ascii.h"
#include "base/unicode.h"

#include <ctype.h>
#include <locale.h>
#include <wchar.h>

/* Control codes, and the characters that reorder or break a line, or that XML forbids. */
static bool is_unsafe(uint32_t c) {
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069) || c == 0xfffe || c == 0xffff || c == UNICODE_INVALID;
}

/* `passing` lists the control codes that stay as they are. */
static void escape_unsafe(text *out, span bytes, const char *passing) {
    while (bytes.size) {
        uint32_t c = ' ';
        size_t size = printable_prefix(bytes);
        if (!size)
            size = utf8_next(bytes, &c);
        bool passes = c && c < 0x20 && strchr(passing, (int)c);
        if (passes || !is_unsafe(c))
            text_append(out, bytes.data, size);
        else
            for (size_t i = 0; i < size; i++)
                text_printf(out, "\\x%02x", bytes.data[i]);
        bytes = span_from(bytes, size);
    }
}

void escape_line(text *out, const char *string) {
    escape_unsafe(out, span_of_string(string), "");
}

void escape_lines(text *out, span bytes) {
    for (const uint8_t *crlf; bytes.size && (crlf = memmem(bytes.data, bytes.size, "\r\n", 2));) {
        size_t size = (size_t)(crlf - bytes.data);
        escape_unsafe(out, span_slice(bytes, 0, size), "\n\t");
        bytes = span_from(bytes, size + 1);
    }
    escape_unsafe(out, bytes, "\n\t");
}

/* Moves `safe` to `out`, with each of the `special` characters as `spell` writes it. */
static void replace(text *out, text *safe, const char *special,
                    void (*spell)(text *, const char *)) {
    for (const char *at = text_string(safe); *at;) {
        size_t size = strcspn(at, special);
        text_append(out, at, size);
        at += size;
        if (*at)
            spell(out, at++);
    }
    out->failed |= safe->failed;
    text_free(safe);
}

static void spell_xml(text *out, const char *at) {
    text_printf(out, "&#%d;", *at);
}

void escape_xml(text *out, const char *string) {
    text safe = {0};
    escape_lines(&safe, span_of_string(string));
    replace(out, &safe, "&<>\"'\n", spell_xml);
}

static void spell_markdown(text *out, const char *at) {
    /* An underscore inside a word is no emphasis, and sm_90 should stay readable. */
    bool in_word = *at == '_' && out->size && isalnum((unsigned char)out->data[out->size - 1]) &&
                   isalnum((unsigned char)at[1]);
    if (*at == '<' || *at == '>' || *at == '&' || *at == '@')
        spell_xml(out, at);
    else
        text_printf(out, in_word ? "%c" : "\\%c", *at);
}

void escape_markdown(text *out, const char *string) {
    text safe = {0};
    escape_line(&safe, string);
    if (*string == '-' || *string == '+' || *string == '=')
        text_add_char(out, '\\');
    replace(out, &safe, "\\`*_[]<>&|~#$!@", spell_markdown);
}

void escape_markdown_code(text *out, const char *string) {
    /* Renderers disagree on these inside code in a table, and agree on them as prose. */
    if (!*string || strpbrk(string, "`|\\")) {
        escape_markdown(out, string);
        return;
    }
    text_add_char(out, '`');
    escape_line(out, string);
    text_add_char(out, '`');
}

static size_t character_width(uint32_t c) {
    static locale_t utf8; /* the user's locale may not be one, but our output is UTF-8 */
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (!utf8)
        return 1;
    locale_t before = uselocale(utf8);
    int width = wcwidth((wchar_t)c);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

size_t display_width(span bytes) {
    size_t width = 0;
    while (bytes.size) {
        uint32_t c;
        size_t size = printable_prefix(bytes);
        if (size) {
            width += size;
        } else {
            size = utf8_next(bytes, &c);
            width += character_width(c);
        }
        bytes = span_from(bytes, size);
    }
    return width;
}
