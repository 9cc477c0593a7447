/* Turning a kernel into code: in this process, or as files. */
#ifndef TENON_COMPILE_H
#define TENON_COMPILE_H

#include <tenon/base.h>

/* Fixes a size name at compile time. */
typedef struct tn_define {
    const char *name;
    int64_t value;
} tn_define;

typedef void (*tn_function_pointer)(void);

/* Gives the JIT the address of an extern intrinsic. */
typedef struct tn_link {
    const char *symbol;
    tn_function_pointer address;
} tn_link;

/* All zero, or a null pointer, means the defaults. */
typedef struct tn_options {
    const char *target;
    int threads; /* the most that a kernel uses; 0 leaves it to the thread pool */
    const tn_define *defines;
    int define_count;
    const tn_link *links;
    int link_count;
    const char *const *libraries; /* shared libraries that hold extern symbols or a provider */
    int library_count;
    const char *cache;            /* a folder in which the JIT keeps its code between processes */
    int64_t cache_bytes;          /* the most that the folder holds; 0 means 64 MiB */
    const char *c_compiler;       /* links a .so; by default `cc`, or ARCHITECTURE-linux-gnu-gcc */
    bool ignores_unknown_defines; /* for one list of sizes that serves several files */
    /* The most shapes for which a JIT module compiles itself again, with their sizes fixed, once
     * they keep coming back. A sum's last bits may change when such a version takes over. */
    int specializations;
} tn_options;

typedef struct tn_module tn_module;

/* Compiles for this process. Returns null on an error, which tn_error() then gives.
 * The module does not depend on the kernel, which may be freed first. */
TN_API tn_module *tn_jit(tn_kernel *kernel, const tn_options *options);
TN_API void tn_module_free(tn_module *module);

/* `int NAME(inputs..., outputs..., int64_t sizes...)`, to be cast to its type. The sizes come in
 * order of first appearance: M, K, N for A: f32[M, K], B: f32[K, N]. tn_call_with_sizes, in
 * tenon/call.h, takes them by name. */
TN_API tn_function_pointer tn_module_function(const tn_module *module);

/* Calls the same function with an array: a tensor's pointer, or a pointer to a scalar or size. */
TN_API int tn_module_call(const tn_module *module, void *const *arguments);

/* NAME_prepare, NAME_run and NAME_release of a kernel with const inputs, called likewise. */
TN_API int tn_module_prepare(const tn_module *module, void **state, void *const *arguments);
TN_API int tn_module_run(const tn_module *module, const void *state, void *const *arguments);
TN_API void tn_module_release(const tn_module *module, void *state);

/* The same three, to be cast to their types. Null if the kernel has no const input. */
TN_API tn_function_pointer tn_module_prepare_function(const tn_module *module);
TN_API tn_function_pointer tn_module_run_function(const tn_module *module);
TN_API tn_function_pointer tn_module_release_function(const tn_module *module);

typedef enum tn_argument_kind {
    TN_ARGUMENT_INPUT,
    TN_ARGUMENT_SCALAR, /* an input passed by value */
    TN_ARGUMENT_OUTPUT,
    TN_ARGUMENT_SIZE,
} tn_argument_kind;

/* One argument of the compiled function. */
typedef struct tn_argument {
    const char *name;
    tn_argument_kind kind;
    tn_type type;
    int rank;                /* as stored, so with the blocks of a layout */
    const int64_t *shape;    /* as stored; -1 for an extent that depends on a run-time size */
    const char *description; /* such as "f32[M, 64] strides(lda, 1)" */
    bool is_prepared;        /* whether NAME_prepare takes it, rather than NAME_run */
} tn_argument;

/* The arguments in order, which the module owns. Null for a position out of range. */
TN_API int tn_module_argument_count(const tn_module *module);
TN_API const tn_argument *tn_module_argument(const tn_module *module, int position);

/* What the kernel demands of its sizes and scalars, such as "K <= N, for the read of B". Null past
 * the last. The module owns the text. */
TN_API const char *tn_module_demand(const tn_module *module, int position);

/* The first demand that these arguments of tn_module_call break, or null. It may also be one that
 * all kernels make, such as that no extent overflows. Tensors are not read, and may be null. */
TN_API const char *tn_module_broken_demand(const tn_module *module, void *const *arguments);

/* Whether the code came from the disk cache. */
TN_API bool tn_module_is_cached(const tn_module *module);

/* How many versions with fixed sizes the module has made of itself so far. */
TN_API int tn_module_specializations(const tn_module *module);

/* What a tn_result means, as a phrase. */
TN_API const char *tn_result_text(int result);

typedef enum tn_view {
    TN_SHOW_SCHEDULE,
    TN_SHOW_LOOPS,
    TN_SHOW_LLVM,
    TN_SHOW_ASM,
    TN_SHOW_REPORT, /* what is known of each stage's speed */
    TN_SHOW_HTML,   /* a page with the report, drawings, the loops, the steps and the source */
} tn_view;

/* The kernel at one stage of compilation, as text that the kernel owns. Null on an error. */
TN_API const char *tn_show(tn_kernel *kernel, tn_view view, const tn_options *options);

/* Likewise, just after one pass of the lowering, such as "vectorize". */
TN_API const char *tn_show_after(tn_kernel *kernel, const char *pass, const tn_options *options);

/* Writes PATH.o, .a or .so with the header PATH.h, or PATH.s or .ll. False on an error. */
TN_API bool tn_build(tn_kernel *kernel, const char *path, const tn_options *options);

/* Likewise, with several kernels in one file. An error sticks to the kernel at fault, and to the
 * first. */
TN_API bool tn_build_all(tn_kernel *const *kernels, int count, const char *path,
                         const tn_options *options);

#endif
