/* Advice for code whose CUDA runtime cannot be replaced. `exec` gives it before the program starts,
 * and the stand-ins give it when such code calls them. */
#ifndef RUNTIME_PATCH_LIBRARIES_H
#define RUNTIME_PATCH_LIBRARIES_H

#include "base/common.h"

#define CLOSED_LIBRARY_ADVICE                                                            \
    "which cannot be emulated: it works through private interfaces of NVIDIA's driver\n" \
    "fix: leave out the tests that call it, or link a stand-in of your own for those calls"
#define STATIC_PROGRAM_ADVICE \
    "is linked with -static, so no library can stand in for CUDA's\nfix: link it without -static"
#define UNREPLACEABLE_RUNTIME_ADVICE                                                             \
    "has a CUDA runtime that cannot be replaced: it is static and stripped, or older than CUDA " \
    "12\n"                                                                                       \
    "fix: build it with CUDA 12 or 13, and link with -cudart shared or leave it unstripped"

/* Returns "cuBLAS" for "libcublas.so.13", and so on, or NULL for a file that is not one of NVIDIA's
 * GPU libraries. */
static inline const char *closed_library(const char *file_name) {
    static const struct {
        const char *prefix, *name;
    } libraries[] = {
        {"libcublas", "cuBLAS"},     {"libcudnn", "cuDNN"},
        {"libcufft", "cuFFT"},       {"libcurand", "cuRAND's host API"},
        {"libcusolver", "cuSOLVER"}, {"libcusparse", "cuSPARSE"},
        {"libcutensor", "cuTENSOR"}, {"libcupti", "CUPTI"},
        {"libnccl", "NCCL"},         {"libnpp", "NPP"},
        {"libnvjpeg", "nvJPEG"},     {"libnvinfer", "TensorRT"},
    };
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (starts_with(file_name, libraries[i].prefix))
            return libraries[i].name;
    return NULL;
}

#endif
