#include "team.h"

typedef struct {
    const Runtime *runtime;
    void (*stages)(Member *, const void *);
    const void *arguments;
    Progress *progress;
    _Atomic int64_t joined;
} Team;

static void join(void *pointer) {
    Team *team = pointer;
    Member member = {team->runtime, team->progress, atomic_fetch_add(&team->joined, 1), 0};
    team->stages(&member, team->arguments);
}

void run_team(const Runtime *runtime, void (*stages)(Member *, const void *), const void *arguments) {
    if (!runtime->parallel || runtime->threads == 1) {
        stages(&(Member){.runtime = runtime}, arguments);
        return;
    }
    Progress progress[runtime->threads];
    for (int64_t number = 0; number < runtime->threads; number++) atomic_init(&progress[number].mark, 0);
    runtime->parallel(join, &(Team){runtime, stages, arguments, progress, 0}, (unsigned)runtime->threads, 0);
}

/* Takes what is left of one member's range, a quarter at a time. */
static void work_through(const Member *member, int64_t owner, Task *task, const void *arguments, int64_t count) {
    int64_t threads = member->runtime->threads, start = count * owner / threads, end = count * (owner + 1) / threads;
    _Atomic int64_t *mark = &member->progress[owner].mark;
    for (int64_t seen = atomic_load(mark);; seen = atomic_load(mark)) {
        int64_t first = seen > member->earlier ? start + seen - member->earlier : start;
        if (first == end) return;
        int64_t last = first + parts(end - first, 4);
        if (atomic_compare_exchange_weak(mark, &seen, member->earlier + last - start)) task(arguments, first, last);
    }
}

/* A member starts with its own range, so that it reads memory in order. Then it helps the others, so that a slow core
 * (a GB10 has two kinds) holds nobody up for long. */
void share(Member *member, Task *task, const void *arguments, int64_t count) {
    if (!member->progress) {
        task(arguments, 0, count);
        return;
    }
    int64_t threads = member->runtime->threads;
    for (int64_t i = 0; i < threads; i++) work_through(member, (member->number + i) % threads, task, arguments, count);
    member->earlier += count;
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
