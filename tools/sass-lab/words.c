/* The command line of sass-words, and its `decode`. */
#include "words.h"

static fatbin_error *decode_lines(void) {
    char line[128], printed[SASS_MAX_TEXT];
    while (fgets(line, sizeof line, stdin)) {
        unsigned sm;
        sass_word word;
        uint64_t pc;
        sass_isa isa;
        if (sscanf(line, "%u %16" SCNx64 "%16" SCNx64 " %" SCNu64, &sm, &word.high, &word.low,
                   &pc) != 4)
            return error_new(FATBIN_ERR_SYNTAX, "expected an sm number, a word and a pc: %s", line);
        if (!sass_isa_of(sm, &isa))
            return sass_unsupported(sm);
        sass_instruction instruction;
        bool known = sass_decode(isa, word, pc, &instruction);
        sass_print(&instruction, printed);
        printf(WORD_FORMAT " %s %s\n", sm, word.high, word.low,
               known ? &sass_names[instruction.row->place] : "-", printed);
    }
    return NULL;
}

int main(int argc, char **argv) {
    fatbin_error *error = NULL;
    if (argc == 2 && strcmp(argv[1], "decode") == 0)
        error = decode_lines();
    else if (argc == 4 && strcmp(argv[1], "random") == 0)
        print_random_words(strtoul(argv[2], NULL, 10), strtoull(argv[3], NULL, 10));
    else if (argc > 2 && strcmp(argv[1], "shapes") == 0)
        error = print_shapes(argv + 2, (size_t)argc - 2);
    else
        error = error_new(FATBIN_ERR_ARGUMENT, "use decode, random COUNT SEED, or shapes FILE...");
    if (!error)
        return EXIT_SUCCESS;
    fprintf(stderr, "sass-words: %s\n", fatbin_error_message(error));
    fatbin_error_free(error);
    return EXIT_FAILURE;
}
