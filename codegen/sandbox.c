#include "codegen/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <llvm-c/ErrorHandling.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 30 };

/* In shared memory: the exit status is no use, as the application may reap the child first. */
typedef struct verdict {
    bool has_returned;
    char reason[400];
} verdict;

static verdict *childs_verdict;

static _Noreturn void give_up(const char *reason) {
    size_t length = strcspn(reason, "\n"), most = sizeof childs_verdict->reason - 1;
    memcpy(childs_verdict->reason, reason, length < most ? length : most);
    _exit(0);
}

static void leave_quietly(int signal_number) {
    (void)signal_number;
    _exit(0);
}

/* Keeps the child from printing, dumping core, or running the application's handlers. */
static void isolate(void) {
    static const int signals[] = {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE, SIGALRM};
    sigset_t blocked;
    sigfillset(&blocked);
    for (int i = 0; i < TN_COUNT(signals); i++) {
        sigaction(signals[i], &(struct sigaction){.sa_handler = leave_quietly}, NULL);
        sigdelset(&blocked, signals[i]);
    }
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    alarm(PATIENCE_SECONDS);
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    LLVMResetFatalErrorHandler();
    LLVMInstallFatalErrorHandler(give_up);
}

const char *tn_sandbox_run(tn_context *c, void (*job)(void *data), void *data) {
    verdict *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        tn_fail(c, TN_NOWHERE, "out of memory");
    pid_t child = fork();
    if (!child) {
        childs_verdict = shared;
        isolate();
        shared->has_returned = tn_try(c, job, data);
        give_up(shared->has_returned ? "" : c->error);
    }
    int problem = errno;
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    verdict found = *shared;
    munmap(shared, sizeof *shared);
    if (child < 0)
        tn_fail(c, TN_NOWHERE, "cannot start a process to try an instruction in: %s",
                strerror(problem));
    if (found.has_returned)
        return NULL;
    return *found.reason ? tn_format(c, "%s", found.reason) : "LLVM crashed on it";
}
