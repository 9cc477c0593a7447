/* Decides whether a `for` becomes an axis of its statements, whole or a block at a time. */
#include "autoschedule/statements/chooser.h"

#include <math.h>

enum { SHORT_AXIS = 4, FEW_ITERATIONS = 4096, LARGEST_BLOCK = 1024 };

/* The points if the run-time sizes are on the short side, as they may well be. */
static double count_few_points(const tn_chooser *h, tn_symbols axes) {
    double points = 1;
    TN_EACH (axis, axes) {
        const tn_index *count = tn_editor_count(h->e, axis);
        points *= count && tn_index_greatest(h->c, count) < TN_USELESS_BOUND
                      ? tn_guess_count(h, count)
                      : SHORT_AXIS;
    }
    return points;
}

/* What one iteration of a `for` holds. */
typedef struct loop_body {
    bool has_loops, has_updates; /* other `for`s; temporaries that are stored to again */
    bool has_temporaries, has_totals;
    bool has_product; /* with a matrix that all iterations share */
    bool reads_along; /* the variable indexes a tensor, and so is no longer than the input */
    bool is_diagonal; /* some read moves along two dimensions with it, and so is in no one line */
    double short_work, long_work; /* the points of statements that cannot fill vectors, and can */
    double bytes;                 /* that it stores, and the cache lines that it has to itself */
    double kept; /* of its temporaries, those that inlining and epilogues would leave */
} loop_body;

/* How a temporary of the loop is used. */
typedef struct usage {
    const tn_definition *declaration, *reader;
    bool holds_reduction; /* it is one, or would be the epilogue of one */
    bool is_kept;
} usage;

static void note_read(const tn_chooser *h, loop_body *body, usage *usages,
                      const tn_definition *reader, const tn_term *read, const tn_symbol *variable) {
    usage *source = &usages[read->array->id];
    if (!source->declaration) {
        int moves = 0;
        bool moves_last = false;
        TN_EACH (index, read->operands)
            moves += moves_last = tn_uses_axis(h->c, (tn_terms){&index, 1, 1}, variable);
        body->is_diagonal |= moves > 1;
        body->reads_along |= moves > 0;
        body->has_product |=
            !moves && reader->reduction && reader->axes.count &&
            tn_uses_axis(h->c, read->operands, reader->axes.items[reader->axes.count - 1]) &&
            tn_uses_axis(h->c, read->operands, reader->reduction_axes.items[0]);
        body->bytes += !moves ? 0 : moves_last ? tn_type_size(read->type) : h->target->line_bytes;
        return;
    }
    bool is_kept = (source->reader && source->reader != reader) ||
                   (source->holds_reduction && reader->reduction);
    body->kept += is_kept && !source->is_kept ? tn_guess_stored_bytes(h, source->declaration) : 0;
    source->is_kept |= is_kept;
    source->reader = reader;
    usages[reader->array->id].holds_reduction |= source->holds_reduction;
}

static loop_body measure_body(const tn_chooser *h, tn_statement_run loop,
                              const tn_symbol *variable) {
    loop_body body = {0};
    usage *usages = TN_NEW(h->c, usage, h->e->kernel.arrays.count);
    for (int at = loop.first; at < loop.end; at++) {
        const tn_definition *definition = tn_editor_statement(h->e, at);
        usage *own = &usages[definition->array->id];
        body.has_loops |= definition->loops.count > loop.depth + 1;
        body.has_updates |= own->declaration != NULL;
        tn_symbols inner = {definition->loops.items + loop.depth + 1,
                            definition->loops.count - loop.depth - 1, 0};
        double points =
            count_few_points(h, definition->axes) * count_few_points(h, definition->reduction_axes);
        *(points < TN_LONG_STATEMENT ? &body.short_work : &body.long_work) +=
            points * tn_guess_points(h, inner);
        body.bytes += own->declaration ? 0 : tn_guess_stored_bytes(h, definition);
        own->declaration = tn_declares(h->e, at) ? definition : own->declaration;
        own->holds_reduction |= definition->reduction != TN_OP_NONE;
        body.has_temporaries |= own->declaration != NULL;
        body.has_totals |= !own->declaration && !tn_uses_axis(h->c, definition->indices, variable);
        TN_EACH_OF (read, tn_definition_reads(h->c, definition))
            note_read(h, &body, usages, definition, read, variable);
    }
    return body;
}

enum { WHOLE = 0, NOT_AT_ALL = -1 };

/* Statements that define each tensor once take the whole axis, unless their temporaries would grow
 * too large. Others take a block of it, if they need it to fill their vectors. */
static int64_t choose_distribution(const tn_chooser *h, tn_statement_run loop) {
    const tn_symbol *variable = tn_editor_statement(h->e, loop.first)->loops.items[loop.depth];
    const tn_index *count = tn_editor_count(h->e, variable);
    loop_body body = measure_body(h, loop, variable);
    double l1 = (double)h->target->l1_bytes;
    bool is_plain = !body.has_loops && !body.has_updates;
    bool needs_lanes = (body.has_product || body.short_work * TN_BLOCK_UNIT > body.long_work) &&
                       loop.end > loop.first + 1 &&
                       body.bytes * TN_BLOCK_UNIT < (double)h->target->l2_bytes;
    if (is_plain ? body.kept > l1 || (body.is_diagonal && body.long_work > body.short_work)
                 : !needs_lanes)
        return NOT_AT_ALL;
    if (is_plain && !body.has_temporaries)
        return WHOLE;
    if (!count)
        return NOT_AT_ALL;
    const tn_index *most = tn_size_bound(h->c, count);
    bool is_short = tn_index_greatest(h->c, count) <= FEW_ITERATIONS;
    if (is_plain && most && tn_index_greatest(h->c, most) < INT64_MAX &&
        (!body.has_totals || body.reads_along || is_short))
        return WHOLE;
    /* What an inner `for` carries can stay in registers, for a few vectors. */
    int64_t block = tn_choose_block(
        count,
        body.has_loops ? fmin((double)h->target->l2_bytes / 4 / body.bytes, TN_LONG_STATEMENT)
                       : fmin(l1 / 2 / body.bytes, LARGEST_BLOCK),
        TN_BLOCK_UNIT);
    return tn_index_greatest(h->c, count) <= block ? WHOLE : block;
}

void tn_consider_distributing(tn_chooser *h, tn_statement_run loop) {
    int64_t block =
        tn_are_statements_free(h, loop.first, loop.end) ? choose_distribution(h, loop) : NOT_AT_ALL;
    if (block != NOT_AT_ALL && !tn_distribute_obstacle(h->e, loop, block != WHOLE))
        tn_take_step(h, (tn_step){TN_STEP_DISTRIBUTE, .amount = block}, loop.first,
                     tn_editor_statement(h->e, loop.first)->loops.items[loop.depth]->name);
}
