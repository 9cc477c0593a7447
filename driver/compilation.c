#include "driver/compilation.h"

#include "driver/links.h"
#include "frontend/builder/builder.h"
#include "frontend/printer/printer.h"

#include <inttypes.h>
#include <string.h>
#include <tenon/dsl.h>
#include <unistd.h>

enum { MOST_SPECIALIZATIONS = 1024 };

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

const tn_define *tn_define_find(const tn_define *defines, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (!strcmp(defines[i].name, name))
            return &defines[i];
    return NULL;
}

void tn_defines_check(tn_context *c, const tn_options *options, tn_kernel *const *kernels,
                      int kernel_count) {
    const tn_define *defines = options->defines;
    int count = options->define_count;
    tn_names sizes = {0};
    for (int k = 0; count && k < kernel_count; k++)
        TN_EACH (size, kernels[k]->sizes)
            TN_PUSH(c, sizes, size->name);
    for (int i = 0; i < count; i++) {
        const char *name = defines[i].name;
        if (!name)
            tn_fail(c, TN_NOWHERE, "options: define %d has no name", i);
        const tn_define *first = tn_define_find(defines, i, name);
        if (first && first->value != defines[i].value)
            tn_fail(c, TN_NOWHERE, "'%s' is defined as both %" PRId64 " and %" PRId64, name,
                    first->value, defines[i].value);
        bool is_known = options->ignores_unknown_defines;
        TN_EACH (size, sizes)
            is_known |= !strcmp(size, name);
        if (!is_known)
            tn_fail(c, kernel_count == 1 ? kernels[0]->where : TN_NOWHERE,
                    "cannot define '%s': no size has that name%s", name,
                    tn_suggest(c, name, sizes.items, sizes.count));
    }
}

static void check_list(tn_context *c, const char *name, const void *items, int count) {
    if (count < 0 || (count && !items))
        tn_fail(c, TN_NOWHERE, "options: '%s' is %s with a count of %d", name,
                items ? "given" : "null", count);
}

static void check_options(tn_context *c, const tn_options *options) {
    check_list(c, "defines", options->defines, options->define_count);
    check_list(c, "links", options->links, options->link_count);
    check_list(c, "libraries", options->libraries, options->library_count);
    for (int i = 0; i < options->link_count; i++)
        if (!options->links[i].symbol || !options->links[i].address)
            tn_fail(c, TN_NOWHERE, "options: link %d needs a symbol and an address", i);
    for (int i = 0; i < options->library_count; i++) {
        const char *library = options->libraries[i];
        if (!library || !*library)
            tn_fail(c, TN_NOWHERE, "options: library %d has no name", i);
        /* A file may be for another architecture, and so is loaded only when it is needed. */
        if (access(library, R_OK))
            tn_library_find(c, library, "");
    }
    if (options->threads < 0)
        tn_fail(c, TN_NOWHERE, "options: 'threads' is negative");
    if (options->specializations < 0 || options->specializations > MOST_SPECIALIZATIONS)
        tn_fail(c, TN_NOWHERE, "options: 'specializations' must be from 0 to %d",
                MOST_SPECIALIZATIONS);
    if (options->cache_bytes < 0)
        tn_fail(c, TN_NOWHERE, "options: 'cache_bytes' is negative");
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
    check_options(c, options);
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
