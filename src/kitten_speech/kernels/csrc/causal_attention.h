/* The language model's attention, over a cache of 16-bit keys and values. */

enum { KEYS, VALUES };
enum {
    STRETCH = 32,     /* positions that are weighed at once, while the next as many are fetched */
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

/* One query's softmax so far: its largest score, and its sums of weights and of weighted values relative to that. */
typedef struct {
    _Alignas(64) float values[GROUP];
    float top, mass;
} Weighted;

/* e^x for x <= 0. Its floor keeps the weighted values clear of denormals, which are slow. */
INLINE float weight_of(float x) { return exponential(x < -40.0f ? -40.0f : x); }

/* Turns a stretch's scores into weights, and brings the sums so far to the same footing. */
INLINE void to_weights(float scores[STRETCH], Weighted *sums) {
    float top = largest_of(scores, STRETCH);
    if (top > sums->top) {
        float correction = weight_of(sums->top - top);
        for (int i = 0; i < GROUP; i++) sums->values[i] *= correction;
        sums->mass *= correction;
        sums->top = top;
    }
    for (int p = 0; p < STRETCH; p++) scores[p] = weight_of(scores[p] - sums->top);
    sums->mass += sum_of(scores, STRETCH);
}

INLINE void add_weighted(const Slot *values[], int64_t length, const float weights[][STRETCH], int count,
                         Weighted *sums) {
    for (int at = 0; at < GROUP; at += VALUE_VECTORS * LANES) {
        Vector running[SHARERS][VALUE_VECTORS];
        UNROLL for (int q = 0; q < count; q++) UNROLL for (int v = 0; v < VALUE_VECTORS; v++) {
            running[q][v] = load(sums[q].values + at + v * LANES);
        }
        for (int64_t p = 0; p < length; p++) {
            fetch_far(values[p][STRETCH].values + at, VALUE_VECTORS * LANES * sizeof(int16_t));
            UNROLL for (int v = 0; v < VALUE_VECTORS; v++) {
                Vector part = to_floats(widen(values[p]->values + at + v * LANES));
                UNROLL for (int q = 0; q < count; q++) running[q][v] += part * weights[q][p];
            }
        }
        UNROLL for (int q = 0; q < count; q++) UNROLL for (int v = 0; v < VALUE_VECTORS; v++) {
            *(Vector *)(sums[q].values + at + v * LANES) = running[q][v];
        }
    }
}

/* `count` queries of one token, from head `index` on, which share these keys and values. */
INLINE void attend_heads(const Attention *a, int64_t token, int64_t index, int count, Slots keys, Slots values) {
    Slot queries[SHARERS];
    Weighted sums[SHARERS];
    for (int q = 0; q < count; q++) {
        to_rotated_slot(a, token, index + q, a->q_gain, queries + q);
        queries[q].scale /= sqrtf(GROUP);
        sums[q] = (Weighted){.top = -INFINITY};
    }
    for (int64_t start = 0, end = a->batch.positions[token] + 1; start < end; start += STRETCH) {
        int64_t length = smaller(end - start, STRETCH);
        float weights[SHARERS][STRETCH];
        const Slot *stretch[STRETCH];
        for (int64_t p = 0; p < length; p++) {
            const Slot *key = slot_at(keys, start + p);
            fetch_far(key + STRETCH, sizeof *key);
            UNROLL for (int q = 0; q < count; q++) weights[q][p] = dot(queries + q, key);
        }
        for (int q = 0; q < count; q++) {
            for (int64_t p = length; p < STRETCH; p++) weights[q][p] = -INFINITY;
            to_weights(weights[q], sums + q);
        }
        for (int64_t p = 0; p < length; p++) {
            stretch[p] = slot_at(values, start + p);
            UNROLL for (int q = 0; q < count; q++) weights[q][p] *= stretch[p]->scale;
        }
        add_weighted(stretch, length, weights, count, sums);
    }
    for (int q = 0; q < count; q++)
        for (int i = 0; i < GROUP; i++)
            a->out[(token * a->heads + index + q) * GROUP + i] = sums[q].values[i] / sums[q].mass;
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
