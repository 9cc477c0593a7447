/* Moving lanes between vectors. */
#include "lower/vector/lanes.h"

/* Shuffles are cheapest within blocks of this many bytes, on every target. */
enum { BLOCK_BYTES = 16 };

static const tn_node *resize(tn_context *c, const tn_node *vector, int lanes) {
    int *picks = TN_NEW(c, int, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = i < vector->lanes ? i : -1;
    return tn_node_shuffle(c, vector, vector, lanes, picks);
}

static int find(tn_nodes vectors, const tn_node *vector) {
    TN_EACH (candidate, vectors)
        if (candidate == vector)
            return candidate_at;
    return -1;
}

/* The lanes that come from `sources`, with anything in the others. */
static const tn_node *assemble_from(tn_context *c, tn_nodes sources, const tn_pick *picks,
                                    int count) {
    int *lanes = TN_NEW(c, int, count);
    if (sources.count <= 2) {
        const tn_node *a = sources.items[0], *b = sources.items[sources.count - 1];
        int width = a->lanes > b->lanes ? a->lanes : b->lanes;
        for (int i = 0; i < count; i++)
            lanes[i] = picks[i].vector == a   ? picks[i].lane
                       : picks[i].vector == b ? width + picks[i].lane
                                              : -1;
        return tn_node_shuffle(c, resize(c, a, width), resize(c, b, width), count, lanes);
    }
    int half = tn_power_of_two(sources.count) / 2;
    tn_nodes low = {sources.items, half, 0}, high = {sources.items + half, sources.count - half, 0};
    const tn_node *left = assemble_from(c, low, picks, count);
    /* A single source needs no shuffle of its own. */
    bool is_direct = high.count == 1 && high.items[0]->lanes == count;
    for (int i = 0; i < count; i++) {
        int at = find(sources, picks[i].vector);
        lanes[i] = at < 0 ? -1 : at < half ? i : count + (is_direct ? picks[i].lane : i);
    }
    return tn_node_shuffle(
        c, left, is_direct ? high.items[0] : assemble_from(c, high, picks, count), count, lanes);
}

/* Vector number `part` of the sequence that takes a lane from each of the sources in turn. They are
 * `count` vectors, `step` apart. Neighbouring parts share all but their last shuffle. */
static const tn_node *zip(tn_context *c, const tn_node *const *sources, int count, int step,
                          int part) {
    if (count == 1)
        return sources[0];
    int lanes = sources[0]->lanes, *picks = TN_NEW(c, int, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = i % 2 * lanes + part % 2 * lanes / 2 + i / 2;
    const tn_node *even = zip(c, sources, count / 2, 2 * step, part / 2);
    return tn_node_shuffle(c, even, zip(c, sources + step, count / 2, 2 * step, part / 2), lanes,
                           picks);
}

/* Every `count`th lane of `count` sources, from lane `first` on. */
static const tn_node *unzip(tn_context *c, const tn_node *const *sources, int count, int first) {
    if (count == 1)
        return sources[0];
    int lanes = sources[0]->lanes, *picks = TN_NEW(c, int, lanes), half = count / 2;
    for (int i = 0; i < lanes; i++)
        picks[i] = 2 * i + first / half;
    const tn_node *low = unzip(c, sources, half, first % half);
    return tn_node_shuffle(c, low, unzip(c, sources + half, half, first % half), lanes, picks);
}

static const tn_node *assemble_evenly(tn_context *c, tn_nodes sources, const tn_pick *picks,
                                      int count) {
    int ways = sources.count, first = picks[0].lane;
    bool zips = ways > 2 && ways == tn_power_of_two(ways), unzips = zips && first < ways;
    zips = zips && first % (count / ways) == 0;
    for (int i = 0; i < count && (zips || unzips); i++) {
        if (!picks[i].vector || picks[i].vector->lanes != count)
            return NULL;
        int at = i * ways + first;
        zips &= picks[i].vector == sources.items[i % ways] && picks[i].lane == first + i / ways;
        unzips =
            unzips && picks[i].vector == sources.items[at / count] && picks[i].lane == at % count;
    }
    return zips     ? zip(c, sources.items, ways, 1, first / (count / ways))
           : unzips ? unzip(c, sources.items, ways, first)
                    : NULL;
}

const tn_node *tn_assemble(tn_context *c, tn_type type, const tn_pick *picks, int count) {
    tn_nodes sources = {0};
    bool is_scalar = true;
    for (int i = 0; i < count; i++) {
        if (picks[i].vector && find(sources, picks[i].vector) < 0)
            TN_PUSH(c, sources, picks[i].vector);
        is_scalar &= !picks[i].vector || picks[i].vector->lanes == 1;
    }
    if (!is_scalar) {
        const tn_node *even = assemble_evenly(c, sources, picks, count);
        return even ? even : assemble_from(c, sources, picks, count);
    }
    const tn_node **scalars = TN_NEW(c, const tn_node *, count);
    for (int i = 0; i < count; i++)
        scalars[i] = picks[i].vector ? picks[i].vector
                     : sources.count ? sources.items[0]
                                     : tn_node_zero(c, type);
    return tn_vector_of(c, scalars, count);
}

/* Every `step`th row, side by side. */
static const tn_node *join_rows(tn_context *c, const tn_node *const *rows, int count, int step) {
    if (count == 1)
        return rows[0];
    const tn_node *low = join_rows(c, rows, count / 2, step);
    const tn_node *high = join_rows(c, rows + (ptrdiff_t)(count / 2) * step, count / 2, step);
    int *picks = TN_NEW(c, int, 2 * low->lanes);
    for (int i = 0; i < 2 * low->lanes; i++)
        picks[i] = i;
    return tn_node_shuffle(c, low, high, 2 * low->lanes, picks);
}

/* Transposes each 2x2 square of blocks that are `size` lanes wide and `size` vectors apart. */
static const tn_node **swap_blocks(tn_context *c, const tn_node **vectors, int count, int size) {
    int lanes = vectors[0]->lanes, *picks = TN_NEW(c, int, lanes);
    const tn_node **swapped = TN_NEW(c, const tn_node *, count);
    for (int q = 0; q < count; q++) {
        for (int i = 0; i < lanes; i++)
            picks[i] = (i & size ? lanes : 0) + (i & ~size) + (q & size);
        swapped[q] = tn_node_shuffle(c, vectors[q & ~size], vectors[q | size], lanes, picks);
    }
    return swapped;
}

/* A perfect shuffle of each `size` vectors, within blocks of `size` lanes. */
static const tn_node **zip_blocks(tn_context *c, const tn_node **vectors, int count, int size) {
    int lanes = vectors[0]->lanes, *picks = TN_NEW(c, int, lanes);
    const tn_node **zipped = TN_NEW(c, const tn_node *, count);
    for (int q = 0; q < count; q++) {
        int first = q - q % size + q % size / 2;
        for (int i = 0; i < lanes; i++)
            picks[i] = (i % 2 ? lanes : 0) + i - i % size + q % 2 * size / 2 + i % size / 2;
        zipped[q] = tn_node_shuffle(c, vectors[first], vectors[first + size / 2], lanes, picks);
    }
    return zipped;
}

const tn_node **tn_transpose(tn_context *c, const tn_node *const *rows, int row_count) {
    int columns = rows[0]->lanes;
    int block = (int)tn_smaller(columns, BLOCK_BYTES / tn_type_size(rows[0]->type));
    const tn_node **vectors = TN_NEW(c, const tn_node *, columns);
    for (int q = 0; q < columns; q++)
        vectors[q] = join_rows(c, rows + q, row_count / columns, columns);
    for (int size = columns / 2; size >= block; size /= 2)
        vectors = swap_blocks(c, vectors, columns, size);
    for (int done = 1; done < block; done *= 2)
        vectors = zip_blocks(c, vectors, columns, block);
    return vectors;
}
