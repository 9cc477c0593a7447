/* The rules on types, and on what an expression may depend on. */
#include "frontend/builder/builder.h"

#include <string.h>

tn_type tn_default_type(const tn_term *term) {
    if (term->type)
        return term->type;
    return term->needs & TN_NEEDS_FLOAT ? TN_F32 : TN_I64;
}

static bool suits(tn_type type, unsigned needs) {
    if (type == TN_BOOL)
        return needs == TN_NEEDS_UNKNOWN;
    if (tn_type_is_integer(type))
        return !(needs & TN_NEEDS_FLOAT);
    return tn_type_is_float(type) && !(needs & TN_NEEDS_INTEGER) &&
           !(needs & TN_NEEDS_ARITHMETIC && tn_type_is_storage(type));
}

bool tn_can_take(const tn_term *term, tn_type type) {
    return term->type ? term->type == type : suits(type, term->needs);
}

const char *tn_describe_type(const tn_term *term) {
    if (term->type)
        return term->type == TN_BOOL ? "a test" : tn_type_name(term->type);
    if (term->op == TN_OP_CONSTANT)
        return term->literal->is_real ? "a float literal" : "an integer literal";
    return term->needs & TN_NEEDS_FLOAT ? "float arithmetic" : "integer arithmetic";
}

static unsigned needs_of(tn_op op) {
    switch (tn_operators[op].takes) {
    case TN_TAKES_NUMBERS: return TN_NEEDS_ARITHMETIC;
    case TN_TAKES_INTEGERS: return TN_NEEDS_ARITHMETIC | TN_NEEDS_INTEGER;
    case TN_TAKES_FLOATS: return TN_NEEDS_ARITHMETIC | TN_NEEDS_FLOAT;
    default: return 0;
    }
}

static void check_operand(tn_builder *b, const tn_term *term, const char *name,
                          const tn_term *operand) {
    tn_typing takes = tn_operators[term->op].takes;
    const char *found = tn_describe_type(operand);
    if (takes == TN_TAKES_ANY)
        return;
    if (takes == TN_TAKES_TESTS) {
        if (!tn_can_take(operand, TN_BOOL))
            TN_BUILDER_FAIL(b, term->where, "'%s' takes tests, not %s", name, found);
        return;
    }
    if (operand->type == TN_BOOL)
        TN_BUILDER_FAIL(b, term->where, "'%s' takes numbers, not a test\n  hint: %s", name,
                        takes == TN_TAKES_INTEGERS ? "join tests with 'and' and 'or'"
                                                   : "cast it, or select on it");
    if (tn_type_is_storage(operand->type))
        TN_BUILDER_FAIL(
            b, term->where,
            "'%s' cannot compute with %s, which is only for storage\n  hint: cast it to f32 first",
            name, found);
    bool is_float = tn_type_is_float(operand->type) || operand->needs & TN_NEEDS_FLOAT;
    bool is_integer = tn_type_is_integer(operand->type) || operand->needs & TN_NEEDS_INTEGER;
    if (takes == TN_TAKES_INTEGERS && is_float)
        TN_BUILDER_FAIL(b, term->where, "'%s' takes integers, not %s", name, found);
    if (takes == TN_TAKES_FLOATS && is_integer)
        TN_BUILDER_FAIL(b, term->where, "'%s' takes floats, not %s", name, found);
}

static bool agree(const tn_term *first, const tn_term *second) {
    if (first->type || second->type)
        return first->type ? tn_can_take(second, first->type) : tn_can_take(first, second->type);
    unsigned both = TN_NEEDS_FLOAT | TN_NEEDS_INTEGER;
    return ((first->needs | second->needs) & both) != both;
}

void tn_infer_type(tn_builder *b, tn_term *term, const char *name) {
    const tn_term *const *operands = term->operands.items;
    if (term->op == TN_OP_SELECT && !tn_can_take(*operands++, TN_BOOL))
        TN_BUILDER_FAIL(b, term->where, "'select' takes a test first, not %s",
                        tn_describe_type(operands[-1]));
    const tn_term *first = *operands, *last = term->operands.items[term->operands.count - 1];
    check_operand(b, term, name, first);
    check_operand(b, term, name, last);
    if (!agree(first, last))
        TN_BUILDER_FAIL(b, term->where,
                        "'%s' mixes %s and %s\n  hint: types never mix silently; cast one side",
                        name, tn_describe_type(first), tn_describe_type(last));
    term->type = first->type ? first->type : last->type;
    term->needs = term->type ? 0 : first->needs | last->needs | needs_of(term->op);
    bool gives_index = tn_op_gives_place(term->op);
    if (!gives_index && !tn_operators[term->op].gives_test)
        return;
    term->operand_type = tn_default_type(term);
    term->type = gives_index ? TN_I64 : TN_BOOL;
    term->needs = 0;
    if (!gives_index && tn_type_is_integer(term->operand_type))
        term->uses |= TN_USES_INTEGER_TEST;
    if (term->op == TN_OP_ISNAN)
        term->uses |= TN_USES_OTHER_TYPE;
}

void tn_check_number_type(tn_builder *b, tn_place where, tn_type type) {
    if (!tn_type_is_float(type) && !tn_type_is_integer(type))
        TN_BUILDER_FAIL(b, where, "%d is not an element type", (int)type);
}

void tn_check_list_length(tn_builder *b, tn_place where, int count) {
    if (count > TN_MAX_STEP_LOOPS)
        TN_BUILDER_FAIL(b, where, "a list has too many items; the limit is %d", TN_MAX_STEP_LOOPS);
}

void tn_check_arity(tn_builder *b, tn_place where, const char *function, int arity, int given) {
    if (given != arity)
        TN_BUILDER_FAIL(b, where, "'%s' takes %d argument%s, not %d", function, arity,
                        arity == 1 ? "" : "s", given);
}

void tn_check_axes(tn_builder *b, tn_place where, tn_terms axes) {
    tn_check_limit(&b->context, where, axes.count, TN_MAX_RANK, "axes");
    TN_EACH (axis, axes) {
        if (!tn_is_axis(axis))
            TN_BUILDER_FAIL(b, where, "item %d in the list of axes is not an axis", axis_at + 1);
        for (int i = 0; i < axis_at; i++)
            if (!strcmp(axes.items[i]->symbol->name, axis->symbol->name))
                TN_BUILDER_FAIL(b, where, "axis '%s' is named twice", axis->symbol->name);
    }
}

void tn_check_index_type(tn_builder *b, tn_place where, const char *tensor, int dimension,
                         const tn_term *index) {
    if (!tn_type_is_integer(tn_default_type(index)))
        TN_BUILDER_FAIL(b, where, "index %d of '%s' must be an integer, not %s", dimension + 1,
                        tensor, tn_describe_type(index));
}

void tn_check_no_feature(tn_builder *b, tn_place where, const tn_term *term) {
    if (term->uses & TN_USES_FEATURE)
        TN_BUILDER_FAIL(b, where, "has() can only be used in when()");
}

void tn_check_sizes_only(tn_builder *b, tn_place where, const tn_term *term, tn_type type,
                         const char *what) {
    static const struct {
        unsigned uses;
        const char *what;
    } barred[] = {
        {TN_USES_REDUCTION, "a reduction"},
        {TN_USES_TENSOR, "a tensor"},
        {TN_USES_AXIS, "an axis"},
        {TN_USES_SCALAR, "a scalar"},
    };
    for (int i = 0; i < TN_COUNT(barred); i++)
        if (term->uses & barred[i].uses)
            TN_BUILDER_FAIL(
                b, where, "%s cannot depend on %s, only on size names%s", what, barred[i].what,
                type == TN_BOOL
                    ? ""
                    : "\n  hint: make room for the most, and use a part of it through a range");
    if (!tn_can_take(term, type))
        TN_BUILDER_FAIL(b, where, "%s must be %s, not %s", what,
                        type == TN_BOOL ? "a test" : "an i64", tn_describe_type(term));
    if (term->uses & TN_USES_OTHER_TYPE)
        TN_BUILDER_FAIL(b, where, "%s can only compute with i64", what);
    if (type != TN_BOOL)
        tn_check_no_feature(b, where, term);
}

const tn_term *tn_without_typing_cast(const tn_term *term) {
    return term->op == TN_OP_CAST && term->operand_type == term->type ? term->operands.items[0]
                                                                      : term;
}

tn_op tn_find_reduction(tn_context *c, tn_place where, const char *name) {
    const char *names[TN_OP_COUNT];
    int count = 0;
    tn_check_name(c, where, name, TN_NAME_DOTTED, "a reduction");
    for (tn_op op = TN_OP_ADD; op <= TN_OP_ARGMIN; op++)
        if (tn_reduction_name(op) && !strcmp(names[count++] = tn_reduction_name(op), name))
            return op;
    tn_fail(c, where, "unknown reduction '%s'%s", name, tn_suggest(c, name, names, count));
}
