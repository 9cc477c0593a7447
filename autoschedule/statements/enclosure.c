/* Decides which runs of statements take their rows a block at a time, to stay in the cache. */
#include "autoschedule/statements/chooser.h"

#include <math.h>

enum { LONGEST_RUN = 64 };

/* The bytes that a run of statements has for each value of its shared axis. */
typedef struct run_traffic {
    double stored, revisited; /* the latter by another statement, and beyond the reach of groups */
    double repeated;          /* in each iteration of a `for` */
    bool needs_lanes;         /* some statement has little else to fill its vectors with */
    bool reuses_operand;      /* which it would have to read again for each block */
} run_traffic;

static double bytes_of(const tn_chooser *h, const tn_array *array) {
    double bytes = tn_type_size(array->type);
    TN_EACH (extent, array->extents)
        bytes *= tn_guess_count(h, tn_editor_index(h->e, extent));
    return bytes;
}

static run_traffic measure_run(const tn_chooser *h, tn_statement_run run, const char *name,
                               double count) {
    tn_context *c = h->c;
    run_traffic t = {0};
    tn_pool stored = {0}, revisited = {0};
    for (int at = run.first; at < run.end; at++) {
        const tn_definition *definition = tn_editor_statement(h->e, at);
        const tn_symbol *axis = tn_axis_named(definition, name);
        const tn_array *own = h->e->kernel.arrays.items[definition->array->id];
        TN_EACH_OF (read, tn_definition_reads(c, definition)) {
            const tn_array *source = h->e->kernel.arrays.items[read->array->id];
            if (source->role == TN_ROLE_OUTPUT && tn_set_has(c, &stored, source) &&
                tn_set_add(c, &revisited, source))
                t.revisited += bytes_of(h, source) / count;
            t.reuses_operand |= !tn_uses_axis(c, read->operands, axis) && definition->reduction &&
                                bytes_of(h, source) > (double)h->target->l1_bytes / 2;
        }
        if (tn_set_add(c, &stored, own))
            t.stored += bytes_of(h, own) / count;
        else if (tn_set_add(c, &revisited, own))
            t.revisited += bytes_of(h, own) / count;
        bool stays = definition->loops.count && !tn_declares(h->e, at);
        TN_EACH (variable, definition->loops)
            stays &= !tn_uses_axis(c, definition->indices, variable);
        t.repeated += stays ? tn_guess_stored_bytes(h, definition) / count : 0;
        t.needs_lanes |= tn_guess_points(h, definition->axes) / count < TN_LONG_STATEMENT;
    }
    return t;
}

/* How many values of the axis a block should have; 0 if the run gains nothing from blocks. */
static int64_t choose_enclosure(const tn_chooser *h, tn_statement_run run, const tn_symbol *axis) {
    const tn_index *count = tn_editor_count(h->e, axis);
    double typical = tn_guess_count(h, count);
    double l1 = (double)h->target->l1_bytes, l2 = (double)h->target->l2_bytes;
    run_traffic t = measure_run(h, run, axis->name, typical);
    bool gains = t.repeated * typical > l1 || t.revisited * typical > l2 / 2;
    double most = (t.repeated ? l1 / 2 : l2 / 8) / t.stored;
    int64_t block = t.needs_lanes
                        ? tn_choose_block(count, t.repeated ? fmin(most, TN_LONG_STATEMENT) : most,
                                          TN_BLOCK_UNIT)
                        : tn_choose_block(count, most, 1);
    return gains && !t.reuses_operand && (double)(2 * block) <= typical ? block : 0;
}

/* Whether the axis picks the statement's rows, so that a block of them lies in one piece. */
static bool has_rows(const tn_chooser *h, const tn_definition *definition, const char *name) {
    const tn_symbol *axis = tn_axis_named(definition, name);
    return axis &&
           tn_uses_axis(h->c, (tn_terms){tn_stored_terms(h->c, definition).items, 1, 1}, axis);
}

int tn_consider_enclosing(tn_chooser *h, int first) {
    const tn_definition *model = tn_editor_statement(h->e, first);
    int next = tn_editor_for_at(h->e, first, 0).end, end = first;
    if (!model->axes.count)
        return next;
    const tn_symbol *axis = model->axes.items[0];
    while (end < h->e->kernel.definitions.count && end - first < LONGEST_RUN &&
           tn_are_statements_free(h, end, end + 1) &&
           has_rows(h, tn_editor_statement(h->e, end), axis->name))
        end++;
    for (; end > first + 1 && h->trials < TN_MOST_TRIALS; end--) {
        tn_statement_run run = {first, end, 0};
        if (tn_editor_for_at(h->e, end - 1, 0).end != end)
            continue;
        int64_t block = choose_enclosure(h, run, axis);
        if (!block)
            break;
        h->trials++;
        if (tn_enclose_obstacle(h->e, run, axis->name))
            continue;
        tn_take_step(h,
                     (tn_step){TN_STEP_ENCLOSE,
                               .other = tn_definition_name(tn_editor_statement(h->e, end - 1)),
                               .amount = block},
                     first, axis->name);
        return end;
    }
    return next;
}
