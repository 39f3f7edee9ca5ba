/* Gives an address to each shared variable that a kernel and its callees name. */
#include "emulator/ptx/lowering.h"

#include "base/error.h"

#define MAX_STATIC_SHARED (16 * MIB)
#define DYNAMIC_SHARED_ALIGNMENT 16

typedef struct {
    uint64_t size;
    uint64_t dynamic_alignment;
} shared_layout;

static emu_shared_array next_array(const emu_program *program, uint64_t offset, uint64_t size) {
    uint64_t address = EMU_SHARED_START + offset + program->shared_arrays.count * EMU_SHARED_GAP;
    return (emu_shared_array){(uint32_t)address, (uint32_t)offset, (uint32_t)size};
}

/* `variable` points to where its address is kept, which serves as a key. */
static bool place_shared(emu_lowering *lowering, shared_layout *layout,
                         const ptx_variable *const *variable) {
    if ((*variable)->linkage == PTX_LINKAGE_EXTERN) {
        layout->dynamic_alignment = max_u64(layout->dynamic_alignment, (*variable)->alignment);
        lowering->program->names_dynamic_shared = true;
        return true;
    }
    bool is_new;
    map_entry *entry =
        map_insert(&lowering->shared_addresses, (const void *)variable, sizeof(void *), &is_new);
    if (!entry || !is_new)
        return entry != NULL;
    uint64_t offset = align_up(layout->size, max_u64((*variable)->alignment, 1));
    uint64_t size = min_u64((*variable)->size, MAX_STATIC_SHARED + 1);
    emu_shared_array array = next_array(lowering->program, offset, size);
    entry->number = array.address;
    layout->size = offset + size;
    return !size || array_push(&lowering->program->shared_arrays, array);
}

static bool place_function_shared(emu_lowering *lowering, shared_layout *layout,
                                  const linked_function *function) {
    const ptx_function *syntax = function->syntax;
    for (uint32_t i = 0; i < syntax->used_variable_count; i++) {
        const ptx_variable *const *used = &syntax->used_variables[i];
        const linked_variable *definition =
            emu_resolve_variable(lowering->module, function->unit, *used);
        if ((*used)->space == PTX_SPACE_SHARED &&
            !place_shared(lowering, layout, definition ? &definition->syntax : used))
            return false;
    }
    for (uint32_t i = 0; i < syntax->variable_count; i++)
        if (syntax->variables[i]->space == PTX_SPACE_SHARED &&
            !place_shared(lowering, layout, &syntax->variables[i]))
            return false;
    return true;
}

fatbin_error *emu_lay_out_shared(emu_lowering *lowering) {
    shared_layout layout = {.dynamic_alignment = DYNAMIC_SHARED_ALIGNMENT};
    for (size_t i = 0; i < lowering->functions.count; i++)
        if (!place_function_shared(lowering, &layout, lowering->functions.items[i].function))
            return error_no_memory();
    uint64_t dynamic_start = align_up(layout.size, layout.dynamic_alignment);
    if (dynamic_start > MAX_STATIC_SHARED)
        return error_new(FATBIN_ERR_LIMIT, "it has more than 16 MiB of static shared memory");
    lowering->program->facts.static_shared = (uint32_t)layout.size;
    lowering->program->dynamic_shared = next_array(lowering->program, dynamic_start, 0);
    return NULL;
}
