/* The steps that main() takes around a command. */
#ifndef FATINSPECT_FRAME_FRAME_H
#define FATINSPECT_FRAME_FRAME_H

#include "frame/command.h"

#define MAX_OPTIONS 64

/* The command's own options, then the frame's that it takes. Returns their number. */
size_t command_options(const command *c, const option *out[MAX_OPTIONS]);
/* Fills `in` from the words after the command's name, which is argv[0]. False after wrong usage. */
bool parse_arguments(invocation *in, int argc, char **argv);

void print_overview(const command *const *commands, size_t count, FILE *stream);
void print_help(const command *c, FILE *stream);

/* Gives the document its `findings` table, as the last one. */
void finish_findings(invocation *in);

#endif
