/* Puts a matched extern function or instruction in the place of the loops it stands for. */
#include "schedule/tensorize/match.h"

/* A pack holds zeros where its reader's axis has ended. */
static bool is_zeroed_beyond(tn_context *c, const tn_node *found, tn_guard guard) {
    if (found->op != TN_OP_READ || found->stage->kind != TN_STAGE_PACK || !guard.loop ||
        !tn_loop_is_axis(guard.loop))
        return false;
    TN_EACH (axis, found->stage->axes)
        if (tn_loop_descends(axis->spans, guard.loop) && tn_node_uses(c, found, axis->spans->var))
            return true;
    return false;
}

static bool is_in_tile(tn_context *c, const tn_stage *stage, const tn_index *slack,
                       const tn_loop *except) {
    for (int p = stage->sealed; p < stage->nest.count; p++)
        if (stage->nest.items[p] != except &&
            tn_index_uses(c, slack, stage->nest.items[p]->counter))
            return true;
    return false;
}

/* Whether a whole tile can be computed across this edge: on zeros, into a cache. */
static bool is_padded(const tn_nest *n, tn_guard guard) {
    tn_context *c = n->c;
    const tn_match *match = n->stage->match;
    if (!guard.loop || (guard.loop->reduces ? !tn_match_ignores_zeros(c, match) : !n->cache.buffer))
        return false;
    TN_EACH (operand, match->operands) {
        if (operand.wanted->op != TN_OP_READ || is_zeroed_beyond(c, operand.found, guard))
            continue;
        if (guard.loop->reduces || is_in_tile(c, n->stage, guard.slack, NULL)) {
            const tn_index *offset = tn_bound_offset(c, n->stage, operand.found);
            TN_EACH (loop, n->stage->nest)
                if (loop->counter && tn_index_uses(c, guard.slack, loop->counter) &&
                    (guard.loop->reduces || tn_index_uses(c, offset, loop->counter)))
                    return false;
        }
    }
    return true;
}

/* A size name takes the true extent of its loop, as far as that depends on no other in the tile. */
static const tn_index *true_extent(const tn_nest *n, const tn_loop *axis, const tn_loop *loop) {
    tn_context *c = n->c;
    const tn_index *extent = loop->span;
    TN_EACH (guard, n->stage->guards) {
        if (!axis->extent->count || is_in_tile(c, n->stage, guard.slack, loop))
            continue;
        const tn_index *end = tn_guard_end(c, guard.slack, loop->counter);
        extent = end ? tn_index_min(c, extent, end) : extent;
    }
    return extent;
}

static const tn_node *is_whole(const tn_nest *n, const tn_index *const *extents) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage;
    const tn_node *test = tn_node_test(c, true);
    tn_ranges ranges = {0};
    TN_EACH (loop, stage->match->loops) {
        if (!loop)
            continue;
        const tn_index *last = tn_index_plus(c, extents ? extents[loop_at] : loop->span, -1);
        TN_PUSH(c, ranges, (tn_range){loop->counter, {tn_index_constant(c, 0), last}});
        test = tn_node_and(c, test, tn_node_holds(c, last));
    }
    TN_EACH (axis, stage->reduction_axes)
        test = tn_node_and(c, test, tn_node_holds(c, tn_index_plus(c, axis->extent, -1)));
    TN_EACH (guard, stage->guards) {
        bool is_open = is_in_tile(c, stage, guard.slack, NULL);
        if (!is_open && !(guard.loop && guard.loop->reduces))
            continue;
        const tn_index *least =
            tn_index_interval(c, guard.slack, ranges, stage->depth + stage->sealed).lower;
        if (is_open && is_padded(n, guard) && tn_nest_best_slack(n, guard.slack, stage->sealed - 1))
            least = tn_nest_best_slack(n, guard.slack, stage->sealed - 1);
        test = tn_node_and(c, test, least ? tn_node_holds(c, least) : tn_node_test(c, false));
    }
    return test;
}

static tn_call_argument argument_for(const tn_nest *n, tn_parameter parameter) {
    tn_context *c = n->c;
    const tn_match *match = n->stage->match;
    tn_element home = tn_match_home(n);
    if (parameter.array == match->pattern->array)
        return (tn_call_argument){
            home.buffer, tn_match_pointer(n, tn_match_output(c, match), home.offset), NULL};
    TN_EACH (operand, match->operands) {
        if (parameter.scalar &&
            operand.wanted == match->plan->signature->symbols[parameter.scalar->id])
            return (tn_call_argument){.value = tn_nest_lower(n, operand.found)};
        if (operand.wanted->op != TN_OP_READ || operand.wanted->stage->array != parameter.array)
            continue;
        const tn_index *offset =
            tn_match_pointer(n, operand.wanted, tn_bound_offset(c, n->stage, operand.found));
        return (tn_call_argument){operand.found->stage->memory.buffer,
                                  tn_index_value(c, tn_nest_lower(n, tn_node_index(c, offset))),
                                  NULL};
    }
    /* The intrinsic does not use this parameter. */
    return (tn_call_argument){
        .value = tn_node_zero(c, parameter.scalar ? parameter.scalar->type : TN_I64)};
}

static const tn_statement *make_call(const tn_nest *n) {
    tn_context *c = n->c;
    const tn_kernel *intrinsic = n->stage->intrinsic;
    const tn_match *match = n->stage->match;
    tn_call_arguments arguments = {0};
    TN_EACH (parameter, intrinsic->parameters)
        TN_PUSH(c, arguments, argument_for(n, parameter));
    TN_EACH (size, match->plan->signature->open_sizes)
        TN_PUSH(c, arguments,
                (tn_call_argument){
                    .value = tn_node_index(c, tn_index_substitute(c, size->index, match->sizes))});
    const tn_implementation *implementation = intrinsic->implementation;
    return tn_statement_new(
        c, (tn_statement){TN_CALL,
                          .call = {implementation->symbol, implementation->address, arguments}});
}

static const tn_statement *move_home(const tn_nest *n, void *data, const tn_node *value) {
    (void)data;
    return tn_nest_assign(n, n->stage->sealed, tn_match_home(n), value);
}

const tn_statement *tn_nest_call(const tn_nest *n, const tn_statement *otherwise) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage;
    const tn_match *match = stage->match;
    const tn_index **extents = TN_NEW(c, const tn_index *, match->axes.count);
    TN_EACH (loop, match->loops)
        extents[loop_at] = loop ? true_extent(n, match->axes.items[loop_at], loop) : NULL;
    if (!tn_match_operands(n, extents)) {
        extents = NULL;
        tn_match_operands(n, NULL);
    }
    const tn_statement *before = NULL;
    if (match->accumulates)
        before = tn_nest_resume(n, stage->sealed, move_home, NULL);
    else if (!stage->reduction && match->pattern->old->is_read)
        before = move_home(n, NULL, tn_element_load(c, n->partial, n->mask));
    const tn_statement *parts[] = {
        before, make_call(n),
        tn_nest_suspend(n, stage->sealed, tn_element_load(c, tn_match_home(n), n->mask))};
    return tn_statement_if(c, is_whole(n, extents),
                           tn_statement_block(c, (tn_statements){parts, TN_COUNT(parts), 0}),
                           otherwise);
}

/* The operand as a vector along the loops of its dimensions, zero beyond the reduction's end. */
static const tn_node *spread(const tn_nest *n, tn_operand_pair operand, bool fills_zeros) {
    tn_context *c = n->c;
    const tn_match *match = n->stage->match;
    const tn_node *value = tn_nest_lower(n, operand.found);
    TN_EACH (guard, n->open_guards)
        if (fills_zeros && guard.loop && guard.loop->reduces &&
            !is_zeroed_beyond(c, operand.found, guard))
            value = tn_node_select(c, tn_node_holds(c, guard.slack), value,
                                   tn_node_zero(c, value->type));
    tn_nodes parts = {0};
    TN_PUSH(c, parts, value);
    for (int d = 1; d < operand.wanted->count; d++) {
        TN_EACH (axis, match->axes) {
            const tn_loop *loop = match->loops.items[axis_at];
            if (loop && tn_node_uses(c, operand.wanted->operands[d], axis->var))
                TN_PUSH(c, parts, tn_node_index(c, loop->counter->index));
        }
    }
    return tn_node_make(c, (tn_node){.op = TN_OP_SPREAD, .type = value->type, .count = parts.count},
                        parts.items);
}

static const tn_node *instruction_operand(const tn_nest *n, tn_instruction_operand wanted,
                                          const tn_node *old, bool fills_zeros) {
    const tn_match *match = n->stage->match;
    if (!wanted.array)
        return tn_node_integer(n->c, TN_I64, wanted.immediate);
    if (wanted.array == match->pattern->array)
        return old;
    TN_EACH (operand, match->operands)
        if (operand.wanted->op == TN_OP_READ && operand.wanted->stage->array == wanted.array)
            return spread(n, operand, fills_zeros);
    tn_fail(n->c, n->stage->tensorization->where,
            "tensorize: '%s' passes '%s' to its instruction, but its definition does not read it",
            n->stage->intrinsic->name, wanted.array->name);
}

const tn_node *tn_nest_instruction(const tn_nest *n, const tn_node *old, const tn_node **applies) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage;
    bool fills_zeros = tn_match_ignores_zeros(c, stage->match);
    *applies = tn_node_test(c, true);
    TN_EACH (guard, n->open_guards) {
        if (fills_zeros || !guard.loop || !guard.loop->reduces)
            continue;
        const tn_index *least =
            tn_index_interval(c, guard.slack, (tn_ranges){0}, stage->depth + stage->sealed).lower;
        *applies =
            tn_node_and(c, *applies, least ? tn_node_holds(c, least) : tn_node_test(c, false));
    }
    tn_nodes operands = {0};
    TN_EACH (operand, stage->intrinsic->implementation->operands)
        TN_PUSH(c, operands, instruction_operand(n, operand, old, fills_zeros));
    tn_node form = {.op = TN_OP_INSTRUCTION, .type = stage->type, .count = operands.count};
    form.intrinsic = stage->intrinsic;
    const tn_node *value = tn_node_make(c, form, operands.items);
    return stage->intrinsic->implementation->is_added ? tn_node_binary(c, TN_OP_ADD, old, value)
                                                      : value;
}
