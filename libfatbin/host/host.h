/* Finds the device code in one buffer: a host file, a static archive, or device code on its own. */
#ifndef FATBIN_HOST_HOST_H
#define FATBIN_HOST_HOST_H

#include "container/container.h"
#include "container/reader.h"

/* Tells the format from the first bytes; PTX may need as many as its leading comments take. */
file_format host_identify(span bytes);

/* Sets the file's format, and adds its modules and problems. Fails for a foreign file. */
MUST_USE fatbin_error *host_read(fatbin_file *file);

/* The rest is internal to host/. */

/* Reads the file itself, or one member of an archive. */
MUST_USE fatbin_error *host_read_part(fatbin_file *file, const char *member, span bytes);

typedef struct {
    const char *name; /* it need not outlive the list's use */
    span bytes;
    bool is_data;    /* not code, symbols, or tables for debugging and unwinding */
    bool cut_short;  /* the file ends before the section does */
    uint64_t offset; /* in the part */
} host_section;

typedef ARRAY(host_section) host_sections;

/* These two list a file's sections. After an error, the sections that were already added are still
 * valid. */
MUST_USE fatbin_error *elf_host_sections(span bytes, host_sections *out);
MUST_USE fatbin_error *coff_sections(span bytes, arena *names, host_sections *out);
file_format elf_host_format(span bytes);
file_format coff_format(span bytes); /* FORMAT_DATA if it is neither PE nor COFF */

MUST_USE fatbin_error *archive_read(fatbin_file *file);

bool is_ptx_text(span bytes);
MUST_USE fatbin_error *ptx_text_read(const module_place *place, span bytes);

/* Fills the image's target, size, compression and payload, or leaves it empty if the zstd frame
 * that `bytes` starts with is no cubin. An error is for a cubin that cannot be read. */
MUST_USE fatbin_error *zstd_cubin_identify(span bytes, uint64_t limit, image_reader *reader,
                                           text *scratch, fatbin_image *image);

/* A run of containers; or, if its origin is FATBIN_EMBEDDED, plain data among which containers,
 * bare cubins and compressed cubins may lie. */
typedef struct {
    module_place place;
    span bytes;
} region;

/* Adds the regions' modules, in order. */
MUST_USE fatbin_error *scan_regions(fatbin_file *file, const region *regions, size_t count);

#endif
