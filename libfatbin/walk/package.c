#include "walk/package.h"

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <locale.h>
#include <stdlib.h>

#ifndef LIBARCHIVE /* a wheel brings its own */
#define LIBARCHIVE "libarchive.so.13"
#endif
#define ZIP_MEMBER_MAGIC "PK\3\4"
/* The bytes charged to the budget for each member, so that a flood of empty members reaches the
 * limit too. */
#define MEMBER_CHARGE (4 * KIB)
/* What libarchive unpacks of a member, however little of it is read. */
#define READ_AHEAD (256 * KIB)

#define MAGIC(offset, bytes) offset, bytes, sizeof(bytes) - 1

/* Tar comes first: it starts with a member's name, which may look like any other magic. */
static const package_format formats[] = {
    {"tar", PACKAGE_SEQUENTIAL, MAGIC(257, "ustar\00000"), "archive_read_support_format_tar"},
    {"tar", PACKAGE_SEQUENTIAL, MAGIC(257, "ustar  \0"), "archive_read_support_format_tar"},
    {"zip", PACKAGE_INDEXED, MAGIC(0, ZIP_MEMBER_MAGIC), "archive_read_support_format_zip"},
    {"zip", PACKAGE_INDEXED, MAGIC(0, "PK\5\6"), "archive_read_support_format_zip"},
    {"7z", PACKAGE_INDEXED, MAGIC(0, "7z\xbc\xaf\x27\x1c"), "archive_read_support_format_7zip"},
    {"deb", PACKAGE_SEQUENTIAL, MAGIC(0, "!<arch>\ndebian-binary"),
     "archive_read_support_format_ar"},
    {"cpio", PACKAGE_SEQUENTIAL, MAGIC(0, "07070100"), "archive_read_support_format_cpio"},
    {"rpm", PACKAGE_COMPRESSED, MAGIC(0, "\xed\xab\xee\xdb"), "archive_read_support_filter_rpm"},
    {"gzip", PACKAGE_GZIP, MAGIC(0, "\x1f\x8b\x08"), NULL},
    {"xz", PACKAGE_COMPRESSED, MAGIC(0, "\3757zXZ\0"), "archive_read_support_filter_xz"},
    {"zstd", PACKAGE_COMPRESSED, MAGIC(0, "\x28\xb5\x2f\xfd"), "archive_read_support_filter_zstd"},
    {"bzip2", PACKAGE_COMPRESSED, MAGIC(4, "1AY&SY"), "archive_read_support_filter_bzip2"},
    {"lz4", PACKAGE_COMPRESSED, MAGIC(0, "\x04\x22\x4d\x18"), "archive_read_support_filter_lz4"},
};

/* The oldest form of tar, which automake still writes, has no magic: only a header's checksum. */
static bool has_tar_checksum(span head) {
    enum { HEADER_SIZE = 512, CHECKSUM_AT = 148, CHECKSUM_SIZE = 8 };
    if (head.size < HEADER_SIZE)
        return false;
    char digits[CHECKSUM_SIZE + 1] = {0};
    memcpy(digits, head.data + CHECKSUM_AT, CHECKSUM_SIZE);
    unsigned long sum = 0;
    for (size_t i = 0; i < HEADER_SIZE; i++)
        sum += i >= CHECKSUM_AT && i < CHECKSUM_AT + CHECKSUM_SIZE ? ' ' : head.data[i];
    return strspn(digits, "01234567 ") >= 6 && memchr(head.data, 0, CHECKSUM_AT) &&
           strtoul(digits, NULL, 8) == sum;
}

const package_format *package_identify(span head) {
    for (size_t i = 0; i < COUNT_OF(formats) && head.data; i++) {
        const package_format *format = &formats[i];
        if (span_starts_with(span_from(head, format->magic_offset), format->magic,
                             format->magic_size))
            return format;
    }
    return has_tar_checksum(head) ? &formats[0] : NULL;
}

// clang-format off
#define LIBARCHIVE_FUNCTIONS(X)           \
    X(entry_filetype)                     \
    X(entry_pathname)                     \
    X(entry_size)                         \
    X(error_string)                       \
    X(filter_bytes)                       \
    X(filter_count)                       \
    X(read_data)                          \
    X(read_free)                          \
    X(read_new)                           \
    X(read_next_header)                   \
    X(read_open2)                         \
    X(read_set_format_option)             \
    X(read_set_seek_callback)             \
    X(read_support_format_empty)          \
    X(read_support_format_raw)            \
    X(read_support_format_zip_streamable)
// clang-format on

typedef int enable_function(struct archive *);

struct package {
    struct {
#define AS_POINTER(name) __typeof__(archive_##name) *name; // NOLINT(bugprone-macro-parentheses)
        LIBARCHIVE_FUNCTIONS(AS_POINTER)
#undef AS_POINTER
    } call;
    void *library;
    locale_t utf8; /* libarchive drops a name that the current locale cannot spell */

    const package_format *format;
    stream *source;
    fatbin_error *source_error; /* the cause of libarchive's next failure */
    struct archive *archive;
    size_t start; /* where `archive` began in the source */
    bool finished;
    bool in_damage; /* the last header was bad, and has been reported */
    uint8_t block[STREAM_BLOCK];
};

static bool load_libarchive(package *p, enable_function **enable) {
    p->library = dlopen(LIBARCHIVE, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    bool loaded = p->library && (*enable = dlsym(p->library, p->format->enable));
#define LOAD(name) loaded = loaded && (p->call.name = dlsym(p->library, "archive_" #name));
    LIBARCHIVE_FUNCTIONS(LOAD)
#undef LOAD
    return loaded;
}

static la_ssize_t read_source(struct archive *archive, void *context, const void **block) {
    (void)archive;
    package *p = context;
    size_t size = 0;
    if (!p->source_error)
        p->source_error = stream_read(p->source, p->block, sizeof p->block, &size);
    *block = p->block;
    return p->source_error ? ARCHIVE_FATAL : (la_ssize_t)size;
}

static la_int64_t seek_source(struct archive *archive, void *context, la_int64_t offset,
                              int whence) {
    (void)archive;
    stream *source = ((package *)context)->source;
    size_t size = source->whole->bytes.size;
    size_t from = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? source->position : size;
    if (offset < -(la_int64_t)from)
        return ARCHIVE_FATAL;
    source->position = min_u64(from + (uint64_t)offset, size);
    source->ended = false;
    return (la_int64_t)source->position;
}

static la_int64_t skip_source(struct archive *archive, void *context, la_int64_t size) {
    la_int64_t before = (la_int64_t)((package *)context)->source->position;
    return seek_source(archive, context, size, SEEK_CUR) - before;
}

static fatbin_error *failure(package *p) {
    fatbin_error *cause = p->source_error;
    p->source_error = NULL;
    if (cause)
        return cause;
    const char *reason = p->call.error_string(p->archive);
    reason = reason && *reason ? reason : "it is cut short or damaged";
    return error_new(FATBIN_ERR_DAMAGED, "cannot read the %s data: %.*s", p->format->name,
                     (int)strcspn(reason, "\n"), reason);
}

static fatbin_error *start_reading(package *p, enable_function *enable) {
    if (p->archive)
        p->call.read_free(p->archive);
    p->archive = p->call.read_new();
    if (!p->archive)
        return error_no_memory();
    /* Treat a warning as failure: it means that libarchive would run an external program. */
    if (enable(p->archive) != ARCHIVE_OK)
        return error_new(FATBIN_ERR_UNSUPPORTED, "this system's libarchive lacks %s",
                         p->format->name);
    if (p->format->shape == PACKAGE_COMPRESSED) {
        p->call.read_support_format_raw(p->archive);
        p->call.read_support_format_empty(p->archive);
    }
    /* After a damaged header, zeros in that member's data must not pass for the end. */
    if (strcmp(p->format->name, "tar") == 0)
        p->call.read_set_format_option(p->archive, "tar", "read_concatenated_archives", "1");
    if (p->format->shape == PACKAGE_INDEXED && !p->start)
        p->call.read_set_seek_callback(p->archive, seek_source);
    archive_skip_callback *skip = p->source->whole ? skip_source : NULL;
    if (p->call.read_open2(p->archive, p, NULL, read_source, skip, NULL) != ARCHIVE_OK)
        return failure(p);
    if (p->format->shape == PACKAGE_COMPRESSED && p->call.filter_count(p->archive) < 2)
        return error_new(FATBIN_ERR_DAMAGED, "the %s header is damaged", p->format->name);
    return NULL;
}

fatbin_error *package_open(const package_format *format, stream *source, package **out) {
    package *p = calloc(1, sizeof *p);
    if (!p)
        return error_no_memory();
    p->format = format;
    p->source = source;
    p->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    enable_function *enable = NULL;
    fatbin_error *error = load_libarchive(p, &enable)
                              ? start_reading(p, enable)
                              : error_new(FATBIN_ERR_UNSUPPORTED,
                                          "reading %s files needs libarchive (%s): install it",
                                          format->name, dlerror());
    if (error)
        package_close(p);
    *out = error ? NULL : p;
    return error;
}

void package_close(package *p) {
    if (p->archive)
        p->call.read_free(p->archive);
    if (p->library)
        dlclose(p->library);
    if (p->utf8)
        freelocale(p->utf8);
    fatbin_error_free(p->source_error);
    free(p);
}

static fatbin_error *fill_from_member(stream *s, uint8_t *buffer, size_t capacity, size_t *got) {
    package *p = s->state;
    la_ssize_t size = p->call.read_data(p->archive, buffer, capacity);
    if (size >= 0) {
        *got = (size_t)size;
        return NULL;
    }
    /* After a read error, only a package with an index can locate the next member. */
    p->finished = p->format->shape != PACKAGE_INDEXED || p->source->failed;
    p->in_damage = true;
    return failure(p);
}

/* libarchive gives up at a zip member whose header is bad, so start again at the next header. */
static bool resume_zip(package *p) {
    if (strcmp(p->format->name, "zip") != 0)
        return false;
    span bytes = p->source->whole->bytes;
    span rest = span_from(bytes, p->start + (uint64_t)p->call.filter_bytes(p->archive, -1) + 1);
    const uint8_t *next =
        rest.size ? memmem(rest.data, rest.size, ZIP_MEMBER_MAGIC, strlen(ZIP_MEMBER_MAGIC)) : NULL;
    if (!next)
        return false;
    p->start = (size_t)(next - bytes.data);
    seek_source(NULL, p, (la_int64_t)p->start, SEEK_SET);
    fatbin_error *error = start_reading(p, p->call.read_support_format_zip_streamable);
    bool resumed = !error;
    fatbin_error_free(error);
    return resumed;
}

static int read_header(package *p, struct archive_entry **entry, const char **name) {
    locale_t previous = uselocale(p->utf8);
    int status = p->call.read_next_header(p->archive, entry);
    *name = status == ARCHIVE_OK || status == ARCHIVE_WARN ? p->call.entry_pathname(*entry) : NULL;
    uselocale(previous);
    return status;
}

/* A run of bad headers is one fault, and gives one error. */
static fatbin_error *step_over_damage(package *p, int status) {
    fatbin_error *error = p->in_damage && !p->source_error ? NULL : failure(p);
    p->in_damage = true;
    p->finished = p->source->failed || (status == ARCHIVE_FATAL && !resume_zip(p));
    return error;
}

bool package_next(package *p, package_member *out, fatbin_error **error) {
    *error = NULL;
    while (!p->finished && !p->source->budget->is_exceeded) {
        if ((*error = budget_charge(p->source->budget, MEMBER_CHARGE)))
            return true;
        struct archive_entry *entry;
        const char *name;
        int status = read_header(p, &entry, &name);
        if (status == ARCHIVE_EOF)
            return false;
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN) {
            if ((*error = step_over_damage(p, status)))
                return true;
            continue;
        }
        p->in_damage = false;
        /* Some writers of .deb files give no type. */
        if (p->call.entry_filetype(entry) && p->call.entry_filetype(entry) != AE_IFREG)
            continue;
        p->source->budget->used += min_u64((uint64_t)p->call.entry_size(entry), READ_AHEAD);
        out->name = p->format->shape == PACKAGE_COMPRESSED ? NULL : name ? name : "(unnamed)";
        out->bytes = (stream){.fill = fill_from_member,
                              .state = p,
                              .budget = p->source->budget,
                              .expected_size = (uint64_t)p->call.entry_size(entry)};
        return true;
    }
    return false;
}
