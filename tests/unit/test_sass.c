/* The SASS decoder against nvdisasm's recorded text, and what it says of operands. */
#include "support.h"

#include "sass/row.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static sass_instruction decoded(unsigned sm, uint64_t high, uint64_t low, const char *wanted) {
    sass_isa isa;
    sass_instruction instruction;
    char printed[SASS_MAX_TEXT];
    assert_true(sass_isa_of(sm, &isa));
    assert_true(sass_decode(isa, (sass_word){low, high}, 0, &instruction));
    sass_print(&instruction, printed);
    assert_string_equal(printed, wanted);
    return instruction;
}

static void assert_registers(sass_register r, sass_file file, unsigned number, unsigned count) {
    assert_int_equal(r.file, file);
    assert_int_equal(r.number, number);
    assert_int_equal(r.count, count);
}

/* Checks one line of the samples, and returns its row. */
static const sass_row *check_sample(char *line) {
    unsigned sm;
    sass_word word;
    uint64_t pc;
    int text_at;
    assert_int_equal(sscanf(line, "%u %16" SCNx64 "%16" SCNx64 " %" SCNx64 " %n", &sm, &word.high,
                            &word.low, &pc, &text_at),
                     4);
    *strrchr(line, ';') = '\0';
    sass_isa isa;
    sass_instruction instruction;
    char printed[SASS_MAX_TEXT];
    assert_true(sass_isa_of(sm, &isa));
    sass_decode(isa, word, pc, &instruction);
    sass_print(&instruction, printed);
    assert_string_equal(printed, line + text_at);
    return instruction.row;
}

static void every_row_prints_its_sample(void **state) {
    (void)state;
    size_t count = sass_first_row[SASS_KEY_COUNT];
    bool *sampled = calloc(count, sizeof *sampled);
    FILE *samples = fopen(TESTDATA "/sass/samples.txt", "r");
    assert_non_null(sampled);
    assert_non_null(samples);
    for (char line[SASS_MAX_TEXT]; fgets(line, sizeof line, samples);)
        if (line[0] != '#')
            sampled[check_sample(line) - sass_rows] = true;
    fclose(samples);

    sass_isa turing;
    assert_true(sass_isa_of(75, &turing));
    size_t missing = 0;
    for (size_t i = 0; i < count; i++) {
        const sass_row *row = &sass_rows[i];
        /* nvdisasm has no text for F2FP on sm_75. */
        bool has_text =
            row->isas != 1u << turing || strcmp(&sass_names[row->mnemonic], "F2FP") != 0;
        if (has_text && !sampled[i]) {
            print_error("%s has no sample for %016" PRIx64 "%016" PRIx64 "\n",
                        &sass_names[row->place], row->bits.high, row->bits.low);
            missing++;
        }
    }
    free(sampled);
    assert_int_equal(missing, 0);
}

static size_t longest_name(const sass_lookup *lookup) {
    unsigned width = 0;
    for (size_t i = 0; i < SASS_FIELD_PIECES; i++)
        width += lookup->field.pieces[i].width;
    size_t longest = 0;
    for (size_t i = 0; lookup->first && i < (size_t)1 << width; i++)
        longest = max_u64(longest, strlen(&sass_names[sass_choices[lookup->first + i]]));
    return longest;
}

/* sass_print() checks no bounds, and rests on this. */
static void no_row_can_overflow_the_text(void **state) {
    (void)state;
    static const char *const longest[] = {
        [SASS_OPERAND_REGISTER] = ", ~-|UR254|.reuse.",
        [SASS_OPERAND_IMMEDIATE] = ", -1.00000000000000000000e+308, -1.00000000000000000000e+38",
        [SASS_OPERAND_CONSTANT] = ", ~-|c[0x1f] [UR254+-0xffffffff]|.",
        [SASS_OPERAND_ADDRESS] = ", desc[UR254]gdesc[UR254.+UR254+-0xffffffff]",
        [SASS_OPERAND_TARGET] = ", -0xffffffffffffffff",
        [SASS_OPERAND_SPECIAL] = ", ",
        [SASS_OPERAND_PREDICATES] = ", ",
        [SASS_OPERAND_KEYWORD] = ", ",
    };
    for (size_t i = 0; i < sass_first_row[SASS_KEY_COUNT]; i++) {
        const sass_row *row = &sass_rows[i];
        size_t length = strlen("@!UP0 ") + strlen(&sass_names[row->mnemonic]);
        for (size_t j = 0; j < row->modifier_count; j++)
            length += 1 + longest_name(&sass_modifiers[row->first_modifier + j]);
        for (size_t j = 0; j < row->operand_count; j++)
            length += strlen(longest[sass_spec_of(row, j)->kind]) +
                      longest_name(&sass_spec_of(row, j)->name);
        assert_in_range(length, 0, SASS_MAX_TEXT - 1);
    }
}

static void a_bit_that_no_row_explains_makes_a_word_unknown(void **state) {
    (void)state;
    sass_word word = {0x0000000a03027221, 0x000fe20000000000};
    decoded(80, word.high, word.low, "FADD R2, R3, R10");
    word.high |= UINT64_C(1) << (95 - 64);
    sass_isa isa;
    sass_instruction instruction;
    char printed[SASS_MAX_TEXT];
    assert_true(sass_isa_of(80, &isa));
    assert_false(sass_decode(isa, word, 0, &instruction));
    assert_null(instruction.row);
    assert_int_equal(instruction.operand_count, 0);
    assert_int_equal(instruction.schedule.stall, 1);
    sass_print(&instruction, printed);
    assert_string_equal(printed, "UNKNOWN 0x000fe200800000000000000a03027221");
}

static void only_the_targets_of_the_table_are_decoded(void **state) {
    (void)state;
    sass_isa isa;
    assert_true(sass_isa_of(SASS_OLDEST_SM, &isa) && sass_isa_of(SASS_NEWEST_SM, &isa));
    assert_false(sass_isa_of(70, &isa) || sass_isa_of(0, &isa) || sass_isa_of(130, &isa));
    for (const sass_target *entry = sass_targets; entry->sm; entry++)
        assert_in_range(entry->sm, SASS_OLDEST_SM, SASS_NEWEST_SM);
    assert_error(sass_unsupported(70), FATBIN_ERR_UNSUPPORTED, "reads sm_75 to sm_121");
}

static void a_load_gives_its_widths_and_its_hidden_descriptor(void **state) {
    (void)state;
    sass_instruction load =
        decoded(80, 0x000ea2000c1e1d00, 0x0000100602047981, "LDG.E.128 R4, [R2.64+0x10]");
    assert_string_equal(load.operation, "load");
    assert_int_equal(load.space, SASS_SPACE_GLOBAL);
    assert_int_equal(load.access_bytes, 16);
    assert_int_equal(load.schedule.write_barrier, 2);
    assert_true(load.operands[0].flags & SASS_HIDDEN);
    assert_int_equal(load.operands[1].role, SASS_WRITE);
    assert_registers(load.operands[1].registers[0], SASS_FILE_R, 4, 4);
    assert_registers(load.operands[2].registers[0], SASS_FILE_R, 2, 2);
    assert_registers(load.operands[2].registers[2], SASS_FILE_UR, 6, 2);
    assert_int_equal(load.operands[2].value, 16);
}

/* The sizes are those of the PTX manual's fragments. */
static void a_tensor_instruction_covers_its_fragments(void **state) {
    (void)state;
    sass_instruction warp =
        decoded(80, 0x000fe20000001824, 0x0000002a3030723c, "HMMA.16816.F32 R48, R48, R42, R36");
    assert_int_equal(warp.op_class, SASS_CLASS_TENSOR);
    assert_registers(warp.operands[0].registers[0], SASS_FILE_R, 48, 4);
    assert_registers(warp.operands[1].registers[0], SASS_FILE_R, 48, 4);
    assert_registers(warp.operands[2].registers[0], SASS_FILE_R, 42, 2);
    sass_instruction group = decoded(90, 0x000fe20008700818, 0x01e00000041879f0,
                                     "HGMMA.64x128x16.F32 R24, gdesc[UR4], R24");
    assert_registers(group.operands[0].registers[0], SASS_FILE_R, 24, 64);
}

static void a_branch_gives_its_target_and_its_condition(void **state) {
    (void)state;
    sass_instruction always = decoded(80, 0x000fea0003800000, 0x000000c000007947, "BRA 0xd0");
    assert_int_equal(always.flow, SASS_FLOW_BRANCH);
    assert_true(always.has_target);
    assert_int_equal(always.target, 0xd0);
    assert_false(sass_is_conditional(&always));
    sass_instruction guarded = decoded(80, 0x000fea0003800000, 0x000000c000009947, "@!P1 BRA 0xd0");
    assert_true(sass_is_conditional(&guarded));
    sass_instruction uniform =
        decoded(100, 0x000fea000b800000, 0x0000000108087547, "BRA.U !UP0, 0x30");
    assert_true(sass_is_conditional(&uniform));
}

static void a_modifier_is_found_inside_a_field(void **state) {
    (void)state;
    sass_instruction store = decoded(80, 0x000fe2000010e500, 0x000002807e007386,
                                     "STG.E.U16.STRONG.GPU [R126+0x2], R128");
    assert_true(sass_has_modifier(&store, "STRONG") && sass_has_modifier(&store, "GPU"));
    assert_false(sass_has_modifier(&store, "U") || sass_has_modifier(&store, "PU"));
}

static void random_words_stay_inside_the_register_files(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (size_t round = 0; round < 20 * (size_t)sass_first_row[SASS_KEY_COUNT]; round++) {
        const sass_row *row = &sass_rows[round / 20];
        sass_word word = {(next_random(&seed) & ~row->mask.low) | row->bits.low,
                          (next_random(&seed) & ~row->mask.high) | row->bits.high};
        sass_instruction instruction;
        char printed[SASS_MAX_TEXT];
        sass_decode((sass_isa)__builtin_ctz(row->isas), word, next_random(&seed), &instruction);
        size_t length = sass_print(&instruction, printed);
        assert_int_equal(length, strlen(printed));
        for (size_t i = 0; i < instruction.operand_count; i++) {
            for (size_t j = 0; j < SASS_OPERAND_REGISTERS; j++) {
                sass_register r = instruction.operands[i].registers[j];
                bool is_predicate = r.file == SASS_FILE_P || r.file == SASS_FILE_UP;
                assert_in_range(r.number + r.count, 0,
                                is_predicate ? SASS_TRUE_PREDICATE : SASS_ZERO_REGISTER);
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_prints_its_sample),
        cmocka_unit_test(no_row_can_overflow_the_text),
        cmocka_unit_test(a_bit_that_no_row_explains_makes_a_word_unknown),
        cmocka_unit_test(only_the_targets_of_the_table_are_decoded),
        cmocka_unit_test(a_load_gives_its_widths_and_its_hidden_descriptor),
        cmocka_unit_test(a_tensor_instruction_covers_its_fragments),
        cmocka_unit_test(a_branch_gives_its_target_and_its_condition),
        cmocka_unit_test(a_modifier_is_found_inside_a_field),
        cmocka_unit_test(random_words_stay_inside_the_register_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
