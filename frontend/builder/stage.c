/* Defining stages: terms are instantiated, and inner reductions become stages of their own. */
#include "frontend/builder/predicate.h"

#include <string.h>

/* A reduction that needs no predicate is one stage in the whole kernel. */
enum { KERNEL_SCOPE = 0 };

/* Each stage has symbols of its own, even where stages share the handle of an axis. */
typedef struct scope {
    int id;
    const char *root;       /* the stage that the author wrote */
    const tn_array *output; /* whose old value may be read here, if any */
    tn_terms axes;          /* the stage's own, then those of its reduction */
    tn_symbols symbols;     /* one for each of the axes */
} scope;

static const tn_term *instantiate(tn_builder *b, const scope *s, const tn_term *term, tn_type type);
static tn_array *define_new(tn_builder *b, tn_place where, const char *name, const char *root,
                            tn_role role, tn_terms axes, const tn_term *value, tn_type type);

static bool is_own_element(const scope *s, const tn_term *read) {
    if (read->op != TN_OP_READ || read->array != s->output)
        return false;
    TN_EACH (index, read->operands)
        if (index != s->axes.items[index_at])
            return false;
    return true;
}

static void check_old_value(tn_builder *b, const scope *s, const tn_term *read) {
    const char *name = read->array->name;
    if (read->array != s->output && strcmp(name, s->root) != 0)
        TN_BUILDER_FAIL(b, read->where, "'%s' is read before it is defined", name);
    if (read->array != s->output)
        TN_BUILDER_FAIL(b, read->where,
                        "the old value of '%s' cannot be read inside a reduction\n  hint: move it "
                        "outside, as in Y[i] = Y[i] * sum(...)",
                        name);
    if (!is_own_element(s, read))
        TN_BUILDER_FAIL(b, read->where,
                        "the old value of '%s' can only be read at the element being written",
                        name);
}

/* A copy of a term that is no reduction, with this type, an id, and instances as operands. */
static const tn_term *new_instance(tn_builder *b, const scope *s, const tn_term *written,
                                   tn_type type) {
    tn_context *c = &b->context;
    if (written->reads_old_value)
        check_old_value(b, s, written);
    tn_count_term(b, written->where);
    tn_term *term = tn_duplicate(c, written, sizeof *term);
    term->type = type;
    term->id = b->kernel.term_count++;
    term->needs = 0;
    term->operands = (tn_terms){0};

    bool is_read = term->op == TN_OP_READ;
    tn_type operand_type = is_read ? TN_I64 : term->operand_type ? term->operand_type : type;
    TN_EACH (operand, written->operands)
        TN_PUSH(c, term->operands, instantiate(b, s, operand, operand_type));
    if (is_read && term->fill) {
        term->fill = instantiate(b, s, written->fill, type);
    } else if (tn_is_axis(written)) {
        int position = tn_term_position(s->axes, written);
        TN_ASSERT(c, position >= 0);
        term->symbol = s->symbols.items[position];
    } else if (term->op == TN_OP_SYMBOL) {
        tn_set_add(c, &b->used_sizes, term->symbol);
    } else if (term->literal && !tn_literal_convert(term->literal, type, &term->constant)) {
        tn_fail(c, term->where, "%s is out of range for %s", tn_literal_text(c, term->literal),
                tn_type_name(type));
    }
    return term;
}

/* Makes the reduction a stage over the axes that it needs, and gives a read of that stage.
 * Y[i, j] = X[i, j] - max(X[i, k] for k in N) gets the stage Y.max[i]. */
static const tn_term *hoist(tn_builder *b, const scope *s, const tn_term *reduction, tn_type type) {
    tn_instance *shared = tn_instance_of(b, reduction, KERNEL_SCOPE, type);
    if (shared->term)
        return shared->term;
    const tn_term *predicated = tn_predicate_reduction(b, s->id, reduction, type);
    tn_terms axes = {0};
    TN_EACH (axis, s->axes)
        if (tn_term_position(predicated->free_axes, axis) >= 0)
            TN_PUSH(&b->context, axes, axis);
    const char *stem = tn_format(&b->context, "%.*s.%s", TN_MAX_WORD / 2, s->root,
                                 tn_reduction_name(reduction->op));
    tn_array *stage = define_new(b, reduction->where, tn_fresh_name(b, stem), s->root,
                                 TN_ROLE_TEMPORARY, axes, predicated, type);
    const tn_term *read = tn_term_read(b, reduction->where, stage, axes);
    if (predicated == reduction)
        shared->term = read;
    return read;
}

/* `type` is what the term takes if it has none. A shared term has one instance for each type. */
static const tn_term *instantiate(tn_builder *b, const scope *s, const tn_term *term,
                                  tn_type type) {
    type = term->type ? term->type : type;
    term = tn_without_typing_cast(term);
    if (term->op == TN_OP_CONSTANT || term->op == TN_OP_SYMBOL)
        return new_instance(b, s, term, type);
    tn_instance *instance = tn_instance_of(b, term, s->id, type);
    if (!instance->term)
        instance->term =
            new_instance(b, s, term->axes.count ? hoist(b, s, term, type) : term, type);
    return instance->term;
}

const tn_term *tn_instantiate_size(tn_builder *b, const tn_term *term) {
    return instantiate(b, &(scope){.id = ++b->scope_count, .root = ""}, term, TN_I64);
}

static const tn_symbol *add_axis(tn_builder *b, tn_place where, scope *s, const tn_term *axis,
                                 const tn_term *extent) {
    TN_EACH (other, s->axes)
        if (!strcmp(other->symbol->name, axis->symbol->name))
            TN_BUILDER_FAIL(b, where, "axis '%s' is both an axis of the stage and of its reduction",
                            axis->symbol->name);
    tn_symbol *symbol = tn_symbol_new(b, axis->where, axis->symbol->name, TN_SYMBOL_AXIS, TN_I64);
    symbol->extent = extent;
    TN_PUSH(&b->context, s->axes, axis);
    TN_PUSH(&b->context, s->symbols, symbol);
    return symbol;
}

/* The sum in `old + sum(...)` or `sum(...) + old`, or null. */
static const tn_term *find_added_sum(const scope *s, const tn_term *value) {
    if (value->axes.count || value->op != TN_OP_ADD)
        return NULL;
    for (int side = 0; side < 2; side++) {
        const tn_term *sum = tn_without_typing_cast(value->operands.items[side]);
        const tn_term *old = value->operands.items[1 - side];
        if (sum->axes.count && sum->op == TN_OP_ADD && is_own_element(s, old) && !old->fill)
            return sum;
    }
    return NULL;
}

static void define(tn_builder *b, tn_place where, const char *root, tn_array *tensor, tn_terms axes,
                   const tn_term *value) {
    tn_context *c = &b->context;
    scope s = {.id = ++b->scope_count, .root = root, .output = tensor};
    tn_definition *definition = TN_MAKE(c, tn_definition, .array = tensor, .where = where);
    TN_EACH (axis, axes)
        TN_PUSH(c, definition->axes, add_axis(b, where, &s, axis, tensor->extents.items[axis_at]));
    tn_type type = tensor->type;
    value = tn_without_typing_cast(value);
    const tn_term *sum = find_added_sum(&s, value);
    const tn_term *body = sum ? sum : value;
    if (body->axes.count) {
        definition->reduction = body->op;
        definition->accumulates = sum;
        TN_EACH (axis, body->axes)
            TN_PUSH(c, definition->reduction_axes,
                    add_axis(b, where, &s, axis, tn_instantiate_size(b, axis->symbol->extent)));
        type = body->operand_type ? body->operand_type : type;
        body = body->operands.items[0];
        s.output = NULL;
    }
    tn_find_predicates(b, s.id, body);
    definition->body = instantiate(b, &s, body, type);
    if (b->kernel.definitions.count == TN_MAX_STAGES)
        TN_BUILDER_FAIL(b, where, "too many stages; the limit is %d", TN_MAX_STAGES);
    TN_PUSH(c, b->kernel.definitions, definition);
    tensor->is_defined = true;
}

static tn_array *define_new(tn_builder *b, tn_place where, const char *name, const char *root,
                            tn_role role, tn_terms axes, const tn_term *value, tn_type type) {
    tn_terms extents = {0};
    TN_EACH (axis, axes)
        TN_PUSH(&b->context, extents, axis->symbol->extent);
    tn_array *tensor = tn_declare_tensor(b, where, name, role, type, extents);
    define(b, where, root, tensor, axes, value);
    return tensor;
}

static void check_value(tn_builder *b, tn_place where, const char *name, tn_terms axes,
                        const tn_term *value) {
    tn_check_axes(b, where, axes);
    if (value->uses & TN_USES_FEATURE)
        TN_BUILDER_FAIL(b, where, "has() can only be used in when()");
    if (value->type == TN_BOOL)
        TN_BUILDER_FAIL(b, where,
                        "a test cannot be stored in '%s'\n  hint: cast it to u8, or select on it",
                        name);
    TN_EACH (axis, value->free_axes)
        if (tn_term_position(axes, axis) < 0)
            TN_BUILDER_FAIL(
                b, where,
                "axis '%s' is not in scope: it is no axis of '%s', and no reduction runs over it",
                axis->symbol->name, name);
}

void tn_check_writable(tn_builder *b, tn_place where, const tn_array *output) {
    const char *name = output->name;
    if (!output->type || output->role == TN_ROLE_INPUT)
        TN_BUILDER_FAIL(b, where, "'%s' is %s, and cannot be written", name,
                        output->type ? "an input" : "no output");
    if (output->is_defined)
        TN_BUILDER_FAIL(b, where, "'%s' is already defined", name);
}

void tn_define_output(tn_builder *b, tn_place where, tn_array *output, tn_terms axes,
                      const tn_term *value) {
    const char *name = output->name;
    tn_check_writable(b, where, output);
    if (axes.count != output->extents.count)
        TN_BUILDER_FAIL(b, where, "'%s' has rank %d, but is defined with %d %s", name,
                        output->extents.count, axes.count, axes.count == 1 ? "axis" : "axes");
    check_value(b, where, name, axes, value);
    TN_EACH (axis, axes)
        if (!tn_same_extent(b, axis->symbol->extent, output->extents.items[axis_at]))
            TN_BUILDER_FAIL(b, where,
                            "axis '%s' must have the extent that '%s' declares for dimension %d",
                            axis->symbol->name, name, axis_at + 1);
    if (!tn_can_take(value, output->type))
        TN_BUILDER_FAIL(
            b, where,
            "'%s' holds %s, but is given %s\n  hint: types never mix silently; cast the value",
            name, tn_type_name(output->type), tn_describe_type(value));
    define(b, where, name, output, axes, value);
}

tn_array *tn_define_tensor(tn_builder *b, tn_place where, const char *name, tn_role role,
                           tn_terms axes, const tn_term *value) {
    tn_check_name(&b->context, where, name, TN_NAME_DOTTED, "a tensor");
    check_value(b, where, name, axes, value);
    return define_new(b, where, name, name, role, axes, value, tn_default_type(value));
}
