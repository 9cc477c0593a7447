#include "driver/compilation.h"

#include "frontend/builder/builder.h"
#include "frontend/printer/printer.h"

#include <string.h>
#include <tenon/dsl.h>

struct tn_holding {
    struct tn_holding *next;
    void (*release)(void *);
    void *value;
};

typedef struct task {
    tn_compilation compilation;
    tn_kernel *const *kernels;
    int count;
    tn_compile_job *job;
    void *data;
    tn_context *outer; /* of the compilation that this one runs within, or null */
} task;

void **tn_hold(tn_compilation *compilation, void (*release)(void *)) {
    compilation->holdings = TN_MAKE(&compilation->context, struct tn_holding,
                                    .next = compilation->holdings, .release = release);
    return &compilation->holdings->value;
}

void tn_compilation_end(tn_compilation *compilation) {
    for (struct tn_holding *held = compilation->holdings; held; held = held->next)
        if (held->value)
            held->release(held->value);
    tn_context_release(&compilation->context);
}

static void run_job(void *data) {
    task *t = data;
    t->job(&t->compilation, t->data);
}

static void check_and_run_job(void *data) {
    task *t = data;
    tn_context *c = &t->compilation.context;
    const tn_options *options = &t->compilation.options;
    for (int k = 1; k < t->count; k++)
        if (!t->kernels[k] || !tn_kernel_finish(t->kernels[k]))
            tn_fail(c, TN_NOWHERE, "kernel %d of the build has an error:\n%s", k,
                    tn_error(t->kernels[k]));
    tn_options_check(c, options);
    tn_defines_check(c, options, t->kernels, t->count);
    run_job(t);
}

bool tn_compile(tn_kernel *const *kernels, int count, const tn_options *options,
                tn_compile_job *job, void *data) {
    if (!kernels || count < 1 || !kernels[0] || !tn_kernel_finish(kernels[0]))
        return false;
    task t = {{.kernel = kernels[0]}, kernels, count, job, data, NULL};
    if (options)
        t.compilation.options = *options;
    tn_context *c = &t.compilation.context;
    bool is_done = tn_try(c, check_and_run_job, &t);
    if (!is_done) {
        tn_kernel_report(t.compilation.kernel, c->error_place, c->error);
        tn_kernel_report(kernels[0], c->error_place, c->error);
    }
    tn_compilation_end(&t.compilation);
    return is_done;
}

/* Copying the error may itself run out of memory, which is then the error. */
static void fail_outer_too(void *data) {
    const task *t = data;
    const tn_context *inner = &t->compilation.context;
    tn_place where = inner->error_place;
    where.file = where.file ? tn_format(t->outer, "%s", where.file) : NULL;
    tn_fail(t->outer, where, "%s", inner->error);
}

bool tn_compile_within(tn_compilation *outer, tn_compile_job *job, void *data) {
    task t = {.job = job, .data = data, .outer = &outer->context};
    t.compilation = (tn_compilation){.kernel = outer->kernel, .options = outer->options};
    bool is_done = tn_try(&t.compilation.context, run_job, &t);
    if (!is_done)
        tn_try(t.outer, fail_outer_too, &t);
    tn_compilation_end(&t.compilation);
    return is_done;
}

static void copy_into_kernel(tn_builder *b, void *data) {
    const char **text = data;
    *text = tn_duplicate(&b->context, *text, strlen(*text) + 1);
}

const char *tn_give_to_kernel(tn_compilation *compilation, const char *text) {
    if (!tn_kernel_try(compilation->kernel, copy_into_kernel, (void *)&text))
        tn_fail(&compilation->context, TN_NOWHERE, "%s", tn_error(compilation->kernel));
    return text;
}

const char *tn_schedules_text(tn_context *c, const tn_kernel *kernel, tn_schedules schedules) {
    tn_text text = {0};
    TN_EACH (schedule, schedules)
        tn_schedule_print(c, &text, kernel, &schedule);
    return text.items ? text.items : "";
}
