#include "frontend/command/guess.h"

#include <inttypes.h>

enum { PLAIN_ATTEMPTS = 24, LARGEST_GUESS = 1 << 24 };

static void find_literals(tn_context *c, tn_guesser *g, tn_pool *seen, const tn_term *term) {
    bool is_new = false;
    if (term)
        tn_intern(c, seen, (const void *)&term, sizeof term, sizeof term, &is_new);
    if (!is_new)
        return;
    if (term->op == TN_OP_CONSTANT && term->type == TN_I64 && term->constant.integer > 1 &&
        term->constant.integer < LARGEST_GUESS)
        TN_PUSH(c, g->literals, term->constant.integer);
    TN_EACH (operand, term->operands)
        find_literals(c, g, seen, operand);
}

tn_guesser tn_guesser_make(const tn_workload *w, tn_settings given, tn_schedules schedules) {
    tn_context *c = w->c;
    const tn_kernel *kernel = w->request.kernel;
    tn_guesser g = {.given = given};
    TN_EACH (slot, w->signature.slots)
        if (slot.is_in_extent && !w->is_known[slot_at - w->signature.parameter_count])
            TN_PUSH(c, g.open, slot.argument.name);
    g.size_count = g.open.count;
    TN_EACH (parameter, kernel->parameters)
        if (parameter.scalar && tn_type_is_integer(parameter.scalar->type) &&
            !w->scalars[parameter_at])
            TN_PUSH(c, g.open, parameter.scalar->name);

    tn_pool seen = {0};
    TN_EACH (schedule, schedules)
        find_literals(c, &g, &seen, schedule.when);
    TN_EACH (stage, kernel->definitions) {
        find_literals(c, &g, &seen, stage->body);
        TN_EACH (axis, stage->reduction_axes)
            find_literals(c, &g, &seen, axis->extent);
    }
    TN_EACH (array, kernel->arrays)
        TN_EACH (extent, array->extents)
            find_literals(c, &g, &seen, extent);
    for (int i = 0; i < w->request.define_count; i++)
        if (w->request.defines[i].value > 1 && w->request.defines[i].value < LARGEST_GUESS)
            TN_PUSH(c, g.literals, w->request.defines[i].value);
    return g;
}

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

tn_settings tn_guess(tn_context *c, tn_guesser *g, int attempt) {
    static const int64_t ceilings[] = {150, 70, 40, 20, 9, 4};
    int64_t ceiling = ceilings[attempt / 2 % TN_COUNT(ceilings)];
    int64_t *values = TN_NEW(c, int64_t, g->open.count);
    for (int i = 0; i < g->open.count; i++)
        values[i] = i < g->size_count ? 1 + tn_random_below(&g->random, ceiling)
                                      : tn_random_below(&g->random, 1 + ceiling / 16);
    for (int i = 0; attempt >= PLAIN_ATTEMPTS && i < g->size_count; i++)
        if (tn_random_below(&g->random, 3)) {
            int64_t related = related_guess(g, values, values[i]);
            values[i] = related < LARGEST_GUESS ? related : values[i];
        }
    tn_settings settings = {0};
    TN_EACH (setting, g->given)
        TN_PUSH(c, settings, setting);
    TN_EACH (name, g->open)
        TN_PUSH(c, settings, (tn_setting){name, tn_format(c, "%" PRId64, values[name_at])});
    return settings;
}
