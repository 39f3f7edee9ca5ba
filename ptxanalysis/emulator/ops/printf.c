/* A kernel's printf. Its arguments lie in a buffer, each aligned to its own size. As with a GPU,
 * the host's C library formats each one. */
#include "emulator/ops/printf.h"

#include "emulator/core/float_format.h"

#include <stdlib.h>

#define MAX_STRING MIB
#define MAX_WIDTH 65536

bool emu_read_string(const emu_thread *thread, uint64_t address, size_t limit, text *out) {
    if (!address) {
        text_add(out, limit >= strlen("(null)") ? "(null)" : "");
        return true;
    }
    for (size_t i = 0; i < min_u64(limit, MAX_STRING); i++) {
        char c;
        if (!emu_peek(thread, address + i, 1, &c))
            return false;
        if (!c)
            break;
        text_add_char(out, c);
    }
    return true;
}

typedef struct {
    const emu_thread *thread;
    uint64_t address;
    int32_t count;
    bool has_faulted;
} argument_reader;

static uint64_t next_argument(argument_reader *reader, uint32_t size) {
    uint64_t value = 0;
    reader->address = align_up(reader->address, size);
    if (!reader->has_faulted)
        reader->has_faulted = !emu_peek(reader->thread, reader->address, size, &value);
    reader->address += size;
    reader->count++;
    return value;
}

typedef struct {
    char flags[8];
    int width, precision; /* A negative precision means that there is none. */
    unsigned bits;        /* of an integer */
    char conversion;
} specification;

static int read_number(const char **at, argument_reader *reader) {
    long number;
    if (**at == '*') {
        ++*at;
        number = (int32_t)next_argument(reader, sizeof(int32_t));
    } else {
        size_t digits = strspn(*at, "0123456789");
        number = digits ? strtol(*at, NULL, 10) : 0;
        *at += digits;
    }
    return number > MAX_WIDTH ? MAX_WIDTH : number < -MAX_WIDTH ? -MAX_WIDTH : (int)number;
}

/* Reads what follows a percent sign, up to its conversion. */
static specification read_specification(const char **at, argument_reader *reader) {
    specification spec = {.precision = -1, .bits = 32};
    for (size_t count = 0; **at && strchr("-+ #0", **at); ++*at)
        if (!strchr(spec.flags, **at))
            spec.flags[count++] = **at;
    spec.width = read_number(at, reader);
    if (**at == '.') {
        ++*at;
        spec.precision = read_number(at, reader);
    }
    for (; **at && strchr("hlLjzt", **at); ++*at)
        spec.bits = **at != 'h' ? 64 : spec.bits == 16 ? 8 : 16;
    spec.conversion = **at;
    return spec;
}

/* The format is made here from checked parts, and takes a width, a precision and one value. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static void print_value(text *out, const specification *spec, const char *length, ...) {
    text format = {0};
    text_printf(&format, "%%%s*.*%s%c", spec->flags, length, spec->conversion);
    va_list arguments;
    va_start(arguments, length);
    text_vprintf(out, text_string(&format), arguments);
    va_end(arguments);
    out->failed |= format.failed;
    text_free(&format);
}
#pragma GCC diagnostic pop

static void print_integer(text *out, const specification *spec, argument_reader *reader) {
    unsigned spare = 64 - spec->bits;
    uint64_t value = next_argument(reader, spec->bits == 64 ? 8 : 4) << spare;
    bool is_signed = spec->conversion == 'd' || spec->conversion == 'i';
    value = is_signed ? (uint64_t)((int64_t)value >> spare) : value >> spare;
    print_value(out, spec, "ll", spec->width, spec->precision, (long long)value);
}

static void print_string(text *out, const specification *spec, argument_reader *reader) {
    uint64_t address = next_argument(reader, 8);
    text string = {0};
    size_t limit = spec->precision < 0 ? SIZE_MAX : (size_t)spec->precision;
    if (!reader->has_faulted)
        reader->has_faulted = !emu_read_string(reader->thread, address, limit, &string);
    print_value(out, spec, "", spec->width, -1, text_string(&string));
    out->failed |= string.failed;
    text_free(&string);
}

/* Prints one conversion. Returns false if a GPU does not know it. */
static bool convert(text *out, const specification *spec, argument_reader *reader) {
    char conversion = spec->conversion;
    if (conversion == '%')
        text_add_char(out, '%');
    else if (conversion == 'c')
        print_value(out, spec, "", spec->width, -1, (int)next_argument(reader, 4));
    else if (conversion == 's')
        print_string(out, spec, reader);
    else if (conversion == 'p')
        print_value(out, spec, "", spec->width, -1, (void *)(uintptr_t)next_argument(reader, 8));
    else if (conversion && strchr("diouxX", conversion))
        print_integer(out, spec, reader);
    else if (conversion && strchr("fFeEgGaA", conversion))
        print_value(out, spec, "", spec->width, spec->precision,
                    f64_value(next_argument(reader, 8)));
    else
        return false;
    return true;
}

bool emu_format(const emu_thread *thread, uint64_t format, uint64_t arguments, text *out,
                int32_t *result) {
    *result = -1;
    if (!format)
        return true;
    text copy = {0};
    argument_reader reader = {thread, arguments};
    reader.has_faulted = !emu_read_string(thread, format, SIZE_MAX, &copy);
    for (const char *at = text_string(&copy);
         *at && !reader.has_faulted && out->size < MAX_STRING;) {
        const char *start = at++;
        if (*start == '%') {
            specification spec = read_specification(&at, &reader);
            at += *at != '\0';
            if (convert(out, &spec, &reader))
                continue;
        }
        text_append(out, start, (size_t)(at - start));
    }
    *result = reader.count;
    out->failed |= copy.failed;
    text_free(&copy);
    return !reader.has_faulted;
}
