/* Plain C, for any CPU. */
#define TARGET
#define LANES 4
#define WIDE 2
#define IN_REGISTER(vector)
#include "vectors.h"

INLINE Integers widen(const void *values) {
    int16_t four[LANES];
    memcpy(four, values, sizeof four);
    return (Integers){four[0], four[1], four[2], four[3]};
}

INLINE Bytes repeat_table(const void *table) { return *(const Bytes *)table; }

APART Bytes look_up(Bytes table, Bytes indices) {
    Bytes found;
    for (int i = 0; i < 16; i++) found[i] = indices[i] < 16 ? table[indices[i]] : 0;
    return found;
}

typedef Integers Sums;

INLINE Sums add_pairs(Sums sums, Integers a, Integers b) {
    return sums + low_shorts((Shorts)a) * low_shorts((Shorts)b) + high_shorts((Shorts)a) * high_shorts((Shorts)b);
}

INLINE Integers totals(Sums sums) { return sums; }

#include "tasks.h"

static int supported(void) { return 1; }

const Isa isa_portable = {"portable", supported, TASKS};
