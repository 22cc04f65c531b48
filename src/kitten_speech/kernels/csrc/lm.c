/* The language model's entry points. Those that return an int return 0, or why they did nothing. */
#include <stdlib.h>
#include <string.h>

#include "team.h"

typedef struct {
    const uint8_t *trits;
    const uint16_t *scales;
    Tile *tiles;
    int64_t width;          /* in groups */
    uint8_t digits[256][8]; /* a byte's five base-3 digits, padded to one word */
} Pack;

/* An item is ROWS rows. */
static void pack_rows(const void *arguments, int64_t first, int64_t last) {
    const Pack *p = arguments;
    for (int64_t row = first * ROWS; row < last * ROWS; row++)
        for (int64_t g = 0; g < p->width; g++) {
            int64_t start = (row * p->width + g) * GROUP;
            uint8_t digits[GROUP + 16], *cursor = digits;
            for (int64_t byte = start / 5; byte * 5 < start + GROUP; byte++, cursor += 5)
                memcpy(cursor, p->digits[p->trits[byte]], 8);
            Tile *tile = p->tiles + row / ROWS * p->width + g;
            int quarter = row % ROWS / QUARTER, place = 4 * (row % QUARTER) + quarter;
            for (int j = 0; j < GROUP / 4; j++) {
                const uint8_t *four = digits + start % 5 + 4 * j;
                tile->codes[j][place] = four[0] | four[1] << 2 | four[2] << 4 | four[3] << 6;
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
    run(runtime, pack_rows, &pack, rows / ROWS);
}

static Group *new_groups(int64_t tokens, int64_t columns) {
    return aligned_alloc(_Alignof(Group), tokens * (columns / GROUP) * sizeof(Group));
}

static void run_linear(const Runtime *runtime, const Linear *linear) {
    run(runtime, runtime->isa->quantize, linear, linear->tokens * (linear->columns / GROUP));
    run(runtime, runtime->isa->multiply, linear, linear->rows / ROWS);
}

int ks_linear(const Runtime *runtime, const float *x, const Tile *tiles, float *out, int64_t tokens, int64_t rows,
              int64_t columns) {
    Linear linear = {.x = x, .tiles = tiles, .out = out, .tokens = tokens, .rows = rows, .columns = columns};
    linear.groups = new_groups(tokens, columns);
    if (!linear.groups) return NO_MEMORY;
    run_linear(runtime, &linear);
    free(linear.groups);
    return 0;
}

static int fits(const Batch *batch) {
    for (int64_t t = 0; t < batch->tokens; t++) {
        int64_t slot = batch->positions[t] - batch->caches[t].prefix_length;
        if (slot < 0 || slot >= batch->caches[t].own_length) return 0;
    }
    return 1;
}

static void run_attention(const Runtime *runtime, const Attention *attention) {
    int64_t items = attention->batch.tokens * attention->kv_heads;
    run(runtime, runtime->isa->store, attention, items);
    run(runtime, runtime->isa->attend, attention, items);
}

int ks_attend(const Runtime *runtime, const float *qkv, const float *q_gain, const float *k_gain, const Batch *batch,
              float *out, int64_t layer, int64_t heads, int64_t kv_heads, float eps) {
    if (!fits(batch)) return OUTSIDE_CACHE;
    run_attention(runtime, &(Attention){qkv, q_gain, k_gain, *batch, out, layer, heads, kv_heads, eps});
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

typedef struct {
    const Model *model;
    const Batch *batch;
    float *x;
    float *projected, *attended; /* what a layer keeps between its stages */
    Group *groups;
} Forward;

static void project(const Runtime *runtime, const Forward *forward, Linear linear) {
    linear.tokens = forward->batch->tokens;
    linear.groups = forward->groups;
    linear.eps = forward->model->eps;
    run_linear(runtime, &linear);
}

static void run_layers(const Runtime *runtime, const Forward *f) {
    const Model *m = f->model;
    int64_t queries = m->heads * GROUP, qkv = queries + 2 * m->kv_heads * GROUP;
    for (int64_t index = 0; index < m->depth; index++) {
        const Layer *layer = m->layers + index;
        Linear to_qkv = {f->x, layer->qkv, f->projected, qkv, m->hidden, .gain = layer->attention_gain};
        Attention attention = {f->projected, layer->q_gain, layer->k_gain, *f->batch, f->attended,
                               index,        m->heads,      m->kv_heads,   m->eps};
        Linear out = {f->attended, layer->out, f->x, m->hidden, queries, .residual = 1};
        Linear gate_up = {f->x, layer->gate_up, f->projected, 2 * m->mlp, m->hidden, .gain = layer->mlp_gain};
        Linear down = {f->projected, layer->down, f->x, m->hidden, m->mlp, .gated = 1, .residual = 1};
        project(runtime, f, to_qkv);
        run_attention(runtime, &attention);
        project(runtime, f, out);
        project(runtime, f, gate_up);
        project(runtime, f, down);
    }
}

static int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

/* Takes x through all layers, in place. The bits are those of the entry points above, called one by one. */
int ks_forward(const Runtime *runtime, const Model *model, const Batch *batch, float *x) {
    if (!fits(batch)) return OUTSIDE_CACHE;
    int64_t tokens = batch->tokens, queries = model->heads * GROUP, qkv = queries + 2 * model->kv_heads * GROUP;
    Forward forward = {model, batch, x};
    forward.projected = aligned_alloc(64, tokens * larger(qkv, 2 * model->mlp) * sizeof(float));
    forward.attended = aligned_alloc(64, tokens * queries * sizeof(float));
    forward.groups = new_groups(tokens, larger(larger(model->hidden, model->mlp), queries));
    int allocated = forward.projected && forward.attended && forward.groups;
    if (allocated) run_layers(runtime, &forward);
    free(forward.projected);
    free(forward.attended);
    free(forward.groups);
    return allocated ? 0 : NO_MEMORY;
}
