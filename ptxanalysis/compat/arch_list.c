/* Reads and writes the build systems' spellings of targets. */
#include "compat/arch_list.h"

#include "base/spelling.h"
#include "compat/nvcc_build.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#define ITEM_MAX 48
#define SEPARATORS ";, \t\r\n\"'"

/* PyTorch's names, and the lists that they stand for. */
static const struct {
    const char *name, *items[4];
} torch_names[] = {
    {"Kepler", {"3.5+PTX"}},
    {"Kepler+Tesla", {"3.7"}},
    {"Maxwell", {"5.0", "5.2+PTX"}},
    {"Maxwell+Tegra", {"5.3"}},
    {"Pascal", {"6.0", "6.1+PTX"}},
    {"Volta", {"7.0+PTX"}},
    {"Volta+Tegra", {"7.2"}},
    {"Turing", {"7.5+PTX"}},
    {"Ampere", {"8.0", "8.6+PTX"}},
    {"Ampere+Tegra", {"8.7"}},
    {"Ada", {"8.9+PTX"}},
    {"Hopper", {"9.0+PTX"}},
    {"Blackwell", {"10.0", "10.3", "12.0", "12.1+PTX"}},
    {"Blackwell+Tegra", {"11.0"}},
};

static const struct {
    const char *name, *flags;
} cmake_names[] = {{"all", "-arch=all"}, {"all-major", "-arch=all-major"}, {"OFF", ""}};

/* What may follow a number, which PyTorch writes with a dot and CMake without. */
typedef struct {
    const char *ending;
    bool dotted, cubin, ptx;
} number_form;

static const number_form number_forms[] = {
    {"", true, true, false},       {"+PTX", true, true, true},       {"", false, true, true},
    {"-real", false, true, false}, {"-virtual", false, false, true},
};

const char *arch_list_as_flags(const char *list) {
    list = skip_blanks(list);
    size_t length = strcspn(list, SEPARATORS);
    if (list[length + strspn(list + length, SEPARATORS)])
        return NULL;
    for (size_t i = 0; i < COUNT_OF(cmake_names); i++)
        if (strlen(cmake_names[i].name) == length && !strncmp(list, cmake_names[i].name, length))
            return cmake_names[i].flags;
    return NULL;
}

static target_spelling number_spelling(target t, bool dotted) {
    target_spelling name;
    char suffix[] = {t.suffix, '\0'};
    (void)snprintf(name.text, sizeof name.text, "%u%s%u%s", t.number / 10, dotted ? "." : "",
                   t.number % 10, suffix);
    return name;
}

static uint32_t nearest_number(uint32_t typed) {
    uint32_t nearest = target_number_after(0);
    for (uint32_t number = 0; (number = target_number_after(number));) {
        if (llabs((long long)number - typed) < llabs((long long)nearest - typed))
            nearest = number;
    }
    return nearest;
}

target nearest_target(const char *typed, fatbin_kind likely) {
    typed += strspn(typed, " \"'");
    target t = {.kind = likely};
    if (strncasecmp(typed, "co", 2) == 0)
        t.kind = FATBIN_PTX;
    else if (strncasecmp(typed, "lto", 3) == 0)
        t.kind = FATBIN_LTO;

    const char *at = typed + strcspn(typed, "0123456789");
    for (; isdigit((unsigned char)*at) || *at == '.'; at++)
        if (*at != '.' && t.number < 100)
            t.number = t.number * 10 + (uint32_t)(*at - '0');
    if (t.number == 0)
        t.number = 80;
    else if (t.number < 13) /* a major version alone */
        t.number *= 10;
    else if (t.number >= 300) /* as __CUDA_ARCH__ has it */
        t.number /= 10;
    t.number = nearest_number(t.number);
    t.suffix = (char)tolower((unsigned char)*at);
    if ((t.suffix != 'a' && t.suffix != 'f') || !target_toolkits(t).first)
        t.suffix = 0;
    return t;
}

static bool add_numbered(const char *item, target_set *out) {
    target t = nearest_target(item, FATBIN_CUBIN);
    if (strcmp(item, target_name(t).text) == 0) {
        target_set_add(out, t);
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(number_forms); i++) {
        const number_form *form = &number_forms[i];
        target_spelling number = number_spelling(t, form->dotted);
        if (!starts_with(item, number.text) ||
            strcmp(item + strlen(number.text), form->ending) != 0)
            continue;
        if (form->cubin)
            target_set_add(out, (target){FATBIN_CUBIN, t.number, t.suffix});
        if (form->ptx)
            target_set_add(out, (target){FATBIN_PTX, t.number, t.suffix});
        return true;
    }
    return false;
}

static bool add_named(const char *item, target_set *out) {
    for (size_t i = 0; i < COUNT_OF(torch_names); i++) {
        if (strcmp(item, torch_names[i].name) != 0)
            continue;
        for (size_t j = 0; j < COUNT_OF(torch_names[i].items) && torch_names[i].items[j]; j++)
            add_numbered(torch_names[i].items[j], out);
        return true;
    }
    return false;
}

static fatbin_error *misspelt_name(const char *item) {
    if (arch_list_as_flags(item))
        return error_new(FATBIN_ERR_ARGUMENT, "'%s' must stand alone in the list", item);
    spelling guess = {.typed = item};
    for (size_t i = 0; i < COUNT_OF(torch_names); i++)
        spelling_consider(&guess, torch_names[i].name);
    for (size_t i = 0; i < COUNT_OF(cmake_names); i++)
        spelling_consider(&guess, cmake_names[i].name);
    if (guess.best)
        return error_new(FATBIN_ERR_ARGUMENT, "'%s' names no targets; did you mean '%s'?", item,
                         guess.best);
    return error_new(FATBIN_ERR_ARGUMENT,
                     "'%s' names no targets; write a list such as '8.0;9.0+PTX', '80-real;90' or "
                     "'sm_80 compute_90'",
                     item);
}

static fatbin_error *misspelt_number(const char *item) {
    target t = nearest_target(item, FATBIN_CUBIN);
    const char *ending = "";
    const char *tail = item + strcspn(item, "+-");
    if (strchr(item, '+') || strpbrk(item, "xX"))
        ending = "+PTX";
    else if (*tail && isdigit((unsigned char)*item))
        ending = strpbrk(tail, "vV") ? "-virtual" : "-real";
    bool dotted = *ending ? *ending == '+' : strchr(item, '.') != NULL;
    target_spelling stem =
        isdigit((unsigned char)*item) || *ending ? number_spelling(t, dotted) : target_name(t);
    return error_new(FATBIN_ERR_ARGUMENT, "'%s' is no target; did you mean '%s%s'?", item,
                     stem.text, ending);
}

fatbin_error *arch_list_parse(const char *list, target_set *out) {
    *out = (target_set){0};
    for (const char *at = skip_blanks(list); *at; at = skip_blanks(at)) {
        size_t length = strcspn(at, SEPARATORS);
        char item[ITEM_MAX] = {0};
        memcpy(item, at, min_u64(length, sizeof item - 1));
        at += length ? length : 1;
        if (length && !add_numbered(item, out) && !add_named(item, out))
            return strpbrk(item, "0123456789") ? misspelt_number(item) : misspelt_name(item);
    }
    return out->count ? NULL : error_new(FATBIN_ERR_ARGUMENT, "the list of targets is empty");
}

static void add_gencodes(text *out, const target_set *targets) {
    for (size_t i = 0; i < targets->count; i++) {
        target t = targets->items[i];
        text_printf(out, "%s-gencode arch=%s,code=%s", i ? " " : "",
                    target_name((target){FATBIN_PTX, t.number, t.suffix}).text,
                    target_name(t).text);
    }
}

/* Adds the targets as a list for CMake or PyTorch. A cubin and its PTX share one item. */
static void add_list(text *out, const target_set *targets, bool for_torch) {
    const char *separator = "";
    for (size_t i = 0; i < targets->count; i++) {
        target t = targets->items[i];
        bool cubin = target_set_has(targets, (target){FATBIN_CUBIN, t.number, t.suffix});
        bool ptx = target_set_has(targets, (target){FATBIN_PTX, t.number, t.suffix});
        if (t.kind == FATBIN_PTX && cubin)
            continue;
        const char *ending = ptx ? "+PTX" : "";
        if (!for_torch)
            ending = cubin ? "" : "-virtual";
        text_printf(out, "%s%s%s", separator, number_spelling(t, for_torch).text, ending);
        separator = ";";
    }
}

/* Adds the range of toolkits that can build all the targets, unless every recent toolkit can. */
static void add_toolkits(text *out, const target_set *targets) {
    toolkit_range all = {toolkit_at(0)->version, 0};
    for (size_t i = 0; i < targets->count; i++) {
        toolkit_range range = target_toolkits(targets->items[i]);
        all.first = range.first > all.first ? range.first : all.first;
        all.last = range.last && (!all.last || range.last < all.last) ? range.last : all.last;
    }
    if (all.last ? all.first > all.last : all.first < 118)
        return;
    text_add(out, " (needs ");
    describe_toolkits(out, all);
    text_add(out, ")");
}

void describe_adding(text *out, const target_set *targets) {
    text_add(out, "add ");
    add_gencodes(out, targets);
    if (!target_set_first(targets, FATBIN_LTO)) {
        text_add(out, " to nvcc, ");
        add_list(out, targets, false);
        text_add(out, " to CMAKE_CUDA_ARCHITECTURES, or ");
        add_list(out, targets, true);
        text_add(out, " to TORCH_CUDA_ARCH_LIST");
    }
    add_toolkits(out, targets);
}
