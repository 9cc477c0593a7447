#include "ir/definition/guard.h"

#include <math.h>

/* A shared term can be reached along exponentially many paths. Past this many, it keeps only the
 * tests that all of them have in common. */
enum { MAX_PATHS = 8 };

/* The tests along one path, innermost first. Null is the path with no test. */
struct tn_guard {
    const tn_guard *outer;
    tn_draft *test;
    bool holds;
    int depth;
};

typedef struct tn_guard_set {
    const tn_guard *paths[MAX_PATHS];
    int count;
} tn_guard_set;

tn_visit *tn_visit_of(tn_builder *b, const tn_draft *draft, int scope, tn_type type) {
    tn_visit key = {.draft = draft, .scope = scope, .type = type};
    bool is_new;
    return tn_intern(&b->context, &b->visits, &key, offsetof(tn_visit, term), sizeof key, &is_new);
}

static int depth_of(const tn_guard *guard) {
    return guard ? guard->depth : 0;
}

static const tn_guard *common_part(const tn_guard *first, const tn_guard *second) {
    while (first && second && first != second) {
        if (first->depth > second->depth)
            first = first->outer;
        else
            second = second->outer;
    }
    return first == second ? first : NULL;
}

/* A path covers those that have all its tests, and more. */
static void add_path(tn_guard_set *set, const tn_guard *path) {
    const tn_guard *shared = path;
    int kept = 0;
    for (int i = 0; i < set->count; i++) {
        const tn_guard *common = common_part(set->paths[i], path);
        if (common == set->paths[i])
            return;
        if (depth_of(common) < depth_of(shared))
            shared = common;
        if (common != path)
            set->paths[kept++] = set->paths[i];
    }
    if (kept == MAX_PATHS) {
        path = shared;
        kept = 0;
    }
    set->paths[kept] = path;
    set->count = kept + 1;
}

/* Only integer tests can prove bounds. An earlier stage cannot evaluate the old value or another
 * reduction, so of a test that has those it keeps the other parts that are known to hold. */
static const tn_guard *extend(tn_builder *b, const tn_guard *path, tn_draft *test, bool holds) {
    if (!(test->uses & TN_USES_INTEGER_TEST))
        return path;
    if (!(test->uses & (TN_USES_REDUCTION | TN_USES_OLD_VALUE)))
        return TN_MAKE(&b->context, tn_guard, path, test, holds, depth_of(path) + 1);
    tn_count_term(b, test->where);
    if (test->op == TN_OP_NOT)
        return extend(b, path, test->operands.items[0], !holds);
    if (test->op == (holds ? TN_OP_AND : TN_OP_OR))
        TN_EACH (part, test->operands)
            path = extend(b, path, part, holds);
    return path;
}

static tn_guard_set *set_of(tn_builder *b, int scope, const tn_draft *draft) {
    return tn_visit_of(b, draft, scope, TN_NO_TYPE)->guards;
}

/* Gives a set to each draft on the way to a reduction that may need guards, and lists all but the
 * reductions, operands first. */
static void list_drafts(tn_builder *b, int scope, tn_draft *draft, tn_drafts *list) {
    if (!(draft->uses & TN_USES_RISKY_REDUCTION) || set_of(b, scope, draft))
        return;
    tn_visit_of(b, draft, scope, TN_NO_TYPE)->guards = TN_NEW(&b->context, tn_guard_set, 1);
    if (draft->kind == TN_DRAFT_REDUCTION)
        return;
    TN_EACH (operand, draft->operands)
        list_drafts(b, scope, operand, list);
    TN_PUSH(&b->context, *list, draft);
}

static void hand_down(tn_builder *b, int scope, const tn_draft *draft) {
    const tn_guard_set *set = set_of(b, scope, draft);
    TN_EACH (operand, draft->operands) {
        if (!(operand->uses & TN_USES_RISKY_REDUCTION))
            continue;
        bool is_branch = draft->op == TN_OP_SELECT && operand_at;
        for (int i = 0; i < set->count; i++) {
            const tn_guard *path = set->paths[i];
            add_path(set_of(b, scope, operand),
                     is_branch ? extend(b, path, draft->operands.items[0], operand_at == 1) : path);
        }
    }
}

void tn_find_guards(tn_builder *b, int scope, tn_draft *body) {
    tn_drafts list = {0};
    list_drafts(b, scope, body, &list);
    if (list.count)
        add_path(set_of(b, scope, body), NULL);
    for (int i = list.count - 1; i >= 0; i--)
        hand_down(b, scope, list.items[i]);
}

static tn_literal identity_of(tn_op op, tn_type type) {
    if (op == TN_OP_ADD || op == TN_OP_MUL)
        return tn_literal_signed(op == TN_OP_MUL);
    bool seeks_greatest = op == TN_OP_MAX || op == TN_OP_ARGMAX;
    if (tn_type_is_float(type))
        return tn_literal_real(seeks_greatest ? -INFINITY : INFINITY);
    return seeks_greatest ? tn_literal_signed(tn_type_least(type))
                          : tn_literal_integer((uint64_t)tn_type_greatest(type), false);
}

/* In C one axis may be both an outer one and the reduction's, which would capture the test's. */
static bool uses_any(const tn_draft *test, tn_drafts axes) {
    TN_EACH (axis, axes)
        if (tn_draft_position(test->free_axes, axis) >= 0)
            return true;
    return false;
}

static tn_draft *select_along(tn_builder *b, const tn_draft *reduction, const tn_guard *path,
                              tn_draft *value, tn_draft *otherwise) {
    for (; path; path = path->outer)
        if (!uses_any(path->test, reduction->axes))
            value = tn_draft_operation(b, reduction->where, TN_OP_SELECT,
                                       path->holds ? TN_DRAFTS(path->test, value, otherwise)
                                                   : TN_DRAFTS(path->test, otherwise, value));
    return value;
}

tn_draft *tn_guard_reduction(tn_builder *b, int scope, tn_draft *reduction, tn_type type) {
    const tn_guard_set *set = set_of(b, scope, reduction);
    if (!set || !set->paths[0])
        return reduction;
    tn_draft *body = reduction->operands.items[0];
    tn_type body_type = reduction->operand_type ? reduction->operand_type : type;
    tn_draft *guarded =
        tn_draft_literal(b, reduction->where, identity_of(reduction->op, body_type));
    guarded = tn_draft_cast(b, reduction->where, TN_OP_CAST, body_type, guarded);
    for (int i = 0; i < set->count; i++)
        guarded = select_along(b, reduction, set->paths[i], body, guarded);
    return guarded == body
               ? reduction
               : tn_draft_reduction(b, reduction->where, reduction->op, guarded, reduction->axes);
}
