/* Extents, strides and offsets, once the sizes are known. */
#include "ir/integer.h"
#include "ir/interpreter.h"

static bool find_extents(tn_interpreter *in, const tn_array *array, tn_array_shape *shape) {
    TN_EACH (extent, array->extents) {
        int64_t *declared = &shape->declared[extent_at];
        if (extent && (!tn_evaluate_size(in, extent, declared) || *declared < 0))
            return false;
    }
    shape->rank = tn_stored_rank(array);
    for (int d = 0; d < shape->rank; d++) {
        tn_stored_dimension part = tn_stored_part(array, d);
        int64_t blocks = tn_ceil_div(shape->declared[part.dimension], part.divisor);
        shape->extents[d] = part.block ? part.block : blocks;
    }
    return true;
}

static bool find_strides(tn_interpreter *in, const tn_array *array, tn_array_shape *shape) {
    shape->count = 1;
    for (int d = shape->rank - 1; d >= 0; d--) {
        shape->strides[d] = shape->count;
        if (__builtin_mul_overflow(shape->count, shape->extents[d], &shape->count))
            return false;
    }
    TN_EACH (stride, array->strides)
        if (!tn_evaluate_size(in, stride, &shape->strides[stride_at]))
            return false;
    return true;
}

static bool find_span(const tn_array *array, tn_array_shape *shape) {
    if (!shape->count)
        return true;
    shape->end = 1;
    int64_t reach;
    for (int d = 0; d < shape->rank; d++) {
        int64_t *side = shape->strides[d] < 0 ? &shape->start : &shape->end;
        if (__builtin_mul_overflow(shape->extents[d] - 1, shape->strides[d], &reach) ||
            __builtin_add_overflow(*side, reach, side))
            return false;
    }
    return !__builtin_sub_overflow(shape->end, shape->start, &reach) &&
           !__builtin_mul_overflow(reach, tn_type_size(array->type), &reach);
}

bool tn_shape_find(tn_interpreter *in, const tn_array *array, tn_array_shape *shape) {
    *shape = (tn_array_shape){0};
    return find_extents(in, array, shape) && find_strides(in, array, shape) &&
           find_span(array, shape);
}

bool tn_find_shapes(tn_interpreter *in) {
    TN_EACH (array, in->kernel->arrays)
        if (!tn_shape_find(in, array, &in->shapes[array->id]))
            return false;
    return true;
}

int64_t tn_shape_offset(const tn_array *array, const tn_array_shape *shape,
                        const int64_t *indices) {
    int64_t offset = 0;
    if (!array->stored.count)
        for (int d = 0; d < shape->rank; d++)
            offset += indices[d] * shape->strides[d];
    TN_EACH (part, array->stored) {
        int64_t index = indices[part.dimension] / part.divisor;
        offset += (part.block ? index % part.block : index) * shape->strides[part_at];
    }
    return offset;
}

int64_t tn_shape_nth_offset(const tn_array_shape *shape, int64_t n) {
    int64_t offset = 0;
    for (int d = shape->rank - 1; d >= 0; n /= shape->extents[d--])
        offset += n % shape->extents[d] * shape->strides[d];
    return offset;
}

bool tn_shape_nth_is_padding(const tn_array *array, const tn_array_shape *shape, int64_t n) {
    int64_t indices[TN_MAX_RANK] = {0};
    for (int d = array->stored.count - 1; d >= 0; n /= shape->extents[d--]) {
        tn_stored_dimension part = array->stored.items[d];
        indices[part.dimension] += n % shape->extents[d] * part.divisor;
        if (indices[part.dimension] >= shape->declared[part.dimension])
            return true;
    }
    return false;
}
