#include "schedule/value_range.h"

#include "schedule/read.h"

#include <math.h>

/* How far a search goes: through this many producers, and into expressions of this height. */
enum { MOST_STAGES = 4, TALLEST = 256 };

typedef tn_value_range range;

static range range_of_type(tn_type type) {
    return (range){(double)tn_type_least(type), (double)(uint64_t)tn_type_greatest(type)};
}

bool tn_range_fits(range r, tn_type type) {
    return r.least >= range_of_type(type).least && r.greatest <= range_of_type(type).greatest;
}

range tn_range_join(range a, range b) {
    return (range){fmin(a.least, b.least), fmax(a.greatest, b.greatest)};
}

int tn_bits_for(double greatest) {
    int bits = 1;
    while (bits < 64 && greatest >= ldexp(1, bits))
        bits *= 2;
    return bits;
}

static range scale(range r, double factor) {
    return (range){fmin(r.least * factor, r.greatest * factor),
                   fmax(r.least * factor, r.greatest * factor)};
}

static double magnitude(range r) {
    return fmax(r.greatest, -r.least);
}

double tn_largest_product(const tn_plan *plan, const tn_node *a, const tn_node *b) {
    return magnitude(tn_range_in(plan, a)) * magnitude(tn_range_in(plan, b));
}

int64_t tn_products_in_16_bits(const tn_plan *plan, const tn_node *a, const tn_node *b) {
    return (int64_t)(INT16_MAX / fmax(tn_largest_product(plan, a, b), 1));
}

static range divide(range r, double divisor) {
    return (range){floor(r.least / divisor), floor(r.greatest / divisor)};
}

static range range_of_table(const tn_buffer *table, const tn_node *read) {
    bool is_fixed = read->count == 2 && read->operands[1]->op == TN_OP_CONSTANT;
    range r = {0, 0};
    for (int64_t i = 0; i < table->size->constant; i++)
        if (!is_fixed || i == read->operands[1]->constant.integer)
            r = tn_range_join(
                r, (range){(double)table->values[i].integer, (double)table->values[i].integer});
    return r;
}

/* It includes 0, which a read gives where its predicate fails, and a pack in its padding. */
static range range_of_read(tn_range_finder *f, const tn_node *read) {
    const tn_stage *source = tn_producer(f->plan, read);
    const tn_buffer *memory = source->tensor->argument;
    if (memory && memory->values && read->type != TN_U64)
        return range_of_table(memory, read);
    /* Copies do not count, so that a pack hides nothing that was known without it. */
    int steps = !tn_stage_is_pack_or_window(source);
    if (!source->body || source->reduction || source->limits.count || memory ||
        source->tensor->is_updated || f->stages_entered + steps > MOST_STAGES)
        return range_of_type(read->type);
    f->stages_entered += steps;
    range r = tn_range_of(f, source->wide_body ? source->wide_body : source->body);
    f->stages_entered -= steps;
    return tn_range_join(r, (range){0, 0});
}

static range range_of_operator(tn_range_finder *f, const tn_node *node) {
    /* Sums and products of larger numbers could be rounded. */
    const double exact = 0x1p52;
    range b = tn_range_of(f, node->operands[node->count - 1]),
          a = node->count > 1 ? tn_range_of(f, node->operands[node->count - 2]) : b;
    range both = tn_range_join(a, b), unknown = range_of_type(node->type);
    bool is_constant = b.least == b.greatest,
         is_shift = is_constant && b.least >= 0 && b.least < 8 * tn_type_size(node->type);
    if (node->op == TN_OP_BIT_AND && (a.least >= 0 || b.least >= 0))
        return (range){
            0, fmin(a.least >= 0 ? a.greatest : INFINITY, b.least >= 0 ? b.greatest : INFINITY)};
    if (node->op == TN_OP_MOD && b.least >= 0)
        return (range){0, b.greatest < exact ? fmax(b.greatest - 1, 0) : b.greatest};
    if (node->op == TN_OP_SHR && !is_shift && a.least >= 0)
        return (range){0, a.greatest};
    if (node->op == TN_OP_MIN)
        return (range){both.least, fmin(a.greatest, b.greatest)};
    if (node->op == TN_OP_MAX)
        return (range){fmax(a.least, b.least), both.greatest};
    if (both.least < -exact || both.greatest > exact)
        return unknown;
    switch (node->op) {
    case TN_OP_CAST: return b;
    case TN_OP_ADD: return (range){a.least + b.least, a.greatest + b.greatest};
    case TN_OP_SUB: return (range){a.least - b.greatest, a.greatest - b.least};
    case TN_OP_MUL: return tn_range_join(scale(a, b.least), scale(a, b.greatest));
    case TN_OP_NEG: return scale(b, -1);
    case TN_OP_ABS: return (range){0, magnitude(b)};
    case TN_OP_SHL: return is_shift ? scale(a, exp2(b.least)) : unknown;
    case TN_OP_SHR: return is_shift ? divide(a, exp2(b.least)) : unknown;
    case TN_OP_DIV: return is_constant && b.least > 0 ? divide(a, b.least) : unknown;
    case TN_OP_BIT_OR:
    case TN_OP_BIT_XOR:
        return both.least >= 0 ? (range){0, ldexp(2, ilogb(fmax(both.greatest, 1))) - 1} : unknown;
    case TN_OP_SELECT: return both;
    default: return unknown;
    }
}

range tn_range_of(tn_range_finder *f, const tn_node *node) {
    tn_context *c = f->plan->c;
    if (!tn_type_is_integer(node->type) && node->type != TN_BOOL)
        return range_of_type(TN_U64); /* a float, which no cast keeps within a narrower type */
    const range *known = *tn_map_slot(c, &f->known, node, NULL);
    if (known)
        return *known;
    range r = range_of_type(node->type);
    if (node->op == TN_OP_CONSTANT)
        r = (range){(double)node->constant.integer, (double)node->constant.integer};
    else if (node->op == TN_OP_READ)
        r = range_of_read(f, node);
    else if (node->count && node->type != TN_BOOL && node->height <= TALLEST)
        r = range_of_operator(f, node);
    r = tn_range_fits(r, node->type) ? r : range_of_type(node->type);
    *tn_map_slot(c, &f->known, node, NULL) = tn_duplicate(c, &r, sizeof r);
    return r;
}
