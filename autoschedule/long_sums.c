/* A float total that takes term after term drifts: in f32, a sum of ones stops growing at 2^24. So
 * a long sum is taken in blocks, each of which starts from zero. */
#include "autoschedule/write.h"

/* A loop of run-time extent leaves room for this many iterations of the reduction loop around it,
 * so that rows that turn out short do not each make a block. */
enum { ROWS_OF_A_BLOCK = 16 };

bool tn_rounds_by_order(const tn_stage *stage) {
    return (stage->reduction == TN_OP_ADD || stage->reduction == TN_OP_MUL) &&
           tn_type_is_float(stage->type);
}

/* The loops that an instruction replaces run at once, as those of a vector do. */
static tn_loop_kind kind_of(const tn_scheduler *s, const tn_loop *loop) {
    const tn_stage_schedule *schedule = tn_plan_schedule(s->plan, loop->stage);
    bool is_replaced = tn_pattern_is_instruction(schedule->pattern) &&
                       tn_loop_find(schedule->loops, loop) >=
                           tn_loop_find(schedule->loops, schedule->tensorized.loop);
    return is_replaced ? TN_LOOP_VECTOR : tn_kind_of(s, loop);
}

/* How many terms the loop adds to one total. Each lane of a vector has a total of its own. */
static int64_t terms_of(const tn_scheduler *s, const tn_loop *loop) {
    if (!loop->reduces || loop->level || kind_of(s, loop) == TN_LOOP_VECTOR)
        return 1;
    const tn_index *span = tn_measure_loop(s, loop).span;
    int64_t most = tn_index_greatest(s->c, span);
    bool is_known = tn_index_is_constant(span) || most <= TN_BLOCK_TERMS;
    return is_known && !tn_loop_is_endless(loop) ? tn_larger(most, 1) : INT64_MAX;
}

/* The position of the last loop before `end` that has more than one iteration, and that either
 * reduces or ends the tile; or -1. */
static int next_outwards(const tn_scheduler *s, tn_loop_list loops, int end) {
    while (end-- > 0) {
        const tn_loop *loop = loops.items[end];
        if (loop->reduces ? terms_of(s, loop) > 1
                          : kind_of(s, loop) < TN_LOOP_UNROLLED &&
                                !tn_index_is(tn_measure_loop(s, loop).span, 1))
            break;
    }
    return end;
}

/* Splits the reduction loops of the tile so that one block of terms stays in it, and moves the rest
 * out. Gives the position of the block's first loop. */
static int cut_out_block(tn_scheduler *s, const tn_stage *stage) {
    const tn_stage_schedule *schedule = tn_plan_edit(s->plan, stage->id);
    int first = schedule->loops.count;
    int64_t terms = 1;
    tn_loop_list blocks = {0};
    for (int at; (at = next_outwards(s, schedule->loops, first)) >= 0 &&
                 schedule->loops.items[at]->reduces;) {
        const tn_loop *loop = schedule->loops.items[at];
        if (tn_decides_range(s->c, stage, loop))
            break;
        int64_t room = TN_BLOCK_TERMS / terms, count = terms_of(s, loop);
        if (count > room + room / 4) {
            int outer = next_outwards(s, schedule->loops, at);
            bool has_rows = outer >= 0 && schedule->loops.items[outer]->reduces;
            count = count < INT64_MAX           ? tn_balance(count, room, 1)
                    : has_rows && !blocks.count ? room / ROWS_OF_A_BLOCK
                                                : room;
            if (count < 2 || tn_kind_of(s, loop) != TN_LOOP_SERIAL)
                break;
            TN_PUSH(s->c, blocks, tn_write_split(s, loop, count).outer);
        }
        terms *= count;
        first = at;
    }

    tn_loop_list order = {0};
    for (int i = blocks.count - 1; i >= 0; i--)
        TN_PUSH(s->c, order, blocks.items[i]);
    for (int p = first; p < schedule->loops.count; p++)
        if (tn_loop_find(blocks, schedule->loops.items[p]) < 0)
            TN_PUSH(s->c, order, schedule->loops.items[p]);
    tn_write_order(s, stage, order);
    return first + blocks.count;
}

void tn_block_long_sum(tn_scheduler *s, const tn_stage *stage, const tn_loop *block) {
    const tn_stage_schedule *schedule = tn_plan_edit(s->plan, stage->id);
    if (stage->reduction != TN_OP_ADD || !tn_rounds_by_order(stage) || schedule->subtotal.step)
        return;
    int64_t terms = 1;
    TN_EACH (loop, schedule->loops)
        terms = tn_saturating_mul(terms, terms_of(s, loop));
    if (terms <= TN_BLOCK_TERMS + TN_BLOCK_TERMS / 4)
        return;
    /* The loops that a function has replaced cannot be cut any more. */
    if (!block && !tn_pattern_is_instruction(schedule->pattern))
        block = schedule->tensorized.loop;
    int at = block ? tn_loop_find(schedule->loops, block) : cut_out_block(s, stage);
    while (--at >= 0)
        if (terms_of(s, schedule->loops.items[at]) > 1) {
            tn_write_mark(s, TN_STEP_SUBTOTAL, schedule->loops.items[at]);
            return;
        }
}
