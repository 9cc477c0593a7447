/* Defining kernels in C.
 *
 * Numbers stand wherever an expression may. The first error sticks to the kernel, with the caller's
 * file and line, and later calls do nothing. Each macro calls a tn_dsl_ function, which programs
 * that build lists at run time may call themselves; a place's file name must outlive the kernel. */
#ifndef TENON_DSL_H
#define TENON_DSL_H

#include <tenon/compile.h>
#include <tenon/macros.h>

#pragma GCC system_header /* for short errors: see macros.h */

/* Kernels. Null means no memory, and every call accepts it. */
#define tn_kernel_new(name) tn_dsl_kernel(TN_HERE, name)
TN_API void tn_kernel_free(tn_kernel *kernel);
/* The first error, or null. The kernel owns the text. */
TN_API const char *tn_error(const tn_kernel *kernel);
/* Allows instructions that flush subnormals. */
#define tn_relaxed(kernel) tn_dsl_relaxed(TN_HERE, kernel)

/* A size name, fixed by a tn_define or else passed at run time. Those are passed last, in the order
 * in which they first appear in the parameters, which need not be the order of these calls. */
#define tn_size(kernel, name) tn_dsl_size(TN_HERE, kernel, name)
/* An input passed by value. */
#define tn_scalar(kernel, name, type) tn_dsl_scalar(TN_HERE, kernel, name, TN_DSL_TYPE(type))
/* tn_input(kernel, name, type, extents...) */
#define tn_input(kernel, name, ...)                                                                \
    tn_dsl_input(TN_HERE, kernel, name, TN_DSL_TYPE(TN_DSL_FIRST(__VA_ARGS__)),                    \
                 TN_DSL_REST(__VA_ARGS__))
#define tn_extent(tensor, dimension) tn_dsl_extent(TN_HERE, tensor, dimension)

/* Properties of a parameter. Each returns the tensor. */
#define tn_strides(tensor, ...) tn_dsl_strides(TN_HERE, tensor, TN_EXPRS(__VA_ARGS__))
#define tn_stored_as(tensor, from, to) tn_dsl_stored_as(TN_HERE, tensor, from, to)
#define tn_align(tensor, bytes) tn_dsl_align(TN_HERE, tensor, bytes)
#define tn_const(tensor) tn_dsl_const(TN_HERE, tensor)

/* tn_table(kernel, name, type, values, extents...) copies elements of that type, in row-major
 * order. The extents are numbers. */
#define tn_table(kernel, name, type, ...)                                                          \
    tn_dsl_table(TN_HERE, kernel, name, TN_DSL_TYPE(type), TN_DSL_FIRST(__VA_ARGS__),              \
                 TN_DSL_REST(__VA_ARGS__))

/* Axes: `name in extent`, `name in start..end`, and one of a temporary with no extents. */
#define tn_axis_new(kernel, name, extent) tn_dsl_axis(TN_HERE, kernel, name, TN_EXPR(extent))
#define tn_axis_range(kernel, name, start, end)                                                    \
    tn_dsl_axis_range(TN_HERE, kernel, name, TN_EXPR(start), TN_EXPR(end))
#define tn_axis_unbounded(kernel, name) tn_dsl_axis_unbounded(TN_HERE, kernel, name)

/* Stages: an output, or a temporary. `axes` is TN_AXES(i, j, ...), and gives the shape. */
#define tn_output(kernel, name, axes, value)                                                       \
    tn_dsl_output(TN_HERE, kernel, name, axes, TN_EXPR(value))
#define tn_temporary(kernel, name, axes, value)                                                    \
    tn_dsl_temporary(TN_HERE, kernel, name, axes, TN_EXPR(value))

/* tn_declare_output(kernel, name, type, extents...) leaves the definition to tn_assign (=) or
 * tn_accumulate (+=). Those also store to a tensor again, or to a part of it: `indices` is
 * TN_AXES(i, j), or TN_EXPRS(0, j) where one is a number. */
#define tn_declare_output(kernel, name, ...)                                                       \
    tn_dsl_declare_output(TN_HERE, kernel, name, TN_DSL_TYPE(TN_DSL_FIRST(__VA_ARGS__)),           \
                          TN_DSL_REST(__VA_ARGS__))
#define tn_assign(tensor, indices, value) tn_dsl_assign(TN_HERE, tensor, indices, TN_EXPR(value))
#define tn_accumulate(tensor, indices, value)                                                      \
    tn_dsl_accumulate(TN_HERE, tensor, indices, TN_EXPR(value))

/* The statements between these run once for each value of the axis, in order. */
#define tn_for(axis) tn_dsl_for(TN_HERE, axis)
#define tn_end_for(kernel) tn_dsl_end_for(TN_HERE, kernel)

/* tn_invoke(callee, TN_EXPRS(results...), arguments...) copies in the statements of another kernel,
 * which may be freed afterwards. A result is a tensor to store to, or a tn_new_result, which
 * becomes a temporary. An argument is a tensor, a value, or a tn_named_size. */
#define tn_invoke(callee, ...)                                                                     \
    tn_dsl_invoke(TN_HERE, callee, TN_DSL_FIRST(__VA_ARGS__), TN_DSL_REST(__VA_ARGS__))
#define tn_new_result(kernel, name) tn_dsl_new_result(TN_HERE, kernel, name)
#define tn_named_size(kernel, name, value) tn_dsl_named_size(TN_HERE, kernel, name, TN_EXPR(value))

/* tn_at(tensor, indices...) reads an element; tn_pad(tn_at(...), fill) gives `fill` outside. */
#define tn_at(...) tn_dsl_at(TN_HERE, TN_DSL_FIRST(__VA_ARGS__), TN_DSL_REST(__VA_ARGS__))
#define tn_pad(read, fill) tn_apply("pad", read, fill)
#define tn_cast(type, x) tn_dsl_cast(TN_HERE, TN_DSL_TYPE(type), TN_EXPR(x))
#define tn_saturate(type, x) tn_dsl_saturate(TN_HERE, TN_DSL_TYPE(type), TN_EXPR(x))
#define tn_as(type, x) tn_dsl_bitcast(TN_HERE, TN_DSL_TYPE(type), TN_EXPR(x))
/* A number as the text form spells it, such as "0.1", rounded once to the type that it takes. */
#define tn_literal(kernel, text) tn_dsl_literal(TN_HERE, kernel, text)

/* An operator or function, as the text form spells it. */
#define tn_apply(name, ...) tn_dsl_apply(TN_HERE, name, TN_EXPRS(__VA_ARGS__))
#define tn_add(a, b) tn_apply("+", a, b)
#define tn_sub(a, b) tn_apply("-", a, b)
#define tn_mul(a, b) tn_apply("*", a, b)
#define tn_div(a, b) tn_apply("/", a, b)
#define tn_mod(a, b) tn_apply("%", a, b)
#define tn_shl(a, b) tn_apply("<<", a, b)
#define tn_shr(a, b) tn_apply(">>", a, b)
#define tn_bit_and(a, b) tn_apply("&", a, b)
#define tn_bit_or(a, b) tn_apply("|", a, b)
#define tn_bit_xor(a, b) tn_apply("^", a, b)
#define tn_eq(a, b) tn_apply("==", a, b)
#define tn_ne(a, b) tn_apply("!=", a, b)
#define tn_lt(a, b) tn_apply("<", a, b)
#define tn_le(a, b) tn_apply("<=", a, b)
#define tn_gt(a, b) tn_apply(">", a, b)
#define tn_ge(a, b) tn_apply(">=", a, b)
#define tn_and(a, b) tn_apply("and", a, b)
#define tn_or(a, b) tn_apply("or", a, b)
#define tn_min(a, b) tn_apply("min", a, b)
#define tn_max(a, b) tn_apply("max", a, b)
#define tn_pow(a, b) tn_apply("pow", a, b)
#define tn_atan2(a, b) tn_apply("atan2", a, b)
#define tn_copysign(a, b) tn_apply("copysign", a, b)
#define tn_neg(x) tn_apply("-", x)
#define tn_not(x) tn_apply("not", x)
#define tn_abs(x) tn_apply("abs", x)
#define tn_sqrt(x) tn_apply("sqrt", x)
#define tn_rsqrt(x) tn_apply("rsqrt", x)
#define tn_floor(x) tn_apply("floor", x)
#define tn_ceil(x) tn_apply("ceil", x)
#define tn_round(x) tn_apply("round", x)
#define tn_exp(x) tn_apply("exp", x)
#define tn_log(x) tn_apply("log", x)
#define tn_tanh(x) tn_apply("tanh", x)
#define tn_erf(x) tn_apply("erf", x)
#define tn_sin(x) tn_apply("sin", x)
#define tn_cos(x) tn_apply("cos", x)
#define tn_tan(x) tn_apply("tan", x)
#define tn_asin(x) tn_apply("asin", x)
#define tn_acos(x) tn_apply("acos", x)
#define tn_atan(x) tn_apply("atan", x)
#define tn_sinh(x) tn_apply("sinh", x)
#define tn_cosh(x) tn_apply("cosh", x)
#define tn_erfc(x) tn_apply("erfc", x)
#define tn_exp2(x) tn_apply("exp2", x)
#define tn_expm1(x) tn_apply("expm1", x)
#define tn_log2(x) tn_apply("log2", x)
#define tn_log10(x) tn_apply("log10", x)
#define tn_log1p(x) tn_apply("log1p", x)
#define tn_cbrt(x) tn_apply("cbrt", x)
#define tn_trunc(x) tn_apply("trunc", x)
#define tn_isnan(x) tn_apply("isnan", x)
#define tn_popcount(x) tn_apply("popcount", x)
#define tn_leading_zeros(x) tn_apply("leading_zeros", x)
#define tn_select(test, a, b) tn_apply("select", test, a, b)
#define tn_reflect(i, n) tn_apply("reflect", i, n)
#define tn_clamp(x, low, high) tn_apply("clamp", x, low, high)

/* Reductions of `x` over the axes that follow it. */
#define tn_reduce(name, x, ...) tn_dsl_reduce(TN_HERE, name, TN_EXPR(x), TN_EXPRS(__VA_ARGS__))
#define tn_sum(x, ...) tn_reduce("sum", x, __VA_ARGS__)
#define tn_prod(x, ...) tn_reduce("prod", x, __VA_ARGS__)
#define tn_max_over(x, ...) tn_reduce("max", x, __VA_ARGS__)
#define tn_min_over(x, ...) tn_reduce("min", x, __VA_ARGS__)
#define tn_argmax(x, axis) tn_reduce("argmax", x, axis)
#define tn_argmin(x, axis) tn_reduce("argmin", x, axis)

/* An intrinsic is defined and freed like a kernel; a kernel that uses it keeps it alive. */
#define tn_intrinsic_new(name) tn_dsl_intrinsic(TN_HERE, name)
#define tn_order(intrinsic, ...) tn_dsl_order(TN_HERE, intrinsic, TN_EXPRS(__VA_ARGS__))
/* tn_extern(tile, my_tile) gives both the symbol and its address; tn_extern_symbol only
 * names it. */
#define tn_extern(intrinsic, function)                                                             \
    tn_dsl_extern(TN_HERE, intrinsic, #function, (tn_function_pointer)(function))
#define tn_extern_symbol(intrinsic, symbol) tn_dsl_extern(TN_HERE, intrinsic, symbol, NULL)
/* One instruction, whose operands are the intrinsic's tensors, and integers. */
#define tn_llvm(intrinsic, name, ...) tn_dsl_llvm(TN_HERE, intrinsic, name, TN_EXPRS(__VA_ARGS__))
#define tn_requires(intrinsic, feature) tn_dsl_requires(TN_HERE, intrinsic, feature)

typedef enum tn_parameter_role {
    TN_PARAMETER_INPUT,
    TN_PARAMETER_SCALAR,
    TN_PARAMETER_OUTPUT
} tn_parameter_role;

typedef struct tn_parameter_info {
    const char *name;
    tn_parameter_role role;
    tn_type type;
    bool is_const;
    int rank;
    const int64_t *shape;       /* as declared; -1 where an extent depends on a size name */
    const char *const *extents; /* the same as text, such as "64" or "M + 1" */
} tn_parameter_info;

/* The signature of a complete kernel, in the order of the compiled function's arguments. On an
 * error the counts are 0; an index out of range gives null. The kernel owns the results. */
TN_API const char *tn_kernel_name(const tn_kernel *kernel);
TN_API int tn_parameter_count(tn_kernel *kernel);
TN_API const tn_parameter_info *tn_parameter_at(tn_kernel *kernel, int index);
TN_API int tn_size_count(tn_kernel *kernel);
TN_API const char *tn_size_name(tn_kernel *kernel, int index);

TN_API tn_kernel *tn_dsl_kernel(tn_place where, const char *name);
TN_API void tn_dsl_relaxed(tn_place where, tn_kernel *kernel);
TN_API tn_expr tn_dsl_size(tn_place where, tn_kernel *kernel, const char *name);
TN_API tn_expr tn_dsl_scalar(tn_place where, tn_kernel *kernel, const char *name, tn_type type);
TN_API tn_tensor tn_dsl_input(tn_place where, tn_kernel *kernel, const char *name, tn_type type,
                              tn_exprs extents);
TN_API tn_tensor tn_dsl_declare_output(tn_place where, tn_kernel *kernel, const char *name,
                                       tn_type type, tn_exprs extents);
TN_API tn_expr tn_dsl_extent(tn_place where, tn_tensor tensor, int dimension);
TN_API tn_tensor tn_dsl_strides(tn_place where, tn_tensor tensor, tn_exprs strides);
TN_API tn_tensor tn_dsl_stored_as(tn_place where, tn_tensor tensor, const char *from,
                                  const char *to);
TN_API tn_tensor tn_dsl_align(tn_place where, tn_tensor tensor, int64_t bytes);
TN_API tn_tensor tn_dsl_const(tn_place where, tn_tensor tensor);

TN_API tn_axis tn_dsl_axis(tn_place where, tn_kernel *kernel, const char *name, tn_expr extent);
TN_API tn_axis tn_dsl_axis_range(tn_place where, tn_kernel *kernel, const char *name, tn_expr start,
                                 tn_expr end);
TN_API tn_axis tn_dsl_axis_unbounded(tn_place where, tn_kernel *kernel, const char *name);
TN_API tn_tensor tn_dsl_table(tn_place where, tn_kernel *kernel, const char *name, tn_type type,
                              const void *values, tn_exprs extents);
TN_API tn_tensor tn_dsl_output(tn_place where, tn_kernel *kernel, const char *name, tn_exprs axes,
                               tn_expr value);
TN_API tn_tensor tn_dsl_temporary(tn_place where, tn_kernel *kernel, const char *name,
                                  tn_exprs axes, tn_expr value);
TN_API tn_tensor tn_dsl_assign(tn_place where, tn_tensor tensor, tn_exprs indices, tn_expr value);
TN_API tn_tensor tn_dsl_accumulate(tn_place where, tn_tensor tensor, tn_exprs indices,
                                   tn_expr value);
TN_API void tn_dsl_for(tn_place where, tn_axis axis);
TN_API void tn_dsl_end_for(tn_place where, tn_kernel *kernel);
TN_API void tn_dsl_invoke(tn_place where, tn_kernel *callee, tn_exprs results, tn_exprs arguments);
TN_API tn_tensor tn_dsl_new_result(tn_place where, tn_kernel *kernel, const char *name);
TN_API tn_expr tn_dsl_named_size(tn_place where, tn_kernel *kernel, const char *name,
                                 tn_expr value);

TN_API tn_expr tn_dsl_at(tn_place where, tn_tensor tensor, tn_exprs indices);
TN_API tn_expr tn_dsl_cast(tn_place where, tn_type type, tn_expr value);
TN_API tn_expr tn_dsl_saturate(tn_place where, tn_type type, tn_expr value);
TN_API tn_expr tn_dsl_bitcast(tn_place where, tn_type type, tn_expr value);
TN_API tn_expr tn_dsl_literal(tn_place where, tn_kernel *kernel, const char *text);
TN_API tn_expr tn_dsl_apply(tn_place where, const char *name, tn_exprs operands);
TN_API tn_expr tn_dsl_reduce(tn_place where, const char *name, tn_expr value, tn_exprs axes);

TN_API tn_kernel *tn_dsl_intrinsic(tn_place where, const char *name);
TN_API void tn_dsl_order(tn_place where, tn_kernel *intrinsic, tn_exprs axes);
TN_API void tn_dsl_extern(tn_place where, tn_kernel *intrinsic, const char *symbol,
                          tn_function_pointer address);
TN_API void tn_dsl_llvm(tn_place where, tn_kernel *intrinsic, const char *name, tn_exprs operands);
TN_API void tn_dsl_requires(tn_place where, tn_kernel *intrinsic, const char *feature);

#endif
