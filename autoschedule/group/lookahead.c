/* A group's stages take turns: the first waits for memory while the core idles, and the others
 * compute while memory idles. So the busiest of those fetches the input of the next block. */
#include "autoschedule/view.h"

static bool reads_source(const tn_scheduler *s, const tn_stage *stage, const tn_stage *source) {
    TN_EACH (read, tn_flow_of(&s->graph, stage).reads)
        if (tn_reads(read, source))
            return true;
    return false;
}

/* Of the members that find the source in cache, the one with the most to do; or null. */
static const tn_stage *busiest_reader(const tn_scheduler *s, const tn_group *group,
                                      const tn_stage *source) {
    const tn_stage *first = NULL, *busiest = NULL;
    int64_t most = -1;
    TN_EACH (member, group->members)
        if (reads_source(s, member, source) &&
            (!first || tn_flow_of(&s->graph, member).order < tn_flow_of(&s->graph, first).order))
            first = member;
    TN_EACH (member, group->members) {
        /* The sink keeps memory busy with its stores. */
        int64_t cost = member == group->sink ? 0 : tn_cost(s->c, member->body);
        if (member != first && reads_source(s, member, source) && cost > most) {
            busiest = member;
            most = cost;
        }
    }
    return busiest;
}

/* The outermost loop over the rows of a block, if it is outside the tile; or null. */
static const tn_loop *find_row_loop(const tn_stage_view *v) {
    const tn_group *group = v->member->group;
    tn_loop_list loops = tn_schedule_of(v->s, v->stage)->loops;
    int first = group->sink->id == v->stage->id ? tn_loop_find(loops, group->site) + 1 : 0;
    for (int i = first; i < loops.count; i++)
        if (tn_loop_axis(loops.items[i]) == v->member->axes[group->row])
            return tn_kind_of(v->s, loops.items[i]) == TN_LOOP_SERIAL ? loops.items[i] : NULL;
    return NULL;
}

static int64_t count_iterations(const tn_group *group, const tn_loop *rows) {
    int64_t count = group->rows;
    for (; rows->parent && !rows->outer; rows = rows->parent)
        count = tn_ceil_div(count, rows->factor);
    return count;
}

void tn_fetch_next_block(const tn_stage_view *v) {
    tn_scheduler *s = v->s;
    const tn_group *group = v->member ? v->member->group : NULL;
    const tn_loop *rows = group && !group->has_contraction ? find_row_loop(v) : NULL;
    tn_pool fetched = {0};
    for (int a = 1; rows && a < v->accesses.count; a++) {
        tn_access access = v->accesses.items[a];
        bool is_far = access.tensor_bytes >= s->target->l2_bytes;
        if (!is_far || access.bytes > s->target->l2_bytes / 4 || access.is_looked_up ||
            tn_member_of(s, tn_writer_of(s, access.source)) ||
            !tn_node_uses(s->c, access.read, v->member->axes[group->row]->var))
            continue;
        const tn_stage *reader = busiest_reader(s, group, access.source);
        if (reader && reader->id == v->stage->id && tn_set_add(s->c, &fetched, access.source))
            tn_write_prefetch(s, access.source, rows, count_iterations(group, rows));
    }
}
