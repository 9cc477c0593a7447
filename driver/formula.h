/* A kernel's expressions over size names, in a flat form that outlives the kernel, and that can be
 * evaluated and solved with no allocation. */
#ifndef TN_DRIVER_FORMULA_H
#define TN_DRIVER_FORMULA_H

#include "driver/translation.h"

/* A size name, a constant, or an operator on earlier cells. */
typedef struct tn_cell {
    tn_op op;
    tn_type type;
    int operands[3];
    int64_t constant;
} tn_cell;

/* The first cells are the sizes that are left open, in order. */
typedef struct tn_formulas {
    TN_LIST(tn_cell) cells;
    int size_count;
} tn_formulas;

typedef struct tn_formula_builder {
    tn_context *c;
    const tn_request *request;
    tn_formulas formulas;
    int *symbol_cells; /* by id, each one more than the cell, or else 0 */
    tn_pool terms;     /* those that have a cell */
} tn_formula_builder;

/* Starts with the request's open sizes. Its defines and target make the rest constant. */
tn_formula_builder tn_formulas_begin(tn_context *c, const tn_request *request);

/* Each gives the cell that holds the result. */
int tn_formula_term(tn_formula_builder *b, const tn_term *term);
int tn_formula_constant(tn_formula_builder *b, int64_t value);
int tn_formula_apply(tn_formula_builder *b, tn_op op, int left, int right);

/* Sets the flag of `cell` and of each that it depends on. `flags` has one for every cell. */
void tn_formula_mark(const tn_formulas *formulas, int cell, bool *flags);

/* Fills in `values`, which has one for every cell, from its open sizes. */
void tn_formulas_evaluate(const tn_formulas *formulas, int64_t *values);

/* Works out the cells that the known ones determine, through +, - and * backwards too. */
void tn_formulas_solve(const tn_formulas *formulas, int64_t *values, bool *is_known);

#endif
