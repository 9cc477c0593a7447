/* Transpose1xW and Interleave4x4. Both cut one dimension of a matrix into blocks, and store the
 * blocks as panels: the layouts YX -> XY4x and YX -> YX4y. */
#include "driver/layout/copy.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VECTOR_BYTES = 16, INTERLEAVED_ROWS = 4, MAX_POSITIONS = TN_INFO_MAX_RANK + 1 };
_Static_assert(TN_MAX_RANK - TN_INFO_MAX_RANK >= 0, "a kernel can take any source");

/* Transpose1xW cuts the columns, and Interleave4x4 the rows. A block of 0 is 16 bytes' worth. */
typedef struct recipe {
    const char *name;
    bool cuts_columns;
    int block;
} recipe;

/* A recipe as applied to one source. */
typedef struct plan {
    tn_copy copy;
    int64_t source_strides[MAX_POSITIONS], destination_strides[MAX_POSITIONS];
    tn_tensor_info destination;
    int added_rank; /* 1 if the source is a single row, which the copy sees as a matrix */
} plan;

struct tn_packer {
    plan plan;
    tn_module *whole;  /* has its extents fixed, and may use threads */
    tn_module *window; /* takes its extents at run time */
};

static recipe transpose1xw(int width) {
    return (recipe){"transpose1xw", true, width};
}

static const recipe interleave4x4 = {"interleave4x4", false, INTERLEAVED_ROWS};

static bool check_source(const tn_tensor_info *source, char *error) {
    if (!tn_copy_accepts_type(source->type, error))
        return false;
    if (source->rank < 1 || source->rank > TN_INFO_MAX_RANK)
        return tn_explain(error, "the source has rank %d, which is outside 1 to %d", source->rank,
                          TN_INFO_MAX_RANK);
    for (int d = 0; d < source->rank; d++)
        if (source->shape[d] < 0)
            return tn_explain(error, "extent %d of the source is negative: %" PRId64, d,
                              source->shape[d]);
    return true;
}

static bool choose_block(recipe *how, tn_type type, char *error) {
    int lanes = VECTOR_BYTES / tn_type_size(type);
    if (how->cuts_columns && (how->block < 0 || how->block % lanes))
        return tn_explain(error,
                          "the width %d is no positive multiple of %d, which is %d bytes of %s",
                          how->block, lanes, VECTOR_BYTES, tn_type_name(type));
    how->block = how->block ? how->block : lanes;
    return true;
}

static void choose_layouts(tn_copy *copy, recipe how, int rank) {
    static const char batch[] = "ABCDEFGHIJ";
    char name[TN_LAYOUT_NAME_BYTES];
    snprintf(name, sizeof name, "%.*sYX", rank - 2, batch);
    copy->source.layout = tn_layout_parse(name);
    snprintf(name, sizeof name, how.cuts_columns ? "%.*sXY%dx" : "%.*sYX%dy", rank - 2, batch,
             how.block);
    copy->destination.layout = tn_layout_parse(name);
}

/* False if the size in bytes would overflow, even with each empty dimension counted as 1. */
static bool find_dense_strides(tn_type type, int rank, const int64_t *shape, int64_t *strides) {
    int64_t bytes = tn_type_size(type);
    for (int d = rank - 1; d >= 0; d--) {
        strides[d] = bytes / tn_type_size(type);
        if (__builtin_mul_overflow(bytes, shape[d] ? shape[d] : 1, &bytes))
            return false;
    }
    return true;
}

static bool make_plan(plan *p, recipe how, const tn_tensor_info *source,
                      const tn_tensor_info *destination, char *error) {
    if (!source || !destination)
        return tn_explain(error, "the %s is null", source ? "destination" : "source");
    if (!check_source(source, error) || !choose_block(&how, source->type, error))
        return false;
    *p = (plan){.copy = {.type = source->type, .extents = {1}}, .added_rank = source->rank == 1};
    int rank = source->rank + p->added_rank;
    memcpy(p->copy.extents + p->added_rank, source->shape, (size_t)source->rank * sizeof(int64_t));
    choose_layouts(&p->copy, how, rank);

    int64_t stored[MAX_POSITIONS];
    tn_layout_map_shape(&p->copy.source.layout, &p->copy.destination.layout, p->copy.extents,
                        stored);
    if (!find_dense_strides(source->type, rank + 1, stored, p->destination_strides) ||
        !find_dense_strides(source->type, rank, p->copy.extents, p->source_strides))
        return tn_explain(error, "the size of the destination overflows");

    p->destination = (tn_tensor_info){.type = source->type, .rank = rank};
    memcpy(p->destination.shape, stored, (size_t)rank * sizeof(int64_t));
    p->destination.shape[rank - 1] *= how.block;
    return true;
}

static bool check_destination(const tn_tensor_info *given, const tn_tensor_info *wanted,
                              char *error) {
    if (given->type == TN_NO_TYPE && !given->rank)
        return true;
    if (given->type != wanted->type)
        return tn_copy_accepts_type(given->type, error) &&
               tn_explain(error, "the destination has type %s, but the source has %s",
                          tn_type_name(given->type), tn_type_name(wanted->type));
    if (given->rank != wanted->rank)
        return tn_explain(error, "the destination has rank %d, but needs %d", given->rank,
                          wanted->rank);
    for (int d = 0; d < wanted->rank; d++)
        if (given->shape[d] != wanted->shape[d])
            return tn_explain(error,
                              "extent %d of the destination is %" PRId64 ", but must be %" PRId64,
                              d, given->shape[d], wanted->shape[d]);
    return true;
}

static bool find_shape(recipe how, const tn_tensor_info *source, tn_tensor_info *destination,
                       char *error) {
    plan p;
    if (!make_plan(&p, how, source, destination, error))
        return false;
    *destination = p.destination;
    return true;
}

static bool validate(plan *p, recipe how, const tn_tensor_info *source,
                     const tn_tensor_info *destination, char *error) {
    return make_plan(p, how, source, destination, error) &&
           check_destination(destination, &p->destination, error);
}

/* A window is a smaller tensor with the strides of the whole one. */
static tn_module *compile_window(const char *name, const plan *p, const tn_options *options,
                                 char *error) {
    tn_copy copy = p->copy;
    for (int d = 0; d < copy.source.layout.rank; d++)
        copy.extents[d] = TN_RUN_TIME_EXTENT;
    copy.source.strides = p->source_strides;
    copy.destination.strides = p->destination_strides;
    tn_options serial = options ? *options : (tn_options){0};
    serial.threads = 1;
    return tn_compile_once(tn_copy_kernel(name, &copy), &serial, error);
}

static tn_packer *new_packer(recipe how, const tn_tensor_info *source, tn_tensor_info *destination,
                             const tn_options *options, char *error) {
    tn_packer *packer = calloc(1, sizeof *packer);
    if (!packer) {
        tn_explain(error, "out of memory");
        return NULL;
    }
    if (validate(&packer->plan, how, source, destination, error))
        packer->whole =
            tn_compile_once(tn_copy_kernel(how.name, &packer->plan.copy), options, error);
    if (packer->whole)
        packer->window = compile_window(how.name, &packer->plan, options, error);
    if (!packer->window) {
        tn_packer_free(packer);
        return NULL;
    }
    *destination = packer->plan.destination;
    return packer;
}

bool tn_transpose1xw_shape(const tn_tensor_info *source, tn_tensor_info *destination, int width,
                           char error[TN_MESSAGE_BYTES]) {
    return find_shape(transpose1xw(width), source, destination, error);
}

bool tn_transpose1xw_validate(const tn_tensor_info *source, const tn_tensor_info *destination,
                              int width, char error[TN_MESSAGE_BYTES]) {
    return validate(&(plan){0}, transpose1xw(width), source, destination, error);
}

tn_packer *tn_transpose1xw_new(const tn_tensor_info *source, tn_tensor_info *destination, int width,
                               const tn_options *options, char error[TN_MESSAGE_BYTES]) {
    return new_packer(transpose1xw(width), source, destination, options, error);
}

bool tn_interleave4x4_shape(const tn_tensor_info *source, tn_tensor_info *destination,
                            char error[TN_MESSAGE_BYTES]) {
    return find_shape(interleave4x4, source, destination, error);
}

bool tn_interleave4x4_validate(const tn_tensor_info *source, const tn_tensor_info *destination,
                               char error[TN_MESSAGE_BYTES]) {
    return validate(&(plan){0}, interleave4x4, source, destination, error);
}

tn_packer *tn_interleave4x4_new(const tn_tensor_info *source, tn_tensor_info *destination,
                                const tn_options *options, char error[TN_MESSAGE_BYTES]) {
    return new_packer(interleave4x4, source, destination, options, error);
}

void tn_packer_free(tn_packer *packer) {
    if (!packer)
        return;
    tn_module_free(packer->whole);
    tn_module_free(packer->window);
    free(packer);
}

static tn_subrange whole_range(const tn_copy *copy, int dimension) {
    char letter = tn_layout_letter(&copy->source.layout, dimension);
    int64_t block = tn_layout_block_size(&copy->destination.layout, letter);
    return (tn_subrange){0, copy->extents[dimension], block > 0 ? block : 1};
}

tn_subwindow tn_packer_window(const tn_packer *packer) {
    tn_subwindow window = {0};
    if (!packer)
        return window;
    const plan *p = &packer->plan;
    for (int d = p->added_rank; d < p->copy.source.layout.rank; d++)
        window.ranges[d - p->added_rank] = whole_range(&p->copy, d);
    return window;
}

tn_subrange tn_subrange_part(tn_subrange range, int part, int parts) {
    if (part < 0 || part >= parts || range.step < 1 || range.begin < 0 || range.end <= range.begin)
        return (tn_subrange){range.begin, range.begin, range.step};
    int64_t steps = (range.end - range.begin - 1) / range.step + 1;
    int64_t bounds[2];
    for (int side = 0; side < 2; side++) {
        int64_t shares = part + side;
        /* steps * shares / parts, without overflow */
        int64_t before = steps / parts * shares + steps % parts * shares / parts;
        bounds[side] = before == steps ? range.end : range.begin + before * range.step;
    }
    return (tn_subrange){bounds[0], bounds[1], range.step};
}

static bool is_bound_of(tn_subrange whole, int64_t bound) {
    return bound == whole.end || (bound >= 0 && bound < whole.end && bound % whole.step == 0);
}

static int64_t offset_of(const int64_t *index, const int64_t *strides, int rank) {
    int64_t offset = 0;
    for (int d = 0; d < rank; d++)
        offset += index[d] * strides[d];
    return offset;
}

static int run_window(const tn_packer *packer, const char *source, char *destination,
                      const tn_subwindow *window) {
    const plan *p = &packer->plan;
    const tn_layout *from = &p->copy.source.layout, *to = &p->copy.destination.layout;
    int64_t first[MAX_POSITIONS], stored_first[MAX_POSITIONS], extents[TN_INFO_MAX_RANK];
    void *arguments[2 + TN_INFO_MAX_RANK];
    bool is_empty = false;
    for (int d = 0; d < from->rank; d++) {
        tn_subrange whole = whole_range(&p->copy, d);
        tn_subrange range = d < p->added_rank ? whole : window->ranges[d - p->added_rank];
        if (!is_bound_of(whole, range.begin) || !is_bound_of(whole, range.end) ||
            range.end < range.begin)
            return TN_ERROR_BOUNDS;
        first[d] = range.begin;
        extents[d] = range.end - range.begin;
        arguments[2 + d] = &extents[d];
        is_empty |= !extents[d];
    }
    if (is_empty)
        return TN_OK;
    tn_layout_map_index(from, to, first, stored_first);
    int size = tn_type_size(p->copy.type);
    arguments[0] = (void *)(source + size * offset_of(first, p->source_strides, from->rank));
    arguments[1] = destination + size * offset_of(stored_first, p->destination_strides, to->rank);
    return tn_module_call(packer->window, arguments);
}

static bool has_elements(const tn_copy *copy) {
    for (int d = 0; d < copy->source.layout.rank; d++)
        if (!copy->extents[d])
            return false;
    return true;
}

int tn_packer_run(const tn_packer *packer, const void *source, void *destination,
                  const tn_subwindow *window) {
    if (!packer || ((!source || !destination) && has_elements(&packer->plan.copy)))
        return TN_ERROR_ARGUMENT;
    if (window)
        return run_window(packer, source, destination, window);
    return tn_module_call(packer->whole, (void *[]){(void *)source, destination});
}
