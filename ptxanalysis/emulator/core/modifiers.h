/* The modes that operations can be given. Each is named by a field of emu_op. */
#ifndef PTXA_EMULATOR_CORE_MODIFIERS_H
#define PTXA_EMULATOR_CORE_MODIFIERS_H

typedef enum {
    EMU_ROUND_NONE,
    EMU_ROUND_NEAREST,
    EMU_ROUND_ZERO,
    EMU_ROUND_DOWN,
    EMU_ROUND_UP,
    EMU_ROUND_AWAY
} emu_rounding;

/* A comparison is the set of outcomes for which it is true. */
enum { EMU_IF_LESS = 1, EMU_IF_EQUAL = 2, EMU_IF_GREATER = 4, EMU_IF_UNORDERED = 8 };

typedef enum {
    EMU_BARRIER_WAIT,
    EMU_BARRIER_ARRIVE,
    /* The remaining kinds wait, and combine the threads' predicates. */
    EMU_BARRIER_COUNT,
    EMU_BARRIER_ALL,
    EMU_BARRIER_ANY,
} emu_barrier_kind;

typedef enum {
    EMU_SHUFFLE_UP,
    EMU_SHUFFLE_DOWN,
    EMU_SHUFFLE_BUTTERFLY,
    EMU_SHUFFLE_INDEX
} emu_shuffle_mode;

typedef enum { EMU_VOTE_ALL, EMU_VOTE_ANY, EMU_VOTE_UNIFORM } emu_vote_mode;

typedef enum {
    EMU_PERMUTE_FORWARD,
    EMU_PERMUTE_BACKWARD,
    EMU_PERMUTE_REPLICATE_8,
    EMU_PERMUTE_CLAMP_LEFT,
    EMU_PERMUTE_CLAMP_RIGHT,
    EMU_PERMUTE_REPLICATE_16,
} emu_permute_mode;

typedef enum {
    EMU_CLASS_FINITE,
    EMU_CLASS_INFINITE,
    EMU_CLASS_NUMBER,
    EMU_CLASS_NAN,
    EMU_CLASS_NORMAL,
    EMU_CLASS_SUBNORMAL,
} emu_float_class;

typedef enum {
    EMU_GEOMETRY_1D,
    EMU_GEOMETRY_2D,
    EMU_GEOMETRY_3D,
    EMU_GEOMETRY_1D_LAYERED,
    EMU_GEOMETRY_2D_LAYERED,
    EMU_GEOMETRY_CUBE,
    EMU_GEOMETRY_CUBE_LAYERED,
} emu_geometry;

typedef enum {
    EMU_FETCH_BASE,
    EMU_FETCH_LEVEL,
    EMU_FETCH_GRADIENTS,
    EMU_FETCH_GATHER
} emu_fetch_kind;

/* What a surface access does with coordinates that are out of range. */
typedef enum { EMU_BOUNDARY_TRAP, EMU_BOUNDARY_CLAMP, EMU_BOUNDARY_ZERO } emu_boundary_mode;

#endif
