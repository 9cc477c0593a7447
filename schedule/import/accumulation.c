/* A statement that only accumulates along a `for` becomes a reduction over its variable, so that
 * the total can stay in registers.
 *
 *   for k in K { S[i] = S[i] + e }    becomes    S[i] += sum(e for k in K)
 *
 * The survey finds those variables, and the second import makes reduction axes of them. */
#include "schedule/import/importer.h"

/* Gives e, and notes the `+` in the stage; or null if anything else in the `for` reads S. */
static const tn_node *find_accumulation(tn_importer *im, tn_stage *stage, const tn_node *old) {
    tn_context *c = im->c;
    tn_op op;
    const tn_node *term = tn_accumulated_term(c, stage, old, &op);
    if (!term)
        return NULL;
    for (int id = stage->id; id < im->pipeline->stages.count; id++)
        TN_EACH_OF (expression, tn_stage_expressions(c, im->pipeline->stages.items[id]))
            if ((id != stage->id || (expression != stage->body && expression != old)) &&
                tn_node_reads(c, expression, stage->old))
                return NULL;
    stage->accumulation = op;
    return term;
}

/* Whether the range of an axis over the results depends on the `for` variable `axis`. The variables
 * with a bit in `reducing` do not count as such axes. */
static bool decides_range(tn_context *c, const tn_stage *stage, const tn_loop *axis,
                          unsigned reducing) {
    TN_EACH (limit, stage->limits) {
        if (!limit.axis || limit.axis == axis || limit.axis->reduces)
            continue;
        int at = tn_loop_find(stage->for_axes, limit.axis);
        if (!(at >= 0 && reducing >> at & 1) && tn_index_uses(c, limit.slack, axis->var))
            return true;
    }
    return false;
}

/* A bit for each `for` variable on which nothing but the added term depends. It can be a reduction
 * axis, as long as each variable inside it is one too, or picks elements of its own. */
static unsigned find_reducing_loops(tn_context *c, const tn_stage *stage) {
    tn_indices indices = tn_stage_store_indices(c, stage, stage);
    unsigned found = 0;
    for (int i = stage->for_axes.count - 1; i >= 0; i--) {
        const tn_loop *axis = stage->for_axes.items[i];
        bool is_used = false, is_dimension = false;
        TN_EACH (index, indices) {
            is_used |= tn_index_uses(c, index, axis->var);
            is_dimension |= !tn_uses_vary(tn_index_sub(c, index, axis->var->index)->uses);
        }
        is_used |= decides_range(c, stage, axis, found);
        if (is_used && !is_dimension)
            break;
        found |= (unsigned)!is_used << i;
    }
    return found;
}

void tn_import_accumulation(tn_importer *im, tn_stage *stage, const tn_definition *definition,
                            const tn_node *old) {
    const tn_node *term = find_accumulation(im, stage, old);
    tn_finding *finding = tn_finding_of(im, definition);
    /* After the stage comes the version that an iteration starts with, and then any temporaries. */
    bool has_temporaries = im->pipeline->stages.count > stage->id + 2;
    if (im->is_survey && term && !has_temporaries)
        finding->reducing_loops = find_reducing_loops(im->c, stage);
    if (im->is_survey || !finding->reducing_loops)
        return;
    TN_ASSERT(im->c, term != NULL);
    stage->reduction = stage->accumulation;
    stage->body = term;
    /* The store now stands outside the loops in which it was proved to be in bounds. */
    tn_indices indices = tn_read_indices(im->c, old);
    TN_EACH (index, indices) {
        const tn_index *last = tn_index_plus(im->c, stage->tensor->shape.items[index_at], -1);
        tn_import_stage_limit(im, stage, index);
        tn_import_stage_limit(im, stage, tn_index_sub(im->c, last, index));
    }
    stage->initial =
        tn_read_new(im->c, stage->old, indices, tn_within(im->c, indices, stage->tensor->shape));
    ((tn_stage *)stage->old)->is_read = false;
}
