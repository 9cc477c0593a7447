/* rename: a statement whose tensor the next one overwrites defines a temporary instead, which can
 * be inlined, computed in blocks and rewritten.
 *
 *   Y[i] = a; Y[i] = f(Y[i])    ->    Y.first[i] = a; Y[i] = f(Y.first[i]) */
#include "schedule/statements/edit.h"

const char *tn_rename_obstacle(tn_editor *e, int at, int *next) {
    const tn_definition *first = tn_editor_statement(e, at);
    *next = first->indices.count ? -1 : tn_next_store(e, at);
    if (*next < 0 || tn_editor_statement(e, *next)->indices.count)
        return tn_format(e->c,
                         "'%s' and the next store to '%s' must each cover all of it, in one `for`",
                         tn_definition_name(first), first->array->name);
    return NULL;
}

typedef struct renaming {
    tn_context *c;
    const tn_array *from, *to;
} renaming;

static const tn_term *read_renamed(void *data, const tn_term *read) {
    const renaming *r = data;
    if (read->array->id != r->from->id)
        return read;
    tn_term *renamed = tn_duplicate(r->c, read, sizeof *read);
    renamed->array = r->to;
    return renamed;
}

void tn_rename_version(tn_editor *e, int at, int next) {
    next += tn_separate_sum(e, next);
    int added = tn_separate_sum(e, at);
    const tn_definition *first = tn_editor_statement(e, at + added);
    renaming r = {e->c, first->array, tn_divert(e, at + added, "first")->array};
    tn_change_reads(e, (tn_statement_run){at + added + 1, next + added + 1, first->loops.count},
                    read_renamed, &r);
}
