#include "base/error.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

struct fatbin_error {
    fatbin_errc code;
    char *message;
    bool is_static; /* a field, since each of the two libraries has its own static error */
};

static const fatbin_error out_of_memory = {FATBIN_ERR_NO_MEMORY, "out of memory", true};

fatbin_error *error_no_memory(void) {
    return (fatbin_error *)&out_of_memory; /* never written to, and never freed */
}

static fatbin_error *error_from_text(fatbin_errc code, text *message) {
    char *string = text_take(message);
    fatbin_error *error = string ? malloc(sizeof *error) : NULL;
    if (!error) {
        free(string);
        return error_no_memory();
    }
    *error = (fatbin_error){code, string};
    return error;
}

fatbin_error *error_vnew(fatbin_errc code, const char *format, va_list args) {
    text message = {0};
    text_vprintf(&message, format, args);
    return error_from_text(code, &message);
}

fatbin_error *error_new(fatbin_errc code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fatbin_error *error = error_vnew(code, format, args);
    va_end(args);
    return error;
}

fatbin_error *error_at(fatbin_errc code, uint64_t offset, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fatbin_error *error = error_vnew(code, format, args);
    va_end(args);
    return error_wrap(error, "offset 0x%" PRIx64, offset);
}

fatbin_error *error_from_errno(int number, const char *format, ...) {
    text message = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    char reason[128];
    text_printf(&message, ": %s", strerror_r(number, reason, sizeof reason));
    return error_from_text(FATBIN_ERR_IO, &message);
}

fatbin_error *error_wrap(fatbin_error *error, const char *format, ...) {
    text message = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    text_printf(&message, ": %s", error->message);
    fatbin_errc code = error->code;
    fatbin_error_free(error);
    return error_from_text(code, &message);
}

fatbin_error *error_copy(const fatbin_error *error) {
    return error_new(error->code, "%s", error->message);
}

fatbin_error *options_copy(void *ours, size_t our_size, const void *theirs) {
    memset(ours, 0, our_size);
    if (!theirs)
        return NULL;
    size_t their_size;
    memcpy(&their_size, theirs, sizeof their_size);
    if (their_size < sizeof their_size)
        return error_new(FATBIN_ERR_ARGUMENT, "the options' `size` must be sizeof their struct");
    for (size_t i = our_size; i < their_size; i++)
        if (((const uint8_t *)theirs)[i])
            return error_new(FATBIN_ERR_ARGUMENT, "an option is set that this release lacks");
    memcpy(ours, theirs, min_u64(our_size, their_size));
    return NULL;
}

fatbin_errc fatbin_error_code(const fatbin_error *error) {
    return error->code;
}

const char *fatbin_error_message(const fatbin_error *error) {
    return error->message;
}

void fatbin_error_free(fatbin_error *error) {
    if (!error || error->is_static)
        return;
    free(error->message);
    free(error);
}
