/* Carried values. In `for j { Y[i, j] += Y[i, j - 1] }` the read is what the last iteration stored,
 * so a register keeps it. If j is unrolled and i is a vector, the tile's rows lie across the
 * registers: its inputs are then transposed as they are loaded, and its results as they
 * are stored. */
#include "lower/loops/nest.h"

enum { DEEPEST = 4, MOST_POINTS = 1024, UNRELATED = INT32_MAX };

static const tn_var *step_counter(const tn_recurrence *r) {
    return (r->unrolled ? r->unrolled : r->serial)->counter;
}

static const tn_index *shifted(tn_context *c, const tn_index *index, const tn_var *counter,
                               int64_t steps) {
    return tn_index_add_scaled(c, index, steps, tn_index_stride(c, index, counter));
}

/* How many iterations ago the element was stored, perhaps a negative number; or UNRELATED. */
static int64_t age_of(const tn_nest *n, const tn_recurrence *r, const tn_node *read) {
    tn_context *c = n->c;
    tn_indices stored = tn_nest_store_indices(n, n->b), wanted = tn_read_indices(c, read);
    for (int64_t age = -DEEPEST; age <= DEEPEST && tn_reads(read, n->stage->old); age++) {
        bool is_same = true;
        TN_EACH (index, wanted)
            is_same &= tn_index_substitute(c, index, n->b->values) ==
                       shifted(c, stored.items[index_at], step_counter(r), -age);
        if (is_same)
            return age;
    }
    return UNRELATED;
}

/* Whether each iteration stores to other elements, and the serial loop carries on from the
 * unrolled. */
static bool moves_evenly(const tn_nest *n, const tn_recurrence *r) {
    tn_context *c = n->c;
    bool moves = false;
    TN_EACH_OF (index, tn_nest_store_indices(n, n->b)) {
        const tn_index *stride = tn_index_stride(c, index, step_counter(r));
        if (!stride || stride->count || index->uses.buffers)
            return false;
        moves |= stride->constant != 0;
        if (r->serial && r->unrolled &&
            tn_index_stride(c, index, r->serial->counter) !=
                tn_index_mul(c, stride, r->unrolled->span))
            return false;
    }
    return moves;
}

/* Whether only the end of its axis ever stops the loop, and no iteration before that is
 * left out. */
static bool has_no_gaps(const tn_nest *n, const tn_bounded_loop *loop) {
    TN_EACH (tail, n->masked_tails)
        if (tn_index_uses(n->c, tail.slack, loop->counter) &&
            (tail.is_limit || !tail.loop || !tail.loop->is_ordered || tail.loop->outer))
            return false;
    return tn_node_is_true(n->tests[loop->position]);
}

static bool is_point_loop(const tn_nest *n, const tn_bounded_loop *loop) {
    return loop->position >= n->tile && loop->counter && loop != n->recurrence.unrolled;
}

static bool find_loops(const tn_nest *n, tn_recurrence *r) {
    TN_EACH (loop, n->loops) {
        if (loop_at < n->tile && loop->counter)
            r->serial =
                loop->loop->is_ordered && loop->kind == TN_LOOP_SERIAL && has_no_gaps(n, loop)
                    ? loop
                    : NULL;
        if (loop_at < n->tile || !loop->counter || !loop->loop->is_ordered ||
            loop_at > n->b->last_carrier)
            continue;
        if (r->unrolled || loop->kind != TN_LOOP_UNROLLED || !has_no_gaps(n, loop))
            return false;
        r->unrolled = loop;
    }
    if (r->serial && r->unrolled && !moves_evenly(n, r))
        r->serial = NULL;
    return (r->serial || r->unrolled) && moves_evenly(n, r);
}

void tn_nest_find_recurrence(tn_nest *n) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage;
    const tn_stage_schedule *schedule = n->b->schedule;
    tn_recurrence r = {0};
    if (!stage->old || !stage->for_axes.count || stage->reduction || schedule->tensorized.step ||
        schedule->prefetches.count || !find_loops(n, &r))
        return;
    TN_EACH_OF (read, tn_reads_in(c, stage->body)) {
        int64_t age = age_of(n, &r, read);
        /* The unrolled iterations store only at their end, which any other read would miss. */
        if (age == UNRELATED && r.unrolled && tn_reads(read, stage->old))
            return;
        r.depth = age == UNRELATED ? r.depth : (int)tn_larger(r.depth, age);
    }
    r.points = tn_index_constant(c, 1);
    r.history.offset = tn_index_constant(c, 0);
    for (int p = n->loops.count - 1; p >= n->tile; p--) {
        const tn_bounded_loop *loop = n->loops.items[p];
        if (!loop->counter || loop == r.unrolled)
            continue;
        r.history.offset =
            tn_index_add(c, r.history.offset, tn_index_mul(c, loop->counter->index, r.points));
        r.points = tn_index_mul(c, r.points, n->ends[p]);
    }
    const tn_index *steps = r.unrolled ? n->ends[r.unrolled->position] : tn_index_constant(c, 1);
    if (!r.depth || tn_index_greatest(c, tn_index_mul(c, r.points, steps)) > MOST_POINTS)
        return;
    tn_buffer *history = tn_buffer_new(c, tn_format(c, "%s.carried", stage->name), stage->type,
                                       TN_STORAGE_REGISTER, tn_index_times(c, r.points, r.depth));
    history->is_carried = true;
    r.history.buffer = history;
    n->recurrence = r;
}

/* The registers of `buffer` for iteration number `step`. */
static tn_element row(const tn_nest *n, const tn_buffer *buffer, const tn_index *step) {
    const tn_recurrence *r = &n->recurrence;
    return (tn_element){buffer,
                        tn_index_add(n->c, r->history.offset, tn_index_mul(n->c, step, r->points))};
}

/* What becomes of the recurrence's unrolled loop around a store. */
typedef enum step_loop { ONE_STEP, UNROLLED_STEPS, VECTOR_STEPS } step_loop;

/* The tile's loops around a store. */
static const tn_statement *assign(const tn_nest *n, tn_element to, const tn_node *value,
                                  const tn_node *mask, step_loop steps) {
    tn_context *c = n->c;
    const tn_statement *s = tn_statement_store(c, to.buffer, to.offset, value, mask);
    int p = n->loops.count - 1;
    for (; p >= n->tile && n->loops.items[p]->kind == TN_LOOP_VECTOR; p--)
        s = is_point_loop(n, n->loops.items[p]) ? tn_nest_loop(n, n->loops.items[p], s) : s;
    for (; p >= n->tile && steps == UNROLLED_STEPS; p--)
        s = is_point_loop(n, n->loops.items[p]) ? tn_nest_loop(n, n->loops.items[p], s) : s;
    if (steps != ONE_STEP && n->recurrence.unrolled) {
        tn_statement loop = *tn_nest_loop(n, n->recurrence.unrolled, s);
        loop.loop.kind = steps == VECTOR_STEPS ? TN_LOOP_VECTOR : TN_LOOP_UNROLLED;
        s = tn_statement_new(c, loop);
    }
    for (; p >= n->tile; p--)
        s = is_point_loop(n, n->loops.items[p]) ? tn_nest_loop(n, n->loops.items[p], s) : s;
    return s;
}

const tn_statement *tn_nest_begin_recurrence(const tn_nest *n, const tn_statement *body) {
    tn_context *c = n->c;
    const tn_recurrence *r = &n->recurrence;
    const tn_node *runs = tn_node_test(c, true);
    tn_bindings first = {0};
    if (r->serial) {
        TN_PUSH(c, first, (tn_binding){r->serial->counter, n->begins[r->serial->position]});
        runs = tn_node_less(c, n->begins[r->serial->position], n->ends[r->serial->position]);
    }
    if (r->unrolled)
        TN_PUSH(c, first, (tn_binding){r->unrolled->counter, tn_index_constant(c, 0)});
    tn_indices stored = tn_nest_store_indices(n, n->b), shape = n->stage->tensor->spans;
    tn_statements all = {0};
    for (int k = 0; k < r->depth; k++) {
        tn_indices earlier = {0};
        const tn_node *exists = tn_node_substitute(c, n->mask, first);
        TN_EACH (index, stored) {
            TN_PUSH(
                c, earlier,
                tn_index_substitute(c, shifted(c, index, step_counter(r), k - r->depth), first));
            const tn_index *at = earlier.items[index_at];
            if (tn_index_uses(c, index, step_counter(r)))
                exists = tn_node_and(c, exists,
                                     tn_node_and(c, tn_node_holds(c, at),
                                                 tn_node_less(c, at, shape.items[index_at])));
        }
        const tn_node *value =
            tn_element_load(c, tn_element_at(c, n->b, earlier, (tn_bindings){0}), exists);
        TN_PUSH(
            c, all,
            assign(n, row(n, r->history.buffer, tn_index_constant(c, k)), value, NULL, ONE_STEP));
    }
    TN_PUSH(c, all, body);
    return tn_statement_if(
        c, runs, tn_statement_allocate(c, r->history.buffer, tn_statement_block(c, all)), NULL);
}

/* Whether the elements lie along the unrolled loop, and so across the vectors. */
static bool is_across(const tn_nest *n, const tn_index *offset) {
    const tn_bounded_loop *unrolled = n->recurrence.unrolled;
    const tn_index *stride =
        unrolled && !offset->uses.buffers ? tn_index_stride(n->c, offset, unrolled->counter) : NULL;
    bool crosses = false;
    TN_EACH (loop, n->loops)
        crosses |= is_point_loop(n, loop) && loop->kind == TN_LOOP_VECTOR &&
                   tn_index_uses(n->c, offset, loop->counter);
    return crosses && (tn_index_is(stride, 1) || tn_index_is(stride, -1));
}

typedef struct tile {
    const tn_nest *n;
    const tn_buffer *line; /* the history, and then the tile's own results */
    const tn_index *step, *steps;
    tn_pool carried; /* by load: the load from `line` that stands for it */
    tn_statements parts;
    TN_LIST(const tn_buffer *) buffers;
} tile;

static const tn_buffer *new_registers(tile *t, const char *suffix, tn_type type,
                                      int64_t more_rows) {
    tn_context *c = t->n->c;
    const tn_index *size =
        tn_index_mul(c, t->n->recurrence.points, tn_index_plus(c, t->steps, more_rows));
    TN_PUSH(c, t->buffers,
            tn_buffer_new(c, tn_format(c, "%s.%s", t->n->stage->name, suffix), type,
                          TN_STORAGE_REGISTER, size));
    return t->buffers.items[t->buffers.count - 1];
}

static const tn_node *use_registers(tn_rewriter *r, const tn_node *node) {
    tile *t = r->data;
    const tn_nest *n = t->n;
    const tn_node *carried = *tn_map_slot(r->c, &t->carried, node, NULL);
    if (carried)
        return carried;
    if (node->op != TN_OP_LOAD || node->operands[0]->uses.buffers || !is_across(n, node->index))
        return NULL;
    tn_element staged = row(n, new_registers(t, "rows", node->type, 0), t->step);
    TN_PUSH(r->c, t->parts, assign(n, staged, node, n->mask, VECTOR_STEPS));
    return tn_element_load(r->c, staged, NULL);
}

const tn_statement *tn_nest_recurrent_tile(const tn_nest *n) {
    tn_context *c = n->c;
    const tn_recurrence *r = &n->recurrence;
    tile t = {n, .step = r->unrolled ? r->unrolled->counter->index : tn_index_constant(c, 0),
              .steps = r->unrolled ? n->ends[r->unrolled->position] : tn_index_constant(c, 1)};
    t.line = new_registers(&t, "line", n->stage->type, r->depth);
    TN_EACH_OF (read, tn_reads_in(c, n->stage->body)) {
        int64_t age = age_of(n, r, read);
        const tn_node *load = tn_nest_lower(n, read);
        if (age > 0 && age != UNRELATED && load->op == TN_OP_LOAD)
            *tn_map_slot(c, &t.carried, load, NULL) =
                tn_element_load(c, row(n, t.line, tn_index_plus(c, t.step, r->depth - age)), NULL);
    }
    for (int k = 0; k < r->depth; k++) {
        const tn_index *at = tn_index_constant(c, k);
        TN_PUSH(c, t.parts,
                assign(n, row(n, t.line, at),
                       tn_element_load(c, row(n, r->history.buffer, at), NULL), NULL, ONE_STEP));
    }
    const tn_node *value =
        tn_rewrite_node(&(tn_rewriter){.c = c, .node = use_registers, .data = &t},
                        tn_nest_lower(n, n->stage->body));
    tn_element result = row(n, t.line, tn_index_plus(c, t.step, r->depth)),
               own = tn_nest_own_element(n, n->b);
    TN_PUSH(c, t.parts, assign(n, result, value, n->mask, UNROLLED_STEPS));
    TN_PUSH(c, t.parts,
            assign(n, own, tn_element_load(c, result, NULL), n->mask,
                   is_across(n, own.offset) ? VECTOR_STEPS : UNROLLED_STEPS));
    for (int k = 0; r->serial && k < r->depth; k++)
        TN_PUSH(c, t.parts,
                assign(n, row(n, r->history.buffer, tn_index_constant(c, k)),
                       tn_element_load(c, row(n, t.line, tn_index_plus(c, t.steps, k)), NULL), NULL,
                       ONE_STEP));
    const tn_statement *s = tn_statement_block(c, t.parts);
    TN_EACH (buffer, t.buffers)
        s = tn_statement_allocate(c, buffer, s);
    return s;
}
