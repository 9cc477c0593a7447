/* Which operands of a product are copied into the order of its tile, and what that costs. */
#include "autoschedule/product.h"
#include "schedule/inner_sum.h"

#include <math.h>

enum { BLOCK_COLUMNS = 128 };

/* A step finds a read by its tensor, and so might take one that is not an operand. */
static bool can_copy(const tn_model *m, const tn_roles *roles, int access) {
    const tn_stage *source = tn_access_of(m, access)->source;
    TN_EACH (other, m->v->accesses)
        if (other_at && tn_same_tensor(other.source, source) &&
            !((roles->a | roles->b) & tn_set_of(other_at)))
            return false;
    return source->kind != TN_STAGE_PACK && !tn_same_tensor(source, m->v->result);
}

static bool shares_tensor(const tn_model *m, int access) {
    TN_EACH (other, m->v->accesses)
        if (other_at && other_at != access &&
            tn_same_tensor(other.source, tn_access_of(m, access)->source))
            return true;
    return false;
}

bool tn_can_window(const tn_model *m, const tn_roles *roles, int access) {
    const tn_access *a = tn_access_of(m, access);
    const tn_stage *stage = m->v->stage;
    if (tn_node_is_true(tn_read_predicate(a->read)))
        return false;
    /* Its bounding box must follow from the sizes. */
    tn_vars vars = tn_node_vars(m->v->s->c, a->read);
    TN_EACH (var, vars)
        if (var->is_scalar)
            return false;
    for (int d = 1; d < a->read->count; d++)
        if (a->read->operands[d]->uses.buffers)
            return false;
    return can_copy(m, roles, access) && !stage->limits.count && !stage->for_axes.count &&
           stage->home == TN_NO_STAGE && !shares_tensor(m, access);
}

bool tn_is_windowed(const tn_model *m, const tn_roles *roles, int access) {
    return (roles->a & m->operands) == tn_set_of(access) && tn_can_window(m, roles, access);
}

static int count_rows(const tn_tiling *t) {
    return tn_tile_points(t, t->roles->rows) / (t->instruction ? t->instruction->rows : 1);
}

/* Whether a layout has the operand in panels already, with an instruction's terms side by side. */
static bool lies_packed(const tn_model *m, const tn_tiling *t, int access) {
    const tn_array *array = tn_access_of(m, access)->source->tensor->array;
    bool is_operand = t->instruction && m->operands & tn_set_of(access);
    int64_t depth = is_operand ? t->instruction->depth : 1;
    bool has_terms = depth == 1;
    TN_EACH (d, m->v->reducing)
        has_terms |=
            d->steps[access] == 1 && d->steps[t->roles->largest_a] == 1 && d->extent == depth;
    return array && array->stored.count && has_terms && t->across->steps[access] == depth &&
           t->across->is_fixed && t->across->loop->outer &&
           (!is_operand || t->instruction->columns <= t->across->extent);
}

/* Whether a tile's pass over the operand, as it lies, stays in L1 or runs along memory. */
static bool lies_compact(const tn_model *m, const tn_tiling *t, int access) {
    const tn_stage_view *v = m->v;
    int a = t->roles->largest_a;
    /* The reduction runs in the order of `a`, which must be that of this operand too. */
    int64_t longest = 0;
    bool runs_on = true;
    TN_EACH (d, v->reducing) {
        longest = tn_larger(longest, tn_saturating_mul(d->steps[access], d->extent));
        TN_EACH (other, v->reducing)
            runs_on &= d->steps[a] >= other->steps[a] || d->steps[access] <= other->steps[access];
    }
    int64_t panel = t->roles->depth * tn_round_up(tn_tile_points(t, t->roles->columns), v->lanes);
    return longest <= v->s->target->l1_bytes * 2 / 3 / tn_access_of(m, access)->size ||
           (runs_on && longest <= panel);
}

/* The fewest rows that make up for copying an operand that the tile could load as it lies. The less
 * a copy saves on each load, the more tiles must read it. */
static int64_t rows_to_repay(const tn_model *m, const tn_tiling *t, int access) {
    const tn_access *b = tn_access_of(m, access);
    int64_t rows = count_rows(t);
    /* It saves a conversion or a mask. */
    if (b->source->type != m->v->stage->type || !tn_node_is_true(tn_read_predicate(b->read)))
        return 2 * rows + 1;
    bool has_slow_edge = !m->v->s->target->has_masks && !t->across->is_fixed;
    if (lies_compact(m, t, access) && !has_slow_edge)
        return INT64_MAX;
    /* It saves cache misses. A function cannot prefetch the next pack while it runs. */
    return (t->fitting ? 8 : 4) * rows;
}

static bool should_pack_b(const tn_model *m, const tn_tiling *t, int access) {
    const tn_roles *roles = t->roles;
    const tn_access *b = tn_access_of(m, access);
    /* With no rows to reuse it, a copy of windows that overlap would only be larger. */
    if ((roles->height == 1 && tn_repeats_elements(b, 2)) || lies_packed(m, t, access))
        return false;
    /* A prepared copy is free, and one that spares shuffles pays from the second row on. */
    if (roles->b_is_constant)
        return true;
    if (t->accesses[access].shuffles || t->accesses[access].scalars || t->instruction)
        return roles->height > 1;
    int notch = m->v->s->knobs[TN_KNOB_PACKING];
    return notch ? notch > 0 : roles->height >= rows_to_repay(m, t, access);
}

/* Whether each step of the reduction takes the operand several cache lines further. */
static bool takes_long_steps(const tn_model *m, int access) {
    int64_t step = TN_UNEVEN;
    TN_EACH (d, m->v->reducing)
        step = d->steps[access] ? tn_smaller(step, d->steps[access]) : step;
    return step >= (int64_t)4 * m->v->s->target->line_bytes / tn_access_of(m, access)->size;
}

static bool should_pack_a(const tn_model *m, const tn_tiling *t, int access) {
    const tn_stage_view *v = m->v;
    const tn_access *a = tn_access_of(m, access);
    if (!t->roles->rows || !(m->operands & tn_set_of(access)))
        return false;
    if (t->instruction && t->roles->terms->steps[access] != 1)
        return true;
    bool is_far = takes_long_steps(m, access) && a->bytes > v->s->target->l1_bytes;
    bool wants = t->instruction
                     ? t->instruction->rows > 1 || tn_schedule_of(v->s, a->source)->inlining ||
                           tn_type_size(t->instruction->a) != a->size
                     : (is_far && t->roles->width > tn_tile_points(t, t->roles->columns)) ||
                           tn_float_made_of(v->s->c, m->sum, a->read);
    return wants && !tn_is_windowed(m, t->roles, access);
}

tn_set tn_packed_reads(const tn_model *m, const tn_tiling *t) {
    const tn_roles *roles = t->roles;
    tn_set wanted = t->fitting ? t->fitting->copied : 0, packed = 0;
    for (int a = 1; a < m->v->accesses.count; a++)
        if (roles->b & tn_set_of(a) ? should_pack_b(m, t, a)
                                    : roles->a & tn_set_of(a) && should_pack_a(m, t, a))
            wanted |= tn_set_of(a);
    /* Those of one tensor go together, and its rows only after its columns. */
    for (int a = 1; wanted && a < m->v->accesses.count; a++) {
        bool is_wanted = wanted & tn_set_of(a) && can_copy(m, roles, a);
        TN_EACH (other, m->v->accesses)
            if (other_at && (roles->b & tn_set_of(other_at) || roles->a & tn_set_of(a)) &&
                tn_same_tensor(other.source, tn_access_of(m, a)->source))
                is_wanted &= (wanted & tn_set_of(other_at)) != 0;
        packed |= is_wanted ? tn_set_of(a) : 0;
    }
    return packed;
}

/* For one vector: a copy, a transposition, or one element after another. */
static double copy_cycles(const tn_model *m, const tn_tiling *t, int access) {
    enum { COPY = 3, TRANSPOSITION = 6 };
    const tn_work *work = &t->accesses[access];
    if (!work->shuffles && !work->scalars)
        return COPY;
    double lanes = COPY + work->shuffles + work->scalars / 4;
    return tn_contiguous(m->dimensions, access) ? fmin(lanes, TRANSPOSITION) : lanes;
}

double tn_packing_cycles(const tn_model *m, const tn_tiling *t, tn_set packed) {
    enum { ROW_CYCLES = 6 };
    const tn_stage_view *v = m->v;
    const tn_roles *roles = t->roles;
    double lanes = t->instruction ? t->instruction->columns : v->lanes;
    double vectors = (double)v->points / lanes, cycles = 0;
    const tn_group *group = v->member ? v->member->group : NULL;
    TN_EACH (access, v->accesses) {
        if (!(packed & tn_set_of(access_at)) || tn_is_prepared(v->s, access.source))
            continue;
        /* Rows are copied again for each block of columns. */
        if (roles->a & tn_set_of(access_at) && !tn_follows_output(t)) {
            cycles += ROW_CYCLES * vectors / (double)roles->width *
                      (double)tn_ceil_div(roles->width, BLOCK_COLUMNS);
            continue;
        }
        /* In a group, one pack of the columns serves every block of rows. */
        const tn_loop *row = group ? v->member->axes[group->row] : NULL;
        double uses = (double)roles->height * (t->instruction ? t->instruction->depth : 1);
        uses = roles->a & tn_set_of(access_at) ? (double)roles->width : uses;
        if (row && !tn_node_varies_with(v->s->c, access.read, row))
            uses *= (double)tn_larger(tn_typical_value(v->s, row->extent) / group->rows, 1);
        cycles += copy_cycles(m, t, access_at) * vectors / uses;
    }
    return cycles;
}

double tn_panel_cycles(const tn_model *m, const tn_tiling *t, double totals) {
    const tn_target *target = m->v->s->target;
    int a = t->roles->largest_a;
    /* Each step then starts a run of memory that nothing has fetched. */
    if (tn_access_of(m, a)->tensor_bytes > target->l2_bytes && takes_long_steps(m, a) &&
        !should_pack_a(m, t, a))
        return m->rates->startup[TN_L3];
    double vectors =
        ceil(totals / fmax(count_rows(t), 1)) * __builtin_popcountll(t->roles->b & m->operands);
    double bytes = vectors * target->vector_bytes;
    return (double)t->roles->depth * bytes > (double)target->l1_bytes / 2
               ? bytes / m->rates->bytes[TN_L2]
               : 0;
}
