/* The public view of files, modules and images. */
#include "model/model.h"

const char *fatbin_version(void) {
    return FATBIN_VERSION;
}

size_t fatbin_problem_count(const fatbin_file *file) {
    return file->problems.count;
}

const fatbin_error *fatbin_problem_at(const fatbin_file *file, size_t index) {
    return index < file->problems.count ? file->problems.items[index] : NULL;
}

size_t fatbin_module_count(const fatbin_file *file) {
    return file->modules.count;
}

const fatbin_module *fatbin_module_at(const fatbin_file *file, size_t index) {
    return index < file->modules.count ? file->modules.items[index] : NULL;
}

fatbin_origin fatbin_module_origin(const fatbin_module *module) {
    return module->origin;
}

const char *fatbin_module_section(const fatbin_module *module) {
    return module->section;
}

const char *fatbin_module_member(const fatbin_module *module) {
    return module->member;
}

size_t fatbin_image_count(const fatbin_module *module) {
    return module->image_count;
}

const fatbin_image *fatbin_image_at(const fatbin_module *module, size_t index) {
    return index < module->image_count ? &module->images[index] : NULL;
}

fatbin_kind fatbin_image_kind(const fatbin_image *image) {
    return image->target.kind;
}

const char *fatbin_image_target(const fatbin_image *image) {
    return image->target_name.text;
}

uint64_t fatbin_image_offset(const fatbin_image *image) {
    return image->offset;
}

uint64_t fatbin_image_stored_size(const fatbin_image *image) {
    return image->payload.size;
}
