/* A random kernel while it is being written. */
#ifndef TESTS_SUPPORT_RANDOM_DRAFT_H
#define TESTS_SUPPORT_RANDOM_DRAFT_H

#include "tests/support/random/random.h"

enum { DRAFT_MAX_RANK = 5 };

typedef struct extent {
    const char *text;
    int value;
} extent;

typedef struct axis {
    const char *name;
    extent extent;
} axis;

typedef TN_LIST(axis) axis_list;

/* An expression, and a bound on its magnitude. */
typedef struct value {
    const char *text;
    tn_type type;
    double bound;
} value;

typedef struct tensor {
    const char *name;
    tn_type type;
    double bound;
    axis_list axes;         /* an input's have no names */
    const char *assignment; /* "= ..." or "+= ..."; null for an input */
    bool is_output, is_read;
} tensor;

typedef struct draft {
    tn_context *c;
    dice *dice;
    int points;       /* how many a stage may have */
    int open_percent; /* of size names are passed at run time */
    int odd_percent;  /* of parameters have strides or a layout */
    tn_type type;     /* what the kernel mostly computes in */
    bool computes;    /* it does more than copy */
    TN_LIST(tensor *) inputs, stages;
    tn_names size_names;
    tn_text sizes, scalars;
    axis_list scope;
} draft;

#define TEXT(d, ...) tn_format((d)->c, __VA_ARGS__)

/* parameters.c */
tn_type draft_type(draft *d);
extent draft_size(draft *d, int value);
/* An extent for the first of `count` more axes in this scope. */
extent draft_extent(draft *d, int count);
double draft_input_bound(tn_type type);
tensor *draft_input(draft *d, tn_type type, axis_list axes);
value draft_scalar(draft *d, tn_type type);
const char *draft_declaration(draft *d, const tensor *t);

/* reads.c */
value read_at(draft *d, tensor *t, tn_names indices, bool is_padded);
/* Indexed by just these axes, in this order. */
value read_plainly(draft *d, tensor *t, axis_list axes);
/* Each dimension gets an axis of the scope that suits it, and with that chance something odder. */
value read_somehow(draft *d, tensor *t, int odd_percent);
value read_new_input(draft *d, tn_type type);
axis_list shuffled_axes(draft *d, axis_list axes);

/* values.c */
value value_cast(draft *d, value v, tn_type type);
/* `v`, clamped if it is a float that may exceed `limit`. */
value value_tamed(draft *d, value v, double limit);
value value_binary(draft *d, value a, char op, value b);
/* A random expression in a type that can be computed with, which holds `core`. */
value value_around(draft *d, value core, int depth);
value value_bounded(value v);

#endif
