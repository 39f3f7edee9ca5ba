/* The records of an .nv.info section, as -elf prints them. A record with no layout of its own here
 * is printed as numbers, which is what cuobjdump does for most. */
#include "commands/cuobjdump/dump.h"

#define WORD_SIZE 4

enum { FORMAT_NO_VALUE = 1, FORMAT_BYTE, FORMAT_HALF, FORMAT_SIZED };

typedef struct {
    const cubin *cubin;
    attribute record;
    text *out;
} printer;

static size_t word_count(const printer *p) {
    return p->record.data.size / WORD_SIZE;
}

/* Returns one of the record's 32-bit words, or 0 past the end. */
static unsigned word(const printer *p, size_t index) {
    return (unsigned)span_le(p->record.data, index * WORD_SIZE, WORD_SIZE);
}

static void print_numbers(const printer *p) {
    if (p->record.format != FORMAT_SIZED)
        text_printf(p->out, "0x%x", p->record.value);
    for (size_t i = 0; i < word_count(p); i++)
        text_printf(p->out, "0x%x ", word(p, i));
}

static void print_symbol(const printer *p, unsigned index) {
    const char *name = index < p->cubin->symbol_count ? p->cubin->symbols[index].name : "";
    text_printf(p->out, "%s(0x%x)\t", name, index);
}

static void print_externs(const printer *p) {
    text_add(p->out, "externs:\t");
    for (size_t i = 0; i < word_count(p); i++)
        print_symbol(p, word(p, i));
}

static void print_function(const printer *p) {
    text_add(p->out, "function: ");
    print_symbol(p, word(p, 0));
}

static void print_frame(const printer *p) {
    print_function(p);
    text_printf(p->out, "frame size: 0x%x", word(p, 1));
}

static void print_stack(const printer *p) {
    print_function(p);
    text_printf(p->out, "min stack size: 0x%x", word(p, 1));
}

static void print_registers(const printer *p) {
    print_function(p);
    text_printf(p->out, "register count: %u", word(p, 1));
}

static void print_place(const printer *p, unsigned size, unsigned alignment, unsigned space) {
    text_printf(p->out,
                "Index : 0x%x\tOrdinal : 0x%x\tOffset  : 0x%x\tSize    : 0x%x\n"
                "\t\tPointee's logAlignment : 0x%x\tSpace : 0x%x\t",
                word(p, 0), word(p, 1) & 0xffff, word(p, 1) >> 16, size, alignment, space);
}

static void print_parameter(const printer *p) {
    unsigned packed = word(p, 2);
    print_place(p, packed >> 18, packed & 0xff, packed >> 8 & 0xf);
    text_printf(p->out, "cbank : 0x%x\tParameter Space : %s\t", packed >> 12 & 0x1f,
                packed >> 17 & 1 ? "SMEM" : "CBANK");
}

static void print_large_parameter(const printer *p) {
    unsigned packed = word(p, 2);
    print_place(p, packed & 0xffff, packed >> 16 & 0xff, packed >> 24 & 0xf);
}

static void print_pairs(const printer *p) {
    for (size_t i = 0; i + 1 < word_count(p); i += 2)
        text_printf(p->out, "(0x%x, %u)  ", word(p, i), word(p, i + 1));
}

/* Each branch is its offset, its kind, a count, and that many targets. */
static void print_branches(const printer *p) {
    for (size_t at = 0; at + 3 <= word_count(p);) {
        unsigned count = word(p, at + 2);
        text_printf(
            p->out,
            "\n\t\tOffset of Indirect Branch: 0x%x%s\t Number of targets: %u\n\t\tTargets: ",
            word(p, at), word(p, at + 1) == 1 ? " (kind_call)" : "", count);
        for (at += 3; count && at < word_count(p); count--)
            text_printf(p->out, "0x%x ", word(p, at++));
        text_add_char(p->out, '\n');
    }
}

/* Each instruction is its offset, a register, a displacement, and its kind, sign and uniform
 * register. */
static void print_barriers(const printer *p) {
    static const char *const kinds[] = {"INIT",
                                        "ARRIVE",
                                        "ARRIVE_NOCOMPLETE",
                                        "ARRIVE_DROP",
                                        "ARRIVE_DROP_NOCOMPLETE",
                                        "TEST_WAIT",
                                        "TEST_WAIT_PARITY",
                                        "CP_ASYNC_ARRIVE",
                                        "INVAL",
                                        "TRY_WAIT",
                                        "TRY_WAIT_PARITY"};
    for (size_t at = 0; at + 4 <= word_count(p); at += 4) {
        unsigned packed = word(p, at + 3), kind = packed & 0xff, displacement = word(p, at + 2);
        bool known = kind < COUNT_OF(kinds);
        text_printf(p->out, "\n\t0x%x\t:\tInstruction Kind : %s%s\t(R%u + UR%u", word(p, at),
                    known ? "MBARRIER_" : "Unknown Instruction", known ? kinds[kind] : "",
                    word(p, at + 1), packed >> 16 & 0xff);
        if (displacement)
            text_printf(p->out, packed >> 8 & 1 ? " + %d" : " + %u", displacement);
        text_add(p->out, ")\tStride : MBARRIER_STRIDE_X4");
    }
}

static void print_fragments(const printer *p) {
    static const char *const names[] = {NULL,        "TEST1",     "TEST2",        "TEST3",
                                        "TMEM_CTA1", "TMEM_CTA2", "TMEM_CTA1_V2", "TMEM_CTA2_V2"};
    text_add(p->out, "At Entry Fragments :\t");
    for (size_t i = 0; i < word_count(p); i++) {
        const char *name = word(p, i) < COUNT_OF(names) ? names[word(p, i)] : NULL;
        text_printf(p->out, " %s%s", name ? "AT_ENTRY_FRAGMENT_" : "unknown Attribute",
                    name ? name : "");
    }
    text_add_char(p->out, '\n');
}

static void print_languages(const printer *p) {
    static const char *const names[] = {"UNKNOWN",  "SASS",          "NVSAL",  "PTX",   "NVVM",
                                        "CUDA_C++", "CUDA_C++_Tile", "TILEIR", "CUTILE"};
    text_add(p->out, "Language:\t");
    for (size_t i = 0; i < word_count(p); i++)
        text_printf(p->out, " %s", names[word(p, i) < COUNT_OF(names) ? word(p, i) : 0]);
    text_add_char(p->out, '\n');
}

static void print_sparse_variants(const printer *p) {
    static const char *const names[] = {"QGMMA.SP", "HGMMA.SP", "IGMMA.SP",      "QMMA.SP",
                                        "HMMA.SP",  "IMMA.SP",  "UTC*MMASparse", "OMMA.SP"};
    text_add(p->out, p->record.value ? "Used Sparse Variants :" : "0x0");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (p->record.value >> i & 1)
            text_printf(p->out, " %s", names[i]);
}

static void print_spills(const printer *p) {
    for (size_t i = 0; i < word_count(p); i += 2) {
        if (word(p, i) != ANNOTATION_SPILL) {
            print_numbers(p);
            return;
        }
    }
    for (size_t i = 0; i < word_count(p); i += 2)
        text_printf(p->out, "%sSpillRefill : \tOffset : 0x%x", i ? "\n\t\t" : "", word(p, i + 1));
}

static void print_version(const printer *p) {
    text_printf(p->out, "%d.%d", p->record.value >> 8, p->record.value & 0xff);
}

static const struct {
    const char *name;
    void (*print)(const printer *);
} attributes[UINT8_MAX + 1] = {
    [0x00] = {"ERROR"},
    [0x01] = {"PAD"},
    [0x02] = {"IMAGE_SLOT"},
    [0x03] = {"JUMPTABLE_RELOCS"},
    [0x04] = {"CTAIDZ_USED"},
    [0x05] = {"MAX_THREADS"},
    [0x06] = {"IMAGE_OFFSET"},
    [0x07] = {"IMAGE_SIZE"},
    [0x08] = {"TEXTURE_NORMALIZED"},
    [0x09] = {"SAMPLER_INIT"},
    [0x0a] = {"PARAM_CBANK"},
    [0x0b] = {"SMEM_PARAM_OFFSETS"},
    [0x0c] = {"CBANK_PARAM_OFFSETS"},
    [0x0d] = {"SYNC_STACK"},
    [0x0e] = {"TEXID_SAMPID_MAP"},
    [0x0f] = {"EXTERNS", print_externs},
    [0x10] = {"REQNTID"},
    [0x11] = {"FRAME_SIZE", print_frame},
    [0x12] = {"MIN_STACK_SIZE", print_stack},
    [0x13] = {"SAMPLER_FORCE_UNNORMALIZED"},
    [0x14] = {"BINDLESS_IMAGE_OFFSETS"},
    [0x15] = {"BINDLESS_TEXTURE_BANK"},
    [0x16] = {"BINDLESS_SURFACE_BANK"},
    [0x17] = {"KPARAM_INFO", print_parameter},
    [0x18] = {"SMEM_PARAM_SIZE"},
    [0x19] = {"CBANK_PARAM_SIZE"},
    [0x1a] = {"QUERY_NUMATTRIB"},
    [0x1b] = {"MAXREG_COUNT"},
    [0x1c] = {"EXIT_INSTR_OFFSETS"},
    [0x1d] = {"S2RCTAID_INSTR_OFFSETS"},
    [0x1e] = {"CRS_STACK_SIZE"},
    [0x1f] = {"NEED_CNP_WRAPPER"},
    [0x20] = {"NEED_CNP_PATCH"},
    [0x21] = {"EXPLICIT_CACHING"},
    [0x22] = {"ISTYPEP_USED"},
    [0x23] = {"MAX_STACK_SIZE"},
    [0x24] = {"SUQ_USED"},
    [0x25] = {"LD_CACHEMOD_INSTR_OFFSETS"},
    [0x26] = {"LOAD_CACHE_REQUEST"},
    [0x27] = {"ATOM_SYS_INSTR_OFFSETS"},
    [0x28] = {"COOP_GROUP_INSTR_OFFSETS"},
    [0x29] = {"COOP_GROUP_MASK_REGIDS"},
    [0x2a] = {"SW1850030_WAR"},
    [0x2b] = {"WMMA_USED"},
    [0x2c] = {"HAS_PRE_V10_OBJECT"},
    [0x2d] = {"ATOMF16_EMUL_INSTR_OFFSETS"},
    [0x2e] = {"ATOM16_EMUL_INSTR_REG_MAP", print_pairs},
    [0x2f] = {"REGCOUNT", print_registers},
    [0x30] = {"SW2393858_WAR"},
    [0x31] = {"INT_WARP_WIDE_INSTR_OFFSETS"},
    [0x32] = {"SHARED_SCRATCH"},
    [0x33] = {"STATISTICS"},
    [0x34] = {"INDIRECT_BRANCH_TARGETS", print_branches},
    [0x35] = {"SW2861232_WAR"},
    [0x36] = {"SW_WAR"},
    [0x37] = {"CUDA_API_VERSION"},
    [0x38] = {"NUM_MBARRIERS"},
    [0x39] = {"MBARRIER_INSTR_OFFSETS", print_barriers},
    [0x3a] = {"COROUTINE_RESUME_ID_OFFSETS"},
    [0x3b] = {"SAM_REGION_STACK_SIZE"},
    [0x3c] = {"PER_REG_TARGET_PERF_STATS"},
    [0x3d] = {"CTA_PER_CLUSTER"},
    [0x3e] = {"EXPLICIT_CLUSTER"},
    [0x3f] = {"MAX_CLUSTER_RANK"},
    [0x40] = {"INSTR_REG_MAP"},
    [0x41] = {"RESERVED_SMEM_USED"},
    [0x42] = {"RESERVED_SMEM_0_SIZE"},
    [0x43] = {"UCODE_SECTION_DATA"},
    [0x44] = {"UNUSED_LOAD_BYTE_OFFSET"},
    [0x45] = {"KPARAM_INFO_V2", print_large_parameter},
    [0x46] = {"SYSCALL_OFFSETS"},
    [0x47] = {"SW_WAR_MEMBAR_SYS_INSTR_OFFSETS"},
    [0x48] = {"GRAPHICS_GLOBAL_CBANK"},
    [0x49] = {"SHADER_TYPE"},
    [0x4a] = {"VRC_CTA_INIT_COUNT"},
    [0x4b] = {"TOOLS_PATCH_FUNC"},
    [0x4c] = {"NUM_BARRIERS"},
    [0x4d] = {"TEXMODE_INDEPENDENT"},
    [0x4e] = {"PERF_STATISTICS"},
    [0x4f] = {"AT_ENTRY_FRAGMENTS", print_fragments},
    [0x50] = {"SPARSE_MMA_MASK", print_sparse_variants},
    [0x51] = {"TCGEN05_1CTA_USED"},
    [0x52] = {"TCGEN05_2CTA_USED"},
    [0x53] = {"GEN_ERRBAR_AT_EXIT"},
    [0x54] = {"REG_RECONFIG"},
    [0x55] = {"ANNOTATIONS", print_spills},
    [0x57] = {"STACK_CANARY_TRAP_OFFSETS"},
    [0x58] = {"STUB_FUNCTION_KIND"},
    [0x59] = {"LOCAL_CTA_ASYNC_STORE_OFFSETS"},
    [0x5a] = {"MERCURY_FINALIZER_OPTIONS"},
    [0x5b] = {"BLOCKS_ARE_CLUSTERS"},
    [0x5c] = {"SANITIZE"},
    [0x5d] = {"SYSCALLS_FALLBACK"},
    [0x5e] = {"CUDA_REQ"},
    [0x5f] = {"MERCURY_ISA_VERSION", print_version},
    [0x61] = {"RTCORE_ENTRY"},
    [0x62] = {"CLUSTER_LAUNCH_CONTROL_USED"},
    [0x64] = {"MIN_PER_CTA_MEMORY_SIZE"},
    [0x65] = {"IGNOREOOB_CP_ASYNC_BULK_INSTR_OFFSETS"},
    [0x66] = {"LANGUAGE", print_languages},
};

void print_attributes(text *out, const cubin *c, span records) {
    static const char *const formats[] = {[FORMAT_NO_VALUE] = "NVAL",
                                          [FORMAT_BYTE] = "BVAL",
                                          [FORMAT_HALF] = "HVAL",
                                          [FORMAT_SIZED] = "SVAL"};
    printer p = {.cubin = c, .out = out};
    size_t number = 0;
    for (cursor at = cursor_at(records, 0); attribute_next(&at, &p.record);) {
        const char *name = attributes[p.record.id].name;
        const char *format = p.record.format < COUNT_OF(formats) ? formats[p.record.format] : NULL;
        /* The number is decimal, whatever its "0x" says. */
        text_printf(out, "\t<0x%zu>\n\tAttribute:\t%s%s\n\tFormat:\tEIFMT_%s\n", ++number,
                    name ? "EIATTR_" : "unknown Attribute", name ? name : "",
                    format ? format : "ERROR");
        if (!format || p.record.format == FORMAT_NO_VALUE)
            continue;
        text_add(out, "\tValue:\t");
        if (attributes[p.record.id].print)
            attributes[p.record.id].print(&p);
        else
            print_numbers(&p);
        text_add_char(out, '\n');
    }
}
