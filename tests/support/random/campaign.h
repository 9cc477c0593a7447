/* Many random trials in a row. They run in a child process, which a crash only restarts. */
#ifndef TESTS_SUPPORT_RANDOM_CAMPAIGN_H
#define TESTS_SUPPORT_RANDOM_CAMPAIGN_H

#include "tests/support/random/random.h"

typedef struct campaign {
    long seed, count; /* each case has a seed of its own, counting up from this one */
    const char *target;
    bool is_emulated;
    int points;            /* as for random_kernel */
    int automatic_percent; /* of the cases have no schedule */
    int program_percent;   /* of the cases have updates, ranges and the like */
    int like_c_period;     /* of those, one in so many has loops in the manner of C */
    int jobs;              /* processes that share the cases */
    int most_faults;       /* each process stops at so many */
    const char *folder;    /* gets a shrunk SEED.tn for each fault; may be null */
    bool is_verbose;       /* prints each refusal */
} campaign;

typedef struct tally {
    long run;       /* cases that ran and agreed, perhaps after refused steps were dropped */
    long scheduled; /* cases that were drawn with steps */
    long accepted;  /* those of them that had none refused */
    long resized;   /* those that ran only with their sizes fixed */
    long faults;
    long steps[TN_STEP_COUNT]; /* cases that ran with each */
    long externs, instructions;
    long programs, features[FEATURE_COUNT]; /* likewise */
    long steps_drawn, steps_kept;
    long armed; /* cases that also ran with steps under `when`s */
} tally;

tally campaign_run(const campaign *options);

/* Runs a file that a campaign wrote, in this process. */
outcome campaign_replay(const campaign *options, const char *path);

#endif
