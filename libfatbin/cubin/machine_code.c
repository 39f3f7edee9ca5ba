/* Answers the questions about a cubin's code that need only a few instructions to be decoded. */
#include "cubin/machine_code.h"

#include <stdatomic.h>

#include "base/search.h"

#define EXTENT_BITS 12

/* A stub is a few instructions, or a few dozen with a message; several times that with -G. */
#define MAX_STUB_INSTRUCTIONS 512

static int compare_helpers(const void *left, const void *right) {
    const code_helper *a = left;
    const code_helper *b = right;
    if (a->section != b->section)
        return a->section < b->section ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

fatbin_error *machine_code_open(const cubin *c, machine_code *out) {
    *out = (machine_code){.cubin = c, .extents = calloc(1, sizeof *out->extents)};
    if (!out->extents)
        return error_no_memory();
    out->decodable = sass_isa_of(c->target.number, &out->isa);
    for (size_t i = 0; i < c->symbol_count; i++) {
        const cubin_symbol *symbol = &c->symbols[i];
        if (symbol->type != STT_FUNC || !symbol->section || !symbol->value)
            continue;
        if (!array_push(&out->helpers,
                        (code_helper){symbol->section, symbol->value, symbol->name})) {
            machine_code_close(out);
            return error_no_memory();
        }
    }
    array_sort(&out->helpers, compare_helpers);
    return NULL;
}

void machine_code_close(machine_code *code) {
    array_free(&code->helpers);
    free((void *)code->extents);
    code->extents = NULL;
}

static bool is_in_earlier_section(const void *helpers, size_t index, const void *section) {
    return ((const code_helper *)helpers)[index].section < *(const size_t *)section;
}

static size_t helpers_before(const machine_code *code, size_t section) {
    return lower_bound(code->helpers.items, code->helpers.count, &section, is_in_earlier_section);
}

const code_helper *machine_code_helpers(const machine_code *code, const cubin_function *function,
                                        size_t *count) {
    size_t first = helpers_before(code, function->section);
    *count = helpers_before(code, function->section + 1) - first;
    return *count ? &code->helpers.items[first] : NULL;
}

bool machine_code_decode(const machine_code *code, const cubin_function *function, uint64_t offset,
                         sass_instruction *out) {
    return code->decodable && offset % SASS_WORD_BYTES == 0 &&
           span_holds(function->code, offset, SASS_WORD_BYTES) &&
           sass_decode(code->isa, sass_word_at(function->code.data + offset), offset, out);
}

static void extend_to(uint32_t ends[static SASS_FILE_B + 1], const sass_operand *operand) {
    for (size_t i = 0; operand->kind != SASS_OPERAND_PREDICATES && i < SASS_OPERAND_REGISTERS;
         i++) {
        sass_register run = operand->registers[i];
        if (run.count)
            ends[run.file] = (uint32_t)max_u64(ends[run.file], (uint64_t)run.number + run.count);
    }
}

static uint64_t measure_extents(const machine_code *code) {
    uint32_t ends[SASS_FILE_B + 1] = {[SASS_FILE_NONE] = 1}; /* so that the answer is never 0 */
    for (size_t i = 0; i < code->cubin->function_count; i++) {
        const cubin_function *function = &code->cubin->functions[i];
        for (uint64_t offset = 0; offset < function->code.size; offset += SASS_WORD_BYTES) {
            sass_instruction instruction;
            if (!machine_code_decode(code, function, offset, &instruction))
                continue;
            extend_to(ends, &instruction.guard);
            for (size_t j = 0; j < instruction.operand_count; j++)
                extend_to(ends, &instruction.operands[j]);
        }
    }
    uint64_t packed = 0;
    for (unsigned file = SASS_FILE_NONE; file < SASS_FILE_B; file++)
        packed |= (uint64_t)ends[file] << (EXTENT_BITS * file);
    return packed;
}

uint32_t machine_code_extent(const machine_code *code, sass_file file) {
    uint64_t packed = atomic_load(code->extents);
    if (!packed) {
        packed = measure_extents(code);
        atomic_store(code->extents, packed);
    }
    return (uint32_t)(packed >> (EXTENT_BITS * file)) & ((1U << EXTENT_BITS) - 1);
}

spill_bytes machine_code_spills(const machine_code *code, const cubin_function *function) {
    const spill_bytes unknown = {FATBIN_UNKNOWN, FATBIN_UNKNOWN};
    if (function->info.spill_instructions < 0)
        return unknown;
    size_t helper_count;
    const code_helper *helpers = machine_code_helpers(code, function, &helper_count);
    spill_bytes total = {0};
    for (int64_t i = 0; i < function->info.spill_instructions; i++) {
        uint32_t offset = function->spill_offsets[i];
        if (helper_count && offset >= helpers[0].offset)
            continue;
        sass_instruction instruction;
        if (!machine_code_decode(code, function, offset, &instruction))
            return unknown;
        if (instruction.op_class == SASS_CLASS_STORE)
            total.stores += instruction.access_bytes;
        else if (instruction.op_class == SASS_CLASS_LOAD)
            total.loads += instruction.access_bytes;
    }
    return total;
}

/* Which external functions a kernel calls: only vprintf, __assertfail too, or any others. */
typedef enum { CALLS_ANYTHING, CALLS_PRINTF, CALLS_ASSERT } callees;

static callees callees_of(const cubin *c, const cubin_function *function) {
    callees found = CALLS_ANYTHING;
    attribute record;
    for (cursor records = cursor_at(function->attributes, 0); attribute_next(&records, &record);) {
        cursor symbols = cursor_at(record.id == ATTRIBUTE_EXTERNS ? record.data : (span){0}, 0);
        while (cursor_left(&symbols)) {
            uint32_t index = cursor_u32(&symbols);
            const char *name = index < c->symbol_count ? c->symbols[index].name : "";
            if (strcmp(name, "__assertfail") == 0)
                found = CALLS_ASSERT;
            else if (strcmp(name, "vprintf") != 0)
                return CALLS_ANYTHING;
            else if (found != CALLS_ASSERT)
                found = CALLS_PRINTF;
        }
    }
    return found;
}

/* Returns whether the instruction changes something that outlasts the thread, or might. */
static bool does_work(const sass_instruction *instruction) {
    switch (instruction->op_class) {
    case SASS_CLASS_STORE: return instruction->space != SASS_SPACE_LOCAL;
    case SASS_CLASS_OTHER: return strcmp(instruction->mnemonic, "NOP") != 0;
    case SASS_CLASS_CONTROL:
        return instruction->flow == SASS_FLOW_CALL || instruction->flow == SASS_FLOW_INDIRECT ||
               strcmp(instruction->mnemonic, "NANOSLEEP") == 0;
    case SASS_CLASS_ATOMIC:
    case SASS_CLASS_COPY:
    case SASS_CLASS_TEXTURE:
    case SASS_CLASS_TENSOR: return true;
    default: return false;
    }
}

/* The paths through a kernel that has only forward branches. */
typedef struct {
    enum { REACHED_WITHOUT_CALL = 1, REACHED_AFTER_CALL = 2 } reached[MAX_STUB_INSTRUCTIONS + 1];
    callees callees;
    bool calls, traps, exits;
} stub_walk;

/* Propagates reachability past one instruction. Returns false if it shows that the kernel is not a
 * stub. */
static bool walk_instruction(stub_walk *walk, size_t at, const sass_instruction *instruction) {
    unsigned state = walk->reached[at];
    bool falls_through = instruction->flow == SASS_FLOW_NEXT || sass_is_conditional(instruction);
    uint64_t to = instruction->target / SASS_WORD_BYTES;
    switch (instruction->flow) {
    case SASS_FLOW_TRAP: walk->traps = true; break;
    case SASS_FLOW_RETURN:
    case SASS_FLOW_EXIT:
        /* A failed assertion does not come back, though the code after it may exit. */
        walk->exits |= walk->callees != CALLS_ASSERT || (state & REACHED_WITHOUT_CALL);
        break;
    case SASS_FLOW_CALL_EXTERNAL:
        if (walk->callees == CALLS_ANYTHING)
            return false;
        walk->calls = true;
        walk->traps |= walk->callees == CALLS_ASSERT;
        walk->reached[at + 1] |= REACHED_AFTER_CALL;
        break;
    case SASS_FLOW_BRANCH:
        if (to <= at || to > MAX_STUB_INSTRUCTIONS)
            return false;
        walk->reached[to] |= state;
        break;
    default: break;
    }
    if (falls_through)
        walk->reached[at + 1] |= state;
    return !does_work(instruction);
}

body_kind machine_code_body(const machine_code *code, const cubin_function *function) {
    if (function->code.size > (size_t)MAX_STUB_INSTRUCTIONS * SASS_WORD_BYTES)
        return BODY_WORKS;
    stub_walk walk = {.reached = {REACHED_WITHOUT_CALL},
                      .callees = callees_of(code->cubin, function)};
    for (size_t at = 0; at < function->code.size / SASS_WORD_BYTES; at++) {
        sass_instruction instruction;
        if (!walk.reached[at])
            continue;
        if (!machine_code_decode(code, function, at * SASS_WORD_BYTES, &instruction))
            return BODY_NONE;
        if (!walk_instruction(&walk, at, &instruction))
            return BODY_WORKS;
    }
    if (walk.traps)
        return walk.exits ? BODY_WORKS : BODY_TRAPS;
    return walk.calls ? BODY_WORKS : BODY_EMPTY;
}
