/* -elf */
#include "cuobjdump/dump.h"

fatbin_error *print_elf(dump *d, const chosen_cubin *c) {
    (void)d;
    (void)c;
    return error_new(FATBIN_ERR_UNSUPPORTED, "-elf is not implemented: use -xelf and readelf");
}
