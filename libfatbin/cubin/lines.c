/* Reads .debug_line through libdw.
 *
 * Every function starts at address 0, and only a relocation says which one a sequence of rows
 * belongs to. So libdw gets a copy of the cubin in which each relocated address carries the number
 * of its relocation in the upper half. libdw sorts rows by address, and this keeps them in the
 * file's order, on which the references between inlined rows depend. */
#include "cubin/lines.h"

#include "base/map.h"
#include "base/search.h"
#include "cubin/relocations.h"

#include <elfutils/libdw.h>

#define RELOCATION_64_BITS 2
#define MAX_INLINE_DEPTH 256

typedef struct {
    uint64_t place; /* in .debug_line */
    uint32_t offset;
    size_t section;
} sequence;

typedef struct {
    const cubin *cubin;
    ARRAY(sequence) sequences;
    map files; /* by path */
    cubin_lines *out;
} line_reader;

static int compare_places(const void *left, const void *right) {
    const sequence *a = left;
    const sequence *b = right;
    return (a->place > b->place) - (a->place < b->place);
}

static int compare_rows(const void *left, const void *right) {
    const cubin_line *a = left;
    const cubin_line *b = right;
    if (a->section != b->section)
        return a->section < b->section ? -1 : 1;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    if (!a->location != !b->location)
        return a->location ? 1 : -1; /* one run ends where the next starts */
    return (a->order > b->order) - (a->order < b->order);
}

static bool read_relocations(line_reader *r, span table, const char *name) {
    const elf_section *section = elf_file_section(&r->cubin->elf, name);
    cubin_relocation entry;
    for (size_t i = 0; section && cubin_relocation_at(r->cubin, section, i, &entry); i++) {
        if (entry.type != RELOCATION_64_BITS || !entry.symbol ||
            !span_holds(table, entry.offset, 8))
            continue;
        uint64_t addend =
            entry.has_addend ? (uint64_t)entry.addend : span_le(table, entry.offset, 8);
        sequence found = {entry.offset, (uint32_t)(entry.symbol->value + addend),
                          entry.symbol->section};
        if (!array_push(&r->sequences, found))
            return false;
    }
    return true;
}

static void number_sequences(line_reader *r, uint8_t *table) {
    array_sort(&r->sequences, compare_places);
    for (size_t i = 0; i < r->sequences.count; i++) {
        const sequence *s = &r->sequences.items[i];
        uint64_t address = (uint64_t)(i + 1) << 32 | s->offset;
        for (size_t byte = 0; byte < sizeof address; byte++)
            table[s->place + byte] = (uint8_t)(address >> (8 * byte));
    }
}

static const source_file *file_of(line_reader *r, Dwarf_Line *line) {
    const char *path = dwarf_linesrc(line, NULL, NULL);
    if (!path)
        path = "?";
    const map_entry *known = map_find(&r->files, path, strlen(path));
    if (known)
        return known->pointer;
    source_file *file = arena_alloc(&r->out->arena, 1, sizeof *file);
    char *copy = arena_strdup(&r->out->arena, path);
    map_entry *entry = file && copy ? map_insert(&r->files, copy, strlen(copy), NULL) : NULL;
    if (!entry)
        return NULL;
    *file = (source_file){(uint32_t)r->files.count, copy, source_is_toolkit_header(copy)};
    entry->pointer = file;
    return file;
}

static bool is_line_before(const void *lines, size_t index, const void *line) {
    return (uintptr_t)dwarf_onesrcline((Dwarf_Lines *)lines, index) < (uintptr_t)line;
}

/* Returns the index, within its sequence, of the row for the call that `line` was inlined at, or
 * SIZE_MAX if it was not inlined. libdw applies that index to the whole table, so we recover it by
 * searching for the row that libdw returns. */
static size_t context_of(Dwarf_Lines *lines, size_t count, Dwarf_Line *line) {
    const Dwarf_Line *context = dwarf_linecontext(lines, line);
    return context ? lower_bound(lines, count, context, is_line_before) : SIZE_MAX;
}

static bool is_too_deep(const source_location *location) {
    size_t depth = 0;
    for (; location && depth < MAX_INLINE_DEPTH; location = location->inlined_at)
        depth++;
    return location != NULL;
}

static bool read_table(line_reader *r, Dwarf_Lines *lines, size_t count) {
    source_location *locations = arena_alloc(&r->out->arena, count, sizeof *locations);
    if (!locations)
        return false;
    size_t first = 0; /* of this sequence */
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        Dwarf_Addr address = 0;
        int number = 0;
        bool ends = false;
        (void)dwarf_lineaddr(line, &address);
        (void)dwarf_lineno(line, &number);
        (void)dwarf_lineendsequence(line, &ends);
        locations[i] = (source_location){.file = file_of(r, line), .line = (uint32_t)number};
        if (!locations[i].file)
            return false;
        size_t context = context_of(lines, count, line);
        if (context < i - first && !is_too_deep(&locations[first + context]))
            locations[i].inlined_at = &locations[first + context];
        if (ends)
            first = i + 1;

        uint64_t numbered = address >> 32; /* 0 for a function that the linker dropped */
        if (!numbered || numbered > r->sequences.count)
            continue;
        cubin_line row = {r->sequences.items[numbered - 1].section, (uint32_t)address,
                          r->out->rows.count, ends ? NULL : &locations[i]};
        if (!array_push(&r->out->rows, row))
            return false;
    }
    return true;
}

static fatbin_error *damaged_table(void) {
    return error_new(FATBIN_ERR_DAMAGED, "cannot read the line table: %s", dwarf_errmsg(-1));
}

static fatbin_error *read_tables(line_reader *r, Dwarf *dwarf) {
    Dwarf_CU *unit = NULL;
    for (Dwarf_Off offset = 0, next = 0;; offset = next) {
        Dwarf_Lines *lines = NULL;
        size_t count = 0;
        int status = dwarf_next_lines(dwarf, offset, &next, &unit, NULL, NULL, &lines, &count);
        if (status > 0)
            return NULL;
        if (status < 0 || next <= offset)
            return damaged_table();
        if (!read_table(r, lines, count))
            return error_no_memory();
    }
}

static fatbin_error *read_copy(line_reader *r, span table) {
    span bytes = r->cubin->elf.bytes;
    uint8_t *copy = malloc(bytes.size);
    if (!copy)
        return error_no_memory();
    memcpy(copy, bytes.data, bytes.size);
    number_sequences(r, copy + (table.data - bytes.data));

    Elf *elf = elf_memory((char *)copy, bytes.size);
    Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    fatbin_error *error = dwarf ? read_tables(r, dwarf) : damaged_table();
    dwarf_end(dwarf);
    elf_end(elf);
    free(copy);
    return error;
}

fatbin_error *cubin_lines_read(const cubin *c, cubin_lines *out) {
    *out = (cubin_lines){0};
    const elf_section *table = elf_file_section(&c->elf, ".debug_line");
    if (!table || !table->bytes.size)
        return NULL;
    line_reader r = {.cubin = c, .out = out};
    fatbin_error *error = NULL;
    if (!read_relocations(&r, table->bytes, ".rel.debug_line") ||
        !read_relocations(&r, table->bytes, ".rela.debug_line"))
        error = error_no_memory();
    else if (r.sequences.count)
        error = read_copy(&r, table->bytes);
    array_free(&r.sequences);
    map_free(&r.files);
    if (error)
        cubin_lines_free(out);
    array_sort(&out->rows, compare_rows);
    return error;
}

void cubin_lines_free(cubin_lines *lines) {
    array_free(&lines->rows);
    arena_free(&lines->arena);
}

static bool starts_at_or_before(const void *rows, size_t index, const void *key) {
    const cubin_line *row = (const cubin_line *)rows + index, *place = key;
    return row->section < place->section ||
           (row->section == place->section && row->offset <= place->offset);
}

const source_location *cubin_line_at(const cubin_lines *lines, const cubin_function *function,
                                     uint64_t offset) {
    cubin_line place = {function->section, (uint32_t)min_u64(offset, UINT32_MAX)};
    size_t after = lower_bound(lines->rows.items, lines->rows.count, &place, starts_at_or_before);
    const cubin_line *last = after ? &lines->rows.items[after - 1] : NULL;
    return last && last->section == function->section ? last->location : NULL;
}
