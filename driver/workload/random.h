/* Repeatable random numbers, and elements drawn from them for each kind of test input. */
#ifndef TN_DRIVER_WORKLOAD_RANDOM_H
#define TN_DRIVER_WORKLOAD_RANDOM_H

#include "ir/interpreter/arithmetic.h"

typedef struct tn_random {
    uint64_t seed, draws;
} tn_random;

/* A number from 0 to `bound` - 1. */
int64_t tn_random_below(tn_random *random, int64_t bound);

/* A number from 0 up to, but not including, 1. */
double tn_random_unit(tn_random *random);

/* The kinds of input. tn_input_kind_text says what each holds. */
typedef enum tn_input_kind {
    TN_INPUTS_COARSE,   /* their sums and products are exact */
    TN_INPUTS_POSITIVE, /* for roots and logarithms, and for sums in which every term shows */
    TN_INPUTS_FINE,
    TN_INPUTS_WIDE,
    TN_INPUTS_EXTREME,
    TN_INPUTS_SPECIAL,
    TN_INPUTS_UNIFORM, /* for totals that overflow */
    TN_INPUTS_LONE,    /* for a NaN that only one lane or one step of a reduction loses */
    TN_INPUT_KIND_COUNT,
} tn_input_kind;

const char *tn_input_kind_text(tn_input_kind kind);

/* One element of an input. */
tn_word tn_random_word(tn_type type, tn_input_kind kind, tn_random *random);

#endif
