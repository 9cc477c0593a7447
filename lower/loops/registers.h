/* A tile's values in registers: one element for each point of its unrolled loops that do not
 * reduce, and for each lane of its vector loops, even a reducing one. */
#ifndef TN_LOWER_REGISTERS_H
#define TN_LOWER_REGISTERS_H

#include "lower/loops/nest.h"

typedef struct tn_registers {
    tn_element element;
    TN_LIST(tn_statement) loops; /* that run over them, without bodies */
    TN_LIST(bool) reduces;
} tn_registers;

/* They are called STAGE.role. Fails if they are too many. */
tn_registers tn_registers_new(const tn_nest *n, const char *role, tn_type type);

/* Others, with the same loops. */
tn_registers tn_registers_like(const tn_nest *n, tn_registers r, const char *role, tn_type type);

const tn_statement *tn_over_registers(const tn_nest *n, const tn_registers *r,
                                      const tn_statement *s);
const tn_statement *tn_assign_registers(const tn_nest *n, const tn_registers *r,
                                        const tn_node *value);

/* Joins the lanes of the reducing loops with `op`, and goes on with what `then` makes of the
 * registers that are left. */
typedef const tn_statement *tn_after_fold(const tn_nest *n, tn_registers *folded, void *data);
const tn_statement *tn_fold_registers(const tn_nest *n, tn_registers r, tn_op op,
                                      tn_after_fold *then, void *data);

/* tile.c */

/* Where the loops that update each register once begin. */
int tn_nest_first_register_loop(const tn_nest *n);

/* The loops from `first` up to `end`, with their prefetches, around `s`. */
const tn_statement *tn_nest_loops_around(const tn_nest *n, int first, int end,
                                         const tn_statement *s);

/* The test that a term lies within the reduction's tails. */
const tn_node *tn_nest_term_exists(const tn_nest *n);

/* tracking.c: the tile of an argmax or argmin that takes one pass. */
const tn_statement *tn_nest_tracking_tile(const tn_nest *n);

#endif
