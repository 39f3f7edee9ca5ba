#include "base/source.h"

#include "base/common.h"

static bool is_separator(char c) {
    return c == '/' || c == '\\';
}

/* Returns whether the path holds `pattern`, whose slashes match either kind of separator. */
static bool path_holds(const char *path, const char *pattern) {
    for (; *path; path++) {
        size_t i = 0;
        while (pattern[i] && (pattern[i] == '/' ? is_separator(path[i]) : pattern[i] == path[i]))
            i++;
        if (!pattern[i])
            return true;
    }
    return false;
}

static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcmp(dot + 1, extension) == 0;
}

/* The toolkit may be installed anywhere, so its headers are known by how their paths end. Projects
 * have such folders too, but of the toolkit's files only CCCL's end in .cuh, and none in .cu. */
bool source_is_toolkit_header(const char *path) {
    static const char *const marks[] = {
        "/cuda/include/",
        "/bin/../include/",
        "-linux/include/",
        "-packages/nvidia/",
        "/NVIDIA GPU Computing Toolkit/",
        "/include/cccl/",
        "/include/thrust/",
        "/include/cuda/",
        "/include/crt/",
        "/include/cuda_awbarrier",
        "/include/cuda_bf16",
        "/include/cuda_fp",
        "/include/cuda_pipeline",
        "/include/cuda_runtime",
        "/include/cooperative_groups",
        "/include/sm_",
        "/include/device_atomic_functions",
        "/include/device_double_functions",
        "/include/device_functions",
        "/include/curand",
        "/include/texture_indirect_functions",
        "/include/surface_indirect_functions",
        "/include/vector_functions",
        "/include/c++/",
        "/lib/clang/",
        "/triton/language/",
    };
    if (has_extension(path, "cu") || has_extension(path, "cuh"))
        return path_holds(path, "/cub/") || path_holds(path, "/include/cccl/");
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (path_holds(path, marks[i]))
            return true;
    }
    return false;
}

const source_location *source_user_location(const source_location *location) {
    const source_location *outermost = NULL;
    for (; location; location = location->inlined_at) {
        if (!location->file->path || location->line == 0)
            continue;
        if (!location->file->is_toolkit_header)
            return location;
        outermost = location;
    }
    return outermost;
}
