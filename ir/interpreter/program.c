#include "ir/interpreter/program.h"

#include "ir/interpreter/cells.h"
#include "ir/kernel_reads.h"

#include <stdlib.h>
#include <string.h>

/* A copy of an array as it was at an earlier statement. */
typedef struct snapshot {
    const tn_array *array;
    char *memory, *data;
    tn_cells cells;
} snapshot;

/* What is known of an array while the program runs. */
typedef struct tn_array_state {
    const tn_definition *first; /* of its statements */
    int last;                   /* the position of the last one */
    bool is_sparse;             /* it is no box, so it is kept in `cells` rather than in `data` */
    bool is_on_demand;          /* it has no extents, so `cells` has what was read so far */
    tn_cells cells;
    TN_LIST(snapshot) snapshots; /* if on demand: of its inputs that change later */
} tn_array_state;

typedef struct program {
    tn_interpreter *in;
    bool *reads_own_array; /* by statement */
    char *pending;         /* stores that wait for a statement's end: each an address and a cell */
    size_t pending_bytes, pending_capacity;
} program;

typedef struct cell {
    _Alignas(8) char bytes[TN_MAX_CELL_BYTES];
} cell;

static size_t cell_bytes(const tn_interpreter *in, const tn_array *array) {
    bool is_stored = array->role == TN_ROLE_OUTPUT || array->role == TN_ROLE_TEMPORARY;
    return is_stored && in->domain->cell_bytes ? in->domain->cell_bytes
                                               : (size_t)tn_type_size(array->type);
}

static bool is_running(const tn_interpreter *in) {
    return !in->is_out_of_bounds && in->point <= in->most_points;
}

void tn_find_range(tn_interpreter *in, const tn_symbol *axis, int64_t *start, int64_t *end) {
    in->point++;
    int64_t first = axis->end ? in->domain->integer(in, axis->start) : 0;
    *end = axis->end ? in->domain->integer(in, axis->end) : in->extents[axis->id];
    *start = first;
}

/* Steps axis `d`, or starts it if `is_new`, and goes on until all the axes have a value. */
static void advance(tn_interpreter *in, tn_cursor *at, int d, bool is_new) {
    while (d >= 0 && d < at->axes.count && is_running(in)) {
        int64_t *value = &in->values[at->axes.items[d]->id];
        if (is_new)
            tn_find_range(in, at->axes.items[d], value, &at->ends[d]);
        else
            ++*value;
        is_new = *value < at->ends[d];
        d += is_new ? 1 : -1;
    }
    in->point++;
    at->is_valid = d >= 0 && is_running(in);
}

void tn_first_point(tn_interpreter *in, tn_cursor *at, tn_symbols axes) {
    at->axes = axes;
    at->is_valid = false;
    TN_EACH (axis, axes) /* the other extents of an empty box may be vast */
        if (axis_at && axis->extent && in->extents[axis->id] <= 0)
            return;
    advance(in, at, 0, true);
}

void tn_next_point(tn_interpreter *in, tn_cursor *at) {
    advance(in, at, at->axes.count - 1, false);
}

static char *stored_cell(const tn_interpreter *in, const tn_array *array, const int64_t *indices) {
    char *data = in->data[array->id];
    const tn_array_state *state = in->states ? &in->states[array->id] : NULL;
    const tn_cells *cells = state && state->is_sparse ? &state->cells : NULL;
    for (int i = 0; in->demanded && i < in->demanded->snapshots.count; i++) {
        const snapshot *earlier = &in->demanded->snapshots.items[i];
        if (earlier->array == array) {
            data = earlier->data;
            cells = cells ? &earlier->cells : NULL;
        }
    }
    if (cells)
        return tn_cells_find(cells, indices);
    const tn_array_shape *shape = &in->shapes[array->id];
    for (int d = 0; d < array->extents.count; d++)
        if (indices[d] < 0 || indices[d] >= shape->declared[d])
            return NULL;
    return data ? data + tn_shape_offset(array, shape, indices) * (int64_t)cell_bytes(in, array)
                : NULL;
}

/* Gives the axes these values. False if one is outside its range. */
static bool move_to(tn_interpreter *in, tn_symbols axes, const int64_t *indices) {
    TN_EACH (axis, axes) {
        int64_t start, end, index = indices[axis_at];
        if (axis->extent || axis->end) {
            tn_find_range(in, axis, &start, &end);
            if (index < start || index >= end)
                return false;
        }
        in->values[axis->id] = index;
    }
    in->point++;
    return true;
}

/* Computes one element of a temporary with no extents, and keeps it; null if there is no such
 * element. The reader may have axes in common with the statement, so their values are put back. */
static char *compute_on_demand(tn_interpreter *in, tn_array_state *state, const int64_t *indices) {
    const tn_definition *statement = state->first;
    int64_t own[TN_MAX_RANK] = {0}, reduced[TN_MAX_RANK] = {0};
    TN_EACH (axis, statement->axes)
        own[axis_at] = in->values[axis->id];
    TN_EACH (axis, statement->reduction_axes)
        reduced[axis_at] = in->values[axis->id];
    const tn_array_state *reader = in->demanded;
    in->demanded = state;
    cell value;
    bool exists = move_to(in, statement->axes, indices);
    if (exists)
        in->domain->element(in, statement, NULL, &value);
    in->demanded = reader;
    TN_EACH (axis, statement->axes)
        in->values[axis->id] = own[axis_at];
    TN_EACH (axis, statement->reduction_axes)
        in->values[axis->id] = reduced[axis_at];
    in->point++;
    if (!exists)
        return NULL;
    return memcpy(tn_cells_add(in->c, &state->cells, indices), &value, state->cells.cell_bytes);
}

const char *tn_find_cell(tn_interpreter *in, const tn_array *array, const int64_t *indices) {
    const char *found = stored_cell(in, array, indices);
    if (found || !in->states || !in->states[array->id].is_on_demand)
        return found;
    return compute_on_demand(in, &in->states[array->id], indices);
}

static void take_snapshot(tn_interpreter *in, snapshot *s) {
    const tn_array *array = s->array;
    const tn_array_state *state = &in->states[array->id];
    const tn_array_shape *shape = &in->shapes[array->id];
    /* With a negative stride, some elements lie before `data`. */
    size_t width = cell_bytes(in, array), before = (size_t)-shape->start * width;
    size_t bytes =
        state->is_sparse ? tn_cells_bytes(&state->cells) : before + (size_t)shape->end * width;
    char *memory = tn_allocate_outside_arena(in->c, bytes, 1);
    free(s->memory);
    *s = (snapshot){array, memory, memory + before, state->cells};
    s->cells.rows = (int64_t *)memory;
    if (bytes)
        memcpy(memory, state->is_sparse ? (char *)state->cells.rows : in->data[array->id] - before,
               bytes);
}

/* A statement reads all that it needs before it stores, so one that reads its own array holds its
 * stores back until its end. */
static void postpone_store(program *p, char *address, const cell *value, size_t bytes) {
    size_t needed = p->pending_bytes + sizeof address + bytes;
    if (needed > p->pending_capacity) {
        char *larger = tn_allocate_outside_arena(p->in->c, needed, 2);
        if (p->pending)
            memcpy(larger, p->pending, p->pending_bytes);
        free(p->pending);
        p->pending = larger;
        p->pending_capacity = 2 * needed;
    }
    memcpy(p->pending + p->pending_bytes, (const void *)&address, sizeof address);
    memcpy(p->pending + p->pending_bytes + sizeof address, value, bytes);
    p->pending_bytes = needed;
}

static void finish_stores(program *p, size_t bytes) {
    char *address;
    for (size_t at = 0; at < p->pending_bytes; at += sizeof address + bytes) {
        memcpy((void *)&address, p->pending + at, sizeof address);
        memcpy(address, p->pending + at + sizeof address, bytes);
    }
    p->pending_bytes = 0;
}

void tn_store_indices(tn_interpreter *in, const tn_definition *statement, int64_t *indices) {
    TN_EACH (axis, statement->axes)
        indices[axis_at] = in->values[axis->id];
    TN_EACH (index, statement->indices)
        indices[index_at] = in->domain->integer(in, index);
}

/* The cell that the statement stores to at the present point; null if that is out of bounds. */
static char *destination(tn_interpreter *in, const tn_definition *statement) {
    tn_array_state *state = &in->states[statement->array->id];
    int64_t indices[TN_MAX_RANK] = {0};
    tn_store_indices(in, statement, indices);
    if (state->is_sparse && statement == state->first)
        return tn_cells_add(in->c, &state->cells, indices);
    return stored_cell(in, statement->array, indices);
}

static void zero_padding(tn_interpreter *in, const tn_array *array) {
    const tn_array_shape *shape = &in->shapes[array->id];
    size_t bytes = cell_bytes(in, array);
    for (int64_t n = 0; array->stored.count && n < shape->count; n++)
        if (tn_shape_nth_is_padding(array, shape, n))
            memset(in->data[array->id] + tn_shape_nth_offset(shape, n) * (int64_t)bytes, 0, bytes);
}

static void run_statement(program *p, int position) {
    tn_interpreter *in = p->in;
    const tn_definition *statement = in->kernel->definitions.items[position];
    tn_array_state *state = &in->states[statement->array->id];
    size_t bytes = cell_bytes(in, statement->array);
    if (statement == state->first)
        tn_cells_clear(&state->cells);
    if (state->is_on_demand) {
        for (int i = 0; i < state->snapshots.count; i++)
            take_snapshot(in, &state->snapshots.items[i]);
        return;
    }
    tn_cursor at;
    for (tn_first_point(in, &at, statement->axes); at.is_valid; tn_next_point(in, &at)) {
        char *address = destination(in, statement);
        if (!address) {
            in->is_out_of_bounds = true;
            break;
        }
        cell value;
        in->domain->element(in, statement, address, &value);
        if (p->reads_own_array[position])
            postpone_store(p, address, &value, bytes);
        else
            memcpy(address, &value, bytes);
    }
    finish_stores(p, bytes);
    if (!statement->indices.count)
        zero_padding(in, statement->array);
}

static const tn_symbol *loop_at(const program *p, int position, int depth) {
    tn_symbols loops = p->in->kernel->definitions.items[position]->loops;
    return depth < loops.count ? loops.items[depth] : NULL;
}

/* Runs the statements from `first` up to `end`, which are inside the same `depth` loops. */
static void run_block(program *p, int first, int end, int depth) {
    for (int next; first < end && is_running(p->in); first = next) {
        const tn_symbol *loop = loop_at(p, first, depth);
        next = first + 1;
        if (!loop) {
            run_statement(p, first);
            continue;
        }
        while (next < end && loop_at(p, next, depth) == loop)
            next++;
        tn_cursor at;
        for (tn_first_point(p->in, &at, (tn_symbols){&loop, 1, 1}); at.is_valid;
             tn_next_point(p->in, &at))
            run_block(p, first, next, depth + 1);
    }
}

static void make_temporary(tn_interpreter *in, const tn_definition *first) {
    const tn_array *array = first->array;
    tn_array_state *state = &in->states[array->id];
    TN_EACH (axis, first->axes) {
        state->is_sparse |= !axis->extent;
        state->is_on_demand |= !axis->extent && !axis->end;
    }
    state->cells = (tn_cells){first->axes.count, .cell_bytes = cell_bytes(in, array)};
    if (!state->is_sparse)
        in->data[array->id] = tn_allocate_outside_arena(in->c, (size_t)in->shapes[array->id].count,
                                                        cell_bytes(in, array));
}

static void study_reads(program *p, const tn_definition *statement, int position) {
    tn_interpreter *in = p->in;
    tn_array_state *state = &in->states[statement->array->id];
    tn_terms reads = tn_definition_reads(in->c, statement);
    tn_pool seen = {0};
    TN_EACH (read, reads) {
        p->reads_own_array[position] |= read->array == statement->array;
        if (state->is_on_demand && in->states[read->array->id].last > position &&
            tn_set_add(in->c, &seen, read->array))
            TN_PUSH(in->c, state->snapshots, (snapshot){.array = read->array});
    }
}

static void prepare_and_run(void *data) {
    program *p = data;
    tn_interpreter *in = p->in;
    const tn_kernel *kernel = in->kernel;
    in->states = TN_NEW(in->c, tn_array_state, kernel->arrays.count);
    p->reads_own_array = TN_NEW(in->c, bool, kernel->definitions.count);
    TN_EACH (statement, kernel->definitions) {
        tn_array_state *state = &in->states[statement->array->id];
        state->last = statement_at;
        if (state->first)
            continue;
        state->first = statement;
        if (statement->array->role == TN_ROLE_TEMPORARY)
            make_temporary(in, statement);
    }
    TN_EACH (statement, kernel->definitions)
        study_reads(p, statement, statement_at);
    run_block(p, 0, kernel->definitions.count, 0);
}

static void release_temporaries(tn_interpreter *in) {
    TN_EACH (array, in->kernel->arrays) {
        if (!in->states || array->role != TN_ROLE_TEMPORARY)
            continue;
        TN_EACH (earlier, in->states[array->id].snapshots)
            free(earlier.memory);
        tn_cells_clear(&in->states[array->id].cells);
        free(in->data[array->id]);
        in->data[array->id] = NULL;
    }
    in->demanded = in->states = NULL;
}

/* Temporaries can be large, so they are freed at once rather than left in the arena. */
bool tn_run_program(tn_interpreter *in) {
    program p = {.in = in};
    bool has_memory = tn_try(in->c, prepare_and_run, &p);
    release_temporaries(in);
    free(p.pending);
    return has_memory;
}
