#include "frame/inputs.h"

#include <unistd.h>

void binary_fail(invocation *in, binary *b, fatbin_error *error) {
    const char *message = fatbin_error_message(error);
    b->damaged = true;
    fail(in, STATUS_ERROR, "%s: %s", b->label, message);
    add_finding(in, &(finding_row){.severity = SEVERITY_ERROR,
                                   .kind = "unreadable",
                                   .message = message,
                                   .file = b->path,
                                   .member = b->member});
    document_case(&in->document, b->label, "readable", CASE_ERROR, message);
    fatbin_error_free(error);
}

const char *binary_member(binary *b, const fatbin_module *module) {
    if (!module || !module->member)
        return b->member;
    if (!b->member)
        return module->member;
    if (!b->members)
        b->members = arena_alloc(&b->arena, b->file->modules.count, sizeof *b->members);
    if (b->members && !b->members[module->index])
        b->members[module->index] = arena_printf(&b->arena, "%s/%s", b->member, module->member);
    return b->members && b->members[module->index] ? b->members[module->index] : b->member;
}

static fatbin_error *open_path(const invocation *in, const char *path, fatbin_file **out) {
    mapping bytes;
    fatbin_error *error = strcmp(path, "-") == 0 ? mapping_from_descriptor(STDIN_FILENO, &bytes)
                                                 : mapping_open(path, &bytes);
    fatbin_open_opts opts = {.size = sizeof opts, .threads = in->threads};
    return error ? error : file_open_mapping(bytes, &opts, out);
}

size_t inputs_visit(invocation *in, char *const *paths, size_t count, binary_visitor *visit,
                    void *context) {
    size_t visited = 0;
    for (size_t i = 0; i < count; i++) {
        binary b = {.path = paths[i], .label = paths[i]};
        fatbin_error *error = open_path(in, b.path, &b.file);
        if (error) {
            binary_fail(in, &b, error);
            continue;
        }
        for (size_t j = 0; j < b.file->problems.count; j++)
            binary_fail(in, &b, error_copy(b.file->problems.items[j]));
        if (b.file->modules.count) {
            visit(in, &b, context);
            visited++;
        } else if (!b.damaged) {
            note("%s: no device code in this %s", b.label, format_name(b.file->format));
        }
        fatbin_close(b.file);
        arena_free(&b.arena);
    }
    return visited;
}

size_t inputs_visit_operands(invocation *in, binary_visitor *visit, void *context) {
    if (!in->operands.count)
        fail_usage(in, "%s needs a file", in->command->name);
    return inputs_visit(in, in->operands.items, in->operands.count, visit, context);
}
