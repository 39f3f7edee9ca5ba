/* -lelf, -lptx and -ltext, which list cubins, PTX and functions' code under made-up file names, and
 * -xelf, -xptx and -xtext, which save them under those names in the current folder. */
#include "cli/destination.h"
#include "commands/cuobjdump/dump.h"

#define MAX_FILE_NAME 255
#define KEPT_OF_LONG_NAME 8

static const struct {
    cuobjdump_flag list, extract;
    const char *listed, *extracted; /* the start of a line */
    const char *noun;               /* for the message when there is none; NULL for no message */
} kinds[ITEM_KINDS] = {
    [ITEM_ELF] = {FLAG_L_ELF, FLAG_X_ELF, "ELF file", "Extracting ELF file", "ELF"},
    [ITEM_PTX] = {FLAG_L_PTX, FLAG_X_PTX, "PTX file", "Extracting PTX file and ptxas options",
                  "PTX"},
    [ITEM_TEXT] = {FLAG_L_TEXT, FLAG_X_TEXT, "SASS text section", "Extracting SASS text section"},
};

static bool extracts(const request *r) {
    return r->given[FLAG_X_ELF] || r->given[FLAG_X_PTX] || r->given[FLAG_X_TEXT];
}

/* Returns whether items of that kind are wanted. An option that extracts overrides those that list,
 * and one for cubins overrides the one for their code. */
static bool wants(const request *r, item_kind kind) {
    bool extracting = extracts(r);
    if (kind == ITEM_TEXT && r->given[extracting ? FLAG_X_ELF : FLAG_L_ELF])
        return false;
    return r->given[extracting ? kinds[kind].extract : kinds[kind].list];
}

bool lists_items(const request *r) {
    return wants(r, ITEM_ELF) || wants(r, ITEM_PTX) || wants(r, ITEM_TEXT);
}

bool items_need_bytes(const request *r, const fatbin_image *image) {
    if (image->target.kind == FATBIN_CUBIN)
        return wants(r, ITEM_TEXT) || r->given[FLAG_X_ELF];
    return image->target.kind == FATBIN_PTX && r->given[FLAG_X_PTX];
}

/* Adds the name without its folder and its last extension. */
static void add_stem(text *out, const char *path, size_t length) {
    const char *slash = memrchr(path, '/', length);
    const char *base = slash ? slash + 1 : path;
    const char *dot = memrchr(base, '.', (size_t)(path + length - base));
    text_append(out, base, (size_t)((dot ? dot : path + length) - base));
}

/* The linker's identifier is a list of source files: "a.cu b.cu " gives "a-b". */
static void add_identifier(text *out, const char *identifier) {
    for (const char *word = identifier; *(word += strspn(word, " ")); word += strcspn(word, " ")) {
        text_separate(out, "-");
        add_stem(out, word, strcspn(word, " "));
    }
}

static bool is_asked_for(const word_list *parts, const char *name) {
    for (size_t i = 0; i < parts->count; i++)
        if (strcmp(parts->items[i], "all") == 0 || strstr(name, parts->items[i]))
            return true;
    return false;
}

static fatbin_error *save(char *name, span bytes) {
    /* A function's name may hold anything. */
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
    destination file;
    fatbin_error *error = destination_create(name, true, &file);
    if (error)
        return error;
    if (bytes.size)
        fwrite(bytes.data, 1, bytes.size, file.stream);
    return destination_commit(&file);
}

static void add_ptxas_options(text *out, const fatbin_image *image) {
    text_printf(out, " -arch=%s", entry_target(image).text);
    if (entry_options(image))
        text_printf(out, " %s", entry_options(image));
}

/* Lists or extracts one item, and frees `name`. */
static fatbin_error *add_item(dump *d, item_kind kind, const fatbin_image *image, text *name,
                              span bytes) {
    size_t number = ++d->item_counts[kind];
    bool extracting = extracts(&d->request);
    fatbin_error *error = name->failed ? error_no_memory() : NULL;
    if (!error &&
        (!extracting || is_asked_for(&d->request.values[kinds[kind].extract], name->data))) {
        text_printf(&d->out, kind == ITEM_TEXT ? "%s %zu : %s" : "%s %4zu: %s",
                    extracting ? kinds[kind].extracted : kinds[kind].listed, number, name->data);
        if (extracting && kind == ITEM_PTX)
            add_ptxas_options(&d->out, image);
        text_add_char(&d->out, '\n');
        error = extracting ? save(name->data, bytes) : NULL;
    }
    text_free(name);
    return error;
}

static fatbin_error *list_image(dump *d, item_kind kind, const fatbin_image *image, span bytes) {
    text name = {0};
    if (image->identifier)
        add_identifier(&name, image->identifier);
    else
        add_stem(&name, d->path, strlen(d->path));
    if (!image->identifier && !image->module->bare)
        text_printf(&name, ".%zu", d->item_counts[kind] + 1);
    if (kind == ITEM_ELF)
        text_printf(&name, ".%s.cubin", cubin_target(image->target).text);
    else
        text_printf(&name, ".%s.ptx", entry_target(image).text);
    return add_item(d, kind, image, &name, bytes);
}

/* A name that might be too long for a file keeps the start of each part, and gains its number. */
static void name_function(text *out, const dump *d, const fatbin_image *image,
                          const char *function) {
    const char *source = image->identifier     ? image->identifier
                         : image->module->bare ? d->path
                                               : "x";
    char ending[48], start[KEPT_OF_LONG_NAME + 1];
    snprintf(ending, sizeof ending, ".%s.elf.bin", cubin_target(image->target).text);
    bool too_long =
        strlen(source) + strlen("-") + strlen(function) + strlen(ending) > MAX_FILE_NAME;
    if (too_long) {
        snprintf(start, sizeof start, "%.*s", KEPT_OF_LONG_NAME, source);
        source = start;
    }
    if (image->identifier)
        add_identifier(out, source);
    else
        add_stem(out, source, strlen(source));
    if (too_long)
        text_printf(out, "-%.*s-%zu%s", KEPT_OF_LONG_NAME, function, d->item_counts[ITEM_TEXT] + 1,
                    ending);
    else
        text_printf(out, "-%s%s", function, ending);
}

static fatbin_error *list_functions(dump *d, const fatbin_image *image, span bytes) {
    cubin c;
    fatbin_error *error = cubin_open(bytes, &c);
    if (error)
        return error;
    for (size_t i = 0; i < c.function_count && !error; i++) {
        text name = {0};
        name_function(&name, d, image, c.functions[i].info.name);
        error = add_item(d, ITEM_TEXT, image, &name, c.functions[i].code);
    }
    cubin_close(&c);
    return error;
}

fatbin_error *list_items(dump *d, const fatbin_image *image, span bytes) {
    const request *r = &d->request;
    if (image->opaque)
        return NULL;
    if (image->target.kind == FATBIN_PTX && wants(r, ITEM_PTX))
        return list_image(d, ITEM_PTX, image, bytes);
    if (image->target.kind != FATBIN_CUBIN)
        return NULL;
    if (wants(r, ITEM_ELF))
        return list_image(d, ITEM_ELF, image, bytes);
    return wants(r, ITEM_TEXT) ? list_functions(d, image, bytes) : NULL;
}

void note_missing_items(dump *d) {
    for (item_kind kind = 0; kind < ITEM_KINDS; kind++)
        if (kinds[kind].noun && wants(&d->request, kind) && !d->item_counts[kind])
            dump_message(d, "info",
                         "No %s file found to extract from '%s'. You may try with -all option.",
                         kinds[kind].noun, d->path);
}
