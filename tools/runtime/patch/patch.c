/* Replaces the runtime that nvcc links statically. As each object is loaded, the entry of every API
 * function in it is overwritten with a jump to the stand-in of the same version. Most entries are
 * too short for an absolute jump, so they take a relative one to a page of absolute ones nearby. */
#include "core/bridge.h"
#include "patch/symbols.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#define FAR_JUMP_SIZE 16
#define SEARCH_STEP (64 * KIB)

/* Each entry starts with the landing pad that control-flow protection wants. */
#if defined(__x86_64__)

#define NEAR_JUMP_SIZE 9
#define NEAR_RANGE (2 * GIB - 16 * MIB)
static const uint8_t near_jump_start[] = {0xf3, 0x0f, 0x1e, 0xfa, 0xe9}; /* endbr64; jmp rel32 */

static void write_near_jump(uint8_t *at, const uint8_t *to) {
    int32_t distance = (int32_t)((intptr_t)to - (intptr_t)(at + NEAR_JUMP_SIZE));
    memcpy(at, near_jump_start, sizeof near_jump_start);
    memcpy(at + sizeof near_jump_start, &distance, sizeof distance);
}

static void write_far_jump(uint8_t *at, void *to) {
    static const uint8_t jump[8] = {0xff, 0x25, 0x02, 0, 0, 0, 0xcc, 0xcc}; /* jmp *2(%rip) */
    memcpy(at, jump, sizeof jump);
    memcpy(at + sizeof jump, (void *)&to, sizeof to);
}

#elif defined(__aarch64__)

#define NEAR_JUMP_SIZE 8
#define NEAR_RANGE (112 * MIB)

static void write_near_jump(uint8_t *at, const uint8_t *to) {
    uint32_t words = (uint32_t)(((intptr_t)to - (intptr_t)(at + 4)) / 4) & 0x03ffffff;
    const uint32_t jump[] = {0xd503245f, 0x14000000 | words}; /* bti c; b */
    memcpy(at, jump, sizeof jump);
}

static void write_far_jump(uint8_t *at, void *to) {
    static const uint32_t jump[] = {0x58000050, 0xd61f0200}; /* ldr x16, .+8; br x16 */
    memcpy(at, jump, sizeof jump);
    memcpy(at + sizeof jump, (void *)&to, sizeof to);
}

#else
#error "CUDA programs are built for x86-64 and aarch64"
#endif

typedef struct {
    uint8_t *entry;
    void *stand_in;
} redirection;

typedef ARRAY(redirection) redirection_list;

/* An object that has been dealt with. Another may come to the same address once it is closed, so
 * the first patched entry is remembered too. */
typedef struct {
    const void *headers;
    const uint8_t *entry; /* NULL if it had no runtime */
    uint8_t jump[NEAR_JUMP_SIZE];
} seen_object;

static ARRAY(seen_object) seen;
static unsigned long long loads_seen, unloads_seen;

static uint8_t *map_near(uintptr_t address, size_t size) {
    uintptr_t origin = address / SEARCH_STEP * SEARCH_STEP;
    /* Downwards first: above a program lies its heap. */
    for (int direction = -1; direction <= 1; direction += 2) {
        for (uintptr_t gap = SEARCH_STEP; gap < NEAR_RANGE && (direction > 0 || gap < origin);
             gap += SEARCH_STEP) {
            void *hint = (void *)(direction < 0 ? origin - gap : origin + gap);
            void *got =
                mmap(hint, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (got == hint)
                return got;
            if (got != MAP_FAILED)
                munmap(got, size);
        }
    }
    return NULL;
}

/* Code is writable or executable, never both. */
static bool redirect(const redirection_list *list) {
    uintptr_t low = UINTPTR_MAX, high = 0, page = (uintptr_t)getpagesize();
    for (size_t i = 0; i < list->count; i++) {
        low = min_u64(low, (uintptr_t)list->items[i].entry / page * page);
        high = max_u64(high, (uintptr_t)list->items[i].entry + NEAR_JUMP_SIZE);
    }
    size_t size = list->count * FAR_JUMP_SIZE;
    uint8_t *jumps = map_near(low, size);
    if (!jumps)
        return false;
    for (size_t i = 0; i < list->count; i++)
        write_far_jump(jumps + i * FAR_JUMP_SIZE, list->items[i].stand_in);
    if (mprotect(jumps, size, PROT_READ | PROT_EXEC) ||
        mprotect((void *)low, high - low, PROT_READ | PROT_WRITE))
        return false;
    for (size_t i = 0; i < list->count; i++)
        write_near_jump(list->items[i].entry, jumps + i * FAR_JUMP_SIZE);
    __builtin___clear_cache((char *)jumps, (char *)jumps + size);
    __builtin___clear_cache((char *)low, (char *)high);
    return mprotect((void *)low, high - low, PROT_READ | PROT_EXEC) == 0;
}

static bool is_code_of(const struct dl_phdr_info *object, uintptr_t address) {
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            address - (object->dlpi_addr + segment->p_vaddr) <= segment->p_memsz - NEAR_JUMP_SIZE)
            return true;
    }
    return false;
}

/* Redirects the object's runtime functions, and returns the first patched entry, or NULL. A
 * function that stays unpatched leads into NVIDIA's runtime, which is reported when it calls the
 * driver. */
static const uint8_t *patch_functions(const struct dl_phdr_info *object,
                                      const runtime_symbols *runtime) {
    const char *version = runtime->major == 12 ? "libcudart.so.12" : "libcudart.so.13";
    redirection_list list = {0};
    for (size_t i = 0; i < runtime->functions.count; i++) {
        const runtime_function *function = &runtime->functions.items[i];
        uintptr_t entry = object->dlpi_addr + function->address;
        void *stand_in = dlvsym(RTLD_DEFAULT, function->name, version);
        if (stand_in && is_code_of(object, (uintptr_t)stand_in))
            break; /* the object is that stand-in */
        if (stand_in && function->size >= NEAR_JUMP_SIZE && is_code_of(object, entry) &&
            !array_push(&list, (redirection){(uint8_t *)entry, stand_in}))
            break;
    }
    dlerror();
    const uint8_t *first = list.count && redirect(&list) ? list.items[0].entry : NULL;
    array_free(&list);
    return first;
}

static const uint8_t *patch_object(const struct dl_phdr_info *object) {
    mapped_elf file;
    if (!mapped_elf_open(object->dlpi_name[0] ? object->dlpi_name : own_program_path(), &file))
        return NULL;
    runtime_symbols runtime = runtime_symbols_find(&file.elf);
    const uint8_t *first = runtime.major ? patch_functions(object, &runtime) : NULL;
    array_free(&runtime.functions);
    mapped_elf_close(&file);
    return first;
}

static bool is_still_patched(const seen_object *known, const struct dl_phdr_info *object) {
    return known->entry && is_code_of(object, (uintptr_t)known->entry) &&
           memcmp(known->entry, known->jump, NEAR_JUMP_SIZE) == 0;
}

static int visit_object(struct dl_phdr_info *object, size_t size, void *unloads_before) {
    (void)size;
    seen_object *known = NULL;
    for (size_t i = 0; i < seen.count && !known; i++)
        known = seen.items[i].headers == object->dlpi_phdr ? &seen.items[i] : NULL;
    if (known && (object->dlpi_subs == *(unsigned long long *)unloads_before ||
                  is_still_patched(known, object)))
        return 0;
    if (!known && !array_push(&seen, (seen_object){object->dlpi_phdr}))
        return 0;
    known = known ? known : &seen.items[seen.count - 1];
    known->entry = patch_object(object);
    if (known->entry)
        memcpy(known->jump, known->entry, NEAR_JUMP_SIZE);
    return 0;
}

static int count_objects(struct dl_phdr_info *first, size_t size, void *unused) {
    (void)size, (void)unused;
    loads_seen = first->dlpi_adds;
    unloads_seen = first->dlpi_subs;
    return 1;
}

/* Patches the objects that were loaded since the last call. The dynamic loader's lock keeps other
 * threads out of here. */
__attribute__((constructor)) static void patch_new_objects(void) {
    unsigned long long loads_before = loads_seen, unloads_before = unloads_seen;
    dl_iterate_phdr(count_objects, NULL);
    if (loads_seen != loads_before)
        dl_iterate_phdr(visit_object, &unloads_before);
}

/* Patches each object before its constructors run. Our own constructor runs too late for a library
 * that registers its kernels in a constructor, and not at all for one that is opened later. But
 * every object's _init first calls this hook, which is meant for gprof. */
EXPORTED void __gmon_start__(void);
__attribute__((no_sanitize("address", "thread"))) void __gmon_start__(void) {
    void *volatile first = malloc(1); /* this starts the sanitizer, in a build that has one */
    free(first);
    patch_new_objects();
}
