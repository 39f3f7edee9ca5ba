/* The flow framework, against slow and plain ways to the same answers, on random inputs. */
#include "container/reader.h"
#include "cubin/machine_code.h"
#include "flow/analysis.h"
#include "flow/bits.h"
#include "support.h"

#define STEPS 24
#define REGISTERS 6
#define LANES 8

static uint32_t below(uint64_t *seed, uint32_t bound) {
    return (uint32_t)(next_random(seed) % bound);
}

static void random_program(uint64_t *seed, flow_program *p) {
    *p = (flow_program){.own_insns = STEPS, .is_kernel = true};
    for (int i = 0; i < REGISTERS; i++)
        assert_true(array_push(&p->registers, (flow_register){FLOW_GENERAL, 1}));
    for (int i = 0; i < STEPS; i++) {
        flow_insn *insn = flow_add_insn(p, (uint64_t)i);
        flow_add_access(p, below(seed, REGISTERS), SASS_READ, FLOW_VIEW_BOTH);
        if (below(seed, 2)) {
            flow_add_access(p, below(seed, REGISTERS), SASS_WRITE, FLOW_VIEW_BOTH);
            continue;
        }
        insn->control = below(seed, 8) ? FLOW_BRANCHES : FLOW_LEAVES;
        insn->conditional = below(seed, 5);
        if (insn->control == FLOW_BRANCHES)
            flow_add_target(p, below(seed, STEPS + 1));
    }
    assert_ok(flow_program_finish(p));
}

/* The blocks that `from` leads to without passing `avoided`, as a bit for each. */
static uint32_t reachable(const flow_graph *g, uint32_t from, uint32_t avoided) {
    uint32_t seen = from == avoided ? 0 : 1U << from;
    for (uint32_t round = 0; round < g->block_count; round++)
        for (uint32_t b = 0; b < g->block_count; b++)
            for (uint32_t i = 0; (seen >> b & 1) && i < g->blocks[b].successors.count; i++)
                if (g->blocks[b].successors.items[i] != avoided)
                    seen |= 1U << g->blocks[b].successors.items[i];
    return seen;
}

static void check_dominators(const flow_graph *g) {
    uint32_t all = reachable(g, FLOW_ROOT, FLOW_NONE);
    for (uint32_t a = 0; a < g->block_count; a++) {
        uint32_t cut_off = all & ~reachable(g, FLOW_ROOT, a);
        for (uint32_t b = 0; b < g->block_count; b++)
            assert_int_equal(flow_dominates(g, a, b), cut_off >> b & 1);
    }
}

/* A loop is its header, and what leads back to the header without passing it. */
static void check_loop(const flow_graph *g, uint32_t loop) {
    uint32_t header = g->loops[loop].header;
    uint32_t latches = 0;
    for (uint32_t i = 0; i < g->blocks[header].predecessors.count; i++)
        if (flow_dominates(g, header, g->blocks[header].predecessors.items[i]))
            latches |= 1U << g->blocks[header].predecessors.items[i];
    uint32_t listed = 0;
    for (uint32_t i = g->loops[loop].first; i < g->loops[loop].end; i++)
        listed |= 1U << g->loop_blocks[i];
    for (uint32_t b = 0; b < g->block_count; b++) {
        bool inside =
            b == header || (g->blocks[b].rank != FLOW_NONE && (reachable(g, b, header) & latches));
        assert_int_equal(flow_loop_holds(g, loop, b), inside);
        assert_int_equal(listed >> b & 1, inside);
    }
}

static void check_pressure(const flow_program *p, const flow_analysis *a) {
    uint32_t before[STEPS + 1] = {0};
    uint32_t during[STEPS] = {0};
    for (int round = 0; round < STEPS * STEPS; round++) {
        uint32_t i = STEPS - 1 - (uint32_t)round % STEPS;
        const flow_insn *insn = &p->insns.items[i];
        const flow_access *accesses = flow_accesses(p, insn);
        uint32_t after =
            insn->control == FLOW_FALLS_THROUGH || insn->conditional ? before[i + 1] : 0;
        if (insn->target_count)
            after |= before[p->targets.items[insn->first_target]];
        uint32_t written = insn->access_count > 1 ? 1U << accesses[1].reg : 0;
        before[i] = (after & ~written) | 1U << accesses[0].reg;
        during[i] = before[i] | after | written;
    }
    for (int i = 0; i < STEPS; i++) {
        assert_int_equal(a->live[i].in[FLOW_GENERAL], __builtin_popcount(during[i]));
        assert_int_equal(a->needed[i].in[FLOW_GENERAL], __builtin_popcount(during[i]));
    }
}

static void random_graphs_give_the_plain_answers(void **state) {
    (void)state;
    uint64_t seed = 1;
    size_t loops = 0;
    for (int round = 0; round < 1500; round++) {
        flow_program p;
        flow_analysis a;
        random_program(&seed, &p);
        assert_ok(flow_analyze(&p, (uint32_t[3]){0}, &a));
        check_dominators(&a.graph);
        for (uint32_t loop = 0; loop < a.graph.loop_count; loop++, loops++)
            check_loop(&a.graph, loop);
        check_pressure(&p, &a);
        flow_analysis_free(&a);
        flow_program_free(&p);
    }
    assert_true(loops > 500);
}

/* A value in each of a few lanes, with what may be claimed of them. */
typedef struct {
    uint64_t lanes[LANES];
    warp_bits claim;
} sample;

static uint64_t random_mask(uint64_t *seed) {
    static const uint64_t masks[] = {0, 31, 32, 1023, ~(uint64_t)31, UINT64_MAX};
    return below(seed, 4) ? masks[below(seed, COUNT_OF(masks))] : next_random(seed);
}

static sample random_sample(uint64_t *seed) {
    uint64_t common = next_random(seed) & random_mask(seed);
    uint64_t known = random_mask(seed);
    known |= random_mask(seed);
    sample s = {.claim = {known, common & known, random_mask(seed) & ~known}};
    for (int lane = 0; lane < LANES; lane++)
        s.lanes[lane] = common ^ (next_random(seed) & s.claim.varying);
    return s;
}

static void check_claim(warp_bits claim, uint64_t first_lane, uint64_t value) {
    assert_int_equal(value & claim.known, claim.ones);
    assert_int_equal((value ^ first_lane) & ~claim.varying, 0);
}

static uint64_t apply_table(uint64_t a, uint64_t b, uint64_t c, uint8_t table) {
    uint64_t result = 0;
    for (int row = 0; row < 8; row++)
        if (table >> row & 1)
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

static void what_is_claimed_of_bits_holds(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        sample a = random_sample(&seed);
        sample b = random_sample(&seed);
        sample c = random_sample(&seed);
        uint8_t table = (uint8_t)below(&seed, 256);
        uint32_t count = below(&seed, 64);
        for (int i = 0; i < LANES; i++) {
            uint64_t x = a.lanes[i];
            uint64_t y = b.lanes[i];
            check_claim(bits_add(a.claim, b.claim), a.lanes[0] + b.lanes[0], x + y);
            check_claim(bits_multiply(a.claim, b.claim), a.lanes[0] * b.lanes[0], x * y);
            check_claim(bits_widen(b.claim, a.claim), a.lanes[0], x);
            check_claim(bits_shift_right(a.claim, bits_constant(count), true),
                        (uint64_t)((int64_t)a.lanes[0] >> count), (uint64_t)((int64_t)x >> count));
            check_claim(bits_logic(a.claim, b.claim, c.claim, table),
                        apply_table(a.lanes[0], b.lanes[0], c.lanes[0], table),
                        apply_table(x, y, c.lanes[i], table));
            if (!bits_order_varies(a.claim, b.claim, 32))
                assert_int_equal((int32_t)x < (int32_t)y,
                                 (int32_t)a.lanes[0] < (int32_t)b.lanes[0]);
        }
    }
}

static void check_stubs(span bytes) {
    cubin c;
    machine_code code;
    assert_ok(cubin_open(bytes, &c));
    assert_ok(machine_code_open(&c, &code));
    assert_int_equal(c.function_count, 10);
    for (size_t i = 0; i < c.function_count; i++) {
        const char *name = c.functions[i].info.name;
        body_kind expected = starts_with(name, "empty")   ? BODY_EMPTY
                             : starts_with(name, "traps") ? BODY_TRAPS
                                                          : BODY_WORKS;
        if (machine_code_body(&code, &c.functions[i]) != expected)
            fail_msg("%s on sm_%u", name, c.target.number);
    }
    machine_code_close(&code);
    cubin_close(&c);
}

static void stubs_are_told_from_kernels(void **state) {
    (void)state;
    fatbin_file *file;
    assert_ok(fatbin_open(TESTDATA "/flow/stubs.fatbin", NULL, &file));
    image_reader reader = {0};
    for (size_t i = 0; i < 2; i++) {
        span bytes;
        assert_ok(image_load(&reader, fatbin_image_at(fatbin_module_at(file, 0), i), &bytes));
        check_stubs(bytes);
    }
    image_reader_free(&reader);
    fatbin_close(file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_give_the_plain_answers),
        cmocka_unit_test(what_is_claimed_of_bits_holds),
        cmocka_unit_test(stubs_are_told_from_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
