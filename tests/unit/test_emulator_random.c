/* Random programs with tangled control flow, against an interpreter that runs one thread at a time.
 * They aim at what lowering is clever about: values that are written once or often, copies,
 * hoisting, address arithmetic, reuse of registers, and the patterns of the fast paths to memory.
 */
#include "emulated.h"

#include "base/text.h"

#include <stdlib.h>

enum { LENGTH = 48, CHANGING = 6, FIRST_ONCE = 10, REGISTERS = FIRST_ONCE + LENGTH };
enum { THREAD = CHANGING, BLOCK, PLACE, CONSTANT };
enum { LAPS = 6, TABLE_WORDS = 1024, STACK_WORDS = 8, BLOCKS = 2, THREADS = 100 };

typedef enum {
    MOVE,
    ADD,
    XOR,
    SHIFT,
    MASK,
    CALL,
    GATHER,
    POINT,
    FOLLOW,
    PUSH,
    PEEK,
    TEST,
    JUMP,
    KINDS
} kind;

typedef struct {
    kind kind;
    unsigned to, a, b, number;
    int guard; /* 0 for none, else which way the predicate must be */
} statement;

/* A register that is written once may be read only after that is sure: in the same run of code
 * with no label, or anywhere if it is written before the first jump or label. */
static void generate(statement *program, uint64_t *seed) {
    bool is_label[LENGTH + 1] = {0};
    for (unsigned i = 0; i < LENGTH; i++) {
        kind k = next_random(seed) % KINDS;
        unsigned number = (unsigned)next_random(seed);
        if (k == JUMP && i < LENGTH / 4)
            k = ADD;
        if (k == JUMP)
            is_label[number = LENGTH / 4 + number % (LENGTH - LENGTH / 4 + 1)] = true;
        int guard = k == JUMP || next_random(seed) % 5 == 0 ? 1 + (int)(next_random(seed) % 2) : 0;
        program[i] = (statement){.kind = k, .number = number, .guard = guard};
    }
    unsigned readable[REGISTERS], count = 0, lasting = 0;
    for (; count < FIRST_ONCE; count++)
        readable[count] = count;
    for (unsigned i = 0; i < LENGTH; i++) {
        statement *s = &program[i];
        lasting = i <= LENGTH / 4 ? count : lasting;
        count = is_label[i] ? lasting : count;
        s->a = readable[next_random(seed) % count];
        s->b = readable[next_random(seed) % count];
        s->to = next_random(seed) % CHANGING;
        bool gives_value = s->kind <= GATHER || s->kind == FOLLOW || s->kind == PEEK;
        if (gives_value && !s->guard && next_random(seed) % 2)
            s->to = readable[count++] = FIRST_ONCE + i;
    }
}

static void print_statement(text *out, const statement *s, unsigned i) {
    const char *guard = s->guard == 1 ? "@%p0" : s->guard == 2 ? "@!%p0" : "";
    unsigned to = s->to, a = s->a, b = s->b;
    text_printf(out, "L%u: { .reg .b32 k; .reg .b64 w, p; .reg .pred q; ", i);
    static const char *const indexings[] = {
        "mul.wide.u32 w, k, 4; add.s64 p, %words, w; ",
        "cvt.u64.u32 p, k; or.b64 p, p, 0; shl.b64 w, p, 2; add.s64 p, w, %words; ",
        "mul.wide.u32 w, k, 4; sub.s64 p, w, %x2; add.s64 w, p, %words; add.s64 p, w, %x2; "};
    if (s->kind == GATHER || s->kind == POINT)
        text_printf(out, "and.b32 k, v%u, %d; %s", a, TABLE_WORDS / 2 - 1, indexings[i % 3]);
    if (s->kind == PUSH || s->kind == PEEK)
        text_printf(out, "and.b32 k, v%u, %d; mad.wide.u32 p, k, 4, %%x1; ", a, STACK_WORDS - 1);
    if (s->kind == JUMP)
        text_printf(out, "%s add.u32 %%r0, %%r0, %d; setp.le.and.u32 q, %%r0, %d, %s; ", guard,
                    s->number <= i, LAPS, guard + 1);
    text_printf(out, "%s ", s->kind == JUMP ? "@q" : guard);
    switch (s->kind) {
    case MOVE: text_printf(out, "mov.b32 v%u, v%u", to, a); break;
    case ADD: text_printf(out, "add.s32 v%u, v%u, v%u", to, a, b); break;
    case XOR: text_printf(out, "xor.b32 v%u, v%u, v%u", to, a, b); break;
    case SHIFT: text_printf(out, "shl.b32 v%u, v%u, %u", to, a, s->number % 3); break;
    case MASK: text_printf(out, "and.b32 v%u, v%u, %u", to, a, s->number); break;
    case CALL: text_printf(out, "call (v%u), mix, (v%u, v%u)", to, a, b); break;
    case GATHER: text_printf(out, "ld.global.u32 v%u, [p+%u]", to, s->number % 8 * 4); break;
    case POINT: text_add(out, "mov.b64 %x0, p"); break;
    case FOLLOW: text_printf(out, "ld.u32 v%u, [%%x0]", to); break;
    case PUSH: text_printf(out, "st.u32 [p], v%u", b); break;
    case PEEK: text_printf(out, "ld.u32 v%u, [p]", to); break;
    case TEST: text_printf(out, "setp.lt.u32 %%p0, v%u, v%u", a, b); break;
    default: text_printf(out, "bra L%u", s->number); break;
    }
    text_add(out, "; }\n");
}

static void print_program(text *out, const statement *program) {
    text_printf(out,
                ".reg .b32 v<%d>; .local .b32 stack[%d]; cvta.local.u64 %%x1, stack;"
                "not.b64 %%x2, %%words;"
                "mov.b64 %%x0, %%words; mov.u32 %%r0, 0; setp.lt.u32 %%p0, %%t, 40;"
                "mov.b32 v%d, %%t; mov.b32 v%d, %%b; mov.b32 v%d, %%i; mov.b32 v%d, 77;\n",
                REGISTERS, STACK_WORDS, THREAD, BLOCK, PLACE, CONSTANT);
    for (int i = 0; i < CHANGING; i++)
        text_printf(out, "mad.lo.u32 v%d, %%i, %d, %d; st.local.u32 [stack+%d], 0;\n", i, i, i,
                    4 * i);
    text_add(out, "st.local.u32 [stack+24], 0; st.local.u32 [stack+28], 0;\n");
    for (unsigned i = 0; i < LENGTH; i++)
        print_statement(out, &program[i], i);
    text_printf(out, "L%d:", LENGTH);
    for (int i = 0; i < CHANGING; i++)
        text_printf(out, "mad.lo.u32 %%r0, %%r0, 31, v%d;", i);
    text_printf(out, "st.u32 [%%own+%d], %%r0;", 4 * TABLE_WORDS);
}

static uint32_t interpret(const statement *program, const uint32_t *table, uint32_t place) {
    uint32_t v[REGISTERS] = {[THREAD] = place % THREADS, place / THREADS, place, 77};
    uint32_t stack[STACK_WORDS] = {0}, pointer = 0, laps = 0;
    bool predicate = v[THREAD] < 40;
    for (uint32_t i = 0; i < CHANGING; i++)
        v[i] = place * i + i;
    for (unsigned next = 0; next < LENGTH;) {
        const statement *s = &program[next++];
        uint32_t a = v[s->a], b = v[s->b], *to = &v[s->to];
        if (s->guard && predicate != (s->guard == 1))
            continue;
        switch (s->kind) {
        case MOVE: *to = a; break;
        case ADD: *to = a + b; break;
        case XOR: *to = a ^ b; break;
        case SHIFT: *to = a << s->number % 3; break;
        case MASK: *to = a & s->number; break;
        case CALL: *to = a < b ? a * 3 + b : a - b; break;
        case GATHER: *to = table[a % (TABLE_WORDS / 2) + s->number % 8]; break;
        case POINT: pointer = a % (TABLE_WORDS / 2); break;
        case FOLLOW: *to = table[pointer]; break;
        case PUSH: stack[a % STACK_WORDS] = b; break;
        case PEEK: *to = stack[a % STACK_WORDS]; break;
        case TEST: predicate = a < b; break;
        default: laps += s->number < next; next = laps <= LAPS ? s->number : next;
        }
    }
    for (int i = 0; i < CHANGING; i++)
        laps = laps * 31 + v[i];
    return laps;
}

static void check_program(uint64_t number) {
    uint64_t seed = number;
    statement program[LENGTH];
    text body = {0};
    generate(program, &seed);
    print_program(&body, program);
    emulated e = emulate((ptxa_device_opts){.flags = number % 4 ? 0 : PTXA_DEVICE_SHUFFLE},
                         ".func (.reg .b32 y) mix(.reg .b32 a, .reg .b32 b) { .reg .pred p;"
                         "setp.lt.u32 p, a, b; @p bra LESS; sub.u32 y, a, b; ret;"
                         "LESS: mad.lo.u32 y, a, 3, b; }",
                         text_string(&body));
    for (size_t i = 0; i < TABLE_WORDS; i++)
        e.words[i] = (uint32_t)next_random(&seed);
    assert_runs(&e, BLOCKS, THREADS);
    for (uint32_t place = 0; place < BLOCKS * THREADS; place++)
        if (e.words[TABLE_WORDS + place] != interpret(program, e.words, place))
            fail_msg("program %llu, thread %u:\n%s", (unsigned long long)number, place, body.data);
    emulated_free(&e);
    text_free(&body);
}

static void test_random_programs_give_what_single_threads_do(void **state) {
    (void)state;
    static const char *const instruction_sets[] = {"baseline", ""};
    uint64_t count = getenv("FATINSPECT_FULL") ? 6000 : 600;
    for (uint64_t number = 0; number < count; number++) {
        setenv("FATINSPECT_SIMD", instruction_sets[number % 3 != 0], 1);
        check_program(number);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_programs_give_what_single_threads_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
