/* Parsing whole texts. Schedules are read last, so that they may come anywhere. */
#include "frontend/parser/parser.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/schedule.h>
#include <tenon/text.h>

typedef struct kernel_list {
    int count;
    tn_kernel *items[TN_MAX_KERNELS];
} kernel_list;

struct tn_program {
    tn_kernel *holder; /* of the error; it is the kernel itself when a text adds to one */
    kernel_list kernels, intrinsics;
};

/* The reading of one text. */
typedef struct reading {
    tn_parser parser;
    tn_program *program;
    tn_kernel *extended; /* the kernel that tn_add_schedule was given */
} reading;

/* Passes on a kernel's error, which already has its place. */
static void check_kernel(reading *r, const tn_kernel *kernel) {
    if (tn_error(kernel))
        tn_fail(r->parser.c, TN_NOWHERE, "%s", tn_error(kernel));
}

static tn_kernel *find_scheduled(reading *r) {
    tn_parser *p = &r->parser;
    tn_place where = tn_here(p);
    const char *name = tn_take(p, TN_TOKEN_NAME, "the name of a kernel");
    if (r->extended && strcmp(name, r->extended->name) != 0)
        tn_fail(p->c, where, "the schedule is for '%s', but the kernel is '%s'", name,
                r->extended->name);
    if (r->extended)
        return r->extended;
    const tn_item *item = tn_find_item(p->contents, name);
    if (item && item->kind == TN_ITEM_TENSOR_FUNCTION)
        tn_fail(p->c, where,
                "'%s' is a function, which has no schedule\n  hint: schedule its stages in the "
                "kernel that calls it, where B = %s(...) makes its V the stage B.V",
                name, name);
    if (item && tn_item_is_exported(item))
        return item->kernel;
    tn_fail(p->c, where, "unknown kernel '%s'%s", name,
            tn_suggest_item(p, name, TN_ITEM_KERNEL, TN_ITEM_KERNEL));
}

static void share_intrinsics(reading *r, tn_kernel *kernel) {
    TN_EACH (intrinsic, r->program->intrinsics)
        tn_dsl_use_intrinsic(intrinsic->where, kernel, intrinsic);
    check_kernel(r, kernel);
}

/* Kernels go first, so that an error in a function can name a call of it. */
static void build_items(reading *r) {
    tn_parser *p = &r->parser;
    TN_EACH (item, p->contents->items) {
        if (!tn_item_is_exported(item))
            continue;
        tn_build_item(p, TN_NOWHERE, item);
        kernel_list *list =
            item->kind == TN_ITEM_KERNEL ? &r->program->kernels : &r->program->intrinsics;
        list->items[list->count++] = tn_kernel_retain(item->kernel);
    }
    TN_EACH (item, p->contents->items)
        tn_build_item(p, TN_NOWHERE, item);
}

static void parse_items(reading *r) {
    tn_parser *p = &r->parser;
    tn_list_contents(p, r->extended);
    build_items(r);
    /* An intrinsic may replace that of a cleared schedule, but only until a step names it. */
    if (r->extended)
        share_intrinsics(r, r->extended);
    TN_EACH (start, p->contents->schedules) {
        p->token = start + 1;
        tn_kernel *kernel = find_scheduled(r);
        tn_parse_block(p->contents, start, kernel, TN_CHANGES_SCHEDULES, tn_parse_schedule);
        check_kernel(r, kernel);
    }
}

static void parse_text(void *data) {
    reading *r = data;
    tn_parser *p = &r->parser;
    p->token = tn_tokenize(p->c, p->contents->source);
    /* tn_add_schedule also takes bare steps. Only a block, such as `schedule f`, starts with two
     * names. */
    if (r->extended && p->token->kind == TN_TOKEN_NAME && p->token[1].kind != TN_TOKEN_NAME) {
        tn_parse_block(p->contents, p->token, r->extended, TN_CHANGES_SCHEDULES, tn_parse_steps);
        return;
    }
    parse_items(r);
    TN_EACH (kernel, r->program->kernels) {
        share_intrinsics(r, kernel);
        tn_kernel_finish(kernel);
        check_kernel(r, kernel);
    }
}

static void free_kernels(tn_program *program) {
    TN_EACH (kernel, program->kernels)
        tn_kernel_free(kernel);
    TN_EACH (intrinsic, program->intrinsics)
        tn_kernel_free(intrinsic);
    program->kernels.count = program->intrinsics.count = 0;
}

static void read_text(tn_program *program, tn_kernel *extended, const char *text, size_t size,
                      const char *file) {
    tn_kernel *holder = program->holder;
    if (!text && size) {
        tn_kernel_report(holder, TN_NOWHERE, "the text is null");
        return;
    }
    if (size > TN_MAX_SOURCE_BYTES) {
        char cause[64];
        snprintf(cause, sizeof cause, "the text is too long; the limit is %d bytes",
                 TN_MAX_SOURCE_BYTES);
        tn_kernel_report(holder, (tn_place){file, 1, 1}, cause);
        return;
    }
    tn_context c = {0};
    tn_source *source = tn_source_new(text ? text : "", size, file);
    tn_contents contents = {source, .terms_left = TN_MAX_TERMS, .steps_left = TN_MAX_STEPS,
                            .tokens_left = TN_MAX_TOKENS};
    reading r = {{&c, &contents, .file = source ? source->file : NULL}, program, extended};
    if (!source)
        tn_kernel_report(holder, TN_NOWHERE, tn_error(NULL));
    else if (tn_kernel_try(holder, tn_keep_source, source) && !tn_try(&c, parse_text, &r))
        tn_kernel_report(holder, c.error_place, c.error);
    if (extended || tn_error(holder))
        free_kernels(program);
    TN_EACH (item, contents.items)
        tn_kernel_free(item->kernel);
    tn_source_release(source);
    tn_context_release(&c);
}

tn_program *tn_parse(const char *text, size_t size, const char *file) {
    tn_program *program = calloc(1, sizeof *program);
    if (!program)
        return NULL;
    program->holder = tn_kernel_create();
    read_text(program, NULL, text, size, file ? file : "<text>");
    return program;
}

void tn_program_free(tn_program *program) {
    if (!program)
        return;
    free_kernels(program);
    tn_kernel_free(program->holder);
    free(program);
}

const char *tn_program_error(const tn_program *program) {
    return tn_error(program ? program->holder : NULL);
}

static tn_kernel *item_at(const kernel_list *list, int index) {
    return index >= 0 && index < list->count ? list->items[index] : NULL;
}

static tn_kernel *item_named(const kernel_list *list, const char *name) {
    for (int i = 0; name && i < list->count; i++)
        if (!strcmp(list->items[i]->name, name))
            return list->items[i];
    return NULL;
}

int tn_program_kernel_count(const tn_program *program) {
    return program ? program->kernels.count : 0;
}

tn_kernel *tn_program_kernel_at(const tn_program *program, int index) {
    return program ? item_at(&program->kernels, index) : NULL;
}

tn_kernel *tn_program_kernel(const tn_program *program, const char *name) {
    return program ? item_named(&program->kernels, name) : NULL;
}

int tn_program_intrinsic_count(const tn_program *program) {
    return program ? program->intrinsics.count : 0;
}

tn_kernel *tn_program_intrinsic_at(const tn_program *program, int index) {
    return program ? item_at(&program->intrinsics, index) : NULL;
}

tn_kernel *tn_program_intrinsic(const tn_program *program, const char *name) {
    return program ? item_named(&program->intrinsics, name) : NULL;
}

/* Not 0 for a null text, which is then refused. */
static size_t size_of(const char *text) {
    return text ? strnlen(text, TN_MAX_SOURCE_BYTES + 1) : 1;
}

tn_kernel *tn_kernel_parse(const char *text) {
    tn_program *program = tn_parse(text, size_of(text), NULL);
    if (!program)
        return NULL;
    const kernel_list *list = program->kernels.count ? &program->kernels : &program->intrinsics;
    if (list->count != 1) {
        char cause[64];
        snprintf(cause, sizeof cause, "expected a text with one kernel, but it has %d",
                 list->count);
        /* The holder stands in for a kernel, so its error must outlast tn_clear_schedules. */
        const char *error = tn_program_error(program);
        tn_kernel_invalidate(program->holder, TN_NOWHERE, error ? error : cause);
    }
    tn_kernel *kernel = tn_kernel_retain(list->count == 1 ? list->items[0] : program->holder);
    tn_program_free(program);
    return kernel;
}

bool tn_add_schedule(tn_kernel *kernel, const char *text) {
    if (tn_error(kernel))
        return false;
    read_text(&(tn_program){.holder = kernel}, kernel, text, size_of(text), "<schedule>");
    return !tn_error(kernel);
}
