/* What the verbs share, and the two that are one call of the library. */
#include "tools/command/command.h"

#include "driver/build.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <tenon/dsl.h>

static void free_program(void *program) {
    tn_program_free(program);
}

static void print_error(tn_command *command, const char *error) {
    fflush(stdout);
    size_t length = strlen(command->file);
    bool has_place = !strncmp(error, command->file, length) && error[length] == ':';
    fprintf(stderr, "%s%s\n", has_place ? "" : "tenon: error: ", error);
    command->has_failed = true;
}

static void choose_kernels(tn_command *command) {
    tn_context *c = &command->root.context;
    const tn_options *options = &command->root.options;
    TN_LIST(tn_kernel *) all = {0};
    tn_names names = {0};
    for (int k = 0; k < tn_program_kernel_count(command->program); k++) {
        tn_kernel *kernel = tn_program_kernel_at(command->program, k);
        TN_PUSH(c, all, kernel);
        TN_PUSH(c, names, kernel->name);
        if (!command->kernel_name || !strcmp(command->kernel_name, kernel->name))
            TN_PUSH(c, command->kernels, kernel);
    }
    if (command->kernel_name && !command->kernels.count)
        tn_fail(c, TN_NOWHERE, "%s has no kernel named '%s'%s", command->file, command->kernel_name,
                tn_suggest(c, command->kernel_name, names.items, names.count));
    bool checks_intrinsics =
        command->verb->run == tn_command_check && tn_program_intrinsic_count(command->program);
    if (!all.count && !checks_intrinsics)
        tn_fail(c, TN_NOWHERE, "%s has no kernel", command->file);
    bool takes_one = command->verb->takes_one_kernel || command->view == TN_SHOW_HTML;
    if (takes_one && command->kernels.count > 1)
        tn_fail(c, TN_NOWHERE, "%s has %d kernels; choose one, as in --kernel %s", command->file,
                all.count, tn_program_kernel_at(command->program, 0)->name);
    tn_defines_check(c, options, all.items, all.count);
}

bool tn_command_load(tn_command *command) {
    tn_compilation *root = &command->root;
    /* One byte past the limit is enough for the parser to refuse the text, with a place. */
    tn_bytes text = tn_read_file(root, command->file, TN_MAX_SOURCE_BYTES + 1, "");
    void **held = tn_hold(root, free_program);
    command->program = *held = tn_parse(text.data, text.size, command->file);
    const char *error = tn_program_error(command->program);
    if (error)
        print_error(command, error);
    else
        choose_kernels(command);
    return !error;
}

static bool has_value_named(const tn_kernel *kernel, const char *name) {
    TN_EACH (symbol, kernel->symbols)
        if (symbol->kind != TN_SYMBOL_AXIS && !strcmp(symbol->name, name))
            return true;
    return false;
}

/* The defines have been checked against the whole file, and never touch an intrinsic's names. */
static tn_options options_for(const tn_command *command, const tn_kernel *kernel) {
    tn_options options = command->root.options;
    options.ignores_unknown_defines = true;
    options.define_count = kernel->implementation ? 0 : options.define_count;
    return options;
}

tn_settings tn_command_settings(tn_command *command, const tn_kernel *kernel) {
    tn_settings own = {0};
    TN_EACH (setting, command->settings) {
        /* One that no kernel has stays in, for the workload to refuse with a suggestion. */
        bool is_known = false;
        TN_EACH (other, command->kernels)
            is_known |= has_value_named(other, setting.name);
        if (!is_known || has_value_named(kernel, setting.name))
            TN_PUSH(&command->root.context, own, setting);
    }
    return own;
}

void tn_command_compile(tn_command *command, tn_kernel *kernel, tn_compile_job *job) {
    tn_options options = options_for(command, kernel);
    if (!tn_compile(&kernel, 1, &options, job, command))
        print_error(command, tn_error(kernel));
}

const char *tn_seconds_text(tn_context *c, double seconds) {
    static const char *const units[] = {"s", "ms", "us", "ns"};
    int unit = 0;
    for (; seconds < 0.9995 && unit + 1 < TN_COUNT(units); unit++)
        seconds *= 1000;
    return tn_format(c, "%.*f %s", (seconds < 9.995) + (seconds < 99.95), seconds, units[unit]);
}

void tn_command_build(tn_command *command) {
    tn_kernel *const *kernels = command->kernels.items;
    tn_options options = options_for(command, kernels[0]);
    if (!tn_build_and_warn(kernels, command->kernels.count, command->output, &options, stderr))
        print_error(command, tn_error(kernels[0]));
}

void tn_command_show(tn_command *command) {
    tn_names texts = {0};
    TN_EACH (kernel, command->kernels) {
        tn_options options = options_for(command, kernel);
        const char *text = command->pass ? tn_show_after(kernel, command->pass, &options)
                                         : tn_show(kernel, command->view, &options);
        if (!text) {
            print_error(command, tn_error(kernel));
            return;
        }
        TN_PUSH(&command->root.context, texts, text);
    }
    TN_EACH (text, texts) {
        if (command->view == TN_SHOW_LOOPS && texts.count > 1)
            printf("%s# %s\n", text_at ? "\n" : "", command->kernels.items[text_at]->name);
        else if (text_at)
            putchar('\n');
        fputs(text, stdout);
    }
}
