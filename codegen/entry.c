/* The functions that a unit exports. Where the code needs more than the baseline, an entry point
 * jumps through a pointer, which at first leads to a function that asks the CPU and sets it. */
#include "codegen/emitter.h"

typedef struct choice {
    int variant;
    LLVMValueRef function;
} choice;

/* One exported function. */
typedef struct entry {
    const tn_function *function;
    TN_LIST(choice) choices; /* the worst first */
} entry;

static void aim_at(tn_emitter *e, const tn_target *target) {
    e->target = target;
    e->can = target->backend->abilities(target);
}

static void jump(tn_emitter *e, LLVMValueRef from, LLVMValueRef to) {
    unsigned count = LLVMCountParams(from);
    LLVMValueRef *arguments = TN_NEW(e->c, LLVMValueRef, count);
    LLVMGetParams(from, arguments);
    LLVMValueRef call =
        LLVMBuildCall2(e->b, LLVMGlobalGetValueType(from), to, arguments, count, "");
    LLVMSetTailCall(call, true);
    if (LLVMTypeOf(call) == e->nothing)
        LLVMBuildRetVoid(e->b);
    else
        LLVMBuildRet(e->b, call);
}

/* Gives a number with a bit set for each variant that the CPU runs. */
static LLVMValueRef define_probe(tn_emitter *e) {
    LLVMValueRef probe = tn_llvm_define(e, "probe_cpu", LLVMFunctionType(e->i64, NULL, 0, false));
    LLVMValueRef words[TN_CPU_WORDS] = {0}, usable = tn_llvm_i64(e, 0);
    e->target->backend->emit_read_cpu(e, words);
    TN_ASSERT(e->c, e->unit->variants.count < 64);
    for (int v = 0; v < e->unit->variants.count; v++) {
        tn_cpu_bits needed = tn_target_bits(e->unit->variants.items[v].target);
        LLVMValueRef missing = tn_llvm_i32(e, 0);
        for (int i = 0; i < TN_CPU_WORDS; i++)
            if (needed.words[i])
                missing =
                    tn_llvm_apply(e, LLVMOr, missing,
                                  tn_llvm_apply_to(e, LLVMAnd, LLVMBuildNot(e->b, words[i], ""),
                                                   needed.words[i]));
        usable = tn_llvm_select(e, tn_llvm_compare_to(e, LLVMIntEQ, missing, 0),
                                tn_llvm_apply_to(e, LLVMOr, usable, (int64_t)1 << v), usable);
    }
    LLVMBuildRet(e->b, usable);
    return probe;
}

static void refuse_if(tn_emitter *e, LLVMValueRef test, LLVMTypeRef result) {
    tn_fork fork = tn_llvm_if(e, test);
    if (result == e->nothing)
        LLVMBuildRetVoid(e->b);
    else
        LLVMBuildRet(e->b, tn_llvm_i32(e, TN_ERROR_CPU));
    tn_llvm_end_if(e, fork);
}

/* Threads that race to set the pointer all give it the same value. */
static LLVMValueRef atomically(LLVMValueRef access) {
    LLVMSetOrdering(access, LLVMAtomicOrderingMonotonic);
    return access;
}

static LLVMValueRef define_dispatcher(tn_emitter *e, const entry *exported, LLVMValueRef probe) {
    const char *name = exported->function->name;
    LLVMTypeRef type = LLVMGlobalGetValueType(exported->choices.items[0].function);
    LLVMValueRef slot = LLVMAddGlobal(e->module, e->pointer, tn_format(e->c, "%s.chosen", name));
    LLVMSetLinkage(slot, LLVMInternalLinkage);

    LLVMValueRef chooser = tn_llvm_define(e, "choose", type);
    tn_llvm_mark_optnone(e, chooser);
    LLVMSetInitializer(slot, chooser);
    LLVMValueRef usable = tn_llvm_call(e, probe, NULL, 0), chosen = LLVMConstNull(e->pointer);
    TN_EACH (option, exported->choices) {
        LLVMValueRef bit = tn_llvm_apply_to(e, LLVMAnd, usable, (int64_t)1 << option.variant);
        chosen =
            tn_llvm_select(e, tn_llvm_compare_to(e, LLVMIntNE, bit, 0), option.function, chosen);
    }
    refuse_if(e, LLVMBuildIsNull(e->b, chosen, ""), LLVMGetReturnType(type));
    atomically(LLVMBuildStore(e->b, chosen, slot));
    jump(e, chooser, chosen);

    LLVMValueRef dispatcher = tn_llvm_define(e, "entry", type);
    jump(e, dispatcher, atomically(LLVMBuildLoad2(e->b, e->pointer, slot, "")));
    return dispatcher;
}

static void export_packed_twin(tn_emitter *e, const tn_function *function, LLVMValueRef callee) {
    LLVMValueRef twin = tn_llvm_define(e, "twin", LLVMFunctionType(e->i32, &e->pointer, 1, false));
    tn_llvm_mark_optnone(e, twin);
    int count = function->parameters.count;
    LLVMValueRef *arguments = TN_NEW(e->c, LLVMValueRef, count);
    for (int i = 0; i < count; i++) {
        const tn_var *scalar = function->parameters.items[i].var;
        LLVMValueRef item = tn_llvm_advance(e, LLVMGetParam(twin, 0), i * (int64_t)sizeof(void *));
        arguments[i] = LLVMBuildLoad2(e->b, e->pointer, item, "");
        if (!function->parameters.items[i].buffer)
            arguments[i] = tn_llvm_load(e, tn_llvm_type(e, scalar->type, 1), arguments[i], 1);
    }
    LLVMValueRef result = tn_llvm_call(e, callee, arguments, count);
    LLVMBuildRet(e->b, LLVMTypeOf(result) == e->nothing ? tn_llvm_i32(e, TN_OK) : result);
    tn_llvm_export(e, twin, tn_format(e->c, "%s.packed", function->name));
}

static LLVMValueRef constant_pointer(tn_emitter *e, uintptr_t address) {
    return LLVMConstIntToPtr(tn_llvm_i64(e, (int64_t)address), e->pointer);
}

static void export_forwarder(tn_emitter *e, const tn_function *function) {
    int count = function->parameters.count;
    LLVMTypeRef *types = TN_NEW(e->c, LLVMTypeRef, count);
    TN_EACH (parameter, function->parameters)
        types[parameter_at] =
            parameter.buffer ? e->pointer : tn_llvm_type(e, parameter.var->type, 1);
    e->owner = function->name;
    LLVMValueRef forwarder =
        tn_llvm_define(e, "forwarder", LLVMFunctionType(e->i32, types, (unsigned)count, false));
    if (tn_function_is_wide(function))
        tn_llvm_mark_optnone(e, forwarder);
    LLVMValueRef array =
        LLVMBuildAlloca(e->b, LLVMArrayType2(e->pointer, (uint64_t)count), "arguments");
    TN_EACH (parameter, function->parameters) {
        LLVMValueRef value = LLVMGetParam(forwarder, (unsigned)parameter_at);
        LLVMValueRef item =
            parameter.buffer ? value : LLVMBuildAlloca(e->b, types[parameter_at], "");
        if (!parameter.buffer)
            LLVMBuildStore(e->b, value, item);
        LLVMBuildStore(e->b, item,
                       tn_llvm_advance(e, array, parameter_at * (int64_t)sizeof(void *)));
    }
    LLVMTypeRef type = LLVMFunctionType(e->i32, TN_TYPES(e->pointer, e->pointer), false);
    LLVMBuildRet(e->b,
                 LLVMBuildCall2(
                     e->b, type, constant_pointer(e, (uintptr_t)e->unit->forward.call),
                     TN_VALUES(constant_pointer(e, (uintptr_t)e->unit->forward.data), array), ""));
    tn_llvm_export(e, forwarder, function->name);
}

static bool needs_dispatch(tn_emitter *e, const entry *exported) {
    choice worst = exported->choices.items[0];
    TN_EACH (option, exported->choices)
        if (option.function != worst.function)
            return true;
    tn_cpu_bits needed = tn_target_bits(e->unit->variants.items[worst.variant].target);
    return !e->unit->is_jit && !tn_cpu_bits_cover((tn_cpu_bits){0}, needed);
}

static void export_entry(tn_emitter *e, const entry *exported, LLVMValueRef *probe) {
    LLVMValueRef function = exported->choices.items[0].function;
    const char *name = exported->function->name;
    e->owner = name;
    if (needs_dispatch(e, exported)) {
        *probe = *probe ? *probe : define_probe(e);
        function = define_dispatcher(e, exported, *probe);
    } else if (LLVMGetLinkage(function) == LLVMExternalLinkage) {
        /* An earlier entry point has the same body, and has given that function its own name. */
        LLVMValueRef equal = function;
        function = tn_llvm_define(e, "entry", LLVMGlobalGetValueType(equal));
        jump(e, function, equal);
    }
    if (tn_function_is_wide(exported->function))
        tn_llvm_mark_optnone(e, function);
    tn_llvm_export(e, function, name);
    if (e->unit->is_jit)
        export_packed_twin(e, exported->function, function);
}

static bool streams(tn_context *c, const tn_function *function) {
    tn_statements all = {0};
    tn_statement_collect(c, function->body, &all);
    TN_EACH (s, all)
        if (s->kind == TN_STORE && s->store.streaming != TN_CACHED)
            return true;
    return false;
}

void tn_emit_entries(tn_emitter *e) {
    const tn_variant *best = e->unit->variants.items;
    if (e->unit->forward.call) {
        aim_at(e, best->target);
        export_forwarder(e, best->functions.items[0]);
        return;
    }
    TN_EACH (variant, e->unit->variants) {
        TN_ASSERT(e->c, variant.target->backend == best->target->backend &&
                            variant.functions.count == best->functions.count);
        TN_EACH (function, variant.functions)
            e->streams = e->streams || (function && streams(e->c, function));
    }
    entry *entries = TN_NEW(e->c, entry, best->functions.count);
    for (int v = e->unit->variants.count - 1; v >= 0; v--) {
        aim_at(e, e->unit->variants.items[v].target);
        TN_EACH (function, e->unit->variants.items[v].functions)
            if (function) {
                entries[function_at].function = function;
                TN_PUSH(e->c, entries[function_at].choices,
                        (choice){v, tn_emit_function(e, function)});
            }
    }
    if (!e->unit->is_jit)
        aim_at(e, tn_baseline_target(e->c, best->target->backend));
    LLVMValueRef probe = NULL;
    for (int i = 0; i < best->functions.count; i++) {
        TN_ASSERT(e->c, entries[i].function);
        export_entry(e, &entries[i], &probe);
    }
}
