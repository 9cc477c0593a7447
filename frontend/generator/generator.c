/* The command line of a generator program. */
#include "ir/definition/definition.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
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

static int64_t read_number(tn_context *c, const char *text, int64_t most) {
    char *end;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (errno || end == text || *end || value > most || value < -most)
        tn_fail(c, TN_NOWHERE, "'%s' is not a whole number within range\n%s", text, usage);
    return value;
}

static tn_define read_define(tn_context *c, const char *text) {
    const char *equals = strchr(text, '=');
    if (!equals)
        tn_fail(c, TN_NOWHERE, "-D needs NAME=N, not '%s'\n%s", text, usage);
    return (tn_define){tn_format(c, "%.*s", (int)(equals - text), text),
                       read_number(c, equals + 1, INT64_MAX)};
}

static void read_arguments(void *data) {
    static const struct option long_options[] = {
        {"target", required_argument, NULL, 't'},
        {"threads", required_argument, NULL, 'j'},
        {"link", required_argument, NULL, 'l'},
        {"ignore-unknown-sizes", no_argument, NULL, 'i'},
        {0},
    };
    invocation *call = data;
    tn_context *c = &call->context;
    tn_options *options = &call->options;
    tn_define *defines = TN_NEW(c, tn_define, call->argc);
    const char **libraries = TN_NEW(c, const char *, call->argc);
    *options = (tn_options){.defines = defines, .libraries = libraries};

    optind = 0; /* starts afresh, even if the program has used getopt */
    int option;
    while ((option = getopt_long(call->argc, call->argv, ":D:", long_options, NULL)) >= 0)
        switch (option) {
        case 'D': defines[options->define_count++] = read_define(c, optarg); break;
        case 't': options->target = optarg; break;
        case 'j': options->threads = (int)read_number(c, optarg, INT_MAX); break;
        case 'l': libraries[options->library_count++] = optarg; break;
        case 'i': options->ignores_unknown_defines = true; break;
        default: tn_fail(c, TN_NOWHERE, "an option is unknown or has no value\n%s", usage);
        }
    if (optind != call->argc - 1)
        tn_fail(c, TN_NOWHERE, "name exactly one output file\n%s", usage);
    call->output = call->argv[optind];
}

bool tn_generate(tn_kernel *const *kernels, int count, int argc, char **argv) {
    invocation call = {.argc = argc, .argv = argv};
    bool is_written = false;
    if (tn_try(&call.context, read_arguments, &call))
        is_written = tn_build_all(kernels, count, call.output, &call.options);
    else if (kernels && count > 0 && kernels[0])
        tn_kernel_report(kernels[0], TN_NOWHERE, call.context.error);
    tn_context_release(&call.context);
    return is_written;
}
