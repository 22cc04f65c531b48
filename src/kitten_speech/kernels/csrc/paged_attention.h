/* The audio decoder's attention, a page of keys and a page of queries at a time, so that all of it stays in the nearest
 * caches.
 *
 * Scores are [key][query]. A query is then a lane, and the softmax needs no sums across a vector. */

/* One head's part of a page. */
typedef struct {
    Span *keys;
    float *scales;   /* of the values, for each dimension */
    uint32_t *pairs; /* the values, as in a Block */
} PageHead;

INLINE PageHead page_head(const PagedAttention *a, int64_t page, int64_t head) {
    int64_t own = page - a->earlier_pages, bytes = page_head_bytes(a->page_rows);
    char *start = own < 0 ? a->earlier[page] : a->own + own * a->heads * bytes;
    Span *keys = (Span *)(start + head * bytes);
    float *scales = (float *)(keys + even(a->page_rows));
    return (PageHead){keys, scales, (uint32_t *)(scales + SPAN)};
}

/* An item is one head of one of the rows' own pages. */
static TARGET void pack_heads(const void *arguments, int64_t first, int64_t last) {
    const PagedAttention *a = arguments;
    int64_t width = a->heads * SPAN, stored = even(a->page_rows);
    for (int64_t item = first; item < last; item++) {
        int64_t head = item / own_pages(a), own = item % own_pages(a), row = own * a->page_rows;
        PageHead page = page_head(a, a->earlier_pages + own, head);
        _Alignas(64) Square values;
        _Alignas(64) Block rounded;
        for (int r = 0; r < stored; r++) {
            int inside = r < a->page_rows && row + r < a->rows;
            const float *key = a->qkv + (3 * (row + r) + 1) * width + head * SPAN;
            to_span(inside ? key : ZEROS, page.keys + r);
            memcpy(values[r], inside ? key + width : ZEROS, sizeof values[r]);
            values[r][0] += 0 * page.keys[r].scale; /* passes on a NaN, which `decay` would not */
        }
        to_block(values, stored, SPAN, WIDE, &rounded);
        memcpy(page.scales, rounded.scales, sizeof rounded.scales);
        memcpy(page.pairs, rounded.pairs, stored / 2 * sizeof rounded.pairs[0]);
    }
}

/* An item is a distance. They are laid out as if the last page were full. */
static TARGET void pack_distances(const void *arguments, int64_t first, int64_t last) {
    const PagedAttention *a = arguments;
    int64_t missing = own_pages(a) * a->page_rows - a->rows, given = a->earlier_pages * a->page_rows + 2 * a->rows - 1;
    for (int64_t item = first; item < last; item++)
        for (int64_t head = 0, position = item - missing; head < a->heads; head++) {
            int inside = position >= 0 && position < given;
            const float *key = inside ? a->positions + (position * a->heads + head) * SPAN : ZEROS;
            to_span(key, a->distances + head * distance_count(a) + item);
        }
}

/* Whether so few queries are worth code of their own, which leaves half of a STEP out. A stream often has them. */
INLINE int is_narrow(int64_t columns) { return STEP > NARROW && columns <= NARROW; }

/* `columns` queries from `row` on, scaled so that the softmax may use powers of 2. */
INLINE void pack_queries(const PagedAttention *a, int64_t head, int64_t row, int64_t columns, const float *shift,
                         Block *block) {
    const float scale = 0.125f * 1.44269504f; /* log2(e) / sqrt(SPAN) */
    for (int r = 0; r < SPAN; r++) {
        const float *x = r < columns ? a->qkv + (3 * (row + r) * a->heads + head) * SPAN : ZEROS;
        float query[SPAN];
        Span span;
        for (int i = 0; i < SPAN; i++) query[i] = x[i] + shift[i];
        to_span(query, &span);
        for (int i = 0; i < SPAN / 2; i++) memcpy(&block->pairs[i][r], span.values + 2 * i, 4);
        block->scales[r] = span.scale * scale;
    }
}

APART void score(const Span *keys, int64_t rows, const Block *queries, int64_t columns, float scores[][SPAN],
                 const void *upcoming) {
    if (is_narrow(columns))
        multiply_block(rows_of(keys), queries, (Shape){even(rows), SPAN, NARROW, 1}, OVERWRITE, scores, upcoming);
    else
        multiply_block(rows_of(keys), queries, (Shape){even(rows), SPAN, columns}, OVERWRITE, scores, upcoming);
}

/* The relative positions' share of the scores. A page of keys meets two pages of distances, of which one is new. */
typedef struct {
    _Alignas(64) float terms[2 * SPAN][SPAN];
    Block queries;
    const Span *distances; /* the first that the first page of keys meets */
} Relative;

INLINE void add_relative(Relative *relative, int64_t page, int64_t size, int64_t keys, int64_t columns, Square scores) {
    if (page == 0)
        score(relative->distances, size, &relative->queries, columns, relative->terms, NULL);
    else
        memcpy(relative->terms, relative->terms + size, size * sizeof relative->terms[0]);
    score(relative->distances + (page + 1) * size, size, &relative->queries, columns, relative->terms + size, NULL);
    for (int64_t j = 0; j < keys; j++)
        for (int64_t i = 0; i < columns; i++) scores[j][i] += relative->terms[size - 1 + j - i][i];
}

/* The softmax so far: each query's largest score, and its sums of weights and of weighted values relative to that. */
typedef struct {
    _Alignas(64) Square values; /* [dimension][query] */
    float tops[SPAN], masses[SPAN];
} Softmax;

/* Turns the scores of `count` queries into weights, and brings their sums so far to the same footing. */
INLINE void weigh_some(Softmax *restrict softmax, float scores[restrict][SPAN], int64_t keys, int64_t column,
                       int count) {
    float tops[STEP], masses[STEP], corrections[STEP];
    memcpy(tops, softmax->tops + column, count * sizeof *tops);
    for (int64_t j = 0; j < keys; j++) {
        VECTORIZE for (int i = 0; i < count; i++) tops[i] =
            scores[j][column + i] > tops[i] ? scores[j][column + i] : tops[i];
    }
    VECTORIZE for (int i = 0; i < count; i++) {
        corrections[i] = decay(softmax->tops[column + i] - tops[i]);
        corrections[i] = softmax->tops[column + i] == tops[i] ? 1 : corrections[i];
        masses[i] = softmax->masses[column + i] * corrections[i];
    }
    for (int64_t j = 0; j < keys; j++) {
        VECTORIZE for (int i = 0; i < count; i++) {
            scores[j][column + i] = decay(scores[j][column + i] - tops[i]);
            masses[i] += scores[j][column + i];
        }
    }
    for (int d = 0; d < SPAN; d++) {
        VECTORIZE for (int i = 0; i < count; i++) softmax->values[d][column + i] *= corrections[i];
    }
    memcpy(softmax->tops + column, tops, count * sizeof *tops);
    memcpy(softmax->masses + column, masses, count * sizeof *masses);
}

APART void weigh(Softmax *restrict softmax, float scores[restrict][SPAN], int64_t keys, int64_t columns) {
    if (is_narrow(columns))
        weigh_some(softmax, scores, keys, 0, NARROW);
    else
        for (int64_t column = 0; column < columns; column += STEP) weigh_some(softmax, scores, keys, column, STEP);
}

APART void add_values(Softmax *softmax, PageHead page, const Square weights, int64_t keys, int64_t columns,
                      const void *upcoming) {
    _Alignas(64) Block rounded;
    Left values = {page.pairs, page.scales, 1, SPAN};
    if (is_narrow(columns)) {
        to_block(weights, keys, NARROW, NARROW / LANES, &rounded);
        multiply_block(values, &rounded, (Shape){SPAN, keys, NARROW, 1}, ADD, softmax->values, upcoming);
    } else {
        to_block(weights, keys, columns, WIDE, &rounded);
        multiply_block(values, &rounded, (Shape){SPAN, keys, columns}, ADD, softmax->values, upcoming);
    }
}

INLINE void attend_page(const PagedAttention *a, int64_t head, int64_t own) {
    int64_t size = a->page_rows, row = own * size, columns = smaller(a->rows - row, size);
    int64_t seen = a->earlier_pages + (a->causal ? own + 1 : own_pages(a));
    _Alignas(64) Block queries;
    _Alignas(64) Square scores;
    Softmax softmax = {0};
    Relative relative;
    for (int i = 0; i < SPAN; i++) softmax.tops[i] = -INFINITY;
    pack_queries(a, head, row, columns, ZEROS, &queries);
    for (int i = 0; i < SPAN; i++) softmax.masses[i] = 0 * queries.scales[i]; /* as for the keys */
    if (a->positions) {
        pack_queries(a, head, row, columns, a->shift + head * SPAN, &relative.queries);
        relative.distances = a->distances + head * distance_count(a) + (own_pages(a) - 1 - own) * size;
    }
    for (int64_t number = 0; number < seen; number++) {
        int64_t keys = smaller(a->rows + (a->earlier_pages - number) * size, size);
        PageHead page = page_head(a, number, head);
        int is_cold = number < a->earlier_pages; /* the rows' own pages have just been written */
        score(page.keys, keys, &queries, columns, scores, is_cold ? page.scales : NULL); /* past the end, 0 */
        if (a->positions) add_relative(&relative, number, size, keys, columns, scores);
        weigh(&softmax, scores, keys, columns);
        add_values(&softmax, page, scores, even(keys), columns, is_cold ? page_head(a, number + 1, head).keys : NULL);
    }
    for (int d = 0; d < SPAN; d++)
        for (int64_t r = 0; r < columns; r++) softmax.values[d][r] /= softmax.masses[r];
    for (int64_t r = 0; r < columns; r++) {
        float *out = a->out + ((row + r) * a->heads + head) * SPAN;
        UNROLL for (int d = 0; d < SPAN; d++) out[d] = softmax.values[d][r];
    }
}

/* An item is one head's queries in one page. */
static TARGET void attend_pages(const void *arguments, int64_t first, int64_t last) {
    const PagedAttention *a = arguments;
    for (int64_t item = first; item < last; item++) attend_page(a, item / own_pages(a), item % own_pages(a));
}
