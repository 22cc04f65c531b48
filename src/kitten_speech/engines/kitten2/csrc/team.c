#include "team.h"

typedef struct {
    const Runtime *runtime;
    void (*stages)(Member *, const void *);
    const void *arguments;
    _Atomic int64_t claimed;
} Team;

static void join(void *pointer) {
    Team *team = pointer;
    Member member = {team->runtime, &team->claimed, 0, 0};
    team->stages(&member, team->arguments);
}

void run_team(const Runtime *runtime, void (*stages)(Member *, const void *), const void *arguments) {
    if (runtime->parallel && runtime->threads > 1) {
        Team team = {runtime, stages, arguments, 0};
        runtime->parallel(join, &team, (unsigned)runtime->threads, 0);
    } else {
        stages(&(Member){.runtime = runtime, .alone = 1}, arguments);
    }
}

/* Shares shrink towards the end, so a slow core (a GB10 has two kinds) holds nobody up for long. */
void share(Member *member, Task *task, const void *arguments, int64_t count) {
    if (member->alone) {
        task(arguments, 0, count);
        return;
    }
    int64_t end = member->earlier + count, first = atomic_load(member->claimed);
    while (first < end) {
        int64_t last = first + parts(end - first, 2 * member->runtime->threads);
        if (atomic_compare_exchange_weak(member->claimed, &first, last)) {
            task(arguments, first - member->earlier, last - member->earlier);
            first = atomic_load(member->claimed);
        }
    }
    member->earlier = end;
    member->runtime->barrier(); /* OpenMP's own, which sleeps instead of spinning when it is told to */
}

typedef struct {
    Task *task;
    const void *arguments;
    int64_t count;
} Stage;

static void only_stage(Member *member, const void *pointer) {
    const Stage *stage = pointer;
    share(member, stage->task, stage->arguments, stage->count);
}

void run(const Runtime *runtime, Task *task, const void *arguments, int64_t count) {
    if (count > 1)
        run_team(runtime, only_stage, &(Stage){task, arguments, count});
    else
        task(arguments, 0, count);
}
