/* Lists a binary's kernels from as few images as will tell. */
#include "cli/catalogue.h"

#include "contents/contents.h"
#include "output/shorten.h"

enum { MOST_NAMES_SHOWN = 12 };

typedef struct {
    invocation *in;
    binary *binary;
    catalogue *catalogue;
    catalogue_scope scope;
    ARRAY(const load_unit *) unit_of_image;
    size_t visited;
    const load_unit *unit; /* whose names `seen` holds */
    map seen;
    bool failed;
} listing;

static const fatbin_image *newest_image(const fatbin_module *module, fatbin_kind kind) {
    const fatbin_image *newest = NULL;
    for (const fatbin_image *image = module->images; image < module->images + module->image_count;
         image++) {
        if (image->target.kind == kind && !image->opaque &&
            (!newest || target_compare(image->target, newest->target) > 0))
            newest = image;
    }
    return newest;
}

/* A module's images nearly always hold the same kernels. Where they do not, it is because the
 * newest has more, or because one GPU has kernels of its own. */
static bool choose_images(listing *l, image_list *images, const load_unit *unit,
                          const fatbin_module *module) {
    load_choice native = load_module(module, (platform){l->scope.gpu, .no_jit = true});
    const fatbin_image *chosen[] = {
        smallest_readable_image(module),
        newest_image(module, FATBIN_PTX),
        l->scope.gpu ? newest_image(module, FATBIN_CUBIN) : NULL,
        load_works(native) && !native.image->opaque ? native.image : NULL,
    };
    for (size_t i = 0; i < COUNT_OF(chosen); i++) {
        size_t first = 0;
        while (chosen[first] != chosen[i])
            first++;
        if (chosen[i] && first == i &&
            (!array_push(images, chosen[i]) || !array_push(&l->unit_of_image, unit)))
            return false;
    }
    return true;
}

static bool add_entry(listing *l, const fatbin_kernel *kernel) {
    catalogue *c = l->catalogue;
    if (map_find(&l->seen, kernel->name, strlen(kernel->name)))
        return true;
    catalogue_entry entry = {l->unit, arena_strdup(&c->arena, kernel->name),
                             arena_strdup(&c->arena, kernel->demangled)};
    return entry.name && entry.demangled && array_push(&c->entries, entry) &&
           map_insert(&l->seen, entry.name, strlen(entry.name), NULL);
}

static bool list_image(void *context, const fatbin_image *image, fatbin_kernels *contents,
                       fatbin_error *error) {
    (void)image;
    listing *l = context;
    const load_unit *unit = l->unit_of_image.items[l->visited++];
    if (unit != l->unit)
        map_free(&l->seen);
    l->unit = unit;
    if (error)
        binary_fail(l->in, l->binary, error);
    for (size_t i = 0; !error && i < contents->count && !l->failed; i++)
        l->failed = !add_entry(l, &contents->kernels[i]);
    fatbin_kernels_free(error ? NULL : contents);
    return !l->failed;
}

fatbin_error *catalogue_read_scope(invocation *in, binary *b, catalogue_scope scope,
                                   catalogue *out) {
    *out = (catalogue){0};
    fatbin_error *error = load_units(b->file, &out->units);
    listing l = {.in = in, .binary = b, .catalogue = out, .scope = scope};
    image_list images = {0};
    for (size_t u = 0; !error && u < out->units.count; u++) {
        const load_unit *unit = &out->units.items[u];
        if (scope.module >= 0 && unit->module->index != (size_t)scope.module)
            continue;
        l.failed |= !choose_images(&l, &images, unit, unit->module);
        for (size_t i = 0; i < unit->inputs.count; i++)
            l.failed |= !choose_images(&l, &images, unit, unit->inputs.items[i]);
    }
    if (!error && !l.failed)
        contents_each(&images, CONTENTS_DEMANGLED, in->threads, list_image, &l);
    array_free(&images);
    array_free(&l.unit_of_image);
    map_free(&l.seen);
    return l.failed ? error_no_memory() : error;
}

void catalogue_free(catalogue *c) {
    load_units_free(&c->units);
    array_free(&c->entries);
    arena_free(&c->arena);
}

static fatbin_error *ambiguous(const char *pattern, const catalogue_entries *matches) {
    text message = {0};
    arena names = {0};
    text_printf(&message, "'%s' matches %zu kernels; give one of these names:", pattern,
                matches->count);
    for (size_t i = 0; i < matches->count && i < MOST_NAMES_SHOWN; i++)
        text_printf(&message, "\n  %s  %s", matches->items[i].name,
                    shorten(&names, matches->items[i].demangled));
    if (matches->count > MOST_NAMES_SHOWN)
        text_printf(&message, "\n  and %zu more", matches->count - MOST_NAMES_SHOWN);
    fatbin_error *error = error_new(FATBIN_ERR_ARGUMENT, "%s", text_string(&message));
    text_free(&message);
    arena_free(&names);
    return error;
}

static bool collect(const catalogue *c, const char *pattern, int64_t module, bool is_exact,
                    catalogue_entries *out) {
    for (size_t i = 0; i < c->entries.count; i++) {
        const catalogue_entry *entry = &c->entries.items[i];
        bool matches = is_exact ? strcmp(entry->name, pattern) == 0
                                : kernel_name_matches(pattern, entry->name, entry->demangled);
        if (matches && (module < 0 || entry->unit->module->index == (size_t)module) &&
            !array_push(out, *entry))
            return false;
    }
    return true;
}

fatbin_error *catalogue_find(const catalogue *c, const char *pattern, int64_t module,
                             catalogue_entries *out) {
    *out = (catalogue_entries){0};
    if (!collect(c, pattern, module, true, out) ||
        (out->count == 0 && !collect(c, pattern, module, false, out)))
        return error_no_memory();
    for (size_t i = 1; i < out->count; i++) {
        if (strcmp(out->items[i].demangled, out->items[0].demangled) != 0)
            return ambiguous(pattern, out);
    }
    return NULL;
}
