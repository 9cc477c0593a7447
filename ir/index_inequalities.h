/* Fourier-Motzkin elimination over the integers. Each atom counts as a variable of its own. */
#ifndef TN_IR_INDEX_INEQUALITIES_H
#define TN_IR_INDEX_INEQUALITIES_H

#include "ir/index_constraint.h"

enum { TN_MAX_INEQUALITIES = 128 };

/* Indices that are all at least 0. One that overflows, or finds no room, is left out. */
typedef struct tn_inequalities {
    bool keeps_sizes; /* atoms of sizes and scalars alone are not eliminated */
    bool is_impossible;
    int count;
    const tn_index *items[TN_MAX_INEQUALITIES];
} tn_inequalities;

void tn_inequalities_add(tn_solver *solver, tn_inequalities *system, const tn_index *index);

/* Eliminates every variable, and adds what is left to `cases`, unless it is impossible. It takes
 * more than one case to be exact where factors are not 1, and only if `is_exact`. */
void tn_inequalities_project(tn_solver *solver, const tn_inequalities *system, bool is_exact,
                             tn_solutions *cases);

/* Whether one of the cases has no inequality, and so covers any other. */
static inline bool tn_solutions_are_total(tn_solutions cases) {
    return cases.count && !cases.items[0].count;
}

#endif
