/* A kernel's life: its owners, its first error and its names. */
#include "frontend/builder/builder.h"

#include <stdlib.h>
#include <string.h>

/* The text of an error. It lasts as long as its kernel, since the user may hold it. */
typedef struct tn_message {
    struct tn_message *next;
    char text[];
} tn_message;

static const char out_of_memory[] = "out of memory";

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
    for (tn_message *message = b->messages, *next; message; message = next) {
        next = message->next;
        free(message);
    }
    pthread_mutex_destroy(&b->lock);
    tn_context_release(&b->context);
    free(b);
}

const char *tn_error(const tn_kernel *kernel) {
    const tn_builder *b = (const tn_builder *)kernel;
    const char *refusal = b ? b->refusal : out_of_memory;
    return refusal ? refusal : b->error;
}

/* Several sources may have one name, so an equal pointer is tried first. */
static const tn_source *find_source(const tn_builder *b, const char *file, bool by_name) {
    TN_EACH (source, b->sources)
        if (source->file == file || (by_name && !strcmp(source->file, file)))
            return source;
    TN_EACH (intrinsic, b->intrinsics) {
        const tn_source *source = find_source(tn_builder_of(intrinsic), file, by_name);
        if (source)
            return source;
    }
    return NULL;
}

typedef struct report {
    tn_context context;
    const tn_builder *b;
    tn_place where;
    const char *message;
    tn_text text;
} report;

static const tn_expansion *find_expansion(const tn_builder *b, const char *file) {
    for (int i = 0; i < b->expansions.count; i++)
        if (b->expansions.items[i].file == file)
            return &b->expansions.items[i];
    return NULL;
}

const char *tn_add_expansion(tn_builder *b, tn_place call, const char *function,
                             const char *original) {
    tn_count_term(b, call);
    const char *file = tn_format(&b->context, "%s", original);
    TN_PUSH(&b->context, b->expansions,
            (tn_expansion){file, original, tn_meaning_of(b, function)->name, call});
    return file;
}

static const char *place_text(tn_context *c, tn_place where) {
    return where.column ? tn_format(c, "%s:%d:%d", where.file, where.line, where.column)
                        : tn_format(c, "%s:%d", where.file, where.line);
}

const char *tn_call_note(tn_context *c, tn_place call, const char *function) {
    return tn_format(c, "\n  note: in '%s'%s%s", function, call.file ? ", called at " : "",
                     call.file ? place_text(c, call) : "");
}

static void format_report(void *data) {
    report *r = data;
    tn_context *c = &r->context;
    tn_place where = r->where;
    const tn_expansion *expansion = find_expansion(r->b, where.file);
    int first_line = (int)strcspn(r->message, "\n");
    if (where.file)
        tn_append(c, &r->text, "%s: %s", place_text(c, where), where.column ? "error: " : "");
    tn_append(c, &r->text, "%.*s", first_line, r->message);
    if (where.file && where.column) {
        const tn_source *source =
            find_source(r->b, expansion ? expansion->original : where.file, false);
        if (source || (source = find_source(r->b, where.file, true)))
            tn_source_quote(c, &r->text, source, where);
    }
    tn_append(c, &r->text, "%s", r->message + first_line);
    for (; expansion; expansion = find_expansion(r->b, expansion->call.file))
        tn_append(c, &r->text, "%s", tn_call_note(c, expansion->call, expansion->function));
}

static const char *new_message(tn_builder *b, tn_place where, const char *cause) {
    report r = {.b = b, .where = where, .message = cause};
    bool has_text = tn_try(&r.context, format_report, &r);
    size_t bytes = (size_t)r.text.count + 1;
    tn_message *message = has_text ? malloc(sizeof *message + bytes) : NULL;
    if (message) {
        memcpy(message->text, r.text.items, bytes);
        message->next = atomic_exchange(&b->messages, message);
    }
    tn_context_release(&r.context);
    return message ? message->text : out_of_memory;
}

static void record_error(tn_builder *b, tn_place where, const char *cause, bool is_final) {
    if (!b || b->error || (b->refusal && !is_final))
        return;
    const char *message = new_message(b, where, cause), *none = NULL;
    atomic_compare_exchange_strong(is_final ? &b->error : &b->refusal, &none, message);
}

void tn_kernel_report(tn_kernel *kernel, tn_place where, const char *message) {
    record_error(tn_builder_of(kernel), where, message, false);
}

void tn_kernel_invalidate(tn_kernel *kernel, tn_place where, const char *message) {
    record_error(tn_builder_of(kernel), where, message, true);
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
        record_error(b, c->error_place, c->error, change == TN_CHANGES_DEFINITION);
    if (change == TN_CHANGES_SCHEDULES && b->terms_left < terms_left)
        b->schedule_terms += terms_left - b->terms_left;
    pthread_mutex_unlock(&b->lock);
    return !tn_error(kernel);
}

bool tn_kernel_try(tn_kernel *kernel, tn_builder_job *job, void *data) {
    return tn_kernel_edit(kernel, TN_CHANGES_NOTHING, job, data);
}

void tn_keep_source(tn_builder *b, void *data) {
    tn_source *source = data;
    TN_EACH (kept, b->sources)
        if (kept == source)
            return;
    TN_PUSH(&b->context, b->sources, source);
    atomic_fetch_add(&source->owners, 1);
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

tn_meaning *tn_meaning_of(tn_builder *b, const char *name) {
    tn_context *c = &b->context;
    const char *kept = tn_intern(c, &b->names, name, strlen(name), strlen(name) + 1, NULL);
    const void **meaning = tn_map_slot(c, &b->meanings, kept, NULL);
    if (!*meaning)
        *meaning = TN_MAKE(c, tn_meaning, .name = kept);
    return (tn_meaning *)*meaning;
}

const char *tn_fresh_name(tn_builder *b, const char *stem) {
    tn_meaning *first = tn_meaning_of(b, stem);
    for (;;) {
        int number = ++first->last_number;
        tn_meaning *meaning =
            number > 1 ? tn_meaning_of(b, tn_format(&b->context, "%s%d", stem, number)) : first;
        if (!meaning->is_stored && !meaning->value && !meaning->is_in_schedule)
            return meaning->name;
    }
}

const char *tn_free_axis_name(tn_builder *b, const char *name, tn_names taken) {
    const tn_meaning *meaning = tn_meaning_of(b, name);
    for (int number = 2;; number++) {
        bool is_free = !meaning->value || tn_is_axis(meaning->value);
        TN_EACH (other, taken)
            is_free &= strcmp(other, meaning->name) != 0;
        if (is_free)
            return meaning->name;
        meaning = tn_meaning_of(b, tn_format(&b->context, "%.*s%d", TN_MAX_NAME / 2, name, number));
    }
}

void tn_count_term(tn_builder *b, tn_place where) {
    if (b->terms_left-- <= 0)
        TN_BUILDER_FAIL(b, where, "too many terms; the limit is about %d", TN_MAX_TERMS / 2);
}
