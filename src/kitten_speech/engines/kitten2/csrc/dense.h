/* The tuned audio decoder's arithmetic: convolutions and attention as 16-bit integer products.
 *
 * Each SPAN inputs of a row, and of a weight column, are scaled to the length NORM. No sum can then overflow, by
 * Cauchy-Schwarz, and the rounding noise is 83 dB below the values whatever they are.
 *
 * Each isa_*.c includes this after tasks.h, having defined:
 *   WIDE          vectors of outputs that it sums at once, for each of TALL rows
 *   Sums          one vector's running sums
 *   add_pairs     sums += weights[2 * lane] * pair[0] + weights[2 * lane + 1] * pair[1]
 *   totals        Sums as Integers */

enum { NORM = 32700 };
static const float ZEROS[SPAN];

INLINE float norm_of(float squares) { return squares < 1e-30f ? 1e-15f : sqrtf(squares); } /* a NaN passes */

INLINE void to_span(const float *restrict x, Span *restrict span) {
    float norm = norm_of(INNER(x, load, x, SPAN)), factor = NORM / norm;
    for (int i = 0; i < SPAN; i++) span->values[i] = (int16_t)(int32_t)nearest(x[i] * factor);
    span->scale = norm / NORM;
}

/* Weight (input, output) is at source[input * down + output * across]. Those past the edges are zero. */
INLINE void to_block(const float *source, int64_t down, int64_t across, int64_t inputs, int64_t outputs, Block *block) {
    float tile[SPAN][SPAN], factors[SPAN] = {0};
    if (inputs < SPAN || outputs < SPAN) memset(tile, 0, sizeof tile);
    inputs = inputs < SPAN ? inputs : SPAN, outputs = outputs < SPAN ? outputs : SPAN;
    for (int64_t i = 0; i < inputs; i++)
        if (across == 1)
            memcpy(tile[i], source + i * down, outputs * sizeof(float));
        else
            for (int64_t o = 0; o < outputs; o++) tile[i][o] = source[i * down + o * across];
    for (int i = 0; i < SPAN; i++)
        for (int o = 0; o < SPAN; o++) factors[o] += tile[i][o] * tile[i][o];
    for (int o = 0; o < SPAN; o++) {
        block->scales[o] = norm_of(factors[o]) / NORM;
        factors[o] = 1 / block->scales[o];
    }
    for (int i = 0; i < SPAN; i += 2)
        for (int o = 0; o < SPAN; o++) {
            uint32_t even = (int32_t)nearest(tile[i][o] * factors[o]),
                     odd = (int32_t)nearest(tile[i + 1][o] * factors[o]);
            block->pairs[i / 2][o] = (even & 0xffff) | odd << 16;
        }
}

/* out[row][0..SPAN) = start[row][0..SPAN) + spans[row] * block. `rows` is rounded up to a multiple of TALL. */
INLINE void accumulate(const Span *spans, int64_t rows, const Block *block, const float *start, int64_t start_stride,
                       float *out, int64_t stride) {
    for (int64_t row = 0; row < rows; row += TALL)
        for (int column = 0; column < SPAN; column += WIDE * LANES) {
            Sums sums[TALL][WIDE];
            UNROLL for (int r = 0; r < TALL; r++) UNROLL for (int v = 0; v < WIDE; v++) sums[r][v] = (Sums){0};
#pragma GCC unroll 2
            for (int i = 0; i < SPAN / 2; i++) {
                Integers weights[WIDE];
                UNROLL for (int v = 0; v < WIDE; v++) weights[v] =
                    *(const Integers *)(block->pairs[i] + column + v * LANES);
                UNROLL for (int r = 0; r < TALL; r++) {
                    int32_t pair;
                    memcpy(&pair, spans[row + r].values + 2 * i, 4);
                    UNROLL for (int v = 0; v < WIDE; v++) sums[r][v] =
                        add_pairs(sums[r][v], weights[v], (Integers){0} + pair);
                }
            }
            UNROLL for (int r = 0; r < TALL; r++) UNROLL for (int v = 0; v < WIDE; v++) {
                int at = column + v * LANES;
                Vector sum = __builtin_convertvector(totals(sums[r][v]), Vector) * load(block->scales + at);
                *(Vector *)(out + (row + r) * stride + at) =
                    load(start + (row + r) * start_stride + at) + sum * spans[row + r].scale;
            }
        }
}

#include "attention.h"
#include "convolution.h"
#include "measure.h"

#define TASKS                                                                                                      \
    quantize, multiply, store, attend, norm, swiglu, head, pack_blocks, prepare, convolve, pack_heads, attend_all, \
        sweep, spin
