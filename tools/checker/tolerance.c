/* Walks the definitions as the interpreter does, with a radius beside each value. */
#include "tools/checker/tolerance.h"

#include <math.h>

typedef struct remembered {
    uint64_t point;
    tn_ball ball;
} remembered;

/* An element that was read, by its row-major position among the declared indices. */
typedef struct source {
    int64_t position;
    tn_word value;
} source;

enum { MOST_SOURCES = 8 };

typedef struct sources {
    source items[MOST_SOURCES];
    int count;
    bool has_more;
} sources;

typedef struct tn_error_bounds {
    tn_context *c;
    const tn_kernel *kernel;
    tn_interpreter *in; /* has the sizes, the shapes and the inputs */
    tn_ball **stages;   /* by array id */
    sources *reads;     /* by array id; null unless they are being noted */
    remembered *terms;
    uint64_t point;
} walk;

static const tn_ball unknown = {.radius = INFINITY};

static tn_ball bound(walk *w, const tn_term *term);

/* Once the list is full, its last place goes to a value that is not finite, as the likely cause. */
static void note_read(const walk *w, const tn_array *array, const int64_t *indices, tn_word value) {
    sources *list = &w->reads[array->id];
    source read = {.value = value};
    for (int d = 0; d < array->extents.count; d++)
        read.position = read.position * w->in->shapes[array->id].declared[d] + indices[d];
    TN_EACH (known, *list)
        if (known.position == read.position)
            return;
    list->has_more = list->count == MOST_SOURCES;
    if (!list->has_more)
        list->items[list->count++] = read;
    else if (!isfinite(tn_word_to_real(array->type, value)))
        list->items[MOST_SOURCES - 1] = read;
}

/* Until an output has been computed, what is read of it is its old value. */
static tn_ball element(const walk *w, const tn_array *array, const int64_t *indices) {
    const tn_shape *shape = &w->in->shapes[array->id];
    int64_t offset = tn_shape_offset(array, shape, indices);
    tn_ball found = {0};
    if (w->stages[array->id])
        found = w->stages[array->id][offset - shape->start];
    else
        found.value =
            tn_word_load(array->type, w->in->data[array->id] + offset * tn_type_size(array->type));
    if (w->reads)
        note_read(w, array, indices, found.value);
    return found;
}

static tn_ball bound_read(walk *w, const tn_term *read) {
    int64_t indices[TN_MAX_RANK];
    bool exists = true;
    TN_EACH (operand, read->operands) {
        tn_ball index = bound(w, operand);
        if (index.radius > 0)
            return unknown;
        indices[operand_at] = (int64_t)index.value;
        exists &= index.value < (tn_word)w->in->shapes[read->array->id].declared[operand_at];
    }
    if (exists)
        return element(w, read->array, indices);
    return read->fill ? bound(w, read->fill) : unknown;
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
        return (tn_ball){.value = tn_type_is_float(term->type)
                                      ? tn_word_from_real(term->type, term->constant.real)
                                      : (tn_word)term->constant.integer};
    case TN_OP_SYMBOL: return (tn_ball){.value = (tn_word)w->in->values[term->symbol->id]};
    case TN_OP_READ: return bound_read(w, term);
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
    if (known->point != w->point)
        *known = (remembered){w->point, compute(w, term)};
    return known->ball;
}

static int64_t count_points(const walk *w, tn_symbols axes) {
    int64_t count = 1;
    TN_EACH (axis, axes)
        count *= w->in->extents[axis->id];
    return count;
}

static void move_to(walk *w, tn_symbols axes, int64_t n) {
    w->point++;
    for (int d = axes.count - 1; d >= 0; n /= w->in->extents[axes.items[d--]->id])
        w->in->values[axes.items[d]->id] = n % w->in->extents[axes.items[d]->id];
}

static tn_ball body_at(walk *w, const tn_definition *stage, int64_t n) {
    move_to(w, stage->reduction_axes, n);
    return bound(w, stage->body);
}

/* The index is certain unless another element's range reaches that of the extreme. */
static tn_ball bound_extreme(walk *w, const tn_definition *stage, int64_t count) {
    tn_type type = stage->body->type;
    tn_op beats = stage->reduction == TN_OP_ARGMAX ? TN_OP_GT : TN_OP_LT;
    tn_ball best = {0}, index = {0};
    for (int64_t n = 0; n < count && !isnan(tn_word_to_real(type, best.value)); n++) {
        tn_ball next = body_at(w, stage, n);
        if (!n || tn_word_apply(beats, type, next.value, best.value) ||
            isnan(tn_word_to_real(type, next.value))) {
            best = next;
            index.value = (tn_word)n;
        }
    }
    for (int64_t n = 0; n < count; n++) {
        tn_ball rival = body_at(w, stage, n);
        double reach = rival.radius + best.radius;
        if ((tn_word)n != index.value && reach > 0 &&
            tn_distance(type, rival.value, best.value) <= reach)
            index.radius = INFINITY;
    }
    return index;
}

static tn_ball bound_element(walk *w, const tn_definition *stage, const int64_t *indices) {
    tn_type type = stage->body->type;
    tn_op op = stage->reduction;
    int64_t count = count_points(w, stage->reduction_axes);
    if (op == TN_OP_ARGMAX || op == TN_OP_ARGMIN)
        return bound_extreme(w, stage, count);
    if (op == TN_OP_ADD) {
        tn_ball_sum sum = {0};
        if (stage->accumulates)
            tn_ball_add(&sum, type, element(w, stage->array, indices));
        for (int64_t n = 0; n < count; n++)
            tn_ball_add(&sum, type, body_at(w, stage, n));
        return tn_ball_total(&sum, type);
    }
    double identity = op == TN_OP_MUL ? 1 : op == TN_OP_MIN ? INFINITY : -INFINITY;
    tn_ball total = {.value = tn_word_from_real(type, identity)};
    for (int64_t n = 0; n < count; n++)
        total = n ? tn_ball_apply(op, type, total, body_at(w, stage, n)) : body_at(w, stage, n);
    return total;
}

/* Moves to the element at a row-major position, and gives its indices and its offset. */
static int64_t enter_element(walk *w, const tn_definition *stage, int64_t position,
                             int64_t *indices) {
    move_to(w, stage->axes, position);
    TN_EACH (axis, stage->axes)
        indices[axis_at] = w->in->values[axis->id];
    return tn_shape_offset(stage->array, &w->in->shapes[stage->array->id], indices);
}

static void bound_stage(walk *w, const tn_definition *stage) {
    const tn_shape *shape = &w->in->shapes[stage->array->id];
    tn_ball *elements = TN_NEW(w->c, tn_ball, shape->end - shape->start);
    for (int64_t n = 0, count = count_points(w, stage->axes); n < count; n++) {
        int64_t indices[TN_MAX_RANK], offset = enter_element(w, stage, n, indices);
        elements[offset - shape->start] = bound_element(w, stage, indices);
    }
    w->stages[stage->array->id] = elements;
}

tn_error_bounds *tn_bound_errors(const tn_workload *before) {
    tn_context *c = before->c;
    const tn_kernel *kernel = before->request.kernel;
    walk w = {c, kernel, tn_interpreter_new(c, kernel), TN_NEW(c, tn_ball *, kernel->arrays.count),
              .terms = TN_NEW(c, remembered, kernel->term_count)};
    tn_interpreter_take(w.in, before->interpreter_arguments);
    tn_find_shapes(w.in);
    tn_find_extents(w.in);
    TN_EACH (stage, kernel->definitions)
        bound_stage(&w, stage);
    return tn_duplicate(c, &w, sizeof w);
}

tn_ball tn_ball_of(const tn_error_bounds *bounds, const tn_array *output, int64_t n) {
    const tn_shape *shape = &bounds->in->shapes[output->id];
    return bounds->stages[output->id][tn_shape_nth_offset(shape, n) - shape->start];
}

/* Replaces the noted elements of the stage by what they read. With `offset`, starts from that one.
 */
static void trace_stage(walk *w, const tn_definition *stage, const int64_t *offset) {
    sources wanted = w->reads[stage->array->id];
    w->reads[stage->array->id] = (sources){0};
    w->stages[stage->array->id] = NULL;
    int64_t indices[TN_MAX_RANK], count = count_points(w, stage->axes);
    for (int64_t n = 0; offset && !wanted.count && n < count; n++)
        if (enter_element(w, stage, n, indices) == *offset)
            wanted.items[wanted.count++].position = n;
    TN_EACH (read, wanted) {
        enter_element(w, stage, read.position, indices);
        bound_element(w, stage, indices);
    }
}

const char *tn_sources_text(tn_error_bounds *bounds, const tn_array *output, int64_t n) {
    walk *w = bounds;
    tn_context *c = w->c;
    w->reads = TN_NEW(c, sources, w->kernel->arrays.count);
    int64_t offset = tn_shape_nth_offset(&w->in->shapes[output->id], n);
    for (int s = w->kernel->definitions.count - 1; s >= 0; s--) {
        const tn_definition *stage = w->kernel->definitions.items[s];
        trace_stage(w, stage, stage->array == output ? &offset : NULL);
    }
    tn_text text = {0};
    TN_EACH (parameter, w->kernel->parameters) {
        const tn_array *array = parameter.array;
        if (!array) {
            const tn_symbol *scalar = parameter.scalar;
            tn_append(c, &text, "\n  %s = %s", scalar->name,
                      tn_word_text(c, scalar->type, (tn_word)w->in->values[scalar->id]));
            continue;
        }
        TN_EACH (read, w->reads[array->id])
            tn_append(c, &text, "%s%s[%s] = %s", read_at ? ", " : "\n  ", array->name,
                      tn_indices_text(c, w->in->shapes[array->id].declared, array->extents.count,
                                      read.position),
                      tn_word_text(c, array->type, read.value));
        if (w->reads[array->id].has_more)
            tn_append(c, &text, ", ...");
    }
    return text.items ? text.items : "";
}
