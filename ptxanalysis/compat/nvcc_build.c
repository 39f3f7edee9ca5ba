/* nvcc's rules for -arch, -code and -gencode. Every form comes down to pairs of a virtual
 * architecture and a code to make from it. */
#include "compat/nvcc_build.h"

#include "compat/arch_list.h"
#include "compat/load.h"

/* The first toolkits that have these options. */
#define FIRST_WITH_LTO 110
#define FIRST_WITH_ALL 115
#define FIRST_WITH_NATIVE 116

#define REFUSED(...) error_new(FATBIN_ERR_SYNTAX, __VA_ARGS__)

typedef struct {
    const nvcc_line *line;
    const toolkit *cuda;
    nvcc_build *build;
} compiler;

static target as_kind(target t, fatbin_kind kind) {
    t.kind = kind;
    return t;
}

void describe_toolkits(text *out, toolkit_range range) {
    if (range.first == range.last)
        text_printf(out, "CUDA %s", version_name(range.first).text);
    else if (!range.last)
        text_printf(out, "CUDA %s or later", version_name(range.first).text);
    else if (range.first == toolkit_at(0)->version)
        text_printf(out, "CUDA up to %s", version_name(range.last).text);
    else
        text_printf(out, "CUDA %s to %s", version_name(range.first).text,
                    version_name(range.last).text);
}

static fatbin_error *not_in_toolkit(const compiler *c, const char *what, toolkit_range range) {
    text needed = {0};
    describe_toolkits(&needed, range);
    fatbin_error *err = error_new(FATBIN_ERR_UNSUPPORTED, "CUDA %s has no %s, which needs %s",
                                  version_name(c->cuda->version).text, what, text_string(&needed));
    text_free(&needed);
    return err;
}

static fatbin_error *read_target(const compiler *c, const char *word, fatbin_kind likely,
                                 target *out) {
    if (strchr(word, ','))
        return REFUSED("'%s' is a list where one architecture goes; give each its own -gencode",
                       word);
    if (!target_parse(word, out) || strcmp(target_name(*out).text, word) != 0 ||
        !target_toolkits(*out).first)
        return REFUSED("nvcc has no architecture '%s'; did you mean %s?", word,
                       target_name(nearest_target(word, likely)).text);
    if (!toolkit_builds(c->cuda, *out))
        return not_in_toolkit(c, word, target_toolkits(*out));
    if (out->kind == FATBIN_LTO && c->cuda->version < FIRST_WITH_LTO)
        return not_in_toolkit(c, word, (toolkit_range){FIRST_WITH_LTO, 0});
    return NULL;
}

static fatbin_error *read_virtual(const compiler *c, const char *word, target *out) {
    fatbin_error *err = read_target(c, word, FATBIN_PTX, out);
    if (!err && out->kind == FATBIN_CUBIN)
        return REFUSED("with a code given, the architecture must be virtual: write %s for %s",
                       target_name(as_kind(*out, FATBIN_PTX)).text, word);
    return err;
}

/* Returns the rule that forbids making `code` from `arch`, or NULL. */
static const char *broken_rule(target arch, target code) {
    if (code.kind == FATBIN_PTX)
        return target_equal(arch, code) ? NULL
                                        : "PTX is embedded as it was compiled, so the code must "
                                          "equal the architecture, suffix included";
    if (code.number < arch.number)
        return "code can only be made for the architecture's own GPU or a later one";
    bool lto = code.kind == FATBIN_LTO;
    if (arch.suffix == 'a' && (code.suffix != 'a' || (!lto && code.number != arch.number)))
        return "an architecture that ends in 'a' builds only the code with its number and an 'a'";
    if (arch.suffix == 'f' && !same_family(arch.number, code.number))
        return "an architecture that ends in 'f' builds only within its family";
    if (arch.suffix == 'f' && lto && code.suffix != 'f')
        return "an architecture that ends in 'f' builds only LTO code that ends in 'f'";
    if (!arch.suffix && code.suffix == 'f' && code.number / 10 != arch.number / 10)
        return "code that ends in 'f' needs an architecture of the same major version";
    return NULL;
}

/* sm_100 and sm_100f are one code to nvcc, and sm_100a is another. */
static bool same_gpu_code(target a, target b) {
    return a.kind == FATBIN_CUBIN && b.kind == FATBIN_CUBIN && a.number == b.number &&
           (a.suffix == 'a') == (b.suffix == 'a');
}

static fatbin_error *add_image(compiler *c, target arch, target code) {
    built_image made = {code, as_kind(arch, FATBIN_PTX)};
    if (arch.suffix == 'f' && code.kind == FATBIN_CUBIN && !code.suffix)
        made.image.suffix = 'f';
    for (size_t i = 0; i < c->build->images.count; i++) {
        built_image other = c->build->images.items[i];
        if (target_equal(other.image, made.image) && target_equal(other.source, made.source))
            return NULL;
        if (same_gpu_code(other.image, code) &&
            (other.source.suffix == 'f') != (arch.suffix == 'f'))
            return REFUSED("%s is asked for from both %s and %s: one GPU's code cannot come from "
                           "a family architecture and from another; drop one",
                           target_name(code).text, target_name(other.source).text,
                           target_name(made.source).text);
    }
    return array_push(&c->build->images, made) ? NULL : error_no_memory();
}

static fatbin_error *add_pair(compiler *c, const char *arch_word, const char *code_word) {
    target arch = {0};
    target code = {0};
    fatbin_error *err = read_virtual(c, arch_word, &arch);
    if (!err)
        err = read_target(c, code_word, FATBIN_CUBIN, &code);
    if (err)
        return err;
    const char *rule = broken_rule(arch, code);
    if (rule)
        return REFUSED("%s cannot be made from %s: %s", code_word, arch_word, rule);
    if (code.kind == FATBIN_LTO && c->line->unoptimised)
        return REFUSED("%s is for link-time optimisation, which conflicts with -G", code_word);
    if (code.kind == FATBIN_LTO && !c->line->relocatable && !c->line->link_time_opt)
        return REFUSED("%s is relocatable code, so it needs -dc or -rdc=true", code_word);
    return add_image(c, arch, code);
}

/* Adds the code that -arch alone makes besides PTX. */
static fatbin_error *add_machine_code(compiler *c, target t) {
    return add_image(c, t, as_kind(t, c->line->link_time_opt ? FATBIN_LTO : FATBIN_CUBIN));
}

static fatbin_error *add_intermediate(compiler *c, target t) {
    if (t.kind == FATBIN_LTO)
        return add_image(c, t, t);
    fatbin_error *err = add_image(c, t, as_kind(t, FATBIN_PTX));
    return !err && c->line->link_time_opt ? add_machine_code(c, t) : err;
}

static fatbin_error *add_shorthand(compiler *c, target t) {
    fatbin_error *err = NULL;
    if (c->line->output == NVCC_CUBIN_ONLY && t.kind == FATBIN_CUBIN)
        return add_machine_code(c, t);
    if (t.kind == FATBIN_CUBIN)
        err = add_machine_code(c, t);
    if (!err)
        err = add_intermediate(c, t);
    /* With a suffix, the plain form goes in too, for the GPUs that the suffix shuts out. */
    if (!err && t.suffix && c->line->output == NVCC_FATBIN)
        err = add_intermediate(c, (target){t.kind, t.number, 0});
    return err;
}

static fatbin_error *add_all(compiler *c, bool majors_only) {
    target newest_major = {0};
    for (uint32_t number = 0; (number = target_number_after(number));) {
        target t = {FATBIN_CUBIN, number, 0};
        bool oldest = c->build->images.count == 0;
        bool major = t.number % 10 == 0;
        if (!toolkit_builds(c->cuda, t) || (majors_only && !oldest && !major))
            continue;
        fatbin_error *err = add_machine_code(c, t);
        if (err)
            return err;
        if (major)
            newest_major = as_kind(t, FATBIN_PTX);
    }
    return add_image(c, newest_major, newest_major);
}

static target default_target(const toolkit *cuda) {
    if (cuda->version >= 130)
        return (target){FATBIN_CUBIN, 75, 0};
    return (target){FATBIN_CUBIN, cuda->version >= 110 ? 52 : 30, 0};
}

static bool is_named_set(const char *arch) {
    return strcmp(arch, "all") == 0 || strcmp(arch, "all-major") == 0 ||
           strcmp(arch, "native") == 0;
}

static fatbin_error *add_named_set(compiler *c, const char *name) {
    if (c->line->codes.count)
        return REFUSED("-arch=%s chooses the codes itself, so it takes no -code", name);
    c->build->native = strcmp(name, "native") == 0;
    uint32_t first = c->build->native ? FIRST_WITH_NATIVE : FIRST_WITH_ALL;
    if (c->cuda->version < first)
        return not_in_toolkit(c, c->build->native ? "-arch=native" : "-arch=all or all-major",
                              (toolkit_range){first, 0});
    if (c->build->native)
        return add_shorthand(c, default_target(c->cuda));
    return add_all(c, strcmp(name, "all-major") == 0);
}

static fatbin_error *add_arch_and_codes(compiler *c) {
    const nvcc_line *line = c->line;
    if (!line->arch && line->codes.count)
        return REFUSED("-code needs an -arch=compute_NN to say which PTX it is made from");
    if (!line->arch)
        return line->gencodes.count ? NULL : add_shorthand(c, default_target(c->cuda));
    if (is_named_set(line->arch))
        return add_named_set(c, line->arch);

    fatbin_error *err = NULL;
    if (line->codes.count == 0) {
        target t = {0};
        err = read_target(c, line->arch, FATBIN_CUBIN, &t);
        return err ? err : add_shorthand(c, t);
    }
    for (size_t i = 0; i < line->codes.count && !err; i++)
        err = add_pair(c, line->arch, line->codes.items[i]);
    return err;
}

static fatbin_error *check_link_time_opt(const compiler *c) {
    const nvcc_line *line = c->line;
    if (!line->link_time_opt)
        return NULL;
    bool chooses_code = line->gencodes.count > 0;
    for (size_t i = 0; i < line->codes.count; i++)
        chooses_code |= !starts_with(line->codes.items[i], "lto_");
    if (chooses_code)
        return REFUSED("-dlto conflicts with -code and -gencode; ask for code=lto_NN instead");
    if (line->unoptimised || line->output != NVCC_FATBIN)
        return REFUSED("-dlto conflicts with -G, -cubin and -ptx");
    if (c->cuda->version < FIRST_WITH_LTO)
        return not_in_toolkit(c, "-dlto", (toolkit_range){FIRST_WITH_LTO, 0});
    return NULL;
}

/* -cubin and -ptx write one bare image. */
static fatbin_error *keep_single_output(const compiler *c) {
    built_image *images = c->build->images.items;
    size_t count = c->build->images.count;
    if (c->line->output == NVCC_CUBIN_ONLY && (count != 1 || images[0].image.kind != FATBIN_CUBIN))
        return REFUSED("-cubin writes one cubin, so it needs exactly one sm_NN; -fatbin takes any");
    if (c->line->output != NVCC_PTX_ONLY || count == 0)
        return NULL;
    for (size_t i = 1; i < count; i++)
        if (!target_equal(images[i].source, images[0].source))
            return REFUSED("-ptx writes one file, so it needs exactly one virtual architecture");
    images[0].image = images[0].source;
    c->build->images.count = 1;
    return NULL;
}

static int compare_images(const void *left, const void *right) {
    const built_image *a = left;
    const built_image *b = right;
    int order = target_compare(a->image, b->image);
    return order ? order : target_compare(a->source, b->source);
}

fatbin_error *nvcc_predict(const nvcc_line *line, const toolkit *cuda, nvcc_build *out) {
    *out = (nvcc_build){0};
    compiler c = {line, cuda, out};
    fatbin_error *err = check_link_time_opt(&c);
    if (!err)
        err = add_arch_and_codes(&c);
    for (size_t i = 0; i < line->gencodes.count && !err; i++)
        err = add_pair(&c, line->gencodes.items[i].arch, line->gencodes.items[i].code);
    if (!err)
        err = keep_single_output(&c);
    if (err)
        nvcc_build_free(out);
    array_sort(&out->images, compare_images);
    return err;
}

void nvcc_build_free(nvcc_build *build) {
    array_free(&build->images);
}

bool nvcc_accepts(const nvcc_line *line, const toolkit *cuda) {
    nvcc_build build;
    fatbin_error *err = nvcc_predict(line, cuda, &build);
    bool taken = !err && !cuda->driver_only;
    fatbin_error_free(err);
    nvcc_build_free(&build);
    return taken;
}

const toolkit *nvcc_newest_accepting(const nvcc_line *line, driver_version driver) {
    const toolkit *newest = NULL;
    for (size_t i = 0; toolkit_at(i) && driver_meets(driver, toolkit_at(i)->driver); i++)
        if (nvcc_accepts(line, toolkit_at(i)))
            newest = toolkit_at(i);
    return newest;
}
