/* Spreads work over the threads of the OpenMP runtime that torch loaded, so that both use one pool. */
#ifndef TEAM_H
#define TEAM_H

#include <stdatomic.h>

#include "kernel.h"

/* Each member has its own range of a stage's items. This counts those that have been taken from it. */
typedef struct {
    _Alignas(64) _Atomic int64_t mark; /* the items of the earlier stages, plus those taken in this one */
} Progress;

/* One thread's view of its team's work. */
typedef struct {
    const Runtime *runtime;
    Progress *progress; /* for each member. NULL for a thread that works alone */
    int64_t number;
    int64_t earlier; /* the items of the stages that are over */
} Member;

/* Wakes the threads once. Each runs `stages`, which must make the same calls of `share` in all of them. */
void run_team(const Runtime *, void (*stages)(Member *, const void *), const void *arguments);
/* Takes part in a stage of `count` items, and returns when all of them are done. */
void share(Member *, Task *, const void *arguments, int64_t count);
/* A team for one stage. */
void run(const Runtime *, Task *, const void *arguments, int64_t count);

static inline int64_t parts(int64_t count, int64_t size) { return (count + size - 1) / size; }

#endif
