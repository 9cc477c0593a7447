/* A load at several points: a broadcast, one vector, shuffles of a few, a transposition, or a
 * gather, whichever the offsets allow. */
#include "lower/vector/lanes.h"

#include <stdlib.h>

/* A vector whose lanes come from few runs is shuffled, and one from many is better transposed. In
 * between, a transposition pays if its rows have TRANSPOSED_BYTES. */
enum { FEW_SOURCES = 3, MANY_SOURCES = 8, TRANSPOSED_BYTES = 16 };
enum { SHORTEST_RUN_BYTES = 16, NARROW_RECORDS_BYTES = 64 };

static const tn_node *load_registers(const tn_lanes *lanes, const tn_node *load,
                                     const tn_index *const *offsets) {
    tn_vectorizer *v = lanes->tile->v;
    const tn_lane_home *homes = tn_register_homes(v, load->buffer);
    tn_pick *picks = TN_NEW(v->c, tn_pick, lanes->count);
    for (int i = 0; i < lanes->count; i++) {
        TN_ASSERT(v->c, !offsets[i] || !offsets[i]->count);
        tn_lane_home home = offsets[i] ? homes[offsets[i]->constant] : (tn_lane_home){0};
        if (home.vector)
            picks[i] = (tn_pick){tn_register_load(v->c, home.vector), home.lane};
    }
    return tn_assemble(v->c, load->type, picks, lanes->count);
}

/* Without mask registers, a vector inside its buffer is best read whole, and then masked. */
static const tn_node *load_vector(const tn_lanes *lanes, const tn_buffer *buffer,
                                  const tn_index *offset, const tn_node *mask) {
    tn_context *c = lanes->tile->v->c;
    const tn_statement *nest = lanes->tile->v->nest;
    const tn_node *plain = tn_node_load(c, buffer, offset, lanes->count, mask);
    const tn_index *size = tn_readable_elements(c, buffer);
    if (plain->op != TN_OP_LOAD || llabs(offset->constant / 2) > INT64_MAX / 8 ||
        plain->operands[0]->lanes == 1 || !size || !nest || nest->kind != TN_FOR ||
        nest->loop.has_masks)
        return plain;
    const tn_index *after = tn_index_plus(c, tn_index_sub(c, size, offset), -lanes->count);
    const tn_node *lies_inside = tn_node_and(c, tn_node_holds(c, offset), tn_node_holds(c, after));
    tn_node form = {.op = TN_OP_LOAD, .type = plain->type, .lanes = plain->lanes, .count = 2};
    form.index = offset;
    form.buffer = buffer;
    return tn_node_make(c, form, (const tn_node *[]){plain->operands[0], lies_inside});
}

/* The elements that the whole tile reads, in runs that one vector load covers. */
typedef struct run {
    tn_lanes *lanes;
    const tn_node *vector;
} run;

typedef struct element {
    const tn_index *offset, *base; /* the base is the offset without its constant */
    int point, lane;
    run *run;
} element;

static int compare_elements(const void *a, const void *b) {
    const element *x = *(const element *const *)a, *y = *(const element *const *)b;
    if (x->base != y->base)
        return x->base->id < y->base->id ? -1 : 1;
    if (x->offset != y->offset)
        return x->offset->constant < y->offset->constant ? -1 : 1;
    return x->point - y->point;
}

/* Takes the sorted elements that fit one vector into a run, and says how many; 0 if two that are
 * the same element have different masks. */
static int make_run(const tn_tile *tile, const tn_node *load, element **sorted, int count) {
    int taken = 1;
    int64_t width = tn_larger(tile->width, SHORTEST_RUN_BYTES / tn_type_size(load->type));
    for (int64_t lane, gap; taken < count; taken++) {
        element *e = sorted[taken], *previous = sorted[taken - 1];
        if (!tn_index_distance(sorted[0]->offset, e->offset, &lane) || lane >= width)
            break;
        gap = lane - previous->lane;
        if (gap > 1 && !load->buffer->is_dense)
            break;
        if (!gap && tn_node_at(tile, load->operands[0], e->point) !=
                        tn_node_at(tile, load->operands[0], previous->point))
            return 0;
        e->lane = (int)lane;
    }
    run *r = TN_MAKE(tile->v->c, run,
                     tn_lanes_new(tile, TN_NO_POINT, sorted[taken - 1]->lane + 1, 0), NULL);
    for (int i = 0; i < taken; i++) {
        sorted[i]->run = r;
        r->lanes->points[sorted[i]->lane] = sorted[i]->point;
    }
    return taken;
}

/* A run that does not fill its vector would need a mask. If the tile reads from further back too,
 * the vector starts early instead, and ends with the run. */
static void fill_vector(const tn_tile *tile, const tn_node *load, const element *earliest,
                        element **taken, int count) {
    tn_context *c = tile->v->c;
    run *r = taken[0]->run;
    int lead = r->lanes->count - 1 - taken[count - 1]->lane;
    if (!lead || !load->buffer->is_dense || tn_tile_varies(tile, load->operands[0]) ||
        taken[0]->offset->constant - earliest->offset->constant < lead)
        return;
    r->vector = tn_node_load(c, load->buffer, tn_index_plus(c, taken[0]->offset, -lead),
                             r->lanes->count, tn_scalar(tile->v, load->operands[0]));
    for (int i = 0; i < count; i++)
        taken[i]->lane += lead;
}

/* By point; null if the load cannot be made of runs. */
static element *find_runs(const tn_tile *tile, const tn_node *load) {
    tn_context *c = tile->v->c;
    const tn_lanes *all =
        tn_lanes_within(tn_lanes_new(tile, 0, tile->points, 1), load->operands[0]);
    const tn_index **offsets = tn_lanes_indices(all, load->index);
    element *elements = TN_NEW(c, element, tile->points),
            **sorted = TN_NEW(c, element *, tile->points);
    int count = 0;
    for (int p = 0; p < tile->points; p++) {
        if (!offsets[p])
            continue;
        elements[p] =
            (element){offsets[p], tn_index_plus(c, offsets[p], -offsets[p]->constant), .point = p};
        sorted[count++] = &elements[p];
    }
    qsort((void *)sorted, (size_t)count, sizeof *sorted, compare_elements);
    for (int done = 0, earliest = 0, taken; done < count; done += taken) {
        taken = make_run(tile, load, sorted + done, count - done);
        if (!taken)
            return NULL;
        earliest = sorted[earliest]->base == sorted[done]->base ? earliest : done;
        fill_vector(tile, load, sorted[earliest], sorted + done, taken);
    }
    return elements;
}

static const element *runs_of(const tn_tile *tile, const tn_node *load) {
    const void **slot = tn_map_slot(tile->v->c, &tile->v->known, load, tile);
    if (!*slot)
        *slot = find_runs(tile, load);
    return *slot;
}

static int count_runs(const tn_lanes *lanes, const element *elements) {
    int count = 0;
    for (int i = 0; i < lanes->count; i++) {
        bool is_new = lanes->points[i] != TN_NO_POINT;
        for (int j = 0; is_new && j < i; j++)
            is_new = lanes->points[j] == TN_NO_POINT ||
                     elements[lanes->points[j]].run != elements[lanes->points[i]].run;
        count += is_new;
    }
    return count;
}

static const tn_node *shuffle_runs(const tn_lanes *lanes, const tn_node *load,
                                   const element *elements) {
    tn_context *c = lanes->tile->v->c;
    tn_pick *picks = TN_NEW(c, tn_pick, lanes->count);
    for (int i = 0; i < lanes->count; i++) {
        if (lanes->points[i] == TN_NO_POINT)
            continue;
        const element *e = &elements[lanes->points[i]];
        if (!e->run->vector)
            e->run->vector = tn_widen_load(e->run->lanes, load);
        picks[i] = (tn_pick){e->run->vector, e->lane};
    }
    return tn_assemble(c, load->type, picks, lanes->count);
}

/* The lanes are one column of a matrix whose rows lie along `dimension`. */
typedef struct column {
    int dimension, at, width;
} column;

static bool find_column(const tn_lanes *lanes, const tn_node *load, column *found) {
    const tn_tile *tile = lanes->tile;
    TN_EACH (var, tile->vars) {
        int extent = tn_tile_extent(tile, var_at), step = tn_tile_step(tile, var_at);
        int at = lanes->points[tn_lanes_first(lanes)] / step % extent;
        bool is_column =
            extent > 1 && tn_index_is(tn_index_stride(tile->v->c, load->index, var), 1);
        for (int i = 0; i < lanes->count; i++)
            is_column &= lanes->points[i] == TN_NO_POINT || lanes->points[i] / step % extent == at;
        *found = (column){var_at, at, (int)tn_smaller(tn_power_of_two(extent), lanes->count)};
        if (is_column)
            return true;
    }
    return false;
}

static const tn_node *transpose_column(const tn_lanes *lanes, const tn_node *load, column col) {
    const tn_tile *tile = lanes->tile;
    tn_vectorizer *v = tile->v;
    int step = tn_tile_step(tile, col.dimension), first = col.at - col.at % col.width;
    int count = (int)tn_smaller(col.width, tn_tile_extent(tile, col.dimension) - first);
    /* The columns of one block find each other by the points at which their rows start. */
    size_t bytes = (size_t)lanes->count * sizeof(int);
    int *starts = tn_duplicate(v->c, lanes->points, bytes);
    for (int i = 0; i < lanes->count; i++)
        starts[i] -= starts[i] == TN_NO_POINT ? 0 : (col.at - first) * step;
    bool is_new;
    const void *block = tn_intern(v->c, &v->c->arrays, starts, bytes, bytes, &is_new);
    const void **slot =
        tn_map_slot(v->c, &v->known, tn_map_slot(v->c, &v->known, load, tile), block);
    if (!*slot) {
        const tn_node **rows = TN_NEW(v->c, const tn_node *, lanes->count);
        for (int i = 0; i < lanes->count; i++) {
            tn_lanes *row = tn_lanes_new(tile, TN_NO_POINT, col.width, 0);
            for (int j = 0; j < count && starts[i] != TN_NO_POINT; j++)
                row->points[j] = starts[i] + j * step;
            rows[i] = tn_widen_load(row, load);
        }
        *slot = (const void *)tn_transpose(v->c, rows, lanes->count);
    }
    return ((const tn_node *const *)*slot)[col.at - first];
}

/* `count` elements from `first` on of the records at `offset`, each under its own lane's mask. */
static const tn_node *load_records(const tn_lanes *lanes, const tn_node *load,
                                   const tn_index *offset, int step, int first, int count) {
    tn_context *c = lanes->tile->v->c;
    tn_lanes *owners = tn_lanes_new(lanes->tile, TN_NO_POINT, count, 0);
    for (int i = 0; i < count; i++)
        owners->points[i] = lanes->points[(first + i) / step];
    return load_vector(owners, load->buffer, tn_index_plus(c, offset, first),
                       tn_widen_mask(owners, load->operands[0], false));
}

/* One field of a run of records, as X[3 * i + 1] is; or null. Where the buffer is all such records
 * they can be loaded whole, so that the loads of other fields find the same vectors. */
static const tn_node *load_field(const tn_lanes *lanes, const tn_node *load, const tn_index *offset,
                                 int64_t step) {
    tn_context *c = lanes->tile->v->c;
    int count = lanes->count, field = (int)tn_floor_mod(offset->constant, step);
    offset = tn_index_plus(c, offset, -field);
    if (!load->buffer->is_dense || !tn_is_known_multiple(c, offset, step) || !load->buffer->size ||
        !tn_is_known_multiple(c, load->buffer->size, step))
        return NULL;
    tn_pick *picks = TN_NEW(c, tn_pick, count);
    /* Elements that are about to be widened are few, and two vectors that overlap hold them all. */
    if (step * count * tn_type_size(load->type) <= NARROW_RECORDS_BYTES && step > 2) {
        int total = (int)step * count, half = tn_power_of_two(total) / 2;
        const tn_node *parts[] = {load_records(lanes, load, offset, (int)step, 0, half),
                                  load_records(lanes, load, offset, (int)step, total - half, half)};
        for (int i = 0; i < count; i++) {
            int start = i < count / 2 ? 0 : total - half;
            picks[i] = (tn_pick){parts[start > 0], (int)step * i + field - start};
        }
        return tn_assemble(c, load->type, picks, count);
    }
    const tn_node **vectors = TN_NEW(c, const tn_node *, step);
    for (int i = 0; i < step; i++)
        vectors[i] = load_records(lanes, load, offset, (int)step, i * count, count);
    for (int i = 0; i < count; i++)
        picks[i] =
            (tn_pick){vectors[(step * i + field) / count], (int)((step * i + field) % count)};
    return tn_assemble(c, load->type, picks, count);
}

static const tn_node *load_scattered(const tn_lanes *all, const tn_lanes *lanes,
                                     const tn_node *load, const tn_index *const *offsets) {
    const element *elements = runs_of(lanes->tile, load);
    int sources = elements ? count_runs(lanes, elements) : lanes->count, live = 0;
    for (int i = 0; i < lanes->count; i++)
        live += offsets[i] != NULL;
    column col;
    if (sources > FEW_SOURCES && find_column(all, load, &col) &&
        (sources > MANY_SOURCES || sources == live ||
         col.width * tn_type_size(load->type) >= TRANSPOSED_BYTES))
        return transpose_column(all, load, col);
    if (elements && (sources <= FEW_SOURCES + 1 || 2 * sources <= live))
        return shuffle_runs(lanes, load, elements);
    return tn_gather(lanes, load, offsets);
}

/* All lanes read one element. It is loaded once, unless their masks differ. */
static const tn_node *load_broadcast(const tn_lanes *lanes, const tn_node *load,
                                     const tn_index *const *offsets) {
    tn_context *c = lanes->tile->v->c;
    int first = tn_lanes_first(lanes);
    const tn_node *mask = tn_node_at(lanes->tile, load->operands[0], lanes->points[first]);
    for (int i = first + 1; i < lanes->count; i++)
        if (offsets[i] && tn_node_at(lanes->tile, load->operands[0], lanes->points[i]) != mask)
            return tn_gather(lanes, load, offsets);
    return tn_node_broadcast(
        c, tn_node_load(c, load->buffer, offsets[first], 1, tn_scalar(lanes->tile->v, mask)),
        lanes->count);
}

/* Whether lanes that lie `step` apart are worth loading as a field of records. Only the last may be
 * missing, as it always is in the tail of a run-time row. */
static bool may_be_field(const tn_lanes *lanes, const tn_node *load, const tn_index *const *offsets,
                         int64_t step) {
    for (int i = 0; i < lanes->count - 1; i++)
        if (!offsets[i])
            return false;
    return step > 1 && step <= MANY_SOURCES && step <= lanes->count &&
           step * lanes->count * tn_type_size(load->type) > SHORTEST_RUN_BYTES;
}

const tn_node *tn_widen_load(const tn_lanes *all, const tn_node *load) {
    tn_context *c = all->tile->v->c;
    const tn_lanes *lanes = tn_lanes_within(all, load->operands[0]);
    int first = tn_lanes_first(lanes);
    if (first < 0)
        return tn_node_broadcast(c, tn_node_zero(c, load->type), lanes->count);
    const tn_index **offsets = tn_lanes_indices(lanes, load->index);
    if (!offsets)
        return tn_gather(lanes, load, NULL);
    int64_t step;
    bool is_even = tn_lanes_step(lanes, offsets, &step);
    column col;
    if (tn_is_register(load->buffer))
        return is_even && step > 1 && lanes->count > FEW_SOURCES && find_column(all, load, &col)
                   ? transpose_column(all, load, col)
                   : load_registers(lanes, load, offsets);
    if (is_even && step == 1)
        return load_vector(lanes, load->buffer, tn_index_plus(c, offsets[first], -first),
                           tn_widen_mask(lanes, load->operands[0], load->buffer->is_dense));
    bool is_field =
        is_even && may_be_field(lanes, load, offsets, step) && !find_column(all, load, &col);
    const tn_node *field = is_field ? load_field(lanes, load, offsets[0], step) : NULL;
    if (field)
        return field;
    return is_even && !step ? load_broadcast(lanes, load, offsets)
                            : load_scattered(all, lanes, load, offsets);
}
