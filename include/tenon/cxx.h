/* What C++ adds: operators on expressions, and calls with their arguments in braces. */
#ifndef TENON_CXX_H
#define TENON_CXX_H

#include <tenon/dsl.h>

#ifdef __cplusplus

/* An expression or a number, with the line that uses it. An operator can have no default argument
 * to learn its caller's line from, but the conversion of its operand can. */
struct tn_dsl_operand {
    tn_expr value;
    tn_place where;

    template <typename T, typename = typename std::enable_if<
                              std::is_same<T, tn_expr>::value || std::is_arithmetic<T>::value ||
                              (std::is_enum<T>::value && std::is_convertible<T, int>::value)>::type>
    tn_dsl_operand(T x, const char *file = __builtin_FILE(), int line = __builtin_LINE())
        : value(TN_EXPR(x)), where(tn_dsl_place(file, line)) {}
};

#define TN_DSL_UNARY(symbol, name)                                                                 \
    inline tn_expr operator symbol(tn_dsl_operand x) {                                             \
        return tn_dsl_apply(x.where, name, TN_AXES(x.value));                                      \
    }
#define TN_DSL_BINARY(symbol, name)                                                                \
    inline tn_expr operator symbol(tn_dsl_operand a, tn_dsl_operand b) {                           \
        return tn_dsl_apply(b.where, name, TN_AXES(a.value, b.value));                             \
    }
#define TN_DSL_ARITHMETIC(symbol)                                                                  \
    TN_DSL_BINARY(symbol, #symbol)                                                                 \
    inline tn_expr &operator symbol##=(tn_expr & a, tn_dsl_operand b) {                            \
        return a = a symbol b;                                                                     \
    }

TN_DSL_UNARY(-, "-")
TN_DSL_UNARY(!, "not")
TN_DSL_ARITHMETIC(+)
TN_DSL_ARITHMETIC(-)
TN_DSL_ARITHMETIC(*)
TN_DSL_ARITHMETIC(/)
TN_DSL_ARITHMETIC(%)
TN_DSL_ARITHMETIC(<<)
TN_DSL_ARITHMETIC(>>)
TN_DSL_ARITHMETIC(&)
TN_DSL_ARITHMETIC(|)
TN_DSL_ARITHMETIC(^)
TN_DSL_BINARY(==, "==")
TN_DSL_BINARY(!=, "!=")
TN_DSL_BINARY(<, "<")
TN_DSL_BINARY(<=, "<=")
TN_DSL_BINARY(>, ">")
TN_DSL_BINARY(>=, ">=")
TN_DSL_BINARY(&&, "and")
TN_DSL_BINARY(||, "or")

#undef TN_DSL_UNARY
#undef TN_DSL_BINARY
#undef TN_DSL_ARITHMETIC

/* These take {a, b, c}, and C's (void *[]){a, b, c}, which g++ does not convert to a pointer. */
template <size_t N> int tn_module_call(const tn_module *module, void *(&&arguments)[N]) {
    return tn_module_call(module, &arguments[0]);
}
template <size_t N>
int tn_module_prepare(const tn_module *module, void **state, void *(&&arguments)[N]) {
    return tn_module_prepare(module, state, &arguments[0]);
}
template <size_t N>
int tn_module_run(const tn_module *module, const void *state, void *(&&arguments)[N]) {
    return tn_module_run(module, state, &arguments[0]);
}

#endif

#endif
