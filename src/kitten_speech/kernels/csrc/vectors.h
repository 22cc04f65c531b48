/* The vector types and small functions that all tasks use. An isa_*.c includes this first, having defined:
 *   TARGET  the attribute that enables its instructions
 *   LANES   floats in a vector register */
#include <math.h>
#include <string.h>

#include "kernel.h"

#ifdef __clang__ /* given a count, it unrolls before inlining has told it the loop's length, and leaves a loop */
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif
#define VECTORIZE _Pragma("GCC unroll 1") /* a short loop, which GCC would unroll instead */
#define INLINE static inline __attribute__((always_inline)) TARGET
#define APART static __attribute__((noinline)) TARGET /* for a loop that needs all the registers, or is long */
#define VECTOR_OF(type, name) typedef type name __attribute__((vector_size(4 * LANES), aligned(1), may_alias))

VECTOR_OF(float, Vector);
VECTOR_OF(int32_t, Integers);
VECTOR_OF(uint32_t, Bits);
VECTOR_OF(int16_t, Shorts);
VECTOR_OF(uint16_t, Words);
VECTOR_OF(uint8_t, Bytes);

enum {
    SUMS = 16,    /* partial sums of a float sum, whatever the vector width */
    AHEAD = 4096, /* bytes to prefetch */
    STREAMS = 4,  /* places in memory that one core reads side by side */
    NORM = 32700, /* the length of a vector of int16. Two such have a dot product that fits, by Cauchy-Schwarz */
};

/* Each instruction set defines this: LANES 16-bit integers, sign-extended. */
INLINE Integers widen(const void *values);

INLINE Vector load(const float *values) { return *(const Vector *)values; }

INLINE Vector to_floats(Integers values) { return __builtin_convertvector(values, Vector); }

INLINE Vector bfloat16(const uint16_t *values) { return (Vector)((Bits)widen(values) << 16); }

/* The first and the second int16 of each lane. */
INLINE Integers low_shorts(Shorts values) { return (Integers)((Bits)values << 16) >> 16; }

INLINE Integers high_shorts(Shorts values) { return (Integers)values >> 16; }

INLINE int32_t add_lanes(Integers values) {
    typedef int32_t Four __attribute__((vector_size(16)));
    Four sum = {0};
    UNROLL for (int at = 0; at < LANES; at += 4) sum +=
        (Four){values[at], values[at + 1], values[at + 2], values[at + 3]};
    sum += (Four){sum[2], sum[3], sum[0], sum[1]};
    sum += (Four){sum[1], sum[0], sum[3], sum[2]};
    return sum[0];
}

/* Starts to load these bytes into the cache. They need not exist. */
INLINE void fetch(const void *start, int bytes) {
    UNROLL for (int i = 0; i < bytes; i += 64) __builtin_prefetch((const char *)start + i);
}

/* The same, for data that can wait in the second-level cache. */
INLINE void fetch_far(const void *start, int bytes) {
    UNROLL for (int i = 0; i < bytes; i += 64) __builtin_prefetch((const char *)start + i, 0, 2);
}

/* For data that is read in order. */
INLINE void fetch_ahead(const void *start, int bytes) { fetch((const char *)start + AHEAD, bytes); }

/* Adding this pushes the fraction out of a float, and leaves the nearest integer in its low bits. */
#define ROUNDER 12582912.0f /* 1.5 * 2^23 */

/* Unlike rintf, this vectorizes everywhere. */
INLINE float nearest(float x) { return (x + ROUNDER) - ROUNDER; }

/* For x under 2^22. */
INLINE int32_t nearest_integer(float x) {
    float shifted = x + ROUNDER;
    int32_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    return bits - 0x4b400000;
}

/* libm's expf differs between platforms. This one is within 2 ulp. */
INLINE float exponential(float x) {
    x = x < -87.0f ? -87.0f : x;
    x = x > 87.0f ? 87.0f : x;
    float n = nearest(x * 1.44269504f), r = x - n * 0.693359375f + n * 2.12194440e-4f, power;
    int32_t bits = ((int32_t)n + 127) << 23;
    memcpy(&power, &bits, 4);
    float tail = 1 / 24.0f + r * (1 / 120.0f + r * (1 / 720.0f + r * (1 / 5040.0f)));
    return (1 + r * (1 + r * (1 / 2.0f + r * (1 / 6.0f + r * tail)))) * power;
}

INLINE float silu(float x) { return x / (1 + exponential(-x)); }

/* Adds SUMS partial sums, in the same order for every vector width. */
INLINE float total(const Vector *partial) {
    typedef float Four __attribute__((vector_size(16)));
    Four quarters[4];
    memcpy(quarters, partial, sizeof quarters);
    Four sum = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* Here and below, `count` is a multiple of SUMS. */
INLINE float sum_of(const float *x, int64_t count) {
    Vector partial[SUMS / LANES] = {0};
    for (int64_t at = 0; at < count; at += SUMS)
        UNROLL for (int v = 0; v < SUMS / LANES; v++) partial[v] += load(x + at + v * LANES);
    return total(partial);
}

INLINE float sum_of_squares(const float *x, int64_t count) {
    Vector partial[SUMS / LANES] = {0};
    for (int64_t at = 0; at < count; at += SUMS)
        UNROLL for (int v = 0; v < SUMS / LANES; v++) partial[v] += load(x + at + v * LANES) * load(x + at + v * LANES);
    return total(partial);
}

INLINE float largest_of(const float *x, int64_t count) {
    float tops[SUMS];
    memcpy(tops, x, sizeof tops);
    for (int64_t at = SUMS; at < count; at += SUMS) {
        VECTORIZE for (int i = 0; i < SUMS; i++) tops[i] = x[at + i] > tops[i] ? x[at + i] : tops[i];
    }
    float top = tops[0];
    for (int i = 1; i < SUMS; i++) top = tops[i] > top ? tops[i] : top;
    return top;
}

INLINE float norm_of(float squares) { return squares < 1e-30f ? 1e-15f : sqrtf(squares); } /* a NaN passes */

/* Rounds x to a vector of int16 whose length is NORM. Returns its scale, which an infinity or a NaN passes into. */
INLINE float to_int16(const float *restrict x, int16_t *restrict out, int count) {
    float norm = norm_of(sum_of_squares(x, count)), factor = NORM / norm;
    for (int i = 0; i < count; i++) out[i] = (int16_t)nearest_integer(x[i] * factor);
    return norm * (1.0f / NORM);
}
