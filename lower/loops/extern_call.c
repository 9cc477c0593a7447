/* Calls an extern function in the place of its loops, on the tiles that it can take. */
#include "lower/loops/intrinsic.h"

/* Whether a whole tile can be computed across this tail: on zeros, into a cache. */
static bool is_padded(const tn_nest *n, const tn_match *match, tn_tail tail) {
    tn_context *c = n->c;
    if (!tail.loop || tail.is_limit ||
        (tail.loop->reduces ? !tn_match_ignores_zeros(match) : !n->totals.cache.buffer))
        return false;
    TN_EACH (operand, match->operands) {
        if (operand.wanted->op != TN_OP_READ || tn_is_zeroed_beyond(n, operand.found, tail))
            continue;
        const tn_index *offset = tn_subject_load(match->subject, operand.found).element.offset;
        TN_EACH (loop, n->loops)
            if (loop->counter && tn_index_uses(c, tail.slack, loop->counter) &&
                (tail.loop->reduces || tn_index_uses(c, offset, loop->counter)))
                return false;
    }
    return true;
}

/* The test that the extern function can take the present tile. */
static const tn_node *is_whole(const tn_nest *n, const tn_match *match) {
    tn_context *c = n->c;
    const tn_bounded_stage *b = n->b;
    const tn_node *test = tn_node_test(c, true);
    tn_ranges ranges = {0};
    for (int i = 0; i < n->pattern->axes.count; i++) {
        tn_partner loop = match->subject->partners[i];
        if (!loop.name)
            continue;
        const tn_index *last = tn_index_plus(c, loop.extent, -1);
        TN_PUSH(c, ranges, (tn_range){loop.counter, {tn_index_constant(c, 0), last}});
        test = tn_node_and(c, test, tn_node_holds(c, last));
    }
    TN_EACH (axis, n->stage->reduction_axes)
        test = tn_node_and(
            c, test, tn_node_holds(c, tn_index_plus(c, tn_bounded_loop_of(b, axis)->extent, -1)));
    TN_EACH (tail, n->tails) {
        bool is_open = tn_replaced_loops_move(n, tail.slack, NULL);
        if (!is_open && !(tn_tail_reduces(tail)))
            continue;
        const tn_index *least = is_open && is_padded(n, match, tail)
                                    ? tn_nest_best_slack(n, tail, b->vector_start - 1)
                                    : NULL;
        if (!least)
            least = tn_index_interval(c, tail.slack, ranges, b->depth + b->vector_start).lower;
        test = tn_node_and(c, test, least ? tn_node_holds(c, least) : tn_node_test(c, false));
    }
    return test;
}

static tn_call_argument pointer_to(const tn_match *match, const tn_node *wanted,
                                   tn_element element) {
    return (tn_call_argument){element.buffer, tn_match_pointer(match, wanted, element.offset),
                              NULL};
}

static tn_call_argument argument_for(const tn_nest *n, const tn_match *match,
                                     tn_parameter parameter) {
    const tn_pattern *pattern = n->pattern;
    if (parameter.array == pattern->stage->tensor->array)
        return pointer_to(match, pattern->output, tn_extern_output(n));
    TN_EACH (operand, match->operands) {
        if (parameter.scalar && operand.wanted == pattern->pipeline->symbols[parameter.scalar->id])
            return (tn_call_argument){.value = tn_nest_lower(n, operand.found)};
        if (operand.wanted->op == TN_OP_READ &&
            tn_pattern_operand(pattern, operand.wanted)->tensor->array == parameter.array)
            return pointer_to(match, operand.wanted,
                              tn_subject_load(match->subject, operand.found).element);
    }
    /* The intrinsic does not use this parameter. */
    return (tn_call_argument){
        .value = tn_node_zero(n->c, parameter.scalar ? parameter.scalar->type : TN_I64)};
}

static const tn_statement *make_call(const tn_nest *n, const tn_match *match) {
    tn_context *c = n->c;
    const tn_kernel *intrinsic = n->pattern->intrinsic;
    tn_call_arguments arguments = {0};
    TN_EACH (parameter, intrinsic->parameters)
        TN_PUSH(c, arguments, argument_for(n, match, parameter));
    TN_EACH (size, n->pattern->pipeline->open_sizes)
        TN_PUSH(c, arguments,
                (tn_call_argument){
                    .value = tn_node_index(c, tn_index_substitute(c, size->index, match->sizes))});
    const tn_implementation *implementation = intrinsic->implementation;
    return tn_statement_new(
        c, (tn_statement){TN_CALL, .call = {implementation->symbol, .arguments = arguments}});
}

static const tn_statement *fill_output(const tn_nest *n, void *data, const tn_node *value) {
    (void)data;
    return tn_nest_assign(n, n->b->vector_start, tn_extern_output(n), value);
}

/* Joins what the function has summed from zero with the running total. */
static const tn_statement *add_subtotal(const tn_nest *n, void *data, const tn_node *total) {
    tn_context *c = n->c;
    tn_op reduction = n->stage->reduction;
    if (total == tn_nest_identity(n))
        return tn_statement_nothing();
    return fill_output(
        n, data,
        tn_node_binary(c, reduction, total, tn_element_load(c, tn_extern_output(n), n->mask)));
}

const tn_statement *tn_nest_call(const tn_nest *n, const tn_statement *otherwise) {
    tn_context *c = n->c;
    const tn_buffer *subtotal = n->totals.subtotal.buffer;
    int start = n->b->vector_start;
    tn_match match = tn_nest_match(n);
    const tn_statement *before = NULL;
    bool starts_afresh = subtotal && match.accumulates;
    if (starts_afresh)
        before = fill_output(n, NULL, tn_nest_identity(n));
    else if (match.accumulates)
        before = tn_nest_resume(n, start, fill_output, NULL);
    else if (!n->stage->reduction && n->pattern->stage->old->is_read)
        before = fill_output(n, NULL, tn_element_load(c, n->totals.partial, n->mask));
    const tn_statement *parts[] = {
        before, make_call(n, &match),
        starts_afresh ? tn_nest_resume(n, start, add_subtotal, NULL) : NULL,
        tn_nest_suspend(n, start, tn_element_load(c, tn_extern_output(n), n->mask))};
    const tn_statement *s = tn_statement_block(c, (tn_statements){parts, TN_COUNT(parts), 0});
    return tn_statement_if(c, is_whole(n, &match),
                           subtotal ? tn_statement_allocate(c, subtotal, s) : s, otherwise);
}
