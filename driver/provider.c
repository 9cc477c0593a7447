#include "driver/provider.h"

#include "driver/links.h"

#include <stdatomic.h>
#include <string.h>
#include <tenon/text.h>

/* Filled from the front and never emptied, so it needs no lock. */
static _Atomic(const tn_provider *) registry[TN_MAX_PROVIDERS];

static bool is_complete(const tn_provider *provider) {
    return provider && provider->name && *provider->name && provider->intrinsics && provider->find;
}

const char *tn_provider_register(const tn_provider *provider) {
    if (!is_complete(provider))
        return "a provider needs a name and both of its functions";
    for (int i = 0; i < TN_MAX_PROVIDERS; i++) {
        const tn_provider *found = NULL;
        if (atomic_compare_exchange_strong(&registry[i], &found, provider) || found == provider)
            return NULL;
        if (!strcmp(found->name, provider->name))
            return "another provider has that name";
    }
    return "there are too many providers";
}

static const tn_provider *provider_of_library(tn_context *c, const char *path) {
    tn_function_pointer entry = tn_library_find(c, path, "tn_library_provider");
    if (!entry)
        return NULL;
    const tn_provider *provider = ((const tn_provider *(*)(void))entry)();
    if (!is_complete(provider))
        tn_fail(c, TN_NOWHERE, "the provider in '%s' lacks a name or one of its functions", path);
    return provider;
}

const tn_provider *tn_find_provider(tn_compilation *compilation, const char *name, tn_place where) {
    tn_context *c = &compilation->context;
    const tn_options *options = &compilation->options;
    tn_names others = {0};
    for (int i = 0; i < TN_MAX_PROVIDERS + options->library_count; i++) {
        const tn_provider *provider =
            i < TN_MAX_PROVIDERS ? atomic_load(&registry[i])
                                 : provider_of_library(c, options->libraries[i - TN_MAX_PROVIDERS]);
        if (provider && !strcmp(provider->name, name))
            return provider;
        if (provider)
            TN_PUSH(c, others, provider->name);
    }
    tn_fail(c, where,
            "partition: unknown provider '%s'%s\n"
            "  hint: pass its library with --link, or call tn_provider_register",
            name, tn_suggest(c, name, others.items, others.count));
}

static void free_program(void *program) {
    tn_program_free(program);
}

tn_intrinsics tn_provider_intrinsics(tn_compilation *compilation, const char *name,
                                     tn_place where) {
    tn_context *c = &compilation->context;
    const tn_provider *provider = tn_find_provider(compilation, name, where);
    const void **known = tn_map_slot(c, &compilation->providers, provider, NULL);
    if (!*known) {
        const char *text = provider->intrinsics();
        void **held = tn_hold(compilation, free_program);
        *known = *held = tn_parse(text ? text : "", text ? strlen(text) : 0, name);
    }
    tn_program *program = (tn_program *)*known;
    const char *error = tn_program_error(program);
    if (error)
        tn_fail(c, where, "cannot read the intrinsics of '%s': %.*s", name,
                (int)strcspn(error, "\n"), error);
    tn_intrinsics intrinsics = {0};
    for (int i = 0; i < tn_program_intrinsic_count(program); i++) {
        const tn_kernel *intrinsic = tn_program_intrinsic_at(program, i);
        if (!intrinsic->implementation->symbol)
            tn_fail(c, where, "partition: intrinsic '%s' of provider '%s' is not extern",
                    intrinsic->name, name);
        TN_PUSH(c, intrinsics, intrinsic);
    }
    return intrinsics;
}
