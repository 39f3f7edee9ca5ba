/* Escapes text from files and users, so that it cannot act as control codes or markup. All of these
 * give valid UTF-8, and write control characters and invalid bytes as \xNN. */
#ifndef FATINSPECT_OUTPUT_ESCAPE_H
#define FATINSPECT_OUTPUT_ESCAPE_H

#include "base/text.h"

/* Escapes text for one line of a terminal. */
void escape_line(text *out, const char *string);
/* Like escape_line(), but keeps line ends and tabs. */
void escape_lines(text *out, span bytes);
/* Escapes text for XML and HTML, as content or in quotes. Line ends are kept. */
void escape_xml(text *out, const char *string);
/* Escapes text for Markdown prose, or a table's cell. */
void escape_markdown(text *out, const char *string);
/* Adds text as Markdown code in a table's cell, with its backticks. */
void escape_markdown_code(text *out, const char *string);

/* Returns the columns that escaped text takes on a terminal. */
size_t display_width(span bytes);

#endif
