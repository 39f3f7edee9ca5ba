/* What the machine code of a cubin's functions shows: helpers, spills and stubs.
 *
 *     machine_code code;
 *     error = machine_code_open(&cubin, &code);
 *     spill_bytes spills = machine_code_spills(&code, &cubin.functions[0]);
 *     machine_code_close(&code);
 */
#ifndef FATBIN_CUBIN_MACHINE_CODE_H
#define FATBIN_CUBIN_MACHINE_CODE_H

#include "base/array.h"
#include "base/body.h"
#include "cubin/cubin.h"
#include "sass/sass.h"

/* A function that lies inside another's section, such as `$kernel$helper`. */
typedef struct {
    size_t section;
    uint64_t offset;
    const char *name;
} code_helper;

typedef struct {
    const cubin *cubin;
    bool decodable; /* false for a target that the decoder lacks */
    sass_isa isa;
    ARRAY(code_helper) helpers; /* by section, then offset */
    _Atomic uint64_t *extents;  /* for machine_code_extent(); 0 until it is asked */
} machine_code;

/* Borrows the cubin, and decodes nothing yet. On failure there is nothing to close. */
MUST_USE fatbin_error *machine_code_open(const cubin *c, machine_code *out);
void machine_code_close(machine_code *code);

/* Returns the helpers inside a function, in order. */
const code_helper *machine_code_helpers(const machine_code *code, const cubin_function *function,
                                        size_t *count);
/* Returns false if the function has no instruction at that offset, or it is unknown. */
bool machine_code_decode(const machine_code *code, const cubin_function *function, uint64_t offset,
                         sass_instruction *out);

/* Returns one more than the highest register of that file in all of the cubin. The first call
 * decodes the whole cubin. Threads may call it at once. */
uint32_t machine_code_extent(const machine_code *code, sass_file file);

/* Bytes for each thread, as `ptxas -v` counts them. Both may be FATBIN_UNKNOWN. */
typedef struct {
    int64_t stores, loads;
} spill_bytes;

/* Returns the spills of the function's own code, without its helpers. It decodes only the spill
 * instructions, so it is fast. The figures are unknown if the cubin is too old to record spills, or
 * they cannot be decoded. */
spill_bytes machine_code_spills(const machine_code *code, const cubin_function *function);

/* Returns whether a kernel is empty, only traps, or works; BODY_NONE if its code cannot be decoded.
 * It stops at the first sign of work, so it is quick. */
body_kind machine_code_body(const machine_code *code, const cubin_function *function);

#endif
