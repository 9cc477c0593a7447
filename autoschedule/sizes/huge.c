/* The class of run-time sizes for which a temporary is too large to be stored whole, as the
 * distances of all pairs of points are. */
#include "autoschedule/sizes/classes.h"
#include "ir/size_terms.h"
#include "schedule/import/pipeline.h"

/* How many times the elements of each argument it must have. The hidden layer of a network stays
 * below that. */
enum { PROPORTION = 16 };

/* The product of the sizes in `spans`, and of `scale`; null if one is more than a size. */
static const tn_term *count_elements(const tn_class_search *s, tn_indices spans, int64_t scale) {
    const tn_term *product = NULL;
    TN_EACH (span, spans) {
        const tn_symbol *size = tn_size_of(s, span);
        if (!size && span->count)
            return NULL;
        if (size)
            product = tn_size_term(s->kept, TN_OP_MUL, product, tn_symbol_term(s->kept, size));
        else
            scale = tn_saturating_mul(scale, tn_larger(span->constant, 1));
    }
    return scale == 1 && product
               ? product
               : tn_size_term(s->kept, TN_OP_MUL, tn_size_constant(s->kept, scale), product);
}

/* The spans that are left once each of `others` has cancelled an equal one. */
static tn_indices cancel(tn_context *c, tn_indices spans, tn_indices others) {
    tn_indices left = {0};
    bool *is_spent = TN_NEW(c, bool, others.count);
    TN_EACH (span, spans) {
        int at = 0;
        while (at < others.count && (is_spent[at] || others.items[at] != span))
            at++;
        if (at < others.count)
            is_spent[at] = true;
        else
            TN_PUSH(c, left, span);
    }
    return left;
}

/* Adds to `test` that the stage dwarfs each argument. Common sizes are cancelled, so that `prepare`
 * can often rule the class out, and then keeps no packs for it. */
static const tn_term *dwarfing_test(const tn_class_search *s, tn_indices own, const tn_term *test) {
    tn_pool seen = {0};
    TN_EACH (parameter, s->own->kernel->parameters) {
        tn_indices shape =
            parameter.array ? s->own->tensors[parameter.array->id]->shape : (tn_indices){0};
        const tn_term *more = count_elements(s, cancel(s->c, own, shape), 1),
                      *fewer = count_elements(s, cancel(s->c, shape, own), PROPORTION);
        if (shape.count < 2 || !more || !fewer)
            continue;
        const tn_term *part = tn_size_term(s->kept, TN_OP_GE, more, fewer);
        if (tn_set_add(s->c, &seen, tn_pipeline_test(s->own, part)))
            test = tn_size_term(s->kept, TN_OP_AND, test, part);
    }
    return test;
}

static bool may_be_huge(const tn_plan *plan, const tn_stage *stage) {
    return !tn_plan_schedule(plan, stage->id)->computed.loop &&
           tn_may_dwarf_arguments(plan->pipeline->c, plan->pipeline, stage);
}

bool tn_may_store_huge_temporary(const tn_plan *plan) {
    tn_plan *copy = tn_plan_copy(plan);
    tn_graph graph = tn_plan_link(copy);
    TN_EACH (stage, graph.stages)
        if (tn_stage_runs(&graph, stage) && stage->kind == TN_STAGE_DEFINED &&
            may_be_huge(copy, stage))
            return true;
    return false;
}

void tn_find_huge_temporary(tn_class_search *s, const tn_stage *stage) {
    tn_context *c = s->c;
    tn_indices spans = stage->tensor->spans;
    if (!may_be_huge(s->plan, stage) || !count_elements(s, spans, 1))
        return;
    /* The stages along a size of a const input get the arm, although it needs packs of its own. */
    const bool *is_prepared = tn_sizes_in(c, s->own->kernel, true, true);
    const tn_symbol *along = NULL;
    TN_EACH (span, spans) {
        const tn_symbol *size = tn_size_of(s, span);
        if (size && (!along || is_prepared[size->id]))
            along = size;
    }
    const tn_term *is_huge =
        tn_size_term(s->kept, TN_OP_GE, count_elements(s, spans, 1),
                     tn_size_constant(s->kept, TN_HUGE_BYTES / tn_type_size(stage->type)));
    TN_PUSH(c, s->candidates,
            (tn_class_candidate){dwarfing_test(s, spans, is_huge), along, stage, -1, TN_HUGE});
}
