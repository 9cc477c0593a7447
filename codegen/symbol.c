/* The module's functions: their attributes, and their names, of which no two uses may collide. */
#include "codegen/builder.h"

#include <string.h>

typedef enum role { ENTRY_POINT, LIBRARY, EXTERN } role;

LLVMAttributeRef tn_llvm_attribute(tn_emitter *e, const char *name, uint64_t value) {
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    TN_ASSERT(e->c, kind);
    return LLVMCreateEnumAttribute(e->llvm, kind, value);
}

static void mark(LLVMValueRef function, LLVMAttributeRef attribute) {
    LLVMAddAttributeAtIndex(function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex, attribute);
}

static void set(tn_emitter *e, LLVMValueRef function, const char *key, const char *value) {
    mark(function, LLVMCreateStringAttribute(e->llvm, key, (unsigned)strlen(key), value,
                                             (unsigned)strlen(value)));
}

static void set_target(tn_emitter *e, LLVMValueRef function) {
    const tn_target *target = e->target;
    const tn_backend *backend = target->backend;
    set(e, function, "target-cpu", backend->cpus[0].name);
    set(e, function, "target-features", tn_format(e->c, "%s%s", target->features, backend->tuning));
    set(e, function, "tune-cpu", backend->tuned_as ? backend->tuned_as(target->cpu) : target->cpu);
    set(e, function, "prefer-vector-width", tn_format(e->c, "%d", 8 * target->vector_bytes));
}

LLVMValueRef tn_llvm_define(tn_emitter *e, const char *name, LLVMTypeRef type) {
    LLVMValueRef function =
        LLVMAddFunction(e->module, tn_format(e->c, "%s.%s", e->owner, name), type);
    LLVMSetLinkage(function, LLVMInternalLinkage);
    mark(function, tn_llvm_attribute(e, "nounwind", 0));
    mark(function, tn_llvm_attribute(e, "noinline", 0));
    set_target(e, function);
    LLVMPositionBuilderAtEnd(e->b, LLVMAppendBasicBlockInContext(e->llvm, function, "entry"));
    return function;
}

void tn_llvm_hurry(tn_emitter *e, LLVMValueRef function) {
    mark(function, tn_llvm_attribute(e, "optnone", 0));
}

void tn_llvm_rename(LLVMValueRef function, const char *name) {
    LLVMSetValueName2(function, name, strlen(name));
}

static void claim(tn_emitter *e, const char *name, role wanted) {
    static const char *const descriptions[] = {
        [ENTRY_POINT] = "one of the kernel's own functions",
        [LIBRARY] = "a library function that the kernel calls",
        [EXTERN] = "an extern intrinsic",
    };
    if (!*name || !strncmp(name, "llvm.", strlen("llvm.")))
        tn_fail(e->c, TN_NOWHERE, "the name '%s' is reserved by LLVM", name);
    size_t length = strlen(name);
    char *entry = tn_format(e->c, "%s%c", name, '0' + wanted);
    bool is_new = false;
    const char *first = tn_intern(e->c, &e->symbols, entry, length, length + 1, &is_new);
    if (first[length] != entry[length])
        tn_fail(e->c, TN_NOWHERE, "'%s' is the name of both %s and %s; choose another", name,
                descriptions[first[length] - '0'], descriptions[wanted]);
}

void tn_llvm_export(tn_emitter *e, LLVMValueRef function, const char *name) {
    claim(e, name, ENTRY_POINT);
    /* An outline may have taken the name of a packed twin. */
    LLVMValueRef holder = LLVMGetNamedFunction(e->module, name);
    if (holder && holder != function)
        tn_llvm_rename(holder, tn_format(e->c, "%s.0", name));
    tn_llvm_rename(function, name);
    LLVMSetLinkage(function, LLVMExternalLinkage);
}

static LLVMValueRef call_outside(tn_emitter *e, const char *name, LLVMTypeRef result,
                                 LLVMValueRef *arguments, int count) {
    LLVMTypeRef *types = TN_NEW(e->c, LLVMTypeRef, count);
    for (int i = 0; i < count; i++)
        types[i] = LLVMTypeOf(arguments[i]);
    LLVMTypeRef type = LLVMFunctionType(result, types, (unsigned)count, false);
    LLVMValueRef function = LLVMGetNamedFunction(e->module, name);
    if (!function) {
        function = LLVMAddFunction(e->module, name, type);
        mark(function, tn_llvm_attribute(e, "nobuiltin", 0));
    }
    return LLVMBuildCall2(e->b, type, function, arguments, (unsigned)count, "");
}

LLVMValueRef tn_llvm_library(tn_emitter *e, const char *name, LLVMTypeRef result,
                             LLVMValueRef *arguments, int count) {
    claim(e, name, LIBRARY);
    return call_outside(e, name, result, arguments, count);
}

LLVMValueRef tn_llvm_extern(tn_emitter *e, const char *name, LLVMValueRef *arguments, int count) {
    if (strchr(name, '.'))
        tn_fail(e->c, TN_NOWHERE, "the extern symbol '%s' is not a name in C", name);
    claim(e, name, EXTERN);
    return call_outside(e, name, e->nothing, arguments, count);
}
