/* Random values for the sizes and integer scalars that the user has left open. */
#ifndef TN_TOOLS_GUESS_H
#define TN_TOOLS_GUESS_H

#include "driver/workload/inputs.h"

typedef struct tn_open_scalar {
    tn_type type;
    bool is_in_range; /* so 0 and 1 would show little, as with a number of time steps */
} tn_open_scalar;

typedef struct tn_guesser {
    tn_settings given;
    tn_names open; /* the sizes, and then the scalars */
    int size_count;
    TN_LIST(tn_open_scalar) scalars;
    TN_LIST(int64_t) literals; /* of the kernel: a test such as N > 100 changes near those */
    tn_random random;
} tn_guesser;

/* `w` has begun with the `given` settings. */
tn_guesser tn_guesser_make(const tn_workload *w, tn_settings given, tn_schedules schedules);

typedef enum tn_guess_kind {
    TN_GUESS_SMALL,    /* sizes up to 20, on which many inputs can be tried */
    TN_GUESS_ORDINARY, /* up to 150; later attempts relate them to each other and to the literals,
                          as kernels that accept few sizes need */
    TN_GUESS_LONG,     /* one size is past 2^17, or less in later attempts, and the others tiny */
    TN_GUESS_SCALARS,  /* small sizes, and scalars from all of their types' range */
} tn_guess_kind;

/* The given settings, and a guess for the rest. `long_size` is a position among the open sizes. */
tn_settings tn_guess(tn_context *c, tn_guesser *guesser, tn_guess_kind kind, int long_size,
                     int attempt);

#endif
