/* From functions of the loop IR to machine code. */
#ifndef TN_CODEGEN_CODEGEN_H
#define TN_CODEGEN_CODEGEN_H

#include "ir/statement.h"
#include "ir/target.h"

typedef TN_LIST(const tn_target *) tn_targets;

/* The target called `name`; fails if there is none. */
const tn_target *tn_target_find(tn_context *c, const char *name);

/* What a portable object has variants for, the best first and the baseline last. A null
 * architecture is the host's. */
tn_targets tn_target_variants(tn_context *c, const char *architecture);

/* Each named target but `host`. */
tn_targets tn_target_list(tn_context *c);

/* Fails, at `where`, unless some back end knows a feature called `name`. */
void tn_feature_check(tn_context *c, tn_place where, const char *name);

/* "x86-64" or "aarch64"; the host's is that of the target `host`. */
const char *tn_target_architecture(const tn_target *target);

/* Whether this process can run the target's code. */
bool tn_target_runs_here(const tn_target *target);

/* The first of the targets that it can, or null. */
static inline const tn_target *tn_first_runnable(tn_targets targets) {
    TN_EACH (target, targets)
        if (tn_target_runs_here(target))
            return target;
    return NULL;
}

/* The same functions, in the same order, as lowered for one target. A function is null in the
 * variants that do without it, but not in all. */
typedef struct tn_variant {
    const tn_target *target;
    tn_functions functions;
} tn_variant;

typedef struct tn_unit {
    const char *name;
    TN_LIST(tn_variant) variants; /* the best first; the first call picks one that the CPU runs */
    /* For this process: there is no check of the CPU, and each function NAME has a twin
     * `int NAME.packed(void *const *arguments)`, which takes a buffer's pointer as it is and a
     * scalar by address. */
    bool is_jit;
    bool uses_runtime; /* without it, memory comes from libc and there is no parallel loop */
    /* If set, the unit's one function only returns call(data, arguments), the latter as a twin
     * takes them. */
    struct {
        tn_function_pointer call;
        void *data;
    } forward;
} tn_unit;

typedef enum tn_format_kind { TN_EMIT_OBJECT, TN_EMIT_ASSEMBLY, TN_EMIT_LLVM } tn_format_kind;

/* Bytes in the arena, with a zero after them. */
typedef struct tn_bytes {
    const char *data;
    size_t size;
} tn_bytes;

tn_bytes tn_emit(tn_context *c, const tn_unit *unit, tn_format_kind format);

/* The address that `links` give a symbol, or null. */
tn_function_pointer tn_link_address(const tn_link *links, int count, const char *symbol);

/* An object loaded into this process. The runtime and libc resolve by themselves. */
typedef struct tn_image tn_image;
tn_image *tn_image_load(tn_context *c, tn_bytes object, const tn_link *links, int link_count);
tn_function_pointer tn_image_find(tn_context *c, tn_image *image, const char *symbol);
void tn_image_free(tn_image *image);

/* "19.1.7" */
const char *tn_llvm_version(tn_context *c);

#endif
