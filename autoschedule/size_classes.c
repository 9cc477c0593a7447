/* The run-time sizes for which a schedule for typical ones would be poor: three channels leave most
 * of its lanes empty, one row does not repay its packs, and a large transposition must not pass
 * through the cache. */
#include "autoschedule/scheduler.h"
#include "ir/size_terms.h"
#include "schedule/import/pipeline.h"
#include "schedule/premises.h"

/* A row of a multiple of TN_ALIASING_BYTES makes even a result that L3 holds worth streaming. */
enum { FAR_BYTES = 16 << 20 };
enum { LONG_AXIS = 64, FEW_ROWS = 8, SMALL_SIZE = 128, TINY_SIZE = 12, LAST_RANK = 9 };

typedef struct candidate {
    const tn_term *test;
    const tn_symbol *size; /* that it tests; null if there are several */
    const tn_stage *stage; /* that asks for it; null for the class of small sizes */
    int rank;              /* the lower, the more often it is met */
} candidate;

typedef struct search {
    tn_context *c;
    tn_context *kept; /* for the result */
    const tn_pipeline *own;
    const tn_plan *plan;
    const tn_scheduler_options *options;
    tn_pool contractions;
    tn_pool bounded,
        small; /* the sizes that have a class up to a vector, or are in the small one */
    const tn_term *are_small, *are_tiny;
    TN_LIST(candidate) candidates;
} search;

/* The size that an extent is, give or take a constant; or null. */
static const tn_symbol *size_of(const search *s, const tn_index *extent) {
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

/* Whether an axis of that extent is shifted, scaled or cut by a range, as those of space and time
 * are. Such an axis is seldom short. */
static bool is_spatial(const search *s, const tn_index *extent) {
    tn_context *c = s->c;
    TN_EACH (stage, s->own->stages)
        TN_EACH (axis, stage->all_axes) {
            if (axis->extent != extent)
                continue;
            TN_EACH (limit, stage->limits)
                if (tn_index_uses(c, limit.slack, axis->var) && !has_scalar(c, limit.slack))
                    return true;
            TN_EACH_OF (read, tn_reads_in(c, stage->body))
                TN_EACH_OF (index, tn_read_indices(c, read))
                    if (index != axis->var->index && tn_index_uses(c, index, axis->var) &&
                        !tn_index_is(tn_index_stride(c, index, axis->var), -1) &&
                        !index->uses.buffers)
                        return true;
        }
    return false;
}

/* Whether the stage can have much to do although the extent is short. */
static bool has_other_work(const search *s, const tn_stage *stage, const tn_index *extent) {
    int64_t points = 1;
    TN_EACH (axis, stage->all_axes)
        if (axis->span && !tn_index_uses(s->c, axis->span, extent->summands[0].atom->var))
            points = tn_saturating_mul(points, tn_index_greatest(s->c, axis->span));
    return points >= LONG_AXIS;
}

static void add_class(search *s, const tn_stage *stage, const tn_symbol *size, tn_op op,
                      int64_t value, int rank) {
    tn_context *c = s->c;
    const tn_term *test = tn_size_test(s->kept, size, op, value);
    const tn_node *own = tn_pipeline_test(s->own, test);
    const tn_var *var = s->own->symbols[size->id]->index->summands[0].atom->var;
    bool is_new = own->op != TN_OP_CONSTANT;
    TN_EACH (earlier, s->options->taken)
        is_new &= !tn_node_is_true(tn_node_substitute(c, tn_pipeline_test(s->own, earlier),
                                                      TN_BIND(var, tn_index_constant(c, value))));
    if (is_new)
        TN_PUSH(c, s->candidates, (candidate){test, size, stage, rank});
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

/* The ranks of a size's classes: those of 1 to 4 exactly, and that of any up to a bound. */
typedef struct prior {
    int exact[4], bounded;
} prior;

enum { NEVER = LAST_RANK + 1 };

static const prior channels = {{2, 3, 0, 1}, 4}, columns = {{3, 9, 7, 8}, 4},
                   rows = {{2, NEVER, NEVER, NEVER}, 5}, coordinates = {{NEVER, 1, 0, 6}, NEVER},
                   terms = {{NEVER, 7, 6, NEVER}, NEVER};

static void add_classes(search *s, const tn_stage *stage, const tn_index *extent, prior ranks,
                        int64_t bound) {
    const tn_symbol *size = size_of(s, extent);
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

static bool is_innermost(const search *s, const tn_index *extent) {
    TN_EACH (parameter, s->own->kernel->parameters) {
        tn_indices shape =
            parameter.array ? s->own->tensors[parameter.array->id]->shape : (tn_indices){0};
        if (shape.count > 1 && shape.items[shape.count - 1] == extent)
            return true;
    }
    return false;
}

/* Short products need no packs and no blocks, and short rows are reduced several at a time. A tiny
 * product, of a few terms and at most a vector of columns, needs no more than one small tile. */
static void note_small(search *s, const tn_loop *axis, int64_t tiny) {
    const tn_symbol *size = size_of(s, axis->extent);
    if (!size || tn_index_greatest(s->c, axis->extent) <= SMALL_SIZE ||
        !tn_set_add(s->c, &s->small, size))
        return;
    s->are_small = tn_size_term(s->kept, TN_OP_AND, s->are_small,
                                tn_size_test(s->kept, size, TN_OP_LE, SMALL_SIZE));
    if (tiny)
        s->are_tiny = tn_size_term(s->kept, TN_OP_AND, s->are_tiny,
                                   tn_size_test(s->kept, size, TN_OP_LE, tiny));
}

static void find_short_axes(search *s, const tn_stage *stage) {
    tn_context *c = s->c;
    const tn_stage_schedule *schedule = tn_plan_schedule(s->plan, stage->id);
    bool contracts = tn_set_has(c, &s->contractions, stage->version);
    int lanes = tn_stage_lanes(c, s->own->target, stage), sides = 0;
    TN_EACH (axis, stage->axes)
        sides += runs_along(schedule, axis, TN_LOOP_VECTOR);
    /* A transposition's usual tile is just right for one whole vector. */
    int longest = sides > 1 && !stage->reduction ? lanes - 1 : lanes;
    TN_EACH (axis, stage->all_axes) {
        bool is_mixed = false; /* as the channels of a pixel are, by a small matrix */
        TN_EACH (other, stage->reduction_axes)
            is_mixed |= other->extent == axis->extent && stage->all_axes.count > 3;
        bool is_lanes = runs_along(schedule, axis, TN_LOOP_VECTOR),
             is_rows = contracts && !axis->reduces && runs_along(schedule, axis, TN_LOOP_UNROLLED);
        /* A matrix may have any number of rows, so long as what they meet is small. */
        if (contracts ? is_lanes || (is_rows && stage->all_axes.count > 3) || axis->reduces
                      : is_lanes && axis->reduces && stage->axes.count)
            note_small(s, axis, !contracts || is_rows ? 0 : axis->reduces ? TINY_SIZE : lanes);
        const tn_symbol *size = size_of(s, axis->extent);
        /* A recurrence can keep a row of a few vectors in registers. */
        if (is_lanes && size && stage->for_axes.count && !is_spatial(s, axis->extent))
            add_class(s, stage, size, TN_OP_LE, 4LL * lanes, columns.bounded + 1);
        if (is_lanes)
            add_classes(s, stage, axis->extent,
                        (!contracts || is_mixed) && is_innermost(s, axis->extent) ? channels
                                                                                  : columns,
                        longest);
        else if (is_rows)
            add_classes(s, stage, axis->extent, rows, FEW_ROWS);
        else if (contracts && axis->reduces && tn_stage_products(c, stage).count == 1 &&
                 (stage->body->op != TN_OP_MUL ||
                  stage->body->operands[0] == stage->body->operands[1]))
            add_classes(s, stage, axis->extent, coordinates, lanes);
        else if (!contracts && axis->reduces && stage->axes.count)
            add_classes(s, stage, axis->extent, terms, lanes);
    }
    /* The fields of a record, as in X[i, 0] + X[i, 1]. */
    TN_EACH_OF (read, tn_reads_in(c, stage->body)) {
        tn_indices shape = tn_producer(s->plan, read)->tensor->shape;
        if (shape.count > 1 && read->operands[read->count - 1]->op == TN_OP_CONSTANT)
            add_classes(s, stage, shape.items[shape.count - 1], (prior){{NEVER, 3, 0, 1}, NEVER},
                        lanes);
    }
}

static const tn_term *row_test(tn_context *c, const tn_array *array, tn_op op, int64_t bytes) {
    return tn_size_term(c, op, array->extents.items[array->extents.count - 1],
                        tn_size_constant(c, bytes / tn_type_size(array->type)));
}

static bool is_plain(const tn_array *array) {
    return array && array->role != TN_ROLE_TEMPORARY && !array->stored.count &&
           !array->strides.count;
}

/* An output of run-time size whose rows are the columns of what it copies. */
static void find_large_transposition(search *s, const tn_stage *stage) {
    tn_context *c = s->kept;
    const tn_array *to = stage->tensor->array;
    if (!tn_stage_is_output(stage) || stage->tensor->is_updated || stage->reduction ||
        stage->body->op != TN_OP_READ || stage->axes.count < 2 || !is_plain(to))
        return;
    const tn_array *from = tn_producer(s->plan, stage->body)->tensor->array;
    tn_indices indices = tn_read_indices(s->c, stage->body);
    const tn_term *elements = NULL, *zero = tn_size_constant(c, 0);
    bool is_open = false, is_across = false;
    TN_EACH (axis, stage->axes) {
        elements = tn_size_term(c, TN_OP_MUL, elements, to->extents.items[axis_at]);
        is_open |= axis->extent->count;
        is_across |= axis_at < stage->axes.count - 1 && indices.count &&
                     indices.items[indices.count - 1] == axis->var->index;
    }
    if (!is_open || !is_across || !is_plain(from))
        return;
    const tn_term *tests[2];
    for (int far = 0; far < 2; far++) {
        int64_t bytes = far ? FAR_BYTES : TN_CACHED_BYTES;
        tests[far] = tn_size_term(c, TN_OP_GE, elements,
                                  tn_size_constant(c, bytes / tn_type_size(to->type)));
    }
    const tn_term *aliases =
        tn_size_term(c, TN_OP_EQ, row_test(c, to, TN_OP_MOD, TN_ALIASING_BYTES), zero);
    const tn_term *parts[] = {
        row_test(c, to, TN_OP_GE, TN_ALIASING_BYTES),
        row_test(c, from, TN_OP_GE, TN_ALIASING_BYTES),
        tn_size_term(c, TN_OP_EQ, row_test(c, to, TN_OP_MOD, s->own->target->line_bytes), zero),
        tn_size_term(c, TN_OP_OR, tests[1], tn_size_term(c, TN_OP_AND, tests[0], aliases))};
    const tn_term *test = NULL;
    for (int i = 0; i < TN_COUNT(parts); i++)
        test = tn_size_term(c, TN_OP_AND, test, parts[i]);
    if (!tn_node_is_false(tn_pipeline_test(s->own, test)) && !s->options->sizes.is_large)
        TN_PUSH(s->c, s->candidates, (candidate){test, NULL, stage, -1});
}

static bool meets_size(const search *s, const tn_stage *stage, const tn_symbol *size) {
    TN_EACH_OF (read, tn_reads_in(s->c, stage->body)) {
        tn_indices shape = s->own->stages.items[read->version->id]->tensor->shape;
        if (shape.count && size_of(s, shape.items[shape.count - 1]) == size)
            return true;
    }
    TN_EACH (axis, stage->all_axes)
        if (size_of(s, axis->extent) == size)
            return true;
    return false;
}

/* What the choice of classes needs to know of each of the pipeline's stages. */
typedef struct survey {
    tn_parts ties;
    bool *is_constant, *reads_constant;
    int *blocks; /* of each set of tied stages, by its first */
} survey;

static survey survey_stages(const search *s, tn_steps steps) {
    tn_context *c = s->c;
    int count = s->own->stages.count;
    survey v = {tn_find_ties(s->own, steps), TN_NEW(c, bool, count), TN_NEW(c, bool, count),
                TN_NEW(c, int, count)};
    TN_EACH (id, s->own->order) {
        const tn_stage *stage = s->own->stages.items[id];
        tn_nodes reads = tn_reads_in(c, stage->body);
        bool is_constant = reads.count && !stage->tensor->argument;
        TN_EACH (read, reads) {
            is_constant &= v.is_constant[read->version->id];
            v.reads_constant[v.ties.of_stage[id]] |= v.is_constant[read->version->id];
        }
        v.is_constant[id] = is_constant || (stage->tensor->array && stage->tensor->array->is_const);
    }
    return v;
}

/* Marks the sets of stages that the class concerns. `prepare` computes no stage that another part
 * reads, so a constant one takes its readers along. */
static bool *find_concerned(const search *s, const survey *v, candidate class) {
    bool *concerns = TN_NEW(s->c, bool, s->own->stages.count);
    TN_EACH (id, s->own->order) {
        const tn_stage *stage = s->own->stages.items[id];
        bool is_concerned =
            class.size ? meets_size(s, stage, class.size) : class.stage && id == class.stage->id;
        TN_EACH (size, s->own->kernel->sizes)
            is_concerned |= !class.stage && tn_set_has(s->c, (tn_pool *)&s->small, size) &&
                            meets_size(s, stage, size);
        TN_EACH_OF (read, tn_reads_in(s->c, stage->body))
            is_concerned |=
                v->is_constant[read->version->id] && concerns[v->ties.of_stage[read->version->id]];
        concerns[v->ties.of_stage[id]] |= is_concerned && stage->kind != TN_STAGE_INPUT;
    }
    return concerns;
}

/* Stages that read what `prepare` keeps get no arm that it cannot pick, as that would need its own
 * copy. Beside such stages, only products take enough time to be worth one. */
static void leave_out_constants(const search *s, const survey *v, bool *concerns) {
    bool meets_constants = false, *multiplies = TN_NEW(s->c, bool, s->own->stages.count);
    TN_EACH (stage, s->own->stages) {
        meets_constants |= concerns[stage->id] && v->reads_constant[stage->id];
        multiplies[v->ties.of_stage[stage->id]] |= tn_is_contraction(s->c, stage);
    }
    for (int id = 0; meets_constants && id < s->own->stages.count; id++)
        concerns[id] &= multiplies[id] && !v->reads_constant[id];
}

static tn_breadth breadth_of(const search *s, candidate class) {
    if (!class.size || class.test->op != TN_OP_EQ)
        return class.test == s->are_tiny ? TN_ALL_TINY : class.size ? TN_ONE_BOUNDED : TN_WIDE;
    TN_EACH (axis, class.stage->reduction_axes)
        if (size_of(s, axis->extent) == class.size)
            return TN_EXACT_TERMS;
    return TN_ONE_EXACT;
}

/* Gives the class's stages one block, which takes in those that some of them had. */
static bool admit(const search *s, survey *v, candidate class, tn_size_classes *classes) {
    int count = s->own->stages.count, block = classes->all.count + 1;
    bool *concerns = find_concerned(s, v, class);
    bool is_prepared = class.size && tn_sizes_in(s->c, s->own->kernel, true, true)[class.size->id];
    if (!is_prepared)
        leave_out_constants(s, v, concerns);
    bool *joins = TN_NEW(s->c, bool, block + 1), reads_constant = false, has_stages = false;
    for (int id = 0; id < count; id++)
        joins[v->blocks[id]] |= concerns[id] && v->blocks[id];
    for (int id = 0; id < count; id++) {
        reads_constant |= (concerns[id] || joins[v->blocks[id]]) && v->reads_constant[id];
        has_stages |= concerns[id];
    }
    bool are_prepared = is_prepared, is_asked_for = has_stages;
    TN_EACH (other, classes->all)
        are_prepared &= !joins[other.block] || other.is_prepared;
    if (class.stage && class.stage->id < count)
        is_asked_for = concerns[v->ties.of_stage[class.stage->id]];
    if ((reads_constant && !are_prepared) || !is_asked_for)
        return false;
    for (int id = 0; id < count; id++)
        v->blocks[id] = concerns[id] || joins[v->blocks[id]] ? block : v->blocks[id];
    TN_EACH (other, classes->all)
        classes->all.items[other_at].block = joins[other.block] ? block : other.block;
    TN_PUSH(s->kept, classes->all,
            (tn_size_class){class.test, block, is_prepared, .breadth = breadth_of(s, class)});
    return true;
}

tn_size_classes tn_find_size_classes(const tn_scheduler *scheduler,
                                     const tn_scheduler_options *options, tn_context *kept,
                                     tn_steps steps) {
    tn_context *c = scheduler->c;
    tn_size_classes classes = {0};
    search s = {c,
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
            find_large_transposition(&s, stage);
        }
    if (s.are_small)
        TN_PUSH(c, s.candidates, (candidate){s.are_small, .rank = 1});
    if (s.are_tiny && s.are_tiny->op == TN_OP_AND)
        TN_PUSH(c, s.candidates, (candidate){s.are_tiny, .rank = 1});
    if (!s.candidates.count)
        return classes;
    survey v = survey_stages(&s, steps);
    tn_pool seen = {0};
    for (int rank = -1; rank <= LAST_RANK; rank++)
        TN_EACH (class, s.candidates)
            if (class.rank == rank && classes.all.count < TN_MOST_CLASSES &&
                !tn_set_has(c, &seen, tn_pipeline_test(s.own, class.test)) &&
                admit(&s, &v, class, &classes))
                tn_set_add(c, &seen, tn_pipeline_test(s.own, class.test));
    classes.blocks = TN_NEW(kept, int, steps.count);
    for (int at = 0; at < steps.count; at++)
        classes.blocks[at] = v.ties.of_step[at] < 0 ? 0 : v.blocks[v.ties.of_step[at]];
    return classes;
}
