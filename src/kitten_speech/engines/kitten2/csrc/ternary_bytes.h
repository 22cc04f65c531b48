/* A tile's integer sums for one token, by table lookup and without a multiplication.
 *
 * Two inputs have nine possible sums under ternary weights. A table holds them, and four bits of a row's codes are the
 * index. A byte shuffle looks up as many rows as a vector has bytes, so each sum is split into two bytes:
 * sum = low + 128 * high. Two low bytes add up without overflow, and are widened only then. High bytes are never
 * widened: they wrap around, which leaves the total right modulo 2^15. Half a group's total fits that. */

enum {
    STRIP = 2, /* vectors of rows that share the load of a table */
    STRIP_BYTES = STRIP * VECTOR_BYTES,
    HALF_LINES = GROUP / 8, /* of a tile's codes */
};

typedef struct {
    uint8_t low[16], high[16];
} Table;

INLINE void encode_single(const int16_t *values, Group *group) {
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

/* The running sums of one vector of rows. A 16-bit lane holds two rows, at an even and an odd place. */
typedef struct {
    Words low_both; /* the even place's low bytes, plus 256 times the odd place's */
    Words low_odd;
    Bytes high;
} Running;

/* Adds four inputs, for the STRIP vectors of rows whose codes these are. */
INLINE void add_four(const uint8_t *codes, const Table tables[2], Running running[STRIP]) {
    Bytes first_low = repeat_table(tables[0].low), first_high = repeat_table(tables[0].high);
    Bytes second_low = repeat_table(tables[1].low), second_high = repeat_table(tables[1].high);
    UNROLL for (int v = 0; v < STRIP; v++) {
        Bytes first = low_nibbles(codes + v * VECTOR_BYTES), second = high_nibbles(codes + v * VECTOR_BYTES);
        Words low = (Words)(look_up(first_low, first) + look_up(second_low, second));
        running[v].high += look_up(first_high, first) + look_up(second_high, second);
        running[v].low_both += low;
        running[v].low_odd += low >> 8;
        IN_REGISTER(running[v].high);
        IN_REGISTER(running[v].low_both);
        IN_REGISTER(running[v].low_odd);
    }
}

/* Adds half a group's sums, for the STRIP vectors of rows whose codes start here. It fetches as much as it reads. */
INLINE void add_half(const uint8_t *codes, const Table *tables, const char *upcoming, Shorts even[STRIP],
                     Shorts odd[STRIP]) {
    Running running[STRIP] = {0};
#pragma GCC unroll 1
    for (int round = 0; round < HALF_LINES / STREAMS; round++) {
        fetch_streams(upcoming + round * STRIP_BYTES, STRIP_BYTES);
        UNROLL for (int i = 0; i < STREAMS; i++, codes += ROWS, tables += 2) add_four(codes, tables, running);
    }
    /* Doubled, a sum modulo 2^15 fills 16 bits, and the shift back then restores its sign. */
    UNROLL for (int v = 0; v < STRIP; v++) {
        Words high = (Words)running[v].high, low_even = running[v].low_both - (running[v].low_odd << 8);
        even[v] += (Shorts)(2 * low_even + (high << 8)) >> 1;
        odd[v] += (Shorts)(2 * running[v].low_odd + (high & 0xff00)) >> 1;
    }
}

/* out[row] += the tile's row times the group. Meanwhile it fetches a tile's worth of `upcoming`. */
INLINE void add_single(const Tile *tile, const Group *group, const char *upcoming, float *out) {
    fetch_streams(upcoming, sizeof tile->scales / STREAMS);
    upcoming += sizeof tile->scales / STREAMS;
    for (int place = 0; place < ROWS; place += STRIP_BYTES) {
        Shorts even[STRIP] = {0}, odd[STRIP] = {0};
        UNROLL for (int half = 0; half < 2; half++, upcoming += HALF_LINES * STRIP_BYTES / STREAMS) {
            const Table *tables = (const Table *)group->encoded + half * PAIRS / 2;
            add_half(tile->codes[half * HALF_LINES] + place, tables, upcoming, even, odd);
        }
        UNROLL for (int v = 0; v < STRIP; v++) add_places(even[v], odd[v], tile, group, place + v * VECTOR_BYTES, out);
    }
}
