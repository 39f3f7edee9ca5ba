/* The SASS decoder and printer: a byte that picks the target, then words. */
#include "fuzz.h"

#include "sass/sass.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sass_isa isa;
    if (!size || !sass_isa_of(data[0], &isa))
        return 0;
    for (size_t at = 1; size - at >= SASS_WORD_BYTES; at += SASS_WORD_BYTES) {
        sass_instruction instruction;
        char text[SASS_MAX_TEXT];
        bool known = sass_decode(isa, sass_word_at(data + at), at - 1, &instruction);
        require(sass_print(&instruction, text) == strlen(text));
        require(known != (strncmp(text, "UNKNOWN", strlen("UNKNOWN")) == 0));
        require(instruction.operand_count <= SASS_MAX_OPERANDS &&
                instruction.modifier_count <= SASS_MAX_MODIFIERS);
    }
    return 0;
}
