/* x86 with AVX2. */
#ifdef __x86_64__
#define TARGET __attribute__((target("avx2")))
#define LANES 8
#include "x86.h"

static int supported(void) { return __builtin_cpu_supports("avx2"); }

const Isa isa_avx2 = {"avx2", supported, TASKS};
#endif
