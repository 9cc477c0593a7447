#include "driver/links.h"

#include "driver/provider.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <string.h>
#include <unistd.h>

static tn_function_pointer find_in(tn_context *c, const char *path, const char *symbol) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        tn_fail(c, TN_NOWHERE, "cannot load a library: %s", dlerror());
    void *address = dlsym(library, symbol);
    dlclose(library);
    return (tn_function_pointer)address;
}

tn_function_pointer tn_library_find(tn_context *c, const char *path, const char *symbol) {
    /* dlopen would search for a bare name everywhere but here. */
    bool is_here = !strchr(path, '/') && !access(path, F_OK);
    return find_in(c, is_here ? tn_format(c, "./%s", path) : path, symbol);
}

bool tn_is_in_c_library(tn_context *c, const char *symbol) {
    return find_in(c, LIBM_SO, symbol) != NULL;
}

tn_function_pointer tn_links_find(tn_links links, const char *symbol) {
    tn_function_pointer address = tn_link_address(links.items, links.count, symbol);
    return address ? address : (tn_function_pointer)dlsym(RTLD_DEFAULT, symbol);
}

static void add_link(tn_context *c, tn_links *links, tn_link link, tn_place where) {
    if (!link.address)
        return;
    tn_function_pointer known = tn_link_address(links->items, links->count, link.symbol);
    if (!known)
        TN_PUSH(c, *links, link);
    else if (known != link.address)
        tn_fail(c, where, "the extern symbol '%s' is given two different addresses", link.symbol);
}

static void add_provider(tn_compilation *compilation, tn_links *links, const tn_step *step) {
    const tn_provider *provider = tn_find_provider(compilation, step->other, step->where);
    tn_intrinsics offered = tn_provider_intrinsics(compilation, step->other, step->where);
    TN_EACH (intrinsic, offered) {
        const char *symbol = intrinsic->implementation->symbol;
        add_link(&compilation->context, links, (tn_link){symbol, provider->find(symbol)},
                 step->where);
    }
}

tn_links tn_links_gather(tn_compilation *compilation, tn_schedules schedules) {
    tn_context *c = &compilation->context;
    const tn_options *options = &compilation->options;
    tn_links links = {0};
    for (int i = 0; i < options->link_count; i++)
        add_link(c, &links, options->links[i], TN_NOWHERE);

    tn_names wanted = {0};
    TN_EACH (schedule, schedules)
        TN_EACH (step, schedule.steps) {
            const tn_implementation *own = step.intrinsic ? step.intrinsic->implementation : NULL;
            if (step.kind == TN_STEP_PARTITION)
                add_provider(compilation, &links, &step);
            if (own && own->symbol) {
                add_link(c, &links, (tn_link){own->symbol, own->address}, step.where);
                TN_PUSH(c, wanted, own->symbol);
            }
        }

    TN_PUSH(c, wanted, ""); /* so that a library that cannot be loaded is an error in any case */
    for (int i = 0; i < options->library_count; i++)
        TN_EACH (symbol, wanted)
            if (!tn_link_address(links.items, links.count, symbol))
                add_link(c, &links,
                         (tn_link){symbol, tn_library_find(c, options->libraries[i], symbol)},
                         TN_NOWHERE);
    return links;
}
