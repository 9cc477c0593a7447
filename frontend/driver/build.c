#include "frontend/driver/build.h"

#include "frontend/driver/header.h"
#include "frontend/driver/toolchain.h"
#include "frontend/driver/unit.h"

#include <string.h>

typedef struct product {
    const char *suffix;
    tn_format_kind format;
    /* Turns the object into the file; null if what is emitted is the file. */
    void (*finish)(tn_compilation *, const tn_file_draft *, const tn_unit *, tn_bytes object);
} product;

static const product products[] = {
    {".o", TN_EMIT_OBJECT, NULL},
    {".a", TN_EMIT_OBJECT, tn_make_archive},
    {".so", TN_EMIT_OBJECT, tn_make_shared_library},
    {".s", TN_EMIT_ASSEMBLY, NULL},
    {".ll", TN_EMIT_LLVM, NULL},
};

static const product *product_for(const char *path) {
    const char *suffix = path ? strrchr(path, '.') : NULL;
    for (int i = 0; suffix && i < TN_COUNT(products); i++)
        if (!strcmp(suffix, products[i].suffix))
            return &products[i];
    return NULL;
}

bool tn_is_build_path(const char *path) {
    return product_for(path) != NULL;
}

typedef struct building {
    tn_kernel *const *kernels;
    int count;
    const char *path;
} building;

static void build(tn_compilation *compilation, void *data) {
    const building *b = data;
    tn_context *c = &compilation->context;
    const product *wanted = product_for(b->path);
    if (!wanted)
        tn_fail(c, TN_NOWHERE, "cannot build '%s': the name must end in .o, .a, .so, .s or .ll",
                b->path ? b->path : "");
    for (int k = b->count - 1; k >= 0; k--) {
        compilation->kernel = b->kernels[k];
        tn_header_check_name(compilation);
    }
    const char *target = compilation->options.target;
    tn_unit unit = tn_unit_make(compilation, b->kernels, b->count,
                                tn_targets_named(c, target ? target : "portable"), true);
    tn_bytes code = tn_emit(c, &unit, wanted->format);

    tn_file_draft drafts[2] = {tn_draft_begin(compilation, b->path)};
    if (wanted->finish)
        wanted->finish(compilation, &drafts[0], &unit, code);
    else
        tn_draft_write(c, &drafts[0], NULL, code);
    bool has_header = wanted->format == TN_EMIT_OBJECT;
    if (has_header) {
        const char *header = tn_header_text(compilation, b->kernels, b->count, &unit);
        int stem = (int)(strlen(b->path) - strlen(wanted->suffix));
        drafts[1] = tn_draft_begin(compilation, tn_format(c, "%.*s.h", stem, b->path));
        tn_draft_write(c, &drafts[1], NULL, (tn_bytes){header, strlen(header)});
    }
    tn_drafts_commit(c, drafts, 1 + has_header);
}

bool tn_build_all(tn_kernel *const *kernels, int count, const char *path,
                  const tn_options *options) {
    return tn_compile(kernels, count, options, build, &(building){kernels, count, path});
}

bool tn_build(tn_kernel *kernel, const char *path, const tn_options *options) {
    return tn_build_all(&kernel, 1, path, options);
}
