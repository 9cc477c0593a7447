/* Puts an extern function or an instruction in the place of the loops that it stands for. */
#include "lower/loops/nest.h"
#include "schedule/inner_sum.h"
#include "schedule/value_range.h"

static tn_bounded_loop *partner_of(const tn_nest *n, int axis) {
    return tn_bounded_loop_of(n->b, n->b->partners[axis]);
}

/* The element that an extern function works on. */
static tn_element output_of(const tn_nest *n) {
    if (!tn_pattern_is_extern(n->pattern))
        return (tn_element){0};
    const tn_totals *totals = &n->totals;
    return totals->subtotal.buffer ? totals->subtotal
           : totals->cache.buffer  ? totals->cache
                                   : totals->partial;
}

/* Whether the slack depends on one of the replaced loops, other than `except`. */
static bool is_in_tile(const tn_nest *n, const tn_index *slack, const tn_bounded_loop *except) {
    for (int p = n->b->vector_start; p < n->loops.count; p++)
        if (n->loops.items[p] != except && tn_index_uses(n->c, slack, n->loops.items[p]->counter))
            return true;
    return false;
}

/* The extent of the loop in an edge tile, as far as that depends on no other loop in the tile. */
static const tn_index *edge_extent(const tn_nest *n, const tn_bounded_loop *loop) {
    const tn_index *extent = loop->span;
    TN_EACH (tail, n->tails) {
        const tn_index *end =
            is_in_tile(n, tail.slack, loop) ? NULL : tn_tail_end(n->c, tail.slack, loop->counter);
        extent = end ? tn_index_min(n->c, extent, end) : extent;
    }
    return extent;
}

/* An intrinsic takes only the tiles that lie within all the stage's limits. */
static tn_nest within_limits(const tn_nest *n) {
    tn_nest inside = *n;
    inside.met_limits = (tn_nodes){0};
    TN_EACH (limit, n->stage->limits)
        TN_PUSH(n->c, inside.met_limits, tn_node_holds(n->c, limit.slack));
    return inside;
}

/* With `takes_edges`, an axis whose extent is a size name is offered the edge tiles too. */
static tn_match match_loops(const tn_nest *n, bool takes_edges) {
    tn_context *c = n->c;
    tn_partner *partners = TN_NEW(c, tn_partner, n->pattern->axes.count);
    TN_EACH (axis, n->pattern->axes) {
        const tn_bounded_loop *loop = partner_of(n, axis_at);
        if (loop)
            partners[axis_at] = (tn_partner){
                loop->name, loop->counter, loop->span,
                takes_edges && axis->extent->count ? edge_extent(n, loop) : loop->span};
    }
    tn_subject *subject = TN_MAKE(c, tn_subject, n->stage, n->b->values, .partners = partners,
                                  .output = output_of(n));
    TN_EACH (loop, n->loops) {
        if (loop_at >= n->b->vector_start)
            TN_PUSH(c, subject->counters, loop->counter);
        else if (loop->reduces && loop->loop->level >= n->level && loop->counter &&
                 !subject->outer_reduction)
            subject->outer_reduction = loop->name;
    }
    tn_nest inside = within_limits(n);
    TN_EACH_OF (read, tn_reads_in(c, n->stage->body))
        TN_PUSH(c, subject->loads, tn_nest_load(&inside, read));
    return tn_match_pattern(c, n->pattern, subject);
}

/* How many steps of an instruction that gives halves can add to the same ones. */
static int64_t steps_in_halves(const tn_nest *n) {
    const tn_node *const *factors = n->stage->body->operands;
    return tn_products_in_16_bits(n->bounds->plan, factors[0], factors[1]) / 2;
}

static tn_match best_match(const tn_nest *n) {
    if (tn_pattern_is_extern(n->pattern)) {
        tn_match match = match_loops(n, true);
        if (!match.mismatch.cause)
            return match;
    }
    tn_match match = match_loops(n, false);
    if (!match.mismatch.cause && n->pattern->intrinsic->implementation->joiner &&
        !steps_in_halves(n))
        match.mismatch = (tn_mismatch){
            tn_format(
                n->c,
                "adds two products in 16 bits, and those of '%s' are not known to be small enough",
                n->stage->name),
            .is_final = true};
    return match;
}

tn_mismatch tn_find_mismatch(tn_bounds *bounds, tn_bounded_stage *b) {
    if (bounds->mismatched)
        return bounds->mismatched == b ? bounds->mismatch : (tn_mismatch){0};
    if (!b->schedule->pattern)
        return (tn_mismatch){0};
    tn_nest n = tn_nest_new(bounds, b, tn_index_constant(bounds->c, 1));
    if (tn_pattern_is_instruction(n.pattern))
        n = tn_nest_at_level(&n, tn_inner_levels(n.stage));
    return best_match(&n).mismatch;
}

void tn_refuse_mismatch(tn_context *c, const tn_stage_schedule *schedule, tn_mismatch mismatch,
                        const char *hint) {
    TN_REFUSE(c, schedule->tensorized.step, "'%s' %s%s", schedule->pattern->intrinsic->name,
              mismatch.cause, hint);
}

tn_match tn_nest_match(const tn_nest *n) {
    tn_match match = best_match(n);
    if (match.mismatch.cause)
        tn_refuse_mismatch(n->c, n->b->schedule, match.mismatch, "");
    return match;
}

/* A pack holds zeros where its consumer's axis has ended, unless the intrinsic stops there. */
static bool is_zeroed_beyond(const tn_nest *n, const tn_node *found, tn_tail tail) {
    if (found->op != TN_OP_READ || !tail.loop || !tn_loop_is_axis(tail.loop) ||
        (tail.loop->reduces && tn_pattern_takes_any_depth(n->c, n->pattern)))
        return false;
    TN_EACH (axis, tn_producer(n->bounds->plan, found)->axes)
        if (axis->packed && tn_loop_descends(axis->packed, tail.loop) &&
            tn_node_uses(n->c, found, axis->packed->var))
            return true;
    return false;
}

/* Whether a whole tile can be computed across this tail: on zeros, into a cache. */
static bool is_padded(const tn_nest *n, const tn_match *match, tn_tail tail) {
    tn_context *c = n->c;
    if (!tail.loop || tail.is_limit ||
        (tail.loop->reduces ? !tn_match_ignores_zeros(match) : !n->totals.cache.buffer))
        return false;
    TN_EACH (operand, match->operands) {
        if (operand.wanted->op != TN_OP_READ || is_zeroed_beyond(n, operand.found, tail))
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
        bool is_open = is_in_tile(n, tail.slack, NULL);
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
        return pointer_to(match, pattern->output, output_of(n));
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
    return tn_nest_assign(n, n->b->vector_start, output_of(n), value);
}

/* Joins what the function has summed from zero with the running total. */
static const tn_statement *add_subtotal(const tn_nest *n, void *data, const tn_node *total) {
    tn_context *c = n->c;
    tn_op reduction = n->stage->reduction;
    if (total == tn_reduction_identity(c, reduction, n->stage->type))
        return tn_statement_nothing();
    return fill_output(
        n, data, tn_node_binary(c, reduction, total, tn_element_load(c, output_of(n), n->mask)));
}

const tn_statement *tn_nest_call(const tn_nest *n, const tn_statement *otherwise) {
    tn_context *c = n->c;
    const tn_buffer *subtotal = n->totals.subtotal.buffer;
    int start = n->b->vector_start;
    tn_match match = tn_nest_match(n);
    const tn_statement *before = NULL;
    bool starts_afresh = subtotal && match.accumulates;
    if (starts_afresh)
        before =
            fill_output(n, NULL, tn_reduction_identity(c, n->stage->reduction, n->stage->type));
    else if (match.accumulates)
        before = tn_nest_resume(n, start, fill_output, NULL);
    else if (!n->stage->reduction && n->pattern->stage->old->is_read)
        before = fill_output(n, NULL, tn_element_load(c, n->totals.partial, n->mask));
    const tn_statement *parts[] = {
        before, make_call(n, &match),
        starts_afresh ? tn_nest_resume(n, start, add_subtotal, NULL) : NULL,
        tn_nest_suspend(n, start, tn_element_load(c, output_of(n), n->mask))};
    const tn_statement *s = tn_statement_block(c, (tn_statements){parts, TN_COUNT(parts), 0});
    return tn_statement_if(c, is_whole(n, &match),
                           subtotal ? tn_statement_allocate(c, subtotal, s) : s, otherwise);
}

/* The operand as a vector along the loops of its dimensions, zero beyond the reduction's end. */
static const tn_node *spread(const tn_nest *n, const tn_match *match, tn_operand_pair operand) {
    tn_context *c = n->c;
    const tn_node *value = tn_nest_lower(n, operand.found);
    TN_EACH (tail, n->masked_tails)
        if (tn_tail_reduces(tail) && !tail.is_limit && tn_match_ignores_zeros(match) &&
            !is_zeroed_beyond(n, operand.found, tail))
            value = tn_node_select(c, tn_node_holds(c, tail.slack), value,
                                   tn_node_zero(c, value->type));
    tn_nodes parts = {0};
    TN_PUSH(c, parts, value);
    for (int d = 1; d < operand.wanted->count; d++)
        TN_EACH (axis, n->pattern->axes)
            if (partner_of(n, axis_at) && tn_node_uses(c, operand.wanted->operands[d], axis->var))
                TN_PUSH(c, parts, tn_node_index(c, partner_of(n, axis_at)->counter->index));
    return tn_node_make(c, (tn_node){.op = TN_OP_SPREAD, .type = value->type, .count = parts.count},
                        parts.items);
}

static const tn_node *instruction_operand(const tn_nest *n, const tn_match *match,
                                          tn_instruction_operand wanted, const tn_node *old) {
    if (!wanted.array)
        return tn_node_integer(n->c, TN_I64, wanted.immediate);
    if (wanted.array == n->pattern->stage->tensor->array)
        return old;
    TN_EACH (operand, match->operands)
        if (operand.wanted->op == TN_OP_READ &&
            tn_pattern_operand(n->pattern, operand.wanted)->tensor->array == wanted.array)
            return spread(n, match, operand);
    TN_REFUSE(n->c, n->b->schedule->tensorized.step,
              "'%s' passes '%s' to its instruction, but its definition does not read it",
              n->pattern->intrinsic->name, wanted.array->name);
}

static const tn_node *instruction_node(const tn_nest *n, const tn_kernel *intrinsic,
                                       tn_nodes operands) {
    tn_node form = {.op = TN_OP_INSTRUCTION, .type = n->stage->type, .count = operands.count};
    form.intrinsic = intrinsic;
    return tn_node_make(n->c, form, operands.items);
}

bool tn_nest_sums_in_halves(const tn_nest *n) {
    if (!n->level || n->level < tn_inner_levels(n->b->stage) ||
        !tn_pattern_is_instruction(n->pattern) || !n->pattern->intrinsic->implementation->joiner ||
        n->b->stage->limits.count)
        return false;
    tn_nest_match(n); /* refuses a term that is no product */
    int64_t steps = 1;
    for (int p = n->tile; p < n->b->vector_start; p++)
        if (n->loops.items[p]->reduces)
            steps = tn_saturating_mul(steps, tn_index_greatest(n->c, n->loops.items[p]->span));
    return steps <= steps_in_halves(n);
}

const tn_node *tn_nest_join_halves(const tn_nest *n, const tn_node *start, const tn_node *halves) {
    enum { ONE_IN_EACH_HALF = 0x10001 };
    const tn_node *operands[] = {halves, tn_node_integer(n->c, TN_I32, ONE_IN_EACH_HALF)};
    return tn_node_binary(n->c, TN_OP_ADD, start,
                          instruction_node(n, n->pattern->intrinsic->implementation->joiner,
                                           (tn_nodes){operands, TN_COUNT(operands), 0}));
}

const tn_node *tn_nest_instruction(const tn_nest *n, const tn_node *old, const tn_node **applies) {
    tn_context *c = n->c;
    const tn_kernel *intrinsic = n->pattern->intrinsic;
    tn_nest inside = within_limits(n);
    n = &inside;
    tn_match match = tn_nest_match(n);
    *applies = tn_node_test(c, true);
    TN_EACH (tail, n->masked_tails) {
        if (!tail.is_limit && (!tn_tail_reduces(tail) || tn_match_ignores_zeros(&match)))
            continue;
        if (!n->stage->reduction)
            TN_REFUSE(c, n->b->schedule->tensorized.step,
                      "the range of '%s' ends inside the tile of '%s'",
                      tail.loop ? tail.loop->name : n->stage->name, intrinsic->name);
        const tn_index *least =
            tn_index_interval(c, tail.slack, (tn_ranges){0}, n->b->depth + n->b->vector_start)
                .lower;
        *applies =
            tn_node_and(c, *applies, least ? tn_node_holds(c, least) : tn_node_test(c, false));
    }
    tn_nodes operands = {0};
    TN_EACH (operand, intrinsic->implementation->operands)
        TN_PUSH(c, operands, instruction_operand(n, &match, operand, old));
    if (intrinsic->implementation->joiner) {
        bool stays_in_halves = tn_nest_sums_in_halves(n);
        TN_PUSH(c, operands, stays_in_halves ? old : tn_node_zero(c, old->type));
        const tn_node *halves = instruction_node(n, intrinsic, operands);
        return stays_in_halves ? halves : tn_nest_join_halves(n, old, halves);
    }
    const tn_node *value = instruction_node(n, intrinsic, operands);
    return intrinsic->implementation->is_added ? tn_node_binary(c, TN_OP_ADD, old, value) : value;
}
