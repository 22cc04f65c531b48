/* Wide convolutions in Winograd's form, which needs 7 products where the plain one needs 16. winograd.py has the sums.
 *
 * A dilated convolution is `dilation` plain ones, each of every dilation-th row. Such a *signal* is cut into *tiles*:
 * POINTS input rows that make STRIDE output rows. Piece p of the taps meets the tile p further on, so at each point
 * the layer is an ordinary convolution over tiles. */

/* The layer's row that is the index-th of a tile. */
INLINE int64_t row_of(const Winograd *a, int64_t tile, int index) {
    int64_t signal = tile / a->tiles, place = tile % a->tiles * STRIDE + index;
    return signal + place * a->layer.dilation;
}

/* out = the sum of factors[p] * rows[p * stride], for SPAN columns. */
INLINE void combine(const float *factors, const float *rows, int64_t stride, float *out) {
    UNROLL for (int at = 0; at < SPAN; at += LANES) {
        Vector sum = factors[0] * load(rows + at);
        UNROLL for (int p = 1; p < POINTS; p++) sum += factors[p] * load(rows + p * stride + at);
        *(Vector *)(out + at) = sum;
    }
}

/* An item is a tile, counted from the origin. */
static TARGET void prepare_tiles(const void *arguments, int64_t first, int64_t last) {
    const Winograd *a = arguments;
    int64_t inputs = a->layer.inputs, groups = inputs / SPAN;
    _Alignas(64) float rows[POINTS][inputs], points[POINTS][SPAN];
    for (int64_t item = first; item < last; item++) {
        int64_t tile = a->origin + item;
        int follows = item > first && tile % a->tiles > 0, kept = follows ? POINTS - STRIDE : 0; /* tiles overlap */
        memcpy(rows, rows + STRIDE, kept * sizeof *rows);
        int64_t start = row_of(a, tile, 0) - a->layer.before, dilation = a->layer.dilation;
        for (int i = kept; i < POINTS; i++) {
            fetch(a->layer.x + (start + (i + ROWS_AHEAD) * dilation) * inputs, inputs * sizeof(float));
            activate(&a->layer, start + i * dilation, rows[i]);
        }
        for (int64_t g = 0; g < groups; g++) {
            for (int p = 0; p < POINTS; p++) combine(a->to_points + p * POINTS, rows[0] + g * SPAN, inputs, points[p]);
            to_spans(points[0], SPAN, POINTS, SPAN, a->spans + g * a->padded + item, groups * a->padded);
        }
    }
}

/* An item is WINOGRAD_BAND tiles of SPAN outputs, counted from the origin. */
static TARGET void convolve_tiles(const void *arguments, int64_t first, int64_t last) {
    const Winograd *a = arguments;
    const Convolution copy = a->layer, *layer = &copy;
    int64_t strips = layer->outputs / SPAN, groups = layer->inputs / SPAN;
    for (int64_t item = first; item < last; item++) {
        int64_t strip = item % strips, at = item / strips * WINOGRAD_BAND, tile = a->origin + at;
        int64_t tiles = smaller(a->tiles * layer->dilation - tile, WINOGRAD_BAND);
        _Alignas(64) float sums[POINTS][WINOGRAD_BAND + 1][SPAN]; /* the odd row spreads them over the cache's sets */
        for (int p = 0; p < POINTS; p++) {
            const Block *blocks = layer->blocks + (strip * POINTS + p) * layer->taps * groups;
            sum_taps(layer, a->spans + p * groups * a->padded + at, a->padded, 1, tiles, blocks, sums[p]);
        }
        for (int64_t t = 0; t < tiles; t++) {
            int64_t row = row_of(a, tile + t, 0);
            for (int i = 0; i < STRIDE && row < layer->rows; i++, row += layer->dilation) {
                fetch_strip(layer, row + ROWS_AHEAD * layer->dilation, strip * SPAN);
                float outputs[SPAN];
                combine(a->from_points + i * POINTS, sums[0][t], sizeof *sums / sizeof(float), outputs);
                finish_row(layer, row, strip * SPAN, outputs);
            }
        }
    }
}

/* An item is WINOGRAD_BAND tiles. */
static TARGET void convolve_tile_sections(const void *arguments, int64_t first, int64_t last) {
    Winograd section = *(const Winograd *)arguments;
    section.padded = WINOGRAD_BAND + section.layer.taps;
    Span spans[POINTS * (section.layer.inputs / SPAN) * section.padded];
    section.spans = spans;
    for (int64_t item = first; item < last; item++) {
        section.origin = item * WINOGRAD_BAND;
        prepare_tiles(&section, 0, section.padded);
        convolve_tiles(&section, 0, section.layer.outputs / SPAN);
    }
}
