#include "cli/images.h"

static const column columns[] = {
    PLACE_COLUMNS,
    {"module", "module"},
    {"index", "image"},
    {"origin", "origin"},
    {"section", "section", .optional = true},
    {"offset", "offset", STYLE_HEX},
    {"kind", "kind"},
    {"target", "target"},
    {"ptx_version", "ISA", .optional = true},
    {"bytes", "size", STYLE_BYTES},
    {"stored_bytes", "stored", STYLE_BYTES},
    {"compression", "compression"},
    {"debug"},
    {"identifier", "source", STYLE_CODE, .optional = true},
};

table *images_table(document *d, audience readers) {
    return document_table(d, "images", columns, COUNT_OF(columns), readers);
}

void images_add(table *images, binary *b, const image_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        const fatbin_image *image = list->items[i];
        const fatbin_module *module = image->module;
        char version[16];
        bool is_ptx = image->target.kind == FATBIN_PTX;
        if (is_ptx)
            snprintf(version, sizeof version, "%u.%u", image->version_major, image->version_minor);
        table_add(images, PLACE_CELLS(b, module), cell_count(module->index),
                  cell_count(image->index), cell_text(origin_name(module->origin)),
                  cell_text(module->section), cell_count(image->offset),
                  cell_text(kind_name(image->target.kind)), cell_text(image->target_name.text),
                  cell_text(is_ptx ? version : NULL), cell_count(image->size),
                  cell_count(image->payload.size), cell_text(compression_name(image->compression)),
                  cell_bool(image->debug), cell_text(image->identifier));
    }
}
