/* A large transposition wants other loops than a small one, so run-time sizes get a schedule for
 * each. */
#include "autoschedule/autoschedule.h"

#include "schedule/import/pipeline.h"

/* A row of a multiple of ALIASING_BYTES makes even a result that L3 holds worth streaming. */
enum { ALIASING_BYTES = 1024, CACHED_BYTES = 4 << 20, FAR_BYTES = 16 << 20 };

typedef struct composer {
    tn_context *c;
    const tn_array *array;
    int next_id;
} composer;

static tn_term *compose(composer *w, tn_op op, const tn_term *a, const tn_term *b) {
    tn_term *term =
        TN_MAKE(w->c, tn_term, .op = op, .type = tn_operators[op].gives_test ? TN_BOOL : TN_I64,
                .id = w->next_id++, .where = w->array->where);
    if (a) {
        TN_PUSH(w->c, term->operands, a);
        TN_PUSH(w->c, term->operands, b);
    }
    return term;
}

static const tn_term *elements(composer *w, int64_t bytes) {
    tn_term *term = compose(w, TN_OP_CONSTANT, NULL, NULL);
    term->constant.integer = bytes / tn_type_size(w->array->type);
    return term;
}

static const tn_term *is_large(composer *w, const tn_term *size, int64_t bytes, int64_t row_bytes) {
    const tn_term *row = w->array->extents.items[w->array->extents.count - 1];
    const tn_term *rest = compose(w, TN_OP_MOD, row, elements(w, row_bytes));
    return compose(w, TN_OP_AND, compose(w, TN_OP_GE, size, elements(w, bytes)),
                   compose(w, TN_OP_EQ, rest, elements(w, 0)));
}

/* Whether the kernel permutes a tensor of run-time size, so that its rows become columns. */
static bool is_open_transposition(const tn_pipeline *pipeline) {
    const tn_kernel *kernel = pipeline->kernel;
    const tn_definition *definition =
        kernel->definitions.count == 1 ? kernel->definitions.items[0] : NULL;
    if (!definition || definition->indices.count || definition->loops.count ||
        definition->reduction || definition->body->op != TN_OP_READ || definition->axes.count < 2)
        return false;
    const tn_term *read = definition->body;
    const tn_array *to = definition->array;
    int last = definition->axes.count - 1;
    if (to->stored.count || to->strides.count || read->array->stored.count || read->fill ||
        read->operands.count != last + 1)
        return false;
    bool is_open = false;
    TN_EACH (index, read->operands) {
        const tn_term *extent = to->extents.items[index_at];
        if (index->op != TN_OP_SYMBOL ||
            (index_at == last && index->symbol == definition->axes.items[last]))
            return false;
        is_open |= extent->op == TN_OP_SYMBOL &&
                   pipeline->symbols[extent->symbol->id]->op != TN_OP_CONSTANT;
    }
    return is_open;
}

const tn_term *tn_large_case(const tn_pipeline *pipeline, tn_scheduler_options options) {
    if (options.knobs[TN_KNOB_STREAM] || !is_open_transposition(pipeline))
        return NULL;
    composer w = {pipeline->c, pipeline->kernel->definitions.items[0]->array,
                  pipeline->kernel->term_count};
    const tn_term *size = NULL;
    TN_EACH (extent, w.array->extents)
        size = size ? compose(&w, TN_OP_MUL, size, extent) : extent;
    const tn_term *test =
        compose(&w, TN_OP_OR, is_large(&w, size, FAR_BYTES, pipeline->target->line_bytes),
                is_large(&w, size, CACHED_BYTES, ALIASING_BYTES));
    const tn_array *sides[] = {w.array, pipeline->kernel->definitions.items[0]->body->array};
    for (int i = 0; i < TN_COUNT(sides); i++) {
        const tn_term *row = sides[i]->extents.items[sides[i]->extents.count - 1];
        test =
            compose(&w, TN_OP_AND, test, compose(&w, TN_OP_GE, row, elements(&w, ALIASING_BYTES)));
    }
    return test;
}
