/* A team is a caller and its helpers. The caller starts on the work at once, and waits only for items that a helper has
 * taken, so a helper that is asleep, has no core or could not be started holds nothing up. */
#include "team.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MOST_THREADS = 256,
    STACK_BYTES = 4 << 20,
    RETIRE_S = 2,   /* a helper that has slept this long ends */
    OPEN = 1 << 30, /* in `inside`: helpers may still come in */
};

enum { ABSENT, AWAKE, ASLEEP };

typedef struct Team Team;

typedef struct {
    _Alignas(64) _Atomic int64_t taken; /* from its own range of the items */
    _Alignas(64) _Atomic int called;
    _Atomic int state;
    Team *team;
    pthread_cond_t wake;
} Member;

struct Team {
    _Atomic int busy;
    Team *next;
    int64_t hired; /* the members whose `team` and `wake` are set */
    pthread_mutex_t lock;
    pthread_cond_t emptied;
    _Alignas(64) _Atomic int inside; /* the helpers at work, and OPEN. The work below changes only while this is 0 */
    Task *task;
    const void *arguments;
    int64_t count, threads, spin_ns;
    Member members[MOST_THREADS]; /* the first is the caller */
};

static Team *_Atomic teams; /* as many as have ever worked at the same time */

/* A child has none of its parent's threads, and their locks may be held. */
static void forget_teams(void) { teams = NULL; }

__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(NULL, NULL, forget_teams); }

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Returns whether the value came in time. */
static int spin_until(_Atomic int *value, int wanted, int64_t spin_ns) {
    for (int64_t end = now_ns() + spin_ns;;) {
        for (int i = 0; i < 2000; i++)
            if (*value == wanted) return 1;
        if (now_ns() >= end) return 0;
    }
}

/* A member starts with its own range, so that it reads memory in order. Then it helps the others, so that a slow core
 * (a GB10 has two kinds) holds nobody up for long. It takes a quarter of what is left of a range at a time. */
static void work(Team *team, int64_t number) {
    for (int64_t i = 0; i < team->threads; i++) {
        int64_t owner = (number + i) % team->threads;
        int64_t start = team->count * owner / team->threads, end = team->count * (owner + 1) / team->threads;
        _Atomic int64_t *taken = &team->members[owner].taken;
        for (int64_t seen = *taken; start + seen < end; seen = *taken) {
            int64_t first = start + seen, last = first + parts(end - first, 4);
            if (atomic_compare_exchange_weak(taken, &seen, last - start)) team->task(team->arguments, first, last);
        }
    }
}

static int enter(Team *team) {
    for (int inside = team->inside; inside & OPEN;)
        if (atomic_compare_exchange_weak(&team->inside, &inside, inside + 1)) return 1;
    return 0;
}

static void leave(Team *team) {
    if (--team->inside) return;
    pthread_mutex_lock(&team->lock);
    pthread_cond_signal(&team->emptied);
    pthread_mutex_unlock(&team->lock);
}

/* Returns 0 if no call came, and the thread is to end. */
static int sleep_until_called(Member *member) {
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec += RETIRE_S;
    pthread_mutex_lock(&member->team->lock);
    member->state = ASLEEP;
    while (!member->called && !pthread_cond_timedwait(&member->wake, &member->team->lock, &end)) continue;
    int called = member->called;
    member->state = called ? AWAKE : ABSENT;
    pthread_mutex_unlock(&member->team->lock);
    return called;
}

static void *help(void *pointer) {
    Member *member = pointer;
    Team *team = member->team;
    int64_t spin_ns = 0;
    while (spin_until(&member->called, 1, spin_ns) || sleep_until_called(member)) {
        member->called = 0;
        if (!enter(team)) continue;
        spin_ns = team->spin_ns;
        work(team, member - team->members);
        leave(team);
    }
    return NULL;
}

/* Returns whether the thread has started. It takes no signals: those are for the program's own threads. */
static int start_thread(Member *member) {
    pthread_t thread;
    pthread_attr_t attributes;
    sigset_t all, before;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, &attributes, help, member);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return !error;
}

static void call(Member *member) {
    member->called = 1;
    if (member->state == AWAKE) return;
    pthread_mutex_lock(&member->team->lock);
    if (member->state == ABSENT && start_thread(member)) member->state = AWAKE;
    pthread_mutex_unlock(&member->team->lock);
    pthread_cond_signal(&member->wake);
}

/* A team that no other caller is using, or NULL if there is no memory for one. */
static Team *claim_team(void) {
    for (Team *team = teams; team; team = team->next)
        if (!atomic_exchange(&team->busy, 1)) return team;
    Team *team = aligned_alloc(_Alignof(Team), sizeof *team);
    if (!team) return NULL;
    memset(team, 0, sizeof *team);
    team->busy = 1;
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->emptied, NULL);
    while (!atomic_compare_exchange_weak(&teams, &team->next, team)) continue;
    return team;
}

static void wait_for_helpers(Team *team) {
    team->inside &= ~OPEN;
    if (spin_until(&team->inside, 0, team->spin_ns)) return;
    pthread_mutex_lock(&team->lock);
    while (team->inside) pthread_cond_wait(&team->emptied, &team->lock);
    pthread_mutex_unlock(&team->lock);
}

void run(const Runtime *runtime, Task *task, const void *arguments, int64_t count) {
    int64_t threads = smaller(smaller(runtime->threads, count), MOST_THREADS);
    Team *team = threads > 1 ? claim_team() : NULL;
    if (!team) {
        task(arguments, 0, count);
        return;
    }
    for (; team->hired < threads; team->hired++) {
        team->members[team->hired].team = team;
        pthread_cond_init(&team->members[team->hired].wake, NULL);
    }
    team->task = task;
    team->arguments = arguments;
    team->count = count;
    team->threads = threads;
    team->spin_ns = runtime->spin_ns;
    for (int64_t number = 0; number < threads; number++) team->members[number].taken = 0;
    team->inside = OPEN;
    for (int64_t number = 1; number < threads; number++) call(team->members + number);
    work(team, 0);
    wait_for_helpers(team);
    team->busy = 0;
}
