/* Every family of instructions, in the order in which their rows are tried. A VECTOR family is the
 * file vector/NAME.c, and a GENERAL one is general/NAME.c. */
#ifndef PTXA_EMULATOR_PTX_FAMILIES_H
#define PTXA_EMULATOR_PTX_FAMILIES_H

/* Moving data, and control. */
#define EMU_CORE_FAMILIES(VECTOR, GENERAL) \
    GENERAL(move)                          \
    GENERAL(load_store) GENERAL(atomic) GENERAL(control) GENERAL(barrier) GENERAL(system)

/* Computing. */
#define EMU_COMPUTING_FAMILIES(VECTOR, GENERAL) \
    VECTOR(integer)                             \
    VECTOR(carry)                               \
    VECTOR(bits)                                \
    GENERAL(rare_integer)                       \
    VECTOR(compare)                             \
    VECTOR(single)                              \
    VECTOR(double)                              \
    VECTOR(half)                                \
    VECTOR(approximate)                         \
    VECTOR(conversion)                          \
    GENERAL(any_conversion)                     \
    GENERAL(video)                              \
    VECTOR(warp)                                \
    GENERAL(async_copy)                         \
    GENERAL(mbarrier)                           \
    GENERAL(matrix_move)                        \
    VECTOR(mma)                                 \
    GENERAL(quad_mma)                           \
    GENERAL(texture)                            \
    GENERAL(surface)

#define EMU_FAMILIES(VECTOR, GENERAL)  \
    EMU_CORE_FAMILIES(VECTOR, GENERAL) \
    EMU_COMPUTING_FAMILIES(VECTOR, GENERAL)

#endif
