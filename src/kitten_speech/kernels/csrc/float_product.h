/* A matrix product in float32, for networks that cannot bear the noise of 16-bit integers. It needs no packed weights.
 *
 * Each output is summed in order, DEPTH terms at a time, which also keeps the rounding error of a long sum small. */

enum { DEPTH = 128 };

typedef float Panel[DEPTH][SPAN];

/* sums += left * panel, for TALL rows. */
APART void add_float_patch(const float *const left[TALL], const Panel panel, int64_t depth, int64_t columns,
                           float sums[][SPAN]) {
    for (int column = 0; column < columns; column += STEP) {
        Vector partial[TALL][WIDE];
        UNROLL for (int r = 0; r < TALL; r++) UNROLL for (int v = 0; v < WIDE; v++) partial[r][v] = (Vector){0};
        VECTORIZE for (int64_t i = 0; i < depth; i++) {
            Vector right[WIDE];
            UNROLL for (int v = 0; v < WIDE; v++) right[v] = load(panel[i] + column + v * LANES);
            UNROLL for (int r = 0; r < TALL; r++) UNROLL for (int v = 0; v < WIDE; v++) partial[r][v] +=
                right[v] * left[r][i];
        }
        UNROLL for (int r = 0; r < TALL; r++) UNROLL for (int v = 0; v < WIDE; v++) {
            *(Vector *)(sums[r] + column + v * LANES) += partial[r][v];
        }
    }
}

INLINE void multiply_float_tile(const FloatProduct *p, int64_t top, int64_t column) {
    int64_t rows = smaller(p->rows - top, PRODUCT_ROWS), columns = smaller(p->columns - column, SPAN);
    _Alignas(64) float sums[PRODUCT_ROWS][SPAN];
    _Alignas(64) Panel panel;
    memset(sums, 0, parts(rows, TALL) * TALL * sizeof *sums);
    if (columns < SPAN) memset(panel, 0, sizeof panel);
    for (int64_t start = 0; start < p->inner; start += DEPTH) {
        int64_t depth = smaller(p->inner - start, DEPTH);
        for (int64_t i = 0; i < depth; i++) {
            const float *right = p->right + (start + i) * p->columns + column;
            if (columns == SPAN)
                memcpy(panel[i], right, sizeof panel[i]);
            else
                memcpy(panel[i], right, columns * sizeof(float));
        }
        for (int64_t row = 0; row < rows; row += TALL) {
            const float *left[TALL];
            for (int r = 0; r < TALL; r++) { /* the last row stands in for those past the end */
                left[r] = p->left + (top + smaller(row + r, rows - 1)) * p->inner + start;
                fetch_far(left[r] + DEPTH, DEPTH * sizeof(float));
            }
            add_float_patch(left, panel, depth, columns, sums + row);
        }
    }
    for (int64_t row = 0; row < rows; row++)
        memcpy(p->out + (top + row) * p->columns + column, sums[row], columns * sizeof(float));
}

/* An item is PRODUCT_ROWS x SPAN outputs. */
static TARGET void multiply_floats(const void *arguments, int64_t first, int64_t last) {
    const FloatProduct *product = arguments;
    int64_t across = parts(product->columns, SPAN);
    for (int64_t item = first; item < last; item++)
        multiply_float_tile(product, item / across * PRODUCT_ROWS, item % across * SPAN);
}
