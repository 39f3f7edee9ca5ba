/* nvcc's syntax for -arch, -code and -gencode, and the few other options that bear on them. */
#include "compat/nvcc_line.h"

typedef enum {
    FLAG_ARCH,
    FLAG_CODE,
    FLAG_GENCODE,
    FLAG_RDC,
    FLAG_OPTIONS_FILE,
    FLAG_DEVICE_OPT,
    FLAG_PASSED_ON, /* its value is for another tool, and may look like one of nvcc's flags */
    FLAG_DEVICE_C,  /* from here on they take no value */
    FLAG_DEVICE_W,
    FLAG_LTO,
    FLAG_DEBUG,
    FLAG_CUBIN,
    FLAG_PTX,
} flag_meaning;

typedef struct {
    const char *short_name, *long_name;
    flag_meaning meaning;
} nvcc_flag;

static const nvcc_flag nvcc_flags[] = {
    {"-arch", "--gpu-architecture", FLAG_ARCH},
    {"-code", "--gpu-code", FLAG_CODE},
    {"-gencode", "--generate-code", FLAG_GENCODE},
    {"-rdc", "--relocatable-device-code", FLAG_RDC},
    {"-optf", "--options-file", FLAG_OPTIONS_FILE},
    {"-dopt", "--dopt", FLAG_DEVICE_OPT},
    {"-Xcompiler", "--compiler-options", FLAG_PASSED_ON},
    {"-Xlinker", "--linker-options", FLAG_PASSED_ON},
    {"-Xarchive", "--archive-options", FLAG_PASSED_ON},
    {"-Xptxas", "--ptxas-options", FLAG_PASSED_ON},
    {"-Xnvlink", "--nvlink-options", FLAG_PASSED_ON},
    {"-Xfatbin", "--fatbin-options", FLAG_PASSED_ON},
    {"-Xcudafe", "--cudafe-options", FLAG_PASSED_ON},
    {"-Xcicc", "--cicc-options", FLAG_PASSED_ON},
    {"-run-args", "--run-args", FLAG_PASSED_ON},
    {"-o", "--output-file", FLAG_PASSED_ON},
    {"-odir", "--output-directory", FLAG_PASSED_ON},
    {"-keep-dir", "--keep-dir", FLAG_PASSED_ON},
    {"-D", "--define-macro", FLAG_PASSED_ON},
    {"-I", "--include-path", FLAG_PASSED_ON},
    {"-L", "--library-path", FLAG_PASSED_ON},
    {"-dc", "--device-c", FLAG_DEVICE_C},
    {"-dw", "--device-w", FLAG_DEVICE_W},
    {"-dlto", "--dlink-time-opt", FLAG_LTO},
    {"-lto", "--link-time-opt", FLAG_LTO},
    {"-G", "--device-debug", FLAG_DEBUG},
    {"-cubin", "--cubin", FLAG_CUBIN},
    {"-ptx", "--ptx", FLAG_PTX},
};

typedef struct {
    nvcc_line *line;
    bool device_c, device_w, rdc_refused, optimised;
} line_parser;

#define REFUSED(...) error_new(FATBIN_ERR_SYNTAX, __VA_ARGS__)

static bool names_flag(const char *word, const char *name) {
    return starts_with(word, name) && (word[strlen(name)] == '=' || !word[strlen(name)]);
}

static const nvcc_flag *find_flag(const char *word) {
    for (size_t i = 0; i < COUNT_OF(nvcc_flags); i++)
        if (names_flag(word, nvcc_flags[i].short_name) || names_flag(word, nvcc_flags[i].long_name))
            return &nvcc_flags[i];
    return NULL;
}

static char *trim(char *string) {
    string += strspn(string, " \t");
    for (size_t end = strlen(string); end > 0 && strchr(" \t", string[end - 1]); end--)
        string[end - 1] = '\0';
    return string;
}

/* Cuts the next item off a list, in place. Commas separate items, but not inside double quotes or,
 * where `brackets` allows them, inside [ and ]. Those marks are dropped. */
static fatbin_error *cut_item(char **rest, bool brackets, char **item) {
    char *from = *rest;
    char *to = from;
    *item = from;
    bool quoted = false;
    bool bracketed = false;
    for (; *from && (*from != ',' || quoted || bracketed); from++) {
        if (*from == '"')
            quoted = !quoted;
        else if (brackets && !quoted && *from == (bracketed ? ']' : '['))
            bracketed = !bracketed;
        else
            *to++ = *from;
    }
    *rest = *from ? from + 1 : from;
    *to = '\0';
    *item = trim(*item);
    return quoted || bracketed ? REFUSED("a %s is never closed", quoted ? "\"" : "[") : NULL;
}

static fatbin_error *parse_code(nvcc_line *line, char *value) {
    while (*value) {
        char *code = NULL;
        fatbin_error *err = cut_item(&value, false, &code);
        if (err)
            return error_wrap(err, "-code");
        if (strpbrk(code, "[],"))
            return REFUSED("-code takes a bare list, as in -code=sm_80,sm_86: brackets and quotes "
                           "are for -gencode");
        if (*code && !array_push(&line->codes, code))
            return error_no_memory();
    }
    return NULL;
}

static fatbin_error *parse_keyword(char *item, char **arch, char **codes) {
    char *equals = strchr(item, '=');
    if (!equals && *codes)
        return REFUSED("'%s' is not arch=... or code=...; a list of codes needs brackets, as in "
                       "code=[sm_80,sm_86], since the shell removes plain quotes",
                       item);
    if (!equals)
        return REFUSED("'%s' is not arch=... or code=...", item);
    *equals = '\0';
    if (strcmp(item, "arch") != 0 && strcmp(item, "code") != 0)
        return REFUSED("its keywords are arch and code, not '%s'", item);
    char **value = item[0] == 'a' ? arch : codes;
    if (*value)
        return REFUSED("'%s' is given twice; repeat the whole -gencode instead", item);
    *value = equals + 1;
    return NULL;
}

static fatbin_error *parse_gencode(nvcc_line *line, char *value) {
    char *arch = NULL;
    char *codes = NULL;
    while (*value) {
        char *item = NULL;
        fatbin_error *err = cut_item(&value, true, &item);
        if (!err && *item)
            err = parse_keyword(item, &arch, &codes);
        if (err)
            return error_wrap(err, "-gencode");
    }
    if (!arch || !codes)
        return REFUSED("-gencode lacks its %s=; write -gencode arch=compute_80,code=sm_80, with no "
                       "quotes around it",
                       arch ? "code" : "arch");
    for (char *code = codes; code;) {
        char *comma = strchr(code, ',');
        if (comma)
            *comma++ = '\0';
        if (!array_push(&line->gencodes, (gencode){arch, code}))
            return error_no_memory();
        code = comma;
    }
    return NULL;
}

static fatbin_error *parse_rdc(line_parser *p, const char *value) {
    p->rdc_refused = strcmp(value, "false") == 0;
    p->line->relocatable = strcmp(value, "true") == 0;
    if (!p->rdc_refused && !p->line->relocatable)
        return REFUSED("-rdc takes true or false, not '%s'", value);
    return NULL;
}

static fatbin_error *apply_value(line_parser *p, flag_meaning meaning, char *value) {
    switch (meaning) {
    case FLAG_ARCH: p->line->arch = value; return NULL;
    case FLAG_CODE: return parse_code(p->line, value);
    case FLAG_GENCODE: return parse_gencode(p->line, value);
    case FLAG_RDC: return parse_rdc(p, value);
    case FLAG_DEVICE_OPT: p->optimised = true; return NULL;
    case FLAG_OPTIONS_FILE: p->line->options_file = value; return NULL;
    default: return NULL;
    }
}

static void apply_switch(line_parser *p, flag_meaning meaning) {
    switch (meaning) {
    case FLAG_DEVICE_C: p->device_c = true; break;
    case FLAG_DEVICE_W: p->device_w = true; break;
    case FLAG_LTO: p->line->link_time_opt = true; break;
    case FLAG_DEBUG: p->line->unoptimised = true; break;
    case FLAG_CUBIN: p->line->output = NVCC_CUBIN_ONLY; break;
    case FLAG_PTX: p->line->output = NVCC_PTX_ONLY; break;
    default: break;
    }
}

static bool is_target_word(const char *word) {
    static const char *const prefixes[] = {"sm_", "compute_", "lto_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (!starts_with(word, prefixes[i]))
            continue;
        const char *rest = word + strlen(prefixes[i]);
        return strspn(rest, "0123456789") > 0 && !strpbrk(rest, "./");
    }
    return starts_with(word, "arch=") || starts_with(word, "code=");
}

/* Other words are files and options that do not affect targets. Returns an error for one that is
 * clearly a mistyped target or option. */
static fatbin_error *check_other_word(const char *word) {
    if (is_target_word(word))
        return REFUSED("nvcc takes '%s' for a file name; a list of targets has commas and no "
                       "spaces, and follows -code or -gencode",
                       word);
    const char *name = word + strspn(word, "-");
    for (size_t i = 0; name != word && nvcc_flags[i].meaning <= FLAG_GENCODE; i++) {
        const char *short_name = nvcc_flags[i].short_name + 1;
        bool run_together =
            starts_with(name, short_name) && is_target_word(name + strlen(short_name));
        if (run_together || names_flag(name, short_name) ||
            names_flag(name, nvcc_flags[i].long_name + 2))
            return REFUSED("nvcc has no option '%s'; did you mean %s=... or %s=...?", word,
                           nvcc_flags[i].short_name, nvcc_flags[i].long_name);
    }
    return NULL;
}

static fatbin_error *parse_words(line_parser *p, const word_list *words) {
    fatbin_error *err = NULL;
    for (size_t i = 0; i < words->count && !err; i++) {
        char *word = words->items[i];
        const nvcc_flag *flag = find_flag(word);
        char *equals = strchr(word, '=');
        if (!flag)
            err = check_other_word(word);
        else if (flag->meaning >= FLAG_DEVICE_C)
            apply_switch(p, flag->meaning);
        else if (equals)
            err = apply_value(p, flag->meaning, equals + 1);
        else if (i + 1 < words->count)
            err = apply_value(p, flag->meaning, words->items[++i]);
        else
            err = REFUSED("%s lacks its value", word);
    }
    return err;
}

fatbin_error *nvcc_line_parse(const char *flags, nvcc_line *out) {
    *out = (nvcc_line){0};
    line_parser p = {.line = out};
    word_list words = {0};
    fatbin_error *err = words_split(flags, &out->arena, &words);
    if (!err)
        err = parse_words(&p, &words);
    array_free(&words);
    if (!err && p.device_c && p.rdc_refused)
        err = REFUSED("-dc makes relocatable code, so it conflicts with -rdc=false");
    out->relocatable |= p.device_c;
    out->unoptimised &= !p.optimised;
    if (!err && p.device_w && out->relocatable)
        err = REFUSED("-dw makes whole-program code, so it conflicts with -dc and -rdc=true");
    return err;
}

void nvcc_line_free(nvcc_line *line) {
    array_free(&line->codes);
    array_free(&line->gencodes);
    arena_free(&line->arena);
}
