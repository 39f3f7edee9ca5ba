/* --help, from the commands' own tables. */
#include "cli/cli.h"

#define PAGE_WIDTH 80
#define HELP_COLUMN 26

/* Prints words from `at` on, and wraps them to `indent`. A line end in the text is kept. */
static void print_wrapped(const char *words, size_t at, size_t indent, FILE *stream) {
    while (*words) {
        size_t blanks = strspn(words, " ");
        size_t size = blanks + strcspn(words + blanks, " \n");
        if (at > indent && at + size > PAGE_WIDTH) {
            fprintf(stream, "\n%*s", (int)indent, "");
            at = indent;
            words += blanks;
            size -= blanks;
        }
        fwrite(words, 1, size, stream);
        at += size;
        words += size;
        if (*words == '\n' && *++words) {
            fprintf(stream, "\n%*s", (int)indent, "");
            at = indent;
        }
    }
    fputc('\n', stream);
}

static void print_lines(const char *lines, const char *first_prefix, const char *prefix,
                        const char *name, FILE *stream) {
    for (const char *start = first_prefix; *lines; start = prefix) {
        size_t size = strcspn(lines, "\n");
        fprintf(stream, "%s%s%s%.*s\n", start, name, *name ? " " : "", (int)size, lines);
        lines += size + (lines[size] == '\n');
    }
}

static void print_option(const option *o, FILE *stream) {
    int at = o->letter ? fprintf(stream, "  -%c, --%s", o->letter, o->name)
                       : fprintf(stream, "  --%s", o->name);
    if (o->value)
        at += fprintf(stream, " %s", o->value);
    if (at + 2 > HELP_COLUMN) {
        fputc('\n', stream);
        at = 0;
    }
    fprintf(stream, "%*s", HELP_COLUMN - at, "");
    print_wrapped(o->help, HELP_COLUMN, HELP_COLUMN, stream);
}

void print_help(const command *c, FILE *stream) {
    fprintf(stream, "%s\n\n", c->question);
    print_lines(c->usage, "Usage: fatinspect ", "       fatinspect ", c->name, stream);
    if (c->help) {
        fputc('\n', stream);
        print_wrapped(c->help, 0, 0, stream);
    }
    const option *options[MAX_OPTIONS];
    size_t count = command_options(c, options);
    fputs("\nOptions:\n", stream);
    for (size_t i = 0; i < count; i++)
        print_option(options[i], stream);
    if (c->examples) {
        fputs("\nExamples:\n", stream);
        print_lines(c->examples, "  ", "  ", "", stream);
    }
}

void print_overview(const command *const *commands, size_t count, FILE *stream) {
    enum { QUESTION_COLUMN = 13 };
    fputs("Inspect, judge and run CUDA binaries, with no GPU and no CUDA toolkit.\n\n"
          "Usage: fatinspect FILE...            the summary\n"
          "       fatinspect COMMAND [OPTION]... FILE...\n\n"
          "Commands:\n",
          stream);
    for (size_t i = 0; i < count; i++) {
        fprintf(stream, "  %-*s", QUESTION_COLUMN - 2, commands[i]->name);
        print_wrapped(commands[i]->question, QUESTION_COLUMN, QUESTION_COLUMN, stream);
    }
    fputs("\n" ABOUT_FILES "\n\n" ABOUT_EXIT_CODES "\n\n"
          "`fatinspect COMMAND --help` explains a command, and `fatinspect --version` gives\n"
          "the release. `fatinspect help` with --man, --bash, --zsh or --fish prints the\n"
          "man page or a shell's completions.\n",
          stream);
}
