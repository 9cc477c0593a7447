/* Decides what becomes of a `for` that must keep its order. One with long reductions goes a block
 * of iterations at a time, so that most of its work is a product. A short one becomes a single
 * store. */
#include "autoschedule/statements/chooser.h"

static bool is_long(const tn_chooser *h, const tn_symbol *axis) {
    enum { FEWEST_BLOCKS = 4 };
    return tn_guess_count(h, tn_editor_count(h->e, axis)) >= FEWEST_BLOCKS * TN_BLOCK_UNIT;
}

/* Whether all iterations read the same matrix, whose rows a block of them could share. */
static bool rereads_matrix(const tn_chooser *h, const tn_definition *definition,
                           const tn_symbol *growing, const tn_symbol *variable) {
    TN_EACH_OF (read, tn_definition_reads(h->c, definition)) {
        tn_symbols along = {0};
        TN_EACH (axis, definition->axes)
            if (tn_uses_axis(h->c, read->operands, axis))
                TN_PUSH(h->c, along, axis);
        if (tn_uses_axis(h->c, read->operands, growing) &&
            !tn_uses_axis(h->c, read->operands, variable) &&
            tn_guess_points(h, along) >= TN_BLOCK_UNIT)
            return true;
    }
    return false;
}

static bool should_advance(const tn_chooser *h, int at, const tn_symbol *variable) {
    const tn_symbol *growing = tn_growing_axis(h->e, at);
    return growing && is_long(h, growing) &&
           rereads_matrix(h, tn_editor_statement(h->e, at), growing, variable);
}

/* What L1 holds costs little to load and store again. */
static bool should_defer(const tn_chooser *h, int at, const tn_symbol *variable) {
    return tn_has_shrinking_update(h->e, at) && is_long(h, variable) &&
           tn_guess_stored_bytes(h, tn_editor_statement(h->e, at)) > (double)h->target->l1_bytes;
}

static bool may_try(tn_chooser *h, int at) {
    tn_statement_run nest = tn_editor_for_at(h->e, at, 0);
    return h->trials++ < TN_MOST_TRIALS && tn_are_statements_free(h, nest.first, nest.end);
}

void tn_block_recurrences(tn_chooser *h) {
    for (int at = 0; at < h->e->kernel.definitions.count; at++) {
        tn_symbols loops = tn_editor_statement(h->e, at)->loops;
        const tn_symbol *variable = loops.count ? loops.items[loops.count - 1] : NULL;
        int after = h->e->kernel.definitions.count - at;
        if (!variable)
            continue;
        if (should_advance(h, at, variable) && may_try(h, at) && !tn_advance_obstacle(h->e, at)) {
            tn_take_step(h, (tn_step){TN_STEP_ADVANCE, .amount = TN_BLOCK_UNIT}, at,
                         variable->name);
            at = h->e->kernel.definitions.count - after;
        } else if (should_defer(h, at, variable) && may_try(h, at) &&
                   !tn_defer_obstacle(h->e, at)) {
            tn_take_step(h, (tn_step){TN_STEP_DEFER, .amount = TN_BLOCK_UNIT}, at, variable->name);
        }
    }
}

/* Whether each iteration waits for the last, and has too little other work to hide that. */
static bool should_expand(tn_chooser *h, tn_statement_run loop) {
    enum { MOST_STATEMENTS = 8 };
    const tn_definition *store = tn_editor_statement(h->e, loop.end - 1);
    if (loop.end - loop.first > MOST_STATEMENTS || tn_declares(h->e, loop.end - 1) ||
        tn_guess_points(h, store->axes) >= TN_LONG_STATEMENT || !may_try(h, loop.first))
        return false;
    bool recurs = false;
    int reductions = 0;
    for (int at = loop.first; at < loop.end; at++) {
        const tn_definition *definition = tn_editor_statement(h->e, at);
        TN_EACH_OF (read, tn_definition_reads(h->c, definition))
            recurs |= read->array->id == store->array->id;
        reductions += definition->reduction != TN_OP_NONE;
        bool is_left = definition == store && !store->reduction;
        if (definition->loops.count != loop.depth + 1 ||
            (definition != store && !tn_declares(h->e, at)) ||
            (!is_left && tn_expand_obstacle(h->e, at, loop.end - 1)))
            return false;
    }
    /* A term inside another reduction would be written out for each of that one's. */
    return recurs && reductions <= 2;
}

void tn_expand_recurrences(tn_chooser *h) {
    for (int at = 0; at < h->e->kernel.definitions.count; at++) {
        int depth = tn_editor_statement(h->e, at)->loops.count - 1;
        tn_statement_run loop = tn_editor_for_at(h->e, at, (int)tn_larger(depth, 0));
        if (depth < 0 || loop.first != at || !should_expand(h, loop))
            continue;
        for (int i = loop.end - 1; i >= loop.first; i--)
            if (i < loop.end - 1 || tn_editor_statement(h->e, i)->reduction)
                tn_take_step(h, (tn_step){.kind = TN_STEP_EXPAND}, i, NULL);
    }
}
