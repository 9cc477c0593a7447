/* The tests of the selects around a reduction, which it keeps as a stage of its own. */
#ifndef TN_IR_DEFINITION_GUARD_H
#define TN_IR_DEFINITION_GUARD_H

#include "ir/definition/builder.h"

typedef struct tn_guard tn_guard;

/* What is known of a draft within one scope, which is one stage's body or one extent. */
typedef struct tn_visit {
    const tn_draft *draft;
    int scope;
    tn_type type;
    const tn_term *term;
    struct tn_guard_set *guards;
    tn_draft *stage_read;
} tn_visit;

tn_visit *tn_visit_of(tn_builder *b, const tn_draft *draft, int scope, tn_type type);

/* Notes the guards of the outermost reductions in a stage's body. */
void tn_find_guards(tn_builder *b, int scope, tn_draft *body);

/* The reduction, giving its identity wherever none of its uses in this scope is selected; or the
 * same draft, if it needs no guard. */
tn_draft *tn_guard_reduction(tn_builder *b, int scope, tn_draft *reduction, tn_type type);

#endif
