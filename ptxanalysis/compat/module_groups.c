/* Describes one module, or groups of modules, in words. */
#include "compat/module_groups.h"

#define GROUPS_SHOWN 4

typedef struct module_group {
    const char *remark;
    const fatbin_module *first;
    size_t modules;
    size_t kernels;
    bool partly_counted; /* some of its modules were not opened */
    const char *first_kernel;
} module_group;

bool describe_share(text *out, size_t part, size_t whole, const char *noun) {
    if (whole == 1) {
        text_printf(out, "its %s", noun);
        return false;
    }
    if (part == 2 && whole == 2) {
        text_printf(out, "both %ss", noun);
        return true;
    }
    if (part == whole) {
        text_add(out, "all ");
    } else {
        text_add_count(out, part);
        text_add(out, " of ");
    }
    text_add_count(out, whole);
    text_printf(out, " %ss", noun);
    return part != 1;
}

static void add_to_group(module_group *group, const survey *s, const fatbin_module *module) {
    const image_facts *facts = survey_module(s, module);
    group->first = group->first ? group->first : module;
    group->modules++;
    group->partly_counted |= !facts;
    group->kernels += facts ? facts->kernel_count : 0;
    if (facts && !group->first_kernel)
        group->first_kernel = facts->first_kernel;
}

static void describe_kernels(text *out, const module_group *group) {
    if (!group->first_kernel)
        return;
    text_add(out, " (");
    text_add_kernel_name(out, group->first_kernel);
    if (group->partly_counted) {
        text_add(out, " and more kernels");
    } else if (group->kernels > 1) {
        text_add(out, " and ");
        text_add_count(out, group->kernels - 1);
        text_printf(out, " more kernel%s", plural(group->kernels - 1));
    }
    text_add(out, ")");
}

void describe_module(text *out, const survey *s, const fatbin_module *module) {
    module_group alone = {0};
    add_to_group(&alone, s, module);
    text_printf(out, "module %zu", module->index);
    if (module->member)
        text_printf(out, " in %s", module->member);
    describe_kernels(out, &alone);
    if (survey_module_holds(s, module) == HOLDS_VARIABLES)
        text_add(out, " (variables, and no kernels)");
}

void module_groups_add(module_groups *g, const survey *s, const fatbin_module *module,
                       const char *remark) {
    const map_entry *entry;
    if (!array_reserve(&g->groups, g->groups.count + 1) ||
        !(entry = map_intern(&g->by_remark, &g->arena, remark, strlen(remark)))) {
        g->failed = true;
        return;
    }
    if (entry->number == g->groups.count)
        g->groups.items[g->groups.count++] = (module_group){.remark = entry->key};
    add_to_group(&g->groups.items[entry->number], s, module);
}

static int largest_first(const void *left, const void *right) {
    const module_group *a = left;
    const module_group *b = right;
    if (a->modules != b->modules)
        return a->modules > b->modules ? -1 : 1;
    return (a->first->index > b->first->index) - (a->first->index < b->first->index);
}

static void describe_group(text *out, const survey *s, const module_group *group) {
    if (group->modules == 1) {
        describe_module(out, s, group->first);
    } else {
        text_add(out, "each of ");
        text_add_count(out, group->modules);
        text_add(out, " modules");
        describe_kernels(out, group);
    }
    text_printf(out, " %s\n", group->remark);
}

void module_groups_finish(module_groups *g, const survey *s, text *lines) {
    lines->failed |= g->failed;
    if (g->failed)
        g->groups.count = 0;
    array_sort(&g->groups, largest_first);
    size_t shown = g->groups.count > GROUPS_SHOWN ? GROUPS_SHOWN - 1 : g->groups.count;
    size_t other_modules = 0;
    for (size_t i = 0; i < g->groups.count; i++) {
        if (i < shown)
            describe_group(lines, s, &g->groups.items[i]);
        else
            other_modules += g->groups.items[i].modules;
    }
    if (other_modules) {
        text_add_count(lines, other_modules);
        text_printf(lines, " more modules were built in %zu other ways; --json lists them\n",
                    g->groups.count - shown);
    }
    array_free(&g->groups);
    map_free(&g->by_remark);
    arena_free(&g->arena);
}
