/* Values for the sizes that stand only in strides, such that no two elements of a tensor meet.
 * For f32[M, N] strides(ld, 1) and a gap of 3, ld is N + 3. A stride is *free* if it has such a
 * size to raise, and otherwise *fixed*. */
#include "driver/workload/workload.h"

#include <math.h>

/* An unknown size that `stride` depends on and that no earlier stride has, or -1. */
static int free_size_of(const tn_workload *w, tn_measure stride, bool *is_taken) {
    const tn_formulas *formulas = &w->signature.formulas;
    if (stride.id < 0)
        return -1;
    bool *was_taken = tn_duplicate(w->c, is_taken, (size_t)formulas->size_count);
    tn_formula_mark(formulas->terms.items[stride.id], is_taken);
    for (int i = 0; i < formulas->size_count; i++)
        if (is_taken[i] && !was_taken[i] && !w->is_known[i])
            return i;
    return -1;
}

static double magnitude(tn_workload *w, tn_measure measure) {
    tn_formulas_evaluate(&w->signature.formulas, w->values);
    return fabs((double)tn_measure_value(measure, w->values));
}

/* Raises the size until the stride is `least` or more, taking the stride to grow evenly with it. */
static void raise_size(tn_workload *w, int size, tn_measure stride, double least) {
    double now = magnitude(w, stride);
    if (now >= least)
        return;
    w->values[size]++;
    double step = fmax(magnitude(w, stride) - now, 1);
    w->values[size] += (int64_t)fmin(ceil((least - now) / step), 1e15) - 1;
}

static void make_distinct(tn_workload *w, int size) {
    for (int other = 0; other < w->signature.formulas.size_count; other++)
        if (other != size && w->values[other] == w->values[size]) {
            w->values[size]++;
            other = -1;
        }
}

/* Each free stride steps over the fixed ones, and over the free ones inside it. */
static void spread(tn_workload *w, const tn_slot *slot, int64_t gap) {
    bool *is_taken = TN_NEW(w->c, bool, w->signature.formulas.terms.count);
    int sizes[TN_MAX_STORED_RANK];
    for (int d = slot->argument.rank - 1; d >= 0; d--)
        sizes[d] = free_size_of(w, slot->strides[d], is_taken);
    double reach = 1;
    for (int is_free = 0; is_free <= 1; is_free++)
        for (int d = slot->argument.rank - 1; d >= 0; d--) {
            if ((sizes[d] >= 0) != is_free)
                continue;
            if (is_free)
                raise_size(w, sizes[d], slot->strides[d], reach + (double)gap);
            if (is_free && gap)
                make_distinct(w, sizes[d]);
            reach += magnitude(w, slot->strides[d]) * fmax(magnitude(w, slot->extents[d]) - 1, 0);
        }
}

void tn_workload_choose_strides(tn_workload *w, int64_t gap) {
    int size_count = w->signature.formulas.size_count;
    for (int i = 0; i < size_count; i++)
        w->values[i] = w->is_known[i] ? w->values[i] : 1;
    /* Tensors may share a size, so one that is raised late can undo an earlier tensor. */
    for (int round = 0; round < 2; round++)
        TN_EACH (slot, w->signature.slots)
            if (slot.strides)
                spread(w, &slot, gap);
}
