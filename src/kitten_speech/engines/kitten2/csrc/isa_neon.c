/* Arm with NEON's dot product: Armv8.2 and later, which includes the GB10. */
#ifdef __aarch64__
#include <arm_neon.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

#define TARGET __attribute__((target("arch=armv8.2-a+dotprod")))
#define BATCH 2
#define LANES 4
#include "tasks.h"

INLINE Integers widen(const void *values) { return (Integers)vmovl_s16(vld1_s16(values)); }

INLINE int32x4_t add_products(int32x4_t sum, uint8x16_t packed, const int8_t *sixteen) {
    int8x16_t inputs = vld1q_s8(sixteen);
    sum = vdotq_laneq_s32(sum, (int8x16_t)(packed & 3), inputs, 0);
    sum = vdotq_laneq_s32(sum, (int8x16_t)(packed >> 2 & 3), inputs, 1);
    sum = vdotq_laneq_s32(sum, (int8x16_t)(packed >> 4 & 3), inputs, 2);
    return vdotq_laneq_s32(sum, (int8x16_t)(packed >> 6), inputs, 3);
}

INLINE void dot(const Tile *tile, const Group *groups, int64_t stride, int tokens, int32_t sums[][ROWS]) {
    int32x4_t low[BATCH][4] = {0}, high[BATCH][4] = {0};
    for (int j = 0; j < GROUP / 16; j++)
#pragma GCC unroll 4
        for (int quarter = 0; quarter < 4; quarter++) {
            uint8x16_t packed = vld1q_u8(tile->codes[j][4 * quarter]);
            for (int t = 0; t < tokens; t++) {
                low[t][quarter] = add_products(low[t][quarter], packed, groups[t * stride].low + 16 * j);
                high[t][quarter] = add_products(high[t][quarter], packed, groups[t * stride].high + 16 * j);
            }
        }
    for (int t = 0; t < tokens; t++)
        for (int quarter = 0; quarter < 4; quarter++)
            vst1q_s32(sums[t] + 4 * quarter, high[t][quarter] * 256 + low[t][quarter]);
}

#define WIDE 2
typedef struct {
    int32x4_t low, high; /* each output's even and odd inputs apart, so that a product is one instruction */
} Sums;

INLINE Sums add_pairs(Sums sums, Integers weights, Integers pair) {
    int16x8_t w = (int16x8_t)weights, x = (int16x8_t)pair;
    return (Sums){vmlal_s16(sums.low, vget_low_s16(w), vget_low_s16(x)), vmlal_high_s16(sums.high, w, x)};
}

INLINE Integers totals(Sums sums) { return (Integers)vpaddq_s32(sums.low, sums.high); }

#include "dense.h"

static int supported(void) {
#if defined(__ARM_FEATURE_DOTPROD)
    return 1;
#elif defined(__linux__)
    return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
    return 0;
#endif
}

const Isa isa_neon = {"neon", supported, TASKS};
#endif
