/* Any 64-bit Arm. */
#ifdef __aarch64__
#define TARGET
#include "arm.h"

static int supported(void) { return 1; }

const Isa isa_neon = {"neon", supported, TASKS};
#endif
