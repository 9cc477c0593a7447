/* A kernel's tensors and definitions as stages. */
#include "schedule/import/importer.h"

#include <string.h>

static const tn_index *import_extent(tn_importer *im, const tn_term *term, const char *owner) {
    tn_context *c = im->c;
    const tn_index *extent = tn_import_size(im, term);
    const tn_node *test = tn_node_holds(c, extent);
    if (tn_node_is_false(test))
        tn_fail(c, term->where, "an extent of '%s' is negative: %s", owner,
                tn_index_text(c, extent));
    tn_import_require(im, test, TN_ERROR_SIZE);
    return extent;
}

/* Every offset in bytes must fit, with room for tails. */
static void require_addressable(tn_importer *im, const tn_array *array, const tn_index *elements) {
    tn_context *c = im->c;
    const tn_index *most = tn_index_constant(c, ((int64_t)1 << 60) / tn_type_size(array->type));
    const tn_node *test = tn_safely_holds(c, tn_index_sub(c, most, elements));
    if (c->overflowed || tn_node_is_false(test))
        tn_fail(c, array->where, "'%s' is too large: its size overflows 2^60 bytes", array->name);
    tn_import_require(im, test, TN_ERROR_SIZE);
}

static const tn_buffer *argument_buffer(tn_context *c, const tn_array *array) {
    tn_buffer *buffer = tn_buffer_new(c, array->name, array->type, TN_STORAGE_ARGUMENT, NULL);
    buffer->address =
        tn_var_new(c, tn_format(c, "%s.address", array->name), tn_index_constant(c, INT64_MIN / 2),
                   tn_index_constant(c, INT64_MAX / 2), 0);
    buffer->alignment = tn_larger(array->alignment, tn_type_size(array->type));
    buffer->is_dense = !array->strides.count;
    return buffer;
}

static const tn_tensor_desc *import_tensor(tn_importer *im, const tn_array *array) {
    tn_context *c = im->c;
    tn_tensor_desc *tensor = TN_MAKE(c, tn_tensor_desc, .array = array);
    tensor->argument = array->role == TN_ROLE_TEMPORARY ? NULL : argument_buffer(c, array);
    TN_EACH (extent, array->extents)
        TN_PUSH(c, tensor->extents, import_extent(im, extent, array->name));
    TN_EACH (part, array->stored)
        TN_PUSH(c, tensor->shape,
                part.block
                    ? tn_index_constant(c, part.block)
                    : tn_index_ceil_div(c, tensor->extents.items[part.dimension], part.divisor));
    if (!array->stored.count)
        tensor->shape = tensor->extents;

    if (array->strides.count) {
        TN_EACH (stride, array->strides)
            TN_PUSH(c, tensor->strides, tn_import_size(im, stride));
        require_addressable(im, array, tn_tensor_reach(c, tensor, 1));
        require_addressable(im, array, tn_tensor_reach(c, tensor, -1));
    } else {
        const tn_index *size;
        tensor->strides = tn_dense_strides(c, tensor->shape, &size);
        require_addressable(im, array, size);
    }
    return tensor;
}

/* Says whether the name was free, and takes it. */
static bool take_name(tn_importer *im, const char *name) {
    bool is_new;
    tn_intern(im->c, &im->names, name, strlen(name) + 1, strlen(name) + 1, &is_new);
    return is_new;
}

static const char *fresh_name(tn_importer *im, const char *owner, const char *suffix) {
    const char *name = tn_format(im->c, "%s.%s", owner, suffix);
    for (int number = 2; !take_name(im, name); number++)
        name = tn_format(im->c, "%s.%s%d", owner, suffix, number);
    return name;
}

static tn_stage *add_stage(tn_importer *im, const char *name, tn_stage_kind kind, tn_type type,
                           tn_place where) {
    tn_stage *stage = tn_stage_new(im->c, im->pipeline->stages.count, name, kind, type, where);
    TN_PUSH(im->c, im->pipeline->stages, stage);
    return stage;
}

static tn_stage *add_version(tn_importer *im, const tn_array *array, tn_stage_kind kind,
                             tn_place where) {
    tn_stage *stage = add_stage(im, array->name, kind, array->type, where);
    stage->tensor = im->pipeline->tensors[array->id];
    stage->old = im->latest[array->id];
    return stage;
}

static void mark_selected(tn_importer *im, const tn_term *term, bool is_under_select) {
    tn_imported *known = tn_imported_of(im, term);
    if (known->is_marked && (known->is_under_select || !is_under_select))
        return;
    known->is_marked = true;
    known->is_under_select = is_under_select;
    TN_EACH (operand, term->operands)
        mark_selected(im, operand, is_under_select || (term->op == TN_OP_SELECT && operand_at));
    if (term->op == TN_OP_READ && term->fill)
        mark_selected(im, term->fill, is_under_select);
}

static void import_body(tn_importer *im, tn_stage *stage, const tn_definition *definition) {
    im->stamp++;
    im->stage = NULL;
    tn_indices extents = tn_import_extents(im, definition->array);
    TN_EACH (axis, definition->axes)
        im->axes[axis->id] =
            tn_stage_add_axis(im->c, stage, axis->name, extents.items[axis_at], false)->var;
    TN_EACH (axis, definition->reduction_axes) {
        const tn_index *extent = import_extent(im, axis->extent, axis->name);
        im->axes[axis->id] = tn_stage_add_axis(im->c, stage, axis->name, extent, true)->var;
    }
    im->stage = stage;
    mark_selected(im, definition->body, false);
    stage->body = tn_import_node(im, definition->body);
    tn_prove_reads(im, definition->body);
}

static void import_reduction(tn_importer *im, tn_stage *stage, const tn_definition *definition,
                             tn_op op) {
    tn_context *c = im->c;
    import_body(im, stage, definition);
    stage->reduction = op;
    if (definition->accumulates)
        stage->initial = tn_read_new(c, stage->old, tn_stage_store_indices(c, stage, stage), NULL);
    else if (op)
        stage->initial = tn_reduction_identity(c, op, stage->type);
}

/* argmax takes two stages: the max, and then the least index at which the value is that or NaN. */
static tn_stage *import_position(tn_importer *im, const tn_definition *definition) {
    tn_context *c = im->c;
    tn_op op = definition->reduction == TN_OP_ARGMAX ? TN_OP_MAX : TN_OP_MIN;
    tn_stage *extreme =
        add_stage(im, fresh_name(im, definition->array->name, tn_operators[op].name),
                  TN_STAGE_DEFINED, definition->body->type, definition->where);
    import_reduction(im, extreme, definition, op);
    tn_stage_add_tensor(c, extreme);

    tn_stage *stage = add_version(im, definition->array, TN_STAGE_DEFINED, definition->where);
    import_reduction(im, stage, definition, TN_OP_MIN);
    const tn_node *value = stage->body;
    const tn_node *is_extreme = tn_node_binary(
        c, TN_OP_EQ, value, tn_read_new(c, extreme, tn_axis_indices(c, stage->axes), NULL));
    if (tn_type_is_float(value->type))
        is_extreme = tn_node_or(c, is_extreme, tn_node_binary(c, TN_OP_NE, value, value));
    const tn_var *axis = stage->reduction_axes.items[0]->var;
    stage->initial = tn_node_index(c, tn_index_max(c, axis->upper, axis->lower));
    stage->body = tn_node_select(c, is_extreme, tn_node_index(c, axis->index), stage->initial);
    return stage;
}

/* For each blocked dimension, a stage that zeroes what its last block holds beyond the extent. */
static void add_padding(tn_importer *im, const tn_stage *stage) {
    tn_context *c = im->c;
    const tn_tensor_desc *tensor = stage->tensor;
    const tn_index *padded[TN_MAX_RANK] = {0};
    TN_EACH (part, tensor->array->stored)
        if (!part.block)
            padded[part.dimension] = tn_index_times(c, tensor->shape.items[part_at], part.divisor);

    TN_EACH (part, tensor->array->stored) {
        const tn_index *extent = tensor->extents.items[part.dimension];
        const tn_index *rest =
            tn_index_mod(c, tn_index_times(c, extent, -1), tn_index_constant(c, part.divisor));
        if (part.block || tn_index_is(rest, 0))
            continue;
        tn_stage *padding = add_stage(im, fresh_name(im, stage->name, "padding"), TN_STAGE_PADDING,
                                      stage->type, stage->where);
        TN_EACH (whole, stage->axes) {
            tn_loop *axis = tn_stage_add_axis(c, padding, whole->name, padded[whole_at], false);
            if (whole_at != part.dimension)
                continue;
            axis->start = extent;
            axis->extent = rest;
            axis->span = tn_index_constant(c, tn_index_greatest(c, rest));
        }
        padding->result = stage->id;
        padding->body = tn_node_zero(c, stage->type);
    }
}

static void import_definition(tn_importer *im, const tn_definition *definition) {
    tn_stage *stage;
    if (definition->reduction == TN_OP_ARGMAX || definition->reduction == TN_OP_ARGMIN) {
        stage = import_position(im, definition);
    } else {
        stage = add_version(im, definition->array, TN_STAGE_DEFINED, definition->where);
        import_reduction(im, stage, definition, definition->reduction);
    }
    im->latest[definition->array->id] = stage;
    add_padding(im, stage);
}

const tn_pipeline *tn_pipeline_new(tn_context *c, const tn_kernel *kernel, const tn_target *target,
                                   const tn_define *defines, int define_count) {
    tn_pipeline *pipeline =
        TN_MAKE(c, tn_pipeline, c, kernel, target, defines, define_count,
                .tensors = TN_NEW(c, const tn_tensor_desc *, kernel->arrays.count));
    tn_import_symbols(pipeline);
    tn_importer im = {c, pipeline, TN_NEW(c, tn_stage *, kernel->arrays.count),
                      .axes = TN_NEW(c, const tn_var *, kernel->symbols.count)};
    TN_EACH (array, kernel->arrays) {
        take_name(&im, array->name);
        pipeline->tensors[array->id] = import_tensor(&im, array);
        if (array->role != TN_ROLE_TEMPORARY)
            im.latest[array->id] = add_version(&im, array, TN_STAGE_INPUT, array->where);
    }
    TN_EACH (definition, kernel->definitions)
        import_definition(&im, definition);
    return pipeline;
}

const tn_node *tn_pipeline_test(const tn_pipeline *pipeline, const tn_term *test) {
    tn_pipeline copy = *pipeline;
    return tn_import_node(&(tn_importer){pipeline->c, .pipeline = &copy}, test);
}
