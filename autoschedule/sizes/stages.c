/* Which stages a size class concerns. Classes that concern the same stages become the arms of one
 * `when`, and the other stages are compiled once. */
#include "autoschedule/sizes/classes.h"
#include "ir/size_terms.h"
#include "schedule/import/pipeline.h"
#include "schedule/premises.h"

static bool meets_size(const tn_class_search *s, const tn_stage *stage, const tn_symbol *size) {
    TN_EACH_OF (read, tn_reads_in(s->c, stage->body)) {
        tn_indices shape = s->own->stages.items[read->version->id]->tensor->shape;
        if (shape.count && tn_size_of(s, shape.items[shape.count - 1]) == size)
            return true;
    }
    TN_EACH (axis, stage->all_axes)
        if (tn_size_of(s, axis->extent) == size)
            return true;
    return false;
}

/* What the choice of classes needs to know of each of the pipeline's stages. */
typedef struct stage_facts {
    tn_parts ties;
    bool *is_constant, *reads_constant;
    int *blocks; /* of each set of tied stages, by its first */
} stage_facts;

static stage_facts find_stage_facts(const tn_class_search *s, tn_steps steps) {
    tn_context *c = s->c;
    int count = s->own->stages.count;
    stage_facts facts = {tn_find_ties(s->own, steps), TN_NEW(c, bool, count),
                         TN_NEW(c, bool, count), TN_NEW(c, int, count)};
    TN_EACH (id, s->own->order) {
        const tn_stage *stage = s->own->stages.items[id];
        tn_nodes reads = tn_reads_in(c, stage->body);
        bool is_constant = reads.count && !stage->tensor->argument;
        TN_EACH (read, reads) {
            is_constant &= facts.is_constant[read->version->id];
            facts.reads_constant[facts.ties.of_stage[id]] |= facts.is_constant[read->version->id];
        }
        facts.is_constant[id] =
            is_constant || (stage->tensor->array && stage->tensor->array->is_const);
    }
    return facts;
}

/* Marks the sets of stages that the class concerns. `prepare` computes no stage that another part
 * reads, so a constant one takes its readers along. */
static bool *find_concerned(const tn_class_search *s, const stage_facts *facts,
                            tn_class_candidate class) {
    bool *concerns = TN_NEW(s->c, bool, s->own->stages.count);
    TN_EACH (id, s->own->order) {
        const tn_stage *stage = s->own->stages.items[id];
        bool is_concerned =
            class.size ? meets_size(s, stage, class.size) : class.stage && id == class.stage->id;
        TN_EACH (size, s->own->kernel->sizes)
            is_concerned |= !class.stage && tn_set_has(s->c, (tn_pool *)&s->small, size) &&
                            meets_size(s, stage, size);
        TN_EACH_OF (read, tn_reads_in(s->c, stage->body))
            is_concerned |= facts->is_constant[read->version->id] &&
                            concerns[facts->ties.of_stage[read->version->id]];
        concerns[facts->ties.of_stage[id]] |= is_concerned && stage->kind != TN_STAGE_INPUT;
    }
    return concerns;
}

/* Stages that read what `prepare` keeps get no arm that it cannot pick, as that would need its own
 * copy. Beside such stages, only products take enough time to be worth one. */
static void leave_out_constants(const tn_class_search *s, const stage_facts *facts,
                                bool *concerns) {
    bool meets_constants = false, *multiplies = TN_NEW(s->c, bool, s->own->stages.count);
    TN_EACH (stage, s->own->stages) {
        meets_constants |= concerns[stage->id] && facts->reads_constant[stage->id];
        multiplies[facts->ties.of_stage[stage->id]] |= tn_is_contraction(s->c, stage);
    }
    for (int id = 0; meets_constants && id < s->own->stages.count; id++)
        concerns[id] &= multiplies[id] && !facts->reads_constant[id];
}

/* Gives the class's stages one block, which takes in those that some of them had. */
static bool admit(const tn_class_search *s, stage_facts *facts, tn_class_candidate class,
                  tn_size_classes *classes) {
    int count = s->own->stages.count, block = classes->all.count + 1;
    bool *concerns = find_concerned(s, facts, class);
    bool is_prepared = class.size && tn_sizes_in(s->c, s->own->kernel, true, true)[class.size->id];
    if (!is_prepared)
        leave_out_constants(s, facts, concerns);
    bool *joins = TN_NEW(s->c, bool, block + 1), reads_constant = false, has_stages = false;
    for (int id = 0; id < count; id++)
        joins[facts->blocks[id]] |= concerns[id] && facts->blocks[id];
    for (int id = 0; id < count; id++) {
        reads_constant |= (concerns[id] || joins[facts->blocks[id]]) && facts->reads_constant[id];
        has_stages |= concerns[id];
    }
    bool are_prepared = is_prepared, is_asked_for = has_stages;
    TN_EACH (other, classes->all)
        are_prepared &= !joins[other.block] || other.is_prepared;
    if (class.stage && class.stage->id < count)
        is_asked_for = concerns[facts->ties.of_stage[class.stage->id]];
    if ((reads_constant && !are_prepared) || !is_asked_for)
        return false;
    for (int id = 0; id < count; id++)
        facts->blocks[id] = concerns[id] || joins[facts->blocks[id]] ? block : facts->blocks[id];
    TN_EACH (other, classes->all)
        classes->all.items[other_at].block = joins[other.block] ? block : other.block;
    const tn_term *test = class.test;
    if (s->are_narrow && class.size && class.size != s->tracked && !is_prepared)
        test = tn_size_term(s->kept, TN_OP_AND, test, s->are_narrow);
    TN_PUSH(s->kept, classes->all,
            (tn_size_class){test, block, is_prepared, .breadth = class.breadth});
    return true;
}

tn_size_classes tn_assign_stages(const tn_class_search *s, tn_steps steps) {
    tn_context *c = s->c;
    tn_size_classes classes = {0};
    stage_facts facts = find_stage_facts(s, steps);
    tn_pool seen = {0};
    for (int rank = -1; rank <= TN_LAST_RANK; rank++)
        TN_EACH (class, s->candidates)
            if (class.rank == rank && classes.all.count < TN_MOST_CLASSES &&
                !tn_set_has(c, &seen, tn_pipeline_test(s->own, class.test)) &&
                admit(s, &facts, class, &classes))
                tn_set_add(c, &seen, tn_pipeline_test(s->own, class.test));
    classes.blocks = TN_NEW(s->kept, int, steps.count);
    for (int at = 0; at < steps.count; at++)
        classes.blocks[at] = facts.ties.of_step[at] < 0 ? 0 : facts.blocks[facts.ties.of_step[at]];
    return classes;
}
