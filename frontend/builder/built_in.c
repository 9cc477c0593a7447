/* Operators and built-in functions, by name. Some stand for several terms: clamp(x, lo, hi) is
 * min(max(x, lo), hi). */
#include "frontend/builder/builder.h"

#include <string.h>

tn_op tn_find_operator(const char *name, int arity) {
    tn_op found = TN_OP_NONE;
    for (tn_op op = TN_OP_ADD; name && op < TN_OP_CAST; op++)
        if (!strcmp(name, tn_operators[op].name) && (!found || tn_operators[op].arity == arity))
            found = op;
    return found;
}

static const tn_term *clamp(tn_builder *b, tn_place where, const tn_term *const *x) {
    const tn_term *raised =
        tn_term_named_operation(b, where, TN_OP_MAX, "clamp", TN_TERMS(x[0], x[1]));
    return tn_term_named_operation(b, where, TN_OP_MIN, "clamp", TN_TERMS(raised, x[2]));
}

static const tn_term *pad(tn_builder *b, tn_place where, const tn_term *const *x) {
    return tn_term_pad(b, where, x[0], x[1]);
}

static const tn_term *binary(tn_builder *b, tn_op op, const tn_term *left, const tn_term *right,
                             tn_place where) {
    return tn_term_operation(b, where, op, TN_TERMS(left, right));
}

/* reflect(i, 4) runs 0 1 2 3 2 1 0 1 ..., with the period 2n - 2. The clamp changes no value, but
 * proves the bounds. */
static const tn_term *reflect(tn_builder *b, tn_place where, const tn_term *const *x) {
    for (int i = 0; i < 2; i++)
        if (!tn_type_is_integer(tn_default_type(x[i])))
            TN_BUILDER_FAIL(b, where, "'reflect' takes integers, not %s", tn_describe_type(x[i]));
    const tn_term *index = tn_term_cast(b, where, TN_OP_CAST, TN_I64, x[0]);
    const tn_term *n = tn_term_cast(b, where, TN_OP_CAST, TN_I64, x[1]);
    const tn_term *two = tn_term_number(b, where, "2");
    const tn_term *period = binary(b, TN_OP_SUB, binary(b, TN_OP_MUL, two, n, where), two, where);
    const tn_term *phase = binary(b, TN_OP_MOD, index, period, where);
    const tn_term *folded =
        binary(b, TN_OP_MIN, phase, binary(b, TN_OP_SUB, period, phase, where), where);
    const tn_term *last = binary(b, TN_OP_SUB, n, tn_term_number(b, where, "1"), where);
    return clamp(b, where, TN_TERMS(folded, tn_term_number(b, where, "0"), last).items);
}

/* The built-in functions that are no operators. */
static const struct {
    const char *name;
    int arity;
    const tn_term *(*make)(tn_builder *b, tn_place where, const tn_term *const *operands);
} compounds[] = {{"clamp", 3, clamp}, {"pad", 2, pad}, {"reflect", 2, reflect}};

/* The position among the compounds, or -1. */
static int find_compound(const char *name) {
    for (int i = 0; name && i < TN_COUNT(compounds); i++)
        if (!strcmp(name, compounds[i].name))
            return i;
    return -1;
}

bool tn_is_built_in(const char *name) {
    return tn_find_operator(name, 0) || find_compound(name) >= 0;
}

void tn_check_not_foreign(tn_context *c, tn_place where, const char *name) {
    static const char scan[] =
        "a `for` carries a total: Y[i] = X[i]  for i in 1..N { Y[i] += Y[i - 1] }";
    static const char rank[] =
        "an element's place is the sum of those that go before it; a `for` can store it there";
    static const char noise[] = "pass random numbers in a tensor, or hash the indices";
    static const char compact[] = "give the output room for all, and store the count in another";
    static const char product[] = "write the sum, as in sum(A[i, k] * B[k, j] for k in K)";
    static const struct {
        const char *name, *hint;
    } foreign[] = {
        {"range", "write 'i in n' or 'i in lo..hi'"},
        {"where", "use select(test, a, b)"},
        {"cumsum", scan},
        {"cumprod", scan},
        {"sort", rank},
        {"argsort", rank},
        {"rand", noise},
        {"random", noise},
        {"nonzero", compact},
        {"unique", compact},
        {"dot", product},
        {"matmul", product},
    };
    for (int i = 0; i < TN_COUNT(foreign); i++)
        if (!strcmp(name, foreign[i].name))
            tn_fail(c, where, "unknown function '%s'\n  hint: %s", name, foreign[i].hint);
}

static _Noreturn void refuse_function(tn_context *c, tn_place where, const char *name) {
    tn_check_name(c, where, name, TN_NAME_DOTTED, "a function");
    tn_check_not_foreign(c, where, name);
    tn_names names = {0};
    for (int i = 0; i < TN_COUNT(compounds); i++)
        TN_PUSH(c, names, compounds[i].name);
    for (tn_op op = TN_OP_MIN; op < TN_OP_CAST; op++)
        TN_PUSH(c, names, tn_operators[op].name);
    for (tn_op op = TN_OP_CAST; op <= TN_OP_BITCAST; op++)
        for (tn_type type = op == TN_OP_SATURATE ? TN_I8 : TN_F16; type <= TN_U64; type++)
            TN_PUSH(c, names, tn_format(c, "%s%s", tn_conversion_prefix(op), tn_type_name(type)));
    tn_fail(c, where, "unknown function '%s'%s", name,
            tn_suggest(c, name, names.items, names.count));
}

const tn_term *tn_term_call(tn_builder *b, tn_place where, const char *name, tn_terms operands) {
    tn_op op = tn_find_operator(name, operands.count);
    int compound = find_compound(name);
    if (!op && compound < 0)
        refuse_function(&b->context, where, name);
    int arity = op ? tn_operators[op].arity : compounds[compound].arity;
    tn_check_arity(b, where, name, arity, operands.count);
    return op ? tn_term_operation(b, where, op, operands)
              : compounds[compound].make(b, where, operands.items);
}
