/* A tile's integer sums with AVX-512, which looks up whole int16.
 *
 * Two inputs have nine possible sums under ternary weights. A table holds them, and four bits of a row's codes are the
 * index. The instruction reads five bits, so the table is there twice, and an index needs a shift but no mask. */

enum {
    SHARING_TOKENS = 4, /* that use the same indices while those are in registers */
    LINE_VECTORS = ROWS / VECTOR_BYTES,
    HALF_LINES = GROUP / 8, /* of a tile's codes */
    NEAR_BYTES = 8 * ROWS,  /* how far ahead the codes move on to the first-level cache */
};

typedef int16_t Table __attribute__((vector_size(32), may_alias));

INLINE void encode(const int16_t *values, int64_t batch, Group *group) {
    const Table first = {-1, 0, 1, 0, -1, 0, 1, 0, -1, 0, 1, 0}, second = {-1, -1, -1, 0, 0, 0, 0, 0, 1, 1, 1, 0};
    Table *tables = (Table *)group->encoded;
    for (int pair = 0; pair < PAIRS; pair++) tables[pair] = first * values[2 * pair] + second * values[2 * pair + 1];
}

INLINE Shorts look_up_shorts(const Table *table, Words indices) {
    return (Shorts)_mm512_permutexvar_epi16((__m512i)indices, _mm512_broadcast_i64x4((__m256i)*table));
}

/* Half a group's sums for each token, from the line `start` of the codes on. It fetches as much as it reads. */
INLINE void sum_half(const Tile *tile, int start, const Group *groups, int tokens, const char *upcoming,
                     Half sums[][LINE_VECTORS]) {
    UNROLL for (int t = 0; t < tokens; t++) UNROLL for (int v = 0; v < LINE_VECTORS; v++) sums[t][v] = (Half){0};
#pragma GCC unroll 1
    for (int line = start; line < start + HALF_LINES; line++) {
        fetch_stream(upcoming + line / STREAMS * ROWS, line % STREAMS, ROWS);
        fetch(tile->codes[line] + NEAR_BYTES, ROWS);
        UNROLL for (int nibble = 0; nibble < 2; nibble++) {
            Words even[LINE_VECTORS], odd[LINE_VECTORS];
            UNROLL for (int v = 0; v < LINE_VECTORS; v++) {
                Words codes = *(const Words *)(tile->codes[line] + v * VECTOR_BYTES);
                even[v] = codes >> 4 * nibble;
                odd[v] = codes >> (8 + 4 * nibble);
            }
            UNROLL for (int t = 0; t < tokens; t++) UNROLL for (int v = 0; v < LINE_VECTORS; v++) {
                const Table *table = (const Table *)groups[t].encoded + 2 * line + nibble;
                sums[t][v].even += look_up_shorts(table, even[v]);
                sums[t][v].odd += look_up_shorts(table, odd[v]);
                IN_REGISTER(sums[t][v].even);
                IN_REGISTER(sums[t][v].odd);
            }
        }
    }
}

INLINE void add_sharing(const Tile *tile, const Group *groups, int tokens, const char *upcoming, float out[][ROWS]) {
    Half a[SHARING_TOKENS][LINE_VECTORS], b[SHARING_TOKENS][LINE_VECTORS];
    sum_half(tile, 0, groups, tokens, upcoming, a);
    sum_half(tile, HALF_LINES, groups, tokens, upcoming, b);
    UNROLL for (int t = 0; t < tokens; t++) UNROLL for (int v = 0; v < LINE_VECTORS; v++) {
        add_halves(a[t][v], b[t][v], tile, groups + t, v * VECTOR_BYTES, out[t]);
    }
}

INLINE void add_tile(const Tile *tile, const Group *groups, int64_t tokens, int64_t batch, const char *upcoming,
                     float out[][ROWS]) {
    _Static_assert(SHARING_TOKENS == 4, "the rest below is at most 3 tokens");
    upcoming = fetch_scales(upcoming);
    int64_t t = 0;
    for (; t + SHARING_TOKENS <= tokens; t += SHARING_TOKENS)
        add_sharing(tile, groups + t, SHARING_TOKENS, upcoming, out + t);
    /* Each count is compiled apart, so that its sums stay in registers. */
    if (tokens - t == 3) add_sharing(tile, groups + t, 3, upcoming, out + t);
    if (tokens - t == 2) add_sharing(tile, groups + t, 2, upcoming, out + t);
    if (tokens - t == 1) add_sharing(tile, groups + t, 1, upcoming, out + t);
}
