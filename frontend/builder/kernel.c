/* A kernel's life: making it, changing it under its lock, and freeing it. */
#include "frontend/builder/builder.h"

#include <stdlib.h>

tn_kernel *tn_kernel_create(void) {
    tn_builder *b = malloc(sizeof *b);
    if (!b)
        return NULL;
    *b = (tn_builder){
        .kernel = {.context = &b->context, .name = ""},
        .owners = 1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .terms_left = TN_MAX_TERMS,
        .steps_left = TN_MAX_STEPS,
    };
    return &b->kernel;
}

tn_kernel *tn_kernel_retain(tn_kernel *kernel) {
    if (kernel)
        atomic_fetch_add(&tn_builder_of(kernel)->owners, 1);
    return kernel;
}

void tn_kernel_free(tn_kernel *kernel) {
    tn_builder *b = tn_builder_of(kernel);
    if (!b || atomic_fetch_sub(&b->owners, 1) > 1)
        return;
    TN_EACH (source, b->sources)
        tn_source_release(source);
    TN_EACH (intrinsic, b->intrinsics)
        tn_kernel_free(intrinsic);
    tn_free_messages(b);
    pthread_mutex_destroy(&b->lock);
    tn_context_release(&b->context);
    free(b);
}

typedef struct attempt {
    tn_builder *b;
    tn_builder_job *job;
    void *data;
} attempt;

static void run_job(void *data) {
    attempt *a = data;
    a->job(a->b, a->data);
}

bool tn_kernel_edit(tn_kernel *kernel, tn_change change, tn_builder_job *job, void *data) {
    tn_builder *b = tn_builder_of(kernel);
    if (!b || b->error || (b->refusal && change == TN_CHANGES_NOTHING))
        return false;
    pthread_mutex_lock(&b->lock);
    b->is_finished &= change == TN_CHANGES_NOTHING;
    int terms_left = b->terms_left;
    tn_context *c = &b->context;
    if (!tn_try(c, run_job, &(attempt){b, job, data}))
        tn_record_error(b, c->error_place, c->error, change == TN_CHANGES_DEFINITION);
    if (change == TN_CHANGES_SCHEDULES && b->terms_left < terms_left)
        b->schedule_terms += terms_left - b->terms_left;
    pthread_mutex_unlock(&b->lock);
    return !tn_error(kernel);
}

bool tn_kernel_try(tn_kernel *kernel, tn_builder_job *job, void *data) {
    return tn_kernel_edit(kernel, TN_CHANGES_NOTHING, job, data);
}

void tn_name_kernel(tn_builder *b, tn_place where, const char *name, bool is_intrinsic) {
    tn_context *c = &b->context;
    if (is_intrinsic) {
        tn_check_name(c, where, name, TN_NAME_SYMBOL, "an intrinsic");
        b->kernel.implementation = b->implementation = TN_NEW(c, tn_implementation, 1);
    } else if (b->is_function) {
        tn_check_name(c, where, name, TN_NAME_PLAIN, "a function");
    } else {
        tn_check_name(c, where, name, TN_NAME_EXPORT, "a kernel");
    }
    b->kernel.name = tn_format(c, "%s", name);
    b->kernel.where = where;
}

void tn_count_term(tn_builder *b, tn_place where) {
    if (b->terms_left-- <= 0)
        TN_BUILDER_FAIL(b, where, "too many terms; the limit is about %d", TN_MAX_TERMS / 2);
}
