/* Diagnoses callers that `exec` could not check before the start, because a child process or a
 * library brought them in. */
#include "libcuda/refusals.h"

#include "core/api/call_site.h"
#include "core/api/report.h"
#include "patch/libraries.h"
#include "patch/symbols.h"

#include <errno.h>
#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>

/* Returns the advice to print after the name of a file that asked for a private interface, or NULL
 * if the file works without it. */
static const char *diagnose_caller(const elf_file *elf) {
    runtime_symbols runtime = runtime_symbols_find(elf);
    array_free(&runtime.functions);
    if (!runtime.major && elf_holds_runtime(elf))
        return UNREPLACEABLE_RUNTIME_ADVICE;
    if (elf_holds_compiler(elf))
        return NULL; /* NVRTC and nvJitLink work without the private interface */
    const char *preloaded = getenv("LD_PRELOAD");
    if (runtime.major && !(preloaded && strstr(preloaded, "libcuda.so.1")))
        return "was started without the LD_PRELOAD that exec sets\n"
               "fix: add to that variable, and do not replace it";
    return "has code of NVIDIA's, " CLOSED_LIBRARY_ADVICE;
}

static const char *advice_for(const char *path) {
    mapped_elf caller;
    if (!mapped_elf_open(path, &caller))
        return UNREPLACEABLE_RUNTIME_ADVICE;
    const char *advice = diagnose_caller(&caller.elf);
    mapped_elf_close(&caller);
    return advice;
}

CUresult refuse_private_interface(void) {
    object_file caller = calling_object();
    const char *library = closed_library(basename(caller.name));
    const char *advice = library ? NULL : advice_for(caller.path);
    if (library)
        report_problem(VERIFY_UNJUDGED, "unsupported",
                       "the program needs %s, " CLOSED_LIBRARY_ADVICE, library);
    if (advice)
        report_problem(VERIFY_UNJUDGED, "unsupported", "%s %s", caller.name, advice);
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* Nothing is preloaded into a program that is linked with -static, but it can open this library.
 * It gives us no thread-local storage, so its first call would crash. */
__attribute__((constructor)) static void refuse_static_program(void) {
    const ElfW(Phdr) *segments = (const void *)getauxval(AT_PHDR);
    if (getauxval(AT_BASE))
        return;
    for (size_t i = 0; i < getauxval(AT_PHNUM); i++)
        if (segments[i].p_type == PT_INTERP)
            return; /* the loader was run by hand */
    report_problem(VERIFY_UNJUDGED, "unsupported", "%s " STATIC_PROGRAM_ADVICE,
                   program_invocation_name);
    _exit(EXIT_UNJUDGED);
}
