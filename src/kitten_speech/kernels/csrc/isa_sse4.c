/* x86 without AVX2: Atoms and Celerons, and virtual machines that hide their host's instructions. */
#ifdef __x86_64__
#define TARGET __attribute__((target("sse4.1")))
#define LANES 4
#include "x86.h"

static int supported(void) { return __builtin_cpu_supports("sse4.1"); }

const Isa isa_sse4 = {"sse4", supported, TASKS};
#endif
