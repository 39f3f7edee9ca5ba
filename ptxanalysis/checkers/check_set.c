/* Parses the names of checks, as --check spells them. */
#include "checkers/checker.h"

#define AS_NAMED_SET(id, name, definition) {name, CHECK_##id},
#define AS_LISTED_NAME(id, name, definition) name ", "

static const struct {
    const char *name;
    unsigned checks;
} sets[] = {{"all", CHECK_ALL}, {"none", 0}, CHECK_TABLE(AS_NAMED_SET, CHECK_SKIP)};

static const char choices[] = CHECK_TABLE(AS_LISTED_NAME, CHECK_SKIP) "all and none";

fatbin_error *check_set_parse(const char *list, unsigned *checks) {
    for (const char *item = list;; item++) {
        size_t length = strcspn(item, ",");
        size_t i = 0;
        while (i < COUNT_OF(sets) &&
               (strlen(sets[i].name) != length || memcmp(sets[i].name, item, length) != 0))
            i++;
        if (i == COUNT_OF(sets))
            return error_new(FATBIN_ERR_ARGUMENT, "there is no check '%.*s'; choose among %s",
                             (int)min_u64(length, KIB), item, choices);
        *checks |= sets[i].checks;
        item += length;
        if (!*item)
            return NULL;
    }
}
