/* The audio decoder's attention, SPAN keys and SPAN queries at a time, so that all of it stays in the nearest caches.
 *
 * Scores are [key][query]. A query is then a lane, and the softmax needs no sums across a vector. */

/* An item is SPAN rows of one head. */
static TARGET void pack_heads(const void *arguments, int64_t first, int64_t last) {
    const FullAttention *a = arguments;
    int64_t width = a->heads * SPAN;
    for (int64_t item = first; item < last; item++) {
        int64_t head = item / a->reach, row = item % a->reach * SPAN;
        _Alignas(64) Square values;
        for (int r = 0; r < SPAN; r++) {
            int inside = row + r < a->rows;
            const float *key = a->qkv + (3 * (row + r) + 1) * width + head * SPAN;
            to_span(inside ? key : ZEROS, a->keys + item * SPAN + r);
            memcpy(values[r], inside ? key + width : ZEROS, sizeof values[r]);
            values[r][0] += 0 * a->keys[item * SPAN + r].scale; /* passes on a NaN, which `decay` would not */
        }
        to_block(values, SPAN, SPAN, a->values + item);
        if (!a->positions) continue;
        /* Key j is at the distance index reach * SPAN - 1 + j - i from query i. */
        for (int r = 0; r < 2 * SPAN; r++) {
            int64_t position = 2 * row + r - (a->reach * SPAN - a->rows);
            int inside = position >= 0 && position < 2 * a->rows - 1;
            to_span(inside ? a->positions + position * width + head * SPAN : ZEROS, a->distances + 2 * item * SPAN + r);
        }
    }
}

/* The queries from `row` on, scaled so that the softmax may use powers of 2. */
INLINE void pack_queries(const FullAttention *a, int64_t head, int64_t row, const float *shift, Block *block) {
    const float scale = 0.125f * 1.44269504f; /* log2(e) / sqrt(SPAN) */
    for (int r = 0; r < SPAN; r++) {
        const float *x = row + r < a->rows ? a->qkv + (3 * (row + r) * a->heads + head) * SPAN : ZEROS;
        float query[SPAN];
        Span span;
        for (int i = 0; i < SPAN; i++) query[i] = x[i] + shift[i];
        to_span(query, &span);
        for (int i = 0; i < SPAN / 2; i++) memcpy(&block->pairs[i][r], span.values + 2 * i, 4);
        block->scales[r] = span.scale * scale;
    }
}

APART void score(const Span *keys, int64_t rows, const Block *queries, int64_t columns, float scores[][SPAN]) {
    multiply_block(rows_of(keys), queries, (Shape){even(rows), SPAN, columns}, OVERWRITE, scores, NULL);
}

/* The relative positions' share of the scores. A block of keys meets 2 * SPAN distances, half of them new. */
typedef struct {
    _Alignas(64) float terms[2 * SPAN][SPAN];
    Block queries;
    const Span *distances; /* the first that the first block of keys meets */
} Relative;

INLINE void add_relative(Relative *relative, int64_t block, int64_t keys, int64_t columns, Square scores) {
    for (int64_t half = block == 0 ? 0 : block + 1; half <= block + 1; half++)
        score(relative->distances + half * SPAN, SPAN, &relative->queries, columns, relative->terms + half % 2 * SPAN);
    for (uint64_t j = 0; j < (uint64_t)keys; j++)
        for (uint64_t i = 0; i < (uint64_t)columns; i++)
            scores[j][i] += relative->terms[(block * SPAN + SPAN - 1 + j - i) % (2 * SPAN)][i];
}

/* The softmax so far: each query's largest score, and its sums of weights and of weighted values relative to that. */
typedef struct {
    _Alignas(64) Square values; /* [dimension][query] */
    float tops[SPAN], masses[SPAN];
} Softmax;

/* Turns the scores of STEP queries into weights, and brings their sums so far to the same footing. */
APART void weigh(Softmax *restrict softmax, float scores[restrict][SPAN], int64_t keys, int64_t column) {
    float tops[STEP], masses[STEP], corrections[STEP];
    memcpy(tops, softmax->tops + column, sizeof tops);
    for (int64_t j = 0; j < keys; j++) {
        VECTORIZE for (int i = 0; i < STEP; i++) tops[i] =
            scores[j][column + i] > tops[i] ? scores[j][column + i] : tops[i];
    }
    VECTORIZE for (int i = 0; i < STEP; i++) {
        corrections[i] = decay(softmax->tops[column + i] - tops[i]);
        corrections[i] = softmax->tops[column + i] == tops[i] ? 1 : corrections[i];
        masses[i] = softmax->masses[column + i] * corrections[i];
    }
    for (int64_t j = 0; j < keys; j++) {
        VECTORIZE for (int i = 0; i < STEP; i++) {
            scores[j][column + i] = decay(scores[j][column + i] - tops[i]);
            masses[i] += scores[j][column + i];
        }
    }
    for (int d = 0; d < SPAN; d++) {
        VECTORIZE for (int i = 0; i < STEP; i++) softmax->values[d][column + i] *= corrections[i];
    }
    memcpy(softmax->tops + column, tops, sizeof tops);
    memcpy(softmax->masses + column, masses, sizeof masses);
}

APART void add_values(Softmax *softmax, const Block *values, const Square weights, int64_t keys, int64_t columns) {
    _Alignas(64) Block rounded;
    to_block(weights, keys, columns, &rounded);
    multiply_block(columns_of(values), &rounded, (Shape){SPAN, keys, columns}, ADD, softmax->values, NULL);
}

INLINE void attend_block(const FullAttention *a, int64_t head, int64_t row) {
    int64_t columns = smaller(a->rows - row, SPAN);
    _Alignas(64) Block queries;
    _Alignas(64) Square scores;
    Softmax softmax = {0};
    Relative relative;
    for (int i = 0; i < SPAN; i++) softmax.tops[i] = -INFINITY;
    pack_queries(a, head, row, ZEROS, &queries);
    for (int i = 0; i < SPAN; i++) softmax.masses[i] = 0 * queries.scales[i]; /* as for the keys */
    if (a->positions) {
        pack_queries(a, head, row, a->shift + head * SPAN, &relative.queries);
        relative.distances = a->distances + ((2 * head + 1) * a->reach - 1) * SPAN - row;
    }
    for (int64_t block = 0; block < a->reach; block++) {
        int64_t keys = smaller(a->rows - block * SPAN, SPAN), at = head * a->reach + block;
        score(a->keys + at * SPAN, keys, &queries, columns, scores); /* a key past the end scores 0, its weight */
        if (a->positions) add_relative(&relative, block, keys, columns, scores);
        for (int column = 0; column < columns; column += STEP) weigh(&softmax, scores, keys, column);
        add_values(&softmax, a->values + at, scores, even(keys), columns);
    }
    for (int d = 0; d < SPAN; d++)
        for (int64_t r = 0; r < columns; r++) softmax.values[d][r] /= softmax.masses[r];
    for (int64_t r = 0; r < columns; r++) {
        float *out = a->out + ((row + r) * a->heads + head) * SPAN;
        UNROLL for (int d = 0; d < SPAN; d++) out[d] = softmax.values[d][r];
    }
}

/* An item is SPAN queries of one head. */
static TARGET void attend_all(const void *arguments, int64_t first, int64_t last) {
    const FullAttention *a = arguments;
    for (int64_t item = first; item < last; item++) attend_block(a, item / a->reach, item % a->reach * SPAN);
}
