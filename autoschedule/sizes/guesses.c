/* What the scheduler takes run-time sizes to be: 512, or the nearest that their `when` allows. */
#include "autoschedule/cases.h"
#include "autoschedule/scheduler.h"
#include "ir/interpreter/arithmetic.h"
#include "schedule/premises.h"

enum {
    TINY_SIZE = 6,
    SHORT_SIZE = 16,
    SMALL_SIZE = 48,
    LARGE_SIZE = 4096,
    LONE_SIZE = 1 << 18,
    LARGEST_TRIED = 1 << 24
};

typedef struct guesser {
    const tn_pipeline *general;
    const tn_size_range *ranges;
    int64_t *values;
    const int64_t *usual; /* by size: what it is taken to be in place of the typical size, or 0 */
} guesser;

/* Whether the extent is the length of a filter, as that of r is in X[i + r]. */
static bool counts_taps(const tn_pipeline *general, const tn_index *extent) {
    tn_context *c = general->c;
    TN_EACH (stage, general->stages)
        TN_EACH (tap, stage->reduction_axes) {
            if (tap->extent != extent)
                continue;
            TN_EACH_OF (read, tn_reads_in(c, stage->body))
                TN_EACH_OF (index, tn_read_indices(c, read))
                    TN_EACH (axis, stage->axes)
                        if (axis->extent != extent && tn_index_uses(c, index, tap->var) &&
                            tn_index_is(tn_index_stride(c, index, axis->var), 1))
                            return true;
        }
    return false;
}

/* A tensor with many run-time extents has short ones. */
static int64_t *find_usual_sizes(const guesser *g) {
    static const int64_t by_rank[] = {
        TN_TYPICAL_SIZE, TN_TYPICAL_SIZE, TN_TYPICAL_SIZE, 128, 48, 24};
    const tn_pipeline *general = g->general;
    tn_context *c = general->c;
    int64_t *usual = TN_NEW(c, int64_t, general->kernel->symbols.count);
    bool *is_lone = TN_NEW(c, bool, general->kernel->symbols.count);
    TN_EACH (parameter, general->kernel->parameters) {
        tn_symbols open = {0};
        TN_EACH (size, general->kernel->sizes) {
            const tn_index *own = general->symbols[size->id]->index;
            for (int d = 0; own && parameter.array && d < parameter.array->extents.count; d++)
                if (g->ranges[size->id].most > g->ranges[size->id].least &&
                    general->tensors[parameter.array->id]->extents.items[d] == own)
                    TN_PUSH(c, open, size);
        }
        int64_t most = by_rank[tn_smaller(open.count, TN_COUNT(by_rank) - 1)];
        /* A lone axis of a result is as long as the work is large. */
        if (open.count == 1 && parameter.array->extents.count == 1 &&
            parameter.array->role == TN_ROLE_OUTPUT)
            is_lone[open.items[0]->id] = true;
        most = parameter.array && parameter.array->extents.count == 1 ? LONE_SIZE : most;
        TN_EACH (size, open)
            usual[size->id] = usual[size->id] ? tn_smaller(usual[size->id], most) : most;
    }
    TN_EACH (size, general->kernel->sizes) {
        if (!is_lone[size->id] || general->kernel->sizes.count > 2)
            usual[size->id] = tn_smaller(usual[size->id], TN_TYPICAL_SIZE);
        if (counts_taps(general, general->symbols[size->id]->index))
            usual[size->id] = SHORT_SIZE;
    }
    return usual;
}

/* Gives every size that value, as far as its range allows. */
static tn_bindings set_all(const guesser *g, int64_t value) {
    TN_EACH (size, g->general->kernel->sizes) {
        tn_size_range range = g->ranges[size->id];
        int64_t own =
            g->usual && g->usual[size->id] && value == TN_TYPICAL_SIZE ? g->usual[size->id] : value;
        /* A size with a low bound lies well below that, the more so in a tensor of many. */
        if (g->usual && range.most < TN_TYPICAL_SIZE)
            own = tn_smaller(
                tn_smaller(range.most * 3 / 4, range.most < SHORT_SIZE ? TINY_SIZE : SMALL_SIZE),
                tn_larger(own / 3, SHORT_SIZE));
        if (range.multiple)
            g->values[size->id] =
                tn_larger(tn_smaller(tn_round_up(own, range.multiple), range.most), range.least);
    }
    return tn_bind_sizes(g->general, g->values);
}

/* A product of sizes may wrap, so it is no index, and substituting does not work it out. */
static const tn_node *fold_integers(tn_rewriter *r, const tn_node *node) {
    if (node->count != 2 || node->operands[0]->type != TN_I64 || node->op >= TN_OP_AND)
        return NULL;
    node = tn_rewrite_parts(r, node);
    if (node->count != 2 || node->operands[0]->op != TN_OP_CONSTANT ||
        node->operands[1]->op != TN_OP_CONSTANT)
        return node;
    tn_word value =
        tn_word_apply(node->op, TN_I64, tn_word_from_constant(TN_I64, node->operands[0]->constant),
                      tn_word_from_constant(TN_I64, node->operands[1]->constant));
    return tn_node_integer(r->c, node->type, (int64_t)value);
}

static bool holds_at(const guesser *g, const tn_node *test, int64_t value) {
    tn_rewriter r = {.c = g->general->c, .bindings = set_all(g, value), .node = fold_integers};
    return !tn_node_is_false(tn_rewrite_node(&r, test));
}

/* About the least value for which the test holds, or else LARGEST_TRIED or more. */
static int64_t find_least(const guesser *g, const tn_node *test) {
    int64_t least = 1;
    while (least < LARGEST_TRIED && !holds_at(g, test, least))
        least += 1 + least / 4;
    return least;
}

/* The test without its parts that equal sizes never pass, such as N >= 16 * K. */
static const tn_node *for_equal_sizes(const guesser *g, const tn_node *test) {
    tn_context *c = g->general->c;
    tn_nodes parts = {0};
    tn_node_conjuncts(c, test, &parts);
    test = tn_node_test(c, true);
    TN_EACH (part, parts)
        if (find_least(g, part) < LARGEST_TRIED)
            test = tn_node_and(c, test, part);
    return test;
}

static bool has_large_output(const guesser *g, int64_t value) {
    const tn_pipeline *general = g->general;
    tn_bindings sizes = set_all(g, value);
    TN_EACH (array, general->kernel->arrays) {
        if (array->role != TN_ROLE_OUTPUT)
            continue;
        int64_t bytes = tn_type_size(array->type);
        TN_EACH (extent, general->tensors[array->id]->shape)
            bytes =
                tn_saturating_mul(bytes, tn_index_substitute(general->c, extent, sizes)->constant);
        if (bytes >= TN_CACHED_BYTES)
            return true;
    }
    return false;
}

tn_size_guesses tn_guess_sizes(const tn_pipeline *general, const tn_node *test) {
    tn_context *c = general->c;
    guesser g = {general, tn_find_size_ranges(general, test),
                 .values = TN_NEW(c, int64_t, general->kernel->symbols.count)};
    bool had_overflowed = c->overflowed;
    test = for_equal_sizes(&g, test);
    int64_t least = find_least(&g, test), typical = TN_TYPICAL_SIZE;
    bool is_large = !tn_node_is_true(test) && least < LARGEST_TRIED && has_large_output(&g, least);
    if (least < LARGEST_TRIED) {
        typical = tn_larger(is_large ? LARGE_SIZE : typical, least);
        while (typical > least && !holds_at(&g, test, typical))
            typical = tn_larger(typical / 2, least);
    }
    g.usual = is_large ? NULL : find_usual_sizes(&g);
    if (!holds_at(&g, test, typical)) {
        g.usual = NULL;
        set_all(&g, typical);
    }
    c->overflowed = had_overflowed;
    return (tn_size_guesses){g.values, is_large};
}
