/* The CPU kernel of lm_decode=ternary and audio_decode=tuned. Its two Python callers check every shape.
 *
 * Results are the same bits on every instruction set, thread count and batch size: the matrix products are
 * integer sums, and every float sum has one fixed order. */
#ifndef KERNEL_H
#define KERNEL_H

#include <stdint.h>

enum {
    GROUP = 128, /* inputs that share a scale; also the size of an attention head */
    ROWS = 16,   /* outputs per tile */
};

/* ROWS x GROUP weights. codes[j][row][b] holds inputs 16j + b + {0, 4, 8, 12}, lowest bits first, each as trit + 1.
 * One shift and mask of a vector thus leaves four neighbouring inputs in each row's 32-bit lane. */
typedef struct {
    uint8_t codes[GROUP / 16][ROWS][4];
    uint16_t scales[ROWS]; /* bfloat16 */
} Tile;

/* GROUP activations as 16-bit integers, split into two signed bytes: x = scale * (256 * high + low). */
typedef struct {
    int8_t low[GROUP], high[GROUP];
    int32_t sum; /* of the integers; takes the + 1 out of the codes again */
    float scale;
} Group;

/* One head's key or value at one position. */
typedef struct {
    int16_t values[GROUP];
    float scale;
} Slot;

/* One sequence's keys and values. Its first positions are its voice's prefix, which other sequences read too.
 * Both parts are [layers][2][kv_heads][their length]. */
typedef struct {
    const Slot *prefix;
    int64_t prefix_length;
    Slot *own;
    int64_t own_length;
} Cache;

typedef struct {
    const float *x;
    Group *groups;
    const Tile *tiles;
    float *out;
    int64_t tokens, rows, width; /* width counts groups */
} Linear;

typedef struct {
    const float *qkv, *q_gain, *k_gain, *cos, *sin;
    const int64_t *positions;
    const Cache *caches; /* one for each token, as the positions are */
    float *out;
    int64_t layer, heads, kv_heads;
    float eps;
} Attention;

typedef struct {
    const float *x;
    const uint16_t *weights; /* bfloat16, [rows][width] */
    float *out;
    int64_t tokens, rows, width;
} Head;

/* The row-wise operations. `weights` is a norm's gain. */
typedef struct {
    const float *x, *weights;
    float *out;
    int64_t width;
    float eps;
} Rows;

enum {
    SPAN = 64,    /* the audio decoder's inputs that share a scale; also the size of its attention heads */
    TALL = 6,     /* rows that are summed at once */
    BAND = 96,    /* rows that a convolution takes through a block while that is in the first-level cache */
    QUERIES = 24, /* the same for attention */
};

typedef struct {
    int16_t values[SPAN];
    float scale;
} Span;

/* SPAN x SPAN weights. pairs[i][output] holds inputs 2i and 2i + 1 as two int16. */
typedef struct {
    uint32_t pairs[SPAN / 2][SPAN];
    float scales[SPAN];
} Block;

typedef struct {
    const float *weights; /* [outputs][inputs] */
    Block *blocks;
    int64_t inputs;
} Packing;

/* As many rows come out as go in: `before` rows of zeros go in front, and the rest of the taps' reach behind. */
typedef struct {
    const float *x;
    const float *snake;  /* [2][inputs]: x becomes x + snake[1] * sin(pi * snake[0] * x)^2 first. Or NULL */
    const Block *blocks; /* [outputs / SPAN][taps][inputs / SPAN] */
    const float *bias, *residual;
    float *out;
    int64_t rows, inputs, outputs, taps, dilation, before, padded;
    Span *spans; /* [inputs / SPAN][padded] */
} Convolution;

/* Every row attends to every row. */
typedef struct {
    const float *qkv;
    const float *positions, *shift; /* relative positions, [2 * rows - 1], and the queries' shift for them. Or NULL */
    float *out;
    int64_t rows, heads, reach, per_head;
    Block *blocks;
} FullAttention;

enum { SWEPT = 1 << 16, SPUN = 3 << 20 };

/* Does items [first, last) of the work that `arguments` describes. */
typedef void Task(const void *arguments, int64_t first, int64_t last);

typedef struct {
    const char *name;
    int (*supported)(void);
    Task *quantize, *multiply, *store, *attend, *norm, *swiglu, *head;
    Task *pack_blocks, *prepare, *convolve, *pack_heads, *attend_all;
    Task *sweep, *spin;
} Isa;

typedef struct {
    const Isa *isa;
    /* GOMP_parallel of the OpenMP runtime that torch loaded, so that both use one pool. NULL: one thread. */
    void (*parallel)(void (*)(void *), void *, unsigned, unsigned);
    int64_t threads;
} Runtime;

extern const Isa isa_portable, isa_avx2, isa_avx512, isa_neon;

const Isa *ks_isa(int64_t index);
void ks_pack(const Runtime *, const uint8_t *trits, const uint16_t *scales, Tile *tiles, int64_t rows, int64_t columns);
int ks_linear(const Runtime *, const float *x, const Tile *tiles, float *out, int64_t tokens, int64_t rows,
              int64_t columns);
int ks_attend(const Runtime *, const float *qkv, const float *q_gain, const float *k_gain, const float *cos,
              const float *sin, const int64_t *positions, const Cache *caches, float *out, int64_t tokens,
              int64_t layer, int64_t heads, int64_t kv_heads, float eps);
void ks_norm(const Runtime *, const float *x, const float *gain, float *out, int64_t tokens, int64_t width, float eps);
void ks_swiglu(const Runtime *, const float *gate_up, float *out, int64_t tokens, int64_t width);
void ks_head(const Runtime *, const float *x, const uint16_t *weights, float *out, int64_t tokens, int64_t rows,
             int64_t width);
void ks_pack_blocks(const Runtime *, const float *weights, Block *blocks, int64_t outputs, int64_t inputs);
int ks_convolve(const Runtime *, const float *x, const float *snake, const Block *blocks, const float *bias,
                const float *residual, float *out, int64_t rows, int64_t inputs, int64_t outputs, int64_t taps,
                int64_t dilation, int64_t before);
int ks_attend_all(const Runtime *, const float *qkv, const float *positions, const float *shift, float *out,
                  int64_t rows, int64_t heads);
int64_t ks_sweep(const Runtime *, const float *x, float *out, int64_t items);
int64_t ks_spin(const Runtime *, const float *x, float *out, int64_t items);

#endif
