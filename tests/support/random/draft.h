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
    extent extent;     /* its values lie from 0 up to this, unless it is wild */
    const char *range; /* what follows `in`, if that is not the extent; "" if nothing does */
    bool is_wild;      /* it may be any integer, so a read at it needs a clamp, a pad or a test */
    bool is_affine;    /* its range has no scalar or element */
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
    double bound;           /* on the magnitude of its elements */
    axis_list axes;         /* an input's have no names */
    const char *assignment; /* "= ..." or "+= ..."; null for an input */
    struct tensor *folded;  /* what it reduces, if a later stage may do likewise */
    bool is_output, is_read;
    bool is_ragged;      /* its axes have ranges, so most reads need `pad` */
    bool has_no_extents; /* its wild axes have none, and it cannot be padded */
    int depth;           /* how many `for`s are around its first statement */

    /* While a `for` stores to it, a plain store stays within `base`, and the terms of all its `+=`s
     * share `spare`. Their sum is `bound`, however many iterations there are. */
    int carried_by; /* the depth of the outermost such `for`, or 0 */
    double base, spare;
} tensor;

typedef TN_LIST(tensor *) tensor_list;

/* A line of the body. A first statement is written last, once it is known to be an output's. */
typedef struct line {
    const char *indent, *text;
    const tensor *defined;
} line;

typedef struct draft {
    tn_context *c;
    dice *dice;
    int points;       /* how many a stage may have */
    int open_percent; /* of size names are passed at run time */
    int odd_percent;  /* of parameters have strides or a layout */
    tn_type type;     /* what the kernel mostly computes in */
    bool computes;    /* it does more than copy */
    bool is_program;
    bool is_in_function; /* so there can be no new parameters */
    unsigned features;
    tensor_list inputs, stages; /* those that can be read here */
    tensor_list made;           /* all that may turn out to be outputs */
    int name_count;
    TN_LIST(line) lines;
    tn_text preamble; /* tables and functions */
    tn_names size_names;
    tn_text sizes, scalars;
    axis_list loops, scope; /* the variables of the open `for`s; and those with the axes */
    int blocks;             /* how many braces of `for`s are open */
} draft;

#define TEXT(d, ...) tn_format((d)->c, __VA_ARGS__)

static inline void note_feature(draft *d, feature f) {
    d->features |= 1U << f;
}

/* Whether to use one of the features here. */
static inline bool program_chance(draft *d, int percent) {
    return d->is_program && dice_chance(d->dice, percent);
}

/* kernel.c */
void add_line(draft *d, const char *text, const tensor *defined);
const char *body_text(draft *d);
tensor *new_tensor(draft *d);
/* Makes it the latest stage. */
void add_tensor(draft *d, tensor *t);
const char *comma_list(draft *d, tn_names items);
axis_list joined_axes(draft *d, axis_list first, axis_list second);

/* stages.c */
extern const char *const OWN_AXES[DRAFT_MAX_RANK];
/* Several stages in a pattern that the automatic scheduler fuses, such as softmax. */
void add_chain(draft *d);
/* The first statement of a tensor that has extents, after any temporaries that it needs. */
tensor *add_stage(draft *d);
/* A reduction over a new axis, which reads `source`. */
value reduction_of(draft *d, tensor *source, bool is_sum);

/* statements.c */
void add_statements(draft *d, int count);
void add_statements_like_c(draft *d);
void add_update_of(draft *d, tensor *t);

/* triangles.c */
void add_triangle(draft *d);

/* ranges.c */
/* Gives the axis a range within its extent, over the axes `around` it. */
void narrow_axis(draft *d, axis *a, axis_list around);
/* "k in 1..N" */
const char *axis_text(draft *d, axis a);
/* An i64 of any value, made of an element. */
const char *element_index(draft *d);

/* functions.c */
value read_table(draft *d, tn_type type);
value call_term_function(draft *d, value a, value b);
void add_call(draft *d, tensor *argument);

/* parameters.c */
tn_type draft_type(draft *d);
extent draft_size(draft *d, int value);
/* An extent for the first of `count` more axes in this scope. */
extent draft_extent(draft *d, int count);
double draft_input_bound(tn_type type);
tensor *draft_input(draft *d, tn_type type, axis_list axes);
value draft_scalar(draft *d, tn_type type);
/* "f32[N, 3]" */
const char *type_text(draft *d, const tensor *t);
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
/* A read, a scalar or an axis. */
value value_leaf(draft *d, tn_type type);
/* A random expression in a type that can be computed with, which holds `core`. */
value value_around(draft *d, value core, int depth);
/* `v`, with the whole range of its type for a bound if it is an integer that may have wrapped. */
value value_bounded(value v);

#endif
