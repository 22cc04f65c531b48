/* A tile's integer sums for several tokens, by table lookup.
 *
 * Of the nine sums of two inputs, one is zero, which a shuffle gives for an index that is out of range. The other eight
 * fit a table as whole int16, so a lookup and an addition are all that two weights cost. The indices take longer to
 * make than those of ternary_bytes.h, but all the tokens share them. */

enum {
    BATCH_FROM = 3,                                                 /* tokens */
    WORD_STRIP = ROWS / VECTOR_BYTES < 4 ? ROWS / VECTOR_BYTES : 4, /* vectors of places that share a table's load */
};

typedef struct {
    _Alignas(64) Bytes indices[PAIRS][ROWS / VECTOR_BYTES][2]; /* of the even and of the odd places */
} Unpacked;

INLINE void encode_batch(const int16_t *values, Group *group) {
    typedef int16_t Entries __attribute__((vector_size(16), may_alias));
    const Entries first = {-1, 0, 1, -1, 1, -1, 0, 1}, second = {-1, -1, -1, 0, 0, 1, 1, 1};
    for (int pair = 0; pair < PAIRS; pair++)
        ((Entries *)group->encoded)[pair] = first * values[2 * pair] + second * values[2 * pair + 1];
}

INLINE void unpack(const Tile *tile, Unpacked *unpacked) {
    static const uint8_t ENTRY_OFFSETS[16] = {0, 2, 4, 0, 6, 0x80, 8, 0, 10, 12, 14};
    static const uint8_t EVEN_TWICE[16] = {0, 0, 2, 2, 4, 4, 6, 6, 8, 8, 10, 10, 12, 12, 14, 14};
    const Bytes offsets = repeat_table(ENTRY_OFFSETS), even = repeat_table(EVEN_TWICE), odd = even + 1;
    const Bytes second_byte = (Bytes)((Words){0} + 0x100);
    for (int j = 0; j < GROUP / 4; j++) {
        fetch(tile[1].codes[j], sizeof tile->codes[j]);
        UNROLL for (int v = 0; v < ROWS / VECTOR_BYTES; v++) {
            const uint8_t *codes = tile->codes[j] + v * VECTOR_BYTES;
            Bytes entries[2] = {look_up(offsets, low_nibbles(codes)), look_up(offsets, high_nibbles(codes))};
            UNROLL for (int n = 0; n < 2; n++) {
                unpacked->indices[2 * j + n][v][0] = look_up(entries[n], even) | second_byte;
                unpacked->indices[2 * j + n][v][1] = look_up(entries[n], odd) | second_byte;
            }
        }
    }
    fetch(tile[1].scales, sizeof tile->scales);
}

/* Half a group's sums, from the pair `start` on, for WORD_STRIP vectors of places from the vector `first` on. */
INLINE void sum_half(const Unpacked *unpacked, const Group *group, int start, int first, Half sums[WORD_STRIP]) {
    UNROLL for (int v = 0; v < WORD_STRIP; v++) sums[v] = (Half){0};
#pragma GCC unroll 4
    for (int pair = start; pair < start + PAIRS / 2; pair++) {
        Bytes table = repeat_table(group->encoded + 16 * pair);
        UNROLL for (int v = 0; v < WORD_STRIP; v++) {
            sums[v].even += (Shorts)look_up(table, unpacked->indices[pair][first + v][0]);
            sums[v].odd += (Shorts)look_up(table, unpacked->indices[pair][first + v][1]);
        }
    }
}

/* out[row] += the tile's row times the group. */
INLINE void add_batched(const Tile *tile, const Unpacked *unpacked, const Group *group, float *out) {
    for (int first = 0; first < ROWS / VECTOR_BYTES; first += WORD_STRIP) {
        Half a[WORD_STRIP], b[WORD_STRIP];
        sum_half(unpacked, group, 0, first, a);
        sum_half(unpacked, group, PAIRS / 2, first, b);
        UNROLL for (int v = 0; v < WORD_STRIP; v++)
            add_halves(a[v], b[v], tile, group, (first + v) * VECTOR_BYTES, out);
    }
}
