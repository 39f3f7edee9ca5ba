/* What the driver gives a kernel: printf, assert, malloc and free, and time. */
#include "emulator/ptx/lowering.h"

#include "emulator/core/launch.h"
#include "emulator/ops/printf.h"

#include <inttypes.h>

/* printf and assert */

static bool print(const emu_op *op, const emu_warp *warp) {
    ptxa_device *device = warp->block->launch->device;
    text line = {0};
    bool ok = true;
    for (uint32_t rest = warp->mask; ok && rest; rest &= rest - 1) {
        emu_thread thread = {op, warp, emu_first_lane(rest)};
        int32_t result;
        text_clear(&line);
        ok = emu_format(&thread, emu_get(warp, op->src[0], thread.lane),
                        emu_get(warp, op->src[1], thread.lane), &line, &result);
        emu_set(warp, op->dst[0], thread.lane, (uint32_t)result);
        text *output = emu_stream_text(&device->output);
        if (ok && output->size + line.size <= device->limits.output_bytes)
            text_append(output, text_string(&line), line.size);
        if (ok && (line.failed || output->failed))
            ok = emu_raise(op, warp, thread.lane, EMU_FAULT_OUT_OF_MEMORY, "no memory for printf");
    }
    text_free(&line);
    return ok;
}

enum { MESSAGE, FILE_NAME, LINE, FUNCTION };

/* One line as a GPU prints it. The condition is left in `condition`. */
static bool word_assertion(const emu_thread *thread, text *out, text *condition) {
    const emu_block *block = thread->warp->block;
    uint64_t arguments[FUNCTION + 1];
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        arguments[i] = emu_get(thread->warp, thread->op->src[i], thread->lane);
    uint32_t index[3];
    emu_unflatten(thread->warp->number * EMU_LANES + thread->lane, block->launch->view.block,
                  index);
    text_clear(condition);
    if (!emu_read_string(thread, arguments[MESSAGE], SIZE_MAX, condition) ||
        !emu_read_string(thread, arguments[FILE_NAME], SIZE_MAX, out))
        return false;
    text_printf(out, ":%u: ", (unsigned)arguments[LINE]);
    if (!emu_read_string(thread, arguments[FUNCTION], SIZE_MAX, out))
        return false;
    text_printf(out, ": block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
                block->view.index[0], block->view.index[1], block->view.index[2], index[0],
                index[1], index[2], text_string(condition));
    return true;
}

/* Every thread that is here prints, and then the first of them faults. */
static bool fail_assertion(const emu_op *op, const emu_active_warps *active) {
    text condition = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < active->count; i++) {
        emu_warp warp = emu_warp_at(active, i);
        for (uint32_t rest = warp.mask; ok && rest; rest &= rest - 1) {
            emu_thread thread = {op, &warp, emu_first_lane(rest)};
            ok = word_assertion(&thread, &active->block->assertions, &condition);
        }
    }
    emu_warp first = emu_warp_at(active, 0);
    if (ok)
        emu_raise(op, &first, emu_first_lane(first.mask), EMU_FAULT_ASSERTION,
                  "assertion `%s` failed", text_string(&condition));
    text_free(&condition);
    return false;
}

/* The heap */

static bool allocate(const emu_op *op, const emu_warp *warp) {
    for (uint32_t rest = warp->mask; rest; rest &= rest - 1) {
        unsigned lane = emu_first_lane(rest);
        emu_allocation_request request = {.kind = EMU_MEMORY_HEAP,
                                          .size = max_u64(emu_get(warp, op->src[0], lane), 1)};
        request.alignment = op->src_count > 1 ? emu_get(warp, op->src[1], lane) : 0;
        if (request.alignment & (request.alignment - 1))
            request.size = UINT64_MAX; /* which fails */
        emu_allocation *allocation = NULL;
        fatbin_error_free(emu_allocate(warp->block->launch->device, &request, &allocation));
        emu_set(warp, op->dst[0], lane, allocation ? allocation->address : 0);
    }
    return true;
}

static bool release(const emu_op *op, const emu_warp *warp) {
    ptxa_device *device = warp->block->launch->device;
    for (uint32_t rest = warp->mask; rest; rest &= rest - 1) {
        unsigned lane = emu_first_lane(rest);
        uint64_t address = emu_get(warp, op->src[0], lane);
        if (!address)
            continue;
        emu_allocation *allocation = emu_find_allocation(device, address);
        bool is_from_malloc =
            allocation && allocation->address == address && allocation->kind == EMU_MEMORY_HEAP;
        if (!is_from_malloc || allocation->is_freed)
            return emu_raise(op, warp, lane, EMU_FAULT_INVALID_FREE,
                             "free of 0x%" PRIx64 ", which %s", address,
                             is_from_malloc ? "is already freed" : "did not come from malloc");
        emu_free(device, allocation, NULL);
    }
    emu_refresh_caches(warp->block);
    return true;
}

/* Calls */

enum { MAX_ARGUMENTS = 5 };

static const struct {
    const char *name;
    emu_op op;
    emu_type result;
    emu_type arguments[MAX_ARGUMENTS];
} system_calls[] = {
#define POINTER EMU_TYPE_U64
    {"vprintf", {.warp = print, .flags = EMU_SERIAL}, EMU_TYPE_S32, {POINTER, POINTER}},
    {"__assertfail",
     {.run = fail_assertion, .flags = EMU_EFFECT},
     EMU_TYPE_NONE,
     {POINTER, POINTER, EMU_TYPE_U32, POINTER, EMU_TYPE_U64}},
    {"malloc", {.warp = allocate, .flags = EMU_SERIAL}, POINTER, {EMU_TYPE_U64}},
    {"__cuda_syscall_aligned_malloc",
     {.warp = allocate, .flags = EMU_SERIAL},
     POINTER,
     {EMU_TYPE_U64, EMU_TYPE_U64}},
    {"free", {.warp = release, .flags = EMU_SERIAL}, EMU_TYPE_NONE, {POINTER}},
};

static emu_reg argument_value(emu_lowering *lowering, const ptx_operand *operand, emu_type type) {
    if (operand->kind != PTX_OPERAND_VARIABLE || operand->variable->space != PTX_SPACE_PARAM)
        return emu_source(lowering, operand, type);
    emu_reg value = emu_temporary(lowering, emu_width_of(type));
    emu_read_parameter(lowering, operand->variable, 0, type, value);
    return value;
}

static void give_result(emu_lowering *lowering, const ptx_operand *operand, emu_type type,
                        emu_reg value) {
    if (operand->kind == PTX_OPERAND_VARIABLE && operand->variable->space == PTX_SPACE_PARAM)
        emu_write_parameter(lowering, operand->variable, 0, type, value);
    else
        emu_emit_move(lowering, emu_destination(lowering, operand, type), value);
}

bool emu_lower_system_call(emu_lowering *lowering, const char *name, const emu_call *call) {
    size_t row = 0;
    while (row < COUNT_OF(system_calls) && strcmp(name, system_calls[row].name) != 0)
        row++;
    if (row == COUNT_OF(system_calls))
        return false;
    const emu_type *types = system_calls[row].arguments;
    emu_reg arguments[MAX_ARGUMENTS];
    uint32_t count = 0;
    for (; count < MAX_ARGUMENTS && types[count]; count++) {
        if (count == call->arguments.count) {
            emu_reject(lowering, "too few arguments for %s", name);
            return true;
        }
        arguments[count] = argument_value(lowering, &call->arguments.elements[count], types[count]);
    }
    emu_type type = system_calls[row].result;
    emu_reg result = emu_temporary(lowering, emu_width_of(type));
    emu_emit_core(lowering, system_calls[row].op, &result, type ? 1 : 0, arguments, count);
    if (type && call->results.count)
        give_result(lowering, call->results.elements, type, result);
    lowering->program->needs_one_thread |= (system_calls[row].op.flags & EMU_SERIAL) != 0;
    return true;
}

/* Time. Each block has a clock of its own, in cycles of a nanosecond, so that runs repeat. Reading
 * it takes long, so that a loop that only waits for time to pass soon ends. */

#define CYCLES_PER_READING 1024

static bool read_clock(const emu_op *op, const emu_active_warps *active) {
    active->block->idle_cycles += CYCLES_PER_READING;
    uint64_t now = emu_block_clock(active->block) >> op->constant;
    for (uint32_t i = 0; i < active->count; i++) {
        emu_warp warp = emu_warp_at(active, i);
        for (uint32_t rest = warp.mask; rest; rest &= rest - 1)
            emu_set(&warp, op->dst[0], emu_first_lane(rest), now);
    }
    return true;
}

bool emu_lower_clock(emu_lowering *lowering, const char *name, emu_reg *out) {
    static const struct {
        const char *name;
        emu_width width;
        unsigned shift;
    } clocks[] = {{"%clock", EMU_NARROW, 0},          {"%clock_hi", EMU_NARROW, 32},
                  {"%clock64", EMU_WIDE, 0},          {"%globaltimer", EMU_WIDE, 0},
                  {"%globaltimer_lo", EMU_NARROW, 0}, {"%globaltimer_hi", EMU_NARROW, 32}};
    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        if (strcmp(name, clocks[i].name) != 0)
            continue;
        *out = emu_temporary(lowering, clocks[i].width);
        emu_op op = {.run = read_clock, .flags = EMU_EFFECT, .constant = clocks[i].shift};
        emu_emit_core(lowering, op, out, 1, NULL, 0);
        return true;
    }
    return false;
}

static bool let_time_pass(const emu_op *op, const emu_active_warps *active) {
    emu_warp first = emu_warp_at(active, 0);
    active->block->idle_cycles += emu_get(&first, op->src[0], emu_first_lane(first.mask));
    return true;
}

static const emu_form forms[] = {
    {"nanosleep.u32", "u32", .run = let_time_pass, .flags = EMU_MAY_POLL | EMU_DECIDES_LOOP},
};

EMU_FAMILY(system, "Time", forms);
