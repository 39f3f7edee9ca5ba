/* Keeps users' text as text. All of these give valid UTF-8 with no control characters: a byte that
 * is neither comes out as \xNN. */
#ifndef FATINSPECT_OUTPUT_ESCAPE_H
#define FATINSPECT_OUTPUT_ESCAPE_H

#include "base/text.h"

/* For one line of a terminal. */
void escape_line(text *out, const char *string);
/* The same, but line ends and tabs pass. */
void escape_lines(text *out, span bytes);
/* For XML and HTML, as content or in quotes. Line ends are kept. */
void escape_xml(text *out, const char *string);
/* For Markdown prose, or a table's cell. */
void escape_markdown(text *out, const char *string);
/* As code in a table's cell, with its backticks. */
void escape_markdown_code(text *out, const char *string);

/* The columns that escaped text takes on a terminal. */
size_t display_width(span bytes);

#endif
