/* Writes JSON as it is produced, and supplies the commas, line ends and indents.
 *
 *     json_writer w = {0};
 *     json_begin_object(&w, JSON_LAYOUT_SPACED);
 *     json_member_string(&w, "name", "saxpy");
 *     json_end(&w);
 *
 * The text gathers in `out`, which the caller may print and clear at any point, and must free.
 * Running out of memory is recorded in `out.failed`. */
#ifndef FATBIN_BASE_JSON_WRITER_H
#define FATBIN_BASE_JSON_WRITER_H

#include "base/text.h"

#define JSON_WRITER_MAX_DEPTH 8

/* What separates the items of an object or an array. */
typedef enum {
    JSON_LAYOUT_TIGHT,    /* a comma */
    JSON_LAYOUT_LINES,    /* a comma and a line end */
    JSON_LAYOUT_SPACED,   /* a comma and a space; a space follows each colon too */
    JSON_LAYOUT_INDENTED, /* as SPACED, but each item has an indented line */
} json_layout;

/* Zero is a new writer. */
typedef struct {
    text out;
    bool is_in_html; /* escapes "<", so that no string can end the script element that holds it */
    bool is_after_key;
    size_t depth;
    struct json_level {
        json_layout layout;
        char closer;
        bool has_items;
    } levels[JSON_WRITER_MAX_DEPTH];
} json_writer;

void json_begin_object(json_writer *w, json_layout layout);
void json_begin_array(json_writer *w, json_layout layout);
/* Closes the innermost object or array. */
void json_end(json_writer *w);

/* The key is written as it is, so it must need no escapes. */
void json_write_key(json_writer *w, const char *key);
/* Writes null for NULL. A byte that is not valid UTF-8 is written as the four characters \xNN. */
void json_write_string(json_writer *w, const char *string);
void json_write_integer(json_writer *w, int64_t value);
/* Each writes a key and then its value. */
void json_member_string(json_writer *w, const char *key, const char *string);
void json_member_integer(json_writer *w, const char *key, int64_t value);
/* Starts a value that the caller spells itself, and returns the text to add it to. */
text *json_begin_value(json_writer *w);
/* Closes the one object or array that `part` has open, writes it as a value, and frees `part`. */
void json_write_part(json_writer *w, json_writer *part);

#endif
