/* One line on standard error that shows long work moving. It appears on terminals only, and only
 * once the work has taken a moment. Call these from one thread at a time. */
#ifndef FATINSPECT_CLI_PROGRESS_H
#define FATINSPECT_CLI_PROGRESS_H

#include <stdbool.h>
#include <stddef.h>

/* Returns whether to show colour and progress: the descriptor is a terminal that is not dumb, and
 * NO_COLOR is unset. */
bool is_interactive_terminal(int descriptor);
/* Returns the terminal's width in columns, or 80 if it does not tell. */
size_t terminal_width(int descriptor);

/* `done` runs from 0 to 1. `member` may be NULL. Cheap enough to call for every block. */
void progress_show(const char *path, const char *member, double done);
/* Erases the line, if there is one. */
void progress_clear(void);

#endif
