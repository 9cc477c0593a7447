/* A kernel's extents and strides, copied so that they outlive the kernel, and listed so that a call
 * can evaluate and solve them with no allocation and no recursion. */
#ifndef TN_DRIVER_FORMULA_H
#define TN_DRIVER_FORMULA_H

#include "driver/translation.h"

/* Each term comes after its operands, and its id is its position. The first are the sizes that are
 * left open. For X: f32[M, 2 * N + K] with K fixed to 1, they are M, N, 1, 2, 2 * N, 2 * N + 1. */
typedef struct tn_formulas {
    tn_terms terms;
    int size_count;
} tn_formulas;

typedef struct tn_formula_builder {
    tn_context *c;
    const tn_request *request;
    tn_formulas formulas;
    tn_pool copies; /* maps the kernel's terms and size names to these terms */
} tn_formula_builder;

/* Starts with the request's open sizes. Its defines and target make the rest constant. */
tn_formula_builder tn_formulas_begin(tn_context *c, const tn_request *request);

/* The listed copy of a term over size names, with its constants folded. */
const tn_term *tn_formula_of(tn_formula_builder *b, const tn_term *term);
/* Likewise, ceil(term / divisor). */
const tn_term *tn_formula_of_blocks(tn_formula_builder *b, const tn_term *term, int64_t divisor);

/* In the following, each array has an item for every term. */

/* Sets the flag of a term, and of each that it depends on. */
void tn_formula_mark(const tn_term *term, bool *flags);

/* Fills in `values` from those of the open sizes. */
void tn_formulas_evaluate(const tn_formulas *formulas, int64_t *values);

/* Works out the terms that the known ones determine, through +, - and * backwards too:
 * if 2 * N + 1 is 7, then N is 3. */
void tn_formulas_solve(const tn_formulas *formulas, int64_t *values, bool *is_known);

#endif
