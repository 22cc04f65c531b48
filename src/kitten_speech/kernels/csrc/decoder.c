/* The audio decoders' entry points. One that takes `scratch` needs as many bytes there as its *_scratch returns. */
#include "team.h"

void ks_pack_blocks(const Runtime *runtime, const float *weights, Block *blocks, int64_t outputs, int64_t inputs) {
    run(runtime, runtime->isa->pack_blocks, &(Packing){weights, blocks, inputs}, outputs / SPAN * (inputs / SPAN));
}

/* The layer's activation alone: it needs only x, out, rows and inputs besides. */
void ks_activate(const Runtime *runtime, const Convolution *layer) {
    run(runtime, runtime->isa->apply, layer, layer->rows);
}

/* `sums` is [rows / MOMENT_ROWS, rounded up][2][width]. */
void ks_sum_moments(const Runtime *runtime, const float *x, double *sums, int64_t rows, int64_t width) {
    run(runtime, runtime->isa->sum_moments, &(Moments){x, sums, rows, width}, parts(rows, MOMENT_ROWS));
}

void ks_matmul(const Runtime *runtime, const float *left, const float *right, float *out, int64_t rows, int64_t inner,
               int64_t columns) {
    FloatProduct product = {left, right, out, rows, inner, columns};
    run(runtime, runtime->isa->multiply_floats, &product, parts(rows, PRODUCT_ROWS) * parts(columns, SPAN));
}

/* A long input is cut into sections. A thread rounds a section to integers on its stack and multiplies them while they
 * are in its cache. A short input has too few sections to share out, so all of it is rounded first, into `scratch`.
 * The bits are the same. */
static int goes_by_sections(const Runtime *runtime, int64_t sections, int64_t spans_each) {
    return sections >= 8 * runtime->threads && spans_each * sizeof(Span) <= SECTION_BYTES;
}

static int convolves_by_sections(const Runtime *runtime, const Convolution *layer) {
    int64_t spans_each = parts(layer->inputs, SPAN) * padded_rows(layer, SECTION);
    return goes_by_sections(runtime, parts(layer->rows, SECTION), spans_each);
}

static int64_t input_spans(const Convolution *layer) {
    return parts(layer->inputs, SPAN) * padded_rows(layer, layer->rows);
}

/* A very short input is rounded on the stack, which spares its caller an allocation. */
int64_t ks_convolve_scratch(const Runtime *runtime, const Convolution *layer) {
    int64_t bytes = input_spans(layer) * sizeof(Span);
    return bytes <= SECTION_BYTES || convolves_by_sections(runtime, layer) ? 0 : bytes;
}

void ks_convolve(const Runtime *runtime, const Convolution *layer, Span *scratch) {
    if (convolves_by_sections(runtime, layer)) {
        run(runtime, runtime->isa->convolve_sections, layer, parts(layer->rows, SECTION));
        return;
    }
    int on_stack = !ks_convolve_scratch(runtime, layer);
    Span spans[on_stack ? input_spans(layer) : 1];
    Direct direct = {*layer, 0, padded_rows(layer, layer->rows), on_stack ? spans : scratch};
    run(runtime, runtime->isa->prepare, &direct, direct.padded);
    run(runtime, runtime->isa->convolve, &direct, parts(layer->rows, BAND) * parts(layer->outputs, SPAN));
}

static int64_t tiles_per_signal(const Convolution *layer) {
    return parts(layer->rows, STRIDE * layer->dilation) + layer->taps - 1;
}

int64_t ks_convolve_winograd_scratch(const Runtime *runtime, const Convolution *layer) {
    int64_t tiles = tiles_per_signal(layer) * layer->dilation, per_tile = POINTS * (layer->inputs / SPAN);
    if (goes_by_sections(runtime, parts(tiles, WINOGRAD_BAND), per_tile * (WINOGRAD_BAND + layer->taps))) return 0;
    return per_tile * (tiles + layer->taps) * sizeof(Span);
}

void ks_convolve_winograd(const Runtime *runtime, const Convolution *layer, Span *scratch, const float *to_points,
                          const float *from_points) {
    int64_t tiles = tiles_per_signal(layer) * layer->dilation, bands = parts(tiles, WINOGRAD_BAND);
    Winograd winograd = {*layer, to_points, from_points, tiles_per_signal(layer), 0, tiles + layer->taps, scratch};
    if (!ks_convolve_winograd_scratch(runtime, layer)) {
        run(runtime, runtime->isa->convolve_tile_sections, &winograd, bands);
        return;
    }
    run(runtime, runtime->isa->prepare_tiles, &winograd, winograd.padded);
    run(runtime, runtime->isa->convolve_tiles, &winograd, bands * (layer->outputs / SPAN));
}

int64_t ks_page_head_bytes(int64_t page_rows) { return page_head_bytes(page_rows); }

int64_t ks_attend_pages_scratch(const PagedAttention *attention) {
    return attention->positions ? attention->heads * distance_count(attention) * sizeof(Span) : 0;
}

void ks_attend_pages(const Runtime *runtime, const PagedAttention *given, Span *scratch) {
    PagedAttention attention = *given;
    int64_t items = attention.heads * own_pages(&attention);
    attention.distances = scratch;
    if (attention.positions) run(runtime, runtime->isa->pack_distances, &attention, distance_count(&attention));
    run(runtime, runtime->isa->pack_heads, &attention, items);
    run(runtime, runtime->isa->attend_pages, &attention, items);
}
