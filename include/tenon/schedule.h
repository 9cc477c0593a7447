/* Scheduling kernels in C. Steps are recorded here, and checked when the kernel is compiled. */
#ifndef TENON_SCHEDULE_H
#define TENON_SCHEDULE_H

#include <tenon/dsl.h>

#pragma GCC system_header /* for short errors: see macros.h */

typedef struct tn_loops {
    tn_axis outer, inner;
} tn_loops;

/* Steps join the kernel's latest schedule. These two start another; the first that holds
 * is used. */
#define tn_when(kernel, test) tn_dsl_when(TN_HERE, kernel, TN_EXPR(test))
#define tn_otherwise(kernel) tn_dsl_otherwise(TN_HERE, kernel)
/* Inside one schedule, these choose among steps for just the stages that they name. */
#define tn_begin_when(kernel, test) tn_dsl_begin_when(TN_HERE, kernel, TN_EXPR(test), false)
#define tn_else_when(kernel, test) tn_dsl_begin_when(TN_HERE, kernel, TN_EXPR(test), true)
#define tn_else(kernel) tn_dsl_else(TN_HERE, kernel)
#define tn_end_when(kernel) tn_dsl_end_when(TN_HERE, kernel)
/* For a test: whether the target has a feature, such as "avx512f". */
#define tn_has(kernel, feature) tn_dsl_has(TN_HERE, kernel, feature)
/* Removes the schedules, and with them any error that is not in the definition. */
#define tn_clear_schedules(kernel) tn_dsl_clear_schedules(TN_HERE, kernel)

/* What has no handle: the stage "Y.sum", a window's loop "d0", or anything in a parsed kernel. */
#define tn_tensor_named(kernel, name) tn_dsl_tensor_named(TN_HERE, kernel, name)
#define tn_loop_named(kernel, name) tn_dsl_loop_named(TN_HERE, kernel, name)

#define tn_split(stage, loop, factor) tn_dsl_split(TN_HERE, stage, loop, factor)
#define tn_fuse(stage, ...) tn_dsl_fuse(TN_HERE, stage, TN_AXES(__VA_ARGS__))
#define tn_reorder(stage, ...) TN_DSL_STEP("reorder", stage, __VA_ARGS__)
#define tn_unroll(stage, loop) TN_DSL_STEP("unroll", stage, loop)
#define tn_vectorize(stage, loop) TN_DSL_STEP("vectorize", stage, loop)
#define tn_parallel(stage, loop) TN_DSL_STEP("parallel", stage, loop)
#define tn_subtotal(stage, loop) TN_DSL_STEP("subtotal", stage, loop)
#define tn_inline(stage) TN_DSL_STEP("inline", stage, )
#define tn_compute_root(stage) TN_DSL_STEP("compute_root", stage, )
#define tn_stream(stage) TN_DSL_STEP("stream", stage, )
/* With as many threads as get `points` iterations each; if the result has at least `bytes`. */
#define tn_parallel_above(stage, loop, points)                                                     \
    tn_dsl_step_with(TN_HERE, "parallel", stage, stage, TN_AXES(loop), points)
#define tn_stream_above(stage, bytes)                                                              \
    tn_dsl_step_with(TN_HERE, "stream", stage, stage, TN_AXES(), bytes)
#define tn_compute_at(stage, reader, loop)                                                         \
    tn_dsl_step_with(TN_HERE, "compute_at", stage, reader, TN_AXES(loop), 0)
#define tn_store_at(stage, reader, loop)                                                           \
    tn_dsl_step_with(TN_HERE, "store_at", stage, reader, TN_AXES(loop), 0)
#define tn_compute_with(output, other, loop)                                                       \
    tn_dsl_step_with(TN_HERE, "compute_with", output, other, TN_AXES(loop), 0)
#define tn_epilogue(stage, reader)                                                                 \
    tn_dsl_step_with(TN_HERE, "epilogue", stage, reader, TN_AXES(), 0)
#define tn_prefetch(stage, tensor, loop, distance)                                                 \
    tn_dsl_step_with(TN_HERE, "prefetch", stage, tensor, TN_AXES(loop), distance)
#define tn_unbias(stage, tensor) tn_dsl_step_with(TN_HERE, "unbias", stage, tensor, TN_AXES(), 0)
#define tn_squeeze(pack, loop) TN_DSL_STEP("squeeze", pack, loop)

/* These return the stage that they make. tn_pack(stage, tensor, loop) and tn_window copy once per
 * call if the loop is left out. */
#define tn_pack(stage, ...) TN_DSL_COPY("pack", stage, __VA_ARGS__)
#define tn_window(stage, ...) TN_DSL_COPY("window", stage, __VA_ARGS__)
#define tn_cache_write(stage, loop) TN_DSL_STEP("cache_write", stage, loop)
#define tn_unsign(stage, tensor) tn_dsl_step_with(TN_HERE, "unsign", stage, tensor, TN_AXES(), 0)
#define tn_sign(stage, tensor) tn_dsl_step_with(TN_HERE, "sign", stage, tensor, TN_AXES(), 0)
#define tn_rfactor(stage, loop) TN_DSL_STEP("rfactor", stage, loop)

/* Rewrites, which come before the other steps on a stage. The first five return the new stage. */
#define tn_factor(stage, ...) TN_DSL_STEP("factor", stage, __VA_ARGS__)
#define tn_hoist(stage, axis) TN_DSL_STEP("hoist", stage, axis)
#define tn_reshape(stage, axis, factor)                                                            \
    tn_dsl_step_with(TN_HERE, "reshape", stage, stage, TN_AXES(axis), factor)
#define tn_pair(first, second) tn_dsl_step_with(TN_HERE, "pair", first, second, TN_AXES(), 0)
#define tn_share(first, second) tn_dsl_step_with(TN_HERE, "share", first, second, TN_AXES(), 0)
#define tn_absorb(stage, inner) tn_dsl_step_with(TN_HERE, "absorb", stage, inner, TN_AXES(), 0)
#define tn_embed(stage, inner) tn_dsl_step_with(TN_HERE, "embed", stage, inner, TN_AXES(), 0)
#define tn_condense(stage) TN_DSL_STEP("condense", stage, )
#define tn_write_out(stage) TN_DSL_STEP("write_out", stage, )
#define tn_narrow(stage) TN_DSL_STEP("narrow", stage, )
#define tn_skew(stage, axis) TN_DSL_STEP("skew", stage, axis)
#define tn_unswitch(stage) TN_DSL_STEP("unswitch", stage, )
#define tn_track(stage) TN_DSL_STEP("track", stage, )

/* Rewrites of whole statements, which come before all other steps. */
#define tn_distribute(stage, loop) TN_DSL_STEP("distribute", stage, loop)
#define tn_distribute_blocks(stage, loop, block)                                                   \
    tn_dsl_step_with(TN_HERE, "distribute", stage, stage, TN_AXES(loop), block)
#define tn_rename(stage) TN_DSL_STEP("rename", stage, )
#define tn_weave(stage) TN_DSL_STEP("weave", stage, )
#define tn_expand(stage) TN_DSL_STEP("expand", stage, )
#define tn_enclose(first, last, axis, block)                                                       \
    tn_dsl_step_with(TN_HERE, "enclose", first, last, TN_AXES(axis), block)
#define tn_advance(stage, loop, block)                                                             \
    tn_dsl_step_with(TN_HERE, "advance", stage, stage, TN_AXES(loop), block)
#define tn_defer(stage, loop, block)                                                               \
    tn_dsl_step_with(TN_HERE, "defer", stage, stage, TN_AXES(loop), block)

/* (stage, loop, intrinsic), or (stage, intrinsic) to have the automatic scheduler find the loops.
 * `intrinsic` is a tn_kernel *, or the name of a built-in one. */
#define tn_tensorize(stage, ...)                                                                   \
    TN_DSL_THIRD(__VA_ARGS__, TN_DSL_TENSORIZE, TN_DSL_TENSORIZE_ANYWHERE, ~)(stage, __VA_ARGS__)
/* Lets schedules name an intrinsic that no step has used yet. */
#define tn_use_intrinsic(kernel, intrinsic) tn_dsl_use_intrinsic(TN_HERE, kernel, intrinsic)
#define tn_partition(kernel, provider) tn_dsl_partition(TN_HERE, kernel, provider)

#define TN_DSL_THIRD(a, b, third, ...) third
#define TN_DSL_TENSORIZE_ANYWHERE(stage, intrinsic) TN_DSL_TENSORIZE(stage, , intrinsic)
#ifdef __cplusplus
#define TN_DSL_TENSORIZE(stage, loop, intrinsic)                                                   \
    tn_dsl_tensorize_either(TN_HERE, stage, TN_AXES(loop), intrinsic)
#else
#define TN_DSL_TENSORIZE(stage, loop, intrinsic)                                                   \
    _Generic(intrinsic,                                                                            \
        char *: tn_dsl_tensorize_named,                                                            \
        const char *: tn_dsl_tensorize_named,                                                      \
        default: tn_dsl_tensorize)(TN_HERE, stage, TN_AXES(loop), intrinsic)
#endif
#define TN_DSL_STEP(name, stage, ...) tn_dsl_step(TN_HERE, name, stage, TN_AXES(__VA_ARGS__))
#define TN_DSL_COPY(name, stage, ...)                                                              \
    tn_dsl_step_with(TN_HERE, name, stage, TN_DSL_FIRST(__VA_ARGS__), TN_DSL_REST(__VA_ARGS__), 0)

TN_API void tn_dsl_when(tn_place where, tn_kernel *kernel, tn_expr test);
TN_API void tn_dsl_otherwise(tn_place where, tn_kernel *kernel);
TN_API void tn_dsl_begin_when(tn_place where, tn_kernel *kernel, tn_expr test, bool is_else);
TN_API void tn_dsl_else(tn_place where, tn_kernel *kernel);
TN_API void tn_dsl_end_when(tn_place where, tn_kernel *kernel);
TN_API tn_expr tn_dsl_has(tn_place where, tn_kernel *kernel, const char *feature);
TN_API void tn_dsl_clear_schedules(tn_place where, tn_kernel *kernel);
TN_API tn_tensor tn_dsl_tensor_named(tn_place where, tn_kernel *kernel, const char *name);
TN_API tn_axis tn_dsl_loop_named(tn_place where, tn_kernel *kernel, const char *name);
TN_API tn_loops tn_dsl_split(tn_place where, tn_tensor stage, tn_axis loop, int64_t factor);
TN_API tn_axis tn_dsl_fuse(tn_place where, tn_tensor stage, tn_exprs loops);
TN_API tn_tensor tn_dsl_step(tn_place where, const char *name, tn_tensor stage, tn_exprs loops);
TN_API tn_tensor tn_dsl_step_with(tn_place where, const char *name, tn_tensor stage,
                                  tn_tensor other, tn_exprs loops, int64_t amount);
TN_API void tn_dsl_tensorize(tn_place where, tn_tensor stage, tn_exprs loops, tn_kernel *intrinsic);
TN_API void tn_dsl_tensorize_named(tn_place where, tn_tensor stage, tn_exprs loops,
                                   const char *name);
TN_API void tn_dsl_use_intrinsic(tn_place where, tn_kernel *kernel, tn_kernel *intrinsic);
TN_API void tn_dsl_partition(tn_place where, tn_kernel *kernel, const char *provider);

#ifdef __cplusplus
inline void tn_dsl_tensorize_either(tn_place where, tn_tensor stage, tn_exprs loops,
                                    tn_kernel *intrinsic) {
    tn_dsl_tensorize(where, stage, loops, intrinsic);
}
inline void tn_dsl_tensorize_either(tn_place where, tn_tensor stage, tn_exprs loops,
                                    const char *name) {
    tn_dsl_tensorize_named(where, stage, loops, name);
}
#endif

#endif
