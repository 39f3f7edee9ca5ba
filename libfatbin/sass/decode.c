/* Matches a word against the compiled table, and reads its fields into a sass_instruction. */
#include "sass/row.h"

/* Where every instruction keeps its guard and its scheduling. */
enum {
    GUARD_BIT = 12,
    GUARD_NOT_BIT = 15,
    BANK_BIT = 54,
    STALL_BIT = 105,
    NO_YIELD_BIT = 109,
    WRITE_BARRIER_BIT = 110,
    READ_BARRIER_BIT = 113,
    WAIT_MASK_BIT = 116,
    FIRST_REUSE_BIT = 122,
};

bool sass_isa_of(unsigned sm, sass_isa *out) {
    for (const sass_target *entry = sass_targets; entry->sm; entry++) {
        if (entry->sm == sm) {
            *out = entry->isa;
            return true;
        }
    }
    return false;
}

fatbin_error *sass_unsupported(unsigned sm) {
    return error_new(FATBIN_ERR_UNSUPPORTED,
                     "sm_%u code cannot be decoded: the decoder reads sm_%d to sm_%d; use %s", sm,
                     SASS_OLDEST_SM, SASS_NEWEST_SM,
                     sm < SASS_OLDEST_SM ? "the nvdisasm of the toolkit that built it"
                                         : "a newer fatinspect, or nvdisasm");
}

static uint64_t little_endian(const uint8_t *bytes) {
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    value = __builtin_bswap64(value);
#endif
    return value;
}

sass_word sass_word_at(const void *bytes) {
    const uint8_t *halves = bytes;
    return (sass_word){little_endian(halves), little_endian(halves + sizeof(uint64_t))};
}

static uint64_t read_field(sass_word word, const sass_field *field, bool is_signed) {
    uint64_t value = 0;
    unsigned width = 0;
    for (size_t i = 0; i < SASS_FIELD_PIECES && field->pieces[i].width; i++) {
        value |= sass_bits(word, field->pieces[i].start, field->pieces[i].width) << width;
        width += field->pieces[i].width;
    }
    uint64_t sign = is_signed && width ? UINT64_C(1) << (width - 1) : 0;
    return (value ^ sign) - sign;
}

static uint16_t look_up(sass_word word, const sass_lookup *lookup) {
    return sass_choices[lookup->first + read_field(word, &lookup->field, false)];
}

static uint8_t flag_if(sass_word word, uint8_t bit, sass_operand_flag flag) {
    return bit && sass_bits(word, bit, 1) ? (uint8_t)flag : 0;
}

static sass_register read_register(sass_word word, const sass_register_spec *spec, unsigned count) {
    unsigned width = spec->number.pieces[0].width + spec->number.pieces[1].width;
    if (!width)
        return (sass_register){spec->file, 0, (uint8_t)count};
    unsigned last = (1u << width) - 1;
    unsigned number = (unsigned)read_field(word, &spec->number, false);
    if (spec->flipped)
        number ^= last;
    if (spec->following && number < last)
        number++;
    if (spec->file == SASS_FILE_B)
        return (sass_register){spec->file, (uint8_t)number, 1};
    /* The last number of a file is its zero register, so no run reaches it. */
    if (number == last && spec->file == SASS_FILE_UR)
        return (sass_register){spec->file, SASS_ZERO_REGISTER, 0};
    return (sass_register){spec->file, (uint8_t)number, (uint8_t)min_u64(count, last - number)};
}

static bool read_operand(const sass_instruction *instruction, const sass_operand_spec *spec,
                         sass_operand *out) {
    sass_word word = instruction->word;
    *out = (sass_operand){.kind = spec->kind, .role = spec->role, .type = spec->type};
    if (spec->name.first) {
        uint16_t name = look_up(word, &spec->name);
        if (!name)
            return false;
        out->name = sass_names[name] ? &sass_names[name] : NULL;
    }
    for (size_t i = 0; i < SASS_OPERAND_REGISTERS; i++) {
        const sass_register_spec *from = &spec->registers[i];
        if (from->file == SASS_FILE_NONE)
            continue;
        unsigned count = i == 0 && spec->count.first ? look_up(word, &spec->count) : from->count;
        out->registers[i] = read_register(word, from, count);
    }

    uint64_t value = read_field(word, &spec->value, spec->style & SASS_STYLE_SIGNED) * spec->scale;
    if (spec->kind == SASS_OPERAND_TARGET)
        value += instruction->pc + SASS_WORD_BYTES;
    out->value = (int64_t)value;
    if (spec->kind == SASS_OPERAND_CONSTANT)
        out->bank = (uint8_t)sass_bits(word, BANK_BIT, 5);

    out->flags = flag_if(word, spec->negate_bit, SASS_NEGATE) |
                 flag_if(word, spec->absolute_bit, SASS_ABSOLUTE) |
                 flag_if(word, spec->invert_bit, SASS_INVERT);
    /* When the warp yields, the usual reuse bits mean something else, which is not printed. */
    if (!instruction->schedule.yield || spec->reuse_bit < FIRST_REUSE_BIT)
        out->flags |= flag_if(word, spec->reuse_bit, SASS_REUSE);
    int64_t shown = spec->kind == SASS_OPERAND_REGISTER ? out->registers[0].number : out->value;
    bool omitted = spec->omitted >= 0 && shown == spec->omitted && !(out->flags & SASS_INVERT);
    bool nameless = spec->kind == SASS_OPERAND_KEYWORD && !out->name;
    if (omitted || nameless)
        out->flags |= SASS_HIDDEN;
    return true;
}

static bool read_modifiers(const sass_row *row, sass_instruction *out) {
    out->modifier_count = 0;
    for (size_t i = 0; i < row->modifier_count; i++) {
        uint16_t name = look_up(out->word, &sass_modifiers[row->first_modifier + i]);
        if (!name)
            return false;
        if (sass_names[name])
            out->modifiers[out->modifier_count++] = &sass_names[name];
    }
    return true;
}

/* P2R and R2P touch the predicates that their last operand picks; all, if it is no immediate. */
static int64_t predicates_in_use(const sass_instruction *instruction) {
    const int64_t all = (1 << SASS_TRUE_PREDICATE) - 1;
    const sass_operand *mask = &instruction->operands[instruction->operand_count - 1];
    return mask->kind == SASS_OPERAND_IMMEDIATE ? mask->value & all : all;
}

static bool read_row(const sass_row *row, sass_instruction *out) {
    if (!read_modifiers(row, out))
        return false;
    for (size_t i = 0; i < row->operand_count; i++)
        if (!read_operand(out, sass_spec_of(row, i), &out->operands[i]))
            return false;
    out->operand_count = row->operand_count;
    for (size_t i = 0; i < row->operand_count; i++) {
        sass_operand *operand = &out->operands[i];
        if (operand->kind == SASS_OPERAND_PREDICATES)
            operand->value = predicates_in_use(out);
        if (operand->kind == SASS_OPERAND_TARGET) {
            out->has_target = true;
            out->target = (uint64_t)operand->value;
        }
    }

    const sass_register_spec guard = {.file = row->guard_file, .number = {{{GUARD_BIT, 3}}}};
    out->guard.registers[0] = read_register(out->word, &guard, 1);
    out->guard.flags = flag_if(out->word, GUARD_NOT_BIT, SASS_INVERT);
    out->row = row;
    out->mnemonic = &sass_names[row->mnemonic];
    out->operation = &sass_names[row->operation];
    out->op_class = row->op_class;
    out->flow = row->flow;
    out->space = row->space;
    out->access_bytes = (uint8_t)look_up(out->word, &row->access_bytes);
    return true;
}

/* Initialises `out` as an unknown instruction. The two large arrays are left alone, for speed. */
static void start_unknown(sass_word word, uint64_t pc, sass_instruction *out) {
    out->word = word;
    out->pc = pc;
    out->row = NULL;
    out->mnemonic = "UNKNOWN";
    out->operation = "unknown";
    out->guard = (sass_operand){.kind = SASS_OPERAND_REGISTER,
                                .role = SASS_READ,
                                .registers = {{SASS_FILE_P, SASS_TRUE_PREDICATE, 0}}};
    out->modifier_count = out->operand_count = 0;
    out->op_class = SASS_CLASS_OTHER;
    out->flow = SASS_FLOW_NEXT;
    out->space = SASS_SPACE_NONE;
    out->access_bytes = 0;
    out->has_target = false;
    out->target = 0;
    out->schedule = (sass_schedule){
        .stall = (uint8_t)sass_bits(word, STALL_BIT, 4),
        .yield = !sass_bits(word, NO_YIELD_BIT, 1),
        .write_barrier = (uint8_t)sass_bits(word, WRITE_BARRIER_BIT, 3),
        .read_barrier = (uint8_t)sass_bits(word, READ_BARRIER_BIT, 3),
        .wait_mask = (uint8_t)sass_bits(word, WAIT_MASK_BIT, 6),
    };
}

bool sass_decode(sass_isa isa, sass_word word, uint64_t pc, sass_instruction *out) {
    start_unknown(word, pc, out);
    size_t key = word.low % SASS_KEY_COUNT;
    for (size_t i = sass_first_row[key]; i < sass_first_row[key + 1]; i++) {
        const sass_row *row = &sass_rows[i];
        bool matches = (word.high & row->mask.high) == row->bits.high &&
                       (word.low & row->mask.low) == row->bits.low && row->isas >> isa & 1;
        if (matches && read_row(row, out))
            return true;
    }
    out->modifier_count = 0;
    return false;
}

bool sass_has_modifier(const sass_instruction *instruction, const char *modifier) {
    size_t length = strlen(modifier);
    for (size_t i = 0; i < instruction->modifier_count; i++) {
        /* One field may print several names: "STRONG.GPU". */
        for (const char *name = instruction->modifiers[i];; name++) {
            if (strncmp(name, modifier, length) == 0 && (!name[length] || name[length] == '.'))
                return true;
            if (!(name = strchr(name, '.')))
                break;
        }
    }
    return false;
}

static bool may_be_false(const sass_operand *operand) {
    sass_register first = operand->registers[0];
    return sass_is_predicate(first) && (first.count || operand->flags & SASS_INVERT);
}

bool sass_is_conditional(const sass_instruction *instruction) {
    if (may_be_false(&instruction->guard))
        return true;
    if (instruction->flow == SASS_FLOW_NEXT)
        return false;
    for (size_t i = 0; i < instruction->operand_count; i++)
        if (may_be_false(&instruction->operands[i]))
            return true;
    return sass_has_modifier(instruction, "DIV") || sass_has_modifier(instruction, "CONV");
}
