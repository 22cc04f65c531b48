/* The audio decoder's entry points. Those that return an int return 0, or NO_MEMORY. */
#include <stdlib.h>

#include "team.h"

void ks_pack_blocks(const Runtime *runtime, const float *weights, Block *blocks, int64_t outputs, int64_t inputs) {
    run(runtime, runtime->isa->pack_blocks, &(Packing){weights, blocks, inputs}, outputs / SPAN * (inputs / SPAN));
}

/* The layer's activation alone: it needs only x, out, rows and inputs besides. */
void ks_activate(const Runtime *runtime, const Convolution *layer) {
    run(runtime, runtime->isa->apply, layer, layer->rows);
}

static void direct_stages(Member *member, const void *arguments) {
    const Direct *direct = arguments;
    const Isa *isa = member->runtime->isa;
    share(member, isa->prepare, direct, direct->padded);
    share(member, isa->convolve, direct, parts(direct->layer.rows, BAND) * (direct->layer.outputs / SPAN));
}

int ks_convolve(const Runtime *runtime, const Convolution *layer) {
    int64_t padded = layer->rows + 1 + (layer->taps - 1) * layer->dilation; /* rows are multiplied two at a time */
    Span *spans = malloc(layer->inputs / SPAN * padded * sizeof *spans);
    if (!spans) return NO_MEMORY;
    run_team(runtime, direct_stages, &(Direct){*layer, padded, spans});
    free(spans);
    return 0;
}

static void winograd_stages(Member *member, const void *arguments) {
    const Winograd *winograd = arguments;
    const Isa *isa = member->runtime->isa;
    int64_t bands = parts(winograd->tiles * winograd->layer.dilation, WINOGRAD_BAND);
    share(member, isa->prepare_tiles, winograd, winograd->padded);
    share(member, isa->convolve_tiles, winograd, bands * (winograd->layer.outputs / SPAN));
}

int ks_convolve_winograd(const Runtime *runtime, const Convolution *layer, const float *to_points,
                         const float *from_points) {
    int64_t tiles = parts(layer->rows, STRIDE * layer->dilation) + layer->taps - 1;
    int64_t padded = tiles * layer->dilation + layer->taps;
    Span *spans = malloc(POINTS * (layer->inputs / SPAN) * padded * sizeof *spans);
    if (!spans) return NO_MEMORY;
    run_team(runtime, winograd_stages, &(Winograd){*layer, to_points, from_points, tiles, padded, spans});
    free(spans);
    return 0;
}

static void attention_stages(Member *member, const void *arguments) {
    const FullAttention *attention = arguments;
    share(member, member->runtime->isa->pack_heads, attention, attention->heads * attention->reach);
    share(member, member->runtime->isa->attend_all, attention, attention->heads * attention->reach);
}

int ks_attend_all(const Runtime *runtime, const float *qkv, const float *positions, const float *shift, float *out,
                  int64_t rows, int64_t heads) {
    FullAttention attention = {qkv, positions, shift, out, rows, heads, parts(rows, SPAN)};
    int64_t blocks = heads * attention.reach;
    attention.keys = malloc(blocks * SPAN * sizeof(Span));
    attention.values = aligned_alloc(64, blocks * sizeof(Block));
    attention.distances = positions ? malloc(2 * blocks * SPAN * sizeof(Span)) : NULL;
    int allocated = attention.keys && attention.values && (attention.distances || !positions);
    if (allocated) run_team(runtime, attention_stages, &attention);
    free(attention.keys);
    free(attention.values);
    free(attention.distances);
    return allocated ? 0 : NO_MEMORY;
}
