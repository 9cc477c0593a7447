/* The instructions and registers of vectorized code, a basic block at a time. */
#include "autoschedule/cost.h"
#include "driver/report/measure.h"
#include "lower/owners.h"
#include "lower/vector/passes.h"

#include <math.h>

enum { CALL_CYCLES = 10 };

/* The innermost loop around some code. */
typedef struct scope {
    const tn_statement *loop;
    double trips, threads;
    uint64_t stored; /* the buffers that change in it, as in tn_uses */
    tn_pool *local;  /* the buffers that each iteration has anew */
} scope;

typedef struct pricer {
    tn_meter *m;
    tn_pool seen;
    double *busiest; /* by the id of the stage: the cycles of its most costly block */
} pricer;

static double registers_of(const tn_meter *m, const tn_node *node) {
    return ceil((double)(node->lanes * tn_type_size(node->type)) / m->target->vector_bytes);
}

static bool reads_register(const tn_node *node) {
    return node->op == TN_OP_LOAD && tn_is_register(node->buffer);
}

static bool is_broadcast_load(const tn_node *node) {
    return node->op == TN_OP_LANES && node->count == 1 && node->operands[0]->op == TN_OP_LOAD;
}

static bool is_scalar_integer(const tn_node *node) {
    return node->lanes == 1 && !tn_type_is_float(node->type);
}

static tn_work work_of(const tn_meter *m, const tn_node *node) {
    double n = fmax(registers_of(m, node),
                    node->count ? registers_of(m, node->operands[node->count - 1]) : 1);
    double cost = fmax(tn_operation_cost(node), node->count > 0);
    switch (node->op) {
    case TN_OP_LOAD: return (tn_work){.loads = reads_register(node) ? 0 : n};
    case TN_OP_GATHER:
        return (tn_work){.loads = node->lanes / 2.0,
                         .scalars = m->target->rates.gathering * node->lanes};
    case TN_OP_LANES: return (tn_work){.shuffles = is_broadcast_load(node) ? 0 : node->count};
    case TN_OP_SHUFFLE: return (tn_work){.shuffles = registers_of(m, node)};
    case TN_OP_MUL_ADD: return (tn_work){.multiplies = n, .operations = m->target->has_fma ? 0 : n};
    case TN_OP_INSTRUCTION: return (tn_work){.multiplies = 1};
    default: break;
    }
    if (is_scalar_integer(node))
        return (tn_work){.scalars = cost};
    return node->op == TN_OP_MUL || cost > 1 ? (tn_work){.multiplies = cost * n}
                                             : (tn_work){.operations = cost * n};
}

/* A value in a block, from the instruction that makes it to the last that uses it. */
typedef struct lifetime {
    const tn_node *node;
    int last_use;
} lifetime;

typedef struct block {
    tn_context *c;
    tn_pool known;
    TN_LIST(lifetime *) values; /* in order */
} block;

static lifetime *define(block *k, const tn_node *node) {
    lifetime *own = (lifetime *)*tn_map_slot(k->c, &k->known, node, NULL);
    if (own)
        return own;
    for (int i = 0; i < node->count; i++)
        define(k, node->operands[i]);
    for (int i = 0; i < node->count; i++)
        define(k, node->operands[i])->last_use = k->values.count;
    own = TN_MAKE(k->c, lifetime, node, k->values.count + 1);
    *tn_map_slot(k->c, &k->known, node, NULL) = own;
    TN_PUSH(k->c, k->values, own);
    return own;
}

static bool varies(scope in, const tn_node *node) {
    return !in.loop || node->uses.depth >= in.loop->loop.var->depth ||
           node->uses.buffers & in.stored;
}

/* The most operands that wait in vector registers at once. Totals are counted apart, a load that
 * does not vary can be repeated, and any other value is taken to be used up where it is made. */
static double count_held(const tn_meter *m, const block *k, scope in) {
    double *freed = TN_NEW(m->c, double, k->values.count + 1), held = 0, most = 0;
    TN_EACH (value, k->values) {
        const tn_node *node = value->node;
        held -= freed[value_at];
        bool is_operand = node->op == TN_OP_LOAD || node->op == TN_OP_LANES;
        bool is_used_at_once = !is_operand && value->last_use == value_at + 1;
        bool needs_vector = node->type != TN_BOOL && !is_scalar_integer(node);
        if (reads_register(node) || !needs_vector || !varies(in, node) || is_used_at_once)
            continue;
        held += registers_of(m, node);
        freed[value->last_use] += registers_of(m, node);
        most = fmax(most, held);
    }
    return most;
}

/* The totals that a block updates: the registers that they take, and the cycles for which each
 * iteration waits on the one before. */
typedef struct totals {
    double registers, chain;
} totals;

static totals find_totals(const tn_meter *m, block *k, tn_statements stores, scope in) {
    totals all = {0};
    tn_pool links = {0};
    TN_EACH (s, stores) {
        const tn_buffer *buffer = s->store.buffer;
        if (!tn_is_register(buffer) || !tn_set_has(m->c, &k->known, buffer))
            continue;
        const void **slot = tn_map_slot(m->c, &links, buffer, NULL);
        all.registers += *slot ? 0 : registers_of(m, s->store.value);
        double *cycles = *slot ? (double *)*slot : TN_NEW(m->c, double, 1);
        *slot = cycles;
        bool is_slow = tn_type_is_float(buffer->type) || s->store.value->op == TN_OP_INSTRUCTION;
        *cycles += is_slow ? m->target->rates.latency : 1;
        if (in.loop && !tn_set_has(m->c, in.local, buffer))
            all.chain = fmax(all.chain, *cycles);
    }
    return all;
}

static tn_stage_cost *cost_of(tn_meter *m, const void *part) {
    const tn_bounded_stage *b = tn_owner_of(m->c, &m->owners, part);
    return b ? &m->stages[b->stage->id] : NULL;
}

/* The stores follow each other, and are of one stage. */
static void price_block(pricer *p, tn_statements stores, scope in) {
    tn_meter *m = p->m;
    if (!stores.count)
        return;
    block k = {.c = m->c};
    tn_work work = {.scalars = 1};
    TN_EACH (s, stores) {
        define(&k, s->store.value);
        work.stores += tn_is_register(s->store.buffer) ? 0 : registers_of(m, s->store.value);
    }
    TN_EACH (value, k.values) {
        tn_add_work(&work, varies(in, value->node) ? 1 : 1 / in.trips, work_of(m, value->node));
        if (reads_register(value->node))
            tn_set_add(m->c, &k.known, value->node->buffer);
    }
    totals carried = find_totals(m, &k, stores, in);
    double registers = carried.registers + count_held(m, &k, in);
    double spills = fmax(registers - m->target->vector_registers, 0);
    tn_add_work(&work, spills, (tn_work){.loads = 1, .stores = 1});
    const tn_rates *rates = &m->target->rates;
    /* A short loop fits in the core's window of instructions, so the chains of its runs overlap. */
    double chain = carried.chain * fmin(1, in.trips * tn_count_instructions(work) / rates->window);
    double runs = tn_runs_of(m, stores.items[0]),
           cycles = runs * tn_issue_cycles(rates, work, chain);
    tn_stage_cost *cost = cost_of(m, stores.items[0]);
    cost->computing += cycles;
    cost->waiting += cycles - runs * tn_issue_cycles(rates, work, 0);
    if (cycles > p->busiest[cost->b->stage->id]) {
        p->busiest[cost->b->stage->id] = cycles;
        cost->registers = (int)registers;
        cost->threads = in.threads;
    }
}

/* An extern function is taken to do one multiply-add for each point, at the core's peak. */
static void price_call(tn_meter *m, const tn_statement *s, scope in) {
    tn_stage_cost *cost = cost_of(m, s);
    double points = 1;
    TN_EACH (loop, cost->b->nest)
        points *= loop_at < cost->b->vector_start ? 1 : tn_extent_number(&m->values, loop->span);
    cost->computing +=
        tn_runs_of(m, s) * (CALL_CYCLES + points / cost->lanes / m->target->rates.multiplies);
    cost->threads = in.threads;
}

static scope enter(tn_meter *m, const tn_statement *loop, scope outer) {
    scope in = {loop, fmax(tn_iterations_of(m, loop) / tn_runs_of(m, loop), 1), outer.threads, 0,
                TN_NEW(m->c, tn_pool, 1)};
    if (loop->loop.kind == TN_LOOP_PARALLEL)
        in.threads = fmin(in.trips, m->threads);
    tn_statements all = {0};
    tn_statement_collect(m->c, loop, &all);
    TN_EACH (s, all) {
        in.stored |= s->kind == TN_STORE ? tn_uses_bit(s->store.buffer->id) : 0;
        if (s->kind == TN_ALLOCATE)
            tn_set_add(m->c, in.local, s->memory.buffer);
    }
    return in;
}

static void price(pricer *p, const tn_statement *code, scope in) {
    tn_meter *m = p->m;
    tn_statements stores = {0};
    tn_statements all = code->kind == TN_BLOCK ? code->block : (tn_statements){&code, 1, 1};
    TN_EACH (s, all) {
        /* The runs of a statement that stands in several places are those of all of them. */
        if (tn_runs_of(m, s) <= 0 || !tn_set_add(m->c, &p->seen, s))
            continue;
        if (stores.count && (s->kind != TN_STORE || cost_of(m, s) != cost_of(m, stores.items[0]))) {
            price_block(p, stores, in);
            stores.count = 0;
        }
        if (s->kind == TN_STORE)
            TN_PUSH(m->c, stores, s);
        if (s->kind == TN_CALL)
            price_call(m, s, in);
        const tn_buffer *buffer = s->kind == TN_ALLOCATE ? s->memory.buffer : NULL;
        if (buffer && !tn_is_register(buffer) && cost_of(m, buffer) &&
            tn_set_add(m->c, &p->seen, buffer))
            cost_of(m, buffer)->scratch_bytes +=
                tn_extent_number(&m->values, buffer->size) * tn_type_size(buffer->type);
        if (s->body)
            price(p, s->body, s->kind == TN_FOR ? enter(m, s, in) : in);
        if (s->kind == TN_IF && s->branch.otherwise)
            price(p, s->branch.otherwise, in);
    }
    price_block(p, stores, in);
}

void tn_price_code(tn_meter *m, const tn_statement *code) {
    pricer p = {m, .busiest = TN_NEW(m->c, double, m->bounds->plan->schedules.count)};
    price(&p, code, (scope){.trips = 1, .threads = 1});
}
