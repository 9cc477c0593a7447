/* Trials under qemu-user: their objects are linked into one program, which is run once. */
#ifndef TESTS_SUPPORT_EMULATION_H
#define TESTS_SUPPORT_EMULATION_H

#include "tests/support/trial.h"

/* Whether the JIT can run the target's code in this process. */
bool target_runs_here(const char *target);

/* Whether qemu has a CPU like the target's, and both it and a C compiler are installed. */
bool emulation_is_possible(const char *target);

/* Runs trials that have one target, on one thread, and gives an outcome for each. A crash is the
 * fault of one trial, and the others still run. An extern intrinsic is its definition, compiled. */
void emulation_run(const trial *trials, int count, outcome *outcomes);

#endif
