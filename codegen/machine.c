#include "codegen/machine.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* The loop IR comes unrolled, vectorized and hoisted; only its registers are still in memory. */
static const char passes[] = "function(mem2reg)";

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

/* All at once, as LLVM's list of targets must not change while another thread searches it. */
static void initialize(void) {
    pthread_atfork(close_gate, open_gate, renew_gate);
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
static _Noreturn void fail_with(tn_context *c, const char *doing, char *message,
                                void (*dispose)(char *)) {
    char copy[MESSAGE_BYTES];
    snprintf(copy, sizeof copy, "%s", message);
    dispose(message);
    tn_fail(c, TN_NOWHERE, "%s: %s", doing, copy);
}

void tn_machine_check(tn_context *c, const char *doing, LLVMErrorRef error) {
    if (error)
        fail_with(c, doing, LLVMGetErrorMessage(error), LLVMDisposeErrorMessage);
}

typedef struct compilation {
    tn_context *c;
    const tn_backend *backend;
    LLVMModuleRef module;
    tn_format_kind format;
    LLVMTargetMachineRef machine;
    LLVMMemoryBufferRef buffer;
    char *text, *complaint;
    tn_bytes result;
} compilation;

static _Atomic(LLVMTargetMachineRef) *idle_machines(const tn_backend *backend) {
    int i = 0;
    while (tn_backends[i] != backend)
        i++;
    return idle[i];
}

static LLVMTargetMachineRef take_machine(tn_context *c, const tn_backend *backend) {
    for (int i = 0; i < MOST_IDLE_MACHINES; i++) {
        LLVMTargetMachineRef machine = atomic_exchange(&idle_machines(backend)[i], NULL);
        if (machine)
            return machine;
    }
    LLVMTargetRef target = NULL;
    char *message = NULL;
    if (LLVMGetTargetFromTriple(backend->triple, &target, &message))
        fail_with(c, "this LLVM cannot compile for the target", message, LLVMDisposeMessage);
    return LLVMCreateTargetMachine(target, backend->triple, backend->cpus[0].name, "",
                                   LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
}

static void put_machine_back(const tn_backend *backend, LLVMTargetMachineRef machine) {
    for (int i = 0; machine && i < MOST_IDLE_MACHINES; i++)
        machine = atomic_exchange(&idle_machines(backend)[i], machine);
    if (machine)
        LLVMDisposeTargetMachine(machine);
}

/* Without a handler, LLVM prints an error and exits. */
static void note_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *data) {
    compilation *job = data;
    if (LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError && !job->complaint)
        job->complaint = LLVMGetDiagInfoDescription(diagnostic);
}

static void run_passes(compilation *job) {
    LLVMSetTarget(job->module, job->backend->triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(job->machine);
    LLVMSetModuleDataLayout(job->module, layout);
    LLVMDisposeTargetData(layout);
    char *message = NULL;
    if (LLVMVerifyModule(job->module, LLVMReturnStatusAction, &message))
        fail_with(job->c, "invalid LLVM IR", message, LLVMDisposeMessage);
    LLVMDisposeMessage(message);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(job->module, passes, job->machine, options);
    LLVMDisposePassBuilderOptions(options);
    tn_machine_check(job->c, "LLVM's passes failed", error);
}

static tn_bytes generate_code(compilation *job) {
    bool is_assembly = job->format == TN_EMIT_ASSEMBLY;
    char *message = NULL;
    if (LLVMTargetMachineEmitToMemoryBuffer(job->machine, job->module,
                                            is_assembly ? LLVMAssemblyFile : LLVMObjectFile,
                                            &message, &job->buffer))
        fail_with(job->c, "LLVM cannot generate code", message, LLVMDisposeMessage);
    if (job->complaint)
        tn_fail(job->c, TN_NOWHERE, "LLVM cannot generate code: %s", job->complaint);
    const char *prologue = is_assembly ? job->backend->assembly_prologue : "";
    size_t size = LLVMGetBufferSize(job->buffer), start = strlen(prologue);
    char *bytes = tn_allocate(job->c, start + size + 1);
    memcpy(stpcpy(bytes, prologue), LLVMGetBufferStart(job->buffer), size);
    return (tn_bytes){bytes, start + size};
}

static void compile(void *data) {
    compilation *job = data;
    job->machine = take_machine(job->c, job->backend);
    run_passes(job);
    if (job->format != TN_EMIT_LLVM) {
        job->result = generate_code(job);
        return;
    }
    job->text = LLVMPrintModuleToString(job->module);
    size_t size = strlen(job->text);
    job->result = (tn_bytes){tn_duplicate(job->c, job->text, size + 1), size};
}

tn_bytes tn_machine_compile(tn_context *c, const tn_backend *backend, LLVMModuleRef module,
                            tn_format_kind format) {
    compilation job = {.c = c, .backend = backend, .module = module, .format = format};
    LLVMContextSetDiagnosticHandler(LLVMGetModuleContext(module), note_diagnostic, &job);
    bool succeeded = tn_machine_try(c, compile, &job);
    put_machine_back(backend, job.machine);
    if (job.buffer)
        LLVMDisposeMemoryBuffer(job.buffer);
    LLVMDisposeMessage(job.text);
    LLVMDisposeMessage(job.complaint);
    if (!succeeded)
        tn_rethrow(c);
    return job.result;
}
