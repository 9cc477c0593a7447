/* The module's functions: their attributes, and their names, of which no two uses may collide. */
#include "codegen/builder.h"

#include <string.h>

typedef enum role { ENTRY_POINT, LIBRARY, EXTERN } role;

LLVMAttributeRef tn_llvm_attribute(tn_emitter *e, const char *name, uint64_t value) {
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    TN_ASSERT(e->c, kind);
    return LLVMCreateEnumAttribute(e->llvm, kind, value);
}

static void mark(tn_emitter *e, LLVMValueRef function, const char *name, uint64_t value) {
    LLVMAddAttributeAtIndex(function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                            tn_llvm_attribute(e, name, value));
}

static void set_target(tn_emitter *e, LLVMValueRef function) {
    const tn_target *target = e->target;
    const tn_backend *backend = target->backend;
    const tn_attribute attributes[] = {
        {"target-cpu", backend->cpus[0].name},
        {"target-features", tn_format(e->c, "%s%s", target->features, backend->tuning)},
        {"tune-cpu", backend->tuned_as ? backend->tuned_as(target->cpu) : target->cpu},
        {"prefer-vector-width", tn_format(e->c, "%d", 8 * target->vector_bytes)},
    };
    for (int i = 0; i < TN_COUNT(attributes); i++)
        LLVMAddTargetDependentFunctionAttr(function, attributes[i].key, attributes[i].value);
    for (const tn_attribute *a = backend->protection.function_attributes; a->key; a++)
        LLVMAddTargetDependentFunctionAttr(function, a->key, a->value);
}

LLVMValueRef tn_llvm_define(tn_emitter *e, const char *name, LLVMTypeRef type) {
    enum { UNWINDS_FROM_ANY_INSTRUCTION = 2 };
    LLVMValueRef function =
        LLVMAddFunction(e->module, tn_format(e->c, "%s.%s", e->owner, name), type);
    LLVMSetLinkage(function, LLVMInternalLinkage);
    mark(e, function, "nounwind", 0);
    mark(e, function, "noinline", 0);
    mark(e, function, "uwtable", UNWINDS_FROM_ANY_INSTRUCTION);
    set_target(e, function);
    LLVMPositionBuilderAtEnd(e->b, LLVMAppendBasicBlockInContext(e->llvm, function, "entry"));
    return function;
}

void tn_llvm_mark_optnone(tn_emitter *e, LLVMValueRef function) {
    mark(e, function, "optnone", 0);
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
    /* The key is the name, and the byte after it holds the role that was claimed first. */
    size_t length = strlen(name);
    char *entry = tn_duplicate(e->c, name, length + 1);
    entry[length] = (char)wanted;
    const char *stored = tn_intern(e->c, &e->symbols, entry, length, length + 1, NULL);
    role first = (role)stored[length];
    if (first != wanted)
        tn_fail(e->c, TN_NOWHERE, "'%s' is the name of both %s and %s; choose another", name,
                descriptions[first], descriptions[wanted]);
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
        mark(e, function, "nobuiltin", 0);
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

LLVMValueRef tn_llvm_define_constant(tn_emitter *e, const char *name, LLVMValueRef contents) {
    LLVMValueRef global = LLVMAddGlobal(e->module, LLVMTypeOf(contents), name);
    LLVMSetInitializer(global, contents);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    return global;
}
