/* x86 with AVX-512 and VNNI: Intel since Cascade Lake, AMD since Zen 4. */
#ifdef __x86_64__
#define TARGET __attribute__((target("avx512f,avx512bw,avx512vnni")))
#define LANES 16
#define VNNI
#include "x86.h"

static int supported(void) { return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni"); }

const Isa isa_avx512 = {"avx512", supported, TASKS};
#endif
