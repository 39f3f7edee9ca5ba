/* libfatbin reads CUDA binaries: what device code is inside, and what its kernels need.
 *
 * A file holds modules, a module holds images, and an image holds kernels. Opening a file reads
 * headers only; an image is decompressed when somebody asks for its bytes or its kernels.
 *
 * A function that can fail returns NULL, or an error for fatbin_error_free(). Modules, images and
 * their strings borrow from the file until fatbin_close(). Threads may share an open file. */
#ifndef FATBIN_FATBIN_H
#define FATBIN_FATBIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef FATBIN_API
#define FATBIN_API __attribute__((visibility("default")))
#endif

/* The library's release, such as "0.1.0". */
FATBIN_API const char *fatbin_version(void);

/* Errors */

typedef struct fatbin_error fatbin_error;

typedef enum {
    FATBIN_ERR_NO_MEMORY = 1,
    FATBIN_ERR_IO,          /* the system refused a read or a write */
    FATBIN_ERR_FOREIGN,     /* not a kind of file that can hold device code */
    FATBIN_ERR_TRUNCATED,   /* the data ends too soon */
    FATBIN_ERR_DAMAGED,     /* the data contradicts its format */
    FATBIN_ERR_SYNTAX,      /* text that does not parse */
    FATBIN_ERR_LIMIT,       /* beyond one of the stated limits */
    FATBIN_ERR_UNSUPPORTED, /* sound, but we cannot read, decode or emulate it */
    FATBIN_ERR_ARGUMENT,    /* the caller's mistake */
    FATBIN_ERR_NOT_FOUND,   /* no such kernel, variable or GPU */
    FATBIN_ERR_FAULT,       /* an emulated kernel went wrong */
} fatbin_errc;

FATBIN_API fatbin_errc fatbin_error_code(const fatbin_error *error);
/* What went wrong and where, for people. It borrows from the error. */
FATBIN_API const char *fatbin_error_message(const fatbin_error *error);
/* Accepts NULL. */
FATBIN_API void fatbin_error_free(fatbin_error *error);

/* Files */

typedef struct fatbin_file fatbin_file;

typedef struct {
    size_t size;             /* sizeof this struct; new fields go last, and 0 means the default */
    uint64_t max_image_size; /* refuse to decompress an image larger than this; default 1 GiB */
    uint64_t threads;        /* for searching large data sections; default: one for each core */
} fatbin_open_opts;

/* Maps an executable, library, object, static archive, fatbin, cubin or PTX file. `opts` may be
 * NULL. A damaged file still opens: see fatbin_problem_count(). */
FATBIN_API fatbin_error *fatbin_open(const char *path, const fatbin_open_opts *opts,
                                     fatbin_file **out);
/* The same for bytes in memory, which must outlive the file. */
FATBIN_API fatbin_error *fatbin_open_memory(const void *data, size_t size,
                                            const fatbin_open_opts *opts, fatbin_file **out);
/* Accepts NULL. */
FATBIN_API void fatbin_close(fatbin_file *file);

/* The damage met while opening. The file's modules and images are the ones that could be read.
 * Here and below, an index past the count gives NULL. */
FATBIN_API size_t fatbin_problem_count(const fatbin_file *file);
FATBIN_API const fatbin_error *fatbin_problem_at(const fatbin_file *file, size_t index);

/* Modules. A module is one fatbin, or one bare image. The driver picks one image from each. */

typedef struct fatbin_module fatbin_module;

typedef enum {
    FATBIN_REGISTERED, /* the program registers it, or it is the file itself */
    FATBIN_LINK_INPUT, /* input to the device linker, which survives in the linked file */
    FATBIN_EMBEDDED,   /* found in plain data, which the program loads by itself */
} fatbin_origin;

FATBIN_API size_t fatbin_module_count(const fatbin_file *file);
FATBIN_API const fatbin_module *fatbin_module_at(const fatbin_file *file, size_t index);
FATBIN_API fatbin_origin fatbin_module_origin(const fatbin_module *module);
/* The host section and the static archive's member that hold it. Either may be NULL. */
FATBIN_API const char *fatbin_module_section(const fatbin_module *module);
FATBIN_API const char *fatbin_module_member(const fatbin_module *module);
/* For a link input, the linked module that holds its code; else NULL. Leave out the modules that
 * have one, or kernels are counted twice. The first call may decompress images. */
FATBIN_API const fatbin_module *fatbin_module_linked_into(const fatbin_module *module);

/* Images */

typedef struct fatbin_image fatbin_image;

typedef enum { FATBIN_CUBIN, FATBIN_PTX, FATBIN_LTO, FATBIN_OTHER } fatbin_kind;

FATBIN_API size_t fatbin_image_count(const fatbin_module *module);
FATBIN_API const fatbin_image *fatbin_image_at(const fatbin_module *module, size_t index);
FATBIN_API fatbin_kind fatbin_image_kind(const fatbin_image *image);
/* "sm_90a", "compute_80" or "lto_90". */
FATBIN_API const char *fatbin_image_target(const fatbin_image *image);
/* Where its payload starts in the file, and how many bytes it takes there. */
FATBIN_API uint64_t fatbin_image_offset(const fatbin_image *image);
FATBIN_API uint64_t fatbin_image_stored_size(const fatbin_image *image);
/* Gives the decompressed image in a buffer for free(). A NUL follows it, outside `*size`. */
FATBIN_API fatbin_error *fatbin_image_read(const fatbin_image *image, void **data, size_t *size);

/* Kernels */

typedef struct fatbin_kernels fatbin_kernels;
typedef struct fatbin_kernel fatbin_kernel;

typedef enum {
    FATBIN_REGISTERS,          /* for each thread */
    FATBIN_STACK_BYTES,        /* for each thread, with callees */
    FATBIN_SHARED_BYTES,       /* static, without the 1 KiB that the driver reserves */
    FATBIN_BARRIERS,           /* the highest named barrier, plus one */
    FATBIN_LAUNCH_BOUNDS,      /* threads a block; 0 if the kernel declares no bound */
    FATBIN_CODE_BYTES,         /* of machine code */
    FATBIN_SPILL_INSTRUCTIONS, /* cubins record them from CUDA 12.6 */
    FATBIN_PARAMETER_COUNT,
} fatbin_figure;

#define FATBIN_UNKNOWN (-1)

/* Reads the kernels of a cubin or of PTX. The list does not depend on the file. */
FATBIN_API fatbin_error *fatbin_kernels_read(const fatbin_image *image, fatbin_kernels **out);
/* Accepts NULL. */
FATBIN_API void fatbin_kernels_free(fatbin_kernels *kernels);
FATBIN_API size_t fatbin_kernel_count(const fatbin_kernels *kernels);
FATBIN_API const fatbin_kernel *fatbin_kernel_at(const fatbin_kernels *kernels, size_t index);
FATBIN_API const char *fatbin_kernel_name(const fatbin_kernel *kernel);
/* The C++ name, or the plain name where there is none. */
FATBIN_API const char *fatbin_kernel_demangled(const fatbin_kernel *kernel);
/* FATBIN_UNKNOWN where the image does not tell: PTX has no register count, for one. */
FATBIN_API int64_t fatbin_kernel_figure(const fatbin_kernel *kernel, fatbin_figure figure);
/* A parameter's place among the kernel's arguments; FATBIN_UNKNOWN for an index past the count. */
FATBIN_API int64_t fatbin_parameter_offset(const fatbin_kernel *kernel, size_t index);
FATBIN_API int64_t fatbin_parameter_size(const fatbin_kernel *kernel, size_t index);

#ifdef __cplusplus
}
#endif

#endif
