/* Archives, shared libraries and programs, made from objects by the system's own tools. */
#ifndef TN_DRIVER_TOOLCHAIN_H
#define TN_DRIVER_TOOLCHAIN_H

#include "driver/files.h"

#include <sys/types.h>

/* Each of these three writes the pending file itself. */
void tn_make_archive(tn_compilation *compilation, const tn_pending_file *pending,
                     const tn_unit *unit, tn_bytes object);
void tn_make_shared_library(tn_compilation *compilation, const tn_pending_file *pending,
                            const tn_unit *unit, tn_bytes object);
/* Links `inputs`, which are files and flags, with the compilation's libraries. */
void tn_make_program(tn_compilation *compilation, const tn_pending_file *pending,
                     const tn_target *target, tn_names inputs);

/* The target's architecture as its tools are named, such as "x86_64". */
const char *tn_machine_name(tn_context *c, const tn_target *target);

const char *tn_c_compiler_for(tn_compilation *compilation, const tn_target *target);

/* Starts `command`, which ends with a null. Its output goes to the file `log`, which exists, and
 * its input is the descriptor `input` unless that is -1. Gives 0 or an errno. */
int tn_spawn(pid_t *child, const char *const *command, int input, const char *log);

/* The child's wait status. */
int tn_wait(pid_t child);

/* What a tool wrote to `log`, after a colon and a new line; or "". */
const char *tn_log_text(tn_compilation *compilation, const char *log);

/* The runtime's sources and headers, which embed_runtime.cmake lists. The last has no path. */
typedef struct tn_embedded_file {
    const char *path; /* in the source tree */
    const unsigned char *text;
} tn_embedded_file;

extern const tn_embedded_file tn_runtime_files[];

#endif
