/* The values of a command's own options. */
#include "cli/command.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

const char *option_value_at(const invocation *in, const char *name, size_t index) {
    for (size_t i = 0; i < in->options.count; i++)
        if (strcmp(in->options.items[i].option->name, name) == 0 && index-- == 0)
            return in->options.items[i].value;
    return NULL;
}

const char *option_value(const invocation *in, const char *name) {
    for (size_t i = in->options.count; i--;)
        if (strcmp(in->options.items[i].option->name, name) == 0)
            return in->options.items[i].value;
    return NULL;
}

/* Reads decimal digits, and returns what follows them; NULL if there are none or too many. */
static const char *read_digits(const char *string, uint64_t *out) {
    if (!isdigit((unsigned char)*string))
        return NULL;
    char *end;
    errno = 0;
    *out = strtoull(string, &end, 10);
    return errno ? NULL : end;
}

static bool parse_number(const char *string, uint64_t *out) {
    const char *unit = read_digits(string, out);
    uint64_t factor = unit ? size_unit(unit + (*unit == ' ')) : 0;
    return factor && !__builtin_mul_overflow(*out, factor, out);
}

bool option_number(invocation *in, const char *name, uint64_t least, uint64_t most, uint64_t *out) {
    const char *value = option_value(in, name);
    uint64_t number;
    if (!value)
        return true;
    if (!parse_number(value, &number) || number < least || number > most)
        return fail_usage(in, "--%s %s: give a whole number from %" PRIu64 " to %" PRIu64, name,
                          value, least, most);
    *out = number;
    return true;
}

bool option_percent(invocation *in, const char *name, double *out) {
    const char *value = option_value(in, name);
    if (!value)
        return true;
    char *end;
    double percent = strtod(value, &end);
    if (end == value || (*end && strcmp(end, "%") != 0) || !(percent >= 0 && percent <= 100))
        return fail_usage(in, "--%s %s: give a percentage from 0 to 100", name, value);
    *out = percent;
    return true;
}

bool option_dimensions(invocation *in, const char *name, uint32_t out[3]) {
    const char *value = option_value(in, name);
    if (!value)
        return true;
    uint32_t sizes[3] = {1, 1, 1};
    const char *rest = value;
    for (size_t i = 0; i < 3; i++) {
        uint64_t size;
        rest = read_digits(rest + strspn(rest, " "), &size);
        if (!rest || !size || size > UINT32_MAX)
            break;
        sizes[i] = (uint32_t)size;
        if (!*rest) {
            memcpy(out, sizes, sizeof sizes);
            return true;
        }
        if (*rest != ',' && *rest != 'x')
            break;
        rest++;
    }
    return fail_usage(in, "--%s %s: give X, X,Y or X,Y,Z, each a whole number from 1", name, value);
}

bool option_accept(invocation *in, const char *name, fatbin_error *error) {
    if (!error)
        return true;
    fail_usage(in, "--%s: %s", name, fatbin_error_message(error));
    fatbin_error_free(error);
    return false;
}
