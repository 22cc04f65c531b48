/* Plain C, for any CPU. */
#define TARGET
#define BATCH 1
#define LANES 4
#include "tasks.h"

INLINE Integers widen(const void *values) {
    const int16_t *v = values;
    return (Integers){v[0], v[1], v[2], v[3]};
}

INLINE void dot(const Tile *tile, const Group *groups, int64_t stride, int tokens, int32_t sums[][ROWS]) {
    (void)stride, (void)tokens;
    /* One 16-bit sum per code byte, which compilers vectorize. It holds at most 32 * 2 * 128. */
    int16_t low[ROWS * 4] = {0}, high[ROWS * 4] = {0};
    for (int j = 0; j < GROUP / 16; j++)
        for (int s = 0; s < 4; s++)
            for (int row = 0; row < ROWS; row++)
                for (int b = 0; b < 4; b++) {
                    int16_t code = tile->codes[j][row][b] >> 2 * s & 3;
                    low[4 * row + b] += code * groups->low[16 * j + 4 * s + b];
                    high[4 * row + b] += code * groups->high[16 * j + 4 * s + b];
                }
    memset(sums[0], 0, sizeof sums[0]);
    for (int i = 0; i < ROWS * 4; i++) sums[0][i / 4] += 256 * high[i] + low[i];
}

#define WIDE 2
typedef Integers Sums;

INLINE Integers low_halves(Integers pairs) { return ((pairs & 0xffff) ^ 0x8000) - 0x8000; }

INLINE Sums add_pairs(Sums sums, Integers weights, Integers pair) {
    return sums + low_halves(weights) * low_halves(pair) + (weights >> 16) * (pair >> 16);
}

INLINE Integers totals(Sums sums) { return sums; }

#include "dense.h"

static int supported(void) { return 1; }

const Isa isa_portable = {"portable", supported, TASKS};
