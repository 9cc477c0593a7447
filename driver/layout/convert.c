/* A conversion between any two layouts. */
#include "driver/layout/copy.h"
#include "frontend/builder/kernel.h"

#include <inttypes.h>
#include <tenon/dsl.h>

static bool read_layouts(tn_copy *copy, const char *from, const char *to, char *error) {
    const tn_layout *source = &copy->source.layout, *destination = &copy->destination.layout;
    copy->source.layout = tn_layout_parse(from);
    copy->destination.layout = tn_layout_parse(to);
    if (tn_layout_error(source) || tn_layout_error(destination))
        return tn_explain(error, "%s", (tn_layout_error(source) ? source : destination)->error);
    if (!tn_layout_convertible(source, destination))
        return tn_explain(error,
                          "layout '%s' is not convertible to '%s': both must be defined, "
                          "with the same dimensions",
                          from, to);
    if (tn_layout_dimensions(source).rank > TN_MAX_RANK)
        return tn_explain(error, "layout '%s' has more than %d dimensions", from, TN_MAX_RANK);
    return true;
}

static bool read_shape(tn_copy *copy, int rank, const int64_t *shape, char *error) {
    const tn_layout *source = &copy->source.layout;
    tn_layout declared = tn_layout_dimensions(source);
    if (!shape)
        return tn_explain(error, "the shape is null");
    if (rank != declared.rank && rank != source->rank)
        return tn_explain(error, "the shape has rank %d, but layout '%s' has %d dimensions", rank,
                          source->name, declared.rank);
    if (rank != declared.rank) {
        const char *reason = tn_layout_map_shape(source, &declared, shape, copy->extents);
        return !reason ||
               tn_explain(error, "the shape does not suit '%s': %s", source->name, reason);
    }
    for (int d = 0; d < rank; d++) {
        if (shape[d] < 0 && shape[d] != TN_RUN_TIME_EXTENT)
            return tn_explain(error, "the extent of '%c' is negative: %" PRId64, declared.name[d],
                              shape[d]);
        copy->extents[d] = shape[d];
    }
    return true;
}

tn_kernel *tn_convert_kernel(const char *name, tn_type type, int rank, const int64_t *shape,
                             const char *from, const char *to) {
    tn_copy copy = {.type = type};
    char error[TN_MESSAGE_BYTES];
    if (tn_copy_accepts_type(type, error) && read_layouts(&copy, from, to, error) &&
        read_shape(&copy, rank, shape, error))
        return tn_copy_kernel(name, &copy);
    tn_kernel *kernel = tn_dsl_kernel(TN_NOWHERE, name);
    tn_kernel_invalidate(kernel, TN_NOWHERE, error);
    return kernel;
}

tn_module *tn_convert_compile(tn_type type, int rank, const int64_t *shape, const char *from,
                              const char *to, const tn_options *options,
                              char error[TN_MESSAGE_BYTES]) {
    return tn_compile_once(tn_convert_kernel("convert", type, rank, shape, from, to), options,
                           error);
}
