/* x86 with VNNI but without AVX-512: Intel's desktops and laptops since Alder Lake. */
#include "kernel.h"

#if defined(__x86_64__) && (__GNUC__ >= 12 || __clang_major__ >= 13) /* older ones come with older assemblers */
#include <cpuid.h>

#define TARGET __attribute__((target("avx2")))
#define LANES 8
#define VNNI
#include "x86.h"

static int supported(void) {
    unsigned eax, ebx, ecx, edx;
    return __builtin_cpu_supports("avx2") && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
}

const Isa isa_avxvnni = {"avxvnni", supported, TASKS};
#else
const Isa isa_avxvnni = {0};
#endif
