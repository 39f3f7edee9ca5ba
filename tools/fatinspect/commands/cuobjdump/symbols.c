/* -symbols: a line for each symbol but those of sections. */
#include "commands/cuobjdump/dump.h"

typedef struct {
    uint8_t value;
    const char *name;
} named_value;

/* The last row of each is for any other value. */
static const named_value types[] = {
    {STT_OBJECT, "STT_OBJECT"},
    {STT_FUNC, "STT_FUNC"},
    {10, "STT_CUDA_TEXTURE"},
    {11, "STT_CUDA_SAMPLER"},
    {12, "STT_CUDA_SURFACE"},
    {13, "STT_CUDA_OBJECT"},
    {0, "STT_?"},
};
static const named_value bindings[] = {
    {STB_LOCAL, "STB_LOCAL"}, {STB_GLOBAL, "STB_GLOBAL"}, {STB_WEAK, "STB_WEAK"}, {0, "STB_?"}};
static const named_value others[] = {
    {0x00, "STV_DEFAULT"},  {0x01, "STV_DEFAULT"},         {0x10, "STO_ENTRY"},
    {0x20, "STO_GLOBAL"},   {0x40, "STO_SHARED"},          {0x60, "STO_LOCAL"},
    {0x80, "STO_CONSTANT"}, {0xa0, "STO_RESERVED_SHARED"}, {0, "STO_?"},
};

static const char *name_of(uint8_t value, const named_value *rows, size_t count) {
    size_t row = 0;
    while (row + 1 < count && rows[row].value != value)
        row++;
    return rows[row].name;
}

fatbin_error *print_symbols(dump *d, const chosen_cubin *chosen) {
    const cubin *c = &chosen->cubin;
    text_add(&d->out, "\nsymbols:\n");
    for (size_t i = 1; i < c->symbol_count; i++) {
        const cubin_symbol *symbol = &c->symbols[i];
        if (symbol->type == STT_SECTION)
            continue;
        text_printf(&d->out, "%-16s %-10s %-12s %c %s\n",
                    name_of(symbol->type, types, COUNT_OF(types)),
                    name_of(symbol->binding, bindings, COUNT_OF(bindings)),
                    name_of(symbol->other, others, COUNT_OF(others)), symbol->undefined ? 'U' : ' ',
                    symbol->name);
        dump_flush_if_full(d);
    }
    return NULL;
}
