/* Loads one of the libraries beside this file, launches its two kernels, and prints the results. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library)
        return fprintf(stderr, "%s\n", dlerror()), 2;
    const char *(*first)(void) = dlsym(library, "try_first");
    const char *(*second)(void) = dlsym(library, "try_second");
    printf("%s\t", first());
    printf("%s\n", second());
}
