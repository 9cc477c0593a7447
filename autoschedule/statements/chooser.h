/* What the choosers of the steps on whole statements share. */
#ifndef TN_AUTOSCHEDULE_STATEMENTS_CHOOSER_H
#define TN_AUTOSCHEDULE_STATEMENTS_CHOOSER_H

#include "autoschedule/cases.h"
#include "schedule/statements/statements.h"

enum {
    TN_LONG_STATEMENT = 64, /* with so many points, it fills vectors by itself */
    TN_BLOCK_UNIT = 16,     /* of blocks that are meant to fill vectors */
    TN_MOST_TRIALS = 256,   /* of steps that may be refused */
};

typedef struct tn_chooser {
    tn_context *c;
    tn_editor *e;
    const tn_target *target;
    tn_bindings guesses;
    tn_pool named; /* the tensors whose stages the schedule's own steps name */
    tn_steps steps;
    int trials;
} tn_chooser;

/* Whether the schedule's own steps leave these statements to the scheduler. */
bool tn_are_statements_free(tn_chooser *h, int first, int end);
/* Records and applies a step on the statement `at`. `loop` may be null. */
void tn_take_step(tn_chooser *h, tn_step step, int at, const char *loop);

/* With the guessed sizes. `index` may be null, for a count that is not known. */
double tn_guess_count(const tn_chooser *h, const tn_index *index);
double tn_guess_points(const tn_chooser *h, tn_symbols axes);
double tn_guess_stored_bytes(const tn_chooser *h, const tn_definition *definition);

/* A multiple of `unit` of at most about `most`, which divides a fixed count if one nearby does. */
int64_t tn_choose_block(const tn_index *count, double most, int64_t unit);

/* recurrences.c */
void tn_expand_recurrences(tn_chooser *h);
void tn_block_recurrences(tn_chooser *h);
/* distribution.c */
void tn_consider_distributing(tn_chooser *h, tn_statement_run loop);
/* enclosure.c. Encloses the longest run from `first` on that gains from it, and gives its end. */
int tn_consider_enclosing(tn_chooser *h, int first);

#endif
