/* A kernel's first error, with its place, the line that it quotes and the calls that led there. */
#include "frontend/builder/builder.h"

#include <stdlib.h>
#include <string.h>

/* The text of an error. It lasts as long as its kernel, since the user may hold it. */
typedef struct tn_message {
    struct tn_message *next;
    char text[];
} tn_message;

static const char out_of_memory[] = "out of memory";

void tn_keep_source(tn_builder *b, void *data) {
    tn_source *source = data;
    TN_EACH (kept, b->sources)
        if (kept == source)
            return;
    TN_PUSH(&b->context, b->sources, source);
    atomic_fetch_add(&source->owners, 1);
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

void tn_record_error(tn_builder *b, tn_place where, const char *cause, bool is_final) {
    if (!b || b->error || (b->refusal && !is_final))
        return;
    const char *message = new_message(b, where, cause), *none = NULL;
    atomic_compare_exchange_strong(is_final ? &b->error : &b->refusal, &none, message);
}

void tn_kernel_report(tn_kernel *kernel, tn_place where, const char *message) {
    tn_record_error(tn_builder_of(kernel), where, message, false);
}

void tn_kernel_invalidate(tn_kernel *kernel, tn_place where, const char *message) {
    tn_record_error(tn_builder_of(kernel), where, message, true);
}

void tn_free_messages(tn_builder *b) {
    for (tn_message *message = b->messages, *next; message; message = next) {
        next = message->next;
        free(message);
    }
}
