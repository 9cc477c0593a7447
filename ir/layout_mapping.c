/* Where a layout puts each element: for shapes and indices, and for a kernel's parameters. */
#include "ir/integer.h"
#include "ir/layout.h"

enum { LETTER_COUNT = 26 };

/* The part at `position`, with its dimension numbered by its place in the alphabet. A capital is
 * the most significant part wherever it stands; of the blocks, the leftmost is. */
static tn_stored_dimension part_at(const tn_layout *layout, int position) {
    tn_layout_part part = layout->parts[position];
    tn_stored_dimension stored = {tn_letter_to_dimension(part.letter) - 'A', 1, part.factor};
    for (int later = part.factor ? position + 1 : 0; later < layout->rank; later++)
        if (layout->parts[later].letter == tn_letter_to_block(part.letter))
            stored.divisor *= layout->parts[later].factor;
    return stored;
}

static const char *check_mapping(const tn_layout *from, const tn_layout *to, const int64_t *numbers,
                                 const int64_t *result) {
    if (tn_layout_error(from) || tn_layout_error(to))
        return tn_layout_error(tn_layout_error(from) ? from : to);
    if (!tn_layout_is_defined(from) || !tn_layout_is_defined(to))
        return "a layout is undefined";
    if (!tn_layout_convertible(from, to))
        return "the layouts have different dimensions";
    return numbers && result ? NULL : "an array is null";
}

const char *tn_layout_map_shape(const tn_layout *from, const tn_layout *to, const int64_t *shape,
                                int64_t *result) {
    const char *error = check_mapping(from, to, shape, result);
    if (error)
        return error;
    int64_t extents[LETTER_COUNT] = {0};
    for (int position = 0; position < from->rank; position++) {
        tn_stored_dimension part = part_at(from, position);
        if (shape[position] < 0)
            return "an extent is negative";
        if (part.block && shape[position] != part.block)
            return "the extent of a block differs from its factor";
        if (!part.block &&
            __builtin_mul_overflow(shape[position], part.divisor, &extents[part.dimension]))
            return "an extent overflows";
    }
    for (int position = 0; position < to->rank; position++) {
        tn_stored_dimension part = part_at(to, position);
        result[position] =
            part.block ? part.block : tn_ceil_div(extents[part.dimension], part.divisor);
    }
    return NULL;
}

const char *tn_layout_map_index(const tn_layout *from, const tn_layout *to, const int64_t *index,
                                int64_t *result) {
    const char *error = check_mapping(from, to, index, result);
    if (error)
        return error;
    int64_t whole[LETTER_COUNT] = {0};
    for (int position = 0; position < from->rank; position++) {
        tn_stored_dimension part = part_at(from, position);
        int64_t offset;
        if (index[position] < 0)
            return "an index is negative";
        if (part.block && index[position] >= part.block)
            return "an index lies outside its block";
        if (__builtin_mul_overflow(index[position], part.divisor, &offset) ||
            __builtin_add_overflow(whole[part.dimension], offset, &whole[part.dimension]))
            return "an index overflows";
    }
    for (int position = 0; position < to->rank; position++) {
        tn_stored_dimension part = part_at(to, position);
        int64_t quotient = whole[part.dimension] / part.divisor;
        result[position] = part.block ? quotient % part.block : quotient;
    }
    return NULL;
}

static tn_layout parse_defined(tn_context *c, tn_place where, const char *name) {
    tn_layout layout = tn_layout_parse(name);
    if (tn_layout_error(&layout))
        tn_fail(c, where, "%s", layout.error);
    if (!tn_layout_is_defined(&layout))
        tn_fail(c, where, "layout '%s' is undefined, and cannot describe a tensor", name);
    return layout;
}

int tn_layout_storage(tn_context *c, tn_place where, const char *from, const char *to, int rank,
                      tn_stored_dimension stored[TN_MAX_STORED_RANK]) {
    tn_layout declared = parse_defined(c, where, from);
    tn_layout storage = parse_defined(c, where, to);
    if (tn_layout_dimensions(&declared).rank != declared.rank)
        tn_fail(c, where, "layout '%s' names the declared dimensions, so it cannot have blocks",
                declared.name);
    if (declared.rank != rank)
        tn_fail(c, where, "layout '%s' has rank %d, but the tensor has rank %d", declared.name,
                declared.rank, rank);
    if (!tn_layout_convertible(&declared, &storage))
        tn_fail(c, where, "layouts '%s' and '%s' have different dimensions", declared.name,
                storage.name);
    if (storage.rank > TN_MAX_STORED_RANK)
        tn_fail(c, where, "layout '%s' has more than %d dimensions and blocks", storage.name,
                TN_MAX_STORED_RANK);

    for (int position = 0; position < storage.rank; position++) {
        char letter = tn_letter_to_dimension(storage.parts[position].letter);
        stored[position] = part_at(&storage, position);
        stored[position].dimension = tn_layout_index_of(&declared, letter);
    }
    return storage.rank;
}
