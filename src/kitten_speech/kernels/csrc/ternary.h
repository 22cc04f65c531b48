/* The ternary linear layers.
 *
 * Each GROUP inputs are rounded to integers whose absolute values add up to under 2^14 in each PART of them.
 * Whatever the weights are, a part's sum then fits 15 bits, and half a group's 16. The sums are exact, so each
 * instruction set may get them in its own way. */

enum {
    PART = GROUP / 4,
    PART_SUM = 15280, /* rounding adds at most PART / 2. ternary_bytes.h needs the rest of the room */
    PASS_TOKENS = 16, /* that share one read of a tile */
    PAIRS = GROUP / 2,
    VECTOR_BYTES = 4 * LANES,
};

INLINE Bytes low_nibbles(const uint8_t *codes) { return *(const Bytes *)codes & 15; }

INLINE Bytes high_nibbles(const uint8_t *codes) { return (Bytes)(*(const Words *)codes >> 4) & 15; }

/* A core reads memory faster at several places than at one. So the tiles after the current run of RUN_TILES are
 * fetched as STREAMS streams side by side. */
enum { RUN_TILES = 8, STREAM_BYTES = RUN_TILES / STREAMS * sizeof(Tile) };

/* Where the first stream stands when tile `index` of `tiles` has its turn. */
INLINE const char *upcoming_at(const Tile *tiles, int64_t index) {
    int64_t within = index % RUN_TILES;
    return (const char *)(tiles + index - within + RUN_TILES) + within * sizeof(Tile) / STREAMS;
}

INLINE void fetch_stream(const char *upcoming, int stream, int bytes) {
    fetch_far(upcoming + stream * STREAM_BYTES, bytes);
}

/* Fetches as much as a tile's scales take, and returns where the first stream then stands. */
INLINE const char *fetch_scales(const char *upcoming) {
    enum { SHARE = ROWS * sizeof(uint16_t) / STREAMS };
    UNROLL for (int stream = 0; stream < STREAMS; stream++) fetch_stream(upcoming, stream, SHARE);
    return upcoming + SHARE;
}

/* Adds LANES rows' integer sums to their outputs. */
INLINE void add_scaled(Integers sums, const Tile *tile, const Group *group, int row, float *out) {
    *(Vector *)(out + row) += to_floats(sums) * (bfloat16(tile->scales + row) * group->scale);
}

/* Half a group's sums for one vector of places. */
typedef struct {
    Shorts even, odd;
} Half;

/* As add_scaled, for the vector of places from `place` on. */
INLINE void add_halves(Half a, Half b, const Tile *tile, const Group *group, int place, float *out) {
    add_scaled(low_shorts(a.even) + low_shorts(b.even), tile, group, place / 4, out);
    add_scaled(low_shorts(a.odd) + low_shorts(b.odd), tile, group, place / 4 + QUARTER, out);
    add_scaled(high_shorts(a.even) + high_shorts(b.even), tile, group, place / 4 + 2 * QUARTER, out);
    add_scaled(high_shorts(a.odd) + high_shorts(b.odd), tile, group, place / 4 + 3 * QUARTER, out);
}

/* Either defines these. `batch` is the number of tokens in the whole step.
 *   encode    puts a group's integers in the form that add_tile reads
 *   add_tile  out[token][row] += the tile's row times groups[token]. Meanwhile it fetches a tile's worth */
#if LANES == 16
#include "ternary_permutes.h"
#else
#include "ternary_shuffles.h"
#endif

INLINE void to_group(const float *x, int64_t batch, Group *group) {
    float sizes[GROUP];
    for (int i = 0; i < GROUP; i++) sizes[i] = fabsf(x[i]);
    float largest = 0, all = 0;
    for (int at = 0; at < GROUP; at += PART) {
        float sum = sum_of(sizes + at, PART);
        largest = sum > largest ? sum : largest;
        all += sum;
    }
    int finite = all < INFINITY;
    int16_t values[GROUP] = {0};
    if (finite && largest > 1e-30f)
        for (int i = 0; i < GROUP; i++) values[i] = (int16_t)nearest_integer(x[i] * (PART_SUM / largest));
    group->scale = finite ? largest / PART_SUM : NAN;
    encode(values, batch, group);
}

/* An item is one group of one token. */
static TARGET void quantize(const void *arguments, int64_t first, int64_t last) {
    const Linear *a = arguments;
    int64_t width = a->columns / GROUP;
    float scale = 0;
    for (int64_t item = first; item < last; item++) {
        int64_t token = item / width, g = item % width, at = g * GROUP;
        const float *x = a->x + token * (a->gated ? 2 * a->columns : a->columns);
        float inputs[GROUP];
        if (a->gain) {
            if (item == first || g == 0) scale = inverse_rms(x, a->columns, a->eps);
            apply_gain(x + at, scale, a->gain + at, inputs, GROUP);
        } else if (a->gated) {
            apply_gate(x + at, x + a->columns + at, inputs, GROUP);
        } else {
            memcpy(inputs, x + at, sizeof inputs);
        }
        to_group(inputs, a->tokens, a->groups + g * a->tokens + token);
    }
}

/* The outputs from `row` on, ROWS of them, for `tokens` tokens from `token` on. */
INLINE void multiply_rows(const Linear *a, int64_t row, int64_t token, int64_t tokens) {
    int64_t width = a->columns / GROUP;
    _Alignas(64) float sums[PASS_TOKENS][ROWS];
    memset(sums, 0, tokens * sizeof *sums);
    for (int64_t g = 0; g < width; g++) {
        int64_t index = row / ROWS * width + g;
        const Group *groups = a->groups + g * a->tokens + token;
        add_tile(a->tiles + index, groups, tokens, a->tokens, upcoming_at(a->tiles, index), sums);
    }
    for (int t = 0; t < tokens; t++) {
        float *out = a->out + (token + t) * a->rows + row;
        for (int i = 0; i < ROWS; i++) out[i] = a->residual ? out[i] + sums[t][i] : sums[t][i];
    }
}

/* An item is ROWS outputs of every token. */
static TARGET void multiply(const void *arguments, int64_t first, int64_t last) {
    const Linear *a = arguments;
    for (int64_t token = 0; token < a->tokens; token += PASS_TOKENS)
        for (int64_t item = first; item < last; item++)
            multiply_rows(a, item * ROWS, token, smaller(a->tokens - token, PASS_TOKENS));
}
