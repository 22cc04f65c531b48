/* The audio decoders' convolutions and linear layers. */

enum { ROWS_AHEAD = 12 }; /* to prefetch. The CPU does not foresee rows that lie apart */

/* An item is a block. */
static TARGET void pack_blocks(const void *arguments, int64_t first, int64_t last) {
    const Packing *a = arguments;
    int64_t across = a->inputs / SPAN;
    for (int64_t item = first; item < last; item++) {
        const float *corner = a->weights + (item / across * a->inputs + item % across) * SPAN;
        Square square;
        for (int o = 0; o < SPAN; o++)
            for (int i = 0; i < SPAN; i++) square[i][o] = corner[o * a->inputs + i];
        to_block(square, SPAN, SPAN, WIDE, a->blocks + item);
    }
}

/* An item is a row of the padded input, counted from the origin. */
static TARGET void prepare(const void *arguments, int64_t first, int64_t last) {
    const Direct *a = arguments;
    int64_t inputs = a->layer.inputs, at_once = smaller(parts(4096, inputs), AT_ONCE); /* for the first-level cache */
    _Alignas(64) float x[at_once * inputs];
    for (int64_t item = first; item < last; item += at_once) {
        int64_t rows = smaller(last - item, at_once);
        Span *spans = a->spans + item;
        activate_rows(&a->layer, a->origin + item - a->layer.before, rows, x);
        if (inputs == NARROW) to_spans(x, NARROW, rows, NARROW, spans, 1);
        for (int64_t g = 0; g < inputs / SPAN; g++)
            to_spans(x + g * SPAN, inputs, rows, SPAN, spans + g * a->padded, 1);
    }
}

INLINE void sum_taps_as(Shape shape, const Convolution *layer, const Span *spans, int64_t padded, int64_t dilation,
                        const Block *block, float sums[][SPAN]) {
    for (int64_t tap = 0; tap < layer->taps; tap++)
        for (int64_t g = 0; g < parts(layer->inputs, SPAN); g++, block++) {
            Left left = rows_of(spans + g * padded + tap * dilation);
            if (tap == 0 && g == 0)
                multiply_block(left, block, shape, OVERWRITE, sums, block + 1);
            else
                multiply_block(left, block, shape, ADD, sums, block + 1);
        }
}

/* A strip of outputs of `rows` rows, over all taps and inputs. `spans` is [inputs / SPAN][padded], from the first row.
 */
APART void sum_taps(const Convolution *layer, const Span *spans, int64_t padded, int64_t dilation, int64_t rows,
                    const Block *block, float sums[][SPAN]) {
    if (layer->inputs >= SPAN && layer->outputs >= SPAN) { /* with constant sizes, the usual case is faster */
        sum_taps_as((Shape){even(rows), SPAN, SPAN}, layer, spans, padded, dilation, block, sums);
    } else {
        Shape shape = {even(rows), smaller(layer->inputs, SPAN), smaller(layer->outputs, SPAN), .narrow = 1};
        sum_taps_as(shape, layer, spans, padded, dilation, block, sums);
    }
}

/* Starts to load what `finish_row` will touch. */
INLINE void fetch_strip(const Convolution *layer, int64_t row, int64_t column) {
    int64_t at = row * layer->outputs + column;
    fetch(layer->out + at, SPAN * sizeof(float));
    UNROLL for (int i = 0; i < 2; i++) if (layer->residuals[i]) fetch(layer->residuals[i] + at, SPAN * sizeof(float));
}

/* Writes a strip of a row's outputs, with their bias and residuals. */
INLINE void finish_row(const Convolution *layer, int64_t row, int64_t column, const float *sums) {
    int64_t at = row * layer->outputs + column;
    const float *first = layer->residuals[0] ? layer->residuals[0] + at : ZEROS, *second = layer->residuals[1];
    UNROLL for (int o = 0; o < SPAN; o += LANES) {
        if (o == NARROW && layer->outputs == NARROW) break;
        Vector sum = load(sums + o) + load(layer->bias + column + o) + load(first + o);
        if (second) sum += load(second + at + o);
        *(Vector *)(layer->out + at + o) = sum;
    }
}

/* An item is a strip of SPAN outputs in a band of BAND rows, counted from the origin. */
static TARGET void convolve(const void *arguments, int64_t first, int64_t last) {
    const Direct *a = arguments;
    const Convolution copy = a->layer, *layer = &copy; /* which no store can change, so it stays in registers */
    int64_t strips = parts(layer->outputs, SPAN), strip_blocks = layer->taps * parts(layer->inputs, SPAN);
    for (int64_t item = first; item < last; item++) {
        int64_t strip = item % strips, at = item / strips * BAND, row = a->origin + at;
        int64_t rows = smaller(layer->rows - row, BAND);
        _Alignas(64) float sums[BAND][SPAN];
        sum_taps(layer, a->spans + at, a->padded, layer->dilation, rows, layer->blocks + strip * strip_blocks, sums);
        for (int64_t r = 0; r < rows; r++) {
            if (strips > 1) fetch_strip(layer, row + r + ROWS_AHEAD, strip * SPAN);
            finish_row(layer, row + r, strip * SPAN, sums[r]);
        }
    }
}

/* An item is SECTION rows. */
static TARGET void convolve_sections(const void *arguments, int64_t first, int64_t last) {
    const Convolution *layer = arguments;
    Span spans[parts(layer->inputs, SPAN) * padded_rows(layer, SECTION)];
    for (int64_t item = first; item < last; item++) {
        int64_t rows = smaller(layer->rows - item * SECTION, SECTION);
        Direct section = {*layer, item * SECTION, padded_rows(layer, rows), spans};
        prepare(&section, 0, section.padded);
        convolve(&section, 0, parts(rows, BAND) * parts(layer->outputs, SPAN));
    }
}
