/* The man page and the shell completions, from the same tables as --help. */
#include "cli/cli.h"

/* Prints the text with each of the `special` characters as `spell` has it. */
static void print_with(FILE *stream, const char *string, const char *special,
                       void (*spell)(FILE *, char)) {
    for (const char *c = string; *c; c++) {
        if (strchr(special, *c))
            spell(stream, *c);
        else
            fputc(*c, stream);
    }
}

static void spell_roff(FILE *stream, char c) {
    if (c == '\n')
        fputs("\n\\&", stream); /* so that no line is taken for a request */
    else if (c == '\\')
        fputs("\\e", stream);
    else if (c == '-')
        fputs("\\-", stream);
    else
        fputs(c == '`' ? "\\(ga" : "\\(aq", stream);
}

static void print_roff(FILE *stream, const char *request, const char *string) {
    fprintf(stream, "%s\n\\&", request);
    print_with(stream, string, "\n\\-`'", spell_roff);
    fputc('\n', stream);
}

static void print_man_option(const option *o, FILE *stream) {
    char name[128];
    int at = o->letter ? snprintf(name, sizeof name, "-%c, ", o->letter) : 0;
    snprintf(name + at, sizeof name - (size_t)at, "--%s %s", o->name, o->value ? o->value : "");
    print_roff(stream, ".TP\n.B", name);
    print_roff(stream, ".br", o->help);
}

static void print_man_command(const command *c, FILE *stream) {
    fprintf(stream, ".SS %s\n", c->name);
    print_roff(stream, ".PP", c->question);
    fputs(".PP\n", stream);
    for (const char *form = c->usage; *form;) {
        char line[256];
        size_t size = strcspn(form, "\n");
        snprintf(line, sizeof line, "fatinspect %s %.*s", c->name, (int)size, form);
        print_roff(stream, ".br\n.B", line);
        form += size + (form[size] == '\n');
    }
    for (const char *rest = c->help; rest && *rest; rest += strspn(rest, "\n")) {
        const char *end = strstr(rest, "\n\n");
        char *paragraph = strndup(rest, end ? (size_t)(end - rest) : strlen(rest));
        if (!paragraph)
            break;
        print_roff(stream, strchr(paragraph, '\n') ? ".PP\n.nf" : ".PP", paragraph);
        fputs(".fi\n", stream);
        rest += strlen(paragraph);
        free(paragraph);
    }
    const option *options[MAX_OPTIONS];
    size_t count = command_options(c, options);
    for (size_t i = 0; i < count; i++)
        print_man_option(options[i], stream);
    if (c->examples) {
        print_roff(stream, ".PP\nExamples:\n.RS\n.nf", c->examples);
        fputs(".fi\n.RE\n", stream);
    }
}

void print_man_page(const command *const *commands, size_t count, FILE *stream) {
    fprintf(
        stream,
        ".TH FATINSPECT 1 \"\" \"fatinspect %s\"\n.nh\n.ad l\n"
        ".SH NAME\nfatinspect \\- inspect, judge and run CUDA binaries, with no GPU and no CUDA "
        "toolkit\n"
        ".SH SYNOPSIS\n.B fatinspect\nFILE...\n.br\n.B fatinspect\nCOMMAND [OPTION]... FILE...\n",
        fatbin_version());
    print_roff(stream, ".SH DESCRIPTION", ABOUT_FILES);
    fputs(".SH COMMANDS\n", stream);
    for (size_t i = 0; i < count; i++)
        print_man_command(commands[i], stream);
    print_roff(stream, ".SH EXIT STATUS", ABOUT_EXIT_CODES);
}

static void print_option_names(const command *c, FILE *stream) {
    const option *options[MAX_OPTIONS];
    size_t count = command_options(c, options);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%s--%s", i ? " " : "", options[i]->name);
}

void print_bash_completion(const command *const *commands, size_t count, FILE *stream) {
    fputs("_fatinspect() {\n"
          "    local word=${COMP_WORDS[COMP_CWORD]} words=\n"
          "    if [[ ${COMP_WORDS[COMP_CWORD - 1]} == --format ]]; then\n"
          "        words='text json csv markdown junit'\n"
          "    elif [[ $word == -* ]]; then\n"
          "        case ${COMP_WORDS[1]} in\n",
          stream);
    for (size_t i = count; i--;) { /* the first command is the default, so it comes last */
        fprintf(stream, "        %s) words='", i ? commands[i]->name : "*");
        print_option_names(commands[i], stream);
        fputs("' ;;\n", stream);
    }
    fputs("        esac\n    elif ((COMP_CWORD == 1)); then\n        words='help", stream);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, " %s", commands[i]->name);
    fputs("'\n    fi\n"
          "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
          "}\ncomplete -o default -F _fatinspect fatinspect\n",
          stream);
}

static void spell_zsh(FILE *stream, char c) {
    fprintf(stream, c == '\'' ? "'\\%c'" : "\\%c", c);
}

void print_zsh_completion(const command *const *commands, size_t count, FILE *stream) {
    fputs("#compdef fatinspect\n\nif ((CURRENT == 2)); then\n    local -a names=(\n", stream);
    for (size_t i = 0; i < count; i++) {
        fprintf(stream, "        '%s:", commands[i]->name);
        print_with(stream, commands[i]->question, "'", spell_zsh);
        fputs("'\n", stream);
    }
    fputs("    )\n    _describe command names\n    _files\n    return\nfi\n\ncase $words[2] in\n",
          stream);
    for (size_t i = count; i--;) {
        const option *options[MAX_OPTIONS];
        size_t option_count = command_options(commands[i], options);
        fprintf(stream, "%s) _arguments", i ? commands[i]->name : "*");
        for (size_t j = 0; j < option_count; j++) {
            fprintf(stream, " \\\n    '*--%s[", options[j]->name);
            print_with(stream, options[j]->help, "'[]:\\", spell_zsh);
            fputs(options[j]->value ? "]:value:_files'" : "]'", stream);
        }
        fputs(" \\\n    '*:file:_files' ;;\n", stream);
    }
    fputs("esac\n", stream);
}

static void spell_fish(FILE *stream, char c) {
    fprintf(stream, "\\%c", c);
}

static void end_fish_line(const char *description, FILE *stream) {
    fputs(" -d '", stream);
    print_with(stream, description, "'\\", spell_fish);
    fputs("'\n", stream);
}

void print_fish_completion(const command *const *commands, size_t count, FILE *stream) {
    for (size_t i = 0; i < count; i++) {
        const command *c = commands[i];
        fprintf(stream, "complete -c fatinspect -n __fish_use_subcommand -a %s", c->name);
        end_fish_line(c->question, stream);
        const option *options[MAX_OPTIONS];
        size_t option_count = command_options(c, options);
        for (size_t j = 0; j < option_count; j++) {
            fprintf(stream, "complete -c fatinspect -n '__fish_seen_subcommand_from %s' -l %s%s",
                    c->name, options[j]->name, options[j]->value ? " -r" : "");
            end_fish_line(options[j]->help, stream);
        }
    }
}
