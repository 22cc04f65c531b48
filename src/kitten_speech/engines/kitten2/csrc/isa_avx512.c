/* x86 with AVX-512 VNNI. */
#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f,avx512bw,avx512vnni")))
#define BATCH 4
#define LANES 16
#include "tasks.h"

INLINE Integers widen(const void *values) { return (Integers)_mm512_cvtepi16_epi32(_mm256_loadu_si256(values)); }

/* In assembly because GCC wraps the intrinsic in register copies and a separate broadcast. */
INLINE Integers add_products(Integers sum, __m512i codes, const int8_t *four) {
    __asm__("vpdpbusd %2%{1to16%}, %1, %0" : "+v"(sum) : "v"(codes), "m"(*(const int8_t(*)[4])four));
    return sum;
}

INLINE void dot(const Tile *tile, const Group *groups, int64_t stride, int tokens, int32_t sums[][ROWS]) {
    Integers low[BATCH][2] = {0}, high[BATCH][2] = {0}; /* two of each, to hide the instruction's latency */
#pragma GCC unroll 8
    for (int j = 0; j < GROUP / 16; j++)
#pragma GCC unroll 4
        for (int s = 0; s < 4; s++) {
            __m512i codes = _mm512_srli_epi16(_mm512_loadu_si512(tile->codes[j]), 2 * s) & _mm512_set1_epi8(3);
#pragma GCC unroll 4
            for (int t = 0; t < tokens; t++) {
                low[t][s % 2] = add_products(low[t][s % 2], codes, groups[t * stride].low + 16 * j + 4 * s);
                high[t][s % 2] = add_products(high[t][s % 2], codes, groups[t * stride].high + 16 * j + 4 * s);
            }
        }
#pragma GCC unroll 4
    for (int t = 0; t < tokens; t++) *(Integers *)sums[t] = (high[t][0] + high[t][1]) * 256 + low[t][0] + low[t][1];
}

#define WIDE 4
typedef Integers Sums;

INLINE Sums add_pairs(Sums sums, Integers weights, Integers pair) {
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(pair));
    return sums;
}

INLINE Integers totals(Sums sums) { return sums; }

#include "dense.h"

static int supported(void) { return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni"); }

const Isa isa_avx512 = {"avx512", supported, TASKS};
#endif
