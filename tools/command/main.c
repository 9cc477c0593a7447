/* The `tenon` command's entry, and its exit status. */
#include "tools/command/command.h"

#include <stdio.h>

static void perform(void *data) {
    tn_command *command = data;
    if (command->verb && (!command->verb->takes_file || tn_command_load(command)))
        command->verb->run(command);
    if (fflush(stdout) || ferror(stdout))
        tn_fail(&command->root.context, TN_NOWHERE, "cannot write to standard output");
}

int main(int argc, char **argv) {
    tn_command command = {.argc = argc, .argv = argv};
    tn_context *c = &command.root.context;
    int status = TN_EXIT_REFUSED;
    if (!tn_try(c, tn_command_parse, &command)) {
        fprintf(stderr, "tenon: error: %s\nTry `tenon --help`.\n", c->error);
        status = TN_EXIT_USAGE;
    } else if (!tn_try(c, perform, &command)) {
        fprintf(stderr, "tenon: error: %s\n", c->error);
    } else if (!command.has_failed) {
        status = 0;
    }
    tn_compilation_end(&command.root);
    return status;
}
