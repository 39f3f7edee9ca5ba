/* The host-file finder: ELF, PE, COFF, static archives and plain data, down to image headers. */
#include "fuzz.h"

#include "model/model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fatbin_file *file;
    if (!open_for_fuzzing(data, size, &file))
        return 0;
    for (size_t i = 0; i < file->modules.count; i++) {
        const fatbin_module *module = file->modules.items[i];
        require(span_holds(file->bytes, module->offset, module->stored_size));
        const fatbin_module *linked = fatbin_module_linked_into(module);
        require(!linked || linked->origin == FATBIN_REGISTERED);
        for (size_t j = 0; j < module->image_count; j++)
            require(span_holds(file->bytes, (uint64_t)(module->images[j].entry.data - data),
                               module->images[j].entry.size));
    }
    fatbin_close(file);
    return 0;
}
