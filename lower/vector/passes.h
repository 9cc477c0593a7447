/* The passes from a stage's loop nest to the vector code that codegen takes, in their order. */
#ifndef TN_LOWER_PASSES_H
#define TN_LOWER_PASSES_H

#include "ir/integer.h"
#include "ir/rewrite.h"
#include "ir/target.h"

/* Gives each tile a version for where no pad, clamp or test on indices makes a difference. */
const tn_statement *tn_separate_interiors(tn_context *c, const tn_statement *s);

/* Gives each tile a version without masks, and exact or masked ones for the edges. */
const tn_statement *tn_separate_edges(tn_context *c, const tn_statement *s);

/* Splits each innermost loop at the iterations where its tile changes version. */
const tn_statement *tn_peel_loops(tn_context *c, const tn_statement *s);

/* Leaves no unrolled or vector loop, and no register buffer of more than one vector. */
const tn_statement *tn_vectorize(tn_context *c, const tn_statement *s);

/* About how many operations vectorizing would leave. */
int64_t tn_unrolled_size(tn_context *c, const tn_statement *s);

static inline bool tn_is_tiled_loop(const tn_statement *s) {
    return s->kind == TN_FOR &&
           (s->loop.kind == TN_LOOP_UNROLLED || s->loop.kind == TN_LOOP_VECTOR);
}

/* The store that `s` is, or that nothing but unrolled and vector loops in `s` lead to; or null. */
static inline const tn_statement *tn_tile_store(const tn_statement *s) {
    while (tn_is_tiled_loop(s))
        s = s->body;
    return s->kind == TN_STORE ? s : NULL;
}

static inline bool tn_is_register(const tn_buffer *buffer) {
    return buffer->storage == TN_STORAGE_REGISTER;
}

/* Whether `s` is a tile that works in registers of its own. */
static inline bool tn_is_register_tile(const tn_statement *s) {
    return s->kind == TN_ALLOCATE && tn_is_register(s->memory.buffer) &&
           !s->memory.buffer->is_carried;
}

#endif
