/* Brings the operands of a product to their narrowest form: in memory, and for the instruction. */
#include "autoschedule/phases.h"
#include "schedule/inner_sum.h"
#include "schedule/steps/rewrites.h"
#include "schedule/value_range.h"

/* Any other temporary would only be widened again by its pack. */
static bool suits_instruction(const tn_stage *stage) {
    const tn_node *body = stage->body;
    return stage->type == TN_I32 || (body->op == TN_OP_CAST && body->operands[0]->type == TN_BF16);
}

/* A temporary that products alone read is taken into them, but for its narrow parts. */
static void condense_temporary(tn_scheduler *s, const tn_stage *stage) {
    bool is_constant = tn_is_prepared(s, stage);
    if (!tn_can_inline(s, stage) || !tn_can_rewrite(s, stage) || stage->limits.count ||
        !(is_constant || suits_instruction(stage)))
        return;
    TN_EACH (consumer, tn_flow_of(&s->graph, stage).consumers)
        if (!consumer->reduction || tn_is_prepared(s, consumer) ||
            !(is_constant || tn_is_product(s, consumer)) || !tn_feeds_product(s, consumer))
            return;
    tn_cut cut = tn_narrowest_cut(s->plan, stage, stage->body);
    bool is_narrowest = tn_type_size(stage->type) == 1 && cut.parts.count;
    if (is_narrowest || cut.bits > 0.6 * tn_stored_bits(stage))
        return;
    if (cut.parts.count)
        tn_write(s, TN_STEP_CONDENSE, stage, NULL, NULL);
    tn_write(s, TN_STEP_INLINE, stage, NULL, NULL);
}

/* What the term makes of const inputs is prepared, unless that is far larger than they are. */
static void condense_term(tn_scheduler *s, const tn_stage *stage) {
    if (tn_is_prepared(s, stage) || stage->limits.count || !tn_can_rewrite(s, stage) ||
        !tn_feeds_product(s, stage))
        return;
    int parts = 0;
    TN_EACH_OF (root, tn_condensed_roots(s->plan, stage)) {
        tn_cut cut = tn_narrowest_cut(s->plan, stage, root);
        double given = 0;
        TN_EACH_OF (read, tn_reads_in(s->c, root))
            given += tn_stored_bits(tn_producer(s->plan, read));
        if (cut.parts.count && cut.bits > 2 * given)
            return;
        parts += cut.parts.count;
    }
    if (parts && stage->all_axes.count <= TN_MAX_RANK)
        tn_write(s, TN_STEP_CONDENSE, stage, NULL, NULL);
}

void tn_condense_operands(tn_scheduler *s) {
    int written = s->steps.count;
    TN_EACH (stage, s->graph.stages)
        if (stage->body && !stage->reduction)
            condense_temporary(s, stage);
    TN_EACH (stage, s->graph.stages)
        if (stage->reduction && s->steps.count == written)
            condense_term(s, stage);
}

static bool is_byte(const tn_node *value) {
    return value->op == TN_OP_CAST && tn_type_is_integer(value->operands[0]->type) &&
           tn_type_size(value->operands[0]->type) == 1;
}

/* The stage's own sum, or the innermost in its term, if that multiplies bytes less zero points. */
static const tn_stage *find_byte_product(tn_scheduler *s, const tn_stage *stage,
                                         tn_biased_factor factors[2]) {
    const tn_stage *sum = tn_innermost_sum(s->c, stage);
    if (!tn_is_integer_product(sum) || !tn_is_product(s, stage) || sum->axes.count > TN_MAX_RANK ||
        !tn_stands_alone(s->plan, sum->body))
        return NULL;
    for (int side = 0; side < 2; side++) {
        factors[side] = tn_split_bias(s->c, sum, sum->body->operands[side]);
        tn_nodes reads = tn_reads_in(s->c, factors[side].value);
        if (!is_byte(factors[side].value) || reads.count != 1 ||
            tn_plan_find(s->plan, reads.items[0]->version->name)->id != reads.items[0]->version->id)
            return NULL;
        /* A step finds its factor by the tensor. */
        TN_EACH_OF (read, tn_reads_in(s->c, stage->body))
            if (read != reads.items[0] && read->version == reads.items[0]->version)
                return NULL;
    }
    return factors[0].value != factors[1].value ? sum : NULL;
}

bool tn_is_byte_factor(tn_scheduler *s, const tn_stage *stage, const tn_node *part) {
    tn_biased_factor factors[2];
    const tn_stage *sum = find_byte_product(s, stage, factors);
    return sum && (part == sum->body->operands[0] || part == sum->body->operands[1]);
}

/* One that takes any values of these types. */
static bool has_instruction(const tn_scheduler *s, tn_type a, tn_type b) {
    TN_EACH (instruction, s->target->instructions)
        if (instruction->a == a && instruction->b == b && !instruction->joiner)
            return true;
    return false;
}

/* Which factor takes a bias best. The other is summed for it, unless the sum is prepared. */
static int choose_packed(tn_scheduler *s, const tn_stage *stage, const tn_node *first,
                         const tn_node *second) {
    enum { FAR_LARGER = 32 };
    if (tn_is_constant(s, first) != tn_is_constant(s, second))
        return tn_is_constant(s, second);
    double ratio = tn_count_points(s, stage, second) / tn_count_points(s, stage, first);
    if (ratio > FAR_LARGER || ratio < 1.0 / FAR_LARGER)
        return ratio > 1;
    return tn_node_uses(s->c, second, stage->axes.items[stage->axes.count - 1]->var);
}

/* The step that each factor needs, or TN_STEP_COUNT. The `packed` one may change its sign. */
static bool plan_recoding(tn_scheduler *s, const tn_stage *stage, tn_step_kind kinds[2],
                          int *packed) {
    tn_biased_factor factors[2];
    if (!stage->axes.count || !find_byte_product(s, stage, factors))
        return false;
    int b = *packed = choose_packed(s, stage, factors[0].value, factors[1].value);
    for (int side = 0; side < 2; side++)
        kinds[side] = factors[side].bias ? TN_STEP_UNBIAS : TN_STEP_COUNT;
    tn_type own = factors[b].value->operands[0]->type, other = factors[!b].value->operands[0]->type;
    if (!has_instruction(s, other, own) && tn_byte_read(s->plan, factors[b]) &&
        has_instruction(s, other, own == TN_I8 ? TN_U8 : TN_I8))
        kinds[b] = own == TN_I8 ? TN_STEP_UNSIGN : TN_STEP_SIGN;
    return kinds[0] != TN_STEP_COUNT || kinds[1] != TN_STEP_COUNT;
}

bool tn_needs_recoding(tn_scheduler *s, const tn_stage *stage) {
    return plan_recoding(s, stage, (tn_step_kind[2]){0}, &(int){0});
}

void tn_recode_factors(tn_scheduler *s, const tn_stage *stage) {
    tn_step_kind kinds[2];
    int packed;
    if (!plan_recoding(s, stage, kinds, &packed))
        return;
    /* The packed factor goes last, so that no other step inlines what it is to be packed as. */
    for (int turn = 0; turn < 2; turn++) {
        int side = turn ? packed : !packed;
        const tn_stage *sum = tn_innermost_sum(s->c, tn_schedule_of(s, stage)->stage);
        const tn_node *value = tn_split_bias(s->c, sum, sum->body->operands[side]).value;
        const tn_stage *source = tn_producer(s->plan, tn_reads_in(s->c, value).items[0]);
        if (kinds[side] == TN_STEP_UNBIAS)
            tn_write(s, TN_STEP_UNBIAS, stage, source->name, NULL);
        else if (kinds[side] != TN_STEP_COUNT)
            tn_write_copy(s, kinds[side], stage, source, NULL);
    }
}
