/* The `tenon` command: what was asked, and the verbs that do it. */
#ifndef TN_TOOLS_COMMAND_H
#define TN_TOOLS_COMMAND_H

#include "driver/tuner/workload.h"

#include <tenon/text.h>

enum { TN_EXIT_REFUSED = 1, TN_EXIT_USAGE = 2 };

typedef struct tn_command {
    tn_compilation root; /* owns the memory, and holds the options as given */
    const struct tn_verb *verb;
    const char *file, *kernel_name, *output, *pass;
    tn_settings settings;
    tn_view view;
    double seconds; /* 0 if not given */

    tn_program *program;
    TN_LIST(tn_kernel *) kernels; /* those chosen */
    bool has_failed;              /* an error has been printed */
} tn_command;

typedef struct tn_verb {
    const char *name;
    void (*run)(tn_command *command);
    const char *extras; /* the letters of the options that only some verbs take */
    bool takes_file, takes_settings, takes_one_kernel;
} tn_verb;

/* Fills in the request, and fails for wrong usage. Leaves no verb after --help or --version. */
void tn_command_parse(tn_command *command, int count, char **words);

/* Reads the file, and chooses its kernels. False if it has printed the file's error. */
bool tn_command_load(tn_command *command);

/* The settings, but for those that are meant for other kernels. */
tn_settings tn_command_settings(tn_command *command, const tn_kernel *kernel);

/* Runs `job` in a compilation of `kernel`, and prints its error, which fails the command. */
void tn_command_compile(tn_command *command, tn_kernel *kernel, tn_compile_job *job, void *data);

/* "1.25 ms" */
const char *tn_seconds_text(tn_context *c, double seconds);

void tn_command_build(tn_command *command);
void tn_command_run(tn_command *command);
void tn_command_check(tn_command *command);
void tn_command_show(tn_command *command);
void tn_command_bench(tn_command *command);
void tn_command_tune(tn_command *command);
void tn_command_targets(tn_command *command);

#endif
