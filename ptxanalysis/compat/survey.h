/* What is known of one binary, for judging it.
 *
 * Headers decide which image loads. An image must be opened only to learn whether its module holds
 * anything, which toolkit made it, and what its kernels are called. So a survey opens every small
 * module, since the empty ones are among those, and one of each shape; it opens the others only
 * while its budget lasts. A large module that was not opened is taken to hold kernels. */
#ifndef PTXA_COMPAT_SURVEY_H
#define PTXA_COMPAT_SURVEY_H

#include "compat/image_facts.h"
#include "compat/load.h"

typedef struct {
    unsigned threads; /* 0: all cores */
    bool thorough;    /* open every image */
    uint32_t toolkit; /* to assume for cubins that do not tell theirs, or 0 */
    /* Leave these NULL to keep everything. Without an image, a module is judged as if it had been
     * built so; without a module, the binary is. */
    bool (*keeps_image)(void *context, const fatbin_image *image);
    bool (*keeps_module)(void *context, const fatbin_module *module);
    void *context;
} survey_opts;

typedef struct {
    const fatbin_file *file;
    survey_opts opts;
    load_unit_list units;
    bool by_embedded;               /* only embedded modules have kernels, so they decide */
    size_t unopened;                /* images that survey_prepare() wanted, but had no budget for */
    ARRAY(fatbin_error *) problems; /* damage met in the images that were opened */

    struct module_record *records; /* by module */
    uint64_t budget;
    arena arena;
} survey;

/* `*out` is for survey_free() either way. Only running out of memory is an error. */
MUST_USE fatbin_error *survey_open(const fatbin_file *file, const survey_opts *opts, survey *out);
void survey_free(survey *s);

/* Opens what bears on these platforms: first the modules that fail there, then the images that
 * would be loaded. Where an old driver makes their toolkits decisive, it ignores the budget. */
MUST_USE fatbin_error *survey_prepare(survey *s, const platform *platforms, size_t count);
/* Opens these images, whatever the budget. */
MUST_USE fatbin_error *survey_read(survey *s, const image_list *images);

/* NULL unless the image was opened and is sound. */
const image_facts *survey_image(const survey *s, const fatbin_image *image);
/* Of the module's opened images, the one that holds the most; or NULL. */
const image_facts *survey_module(const survey *s, const fatbin_module *module);
holding survey_module_holds(const survey *s, const fatbin_module *module);
holding survey_unit_holds(const survey *s, const load_unit *unit);
/* Whether the unit has a say in the binary's verdict. */
bool survey_counts(const survey *s, const load_unit *unit);
/* The toolkit of a cubin, or of another module of the same shape; 0 if unknown. */
uint32_t survey_toolkit(const survey *s, const fatbin_image *image);
/* The oldest and newest toolkit of the opened cubins that count; zeros if unknown. */
toolkit_range survey_toolkits(const survey *s);

#endif
