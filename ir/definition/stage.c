/* Defining stages: drafts become typed terms, and inner reductions stages of their own. */
#include "ir/definition/guard.h"

#include <string.h>

/* A reduction that needs no guard is one stage in the whole kernel. */
enum { KERNEL_SCOPE = 0 };

/* Each stage has symbols of its own, even where stages share the handle of an axis. */
typedef struct scope {
    int id;
    const char *root; /* the stage that the author wrote */
    const tn_draft *output;
    tn_drafts axes; /* the stage's own, then those of its reduction */
    tn_symbols symbols;
} scope;

static const tn_term *make_term(tn_builder *b, const scope *s, tn_draft *draft, tn_type type);
static tn_draft *define_new(tn_builder *b, tn_place where, const char *name, const char *root,
                            tn_role role, tn_drafts axes, tn_draft *value, tn_type type);

static tn_term *new_term(tn_builder *b, const tn_draft *draft, tn_type type) {
    tn_count_term(b, draft->where);
    return TN_MAKE(&b->context, tn_term, .op = draft->op, .type = type,
                   .id = b->kernel.term_count++, .where = draft->where);
}

static const tn_term *make_leaf(tn_builder *b, const scope *s, tn_draft *draft, tn_type type) {
    tn_term *term = new_term(b, draft, type);
    if (draft->kind == TN_DRAFT_AXIS) {
        int position = tn_draft_position(s->axes, draft);
        TN_ASSERT(&b->context, position >= 0);
        term->symbol = s->symbols.items[position];
    } else if (draft->kind == TN_DRAFT_SYMBOL) {
        draft->is_used = true;
        term->symbol = draft->symbol;
    } else if (!tn_literal_convert(&draft->literal, type, &term->constant)) {
        TN_BUILDER_FAIL(b, draft->where, "%s is out of range for %s",
                        tn_literal_text(&b->context, &draft->literal), tn_type_name(type));
    }
    return term;
}

static bool is_own_element(const scope *s, const tn_draft *read) {
    if (read->kind != TN_DRAFT_READ || read->tensor != s->output)
        return false;
    for (int i = 0; i < s->output->operands.count; i++)
        if (read->operands.items[i] != s->axes.items[i])
            return false;
    return true;
}

static void check_old_value(tn_builder *b, const scope *s, const tn_draft *read) {
    const char *name = read->tensor->name;
    if (read->tensor != s->output && strcmp(name, s->root) != 0)
        TN_BUILDER_FAIL(b, read->where, "'%s' is read before it is defined", name);
    if (read->tensor != s->output)
        TN_BUILDER_FAIL(b, read->where,
                        "the old value of '%s' cannot be read inside a reduction\n  hint: move it "
                        "outside, as in Y[i] = Y[i] * sum(...)",
                        name);
    if (!is_own_element(s, read))
        TN_BUILDER_FAIL(b, read->where,
                        "the old value of '%s' can only be read at the element being written",
                        name);
}

static const tn_term *make_read(tn_builder *b, const scope *s, const tn_draft *read) {
    if (read->reads_old_value)
        check_old_value(b, s, read);
    tn_term *term = new_term(b, read, read->type);
    term->array = read->tensor->array;
    int rank = term->array->extents.count;
    for (int i = 0; i < rank; i++)
        TN_PUSH(&b->context, term->operands, make_term(b, s, read->operands.items[i], TN_I64));
    if (read->is_padded)
        term->fill = make_term(b, s, read->operands.items[rank], read->type);
    return term;
}

static const tn_term *make_operation(tn_builder *b, const scope *s, const tn_draft *draft,
                                     tn_type type) {
    tn_term *term = new_term(b, draft, type);
    if (draft->op == TN_OP_HAS)
        term->feature = draft->name;
    tn_type operand_type = draft->operand_type ? draft->operand_type : type;
    TN_EACH (operand, draft->operands)
        TN_PUSH(&b->context, term->operands, make_term(b, s, operand, operand_type));
    return term;
}

/* Makes the reduction a stage over the axes that it needs, and gives a read of that stage. */
static tn_draft *hoist(tn_builder *b, const scope *s, tn_draft *reduction, tn_type type) {
    tn_visit *shared = tn_visit_of(b, reduction, KERNEL_SCOPE, type);
    if (shared->stage_read)
        return shared->stage_read;
    tn_draft *guarded = tn_guard_reduction(b, s->id, reduction, type);
    tn_drafts axes = {0};
    TN_EACH (axis, s->axes)
        if (tn_draft_position(guarded->free_axes, axis) >= 0)
            TN_PUSH(&b->context, axes, axis);
    const char *stem = tn_format(&b->context, "%.*s.%s", TN_MAX_WORD / 2, s->root,
                                 tn_reduction_name(reduction->op));
    tn_draft *stage = define_new(b, reduction->where, tn_fresh_name(b, stem), s->root,
                                 TN_ROLE_TEMPORARY, axes, guarded, type);
    tn_draft *read = tn_draft_read(b, reduction->where, stage, axes);
    if (guarded == reduction)
        shared->stage_read = read;
    return read;
}

/* `type` is what the draft takes if it has none. */
static const tn_term *make_term(tn_builder *b, const scope *s, tn_draft *draft, tn_type type) {
    type = draft->type ? draft->type : type;
    draft = tn_without_typing_cast(draft);
    if (draft->op == TN_OP_CONSTANT || draft->op == TN_OP_SYMBOL)
        return make_leaf(b, s, draft, type);
    tn_visit *visit = tn_visit_of(b, draft, s->id, type);
    if (visit->term)
        return visit->term;
    if (draft->kind == TN_DRAFT_OPERATION)
        return visit->term = make_operation(b, s, draft, type);
    return visit->term =
               make_read(b, s, draft->kind == TN_DRAFT_READ ? draft : hoist(b, s, draft, type));
}

const tn_term *tn_size_term(tn_builder *b, tn_draft *draft) {
    return make_term(b, &(scope){.id = ++b->scope_count, .root = ""}, draft, TN_I64);
}

static const tn_symbol *bind_axis(tn_builder *b, tn_place where, scope *s, tn_draft *axis,
                                  const tn_term *extent) {
    TN_EACH (other, s->axes)
        if (!strcmp(other->name, axis->name))
            TN_BUILDER_FAIL(b, where, "axis '%s' is both an axis of the stage and of its reduction",
                            axis->name);
    tn_symbol *symbol = tn_symbol_new(b, axis->where, axis->name, TN_SYMBOL_AXIS, TN_I64);
    symbol->extent = extent;
    TN_PUSH(&b->context, s->axes, axis);
    TN_PUSH(&b->context, s->symbols, symbol);
    return symbol;
}

/* The sum in `old + sum(...)` or `sum(...) + old`, or null. */
static tn_draft *find_added_sum(const scope *s, const tn_draft *value) {
    if (value->kind != TN_DRAFT_OPERATION || value->op != TN_OP_ADD)
        return NULL;
    for (int side = 0; side < 2; side++) {
        tn_draft *sum = tn_without_typing_cast(value->operands.items[side]);
        const tn_draft *old = value->operands.items[1 - side];
        if (sum->kind == TN_DRAFT_REDUCTION && sum->op == TN_OP_ADD && is_own_element(s, old) &&
            !old->is_padded)
            return sum;
    }
    return NULL;
}

static void define(tn_builder *b, tn_place where, const char *root, tn_draft *tensor,
                   tn_drafts axes, tn_draft *value) {
    tn_context *c = &b->context;
    scope s = {.id = ++b->scope_count, .root = root, .output = tensor};
    tn_definition *definition = TN_MAKE(c, tn_definition, .array = tensor->array, .where = where);
    TN_EACH (axis, axes)
        TN_PUSH(c, definition->axes,
                bind_axis(b, where, &s, axis, tensor->array->extents.items[axis_at]));
    tn_type type = tensor->array->type;
    value = tn_without_typing_cast(value);
    tn_draft *sum = find_added_sum(&s, value);
    tn_draft *body = sum ? sum : value;
    if (body->kind == TN_DRAFT_REDUCTION) {
        definition->reduction = body->op;
        definition->accumulates = sum;
        TN_EACH (axis, body->axes)
            TN_PUSH(c, definition->reduction_axes,
                    bind_axis(b, where, &s, axis, tn_size_term(b, axis->operands.items[0])));
        type = body->operand_type ? body->operand_type : type;
        body = body->operands.items[0];
        s.output = NULL;
    }
    tn_find_guards(b, s.id, body);
    definition->body = make_term(b, &s, body, type);
    if (b->kernel.definitions.count == TN_MAX_STAGES)
        TN_BUILDER_FAIL(b, where, "too many stages; the limit is %d", TN_MAX_STAGES);
    TN_PUSH(c, b->kernel.definitions, definition);
    tensor->is_defined = true;
}

static tn_draft *define_new(tn_builder *b, tn_place where, const char *name, const char *root,
                            tn_role role, tn_drafts axes, tn_draft *value, tn_type type) {
    tn_drafts extents = {0};
    TN_EACH (axis, axes)
        TN_PUSH(&b->context, extents, axis->operands.items[0]);
    tn_draft *tensor = tn_declare_tensor(b, where, name, role, type, extents);
    define(b, where, root, tensor, axes, value);
    return tensor;
}

static void check_value(tn_builder *b, tn_place where, const char *name, tn_drafts axes,
                        const tn_draft *value) {
    tn_check_axes(b, where, axes);
    if (value->uses & TN_USES_FEATURE)
        TN_BUILDER_FAIL(b, where, "has() can only be used in when()");
    if (value->type == TN_BOOL)
        TN_BUILDER_FAIL(b, where,
                        "a test cannot be stored in '%s'\n  hint: cast it to u8, or select on it",
                        name);
    TN_EACH (axis, value->free_axes)
        if (tn_draft_position(axes, axis) < 0)
            TN_BUILDER_FAIL(
                b, where,
                "axis '%s' is not in scope: it is no axis of '%s', and no reduction runs over it",
                axis->name, name);
}

void tn_define_output(tn_builder *b, tn_place where, tn_draft *output, tn_drafts axes,
                      tn_draft *value) {
    const char *name = output->name;
    if (!output->array || output->array->role == TN_ROLE_INPUT)
        TN_BUILDER_FAIL(b, where, "'%s' is %s, and cannot be written", name,
                        output->array ? "an input" : "no output");
    if (output->is_defined)
        TN_BUILDER_FAIL(b, where, "'%s' is already defined", name);
    if (axes.count != output->operands.count)
        TN_BUILDER_FAIL(b, where, "'%s' has rank %d, but is defined with %d %s", name,
                        output->operands.count, axes.count, axes.count == 1 ? "axis" : "axes");
    check_value(b, where, name, axes, value);
    TN_EACH (axis, axes)
        if (!tn_same_extent(b, axis->operands.items[0], output->operands.items[axis_at]))
            TN_BUILDER_FAIL(b, where,
                            "axis '%s' must have the extent that '%s' declares for dimension %d",
                            axis->name, name, axis_at + 1);
    if (!tn_can_take(value, output->array->type))
        TN_BUILDER_FAIL(
            b, where,
            "'%s' holds %s, but is given %s\n  hint: types never mix silently; cast the value",
            name, tn_type_name(output->array->type), tn_describe_type(value));
    define(b, where, name, output, axes, value);
}

tn_draft *tn_define_tensor(tn_builder *b, tn_place where, const char *name, tn_role role,
                           tn_drafts axes, tn_draft *value) {
    tn_check_name(&b->context, where, name, TN_NAME_DOTTED, "a tensor");
    check_value(b, where, name, axes, value);
    return define_new(b, where, name, name, role, axes, value, tn_default_type(value));
}
