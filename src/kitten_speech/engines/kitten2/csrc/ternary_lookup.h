/* A tile's integer sums by table lookup, without a multiplication.
 *
 * Two inputs have nine possible sums under ternary weights. A table holds them, and four bits of a row's codes are the
 * index. A byte shuffle looks up as many rows as a vector has bytes, so each sum is split into two bytes:
 * sum = low + 128 * high. Two low bytes add up without overflow, and are widened only then. High bytes are never
 * widened: they wrap around, which leaves the total right modulo 2^15. Half a group's total fits that. */

enum {
    PAIRS = GROUP / 2,
    STRIP = 2,       /* vectors of rows that share the load of a table */
    UNPACK_FROM = 3, /* the number of tokens from which it pays to unpack a tile once for all of them */
    VECTOR_BYTES = 4 * LANES,
};

typedef struct {
    uint8_t low[16], high[16];
} Table;

typedef struct {
    _Alignas(64) uint8_t indices[PAIRS][ROWS];
} Unpacked;

INLINE void encode(const int16_t *values, Group *group) {
    typedef int16_t Entries __attribute__((vector_size(32)));
    typedef uint8_t Plane __attribute__((vector_size(16), may_alias));
    const Entries first = {-1, 0, 1, 0, -1, 0, 1, 0, -1, 0, 1, 0}, second = {-1, -1, -1, 0, 0, 0, 0, 0, 1, 1, 1, 0};
    Table *tables = (Table *)group->encoded;
    for (int pair = 0; pair < PAIRS; pair++) {
        Entries sums = first * values[2 * pair] + second * values[2 * pair + 1];
        *(Plane *)tables[pair].low = __builtin_convertvector(sums & 127, Plane);
        *(Plane *)tables[pair].high = __builtin_convertvector(sums >> 7, Plane);
    }
}

INLINE Bytes low_nibbles(const uint8_t *codes) { return *(const Bytes *)codes & 15; }

INLINE Bytes high_nibbles(const uint8_t *codes) { return (Bytes)(*(const Words *)codes >> 4) & 15; }

INLINE void unpack(const Tile *tile, Unpacked *unpacked) {
    for (int j = 0; j < GROUP / 4; j++) UNROLL for (int place = 0; place < ROWS; place += VECTOR_BYTES) {
            *(Bytes *)(unpacked->indices[2 * j] + place) = low_nibbles(tile->codes[j] + place);
            *(Bytes *)(unpacked->indices[2 * j + 1] + place) = high_nibbles(tile->codes[j] + place);
        }
}

/* The running sums of one vector of rows. A 16-bit lane holds two rows, at an even and an odd place. */
typedef struct {
    Words low_both; /* the even place's low bytes, plus 256 times the odd place's */
    Words low_odd;
    Bytes high;
} Running;

/* Adds half a group's sums, for the STRIP vectors of rows from `place` on. */
INLINE void add_half(const Tile *tile, const Unpacked *unpacked, const Table *tables, int half, int place,
                     Shorts even[STRIP], Shorts odd[STRIP]) {
    Running running[STRIP] = {0};
#pragma GCC unroll 4
    for (int j = half * GROUP / 8; j < (half + 1) * GROUP / 8; j++) {
        /* The strips of this tile fetch the next one between them, in the order of its addresses. */
        fetch((const char *)(tile + 1) + place * (GROUP / 4) + j * STRIP * VECTOR_BYTES, STRIP * VECTOR_BYTES);
        Bytes first_low = repeat_table(tables[2 * j].low), first_high = repeat_table(tables[2 * j].high);
        Bytes second_low = repeat_table(tables[2 * j + 1].low), second_high = repeat_table(tables[2 * j + 1].high);
        UNROLL for (int v = 0; v < STRIP; v++) {
            int at = place + v * VECTOR_BYTES;
            Bytes first = unpacked ? *(const Bytes *)(unpacked->indices[2 * j] + at) : low_nibbles(tile->codes[j] + at);
            Bytes second =
                unpacked ? *(const Bytes *)(unpacked->indices[2 * j + 1] + at) : high_nibbles(tile->codes[j] + at);
            Words low = (Words)(look_up(first_low, first) + look_up(second_low, second));
            running[v].high += look_up(first_high, first) + look_up(second_high, second);
            running[v].low_both += low;
            running[v].low_odd += low >> 8;
            IN_REGISTER(running[v].high);
            IN_REGISTER(running[v].low_both);
            IN_REGISTER(running[v].low_odd);
        }
    }
    /* Doubled, a sum modulo 2^15 fills 16 bits, and the shift back then restores its sign. */
    UNROLL for (int v = 0; v < STRIP; v++) {
        Words high = (Words)running[v].high, low_even = running[v].low_both - (running[v].low_odd << 8);
        even[v] += (Shorts)(2 * low_even + (high << 8)) >> 1;
        odd[v] += (Shorts)(2 * running[v].low_odd + (high & 0xff00)) >> 1;
    }
}

/* out[row] += the tile's row times the group. `unpacked` is the same tile, or NULL. */
INLINE void add_tile(const Tile *tile, const Unpacked *unpacked, const Group *group, float *out) {
    fetch(tile[1].scales, sizeof tile->scales);
    for (int place = 0; place < ROWS; place += STRIP * VECTOR_BYTES) {
        Shorts even[STRIP] = {0}, odd[STRIP] = {0};
        UNROLL for (int half = 0; half < 2; half++) {
            add_half(tile, unpacked, (const Table *)group->encoded, half, place, even, odd);
        }
        UNROLL for (int v = 0; v < STRIP; v++) {
            int row = place / 4 + v * LANES;
            add_scaled(low_shorts(even[v]), tile, group, row, out);
            add_scaled(low_shorts(odd[v]), tile, group, row + QUARTER, out);
            add_scaled(high_shorts(even[v]), tile, group, row + 2 * QUARTER, out);
            add_scaled(high_shorts(odd[v]), tile, group, row + 3 * QUARTER, out);
        }
    }
}
