/* -res-usage: the cubin's common memory, then each function's registers and memory.
 *
 * The figures are cuobjdump's, not the driver's: shared memory includes the reserve, and a function
 * that is no kernel has no stack. */
#include "commands/cuobjdump/dump.h"
#include "cubin/relocations.h"

#include <ctype.h>
#include <inttypes.h>

#define CONSTANT_PREFIX ".nv.constant"
#define FIRST_HANDLE_TYPE 10 /* symbols of textures, samplers and surfaces */

enum { TEXTURES, SAMPLERS, SURFACES, HANDLE_KINDS };

/* For each section of code. */
typedef struct {
    text constants;
    uint32_t stack;
    size_t handles[HANDLE_KINDS];
} usage;

static void add_constant(text *out, const elf_section *section) {
    const char *bank = section->name + strlen(CONSTANT_PREFIX);
    text_printf(out, " CONSTANT[%lu]:%" PRIu64, strtoul(bank, NULL, 10), section->header.sh_size);
}

static void read_stacks(const cubin *c, span records, usage *usages) {
    attribute record;
    for (cursor at = cursor_at(records, 0); attribute_next(&at, &record);) {
        uint64_t symbol = span_le(record.data, 0, 4);
        if (record.id == ATTRIBUTE_MIN_STACK_SIZE && symbol < c->symbol_count)
            usages[c->symbols[symbol].section].stack = (uint32_t)span_le(record.data, 4, 4);
    }
}

/* A kernel's bound textures are the symbols that are relocated into its constant bank 0. */
static void count_handles(const cubin *c, const elf_section *relocations, usage *usages) {
    size_t bank = relocations->header.sh_info;
    if (bank >= c->elf.section_count ||
        c->elf.sections[bank].header.sh_info >= c->elf.section_count)
        return;
    usage *owner = &usages[c->elf.sections[bank].header.sh_info];
    cubin_relocation entry;
    for (size_t i = 0; cubin_relocation_at(c, relocations, i, &entry); i++) {
        unsigned type = entry.symbol ? entry.symbol->type : 0;
        if (type >= FIRST_HANDLE_TYPE && type < FIRST_HANDLE_TYPE + HANDLE_KINDS)
            owner->handles[type - FIRST_HANDLE_TYPE]++;
    }
}

/* What belongs to no function goes to usages[0]. Returns the size of global memory. */
static uint64_t gather(const cubin *c, usage *usages) {
    uint64_t global = 0;
    for (size_t i = 0; i < c->elf.section_count; i++) {
        const elf_section *section = &c->elf.sections[i];
        size_t owner = section->header.sh_info;
        if (starts_with(section->name, ".nv.global"))
            global += section->header.sh_size;
        else if (strcmp(section->name, ".nv.info") == 0)
            read_stacks(c, section->bytes, usages);
        else if (starts_with(section->name, ".rel" CONSTANT_PREFIX "0."))
            count_handles(c, section, usages);
        else if (starts_with(section->name, CONSTANT_PREFIX) && owner < c->elf.section_count &&
                 isdigit((unsigned char)section->name[strlen(CONSTANT_PREFIX)]))
            add_constant(&usages[owner].constants, section);
    }
    return global;
}

static void print_function(text *out, const cubin *c, const cubin_function *function,
                           const usage *u) {
    int64_t in_header = c->elf.sections[function->section].header.sh_info >> 24;
    text_printf(out, " Function %s:\n  REG:%" PRId64 " STACK:", function->info.name,
                function->is_kernel ? function->info.registers : in_header);
    if (function->is_kernel && u->stack == STACK_UNKNOWN)
        text_add(out, "UNKNOWN");
    else
        text_printf(out, "%" PRIu32, function->is_kernel ? u->stack : 0);
    text_printf(out,
                " SHARED:%" PRIu64 " LOCAL:%" PRId64 "%s TEXTURE:%zu SURFACE:%zu SAMPLER:%zu\n",
                function->shared_section, function->info.local, text_string(&u->constants),
                u->handles[TEXTURES], u->handles[SURFACES], u->handles[SAMPLERS]);
}

fatbin_error *print_resources(dump *d, const chosen_cubin *chosen) {
    const cubin *c = &chosen->cubin;
    usage *usages = calloc(c->elf.section_count, sizeof *usages);
    if (!usages)
        return error_no_memory();
    uint64_t global = gather(c, usages);
    text_printf(&d->out, "\nResource usage:\n Common:\n  GLOBAL:%" PRIu64 "%s\n", global,
                text_string(&usages[0].constants));
    for (size_t i = 0; i < chosen->functions.count; i++) {
        const cubin_function *function = chosen->functions.items[i];
        print_function(&d->out, c, function, &usages[function->section]);
    }
    for (size_t i = 0; i < c->elf.section_count; i++) {
        d->out.failed |= usages[i].constants.failed;
        text_free(&usages[i].constants);
    }
    free(usages);
    return NULL;
}
