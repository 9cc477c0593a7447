/* The `tenon` command: what was asked, and the verbs that do it. */
#ifndef TN_TOOLS_COMMAND_H
#define TN_TOOLS_COMMAND_H

#include "driver/workload/workload.h"

#include <tenon/text.h>

enum { TN_EXIT_REFUSED = 1, TN_EXIT_USAGE = 2 };

typedef struct tn_command {
    int argc;
    char **argv;
    tn_compilation root; /* owns the memory, and holds the options as given */
    const struct tn_verb *verb;
    const char *file, *kernel_name, *output, *pass;
    tn_settings settings;
    tn_view view;
    double seconds; /* 0 if not given */

    tn_program *program;
    TN_LIST(tn_kernel *) kernels;    /* those chosen */
    const tn_target *checked_target; /* which this CPU may be unable to run */
    bool has_failed;                 /* an error has been printed */
} tn_command;

typedef struct tn_verb {
    const char *name;
    void (*run)(tn_command *command);
    const char *extras; /* the letters of the options that it takes, beyond those that all do */
    bool takes_file, takes_settings, takes_one_kernel;
} tn_verb;

/* Fills in a tn_command from its `argv`. Fails for wrong usage. Leaves no verb after --help or
 * --version. */
void tn_command_parse(void *data);

/* Reads the file, and chooses its kernels. False if it has printed the file's error. */
bool tn_command_load(tn_command *command);

/* The settings, but for those that are meant for other kernels. */
tn_settings tn_command_settings(tn_command *command, const tn_kernel *kernel);

/* Runs `job` on the command, in a compilation of `kernel`. Prints any error, and notes it. */
void tn_command_compile(tn_command *command, tn_kernel *kernel, tn_compile_job *job);

/* "1.25 ms" */
const char *tn_seconds_text(tn_context *c, double seconds);

/* Prints the time of each stage, if there are several. Compiles the kernel again with a mark at
 * each change of stage, and samples that for `seconds`; the shares are given as parts of `time`. */
void tn_print_profile(tn_compilation *compilation, const tn_lowered *lowered, const tn_workload *w,
                      double seconds, double time);

void tn_command_build(tn_command *command);
void tn_command_run(tn_command *command);
void tn_command_check(tn_command *command);
void tn_command_show(tn_command *command);
void tn_command_bench(tn_command *command);
void tn_command_tune(tn_command *command);
void tn_command_targets(tn_command *command);

#endif
