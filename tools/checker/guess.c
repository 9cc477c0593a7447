#include "tools/checker/guess.h"

#include "ir/kernel_reads.h"

#include <math.h>

enum { PLAIN_ATTEMPTS = 24, LARGEST_GUESS = 1 << 24 };

static void add_literal(tn_context *c, tn_guesser *g, int64_t value) {
    if (value > 1 && value < LARGEST_GUESS)
        TN_PUSH(c, g->literals, value);
}

static void find_literals(tn_context *c, tn_guesser *g, tn_pool *seen, const tn_term *term) {
    if (!term || !tn_set_add(c, seen, term))
        return;
    if (term->op == TN_OP_CONSTANT && term->type == TN_I64)
        add_literal(c, g, term->constant.integer);
    TN_EACH (operand, term->operands)
        find_literals(c, g, seen, operand);
}

static void list_literals(tn_guesser *g, const tn_workload *w, tn_schedules schedules) {
    tn_context *c = w->c;
    const tn_kernel *kernel = w->request.kernel;
    tn_pool seen = {0};
    TN_EACH (schedule, schedules) {
        find_literals(c, g, &seen, schedule.when);
        TN_EACH (arm, schedule.arms)
            find_literals(c, g, &seen, arm.when);
    }
    TN_EACH (stage, kernel->definitions) {
        find_literals(c, g, &seen, stage->body);
        tn_symbols axes = tn_definition_axes(c, stage);
        TN_EACH (axis, axes) {
            find_literals(c, g, &seen, axis->extent);
            find_literals(c, g, &seen, axis->start);
            find_literals(c, g, &seen, axis->end);
        }
        TN_EACH (index, stage->indices)
            find_literals(c, g, &seen, index);
    }
    TN_EACH (array, kernel->arrays)
        TN_EACH (extent, array->extents)
            find_literals(c, g, &seen, extent);
    for (int i = 0; i < w->request.define_count; i++)
        add_literal(c, g, w->request.defines[i].value);
}

static tn_pool symbols_in_ranges(tn_context *c, const tn_kernel *kernel) {
    tn_pool symbols = {0};
    TN_EACH (stage, kernel->definitions) {
        tn_terms terms = tn_range_terms(c, stage);
        TN_EACH (term, terms)
            if (term->op == TN_OP_SYMBOL)
                tn_set_add(c, &symbols, term->symbol);
    }
    return symbols;
}

tn_guesser tn_guesser_make(const tn_workload *w, tn_settings given, tn_schedules schedules) {
    tn_context *c = w->c;
    const tn_kernel *kernel = w->request.kernel;
    tn_guesser g = {.given = given};
    TN_EACH (slot, w->signature.slots)
        if (slot.is_in_extent && !w->is_known[slot_at - w->signature.parameter_count])
            TN_PUSH(c, g.open, slot.argument.name);
    g.size_count = g.open.count;
    tn_pool in_ranges = symbols_in_ranges(c, kernel);
    TN_EACH (parameter, kernel->parameters)
        if (parameter.scalar && tn_type_is_integer(parameter.scalar->type) &&
            !w->scalars[parameter_at]) {
            TN_PUSH(c, g.open, parameter.scalar->name);
            TN_PUSH(c, g.scalars,
                    (tn_open_scalar){parameter.scalar->type,
                                     tn_set_has(c, &in_ranges, parameter.scalar)});
        }

    list_literals(&g, w, schedules);
    return g;
}

/* A size such as M + 5, 2 * M or M * K, where M is another size or one of the kernel's literals. */
static int64_t related_guess(tn_guesser *g, const int64_t *others, int64_t plain) {
    tn_random *random = &g->random;
    int64_t base = g->literals.count && tn_random_below(random, 2)
                       ? g->literals.items[tn_random_below(random, g->literals.count)]
                       : others[tn_random_below(random, g->size_count)];
    switch (tn_random_below(random, 6)) {
    case 0: return base + plain;
    case 1: return base * (2 + tn_random_below(random, 3));
    case 2: return base * others[tn_random_below(random, g->size_count)];
    case 3: return 1;
    default: return base;
    }
}

/* If there is room, it differs from the `count` earlier sizes, so that mistaking one shows. */
static int64_t distinct_guess(tn_guesser *g, const int64_t *earlier, int count, int64_t ceiling) {
    int64_t value = 1 + tn_random_below(&g->random, ceiling);
    for (int i = 0; count < ceiling / 2 && i < count; i++)
        if (earlier[i] == value) {
            value = value % ceiling + 1;
            i = -1;
        }
    return value;
}

/* Every other attempt gives a round number, for kernels that accept only multiples. */
static int64_t long_guess(tn_guesser *g, int attempt) {
    int64_t length = (int64_t)(0x1p17 * exp2(-attempt / 4.0)) / 64 * 64 + 64;
    return length + (attempt % 2 ? 0 : 1 + tn_random_below(&g->random, 63));
}

static int64_t *guess_sizes(tn_context *c, tn_guesser *g, tn_guess_kind kind, int64_t ceiling,
                            int attempt) {
    int64_t *sizes = TN_NEW(c, int64_t, g->size_count);
    for (int i = 0; i < g->size_count; i++)
        sizes[i] = distinct_guess(g, sizes, i, ceiling);
    for (int i = 0; kind == TN_GUESS_ORDINARY && attempt >= PLAIN_ATTEMPTS && i < g->size_count;
         i++)
        if (tn_random_below(&g->random, 3)) {
            int64_t related = related_guess(g, sizes, sizes[i]);
            sizes[i] = related < LARGEST_GUESS ? related : sizes[i];
        }
    return sizes;
}

tn_settings tn_guess(tn_context *c, tn_guesser *g, tn_guess_kind kind, int long_size, int attempt) {
    /* The greatest size. Every second attempt moves on to the next, and then starts again. */
    static const int64_t ceilings[][6] = {[TN_GUESS_SMALL] = {20, 20, 9, 9, 4, 4},
                                          [TN_GUESS_ORDINARY] = {150, 70, 40, 20, 9, 4},
                                          [TN_GUESS_LONG] = {2, 2, 2, 4, 2, 9},
                                          [TN_GUESS_SCALARS] = {20, 20, 9, 9, 4, 4}};
    int64_t ceiling = ceilings[kind][attempt / 2 % TN_COUNT(*ceilings)];
    int64_t *sizes = guess_sizes(c, g, kind, ceiling, attempt);
    if (kind == TN_GUESS_LONG)
        sizes[long_size] = long_guess(g, attempt);

    tn_settings settings = {0};
    TN_EACH (setting, g->given)
        TN_PUSH(c, settings, setting);
    for (int i = 0; i < g->size_count; i++)
        TN_PUSH(c, settings,
                (tn_setting){g->open.items[i], tn_word_text(c, TN_I64, (tn_word)sizes[i])});
    TN_EACH (scalar, g->scalars) {
        tn_type type = scalar.type;
        tn_word value =
            (tn_word)tn_random_below(&g->random, (scalar.is_in_range ? 6 : 1) + ceiling / 16);
        if (kind == TN_GUESS_SCALARS)
            value = tn_random_word(
                type, tn_random_below(&g->random, 2) ? TN_INPUTS_WIDE : TN_INPUTS_EXTREME,
                &g->random);
        TN_PUSH(
            c, settings,
            (tn_setting){g->open.items[g->size_count + scalar_at], tn_word_text(c, type, value)});
    }
    return settings;
}
