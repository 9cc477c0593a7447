/* One unit, from a fresh LLVM context to bytes. */
#include "codegen/emitter.h"
#include "codegen/machine.h"

#include <string.h>

typedef struct emission {
    tn_emitter e;
    tn_format_kind format;
    tn_bytes result;
} emission;

static void emit(void *data) {
    emission *job = data;
    tn_emitter *e = &job->e;
    TN_ASSERT(e->c, e->unit->variants.count > 0);
    /* A choice of variants needs a variable, and the JIT has no writable memory. */
    TN_ASSERT(e->c, !e->unit->is_jit || e->unit->variants.count == 1);
    tn_emit_entries(e);
    for (const char *const *flag = e->target->backend->protection.module_flags; *flag; flag++)
        LLVMAddModuleFlag(e->module, LLVMModuleFlagBehaviorOverride, *flag, strlen(*flag),
                          LLVMValueAsMetadata(tn_llvm_i32(e, 1)));
    job->result = tn_machine_compile(e->c, e->target->backend, e->module, job->format);
}

tn_bytes tn_emit(tn_context *c, const tn_unit *unit, tn_format_kind format) {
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
              .pointer = LLVMPointerTypeInContext(llvm, 0)},
        .format = format,
    };
    bool succeeded = tn_try(c, emit, &job);
    LLVMDisposeBuilder(job.e.b);
    LLVMDisposeModule(job.e.module);
    LLVMContextDispose(llvm);
    if (!succeeded)
        tn_rethrow(c);
    return job.result;
}
