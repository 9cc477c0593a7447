/* One call of the compiler: its arena, its options, and what it must release when it ends. */
#ifndef TN_DRIVER_COMPILATION_H
#define TN_DRIVER_COMPILATION_H

#include "codegen/codegen.h"
#include "driver/options.h"

#include <tenon/provider.h>

typedef struct tn_compilation {
    tn_context context;
    tn_options options;
    tn_kernel *kernel; /* the one being worked on, to which an error is reported */
    struct tn_holding *holdings;
    tn_pool providers; /* the intrinsics of each that has been read */
} tn_compilation;

typedef void tn_compile_job(tn_compilation *compilation, void *data);

/* Checks the kernels and options, and runs `job` in a fresh compilation of the first kernel.
 * False on an error, which has then been reported to that kernel. */
bool tn_compile(tn_kernel *const *kernels, int count, const tn_options *options,
                tn_compile_job *job, void *data);

/* Runs `job` in a fresh compilation with the kernel and options of `outer`. False on an error,
 * which is then the error of outer's context, for the caller to ignore or rethrow. */
bool tn_compile_within(tn_compilation *outer, tn_compile_job *job, void *data);

/* Frees a compilation that its owner began as all zero, rather than through those two. */
void tn_compilation_end(tn_compilation *compilation);

/* A slot whose content, unless null, is passed to `release` when the compilation ends. */
void **tn_hold(tn_compilation *compilation, void (*release)(void *));

/* A copy of `text` that the compilation's kernel owns. */
const char *tn_give_to_kernel(tn_compilation *compilation, const char *text);

/* The schedules in the text form, as `schedule` blocks to put after the kernel. */
const char *tn_schedules_text(tn_context *c, const tn_kernel *kernel, tn_schedules schedules);

#endif
