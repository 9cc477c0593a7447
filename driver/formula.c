#include "driver/formula.h"

#include "driver/compilation.h"
#include "ir/interpreter/arithmetic.h"

typedef struct known_term {
    const tn_term *term;
    int cell;
} known_term;

static int arity_of(const tn_cell *cell) {
    return tn_operators[cell->op].arity;
}

/* Arithmetic wraps, since the kernel itself refuses sizes that overflow. */
static inline int64_t compute(const tn_formulas *formulas, const tn_cell *cell, int64_t a,
                              int64_t b, int64_t otherwise) {
    if (cell->type == TN_I64 && cell->op == TN_OP_ADD)
        return (int64_t)((tn_word)a + (tn_word)b);
    if (cell->type == TN_I64 && cell->op == TN_OP_SUB)
        return (int64_t)((tn_word)a - (tn_word)b);
    if (cell->type == TN_I64 && cell->op == TN_OP_MUL)
        return (int64_t)((tn_word)a * (tn_word)b);
    tn_type from = formulas->cells.items[cell->operands[0]].type;
    switch (cell->op) {
    case TN_OP_SELECT: return a ? b : otherwise;
    case TN_OP_CAST: return (int64_t)tn_word_cast(cell->type, from, (tn_word)a);
    case TN_OP_SATURATE: return (int64_t)tn_word_saturate(cell->type, from, (tn_word)a);
    default: return (int64_t)tn_word_apply(cell->op, from, (tn_word)a, (tn_word)b);
    }
}

static int push(tn_formula_builder *b, tn_cell cell) {
    int64_t operands[3] = {0};
    bool is_constant = arity_of(&cell) > 0;
    for (int i = 0; i < arity_of(&cell); i++) {
        const tn_cell *operand = &b->formulas.cells.items[cell.operands[i]];
        is_constant &= operand->op == TN_OP_CONSTANT;
        operands[i] = operand->constant;
    }
    /* Spare operands repeat the first, so that evaluation can read all three. */
    for (int i = arity_of(&cell); i && i < 3; i++)
        cell.operands[i] = cell.operands[0];
    if (is_constant)
        cell = (tn_cell){TN_OP_CONSTANT, cell.type,
                         .constant =
                             compute(&b->formulas, &cell, operands[0], operands[1], operands[2])};
    TN_PUSH(b->c, b->formulas.cells, cell);
    return b->formulas.cells.count - 1;
}

int tn_formula_constant(tn_formula_builder *b, int64_t value) {
    return push(b, (tn_cell){TN_OP_CONSTANT, TN_I64, .constant = value});
}

int tn_formula_apply(tn_formula_builder *b, tn_op op, int left, int right) {
    return push(b, (tn_cell){op, TN_I64, .operands = {left, right}});
}

tn_formula_builder tn_formulas_begin(tn_context *c, const tn_request *request) {
    const tn_kernel *kernel = request->kernel;
    tn_formula_builder b = {c, request, .symbol_cells = TN_NEW(c, int, kernel->symbols.count)};
    TN_EACH (size, kernel->sizes)
        if (!tn_define_find(request->defines, request->define_count, size->name))
            b.symbol_cells[size->id] = 1 + push(&b, (tn_cell){TN_OP_SYMBOL, .type = TN_I64});
    b.formulas.size_count = b.formulas.cells.count;
    for (int i = 0; i < request->define_count; i++)
        TN_EACH (size, kernel->sizes)
            if (tn_define_find(&request->defines[i], 1, size->name))
                b.symbol_cells[size->id] = 1 + tn_formula_constant(&b, request->defines[i].value);
    return b;
}

static tn_cell cell_of_term(tn_formula_builder *b, const tn_term *term) {
    tn_cell cell = {TN_OP_CONSTANT, .type = term->type};
    if (term->op == TN_OP_HAS) {
        cell.constant = tn_target_has(b->request->target, term->feature);
    } else if (term->op == TN_OP_CONSTANT) {
        cell.constant = tn_type_is_float(term->type)
                            ? (int64_t)tn_word_from_real(term->type, term->constant.real)
                            : term->constant.integer;
    } else {
        cell.op = term->op;
        TN_ASSERT(b->c, term->operands.count && term->operands.count == arity_of(&cell));
        TN_EACH (operand, term->operands)
            cell.operands[operand_at] = tn_formula_term(b, operand);
    }
    return cell;
}

int tn_formula_term(tn_formula_builder *b, const tn_term *term) {
    if (term->op == TN_OP_SYMBOL) {
        TN_ASSERT(b->c, b->symbol_cells[term->symbol->id]);
        return b->symbol_cells[term->symbol->id] - 1;
    }
    bool is_new;
    known_term *known = tn_intern(b->c, &b->terms, &(known_term){.term = term},
                                  offsetof(known_term, cell), sizeof *known, &is_new);
    if (is_new)
        known->cell = push(b, cell_of_term(b, term));
    return known->cell;
}

void tn_formula_mark(const tn_formulas *formulas, int cell, bool *flags) {
    if (flags[cell])
        return;
    flags[cell] = true;
    const tn_cell *marked = &formulas->cells.items[cell];
    for (int i = 0; i < arity_of(marked); i++)
        tn_formula_mark(formulas, marked->operands[i], flags);
}

static inline int64_t value_of(const tn_formulas *formulas, const tn_cell *cell,
                               const int64_t *values) {
    const int *at = cell->operands;
    return cell->op == TN_OP_CONSTANT
               ? cell->constant
               : compute(formulas, cell, values[at[0]], values[at[1]], values[at[2]]);
}

void tn_formulas_evaluate(const tn_formulas *formulas, int64_t *values) {
    for (int i = formulas->size_count; i < formulas->cells.count; i++)
        values[i] = value_of(formulas, &formulas->cells.items[i], values);
}

/* Finds the one unknown operand of a known cell, if nothing else could give that result. */
static bool invert(const tn_cell *cell, int64_t result, int64_t *values, bool *is_known) {
    int left = cell->operands[0], right = cell->operands[1];
    if (cell->type != TN_I64 || (is_known[left] == is_known[right] && cell->op != TN_OP_NEG))
        return false;
    int unknown = is_known[left] ? right : left;
    int64_t other = values[is_known[left] ? left : right];
    tn_word r = (tn_word)result, o = (tn_word)other;
    switch (cell->op) {
    case TN_OP_NEG: values[unknown] = (int64_t)-r; break;
    case TN_OP_ADD: values[unknown] = (int64_t)(r - o); break;
    case TN_OP_SUB: values[unknown] = (int64_t)(unknown == left ? r + o : o - r); break;
    case TN_OP_MUL:
        if (!other)
            return false;
        /* An inexact quotient shows up as a mismatch when the caller evaluates. */
        values[unknown] = other == -1 ? (int64_t)-r : result / other;
        break;
    default: return false;
    }
    is_known[unknown] = true;
    return true;
}

void tn_formulas_solve(const tn_formulas *formulas, int64_t *values, bool *is_known) {
    const tn_cell *cells = formulas->cells.items;
    for (bool has_learnt = true; has_learnt;) {
        for (int i = formulas->size_count; i < formulas->cells.count; i++) {
            const int *at = cells[i].operands;
            if (cells[i].op == TN_OP_CONSTANT ||
                (is_known[at[0]] && is_known[at[1]] && is_known[at[2]])) {
                values[i] = value_of(formulas, &cells[i], values);
                is_known[i] = true;
            }
        }
        has_learnt = false;
        for (int i = formulas->cells.count - 1; i >= formulas->size_count; i--) {
            const int *at = cells[i].operands;
            if (is_known[i] && cells[i].op != TN_OP_CONSTANT &&
                !(is_known[at[0]] && is_known[at[1]]))
                has_learnt |= invert(&cells[i], values[i], values, is_known);
        }
    }
}
