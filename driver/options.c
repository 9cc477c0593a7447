#include "driver/options.h"

#include "driver/links.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { MOST_SPECIALIZATIONS = 1024 };

const tn_define *tn_define_find(const tn_define *defines, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (!strcmp(defines[i].name, name))
            return &defines[i];
    return NULL;
}

void tn_defines_check(tn_context *c, const tn_options *options, tn_kernel *const *kernels,
                      int kernel_count) {
    const tn_define *defines = options->defines;
    int count = options->define_count;
    tn_names sizes = {0};
    for (int k = 0; count && k < kernel_count; k++)
        TN_EACH (size, kernels[k]->sizes)
            TN_PUSH(c, sizes, size->name);
    for (int i = 0; i < count; i++) {
        const char *name = defines[i].name;
        if (!name)
            tn_fail(c, TN_NOWHERE, "options: define %d has no name", i);
        const tn_define *first = tn_define_find(defines, i, name);
        if (first && first->value != defines[i].value)
            tn_fail(c, TN_NOWHERE, "'%s' is defined as both %" PRId64 " and %" PRId64, name,
                    first->value, defines[i].value);
        bool is_known = options->ignores_unknown_defines;
        TN_EACH (size, sizes)
            is_known |= !strcmp(size, name);
        if (!is_known)
            tn_fail(c, kernel_count == 1 ? kernels[0]->where : TN_NOWHERE,
                    "cannot define '%s': no size has that name%s", name,
                    tn_suggest(c, name, sizes.items, sizes.count));
    }
}

static void check_list(tn_context *c, const char *name, const void *items, int count) {
    if (count < 0 || (count && !items))
        tn_fail(c, TN_NOWHERE, "options: '%s' is %s with a count of %d", name,
                items ? "given" : "null", count);
}

void tn_options_check(tn_context *c, const tn_options *options) {
    check_list(c, "defines", options->defines, options->define_count);
    check_list(c, "links", options->links, options->link_count);
    check_list(c, "libraries", options->libraries, options->library_count);
    for (int i = 0; i < options->link_count; i++)
        if (!options->links[i].symbol || !options->links[i].address)
            tn_fail(c, TN_NOWHERE, "options: link %d needs a symbol and an address", i);
    for (int i = 0; i < options->library_count; i++) {
        const char *library = options->libraries[i];
        if (!library || !*library)
            tn_fail(c, TN_NOWHERE, "options: library %d has no name", i);
        /* A file may be for another architecture, and so is loaded only when it is needed. */
        if (access(library, R_OK))
            tn_library_find(c, library, "");
    }
    if (options->threads < 0)
        tn_fail(c, TN_NOWHERE, "options: 'threads' is negative");
    if (options->specializations < 0 || options->specializations > MOST_SPECIALIZATIONS)
        tn_fail(c, TN_NOWHERE, "options: 'specializations' must be from 0 to %d",
                MOST_SPECIALIZATIONS);
    if (options->cache_bytes < 0)
        tn_fail(c, TN_NOWHERE, "options: 'cache_bytes' is negative");
}
