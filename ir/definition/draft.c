/* Making drafts. Each sums up its operands, so that no check has to walk an expression. */
#include "ir/definition/builder.h"

int tn_draft_position(tn_drafts list, const tn_draft *draft) {
    TN_EACH (item, list)
        if (item == draft)
            return item_at;
    return -1;
}

static tn_drafts copy_list(tn_builder *b, tn_drafts list) {
    void *items = tn_duplicate(&b->context, (const void *)list.items,
                               (size_t)list.count * sizeof *list.items);
    return (tn_drafts){(tn_draft **)items, list.count, list.count};
}

/* The free axes of all the operands. It shares an operand's list where that has them all. */
static tn_drafts join_free_axes(tn_builder *b, const tn_draft *draft) {
    tn_draft *items[2 * TN_MAX_RANK];
    tn_drafts all = {items, 0, 0}, longest = {0};
    TN_EACH (operand, draft->operands) {
        if (operand->free_axes.count > longest.count)
            longest = operand->free_axes;
        TN_EACH (axis, operand->free_axes) {
            if (tn_draft_position(all, axis) >= 0)
                continue;
            if (all.count == TN_COUNT(items))
                TN_BUILDER_FAIL(b, draft->where, "too many axes in one expression; the limit is %d",
                                TN_COUNT(items));
            items[all.count++] = axis;
        }
    }
    return all.count == longest.count ? longest : copy_list(b, all);
}

tn_draft *tn_draft_new(tn_builder *b, tn_place where, tn_draft_kind kind, tn_type type,
                       tn_drafts operands) {
    tn_count_term(b, where);
    tn_draft *draft = TN_MAKE(&b->context, tn_draft, .kind = kind, .type = type, .height = 1,
                              .where = where, .operands = copy_list(b, operands));
    if (kind == TN_DRAFT_AXIS || kind == TN_DRAFT_TENSOR)
        return draft;
    TN_EACH (operand, operands) {
        if (operand->height >= TN_MAX_NESTING)
            TN_BUILDER_FAIL(b, where,
                            "the expression is nested too deeply; the limit is %d operations",
                            TN_MAX_NESTING);
        draft->uses |= operand->uses;
        if (operand->height >= draft->height)
            draft->height = operand->height + 1;
    }
    draft->free_axes = join_free_axes(b, draft);
    return draft;
}

tn_draft *tn_draft_literal(tn_builder *b, tn_place where, tn_literal literal) {
    tn_draft *draft = tn_draft_new(b, where, TN_DRAFT_LITERAL, TN_NO_TYPE, (tn_drafts){0});
    draft->op = TN_OP_CONSTANT;
    draft->literal = literal;
    if (literal.is_real) {
        draft->needs = TN_NEEDS_FLOAT;
        draft->uses = TN_USES_OTHER_TYPE;
    }
    return draft;
}

static bool is_bare_literal(const tn_draft *draft) {
    return draft->kind == TN_DRAFT_LITERAL && !draft->type;
}

static tn_draft *new_operation(tn_builder *b, tn_place where, tn_op op, const char *name,
                               tn_drafts operands) {
    tn_draft *draft = tn_draft_new(b, where, TN_DRAFT_OPERATION, TN_NO_TYPE, operands);
    draft->op = op;
    tn_infer_type(b, draft, name);
    if (draft->needs & TN_NEEDS_FLOAT)
        draft->uses |= TN_USES_OTHER_TYPE;
    return draft;
}

tn_draft *tn_draft_operation(tn_builder *b, tn_place where, tn_op op, tn_drafts operands) {
    /* The sign is part of a literal, or -128 would be no i8. */
    if (op == TN_OP_NEG && is_bare_literal(operands.items[0])) {
        tn_literal literal = operands.items[0]->literal;
        literal.is_negative = !literal.is_negative;
        return tn_draft_literal(b, where, literal);
    }
    return new_operation(b, where, op, tn_operators[op].name, operands);
}

tn_draft *tn_draft_clamp(tn_builder *b, tn_place where, tn_draft *value, tn_draft *low,
                         tn_draft *high) {
    tn_draft *raised = new_operation(b, where, TN_OP_MAX, "clamp", TN_DRAFTS(value, low));
    return new_operation(b, where, TN_OP_MIN, "clamp", TN_DRAFTS(raised, high));
}

tn_draft *tn_draft_cast(tn_builder *b, tn_place where, tn_op op, tn_type type, tn_draft *value) {
    tn_check_number_type(b, where, type);
    if (op == TN_OP_SATURATE && !tn_type_is_integer(type))
        TN_BUILDER_FAIL(b, where, "only a cast to an integer type can saturate, not one to %s",
                        tn_type_name(type));
    if (value->type == type)
        return value;
    bool gives_type = op == TN_OP_CAST && tn_can_take(value, type);
    tn_draft *draft;
    if (gives_type && is_bare_literal(value)) {
        draft = tn_draft_literal(b, value->where, value->literal);
        draft->type = type;
        draft->needs = 0;
    } else {
        draft = tn_draft_new(b, where, TN_DRAFT_OPERATION, type, TN_DRAFTS(value));
        draft->operand_type = gives_type ? type : tn_default_type(value);
        draft->op = value->type == TN_BOOL || draft->operand_type == type ? TN_OP_CAST : op;
    }
    if (type != TN_I64)
        draft->uses |= TN_USES_OTHER_TYPE;
    return draft;
}

static bool is_plainly_within(tn_builder *b, const tn_draft *index, tn_draft *extent) {
    if (index->kind == TN_DRAFT_AXIS)
        return tn_same_extent(b, index->operands.items[0], extent);
    return index->kind == TN_DRAFT_LITERAL && extent->kind == TN_DRAFT_LITERAL &&
           !index->literal.is_negative && index->literal.magnitude < extent->literal.magnitude;
}

static tn_draft *new_read(tn_builder *b, tn_place where, tn_draft *tensor, tn_drafts operands,
                          bool reads_old_value) {
    tn_draft *read = tn_draft_new(b, where, TN_DRAFT_READ, tensor->array->type, operands);
    read->op = TN_OP_READ;
    read->tensor = tensor;
    read->reads_old_value = reads_old_value;
    read->uses |= TN_USES_TENSOR | (reads_old_value ? TN_USES_OLD_VALUE : 0U);
    return read;
}

tn_draft *tn_draft_read(tn_builder *b, tn_place where, tn_draft *tensor, tn_drafts indices) {
    if (!tensor->array)
        TN_BUILDER_FAIL(b, where, "'%s' is no input or stage of the kernel, and cannot be read",
                        tensor->name);
    int rank = tensor->operands.count;
    if (indices.count != rank)
        TN_BUILDER_FAIL(b, where, "'%s' has rank %d, but is read with %d %s", tensor->name, rank,
                        indices.count, indices.count == 1 ? "index" : "indices");
    tn_draft *read = new_read(b, where, tensor, indices, !tensor->is_defined);
    TN_EACH (index, indices) {
        if (!tn_type_is_integer(tn_default_type(index)))
            TN_BUILDER_FAIL(b, where, "index %d of '%s' must be an integer, not %s", index_at + 1,
                            tensor->name, tn_describe_type(index));
        if (!is_plainly_within(b, index, tensor->operands.items[index_at]))
            read->uses |= TN_USES_RISKY_READ;
    }
    return read;
}

tn_draft *tn_draft_pad(tn_builder *b, tn_place where, tn_draft *read, tn_draft *fill) {
    if (read->kind != TN_DRAFT_READ || read->is_padded)
        TN_BUILDER_FAIL(b, where, "'pad' takes the read of a tensor first, as in pad(X[i - 1], 0)");
    tn_drafts operands = read->operands;
    TN_PUSH(&b->context, operands, fill);
    tn_draft *padded = new_read(b, read->where, read->tensor, operands, read->reads_old_value);
    padded->is_padded = true;
    if (!tn_can_take(fill, read->type))
        TN_BUILDER_FAIL(b, where, "'pad' mixes %s and %s", tn_describe_type(read),
                        tn_describe_type(fill));
    return padded;
}

tn_draft *tn_draft_reduction(tn_builder *b, tn_place where, tn_op op, tn_draft *value,
                             tn_drafts axes) {
    const char *name = tn_reduction_name(op);
    tn_check_axes(b, where, axes);
    if (!axes.count)
        TN_BUILDER_FAIL(b, where, "'%s' needs an axis", name);
    if (axes.count > 1 && (op == TN_OP_ARGMAX || op == TN_OP_ARGMIN))
        TN_BUILDER_FAIL(b, where, "'%s' takes one axis, not %d", name, axes.count);
    tn_draft *draft = tn_draft_new(b, where, TN_DRAFT_REDUCTION, TN_NO_TYPE, TN_DRAFTS(value));
    draft->op = op;
    draft->axes = copy_list(b, axes);
    tn_infer_type(b, draft, name);
    draft->uses |=
        TN_USES_REDUCTION | (draft->uses & TN_USES_RISKY_READ ? TN_USES_RISKY_REDUCTION : 0U);
    draft->free_axes = (tn_drafts){0};
    TN_EACH (axis, value->free_axes)
        if (tn_draft_position(axes, axis) < 0)
            TN_PUSH(&b->context, draft->free_axes, axis);
    return draft;
}

tn_draft *tn_draft_has(tn_builder *b, tn_place where, const char *feature) {
    tn_check_name(&b->context, where, feature, TN_NAME_LLVM, "a feature");
    tn_draft *draft = tn_draft_new(b, where, TN_DRAFT_OPERATION, TN_BOOL, (tn_drafts){0});
    draft->op = TN_OP_HAS;
    draft->name = tn_meaning_of(b, feature)->name;
    draft->uses = TN_USES_FEATURE;
    return draft;
}
