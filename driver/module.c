#include "driver/module.h"

#include "driver/cache.h"
#include "driver/links.h"
#include "driver/specializer.h"
#include "driver/unit.h"
#include "ir/stack.h"

#include <stdlib.h>
#include <string.h>

const tn_target *tn_jit_target(tn_compilation *compilation) {
    tn_context *c = &compilation->context;
    const char *name = compilation->options.target ? compilation->options.target : "host";
    const tn_target *target = tn_first_runnable(tn_targets_named(c, name));
    if (target)
        return target;
    tn_fail(c, TN_NOWHERE,
            "code for target '%s' cannot run on this CPU\n"
            "  hint: building and showing take any target",
            name);
}

typedef struct loading {
    tn_compilation *compilation;
    const tn_request *request;
    tn_links links;
    tn_bytes object;
    tn_demands demands;
    tn_module *module;
    tn_module **held; /* frees the module on a failure, until it is handed over */
} loading;

/* Makes what the module keeps in its own arena, whose errors need a tn_try of their own. */
static void describe(void *data) {
    loading *l = data;
    l->module->signature = tn_signature_make(&l->module->arena, l->request);
    l->module->demands = tn_demands_copy(&l->module->arena, &l->demands);
}

static void find_entry(loading *l, tn_entry entry) {
    tn_context *c = &l->compilation->context;
    tn_module *module = l->module;
    const char *name = tn_entry_name(c, l->request->kernel->name, entry);
    module->typed[entry] = tn_image_find(c, module->image, name);
    if (entry != TN_ENTRY_RELEASE)
        module->packed[entry] = (int (*)(void *const *))tn_image_find(
            c, module->image, tn_format(c, "%s.packed", name));
}

static void load(void *data) {
    loading *l = data;
    tn_context *c = &l->compilation->context;
    l->demands = tn_demands_find(c, l->request);
    l->held = tn_hold_module(l->compilation);
    l->module = *l->held = calloc(1, sizeof *l->module);
    if (!l->module || !tn_try(&l->module->arena, describe, l))
        tn_fail(c, TN_NOWHERE, "%s", l->module ? l->module->arena.error : "out of memory");
    l->module->image = tn_image_load(c, l->object, l->links.items, l->links.count);
    find_entry(l, TN_ENTRY_MAIN);
    if (l->module->signature.prepared_count)
        for (tn_entry entry = TN_ENTRY_PREPARE; entry <= TN_ENTRY_RELEASE; entry++)
            find_entry(l, entry);
}

static tn_module *hand_over(const loading *l) {
    *l->held = NULL;
    return l->module;
}

static void emit(loading *l, const tn_lowered *lowered) {
    tn_context *c = &l->compilation->context;
    TN_EACH (intrinsic, lowered->intrinsics) {
        const char *symbol = intrinsic->implementation->symbol;
        if (symbol && !tn_links_find(l->links, symbol))
            tn_fail(c, intrinsic->where,
                    "the extern symbol '%s' of intrinsic '%s' is not defined\n"
                    "  hint: pass its library with --link, or its address in the options' links",
                    symbol, intrinsic->name);
    }
    tn_unit unit = {l->request->kernel->name, .is_jit = true, .uses_runtime = true};
    TN_PUSH(c, unit.variants, (tn_variant){l->request->target, lowered->functions});
    l->object = tn_emit(c, &unit, TN_EMIT_OBJECT);
}

tn_module *tn_module_make(tn_compilation *compilation, const tn_request *request,
                          const tn_lowered *lowered) {
    loading l = {compilation, request, .links = tn_links_gather(compilation, request->schedules)};
    emit(&l, lowered);
    load(&l);
    return hand_over(&l);
}

static void compile_or_fetch(tn_compilation *compilation, void *result) {
    tn_context *c = &compilation->context;
    tn_request request = tn_request_for(compilation, tn_jit_target(compilation));
    loading l = {compilation, &request, .links = tn_links_gather(compilation, request.schedules)};
    const tn_cache *cache = tn_cache_open(compilation, &request);
    if (cache && tn_cache_fetch(c, cache, &l.object) && tn_try(c, load, &l)) {
        l.module->is_cached = true;
    } else {
        tn_lowered lowered = tn_translate(&request);
        emit(&l, &lowered);
        if (cache)
            tn_cache_store(compilation, cache, l.object);
        load(&l);
    }
    const tn_call_signature *signature = &l.module->signature;
    if (compilation->options.specializations && signature->slots.count > signature->parameter_count)
        tn_specializer_attach(compilation, &request, l.links, l.module);
    *(tn_module **)result = hand_over(&l);
}

tn_module *tn_jit(tn_kernel *kernel, const tn_options *options) {
    tn_module *module = NULL;
    tn_compile(&kernel, 1, options, compile_or_fetch, &module);
    return module;
}

void tn_module_free(tn_module *module) {
    if (!module)
        return;
    tn_specializer_free(module->specializer);
    tn_image_free(module->image);
    tn_context_release(&module->arena);
    free(module);
}

static void free_module(void *module) {
    tn_module_free(module);
}

tn_module **tn_hold_module(tn_compilation *compilation) {
    return (tn_module **)tn_hold(compilation, free_module);
}

static tn_function_pointer typed_entry(const tn_module *module, tn_entry entry) {
    return module ? module->typed[entry] : NULL;
}

tn_function_pointer tn_module_function(const tn_module *module) {
    return typed_entry(module, TN_ENTRY_MAIN);
}

tn_function_pointer tn_module_prepare_function(const tn_module *module) {
    return typed_entry(module, TN_ENTRY_PREPARE);
}

tn_function_pointer tn_module_run_function(const tn_module *module) {
    return typed_entry(module, TN_ENTRY_RUN);
}

tn_function_pointer tn_module_release_function(const tn_module *module) {
    return typed_entry(module, TN_ENTRY_RELEASE);
}

/* Each function of a kernel passes the arguments on, so the stack grows with their number. A call
 * with more than this many moves to a large stack. */
enum { FEW_ARGUMENTS = 256 };

typedef struct invocation {
    const tn_module *module;
    tn_entry entry;
    void *state;
    void *const *arguments;
    int result;
} invocation;

static void invoke(void *data) {
    invocation *call = data;
    const tn_module *module = call->module;
    if (call->entry == TN_ENTRY_MAIN) {
        call->result = module->packed[TN_ENTRY_MAIN](call->arguments);
        return;
    }
    const tn_call_signature *s = &module->signature;
    int count =
        call->entry == TN_ENTRY_PREPARE ? s->prepared_count : s->slots.count - s->prepared_count;
    void *all[1 + count];
    all[0] = call->state;
    memcpy(all + 1, call->arguments, (size_t)count * sizeof *all);
    call->result = module->packed[call->entry](all);
}

static int call_entry(const tn_module *module, tn_entry entry, void *state,
                      void *const *arguments) {
    if (!module || !module->packed[entry] || (!state && entry != TN_ENTRY_MAIN))
        return TN_ERROR_ARGUMENT;
    invocation call = {module, entry, state, arguments, TN_ERROR_MEMORY};
    if (module->signature.slots.count > FEW_ARGUMENTS)
        tn_on_large_stack(invoke, &call);
    else
        invoke(&call);
    return call.result;
}

int tn_module_call_general(const tn_module *module, void *const *arguments) {
    if (module && module->signature.slots.count <= FEW_ARGUMENTS)
        return module->packed[TN_ENTRY_MAIN](arguments);
    return call_entry(module, TN_ENTRY_MAIN, NULL, arguments);
}

int tn_module_call(const tn_module *module, void *const *arguments) {
    return module && module->specializer ? tn_specializer_call(module->specializer, arguments)
                                         : tn_module_call_general(module, arguments);
}

int tn_module_prepare(const tn_module *module, void **state, void *const *arguments) {
    return call_entry(module, TN_ENTRY_PREPARE, state, arguments);
}

int tn_module_run(const tn_module *module, const void *state, void *const *arguments) {
    return call_entry(module, TN_ENTRY_RUN, (void *)state, arguments);
}

void tn_module_release(const tn_module *module, void *state) {
    if (module && module->typed[TN_ENTRY_RELEASE])
        ((void (*)(void *))module->typed[TN_ENTRY_RELEASE])(state);
}

int tn_module_argument_count(const tn_module *module) {
    return module ? module->signature.slots.count : 0;
}

const tn_argument *tn_module_argument(const tn_module *module, int position) {
    if (position < 0 || position >= tn_module_argument_count(module))
        return NULL;
    return &module->signature.slots.items[position].argument;
}

const char *tn_module_demand(const tn_module *module, int position) {
    return module && position >= 0 && position < module->demands.stated.count
               ? module->demands.stated.items[position]
               : NULL;
}

const char *tn_module_broken_demand(const tn_module *module, void *const *arguments) {
    return module && arguments ? tn_demands_test(&module->demands, arguments).text : NULL;
}

bool tn_module_is_cached(const tn_module *module) {
    return module && module->is_cached;
}
