/* x86 with AVX2. */
#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx2")))
#define BATCH 2
#define LANES 8
#include "tasks.h"

INLINE Integers widen(const void *values) { return (Integers)_mm256_cvtepi16_epi32(_mm_loadu_si128(values)); }

INLINE __m256i add_products(__m256i sum, __m256i codes, const int8_t *four) {
    sum = _mm256_add_epi16(sum, _mm256_maddubs_epi16(codes, _mm256_broadcastd_epi32(_mm_loadu_si32(four))));
    __asm__("" : "+x"(sum)); /* or GCC reorders the additions and runs out of registers */
    return sum;
}

INLINE void dot(const Tile *tile, const Group *groups, int64_t stride, int tokens, int32_t sums[][ROWS]) {
    /* A 16-bit lane sums 64 products of at most 2 * 128, so it cannot overflow. */
    __m256i low[BATCH][2] = {0}, high[BATCH][2] = {0};
    for (int j = 0; j < GROUP / 16; j++)
#pragma GCC unroll 4
        for (int s = 0; s < 4; s++)
            for (int half = 0; half < 2; half++) {
                __m256i packed = _mm256_loadu_si256((const void *)tile->codes[j][8 * half]);
                __m256i codes = _mm256_srli_epi16(packed, 2 * s) & _mm256_set1_epi8(3);
                for (int t = 0; t < tokens; t++) {
                    low[t][half] = add_products(low[t][half], codes, groups[t * stride].low + 16 * j + 4 * s);
                    high[t][half] = add_products(high[t][half], codes, groups[t * stride].high + 16 * j + 4 * s);
                }
            }
    for (int t = 0; t < tokens; t++)
        for (int half = 0; half < 2; half++)
            ((Integers *)sums[t])[half] = (Integers)_mm256_madd_epi16(high[t][half], _mm256_set1_epi16(256)) +
                                          (Integers)_mm256_madd_epi16(low[t][half], _mm256_set1_epi16(1));
}

#define WIDE 2
typedef Integers Sums;

INLINE Sums add_pairs(Sums sums, Integers weights, Integers pair) {
    Integers products; /* in assembly, or GCC reorders the additions and runs out of registers */
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sums), "=&x"(products) : "x"(weights), "x"(pair));
    return sums;
}

INLINE Integers totals(Sums sums) { return sums; }

#include "dense.h"

static int supported(void) { return __builtin_cpu_supports("avx2"); }

const Isa isa_avx2 = {"avx2", supported, TASKS};
#endif
