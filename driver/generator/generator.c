/* The command line of a generator program. */
#include "driver/build.h"
#include "driver/generator/command_line.h"
#include "frontend/builder/kernel.h"

#include <tenon/generator.h>

static const char usage[] =
    "usage: GENERATOR OUTPUT [-D NAME=N]... [--target T] [--threads N] [--link FILE.so]... "
    "[--ignore-unknown-sizes]";

typedef struct invocation {
    tn_context context;
    int argc;
    char **argv;
    const char *output;
    tn_options options;
} invocation;

static void parse(void *data) {
    invocation *call = data;
    tn_names words = tn_command_line_parse(&call->context, call->argc, call->argv,
                                           (tn_own_options){0}, &call->options);
    if (words.count != 1)
        tn_fail(&call->context, TN_NOWHERE, "name exactly one output file");
    call->output = words.items[0];
}

static void parse_or_show_usage(void *data) {
    tn_context *c = &((invocation *)data)->context;
    if (!tn_try(c, parse, data))
        tn_fail(c, TN_NOWHERE, "%s\n%s", c->error, usage);
}

bool tn_generate(tn_kernel *const *kernels, int count, int argc, char **argv) {
    invocation call = {.argc = argc, .argv = argv};
    bool is_written = false;
    if (tn_try(&call.context, parse_or_show_usage, &call))
        is_written = tn_build_and_warn(kernels, count, call.output, &call.options, stderr);
    else if (kernels && count > 0 && kernels[0])
        tn_kernel_report(kernels[0], TN_NOWHERE, call.context.error);
    tn_context_release(&call.context);
    return is_written;
}
