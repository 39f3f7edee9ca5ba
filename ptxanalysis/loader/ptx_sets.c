/* Sorts a unit's PTX by target. */
#include "compat/target_set.h"
#include "runner/runner.h"

/* The module's PTX for that target. A link input that lacks it gives its nearest older one. */
static const fatbin_image *nearest_ptx(const fatbin_module *module, target wanted) {
    const fatbin_image *best = NULL;
    for (const fatbin_image *image = module->images; image < module->images + module->image_count;
         image++) {
        if (image->target.kind == FATBIN_PTX && target_compare(image->target, wanted) <= 0 &&
            (!best || target_compare(image->target, best->target) > 0))
            best = image;
    }
    return best;
}

static bool fill_set(const load_unit *unit, ptx_set *set) {
    const fatbin_image *own = nearest_ptx(unit->module, set->target);
    if (own && target_equal(own->target, set->target))
        return array_push(&set->images, own);
    for (size_t i = 0; i < unit->inputs.count; i++) {
        const fatbin_image *image = nearest_ptx(unit->inputs.items[i], set->target);
        if (image && !array_push(&set->images, image))
            return false;
    }
    return true;
}

fatbin_error *ptx_sets_of(const load_unit *unit, ptx_set_list *out) {
    *out = (ptx_set_list){0};
    target_set targets = unit_targets(unit);
    for (size_t i = targets.count; i-- > 0;) {
        if (targets.items[i].kind != FATBIN_PTX)
            continue;
        if (!array_push(out, (ptx_set){targets.items[i]}) ||
            !fill_set(unit, &out->items[out->count - 1]))
            return error_no_memory();
    }
    return NULL;
}

void ptx_sets_free(ptx_set_list *sets) {
    for (size_t i = 0; i < sets->count; i++)
        array_free(&sets->items[i].images);
    array_free(sets);
}

bool unit_has_ptx(const load_unit *unit) {
    target_set targets = unit_targets(unit);
    return target_set_first(&targets, FATBIN_PTX) != NULL;
}
