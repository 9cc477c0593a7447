/* Chooses the steps that rewrite whole statements. They bring loops in the manner of C, and tensors
 * that are stored to several times, to the form in which the other phases do best: statements over
 * whole axes that define each tensor once. What cannot be brought there runs a block at a time. */
#include "autoschedule/statements/chooser.h"

#include "schedule/premises.h"

#include <math.h>
#include <string.h>

/* The same address for all the stages of a tensor, such as Y and Y.update. */
static const void *tensor_key(tn_context *c, const char *stage) {
    size_t length = strcspn(stage, ".");
    const char *tensor = tn_format(c, "%.*s", (int)length, stage);
    return tn_intern(c, &c->arrays, tensor, length + 1, length + 1, NULL);
}

bool tn_are_statements_free(tn_chooser *h, int first, int end) {
    for (int at = first; at < end; at++)
        if (tn_set_has(h->c, &h->named,
                       tensor_key(h->c, tn_definition_name(tn_editor_statement(h->e, at)))))
            return false;
    return true;
}

void tn_take_step(tn_chooser *h, tn_step step, int at, const char *loop) {
    step.stage = tn_definition_name(tn_editor_statement(h->e, at));
    step.where = tn_editor_statement(h->e, at)->where;
    if (loop)
        TN_PUSH(h->c, step.loops, loop);
    TN_PUSH(h->c, h->steps, step);
    tn_editor_apply(h->e, &step);
}

double tn_guess_count(const tn_chooser *h, const tn_index *index) {
    bool had_overflowed = h->c->overflowed;
    int64_t most =
        index ? tn_index_greatest(h->c, tn_index_substitute(h->c, index, h->guesses)) : INT64_MAX;
    h->c->overflowed = had_overflowed;
    return most < TN_USELESS_BOUND * TN_USELESS_BOUND &&
                   (most < TN_USELESS_BOUND || !index->uses.depth)
               ? (double)tn_larger(most, 1)
               : TN_TYPICAL_SIZE;
}

double tn_guess_points(const tn_chooser *h, tn_symbols axes) {
    double points = 1;
    TN_EACH (axis, axes)
        points *= tn_guess_count(h, tn_editor_count(h->e, axis));
    return points;
}

double tn_guess_stored_bytes(const tn_chooser *h, const tn_definition *definition) {
    return tn_guess_points(h, definition->axes) * tn_type_size(definition->array->type);
}

int64_t tn_choose_block(const tn_index *count, double most, int64_t unit) {
    enum { MOST_UNITS = 1024 };
    int64_t block = tn_larger((int64_t)fmin(most, (double)(MOST_UNITS * unit)) / unit, 1) * unit;
    for (int64_t even = block; count && !count->count && 2 * even >= block; even -= unit)
        if (count->constant % even == 0)
            return even;
    return block;
}

static bool reads_own_tensor(tn_context *c, const tn_definition *definition) {
    TN_EACH_OF (read, tn_definition_reads(c, definition))
        if (read->array->id == definition->array->id)
            return true;
    return definition->accumulates;
}

/* No `rename` if the first statement reads its own tensor, or both are reductions: the temporary
 * would only add memory. */
static void define_once(tn_chooser *h, int at) {
    int other;
    if (tn_editor_statement(h->e, at)->indices.count && !tn_weave_obstacle(h->e, at, &other) &&
        tn_are_statements_free(h, at, other))
        tn_take_step(h, (tn_step){.kind = TN_STEP_WEAVE}, at, NULL);
    const tn_definition *first = tn_editor_statement(h->e, at);
    if (!tn_rename_obstacle(h->e, at, &other) && tn_are_statements_free(h, at, other + 1) &&
        !reads_own_tensor(h->c, first) &&
        !(first->reduction && tn_editor_statement(h->e, other)->reduction))
        tn_take_step(h, (tn_step){.kind = TN_STEP_RENAME}, at, NULL);
}

/* Rewrites the statements from `first` on but for the last `rest`, from the innermost `for` out. A
 * nest around a single store is scheduled well as it is. */
static void rewrite_statements(tn_chooser *h, int first, int rest, int depth) {
    for (int at = first; at < h->e->kernel.definitions.count - rest;) {
        tn_statement_run item = tn_editor_for_at(h->e, at, depth);
        int after = h->e->kernel.definitions.count - item.end;
        if (tn_editor_statement(h->e, at)->loops.count > depth && (depth || item.end > at + 1)) {
            rewrite_statements(h, at, after, depth + 1);
            tn_consider_distributing(h, tn_editor_for_at(h->e, at, depth));
        }
        at = h->e->kernel.definitions.count - after;
    }
    /* Weaving may leave an earlier statement with nothing but a whole one after it. */
    for (int round = 0; round < 2; round++)
        for (int at = first; at < h->e->kernel.definitions.count - rest; at++)
            if (tn_editor_statement(h->e, at)->loops.count == depth)
                define_once(h, at);
}

/* Whether some tensor is stored to in a `for` or twice, or an output is read once it is stored. */
static bool has_updates(tn_context *c, const tn_kernel *kernel) {
    bool *is_stored = TN_NEW(c, bool, kernel->arrays.count);
    TN_EACH (definition, kernel->definitions) {
        TN_EACH_OF (read, tn_definition_reads(c, definition))
            if (read->array->role == TN_ROLE_OUTPUT && is_stored[read->array->id])
                return true;
        if (definition->loops.count || is_stored[definition->array->id])
            return true;
        is_stored[definition->array->id] = true;
    }
    return false;
}

tn_steps tn_choose_statement_steps(const tn_pipeline *general, tn_steps written,
                                   tn_size_guesses sizes) {
    tn_context *c = general->c;
    if (!has_updates(c, general->kernel))
        return (tn_steps){0};
    tn_chooser h = {c, tn_editor_new(general), general->target,
                    .guesses = tn_bind_sizes(general, sizes.typical)};
    TN_EACH (step, written) {
        if (step.stage)
            tn_set_add(c, &h.named, tensor_key(c, step.stage));
        if (strchr(tn_step_forms[step.kind].arguments, 't'))
            tn_set_add(c, &h.named, tensor_key(c, step.other));
    }
    rewrite_statements(&h, 0, 0, 0);
    tn_block_recurrences(&h);
    tn_expand_recurrences(&h);
    /* What is made of const inputs must stay outside all `for`s, to be prepared. */
    bool has_constants = false;
    TN_EACH (array, general->kernel->arrays)
        has_constants |= array->is_const;
    for (int at = 0; !has_constants && at < h.e->kernel.definitions.count;)
        at = tn_consider_enclosing(&h, at);
    return h.steps;
}
