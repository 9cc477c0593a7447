#include "ir/size_terms.h"

static tn_term *new_term(tn_context *c, tn_op op) {
    bool is_test = tn_operators[op].gives_test;
    return TN_MAKE(c, tn_term, .op = op, .type = is_test ? TN_BOOL : TN_I64, .id = -1);
}

const tn_term *tn_size_term(tn_context *c, tn_op op, const tn_term *a, const tn_term *b) {
    if (!a || (!b && op != TN_OP_NOT))
        return a ? a : b;
    tn_term *term = new_term(c, op);
    TN_PUSH(c, term->operands, a);
    if (b)
        TN_PUSH(c, term->operands, b);
    return term;
}

const tn_term *tn_size_constant(tn_context *c, int64_t value) {
    tn_term *term = new_term(c, TN_OP_CONSTANT);
    term->constant.integer = value;
    return term;
}

const tn_term *tn_symbol_term(tn_context *c, const tn_symbol *symbol) {
    tn_term *name = new_term(c, TN_OP_SYMBOL);
    name->symbol = symbol;
    return name;
}

const tn_term *tn_size_test(tn_context *c, const tn_symbol *size, tn_op op, int64_t value) {
    return tn_size_term(c, op, tn_symbol_term(c, size), tn_size_constant(c, value));
}
