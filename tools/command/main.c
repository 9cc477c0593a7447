#include "tools/command/command.h"

#include <stdio.h>

typedef struct invocation {
    tn_command command;
    int count;
    char **words;
} invocation;

static void parse(void *data) {
    invocation *in = data;
    tn_command_parse(&in->command, in->count, in->words);
}

static void perform(void *data) {
    tn_command *command = data;
    if (command->verb && (!command->verb->takes_file || tn_command_load(command)))
        command->verb->run(command);
    if (fflush(stdout) || ferror(stdout))
        tn_fail(&command->root.context, TN_NOWHERE, "cannot write to standard output");
}

int main(int count, char **words) {
    invocation in = {.count = count, .words = words};
    tn_context *c = &in.command.root.context;
    int status = TN_EXIT_REFUSED;
    if (!tn_try(c, parse, &in)) {
        fprintf(stderr, "tenon: error: %s\nTry `tenon --help`.\n", c->error);
        status = TN_EXIT_USAGE;
    } else if (!tn_try(c, perform, &in.command)) {
        fprintf(stderr, "tenon: error: %s\n", c->error);
    } else if (!in.command.has_failed) {
        status = 0;
    }
    tn_compilation_end(&in.command.root);
    return status;
}
