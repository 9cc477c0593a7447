/* Code that this CPU cannot run, in a program that runs under qemu-user and serves calls. */
#ifndef TN_TOOLS_EMULATOR_H
#define TN_TOOLS_EMULATOR_H

#include "driver/workload/workload.h"

typedef struct tn_emulator tn_emulator;

/* Such as "qemu-aarch64". */
const char *tn_qemu_for(tn_context *c, const tn_target *target);

/* Whether qemu has all of the target's features. Fails if it or the C compiler is missing, or if
 * the compilation's libraries are not for that architecture. */
bool tn_emulator_can_run(tn_compilation *compilation, const tn_target *target);

/* Whether one of the compilation's libraries, or the C library, defines the symbol. */
bool tn_emulator_can_link(tn_compilation *compilation, const tn_target *target, const char *symbol);

/* Links a kernel's functions, which are lowered for one thread, and starts the program. It ends
 * with the compilation. */
const tn_emulator *tn_emulator_start(tn_compilation *compilation, const tn_target *target,
                                     tn_functions functions);

enum { TN_EMULATOR_CRASHED = -1 };

/* Calls NAME, or else NAME_prepare and NAME_run, on a copy of the workload's memory, and copies all
 * of that back, margins included. Gives the tn_result, or TN_EMULATOR_CRASHED. */
int tn_emulator_call(const tn_emulator *emulator, const tn_workload *w, bool prepares);

#endif
