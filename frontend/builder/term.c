/* Making terms. Each notes its height, its free axes and what occurs in it, so that no check has to
 * walk an expression. */
#include "frontend/builder/builder.h"

int tn_term_position(tn_terms list, const tn_term *term) {
    TN_EACH (item, list)
        if (item == term)
            return item_at;
    return -1;
}

static tn_terms copy_list(tn_builder *b, tn_terms list) {
    void *items = tn_duplicate(&b->context, (const void *)list.items,
                               (size_t)list.count * sizeof *list.items);
    return (tn_terms){(const tn_term **)items, list.count, list.count};
}

/* The free axes of all the operands. It shares an operand's list where that has them all. */
static tn_terms join_free_axes(tn_builder *b, const tn_term *term) {
    const tn_term *items[2 * TN_MAX_RANK + TN_MAX_FOR_DEPTH];
    tn_terms all = {items, 0, 0}, longest = {0};
    TN_EACH (operand, term->operands) {
        if (operand->free_axes.count > longest.count)
            longest = operand->free_axes;
        TN_EACH (axis, operand->free_axes) {
            if (tn_term_position(all, axis) >= 0)
                continue;
            tn_check_limit(&b->context, term->where, all.count + 1, TN_COUNT(items),
                           "axes in one expression");
            items[all.count++] = axis;
        }
    }
    return all.count == longest.count ? longest : copy_list(b, all);
}

tn_term *tn_term_new(tn_builder *b, tn_place where, tn_op op, tn_type type, tn_terms operands) {
    tn_count_term(b, where);
    tn_term *term = TN_MAKE(&b->context, tn_term, op, type, .where = where,
                            .operands = copy_list(b, operands), .height = 1);
    TN_EACH (operand, operands) {
        if (operand->height >= TN_MAX_NESTING)
            TN_BUILDER_FAIL(b, where,
                            "the expression is nested too deeply; the limit is %d operations",
                            TN_MAX_NESTING);
        term->uses |= operand->uses;
        if (operand->height >= term->height)
            term->height = operand->height + 1;
    }
    term->free_axes = join_free_axes(b, term);
    return term;
}

tn_term *tn_term_literal(tn_builder *b, tn_place where, tn_literal literal) {
    tn_term *term = tn_term_new(b, where, TN_OP_CONSTANT, TN_NO_TYPE, (tn_terms){0});
    term->literal = tn_duplicate(&b->context, &literal, sizeof literal);
    if (literal.is_real) {
        term->needs = TN_NEEDS_FLOAT;
        term->uses = TN_USES_OTHER_TYPE;
    }
    return term;
}

const tn_term *tn_term_number(tn_builder *b, tn_place where, const char *text) {
    tn_literal literal;
    if (!text || !tn_literal_parse(text, &literal))
        TN_BUILDER_FAIL(b, where, "'%.40s' is not a number", text ? text : "");
    return tn_term_literal(b, where, literal);
}

static bool is_untyped_literal(const tn_term *term) {
    return term->op == TN_OP_CONSTANT && !term->type;
}

const tn_term *tn_term_named_operation(tn_builder *b, tn_place where, tn_op op, const char *name,
                                       tn_terms operands) {
    tn_term *term = tn_term_new(b, where, op, TN_NO_TYPE, operands);
    tn_infer_type(b, term, name);
    if (term->needs & TN_NEEDS_FLOAT)
        term->uses |= TN_USES_OTHER_TYPE;
    return term;
}

const tn_term *tn_term_operation(tn_builder *b, tn_place where, tn_op op, tn_terms operands) {
    /* The sign is part of a literal, or -128 would be no i8. */
    if (op == TN_OP_NEG && is_untyped_literal(operands.items[0])) {
        tn_literal literal = *operands.items[0]->literal;
        literal.is_negative = !literal.is_negative;
        return tn_term_literal(b, where, literal);
    }
    return tn_term_named_operation(b, where, op, tn_operators[op].name, operands);
}

/* The type whose bits `value` gives to `type`. Literals alone take one of the right width. */
static tn_type source_of_bits(tn_builder *b, tn_place where, tn_type type, const tn_term *value) {
    int size = tn_type_size(type);
    tn_type source = value->type;
    if (!source && value->needs & TN_NEEDS_FLOAT)
        source = size == 8 ? TN_F64 : TN_F32;
    else if (!source)
        source = size == 8 ? TN_U64 : size == 4 ? TN_U32 : size == 2 ? TN_U16 : TN_U8;
    if (source == TN_BOOL || tn_type_size(source) != size)
        TN_BUILDER_FAIL(b, where,
                        "'as_%s' takes a number of %d bits, not %s\n  hint: cast it first",
                        tn_type_name(type), 8 * size, tn_describe_type(value));
    return source;
}

const tn_term *tn_term_cast(tn_builder *b, tn_place where, tn_op op, tn_type type,
                            const tn_term *value) {
    tn_check_number_type(b, where, type);
    if (op == TN_OP_SATURATE && !tn_type_is_integer(type))
        TN_BUILDER_FAIL(b, where, "only a cast to an integer type can saturate, not one to %s",
                        tn_type_name(type));
    if (value->type == type)
        return value;
    tn_type source =
        op == TN_OP_BITCAST ? source_of_bits(b, where, type, value) : tn_default_type(value);
    /* Between integers of one width, a cast keeps the bits too. */
    if (op == TN_OP_BITCAST && tn_type_is_integer(source) && tn_type_is_integer(type))
        op = TN_OP_CAST;
    /* f64(1 / 3) divides in f64, whereas i32(0.5) converts an f32. */
    bool gives_type = op == TN_OP_CAST && tn_can_take(value, type);
    tn_term *term;
    if (gives_type && is_untyped_literal(value)) {
        term = tn_term_literal(b, value->where, *value->literal);
        term->type = type;
        term->needs = 0;
    } else {
        term = tn_term_new(b, where, op, type, TN_TERMS(value));
        term->operand_type = gives_type ? type : source;
        if (value->type == TN_BOOL || term->operand_type == type)
            term->op = TN_OP_CAST;
    }
    if (type != TN_I64)
        term->uses |= TN_USES_OTHER_TYPE;
    return term;
}

static bool is_plainly_within(tn_builder *b, const tn_term *index, const tn_term *extent) {
    if (!extent)
        return false;
    if (tn_is_axis(index))
        return index->symbol->extent && tn_same_extent(b, index->symbol->extent, extent);
    return index->op == TN_OP_CONSTANT && extent->op == TN_OP_CONSTANT &&
           !index->literal->is_negative && index->literal->magnitude < extent->literal->magnitude;
}

static tn_term *new_read(tn_builder *b, tn_place where, const tn_array *tensor, tn_terms operands) {
    tn_term *read = tn_term_new(b, where, TN_OP_READ, tensor->type, operands);
    read->array = tensor;
    read->uses |= TN_USES_TENSOR | (tensor->is_defined ? 0U : TN_USES_OLD_VALUE);
    return read;
}

const tn_term *tn_term_read(tn_builder *b, tn_place where, const tn_array *tensor,
                            tn_terms indices) {
    if (!tensor->type)
        TN_BUILDER_FAIL(b, where, "'%s' is no input or stage of the kernel, and cannot be read",
                        tensor->name);
    tn_check_alive(b, where, tensor);
    int rank = tensor->extents.count;
    if (indices.count != rank)
        TN_BUILDER_FAIL(b, where, "'%s' has rank %d, but is read with %d %s", tensor->name, rank,
                        indices.count, indices.count == 1 ? "index" : "indices");
    tn_term *read = new_read(b, where, tensor, indices);
    TN_EACH (index, indices) {
        tn_check_index_type(b, where, tensor->name, index_at, index);
        if (!is_plainly_within(b, index, tensor->extents.items[index_at]))
            read->uses |= TN_USES_RISKY_READ;
    }
    return read;
}

const tn_term *tn_term_pad(tn_builder *b, tn_place where, const tn_term *read,
                           const tn_term *fill) {
    if (read->needs == TN_NEEDS_UNKNOWN)
        return read;
    if (read->op != TN_OP_READ || read->fill)
        TN_BUILDER_FAIL(b, where, "'pad' takes the read of a tensor first, as in pad(X[i - 1], 0)");
    if (tn_is_unbounded(read->array))
        TN_BUILDER_FAIL(b, where,
                        "'%s' has no extents, so it cannot be padded\n  hint: pad the reads in its "
                        "statement, or give its axes extents",
                        read->array->name);
    /* The fill counts towards the term's height, uses and axes as an operand does. */
    tn_terms operands = read->operands;
    TN_PUSH(&b->context, operands, fill);
    tn_term *padded = new_read(b, read->where, read->array, operands);
    padded->operands = read->operands;
    padded->fill = fill;
    if (!tn_can_take(fill, read->type))
        TN_BUILDER_FAIL(b, where, "'pad' mixes %s and %s", tn_describe_type(read),
                        tn_describe_type(fill));
    return padded;
}

/* Adds the axes that `term` uses, but for those in `bound`. */
static void add_free_axes(tn_builder *b, tn_terms *axes, const tn_term *term, tn_terms bound) {
    TN_EACH (axis, term->free_axes)
        if (tn_term_position(bound, axis) < 0 && tn_term_position(*axes, axis) < 0)
            TN_PUSH(&b->context, *axes, axis);
}

const tn_term *tn_term_reduction(tn_builder *b, tn_place where, tn_op op, const tn_term *value,
                                 tn_terms axes) {
    const char *name = tn_reduction_name(op);
    tn_check_axes(b, where, axes);
    if (!axes.count)
        TN_BUILDER_FAIL(b, where, "'%s' needs an axis", name);
    if (axes.count > 1 && tn_op_gives_place(op))
        TN_BUILDER_FAIL(b, where, "'%s' takes one axis, not %d", name, axes.count);
    /* The bounds count towards the term's height, uses and axes as operands do. */
    tn_terms parts = {0}, free_axes = {0};
    TN_PUSH(&b->context, parts, value);
    add_free_axes(b, &free_axes, value, axes);
    TN_EACH (axis, axes) {
        if (!tn_is_bounded(axis->symbol))
            TN_BUILDER_FAIL(b, where, "'%s' needs a range for axis '%s'", name, axis->symbol->name);
        const tn_term *const bounds[] = {axis->symbol->start, axis->symbol->end};
        for (int i = 0; i < TN_COUNT(bounds); i++) {
            if (!bounds[i])
                continue;
            TN_PUSH(&b->context, parts, bounds[i]);
            add_free_axes(b, &free_axes, bounds[i], (tn_terms){axes.items, axis_at, 0});
        }
    }
    tn_term *term = tn_term_new(b, where, op, TN_NO_TYPE, parts);
    term->operands.count = 1;
    term->axes = copy_list(b, axes);
    term->free_axes = free_axes;
    tn_infer_type(b, term, name);
    term->uses |=
        TN_USES_REDUCTION | (term->uses & TN_USES_RISKY_READ ? TN_USES_RISKY_REDUCTION : 0U);
    return term;
}

const tn_term *tn_term_has(tn_builder *b, tn_place where, const char *feature) {
    tn_check_name(&b->context, where, feature, TN_NAME_LLVM, "a feature");
    tn_term *term = tn_term_new(b, where, TN_OP_HAS, TN_BOOL, (tn_terms){0});
    term->feature = tn_meaning_of(b, feature)->name;
    term->uses = TN_USES_FEATURE;
    return term;
}

const tn_term *tn_term_unknown(tn_builder *b, tn_place where) {
    tn_term *term = tn_term_new(b, where, TN_OP_SYMBOL, TN_NO_TYPE, (tn_terms){0});
    term->symbol = TN_MAKE(&b->context, tn_symbol, "", .kind = TN_SYMBOL_SCALAR);
    term->uses = TN_USES_SCALAR;
    term->needs = TN_NEEDS_UNKNOWN;
    return term;
}

tn_term *tn_term_name(tn_builder *b, tn_place where, const char *name) {
    tn_check_name(&b->context, where, name, TN_NAME_DOTTED, "a tensor");
    tn_term *term = tn_term_new(b, where, TN_OP_NONE, TN_NO_TYPE, (tn_terms){0});
    term->array =
        TN_MAKE(&b->context, tn_array, tn_meaning_of(b, name)->name, .role = TN_ROLE_TEMPORARY);
    return term;
}

const tn_term *tn_term_tensor(tn_builder *b, tn_place where, const tn_array *tensor) {
    return TN_MAKE(&b->context, tn_term, TN_OP_NONE, .where = where, .array = tensor);
}

const tn_term *tn_term_loop(tn_builder *b, tn_place where, const char *name) {
    tn_check_name(&b->context, where, name, TN_NAME_DOTTED, "a loop");
    tn_term *loop = tn_term_new(b, where, TN_OP_SYMBOL, TN_NO_TYPE, (tn_terms){0});
    loop->symbol =
        TN_MAKE(&b->context, tn_symbol, tn_meaning_of(b, name)->name, .kind = TN_SYMBOL_AXIS);
    return loop;
}
