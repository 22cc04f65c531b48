/* The entry points that concern the machine: choosing an instruction set, and measuring it. */
#include "team.h"

extern const Isa isa_avx512, isa_avx512bw, isa_avxvnni, isa_avx2, isa_sse4, isa_i8mm, isa_neon, isa_portable;

/* The index-th instruction set that this CPU runs, fastest first; NULL past the last. */
const Isa *ks_isa(int64_t index) {
    static const Isa *const all[] = {
#if defined(__x86_64__)
        &isa_avx512,   &isa_avx512bw, &isa_avxvnni, &isa_avx2, &isa_sse4,
#elif defined(__aarch64__)
        &isa_i8mm,
        &isa_neon,
#endif
        &isa_portable,
    };
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) /* one that the compiler is too old for is empty */
        if (all[i]->supported && all[i]->supported() && index-- == 0) return all[i];
    return NULL;
}

/* Returns the bytes that it read. */
int64_t ks_measure_bandwidth(const Runtime *runtime, const float *x, float *out, int64_t items) {
    run(runtime, runtime->isa->sweep, &(Rows){x, NULL, out, 0, 0}, items);
    return items * SWEPT;
}

/* Returns the operations that it did. */
int64_t ks_measure_ops(const Runtime *runtime, const float *x, float *out, int64_t items) {
    run(runtime, runtime->isa->spin, &(Rows){x, NULL, out, 0, 0}, items);
    return items * 2 * SPUN;
}
