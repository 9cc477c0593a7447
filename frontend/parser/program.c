/* Parsing whole texts. Schedules are read last, so that declarations may come in any order. */
#include "frontend/parser/parser.h"
#include "ir/integer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/schedule.h>
#include <tenon/text.h>

enum { MAX_KERNELS = 1024 };

typedef struct kernel_list {
    int count;
    tn_kernel *items[MAX_KERNELS];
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
    tn_pool declarations;
    TN_LIST(const tn_token *) schedules; /* where each starts */
    int terms_left, steps_left;          /* the limits hold for the whole text */
} reading;

typedef struct declaration {
    const char *name;
    tn_kernel *kernel;
} declaration;

static declaration *declaration_of(reading *r, const char *name) {
    return tn_name_entry(r->parser.c, &r->declarations, name, strlen(name), sizeof(declaration));
}

/* Passes on a kernel's error, which already has its place. */
static void check_kernel(reading *r, const tn_kernel *kernel) {
    if (tn_error(kernel))
        tn_fail(r->parser.c, TN_NOWHERE, "%s", tn_error(kernel));
}

/* A part of the text that belongs to one kernel. */
typedef struct block {
    reading *r;
    enum { KERNEL, INTRINSIC, SCHEDULE, BARE_STEPS } kind;
    tn_place where;
    const char *name; /* of a kernel or an intrinsic */
} block;

static void parse_block(tn_builder *b, void *data) {
    const block *part = data;
    reading *r = part->r;
    tn_parser p = {&b->context, r->parser.source, r->parser.token, .b = b};
    b->terms_left = (int)tn_smaller(b->terms_left, r->terms_left);
    b->steps_left = (int)tn_smaller(b->steps_left, r->steps_left);
    if (part->kind == SCHEDULE) {
        tn_parse_schedule(&p, part->where);
    } else if (part->kind == BARE_STEPS) {
        tn_parse_steps(&p);
    } else {
        tn_name_kernel(b, part->where, part->name, part->kind == INTRINSIC);
        tn_parse_kernel(&p);
    }
    r->parser.token = p.token;
    r->terms_left = b->terms_left;
    r->steps_left = b->steps_left;
}

static void parse_declaration(reading *r, bool is_intrinsic) {
    tn_parser *p = &r->parser;
    block part = {r, is_intrinsic ? INTRINSIC : KERNEL, .where = tn_here(p)};
    part.name = tn_take(p, TN_TOKEN_NAME, "a name");
    declaration *declared = declaration_of(r, part.name);
    if (declared->kernel)
        tn_fail(p->c, part.where, "'%s' is already declared, on line %d", part.name,
                declared->kernel->where.line);
    kernel_list *list = is_intrinsic ? &r->program->intrinsics : &r->program->kernels;
    int limit = is_intrinsic ? TN_MAX_INTRINSICS : MAX_KERNELS;
    if (list->count == limit)
        tn_fail(p->c, part.where, "too many %s; the limit is %d",
                is_intrinsic ? "intrinsics" : "kernels", limit);
    tn_kernel *kernel = declared->kernel = list->items[list->count++] = tn_kernel_create();
    tn_kernel_add_source(kernel, p->source);
    tn_kernel_edit(kernel, parse_block, &part);
    tn_kernel_finish(kernel);
    check_kernel(r, kernel);
}

static void skip_schedule(reading *r) {
    tn_parser *p = &r->parser;
    TN_PUSH(p->c, r->schedules, p->token++);
    while (p->token->kind != TN_TOKEN_END && !tn_looking_at(p, "{"))
        p->token++;
    if (p->token->kind != TN_TOKEN_END)
        p->token += p->token->link + 1;
}

static tn_kernel *find_scheduled(reading *r) {
    tn_parser *p = &r->parser;
    tn_place where = tn_here(p);
    const char *name = tn_take(p, TN_TOKEN_NAME, "the name of a kernel");
    if (r->extended && strcmp(name, r->extended->name) != 0)
        tn_fail(p->c, where, "the schedule is for '%s', but the kernel is '%s'", name,
                r->extended->name);
    tn_kernel *kernel = r->extended ? r->extended : declaration_of(r, name)->kernel;
    if (kernel)
        return kernel;
    tn_names names = {0};
    TN_EACH (known, r->program->kernels)
        TN_PUSH(p->c, names, known->name);
    tn_fail(p->c, where, "unknown kernel '%s'%s", name,
            tn_suggest(p->c, name, names.items, names.count));
}

static void share_intrinsics(reading *r, tn_kernel *kernel) {
    TN_EACH (intrinsic, r->program->intrinsics)
        tn_dsl_use_intrinsic(intrinsic->where, kernel, intrinsic);
    check_kernel(r, kernel);
}

/* text = {kernel | intrinsic | schedule | ";"} */
static void parse_items(reading *r) {
    static const char *const words[] = {"schedule", "intrinsic", "kernel"};
    tn_parser *p = &r->parser;
    while (p->token->kind != TN_TOKEN_END) {
        if (tn_looking_at(p, "schedule"))
            skip_schedule(r);
        else if (tn_accept(p, "intrinsic"))
            parse_declaration(r, true);
        else if (!r->extended && tn_accept(p, "kernel"))
            parse_declaration(r, false);
        else if (!tn_accept(p, ";"))
            tn_expected(p,
                        r->extended ? "'schedule' or 'intrinsic'"
                                    : "'kernel', 'intrinsic' or 'schedule'",
                        words, r->extended ? 2 : 3);
    }
    /* Before the steps name them, they may still replace those of cleared schedules. */
    if (r->extended)
        share_intrinsics(r, r->extended);
    TN_EACH (start, r->schedules) {
        p->token = start;
        block part = {r, SCHEDULE, .where = tn_here(p)};
        p->token++;
        tn_kernel *kernel = find_scheduled(r);
        tn_kernel_edit_schedules(kernel, parse_block, &part);
        check_kernel(r, kernel);
    }
}

static void parse_text(void *data) {
    reading *r = data;
    tn_parser *p = &r->parser;
    p->token = tn_tokenize(p->c, p->source);
    /* Only a block starts with two names in a row. */
    if (r->extended && p->token->kind == TN_TOKEN_NAME && p->token[1].kind != TN_TOKEN_NAME) {
        tn_kernel_edit_schedules(r->extended, parse_block, &(block){r, .kind = BARE_STEPS});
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
    reading r = {{&c, .source = source},
                 program,
                 extended,
                 .terms_left = TN_MAX_TERMS,
                 .steps_left = TN_MAX_STEPS};
    if (!source)
        tn_kernel_report(holder, TN_NOWHERE, tn_error(NULL));
    else if (tn_kernel_add_source(holder, source) && !tn_try(&c, parse_text, &r))
        tn_kernel_report(holder, c.error_place, c.error);
    if (extended || tn_error(holder))
        free_kernels(program);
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
