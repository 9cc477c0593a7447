/* The command line. */
#include "driver/build.h"
#include "driver/generator/command_line.h"
#include "tools/command/command.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "usage: tenon build FILE -o OUT\n"
    "           Compiles every kernel. OUT ends in .o, .a or .so, which come with a header,\n"
    "           or in .s or .ll.\n"
    "       tenon run FILE NAME=PATH.npy... NAME=VALUE...\n"
    "           Reads the inputs and writes the outputs. Sizes come from the files.\n"
    "           A temporary is written too, if it is given a path.\n"
    "       tenon check FILE [NAME=VALUE...]\n"
    "           Compares the compiled kernels with the interpreter, on random inputs.\n"
    "       tenon show FILE --schedule | --loops | --after PASS | --llvm | --asm\n"
    "       tenon show FILE --report | --html\n"
    "           Says how fast each stage should be and what holds it back, as text or a page.\n"
    "       tenon bench FILE [NAME=VALUE...] [--seconds N]\n"
    "           Gives time, GFLOP/s and GB/s beside this machine's limits, and each stage's "
    "share.\n"
    "       tenon tune FILE [NAME=VALUE...] [--seconds N]\n"
    "           Searches for 10 seconds, or until Ctrl-C, and prints the best schedule.\n"
    "       tenon targets\n"
    "           Lists the targets and the built-in intrinsics.\n"
    "\n"
    "NAME=VALUE gives a scalar, or a size that is passed at run time.\n"
    "\n"
    "options:\n"
    "  -D NAME=N       fixes a size at compile time\n"
    "  --ignore-unknown-sizes\n"
    "                  lets -D name a size that no kernel has\n"
    "  --kernel NAME   takes only this kernel of the file\n"
    "  --target T      by default `portable` for build, and `host` for the rest\n"
    "  --threads N     the most threads that a kernel uses\n"
    "  --link FILE.so  a library with extern intrinsics or a provider\n"
    "  --cc PROGRAM    the C compiler that links a .so, or a program for qemu\n"
    "  -h, --help\n"
    "  --version\n"
    "\n"
    "exit status: 0; 1 for refused input or a failed check; 2 for wrong usage\n";

static const tn_verb verbs[] = {
    {"build", tn_command_build, "oC", .takes_file = true},
    {"run", tn_command_run, "", .takes_file = true, .takes_settings = true,
     .takes_one_kernel = true},
    {"check", tn_command_check, "C", .takes_file = true, .takes_settings = true},
    {"show", tn_command_show, "012345a", .takes_file = true},
    {"bench", tn_command_bench, "s", .takes_file = true, .takes_settings = true},
    {"tune", tn_command_tune, "s", .takes_file = true, .takes_settings = true,
     .takes_one_kernel = true},
    {"targets", tn_command_targets, "", .takes_file = false},
};

/* The letter of an option that chooses a tn_view is that view's digit. */
static const struct option options[] = {
    {"output", required_argument, NULL, 'o'},
    {"kernel", required_argument, NULL, 'k'},
    {"cc", required_argument, NULL, 'C'},
    {"seconds", required_argument, NULL, 's'},
    {"schedule", no_argument, NULL, '0' + TN_SHOW_SCHEDULE},
    {"loops", no_argument, NULL, '0' + TN_SHOW_LOOPS},
    {"after", required_argument, NULL, 'a'},
    {"llvm", no_argument, NULL, '0' + TN_SHOW_LLVM},
    {"asm", no_argument, NULL, '0' + TN_SHOW_ASM},
    {"report", no_argument, NULL, '0' + TN_SHOW_REPORT},
    {"html", no_argument, NULL, '0' + TN_SHOW_HTML},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

typedef struct parser {
    tn_command *command;
    tn_context *c;
    tn_names words;
    bool is_given[UCHAR_MAX + 1];
    int view_count;
} parser;

static double duration(tn_context *c, const char *text) {
    char *end;
    double seconds = strtod(text, &end);
    if (*end || !(seconds > 0) || isinf(seconds))
        tn_fail(c, TN_NOWHERE, "--seconds takes a positive number, not '%s'", text);
    return seconds;
}

static bool take_option(void *data, int letter, const char *value) {
    parser *p = data;
    tn_command *command = p->command;
    p->is_given[letter] = true;
    switch (letter) {
    case 'h': fputs(help, stdout); return false;
    case 'V': printf("tenon %s (LLVM %s)\n", TENON_VERSION, tn_llvm_version(p->c)); return false;
    case 'o': command->output = value; break;
    case 'k': command->kernel_name = value; break;
    case 'C': command->root.options.c_compiler = value; break;
    case 's': command->seconds = duration(p->c, value); break;
    case 'a': command->pass = value; letter = '0' + TN_SHOW_LOOPS; /* fall through */
    default: command->view = (tn_view)(letter - '0'); p->view_count++;
    }
    return true;
}

static const tn_verb *verb_named(tn_context *c, const char *name) {
    const char *names[TN_COUNT(verbs)];
    for (int i = 0; i < TN_COUNT(verbs); i++) {
        names[i] = verbs[i].name;
        if (!strcmp(names[i], name))
            return &verbs[i];
    }
    tn_fail(c, TN_NOWHERE, "unknown command '%s'%s", name,
            tn_suggest(c, name, names, TN_COUNT(names)));
}

static void check_options(const parser *p, const tn_verb *verb) {
    for (const struct option *option = options; option->name; option++)
        if (p->is_given[option->val] && option->val != 'k' && !strchr(verb->extras, option->val))
            tn_fail(p->c, TN_NOWHERE, "%s does not take --%s", verb->name, option->name);
    if (verb->run == tn_command_show && p->view_count != 1)
        tn_fail(
            p->c, TN_NOWHERE,
            "show takes one of --schedule, --loops, --after, --llvm, --asm, --report and --html");
    if (verb->run == tn_command_build && !tn_is_build_path(p->command->output))
        tn_fail(p->c, TN_NOWHERE, "build needs -o OUT, where OUT ends in .o, .a, .so, .s or .ll");
}

static void take_words(parser *p) {
    tn_command *command = p->command;
    if (!p->words.count)
        tn_fail(p->c, TN_NOWHERE, "no command is given");
    const tn_verb *verb = command->verb = verb_named(p->c, p->words.items[0]);
    if (verb->takes_file && p->words.count < 2)
        tn_fail(p->c, TN_NOWHERE, "%s needs a file", verb->name);
    command->file = verb->takes_file ? p->words.items[1] : NULL;
    for (int i = 1 + verb->takes_file; i < p->words.count; i++) {
        if (!verb->takes_settings)
            tn_fail(p->c, TN_NOWHERE, "%s does not take '%s'", verb->name, p->words.items[i]);
        TN_PUSH(p->c, command->settings, tn_setting_parse(p->c, p->words.items[i]));
    }
    check_options(p, verb);
}

void tn_command_parse(void *data) {
    tn_command *command = data;
    parser p = {command, .c = &command->root.context};
    tn_own_options own = {"o:h", options, take_option, &p};
    p.words = tn_command_line_parse(p.c, command->argc, command->argv, own, &command->root.options);
    if (!p.is_given['h'] && !p.is_given['V'])
        take_words(&p);
}
