/* Imports a whole kernel: its parameters and tables, any survey, and then its statements. */
#include "schedule/import/importer.h"
#include "schedule/premises.h"

static tn_buffer *argument_buffer(const tn_pipeline *pipeline, const tn_array *array) {
    tn_context *c = pipeline->c;
    tn_buffer *buffer = tn_buffer_new(c, array->name, array->type, TN_STORAGE_ARGUMENT, NULL);
    buffer->address = pipeline->general ? pipeline->general->tensors[array->id]->argument->address
                                        : tn_var_new(c, tn_format(c, "%s.address", array->name),
                                                     tn_index_constant(c, INT64_MIN / 2),
                                                     tn_index_constant(c, INT64_MAX / 2), 0);
    buffer->alignment = tn_larger(array->alignment, tn_type_size(array->type));
    buffer->is_dense = !array->strides.count;
    return buffer;
}

static const tn_tensor_desc *import_tensor(tn_importer *im, const tn_array *array) {
    tn_context *c = im->c;
    tn_tensor_desc *tensor = TN_MAKE(c, tn_tensor_desc, .array = array);
    tensor->first = im->pipeline->stages.count;
    tensor->is_updated = im->arrays[array->id].is_updated;
    tn_buffer *argument = array->values ? NULL : argument_buffer(im->pipeline, array);
    tensor->argument = argument;
    TN_EACH (extent, array->extents)
        TN_PUSH(c, tensor->extents, tn_import_extent(im, extent, array->name));
    TN_EACH (part, array->stored)
        TN_PUSH(c, tensor->shape,
                part.block
                    ? tn_index_constant(c, part.block)
                    : tn_index_ceil_div(c, tensor->extents.items[part.dimension], part.divisor));
    if (!array->stored.count)
        tensor->shape = tensor->extents;
    tensor->spans = tensor->shape;

    if (array->strides.count) {
        TN_EACH (stride, array->strides)
            TN_PUSH(c, tensor->strides, tn_import_size(im, stride));
        tn_require_addressable(im, array, tn_tensor_reach(c, tensor, 1));
        tn_require_addressable(im, array, tn_tensor_reach(c, tensor, -1));
    } else {
        const tn_index *size;
        tensor->strides = tn_dense_strides(c, tensor->shape, &size);
        tn_require_addressable(im, array, size);
        if (array->values) {
            tn_buffer *table = tn_buffer_new(c, array->name, array->type, TN_STORAGE_TABLE, size);
            table->values = array->values;
            tensor->argument = table;
        } else {
            argument->size = size;
        }
    }
    return tensor;
}

/* Notes which tensors are updated, and says whether the kernel needs a survey. */
static bool look_ahead(tn_importer *im) {
    const tn_kernel *kernel = im->pipeline->kernel;
    bool *is_stored = TN_NEW(im->c, bool, kernel->arrays.count), needs_survey = false;
    TN_EACH (definition, kernel->definitions) {
        const tn_array *array = definition->array;
        bool is_updated = is_stored[array->id] || definition->indices.count ||
                          (array->role == TN_ROLE_OUTPUT && definition->loops.count);
        im->arrays[array->id].is_updated = is_updated;
        is_stored[array->id] = true;
        needs_survey |= definition->loops.count > 0;
        TN_EACH (extent, array->extents)
            needs_survey |= !extent;
    }
    return needs_survey;
}

static void import_kernel(tn_importer *im) {
    const tn_kernel *kernel = im->pipeline->kernel;
    TN_EACH (array, kernel->arrays) {
        if (array->role == TN_ROLE_TEMPORARY)
            continue;
        im->pipeline->tensors[array->id] = import_tensor(im, array);
        tn_stage *given =
            tn_import_new_stage(im, array->name, TN_STAGE_INPUT, array->type, array->where);
        given->tensor = im->pipeline->tensors[array->id];
        im->arrays[array->id].latest = given;
        tn_import_finish(im, given);
    }
    tn_import_block(im, 0, kernel->definitions.count, 0);
}

static tn_importer start_import(tn_pipeline *pipeline, tn_pool *findings) {
    tn_context *c = pipeline->c;
    const tn_kernel *kernel = pipeline->kernel;
    pipeline->tensors = TN_NEW(c, const tn_tensor_desc *, kernel->arrays.count);
    return (tn_importer){c,
                         pipeline,
                         TN_NEW(c, tn_array_history, kernel->arrays.count),
                         TN_NEW(c, const tn_index *, kernel->symbols.count),
                         findings,
                         .scope = {.home = TN_NO_STAGE}};
}

static const tn_pipeline *import_pipeline(tn_pipeline *pipeline) {
    tn_context *c = pipeline->c;
    tn_pool findings = {0};
    tn_importer im = start_import(pipeline, &findings);
    if (look_ahead(&im)) {
        tn_importer survey = start_import(tn_duplicate(c, pipeline, sizeof *pipeline), &findings);
        survey.is_survey = true;
        look_ahead(&survey);
        import_kernel(&survey);
        tn_infer_footprints(&survey);
    }
    import_kernel(&im);
    return pipeline;
}

const tn_pipeline *tn_pipeline_new(tn_context *c, const tn_kernel *kernel, const tn_target *target,
                                   const tn_define *defines, int define_count) {
    tn_pipeline *pipeline =
        TN_MAKE(c, tn_pipeline, c, kernel, target, defines, .define_count = define_count);
    tn_import_symbols(pipeline);
    return import_pipeline(pipeline);
}

const tn_pipeline *tn_pipeline_edited(const tn_pipeline *general, const tn_kernel *edited) {
    tn_context *c = general->c;
    tn_pipeline *pipeline =
        TN_MAKE(c, tn_pipeline, c, edited, general->target, general->defines, general->define_count,
                .is_edited = true, general, general->symbols, .open_sizes = general->open_sizes);
    import_pipeline(pipeline);
    pipeline->conditions = general->conditions;
    return pipeline;
}

const tn_pipeline *tn_pipeline_under(tn_context *c, const tn_pipeline *general,
                                     tn_premises premises) {
    tn_pipeline *pipeline =
        TN_MAKE(c, tn_pipeline, c, general->kernel, general->target, general->defines,
                general->define_count, premises, general->is_edited,
                .general = c == general->c ? general : NULL);
    tn_import_symbols(pipeline);
    import_pipeline(pipeline);
    if (premises.parts && pipeline->stages.count == general->stages.count)
        tn_mark_parts(pipeline);
    return pipeline;
}

const tn_node *tn_pipeline_test(const tn_pipeline *pipeline, const tn_term *test) {
    tn_pipeline copy = *pipeline;
    return tn_import_node(&(tn_importer){pipeline->c, .pipeline = &copy}, test);
}

const tn_index *tn_pipeline_index(const tn_pipeline *pipeline, const tn_index **axes,
                                  const tn_term *term) {
    tn_pipeline copy = *pipeline;
    return tn_import_exact(&(tn_importer){pipeline->c, .pipeline = &copy, .axes = axes}, term,
                           TN_READING_UNCHECKED);
}
