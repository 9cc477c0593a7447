#include "driver/workload/work.h"

#include "ir/kernel_reads.h"

#include <math.h>

enum { MOST_SAMPLES = 4096, UNKNOWN_LENGTH = 8, MOST_AXES_AT_BOTH_ENDS = 10 };

/* The part of a temporary with no extents that is read, from `starts` up to `ends`. */
typedef struct region {
    const tn_definition *statement;
    int64_t starts[TN_MAX_RANK], ends[TN_MAX_RANK];
    bool is_read;
} region;

typedef struct counter {
    tn_interpreter *in;
    region **regions; /* by array id; null for one with extents */
    const tn_definition *statement;
    tn_symbols axes;
    tn_pool in_ranges; /* the symbols that its ranges depend on */
    double samples;    /* of each such axis */
} counter;

typedef struct count {
    double points, steps;
} count;

/* Puts the axis at the start of its range, and gives its length. */
static uint64_t enter_range(counter *k, int position) {
    const tn_symbol *axis = k->axes.items[position];
    int64_t start, end;
    k->in->is_out_of_bounds = false;
    if (axis->extent || axis->end) {
        tn_find_range(k->in, axis, &start, &end);
    } else {
        const region *read = k->regions[k->statement->array->id];
        start = read->starts[position - k->statement->loops.count];
        end = read->ends[position - k->statement->loops.count];
    }
    k->in->values[axis->id] = start;
    if (k->in->is_out_of_bounds) /* it has read a tensor that has no data */
        return UNKNOWN_LENGTH;
    return end > start ? (uint64_t)end - (uint64_t)start : 0;
}

static void move_by(int64_t *value, int64_t start, uint64_t distance) {
    *value = (int64_t)((uint64_t)start + distance);
}

/* Counts over the axes from `position` on. An axis that another's range depends on, as i does in a
 * triangle, is sampled at even steps. For any other, one value stands for all. */
static count count_from(counter *k, int position) {
    if (position == k->axes.count)
        return (count){1, 1};
    const tn_symbol *axis = k->axes.items[position];
    double length = (double)enter_range(k, position);
    int64_t start = k->in->values[axis->id];
    int samples = (int)fmin(length, tn_set_has(k->in->c, &k->in_ranges, axis) ? k->samples : 1);
    count total = {0, length == 0};
    for (int i = 0; i < samples; i++) {
        move_by(&k->in->values[axis->id], start, (uint64_t)((i + 0.5) * length / samples));
        count inner = count_from(k, position + 1);
        total.points += inner.points * length / samples;
        total.steps += inner.steps * length / samples;
    }
    return total;
}

static count count_points(counter *k) {
    tn_terms terms = tn_range_terms(k->in->c, k->statement);
    int varying = 0;
    k->in_ranges = (tn_pool){0};
    TN_EACH (term, terms)
        if (term->op == TN_OP_SYMBOL && term->symbol->kind == TN_SYMBOL_AXIS)
            varying += tn_set_add(k->in->c, &k->in_ranges, term->symbol);
    k->samples = round(pow(MOST_SAMPLES, 1 / fmax(varying, 1)));
    return count_from(k, 0);
}

/* Widens the region by what is read at the corners of the axes from `position` on. A temporary
 * lasts for one iteration of the `for`s around it. */
static void widen_region(counter *k, const tn_term *read, int position) {
    region *r = k->regions[read->array->id];
    if (position == k->axes.count) {
        k->in->point++;
        TN_EACH (operand, read->operands) {
            int64_t index = tn_evaluate_integer(k->in, operand);
            if (!r->is_read || index < r->starts[operand_at])
                r->starts[operand_at] = index;
            if (!r->is_read || index >= r->ends[operand_at])
                r->ends[operand_at] = index + (index < INT64_MAX);
        }
        r->is_read = true;
        return;
    }
    uint64_t length = enter_range(k, position);
    int64_t *value = &k->in->values[k->axes.items[position]->id];
    if (length)
        widen_region(k, read, position + 1);
    if (length > 1 && position >= r->statement->loops.count && position < MOST_AXES_AT_BOTH_ENDS) {
        move_by(value, *value, length - 1);
        widen_region(k, read, position + 1);
    }
}

static counter make_counter(const tn_workload *w) {
    const tn_kernel *kernel = w->request.kernel;
    counter k = {w->measured, .regions = TN_NEW(w->c, region *, kernel->arrays.count)};
    TN_EACH (parameter, kernel->parameters)
        if (parameter.array && w->operands)
            k.in->data[parameter.array->id] = w->operands[parameter_at].origin;
    TN_EACH (statement, kernel->definitions)
        TN_EACH (axis, statement->axes)
            if (!axis->extent && !axis->end)
                k.regions[statement->array->id] = TN_MAKE(w->c, region, .statement = statement);
    return k;
}

/* Adds `times` to the count of the type of each operation that has not been seen in this stage. */
static void count_operations(const tn_term *term, int stage, int *seen_in, double times,
                             double *counts) {
    if (term->op == TN_OP_READ || !term->operands.count || seen_in[term->id] == stage)
        return;
    seen_in[term->id] = stage;
    if (term->type != TN_BOOL && term->op != TN_OP_CAST && term->op != TN_OP_SELECT)
        counts[term->type] += times;
    TN_EACH (operand, term->operands)
        count_operations(operand, stage, seen_in, times, counts);
}

/* An output that is stored in part, as when a row is appended, counts only the elements stored. */
static double bytes_of_parameters(const tn_workload *w, const double *points_by_array) {
    const tn_old_values *old = tn_find_old_values(w->c, w->request.kernel);
    double bytes = 0;
    TN_EACH (parameter, w->request.kernel->parameters) {
        const tn_array *array = parameter.array;
        if (!array)
            continue;
        double elements = (double)w->measured->shapes[array->id].count;
        if (old[array->id].may_be_kept && !old[array->id].may_be_read)
            elements = fmin(elements, points_by_array[array->id]);
        bytes += elements * tn_type_size(array->type);
    }
    return bytes;
}

tn_work tn_workload_work(const tn_workload *w) {
    const tn_kernel *kernel = w->request.kernel;
    tn_work work = {.type = TN_F32};
    double counts[TN_BOOL + 1] = {0}, *points_by_array = TN_NEW(w->c, double, kernel->arrays.count);
    int *seen_in = TN_NEW(w->c, int, kernel->term_count);
    counter k = make_counter(w);
    for (int at = kernel->definitions.count - 1; at >= 0; at--) { /* readers come first */
        k.statement = kernel->definitions.items[at];
        k.axes = tn_definition_axes(w->c, k.statement);
        count own = count_points(&k);
        work.points += own.points;
        work.steps += own.steps;
        points_by_array[k.statement->array->id] += own.points;
        count_operations(k.statement->body, at + 1, seen_in, own.points, counts);
        if (k.statement->reduction != TN_OP_NONE)
            counts[k.statement->body->type] += own.points;
        tn_terms reads = tn_definition_reads(w->c, k.statement),
                 bounds = tn_range_terms(w->c, k.statement);
        TN_EACH (read, reads)
            if (k.regions[read->array->id])
                widen_region(&k, read, 0);
        TN_EACH (term, bounds)
            work.depends_on_data |= term->op == TN_OP_READ;
    }
    for (tn_type type = TN_F16; type <= TN_U64; type++) {
        work.operations += counts[type];
        work.type = counts[type] > counts[work.type] ? type : work.type;
    }
    work.bytes = bytes_of_parameters(w, points_by_array);
    return work;
}
