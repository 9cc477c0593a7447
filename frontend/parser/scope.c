/* What a name refers to where it stands: an axis, an alias, an argument, a size, a scalar or a
 * tensor. */
#include "frontend/parser/parser.h"

#include <string.h>

/* Holds the term of the axis or alias of this name while that is in scope, and else null. */
static const void **local_named(tn_parser *p, const char *name) {
    return tn_map_slot(p->c, &p->locals, tn_meaning_of(p->b, name), NULL);
}

void tn_enter_scope(tn_parser *p, tn_place where, const char *name, const tn_term *value) {
    const void **local = local_named(p, name);
    if (*local)
        tn_fail(p->c, where, "'%s' is already in use here; names cannot be shadowed", name);
    TN_PUSH(p->c, p->scope, name);
    if (*name != '$')
        TN_PUSH(p->c, p->axes, tn_is_axis(value) ? value->symbol->name : "");
    *local = value;
}

void tn_leave_scope(tn_parser *p, int height) {
    while (p->scope.count > height) {
        const char *name = p->scope.items[--p->scope.count];
        *local_named(p, name) = NULL;
        p->axes.count -= *name != '$';
    }
}

bool tn_is_in_scope(tn_parser *p, const char *name) {
    const tn_term *value = tn_meaning_of(p->b, name)->value;
    return *local_named(p, name) || (value && !tn_is_axis(value));
}

const tn_array *tn_lookup_tensor(tn_parser *p, tn_place where, const char *name) {
    const tn_array *tensor = p->function ? NULL : tn_meaning_of(p->b, name)->tensor;
    tn_item *item = tensor ? NULL : tn_find_item(p->contents, name);
    if (!item || item->kind != TN_ITEM_TABLE)
        return tensor;
    tn_build_item(p, where, item);
    if (item->reader != p->b)
        item->copy = tn_import_table(p->b, where, item->table);
    item->reader = p->b;
    return item->copy;
}

/* A function of terms sees nothing of the kernel that calls it. */
static void check_outside_function(tn_parser *p, tn_place where, const char *what,
                                   const char *name) {
    if (p->function)
        tn_fail(p->c, where,
                "unknown %s '%s'\n  hint: a function of terms sees only the file's tables, and its "
                "arguments, which are single values",
                what, name);
}

const tn_array *tn_find_tensor(tn_parser *p, tn_place where, const char *name) {
    const tn_array *tensor = tn_lookup_tensor(p, where, name);
    if (tensor)
        return tensor;
    check_outside_function(p, where, "tensor", name);
    if (p->defining && !strcmp(name, p->defining))
        tn_fail(p->c, where,
                "'%s' cannot be read in its own first statement\n  hint: for a recurrence, give it "
                "first values, then write 'for i in 1..N { %s[i] = ... }'",
                name, name);
    const tn_meaning *meaning = tn_meaning_of(p->b, name);
    if (meaning->value && !tn_is_axis(meaning->value))
        tn_fail(p->c, where, "'%s' is a %s, not a tensor", name,
                meaning->value->symbol->kind == TN_SYMBOL_SIZE ? "size" : "scalar");
    tn_names names = {0};
    TN_EACH (array, p->b->kernel.arrays)
        TN_PUSH(p->c, names, array->name);
    tn_fail(p->c, where, "unknown tensor '%s'%s", name,
            tn_suggest(p->c, name, names.items, names.count));
}

static _Noreturn void refuse_value(tn_parser *p, tn_place where, const tn_meaning *meaning) {
    const char *name = meaning->name;
    const tn_array *tensor = tn_lookup_tensor(p, where, name);
    if (tensor)
        tn_fail(p->c, where, "'%s' is a tensor; read an element, as in %s[%s]", name, name,
                tensor->extents.count ? "..." : "");
    check_outside_function(p, where, "name", name);
    if (p->is_on_left && *name != '$')
        tn_fail(p->c, where, TN_SCATTER_ERROR, name, name);
    tn_names names = p->scope;
    TN_EACH (symbol, p->b->kernel.symbols)
        if (symbol->kind != TN_SYMBOL_AXIS)
            TN_PUSH(p->c, names, symbol->name);
    const char *hint = meaning->value ? "an axis is known only in its own stage or reduction"
                                      : "a size name must appear in the signature";
    const char *suggestion = tn_suggest(p->c, name, names.items, names.count);
    if (*suggestion || *name == '$')
        tn_fail(p->c, where, "unknown name '%s'%s", name, suggestion);
    tn_fail(p->c, where, "unknown name '%s'\n  hint: %s", name, hint);
}

const tn_term *tn_find_value(tn_parser *p, tn_place where, const char *name) {
    const tn_term *local = *local_named(p, name);
    if (local)
        return local;
    const tn_meaning *meaning = tn_meaning_of(p->b, name);
    if (!p->function && meaning->value && !tn_is_axis(meaning->value))
        return meaning->value;
    if (!p->declares_sizes || *name == '$')
        refuse_value(p, where, meaning);
    return tn_declare_size(p->b, where, name);
}
