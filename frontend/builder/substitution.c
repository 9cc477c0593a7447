/* Turning instances back into terms as written, with their symbols and tensors replaced. */
#include "frontend/builder/builder.h"

void tn_substitution_add(tn_substitution *s, const void *from, const void *to) {
    *tn_map_slot(&s->b->context, &s->map, from, NULL) = to;
}

const void *tn_substitution_find(tn_substitution *s, const void *from) {
    return *tn_map_slot(&s->b->context, &s->map, from, NULL);
}

/* A padded read means the extents of the tensor that it was written for. */
static void check_padding(tn_builder *b, tn_place where, const tn_array *from, const tn_array *to) {
    TN_EACH (extent, from->extents)
        if (extent && !to->extents.items[extent_at])
            TN_BUILDER_FAIL(b, where, "'%s' is padded here, so its argument '%s' needs extents",
                            from->name, to->name);
}

static const tn_term *rebuild(tn_substitution *s, const tn_term *term) {
    tn_builder *b = s->b;
    tn_place where = s->move ? s->move(s, term->where) : term->where;
    if (term->op == TN_OP_CONSTANT)
        return tn_term_cast(b, where, TN_OP_CAST, term->type,
                            tn_term_literal(b, where, *term->literal));
    if (term->op == TN_OP_SYMBOL) {
        const tn_term *value = tn_substitution_find(s, term->symbol);
        return value ? value : term;
    }
    tn_terms operands = tn_substitute_all(s, term->operands);
    if (tn_conversion_prefix(term->op))
        return tn_term_cast(b, where, term->op, term->type, operands.items[0]);
    if (term->op == TN_OP_READ) {
        const tn_array *array = tn_substitution_find(s, term->array);
        if (array && term->fill)
            check_padding(b, where, term->array, array);
        const tn_term *read = tn_term_read(b, where, array ? array : term->array, operands);
        return term->fill ? tn_term_pad(b, where, read, tn_substitute(s, term->fill)) : read;
    }
    return tn_term_operation(b, where, term->op, operands);
}

const tn_term *tn_substitute(tn_substitution *s, const tn_term *instance) {
    if (!instance)
        return NULL;
    const void **copy = tn_map_slot(&s->b->context, &s->map, instance, NULL);
    if (!*copy)
        *copy = rebuild(s, instance);
    return *copy;
}

tn_terms tn_substitute_all(tn_substitution *s, tn_terms instances) {
    tn_terms copies = {0};
    TN_EACH (instance, instances)
        TN_PUSH(&s->b->context, copies, tn_substitute(s, instance));
    return copies;
}
