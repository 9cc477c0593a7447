/* store_at: the kernel keeps track of two boxes that are known to be computed, the latest and the
 * one before it, and trims each request by them. Two are enough to slide along rows and columns. */
#include "lower/loops/nest.h"

enum { LATEST, EARLIER };

static const tn_index *slot(tn_context *c, const tn_bounded_stage *b, int which, int dimension,
                            bool is_upper) {
    return tn_index_constant(c, ((int64_t)which * b->requested.count + dimension) * 2 + is_upper);
}

static const tn_node *load(tn_context *c, const tn_bounded_stage *b, int which, int dimension,
                           bool is_upper) {
    return tn_node_load(c, b->boxes, slot(c, b, which, dimension, is_upper), 1, NULL);
}

/* An empty box has its lower bounds, in the even slots, far above its upper ones. */
const tn_statement *tn_slide_begin(tn_context *c, const tn_bounded_stage *b,
                                   const tn_statement *body) {
    tn_statements stores = {0};
    for (int i = 0; i < b->boxes->size->constant; i++)
        TN_PUSH(c, stores,
                tn_statement_store(
                    c, b->boxes, tn_index_constant(c, i),
                    tn_node_integer(c, TN_I64, i % 2 ? INT64_MIN / 2 : INT64_MAX / 2), NULL));
    TN_PUSH(c, stores, body);
    return tn_statement_allocate(c, b->boxes, tn_statement_block(c, stores));
}

/* The box reaches the start of the request along `dimension`, and covers it, or with `exactly`
 * equals it, along all the others. */
static const tn_node *leads_into(tn_context *c, const tn_bounded_stage *b, int which, int dimension,
                                 const tn_node *const *starts, bool exactly) {
    const tn_node *test = tn_node_test(c, true), *one = tn_node_integer(c, TN_I64, 1);
    TN_EACH (needed, b->requested) {
        const tn_node *lower = load(c, b, which, needed_at, false);
        const tn_node *upper = load(c, b, which, needed_at, true);
        tn_op op = exactly && needed_at != dimension ? TN_OP_EQ : TN_OP_LE;
        const tn_node *end = needed_at == dimension
                                 ? tn_node_binary(c, TN_OP_SUB, starts[needed_at], one)
                                 : tn_node_index(c, needed.upper);
        test = tn_node_and(c, test,
                           tn_node_and(c, tn_node_binary(c, op, lower, starts[needed_at]),
                                       tn_node_binary(c, op, end, upper)));
    }
    return test;
}

static const tn_node **trim(tn_context *c, const tn_bounded_stage *b, int which,
                            const tn_node *const *starts) {
    const tn_node **trimmed = TN_NEW(c, const tn_node *, b->requested.count);
    const tn_node *one = tn_node_integer(c, TN_I64, 1);
    TN_EACH (needed, b->requested) {
        const tn_node *last = tn_node_binary(c, TN_OP_MIN, load(c, b, which, needed_at, true),
                                             tn_node_index(c, needed.upper));
        trimmed[needed_at] =
            tn_node_select(c, leads_into(c, b, which, needed_at, starts, false),
                           tn_node_binary(c, TN_OP_ADD, last, one), starts[needed_at]);
    }
    return trimmed;
}

/* The request extends the latest box if that leaves a box, and else takes its place. A folded
 * stage holds nothing but the last request. */
static const tn_statement *record(tn_context *c, const tn_bounded_stage *b,
                                  const tn_node *const *starts) {
    tn_statements moves = {0};
    TN_EACH (needed, b->requested) {
        for (int is_upper = 0; is_upper < 2; is_upper++) {
            TN_PUSH(c, moves,
                    tn_statement_store(c, b->boxes, slot(c, b, EARLIER, needed_at, is_upper),
                                       load(c, b, LATEST, needed_at, is_upper), NULL));
            TN_PUSH(c, moves,
                    tn_statement_store(c, b->boxes, slot(c, b, LATEST, needed_at, is_upper),
                                       tn_node_index(c, is_upper ? needed.upper : needed.lower),
                                       NULL));
        }
    }
    const tn_statement *s = tn_statement_block(c, moves);
    if (b->result->memory.is_folded)
        return s;
    TN_EACH (needed, b->requested) {
        const tn_node *upper = tn_node_binary(c, TN_OP_MAX, load(c, b, LATEST, needed_at, true),
                                              tn_node_index(c, needed.upper));
        s = tn_statement_if(
            c, leads_into(c, b, LATEST, needed_at, starts, true),
            tn_statement_store(c, b->boxes, slot(c, b, LATEST, needed_at, true), upper, NULL), s);
    }
    return s;
}

const tn_statement *tn_slide(tn_context *c, const tn_bounded_stage *b,
                             const tn_statement *compute) {
    const tn_node **starts = TN_NEW(c, const tn_node *, b->requested.count);
    const tn_node *is_needed = tn_node_test(c, true);
    TN_EACH (needed, b->requested) {
        starts[needed_at] = tn_node_index(c, needed.lower);
        is_needed = tn_node_and(c, is_needed,
                                tn_node_holds(c, tn_index_sub(c, needed.upper, needed.lower)));
    }
    const tn_node **trimmed = trim(c, b, LATEST, starts);
    if (!b->result->memory.is_folded)
        trimmed = trim(c, b, EARLIER, trimmed);
    TN_EACH (axis, b->stage->result_axes)
        compute = tn_statement_let(c, tn_index_as_atom(tn_bounded_loop_of(b, axis)->start)->var,
                                   trimmed[axis_at], compute);
    return tn_statement_if(c, is_needed, tn_statement_pair(c, compute, record(c, b, starts)), NULL);
}
