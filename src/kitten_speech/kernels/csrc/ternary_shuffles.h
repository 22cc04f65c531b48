/* A tile's integer sums where only bytes can be looked up. The best way depends on the size of the batch. */

#include "ternary_bytes.h"
/* Either defines BATCH_FROM, encode_batch, Unpacked, unpack and add_batched. */
#ifdef I8MM
#include "ternary_i8mm.h"
#else
#include "ternary_words.h"
#endif

INLINE void encode(const int16_t *values, int64_t batch, Group *group) {
    if (batch >= BATCH_FROM)
        encode_batch(values, group);
    else
        encode_single(values, group);
}

INLINE void add_tile(const Tile *tile, const Group *groups, int64_t tokens, int64_t batch, const char *upcoming,
                     float out[][ROWS]) {
    if (batch >= BATCH_FROM) {
        Unpacked unpacked;
        unpack(tile, &unpacked);
        for (int t = 0; t < tokens; t++) add_batched(tile, &unpacked, groups + t, out[t]);
    } else {
        for (int t = 0; t < tokens; t++) add_single(tile, groups + t, upcoming, out[t]);
    }
}
