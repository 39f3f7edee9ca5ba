/* The description of a video operation: arithmetic on chosen bytes and halves of words. */
#ifndef PTXA_EMULATOR_OPS_VIDEO_H
#define PTXA_EMULATOR_OPS_VIDEO_H

#include <stdbool.h>

typedef enum {
    VIDEO_ADD,
    VIDEO_SUBTRACT,
    VIDEO_AVERAGE,
    VIDEO_DISTANCE,
    VIDEO_MIN,
    VIDEO_MAX,
    VIDEO_SHIFT_LEFT,
    VIDEO_SHIFT_RIGHT,
    VIDEO_SET,
    VIDEO_PRODUCT
} video_operation;
typedef enum {
    VIDEO_NO_SECOND,
    VIDEO_SECOND_ADD,
    VIDEO_SECOND_MIN,
    VIDEO_SECOND_MAX
} video_second_operation;

typedef struct {
    unsigned at, bits;
} video_part;

enum { VIDEO_MAX_ELEMENTS = 4 };

/* The `data` of a video operation, which computes d from a, b and c. */
typedef struct {
    video_operation operation;
    video_second_operation second;
    unsigned true_if;  /* for a comparison, the EMU_IF_ bits */
    bool wraps;        /* A shift takes its amount modulo 32, and does not clamp it. */
    unsigned scale;    /* how far a product is shifted right */
    bool is_signed[3]; /* d, a, b */
    bool negates_product, negates_addend, adds_one;
    unsigned count; /* of elements: 1, 2 or 4 */
    struct {
        video_part d, a,
            b; /* a and b are parts of the 64 bits b:a; d.bits is 0 if it is not written */
    } elements[VIDEO_MAX_ELEMENTS];
} video_form;

#endif
