/* Runs the kernel as the interpreter does, with a radius beside each value. */
#include "tools/checker/tolerance.h"

#include "ir/interpreter/program.h"

#include <math.h>
#include <string.h>

/* A term's ball at one point of a statement, so that a shared term is computed once there. */
typedef struct remembered {
    uint64_t point;
    tn_ball ball;
} remembered;

/* An element of an output or a temporary. */
typedef struct cell {
    tn_ball_sum sum; /* only its total counts, unless it has terms: those that a `for` has added */
    int64_t serial;  /* the stores are numbered from 1; the caller's values have 0 */
} cell;

_Static_assert(sizeof(cell) <= TN_MAX_CELL_BYTES, "the interpreter has room for a cell");

/* An element that was read: by its row-major position among the declared indices, or its serial. */
typedef struct source {
    int64_t position;
    tn_word value;
} source;

enum { MOST_SOURCES = 8, MOST_TRACED_STORES = 64, MOST_TRACED_POINTS = 100000000 };

typedef struct sources {
    source items[MOST_SOURCES];
    int count;
    bool has_more;
} sources;

typedef struct tn_error_bounds {
    tn_interpreter in; /* first, so that the domain's functions can find the rest */
    const tn_workload *before;
    remembered *terms;
    int64_t serial;
    bool has_doubt; /* rounding could change a range, or the index of a store */

    /* While an element is traced to its sources. The lists are by array id. */
    tn_pool wanted;               /* the serials of the stores whose reads this run notes */
    sources *parameters, *stores; /* what they read */
    bool is_noting;
} walk;

static const tn_ball unknown = {.radius = INFINITY};

static tn_ball bound(walk *w, const tn_term *term);

/* Once the list is full, its last place goes to a value that is not finite, as the likely cause. */
static void note_source(sources *list, tn_type type, source read) {
    TN_EACH (known, *list)
        if (known.position == read.position)
            return;
    list->has_more = list->count == MOST_SOURCES;
    if (!list->has_more)
        list->items[list->count++] = read;
    else if (!isfinite(tn_word_to_real(type, read.value)))
        list->items[MOST_SOURCES - 1] = read;
}

static void note_read(walk *w, const tn_array *array, const int64_t *indices, const cell *found) {
    source read = {found->serial, found->sum.total.value};
    for (int d = 0; !found->serial && d < array->extents.count; d++)
        read.position = read.position * w->in.shapes[array->id].declared[d] + indices[d];
    note_source(&(found->serial ? w->stores : w->parameters)[array->id], array->type, read);
}

static tn_ball ball_in(cell element, tn_type type) {
    return element.sum.count ? tn_ball_total(&element.sum, type) : element.sum.total;
}

/* False if there is no such element. */
static bool find_element(walk *w, const tn_array *array, const int64_t *indices, cell *found) {
    const char *address = tn_find_cell(&w->in, array, indices);
    if (!address)
        return false;
    if (array->role == TN_ROLE_INPUT || array->role == TN_ROLE_TABLE)
        *found = (cell){.sum.total.value = tn_word_load(array->type, address)};
    else
        memcpy(found, address, sizeof *found);
    if (w->is_noting)
        note_read(w, array, indices, found);
    return true;
}

static cell read_cell(walk *w, const tn_term *read) {
    int64_t indices[TN_MAX_RANK] = {0};
    bool may_exist = true;
    TN_EACH (operand, read->operands) {
        tn_ball index = bound(w, operand);
        if (index.radius > 0)
            return (cell){.sum.total = unknown};
        indices[operand_at] = (int64_t)index.value;
        may_exist &= operand->type != TN_U64 || indices[operand_at] >= 0;
    }
    cell found;
    if (may_exist && find_element(w, read->array, indices, &found))
        return found;
    return (cell){.sum.total = read->fill ? bound(w, read->fill) : unknown};
}

static tn_ball bound_select(walk *w, const tn_term *term) {
    const tn_term *const *operands = term->operands.items;
    tn_ball test = bound(w, operands[0]), taken = bound(w, operands[test.value ? 1 : 2]);
    if (test.radius > 0) {
        tn_ball other = bound(w, operands[test.value ? 2 : 1]);
        taken.radius =
            fmax(taken.radius, tn_distance(term->type, taken.value, other.value) + other.radius);
    }
    return taken;
}

static tn_ball bound_logic(walk *w, const tn_term *term) {
    tn_word decisive = term->op == TN_OP_OR;
    tn_ball a = bound(w, term->operands.items[0]);
    if (a.value == decisive && a.radius == 0)
        return a;
    tn_ball b = bound(w, term->operands.items[1]);
    if (b.value == decisive && b.radius == 0)
        return b;
    return (tn_ball){a.value == decisive ? a.value : b.value, .radius = fmax(a.radius, b.radius)};
}

static tn_ball compute(walk *w, const tn_term *term) {
    const tn_term *const *operands = term->operands.items;
    switch (term->op) {
    case TN_OP_CONSTANT:
        return (tn_ball){.value = tn_word_from_constant(term->type, term->constant)};
    case TN_OP_SYMBOL: return (tn_ball){.value = (tn_word)w->in.values[term->symbol->id]};
    case TN_OP_READ: return ball_in(read_cell(w, term), term->type);
    case TN_OP_SELECT: return bound_select(w, term);
    case TN_OP_AND:
    case TN_OP_OR: return bound_logic(w, term);
    case TN_OP_CAST:
    case TN_OP_SATURATE:
    case TN_OP_BITCAST:
        return tn_ball_cast(term->op, term->type, operands[0]->type, bound(w, operands[0]));
    default:
        return tn_ball_apply(term->op, operands[0]->type, bound(w, operands[0]),
                             term->operands.count > 1 ? bound(w, operands[1]) : (tn_ball){0});
    }
}

static tn_ball bound(walk *w, const tn_term *term) {
    remembered *known = &w->terms[term->id];
    if (known->point != w->in.point) {
        known->ball = compute(w, term);
        known->point = w->in.point;
    }
    return known->ball;
}

static int64_t bound_integer(tn_interpreter *in, const tn_term *term) {
    walk *w = (walk *)in;
    tn_ball ball = bound(w, term);
    w->has_doubt |= ball.radius > 0;
    return ball.radius > 0 ? 0 : (int64_t)ball.value; /* an unknown value is no safe bound */
}

/* The index is certain unless another element's range reaches that of the extreme. */
static tn_ball bound_extreme(walk *w, const tn_definition *stage) {
    tn_type type = stage->body->type;
    tn_op beats = stage->reduction == TN_OP_ARGMAX ? TN_OP_GT : TN_OP_LT;
    const int64_t *n = &w->in.values[stage->reduction_axes.items[0]->id];
    tn_cursor at;
    tn_first_point(&w->in, &at, stage->reduction_axes);
    int64_t start = *n;
    tn_ball best = {0}, index = {.value = (tn_word)start};
    for (; at.is_valid && !isnan(tn_word_to_real(type, best.value)); tn_next_point(&w->in, &at)) {
        tn_ball next = bound(w, stage->body);
        if (*n == start || tn_word_apply(beats, type, next.value, best.value) ||
            isnan(tn_word_to_real(type, next.value))) {
            best = next;
            index.value = (tn_word)*n;
        }
    }
    for (tn_first_point(&w->in, &at, stage->reduction_axes); at.is_valid;
         tn_next_point(&w->in, &at)) {
        tn_ball rival = bound(w, stage->body);
        double reach = rival.radius + best.radius;
        if ((tn_word)*n != index.value && reach > 0 &&
            tn_distance(type, rival.value, best.value) <= reach)
            index.radius = INFINITY;
    }
    return index;
}

static tn_ball bound_reduction(walk *w, const tn_definition *stage) {
    tn_type type = stage->body->type;
    tn_op op = stage->reduction;
    if (tn_op_gives_place(op))
        return bound_extreme(w, stage);
    double identity = op == TN_OP_MUL ? 1 : op == TN_OP_MIN ? INFINITY : -INFINITY;
    tn_ball total = {.value = tn_word_from_real(type, identity)};
    tn_cursor at;
    tn_first_point(&w->in, &at, stage->reduction_axes);
    for (bool is_first = true; at.is_valid; tn_next_point(&w->in, &at), is_first = false) {
        tn_ball term = bound(w, stage->body);
        total = is_first ? term : tn_ball_apply(op, type, total, term);
    }
    return total;
}

/* Continues the sum that an element holds, since the terms that a `for` adds to it over all its
 * iterations may be added in any order. */
static tn_ball_sum resume_sum(cell old, tn_type type) {
    tn_ball_sum sum = {0};
    if (old.sum.count)
        return old.sum;
    tn_ball_add(&sum, type, old.sum.total);
    return sum;
}

static tn_ball_sum bound_sum(walk *w, const tn_definition *stage) {
    tn_type type = stage->body->type;
    tn_ball_sum sum = {0};
    if (stage->accumulates) {
        int64_t indices[TN_MAX_RANK] = {0};
        tn_store_indices(&w->in, stage, indices);
        cell old = {0};
        find_element(w, stage->array, indices, &old);
        sum = resume_sum(old, type);
    }
    tn_cursor at;
    for (tn_first_point(&w->in, &at, stage->reduction_axes); at.is_valid;
         tn_next_point(&w->in, &at))
        tn_ball_add(&sum, type, bound(w, stage->body));
    return sum;
}

/* Takes `term` as a sum of one of the tensor's own elements and other terms, if it is one. Of two
 * such elements, as in Y[j] += Y[j - 1], the running total is the one with more terms. */
static tn_ball_sum bound_running_sum(walk *w, const tn_array *array, const tn_term *term,
                                     int depth) {
    if (term->op == TN_OP_READ && term->array == array)
        return resume_sum(read_cell(w, term), term->type);
    if ((term->op != TN_OP_ADD && term->op != TN_OP_SUB) || !depth)
        return (tn_ball_sum){0};
    const tn_term *const *operands = term->operands.items;
    tn_ball_sum left = bound_running_sum(w, array, operands[0], depth - 1), right = {0};
    if (term->op == TN_OP_ADD)
        right = bound_running_sum(w, array, operands[1], depth - 1);
    bool is_left = left.count >= right.count;
    tn_ball_sum sum = is_left ? left : right;
    tn_ball other = bound(w, operands[is_left]);
    if (term->op == TN_OP_SUB)
        other.value = tn_word_apply(TN_OP_NEG, term->type, other.value, 0);
    if (sum.count)
        tn_ball_add(&sum, term->type, other);
    return sum;
}

static tn_ball_sum bound_element(walk *w, const tn_definition *stage) {
    enum { MOST_ADDITIONS_DEEP = 8 };
    if (stage->reduction == TN_OP_ADD)
        return bound_sum(w, stage);
    if (stage->reduction != TN_OP_NONE)
        return (tn_ball_sum){.total = bound_reduction(w, stage)};
    if (!stage->loops.count)
        return (tn_ball_sum){.total = bound(w, stage->body)};
    tn_ball_sum sum = {0};
    if (stage->body->op != TN_OP_READ)
        sum = bound_running_sum(w, stage->array, stage->body, MOST_ADDITIONS_DEEP);
    if (sum.count)
        return sum;
    /* No factor moves from one iteration to another, so the ceiling must not grow with them. */
    sum.total = bound(w, stage->body);
    bool is_update = stage->name && strcmp(stage->name, stage->array->name) != 0;
    if (stage->array->role == TN_ROLE_OUTPUT || is_update)
        sum.total.ceiling = fmin(
            sum.total.ceiling, fmax(1, fabs(tn_word_to_real(stage->array->type, sum.total.value))));
    return sum;
}

static const void *key_of(int64_t serial) {
    return (const void *)(intptr_t)serial; // NOLINT(performance-no-int-to-ptr)
}

/* A temporary with no extents is computed in the middle of its reader's element. */
static void fill_cell(tn_interpreter *in, const tn_definition *stage, const void *old,
                      void *result) {
    (void)old;
    walk *w = (walk *)in;
    bool had_doubt = w->has_doubt, was_noting = w->is_noting;
    cell value = {.serial = ++w->serial};
    w->has_doubt = false;
    w->is_noting = w->stores && tn_set_has(in->c, &w->wanted, key_of(value.serial));
    value.sum = bound_element(w, stage);
    if (w->has_doubt)
        value.sum = (tn_ball_sum){.total = unknown};
    w->has_doubt = had_doubt;
    w->is_noting = was_noting;
    memcpy(result, &value, sizeof value);
}

static cell *output_cell(const walk *w, const tn_array *output, int64_t n) {
    return (cell *)w->in.data[output->id] + tn_shape_nth_offset(&w->in.shapes[output->id], n);
}

static void run(walk *w) {
    TN_EACH (parameter, w->in.kernel->parameters) {
        const tn_operand *operand = &w->before->operands[parameter_at];
        bool is_output = parameter.array && parameter.array->role == TN_ROLE_OUTPUT;
        for (int64_t n = 0; is_output && n < operand->shape.count; n++)
            *output_cell(w, parameter.array, n) = (cell){
                .sum.total.value = tn_word_load(operand->type, tn_operand_element(operand, n))};
    }
    w->serial = 0;
    if (tn_interpreter_run(&w->in) == TN_ERROR_MEMORY)
        tn_rethrow(w->in.c);
}

tn_error_bounds *tn_bound_errors(const tn_workload *before) {
    static const tn_domain balls = {sizeof(cell), bound_integer, fill_cell};
    tn_context *c = before->c;
    const tn_kernel *kernel = before->request.kernel;
    walk *w = TN_MAKE(c, walk, *tn_interpreter_new(c, kernel), before,
                      .terms = TN_NEW(c, remembered, kernel->term_count));
    w->in.domain = &balls;
    tn_interpreter_take(&w->in, before->interpreter_arguments);
    tn_find_shapes(&w->in);
    TN_EACH (parameter, kernel->parameters) {
        const tn_array_shape *shape = &before->operands[parameter_at].shape;
        if (parameter.array && parameter.array->role == TN_ROLE_OUTPUT)
            w->in.data[parameter.array->id] =
                (char *)(TN_NEW(c, cell, shape->end - shape->start + 1) - shape->start);
    }
    run(w);
    return w;
}

/* With doubt about where a store went, no element is certain. */
tn_ball tn_ball_of(const tn_error_bounds *bounds, const tn_array *output, int64_t n) {
    return bounds->has_doubt ? unknown : ball_in(*output_cell(bounds, output, n), output->type);
}

/* Finds the elements of the parameters that a store depends on. Each run of the kernel notes what
 * the wanted stores read, and the stores that made those values are wanted in the next. So no run
 * has to keep what was overwritten. */
static void trace(walk *w, int64_t serial) {
    tn_context *c = w->in.c;
    int arrays = w->in.kernel->arrays.count;
    w->parameters = TN_NEW(c, sources, arrays);
    if (serial)
        tn_set_add(c, &w->wanted, key_of(serial));
    for (int depth = 0;
         w->wanted.count && depth < MOST_TRACED_STORES && w->in.point < MOST_TRACED_POINTS;
         depth++) {
        w->stores = TN_NEW(c, sources, arrays);
        run(w);
        w->wanted = (tn_pool){0};
        for (int id = 0; id < arrays; id++)
            TN_EACH (store, w->stores[id])
                tn_set_add(c, &w->wanted, key_of(store.position));
    }
}

const char *tn_sources_text(tn_error_bounds *bounds, const tn_array *output, int64_t n) {
    walk *w = bounds;
    tn_context *c = w->in.c;
    int64_t serial = output_cell(w, output, n)->serial;
    if (!serial && !tn_shape_nth_is_padding(output, &w->in.shapes[output->id], n))
        return "\n  no statement stores to it, so it should keep its value";
    trace(w, serial);
    tn_text text = {0};
    TN_EACH (parameter, w->in.kernel->parameters) {
        const tn_array *array = parameter.array;
        if (!array) {
            const tn_symbol *scalar = parameter.scalar;
            tn_append(c, &text, "\n  %s = %s", scalar->name,
                      tn_word_text(c, scalar->type, (tn_word)w->in.values[scalar->id]));
            continue;
        }
        TN_EACH (read, w->parameters[array->id])
            tn_append(c, &text, "%s%s[%s] = %s", read_at ? ", " : "\n  ", array->name,
                      tn_indices_text(c, w->in.shapes[array->id].declared, array->extents.count,
                                      read.position),
                      tn_word_text(c, array->type, read.value));
        if (w->parameters[array->id].has_more)
            tn_append(c, &text, ", ...");
    }
    return text.items ? text.items : "";
}
