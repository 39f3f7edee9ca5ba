/* Standard output and standard error, in cuobjdump's manner. */
#include <stddef.h>

#include "commands/cuobjdump/dump.h"
#include "container/layout.h"
#include "output/cells.h"
#include "output/escape.h"

#define FLUSH_SIZE (256 * KIB)

void dump_flush(dump *d) {
    if (!d->terminal) { /* a file or a pipe gets the bytes unescaped */
        flush_text(&d->out, d->stream);
        return;
    }
    text escaped = {0};
    escape_lines(&escaped, text_span(&d->out));
    text_clear(&d->out);
    d->out.failed |= !finish_text(&escaped, d->stream);
}

void dump_flush_if_full(dump *d) {
    if (d->out.size >= FLUSH_SIZE)
        dump_flush(d);
}

void dump_message(dump *d, const char *level, const char *format, ...) {
    text raw = {0}, line = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&raw, format, args);
    va_end(args);
    text_printf(&line, "cuobjdump %-8s: ", level);
    escape_lines(&line, text_span(&raw));
    text_add_char(&line, '\n');
    dump_flush(d);
    fflush(d->stream);
    d->out.failed |= !finish_text(&line, stderr);
    text_free(&raw);
}

void dump_fail(dump *d, fatbin_error *error) {
    dump_message(d, "fatal", "%s", fatbin_error_message(error));
    fatbin_error_free(error);
    d->status = DUMP_FATAL;
}

void dump_no_device_code(dump *d) {
    dump_message(d, "info", "File '%s' does not contain device code", d->path);
    d->status = DUMP_NO_DEVICE_CODE;
}

/* The header points to a descriptor, which points to the text. */
const char *entry_options(const fatbin_image *image) {
    uint64_t descriptor = span_le(image->entry, offsetof(entry_header, options_at), 4);
    if (!descriptor || !span_le(image->entry, descriptor, 4))
        return NULL;
    return image->options ? image->options : "";
}

target_spelling entry_target(const fatbin_image *image) {
    return target_name((target){FATBIN_CUBIN, image->target.number, image->target.suffix});
}

target_spelling cubin_target(target t) {
    return target_name((target){FATBIN_CUBIN, t.number, t.suffix == 'a' ? 'a' : '\0'});
}
