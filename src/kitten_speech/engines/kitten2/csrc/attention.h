/* The audio decoder's attention. Included by dense.h. */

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
INLINE void add_positions(const FullAttention *a, int64_t head, int64_t row, int64_t rows, float *scores,
                          int64_t stride) {
    int64_t lowest = (a->rows - row - rows) / SPAN, count = (2 * a->rows - 2 - row) / SPAN - lowest + 1;
    float terms[QUERIES][count * SPAN];
    Span queries[QUERIES];
    query_spans(a, head, row, a->shift + head * SPAN, queries);
    const Block *blocks = a->blocks + head * a->per_head + 2 * a->reach + lowest;
    for (int64_t b = 0; b < count; b++)
        accumulate(queries, rows, blocks + b, ZEROS, 0, terms[0] + b * SPAN, count * SPAN);
    for (int64_t r = 0; r < rows; r++)
        for (int64_t j = 0; j < a->rows; j++)
            scores[r * stride + j] += terms[r][a->rows - 1 - row - r + j - lowest * SPAN];
}

INLINE float largest(const float *x, int64_t count) {
    float tops[SPAN];
    memcpy(tops, x, sizeof tops);
    for (int64_t at = SPAN; at < count; at += SPAN)
        for (int i = 0; i < SPAN; i++) tops[i] = x[at + i] > tops[i] ? x[at + i] : tops[i];
    UNROLL for (int half = SPAN / 2; half; half /= 2) for (int i = 0; i < half; i++) tops[i] =
        tops[i + half] > tops[i] ? tops[i + half] : tops[i];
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
        int64_t head = item / bands, row = item % bands * QUERIES,
                rows = a->rows - row < QUERIES ? a->rows - row : QUERIES;
        const Block *keys = a->blocks + head * a->per_head, *values = keys + a->reach;
        float mass[QUERIES];
        query_spans(a, head, row, ZEROS, spans[0]);
        for (int64_t b = 0; b < a->reach; b++)
            accumulate(spans[0], QUERIES, keys + b, ZEROS, 0, scores[0] + b * SPAN, stride);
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
        for (int64_t b = 0; b < a->reach; b++)
            accumulate(spans[b], QUERIES, values + b, b ? sums[0] : ZEROS, b ? SPAN : 0, sums[0], SPAN);
        for (int64_t r = 0; r < rows; r++)
            for (int i = 0; i < SPAN; i++)
                a->out[((row + r) * a->heads + head) * SPAN + i] = sums[r][i] * (1 / mass[r]);
    }
}
