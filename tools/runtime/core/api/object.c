/* The set of live handles, and the lifetimes of the objects behind them. */
#include "core/api/object.h"

#include "core/device/context.h"

#include <search.h>

static void *live_handles;
static uint64_t objects_made;

static int compare_addresses(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void *object_create(object_kind kind, size_t size, CUcontext owner, void (*destroy)(void *)) {
    object *self = calloc(1, size);
    if (!self || (kind != OBJECT_INTERNAL && !tsearch(self, &live_handles, compare_addresses))) {
        free(self);
        return NULL;
    }
    *self = (object){kind, ++objects_made, 1, true, destroy, owner};
    if (owner)
        LIST_INSERT_HEAD(&owner->objects, self, sibling);
    return self;
}

bool is_live(const void *handle, object_kind kind) {
    return tfind(handle, &live_handles, compare_addresses) &&
           ((const object *)handle)->kind == kind;
}

CUresult object_close(void *self) {
    object *closing = self;
    if (!closing || !closing->is_open)
        return CUDA_SUCCESS;
    closing->is_open = false;
    if (closing->kind != OBJECT_INTERNAL)
        tdelete(closing, &live_handles, compare_addresses);
    if (closing->owner)
        LIST_REMOVE(closing, sibling);
    object_release(closing);
    return CUDA_SUCCESS;
}

void *object_retain(void *self) {
    if (self)
        ((object *)self)->references++;
    return self;
}

void object_release(void *self) {
    object *released = self;
    if (!released || --released->references > 0)
        return;
    if (released->destroy)
        released->destroy(released);
    free(released);
}
