/* Widening of copies. A pack of f16 holds f32, say, so that its consumer does not convert each
 * element many times. */
#include "schedule/graph.h"
#include "schedule/pattern.h"

tn_type tn_float_made_of(tn_context *c, const tn_stage *stage, const tn_node *read) {
    tn_type type = TN_NO_TYPE;
    bool is_alone = true;
    TN_EACH_OF (node, tn_node_parts(c, stage->body)) {
        is_alone &= node->op != TN_OP_READ || node == read || node->version != read->version;
        for (int i = 0; i < node->count; i++) {
            if (node->operands[i] != read)
                continue;
            if (node->op != TN_OP_CAST || !tn_type_is_float(node->type) ||
                tn_type_is_storage(node->type) ||
                tn_type_size(node->type) <= tn_type_size(read->type))
                return TN_NO_TYPE;
            /* What is cast to both has at most 16 bits, which f32 holds exactly. */
            type = type && type != node->type ? TN_F32 : node->type;
        }
    }
    /* Nothing can be done with f16 or bf16 but to widen it, so other reads of that do so too. */
    return is_alone || tn_type_is_storage(read->type) ? type : TN_NO_TYPE;
}

/* The type that the consumer computes with, if it does nothing with `read` but widen it. */
static tn_type type_in_use(tn_context *c, const tn_stage_schedule *consumer, const tn_node *read) {
    const tn_kernel *intrinsic = consumer->pattern ? consumer->pattern->intrinsic : NULL;
    if (!intrinsic) {
        tn_type made = tn_float_made_of(c, consumer->stage, read);
        return made ? made : read->type;
    }
    if (!intrinsic->implementation->is_built_in || tn_type_size(read->type) != 1 ||
        intrinsic->parameters.items[0].array->type != TN_I16)
        return read->type;
    TN_EACH_OF (node, tn_node_parts(c, consumer->stage->body))
        for (int i = 0; i < node->count; i++)
            if (node->operands[i] == read &&
                (node->op != TN_OP_CAST || tn_type_size(node->type) < 4))
                return read->type;
    return TN_I16;
}

static void widen(tn_plan *plan, const tn_graph *graph, const tn_stage *copy) {
    tn_context *c = plan->c;
    TN_EACH (read, graph->flows.items[copy->consumer].reads) {
        if (!tn_reads(read, copy))
            continue;
        tn_type type = type_in_use(c, tn_plan_schedule(plan, copy->consumer), read);
        if (type == copy->type)
            continue;
        tn_stage *wide = tn_plan_redefine(plan, copy->id);
        tn_stage *consumer = tn_plan_redefine(plan, copy->consumer);
        wide->type = type;
        wide->body = tn_node_cast(c, type, copy->body);
        consumer->body = tn_replace_node(c, consumer->body, read,
                                         tn_read_new(c, wide, tn_read_indices(c, read), NULL));
    }
}

/* Whether all that the window does is to give an instruction one operand. */
static bool feeds_instruction(const tn_plan *plan, const tn_graph *graph, const tn_stage *window) {
    int reads = 0;
    bool is_plain = true;
    TN_EACH (read, graph->flows.items[window->consumer].reads) {
        reads += tn_reads(read, window);
        is_plain &= !tn_reads(read, window) || tn_node_is_true(tn_read_predicate(read));
    }
    return reads == 1 && is_plain && !tn_flow_of(graph, window).is_constant &&
           tn_flow_of(graph, window).consumers.count == 1 &&
           tn_pattern_is_instruction(tn_plan_schedule(plan, window->consumer)->pattern);
}

void tn_widen_copy(tn_plan *plan, const tn_graph *graph, const tn_stage *stage) {
    /* A prepared pack stays narrow, as it comes from memory in each call. */
    if ((stage->kind == TN_STAGE_PACK && !tn_is_prepared_pack(plan, graph, stage)) ||
        (stage->kind == TN_STAGE_WINDOW && feeds_instruction(plan, graph, stage)))
        widen(plan, graph, stage);
}
