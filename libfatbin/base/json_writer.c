#include "base/json_writer.h"

#include <assert.h>

#include "base/ascii.h"
#include "base/unicode.h"

#define INDENT 2

static void start_line(json_writer *w) {
    text_add_char(&w->out, '\n');
    text_repeat(&w->out, ' ', INDENT * w->depth);
}

text *json_begin_value(json_writer *w) {
    static const char *const separators[] = {
        [JSON_LAYOUT_TIGHT] = ",",
        [JSON_LAYOUT_LINES] = ",\n",
        [JSON_LAYOUT_SPACED] = ", ",
        [JSON_LAYOUT_INDENTED] = ",",
    };
    if (w->depth && !w->is_after_key) {
        struct json_level *level = &w->levels[w->depth - 1];
        if (level->has_items)
            text_add(&w->out, separators[level->layout]);
        if (level->layout == JSON_LAYOUT_INDENTED)
            start_line(w);
        level->has_items = true;
    }
    w->is_after_key = false;
    return &w->out;
}

static void begin(json_writer *w, json_layout layout, char opener, char closer) {
    assert(w->depth < JSON_WRITER_MAX_DEPTH);
    text_add_char(json_begin_value(w), opener);
    w->levels[w->depth++] = (struct json_level){layout, closer};
}

void json_begin_object(json_writer *w, json_layout layout) {
    begin(w, layout, '{', '}');
}

void json_begin_array(json_writer *w, json_layout layout) {
    begin(w, layout, '[', ']');
}

void json_end(json_writer *w) {
    assert(w->depth);
    const struct json_level *level = &w->levels[--w->depth];
    if (level->layout == JSON_LAYOUT_INDENTED && level->has_items)
        start_line(w);
    text_add_char(&w->out, level->closer);
}

void json_write_key(json_writer *w, const char *key) {
    assert(w->depth);
    text_add_char(json_begin_value(w), '"');
    text_add(&w->out, key);
    text_add(&w->out, w->levels[w->depth - 1].layout >= JSON_LAYOUT_SPACED ? "\": " : "\":");
    w->is_after_key = true;
}

/* Adds the first character of `rest`, escaped if need be, and returns its length. */
static size_t add_character(json_writer *w, span rest) {
    static const char escaped[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    uint32_t c;
    size_t size = utf8_next(rest, &c);
    const char *found = c < 0x80 ? strchr(escaped, (int)c) : NULL;
    if (found)
        text_printf(&w->out, "\\%c", letters[found - escaped]);
    else if (c < 0x20)
        text_printf(&w->out, "\\u%04X", c);
    else if (c == '<' && w->is_in_html)
        text_add(&w->out, "\\u003c");
    else if (c == UNICODE_INVALID)
        text_printf(&w->out, "\\\\x%02x", rest.data[0]);
    else
        text_append(&w->out, rest.data, size);
    return size;
}

void json_write_string(json_writer *w, const char *string) {
    text_add(json_begin_value(w), string ? "\"" : "null");
    if (!string)
        return;
    while (*string) {
        /* Each round takes the text up to the next printable character that needs an escape. */
        size_t plain = strcspn(string, w->is_in_html ? "\"\\<" : "\"\\");
        span run = {(const uint8_t *)string, plain};
        while (run.size) {
            size_t size = printable_prefix(run);
            text_append(&w->out, run.data, size);
            run = span_from(run, size ? size : add_character(w, run));
        }
        string += plain;
        if (*string)
            string += add_character(w, (span){(const uint8_t *)string, 1});
    }
    text_add_char(&w->out, '"');
}

void json_write_integer(json_writer *w, int64_t value) {
    text *out = json_begin_value(w);
    if (value < 0)
        text_add_char(out, '-');
    text_add_number(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void json_member_string(json_writer *w, const char *key, const char *string) {
    json_write_key(w, key);
    json_write_string(w, string);
}

void json_member_integer(json_writer *w, const char *key, int64_t value) {
    json_write_key(w, key);
    json_write_integer(w, value);
}

void json_write_part(json_writer *w, json_writer *part) {
    json_end(part);
    text_append(json_begin_value(w), part->out.data, part->out.size);
    w->out.failed |= part->out.failed;
    text_free(&part->out);
}
