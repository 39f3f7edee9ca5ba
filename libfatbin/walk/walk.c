/* Identifies each stream by its first bytes. A package is opened and its members are walked in
 * turn, a binary is read whole, and anything else is skipped. */
#include "walk/walk.h"

#include "base/text.h"
#include "host/host.h"
#include "walk/folder.h"
#include "walk/package.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const walk_visitor *visitor;
    uint64_t total, done; /* bytes on disk: of all the files, and of those before this one */

    const char *path;
    text member;
    stream file;
    unpack_budget budget;
} walker;

static walk_place current_place(const walker *w) {
    return (walk_place){w->path, w->member.size ? text_string(&w->member) : NULL, false};
}

static void report(walker *w, fatbin_error *error) {
    walk_place place = current_place(w);
    if (error)
        w->visitor->failed(w->visitor->context, &place, error);
}

static void show_progress(void *context) {
    walker *w = context;
    walk_place place = current_place(w);
    double done = (double)(w->done + w->file.position) / (double)max_u64(w->total, 1);
    if (w->visitor->progress)
        w->visitor->progress(w->visitor->context, &place, done < 1 ? done : 1);
}

/* A file's content decides its type. But damage, or a very long comment, can make a binary or PTX
 * file start like plain data, so some file names cause a closer look. */
typedef enum {
    HINT_NONE,
    HINT_MAYBE_CODE,   /* read it whole, and so check its checksum, before dropping it */
    HINT_MUST_BE_CODE, /* read it whole, and report damage if it is still only data */
} name_hint;

static name_hint hint_of(const walker *w) {
    static const char *const certain[] = {"*.whl", "*.conda", "*.deb", "*.cubin", "*.fatbin"};
    static const char *const likely[] = {"*.so",    "*.so.*", "*.a",   "*.o",    "*.dll", "*.pyd",
                                         "*.exe",   "*.lib",  "*.obj", "*.ptx",  "*.zip", "*.tar",
                                         "*.tar.*", "*.tgz",  "bin/*", "*/bin/*"};
    const char *name = w->member.size ? text_string(&w->member) : w->path;
    /* macOS keeps the attributes of NAME in ._NAME. */
    if (starts_with(basename(name), "._"))
        return HINT_NONE;
    for (size_t i = 0; i < COUNT_OF(certain); i++)
        if (fnmatch(certain[i], name, 0) == 0)
            return HINT_MUST_BE_CODE;
    for (size_t i = 0; i < COUNT_OF(likely); i++)
        if (fnmatch(likely[i], name, 0) == 0)
            return HINT_MAYBE_CODE;
    return HINT_NONE;
}

/* Passes a file that is not a package to the visitor, or drops it if it is plain data. */
static void visit_file(walker *w, mapping bytes, bool named) {
    walk_place place = current_place(w);
    place.named = named;
    if (named || host_identify(bytes.bytes) != FORMAT_DATA) {
        w->visitor->found(w->visitor->context, &place, bytes);
        return;
    }
    if (bytes.bytes.size && hint_of(w) == HINT_MUST_BE_CODE)
        report(w,
               error_new(FATBIN_ERR_FOREIGN, "it does not hold what its name says: it is damaged, "
                                             "or a stand-in such as a Git LFS pointer"));
    mapping_close(&bytes);
}

static fatbin_error *walk_stream(walker *w, stream *s, unsigned layers);

static void walk_member(walker *w, package_member *member, unsigned layers) {
    size_t outer_size = w->member.size;
    if (member->name) {
        text_separate(&w->member, "/");
        text_add(&w->member, member->name + (starts_with(member->name, "./") ? 2 : 0));
    }
    fatbin_error *error = w->member.failed ? error_no_memory() : NULL;
    report(w, error ? error : walk_stream(w, &member->bytes, layers));
    if (w->member.data)
        w->member.data[w->member.size = outer_size] = '\0';
    stream_close(&member->bytes);
}

static fatbin_error *walk_members(walker *w, const package_format *format, stream *s,
                                  unsigned layers) {
    package *p;
    fatbin_error *error = package_open(format, s, &p);
    if (error)
        return error;
    for (package_member member; package_next(p, &member, &error);) {
        if (error)
            report(w, error);
        else
            walk_member(w, &member, layers);
    }
    package_close(p);
    /* A tar ends before its stream does, and so before the stream's checksum. */
    return s->whole || s->budget->is_exceeded ? NULL : stream_drain(s);
}

static fatbin_error *walk_gzip(walker *w, stream *s, unsigned layers) {
    stream plain;
    fatbin_error *error = stream_of_gzip(s, &plain);
    if (error)
        return error;
    error = walk_stream(w, &plain, layers);
    stream_close(&plain);
    return error;
}

static fatbin_error *walk_package(walker *w, const package_format *format, stream *s,
                                  unsigned layers) {
    if (++layers > WALK_MAX_LAYERS)
        return error_new(FATBIN_ERR_LIMIT,
                         "more than %d layers of packages and compression, which is the limit: "
                         "unpack the outer ones",
                         WALK_MAX_LAYERS);
    if (format->shape == PACKAGE_GZIP)
        return walk_gzip(w, s, layers);
    if (format->shape != PACKAGE_INDEXED || s->whole)
        return walk_members(w, format, s, layers);
    mapping bytes;
    fatbin_error *error = stream_collect(s, &bytes);
    if (error)
        return error;
    stream whole = stream_of_mapping(&bytes, s->budget);
    error = walk_members(w, format, &whole, layers);
    mapping_close(&bytes);
    return error;
}

static fatbin_error *walk_stream(walker *w, stream *s, unsigned layers) {
    span head;
    fatbin_error *error = stream_peek(s, &head);
    if (error)
        return error;
    const package_format *format = package_identify(head);
    if (format)
        return walk_package(w, format, s, layers);
    if (host_identify(head) == FORMAT_DATA && hint_of(w) == HINT_NONE)
        return NULL;
    mapping bytes;
    if (!(error = stream_collect(s, &bytes)))
        visit_file(w, bytes, false);
    return error;
}

static void walk_file(walker *w, const char *path, bool named) {
    w->path = path;
    mapping bytes;
    fatbin_error *error = named && strcmp(path, "-") == 0
                              ? mapping_from_descriptor(STDIN_FILENO, &bytes)
                              : mapping_open(path, &bytes);
    if (error) {
        report(w, error);
        return;
    }
    if (named)
        w->total = bytes.bytes.size;
    w->budget = (unpack_budget){
        .allowed = WALK_UNPACK_ALLOWANCE + (uint64_t)WALK_UNPACK_RATIO * bytes.bytes.size,
        .tick = show_progress,
        .context = w,
    };
    w->file = stream_of_mapping(&bytes, &w->budget);
    show_progress(w);

    const package_format *format = package_identify(bytes.bytes);
    if (format) {
        report(w, walk_package(w, format, &w->file, 0));
        mapping_close(&bytes);
    } else {
        visit_file(w, bytes, named);
    }
}

static void walk_folder(walker *w, const char *path) {
    folder_listing listing;
    w->path = path;
    report(w, folder_list(path, &listing));
    for (size_t i = 0; i < listing.entries.count; i++)
        w->total += listing.entries.items[i].size;
    for (size_t i = 0; i < listing.entries.count; i++) {
        const folder_entry *entry = &listing.entries.items[i];
        w->path = entry->path;
        if (entry->error_number)
            report(w, error_from_errno(entry->error_number, "cannot read"));
        else
            walk_file(w, entry->path, false);
        w->done += entry->size;
    }
    folder_listing_free(&listing);
}

void walk_path(const char *path, const walk_visitor *visitor) {
    walker w = {.visitor = visitor};
    struct stat status;
    if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        walk_folder(&w, path);
    else
        walk_file(&w, path, true);
    text_free(&w.member);
}
