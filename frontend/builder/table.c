/* Tables: tensors whose values are known while compiling. */
#include "frontend/builder/builder.h"
#include "ir/interpreter/arithmetic.h"

#include <string.h>

/* A copy of this many values counts as one term. */
enum { VALUES_PER_TERM = 16 };

int tn_table_size(tn_builder *b, tn_place where, const char *name, tn_terms extents) {
    uint64_t size = 1;
    TN_EACH (extent, extents) {
        const tn_literal *literal = extent->op == TN_OP_CONSTANT ? extent->literal : NULL;
        if (!literal || literal->is_real || literal->is_negative ||
            !(literal->magnitude || literal->is_huge))
            TN_BUILDER_FAIL(b, where,
                            "each extent of table '%s' must be a positive integer literal", name);
        if (literal->is_huge || literal->magnitude > TN_MAX_TABLE / size)
            TN_BUILDER_FAIL(b, where,
                            "table '%s' has too many values; the limit is %d\n"
                            "  hint: pass it as a const input",
                            name, TN_MAX_TABLE);
        size *= literal->magnitude;
    }
    return (int)size;
}

/* A float goes through a literal, so that it is one that the text form can spell. */
static tn_constant constant_of(tn_type type, tn_word word) {
    tn_constant constant = {.integer = (int64_t)word};
    if (tn_type_is_float(type)) {
        tn_literal literal = tn_literal_real(tn_word_to_real(type, word));
        tn_literal_convert(&literal, type, &constant);
    }
    return constant;
}

tn_constant tn_table_element(tn_type type, const void *element) {
    return constant_of(type, tn_word_load(type, element));
}

static tn_word evaluate(tn_context *c, tn_pool *known, const tn_term *term) {
    if (term->op == TN_OP_CONSTANT)
        return tn_word_from_constant(term->type, term->constant);
    const void **slot = tn_map_slot(c, known, term, NULL);
    if (!*slot) {
        tn_word x[3] = {0};
        TN_EACH (operand, term->operands)
            x[operand_at] = evaluate(c, known, operand);
        tn_type from = term->operands.items[0]->type;
        *slot = TN_MAKE(c, tn_word,
                        term->op == TN_OP_SELECT ? x[x[0] ? 1 : 2]
                        : tn_conversion_prefix(term->op)
                            ? tn_word_convert(term->op, term->type, from, x[0])
                            : tn_word_apply(term->op, from, x[0], x[1]));
    }
    return *(const tn_word *)*slot;
}

tn_constant tn_table_value(tn_builder *b, tn_place where, tn_type type, const tn_term *value) {
    if (!tn_is_over_sizes(value) || value->uses & (TN_USES_SIZE | TN_USES_FEATURE))
        TN_BUILDER_FAIL(b, where,
                        "a table's value is computed from literals alone\n"
                        "  hint: for other values, define a temporary");
    if (!tn_can_take(value, type))
        TN_BUILDER_FAIL(b, where, "the table holds %s, but is given %s", tn_type_name(type),
                        tn_describe_type(value));
    const tn_term *instance = tn_instantiate_constant(b, value, type);
    if (instance->op == TN_OP_CONSTANT)
        return instance->constant;
    return constant_of(type, evaluate(&b->context, &(tn_pool){0}, instance));
}

static bool have_same_shape(const tn_array *first, const tn_array *second) {
    if (first->type != second->type || first->extents.count != second->extents.count)
        return false;
    TN_EACH (extent, first->extents)
        if (extent->constant.integer != second->extents.items[extent_at]->constant.integer)
            return false;
    return true;
}

const tn_array *tn_import_table(tn_builder *b, tn_place where, const tn_array *table) {
    int size = tn_table_size(b, where, table->name, table->extents);
    size_t bytes = (size_t)size * sizeof *table->values;
    tn_meaning *meaning = tn_meaning_of(b, table->name);
    if (meaning->table && have_same_shape(meaning->table, table) &&
        !memcmp((const void *)meaning->table->values, (const void *)table->values, bytes))
        return meaning->table;
    for (int i = 0; i < size; i += VALUES_PER_TERM)
        tn_count_term(b, where);
    tn_terms extents = {0};
    TN_EACH (extent, table->extents)
        TN_PUSH(&b->context, extents, tn_term_literal(b, where, *extent->literal));
    tn_array *copy = tn_new_tensor(b, where, table->name, TN_ROLE_TABLE, table->type, extents);
    copy->values = tn_duplicate(&b->context, table->values, bytes);
    return meaning->table = copy;
}
