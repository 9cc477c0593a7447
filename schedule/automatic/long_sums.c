/* A float total that takes term after term drifts: in f32, a sum of ones stops growing at 2^24. So
 * a long sum is taken in blocks, each of which starts from zero. */
#include "schedule/automatic/scheduler.h"

/* A loop of run-time extent leaves room for this many iterations of the reduction loop around it,
 * so that rows that turn out short do not each make a block. */
enum { ROWS_OF_A_BLOCK = 16 };

bool tn_rounds_by_order(const tn_stage *stage) {
    return (stage->reduction == TN_OP_ADD || stage->reduction == TN_OP_MUL) &&
           tn_type_is_float(stage->type);
}

/* How many terms the loop adds to one total. Each lane of a vector has a total of its own. */
static int64_t terms_of(const tn_loop *loop) {
    if (!loop->reduces || loop->kind == TN_LOOP_VECTOR)
        return 1;
    return tn_index_is_constant(loop->span) ? tn_larger(loop->span->constant, 1) : INT64_MAX;
}

/* The position of the last loop before `end` that has more than one iteration, and that either
 * reduces or ends the tile; or -1. */
static int next_outwards(const tn_stage *stage, int end) {
    while (end-- > 0) {
        const tn_loop *loop = stage->loops.items[end];
        if (loop->reduces ? terms_of(loop) > 1
                          : !tn_loop_is_tiled(loop) && !tn_index_is(loop->span, 1))
            break;
    }
    return end;
}

/* Splits the reduction loops of the tile so that one block of terms stays in it, and moves the rest
 * out. Gives the position of the block's first loop. */
static int cut_out_block(tn_scheduler *s, tn_stage *stage) {
    int first = stage->loops.count;
    int64_t terms = 1;
    tn_loop_list blocks = {0};
    for (int at; (at = next_outwards(stage, first)) >= 0 && stage->loops.items[at]->reduces;) {
        tn_loop *loop = stage->loops.items[at];
        int64_t room = TN_BLOCK_TERMS / terms, count = terms_of(loop);
        if (count > room + room / 4) {
            int outer = next_outwards(stage, at);
            bool has_rows = outer >= 0 && stage->loops.items[outer]->reduces;
            count = count < INT64_MAX           ? tn_balance(count, room, 1)
                    : has_rows && !blocks.count ? room / ROWS_OF_A_BLOCK
                                                : room;
            if (count < 2 || loop->kind != TN_LOOP_SERIAL)
                break;
            TN_PUSH(s->c, blocks, tn_write_split(s, loop, count).outer);
        }
        terms *= count;
        first = at;
    }

    tn_loop_list order = {0};
    for (int i = blocks.count - 1; i >= 0; i--)
        TN_PUSH(s->c, order, blocks.items[i]);
    for (int p = first; p < stage->loops.count; p++)
        if (tn_loop_find(blocks, stage->loops.items[p]) < 0)
            TN_PUSH(s->c, order, stage->loops.items[p]);
    tn_write_order(s, stage, order);
    return first + blocks.count;
}

void tn_block_long_sum(tn_scheduler *s, tn_stage *stage, const tn_loop *block) {
    if (stage->reduction != TN_OP_ADD || !tn_rounds_by_order(stage) || stage->subtotal.step)
        return;
    tn_stage_measure(s->c, stage);
    int64_t terms = 1;
    TN_EACH (loop, stage->loops)
        terms = tn_saturating_mul(terms, terms_of(loop));
    if (terms <= TN_BLOCK_TERMS + TN_BLOCK_TERMS / 4)
        return;
    int at = block ? tn_loop_find(stage->loops, block) : cut_out_block(s, stage);
    tn_stage_measure(s->c, stage);
    while (--at >= 0)
        if (terms_of(stage->loops.items[at]) > 1) {
            tn_write_mark(s, TN_STEP_SUBTOTAL, stage->loops.items[at]);
            return;
        }
}
