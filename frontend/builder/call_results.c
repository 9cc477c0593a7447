/* How a callee uses its tensors, and the rule that it stores all of each result. */
#include "frontend/builder/call.h"
#include "ir/interpreter.h"

#include <inttypes.h>

/* The search for an unstored element stops at MOST_POINTS, and is charged with tn_count_term. */
enum { MOST_POINTS = 1 << 15, POINTS_PER_TERM = 256 };

/* Notes the uses in some terms of this statement. */
static void scan(tn_call_site *call, tn_pool *seen, int statement, tn_terms terms) {
    TN_EACH_OF (term, tn_subterms(&call->substitution.b->context, seen, terms)) {
        if (term->op == TN_OP_SYMBOL)
            call->is_symbol_used[term->symbol->id] = true;
        if (term->op == TN_OP_READ) {
            tn_tensor_use *use = &call->uses[term->array->id];
            use->first_read = use->first_read < 0 ? statement : use->first_read;
            use->last_read = statement;
        }
    }
}

void tn_find_uses(tn_call_site *call) {
    tn_context *c = &call->substitution.b->context;
    const tn_kernel *callee = &call->callee->kernel;
    call->uses = TN_NEW(c, tn_tensor_use, callee->arrays.count);
    call->is_symbol_used = TN_NEW(c, bool, callee->symbols.count);
    tn_pool seen = {0};
    TN_EACH (array, callee->arrays) {
        call->uses[array_at] = (tn_tensor_use){-1, -1, -1};
        scan(call, &seen, -1, array->extents);
    }
    TN_EACH (definition, callee->definitions) {
        scan(call, &seen, definition_at, tn_definition_terms(c, definition));
        tn_tensor_use *use = &call->uses[definition->array->id];
        if (definition->accumulates && use->first_read < 0)
            use->first_read = definition_at;
        if (use->first_store < 0)
            use->first_store = definition_at;
    }
}

static const tn_definition *statement_at(const tn_call_site *call, int position) {
    return call->callee->kernel.definitions.items[position];
}

static bool is_read_first(tn_tensor_use use) {
    return use.first_read >= 0 && use.first_read <= use.first_store;
}

bool tn_starts_whole(const tn_call_site *call, const tn_array *result) {
    tn_tensor_use use = call->uses[result->id];
    const tn_definition *first = statement_at(call, use.first_store);
    return !is_read_first(use) && !first->indices.count && !first->loops.count;
}

/* Whether the statement is a `+=`. */
static bool adds_to_old_value(const tn_definition *definition) {
    const tn_term *body = definition->body;
    if (definition->reduction || body->op != TN_OP_ADD)
        return definition->accumulates;
    return tn_reads_own_element(definition, body->operands.items[0]);
}

/* A dry run of the stores to one result, at a sample size. It finds mistakes, and proves nothing: a
 * callee is refused only if every run that finishes misses an element. */
typedef struct dry_run {
    tn_interpreter *in;
    const tn_array *result;
    int64_t sample;   /* the value of each of the caller's sizes */
    int64_t unstored; /* the row-major position of the first element missed, or `count` */
    int64_t extents[TN_MAX_RANK], count;
    bool *is_stored; /* in row-major order */
    int points_left;
} dry_run;

static bool reads_tensor(const tn_term *term) {
    return term && term->uses & TN_USES_TENSOR;
}

static void mark_element(dry_run *run, const tn_definition *definition) {
    int64_t offset = 0;
    run->in->point++;
    for (int d = 0; d < run->result->extents.count; d++) {
        int64_t index = definition->indices.count
                            ? tn_evaluate_integer(run->in, definition->indices.items[d])
                            : run->in->values[definition->axes.items[d]->id];
        if (index < 0 || index >= run->extents[d])
            return;
        offset = offset * run->extents[d] + index;
    }
    run->is_stored[offset] = true;
}

/* Runs the statement's loops and axes from this depth on. False if it gives up. */
static bool mark_stores(dry_run *run, const tn_definition *definition, int depth) {
    int loops = definition->loops.count;
    if (depth == loops + definition->axes.count) {
        mark_element(run, definition);
        return true;
    }
    const tn_symbol *axis =
        depth < loops ? definition->loops.items[depth] : definition->axes.items[depth - loops];
    if (reads_tensor(axis->start) || reads_tensor(axis->end))
        return false;
    int64_t start, end;
    run->in->point++;
    tn_find_range(run->in, axis, &start, &end);
    for (int64_t value = start; value < end; value++) {
        run->in->values[axis->id] = value;
        if (!run->points_left-- || !mark_stores(run, definition, depth + 1))
            return false;
    }
    return true;
}

/* False if the sample says nothing. A scalar that is not known is taken as half a size. */
static bool start_dry_run(tn_call_site *call, dry_run *run) {
    tn_builder *b = call->substitution.b;
    TN_EACH (symbol, call->callee->kernel.symbols) {
        const tn_term *value = tn_substitution_find(&call->substitution, symbol);
        if (value && symbol->kind != TN_SYMBOL_AXIS &&
            !tn_sample_size(b, value, run->sample, &run->in->values[symbol->id])) {
            if (symbol->kind == TN_SYMBOL_SIZE)
                return false;
            run->in->values[symbol->id] = run->sample / 2;
        }
    }
    run->count = 1;
    TN_EACH (extent, run->result->extents) {
        int64_t *value = &run->extents[extent_at];
        if (!tn_evaluate_size(run->in, extent, value) || *value < 1 ||
            *value > MOST_POINTS / run->count)
            return false;
        run->count *= *value;
    }
    run->is_stored = TN_NEW(&b->context, bool, run->count);
    return tn_find_extents(run->in);
}

/* False if it gives up. */
static bool make_dry_run(tn_call_site *call, dry_run *run) {
    bool is_done = start_dry_run(call, run);
    TN_EACH (definition, call->callee->kernel.definitions) {
        if (definition->array != run->result)
            continue;
        TN_EACH (index, definition->indices)
            is_done &= !reads_tensor(index);
        is_done = is_done && mark_stores(run, definition, 0);
    }
    for (int64_t i = run->count + MOST_POINTS - run->points_left; i > 0; i -= POINTS_PER_TERM)
        tn_count_term(call->substitution.b, call->where);
    while (is_done && run->unstored < run->count && run->is_stored[run->unstored])
        run->unstored++;
    return is_done;
}

/* The first run that misses an element; it has no result if the rule seems to hold. The later
 * samples serve functions that are meant for whole blocks. */
static dry_run find_unstored(tn_call_site *call, const tn_array *result) {
    static const int64_t samples[] = {12, 16, 64, 256};
    tn_interpreter *in = tn_interpreter_new(&call->substitution.b->context, &call->callee->kernel);
    dry_run failed = {0};
    for (int i = 0; i < TN_COUNT(samples); i++) {
        dry_run run = {in, result, samples[i], .points_left = MOST_POINTS};
        if (!make_dry_run(call, &run))
            break;
        if (run.unstored == run.count)
            return (dry_run){0};
        if (!failed.result)
            failed = run;
    }
    return failed;
}

void tn_check_stores_all(tn_call_site *call, const tn_array *result) {
    tn_substitution *s = &call->substitution;
    tn_context *c = &s->b->context;
    const char *callee = call->callee->kernel.name;
    tn_tensor_use use = call->uses[result->id];
    const tn_definition *first = statement_at(call, use.first_store);
    /* In a `for`, an earlier iteration may have stored what is read. */
    if (is_read_first(use) &&
        (!statement_at(call, use.first_read)->loops.count || adds_to_old_value(first)))
        tn_fail(c, s->move(s, statement_at(call, use.first_read)->where),
                "'%s' reads its result '%s' before storing it\n"
                "  hint: a result has no old value; store all of it first",
                callee, result->name);
    dry_run run = find_unstored(call, result);
    if (!run.result)
        return;
    int64_t position = run.unstored;
    const char *element = "", *shape = "";
    for (int d = result->extents.count - 1; d >= 0; position /= run.extents[d--]) {
        const char *comma = d ? ", " : "";
        element = tn_format(c, "%s%" PRId64 "%s", comma, position % run.extents[d], element);
        shape = tn_format(c, "%s%" PRId64 "%s", comma, run.extents[d], shape);
    }
    tn_fail(c, s->move(s, first->where),
            "'%s' must store all of its result '%s', but leaves out %s[%s] if that is %s[%s]\n"
            "  hint: start with a statement that stores all of it",
            callee, result->name, result->name, element, tn_type_name(result->type), shape);
}
