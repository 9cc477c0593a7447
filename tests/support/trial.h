/* A trial compiles one kernel, runs it between guard pages, and compares with the interpreter. */
#ifndef TESTS_SUPPORT_TRIAL_H
#define TESTS_SUPPORT_TRIAL_H

#include "ir/interpreter.h"
#include "tests/support/snapshot.h"

#include <tenon/text.h>

/* Only `kernel` is required. */
typedef struct trial {
    const char *kernel;   /* the text form; its last kernel is the one on trial */
    const char *schedule; /* the steps of a schedule for it */
    const char *sizes;    /* "M=17 N=5 ?K=3", where K is passed at run time */
    bool at_run_time;     /* so are all the others */

    /* "A = 1 2.5 nan #7fc1; alpha = 2": stored elements in row-major order, repeated as needed,
     * with # before a float's bits. Whatever is not given gets small random whole numbers. */
    const char *inputs;
    const char *outputs; /* likewise: what the interpreter too must give */
    tn_result result;    /* with an error, the outputs must be untouched */
    uint64_t seed;

    /* Two NaNs count as equal, and so do two zeros, unless the kernel only copies: then its inputs
     * are random bits, and must all arrive. */
    bool only_copies;
    double ulps;      /* the error allowed in a float, in its last places */
    double tolerance; /* and besides that, absolutely */

    const char *target;
    int threads;
    /* An extern intrinsic that is not linked here is run by interpreting its definition. */
    const tn_link *links;
    int link_count;
} trial;

typedef enum verdict { VERDICT_AGREES, VERDICT_REFUSED, VERDICT_FAULTY } verdict;

/* In the message of a trial that is refused for the size of a tensor. */
#define TRIAL_TOO_LARGE "has no usable shape"

typedef struct outcome {
    verdict verdict; /* an internal error is a fault, not a refusal */
    char message[4096];
} outcome;

/* Runs it in this process, through prepare and run too if it has const inputs. */
outcome trial_run(const trial *t);

/* Only compiles it, and gives the text in `shown`, which lasts as long as `c`. */
outcome trial_show(tn_context *c, const trial *t, tn_view view, const char **shown);

/* The kernel and its schedule as one file. */
const char *trial_text(tn_context *c, const trial *t);

/* The parts of trial_run, for other ways of running. They fail through the sample's context. */
typedef struct sample {
    tn_context context;
    trial trial;
    tn_program *program;
    tn_kernel *kernel;
    tn_options options;
    tn_interpreter *sizes; /* has their values */
    tn_symbols open_sizes;
    snapshot *before, *expected;
    bool is_refused;
} sample;

void sample_parse(sample *s);
void sample_fill(sample *s);
_Noreturn void sample_refuse(sample *s, const char *error);
/* `after` has a snapshot for each placement. */
void sample_judge(sample *s, snapshot *const *after);
outcome sample_attempt(sample *s, void (*job)(void *sample));
void sample_release(sample *s);

#endif
