/* The passes keep no record of stages, so a statement is known by what it stores to. Registers and
 * partial totals end up in a stage's result, so going backwards, each belongs to the stage that was
 * met last. */
#include "lower/owners.h"

typedef struct search {
    tn_context *c;
    tn_pool owners;
    tn_bounded_stage *next; /* the owner of the store that follows */
} search;

static void set_owner(search *f, const void *part, const tn_bounded_stage *b) {
    if (part)
        *tn_map_slot(f->c, &f->owners, part, NULL) = b;
}

static void claim(search *f, const tn_bounded_stage *b) {
    if (b->stage->kind != TN_STAGE_LOOP)
        set_owner(f, b->result->memory.buffer, b);
    set_owner(f, b->boxes, b);
    TN_EACH (loop, b->nest)
        set_owner(f, loop->counter, b);
    TN_EACH (inner, b->inner_stages)
        if (inner->computed->owner == b)
            claim(f, inner);
}

/* An intrinsic's output is its last pointer. */
static const tn_buffer *stored_buffer(const tn_statement *s) {
    const tn_buffer *buffer = s->kind == TN_STORE ? s->store.buffer : NULL;
    for (int i = 0; s->kind == TN_CALL && i < s->call.arguments.count; i++)
        buffer = s->call.arguments.items[i].buffer ? s->call.arguments.items[i].buffer : buffer;
    while (buffer && buffer->stands_for)
        buffer = buffer->stands_for;
    return buffer;
}

/* `around` is the stage of the innermost loop, which tells the versions of one tensor apart. */
static tn_bounded_stage *visit(search *f, const tn_statement *s, tn_bounded_stage *around) {
    tn_bounded_stage *counted =
        s->kind == TN_FOR ? tn_owner_of(f->c, &f->owners, s->loop.var) : NULL;
    tn_bounded_stage *owner = around;
    const tn_buffer *buffer = stored_buffer(s);
    if (buffer) {
        if (!tn_owner_of(f->c, &f->owners, buffer))
            set_owner(f, buffer, f->next);
        bool is_own =
            around->stage->kind != TN_STAGE_LOOP && around->result->memory.buffer == buffer;
        owner = f->next = is_own ? around : tn_owner_of(f->c, &f->owners, buffer);
    }
    if (s->kind == TN_IF && s->branch.otherwise)
        visit(f, s->branch.otherwise, around);
    if (s->body)
        owner = visit(f, s->body, counted ? counted : around);
    for (int i = s->kind == TN_BLOCK ? s->block.count : 0; i-- > 0;) {
        tn_bounded_stage *inner = visit(f, s->block.items[i], around);
        owner = i == s->block.count - 1 ? inner : owner;
    }
    owner = counted ? counted : owner;
    set_owner(f, s, owner);
    return owner;
}

tn_pool tn_find_owners(tn_context *c, tn_bounded_stage *root, const tn_statement *code) {
    search f = {c, .next = root};
    claim(&f, root);
    visit(&f, code, root);
    return f.owners;
}

int tn_sliding_dimension(const tn_bounded_stage *b, const tn_var *var) {
    for (int d = 0; d < b->requested.count; d++)
        if (tn_bounded_loop_of(b, b->stage->result_axes.items[d])->start == var->index)
            return d;
    return -1;
}
