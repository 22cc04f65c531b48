/* The audio decoder's convolutions and linear layers. */

/* An item is a block. */
static TARGET void pack_blocks(const void *arguments, int64_t first, int64_t last) {
    const Packing *a = arguments;
    int64_t across = a->inputs / SPAN;
    for (int64_t item = first; item < last; item++) {
        const float *corner = a->weights + (item / across * a->inputs + item % across) * SPAN;
        Square square;
        for (int o = 0; o < SPAN; o++)
            for (int i = 0; i < SPAN; i++) square[i][o] = corner[o * a->inputs + i];
        to_block(square, SPAN, SPAN, a->blocks + item);
    }
}

/* An item is a row of the padded input. */
static TARGET void prepare(const void *arguments, int64_t first, int64_t last) {
    const Direct *a = arguments;
    _Alignas(64) float x[a->layer.inputs];
    for (int64_t row = first; row < last; row++) {
        activate(&a->layer, row - a->layer.before, x);
        for (int64_t g = 0; g < a->layer.inputs / SPAN; g++) to_span(x + g * SPAN, a->spans + g * a->padded + row);
    }
}

/* SPAN outputs of `rows` rows, over all taps and inputs. `spans` is [inputs / SPAN][padded], from the first row on. */
APART void sum_taps(const Convolution *layer, const Span *spans, int64_t padded, int64_t dilation, int64_t rows,
                    const Block *block, float sums[][SPAN]) {
    Shape shape = {even(rows), SPAN, SPAN};
    for (int64_t tap = 0; tap < layer->taps; tap++)
        for (int64_t g = 0; g < layer->inputs / SPAN; g++, block++) {
            Left left = rows_of(spans + g * padded + tap * dilation);
            if (tap == 0 && g == 0)
                multiply_block(left, block, shape, OVERWRITE, sums, block + 1);
            else
                multiply_block(left, block, shape, ADD, sums, block + 1);
        }
}

/* Writes SPAN outputs of a row, with their bias and residual. */
INLINE void finish_row(const Convolution *layer, int64_t row, int64_t column, const float *sums) {
    int64_t at = row * layer->outputs + column;
    fetch_far(layer->out + at + SPAN, SPAN * sizeof(float)); /* the next item's */
    const float *residual = layer->residual ? layer->residual + at : ZEROS;
    UNROLL for (int o = 0; o < SPAN; o += LANES) {
        *(Vector *)(layer->out + at + o) = load(sums + o) + load(layer->bias + column + o) + load(residual + o);
    }
}

/* An item is BAND rows of SPAN outputs. */
static TARGET void convolve(const void *arguments, int64_t first, int64_t last) {
    const Direct *a = arguments;
    const Convolution *layer = &a->layer;
    int64_t strips = layer->outputs / SPAN, strip_blocks = layer->taps * (layer->inputs / SPAN);
    for (int64_t item = first; item < last; item++) {
        int64_t strip = item % strips, row = item / strips * BAND, rows = smaller(layer->rows - row, BAND);
        _Alignas(64) float sums[BAND][SPAN];
        sum_taps(layer, a->spans + row, a->padded, layer->dilation, rows, layer->blocks + strip * strip_blocks, sums);
        for (int64_t r = 0; r < rows; r++) finish_row(layer, row + r, strip * SPAN, sums[r]);
    }
}
