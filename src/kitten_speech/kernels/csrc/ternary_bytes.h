/* A tile's integer sums for one token, by table lookup and without a multiplication.
 *
 * Two inputs have nine possible sums under ternary weights. A table holds them, and four bits of a row's codes are the
 * index. A byte shuffle looks up as many rows as a vector has bytes, so each sum is split into two bytes:
 * sum = low + 128 * high. Two low bytes add up without overflow, and are widened only then. The high bytes of a whole
 * PART do. */

enum {
    STRIP = 2, /* vectors of rows that share the load of a table */
    STRIP_BYTES = STRIP * VECTOR_BYTES,
    HIGH_START = 136,                                /* a part's high bytes add up to between -136 and 119 */
    PART_LINES = PART / 4,                           /* of a tile's codes */
    PART_FETCH = PART_LINES * STRIP_BYTES / STREAMS, /* bytes of each stream */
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
    Words both; /* the even place's sum, plus 256 times the odd place's, modulo 2^16 */
    Words odd;
    Bytes high; /* of the current part, and not yet in the other two */
} Running;

/* Adds four inputs, for the STRIP vectors of rows whose codes these are. */
INLINE void add_four(const uint8_t *codes, const Table tables[2], Running running[STRIP]) {
    Bytes first_low = repeat_table(tables[0].low), first_high = repeat_table(tables[0].high);
    Bytes second_low = repeat_table(tables[1].low), second_high = repeat_table(tables[1].high);
    UNROLL for (int v = 0; v < STRIP; v++) {
        Bytes first = low_nibbles(codes + v * VECTOR_BYTES), second = high_nibbles(codes + v * VECTOR_BYTES);
        Words low = (Words)(look_up(first_low, first) + look_up(second_low, second));
        running[v].high += look_up(first_high, first) + look_up(second_high, second);
        running[v].both += low;
        running[v].odd += low >> 8;
        IN_REGISTER(running[v].high);
        IN_REGISTER(running[v].both);
        IN_REGISTER(running[v].odd);
    }
}

/* Adds a PART's sums, for the STRIP vectors of rows whose codes start here. It fetches as much as it reads. */
INLINE void add_part(const uint8_t *codes, const Table *tables, const char *upcoming, Running running[STRIP]) {
    UNROLL for (int v = 0; v < STRIP; v++) running[v].high = (Bytes){0} + HIGH_START;
    UNROLL for (int line = 0; line < PART_LINES; line++) {
        fetch_stream(upcoming + line / STREAMS * STRIP_BYTES, line % STREAMS, STRIP_BYTES);
        add_four(codes + line * ROWS, tables + 2 * line, running);
    }
    UNROLL for (int v = 0; v < STRIP; v++) {
        running[v].both += (Words)running[v].high << 7;
        running[v].odd += (Words)running[v].high >> 8 << 7;
    }
}

/* The sums of two parts. */
APART void sum_parts(const uint8_t *codes, const Table *tables, const char *upcoming, Half sums[STRIP]) {
    const Words start = (Words){0} - 2 * 128 * HIGH_START; /* takes out what the high bytes start with */
    Running running[STRIP];
    UNROLL for (int v = 0; v < STRIP; v++) running[v] = (Running){.both = start + (start << 8), .odd = start};
    add_part(codes, tables, upcoming, running);
    add_part(codes + PART_LINES * ROWS, tables + PART / 2, upcoming + PART_FETCH, running);
    UNROLL for (int v = 0; v < STRIP; v++) {
        sums[v] = (Half){(Shorts)(running[v].both - (running[v].odd << 8)), (Shorts)running[v].odd};
    }
}

/* out[row] += the tile's row times the group. Meanwhile it fetches a tile's worth of `upcoming`. */
INLINE void add_single(const Tile *tile, const Group *group, const char *upcoming, float *out) {
    const Table *tables = (const Table *)group->encoded;
    upcoming = fetch_scales(upcoming);
    for (int place = 0; place < ROWS; place += STRIP_BYTES, upcoming += 4 * PART_FETCH) {
        Half a[STRIP], b[STRIP];
        sum_parts(tile->codes[0] + place, tables, upcoming, a);
        sum_parts(tile->codes[2 * PART_LINES] + place, tables + PAIRS / 2, upcoming + 2 * PART_FETCH, b);
        UNROLL for (int v = 0; v < STRIP; v++) add_halves(a[v], b[v], tile, group, place + v * VECTOR_BYTES, out);
    }
}
