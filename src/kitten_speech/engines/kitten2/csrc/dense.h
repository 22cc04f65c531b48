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
            uint32_t even = (int32_t)nearest(tile[i][o] * factors[o]), odd = (int32_t)nearest(tile[i + 1][o] * factors[o]);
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
                UNROLL for (int v = 0; v < WIDE; v++) weights[v] = *(const Integers *)(block->pairs[i] + column + v * LANES);
                UNROLL for (int r = 0; r < TALL; r++) {
                    int32_t pair;
                    memcpy(&pair, spans[row + r].values + 2 * i, 4);
                    UNROLL for (int v = 0; v < WIDE; v++) sums[r][v] = add_pairs(sums[r][v], weights[v], (Integers){0} + pair);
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

static TARGET void pack_blocks(const void *arguments, int64_t first, int64_t last) {
    const Packing *a = arguments;
    for (int64_t item = first; item < last; item++) {
        int64_t across = a->inputs / SPAN;
        const float *corner = a->weights + (item / across * a->inputs + item % across) * SPAN;
        to_block(corner, 1, a->inputs, SPAN, SPAN, a->blocks + item);
    }
}

/* sin(pi * turns) squared, within 2e-7. */
INLINE float sine_squared(float turns) {
    float r = (turns - nearest(turns)) * 3.14159265f, s = r * r;
    r += r * s * (-1 / 6.0f + s * (1 / 120.0f + s * (-1 / 5040.0f + s * (1 / 362880.0f - s * (1 / 39916800.0f)))));
    return r * r;
}

/* An item is a row of the padded input. */
static TARGET void prepare(const void *arguments, int64_t first, int64_t last) {
    const Convolution *a = arguments;
    for (int64_t row = first; row < last; row++)
        for (int64_t at = 0; at < a->inputs; at += SPAN) {
            Span *span = a->spans + at / SPAN * a->padded + row;
            if (row < a->before || row >= a->before + a->rows) {
                memset(span, 0, sizeof *span);
                continue;
            }
            const float *x = a->x + (row - a->before) * a->inputs + at;
            float bent[SPAN];
            if (a->snake) {
                const float *turns = a->snake + at, *gain = turns + a->inputs;
                for (int i = 0; i < SPAN; i++) bent[i] = x[i] + gain[i] * sine_squared(x[i] * turns[i]);
            }
            to_span(a->snake ? bent : x, span);
        }
}

/* An item is BAND rows of SPAN outputs. */
static TARGET void convolve(const void *arguments, int64_t first, int64_t last) {
    const Convolution *a = arguments;
    int64_t strips = a->outputs / SPAN, groups = a->inputs / SPAN;
    for (int64_t item = first; item < last; item++) {
        int64_t row = item / strips * BAND, column = item % strips * SPAN;
        int64_t rows = a->rows - row < BAND ? a->rows - row : BAND;
        const Block *block = a->blocks + item % strips * a->taps * groups;
        float sums[BAND][SPAN] __attribute__((aligned(64)));
        for (int64_t tap = 0; tap < a->taps; tap++)
            for (int64_t g = 0; g < groups; g++)
                accumulate(a->spans + g * a->padded + row + tap * a->dilation, rows, block++,
                           tap + g ? sums[0] : a->bias + column, tap + g ? SPAN : 0, sums[0], SPAN);
        for (int64_t r = 0, at = row * a->outputs + column; r < rows; r++, at += a->outputs)
            for (int o = 0; o < SPAN; o += LANES)
                *(Vector *)(a->out + at + o) = load(sums[r] + o) + load(a->residual ? a->residual + at + o : ZEROS);
    }
}

/* An item is a block. Each head has `reach` of keys, as many of values, and then any of positions. */
static TARGET void pack_heads(const void *arguments, int64_t first, int64_t last) {
    const FullAttention *a = arguments;
    int64_t width = a->heads * SPAN;
    for (int64_t item = first; item < last; item++) {
        int64_t head = item / a->per_head, index = item % a->per_head, part = index / a->reach;
        int64_t row = (part < 2 ? index % a->reach : index - 2 * a->reach) * SPAN;
        const float *keys = a->qkv + width + head * SPAN;
        if (part == 0)
            to_block(keys + row * 3 * width, 1, 3 * width, SPAN, a->rows - row, a->blocks + item);
        else if (part == 1)
            to_block(keys + width + row * 3 * width, 3 * width, 1, a->rows - row, SPAN, a->blocks + item);
        else
            to_block(a->positions + row * width + head * SPAN, 1, width, SPAN, 2 * a->rows - 1 - row, a->blocks + item);
    }
}

INLINE void query_spans(const FullAttention *a, int64_t head, int64_t row, const float *shift, Span *spans) {
    for (int64_t r = 0; r < QUERIES; r++) {
        const float *x = a->qkv + (row + r < a->rows ? row + r : row) * 3 * a->heads * SPAN + head * SPAN;
        float query[SPAN];
        for (int i = 0; i < SPAN; i++) query[i] = (x[i] + shift[i]) * 0.125f; /* 1 / sqrt(SPAN) */
        to_span(query, spans + r);
    }
}

/* Query i meets key j at the position rows - 1 - i + j. */
INLINE void add_positions(const FullAttention *a, int64_t head, int64_t row, int64_t rows, float *scores, int64_t stride) {
    int64_t lowest = (a->rows - row - rows) / SPAN, count = (2 * a->rows - 2 - row) / SPAN - lowest + 1;
    float terms[QUERIES][count * SPAN];
    Span queries[QUERIES];
    query_spans(a, head, row, a->shift + head * SPAN, queries);
    const Block *blocks = a->blocks + head * a->per_head + 2 * a->reach + lowest;
    for (int64_t b = 0; b < count; b++) accumulate(queries, rows, blocks + b, ZEROS, 0, terms[0] + b * SPAN, count * SPAN);
    for (int64_t r = 0; r < rows; r++)
        for (int64_t j = 0; j < a->rows; j++) scores[r * stride + j] += terms[r][a->rows - 1 - row - r + j - lowest * SPAN];
}

INLINE float largest(const float *x, int64_t count) {
    float tops[SPAN];
    memcpy(tops, x, sizeof tops);
    for (int64_t at = SPAN; at < count; at += SPAN)
        for (int i = 0; i < SPAN; i++) tops[i] = x[at + i] > tops[i] ? x[at + i] : tops[i];
    UNROLL for (int half = SPAN / 2; half; half /= 2)
        for (int i = 0; i < half; i++) tops[i] = tops[i + half] > tops[i] ? tops[i + half] : tops[i];
    return tops[0];
}

/* e^x for x <= 0, within 4e-6. Its floor keeps even the squares clear of denormals, which are slow. */
INLINE float decay(float x) {
    x = (x < -40.0f ? -40.0f : x) * 1.44269504f;
    float shifted = x + 12582912.0f, r = x - (shifted - 12582912.0f);
    float fraction = 0.99999928f + r * (0.69312181f + r * (0.24024745f + r * (0.05591786f + r * 0.00957010f)));
    uint32_t whole, bits;
    memcpy(&whole, &shifted, 4), memcpy(&bits, &fraction, 4);
    bits += whole << 23;
    memcpy(&fraction, &bits, 4);
    return fraction;
}

/* An item is QUERIES rows of one head. */
static TARGET void attend_all(const void *arguments, int64_t first, int64_t last) {
    const FullAttention *a = arguments;
    int64_t bands = (a->rows + QUERIES - 1) / QUERIES, length = a->reach * SPAN, stride = length + 16;
    float scores[QUERIES][stride] __attribute__((aligned(64))), sums[QUERIES][SPAN] __attribute__((aligned(64)));
    Span spans[a->reach][QUERIES];
    for (int64_t item = first; item < last; item++) {
        int64_t head = item / bands, row = item % bands * QUERIES, rows = a->rows - row < QUERIES ? a->rows - row : QUERIES;
        const Block *keys = a->blocks + head * a->per_head, *values = keys + a->reach;
        float mass[QUERIES];
        query_spans(a, head, row, ZEROS, spans[0]);
        for (int64_t b = 0; b < a->reach; b++) accumulate(spans[0], QUERIES, keys + b, ZEROS, 0, scores[0] + b * SPAN, stride);
        if (a->positions) add_positions(a, head, row, rows, scores[0], stride);
        for (int r = 0; r < QUERIES; r++) {
            float *x = scores[r];
            for (int64_t j = a->rows; j < length; j++) x[j] = -INFINITY;
            float top = largest(x, length);
            for (int64_t j = 0; j < length; j++) x[j] = decay(x[j] - top);
            Vector partial[SUMS / LANES] = {0};
            for (int64_t j = 0; j < length; j += SUMS)
                for (int v = 0; v < SUMS / LANES; v++) partial[v] += load(x + j + v * LANES);
            mass[r] = total(partial);
            for (int64_t b = 0; b < a->reach; b++) to_span(x + b * SPAN, &spans[b][r]);
        }
        for (int64_t b = 0; b < a->reach; b++) accumulate(spans[b], QUERIES, values + b, b ? sums[0] : ZEROS, b ? SPAN : 0, sums[0], SPAN);
        for (int64_t r = 0; r < rows; r++)
            for (int i = 0; i < SPAN; i++) a->out[((row + r) * a->heads + head) * SPAN + i] = sums[r][i] * (1 / mass[r]);
    }
}

#define TASKS quantize, multiply, store, attend, norm, swiglu, head, pack_blocks, prepare, convolve, pack_heads, attend_all
