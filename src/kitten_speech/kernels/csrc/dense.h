/* The audio decoders' matrix products, in 16-bit integers.
 *
 * Each SPAN inputs of a row, and of a weight column, are scaled to the length NORM. No sum can then overflow, and the
 * rounding noise is 83 dB below the values whatever they are. */

enum {
    TALL = 6,            /* rows that are summed at once */
    STEP = WIDE * LANES, /* and columns */
};

static const float ZEROS[SPAN];

typedef float Square[SPAN][SPAN];

INLINE void to_span(const float *x, Span *span) { span->scale = to_int16(x, span->values, SPAN); }

enum { AT_ONCE = 16 };

/* Rounds up to AT_ONCE vectors of `width` as `to_int16` does. Their square roots and divisions, each of which would
 * keep a core waiting, are done side by side. The strides count floats and spans. */
INLINE void to_spans(const float *x, int64_t x_stride, int64_t count, int width, Span *spans, int64_t span_stride) {
    float norms[AT_ONCE] = {0}, factors[AT_ONCE];
    for (int64_t n = 0; n < count; n++) norms[n] = sum_of_squares(x + n * x_stride, width);
    VECTORIZE for (int n = 0; n < AT_ONCE; n++) {
        norms[n] = norm_of(norms[n]);
        factors[n] = NORM / norms[n];
    }
    for (int64_t n = 0; n < count; n++) {
        Span *span = spans + n * span_stride;
        for (int i = 0; i < width; i++) span->values[i] = (int16_t)nearest_integer(x[n * x_stride + i] * factors[n]);
        span->scale = norms[n] * (1.0f / NORM);
    }
}

/* `inputs` rows, an even number, of the first `columns` columns. Those are taken `wide` vectors at a time. */
INLINE void to_block(const Square square, int64_t inputs, int64_t columns, int wide, Block *block) {
    for (int column = 0; column < columns; column += wide * LANES) {
        Vector squares[WIDE] = {0};
        for (int i = 0; i < inputs; i++) {
            UNROLL for (int v = 0; v < wide; v++) {
                Vector x = load(square[i] + column + v * LANES);
                squares[v] += x * x;
            }
        }
        float norms[STEP];
        memcpy(norms, squares, sizeof norms);
        for (int o = 0; o < wide * LANES; o++) norms[o] = norm_of(norms[o]);
        UNROLL for (int v = 0; v < wide; v++) {
            int at = column + v * LANES;
            Vector factor = (float)NORM / load(norms + v * LANES);
            *(Vector *)(block->scales + at) = load(norms + v * LANES) * (1.0f / NORM);
            for (int i = 0; i < inputs; i += 2) {
                Bits even = (Bits)(load(square[i] + at) * factor + ROUNDER);
                Bits odd = (Bits)(load(square[i + 1] + at) * factor + ROUNDER);
                *(Bits *)(block->pairs[i / 2] + at) = (even & 0xffff) | odd << 16;
            }
        }
    }
}

/* The left side of a product: rows of int16 pairs, each with a scale. The strides count 4 bytes. */
typedef struct {
    const void *pairs;
    const float *scales;
    int row_stride, pair_stride;
} Left;

INLINE Left rows_of(const Span *spans) { return (Left){spans->values, &spans->scale, sizeof(Span) / 4, 1}; }

/* `rows` and `inputs` are even. `columns` is rounded up to a multiple of STEP, or with `narrow` of NARROW. */
typedef struct {
    int64_t rows, inputs, columns;
    int narrow;
} Shape;

enum { OVERWRITE, ADD };

INLINE void multiply_patch(Left left, const Block *block, int64_t inputs, int64_t row, int tall, int column, int wide,
                           int mode, float out[][SPAN]) {
    const char *pairs = (const char *)left.pairs + 4 * row * left.row_stride;
    Sums sums[TALL][WIDE];
    UNROLL for (int r = 0; r < tall; r++) UNROLL for (int v = 0; v < wide; v++) sums[r][v] = (Sums){0};
    int64_t count = inputs / 2;
#if LANES == 16 /* unrolled, GCC would keep these sums on the stack */
#pragma GCC unroll 1
#else
#pragma GCC unroll 4
#endif
    for (int64_t i = 0; i < count; i++) {
        Integers weights[WIDE];
        UNROLL for (int v = 0; v < wide; v++) weights[v] = *(const Integers *)(block->pairs[i] + column + v * LANES);
        UNROLL for (int r = 0; r < tall; r++) {
            int32_t pair;
            memcpy(&pair, pairs + 4 * (r * left.row_stride + i * left.pair_stride), sizeof pair);
            UNROLL for (int v = 0; v < wide; v++) sums[r][v] = add_pairs(sums[r][v], weights[v], (Integers){0} + pair);
        }
    }
    UNROLL for (int r = 0; r < tall; r++) UNROLL for (int v = 0; v < wide; v++) {
        int at = column + v * LANES;
        Vector sum =
            to_floats(totals(sums[r][v])) * load(block->scales + at) * left.scales[(row + r) * left.row_stride];
        if (mode == ADD) sum += load(out[row + r] + at);
        *(Vector *)(out[row + r] + at) = sum;
    }
}

/* out = left * block, or out += that. `upcoming` is a block to fetch meanwhile, or NULL. */
INLINE void multiply_block(Left left, const Block *block, Shape shape, int mode, float out[][SPAN],
                           const Block *upcoming) {
    enum { FETCH = 1024 }; /* bytes for each TALL rows */
    int wide = shape.narrow && WIDE * LANES > NARROW ? NARROW / LANES : WIDE;
    int64_t row = 0;
    for (; row + TALL <= shape.rows; row += TALL) {
        if (upcoming && row / TALL * FETCH < (int64_t)sizeof(Block))
            fetch((const char *)upcoming + row / TALL * FETCH, FETCH);
        for (int column = 0; column < shape.columns; column += wide * LANES)
            multiply_patch(left, block, shape.inputs, row, TALL, column, wide, mode, out);
    }
    for (; row < shape.rows; row += 2)
        for (int column = 0; column < shape.columns; column += wide * LANES)
            multiply_patch(left, block, shape.inputs, row, 2, column, wide, mode, out);
}

INLINE int64_t even(int64_t count) { return count + count % 2; }

/* 2^x for x <= 0, within 4e-6. Its floor keeps even the squares clear of denormals, which are slow. */
INLINE float decay(float x) {
    uint32_t whole, bits;
    memcpy(&bits, &x, 4);
    bits = bits < 0xc2680000 ? bits : 0xc2680000; /* -58. GCC makes one instruction of this, and two of the float's */
    memcpy(&x, &bits, 4);
    float shifted = x + ROUNDER, r = x - (shifted - ROUNDER);
    float fraction = 0.99999928f + r * (0.69312181f + r * (0.24024745f + r * (0.05591786f + r * 0.00957010f)));
    memcpy(&whole, &shifted, 4);
    memcpy(&bits, &fraction, 4);
    bits += whole << 23;
    memcpy(&fraction, &bits, 4);
    return fraction;
}
