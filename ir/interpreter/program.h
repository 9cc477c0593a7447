/* The order in which statements run, and where their elements are kept. What an element holds is
 * left to a domain: a value for the interpreter, and a value with its error for `tenon check`. */
#ifndef TN_IR_INTERPRETER_PROGRAM_H
#define TN_IR_INTERPRETER_PROGRAM_H

#include "ir/interpreter.h"

enum { TN_MAX_CELL_BYTES = 64 };

typedef struct tn_domain {
    size_t cell_bytes; /* of an element of an output or temporary; 0 for the size of its type */
    /* The value of a range's bound, or of a store's index. */
    int64_t (*integer)(tn_interpreter *in, const tn_term *term);
    /* Fills `cell` for the point at which the statement's axes stand. `old` is the cell that it
     * will replace, if the statement accumulates. */
    void (*element)(tn_interpreter *in, const tn_definition *statement, const void *old,
                    void *cell);
} tn_domain;

/* Runs all the statements. The shapes and extents have been found, and the parameters have their
 * `data`. False if memory ran out. */
bool tn_run_program(tn_interpreter *in);

/* The element's cell, which may move at the next call; null if the array has no such element. */
const char *tn_find_cell(tn_interpreter *in, const tn_array *array, const int64_t *indices);

/* The indices that the statement stores to, at the present point. */
void tn_store_indices(tn_interpreter *in, const tn_definition *statement, int64_t *indices);

/* Steps through the points of some axes, the last fastest, until the interpreter stops:
 *
 *   for (tn_first_point(in, &at, axes); at.is_valid; tn_next_point(in, &at)) */
typedef struct tn_cursor {
    tn_symbols axes;
    int64_t ends[TN_MAX_RANK];
    bool is_valid;
} tn_cursor;

/* If a single axis is empty, it is left at its start. */
void tn_first_point(tn_interpreter *in, tn_cursor *at, tn_symbols axes);
void tn_next_point(tn_interpreter *in, tn_cursor *at);

#endif
