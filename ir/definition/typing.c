/* The rules on types, and on what an expression may depend on. */
#include "ir/definition/builder.h"

#include <string.h>

tn_type tn_default_type(const tn_draft *draft) {
    if (draft->type)
        return draft->type;
    return draft->needs & TN_NEEDS_FLOAT ? TN_F32 : TN_I64;
}

static bool suits(tn_type type, unsigned needs) {
    if (tn_type_is_integer(type))
        return !(needs & TN_NEEDS_FLOAT);
    return tn_type_is_float(type) && !(needs & TN_NEEDS_INTEGER) &&
           !(needs & TN_NEEDS_ARITHMETIC && tn_type_is_storage(type));
}

bool tn_can_take(const tn_draft *draft, tn_type type) {
    return draft->type ? draft->type == type : suits(type, draft->needs);
}

const char *tn_describe_type(const tn_draft *draft) {
    if (draft->type)
        return draft->type == TN_BOOL ? "a test" : tn_type_name(draft->type);
    if (draft->kind == TN_DRAFT_LITERAL)
        return draft->literal.is_real ? "a float literal" : "an integer literal";
    return draft->needs & TN_NEEDS_FLOAT ? "float arithmetic" : "integer arithmetic";
}

static unsigned needs_of(tn_op op) {
    switch (tn_operators[op].takes) {
    case TN_TAKES_NUMBERS: return TN_NEEDS_ARITHMETIC;
    case TN_TAKES_INTEGERS: return TN_NEEDS_ARITHMETIC | TN_NEEDS_INTEGER;
    case TN_TAKES_FLOATS: return TN_NEEDS_ARITHMETIC | TN_NEEDS_FLOAT;
    default: return 0;
    }
}

static void check_operand(tn_builder *b, const tn_draft *draft, const char *name,
                          const tn_draft *operand) {
    tn_typing takes = tn_operators[draft->op].takes;
    const char *found = tn_describe_type(operand);
    if (takes == TN_TAKES_ANY)
        return;
    if (takes == TN_TAKES_TESTS) {
        if (operand->type != TN_BOOL)
            TN_BUILDER_FAIL(b, draft->where, "'%s' takes tests, not %s", name, found);
        return;
    }
    if (operand->type == TN_BOOL)
        TN_BUILDER_FAIL(b, draft->where, "'%s' takes numbers, not a test\n  hint: %s", name,
                        takes == TN_TAKES_INTEGERS ? "join tests with 'and' and 'or'"
                                                   : "cast it, or select on it");
    if (tn_type_is_storage(operand->type))
        TN_BUILDER_FAIL(
            b, draft->where,
            "'%s' cannot compute with %s, which is only for storage\n  hint: cast it to f32 first",
            name, found);
    bool is_float = tn_type_is_float(operand->type) || operand->needs & TN_NEEDS_FLOAT;
    bool is_integer = tn_type_is_integer(operand->type) || operand->needs & TN_NEEDS_INTEGER;
    if (takes == TN_TAKES_INTEGERS && is_float)
        TN_BUILDER_FAIL(b, draft->where, "'%s' takes integers, not %s", name, found);
    if (takes == TN_TAKES_FLOATS && is_integer)
        TN_BUILDER_FAIL(b, draft->where, "'%s' takes floats, not %s", name, found);
}

static bool agree(const tn_draft *first, const tn_draft *second) {
    if (first->type || second->type)
        return first->type ? tn_can_take(second, first->type) : tn_can_take(first, second->type);
    unsigned both = TN_NEEDS_FLOAT | TN_NEEDS_INTEGER;
    return ((first->needs | second->needs) & both) != both;
}

void tn_infer_type(tn_builder *b, tn_draft *draft, const char *name) {
    tn_draft *const *operands = draft->operands.items;
    if (draft->op == TN_OP_SELECT && (*operands++)->type != TN_BOOL)
        TN_BUILDER_FAIL(b, draft->where, "'select' takes a test first, not %s",
                        tn_describe_type(operands[-1]));
    const tn_draft *first = *operands, *last = draft->operands.items[draft->operands.count - 1];
    check_operand(b, draft, name, first);
    check_operand(b, draft, name, last);
    if (!agree(first, last))
        TN_BUILDER_FAIL(b, draft->where,
                        "'%s' mixes %s and %s\n  hint: types never mix silently; cast one side",
                        name, tn_describe_type(first), tn_describe_type(last));
    draft->type = first->type ? first->type : last->type;
    draft->needs = draft->type ? 0 : first->needs | last->needs | needs_of(draft->op);
    bool gives_index = draft->op == TN_OP_ARGMAX || draft->op == TN_OP_ARGMIN;
    if (!gives_index && !tn_operators[draft->op].gives_test)
        return;
    draft->operand_type = tn_default_type(draft);
    draft->type = gives_index ? TN_I64 : TN_BOOL;
    draft->needs = 0;
    if (!gives_index && tn_type_is_integer(draft->operand_type))
        draft->uses |= TN_USES_INTEGER_TEST;
}

void tn_check_number_type(tn_builder *b, tn_place where, tn_type type) {
    if (!tn_type_is_float(type) && !tn_type_is_integer(type))
        TN_BUILDER_FAIL(b, where, "%d is not an element type", (int)type);
}

void tn_check_axes(tn_builder *b, tn_place where, tn_drafts axes) {
    if (axes.count > TN_MAX_RANK)
        TN_BUILDER_FAIL(b, where, "too many axes; the limit is %d", TN_MAX_RANK);
    TN_EACH (axis, axes) {
        if (axis->kind != TN_DRAFT_AXIS)
            TN_BUILDER_FAIL(b, where, "item %d in the list of axes is not an axis", axis_at + 1);
        for (int i = 0; i < axis_at; i++)
            if (!strcmp(axes.items[i]->name, axis->name))
                TN_BUILDER_FAIL(b, where, "axis '%s' is named twice", axis->name);
    }
}

void tn_check_sizes_only(tn_builder *b, tn_place where, const tn_draft *draft, tn_type type,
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
        if (draft->uses & barred[i].uses)
            TN_BUILDER_FAIL(b, where, "%s cannot depend on %s, only on size names", what,
                            barred[i].what);
    if (!tn_can_take(draft, type))
        TN_BUILDER_FAIL(b, where, "%s must be %s, not %s", what,
                        type == TN_BOOL ? "a test" : "an i64", tn_describe_type(draft));
    if (draft->uses & TN_USES_OTHER_TYPE)
        TN_BUILDER_FAIL(b, where, "%s can only compute with i64", what);
    if (draft->uses & TN_USES_FEATURE && type != TN_BOOL)
        TN_BUILDER_FAIL(b, where, "has() can only be used in when()");
}

tn_draft *tn_without_typing_cast(tn_draft *draft) {
    return draft->op == TN_OP_CAST && draft->operand_type == draft->type ? draft->operands.items[0]
                                                                         : draft;
}

/* An address that two extents share if they are the same expression. */
static const void *form_of(tn_builder *b, tn_draft *draft) {
    draft = tn_without_typing_cast(draft);
    if (draft->kind == TN_DRAFT_SYMBOL)
        return draft;
    if (draft->form)
        return draft->form;
    uint64_t key[4] = {draft->op};
    if (draft->kind == TN_DRAFT_LITERAL) {
        key[1] = draft->literal.magnitude;
        key[2] = draft->literal.is_negative;
    }
    TN_EACH (operand, draft->operands)
        key[operand_at + 1] = (uintptr_t)form_of(b, operand);
    bool is_new;
    return draft->form = tn_intern(&b->context, &b->forms, key, sizeof key, sizeof key, &is_new);
}

bool tn_same_extent(tn_builder *b, tn_draft *first, tn_draft *second) {
    return first == second || form_of(b, first) == form_of(b, second);
}

const char *tn_reduction_name(tn_op op) {
    switch (op) {
    case TN_OP_ADD: return "sum";
    case TN_OP_MUL: return "prod";
    case TN_OP_MIN:
    case TN_OP_MAX:
    case TN_OP_ARGMAX:
    case TN_OP_ARGMIN: return tn_operators[op].name;
    default: return NULL;
    }
}
