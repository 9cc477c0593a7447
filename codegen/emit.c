/* One unit, from a fresh LLVM context to bytes. */
#include "codegen/emitter.h"
#include "codegen/machine.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <string.h>

/* The loop IR comes unrolled, vectorized and hoisted; only its registers are still in memory. */
static const char passes[] = "function(mem2reg)";

typedef struct emission {
    tn_emitter e;
    tn_format_kind format;
    const tn_backend *backend;
    LLVMTargetMachineRef machine;
    LLVMMemoryBufferRef buffer;
    char *text, *complaint;
    bool is_broken; /* see tn_machine_emit */
    tn_bytes result;
} emission;

static void emit(void *data) {
    emission *job = data;
    tn_emitter *e = &job->e;
    TN_ASSERT(e->c, e->unit->variants.count > 0);
    /* A choice of variants needs a variable, and the JIT has no writable memory. */
    TN_ASSERT(e->c, !e->unit->is_jit || e->unit->variants.count == 1);
    tn_emit_entries(e);
    job->backend = e->target->backend;
    for (const char *const *flag = job->backend->protection.module_flags; *flag; flag++)
        LLVMAddModuleFlag(e->module, LLVMModuleFlagBehaviorOverride, *flag, strlen(*flag),
                          LLVMValueAsMetadata(tn_llvm_i32(e, 1)));
}

/* Without a handler, LLVM prints an error and exits. */
static void note_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *data) {
    emission *job = data;
    if (LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError && !job->complaint)
        job->complaint = LLVMGetDiagInfoDescription(diagnostic);
}

static void run_passes(emission *job) {
    LLVMSetTarget(job->e.module, job->backend->triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(job->machine);
    LLVMSetModuleDataLayout(job->e.module, layout);
    LLVMDisposeTargetData(layout);
    char *message = NULL;
    if (LLVMVerifyModule(job->e.module, LLVMReturnStatusAction, &message))
        tn_machine_fail(job->e.c, "invalid LLVM IR", message, LLVMDisposeMessage);
    LLVMDisposeMessage(message);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(job->e.module, passes, job->machine, options);
    LLVMDisposePassBuilderOptions(options);
    tn_machine_check(job->e.c, "LLVM's passes failed", error);
}

static tn_bytes generate_code(emission *job) {
    bool is_assembly = job->format == TN_EMIT_ASSEMBLY;
    job->buffer = tn_machine_emit(job->e.c, job->machine, job->e.module,
                                  is_assembly ? LLVMAssemblyFile : LLVMObjectFile, &job->is_broken);
    if (job->complaint)
        tn_fail(job->e.c, TN_NOWHERE, "LLVM cannot generate code: %s", job->complaint);
    const char *prologue = is_assembly ? job->backend->assembly_prologue : "";
    size_t size = LLVMGetBufferSize(job->buffer), start = strlen(prologue);
    char *bytes = tn_allocate(job->e.c, start + size + 1);
    memcpy(stpcpy(bytes, prologue), LLVMGetBufferStart(job->buffer), size);
    return (tn_bytes){bytes, start + size};
}

static void compile(void *data) {
    emission *job = data;
    LLVMContextSetDiagnosticHandler(job->e.llvm, note_diagnostic, job);
    job->machine = tn_machine_take(job->e.c, job->backend);
    run_passes(job);
    if (job->format != TN_EMIT_LLVM) {
        job->result = generate_code(job);
        return;
    }
    job->text = LLVMPrintModuleToString(job->e.module);
    size_t size = strlen(job->text);
    job->result = (tn_bytes){tn_duplicate(job->e.c, job->text, size + 1), size};
}

static tn_bytes emit_unit(tn_context *c, const tn_unit *unit, tn_format_kind format,
                          bool hides_shuffles) {
    LLVMContextRef llvm = LLVMContextCreate();
    LLVMContextSetDiscardValueNames(llvm, format != TN_EMIT_LLVM);
    emission job = {
        .e = {.c = c,
              .unit = unit,
              .llvm = llvm,
              .module = LLVMModuleCreateWithNameInContext(unit->name, llvm),
              .b = LLVMCreateBuilderInContext(llvm),
              .nothing = LLVMVoidTypeInContext(llvm),
              .i8 = LLVMInt8TypeInContext(llvm),
              .i32 = LLVMInt32TypeInContext(llvm),
              .i64 = LLVMInt64TypeInContext(llvm),
              .pointer = LLVMPointerTypeInContext(llvm, 0),
              .hides_shuffles = hides_shuffles},
        .format = format,
    };
    bool succeeded = tn_try(c, emit, &job) && tn_machine_try(c, compile, &job);
    /* After a fatal error nothing of LLVM's may be freed. One more attempt shows it less. */
    if (job.is_broken && hides_shuffles)
        tn_rethrow(c);
    if (job.is_broken)
        return emit_unit(c, unit, format, true);
    tn_machine_put_back(job.backend, job.machine);
    if (job.buffer)
        LLVMDisposeMemoryBuffer(job.buffer);
    LLVMDisposeMessage(job.text);
    LLVMDisposeMessage(job.complaint);
    LLVMDisposeBuilder(job.e.b);
    LLVMDisposeModule(job.e.module);
    LLVMContextDispose(llvm);
    if (!succeeded)
        tn_rethrow(c);
    return job.result;
}

tn_bytes tn_emit(tn_context *c, const tn_unit *unit, tn_format_kind format) {
    return emit_unit(c, unit, format, false);
}
