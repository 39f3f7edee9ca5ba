#include "size/parts.h"

#include "base/demangle.h"
#include "base/map.h"
#include "cubin/cubin.h"
#include "cubin/header.h"
#include "ptx/tree.h"

#include <ctype.h>

static const struct {
    const char *name, *label;
} part_words[PART_COUNT] = {
#define AS_WORDS(id, name, label) [PART_##id] = {name, label},
    SIZE_PARTS(AS_WORDS)
#undef AS_WORDS
};

const char *part_name(size_part part) {
    return part_words[part].name;
}

const char *part_label(size_part part) {
    return part_words[part].label;
}

static bool add_kernel(image_parts *parts, const char *name, uint64_t bytes, uint64_t code_hash) {
    const char *copy = arena_strdup(&parts->arena, name);
    const char *demangled = copy ? demangle(&parts->arena, copy) : NULL;
    return demangled &&
           array_push(&parts->kernels, (kernel_share){copy, demangled, bytes, code_hash});
}

/* Cubins */

#define NOT_A_KERNEL SIZE_MAX
#define MAX_PREFIX_DOTS 6 /* ".nv.merc.nv.info.NAME" has five */

/* A function's sections end in its name. `owners` gives a kernel's index, or NOT_A_KERNEL. */
static const map_entry *section_owner(const map *owners, const char *name) {
    const char *dot = name;
    for (unsigned i = 0; i < MAX_PREFIX_DOTS && *dot && (dot = strchr(dot + 1, '.')); i++) {
        const map_entry *owner = map_find(owners, dot + 1, strlen(dot + 1));
        if (owner)
            return owner;
    }
    return NULL;
}

static size_part unowned_part(const char *name) {
    /* Every cubin has a small .debug_frame, which no flag removes. */
    if (strstr(name, "debug_") && !strstr(name, "debug_frame"))
        return PART_DEBUG;
    if (strstr(name, ".nv.global") || strstr(name, ".nv.constant"))
        return PART_VARIABLES;
    return PART_METADATA;
}

static int compare_places(const void *a, const void *b) {
    const elf_section *x = *(const elf_section *const *)a, *y = *(const elf_section *const *)b;
    if (x->header.sh_offset != y->header.sh_offset)
        return x->header.sh_offset < y->header.sh_offset ? -1 : 1;
    return (x > y) - (x < y);
}

/* Nothing else reads the Mercury form of the code, but it takes room like the rest. */
static bool is_on_disk(const elf_section *section) {
    bool is_mercury =
        starts_with(section->name, ".nv.merc.") && !strstr(section->name, ".nv.shared.");
    return cubin_section_is_stored(section) || is_mercury;
}

/* From sm_100 some sections share their bytes, which count for the first of them. */
static bool share_sections(const cubin *c, const map *owners, image_parts *parts) {
    ARRAY(const elf_section *) sections = {0};
    if (!array_reserve(&sections, c->elf.section_count))
        return false;
    for (size_t i = 0; i < c->elf.section_count; i++)
        if (c->elf.sections[i].bytes.size && is_on_disk(&c->elf.sections[i]))
            sections.items[sections.count++] = &c->elf.sections[i];
    array_sort(&sections, compare_places);

    uint64_t counted_to = 0;
    for (size_t i = 0; i < sections.count; i++) {
        const elf_section *section = sections.items[i];
        uint64_t start = max_u64(section->header.sh_offset, counted_to);
        counted_to = max_u64(start, section->header.sh_offset + section->bytes.size);
        const map_entry *owner = section_owner(owners, section->name);
        if (owner && owner->number != NOT_A_KERNEL)
            parts->kernels.items[owner->number].bytes += counted_to - start;
        else
            parts->rest[owner ? PART_FUNCTIONS : unowned_part(section->name)] += counted_to - start;
    }
    array_free(&sections);
    return true;
}

static fatbin_error *read_cubin(span bytes, image_parts *parts) {
    cubin c;
    fatbin_error *error = cubin_open(bytes, &c);
    if (error)
        return error;
    map owners = {0};
    bool ok = true;
    for (size_t i = 0; i < c.function_count && ok; i++) {
        const cubin_function *function = &c.functions[i];
        const char *name = function->info.name;
        map_entry *owner = map_insert(&owners, name, strlen(name), NULL);
        if (owner)
            owner->number = function->is_kernel ? parts->kernels.count : NOT_A_KERNEL;
        ok = owner &&
             (!function->is_kernel ||
              add_kernel(parts, name, 0, hash_bytes(function->code.data, function->code.size)));
    }
    ok = ok && share_sections(&c, &owners, parts);
    map_free(&owners);
    cubin_close(&c);
    return ok ? NULL : error_no_memory();
}

/* PTX */

/* Names that the compiler numbers through a whole file, so that they differ between two copies. */
static bool ends_in_numbered_name(const text *code) {
    static const char *const stems[] = {"BB", "__local_depot", "callseq ", "$L__tmp"};
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        size_t size = strlen(stems[i]);
        if (code->size >= size && code->data[code->size - 1] == stems[i][size - 1] &&
            memcmp(code->data + code->size - size, stems[i], size) == 0)
            return true;
    }
    return false;
}

static uint64_t hash_ptx(span source, text *scratch) {
    const uint8_t *entry =
        source.size ? memmem(source.data, source.size, ".entry", strlen(".entry")) : NULL;
    source = span_from(source, entry ? (size_t)(entry - source.data) : 0); /* past any comments */
    text_clear(scratch);
    if (!text_reserve(scratch, source.size))
        return hash_bytes(source.data, source.size);
    for (size_t i = 0; i < source.size; i++)
        if (!isdigit(source.data[i]) || !ends_in_numbered_name(scratch))
            scratch->data[scratch->size++] = (char)source.data[i];
    return hash_bytes(scratch->data, scratch->size);
}

static fatbin_error *read_ptx(span bytes, image_parts *parts) {
    ptx_module *module;
    fatbin_error *error = ptx_parse(bytes.data, bytes.size, PTX_PARSE_OUTLINE, &module);
    if (error)
        return error;
    text scratch = {0};
    for (size_t i = 0; i < module->function_count && !error; i++) {
        const ptx_function *function = module->functions[i];
        if (function->body == BODY_NONE)
            continue;
        span source =
            span_slice(bytes, function->text_start, function->text_end - function->text_start);
        if (!function->is_kernel)
            parts->rest[PART_FUNCTIONS] += source.size;
        else if (!add_kernel(parts, function->name, source.size, hash_ptx(source, &scratch)))
            error = error_no_memory();
    }
    text_free(&scratch);
    ptx_module_free(module);
    return error;
}

fatbin_error *image_parts_read(fatbin_kind kind, span bytes, image_parts *out) {
    *out = (image_parts){0};
    fatbin_error *error = kind == FATBIN_CUBIN ? read_cubin(bytes, out) : read_ptx(bytes, out);
    if (error)
        return error;
    uint64_t counted = 0;
    for (size_t i = 0; i < out->kernels.count; i++)
        counted += out->kernels.items[i].bytes;
    for (size_part part = 0; part < PART_COUNT; part++)
        counted += out->rest[part];
    out->rest[PART_METADATA] += bytes.size - counted;
    return NULL;
}

void image_parts_free(image_parts *parts) {
    array_free(&parts->kernels);
    arena_free(&parts->arena);
    *parts = (image_parts){0};
}
