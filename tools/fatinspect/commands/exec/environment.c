/* Finds the stand-ins from the command's own path, so that an installation can be moved. */
#include "commands/exec/environment.h"

#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

#ifndef SANITIZER_LIBRARY
#define SANITIZER_LIBRARY ""
#endif

static fatbin_error *find_stand_ins(char folder[PATH_MAX]) {
    static const char *const places[] = {INSTALLED_STAND_INS, "../lib/fatinspect"};
    char command[PATH_MAX];
    if (!realpath("/proc/self/exe", command))
        return error_from_errno(errno, "cannot tell where fatinspect is installed");
    *strrchr(command, '/') = 0;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        text library = {0};
        text_printf(&library, "%s/%s/libcuda.so.1", command, places[i]);
        bool found = realpath(text_string(&library), folder) != NULL;
        text_free(&library);
        if (found) {
            *strrchr(folder, '/') = 0;
            return NULL;
        }
    }
    return error_new(FATBIN_ERR_NOT_FOUND,
                     "the stand-in libraries are missing from %s/%s; install fatinspect whole",
                     command, places[0]);
}

/* Prepends `value` to an environment variable's list, and then empties `value`. */
static bool prepend(const char *variable, text *value) {
    char setting[64];
    snprintf(setting, sizeof setting, SETTING_PREFIX "%s", variable);
    bool is_set = setenv(setting, text_string(value), 1) == 0;
    const char *old = getenv(variable);
    if (old && *old)
        text_printf(value, ":%s", old);
    is_set &= !value->failed && setenv(variable, text_string(value), 1) == 0;
    text_clear(value);
    return is_set;
}

/* Preloads the stand-ins, because a program's own DT_RPATH takes priority over LD_LIBRARY_PATH. It
 * sets that as well, for programs that open a library by its plain name. */
static fatbin_error *use_stand_ins(const char *folder) {
    text value = {0};
    text_add(&value, SANITIZER_LIBRARY);
    text_separate(&value, ":");
    text_printf(&value, "%s/libcudart.so.13:%s/libcudart.so.12:%s/libcuda.so.1", folder, folder,
                folder);
    bool is_set = prepend("LD_PRELOAD", &value);
    text_add(&value, folder);
    is_set &= prepend("LD_LIBRARY_PATH", &value);
    text_add(&value, "verify_asan_link_order=0"); /* or a program built with ASan refuses them */
    is_set &= prepend("ASAN_OPTIONS", &value);
    text_free(&value);
    return is_set ? NULL : error_no_memory();
}

static bool suits_loader(const char *path) {
    return path[0] == '/' && !strpbrk(path, " :;$");
}

static fatbin_error *make_folder(exec_environment *s) {
    const char *base = getenv("TMPDIR");
    base = base && suits_loader(base) ? base : "/tmp";
    text_printf(&s->folder, "%s/fatinspect-XXXXXX", base);
    if (s->folder.failed || !mkdtemp(s->folder.data)) {
        text_clear(&s->folder);
        return error_from_errno(errno, "cannot make a folder in %s", base);
    }
    text_printf(&s->report, "%s/findings", s->folder.data);
    text_printf(&s->link, "%s/lib", s->folder.data);
    int file = open(text_string(&s->report), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || close(file) || setenv(SETTING_REPORT, s->report.data, 1))
        return error_from_errno(errno, "cannot make a file in %s", base);
    return NULL;
}

fatbin_error *exec_environment_create(exec_environment *out) {
    *out = (exec_environment){0};
    char folder[PATH_MAX] = "";
    fatbin_error *error = find_stand_ins(folder);
    if (!error)
        error = make_folder(out);
    if (error || suits_loader(folder))
        return error ? error : use_stand_ins(folder);
    /* The loader's lists have no way to quote a space. */
    if (symlink(folder, text_string(&out->link)))
        return error_from_errno(errno, "cannot make the link %s", text_string(&out->link));
    return use_stand_ins(out->link.data);
}

void exec_environment_remove(exec_environment *s) {
    if (s->folder.size) {
        unlink(text_string(&s->link));
        unlink(text_string(&s->report));
        rmdir(s->folder.data);
    }
    text_free(&s->folder);
    text_free(&s->report);
    text_free(&s->link);
}
