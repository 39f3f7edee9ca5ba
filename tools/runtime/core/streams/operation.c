/* Copying and freeing operations. */
#include "core/streams/operation.h"

CUresult operation_copy(operation *to, const operation *from) {
    operation copy = *from;
    if (from->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        copy.kernel.parameters = malloc(from->kernel.parameter_bytes + 1);
        if (!copy.kernel.parameters)
            return CUDA_ERROR_OUT_OF_MEMORY;
        memcpy(copy.kernel.parameters, from->kernel.parameters, from->kernel.parameter_bytes);
    }
    object_retain(copy.resource);
    *to = copy;
    return CUDA_SUCCESS;
}

void operation_free(operation *op) {
    operation freed = *op;
    *op = (operation){CU_GRAPH_NODE_TYPE_EMPTY};
    if (freed.type == CU_GRAPH_NODE_TYPE_KERNEL)
        free(freed.kernel.parameters);
    object_release(freed.resource);
}
