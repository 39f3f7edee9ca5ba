/* Keeps child processes on the emulator when their parent gives them an environment of its own, as
 * tox and `env -i` do: the calls that start a program put back what `exec` set. They may run
 * between vfork and exec, so they use no heap. */
#include "base/text.h"
#include "channel.h"
#include "core/bridge.h"

#include <alloca.h>
#include <dlfcn.h>
#include <spawn.h>
#include <string.h>

#define MAX_SETTINGS 32

/* Variables that are lists, to which `exec` adds a part. */
static const char *const lists[] = {"LD_PRELOAD", "LD_LIBRARY_PATH", "ASAN_OPTIONS"};

/* The settings that this process started with, each as NAME=VALUE, followed by NULL. */
static char *settings[MAX_SETTINGS + 1];

typedef int exec_call(const char *, char *const *, char *const *);
typedef int spawn_call(pid_t *, const char *, const posix_spawn_file_actions_t *,
                       const posix_spawnattr_t *, char *const *, char *const *);

static exec_call *next_execve, *next_execvpe;
static spawn_call *next_spawn, *next_spawnp;

static void find_next(void *call, const char *name) {
    void *address = dlsym(RTLD_NEXT, name);
    memcpy(call, (void *)&address, sizeof address);
}

__attribute__((constructor)) static void prepare(void) {
    if (next_execve)
        return;
    find_next((void *)&next_execve, "execve");
    find_next((void *)&next_execvpe, "execvpe");
    find_next((void *)&next_spawn, "posix_spawn");
    find_next((void *)&next_spawnp, "posix_spawnp");
    size_t count = 0;
    for (char **entry = environ; entry && *entry && count < MAX_SETTINGS; entry++)
        if (starts_with(*entry, SETTING_PREFIX) && (settings[count] = strdup(*entry)))
            count++;
}

/* Returns the index of the variable whose name is `prefix` and `name`, or that of the final
 * NULL. */
static size_t find_variable(char *const *variables, const char *prefix, const char *name) {
    size_t i = 0, length = strlen(prefix);
    while (variables[i] &&
           !(starts_with(variables[i], prefix) && starts_with(variables[i] + length, name) &&
             variables[i][length + strlen(name)] == '='))
        i++;
    return i;
}

static const char *value_of(char *const *variables, const char *prefix, const char *name) {
    const char *entry = variables[find_variable(variables, prefix, name)];
    return entry ? strchr(entry, '=') + 1 : "";
}

typedef struct {
    exec_call *exec; /* if NULL, `spawn` is called with the three fields after it */
    spawn_call *spawn;
    pid_t *child;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
} start_method;

static int start(start_method how, const char *program, char *const *arguments,
                 char *const *given) {
    size_t count = 0;
    while (given && given[count])
        count++;
    size_t bytes = (count + MAX_SETTINGS + COUNT_OF(lists) + 1) * sizeof(char *);
    char **variables = memset(alloca(bytes), 0, bytes);
    for (size_t i = 0; i < count; i++)
        variables[i] = given[i];
    /* A child that has settings keeps them: it may be the program of an inner `exec`. */
    if (!*value_of(variables, "", SETTING_REPORT))
        memcpy((void *)(variables + count), (void *)settings, sizeof settings);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const char *part = value_of(settings, SETTING_PREFIX, lists[i]);
        const char *rest = value_of(variables, "", lists[i]);
        if (strstr(rest, part))
            continue;
        char *entry = alloca(strlen(lists[i]) + strlen(part) + strlen(rest) + sizeof "=:");
        char *end = stpcpy(stpcpy(stpcpy(entry, lists[i]), "="), part);
        stpcpy(stpcpy(end, *rest ? ":" : ""), rest);
        variables[find_variable(variables, "", lists[i])] = entry;
    }
    return how.exec
               ? how.exec(program, arguments, variables)
               : how.spawn(how.child, program, how.actions, how.attributes, arguments, variables);
}

/* Another library's constructor may call these before ours has run. */

EXPORTED int execve(const char *path, char *const argv[], char *const envp[]) {
    prepare();
    return start((start_method){next_execve}, path, argv, envp);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[]) {
    prepare();
    return start((start_method){next_execvpe}, file, argv, envp);
}

EXPORTED int execv(const char *path, char *const argv[]) {
    return execve(path, argv, environ);
}

EXPORTED int execvp(const char *file, char *const argv[]) {
    return execvpe(file, argv, environ);
}

EXPORTED int posix_spawn(pid_t *pid, const char *path,
                         const posix_spawn_file_actions_t *file_actions,
                         const posix_spawnattr_t *attrp, char *const argv[], char *const envp[]) {
    prepare();
    return start((start_method){NULL, next_spawn, pid, file_actions, attrp}, path, argv, envp);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file,
                          const posix_spawn_file_actions_t *file_actions,
                          const posix_spawnattr_t *attrp, char *const argv[], char *const envp[]) {
    prepare();
    return start((start_method){NULL, next_spawnp, pid, file_actions, attrp}, file, argv, envp);
}
