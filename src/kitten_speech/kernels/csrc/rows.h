/* The language model's work on single rows: its norms, SwiGLU and output head. */

INLINE float inverse_rms(const float *x, int64_t width, float eps) {
    return 1 / sqrtf(sum_of_squares(x, width) / width + eps);
}

INLINE void apply_gain(const float *x, float scale, const float *gain, float *out, int64_t count) {
    for (int64_t i = 0; i < count; i++) out[i] = x[i] * scale * gain[i];
}

INLINE void apply_gate(const float *gate, const float *up, float *out, int64_t count) {
    for (int64_t i = 0; i < count; i++) out[i] = silu(gate[i]) * up[i];
}

/* An item is a token. */
static TARGET void norm(const void *arguments, int64_t first, int64_t last) {
    const Rows *a = arguments;
    for (int64_t t = first; t < last; t++) {
        const float *x = a->x + t * a->width;
        apply_gain(x, inverse_rms(x, a->width, a->eps), a->weights, a->out + t * a->width, a->width);
    }
}

/* An item is a token. */
static TARGET void swiglu(const void *arguments, int64_t first, int64_t last) {
    const Rows *a = arguments;
    for (int64_t t = first; t < last; t++) {
        const float *gate = a->x + 2 * t * a->width;
        apply_gate(gate, gate + a->width, a->out + t * a->width, a->width);
    }
}

enum { HEAD_TOKENS = 4 }; /* that share one conversion of a row's weights */

/* One row's logit for `tokens` tokens, from `token` on. */
INLINE void score_row(const Head *a, int64_t row, int64_t token, int tokens) {
    const uint16_t *weights = a->weights + row * a->width;
    const float *x = a->x + token * a->width;
    Vector partial[HEAD_TOKENS][SUMS / LANES] = {0};
    for (int64_t at = 0; at < a->width; at += SUMS) {
        fetch_ahead(weights + at, 1);
        UNROLL for (int v = 0; v < SUMS / LANES; v++) {
            Vector weight = bfloat16(weights + at + v * LANES);
            UNROLL for (int t = 0; t < tokens; t++) partial[t][v] += load(x + t * a->width + at + v * LANES) * weight;
        }
    }
    UNROLL for (int t = 0; t < tokens; t++) a->out[(token + t) * a->rows + row] = total(partial[t]);
}

/* An item is a row of the weights. */
static TARGET void head(const void *arguments, int64_t first, int64_t last) {
    const Head *a = arguments;
    for (int64_t row = first; row < last; row++) {
        int64_t token = 0;
        for (; token + HEAD_TOKENS <= a->tokens; token += HEAD_TOKENS) score_row(a, row, token, HEAD_TOKENS);
        for (; token < a->tokens; token++) score_row(a, row, token, 1);
    }
}
