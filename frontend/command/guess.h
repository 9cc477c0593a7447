/* Random values for the sizes and integer scalars that the user has left open. */
#ifndef TN_FRONTEND_COMMAND_GUESS_H
#define TN_FRONTEND_COMMAND_GUESS_H

#include "frontend/tuner/inputs.h"

typedef struct tn_guesser {
    tn_settings given;
    tn_names open; /* the sizes, and then the scalars */
    int size_count;
    TN_LIST(int64_t) literals; /* of the kernel, since its conditions turn at those */
    tn_random random;
} tn_guesser;

/* `w` has begun with the `given` settings. */
tn_guesser tn_guesser_make(const tn_workload *w, tn_settings given, tn_schedules schedules);

/* The given settings, and a guess for the rest. Later attempts relate sizes to each other and to
 * the literals more often, as kernels that accept few sizes need. */
tn_settings tn_guess(tn_context *c, tn_guesser *guesser, int attempt);

#endif
