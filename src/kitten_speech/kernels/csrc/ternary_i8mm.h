/* A tile's integer sums for several tokens, by Arm's matrix multiplication of bytes.
 *
 * One instruction multiplies 8 weights of two rows by the low and by the high bytes of 8 inputs. A *slice* is such 8
 * inputs: slice 4b + s has the inputs 32b + s + {0, 4, ..., 28}, whose codes are the same bits of 8 bytes. */

enum { SLICES = GROUP / 8, BATCH_FROM = 2 };

typedef struct {
    int8_t low[8], high[8]; /* an input is low + 256 * high */
} Slice;

typedef struct {
    int8x16_t weights[ROWS / 2][SLICES]; /* of two neighbouring places */
} Unpacked;

INLINE void encode_batch(const int16_t *values, Group *group) {
    Slice *slices = (Slice *)group->encoded;
    for (int i = 0; i < GROUP; i++) {
        Slice *slice = slices + i / 32 * 4 + i % 4;
        slice->low[i % 32 / 4] = (int8_t)values[i];
        slice->high[i % 32 / 4] = (int8_t)((values[i] + 128) >> 8);
    }
}

/* From 8 lines of 16 bytes to 16 lines of 8. */
INLINE void transpose(uint8x16_t lines[8]) {
    UNROLL for (int round = 0; round < 3; round++) {
        uint8x16_t zipped[8];
        UNROLL for (int i = 0; i < 4; i++) {
            zipped[2 * i] = vzip1q_u8(lines[i], lines[i + 4]);
            zipped[2 * i + 1] = vzip2q_u8(lines[i], lines[i + 4]);
        }
        UNROLL for (int i = 0; i < 8; i++) lines[i] = zipped[i];
    }
}

INLINE void unpack(const Tile *tile, Unpacked *unpacked) {
    for (int block = 0; block < GROUP / 32; block++)
        for (int place = 0; place < ROWS; place += 16) {
            fetch_ahead(tile->codes[8 * block] + 8 * place, 8 * 16);
            uint8x16_t lines[8];
            UNROLL for (int j = 0; j < 8; j++) lines[j] = vld1q_u8(tile->codes[8 * block + j] + place);
            transpose(lines);
            UNROLL for (int pair = 0; pair < 8; pair++) {
                int8x16_t *weights = unpacked->weights[place / 2 + pair] + 4 * block;
                UNROLL for (int s = 0; s < 4; s++) weights[s] = (int8x16_t)(lines[pair] >> 2 * s & 3) - 1;
            }
        }
}

/* out[row] += the tile's row times the group. */
INLINE void add_batched(const Tile *tile, const Unpacked *unpacked, const Group *group, float *out) {
    int8x16_t inputs[SLICES];
    UNROLL for (int s = 0; s < SLICES; s++) inputs[s] = vld1q_s8((const int8_t *)group->encoded + s * sizeof(Slice));
    int32_t sums[ROWS]; /* by place */
    for (int place = 0; place < ROWS; place += 4) {
        int32x4_t first = {0}, second = {0};
        UNROLL for (int s = 0; s < SLICES; s++) {
            first = vmmlaq_s32(first, unpacked->weights[place / 2][s], inputs[s]);
            second = vmmlaq_s32(second, unpacked->weights[place / 2 + 1][s], inputs[s]);
        }
        vst1q_s32(sums + place, vuzp1q_s32(first, second) + 256 * vuzp2q_s32(first, second));
    }
    for (int row = 0; row < QUARTER; row += LANES) {
        int32x4x4_t quarters = vld4q_s32(sums + 4 * row);
        UNROLL for (int q = 0; q < 4; q++) add_scaled((Integers)quarters.val[q], tile, group, row + q * QUARTER, out);
    }
}
