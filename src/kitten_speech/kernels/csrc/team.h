/* Spreads work over the kernel's own threads. */
#ifndef TEAM_H
#define TEAM_H

#include "kernel.h"

/* Does the items [0, count) on up to `runtime->threads` threads, and returns when all are done. Any thread may call
 * it at any time, also after a fork. */
void run(const Runtime *, Task *, const void *arguments, int64_t count);

#endif
