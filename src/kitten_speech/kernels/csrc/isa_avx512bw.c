/* x86 with AVX-512 but without VNNI: Intel's Skylake servers. */
#ifdef __x86_64__
#define TARGET __attribute__((target("avx512f,avx512bw")))
#define LANES 16
#include "x86.h"

static int supported(void) { return __builtin_cpu_supports("avx512bw"); }

const Isa isa_avx512bw = {"avx512bw", supported, TASKS};
#endif
