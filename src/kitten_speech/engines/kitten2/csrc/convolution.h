/* The audio decoder's convolutions and linear layers. Included by dense.h. */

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
