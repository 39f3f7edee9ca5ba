#include "cli/overview.h"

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

void gpu_ranges_show(document *d, const gpu_ranges *r) {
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

void common_prefix_add(common_prefix *place, const char *label) {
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

void overview_show(document *d, const overview_row *rows, size_t count) {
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
    common_prefix place = {0};
    for (size_t i = 0; i < count; i++)
        common_prefix_add(&place, rows[i].label);
    document_headline(d, TONE_STRONG, "%zu binaries with device code%s%.*s", count,
                      place.length ? " in " : "", place.name_length, place.label);
    table *overview = document_table(d, "overview", columns, COUNT_OF(columns), FOR_PEOPLE);
    for (size_t i = 0; i < count; i++) {
        const char *const *gpus = rows[i].ranges->gpus;
        table_add(overview, cell_text(rows[i].label + place.length), cell_count(rows[i].modules),
                  cell_text(rows[i].toolkit), cell_text(gpus[PTXA_NATIVE]),
                  cell_text(gpus[PTXA_JIT]), cell_toned(gpus[PTXA_PARTIAL], TONE_WARNING));
    }
}
