#include "codegen/machine.h"

#include <llvm-c/Core.h>
#include <llvm-c/ErrorHandling.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { MOST_IDLE_MACHINES = 4, MESSAGE_BYTES = 1024 };

/* A target machine serves one thread at a time, and every target of its back end, as each function
 * names its own features. It is kept because it holds the tables that it has built for them. */
static _Atomic(LLVMTargetMachineRef) idle[TN_BACKEND_COUNT][MOST_IDLE_MACHINES];
static pthread_rwlock_t fork_gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void close_gate(void) {
    pthread_rwlock_wrlock(&fork_gate);
}

static void open_gate(void) {
    pthread_rwlock_unlock(&fork_gate);
}

static void renew_gate(void) {
    open_gate();
    fork_gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

static _Thread_local tn_context *rescued; /* set while this thread is in tn_machine_emit */
static bool has_handler;

/* LLVM ends the process if this returns, as it should for an error that is not Tenon's. */
static void handle_fatal_error(const char *reason) {
    tn_context *c = rescued;
    rescued = NULL;
    if (c)
        tn_fail(c, TN_NOWHERE, "LLVM failed: %.*s", (int)strcspn(reason, "\n"), reason);
    fprintf(stderr, "LLVM ERROR: %s\n", reason);
}

__attribute__((destructor)) static void remove_handler(void) {
    if (has_handler)
        LLVMResetFatalErrorHandler();
}

LLVMMemoryBufferRef tn_machine_emit(tn_context *c, LLVMTargetMachineRef machine,
                                    LLVMModuleRef module, LLVMCodeGenFileType type,
                                    bool *is_broken) {
    LLVMMemoryBufferRef buffer = NULL;
    char *message = NULL;
    *is_broken = true;
    rescued = c;
    bool has_failed = LLVMTargetMachineEmitToMemoryBuffer(machine, module, type, &message, &buffer);
    rescued = NULL;
    *is_broken = false;
    if (has_failed) {
        LLVMDisposeMemoryBuffer(buffer);
        tn_machine_fail(c, "LLVM cannot generate code", message, LLVMDisposeMessage);
    }
    return buffer;
}

/* All at once, as LLVM's list of targets must not change while another thread searches it. */
static void initialize(void) {
    pthread_atfork(close_gate, open_gate, renew_gate);
    LLVMInstallFatalErrorHandler(handle_fatal_error);
    has_handler = true;
    for (int i = 0; i < TN_BACKEND_COUNT; i++)
        tn_backends[i]->initialize_llvm();
}

bool tn_machine_try(tn_context *c, void (*job)(void *data), void *data) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    pthread_rwlock_rdlock(&fork_gate);
    bool succeeded = tn_try(c, job, data);
    open_gate();
    return succeeded;
}

/* Frees the message first, as failing may itself run out of memory. */
void tn_machine_fail(tn_context *c, const char *doing, char *message, void (*dispose)(char *)) {
    char copy[MESSAGE_BYTES];
    snprintf(copy, sizeof copy, "%s", message);
    dispose(message);
    tn_fail(c, TN_NOWHERE, "%s: %s", doing, copy);
}

void tn_machine_check(tn_context *c, const char *doing, LLVMErrorRef error) {
    if (error)
        tn_machine_fail(c, doing, LLVMGetErrorMessage(error), LLVMDisposeErrorMessage);
}

static _Atomic(LLVMTargetMachineRef) *idle_machines(const tn_backend *backend) {
    int i = 0;
    while (tn_backends[i] != backend)
        i++;
    return idle[i];
}

LLVMTargetMachineRef tn_machine_take(tn_context *c, const tn_backend *backend) {
    for (int i = 0; i < MOST_IDLE_MACHINES; i++) {
        LLVMTargetMachineRef machine = atomic_exchange(&idle_machines(backend)[i], NULL);
        if (machine)
            return machine;
    }
    LLVMTargetRef target = NULL;
    char *message = NULL;
    if (LLVMGetTargetFromTriple(backend->triple, &target, &message))
        tn_machine_fail(c, "this LLVM cannot compile for the target", message, LLVMDisposeMessage);
    return LLVMCreateTargetMachine(target, backend->triple, backend->cpus[0].name, "",
                                   LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
}

void tn_machine_put_back(const tn_backend *backend, LLVMTargetMachineRef machine) {
    for (int i = 0; machine && i < MOST_IDLE_MACHINES; i++)
        machine = atomic_exchange(&idle_machines(backend)[i], machine);
    if (machine)
        LLVMDisposeTargetMachine(machine);
}
