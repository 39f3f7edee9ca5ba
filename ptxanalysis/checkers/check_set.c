/* The names of the checks, as --check spells them. */
#include "checkers/checker.h"

fatbin_error *check_set_parse(const char *list, unsigned *checks) {
    static const struct {
        const char *name;
        unsigned checks;
    } names[] = {
        {"race", CHECK_RACE}, {"init", CHECK_INIT}, {"leak", CHECK_LEAK},
        {"all", CHECK_ALL},   {"none", 0},
    };
    for (const char *item = list;; item++) {
        size_t length = strcspn(item, ",");
        size_t i = 0;
        while (i < COUNT_OF(names) &&
               (strlen(names[i].name) != length || memcmp(names[i].name, item, length) != 0))
            i++;
        if (i == COUNT_OF(names))
            return error_new(
                FATBIN_ERR_ARGUMENT,
                "there is no check '%.*s'; choose among race, init, leak, all and none",
                (int)min_u64(length, KIB), item);
        *checks |= names[i].checks;
        item += length;
        if (!*item)
            return NULL;
    }
}
