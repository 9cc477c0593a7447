/* The reference interpreter: what a kernel means. It runs the definitions as written, and shares
 * nothing with lowering or code generation. */
#ifndef TN_IR_INTERPRETER_H
#define TN_IR_INTERPRETER_H

#include "ir/kernel.h"

/* Runs a finished kernel. `arguments` has one pointer for each parameter (a tensor's own, or one to
 * a scalar), and then one to each of the kernel's sizes, fixed or not.
 *
 * Gives TN_ERROR_SIZE with no output touched, TN_ERROR_MEMORY, or TN_ERROR_BOUNDS at the first read
 * or store that is out of bounds. Overlap and alignment are not checked. */
tn_result tn_interpret(tn_context *c, const tn_kernel *kernel, void *const *arguments);

/* How an array lies in memory. Strides and offsets are in elements. */
typedef struct tn_array_shape {
    int64_t declared[TN_MAX_RANK]; /* the extents that it is indexed with; 0 where it has none */
    int rank;                      /* the rest describes it as stored, padding included */
    int64_t extents[TN_MAX_STORED_RANK], strides[TN_MAX_STORED_RANK];
    int64_t count;      /* the product of the extents */
    int64_t start, end; /* every offset is in [start, end); both are 0 if there is no element */
} tn_array_shape;

/* The interpreter's state, for those who take its steps one by one. */
typedef struct tn_interpreter {
    tn_context *c;
    const tn_kernel *kernel;
    int64_t *values, *extents; /* by symbol id: of each size, scalar and axis; and of each axis */
    tn_array_shape *shapes;    /* by array id */
    char **data;               /* by array id */
    struct tn_memo *memos;     /* by term id */
    uint64_t point;            /* counts the points visited; a memo holds for one of them */
    uint64_t most_points;      /* a run gives up once `point` is past this */
    const struct tn_domain *domain; /* see interpreter/program.h */
    struct tn_array_state *states;  /* by array id, during a run */
    /* The temporary with no extents of which an element is being computed, or null. */
    const struct tn_array_state *demanded;
    bool is_in_size, has_overflowed; /* for tn_evaluate_size, in which nothing may wrap */
    bool is_out_of_bounds;
} tn_interpreter;

/* All its values start as 0. Set those of the sizes, or take them from arguments as above. */
tn_interpreter *tn_interpreter_new(tn_context *c, const tn_kernel *kernel);
void tn_interpreter_take(tn_interpreter *in, void *const *arguments);

/* The rest of tn_interpret, once the arguments are taken. */
tn_result tn_interpreter_run(tn_interpreter *in);

/* The range of an axis that has one or an extent, for the present `values`. */
void tn_find_range(tn_interpreter *in, const tn_symbol *axis, int64_t *start, int64_t *end);

/* Terms are remembered for each point, so increase `point` after changing `values`. A tensor that
 * has no `data` reads as 0. */
int64_t tn_evaluate_integer(tn_interpreter *in, const tn_term *term);

/* Evaluates an extent or a stride of the kernel. False if it overflows. */
bool tn_evaluate_size(tn_interpreter *in, const tn_term *term, int64_t *result);

/* These fill in one shape, all the `shapes` and all the `extents`. False if an extent is negative,
 * or a size in bytes overflows. */
bool tn_shape_find(tn_interpreter *in, const tn_array *array, tn_array_shape *shape);
bool tn_find_shapes(tn_interpreter *in);
bool tn_find_extents(tn_interpreter *in);

/* The offset of the element with these declared indices. */
int64_t tn_shape_offset(const tn_array *array, const tn_array_shape *shape, const int64_t *indices);

/* The offset of the nth stored element, counting in row-major order from 0 to `count`. */
int64_t tn_shape_nth_offset(const tn_array_shape *shape, int64_t n);

/* Whether the nth stored element only fills up a block. */
bool tn_shape_nth_is_padding(const tn_array *array, const tn_array_shape *shape, int64_t n);

/* An element cast to f64, and an f64 cast to an element. The address need not be aligned. */
double tn_element_get(tn_type type, const void *address);
void tn_element_set(tn_type type, void *address, double value);

#endif
