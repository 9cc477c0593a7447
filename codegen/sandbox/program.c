/* The sandbox: a program that reads LLVM bitcode from its standard input and compiles it, or, given
 * the name of an intrinsic, declares that. It prints TN_SANDBOX_PASSED if all goes well. */
#include "codegen/sandbox/sandbox.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/TargetMachine.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 30 };

static _Noreturn void finish(const char *verdict) {
    fputs(verdict, stderr);
    _exit(0);
}

static void declare(LLVMModuleRef module, const char *intrinsic) {
    LLVMTypeRef type = LLVMGlobalGetValueType(LLVMGetFirstFunction(module));
    unsigned count = LLVMCountParamTypes(type);
    LLVMTypeRef *overloads = calloc(count, sizeof *overloads);
    if (!overloads)
        finish("out of memory");
    LLVMGetParamTypes(type, overloads);
    LLVMGetIntrinsicDeclaration(module, LLVMLookupIntrinsicID(intrinsic, strlen(intrinsic)),
                                overloads, count);
    free(overloads);
}

static void compile(LLVMModuleRef module) {
    LLVMInitializeAllTargetInfos();
    LLVMInitializeAllTargets();
    LLVMInitializeAllTargetMCs();
    LLVMInitializeAllAsmPrinters();
    const char *triple = LLVMGetTarget(module);
    LLVMTargetRef target = NULL;
    char *message = NULL;
    if (LLVMVerifyModule(module, LLVMReturnStatusAction, &message) ||
        LLVMGetTargetFromTriple(triple, &target, &message))
        finish(message);
    LLVMTargetMachineRef machine = LLVMCreateTargetMachine(
        target, triple, "", "", LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
    LLVMMemoryBufferRef object = NULL;
    if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, &object))
        finish(message);
}

/* A crash leaves no core file, and a hang ends, whatever signals the parent had blocked. */
static void contain_failures(void) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm(PATIENCE_SECONDS);
    prctl(PR_SET_DUMPABLE, 0);
    LLVMInstallFatalErrorHandler(finish);
}

int main(int argc, char **argv) {
    contain_failures();
    LLVMMemoryBufferRef bitcode = NULL;
    LLVMModuleRef module = NULL;
    char *message = NULL;
    if (LLVMCreateMemoryBufferWithSTDIN(&bitcode, &message) ||
        LLVMParseBitcodeInContext2(LLVMContextCreate(), bitcode, &module))
        finish("the sandbox cannot read its input");
    if (argc > 1)
        declare(module, argv[1]);
    else
        compile(module);
    finish(TN_SANDBOX_PASSED);
}
