/* distribute: the variable of a `for` whose iterations are independent becomes an axis of each
 * statement. The temporaries get a dimension for it, and totals a reduction.
 *
 *   for i in N {                    D[i in N] = X[i] - Y[i]
 *     D[] = X[i] - Y[i]       ->    S[] += sum(D[i] * D[i] for i in N)
 *     S[] += D[] * D[]
 *   } */
#include "schedule/statements/edit.h"

enum { FEW_ELEMENTS = 16 };

typedef struct distribution {
    tn_editor *e;
    tn_statement_run loop;
    const tn_symbol *variable;
    tn_stored_arrays stored;
    const tn_array **widened; /* by id: a temporary of the loop, with its new dimension */
    int *positions;           /* likewise: where that dimension lies */
} distribution;

static distribution distribution_of(tn_editor *e, tn_statement_run loop) {
    return (distribution){e, loop, tn_editor_statement(e, loop.first)->loops.items[loop.depth],
                          .stored = tn_find_stored_arrays(e, loop)};
}

/* Whether the terms may differ from one iteration to the next. */
static bool vary(const distribution *d, tn_terms terms) {
    TN_EACH_OF (read, tn_term_reads(d->e->c, terms))
        if (d->stored.by_id[read->array->id])
            return true;
    return tn_uses_axis(d->e->c, terms, d->variable);
}

/* How the statement joins a term to the same elements in each iteration; or TN_OP_NONE. */
static tn_op joining_of(const distribution *d, const tn_definition *definition) {
    tn_editor *e = d->e;
    int side = tn_update_operand(e, definition);
    const tn_term *term = side < 0 ? definition->body : definition->body->operands.items[side];
    bool joins = (definition->accumulates || side >= 0) && !vary(d, definition->indices) &&
                 !vary(d, tn_bounds_of(e->c, definition->axes));
    tn_terms terms = tn_bounds_of(e->c, definition->reduction_axes);
    TN_PUSH(e->c, terms, term);
    TN_EACH_OF (read, tn_term_reads(e->c, terms))
        joins &= read->array->id != definition->array->id;
    TN_EACH (axis, definition->axes)
        joins &= tn_editor_count(e, axis) != NULL;
    return !joins                                                         ? TN_OP_NONE
           : definition->accumulates || definition->body->op == TN_OP_SUB ? TN_OP_ADD
                                                                          : definition->body->op;
}

static bool store_apart(tn_editor *e, const tn_definition *a, const tn_definition *b) {
    for (int i = 0; b->indices.count && i < a->indices.count; i++) {
        const tn_index *own = tn_editor_index(e, a->indices.items[i]),
                       *other = tn_editor_index(e, b->indices.items[i]);
        if (own && other && !own->count && !other->count && own != other)
            return true;
    }
    return false;
}

/* Whether the loop does nothing with the tensor but join terms to it, each element in one way. */
static bool is_total(const distribution *d, const tn_stored_array *stored) {
    enum { MOST_USES = 64 };
    if (stored->declaration || stored->uses.count > MOST_USES)
        return false;
    tn_op ways[MOST_USES];
    TN_EACH (use, stored->uses) {
        ways[use_at] = use.statement->array->id == stored->array->id ? joining_of(d, use.statement)
                                                                     : TN_OP_NONE;
        bool fits = ways[use_at] != TN_OP_NONE;
        for (int i = 0; i < use_at; i++)
            fits &= ways[i] == ways[use_at] ||
                    store_apart(d->e, use.statement, stored->uses.items[i].statement);
        if (!fits)
            return false;
    }
    return true;
}

/* Once a total is stored outside the loop, it is stored even if that has no iterations. */
static bool can_always_store(const distribution *d, const tn_definition *definition) {
    tn_editor *e = d->e;
    const tn_index *count = tn_editor_count(e, d->variable);
    bool is_within = !definition->array->stored.count;
    TN_EACH (term, definition->indices) {
        const tn_index *index = tn_editor_index(e, term),
                       *extent = tn_editor_index(e, definition->array->extents.items[term_at]);
        is_within &= index && extent && tn_index_is_natural(e->c, index) &&
                     tn_index_is_natural(e->c, tn_index_slack(e->c, index, extent));
    }
    return is_within || (count && tn_index_least(e->c, count) > 0);
}

const char *tn_distribute_obstacle(tn_editor *e, tn_statement_run loop, bool has_blocks) {
    tn_context *c = e->c;
    distribution d = distribution_of(e, loop);
    const char *name = d.variable->name;
    const tn_index *count = tn_editor_count(e, d.variable);
    if (vary(&d, tn_bounds_of(c, (tn_symbols){&d.variable, 1, 1})))
        return tn_format(c, "the range of '%s' reads a tensor that may change", name);
    if (has_blocks && !count)
        return tn_format(c, "blocks of '%s' need a range that reads no tensor", name);
    for (int at = loop.first; at < loop.end; at++) {
        const tn_definition *definition = tn_editor_statement(e, at);
        tn_symbols inner = {definition->loops.items + loop.depth + 1,
                            definition->loops.count - loop.depth - 1, 0};
        if (vary(&d, tn_bounds_of(c, inner)))
            return tn_format(c, "the `for` around '%s' has a range that differs along '%s'",
                             tn_definition_name(definition), name);
        if (tn_larger(definition->axes.count, definition->reduction_axes.count) >= TN_MAX_RANK)
            return tn_format(c, "'%s' would have more than %d axes", tn_definition_name(definition),
                             TN_MAX_RANK);
    }
    TN_EACH (stored, d.stored.all) {
        bool is_summed = is_total(&d, stored);
        TN_EACH (use, stored->uses)
            is_summed = is_summed && (has_blocks || can_always_store(&d, use.statement));
        if (!stored->declaration && !is_summed &&
            !tn_iterations_stay_apart(e, stored, name, loop.depth))
            return tn_format(c, "iterations of '%s' may meet at one element, in %s", name,
                             tn_meeting_text(e, stored, name, loop.depth));
    }
    return NULL;
}

/* The new dimension comes last in a temporary of a few elements, so that vectors run along it. */
static void widen_temporary(distribution *d, const tn_stored_array *stored, const tn_symbol *axis) {
    tn_context *c = d->e->c;
    int64_t elements = 1;
    TN_EACH (own, stored->declaration->axes) {
        const tn_index *count = own->extent ? tn_editor_count(d->e, own) : NULL;
        elements =
            count && !count->count ? tn_saturating_mul(elements, count->constant) : INT64_MAX;
    }
    tn_array *wide = tn_duplicate(c, stored->array, sizeof *wide);
    int position = d->positions[wide->id] = elements < FEW_ELEMENTS ? wide->extents.count : 0;
    wide->extents = tn_with_term(c, wide->extents, position, axis->extent);
    d->e->kernel.arrays.items[wide->id] = d->widened[wide->id] = wide;
}

static const tn_term *widen_read(void *data, const tn_term *read) {
    const distribution *d = data;
    tn_context *c = d->e->c;
    if (!d->widened[read->array->id])
        return read;
    tn_term *wide = tn_duplicate(c, read, sizeof *read);
    wide->array = d->widened[read->array->id];
    wide->operands = tn_with_term(c, read->operands, d->positions[read->array->id],
                                  tn_symbol_term(c, d->variable));
    return wide;
}

static void add_axis(const distribution *d, tn_definition *definition, const tn_symbol *axis) {
    tn_context *c = d->e->c;
    int id = definition->array->id, position = d->positions[id];
    if (d->widened[id] && definition->indices.count)
        definition->indices =
            tn_with_term(c, definition->indices, position, tn_symbol_term(c, axis));
    definition->axes =
        tn_with_axis(c, definition->axes, definition->indices.count ? 0 : position, axis);
    if (d->widened[id])
        definition->array = d->widened[id];
    else
        tn_notice_whole_store(d->e, definition);
}

void tn_distribute_loop(tn_editor *e, tn_statement_run loop, int64_t block) {
    tn_context *c = e->c;
    distribution d = distribution_of(e, loop);
    tn_axis_blocks blocks =
        block ? tn_cut_in_blocks(e, d.variable, block, tn_editor_statement(e, loop.first)->loops)
              : (tn_axis_blocks){0};
    const tn_symbol *axis =
        block ? tn_axis_between(c, d.variable, blocks.start, blocks.end) : d.variable;
    d.widened = TN_NEW(c, const tn_array *, e->kernel.arrays.count);
    d.positions = TN_NEW(c, int, e->kernel.arrays.count);
    TN_EACH (stored, d.stored.all)
        if (stored->declaration)
            widen_temporary(&d, stored, axis);
    tn_change_reads(e, loop, widen_read, &d);
    for (int at = loop.end - 1; at >= loop.first; at--) {
        tn_definition *definition = tn_editor_edit(e, at);
        tn_symbols loops = {0};
        TN_EACH (variable, definition->loops)
            if (variable_at != loop.depth || block)
                TN_PUSH(c, loops, variable_at == loop.depth ? blocks.counter : variable);
        definition->loops = loops;
        if (is_total(&d, d.stored.by_id[definition->array->id]))
            tn_add_reduction(e, at, axis);
        else
            add_axis(&d, definition, axis);
    }
}
