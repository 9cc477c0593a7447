/* Layouts, such as NCHW16c: the order of a tensor's dimensions, and how they are cut
 * into blocks. */
#ifndef TENON_LAYOUT_H
#define TENON_LAYOUT_H

#include <tenon/base.h>

enum {
    TN_LAYOUT_MAX_RANK = 52,
    TN_LAYOUT_PART_BYTES = 12, /* holds the description of any position */
    TN_LAYOUT_NAME_BYTES = TN_LAYOUT_MAX_RANK * TN_LAYOUT_PART_BYTES,
    TN_LAYOUT_JSON_BYTES = TN_LAYOUT_NAME_BYTES + 2,
    TN_MESSAGE_BYTES = 256,
};

/* A dimension (a capital, with a factor of 0), or a block of one (its small letter). */
typedef struct tn_layout_part {
    char letter;
    int32_t factor;
} tn_layout_part;

/* A plain value that owns nothing. Read it freely, but make it only through the calls below; all
 * zero is the undefined layout. A call that fails gives an undefined layout with an error, which
 * passes on to whatever is made from it. */
typedef struct tn_layout {
    int rank;
    tn_layout_part parts[TN_LAYOUT_MAX_RANK]; /* outermost first */
    char name[TN_LAYOUT_NAME_BYTES];
    char error[TN_MESSAGE_BYTES];
} tn_layout;

/* Letters. The conversions give 0 for what is no letter. */
TN_API bool tn_letter_is_dimension(char letter);
TN_API bool tn_letter_is_block(char letter);
TN_API char tn_letter_to_dimension(char letter);
TN_API char tn_letter_to_block(char letter);

/* Reads "NCHW", "NCHW16c", "OIHW4i16o4i" or "__undef__". */
TN_API tn_layout tn_layout_parse(const char *name);
TN_API tn_layout tn_layout_undefined(void);
/* Null if there is none. */
TN_API const char *tn_layout_error(const tn_layout *layout);

TN_API const char *tn_layout_name(const tn_layout *layout);
TN_API int tn_layout_rank(const tn_layout *layout);
TN_API bool tn_layout_is_defined(const tn_layout *layout);
/* A layout with an error equals none. */
TN_API bool tn_layout_equal(const tn_layout *a, const tn_layout *b);
/* Whether both are defined, with the same capitals. */
TN_API bool tn_layout_convertible(const tn_layout *from, const tn_layout *to);

/* 'c' and "16c" at position 4 of NCHW16c; 0 and "" where there is no such position. */
TN_API char tn_layout_letter(const tn_layout *layout, int position);
TN_API const char *tn_layout_describe(const tn_layout *layout, int position,
                                      char text[TN_LAYOUT_PART_BYTES]);
/* The first position of a letter, or -1. */
TN_API int tn_layout_index_of(const tn_layout *layout, char letter);
TN_API bool tn_layout_contains(const tn_layout *layout, char letter);
/* The product of a dimension's factors, asked by either of its letters; -1 if it has no block. */
TN_API int64_t tn_layout_block_size(const tn_layout *layout, char letter);

/* Declares `part` as a pointer to each part in turn, from the outermost or from the innermost. */
#define TN_LAYOUT_EACH(part, layout)                                                               \
    for (const tn_layout_part *part = (layout)->parts; part < (layout)->parts + (layout)->rank;    \
         part++)
#define TN_LAYOUT_EACH_REVERSED(part, layout)                                                      \
    for (const tn_layout_part *part = (layout)->rank ? (layout)->parts + (layout)->rank - 1        \
                                                     : NULL;                                       \
         part; part = part == (layout)->parts ? NULL : part - 1)

/* The undefined layout is the identity. */
TN_API tn_layout tn_layout_append(const tn_layout *outer, const tn_layout *inner);
/* Stops at the end, and is undefined when empty. */
TN_API tn_layout tn_layout_sublayout(const tn_layout *layout, int position, int length);
TN_API tn_layout tn_layout_reverse(const tn_layout *layout);
/* Inserts a block of `dimension`, which has none yet, at `position`. */
TN_API tn_layout tn_layout_split(const tn_layout *layout, char dimension, int position,
                                 int64_t size);

/* Each takes one number per position of `from`, and writes one per position of `to`; exchange the
 * layouts for the way back. A shape is rounded up to whole blocks. They return null, or the reason
 * why they have written nothing. */
TN_API const char *tn_layout_map_shape(const tn_layout *from, const tn_layout *to,
                                       const int64_t *shape, int64_t *result);
TN_API const char *tn_layout_map_index(const tn_layout *from, const tn_layout *to,
                                       const int64_t *index, int64_t *result);

/* The name as a JSON string. Saving fails for a layout with an error, or for lack of memory. */
TN_API bool tn_layout_save(const tn_layout *layout, char json[TN_LAYOUT_JSON_BYTES]);
TN_API tn_layout tn_layout_load(const char *json);

#endif
