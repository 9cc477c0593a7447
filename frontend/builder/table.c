/* Tables: tensors whose values are known while compiling. */
#include "frontend/builder/builder.h"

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

tn_constant tn_table_value(tn_builder *b, tn_type type, const tn_term *value) {
    tn_constant constant;
    if (value->op != TN_OP_CONSTANT)
        TN_BUILDER_FAIL(b, value->where, "a table's value must be a literal");
    if (!tn_can_take(value, type))
        TN_BUILDER_FAIL(b, value->where, "the table holds %s, but is given %s", tn_type_name(type),
                        tn_describe_type(value));
    if (!tn_literal_convert(value->literal, type, &constant))
        TN_BUILDER_FAIL(b, value->where, "%s is out of range for %s",
                        tn_literal_text(&b->context, value->literal), tn_type_name(type));
    return constant;
}
