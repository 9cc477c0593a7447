#include "driver/toolchain.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_LOG = 1 << 20 };

static void add_words(tn_context *c, tn_names *command, const char *const *words) {
    for (; *words; words++)
        TN_PUSH(c, *command, *words);
}

#define ADD(c, command, ...) add_words(c, command, (const char *[]){__VA_ARGS__, NULL})

int tn_spawn(pid_t *child, const char *const *command, int input, const char *log) {
    posix_spawn_file_actions_t actions;
    int cause = posix_spawn_file_actions_init(&actions);
    if (cause)
        return cause;
    if (input >= 0)
        cause = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (!cause)
        cause = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY, 0);
    if (!cause)
        cause = posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    if (!cause)
        cause = posix_spawnp(child, command[0], &actions, NULL, (char **)command, environ);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

int tn_wait(pid_t child) {
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

const char *tn_log_text(tn_compilation *compilation, const char *log) {
    tn_bytes output = tn_read_file(compilation, log, LONGEST_LOG, "");
    int length = (int)output.size - (output.size && output.data[output.size - 1] == '\n');
    return tn_format(&compilation->context, "%s%.*s", length ? ":\n" : "", length, output.data);
}

static void run_tool(tn_compilation *compilation, const tn_pending_file *pending,
                     tn_names command) {
    tn_context *c = &compilation->context;
    const char *log = tn_file_write(c, pending, "log", (tn_bytes){0}), *tool = command.items[0];
    const char *product = pending->target ? tn_format(c, "'%s'", pending->path) : pending->path;
    TN_PUSH(c, command, NULL);
    pid_t child;
    int cause = tn_spawn(&child, command.items, -1, log);
    if (cause)
        tn_fail(c, TN_NOWHERE, "cannot make %s: cannot run '%s': %s", product, tool,
                strerror(cause));
    /* A program that reaps all children itself leaves no status, and then the file is the proof. */
    if (tn_wait(child) || access(pending->file, F_OK))
        tn_fail(c, TN_NOWHERE, "cannot make %s: '%s' failed%s", product, tool,
                tn_log_text(compilation, log));
}

void tn_make_archive(tn_compilation *compilation, const tn_pending_file *pending,
                     const tn_unit *unit, tn_bytes object) {
    tn_context *c = &compilation->context;
    tn_names command = {0};
    ADD(c, &command, "ar", "rcsD", pending->file,
        tn_file_write(c, pending, tn_format(c, "%.200s.o", unit->name), object));
    run_tool(compilation, pending, command);
}

const char *tn_machine_name(tn_context *c, const tn_target *target) {
    char *name = tn_format(c, "%s", tn_target_architecture(target));
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

const char *tn_c_compiler_for(tn_compilation *compilation, const tn_target *target) {
    tn_context *c = &compilation->context;
    if (compilation->options.c_compiler)
        return compilation->options.c_compiler;
    if (target->backend == tn_target_find(c, "host")->backend)
        return "cc";
    return tn_format(c, "%s-linux-gnu-gcc", tn_machine_name(c, target));
}

/* Compiled from source, so that it suits any architecture and needs no installed file. */
static void add_runtime(tn_context *c, const tn_target *target, const tn_pending_file *pending,
                        tn_names *command) {
    /* A linker drops these protections if any one object lacks them. */
    ADD(c, command,
        strcmp(tn_target_architecture(target), "aarch64") ? "-fcf-protection=full"
                                                          : "-mbranch-protection=standard");
    ADD(c, command, "-O2", "-fPIC", "-fopenmp", "-fvisibility=hidden", "-D_GNU_SOURCE", "-I",
        pending->folder, "-I", tn_format(c, "%s/include", pending->folder));
    for (const tn_embedded_file *file = tn_runtime_files; file->path; file++) {
        const char *text = (const char *)file->text;
        const char *path = tn_file_write(c, pending, file->path, (tn_bytes){text, strlen(text)});
        if (!strcmp(strrchr(path, '.'), ".c"))
            TN_PUSH(c, *command, path);
    }
    ADD(c, command, "-ldl");
}

static void add_library(tn_context *c, const char *library, tn_names *command) {
    const char *path = realpath(library, tn_allocate(c, PATH_MAX));
    if (!path)
        tn_fail(c, TN_NOWHERE, "cannot link '%s': %s", library, strerror(errno));
    ADD(c, command, path, "-Xlinker", "-rpath", "-Xlinker",
        tn_format(c, "%.*s", (int)(strrchr(path, '/') + 1 - path), path));
}

static void link_with_libraries(tn_compilation *compilation, const tn_pending_file *pending,
                                tn_names command) {
    tn_context *c = &compilation->context;
    for (int i = 0; i < compilation->options.library_count; i++)
        add_library(c, compilation->options.libraries[i], &command);
    ADD(c, &command, "-lm");
    run_tool(compilation, pending, command);
}

void tn_make_program(tn_compilation *compilation, const tn_pending_file *pending,
                     const tn_target *target, tn_names inputs) {
    tn_context *c = &compilation->context;
    tn_names command = {0};
    ADD(c, &command, tn_c_compiler_for(compilation, target), "-o", pending->file);
    TN_EACH (input, inputs)
        TN_PUSH(c, command, input);
    link_with_libraries(compilation, pending, command);
}

void tn_make_shared_library(tn_compilation *compilation, const tn_pending_file *pending,
                            const tn_unit *unit, tn_bytes object) {
    tn_context *c = &compilation->context;
    tn_names command = {0};
    ADD(c, &command, tn_c_compiler_for(compilation, unit->variants.items[0].target), "-shared",
        "-o", pending->file, tn_file_write(c, pending, "kernels.o", object));
    if (unit->uses_runtime)
        add_runtime(c, unit->variants.items[0].target, pending, &command);
    link_with_libraries(compilation, pending, command);
}
