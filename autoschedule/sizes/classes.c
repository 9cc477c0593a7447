/* The run-time sizes for which a schedule for typical ones would be poor: three channels leave most
 * of its lanes empty, one row does not repay its packs, and a large result must not pass
 * through the cache. */
#include "autoschedule/sizes/classes.h"

#include "ir/size_terms.h"
#include "schedule/import/pipeline.h"
#include "schedule/premises.h"
#include "schedule/tracking.h"

enum { LONG_AXIS = 64, FEW_ROWS = 8, SMALL_SIZE = 128, TINY_SIZE = 12 };

const tn_symbol *tn_size_of(const tn_class_search *s, const tn_index *extent) {
    extent = extent ? tn_index_plus(s->c, extent, -extent->constant) : NULL;
    TN_EACH (size, s->own->kernel->sizes)
        if (extent && extent->count && s->own->symbols[size->id]->index == extent)
            return size;
    return NULL;
}

/* A range that an argument moves marks work that comes piece by piece, as a decoder's tokens do. */
static bool has_scalar(tn_context *c, const tn_index *index) {
    TN_EACH_OF (var, tn_node_vars(c, tn_node_index(c, index)))
        if (var->is_scalar)
            return true;
    return false;
}

/* Whether the index only reverses the axis, or rotates it by a constant in a mere copy. */
static bool permutes(tn_context *c, const tn_stage *stage, const tn_index *index,
                     const tn_loop *axis) {
    const tn_atom *atom = tn_index_as_atom(index);
    int64_t shift;
    return tn_index_is(tn_index_stride(c, index, axis->var), -1) ||
           (atom && atom->kind == TN_ATOM_MOD && atom->right == axis->extent &&
            tn_index_distance(atom->left, axis->var->index, &shift) &&
            stage->body->op == TN_OP_READ && !stage->reduction);
}

/* Whether an axis of that extent is shifted, scaled, made a float or cut by a range, as those of
 * space and time are. Such an axis is seldom short. */
static bool is_spatial(const tn_class_search *s, const tn_index *extent) {
    tn_context *c = s->c;
    TN_EACH (stage, s->own->stages)
        TN_EACH (axis, stage->all_axes) {
            if (axis->extent != extent)
                continue;
            TN_EACH (limit, stage->limits)
                if (tn_index_uses(c, limit.slack, axis->var) && !has_scalar(c, limit.slack))
                    return true;
            TN_EACH_OF (node, tn_node_parts(c, stage->body))
                if (node->op == TN_OP_CAST && tn_type_is_float(node->type) &&
                    node->operands[0]->index == axis->var->index)
                    return true;
            TN_EACH_OF (read, tn_reads_in(c, stage->body))
                TN_EACH_OF (index, tn_read_indices(c, read))
                    if (index != axis->var->index && tn_index_uses(c, index, axis->var) &&
                        !permutes(c, stage, index, axis) && !index->uses.buffers)
                        return true;
        }
    return false;
}

/* Whether the stage can have much to do although the extent is short. */
static bool has_other_work(const tn_class_search *s, const tn_stage *stage,
                           const tn_index *extent) {
    int64_t points = 1;
    TN_EACH (axis, stage->all_axes)
        if (axis->span && !tn_index_uses(s->c, axis->span, extent->summands[0].atom->var))
            points = tn_saturating_mul(points, tn_index_greatest(s->c, axis->span));
    return points >= LONG_AXIS;
}

static void add_class(tn_class_search *s, const tn_stage *stage, const tn_symbol *size, tn_op op,
                      int64_t value, int rank) {
    tn_context *c = s->c;
    const tn_term *test = tn_size_test(s->kept, size, op, value);
    const tn_node *own = tn_pipeline_test(s->own, test);
    const tn_var *var = s->own->symbols[size->id]->index->summands[0].atom->var;
    bool is_new = own->op != TN_OP_CONSTANT;
    TN_EACH (earlier, s->options->taken)
        is_new &= !tn_node_is_true(tn_node_substitute(c, tn_pipeline_test(s->own, earlier),
                                                      TN_BIND(var, tn_index_constant(c, value))));
    tn_breadth breadth = op == TN_OP_EQ ? TN_ONE_EXACT : TN_ONE_BOUNDED;
    TN_EACH (axis, stage->reduction_axes)
        if (op == TN_OP_EQ && tn_size_of(s, axis->extent) == size)
            breadth = TN_EXACT_TERMS;
    if (is_new)
        TN_PUSH(c, s->candidates, (tn_class_candidate){test, size, stage, rank, breadth});
}

static bool runs_along(const tn_stage_schedule *schedule, const tn_loop *axis, tn_loop_kind kind) {
    int tensorized =
        schedule->pattern ? tn_loop_find(schedule->loops, schedule->tensorized.loop) : -1;
    TN_EACH (loop, schedule->loops) {
        bool is_instruction = tensorized >= 0 && loop_at >= tensorized && !loop->reduces;
        if (tn_loop_axis(loop) == axis &&
            (is_instruction ? TN_LOOP_VECTOR : tn_mark_of(schedule, loop).kind) == kind)
            return true;
    }
    return false;
}

/* How likely each short value of a size is, as a rank from 0, the likeliest: for 1 to 4 exactly,
 * and for any up to a bound. Classes get their arms in this order, while the code stays small. */
typedef struct prior {
    int exact[4], bounded;
} prior;

enum { NEVER = TN_LAST_RANK + 1 };

static const prior channels = {{2, 2, 0, 1}, 4};            /* of a pixel: mostly 3 or 4 */
static const prior columns = {{3, 9, 7, 8}, 4};             /* any other lanes */
static const prior rows = {{3, NEVER, NEVER, NEVER}, 5};    /* of a product */
static const prior coordinates = {{NEVER, 1, 0, 6}, NEVER}; /* that a distance sums over */
static const prior terms = {{NEVER, 7, 6, NEVER}, NEVER};   /* of any other short reduction */
static const prior planes = {{2, NEVER, 0, NEVER}, NEVER};  /* of an image: 3, or else 1 */
static const prior fields = {{NEVER, 3, 0, 1}, NEVER};      /* as in X[i, 0] + X[i, 1] */

static void add_classes(tn_class_search *s, const tn_stage *stage, const tn_index *extent,
                        prior ranks, int64_t bound) {
    const tn_symbol *size = tn_size_of(s, extent);
    if (!size || !has_other_work(s, stage, extent) || is_spatial(s, extent))
        return;
    for (int i = 0; i < TN_COUNT(ranks.exact); i++)
        add_class(s, stage, size, TN_OP_EQ, i + 1, ranks.exact[i]);
    if (ranks.bounded != NEVER && tn_set_add(s->c, &s->bounded, size))
        add_class(s, stage, size, TN_OP_LE, bound, ranks.bounded);
    /* Of the other sizes that leave most lanes empty, powers of two are the commonest. */
    for (int64_t value = 8; ranks.bounded != NEVER && 2 * value <= bound; value *= 2)
        add_class(s, stage, size, TN_OP_EQ, value, ranks.bounded + 1);
}

static bool is_innermost(const tn_class_search *s, const tn_index *extent) {
    TN_EACH (parameter, s->own->kernel->parameters) {
        tn_indices shape =
            parameter.array ? s->own->tensors[parameter.array->id]->shape : (tn_indices){0};
        if (shape.count > 1 && shape.items[shape.count - 1] == extent)
            return true;
    }
    return false;
}

/* Short products need no packs and no blocks, and short rows are reduced several at a time. A tiny
 * product, of a few terms and a vector of columns or in a batch of small matrices, needs no more
 * than one small tile. */
static void note_small(tn_class_search *s, const tn_loop *axis, int64_t tiny) {
    const tn_symbol *size = tn_size_of(s, axis->extent);
    if (!size || tn_index_greatest(s->c, axis->extent) <= SMALL_SIZE ||
        !tn_set_add(s->c, &s->small, size))
        return;
    s->are_small = tn_size_term(s->kept, TN_OP_AND, s->are_small,
                                tn_size_test(s->kept, size, TN_OP_LE, SMALL_SIZE));
    if (tiny)
        s->are_tiny = tn_size_term(s->kept, TN_OP_AND, s->are_tiny,
                                   tn_size_test(s->kept, size, TN_OP_LE, tiny));
}

/* The places of an argmax fill twice the lanes if they fit 32 bits. */
static void note_places(tn_class_search *s, const tn_stage *stage, const tn_symbol *size) {
    if (s->are_narrow)
        return;
    s->are_narrow = tn_size_test(s->kept, size, TN_OP_LE, TN_MOST_NARROW_PLACES);
    s->tracked = size;
    TN_PUSH(s->c, s->candidates,
            (tn_class_candidate){s->are_narrow, size, stage, 0, TN_NEARLY_ALL});
}

/* Whether the term is something other than a product of two operands, as (a - b) * (a - b) is. */
static bool sums_distances(tn_context *c, const tn_stage *stage) {
    const tn_node *term = stage->body;
    return tn_stage_products(c, stage).count == 1 &&
           (term->op != TN_OP_MUL || term->operands[0] == term->operands[1]);
}

/* Whether a square matrix mixes the axis, as a colour matrix does the channels of an image. */
static bool is_mixed(const tn_stage *stage, const tn_loop *axis) {
    TN_EACH (other, stage->reduction_axes)
        if (other->extent == axis->extent)
            return stage->all_axes.count > 3;
    return false;
}

/* Whether every read moves along some axis of the result, as those of a batch of matrices do. The
 * reads are those as written, since a pack no longer shows the loops around it. */
static bool has_batch_axis(const tn_class_search *s, const tn_stage *stage) {
    if (stage->id < s->own->stages.count)
        stage = s->own->stages.items[stage->id];
    TN_EACH (axis, stage->axes) {
        bool moves_all = true;
        TN_EACH_OF (read, tn_reads_in(s->c, stage->body))
            moves_all &= tn_node_uses(s->c, read, axis->var);
        if (moves_all)
            return true;
    }
    return false;
}

static void find_short_axes(tn_class_search *s, const tn_stage *stage) {
    tn_context *c = s->c;
    const tn_stage_schedule *schedule = tn_plan_schedule(s->plan, stage->id);
    bool contracts = tn_set_has(c, &s->contractions, stage->version);
    bool is_batch = contracts && has_batch_axis(s, stage);
    int lanes = tn_stage_lanes(c, s->own->target, stage), sides = 0;
    TN_EACH (axis, stage->axes)
        sides += runs_along(schedule, axis, TN_LOOP_VECTOR);
    /* A transposition's usual tile is just right for one whole vector. */
    int longest = sides > 1 && !stage->reduction ? lanes - 1 : lanes;
    TN_EACH (axis, stage->all_axes) {
        bool is_lanes = runs_along(schedule, axis, TN_LOOP_VECTOR),
             is_rows = contracts && !axis->reduces && runs_along(schedule, axis, TN_LOOP_UNROLLED);
        /* A matrix may have any number of rows, so long as what they meet is small. */
        if (contracts ? is_lanes || (is_rows && stage->all_axes.count > 3) || axis->reduces
                      : is_lanes && axis->reduces && stage->axes.count)
            note_small(s, axis,
                       !contracts                  ? 0
                       : axis->reduces || is_batch ? TINY_SIZE
                       : is_rows                   ? 0
                                                   : lanes);
        const tn_symbol *size = tn_size_of(s, axis->extent);
        if (size && axis->reduces && tn_is_tracking(stage) && tn_place_type(c, stage) == TN_I64 &&
            tn_has_narrow_terms(stage))
            note_places(s, stage, size);
        if (size && axis->reduces && stage->arg_reduction && !tn_is_tracking(stage) && !is_lanes)
            add_class(s, stage, size, TN_OP_LE, TN_LONG_COLUMN, 1);
        /* A recurrence can keep a row of a few vectors in registers. */
        if (is_lanes && size && stage->for_axes.count && !is_spatial(s, axis->extent))
            add_class(s, stage, size, TN_OP_LE, 4LL * lanes, columns.bounded + 1);
        if (is_lanes)
            add_classes(s, stage, axis->extent,
                        (!contracts || is_mixed(stage, axis)) && is_innermost(s, axis->extent)
                            ? channels
                            : columns,
                        longest);
        else if (is_rows)
            add_classes(s, stage, axis->extent, rows, FEW_ROWS);
        else if (contracts && axis->reduces && sums_distances(c, stage))
            add_classes(s, stage, axis->extent, coordinates, lanes);
        else if (!contracts && axis->reduces && stage->axes.count)
            add_classes(s, stage, axis->extent, terms, lanes);
        else if (!axis_at && stage->axes.count > 2 && runs_along(schedule, axis, TN_LOOP_UNROLLED))
            add_classes(s, stage, axis->extent, planes, lanes);
    }
    TN_EACH_OF (read, tn_reads_in(c, stage->body)) {
        tn_indices shape = tn_producer(s->plan, read)->tensor->shape;
        if (shape.count > 1 && read->operands[read->count - 1]->op == TN_OP_CONSTANT)
            add_classes(s, stage, shape.items[shape.count - 1], fields, lanes);
    }
}

tn_size_classes tn_find_size_classes(const tn_scheduler *scheduler,
                                     const tn_scheduler_options *options, tn_context *kept,
                                     tn_steps steps) {
    tn_context *c = scheduler->c;
    tn_size_classes classes = {0};
    tn_class_search s = {c,
                         kept,
                         scheduler->plan->pipeline,
                         scheduler->plan,
                         options,
                         .contractions = scheduler->contractions};
    if (!s.own->open_sizes.count)
        return classes;
    tn_graph graph = tn_plan_link(scheduler->plan);
    TN_EACH (stage, graph.stages)
        if (tn_stage_runs(&graph, stage) && stage->kind == TN_STAGE_DEFINED) {
            find_short_axes(&s, stage);
            tn_find_large_output(&s, stage);
            tn_find_huge_temporary(&s, stage);
        }
    if (s.are_small)
        TN_PUSH(c, s.candidates, (tn_class_candidate){s.are_small, .rank = 1, TN_WIDE});
    if (s.are_tiny && s.are_tiny->op == TN_OP_AND)
        TN_PUSH(c, s.candidates, (tn_class_candidate){s.are_tiny, .rank = 1, TN_ALL_TINY});
    return s.candidates.count ? tn_assign_stages(&s, steps) : classes;
}
