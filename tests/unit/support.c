#include "support.h"

#include <string.h>

void assert_ok_at(fatbin_error *error, const char *file, int line) {
    if (!error)
        return;
    print_error("unexpected error: %s\n", fatbin_error_message(error));
    fatbin_error_free(error);
    _fail(file, line);
}

void assert_error_at(fatbin_error *error, fatbin_errc code, const char *part, const char *file,
                     int line) {
    const char *message = error ? fatbin_error_message(error) : "no error";
    if (!error || fatbin_error_code(error) != code || !strstr(message, part)) {
        print_error("wanted error %d with \"%s\", got: %s\n", code, part, message);
        _fail(file, line);
    }
    fatbin_error_free(error);
}

uint64_t next_random(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15U;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
}
