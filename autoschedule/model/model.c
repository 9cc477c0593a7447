/* What the cost model knows of a stage before any candidate: its operations, by the dimensions
 * along which they vary, and what neighbouring iterations have in common. */
#include "autoschedule/cost.h"
#include "lower/narrow/integers.h"
#include "schedule/inner_sum.h"
#include "schedule/steps/rewrites.h"

#include <math.h>

enum { DIVISION_SCALARS = 20, PREPARED_DIVISION_SCALARS = 10 };

/* Whether the index wraps around a run-time size anew for each tap, as (y + r) % H does. Along the
 * rows themselves, the lowering cuts the loop instead. */
static bool wraps_for_each_tap(const tn_stage_view *v, const tn_node *node) {
    const tn_atom *atom = node->op == TN_OP_INDEX ? tn_index_as_atom(node->index) : NULL;
    tn_loop_list axes = v->stage->axes;
    return atom && tn_divides_by_size(atom) && axes.count &&
           tn_uses_any(v->s->c, node, v->stage->reduction_axes) &&
           !tn_node_uses(v->s->c, node, axes.items[axes.count - 1]->var);
}

static tn_work work_of(const tn_stage_view *v, const tn_node *node) {
    double cost = tn_operation_cost(node);
    const tn_node *last = node->count ? node->operands[node->count - 1] : node;
    bool is_float = tn_type_is_float(last->type);
    double registers =
        fmax(1, (double)(v->lanes * tn_type_size(last->type)) / v->s->target->vector_bytes);
    bool is_fused = is_float && (node->op == TN_OP_ADD || node->op == TN_OP_SUB) &&
                    (last->op == TN_OP_MUL || node->operands[0]->op == TN_OP_MUL);
    /* A test on indices is decided outside the tile, and so is a select on one. */
    if (node->op == TN_OP_SELECT && !node->operands[0]->uses.buffers)
        return (tn_work){0};
    if (node->type == TN_BOOL)
        return (tn_work){.operations = node->count && node->uses.buffers ? registers : 0};
    if (node->op == TN_OP_INDEX && node->uses.buffers)
        return (tn_work){.operations = 2 * registers};
    if (wraps_for_each_tap(v, node))
        return (tn_work){.scalars = PREPARED_DIVISION_SCALARS};
    if ((node->op == TN_OP_DIV || node->op == TN_OP_MOD) && !is_float && last->op != TN_OP_CONSTANT)
        return (tn_work){.scalars = (double)DIVISION_SCALARS * v->lanes};
    if (tn_op_gives_place(node->op))
        return (tn_work){.operations = cost * registers};
    if (node->op == TN_OP_MUL || cost > 1)
        return (tn_work){.multiplies = cost * registers};
    if (is_float && (node->op == TN_OP_MIN || node->op == TN_OP_MAX))
        return (tn_work){.operations = 2 * registers};
    return (tn_work){.operations = is_fused && v->s->target->has_fma ? 0 : cost * registers};
}

static void add_operation(tn_model *m, tn_set varies, tn_work work) {
    TN_EACH (known, m->classes)
        if (known.varies == varies) {
            tn_add_work(&m->classes.items[known_at].work, 1, work);
            return;
        }
    TN_PUSH(m->v->s->c, m->classes, (tn_operation_class){varies, work});
}

static tn_set dimensions_of(const tn_model *m, tn_pool *known, const tn_node *node) {
    tn_context *c = m->v->s->c;
    TN_EACH (access, m->v->accesses)
        if (node->op == TN_OP_READ && access.read == node)
            return m->varies[access_at];
    tn_set varies = 0;
    for (int i = 0; i < node->count; i++)
        varies |= *(const tn_set *)*tn_map_slot(c, known, node->operands[i], NULL);
    TN_EACH (d, m->dimensions)
        if (node->index && (!d->is_plain || node->uses.buffers) &&
            tn_node_varies_with(c, node, d->loop))
            varies |= tn_set_of(d_at);
    return varies;
}

static void classify_operations(tn_model *m, const tn_node *body) {
    const tn_stage_view *v = m->v;
    tn_context *c = v->s->c;
    tn_nodes parts = tn_node_parts(c, body);
    tn_set *varies = TN_NEW(c, tn_set, parts.count);
    tn_pool known = {0};
    TN_EACH (node, parts) {
        varies[node_at] = dimensions_of(m, &known, node);
        *tn_map_slot(c, &known, node, NULL) = &varies[node_at];
        add_operation(m, varies[node_at], work_of(v, node));
    }
    /* A product is joined to the total by the same instruction. */
    bool is_fused = v->stage->reduction == TN_OP_ADD && tn_type_is_float(body->type) &&
                    v->s->target->has_fma && (body->op == TN_OP_MUL || m->products > 1);
    if (v->stage->reduction && !is_fused)
        add_operation(m, ~(tn_set)0,
                      work_of(v, tn_node_binary(c, v->stage->reduction, v->stage->initial,
                                                v->stage->initial)));
}

static void find_sharing(tn_model *m, const tn_node *body, const tn_dimension *d) {
    tn_context *c = m->v->s->c;
    const tn_loop *axis = d->loop;
    while (axis->outer)
        axis = axis->parent;
    if (!tn_loop_is_axis(axis) || m->v->accesses.count < 3)
        return;
    tn_nodes parts = tn_node_parts(c, body);
    tn_nodes next = tn_node_parts(
        c, tn_node_substitute(c, body, TN_BIND(axis->var, tn_index_plus(c, axis->var->index, 1))));
    tn_pool repeated = {0};
    TN_EACH (node, next)
        tn_set_add(c, &repeated, node);
    double all[2] = {0}, shared[2] = {0};
    TN_EACH (node, parts) {
        bool is_read = node->op == TN_OP_READ;
        double weight = !tn_node_uses(c, node, axis->var) ? 0
                        : is_read                         ? 1
                                                          : tn_operation_cost(node);
        all[is_read] += weight;
        shared[is_read] += tn_set_has(c, &repeated, node) ? weight : 0;
    }
    m->shared_operations[d->number] = shared[0] / fmax(all[0], 1);
    m->shared_reads[d->number] = shared[1] / fmax(all[1], 1);
}

static void add_dimension(tn_model *m, tn_dimension *d) {
    d->number = m->dimensions.count;
    TN_PUSH(m->v->s->c, m->dimensions, d);
    m->reducing |= d->loop->reduces ? tn_set_of(d->number) : 0;
    for (int a = 0; a < m->v->accesses.count; a++)
        m->varies[a] |= d->steps[a] ? tn_set_of(d->number) : 0;
}

/* Whether packs cost a product next to nothing: each factor is reused along a dimension of the
 * other, or they are prepared. */
static bool has_cheap_packs(const tn_model *m) {
    const tn_stage_view *v = m->v;
    for (int a = 1; a < v->accesses.count; a++)
        for (int b = 1; b < v->accesses.count; b++)
            if (m->varies[a] & ~m->varies[b] & ~m->reducing &&
                (m->varies[b] & ~m->varies[a] & ~m->reducing ||
                 tn_is_constant(v->s, v->accesses.items[a].read)))
                return true;
    return false;
}

/* With packs, a product gets its dot instruction and needs no folds. */
static void find_narrow_sum(tn_model *m) {
    const tn_stage *stage = m->v->stage;
    if (stage->body->op == TN_OP_MUL && tn_is_product(m->v->s, stage) && has_cheap_packs(m))
        return;
    m->narrow = tn_find_narrow_sum(m->v->s->plan, stage);
    if (m->narrow.instruction)
        m->narrow_operations =
            (double)(tn_cost(m->v->s->c, m->narrow.a) + tn_cost(m->v->s->c, m->narrow.b));
}

tn_model tn_model_new(tn_stage_view *v) {
    tn_context *c = v->s->c;
    const tn_stage *sum = tn_innermost_sum(c, v->stage);
    tn_model m = {v,
                  &v->s->target->rates,
                  .varies = TN_NEW(c, tn_set, v->accesses.count),
                  .sum = sum,
                  .products = tn_stage_products(c, sum).count,
                  .epilogue = (double)tn_cost(c, v->stage->finish)};
    TN_EACH_OF (read, tn_reads_in(c, m.sum->body))
        TN_EACH (access, v->accesses)
            m.operands |= access.read == read ? tn_set_of(access_at) : 0;
    TN_EACH (d, v->plain)
        add_dimension(&m, d);
    if (v->carrier)
        add_dimension(&m, v->carrier);
    TN_EACH (d, v->reducing)
        add_dimension(&m, d);
    const tn_node *body = tn_shrink_integers(v->s->plan, v->stage);
    classify_operations(&m, body);
    TN_EACH (d, v->plain)
        find_sharing(&m, body, d);
    tn_find_footprints(&m);
    find_narrow_sum(&m);
    return m;
}
