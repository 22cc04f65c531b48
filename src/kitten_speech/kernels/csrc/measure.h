/* Loops that only read or only multiply, for `kitten-speech bench` to measure the machine by. */

/* An item is SWEPT bytes. It is read at STREAMS places side by side, which is fastest. */
static TARGET void sweep(const void *arguments, int64_t first, int64_t last) {
    enum { ITEM = SWEPT / sizeof(float), STREAM = ITEM / STREAMS, LINE = 64 / sizeof(float) };
    const Rows *a = arguments;
    for (int64_t item = first; item < last; item++) {
        Integers seen = {0};
        for (const float *x = a->x + item * ITEM, *end = x + STREAM; x < end; x += LINE) {
            UNROLL for (int s = 0; s < STREAMS; s++) {
                fetch(x + s * STREAM + 8 * LINE, 1);
                seen |= *(const Integers *)(x + s * STREAM);
            }
        }
        a->out[item] = seen[0];
    }
}

/* An item is SPUN multiplies and as many adds, all in registers. */
static TARGET void spin(const void *arguments, int64_t first, int64_t last) {
    const Rows *a = arguments;
    Integers x = *(const Integers *)a->x;
    for (int64_t item = first; item < last; item++) {
        Sums sums[12];
        memcpy(sums, a->x, sizeof sums); /* unknown starts, or the compiler would keep one sum for all */
        for (int i = 0; i < SPUN / (12 * 2 * LANES); i++) {
#pragma GCC unroll 12
            for (int s = 0; s < 12; s++) sums[s] = add_pairs(sums[s], x, x);
            x += 1;
        }
        for (int s = 0; s < 12; s++) a->out[item] += totals(sums[s])[0];
    }
}
