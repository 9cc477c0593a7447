/* Carries out inlining and epilogues, and finds the readers of each stage. */
#include "schedule/plan/plan.h"

static void add_reads(tn_context *c, tn_stage *stage, const tn_node *node) {
    tn_nodes reads = tn_reads_in(c, node);
    TN_EACH (read, reads) {
        tn_stages *readers = &read->stage->readers;
        TN_PUSH(c, stage->reads, read);
        read->stage->is_live = read->stage->writer->is_live = true;
        if (!readers->count || readers->items[readers->count - 1] != stage)
            TN_PUSH(c, *readers, stage);
    }
}

static void find_readers(tn_plan *plan) {
    TN_EACH (stage, plan->stages) {
        stage->order = stage_at;
        stage->is_live = tn_stage_is_output(stage) || tn_stage_is_output(stage->result);
        stage->reads = (tn_nodes){0};
        stage->readers = (tn_stages){0};
    }
    for (int i = plan->stages.count - 1; i >= 0; i--) {
        tn_stage *stage = plan->stages.items[i];
        if (tn_stage_runs(stage)) {
            add_reads(plan->c, stage, stage->body);
            add_reads(plan->c, stage, stage->finish);
            if (stage->initial && stage->initial->op != TN_OP_READ)
                add_reads(plan->c, stage, stage->initial);
        }
    }
}

/* The declared indices of a read at the reader's own axes; a layout hides any others. */
static tn_indices declared_indices(tn_context *c, const tn_node *read, const tn_stage *reader) {
    const tn_stage *stage = read->stage;
    tn_indices indices = tn_read_indices(c, read), own = {0};
    if (!stage->array || !stage->array->stored.count)
        return indices;
    TN_EACH (axis, reader->axes)
        TN_PUSH(c, own, axis->var->index);
    bool is_own = own.count == stage->axes.count &&
                  tn_read_new(c, read->stage, tn_stage_stored_indices(c, stage, own),
                              read->operands[0]) == read;
    return is_own ? own : (tn_indices){0};
}

/* The one read of `stage` by its epilogue, which must take each axis once, whole. */
static const tn_node *elementwise_read(tn_context *c, tn_stage *stage, const tn_stage *target) {
    const tn_node *found = NULL;
    bool is_elementwise = stage->axes.count == target->axes.count;
    TN_EACH (read, target->reads)
        if (read->stage == stage) {
            is_elementwise &= !found;
            found = read;
        }
    stage->result_axes = (tn_loop_list){0};
    tn_indices indices = found ? declared_indices(c, found, target) : (tn_indices){0};
    TN_EACH (axis, target->axes) {
        TN_EACH (own, stage->axes) {
            bool is_paired = own_at < indices.count && own->extent == axis->extent &&
                             indices.items[own_at] == axis->var->index;
            if (is_paired && stage->result_axes.count == axis_at)
                TN_PUSH(c, stage->result_axes, own);
        }
    }
    if (!is_elementwise || !found || stage->result_axes.count != target->axes.count)
        tn_fail(c, stage->epilogue->where,
                "epilogue: '%s' is not elementwise in '%s': it must have the same extents, and "
                "read each element just at its own axes",
                target->name, stage->name);
    return found;
}

static void check_epilogue(tn_context *c, const tn_stage *stage, const tn_stage *target) {
    tn_place where = stage->epilogue->where;
    if (target->inlining)
        tn_fail(c, where, "epilogue: '%s' is inlined; name the stage that reads it", target->name);
    if (target->writer != target)
        tn_fail(c, where, "epilogue: '%s' is already the epilogue of '%s'", target->name,
                target->writer->name);
    if (target->loop_step)
        tn_fail(c, target->loop_step->where,
                "%s: '%s' is the epilogue of '%s', and runs in that stage's loops",
                tn_step_forms[target->loop_step->kind].name, target->name, stage->name);
    TN_EACH (reader, stage->readers)
        if (reader != target)
            tn_fail(c, where, "epilogue: '%s' is not the only reader of '%s': '%s' reads it too",
                    target->name, stage->name, reader->name);
    if (!stage->readers.count)
        tn_fail(c, where, "epilogue: '%s' does not read '%s'", target->name, stage->name);
}

static void share_site(tn_context *c, tn_site *own, tn_site other, const tn_stage *stage) {
    if (own->step && other.step && own->loop != other.loop)
        tn_fail(c, other.step->where, "%s: '%s' and its epilogue are placed differently",
                tn_step_forms[other.step->kind].name, stage->name);
    if (other.step)
        *own = other;
}

static void absorb_epilogue(tn_plan *plan, tn_stage *stage) {
    tn_context *c = plan->c;
    tn_stage *target = tn_plan_find_stage(plan, stage->epilogue->other);
    check_epilogue(c, stage, target);
    const tn_node *read = elementwise_read(c, stage, target);
    tn_bindings axes = {0};
    TN_EACH (axis, target->axes)
        TN_PUSH(c, axes, (tn_binding){axis->var, stage->result_axes.items[axis_at]->var->index});
    stage->total = tn_var_typed(c, stage->name, stage->type);
    stage->finish = tn_node_substitute(
        c, tn_replace_node(c, target->body, read, tn_node_symbol(c, stage->total)), axes);
    stage->result = target;
    target->writer = stage;
    stage->streams |= target->streams;
    stage->streamed_bytes = tn_larger(stage->streamed_bytes, target->streamed_bytes);
    share_site(c, &stage->computed, target->computed, stage);
    share_site(c, &stage->stored, target->stored, stage);
}

/* A stage waits for all that its epilogue reads, so it moves to just before that. */
static void reorder_stages(tn_plan *plan) {
    tn_stages ordered = {0};
    TN_EACH (stage, plan->stages) {
        if (stage->writer != stage)
            TN_PUSH(plan->c, ordered, stage->writer);
        if (!stage->finish)
            TN_PUSH(plan->c, ordered, stage);
    }
    plan->stages = ordered;
}

/* The type in which the pack's reader first uses it, if all its uses convert to that. */
static tn_type type_in_use(tn_context *c, const tn_stage *pack, const tn_node *read) {
    const tn_stage *reader = pack->reader;
    tn_nodes nodes = {0};
    tn_node_collect(c, reader->body, &nodes);
    tn_type type = pack->type;
    if (tn_type_is_storage(type) && !reader->intrinsic)
        type = TN_F32;
    else if (reader->intrinsic && !reader->tensorization->intrinsic && tn_type_size(type) == 1 &&
             reader->intrinsic->parameters.items[0].array->type == TN_I16)
        type = TN_I16;
    TN_EACH (node, nodes)
        for (int i = 0; i < node->count; i++)
            if (node->operands[i] == read &&
                (node->op != TN_OP_CAST || tn_type_size(node->type) < 4))
                return pack->type;
    return reader->body == read ? pack->type : type;
}

/* A pack widens what the reader would otherwise widen each time that it reads it. */
static void widen_pack(tn_context *c, tn_stage *pack) {
    TN_EACH (read, pack->reader->reads) {
        tn_type type = read->stage == pack ? type_in_use(c, pack, read) : pack->type;
        if (type == pack->type)
            continue;
        pack->type = type;
        pack->body = tn_node_cast(c, type, pack->body);
        pack->reader->body = tn_replace_node(c, pack->reader->body, read,
                                             tn_read_new(c, pack, tn_read_indices(c, read), NULL));
    }
}

void tn_plan_link(tn_plan *plan) {
    TN_EACH (stage, plan->stages) {
        if (stage->inlining)
            continue;
        stage->body = tn_expand_inlined(plan->c, stage->body, NULL);
        stage->finish = tn_expand_inlined(plan->c, stage->finish, NULL);
    }
    find_readers(plan);
    TN_EACH (stage, plan->stages) {
        if (stage->epilogue && !stage->finish && stage->is_live)
            absorb_epilogue(plan, stage);
        if (stage->kind == TN_STAGE_PACK && stage->is_live)
            widen_pack(plan->c, stage);
    }
    reorder_stages(plan);
    find_readers(plan);
}
