/* Summarises many modules in a few lines, by grouping those that have the same remark. */
#ifndef PTXA_COMPAT_MODULE_GROUPS_H
#define PTXA_COMPAT_MODULE_GROUPS_H

#include "base/map.h"
#include "compat/survey.h"

/* A zeroed struct has no groups. */
typedef struct {
    ARRAY(struct module_group) groups;
    map by_remark;
    arena arena;
    bool failed;
} module_groups;

/* `remark` follows a module's name: "has sm_80, and no PTX". */
void module_groups_add(module_groups *g, const survey *s, const fatbin_module *module,
                       const char *remark);
/* Adds a line for each of the largest groups, and one for the rest, and frees the groups. */
void module_groups_finish(module_groups *g, const survey *s, text *lines);

/* Adds "module 17 (flash_fwd and 11 more kernels)". */
void describe_module(text *out, const survey *s, const fatbin_module *module);

/* Adds "1 of 41 modules", "all 41 modules" or "its module", and returns whether that is plural. */
bool describe_share(text *out, size_t part, size_t whole, const char *noun);

#endif
