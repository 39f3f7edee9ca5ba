/* The fields and flags of a fatbin container's headers. All are little-endian, and
 * docs/internals/formats.md describes them. */
#ifndef FATBIN_CONTAINER_LAYOUT_H
#define FATBIN_CONTAINER_LAYOUT_H

#include <stdint.h>

/* The magic number, the version and the header's size. */
#define CONTAINER_SIGNATURE "\x50\xed\x55\xba\x01\x00\x10\x00"
#define CONTAINER_SIGNATURE_SIZE 8
#define CONTAINER_MAGIC_SIZE 4

/* The container's header. Its entries follow it. */
typedef struct {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t entries_size;
} container_header;

/* The fixed part of an entry's header. Strings may follow it, and then the payload does. Offsets
 * count from the start of the entry. */
typedef struct {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t payload_size;    /* with its padding */
    uint32_t compressed_size; /* 0 if the payload is not compressed */
    uint32_t options_at;      /* of the options' own offset and size, 32 bits each; 0 if absent */
    uint16_t minor, major;    /* the PTX ISA, or the version of the code */
    uint32_t architecture;    /* 90 for sm_90 */
    uint32_t identifier_at, identifier_size;
    uint64_t flags;
    uint64_t reserved;
    uint64_t size; /* of the payload when it is decompressed */
} entry_header;

#define CONTAINER_HEADER_SIZE 16
#define ENTRY_HEADER_SIZE 64
#define ENTRY_VERSION 0x0101

_Static_assert(sizeof(container_header) == CONTAINER_HEADER_SIZE, "the struct is the layout");
_Static_assert(sizeof(entry_header) == ENTRY_HEADER_SIZE, "the struct is the layout");

enum { ENTRY_PTX = 1, ENTRY_CUBIN = 2, ENTRY_LTO = 8, ENTRY_RELOCATABLE_PTX = 0x40 };

enum {
    ENTRY_FLAG_DEBUG = 0x2,
    ENTRY_FLAG_ZLIB = 0x1000,
    ENTRY_FLAG_LZ4 = 0x2000,
    ENTRY_FLAG_OTHER_COMPRESSION = 0x4000,
    ENTRY_FLAG_ZSTD = 0x8000,
    ENTRY_FLAG_OBFUSCATED = 0x10000,
    ENTRY_FLAG_SUFFIX_A = 0x100000,
    ENTRY_FLAG_SUFFIX_F = 0x200000,
};

#endif
