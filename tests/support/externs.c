#include "tests/support/externs.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { STAND_IN_COUNT = 4 };

static const tn_kernel *intrinsics[STAND_IN_COUNT];
static atomic_int call_count;
static _Atomic int64_t last_sizes[EXTERN_MAX_WORDS];

static void interpret(const tn_kernel *intrinsic, void **words) {
    void *arguments[EXTERN_MAX_WORDS];
    int tensors = intrinsic->parameters.count;
    for (int i = 0; i < tensors; i++)
        arguments[i] = words[i];
    for (int i = 0; i < intrinsic->sizes.count; i++) {
        arguments[tensors + i] = &words[tensors + i];
        last_sizes[i] = (intptr_t)words[tensors + i];
    }
    tn_context c = {0};
    if (tn_interpret(&c, intrinsic, arguments) != TN_OK)
        abort();
    tn_context_release(&c);
    call_count++;
}

/* Pointers and sizes are passed alike on both architectures, and surplus words are ignored. */
#define STAND_IN(n)                                                                                \
    static void stand_in_##n(void *a, void *b, void *c, void *d, void *e, void *f, void *g,        \
                             void *h, void *i, void *j, void *k, void *l, void *m, void *o,        \
                             void *p, void *q) {                                                   \
        interpret(intrinsics[n], (void *[]){a, b, c, d, e, f, g, h, i, j, k, l, m, o, p, q});      \
    }
STAND_IN(0)
STAND_IN(1)
STAND_IN(2)
STAND_IN(3)

static const tn_function_pointer stand_ins[STAND_IN_COUNT] = {
    (tn_function_pointer)stand_in_0, (tn_function_pointer)stand_in_1,
    (tn_function_pointer)stand_in_2, (tn_function_pointer)stand_in_3};

static bool is_linked(const trial *t, const char *symbol) {
    for (int i = 0; i < t->link_count; i++)
        if (!strcmp(t->links[i].symbol, symbol))
            return true;
    return false;
}

void externs_link(sample *s) {
    TN_LIST(tn_link) links = {0};
    int used = 0;
    for (int i = 0; i < tn_program_intrinsic_count(s->program); i++) {
        const tn_kernel *intrinsic = tn_program_intrinsic_at(s->program, i);
        const char *symbol = intrinsic->implementation->symbol;
        if (!symbol || is_linked(&s->trial, symbol))
            continue;
        if (used == STAND_IN_COUNT ||
            intrinsic->parameters.count + intrinsic->sizes.count > EXTERN_MAX_WORDS)
            sample_refuse(s, "a trial cannot stand in for these intrinsics");
        intrinsics[used] = intrinsic;
        TN_PUSH(&s->context, links, (tn_link){symbol, stand_ins[used++]});
    }
    for (int i = 0; i < s->trial.link_count; i++)
        TN_PUSH(&s->context, links, s->trial.links[i]);
    s->options.links = links.items;
    s->options.link_count = links.count;
    call_count = 0;
}

int externs_call_count(void) {
    return call_count;
}

int64_t externs_last_size(int position) {
    return last_sizes[position];
}
