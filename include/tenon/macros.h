/* What the DSL's macros are made of: handles, and how arguments become lists of expressions. */
#ifndef TENON_MACROS_H
#define TENON_MACROS_H

#include <tenon/base.h>

#ifdef __cplusplus
#include <initializer_list>
#include <type_traits>
#endif

/* After an error, GCC lists every macro that the faulty token went through, which in a nested
 * expression takes hundreds of lines. It leaves out those of system headers. */
#pragma GCC system_header

/* Handles are passed by value, and last as long as their kernel. Their fields are private. */
typedef struct tn_tensor {
    tn_kernel *kernel;
    const struct tn_term *term;
} tn_tensor;

typedef struct tn_expr {
    tn_kernel *kernel;
    const struct tn_term *term;
    /* An expression of numbers alone has no kernel yet, and travels here in postfix order. */
    uint8_t codes[32];
    uint64_t numbers[12];
} tn_expr;

/* An axis, or a loop that a schedule made. */
typedef tn_expr tn_axis;

typedef struct tn_exprs {
    const tn_expr *items;
    int count;
} tn_exprs;

TN_API tn_expr tn_dsl_signed(int64_t value);
TN_API tn_expr tn_dsl_unsigned(uint64_t value);
TN_API tn_expr tn_dsl_real(double value);
TN_API tn_expr tn_dsl_tensor(tn_tensor tensor);
TN_API tn_expr tn_dsl_same(tn_expr value);
TN_API tn_exprs tn_dsl_list(const tn_expr *items, int count);
TN_API tn_place tn_dsl_place(const char *file, int line);

#define TN_HERE tn_dsl_place(__FILE__, __LINE__)

#define TN_DSL_NOT_A_VALUE "expected a number or a handle, not a string or a pointer"

/* TN_EXPR(x) makes an expression of a number or a handle. It names x only once, so that the size of
 * nested calls stays linear. */
#ifdef __cplusplus
inline tn_expr tn_dsl_convert(tn_expr value) {
    return value;
}
inline tn_expr tn_dsl_convert(tn_tensor tensor) {
    return tn_dsl_tensor(tensor);
}
template <typename Number> tn_expr tn_dsl_convert(Number value) {
    return std::is_floating_point<Number>::value ? tn_dsl_real(static_cast<double>(value))
           : std::is_unsigned<Number>::value     ? tn_dsl_unsigned(static_cast<uint64_t>(value))
                                                 : tn_dsl_signed(static_cast<int64_t>(value));
}
template <typename Pointee> tn_expr tn_dsl_convert(Pointee *) {
    static_assert(!sizeof(Pointee *), TN_DSL_NOT_A_VALUE);
    return tn_expr();
}
#define TN_EXPR(x) tn_dsl_convert(x)
#define TN_DSL_TYPE(type) (type)
#define TN_DSL_ARRAY(...) (std::initializer_list<tn_expr>{tn_expr(), __VA_ARGS__}.begin())
#define TN_AXES(...)                                                                               \
    tn_dsl_list(TN_DSL_ARRAY(__VA_ARGS__) + 1,                                                     \
                static_cast<int>(std::initializer_list<tn_expr>{__VA_ARGS__}.size()))
#else
#ifdef __clang__
#define TN_DSL_DECLARE(...)                                                                        \
    _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wshadow\"")              \
        __VA_ARGS__ _Pragma("clang diagnostic pop")
#else
#define TN_DSL_DECLARE(...) __VA_ARGS__
#endif
#define TN_DSL_IS_POINTER(x) (__builtin_classify_type(x) == __builtin_classify_type(""))
/* Neither is defined. They keep one mistake from causing more errors: the first stands in for the
 * variable below when x is faulty, and the second takes the string that the assertion refused. */
extern const tn_expr tn_dsl_value;
tn_expr tn_dsl_string(const char *);
#define TN_EXPR(x)                                                                                 \
    (__extension__({                                                                               \
        TN_DSL_DECLARE(__auto_type tn_dsl_value =)(x);                                             \
        _Static_assert(!TN_DSL_IS_POINTER(tn_dsl_value), TN_DSL_NOT_A_VALUE);                      \
        _Generic(tn_dsl_value,                                                                     \
            tn_expr: tn_dsl_same,                                                                  \
            tn_tensor: tn_dsl_tensor,                                                              \
            float: tn_dsl_real,                                                                    \
            double: tn_dsl_real,                                                                   \
            long double: tn_dsl_real,                                                              \
            unsigned long: tn_dsl_unsigned,                                                        \
            unsigned long long: tn_dsl_unsigned,                                                   \
            char *: tn_dsl_string,                                                                 \
            const char *: tn_dsl_string,                                                           \
            default: tn_dsl_signed)(tn_dsl_value);                                                 \
    }))
/* Only a constant times zero is a null pointer constant, and so takes the other side's type. */
#define TN_DSL_IS_CONSTANT(x)                                                                      \
    _Generic(1 ? (void *)((intptr_t)(x) * 0) : (int *)1, int *: 1, default: 0)
/* Refuses a number, as in tn_input(k, "A", 4, 4). In C, TN_F32 is an int just as 4 is, so the test
 * is made in a block where the names of the types are variables of type tn_type. */
#define TN_DSL_TYPE(type)                                                                          \
    (__extension__({                                                                               \
         TN_DSL_DECLARE(__attribute__((unused)) tn_type TN_NO_TYPE, TN_F16, TN_BF16, TN_F32,       \
                        TN_F64, TN_I8, TN_I16, TN_I32, TN_I64, TN_U8, TN_U16, TN_U32, TN_U64,      \
                        TN_BOOL;)                                                                  \
         _Static_assert(_Generic((type), tn_type: 1, default: !TN_DSL_IS_CONSTANT(type)),          \
                        "expected a type, such as TN_F32");                                        \
     }),                                                                                           \
     (type))
#define TN_DSL_ARRAY(...) ((const tn_expr[]){{0}, __VA_ARGS__})
/* A list of axes, which may be empty. */
#define TN_AXES(...)                                                                               \
    tn_dsl_list(TN_DSL_ARRAY(__VA_ARGS__) + 1,                                                     \
                (int)(sizeof TN_DSL_ARRAY(__VA_ARGS__) / sizeof(tn_expr)) - 1)
#endif

/* A list of 1 to 24 numbers or handles. */
#define TN_EXPRS(...) TN_DSL_REST(~, __VA_ARGS__)

/* The first argument; and a list of the others, of which there may be none. */
#define TN_DSL_FIRST(...) TN_DSL_FIRST_OF(__VA_ARGS__, ~)
#define TN_DSL_FIRST_OF(first, ...) first
#define TN_DSL_REST(...) TN_DSL_REST_OF(TN_DSL_COUNT(__VA_ARGS__), __VA_ARGS__, ~)
#define TN_DSL_REST_OF(n, ...) TN_DSL_REST_OF_N(n, __VA_ARGS__)
#define TN_DSL_REST_OF_N(n, first, ...) tn_dsl_list(TN_DSL_ARRAY(TN_DSL_##n(__VA_ARGS__)) + 1, n)
#define TN_DSL_COUNT(...)                                                                          \
    TN_DSL_PICK(__VA_ARGS__, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7,  \
                6, 5, 4, 3, 2, 1, 0, ~)
#define TN_DSL_PICK(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y,     \
                    count, ...)                                                                    \
    count
#define TN_DSL_0(...)
#define TN_DSL_1(x, ...) TN_EXPR(x), TN_DSL_0(__VA_ARGS__)
#define TN_DSL_2(x, ...) TN_EXPR(x), TN_DSL_1(__VA_ARGS__)
#define TN_DSL_3(x, ...) TN_EXPR(x), TN_DSL_2(__VA_ARGS__)
#define TN_DSL_4(x, ...) TN_EXPR(x), TN_DSL_3(__VA_ARGS__)
#define TN_DSL_5(x, ...) TN_EXPR(x), TN_DSL_4(__VA_ARGS__)
#define TN_DSL_6(x, ...) TN_EXPR(x), TN_DSL_5(__VA_ARGS__)
#define TN_DSL_7(x, ...) TN_EXPR(x), TN_DSL_6(__VA_ARGS__)
#define TN_DSL_8(x, ...) TN_EXPR(x), TN_DSL_7(__VA_ARGS__)
#define TN_DSL_9(x, ...) TN_EXPR(x), TN_DSL_8(__VA_ARGS__)
#define TN_DSL_10(x, ...) TN_EXPR(x), TN_DSL_9(__VA_ARGS__)
#define TN_DSL_11(x, ...) TN_EXPR(x), TN_DSL_10(__VA_ARGS__)
#define TN_DSL_12(x, ...) TN_EXPR(x), TN_DSL_11(__VA_ARGS__)
#define TN_DSL_13(x, ...) TN_EXPR(x), TN_DSL_12(__VA_ARGS__)
#define TN_DSL_14(x, ...) TN_EXPR(x), TN_DSL_13(__VA_ARGS__)
#define TN_DSL_15(x, ...) TN_EXPR(x), TN_DSL_14(__VA_ARGS__)
#define TN_DSL_16(x, ...) TN_EXPR(x), TN_DSL_15(__VA_ARGS__)
#define TN_DSL_17(x, ...) TN_EXPR(x), TN_DSL_16(__VA_ARGS__)
#define TN_DSL_18(x, ...) TN_EXPR(x), TN_DSL_17(__VA_ARGS__)
#define TN_DSL_19(x, ...) TN_EXPR(x), TN_DSL_18(__VA_ARGS__)
#define TN_DSL_20(x, ...) TN_EXPR(x), TN_DSL_19(__VA_ARGS__)
#define TN_DSL_21(x, ...) TN_EXPR(x), TN_DSL_20(__VA_ARGS__)
#define TN_DSL_22(x, ...) TN_EXPR(x), TN_DSL_21(__VA_ARGS__)
#define TN_DSL_23(x, ...) TN_EXPR(x), TN_DSL_22(__VA_ARGS__)
#define TN_DSL_24(x, ...) TN_EXPR(x), TN_DSL_23(__VA_ARGS__)

#endif
