/* Parsing whole texts. Schedules are read last, so that declarations may come in any order. */
#include "frontend/parser/parser.h"

#include <stdlib.h>
#include <string.h>
#include <tenon/text.h>

enum { MAX_KERNELS = 1024 };

typedef TN_LIST(tn_kernel *) kernel_list;

struct tn_program {
    /* Owns the lists and holds the error. It is the kernel itself when a text adds to one. */
    tn_kernel *holder;
    kernel_list kernels, intrinsics;
};

typedef struct reading {
    tn_parser parser;
    tn_program *program;
    tn_kernel *extended; /* the kernel that tn_add_schedule was given */
    TN_LIST(const tn_token *) schedules;
} reading;

/* Moves on to another kernel, which inherits what is left of the limits. */
static void turn_to(tn_parser *p, tn_kernel *kernel) {
    if (p->kernel) {
        p->terms_left = tn_builder_of(p->kernel)->terms_left;
        p->steps_left = tn_builder_of(p->kernel)->steps_left;
    }
    p->kernel = kernel;
    tn_check_kernel(p);
    tn_builder *b = tn_builder_of(kernel);
    if (b->terms_left > p->terms_left) {
        b->schedule_terms += b->terms_left - p->terms_left;
        b->terms_left = p->terms_left;
    }
    b->steps_left = b->steps_left < p->steps_left ? b->steps_left : p->steps_left;
}

typedef struct naming {
    tn_place where;
    const char *name;
    bool is_intrinsic;
} naming;

static void name_kernel(tn_builder *b, void *data) {
    const naming *n = data;
    tn_name_kernel(b, n->where, n->name, n->is_intrinsic);
}

static void parse_declaration(reading *r, bool is_intrinsic) {
    tn_parser *p = &r->parser;
    naming n = {.where = tn_here(p), .is_intrinsic = is_intrinsic};
    n.name = tn_take(p, TN_TOKEN_NAME, "a name");
    tn_name_binding *binding = tn_name_binding_of(p, n.name);
    if (binding->declared)
        tn_fail(p->c, n.where, "'%s' is already declared, on line %d", n.name,
                binding->declared->where.line);
    kernel_list *list = is_intrinsic ? &r->program->intrinsics : &r->program->kernels;
    int limit = is_intrinsic ? TN_MAX_INTRINSICS : MAX_KERNELS;
    if (list->count == limit)
        tn_fail(p->c, n.where, "too many %s; the limit is %d",
                is_intrinsic ? "intrinsics" : "kernels", limit);
    /* The slot comes first, so that a failure cannot lose the kernel. */
    TN_PUSH(p->c, *list, NULL);
    binding->declared = list->items[list->count - 1] = tn_kernel_create();
    tn_kernel_add_source(binding->declared, p->source);
    tn_kernel_edit(binding->declared, name_kernel, &n);
    turn_to(p, binding->declared);
    tn_parse_kernel(p);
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
    tn_kernel *kernel = r->extended ? r->extended : tn_name_binding_of(p, name)->declared;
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
    if (tn_error(kernel))
        tn_fail(r->parser.c, TN_NOWHERE, "%s", tn_error(kernel));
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
        tn_place where = tn_here(p);
        p->token++;
        turn_to(p, find_scheduled(r));
        tn_parse_schedule(p, where);
    }
}

static void parse_text(void *data) {
    reading *r = data;
    tn_parser *p = &r->parser;
    p->token = tn_tokenize(p->c, p->source);
    /* Only a block starts with two names in a row. */
    if (r->extended && p->token->kind == TN_TOKEN_NAME && p->token[1].kind != TN_TOKEN_NAME) {
        turn_to(p, r->extended);
        tn_parse_steps(p);
        return;
    }
    parse_items(r);
    TN_EACH (kernel, r->program->kernels) {
        share_intrinsics(r, kernel);
        if (!tn_kernel_finish(kernel))
            tn_fail(p->c, TN_NOWHERE, "%s", tn_error(kernel));
    }
}

static void free_kernels(tn_program *program) {
    TN_EACH (kernel, program->kernels)
        tn_kernel_free(kernel);
    TN_EACH (intrinsic, program->intrinsics)
        tn_kernel_free(intrinsic);
    program->kernels = program->intrinsics = (kernel_list){0};
}

static kernel_list keep_list(tn_builder *b, kernel_list list) {
    list.items = (tn_kernel **)tn_duplicate(&b->context, (const void *)list.items,
                                            (size_t)list.count * sizeof *list.items);
    return list;
}

/* Moves the lists out of the parser's arena. */
static void keep_lists(tn_builder *b, void *data) {
    tn_program *program = data;
    program->kernels = keep_list(b, program->kernels);
    program->intrinsics = keep_list(b, program->intrinsics);
}

static void refuse_size(tn_builder *b, void *file) {
    TN_BUILDER_FAIL(b, ((tn_place){file, 1, 1}), "the text is too long; the limit is %d bytes",
                    TN_MAX_SOURCE_BYTES);
}

static void read_text(tn_program *program, tn_kernel *extended, const char *text, size_t size,
                      const char *file) {
    tn_kernel *holder = program->holder;
    if (!text && size) {
        tn_kernel_report(holder, TN_NOWHERE, "the text is null");
        return;
    }
    if (size > TN_MAX_SOURCE_BYTES) {
        tn_kernel_try(holder, refuse_size, (void *)file);
        return;
    }
    tn_context c = {0};
    tn_source *source = tn_source_new(text ? text : "", size, file);
    reading r = {.parser = {.c = &c,
                            .source = source,
                            .terms_left = TN_MAX_TERMS,
                            .steps_left = TN_MAX_STEPS},
                 .program = program,
                 .extended = extended};
    if (!source)
        tn_kernel_report(holder, TN_NOWHERE, tn_error(NULL));
    else if (tn_kernel_add_source(holder, source) && !tn_try(&c, parse_text, &r)) {
        const char *earlier = r.parser.kernel ? tn_error(r.parser.kernel) : NULL;
        tn_kernel_report(holder, earlier ? TN_NOWHERE : c.error_place, earlier ? earlier : c.error);
    }
    if (extended || !tn_kernel_try(holder, keep_lists, program))
        free_kernels(program);
    tn_source_release(source);
    tn_context_release(&c);
}

tn_program *tn_parse(const char *text, size_t size, const char *file) {
    tn_program *program = malloc(sizeof *program);
    if (!program)
        return NULL;
    *program = (tn_program){.holder = tn_kernel_create()};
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

static tn_kernel *item_at(kernel_list list, int index) {
    return index >= 0 && index < list.count ? list.items[index] : NULL;
}

static tn_kernel *item_named(kernel_list list, const char *name) {
    TN_EACH (kernel, list)
        if (name && !strcmp(kernel->name, name))
            return kernel;
    return NULL;
}

int tn_program_kernel_count(const tn_program *program) {
    return program ? program->kernels.count : 0;
}

tn_kernel *tn_program_kernel_at(const tn_program *program, int index) {
    return program ? item_at(program->kernels, index) : NULL;
}

tn_kernel *tn_program_kernel(const tn_program *program, const char *name) {
    return program ? item_named(program->kernels, name) : NULL;
}

int tn_program_intrinsic_count(const tn_program *program) {
    return program ? program->intrinsics.count : 0;
}

tn_kernel *tn_program_intrinsic_at(const tn_program *program, int index) {
    return program ? item_at(program->intrinsics, index) : NULL;
}

tn_kernel *tn_program_intrinsic(const tn_program *program, const char *name) {
    return program ? item_named(program->intrinsics, name) : NULL;
}

/* Not 0 for a null text, which is then refused. */
static size_t size_of(const char *text) {
    return text ? strnlen(text, TN_MAX_SOURCE_BYTES + 1) : 1;
}

static void refuse_count(tn_builder *b, void *count) {
    TN_BUILDER_FAIL(b, TN_NOWHERE, "expected a text with one kernel, but it has %d",
                    *(const int *)count);
}

tn_kernel *tn_kernel_parse(const char *text) {
    tn_program *program = tn_parse(text, size_of(text), NULL);
    if (!program)
        return NULL;
    kernel_list list = program->kernels.count ? program->kernels : program->intrinsics;
    if (list.count != 1) {
        tn_kernel_try(program->holder, refuse_count, &list.count);
        /* The holder stands in for a kernel, which clearing its schedules must not bring to life.
         */
        tn_kernel_invalidate(program->holder, TN_NOWHERE, tn_error(program->holder));
    }
    tn_kernel *kernel = tn_kernel_retain(list.count == 1 ? list.items[0] : program->holder);
    tn_program_free(program);
    return kernel;
}

bool tn_add_schedule(tn_kernel *kernel, const char *text) {
    if (tn_error(kernel))
        return false;
    tn_builder_of(kernel)->reads_schedules = true;
    read_text(&(tn_program){.holder = kernel}, kernel, text, size_of(text), "<schedule>");
    tn_builder_of(kernel)->reads_schedules = false;
    return !tn_error(kernel);
}
