/* Folds the verdicts for all GPUs into ranges, and names products that people know. */
#include "cli/overview.h"

#include "compat/module_groups.h"
#include "gpus/gpu.h"

static const struct {
    const char *label;
    tone tone;
} statuses[] = {
    [PTXA_NATIVE] = {"native", TONE_GOOD},           [PTXA_JIT] = {"through JIT", TONE_GOOD},
    [PTXA_UNKNOWN] = {"not promised", TONE_WARNING}, [PTXA_PARTIAL] = {"partial", TONE_WARNING},
    [PTXA_FAILS] = {"does not run", TONE_BAD},
};

tone status_tone(ptxa_status status) {
    return statuses[status].tone;
}

/* Tegra chips lie between the others and follow rules of their own. So ranges pass over them, and
 * one is named only where it differs from the GPU before it. */
static size_t next_in_range(size_t index) {
    do
        index++;
    while (index < gpu_count() && gpu_at(index)->tegra);
    return index;
}

static bool is_odd_tegra(const verdict *matrix, size_t index) {
    return gpu_at(index)->tegra && index > 0 && matrix[index].status != matrix[index - 1].status;
}

static void add_range(text *out, size_t first, size_t last, ptxa_status status) {
    bool from_oldest = first == 0;
    /* Only PTX, or the lack of it, says anything of the GPUs to come. */
    bool to_newest =
        next_in_range(last) == gpu_count() && (status == PTXA_JIT || status == PTXA_FAILS);
    text_separate(out, ", ");
    if (from_oldest && to_newest)
        text_add(out, "every GPU");
    else if (first == last)
        text_add(out, gpu_name(gpu_at(first)).text);
    else if (from_oldest)
        text_printf(out, "%s and older", gpu_name(gpu_at(last)).text);
    else if (to_newest)
        text_printf(out, "%s and later", gpu_name(gpu_at(first)).text);
    else
        text_printf(out, "%s to %s", gpu_name(gpu_at(first)).text, gpu_name(gpu_at(last)).text);
}

static void add_ranges(text *out, const verdict *matrix, ptxa_status status) {
    for (size_t first = 0; first < gpu_count(); first = next_in_range(first)) {
        if (matrix[first].status != status)
            continue;
        size_t last = first;
        while (next_in_range(last) < gpu_count() && matrix[next_in_range(last)].status == status)
            last = next_in_range(last);
        add_range(out, first, last, status);
        first = last;
    }
    for (size_t i = 0; i < gpu_count(); i++) {
        if (matrix[i].status == status && is_odd_tegra(matrix, i)) {
            text_separate(out, ", ");
            text_add(out, gpu_name(gpu_at(i)).text);
        }
    }
}

static void add_products(text *out, const verdict *matrix, ptxa_status status) {
    size_t known = 0;
    for (size_t i = 0; i < gpu_count(); i++)
        known += matrix[i].status == status && gpu_at(i)->is_well_known;
    /* With none of the well known, the two newest stand for the rest. */
    size_t others = 0;
    for (size_t i = 0; i < gpu_count(); i++)
        others += matrix[i].status == status && !gpu_at(i)->tegra;

    for (size_t i = 0; i < gpu_count(); i++) {
        const gpu *g = gpu_at(i);
        if (matrix[i].status != status || g->tegra)
            continue;
        bool named = known ? g->is_well_known : others-- <= 2;
        if (named && *g->examples) {
            text_separate(out, ", ");
            text_append(out, g->examples, strcspn(g->examples, known > 2 ? "," : ""));
        }
    }
    for (size_t i = 0; i < gpu_count(); i++) {
        if (matrix[i].status == status && is_odd_tegra(matrix, i)) {
            text_separate(out, ", ");
            text_add(out, gpu_at(i)->examples);
        }
    }
}

/* The oldest GPU that has the status asks the least of the driver. */
static void add_driver(text *out, const verdict *matrix, ptxa_status status) {
    for (size_t i = 0; i < gpu_count(); i++) {
        if (matrix[i].status == status && matrix[i].min_driver.branch) {
            text_printf(out, " (driver %u or later)", matrix[i].min_driver.branch);
            return;
        }
    }
}

static void add_missing_modules(text *out, const verdict *matrix) {
    size_t least = SIZE_MAX;
    size_t most = 0;
    for (size_t i = 0; i < gpu_count(); i++) {
        if (matrix[i].status == PTXA_PARTIAL && !gpu_at(i)->tegra) {
            size_t running = matrix[i].count[PTXA_NATIVE] + matrix[i].count[PTXA_JIT];
            least = min_u64(least, running);
            most = max_u64(most, running);
        }
    }
    if (most == 0)
        return;
    text_add(out, " (");
    if (least != most) {
        text_add_count(out, least);
        text_add(out, " to ");
    }
    bool is_plural = describe_share(out, most, matrix->modules, "module");
    text_add(out, is_plural ? " run)" : " runs)");
}

reach reach_of(document *d, const verdict *matrix) {
    reach r = {0};
    for (ptxa_status status = PTXA_NATIVE; status <= PTXA_FAILS; status++) {
        if (matrix->damaged || matrix->modules == 0)
            break;
        text words = {0};
        add_ranges(&words, matrix, status);
        r.gpus[status] = document_keep(d, &words);
        add_products(&words, matrix, status);
        if (status <= PTXA_JIT)
            add_driver(&words, matrix, status);
        if (status == PTXA_PARTIAL)
            add_missing_modules(&words, matrix);
        if (status == PTXA_UNKNOWN)
            text_add(&words, " (by NVIDIA's rule for Tegra chips)");
        r.remarks[status] = document_keep(d, &words);
    }
    return r;
}

void reach_show(document *d, const reach *r) {
    static const column columns[] = {{NULL, ""}, {NULL, ""}, {NULL, ""}};
    static const ptxa_status order[] = {PTXA_NATIVE, PTXA_JIT, PTXA_PARTIAL, PTXA_UNKNOWN,
                                        PTXA_FAILS};
    table *rows = document_table(d, "reach", columns, COUNT_OF(columns), FOR_PEOPLE);
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        ptxa_status status = order[i];
        const char *remark = r->remarks[status] ? r->remarks[status] : "";
        if (r->gpus[status])
            table_add(rows, cell_toned(statuses[status].label, statuses[status].tone),
                      cell_text(r->gpus[status]), cell_text(remark + strspn(remark, " ")));
    }
}

void shared_place_add(shared_place *place, const char *label) {
    if (!place->label) {
        place->label = label;
        place->length = strlen(label);
    }
    size_t same = 0;
    while (same < place->length && label[same] == place->label[same])
        same++;
    while (same > 0 && label[same - 1] != '/' && !(same > 1 && starts_with(label + same - 2, ", ")))
        same--;
    place->length = same;
    place->name_length = (int)(same && label[same - 1] == ' ' ? same - 2 : same);
}

void reach_show_overview(document *d, const overview_row *rows, size_t count) {
    static const column columns[] = {
        {NULL, "binary", STYLE_CODE},
        {NULL, "modules"},
        {NULL, "CUDA", .optional = true},
        {NULL, "native", .optional = true},
        {NULL, "through JIT", .optional = true},
        {NULL, "partial", .optional = true},
    };
    d->failed |= !rows;
    if (!rows || count == 0)
        return;
    shared_place place = {0};
    for (size_t i = 0; i < count; i++)
        shared_place_add(&place, rows[i].label);
    document_headline(d, TONE_STRONG, "%zu binaries with device code%s%.*s", count,
                      place.length ? " in " : "", place.name_length, place.label);
    table *overview = document_table(d, "overview", columns, COUNT_OF(columns), FOR_PEOPLE);
    for (size_t i = 0; i < count; i++) {
        const char *const *gpus = rows[i].reach->gpus;
        table_add(overview, cell_text(rows[i].label + place.length), cell_count(rows[i].modules),
                  cell_text(rows[i].toolkit), cell_text(gpus[PTXA_NATIVE]),
                  cell_text(gpus[PTXA_JIT]), cell_toned(gpus[PTXA_PARTIAL], TONE_WARNING));
    }
}
