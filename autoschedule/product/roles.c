/* Sees a reduction with reuse as a matrix product: which reads are its rows and which its columns,
 * and which instruction can take them. */
#include "autoschedule/product.h"
#include "schedule/inner_sum.h"
#include "schedule/value_range.h"

static int64_t capped_product(int64_t a, int64_t b) {
    return tn_smaller(tn_saturating_mul(a, b), INT32_MAX);
}

/* Whether the read only gives an index to another. */
static bool is_an_index(const tn_model *m, int access) {
    TN_EACH (other, m->v->accesses) {
        tn_nodes inner = tn_reads_in(m->v->s->c, other_at == access ? NULL : other.read);
        TN_EACH (read, inner)
            if (read == tn_access_of(m, access)->read)
                return true;
    }
    return false;
}

/* Only in the lanes do quantized weights stay narrow, and serve a single row as well as many. */
static bool broadcasts_weights(const tn_model *m, const tn_roles *r) {
    tn_scheduler *s = m->v->s;
    const tn_node *read = tn_access_of(m, r->largest_a)->read;
    return !r->b_is_constant && r->height >= m->v->lanes && tn_is_constant(s, read) &&
           (m->sum != m->v->stage || tn_fields_in_a_byte(s, read) > 1);
}

int tn_fields_in_a_byte(const tn_scheduler *s, const tn_node *read) {
    if (!tn_type_is_integer(read->type) || tn_type_size(read->type) != 1)
        return 1;
    tn_value_range range = tn_range_in(s->plan, read);
    return range.least < 0 ? 1 : 8 / tn_bits_for(range.greatest);
}

/* An instruction takes terms that lie side by side in `a`. If those are only a few, as the taps of
 * a filter are, a pack brings those of the longest dimension together. */
static const tn_dimension *choose_terms(const tn_model *m, int a) {
    enum { DEEPEST_INSTRUCTION = 8 };
    const tn_dimension *nearest = NULL, *longest = NULL;
    if (!a)
        return NULL;
    TN_EACH (d, m->v->reducing) {
        if (d->level < tn_inner_levels(m->v->stage))
            continue;
        nearest = !nearest || d->steps[a] <= nearest->steps[a] ? d : nearest;
        longest = !longest || d->extent >= longest->extent ? d : longest;
    }
    bool is_short = nearest && nearest->extent < DEEPEST_INSTRUCTION && nearest->extent % 2;
    /* A padded read could otherwise do with a window, so its pack must gain more. */
    bool pays = is_short && (longest->extent >= (int64_t)2 * DEEPEST_INSTRUCTION ||
                             !tn_read_is_padded(m->v->s->c, tn_access_of(m, a)->read, m->v->stage));
    return pays ? longest : nearest;
}

const tn_roles *tn_find_roles(const tn_model *m, tn_set lanes) {
    const tn_stage_view *v = m->v;
    if (lanes & m->reducing || v->deciding.count || v->carrier || tn_is_tracking(v->stage) ||
        !tn_stage_is_bounded(v->s->c, v->stage))
        return NULL;
    tn_roles r = {
        .height = 1, .width = 1, .depth = 1, .b_is_constant = !tn_is_prepared(v->s, v->stage)};
    tn_set along_a = 0, along_b = 0;
    for (int a = 1; a < v->accesses.count; a++) {
        if (!(m->varies[a] & m->reducing) || !(m->operands & tn_set_of(a)) || is_an_index(m, a))
            continue;
        bool is_b = m->varies[a] & lanes;
        int *largest = is_b ? &r.largest_b : &r.largest_a;
        *largest = *largest && tn_access_of(m, *largest)->bytes >= tn_access_of(m, a)->bytes
                       ? *largest
                       : a;
        *(is_b ? &r.b : &r.a) |= tn_set_of(a);
        *(is_b ? &along_b : &along_a) |= m->varies[a];
        r.b_is_constant &= !is_b || tn_is_constant(v->s, tn_access_of(m, a)->read);
    }
    r.terms = choose_terms(m, r.largest_a);
    r.rows = along_a & ~along_b & ~m->reducing;
    r.columns = along_b & ~along_a & ~m->reducing;
    /* The scales of the blocks go with the operands that they follow. */
    for (int a = 1; a < v->accesses.count; a++) {
        if (m->operands & tn_set_of(a) || !(m->varies[a] & m->reducing) || is_an_index(m, a))
            continue;
        r.a |= m->varies[a] & r.columns ? 0 : tn_set_of(a);
        r.b |= m->varies[a] & lanes && !(m->varies[a] & r.rows) ? tn_set_of(a) : 0;
    }
    TN_EACH (d, m->dimensions) {
        r.height = capped_product(r.height, r.rows & tn_set_of(d_at) ? d->extent : 1);
        r.width = capped_product(r.width, r.columns & tn_set_of(d_at) ? d->extent : 1);
        r.depth = capped_product(r.depth, d->loop->reduces ? d->extent : 1);
    }
    double bytes = 0;
    TN_EACH (access, v->accesses)
        bytes += (r.a | r.b) & tn_set_of(access_at) ? (double)access.bytes : 0;
    bool is_fixed = true;
    TN_EACH (d, m->dimensions)
        is_fixed &= d->is_fixed;
    r.are_resident = is_fixed && !v->member && m->sum == v->stage &&
                     bytes <= (double)v->s->target->l2_bytes / 2 &&
                     tn_access_of(m, TN_OUTPUT)->bytes > v->s->target->l2_bytes &&
                     r.depth <= TN_TYPICAL_PASS;
    return r.a && r.b && !(lanes & ~r.columns) && !broadcasts_weights(m, &r)
               ? tn_duplicate(v->s->c, &r, sizeof r)
               : NULL;
}

bool tn_can_squeeze_weights(const tn_model *m) {
    TN_EACH (d, m->v->plain) {
        const tn_roles *roles = d->extent >= m->v->lanes ? tn_find_roles(m, tn_set_of(d_at)) : NULL;
        if (roles && roles->b_is_constant &&
            tn_fields_in_a_byte(m->v->s, tn_access_of(m, roles->largest_b)->read) > 1)
            return true;
    }
    return false;
}

/* The narrow type of the factor that holds the read, or none. */
static tn_type narrow_type(const tn_model *m, int access) {
    const tn_node *body = m->sum->body;
    for (int side = 0; side < 2; side++) {
        const tn_node *factor = body->operands[side];
        tn_nodes reads = tn_reads_in(m->v->s->c, factor);
        if (factor->op == TN_OP_CAST && reads.count &&
            reads.items[reads.count - 1] == tn_access_of(m, access)->read)
            return factor->operands[0]->type;
    }
    return TN_NO_TYPE;
}

static bool takes(tn_type wanted, tn_type found) {
    return wanted == found || (wanted == TN_I16 && (found == TN_I8 || found == TN_U8));
}

const tn_instruction *tn_find_instruction(const tn_model *m, const tn_roles *roles) {
    const tn_stage_view *v = m->v;
    const tn_stage *stage = m->sum;
    const tn_dimension *along = roles->terms;
    if (stage->reduction != TN_OP_ADD || stage->body->op != TN_OP_MUL || !along ||
        __builtin_popcountll(m->operands) != 2)
        return NULL;
    /* An instruction wants the first factor the same in each column, and the second in each row. */
    TN_EACH (d, m->dimensions)
        for (int side = 0; side < 2; side++) {
            const tn_node *factor = stage->body->operands[side];
            tn_nodes reads = tn_reads_in(v->s->c, factor);
            bool is_a = reads.count && reads.items[0] == tn_access_of(m, roles->largest_a)->read;
            if ((is_a ? roles->columns : roles->rows) & tn_set_of(d_at) &&
                tn_node_varies_with(v->s->c, factor, d->loop))
                return NULL;
        }
    TN_EACH (instruction, v->s->target->instructions)
        if (instruction->c == stage->type &&
            takes(instruction->a, narrow_type(m, roles->largest_a)) &&
            takes(instruction->b, narrow_type(m, roles->largest_b)) &&
            (instruction->rows == 1 || roles->rows) &&
            (!instruction->is_relaxed || v->s->plan->pipeline->kernel->is_relaxed) &&
            (!instruction->joiner || tn_products_in_16_bits(v->s->plan, stage->body->operands[0],
                                                            stage->body->operands[1]) >= 2) &&
            along->extent >= instruction->depth)
            return instruction;
    return NULL;
}
