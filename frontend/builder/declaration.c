/* Declaring size names, scalars, axes and tensors. */
#include "frontend/builder/builder.h"
#include "ir/layout.h"

#include <inttypes.h>

enum { MAX_ALIGNMENT = 1 << 30 };

tn_symbol *tn_symbol_new(tn_builder *b, tn_place where, const char *name, tn_symbol_kind kind,
                         tn_type type) {
    tn_symbol *symbol = TN_MAKE(&b->context, tn_symbol, .name = name, .kind = kind, .type = type,
                                .id = b->kernel.symbols.count, .where = where);
    TN_PUSH(&b->context, b->kernel.symbols, symbol);
    return symbol;
}

/* Stages may have axes of one name, and a size may be asked for again; nothing else repeats. */
static tn_meaning *claim_value(tn_builder *b, tn_place where, const char *name,
                               tn_symbol_kind kind) {
    static const char *const kinds[] = {
        [TN_SYMBOL_SIZE] = "a size", [TN_SYMBOL_SCALAR] = "a scalar", [TN_SYMBOL_AXIS] = "an axis"};
    tn_check_name(&b->context, where, name, TN_NAME_PLAIN, kinds[kind]);
    tn_meaning *meaning = tn_meaning_of(b, name);
    if (!meaning->value)
        return meaning;
    tn_symbol_kind taken = meaning->value->symbol->kind;
    if (taken != kind || kind == TN_SYMBOL_SCALAR)
        TN_BUILDER_FAIL(b, where, "'%s' already names %s", name, kinds[taken]);
    return meaning;
}

static tn_term *new_value(tn_builder *b, tn_meaning *meaning, const tn_symbol *symbol,
                          unsigned uses) {
    tn_term *term = tn_term_new(b, symbol->where, TN_OP_SYMBOL, symbol->type, (tn_terms){0});
    term->symbol = symbol;
    term->uses = uses;
    meaning->value = term;
    return term;
}

static void add_parameter(tn_builder *b, tn_place where, tn_parameter parameter) {
    tn_check_limit(&b->context, where, b->inputs.count + b->outputs.count + 1, TN_MAX_PARAMETERS,
                   "parameters");
    bool is_output = parameter.array && parameter.array->role == TN_ROLE_OUTPUT;
    TN_PUSH(&b->context, *(is_output ? &b->outputs : &b->inputs), parameter);
}

const tn_term *tn_declare_size(tn_builder *b, tn_place where, const char *name) {
    tn_meaning *meaning = claim_value(b, where, name, TN_SYMBOL_SIZE);
    if (meaning->value)
        return meaning->value;
    tn_check_limit(&b->context, where, b->sizes.count + 1, TN_MAX_PARAMETERS, "size names");
    const tn_symbol *size = tn_symbol_new(b, where, meaning->name, TN_SYMBOL_SIZE, TN_I64);
    TN_PUSH(&b->context, b->sizes, size);
    return new_value(b, meaning, size, TN_USES_SIZE);
}

const tn_term *tn_declare_scalar(tn_builder *b, tn_place where, const char *name, tn_type type) {
    tn_check_number_type(b, where, type);
    tn_meaning *meaning = claim_value(b, where, name, TN_SYMBOL_SCALAR);
    const tn_symbol *scalar = tn_symbol_new(b, where, meaning->name, TN_SYMBOL_SCALAR, type);
    add_parameter(b, where, (tn_parameter){.scalar = scalar});
    return new_value(b, meaning, scalar, TN_USES_SCALAR);
}

tn_place tn_place_of(const tn_term *part, tn_place declaration) {
    return declaration.column && part->op != TN_OP_SYMBOL ? part->where : declaration;
}

static void check_extent(tn_builder *b, tn_place where, const tn_term *extent) {
    where = tn_place_of(extent, where);
    tn_check_sizes_only(b, where, extent, TN_I64, "an extent");
    if (extent->op == TN_OP_CONSTANT && extent->literal->is_negative && extent->literal->magnitude)
        TN_BUILDER_FAIL(b, where, "an extent cannot be negative");
}

static void check_bound(tn_builder *b, tn_place where, const tn_term *bound) {
    where = tn_place_of(bound, where);
    if (!tn_can_take(bound, TN_I64))
        TN_BUILDER_FAIL(b, where, "a bound must be an i64, not %s\n  hint: cast it with i64(...)",
                        tn_describe_type(bound));
    tn_check_no_feature(b, where, bound);
}

const tn_term *tn_declare_axis(tn_builder *b, tn_place where, const char *name,
                               const tn_term *start, const tn_term *end) {
    tn_meaning *meaning = claim_value(b, where, name, TN_SYMBOL_AXIS);
    /* This symbol is not among the kernel's: each stage that uses the axis gets one of its own. */
    tn_symbol *symbol =
        TN_MAKE(&b->context, tn_symbol, meaning->name, TN_SYMBOL_AXIS, TN_I64, .where = where);
    if (start)
        check_bound(b, where, symbol->start = start);
    if (end && (start || !tn_is_over_sizes(end)))
        check_bound(b, where, symbol->end = end);
    else if (end)
        check_extent(b, where, symbol->extent = end);
    tn_term *axis = new_value(b, meaning, symbol, TN_USES_AXIS);
    TN_PUSH(&b->context, axis->free_axes, axis);
    return axis;
}

static bool is_parameter(tn_role role) {
    return role == TN_ROLE_INPUT || role == TN_ROLE_OUTPUT;
}

tn_array *tn_new_tensor(tn_builder *b, tn_place where, const char *name, tn_role role, tn_type type,
                        tn_terms extents) {
    tn_context *c = &b->context;
    tn_check_name(c, where, name, is_parameter(role) ? TN_NAME_PLAIN : TN_NAME_DOTTED, "a tensor");
    tn_check_number_type(b, where, type);
    if (extents.count > TN_MAX_RANK)
        TN_BUILDER_FAIL(b, where, "'%s' has rank %d; the limit is %d", name, extents.count,
                        TN_MAX_RANK);
    tn_meaning *meaning = tn_meaning_of(b, name);
    if (meaning->is_tensor_name)
        meaning = tn_meaning_of(b, tn_fresh_name(b, tn_format(c, "%.*s", TN_MAX_WORD / 2, name)));
    meaning->is_tensor_name = true;
    tn_array *array = &TN_NEW(c, tn_tensor_state, 1)->array;
    *array = (tn_array){.name = meaning->name, .role = role, .type = type, .where = where};
    TN_EACH (extent, extents) {
        if (extent)
            check_extent(b, where, extent);
        TN_PUSH(c, array->extents, extent ? tn_instantiate_size(b, extent) : NULL);
    }
    array->id = b->kernel.arrays.count;
    TN_PUSH(c, b->kernel.arrays, array);
    array->is_defined = role == TN_ROLE_INPUT || role == TN_ROLE_TABLE;
    if (is_parameter(role))
        add_parameter(b, where, (tn_parameter){.array = array});
    return array;
}

tn_array *tn_declare_tensor(tn_builder *b, tn_place where, const char *name, tn_role role,
                            tn_type type, tn_terms extents) {
    tn_check_name(&b->context, where, name, TN_NAME_DOTTED, "a tensor");
    tn_meaning *meaning = tn_meaning_of(b, name);
    if (is_parameter(role) ? meaning->is_tensor_name
                           : meaning->tensor && !tn_state_of(meaning->tensor)->has_ended)
        TN_BUILDER_FAIL(b, where, "'%s' already names a tensor", name);
    return meaning->tensor = tn_new_tensor(b, where, name, role, type, extents);
}

/* Fails unless the array is a parameter that does not have the property yet. */
static void check_property(tn_builder *b, tn_place where, const tn_array *array,
                           const char *property, bool is_set) {
    if (!is_parameter(array->role))
        TN_BUILDER_FAIL(b, where, "%s: '%s' is not a parameter", property, array->name);
    if (is_set)
        TN_BUILDER_FAIL(b, where, "%s is given twice for '%s'", property, array->name);
}

void tn_set_strides(tn_builder *b, tn_place where, tn_array *array, tn_terms strides) {
    check_property(b, where, array, "strides", array->strides.count);
    if (!strides.count && array->extents.count)
        TN_BUILDER_FAIL(b, where, "strides: '%s' needs one for each stored dimension", array->name);
    TN_EACH (stride, strides) {
        tn_check_sizes_only(b, tn_place_of(stride, where), stride, TN_I64, "a stride");
        if (array->role == TN_ROLE_OUTPUT && stride->op == TN_OP_CONSTANT &&
            !stride->literal->magnitude)
            TN_BUILDER_FAIL(b, tn_place_of(stride, where), "output '%s' cannot have a stride of 0",
                            array->name);
        TN_PUSH(&b->context, array->strides, tn_instantiate_size(b, stride));
    }
}

void tn_set_layout(tn_builder *b, tn_place where, tn_array *array, const char *from,
                   const char *to) {
    check_property(b, where, array, "layout", array->declared_layout);
    if (!from || !to)
        TN_BUILDER_FAIL(b, where, "a layout of '%s' is null", array->name);
    tn_stored_dimension stored[TN_MAX_STORED_RANK];
    int rank = tn_layout_storage(&b->context, where, from, to, array->extents.count, stored);
    for (int i = 0; i < rank; i++)
        TN_PUSH(&b->context, array->stored, stored[i]);
    array->declared_layout = tn_format(&b->context, "%s", from);
    array->stored_layout = tn_format(&b->context, "%s", to);
}

void tn_set_alignment(tn_builder *b, tn_place where, tn_array *array, int64_t bytes) {
    check_property(b, where, array, "align", array->alignment);
    if (bytes < 1 || bytes > MAX_ALIGNMENT || bytes & (bytes - 1))
        TN_BUILDER_FAIL(b, where, "align: %" PRId64 " is not a power of two from 1 to %d", bytes,
                        MAX_ALIGNMENT);
    array->alignment = bytes;
}

void tn_set_const(tn_builder *b, tn_place where, tn_array *array) {
    check_property(b, where, array, "const", false);
    if (array->role != TN_ROLE_INPUT)
        TN_BUILDER_FAIL(b, where, "output '%s' cannot be const", array->name);
    array->is_const = true;
}
