/* Arm with the matrix multiplication of bytes, which the GB10 has. */
#undef _FORTIFY_SOURCE /* with -mcpu, GCC cannot inline the checked memcpy into another target */
#include "kernel.h"

#if defined(__aarch64__) && defined(__linux__) && (__GNUC__ >= 10 || __clang_major__ >= 16)
#include <sys/auxv.h>

#define TARGET __attribute__((target("arch=armv8.2-a+i8mm")))
#define I8MM
#include "arm.h"

static int supported(void) { return getauxval(AT_HWCAP2) >> 13 & 1; } /* HWCAP2_I8MM, which old headers lack */

const Isa isa_i8mm = {"i8mm", supported, TASKS};
#else
const Isa isa_i8mm = {0};
#endif
