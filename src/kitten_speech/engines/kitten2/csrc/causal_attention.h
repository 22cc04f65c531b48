/* The language model's attention, over a cache of 16-bit keys and values. */

enum { KEYS, VALUES };
enum {
    SHARERS = 2,      /* queries that take a key or value from one read */
    VALUE_VECTORS = 4 /* of a value that are summed at once, for each of those */
};

/* A token's heads lie in one row: queries, then keys, then values. */
INLINE const float *head_of(const Attention *a, int64_t token, int64_t index) {
    return a->qkv + (token * (a->heads + 2 * a->kv_heads) + index) * GROUP;
}

/* A query or key, normed and rotated to its position. */
INLINE void to_rotated_slot(const Attention *a, int64_t token, int64_t index, const float *gain, Slot *slot) {
    enum { HALF = GROUP / 2 };
    const float *raw = head_of(a, token, index), *cos = a->batch.cos + token * HALF, *sin = a->batch.sin + token * HALF;
    float x[GROUP], rotated[GROUP];
    apply_gain(raw, inverse_rms(raw, GROUP, a->eps), gain, x, GROUP);
    for (int i = 0; i < HALF; i++) {
        rotated[i] = x[i] * cos[i] - x[i + HALF] * sin[i];
        rotated[i + HALF] = x[i + HALF] * cos[i] + x[i] * sin[i];
    }
    slot->scale = to_int16(rotated, slot->values, GROUP);
}

/* The keys or the values of one KV head in this layer, for one token's sequence. */
typedef struct {
    const Slot *prefix;
    int64_t prefix_length;
    Slot *own;
} Slots;

INLINE Slots slots_of(const Attention *a, int64_t token, int part, int64_t kv_head) {
    const Cache *cache = a->batch.caches + token;
    int64_t index = (2 * a->layer + part) * a->kv_heads + kv_head;
    return (Slots){cache->prefix + index * cache->prefix_length, cache->prefix_length,
                   cache->own + index * cache->own_length};
}

INLINE const Slot *slot_at(Slots slots, int64_t position) {
    return position < slots.prefix_length ? slots.prefix + position : slots.own + (position - slots.prefix_length);
}

/* An item is a KV head and a token. */
static TARGET void store(const void *arguments, int64_t first, int64_t last) {
    const Attention *a = arguments;
    for (int64_t item = first; item < last; item++) {
        int64_t h = item / a->batch.tokens, t = item % a->batch.tokens;
        int64_t slot = a->batch.positions[t] - a->batch.caches[t].prefix_length;
        Slot *key = slots_of(a, t, KEYS, h).own + slot, *value = slots_of(a, t, VALUES, h).own + slot;
        to_rotated_slot(a, t, a->heads + h, a->k_gain, key);
        value->scale = to_int16(head_of(a, t, a->heads + a->kv_heads + h), value->values, GROUP);
    }
}

INLINE float dot(const Slot *query, const Slot *key) {
    Sums sums = {0};
    UNROLL for (int at = 0; at < GROUP; at += 2 * LANES) {
        sums = add_pairs(sums, *(const Integers *)(query->values + at), *(const Integers *)(key->values + at));
    }
    return (float)add_lanes(totals(sums)) * query->scale * key->scale;
}

/* Turns scores into unnormalized weights, and returns their sum. `scores` has room for `padded` of them. */
INLINE float exponentiate(float *scores, int64_t length, int64_t padded) {
    for (int64_t p = length; p < padded; p++) scores[p] = -INFINITY;
    float top = largest_of(scores, padded);
    for (int64_t p = 0; p < padded; p++) scores[p] = exponential(scores[p] - top);
    return sum_of(scores, padded);
}

/* `count` queries of one token, from head `index` on, which share these keys and values. */
INLINE void attend_heads(const Attention *a, int64_t token, int64_t index, int count, Slots keys, Slots values) {
    int64_t length = a->batch.positions[token] + 1, padded = (length + SUMS - 1) / SUMS * SUMS;
    Slot queries[SHARERS];
    float weights[SHARERS][padded], masses[SHARERS];
    for (int q = 0; q < count; q++) {
        to_rotated_slot(a, token, index + q, a->q_gain, queries + q);
        queries[q].scale /= sqrtf(GROUP);
    }
    for (int64_t p = 0; p < length; p++) {
        const Slot *key = slot_at(keys, p);
        fetch_ahead(key, sizeof *key);
        fetch(slot_at(values, p), sizeof *key);
        UNROLL for (int q = 0; q < count; q++) weights[q][p] = dot(queries + q, key);
    }
    for (int q = 0; q < count; q++) masses[q] = exponentiate(weights[q], length, padded);
    for (int64_t p = 0; p < length; p++) {
        UNROLL for (int q = 0; q < count; q++) weights[q][p] *= slot_at(values, p)->scale;
    }
    for (int at = 0; at < GROUP; at += VALUE_VECTORS * LANES) {
        Vector sums[SHARERS][VALUE_VECTORS] = {0};
        for (int64_t p = 0; p < length; p++) {
            const int16_t *value = slot_at(values, p)->values + at;
            UNROLL for (int v = 0; v < VALUE_VECTORS; v++) {
                Vector part = to_floats(widen(value + v * LANES));
                UNROLL for (int q = 0; q < count; q++) sums[q][v] += part * weights[q][p];
            }
        }
        UNROLL for (int q = 0; q < count; q++) {
            Vector *out = (Vector *)(a->out + (token * a->heads + index + q) * GROUP + at);
            UNROLL for (int v = 0; v < VALUE_VECTORS; v++) out[v] = sums[q][v] / masses[q];
        }
    }
}

/* An item is a KV head and a token. One head's tokens follow each other, so a shared prefix stays in the cache. */
static TARGET void attend(const void *arguments, int64_t first, int64_t last) {
    const Attention *a = arguments;
    int64_t sharing = a->heads / a->kv_heads;
    for (int64_t item = first; item < last; item++) {
        int64_t h = item / a->batch.tokens, token = item % a->batch.tokens;
        int64_t index = h * sharing, end = index + sharing;
        Slots keys = slots_of(a, token, KEYS, h), values = slots_of(a, token, VALUES, h);
        for (; index + SHARERS <= end; index += SHARERS) attend_heads(a, token, index, SHARERS, keys, values);
        for (; index < end; index++) attend_heads(a, token, index, 1, keys, values);
    }
}
