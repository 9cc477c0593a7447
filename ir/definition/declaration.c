/* Declaring size names, scalars, axes and tensors. */
#include "ir/definition/builder.h"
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
    tn_symbol_kind taken =
        meaning->value->kind == TN_DRAFT_AXIS ? TN_SYMBOL_AXIS : meaning->value->symbol->kind;
    if (taken != kind || kind == TN_SYMBOL_SCALAR)
        TN_BUILDER_FAIL(b, where, "'%s' already names %s", name, kinds[taken]);
    return meaning;
}

static tn_draft *new_value(tn_builder *b, tn_place where, tn_meaning *meaning, tn_symbol_kind kind,
                           tn_type type) {
    tn_draft *draft = tn_draft_new(b, where, TN_DRAFT_SYMBOL, type, (tn_drafts){0});
    draft->op = TN_OP_SYMBOL;
    draft->name = meaning->name;
    draft->uses = kind == TN_SYMBOL_SIZE ? TN_USES_SIZE : TN_USES_SCALAR;
    draft->symbol = tn_symbol_new(b, where, meaning->name, kind, type);
    return meaning->value = draft;
}

static void add_parameter(tn_builder *b, tn_drafts *list, tn_draft *parameter) {
    if (b->inputs.count + b->outputs.count == TN_MAX_PARAMETERS)
        TN_BUILDER_FAIL(b, parameter->where, "too many parameters; the limit is %d",
                        TN_MAX_PARAMETERS);
    TN_PUSH(&b->context, *list, parameter);
}

tn_draft *tn_declare_size(tn_builder *b, tn_place where, const char *name) {
    tn_meaning *meaning = claim_value(b, where, name, TN_SYMBOL_SIZE);
    if (meaning->value)
        return meaning->value;
    if (b->sizes.count == TN_MAX_PARAMETERS)
        TN_BUILDER_FAIL(b, where, "too many size names; the limit is %d", TN_MAX_PARAMETERS);
    TN_PUSH(&b->context, b->sizes, new_value(b, where, meaning, TN_SYMBOL_SIZE, TN_I64));
    return meaning->value;
}

tn_draft *tn_declare_scalar(tn_builder *b, tn_place where, const char *name, tn_type type) {
    tn_check_number_type(b, where, type);
    tn_meaning *meaning = claim_value(b, where, name, TN_SYMBOL_SCALAR);
    tn_draft *scalar = new_value(b, where, meaning, TN_SYMBOL_SCALAR, type);
    add_parameter(b, &b->inputs, scalar);
    return scalar;
}

/* Only text has a place for each part of a declaration; a handle in C may come from far away. */
static tn_place place_of(const tn_draft *part, tn_place declaration) {
    return declaration.column && part->kind != TN_DRAFT_SYMBOL && part->kind != TN_DRAFT_AXIS
               ? part->where
               : declaration;
}

static void check_extent(tn_builder *b, tn_place where, const tn_draft *extent) {
    where = place_of(extent, where);
    tn_check_sizes_only(b, where, extent, TN_I64, "an extent");
    if (extent->kind == TN_DRAFT_LITERAL && extent->literal.is_negative &&
        extent->literal.magnitude)
        TN_BUILDER_FAIL(b, where, "an extent cannot be negative");
}

tn_draft *tn_declare_axis(tn_builder *b, tn_place where, const char *name, tn_draft *extent) {
    tn_meaning *meaning = claim_value(b, where, name, TN_SYMBOL_AXIS);
    check_extent(b, where, extent);
    tn_draft *axis = tn_draft_new(b, where, TN_DRAFT_AXIS, TN_I64, TN_DRAFTS(extent));
    axis->op = TN_OP_SYMBOL;
    axis->name = meaning->name;
    axis->uses = TN_USES_AXIS;
    TN_PUSH(&b->context, axis->free_axes, axis);
    return meaning->value = axis;
}

tn_draft *tn_declare_tensor(tn_builder *b, tn_place where, const char *name, tn_role role,
                            tn_type type, tn_drafts extents) {
    tn_context *c = &b->context;
    tn_check_name(c, where, name, role == TN_ROLE_TEMPORARY ? TN_NAME_DOTTED : TN_NAME_PLAIN,
                  "a tensor");
    tn_check_number_type(b, where, type);
    tn_meaning *meaning = tn_meaning_of(b, name);
    if (meaning->tensor)
        TN_BUILDER_FAIL(b, where, "'%s' already names a tensor", name);
    if (extents.count > TN_MAX_RANK)
        TN_BUILDER_FAIL(b, where, "'%s' has rank %d; the limit is %d", name, extents.count,
                        TN_MAX_RANK);
    tn_array *array = TN_MAKE(c, tn_array, .name = meaning->name, .role = role, .type = type,
                              .id = b->kernel.arrays.count, .where = where);
    TN_EACH (extent, extents) {
        check_extent(b, where, extent);
        TN_PUSH(c, array->extents, tn_size_term(b, extent));
    }
    TN_PUSH(c, b->kernel.arrays, array);
    tn_draft *tensor = tn_draft_new(b, where, TN_DRAFT_TENSOR, TN_NO_TYPE, extents);
    tensor->name = meaning->name;
    tensor->array = array;
    tensor->is_defined = role == TN_ROLE_INPUT;
    if (role != TN_ROLE_TEMPORARY)
        add_parameter(b, role == TN_ROLE_INPUT ? &b->inputs : &b->outputs, tensor);
    return meaning->tensor = tensor;
}

static tn_array *parameter_of(tn_builder *b, tn_place where, const tn_draft *tensor,
                              const char *property) {
    if (!tensor->array || tensor->array->role == TN_ROLE_TEMPORARY)
        TN_BUILDER_FAIL(b, where, "%s: '%s' is not a parameter", property, tensor->name);
    return tensor->array;
}

static void check_unset(tn_builder *b, tn_place where, const tn_array *array, const char *property,
                        bool is_set) {
    if (is_set)
        TN_BUILDER_FAIL(b, where, "%s is given twice for '%s'", property, array->name);
}

void tn_set_strides(tn_builder *b, tn_place where, tn_draft *tensor, tn_drafts strides) {
    tn_array *array = parameter_of(b, where, tensor, "strides");
    check_unset(b, where, array, "strides", array->strides.count);
    if (!strides.count && array->extents.count)
        TN_BUILDER_FAIL(b, where, "strides: '%s' needs one for each stored dimension", array->name);
    TN_EACH (stride, strides) {
        tn_check_sizes_only(b, place_of(stride, where), stride, TN_I64, "a stride");
        if (array->role == TN_ROLE_OUTPUT && stride->kind == TN_DRAFT_LITERAL &&
            !stride->literal.magnitude)
            TN_BUILDER_FAIL(b, place_of(stride, where), "output '%s' cannot have a stride of 0",
                            array->name);
        TN_PUSH(&b->context, array->strides, tn_size_term(b, stride));
    }
}

void tn_set_layout(tn_builder *b, tn_place where, tn_draft *tensor, const char *from,
                   const char *to) {
    tn_array *array = parameter_of(b, where, tensor, "layout");
    check_unset(b, where, array, "layout", array->declared_layout);
    if (!from || !to)
        TN_BUILDER_FAIL(b, where, "a layout of '%s' is null", array->name);
    tn_stored_dimension stored[TN_MAX_STORED_RANK];
    int rank = tn_layout_storage(&b->context, where, from, to, array->extents.count, stored);
    for (int i = 0; i < rank; i++)
        TN_PUSH(&b->context, array->stored, stored[i]);
    array->declared_layout = tn_format(&b->context, "%s", from);
    array->stored_layout = tn_format(&b->context, "%s", to);
}

void tn_set_alignment(tn_builder *b, tn_place where, tn_draft *tensor, int64_t bytes) {
    tn_array *array = parameter_of(b, where, tensor, "align");
    check_unset(b, where, array, "align", array->alignment);
    if (bytes < 1 || bytes > MAX_ALIGNMENT || bytes & (bytes - 1))
        TN_BUILDER_FAIL(b, where, "align: %" PRId64 " is not a power of two from 1 to %d", bytes,
                        MAX_ALIGNMENT);
    array->alignment = bytes;
}

void tn_set_const(tn_builder *b, tn_place where, tn_draft *tensor) {
    tn_array *array = parameter_of(b, where, tensor, "const");
    if (array->role != TN_ROLE_INPUT)
        TN_BUILDER_FAIL(b, where, "output '%s' cannot be const", array->name);
    array->is_const = true;
}
