/* Runs every entry point of the kernel on fixed inputs, and prints a hash of the results per instruction set. */
#include <stdio.h>
#include <string.h>

#include "kernel.h"

enum { TOKENS = 7, WIDTH = 512, OUTPUTS = 512, CAPACITY = TOKENS };
static uint64_t state, hash;

static uint32_t next(void) { return (state = state * 6364136223846793005u + 1442695040888963407u) >> 33; }

static void fill(float *values, int count) {
    for (int i = 0; i < count; i++) values[i] = (float)(next() % 20001) / 10000 - 1;
}

static void absorb(const float *values, int count) {
    for (size_t i = 0; i < count * sizeof *values; i++) hash = (hash ^ ((const uint8_t *)values)[i]) * 1099511628211u;
}

int main(void) {
    static uint8_t trits[OUTPUTS * WIDTH / 5 + 1];
    static uint16_t scales[OUTPUTS * WIDTH / GROUP], rows[OUTPUTS * WIDTH];
    static Tile tiles[OUTPUTS / ROWS * WIDTH / GROUP];
    static float weights[SPAN * 3 * 4 * SPAN];
    static Block blocks[3 * 4];
    static Slot slots[2 * CAPACITY], later_slots[2];
    static float x[TOKENS * WIDTH], gain[WIDTH], turn[TOKENS * GROUP], y[TOKENS * OUTPUTS], z[TOKENS * OUTPUTS];
    const int64_t positions[TOKENS] = {0, 1, 2, 3, 4, 5, 6};
    Cache caches[TOKENS];
    for (int t = 0; t < TOKENS; t++) caches[t] = (Cache){NULL, 0, slots, CAPACITY};
    const Cache after_prefix = {slots, CAPACITY, later_slots, 1};
    const int64_t next_position = CAPACITY;
    for (int64_t index = 0; ks_isa(index); index++) {
        Runtime runtime = {ks_isa(index), NULL, 1};
        state = hash = 1;
        for (size_t i = 0; i < sizeof trits; i++) trits[i] = next() % 243;
        for (int i = 0; i < OUTPUTS * WIDTH / GROUP; i++) scales[i] = 0x3c00 + next() % 512;
        for (int i = 0; i < OUTPUTS * WIDTH; i++) rows[i] = (0x3c00 + next() % 512) | (next() & 0x8000);
        fill(x, TOKENS * WIDTH), fill(gain, WIDTH), fill(turn, TOKENS * GROUP);
        x[WIDTH + 3] = 4e6;
        ks_pack(&runtime, trits, scales, tiles, OUTPUTS, WIDTH);
        ks_norm(&runtime, x, gain, z, TOKENS, WIDTH, 1e-6f);
        if (ks_linear(&runtime, z, tiles, y, TOKENS, OUTPUTS, WIDTH)) return 1;
        absorb(y, TOKENS * OUTPUTS);
        if (ks_attend(&runtime, y, gain, gain + GROUP, turn, turn + TOKENS * GROUP / 2, positions, caches, z, TOKENS, 0,
                      2, 1, 1e-6f))
            return 1;
        absorb(z, TOKENS * 2 * GROUP);
        if (ks_attend(&runtime, y, gain, gain, turn, turn, &next_position, &after_prefix, z, 1, 0, 2, 1, 1e-6f))
            return 1;
        absorb(z, 2 * GROUP);
        ks_swiglu(&runtime, y, z, TOKENS, OUTPUTS / 2);
        absorb(z, TOKENS * OUTPUTS / 2);
        ks_head(&runtime, x, rows, z, TOKENS, OUTPUTS, WIDTH);
        absorb(z, TOKENS * OUTPUTS);
        /* The audio decoder's: 14 rows of 4 spans, and then 9 rows of 2 heads. */
        fill(weights, SPAN * 3 * 4 * SPAN);
        ks_pack_blocks(&runtime, weights, blocks, SPAN, 3 * 4 * SPAN);
        if (ks_convolve(&runtime, y, gain, blocks, turn, x, z, 14, 4 * SPAN, SPAN, 3, 2, 1)) return 1;
        absorb(z, 14 * SPAN);
        if (ks_attend_all(&runtime, weights, y, gain, z, 9, 2)) return 1;
        absorb(z, 9 * 2 * SPAN);
        printf("%s %016llx\n", runtime.isa->name, (unsigned long long)hash);
    }
    return 0;
}
