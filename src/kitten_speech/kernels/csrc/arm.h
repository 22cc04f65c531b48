/* What the Arm instruction sets have in common. */
#include <arm_neon.h>

#define LANES 4
#define WIDE 2
#define IN_REGISTER(vector) __asm__("" : "+w"(vector))
#include "vectors.h"

INLINE Integers widen(const void *values) { return (Integers)vmovl_s16(vld1_s16(values)); }

INLINE Bytes repeat_table(const void *table) { return *(const Bytes *)table; }

INLINE Bytes look_up(Bytes table, Bytes indices) { return (Bytes)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)indices); }

typedef struct {
    int32x4_t low, high; /* each output's even and odd inputs apart, so that a product is one instruction */
} Sums;

INLINE Sums add_pairs(Sums sums, Integers a, Integers b) {
    int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    return (Sums){vmlal_s16(sums.low, vget_low_s16(x), vget_low_s16(y)), vmlal_high_s16(sums.high, x, y)};
}

INLINE Integers totals(Sums sums) { return (Integers)vpaddq_s32(sums.low, sums.high); }

#include "tasks.h"
