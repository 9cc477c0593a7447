#include "codegen/sandbox/sandbox.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Core.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* The executable made from program.c; see embed.cmake. */
__asm__(".pushsection .rodata\n"
        "tn_sandbox_program: .incbin \"" TN_SANDBOX_PROGRAM "\"\n"
        "tn_sandbox_program_end:\n"
        ".popsection");
__attribute__((visibility("hidden"))) extern const char tn_sandbox_program[],
    tn_sandbox_program_end[];

enum { LONGEST_OUTPUT = 4096, LONGEST_REASON = 400, REMEMBERED_TRIALS = 256 };

/* Hashes of trials that have passed. Each takes milliseconds, and a tuner repeats them. */
static _Atomic(uint64_t) passed[REMEMBERED_TRIALS];

typedef struct trial {
    tn_context *c;
    const char *intrinsic;
    LLVMMemoryBufferRef bitcode;
    int program, input, output; /* files in memory, or 0 */
    const char *failure;
} trial;

static void require(tn_context *c, int error) {
    if (error)
        tn_fail(c, TN_NOWHERE, "cannot start a process to try an instruction in: %s",
                strerror(error));
}

/* Its number is above the standard streams, which the application may have closed. */
static void make_file(tn_context *c, int *file, const char *bytes, size_t size) {
    enum { EXECUTABLE = 0x10 }; /* MFD_EXEC, which Linux refuses before 6.3 and may want since */
    int first = memfd_create("tenon-sandbox", MFD_CLOEXEC | EXECUTABLE);
    if (first < 0 && errno == EINVAL)
        first = memfd_create("tenon-sandbox", MFD_CLOEXEC);
    require(c, first < 0 ? errno : 0);
    int moved = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), error = moved < 0 ? errno : 0;
    close(first);
    require(c, error);
    *file = moved;
    require(c, pwrite(moved, bytes, size, 0) == (ssize_t)size ? 0 : ENOMEM);
}

/* Leads the program to the very LLVM that this process has loaded, and passes on nothing else. */
static char **environment(tn_context *c) {
    size_t length = 0;
    Dl_info llvm = {0};
    const char *text_in_llvm = LLVMIntrinsicGetName(1, &length);
    const char *folders = secure_getenv("LD_LIBRARY_PATH");
    char **variables = TN_NEW(c, char *, 3);
    variables[0] = tn_format(c, "LD_PRELOAD=%s", dladdr(text_in_llvm, &llvm) ? llvm.dli_fname : "");
    variables[1] = folders ? tn_format(c, "LD_LIBRARY_PATH=%s", folders) : NULL;
    return variables;
}

static void run_program(const trial *t) {
    char *path = tn_format(t->c, "/proc/self/fd/%d", t->program), **variables = environment(t->c);
    char *arguments[] = {"tenon-sandbox", (char *)t->intrinsic, NULL};
    posix_spawn_file_actions_t actions;
    require(t->c, posix_spawn_file_actions_init(&actions));
    pid_t child = 0;
    int error = posix_spawn_file_actions_adddup2(&actions, t->input, STDIN_FILENO);
    error = error ? error : posix_spawn_file_actions_adddup2(&actions, t->output, STDERR_FILENO);
    error = error ? error : posix_spawn(&child, path, &actions, NULL, arguments, variables);
    posix_spawn_file_actions_destroy(&actions);
    require(t->c, error);
    /* The exit status is no use, as the application may reap the child first. */
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
}

static const char *read_failure(const trial *t) {
    char *output = tn_allocate(t->c, LONGEST_OUTPUT + 1);
    ssize_t size = pread(t->output, output, LONGEST_OUTPUT, 0);
    ssize_t last_line = size - (ssize_t)strlen(TN_SANDBOX_PASSED);
    if (last_line >= 0 && !strcmp(output + last_line, TN_SANDBOX_PASSED))
        return NULL;
    output[strcspn(output, "\n")] = output[LONGEST_REASON] = 0;
    return *output ? output : "LLVM crashed on it";
}

static void run_trial(void *data) {
    trial *t = data;
    const char *bitcode = LLVMGetBufferStart(t->bitcode);
    size_t size = LLVMGetBufferSize(t->bitcode);
    uint64_t hash =
        XXH64(bitcode, size, t->intrinsic ? XXH64(t->intrinsic, strlen(t->intrinsic), 0) : 0);
    if (passed[hash % REMEMBERED_TRIALS] == hash)
        return;
    make_file(t->c, &t->program, tn_sandbox_program,
              (uintptr_t)tn_sandbox_program_end - (uintptr_t)tn_sandbox_program);
    make_file(t->c, &t->input, bitcode, size);
    make_file(t->c, &t->output, "", 0);
    run_program(t);
    t->failure = read_failure(t);
    if (!t->failure)
        passed[hash % REMEMBERED_TRIALS] = hash;
}

const char *tn_sandbox_try(tn_context *c, LLVMModuleRef module, const char *intrinsic) {
    trial t = {c, intrinsic, .bitcode = LLVMWriteBitcodeToMemoryBuffer(module)};
    bool succeeded = tn_try(c, run_trial, &t);
    LLVMDisposeMemoryBuffer(t.bitcode);
    const int files[] = {t.program, t.input, t.output};
    for (int i = 0; i < TN_COUNT(files); i++)
        if (files[i])
            close(files[i]);
    if (!succeeded)
        tn_rethrow(c);
    return t.failure;
}
