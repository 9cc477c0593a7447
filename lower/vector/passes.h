/* The passes from a stage's loop nest to the vector code that codegen takes, in their order. Those
 * before tn_vectorize_loops need tiles as tn_build_loops leaves them, and only make them faster. */
#ifndef TN_LOWER_PASSES_H
#define TN_LOWER_PASSES_H

#include "ir/integer.h"
#include "ir/rewrite.h"
#include "ir/target.h"
#include "lower/analysis/code_size.h"
#include "lower/analysis/linear.h"

/* Cuts loops at the fixed iterations where a select, pad, clamp or remainder changes its case. */
const tn_statement *tn_cut_loops(tn_context *c, const tn_statement *s);

/* Takes a select out of the loops that do not change its test. */
const tn_statement *tn_unswitch_loops(tn_context *c, const tn_statement *s);

/* Gives whole blocks of unrolled rows a nest of their own, and runs the other rows one by one. */
const tn_statement *tn_separate_remainders(tn_context *c, const tn_statement *s);

/* Cuts rows of run-time length as tn_cut_loops would, and gives their ends tiles of their own. */
const tn_statement *tn_separate_borders(tn_context *c, const tn_statement *s);

/* Gives each tile a version for where no pad, clamp or test on indices makes a difference. */
const tn_statement *tn_separate_interiors(tn_context *c, const tn_statement *s);

/* Spares a tile with two tails its masks, by moving the last ones back over their neighbours. */
const tn_statement *tn_shift_last_tiles(tn_context *c, const tn_statement *s);

/* Gives each tile a version without masks, and exact or masked ones for the edges. */
const tn_statement *tn_separate_edges(tn_context *c, const tn_statement *s);

/* Splits each innermost loop at the iterations where its tile changes version. */
const tn_statement *tn_peel_loops(tn_context *c, const tn_statement *s);

/* Asks once for each block of a `for` whether it is whole, where several of its tiles would. */
const tn_statement *tn_separate_whole_blocks(tn_context *c, const tn_statement *s);

/* Needs constant extents, and a single store in each nest of vector loops. Leaves no unrolled or
 * vector loop, and no register buffer of more than one vector. */
const tn_statement *tn_vectorize_loops(tn_context *c, const tn_target *target,
                                       const tn_statement *s);

/* Keeps in registers what a loop stores to the same place each time, and small temporaries. */
const tn_statement *tn_promote_to_registers(tn_context *c, const tn_statement *s);

/* The tile with its loops over `lane` replaced by loops over `other`, which picks the registers.
 * Everything else has `position` in its place. */
const tn_statement *tn_move_lanes(tn_context *c, const tn_statement *tile, const tn_var *lane,
                                  const tn_index *position, const tn_var *other);

/* One of the vector loops around a load: its iterations, and the elements that each moves by. */
typedef struct tn_load_side {
    int64_t extent, step;
} tn_load_side;

typedef TN_LIST(tn_load_side) tn_load_shape;

typedef struct tn_load_parts {
    int loads, shuffles;
} tn_load_parts;

/* What vectorizing makes of such a load, with `width` lanes in a vector. */
tn_load_parts tn_measure_load(tn_context *c, tn_type type, tn_load_shape shape, int width);

/* `s` and all inside it, outer ones first. */
static inline tn_statements tn_statements_in(tn_context *c, const tn_statement *s) {
    tn_statements all = {0};
    tn_statement_collect(c, s, &all);
    return all;
}

static inline bool tn_is_known_multiple(tn_context *c, const tn_index *index, int64_t factor) {
    return tn_index_is(tn_index_mod(c, index, tn_index_constant(c, factor)), 0);
}

/* Whether that many indices like this one can be added up without overflow. */
static inline bool tn_has_headroom(tn_context *c, const tn_index *index, int times) {
    return tn_index_least(c, index) > INT64_MIN / times &&
           tn_index_greatest(c, index) < INT64_MAX / times;
}

static inline bool tn_is_tiled_loop(const tn_statement *s) {
    return s->kind == TN_FOR &&
           (s->loop.kind == TN_LOOP_UNROLLED || s->loop.kind == TN_LOOP_VECTOR);
}

/* The one of the loops that counts with `var`, or null. */
static inline const tn_statement *tn_loop_over(tn_statements loops, const tn_var *var) {
    TN_EACH (loop, loops)
        if (loop->loop.var == var)
            return loop;
    return NULL;
}

/* The store that `s` is, or that nothing but unrolled and vector loops in `s` lead to; or null. */
static inline const tn_statement *tn_tile_store(const tn_statement *s) {
    while (tn_is_tiled_loop(s))
        s = s->body;
    return s->kind == TN_STORE ? s : NULL;
}

/* A tile that is not worth versions of its own. */
static inline const tn_statement *tn_statement_rare(tn_context *c, const tn_statement *tile) {
    tn_statement rare = *tile;
    rare.is_rare = true;
    return tn_statement_new(c, rare);
}

static inline bool tn_is_register(const tn_buffer *buffer) {
    return buffer->storage == TN_STORAGE_REGISTER;
}

/* Whether `s` is a tile that works in registers of its own. */
static inline bool tn_is_register_tile(const tn_statement *s) {
    return s->kind == TN_ALLOCATE && tn_is_register(s->memory.buffer) &&
           !s->memory.buffer->is_carried;
}

/* Whether `s` is one tile, with no loop but those of its own reduction. */
static inline bool tn_is_tile(const tn_statement *s) {
    return tn_tile_store(s) || tn_is_register_tile(s);
}

/* A register buffer as `vectorize` leaves them: one vector, which is accessed whole. */
static inline tn_buffer *tn_register_new(tn_context *c, const char *name, tn_type type, int lanes) {
    tn_buffer *vector =
        tn_buffer_new(c, name, type, TN_STORAGE_REGISTER, tn_index_constant(c, lanes));
    vector->lanes = lanes;
    return vector;
}

static inline const tn_node *tn_register_load(tn_context *c, const tn_buffer *vector) {
    return tn_node_load(c, vector, tn_index_constant(c, 0), vector->lanes, NULL);
}

#endif
