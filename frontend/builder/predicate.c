#include "frontend/builder/predicate.h"

#include <math.h>
#include <string.h>

/* A shared term can be reached along exponentially many paths. Past this many, it keeps only the
 * tests that all of them have in common. */
enum { MAX_PATHS = 8 };

/* The tests along one path, innermost first. Null is the path with no test. */
typedef struct predicate {
    const struct predicate *outer;
    const tn_term *test;
    bool holds;
    int depth;
} predicate;

typedef struct path_set {
    const predicate *items[MAX_PATHS];
    int count;
} path_set;

struct tn_predicates {
    tn_pool paths; /* maps a term to the paths from the body to it */
};

static int depth_of(const predicate *path) {
    return path ? path->depth : 0;
}

static const predicate *common_part(const predicate *first, const predicate *second) {
    while (first && second && first != second) {
        if (first->depth > second->depth)
            first = first->outer;
        else
            second = second->outer;
    }
    return first == second ? first : NULL;
}

/* A path makes any longer one redundant: a term used under `a` is also used under `a and b`. */
static void add_path(path_set *set, const predicate *path) {
    const predicate *shared = path;
    int kept = 0;
    for (int i = 0; i < set->count; i++) {
        const predicate *common = common_part(set->items[i], path);
        if (common == set->items[i])
            return;
        if (depth_of(common) < depth_of(shared))
            shared = common;
        if (common != path)
            set->items[kept++] = set->items[i];
    }
    if (kept == MAX_PATHS) {
        path = shared;
        kept = 0;
    }
    set->items[kept] = path;
    set->count = kept + 1;
}

/* Adds a test to the path, if it compares integers: no other can prove a bound. A test that reads
 * the old value would tie the reduction's stage to all of the output's axes, and one that holds
 * another reduction would tie it to that. Of `i < n and Y[i] > 0`, only `i < n` is added. */
static const predicate *extend(tn_builder *b, const predicate *path, const tn_term *test,
                               bool holds) {
    if (!(test->uses & TN_USES_INTEGER_TEST))
        return path;
    if (!(test->uses & (TN_USES_REDUCTION | TN_USES_OLD_VALUE)))
        return TN_MAKE(&b->context, predicate, path, test, holds, depth_of(path) + 1);
    tn_count_term(b, test->where);
    if (test->op == TN_OP_NOT)
        return extend(b, path, test->operands.items[0], !holds);
    if (test->op == (holds ? TN_OP_AND : TN_OP_OR))
        TN_EACH (part, test->operands)
            path = extend(b, path, part, holds);
    return path;
}

static path_set *set_of(tn_builder *b, tn_predicates *all, const tn_term *term) {
    return (path_set *)*tn_map_slot(&b->context, &all->paths, term, NULL);
}

/* Its operands, and then any fill. */
static tn_terms children_of(tn_builder *b, const tn_term *term) {
    tn_terms children = term->operands;
    if (term->op == TN_OP_READ && term->fill)
        TN_PUSH(&b->context, children, term->fill);
    return children;
}

/* Gives a set to each term on the way to a reduction that may need a predicate, and lists all but
 * the reductions, operands first. */
static void list_terms(tn_builder *b, tn_predicates *all, const tn_term *term, tn_terms *list) {
    if (!(term->uses & TN_USES_RISKY_REDUCTION) || set_of(b, all, term))
        return;
    *tn_map_slot(&b->context, &all->paths, term, NULL) = TN_NEW(&b->context, path_set, 1);
    if (term->axes.count)
        return;
    tn_terms children = children_of(b, term);
    TN_EACH (operand, children)
        list_terms(b, all, operand, list);
    TN_PUSH(&b->context, *list, term);
}

/* Extends the paths to a term to its operands. A select adds its test to those of its branches. */
static void hand_down(tn_builder *b, tn_predicates *all, const tn_term *term) {
    const path_set *set = set_of(b, all, term);
    tn_terms children = children_of(b, term);
    TN_EACH (operand, children) {
        if (!(operand->uses & TN_USES_RISKY_REDUCTION))
            continue;
        bool is_branch = term->op == TN_OP_SELECT && operand_at;
        for (int i = 0; i < set->count; i++) {
            const predicate *path = set->items[i];
            add_path(set_of(b, all, operand),
                     is_branch ? extend(b, path, term->operands.items[0], operand_at == 1) : path);
        }
    }
}

tn_predicates *tn_find_predicates(tn_builder *b, const tn_term *body) {
    if (!(body->uses & TN_USES_RISKY_REDUCTION))
        return NULL;
    tn_predicates *all = TN_NEW(&b->context, tn_predicates, 1);
    tn_terms list = {0};
    list_terms(b, all, body, &list);
    if (list.count)
        add_path(set_of(b, all, body), NULL);
    for (int i = list.count - 1; i >= 0; i--)
        hand_down(b, all, list.items[i]);
    return all;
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

/* An outer axis may have the name of one of the reduction's, in C or through a function. */
static bool uses_any(const tn_term *test, tn_terms axes) {
    TN_EACH (axis, axes)
        TN_EACH (used, test->free_axes)
            if (!strcmp(used->symbol->name, axis->symbol->name))
                return true;
    return false;
}

static const tn_term *select_along(tn_builder *b, const tn_term *reduction, const predicate *path,
                                   const tn_term *value, const tn_term *otherwise) {
    for (; path; path = path->outer)
        if (!uses_any(path->test, reduction->axes))
            value = tn_term_operation(b, reduction->where, TN_OP_SELECT,
                                      path->holds ? TN_TERMS(path->test, value, otherwise)
                                                  : TN_TERMS(path->test, otherwise, value));
    return value;
}

static const tn_term *select_on_any(tn_builder *b, const tn_term *reduction, const path_set *set,
                                    const tn_term *value, const tn_term *otherwise) {
    for (int i = 0; i < set->count; i++)
        otherwise = select_along(b, reduction, set->items[i], value, otherwise);
    return otherwise;
}

const tn_term *tn_predicated_bound(tn_builder *b, const tn_term *reduction, const tn_term *bound) {
    const path_set *set = *tn_map_slot(&b->context, &b->predicated_bounds, reduction, NULL);
    if (!set || !(bound->uses & TN_USES_RISKY_READ))
        return bound;
    return select_on_any(b, reduction, set, bound, tn_term_number(b, bound->where, "0"));
}

const tn_term *tn_predicate_reduction(tn_builder *b, tn_predicates *all, const tn_term *reduction,
                                      tn_type type) {
    const path_set *set = all ? set_of(b, all, reduction) : NULL;
    if (!set || !set->items[0])
        return reduction;
    const tn_term *body = reduction->operands.items[0];
    tn_type body_type = reduction->operand_type ? reduction->operand_type : type;
    const tn_term *predicated =
        tn_term_literal(b, reduction->where, identity_of(reduction->op, body_type));
    predicated = tn_term_cast(b, reduction->where, TN_OP_CAST, body_type, predicated);
    predicated = select_on_any(b, reduction, set, body, predicated);
    if (predicated == body)
        return reduction;
    predicated = tn_term_reduction(b, reduction->where, reduction->op, predicated, reduction->axes);
    *tn_map_slot(&b->context, &b->predicated_bounds, predicated, NULL) = set;
    return predicated;
}
