/* Where providers are found: in the process's registry, or in a compilation's libraries. */
#include "frontend/driver/intrinsics.h"
#include "frontend/driver/links.h"

#include <stdatomic.h>
#include <string.h>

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
