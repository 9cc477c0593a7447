/* What the JIT needs to know of an ELF object that tn_emit has made. */
#ifndef TN_CODEGEN_OBJECT_H
#define TN_CODEGEN_OBJECT_H

#include "codegen/codegen.h"

/* All functions are in one section, and `offset` is from its start. */
typedef struct tn_object_function {
    const char *name;
    uint64_t offset, size;
    bool is_exported;
} tn_object_function;

typedef struct tn_object {
    TN_LIST(tn_object_function) functions;
    TN_LIST(const char *) imports;
} tn_object;

/* The names point into `bytes`. Fails if they are not such an object. */
tn_object tn_object_read(tn_context *c, tn_bytes bytes);

#endif
