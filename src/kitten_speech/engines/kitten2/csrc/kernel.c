/* The entry points: choosing an instruction set, repacking weights, and spreading work over threads. */
#include "kernel.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* The index-th instruction set that this CPU runs, fastest first; NULL past the last. */
const Isa *ks_isa(int64_t index) {
    static const Isa *const all[] = {
#if defined(__x86_64__)
        &isa_avx512,
        &isa_avx2,
#elif defined(__aarch64__)
        &isa_neon,
#endif
        &isa_portable,
    };
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        if (all[i]->supported() && index-- == 0) return all[i];
    return NULL;
}

typedef struct {
    Task *task;
    const void *arguments;
    int64_t count, threads;
    _Atomic int64_t next;
} Work;

/* Shares shrink towards the end, so a slow core (a GB10 has two kinds) holds nobody up for long. */
static void take_shares(void *pointer) {
    Work *work = pointer;
    int64_t first = atomic_load(&work->next);
    while (first < work->count) {
        int64_t last = first + 1 + (work->count - first) / (2 * work->threads);
        if (atomic_compare_exchange_weak(&work->next, &first, last)) {
            work->task(work->arguments, first, last);
            first = atomic_load(&work->next);
        }
    }
}

static void run(const Runtime *runtime, Task *task, const void *arguments, int64_t count) {
    Work work = {task, arguments, count, runtime->threads, 0};
    if (runtime->parallel && runtime->threads > 1 && count > 1)
        runtime->parallel(take_shares, &work, (unsigned)runtime->threads, 0);
    else
        task(arguments, 0, count);
}

typedef struct {
    const uint8_t *trits;
    const uint16_t *scales;
    Tile *tiles;
    int64_t width;
    uint8_t digits[256][8]; /* a byte's five base-3 digits, padded to one word */
} Pack;

static void pack_strips(const void *arguments, int64_t first, int64_t last) {
    const Pack *p = arguments;
    for (int64_t row = first * ROWS; row < last * ROWS; row++)
        for (int64_t g = 0; g < p->width; g++) {
            int64_t start = (row * p->width + g) * GROUP;
            uint8_t digits[GROUP + 16], *cursor = digits;
            for (int64_t byte = start / 5; byte * 5 < start + GROUP; byte++, cursor += 5)
                memcpy(cursor, p->digits[p->trits[byte]], 8);
            Tile *tile = p->tiles + row / ROWS * p->width + g;
            for (int j = 0; j < GROUP / 16; j++) {
                uint32_t four[4];
                memcpy(four, digits + start % 5 + 16 * j, sizeof four);
                uint32_t codes = four[0] | four[1] << 2 | four[2] << 4 | four[3] << 6;
                memcpy(tile->codes[j][row % ROWS], &codes, sizeof codes);
            }
            tile->scales[row % ROWS] = p->scales[row * p->width + g];
        }
}

/* kittenml's packing (five trits a byte, row after row) to tiles. */
void ks_pack(const Runtime *runtime, const uint8_t *trits, const uint16_t *scales, Tile *tiles, int64_t rows,
             int64_t columns) {
    Pack pack = {trits, scales, tiles, columns / GROUP, {{0}}};
    for (int byte = 0; byte < 256; byte++)
        for (int i = 0, rest = byte; i < 5; i++, rest /= 3) pack.digits[byte][i] = rest % 3;
    run(runtime, pack_strips, &pack, rows / ROWS);
}

/* Returns nonzero when out of memory. */
int ks_linear(const Runtime *runtime, const float *x, const Tile *tiles, float *out, int64_t tokens, int64_t rows,
              int64_t columns) {
    Linear linear = {x, malloc(tokens * columns / GROUP * sizeof(Group)), tiles, out, tokens, rows, columns / GROUP};
    if (!linear.groups) return 1;
    run(runtime, runtime->isa->quantize, &linear, tokens);
    run(runtime, runtime->isa->multiply, &linear, rows / ROWS);
    free(linear.groups);
    return 0;
}

/* Returns nonzero, having done nothing, when a position is outside its sequence's own part of the cache. */
int ks_attend(const Runtime *runtime, const float *qkv, const float *q_gain, const float *k_gain, const float *cos,
              const float *sin, const int64_t *positions, const Cache *caches, float *out, int64_t tokens,
              int64_t layer, int64_t heads, int64_t kv_heads, float eps) {
    for (int64_t t = 0; t < tokens; t++) {
        int64_t slot = positions[t] - caches[t].prefix_length;
        if (slot < 0 || slot >= caches[t].own_length) return 1;
    }
    Attention attention = {qkv, q_gain, k_gain, cos, sin, positions, caches, out, layer, heads, kv_heads, eps};
    run(runtime, runtime->isa->store, &attention, tokens);
    run(runtime, runtime->isa->attend, &attention, tokens * kv_heads);
    return 0;
}

void ks_norm(const Runtime *runtime, const float *x, const float *gain, float *out, int64_t tokens, int64_t width,
             float eps) {
    run(runtime, runtime->isa->norm, &(Rows){x, gain, out, width, eps}, tokens);
}

void ks_swiglu(const Runtime *runtime, const float *gate_up, float *out, int64_t tokens, int64_t width) {
    run(runtime, runtime->isa->swiglu, &(Rows){gate_up, NULL, out, width, 0}, tokens);
}

void ks_head(const Runtime *runtime, const float *x, const uint16_t *weights, float *out, int64_t tokens, int64_t rows,
             int64_t width) {
    run(runtime, runtime->isa->head, &(Head){x, weights, out, tokens, rows, width}, rows);
}

void ks_pack_blocks(const Runtime *runtime, const float *weights, Block *blocks, int64_t outputs, int64_t inputs) {
    run(runtime, runtime->isa->pack_blocks, &(Packing){weights, blocks, inputs}, outputs / SPAN * (inputs / SPAN));
}

static int64_t parts(int64_t count, int64_t size) { return (count + size - 1) / size; }

/* Returns nonzero when out of memory. */
int ks_convolve(const Runtime *runtime, const float *x, const float *snake, const Block *blocks, const float *bias,
                const float *residual, float *out, int64_t rows, int64_t inputs, int64_t outputs, int64_t taps,
                int64_t dilation, int64_t before) {
    int64_t padded = parts(rows, TALL) * TALL + (taps - 1) * dilation;
    Span *spans = malloc(inputs / SPAN * padded * sizeof *spans);
    if (!spans) return 1;
    Convolution c = {x,      snake,   blocks, bias,     residual, out,    rows,
                     inputs, outputs, taps,   dilation, before,   padded, spans};
    run(runtime, runtime->isa->prepare, &c, padded);
    run(runtime, runtime->isa->convolve, &c, parts(rows, BAND) * (outputs / SPAN));
    free(spans);
    return 0;
}

/* Returns nonzero when out of memory. */
int ks_attend_all(const Runtime *runtime, const float *qkv, const float *positions, const float *shift, float *out,
                  int64_t rows, int64_t heads) {
    int64_t reach = parts(rows, SPAN), per_head = 2 * reach + (positions ? parts(2 * rows - 1, SPAN) : 0);
    Block *blocks = aligned_alloc(64, heads * per_head * sizeof *blocks);
    if (!blocks) return 1;
    FullAttention attention = {qkv, positions, shift, out, rows, heads, reach, per_head, blocks};
    run(runtime, runtime->isa->pack_heads, &attention, heads * per_head);
    run(runtime, runtime->isa->attend_all, &attention, heads * parts(rows, QUERIES));
    free(blocks);
    return 0;
}

/* Returns the bytes that it read. */
int64_t ks_sweep(const Runtime *runtime, const float *x, float *out, int64_t items) {
    run(runtime, runtime->isa->sweep, &(Rows){x, NULL, out, 0, 0}, items);
    return items * SWEPT;
}

/* Returns the operations that it did. */
int64_t ks_spin(const Runtime *runtime, const float *x, float *out, int64_t items) {
    run(runtime, runtime->isa->spin, &(Rows){x, NULL, out, 0, 0}, items);
    return items * 2 * SPUN;
}
