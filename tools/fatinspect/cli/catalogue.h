/* The kernels of a binary, to be found by name. */
#ifndef FATINSPECT_CLI_CATALOGUE_H
#define FATINSPECT_CLI_CATALOGUE_H

#include "cli/inputs.h"
#include "compat/load.h"

typedef struct {
    const load_unit *unit;
    const char *name, *demangled;
} catalogue_entry;

typedef ARRAY(catalogue_entry) catalogue_entries;

typedef struct {
    load_unit_list units;
    catalogue_entries entries; /* each kernel once for each unit that has it, in their order */
    arena arena;
} catalogue;

/* Which images to read. Reading one means decompressing it, so the fewer the better. */
typedef struct {
    int64_t module; /* -1 for all */
    uint32_t gpu;   /* If this is not 0, the newest cubin and the one for this GPU are read too. */
} catalogue_scope;

/* These report damaged images. For catalogue_free(), even on failure. */
MUST_USE fatbin_error *catalogue_read_scope(invocation *in, binary *b, catalogue_scope scope,
                                            catalogue *out);
static inline fatbin_error *catalogue_read(invocation *in, binary *b, catalogue *out) {
    return catalogue_read_scope(in, b, (catalogue_scope){.module = -1}, out);
}
void catalogue_free(catalogue *c);

/* The copies of the one kernel that `pattern` names, as --kernel reads it, for array_free(). There
 * may be none. It is an error if several kernels match. `module` is -1 for any. */
MUST_USE fatbin_error *catalogue_find(const catalogue *c, const char *pattern, int64_t module,
                                      catalogue_entries *out);

#endif
