/* Records a cubin's floating-point sums, and replays the fused ones in its PTX. */
#include "verify/fusion.h"

#include "emulator/core/launch.h"
#include "verify/floats.h"

#include <float.h>
#include <math.h>

enum { IS_RECORDED = 1, IS_AMBIGUOUS = 2 };

/* Operations that are hoisted out of the kernel belong to no thread. */
#define ANY_THREAD UINT64_MAX

/* The terms of one sum. An operation on pairs makes two. */
typedef struct {
    uint64_t first, second;
} terms;

static uint64_t key_of_sum(const emu_op *op, emu_type type, terms t, uint64_t thread) {
    uint64_t key = emu_mix(thread ^ (uint64_t)(type << 2 | op->sat << 1 | op->ftz) << 48);
    return emu_mix(emu_mix(key ^ min_u64(t.first, t.second)) ^ max_u64(t.first, t.second));
}

static uint64_t key_of_product(emu_type type, uint64_t bits) {
    return emu_mix(type) ^ (bits & ~float_sign(float_format_of(type)));
}

/* A double holds the exact product of two narrower values. */
static uint64_t rounded_product(const emu_op *op, emu_type type, uint64_t a, uint64_t b) {
    if (op->ftz) {
        a = float_flush(float_format_of(type), a);
        b = float_flush(float_format_of(type), b);
    }
    if (type == EMU_TYPE_F32)
        return f32_bits(f32_value((uint32_t)a) * f32_value((uint32_t)b));
    double product = f64_value(float_convert(EMU_TYPE_F64, type, a)) *
                     f64_value(float_convert(EMU_TYPE_F64, type, b));
    return float_convert(type, EMU_TYPE_F64, f64_bits(product));
}

static terms terms_of(const emu_op *op, const emu_warp *warp, unsigned lane, float_op kind,
                      unsigned part) {
    const float_format *format = float_format_of(kind.type);
    terms t = {float_part(kind.type, emu_get(warp, op->src[0], lane), part),
               float_part(kind.type, emu_get(warp, op->src[1], lane), part)};
    if (kind.role == FLOAT_SUBTRACT)
        t.second ^= float_sign(format);
    if (kind.role == FLOAT_MULTIPLY_ADD)
        t = (terms){rounded_product(op, kind.type, t.first, t.second),
                    float_part(kind.type, emu_get(warp, op->src[2], lane), part)};
    return op->ftz ? (terms){float_flush(format, t.first), float_flush(format, t.second)} : t;
}

/* Runs an operation that makes sums, and gives their terms, which its result may overwrite. */
static bool run_sum(const emu_op *op, const emu_warp *warp, float_op kind,
                    terms out[EMU_LANES][MOST_FLOAT_PARTS]) {
    for (uint32_t rest = warp->mask; rest; rest &= rest - 1) {
        for (unsigned part = 0; part < kind.parts; part++)
            out[emu_first_lane(rest)][part] = terms_of(op, warp, emu_first_lane(rest), kind, part);
    }
    return run_original(op, warp);
}

/* The cubin */

static bool is_nearest_sum(const emu_op *op) {
    float_role role = float_op_of(op).role;
    return op->rounding <= EMU_ROUND_NEAREST && !op->relu &&
           (role == FLOAT_ADD || role == FLOAT_SUBTRACT || role == FLOAT_MULTIPLY_ADD);
}

static void record_sum(fusion_log *log, uint64_t key, uint64_t sum) {
    word_entry *entry = log->is_uncertain ? NULL : word_table_insert(&log->sums, key);
    log->is_uncertain |= !entry;
    if (!entry)
        return;
    entry->flags |= entry->flags && entry->value != sum ? IS_AMBIGUOUS : IS_RECORDED;
    entry->value = sum;
}

static bool record_sums(fusion_log *log, const emu_op *op, const emu_warp *warp) {
    float_op kind = float_op_of(op);
    terms all[EMU_LANES][MOST_FLOAT_PARTS];
    bool ok = run_sum(op, warp, kind, all);
    for (uint32_t rest = warp->mask; rest; rest &= rest - 1) {
        unsigned lane = emu_first_lane(rest);
        for (unsigned part = 0; part < kind.parts; part++) {
            uint64_t sum = float_part(kind.type, emu_get(warp, op->dst[0], lane), part);
            terms t = all[lane][part];
            record_sum(log, key_of_sum(op, kind.type, t, thread_number(warp, lane)), sum);
            record_sum(log, key_of_sum(op, kind.type, t, ANY_THREAD), sum);
        }
    }
    return ok;
}

static bool is_out_of_range(double value) {
    return value != 0 && isfinite(value) && (fabs(value) < FLT_MIN || fabs(value) > FLT_MAX);
}

/* A multiply can take in a second one by a power of two, which changes nothing within the range of
 * normal numbers. */
static bool record_scaling(fusion_log *log, const emu_op *op, const emu_warp *warp) {
    double scale = f64_value(op->constant);
    for (uint32_t rest = warp->mask; rest; rest &= rest - 1) {
        double a = f32_value((uint32_t)emu_get(warp, op->src[0], emu_first_lane(rest)));
        double b = f32_value((uint32_t)emu_get(warp, op->src[1], emu_first_lane(rest)));
        log->is_uncertain |= is_out_of_range(a * scale) || is_out_of_range(b * scale) ||
                             is_out_of_range(a * b) || is_out_of_range(a * b * scale);
    }
    return run_original(op, warp);
}

static bool record_approximation(fusion_log *log, const emu_op *op, const emu_warp *warp) {
    bool ok = run_original(op, warp);
    for (uint32_t rest = warp->mask; rest; rest &= rest - 1) {
        uint64_t result = emu_get(warp, op->dst[0], emu_first_lane(rest));
        word_entry *entry = word_table_insert(&log->approximations, result);
        if (entry)
            entry->flags = IS_RECORDED;
    }
    return ok;
}

/* For sm_75, arithmetic on halves can take in the conversion of its result to f32, and is then not
 * rounded to a half. The names of such instructions start with H, as HADD2.F32 does. */
static bool is_widened(const emu_op *op) {
    float_op kind = float_op_of(op);
    return kind.type == EMU_TYPE_F32 && kind.role <= FLOAT_MULTIPLY_ADD &&
           starts_with(op->location->instruction, "H");
}

static bool is_recorded(void *context, const emu_op *op) {
    const fusion_log *log = context;
    return op->id == EMU_OP_SCALED_MULTIPLY_F32 || float_op_of(op).role == FLOAT_APPROXIMATE ||
           is_widened(op) || (log->wants_sums && is_nearest_sum(op));
}

static bool record(void *context, const emu_op *op, const emu_warp *warp) {
    fusion_log *log = context;
    if (is_widened(op)) {
        log->is_uncertain = true;
        return run_original(op, warp);
    }
    if (op->id == EMU_OP_SCALED_MULTIPLY_F32)
        return record_scaling(log, op, warp);
    return is_nearest_sum(op) ? record_sums(log, op, warp) : record_approximation(log, op, warp);
}

interceptor fusion_recorder(fusion_log *log) {
    return (interceptor){log, is_recorded, record};
}

/* The PTX */

bool fusion_concerns(const emu_op *op) {
    float_role role = float_op_of(op).role;
    return op->rounding == EMU_ROUND_NONE &&
           (role == FLOAT_ADD || role == FLOAT_SUBTRACT || role == FLOAT_MULTIPLY);
}

static unsigned roles_in(const emu_op *ops, size_t count) {
    unsigned roles = 0;
    for (size_t i = 0; i < count; i++)
        roles |= fusion_concerns(&ops[i]) ? 1u << float_op_of(&ops[i]).role : 0;
    return roles;
}

bool may_fuse(const emu_program *program) {
    unsigned roles = roles_in(program->ops, program->op_count) |
                     roles_in(program->per_launch.ops, program->per_launch.op_count) |
                     roles_in(program->per_block.ops, program->per_block.op_count);
    return (roles & 1u << FLOAT_MULTIPLY) && roles != 1u << FLOAT_MULTIPLY;
}

static void note_product(fusion_log *log, emu_type type, uint64_t product) {
    word_entry *entry = word_table_insert(&log->products, key_of_product(type, product));
    log->is_uncertain |= !entry;
    if (entry)
        entry->flags = IS_RECORDED;
}

static const word_entry *find_sum(const fusion_log *log, const emu_op *op, emu_type type, terms t,
                                  uint64_t thread) {
    if (float_is_nan(type, t.first) || float_is_nan(type, t.second) ||
        (!word_table_find(&log->products, key_of_product(type, t.first)) &&
         !word_table_find(&log->products, key_of_product(type, t.second))))
        return NULL;
    const word_entry *own = word_table_find(&log->sums, key_of_sum(op, type, t, thread));
    return own ? own : word_table_find(&log->sums, key_of_sum(op, type, t, ANY_THREAD));
}

bool fusion_follow(fusion_log *log, const emu_op *op, const emu_warp *warp) {
    float_op kind = float_op_of(op);
    terms all[EMU_LANES][MOST_FLOAT_PARTS];
    bool ok = run_sum(op, warp, kind, all);
    for (uint32_t rest = log->sums.count ? warp->mask : 0; rest; rest &= rest - 1) {
        unsigned lane = emu_first_lane(rest);
        for (unsigned part = 0; part < kind.parts; part++) {
            uint64_t result = emu_get(warp, op->dst[0], lane);
            if (kind.role == FLOAT_MULTIPLY) {
                note_product(log, kind.type, float_part(kind.type, result, part));
                continue;
            }
            const word_entry *sum =
                find_sum(log, op, kind.type, all[lane][part], thread_number(warp, lane));
            log->is_uncertain |= sum && (sum->flags & IS_AMBIGUOUS);
            if (sum)
                emu_set(warp, op->dst[0], lane,
                        float_with_part(kind.type, result, part, sum->value));
        }
    }
    return ok;
}

void fusion_log_free(fusion_log *log) {
    word_table_free(&log->approximations);
    word_table_free(&log->sums);
    word_table_free(&log->products);
}
