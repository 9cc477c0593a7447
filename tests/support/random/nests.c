/* The loops that a kernel has before any step. */
#include "schedule/statements/statements.h"
#include "tests/support/random/plan.h"

/* Taken for the extent of a loop whose range is known only at run time. */
enum { LIKELY_RANGE = 32 };

static void collect_reads(plan *p, nest *n, const tn_term *term) {
    if (term->op == TN_OP_READ && (term->array != n->definition->array || n->is_updated))
        TN_PUSH(p->c, n->reads, term);
    TN_EACH (operand, term->operands)
        collect_reads(p, n, operand);
}

static bool is_fixed(const plan *p, const tn_term *term) {
    if (!term || term->op == TN_OP_READ)
        return false;
    if (term->op == TN_OP_SYMBOL && term->symbol->kind != TN_SYMBOL_SIZE)
        return false;
    TN_EACH (size, p->sample->open_sizes)
        if (term->op == TN_OP_SYMBOL && term->symbol == size)
            return false;
    TN_EACH (operand, term->operands)
        if (!is_fixed(p, operand))
            return false;
    return true;
}

static loop loop_of(const plan *p, const tn_symbol *axis, bool is_reduction) {
    loop l = {axis->name, LIKELY_RANGE, axis_bit(axis), .is_reduction = is_reduction};
    l.is_constant = axis->extent ? is_fixed(p, axis->extent)
                                 : is_fixed(p, axis->start) && is_fixed(p, axis->end);
    if (axis->extent || l.is_constant) {
        int64_t start, end;
        tn_find_range(p->sample->sizes, axis, &start, &end);
        l.extent = end > start ? end - start : 0;
    }
    return l;
}

static bool is_at(tn_terms indices, int d, const tn_symbol *axis) {
    return indices.items[d]->op == TN_OP_SYMBOL && indices.items[d]->symbol == axis;
}

/* Whether each value of the variable has a slice of the tensor to itself. */
static bool is_independent(const nest *n, const tn_symbol *variable) {
    tn_terms indices = n->definition->indices;
    for (int d = 0; d < indices.count; d++) {
        bool is_so = is_at(indices, d, variable);
        TN_EACH (read, n->reads)
            is_so &= read->array != n->definition->array || is_at(read->operands, d, variable);
        if (is_so)
            return true;
    }
    return false;
}

/* The statement's own `for`s are those from `depth` on. */
static void add_statement(plan *p, const tn_definition *definition, int depth, nest *home) {
    nest *n = TN_MAKE(p->c, nest, tn_definition_name(definition), definition, .home = home,
                      .repeats = home ? LIKELY_RANGE * home->repeats : 1);
    n->is_updated = definition->indices.count;
    TN_EACH (other, p->sample->kernel->definitions)
        n->is_updated |= other != definition && other->array == definition->array;
    collect_reads(p, n, definition->body);
    for (; depth < definition->loops.count; depth++) {
        const tn_symbol *variable = definition->loops.items[depth];
        loop l = loop_of(p, variable, !is_independent(n, variable));
        l.is_ordered = true;
        TN_PUSH(p->c, n->loops, l);
    }
    TN_EACH (axis, definition->axes)
        TN_PUSH(p->c, n->loops, loop_of(p, axis, false));
    TN_EACH (axis, definition->reduction_axes)
        TN_PUSH(p->c, n->loops, loop_of(p, axis, true));
    TN_PUSH(p->c, p->nests, n);
}

static const tn_symbol *variable_at(const tn_definition *definition, int depth) {
    return depth < definition->loops.count ? definition->loops.items[depth] : NULL;
}

static void add_statements(plan *p, int first, int end, int depth, nest *home) {
    const tn_definition *const *all = p->sample->kernel->definitions.items;
    for (int next; first < end; first = next) {
        const tn_symbol *variable = variable_at(all[first], depth);
        for (next = first + 1; variable && next < end && variable_at(all[next], depth) == variable;)
            next++;
        if (next == first + 1) {
            add_statement(p, all[first], depth, home);
            continue;
        }
        nest *block = TN_MAKE(p->c, nest, tn_definition_name(all[first]), .is_block = true,
                              .home = home, .repeats = home ? LIKELY_RANGE * home->repeats : 1);
        int inner = depth;
        for (; (variable = variable_at(all[first], inner)) &&
               variable == variable_at(all[next - 1], inner);
             inner++) {
            loop l = loop_of(p, variable, true);
            l.is_ordered = true;
            TN_PUSH(p->c, block->loops, l);
        }
        TN_PUSH(p->c, p->blocks, block);
        add_statements(p, first, next, inner, block);
    }
}

void find_nests(plan *p) {
    tn_find_extents(p->sample->sizes);
    add_statements(p, 0, p->sample->kernel->definitions.count, 0, NULL);
}
