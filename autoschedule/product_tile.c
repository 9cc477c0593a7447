/* Chooses the operand roles, the instruction and the register tile of a contraction, by a model of
 * a core that does two multiplies and two loads a cycle. Costs are in hundredths of a cycle. */
#include "autoschedule/product.h"

enum {
    CYCLE = 100,
    LATENCY = 5 * CYCLE, /* one more than a multiply's, which leaves no slack */
    MOST_ROWS = 14,
    MOST_POINTERS = 8, /* distant rows each take an address register, or a way of the cache */
    FAR_BYTES = 4096,
    BLOCK_COLUMNS = 128,
    MOST_VECTORS = 8,
    RANKED = 2 * TN_KNOB_REACH + 1,
};

static tn_type narrow_type(const tn_node *value) {
    return value->op == TN_OP_CAST ? value->operands[0]->type : TN_NO_TYPE;
}

static bool takes(tn_type wanted, tn_type found) {
    return wanted == found || (wanted == TN_I16 && (found == TN_I8 || found == TN_U8));
}

static const tn_instruction *find_instruction(const tn_product *p) {
    const tn_stage_view *v = p->v;
    tn_context *c = v->s->c;
    const tn_dimension *along = NULL;
    TN_EACH (d, v->reducing)
        along = !along || d->steps[p->a] <= along->steps[p->a] ? d : along;
    if (!along || (p->column && tn_node_varies_with(c, p->a_value, p->column->loop)) ||
        (p->row && tn_node_varies_with(c, p->b_value, p->row->loop)))
        return NULL;
    TN_EACH (instruction, v->s->target->instructions)
        if (instruction->c == v->stage->type && takes(instruction->a, narrow_type(p->a_value)) &&
            takes(instruction->b, narrow_type(p->b_value)) && (instruction->rows == 1 || p->row) &&
            (!instruction->is_relaxed || v->s->plan->pipeline->kernel->is_relaxed) &&
            along->extent >= instruction->depth)
            return instruction;
    return NULL;
}

/* One step of the reduction, and the tile's share of getting its totals in and out. */
static int64_t tile_cost(const tn_product *p, int64_t rows, int64_t vectors) {
    const tn_target *target = p->v->s->target;
    int64_t multiplies = rows * vectors * (target->has_fma || p->instruction ? CYCLE / 2 : CYCLE);
    int64_t loads = (rows + vectors) * CYCLE / 2;
    int64_t from_l2 = p->depth * vectors * target->vector_bytes > target->l1_bytes / 2
                          ? vectors * target->vector_bytes * CYCLE / 36
                          : 0;
    int64_t step = tn_larger(tn_larger(multiplies, LATENCY), tn_larger(loads, from_l2)) +
                   rows * CYCLE / 12 + vectors * CYCLE / 8 + CYCLE / 10;
    int64_t steps =
        tn_ceil_div(tn_smaller(p->depth, 512), p->instruction ? p->instruction->depth : 1);
    bool is_across = p->column->steps[TN_OUTPUT] != 1;
    int64_t store = !is_across                                ? CYCLE
                    : p->row && p->row->steps[TN_OUTPUT] == 1 ? (int64_t)8 * CYCLE
                                                              : p->lanes * 2 * CYCLE;
    return step + (rows * vectors * store + (int64_t)10 * CYCLE) / steps;
}

/* The mean cost of a row of vectors, over whole tiles and those at the edges. */
static int64_t tiling_cost(const tn_product *p, int64_t height, int64_t width) {
    int64_t cost = 0;
    for (int edge = 0; edge < 4; edge++) {
        int64_t rows = edge & 1 ? height % p->rows : p->rows,
                down = edge & 1 ? rows > 0 : height / p->rows;
        int64_t vectors = edge & 2 ? width % p->vectors : p->vectors,
                across = edge & 2 ? vectors > 0 : width / p->vectors;
        /* Each shape is more code to compile. */
        cost += down * across * tile_cost(p, rows, vectors) +
                (down && across) * height * width * CYCLE / 200;
    }
    return cost * 64 / (height * width);
}

static void rank(tn_product *ranked, const tn_product *p) {
    int at = RANKED;
    for (; at && (!ranked[at - 1].v || p->cycles < ranked[at - 1].cycles); at--)
        if (at < RANKED)
            ranked[at] = ranked[at - 1];
    if (at < RANKED)
        ranked[at] = *p;
}

static int64_t packing_cost(const tn_product *p, int64_t vectors_of_b) {
    const tn_stage_view *v = p->v;
    if (!p->packs_b || tn_is_constant(v->s, p->b_value))
        return 0;
    int64_t step = p->column->steps[p->b];
    /* In a group, one pack serves every block of rows, unless it is the rows that are packed. */
    const tn_group *group = v->member ? v->member->group : NULL;
    if (group && !tn_node_varies_with(v->s->c, p->b_value, v->member->axes[group->row]))
        vectors_of_b /=
            tn_larger(tn_typical_value(v->s, v->member->axes[group->row]->extent) / group->rows, 1);
    bool is_transposed = tn_contiguous(v->reducing, p->b) != NULL;
    return vectors_of_b * (step == 1 ? 3 : is_transposed ? 6 : 2 * p->lanes);
}

/* Rows that must be copied are copied again for each block of columns. */
static double row_packing_cost(const tn_product *p) {
    if (!tn_product_packs_a(p))
        return 0;
    double vectors = (double)p->v->points / (double)p->width / (double)p->lanes;
    return 6 * vectors * (double)tn_ceil_div(p->width, BLOCK_COLUMNS);
}

static bool should_pack(const tn_product *p) {
    const tn_stage_view *v = p->v;
    const tn_scheduler *s = v->s;
    const tn_access *b = &v->accesses.items[p->b];
    if (p->column->steps[p->b] != 1 || p->instruction || tn_is_constant(v->s, p->b_value))
        return true;
    if (s->knobs[TN_KNOB_PACKING])
        return s->knobs[TN_KNOB_PACKING] > 0;
    if (p->b_value->op != TN_OP_READ)
        return p->height > 2 * p->rows;
    int64_t longest = 0;
    TN_EACH (d, v->reducing)
        longest = tn_larger(longest, tn_saturating_mul(d->steps[p->b], d->extent));
    bool is_compact = longest <= s->target->l1_bytes * 2 / 3 / b->size ||
                      longest <= p->depth * p->vectors * p->lanes;
    bool has_slow_edge = !s->target->has_masks && !p->column->is_fixed;
    return p->height >= 4 * p->rows && (!is_compact || has_slow_edge);
}

static void try_tiles(tn_product p, tn_product *ranked) {
    const tn_stage_view *v = p.v;
    const tn_target *target = v->s->target;
    p.instruction = find_instruction(&p);
    p.lanes = p.instruction ? p.instruction->columns : v->lanes;
    const tn_dimension *columns = p.next_column ? p.next_column : p.column;
    int64_t unit_rows = p.instruction ? p.instruction->rows : 1;
    /* Run-time extents are taken to have no edge. */
    int64_t height = !p.row            ? 1
                     : p.row->is_fixed ? tn_ceil_div(tn_smaller(p.row->extent, 1 << 14), unit_rows)
                                       : 0;
    int64_t width = !columns->is_fixed ? 0
                                       : tn_ceil_div(tn_smaller(columns->extent, 1 << 14),
                                                     p.next_column ? 1 : p.lanes);
    const tn_index *row_stride = p.row ? p.row->strides[p.a] : NULL;
    bool is_near = row_stride && tn_index_is_constant(row_stride) && p.row->is_fixed &&
                   row_stride->constant < FAR_BYTES / v->accesses.items[p.a].size;
    int64_t most_rows = is_near ? MOST_ROWS : MOST_POINTERS;
    /* With few registers, one more lets a broadcast start before the last is used up. */
    int64_t spare = 1 + (target->vector_registers <= 16 || !target->has_fma ||
                         (p.instruction && p.instruction->operands[0] != 'c'));
    int64_t filled = p.column->is_fixed ? tn_round_up(p.column->extent, p.lanes) : p.column->extent;
    double vectors = (double)v->points / (double)p.column->extent * (double)filled /
                     (double)(p.lanes * unit_rows) / (p.instruction ? p.instruction->depth : 1);
    for (p.vectors = 1; p.vectors <= tn_smaller(MOST_VECTORS, width ? width : 4); p.vectors++) {
        for (p.rows = 1; p.rows <= tn_smaller(most_rows, height ? height : most_rows); p.rows++) {
            int64_t held =
                target->has_lane_fma ? p.rows + tn_smaller(p.vectors, 2) : p.vectors + spare;
            if (p.rows * p.vectors + held > target->vector_registers || (!width && p.vectors == 3))
                break;
            if (v->member && p.row && p.row->extent > p.rows && v->member->group->rows % p.rows)
                continue;
            p.packs_b = should_pack(&p);
            int64_t cost = tiling_cost(&p, height ? height : p.rows, width ? width : p.vectors);
            double cycles = vectors * (double)cost / 64 / CYCLE +
                            (double)packing_cost(&p, (int64_t)(vectors / (double)p.height)) +
                            row_packing_cost(&p);
            p.cycles = cycles < 1e15 ? (int64_t)(cycles * 16) : INT64_MAX / 2 + cost;
            rank(ranked, &p);
        }
    }
}

static int access_of(const tn_stage_view *v, const tn_node *value) {
    tn_nodes reads = tn_reads_in(v->s->c, value);
    int found = 0;
    TN_EACH (access, v->accesses)
        TN_EACH (read, reads)
            if (access.read == read && (!found || access.bytes > v->accesses.items[found].bytes))
                found = access_at;
    return found;
}

static void try_roles(tn_stage_view *v, int side, tn_product *ranked) {
    const tn_node *body = v->stage->body;
    tn_product p = {v,
                    access_of(v, body->operands[side]),
                    access_of(v, body->operands[1 - side]),
                    body->operands[side],
                    body->operands[1 - side],
                    .height = 1,
                    .width = 1,
                    .depth = 1};
    tn_dimensions columns = {0};
    TN_EACH (d, v->reducing)
        p.depth = tn_smaller(tn_saturating_mul(p.depth, d->extent), INT32_MAX);
    TN_EACH (d, v->plain) {
        if (d->steps[p.a] && !d->steps[p.b]) {
            p.height = tn_smaller(tn_saturating_mul(p.height, d->extent), INT32_MAX);
            p.row = !p.row || d->extent >= 4 || d->extent > p.row->extent ? d : p.row;
        } else if (d->steps[p.b] && !d->steps[p.a]) {
            p.width = tn_smaller(tn_saturating_mul(p.width, d->extent), INT32_MAX);
            TN_PUSH(v->s->c, columns, d);
        }
    }
    if (!p.a || !p.b || !columns.count ||
        (!p.row && !tn_is_constant(v->s, p.b_value) && !find_instruction(&p)))
        return;
    p.column = columns.items[columns.count - 1];
    if (columns.count > 1 && p.column->is_fixed && p.column->extent <= v->lanes)
        p.next_column = columns.items[columns.count - 2];
    try_tiles(p, ranked);
}

/* The cost of taking dot products along the reduction instead, if both operands lie along it. */
static bool is_better_as_dots(const tn_product *p) {
    const tn_stage_view *v = p->v;
    const tn_dimension *along = tn_contiguous(v->reducing, p->a);
    if (!along || along->steps[p->b] != 1 || p->instruction)
        return false;
    double results = (double)v->points / (double)p->depth;
    double steps =
        (double)tn_ceil_div(along->extent, v->lanes) * (double)p->depth / (double)along->extent;
    return results * (steps * (p->row ? 0.6 : 1.5) + 5) * 16 < (double)p->cycles;
}

bool tn_product_choose(tn_stage_view *v, tn_product *best) {
    tn_product ranked[RANKED] = {0};
    for (int side = 0; side < 2; side++)
        try_roles(v, side, ranked);
    int notch = v->s->knobs[TN_KNOB_TILE], place = notch < 0 ? -2 * notch - 1 : 2 * notch;
    *best = ranked[place].v ? ranked[place] : ranked[0];
    if (!best->v || is_better_as_dots(best))
        return false;
    best->cycles /= 16;
    return true;
}
