/* Defining stages: terms are instantiated, and inner reductions become stages of their own. */
#include "frontend/builder/predicate.h"

#include <string.h>

/* What a term as written has become at one type, in one scope. The first three are its key. */
typedef struct instance {
    const tn_term *written;
    int scope;
    tn_type type;
    const tn_term *term;
} instance;

/* Where terms are instantiated: a stage, or a lone extent or constant. Each stage has symbols of
 * its own, even where stages share the handle of an axis. */
typedef struct scope {
    int id;
    const char *root;          /* the stage that the author wrote */
    tn_terms axes;             /* the stage's own, then those of its reduction */
    tn_symbols symbols;        /* one for each of the axes */
    const tn_term *reduction;  /* the stage's, once its own axes have been added */
    tn_predicates *predicates; /* of the reductions inside its body; may be null */
} scope;

static const tn_term *instantiate(tn_builder *b, const scope *s, const tn_term *term, tn_type type);
static tn_definition *define(tn_builder *b, tn_place where, const char *root, tn_array *tensor,
                             tn_terms indices, const tn_term *value);

static instance *instance_of(tn_builder *b, const tn_term *written, int scope_id, tn_type type) {
    instance key = {.written = written, .scope = scope_id, .type = type};
    return tn_intern(&b->context, &b->instances, &key, offsetof(instance, term), sizeof key, NULL);
}

static const tn_symbol *symbol_of(tn_builder *b, const scope *s, const tn_term *axis) {
    int position = tn_term_position(s->axes, axis);
    if (position >= 0)
        return s->symbols.items[position];
    const tn_open_for *loop = tn_find_for(b, axis);
    TN_ASSERT(&b->context, loop);
    return loop->symbol;
}

/* A copy of a term that is no reduction, with this type, an id, and instances as operands. */
static const tn_term *new_instance(tn_builder *b, const scope *s, const tn_term *written,
                                   tn_type type) {
    tn_context *c = &b->context;
    if (written->op == TN_OP_READ)
        tn_check_alive(b, written->where, written->array);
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
        term->symbol = symbol_of(b, s, written);
    } else if (term->op == TN_OP_SYMBOL) {
        tn_set_add(c, &b->used_sizes, term->symbol);
    } else if (term->literal && !tn_literal_convert(term->literal, type, &term->constant)) {
        tn_fail(c, term->where, "%s is out of range for %s", tn_literal_text(c, term->literal),
                tn_type_name(type));
    }
    return term;
}

static bool bounds_use(const tn_symbol *symbol, const tn_term *axis) {
    return (symbol->start && tn_term_position(symbol->start->free_axes, axis) >= 0) ||
           (symbol->end && tn_term_position(symbol->end->free_axes, axis) >= 0);
}

/* The axes of the scope that the term uses, and those that their ranges use in turn. */
static tn_terms needed_axes(tn_builder *b, const scope *s, const tn_term *term) {
    bool is_needed[2 * TN_MAX_RANK] = {0};
    for (int i = s->axes.count - 1; i >= 0; i--) {
        is_needed[i] = tn_term_position(term->free_axes, s->axes.items[i]) >= 0;
        for (int later = i + 1; later < s->axes.count; later++)
            is_needed[i] |=
                is_needed[later] && bounds_use(s->axes.items[later]->symbol, s->axes.items[i]);
    }
    tn_terms axes = {0};
    TN_EACH (axis, s->axes)
        if (is_needed[axis_at])
            TN_PUSH(&b->context, axes, axis);
    return axes;
}

tn_terms tn_extents_of(tn_builder *b, tn_terms axes) {
    tn_terms extents = {0};
    TN_EACH (axis, axes)
        TN_PUSH(&b->context, extents, axis->symbol->extent);
    return extents;
}

/* Makes the reduction a stage over the axes that it needs, and gives a read of that stage.
 * Y[i, j] = X[i, j] - max(X[i, k] for k in N) gets the stage Y.max[i]. One that needs no predicate
 * also serves later statements. */
static const tn_term *hoist(tn_builder *b, const scope *s, const tn_term *reduction, tn_type type) {
    instance *shared = instance_of(b, reduction, b->shared_scope, type);
    if (shared->term)
        return shared->term;
    const tn_term *predicated = tn_predicate_reduction(b, s->predicates, reduction, type);
    tn_terms axes = needed_axes(b, s, predicated);
    const char *stem = tn_format(&b->context, "%.*s.%s", TN_MAX_WORD / 2, s->root,
                                 tn_reduction_name(reduction->op));
    tn_array *stage = tn_declare_tensor(b, reduction->where, tn_fresh_name(b, stem),
                                        TN_ROLE_TEMPORARY, type, tn_extents_of(b, axes));
    tn_state_of(stage)->is_reduction = true;
    define(b, reduction->where, s->root, stage, axes, predicated);
    tn_term *read = (tn_term *)tn_term_read(b, reduction->where, stage, axes);
    read->is_in_range = true;
    b->shares_old_value |= (reduction->uses & TN_USES_OLD_VALUE) != 0;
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
    instance *known = instance_of(b, term, s->id, type);
    if (!known->term)
        known->term = new_instance(b, s, term->axes.count ? hoist(b, s, term, type) : term, type);
    return known->term;
}

const tn_term *tn_instantiate_constant(tn_builder *b, const tn_term *term, tn_type type) {
    return instantiate(b, &(scope){.id = ++b->scope_count, .root = ""}, term, type);
}

const tn_term *tn_instantiate_size(tn_builder *b, const tn_term *term) {
    return tn_instantiate_constant(b, term, TN_I64);
}

/* `extent` is that of the dimension that the axis covers, if there is one. */
static const tn_symbol *instantiate_axis(tn_builder *b, const scope *s, const tn_term *axis,
                                         const tn_term *extent) {
    const tn_symbol *written = axis->symbol;
    const tn_term *start = NULL, *end = NULL;
    if (!extent && written->extent)
        extent = tn_instantiate_size(b, written->extent);
    if (!extent && written->end) {
        start = written->start ? written->start : tn_term_number(b, axis->where, "0");
        start = instantiate(b, s, tn_predicated_bound(b, s->reduction, start), TN_I64);
        end = instantiate(b, s, tn_predicated_bound(b, s->reduction, written->end), TN_I64);
    }
    tn_symbol *symbol = tn_symbol_new(b, axis->where, written->name, TN_SYMBOL_AXIS, TN_I64);
    symbol->extent = extent;
    symbol->start = start;
    symbol->end = end;
    return symbol;
}

static void check_unshadowed(tn_builder *b, tn_place where, const char *name) {
    TN_EACH (loop, b->fors)
        if (!strcmp(loop.symbol->name, name))
            TN_BUILDER_FAIL(b, where, "axis '%s' is already the variable of a 'for' here", name);
}

const tn_symbol *tn_instantiate_loop(tn_builder *b, const tn_term *axis) {
    check_unshadowed(b, axis->where, axis->symbol->name);
    return instantiate_axis(b, &(scope){.id = ++b->scope_count, .root = axis->symbol->name}, axis,
                            NULL);
}

static const tn_symbol *add_axis(tn_builder *b, tn_place where, scope *s, const tn_term *axis,
                                 const tn_term *extent) {
    check_unshadowed(b, where, axis->symbol->name);
    TN_EACH (other, s->axes)
        if (!strcmp(other->symbol->name, axis->symbol->name))
            TN_BUILDER_FAIL(b, where, "axis '%s' is both an axis of the stage and of its reduction",
                            axis->symbol->name);
    const tn_symbol *symbol = instantiate_axis(b, s, axis, extent);
    TN_PUSH(&b->context, s->axes, axis);
    TN_PUSH(&b->context, s->symbols, symbol);
    return symbol;
}

static bool reads_element(tn_builder *b, const tn_term *read, const tn_array *tensor,
                          tn_terms indices) {
    if (read->op != TN_OP_READ || read->array != tensor || read->fill)
        return false;
    TN_EACH (index, read->operands)
        if (!tn_same_extent(b, index, indices.items[index_at]))
            return false;
    return true;
}

/* The sum in `old + sum(...)` or `sum(...) + old`, or null. */
static const tn_term *find_added_sum(tn_builder *b, const tn_array *tensor, tn_terms indices,
                                     const tn_term *value) {
    if (value->axes.count || value->op != TN_OP_ADD)
        return NULL;
    for (int side = 0; side < 2; side++) {
        const tn_term *sum = tn_without_typing_cast(value->operands.items[side]);
        if (sum->axes.count && sum->op == TN_OP_ADD &&
            reads_element(b, value->operands.items[1 - side], tensor, indices))
            return sum;
    }
    return NULL;
}

static void define_left_side(tn_builder *b, scope *s, tn_definition *definition, tn_terms indices) {
    tn_context *c = &b->context;
    const tn_array *tensor = definition->array;
    bool is_whole = true;
    TN_EACH (index, indices) {
        bool covers = tn_covers_dimension(b, tensor, indices, index_at);
        is_whole &= covers;
        if (tn_is_new_axis(b, index))
            TN_PUSH(c, definition->axes,
                    add_axis(b, definition->where, s, index,
                             covers ? tensor->extents.items[index_at] : NULL));
    }
    if (!is_whole)
        TN_EACH (index, indices)
            TN_PUSH(c, definition->indices, instantiate(b, s, index, TN_I64));
}

static tn_definition *define(tn_builder *b, tn_place where, const char *root, tn_array *tensor,
                             tn_terms indices, const tn_term *value) {
    tn_context *c = &b->context;
    scope s = {.id = ++b->scope_count, .root = root};
    tn_definition *definition = TN_MAKE(c, tn_definition, .array = tensor, .where = where);
    TN_EACH (loop, b->fors)
        TN_PUSH(c, definition->loops, loop.symbol);
    define_left_side(b, &s, definition, indices);
    tn_type type = tensor->type;
    value = tn_without_typing_cast(value);
    const tn_term *sum = find_added_sum(b, tensor, indices, value);
    const tn_term *body = sum ? sum : value;
    if (body->axes.count) {
        s.reduction = body;
        definition->reduction = body->op;
        definition->accumulates = sum;
        TN_EACH (axis, body->axes)
            TN_PUSH(c, definition->reduction_axes, add_axis(b, where, &s, axis, NULL));
        type = body->operand_type ? body->operand_type : type;
        body = body->operands.items[0];
    }
    s.predicates = tn_find_predicates(b, body);
    definition->body = instantiate(b, &s, body, type);
    tn_check_limit(&b->context, where, b->kernel.definitions.count + 1, TN_MAX_STAGES, "stages");
    TN_PUSH(c, b->kernel.definitions, definition);
    if (!tensor->is_defined)
        tn_state_of(tensor)->first = definition;
    tensor->is_defined = true;
    return definition;
}

/* Y.update, Y.update2, ...: the next that is not taken. */
static const char *name_update(tn_builder *b, const tn_array *tensor) {
    for (;;) {
        int number = ++tn_state_of(tensor)->last_update;
        /* "%.0d" prints nothing for 0. */
        tn_meaning *meaning =
            tn_meaning_of(b, tn_format(&b->context, "%.*s.update%.0d", TN_MAX_WORD / 2,
                                       tensor->name, number > 1 ? number : 0));
        if (!meaning->is_tensor_name) {
            meaning->is_tensor_name = true;
            return meaning->name;
        }
    }
}

void tn_forget_reductions(tn_builder *b) {
    b->shared_scope = ++b->scope_count;
}

void tn_add_stage(tn_builder *b, tn_place where, tn_array *tensor, tn_terms indices,
                  const tn_term *value) {
    const char *name = tensor->is_defined ? name_update(b, tensor) : NULL;
    define(b, where, name ? name : tensor->name, tensor, indices, value)->name = name;
    /* An update may overwrite what the stage of a reduction has read. So may the first store to an
     * output whose old value it has read. */
    if (name || b->shares_old_value)
        tn_forget_reductions(b);
    b->shares_old_value = false;
}
