#include "lower/loops/registers.h"

/* What the registers cannot hold goes on the stack, of which a kernel may take little. */
enum { MOST_TOTAL_BYTES = 32 << 10 };

static void lay_out(const tn_nest *n, tn_registers *r, const char *name, tn_type type) {
    tn_context *c = n->c;
    const tn_index *size = tn_index_constant(c, 1);
    r->element.offset = tn_index_constant(c, 0);
    for (int i = r->loops.count - 1; i >= 0; i--) {
        const tn_statement *loop = &r->loops.items[i];
        r->element.offset =
            tn_index_add(c, r->element.offset, tn_index_mul(c, loop->loop.var->index, size));
        size = tn_index_mul(c, size, loop->loop.end);
    }
    r->element.buffer = tn_buffer_new(c, name, type, TN_STORAGE_REGISTER, size);
}

tn_registers tn_registers_like(const tn_nest *n, tn_registers r, const char *role, tn_type type) {
    lay_out(n, &r, tn_format(n->c, "%s.%s", n->stage->name, role), type);
    if (tn_index_greatest(n->c, r.element.buffer->size) > MOST_TOTAL_BYTES / tn_type_size(type))
        tn_fail(n->c, tn_stage_tiled_at(n->b),
                "unrolling and vectorizing '%s' would keep more than %d bytes of totals in "
                "registers, the limit",
                n->stage->name, MOST_TOTAL_BYTES);
    return r;
}

tn_registers tn_registers_new(const tn_nest *n, const char *role, tn_type type) {
    tn_registers r = {0};
    const tn_statement *anything = tn_statement_check(n->c, tn_node_test(n->c, false), TN_OK);
    TN_EACH (loop, n->loops) {
        bool has_lanes = loop->kind == TN_LOOP_VECTOR && !tn_pattern_is_instruction(n->pattern);
        if (loop_at < n->tile || !loop->counter || (loop->reduces && !has_lanes))
            continue;
        TN_PUSH(n->c, r.loops, *tn_nest_loop(n, loop, anything));
        TN_PUSH(n->c, r.reduces, loop->reduces);
    }
    return tn_registers_like(n, r, role, type);
}

const tn_statement *tn_over_registers(const tn_nest *n, const tn_registers *r,
                                      const tn_statement *s) {
    for (int i = r->loops.count - 1; i >= 0; i--) {
        tn_statement loop = r->loops.items[i];
        loop.body = s;
        s = tn_statement_new(n->c, loop);
    }
    return s;
}

const tn_statement *tn_assign_registers(const tn_nest *n, const tn_registers *r,
                                        const tn_node *value) {
    return tn_over_registers(
        n, r, tn_statement_store(n->c, r->element.buffer, r->element.offset, value, n->mask));
}

/* Joins the two halves of a loop until one lane is left. It is halved at a power of two, where no
 * vector is cut. */
const tn_statement *tn_fold_registers(const tn_nest *n, tn_registers r, tn_op op,
                                      tn_after_fold *then, void *data) {
    tn_context *c = n->c;
    int at = r.loops.count - 1;
    while (at >= 0 && !r.reduces.items[at])
        at--;
    if (at < 0)
        return then(n, &r, data);
    tn_statement whole = r.loops.items[at], half = whole;
    int64_t count = whole.loop.end->constant, kept = tn_larger(tn_power_of_two(count) / 2, 1);
    half.loop.end = tn_index_constant(c, kept);
    half.loop.var = tn_var_new(c, whole.loop.var->name, whole.loop.begin,
                               tn_index_constant(c, kept - 1), whole.loop.var->depth);
    tn_registers folded = {0};
    TN_EACH (loop, r.loops) {
        if (loop_at == at && kept == 1)
            continue;
        TN_PUSH(c, folded.loops, loop_at == at ? half : loop);
        TN_PUSH(c, folded.reduces, r.reduces.items[loop_at]);
    }
    lay_out(n, &folded, r.element.buffer->name, r.element.buffer->type);
    const tn_index *low = kept == 1 ? whole.loop.begin : half.loop.var->index;
    const tn_index *high = tn_index_plus(c, low, kept);
    const tn_node *is_paired = tn_node_less(c, high, whole.loop.end);
    const tn_node *a =
        tn_node_substitute(c, tn_element_load(c, r.element, NULL), TN_BIND(whole.loop.var, low));
    const tn_node *b = tn_node_load(
        c, r.element.buffer,
        tn_index_substitute(c, r.element.offset, TN_BIND(whole.loop.var, high)), 1, is_paired);
    const tn_node *value = tn_node_select(c, is_paired, tn_node_binary(c, op, a, b), a);
    return tn_statement_allocate(c, folded.element.buffer,
                                 tn_statement_pair(c, tn_assign_registers(n, &folded, value),
                                                   tn_fold_registers(n, folded, op, then, data)));
}
