/* The language model's arithmetic. Each isa_*.c compiles it once, after defining:
 *   TARGET  the attribute that enables its instructions
 *   BATCH   how many tokens its `dot` takes at once
 *   LANES   floats per vector register
 * and then defines `dot` and `widen`, which are declared here. */
#include <math.h>
#include <string.h>

#include "kernel.h"

#define UNROLL _Pragma("GCC unroll 8")
#define INLINE static inline __attribute__((always_inline)) TARGET

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t Integers __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

/* sums[t][row] = the sum over the tile's inputs of code * (256 * high + low), for groups[t * stride]. */
INLINE void dot(const Tile *tile, const Group *groups, int64_t stride, int tokens, int32_t sums[][ROWS]);
/* LANES 16-bit integers, sign-extended. */
INLINE Integers widen(const void *values);

enum {
    LIMIT = 127 * 256, /* the largest activation: its high byte still fits after the low one is rounded off */
    SUMS = 16,         /* partial sums of a dot product, whatever the vector width */
    AHEAD = 4096,      /* bytes to prefetch */
};

INLINE Vector bfloat16(const uint16_t *values) { return (Vector)(widen(values) * 65536); }

INLINE Vector int16(const int16_t *values) { return __builtin_convertvector(widen(values), Vector); }

INLINE Vector load(const float *values) { return *(const Vector *)values; }

INLINE void prefetch(const void *start, int bytes) {
    for (int i = 0; i < bytes; i += 64) __builtin_prefetch((const char *)start + AHEAD + i);
}

/* Adding 1.5 * 2^23 pushes the fraction out of a float. Unlike rintf, this vectorizes everywhere. */
INLINE float nearest(float x) { return (x + 12582912.0f) - 12582912.0f; }

/* libm's expf differs between platforms. This one is within 2 ulp. */
INLINE float exponential(float x) {
    x = x < -87.0f ? -87.0f : x > 87.0f ? 87.0f : x;
    float n = nearest(x * 1.44269504f), r = x - n * 0.693359375f + n * 2.12194440e-4f, power;
    int32_t bits = ((int32_t)n + 127) << 23;
    memcpy(&power, &bits, 4);
    float tail = 1 / 24.0f + r * (1 / 120.0f + r * (1 / 720.0f + r * (1 / 5040.0f)));
    return (1 + r * (1 + r * (1 / 2.0f + r * (1 / 6.0f + r * tail)))) * power;
}

INLINE float total(const Vector *partial) {
    typedef float Four __attribute__((vector_size(16)));
    Four quarters[4];
    memcpy(quarters, partial, sizeof quarters);
    Four sum = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* The dot product of `width` floats with as many values that `read` turns into floats. */
#define INNER(floats, read, values, width)                                                       \
    ({                                                                                           \
        Vector partial[SUMS / LANES] = {0};                                                      \
        for (int64_t at = 0; at < (width); at += SUMS)                                           \
            for (int v = 0; v < SUMS / LANES; v++)                                               \
                partial[v] += load((floats) + at + v * LANES) * read((values) + at + v * LANES); \
        total(partial);                                                                          \
    })

/* GROUP floats as integers up to LIMIT. Returns their scale, which an infinity or a NaN passes into. */
INLINE float to_int16(const float *x, int16_t *out) {
    int32_t top = 0, bits;
    for (int i = 0; i < GROUP; i++) {
        memcpy(&bits, x + i, 4);
        top = (bits & INT32_MAX) > top ? bits & INT32_MAX : top;
    }
    float largest;
    memcpy(&largest, &top, 4);
    if (largest > 1e-30f && largest < INFINITY)
        for (int i = 0; i < GROUP; i++) out[i] = (int16_t)nearest(x[i] * (LIMIT / largest));
    else
        memset(out, 0, GROUP * sizeof *out);
    return largest / LIMIT;
}

static TARGET void quantize(const void *arguments, int64_t first, int64_t last) {
    const Linear *a = arguments;
    for (int64_t g = first * a->width; g < last * a->width; g++) {
        Group *group = a->groups + g;
        int16_t values[GROUP];
        int32_t sum = 0;
        group->scale = to_int16(a->x + g * GROUP, values);
        for (int i = 0; i < GROUP; i++) {
            group->low[i] = (int8_t)values[i];
            group->high[i] = (int8_t)((values[i] + 128) >> 8);
            sum += values[i];
        }
        group->sum = sum;
    }
}

/* ROWS outputs for `tokens` tokens, from `token` on. */
INLINE void multiply_strip(const Linear *a, int64_t strip, int64_t token, int tokens) {
    const Tile *tile = a->tiles + strip * a->width;
    const Group *group = a->groups + token * a->width;
    Vector out[BATCH][ROWS / LANES] = {0};
    for (int64_t g = 0; g < a->width; g++, tile++, group++) {
        int32_t sums[BATCH][ROWS];
        if (token == 0) prefetch(tile, sizeof *tile);
        dot(tile, group, a->width, tokens, sums);
        for (int t = 0; t < tokens; t++)
            for (int v = 0; v < ROWS / LANES; v++) {
                Integers exact = *(Integers *)(sums[t] + v * LANES) - group[t * a->width].sum;
                Vector scale = bfloat16(tile->scales + v * LANES) * group[t * a->width].scale;
                out[t][v] += __builtin_convertvector(exact, Vector) * scale;
            }
    }
    for (int t = 0; t < tokens; t++) memcpy(a->out + (token + t) * a->rows + strip * ROWS, out[t], sizeof out[t]);
}

static TARGET void multiply(const void *arguments, int64_t first, int64_t last) {
    const Linear *a = arguments;
    for (int64_t strip = first; strip < last; strip++) {
        int64_t token = 0;
        for (; token + BATCH <= a->tokens; token += BATCH) multiply_strip(a, strip, token, BATCH);
        for (; token < a->tokens; token++) multiply_strip(a, strip, token, 1);
    }
}

INLINE void rms_norm(const float *x, const float *gain, float *out, int64_t width, float eps) {
    float scale = 1 / sqrtf(INNER(x, load, x, width) / width + eps);
    for (int64_t i = 0; i < width; i++) out[i] = x[i] * scale * gain[i];
}

static TARGET void norm(const void *arguments, int64_t first, int64_t last) {
    const Rows *a = arguments;
    for (int64_t t = first; t < last; t++)
        rms_norm(a->x + t * a->width, a->weights, a->out + t * a->width, a->width, a->eps);
}

static TARGET void swiglu(const void *arguments, int64_t first, int64_t last) {
    const Rows *a = arguments;
    for (int64_t t = first; t < last; t++) {
        const float *gate = a->x + 2 * t * a->width, *up = gate + a->width;
        for (int64_t i = 0; i < a->width; i++) a->out[t * a->width + i] = gate[i] / (1 + exponential(-gate[i])) * up[i];
    }
}

static TARGET void head(const void *arguments, int64_t first, int64_t last) {
    const Head *a = arguments;
    for (int64_t row = first; row < last; row++)
        for (int64_t t = 0; t < a->tokens; t++)
            a->out[t * a->rows + row] = INNER(a->x + t * a->width, bfloat16, a->weights + row * a->width, a->width);
}

/* A token's heads lie in one row: queries, then keys, then values. */
INLINE const float *head_of(const Attention *a, int64_t token, int64_t index) {
    return a->qkv + (token * (a->heads + 2 * a->kv_heads) + index) * GROUP;
}

INLINE void norm_and_rotate(const Attention *a, int64_t token, int64_t index, const float *gain, float *out) {
    enum { HALF = GROUP / 2 };
    const float *cos = a->cos + token * HALF, *sin = a->sin + token * HALF;
    float x[GROUP];
    rms_norm(head_of(a, token, index), gain, x, GROUP, a->eps);
    for (int i = 0; i < HALF; i++) {
        out[i] = x[i] * cos[i] - x[i + HALF] * sin[i];
        out[i + HALF] = x[i + HALF] * cos[i] + x[i] * sin[i];
    }
}

enum { KEYS, VALUES };

/* The keys or the values of one KV head in this layer, for one token's sequence. */
typedef struct {
    const Slot *prefix;
    int64_t prefix_length;
    Slot *own;
} Slots;

INLINE Slots slots_of(const Attention *a, int64_t token, int part, int64_t kv_head) {
    const Cache *cache = a->caches + token;
    int64_t index = (2 * a->layer + part) * a->kv_heads + kv_head;
    return (Slots){cache->prefix + index * cache->prefix_length, cache->prefix_length,
                   cache->own + index * cache->own_length};
}

INLINE const Slot *slot_at(Slots slots, int64_t position) {
    return position < slots.prefix_length ? slots.prefix + position : slots.own + (position - slots.prefix_length);
}

static TARGET void store(const void *arguments, int64_t first, int64_t last) {
    const Attention *a = arguments;
    for (int64_t t = first; t < last; t++)
        for (int64_t h = 0; h < a->kv_heads; h++) {
            int64_t slot = a->positions[t] - a->caches[t].prefix_length;
            Slot *key = slots_of(a, t, KEYS, h).own + slot, *value = slots_of(a, t, VALUES, h).own + slot;
            float rotated[GROUP];
            norm_and_rotate(a, t, a->heads + h, a->k_gain, rotated);
            key->scale = to_int16(rotated, key->values);
            value->scale = to_int16(head_of(a, t, a->heads + a->kv_heads + h), value->values);
        }
}

INLINE void attend_head(const Attention *a, int64_t token, int64_t index, Slots keys, Slots values) {
    int64_t length = a->positions[token] + 1;
    float query[GROUP], weights[length], top = -INFINITY, sum = 0;
    norm_and_rotate(a, token, index, a->q_gain, query);
    for (int64_t p = 0; p < length; p++) {
        const Slot *key = slot_at(keys, p);
        prefetch(key, sizeof *key);
        weights[p] = INNER(query, int16, key->values, GROUP) * key->scale * (1 / sqrtf(GROUP));
        top = weights[p] > top ? weights[p] : top;
    }
    for (int64_t p = 0; p < length; p++) weights[p] = exponential(weights[p] - top);
    Vector out[GROUP / LANES] = {0};
    for (int64_t p = 0; p < length; p++) {
        const Slot *value = slot_at(values, p);
        prefetch(value, sizeof *value);
        sum += weights[p];
        for (int v = 0; v < GROUP / LANES; v++)
            out[v] += int16(value->values + v * LANES) * (weights[p] * value->scale);
    }
    for (int v = 0; v < GROUP / LANES; v++) ((Vector *)(a->out + (token * a->heads + index) * GROUP))[v] = out[v] / sum;
}

/* An item is a token and a KV head, so that the queries which share the head find it in the same core's cache. */
static TARGET void attend(const void *arguments, int64_t first, int64_t last) {
    const Attention *a = arguments;
    int64_t sharing = a->heads / a->kv_heads;
    for (int64_t item = first; item < last; item++) {
        int64_t token = item / a->kv_heads, h = item % a->kv_heads;
        for (int64_t index = h * sharing; index < (h + 1) * sharing; index++)
            attend_head(a, token, index, slots_of(a, token, KEYS, h), slots_of(a, token, VALUES, h));
    }
}
