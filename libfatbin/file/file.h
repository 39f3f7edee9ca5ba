/* Opening a file. fatbin_open() and fatbin_open_memory() are declared in the public header. */
#ifndef FATBIN_FILE_FILE_H
#define FATBIN_FILE_FILE_H

#include "model/model.h"

/* Like fatbin_open(), for a mapping, which the file takes over even on failure. */
MUST_USE fatbin_error *file_open_mapping(mapping bytes, const fatbin_open_opts *opts,
                                         fatbin_file **out);

#endif
