#include "schedule/write_out.h"

#include "schedule/read.h"

/* The reduction of `body` over the stage's axes from number `at` on, after `total`. */
static const tn_node *write_terms(tn_context *c, const tn_stage *stage, const tn_node *total,
                                  const tn_node *body, int at) {
    if (at == stage->reduction_axes.count)
        return total ? tn_node_binary(c, stage->reduction, total, body) : body;
    const tn_loop *axis = stage->reduction_axes.items[at];
    for (int64_t i = 0; i < tn_index_greatest(c, axis->span); i++) {
        const tn_index *value = tn_index_constant(c, i);
        const tn_node *exists = tn_node_less(c, value, axis->extent),
                      *term = tn_node_substitute(c, body, TN_BIND(axis->var, value));
        term = tn_node_select(c, exists, tn_predicate_reads(c, term, exists),
                              tn_reduction_identity(c, stage->reduction, stage->type));
        /* Neighbouring windows can share the totals of their rows. Products join one chain instead,
         * which fuses their additions. */
        const tn_node *before = body->op == TN_OP_MUL ? total : NULL;
        term = write_terms(c, stage, before, term, at + 1);
        total = !term              ? total
                : before || !total ? term
                                   : tn_node_binary(c, stage->reduction, total, term);
    }
    return total;
}

void tn_write_out_reduction(tn_context *c, tn_stage *stage) {
    const tn_node *body = tn_node_select(c, tn_within_limits(c, stage), stage->body,
                                         tn_reduction_identity(c, stage->reduction, stage->type));
    /* A float sum starts from 0 all the same, so that it is never -0. */
    bool skips_start = stage->initial == tn_reduction_identity(c, stage->reduction, stage->type) &&
                       (stage->reduction != TN_OP_ADD || !tn_type_is_float(stage->type));
    body = write_terms(c, stage, skips_start ? NULL : stage->initial, body, 0);
    tn_stage_drop_reduction(stage, body ? body : stage->initial);
    stage->limits = (tn_range_limits){0};
}
