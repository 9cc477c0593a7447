/* The parts that turn the loop IR into LLVM IR, each under the name of its file. */
#ifndef TN_CODEGEN_EMITTER_H
#define TN_CODEGEN_EMITTER_H

#include "codegen/builder.h"

/* frame.c: what is known while one LLVM function is built. */

/* A stretch of code. What is computed in it dominates the rest of it. */
typedef struct tn_scope {
    struct tn_scope *outer;
    bool is_closed;
} tn_scope;

/* A value, and the number of loops around the place where it is computed. */
typedef struct tn_placed {
    LLVMValueRef value;
    int level;
} tn_placed;

/* The block before a loop, which takes what does not change in it. */
typedef struct tn_preheader {
    LLVMValueRef branch;
    tn_scope *scope;
} tn_preheader;

typedef struct tn_frame {
    const char *name;
    tn_scope *scope;
    TN_LIST(tn_preheader) loops;
    tn_pool known;
    int clock, stored_at[64];          /* when a buffer with that bit of tn_uses was last written */
    TN_LIST(LLVMValueRef) allocations; /* to be freed on an early return */
    LLVMValueRef stack;                /* holds all STACK buffers, nested as their scopes are */
    int64_t stack_lines;               /* how much of it is in use here */
    LLVMValueRef staging;              /* where a partial vector is put together */
    bool streams;                      /* it has non-temporal stores, which a fence must follow */
    bool is_wide; /* it has many parameters, and keeps no value from one statement to the next */
} tn_frame;

/* What was last computed for a key. */
typedef struct tn_known {
    const void *key[3];
    tn_placed placed;
    const tn_scope *scope;
    int time;           /* INT_MAX if no store in its scope can change it */
    LLVMTypeRef stored; /* if set, the value is the address of one of this type */
} tn_known;

void tn_frame_open(tn_emitter *e);
void tn_frame_close(tn_emitter *e);
/* The record under a key of three pointers, blank at first. A node, atom, variable or buffer has
 * its value under (thing, NULL, NULL). */
tn_known *tn_frame_entry(tn_emitter *e, const void *first, const void *second, const void *third);
/* Whether the value is at hand here, and none of `buffers` has been written since. */
bool tn_frame_holds(tn_emitter *e, const tn_known *known, uint64_t buffers);
void tn_frame_record(tn_emitter *e, tn_known *known, tn_placed placed, const tn_scope *scope);
/* Gives a variable its value, or a buffer its address, until the current scope closes. */
void tn_frame_bind(tn_emitter *e, const void *thing, LLVMValueRef value);
/* Likewise, but keeps the value on the stack, from where each use loads it. */
void tn_frame_bind_stored(tn_emitter *e, const void *thing, LLVMValueRef value);
/* Gives the address of such a buffer, as a number, to its variable. */
void tn_frame_bind_stored_address(tn_emitter *e, const tn_buffer *buffer);
/* As tn_frame_bind, for a node or an atom, and even if a buffer that it reads is written. */
void tn_frame_pin(tn_emitter *e, const void *thing, LLVMValueRef value);
tn_placed tn_frame_lookup(tn_emitter *e, const void *thing, const char *name);
/* Notes a write to the buffer; with null, to any. */
void tn_frame_clobber(tn_emitter *e, const tn_buffer *buffer);

/* index.c: each step is computed once, outside all the loops that do not change it. */

tn_placed tn_emit_atom(tn_emitter *e, const tn_atom *atom);
LLVMValueRef tn_emit_index(tn_emitter *e, const tn_index *index);
LLVMValueRef tn_emit_address(tn_emitter *e, const tn_buffer *buffer, const tn_index *offset,
                             bool is_vector);

/* overflow.c */
LLVMValueRef tn_emit_fits(tn_emitter *e, const tn_index *index);

/* shape.c: telling which bodies give the same code. */

/* The only ways in which the bounds of variables affect code, so a shape records their answers. A
 * division is plain if neither operand is negative. `first` is a TN_OP_FIRST. */
bool tn_divides_plainly(tn_context *c, const tn_atom *division);
bool tn_loop_is_entered(tn_context *c, const tn_statement *loop);
const tn_index *tn_active_lanes(tn_context *c, const tn_node *first);
bool tn_has_active_lane(tn_context *c, const tn_node *first);

/* What a function is given: a buffer or else a variable. */
typedef struct tn_formal {
    const tn_buffer *buffer;
    const tn_var *var;
    bool is_unaliased; /* no other formal reaches a byte that either of them writes */
} tn_formal;
typedef TN_LIST(tn_formal) tn_formals;

/* Equal for bodies that differ only in the identity of their variables and buffers. */
typedef struct tn_code_shape {
    uint64_t hash[2];
    bool shuffles_bytes;
} tn_code_shape;
tn_code_shape tn_code_shape_of(tn_context *c, tn_formals formals, const tn_statement *body);

/* node.c */
LLVMValueRef tn_emit_node(tn_emitter *e, const tn_node *node);

/* arithmetic.c: an operator of definitions, or MUL_ADD, on operands of `type`. */
LLVMValueRef tn_emit_operator(tn_emitter *e, tn_op op, tn_type type, LLVMValueRef *operands);
LLVMValueRef tn_emit_mul_add(tn_emitter *e, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c);
/* min or max of a float and a constant. */
LLVMValueRef tn_emit_limit(tn_emitter *e, tn_op op, LLVMValueRef x, double limit);

/* cast.c */
LLVMValueRef tn_emit_cast(tn_emitter *e, LLVMValueRef value, tn_type from, tn_type to);
LLVMValueRef tn_emit_saturate(tn_emitter *e, LLVMValueRef value, tn_type from, tn_type to);

/* math/: the functions that are within 4 ULP, and C's fmod for TN_OP_MOD. May start new blocks. */
LLVMValueRef tn_emit_math(tn_emitter *e, tn_op op, tn_type type, LLVMValueRef *operands);

/* mask.c */

/* A lane is on if it passes all the parts that are not null. */
typedef struct tn_mask {
    int lanes;
    LLVMValueRef scalar;
    LLVMValueRef count; /* of leading lanes: an i64 from 0 to `lanes` */
    LLVMValueRef vector;
    bool may_count_none; /* as far as the bounds of `count` tell */
} tn_mask;
tn_mask tn_emit_mask(tn_emitter *e, const tn_node *test, int lanes);
/* As one test per lane, to be used on elements of `lane_bytes`. */
LLVMValueRef tn_mask_tests(tn_emitter *e, tn_mask mask, int lane_bytes);
/* As an i64 with one bit for each of at most 64 lanes. */
LLVMValueRef tn_mask_bits(tn_emitter *e, tn_mask mask);
/* Whether some lane is on, or null if one always is. `tests` are those of tn_mask_tests. */
LLVMValueRef tn_mask_is_any_on(tn_emitter *e, tn_mask mask, LLVMValueRef tests);
/* Whether some lane is off, for a mask that has parts and at most 64 lanes. */
LLVMValueRef tn_mask_is_partial(tn_emitter *e, tn_mask mask);
/* How many leading lanes are on if the scalar part holds, or -1 if that is not known now. */
int tn_mask_known_count(tn_mask mask);
tn_mask tn_mask_half(tn_emitter *e, tn_mask mask, bool is_high);
tn_mask tn_mask_lane(tn_emitter *e, tn_mask mask, int lane);

/* gather.c */
LLVMValueRef tn_emit_gather(tn_emitter *e, const tn_node *node);

/* memory.c */
LLVMValueRef tn_emit_load(tn_emitter *e, const tn_node *node);
/* The address if the test holds, and else that of so many zeros. */
LLVMValueRef tn_emit_address_if(tn_emitter *e, LLVMValueRef test, LLVMValueRef address, int bytes);
LLVMValueRef tn_emit_load_from(tn_emitter *e, LLVMValueRef address, tn_type type, tn_mask mask);
void tn_emit_store(tn_emitter *e, const tn_statement *s, LLVMValueRef value);
void tn_emit_prefetch(tn_emitter *e, const tn_statement *s);
void tn_emit_fence(tn_emitter *e);

/* lane_copy.c */
void tn_emit_lane_copy(tn_emitter *e, LLVMValueRef to, LLVMValueRef from, int lane_bytes,
                       tn_mask mask);
/* Likewise, with no call, for a mask that is only a count of fewer lanes than all. */
void tn_emit_leading_copy(tn_emitter *e, LLVMValueRef to, LLVMValueRef from, int lane_bytes,
                          tn_mask mask);

/* instruction.c */
LLVMValueRef tn_emit_instruction(tn_emitter *e, const tn_node *node, LLVMValueRef *operands);

/* lane_operands.c: the same block, loading whole registers where it repeated adjacent elements. */
const tn_statement *tn_share_lane_loads(tn_context *c, const tn_target *target,
                                        const tn_statement *block);

/* chains/: emits the first few statements together if that is faster, and gives how many. */
int tn_emit_chains(tn_emitter *e, const tn_statement *const *statements, int available);

/* hoist.c: to be called in the loop's preheader. */
void tn_hoist_invariants(tn_emitter *e, const tn_statement *loop);

/* statement.c */
void tn_emit_statement(tn_emitter *e, const tn_statement *statement);
/* Runs the loop's body for begin <= var < end, which is at least once. */
void tn_emit_iterations(tn_emitter *e, const tn_statement *loop, LLVMValueRef begin,
                        LLVMValueRef end);

/* allocation.c */
void tn_emit_allocation(tn_emitter *e, const tn_statement *allocation);
void tn_emit_free(tn_emitter *e, LLVMValueRef memory);
/* Leaves the function with `result`, having freed what it has allocated. */
void tn_emit_return_if(tn_emitter *e, LLVMValueRef fails, tn_result result);

/* overlap.c: the function TN_FIND_OVERLAP, which is defined when it is first asked for. */
LLVMValueRef tn_emit_overlap_search(tn_emitter *e);

/* function.c */
void tn_emit_outline(tn_emitter *e, const tn_statement *outline);
void tn_emit_parallel(tn_emitter *e, const tn_statement *loop);
/* An internal function with the signature of the entry point. */
LLVMValueRef tn_emit_function(tn_emitter *e, const tn_function *function);

/* entry.c: emits every variant of the unit, and the functions that it exports. */
void tn_emit_entries(tn_emitter *e);

#endif
