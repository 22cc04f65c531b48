/* What the x86 instruction sets have in common, at any vector width. Those that have VNNI define it. */
#include <immintrin.h>

#include "vectors.h"

#if LANES == 16
#define WIDE 4
INLINE Integers widen(const void *values) { return (Integers)_mm512_cvtepi16_epi32(_mm256_loadu_si256(values)); }
INLINE Bytes repeat_table(const void *table) { return (Bytes)_mm512_broadcast_i32x4(_mm_loadu_si128(table)); }
INLINE Bytes look_up(Bytes table, Bytes indices) {
    return (Bytes)_mm512_shuffle_epi8((__m512i)table, (__m512i)indices);
}
#elif LANES == 8
#define WIDE 2
INLINE Integers widen(const void *values) { return (Integers)_mm256_cvtepi16_epi32(_mm_loadu_si128(values)); }
INLINE Bytes repeat_table(const void *table) { return (Bytes)_mm256_broadcastsi128_si256(_mm_loadu_si128(table)); }
INLINE Bytes look_up(Bytes table, Bytes indices) {
    return (Bytes)_mm256_shuffle_epi8((__m256i)table, (__m256i)indices);
}
#else
#define WIDE 2
INLINE Integers widen(const void *values) { return (Integers)_mm_cvtepi16_epi32(_mm_loadl_epi64(values)); }
INLINE Bytes repeat_table(const void *table) { return *(const Bytes *)table; }
INLINE Bytes look_up(Bytes table, Bytes indices) { return (Bytes)_mm_shuffle_epi8((__m128i)table, (__m128i)indices); }
#endif

#define IN_REGISTER(vector) __asm__("" : "+v"(vector))

typedef Integers Sums;

/* In assembly, or GCC copies registers around the intrinsics and runs out of them. */
INLINE Sums add_pairs(Sums sums, Integers a, Integers b) {
#if defined(VNNI) && LANES == 16
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#elif defined(VNNI) /* this encoding has only 16 registers, whatever -march allows */
    __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
#elif LANES > 4
    Integers products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums), "=&v"(products) : "v"(a), "v"(b));
#else
    sums += (Integers)_mm_madd_epi16((__m128i)a, (__m128i)b);
    IN_REGISTER(sums);
#endif
    return sums;
}

INLINE Integers totals(Sums sums) { return sums; }

#include "tasks.h"
