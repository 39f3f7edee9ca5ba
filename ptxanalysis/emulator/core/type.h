/* The types of the values that operations work on. */
#ifndef PTXA_EMULATOR_CORE_TYPE_H
#define PTXA_EMULATOR_CORE_TYPE_H

#include <stdbool.h>

#define EMU_TYPES(X) /* id, spelling, bits, is signed */ \
    X(NONE, "", 0, false)                                \
    X(PRED, "pred", 1, false)                            \
    X(B1, "b1", 1, false)                                \
    X(B8, "b8", 8, false)                                \
    X(B16, "b16", 16, false)                             \
    X(B32, "b32", 32, false)                             \
    X(B64, "b64", 64, false)                             \
    X(B128, "b128", 128, false)                          \
    X(U2, "u2", 2, false)                                \
    X(U4, "u4", 4, false)                                \
    X(U8, "u8", 8, false)                                \
    X(U16, "u16", 16, false)                             \
    X(U32, "u32", 32, false)                             \
    X(U64, "u64", 64, false)                             \
    X(S2, "s2", 2, true)                                 \
    X(S4, "s4", 4, true)                                 \
    X(S8, "s8", 8, true)                                 \
    X(S16, "s16", 16, true)                              \
    X(S32, "s32", 32, true)                              \
    X(S64, "s64", 64, true)                              \
    X(U16X2, "u16x2", 32, false)                         \
    X(S16X2, "s16x2", 32, false)                         \
    X(F16, "f16", 16, false)                             \
    X(F16X2, "f16x2", 32, false)                         \
    X(BF16, "bf16", 16, false)                           \
    X(BF16X2, "bf16x2", 32, false)                       \
    X(TF32, "tf32", 32, false)                           \
    X(F32, "f32", 32, false)                             \
    X(F32X2, "f32x2", 64, false)                         \
    X(F64, "f64", 64, false)                             \
    X(E4M3, "e4m3", 8, false)                            \
    X(E5M2, "e5m2", 8, false)                            \
    X(E4M3X2, "e4m3x2", 16, false)                       \
    X(E5M2X2, "e5m2x2", 16, false)                       \
    X(E2M1X2, "e2m1x2", 8, false)                        \
    X(E2M3X2, "e2m3x2", 16, false)                       \
    X(E3M2X2, "e3m2x2", 16, false)                       \
    X(UE8M0X2, "ue8m0x2", 16, false)

#define EMU_TYPE_AS_ENUM(id, spelling, bits, is_signed) EMU_TYPE_##id,
typedef enum { EMU_TYPES(EMU_TYPE_AS_ENUM) EMU_TYPE_COUNT } emu_type;

#define EMU_TYPE_AS_BITS(id, spelling, bits, is_signed) bits,
static inline unsigned emu_type_bits(emu_type type) {
    static const unsigned char bits[] = {EMU_TYPES(EMU_TYPE_AS_BITS)};
    return bits[type];
}

/* Whether it is a signed integer. */
#define EMU_TYPE_AS_SIGN(id, spelling, bits, is_signed) is_signed,
static inline bool emu_type_is_signed(emu_type type) {
    static const bool is_signed[] = {EMU_TYPES(EMU_TYPE_AS_SIGN)};
    return is_signed[type];
}

/* Whether it is one integer, or plain bits. */
static inline bool emu_type_is_integer(emu_type type) {
    return type >= EMU_TYPE_B1 && type <= EMU_TYPE_S64;
}

#endif
