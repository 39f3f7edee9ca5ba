/* Adds a binary to a size ledger, under --target and --kernel. `size` and `report` share this. */
#ifndef FATINSPECT_COMMANDS_SIZE_MEASURE_H
#define FATINSPECT_COMMANDS_SIZE_MEASURE_H

#include "cli/inputs.h"
#include "size/breakdown.h"

/* Adds the binary to the ledger. Without `reports_damage`, images that cannot be read are left for
 * the caller to report. */
void measure_binary(invocation *in, binary *b, size_ledger *ledger, bool reports_damage);

/* Adds "drop sm_80", or "compress the images". */
void describe_saving(text *out, const size_saving *saving);

#endif
