#include "driver/formula.h"

#include "ir/interpreter/arithmetic.h"

/* Arithmetic wraps, since the kernel itself refuses sizes that overflow. Sizes are i64, and a test
 * is 0 or 1, so a cast changes nothing. The commonest operators save a call. Only a select has a
 * `middle` operand, and a unary operator's `last` is its `first`. */
static inline int64_t compute(tn_op op, int64_t first, int64_t middle, int64_t last) {
    tn_word a = (tn_word)first, b = (tn_word)last;
    switch (op) {
    case TN_OP_ADD: return (int64_t)(a + b);
    case TN_OP_SUB: return (int64_t)(a - b);
    case TN_OP_MUL: return (int64_t)(a * b);
    case TN_OP_CAST: return first;
    case TN_OP_SELECT: return first ? middle : last;
    default: return (int64_t)tn_word_apply(op, TN_I64, a, b);
    }
}

static inline int64_t value_of(const tn_term *term, const int64_t *values) {
    if (term->op == TN_OP_CONSTANT)
        return term->constant.integer;
    const tn_term *const *x = term->operands.items;
    int last = term->operands.count - 1;
    return compute(term->op, values[x[0]->id], last == 2 ? values[x[1]->id] : 0,
                   values[x[last]->id]);
}

static tn_term *append(tn_formula_builder *b, tn_op op, int64_t constant) {
    tn_term *term =
        TN_MAKE(b->c, tn_term, op, .id = b->formulas.terms.count, .constant.integer = constant);
    TN_PUSH(b->c, b->formulas.terms, term);
    return term;
}

static const tn_term *apply(tn_formula_builder *b, tn_op op, const tn_term **x, int count) {
    bool is_constant = true;
    for (int i = 0; i < count; i++)
        is_constant &= x[i]->op == TN_OP_CONSTANT;
    if (is_constant)
        return append(b, TN_OP_CONSTANT,
                      compute(op, x[0]->constant.integer, x[count / 2]->constant.integer,
                              x[count - 1]->constant.integer));
    tn_term *term = append(b, op, 0);
    for (int i = 0; i < count; i++)
        TN_PUSH(b->c, term->operands, x[i]);
    return term;
}

tn_formula_builder tn_formulas_begin(tn_context *c, const tn_request *request) {
    tn_formula_builder b = {c, .request = request};
    TN_EACH (size, request->kernel->sizes)
        if (!tn_fixed_size(request, size->name))
            *tn_map_slot(c, &b.copies, size, NULL) = append(&b, TN_OP_SYMBOL, 0);
    b.formulas.size_count = b.formulas.terms.count;
    return b;
}

static const tn_term *copy(tn_formula_builder *b, const tn_term *term) {
    const tn_request *r = b->request;
    if (term->op == TN_OP_SYMBOL)
        return append(b, TN_OP_CONSTANT, tn_fixed_size(r, term->symbol->name)->value);
    if (term->op == TN_OP_HAS)
        return append(b, TN_OP_CONSTANT, tn_target_has(r->target, term->feature));
    if (term->op == TN_OP_CONSTANT)
        return append(b, TN_OP_CONSTANT, term->constant.integer);
    const tn_term *operands[3];
    TN_ASSERT(b->c, term->operands.count > 0 && term->operands.count <= TN_COUNT(operands));
    TN_EACH (operand, term->operands)
        operands[operand_at] = tn_formula_of(b, operand);
    return apply(b, term->op, operands, term->operands.count);
}

const tn_term *tn_formula_of(tn_formula_builder *b, const tn_term *term) {
    const void *key = term->op == TN_OP_SYMBOL ? (const void *)term->symbol : term;
    const void **known = tn_map_slot(b->c, &b->copies, key, NULL);
    if (!*known)
        *known = copy(b, term);
    return *known;
}

const tn_term *tn_formula_of_blocks(tn_formula_builder *b, const tn_term *term, int64_t divisor) {
    const tn_term *x[2] = {tn_formula_of(b, term)};
    x[1] = append(b, TN_OP_CONSTANT, divisor - 1);
    x[0] = apply(b, TN_OP_ADD, x, 2);
    x[1] = append(b, TN_OP_CONSTANT, divisor);
    return apply(b, TN_OP_DIV, x, 2);
}

void tn_formula_mark(const tn_term *term, bool *flags) {
    if (flags[term->id])
        return;
    flags[term->id] = true;
    TN_EACH (operand, term->operands)
        tn_formula_mark(operand, flags);
}

void tn_formulas_evaluate(const tn_formulas *formulas, int64_t *values) {
    for (int i = formulas->size_count, count = formulas->terms.count; i < count; i++)
        values[i] = value_of(formulas->terms.items[i], values);
}

static inline int count_unknown_operands(const tn_term *term, const bool *is_known) {
    const tn_term *const *x = term->operands.items;
    int count = term->operands.count;
    return (count > 0 && !is_known[x[0]->id]) + (count > 1 && !is_known[x[1]->id]) +
           (count > 2 && !is_known[x[2]->id]);
}

/* Finds the one unknown operand of a known term, if nothing else could give that result. */
static bool invert(const tn_term *term, int64_t *values, bool *is_known) {
    int left = term->operands.items[0]->id;
    int right = term->operands.items[term->operands.count - 1]->id;
    int unknown = is_known[left] ? right : left;
    int64_t result = values[term->id], other = values[is_known[left] ? left : right];
    tn_word r = (tn_word)result, o = (tn_word)other;
    switch (term->op) {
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
    const tn_term *const *terms = formulas->terms.items;
    for (bool has_learnt = true; has_learnt;) {
        for (int i = formulas->size_count; i < formulas->terms.count; i++)
            if (!count_unknown_operands(terms[i], is_known)) {
                values[i] = value_of(terms[i], values);
                is_known[i] = true;
            }
        has_learnt = false;
        for (int i = formulas->terms.count - 1; i >= formulas->size_count; i--)
            if (is_known[i] && count_unknown_operands(terms[i], is_known) == 1)
                has_learnt |= invert(terms[i], values, is_known);
    }
}
