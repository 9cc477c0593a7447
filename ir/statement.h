/* Statements and functions of the loop IR: all that code generation sees. */
#ifndef TN_IR_STATEMENT_H
#define TN_IR_STATEMENT_H

#include "ir/node.h"

#include <tenon/compile.h>

typedef enum tn_loop_kind {
    TN_LOOP_SERIAL,
    TN_LOOP_PARALLEL,
    TN_LOOP_UNROLLED, /* these two are gone before code generation */
    TN_LOOP_VECTOR,
} tn_loop_kind;

typedef enum tn_statement_kind {
    TN_BLOCK,
    TN_FOR,
    TN_IF,
    TN_LET,
    TN_ALLOCATE,
    TN_STORE,
    TN_PREFETCH,
    TN_CALL,
    TN_OUTLINE,
    TN_CHECK,
    TN_KEEP,
    TN_RELEASE,
} tn_statement_kind;

typedef struct tn_statement tn_statement;
typedef TN_LIST(const tn_statement *) tn_statements;

/* A pointer to element `offset` of `buffer`, or else the scalar `value`. */
typedef struct tn_call_argument {
    const tn_buffer *buffer;
    const tn_index *offset;
    const tn_node *value;
} tn_call_argument;

typedef TN_LIST(tn_call_argument) tn_call_arguments;

typedef enum tn_streaming {
    TN_CACHED,
    TN_STREAMED,         /* past the cache if the address turns out to allow it */
    TN_STREAMED_ALIGNED, /* past the cache; the address is a multiple of the vector's size */
} tn_streaming;

/* A statement may stand in several places, and several may bind one variable or buffer, though
 * never one inside another. */
struct tn_statement {
    tn_statement_kind kind;
    const tn_statement *body; /* of FOR, IF, LET, ALLOCATE and OUTLINE */
    union {
        tn_statements block;
        /* Runs for begin <= var < end, which may be never. A parallel loop runs on up to `workers`
         * threads, each with its own `worker` below that number, and holds no parallel loop. */
        struct {
            const tn_var *var;
            const tn_index *begin, *end;
            tn_loop_kind kind;
            const tn_var *worker;
            const tn_index *workers;
            int most_threads; /* the limit that all parallel loops of the unit share, or 0 */
            int lanes; /* of a vector loop: how many go in one vector; 0 if only SPREADs use it */
            bool has_masks;     /* the target stores any of a vector's lanes with one instruction */
            bool is_rigid;      /* its vectors are an instruction's, and keep their shape */
            bool may_be_single; /* of an unrolled loop: a tail often leaves it one iteration */
            bool is_independent; /* each iteration has elements of its own, so they may run in any
                                    order */
        } loop;
        struct {
            const tn_node *test;
            const tn_statement *otherwise; /* may be null */
            bool is_interior;              /* `otherwise` is the same tile with all its masks */
        } branch;
        struct {
            const tn_var *var;
            const tn_node *value;
            /* `value` is a test, and `var` is `value ? tn_thread_count() : 1`. */
            bool asks_pool;
        } let;
        /* ALLOCATE gives the buffer its storage for the body; a HEAP or STATE one stands outside
         * all loops and outlines. KEEP stores a STATE buffer's pointer through the argument `to`.
         * RELEASE frees an argument that KEEP once gave out, or that is null. */
        struct {
            const tn_buffer *buffer, *to;
            const tn_buffer *parent; /* if set, `buffer` is a view of it, whatever its storage */
            const tn_index *offset;  /* where the view starts, in bytes */
        } memory;
        /* Stores the lanes of `value` where `mask` holds, as in a LOAD. A prefetch has neither, and
         * its offset may lie outside the buffer. */
        struct {
            const tn_buffer *buffer;
            const tn_index *offset;
            const tn_node *value, *mask;
            tn_streaming streaming;
        } store;
        /* Calls a C function that returns nothing. */
        struct {
            const char *symbol;
            tn_call_arguments arguments;
            bool is_overlap_search; /* the built-in of ir/overlap.h, and no function of C's */
        } call;
        /* The body becomes a function with this in its name, which equal bodies share. It uses no
         * register from outside. */
        const char *outline;
        /* Returns `result` unless `test` holds. Stands outside all loops, outlines and heap
         * allocations. */
        struct {
            const tn_node *test;
            tn_result result;
        } check;
    };
    bool is_rare; /* it runs too seldom to be worth versions for whole and interior tiles */
};

/* A pointer to `buffer`, or else the scalar `var`. */
typedef struct tn_function_parameter {
    const tn_buffer *buffer;
    const tn_var *var;
} tn_function_parameter;

typedef enum tn_entry {
    TN_ENTRY_MAIN,         /* NAME */
    TN_ENTRY_SCRATCH_SIZE, /* NAME_scratch_size(int64_t *bytes, sizes...) */
    TN_ENTRY_WITH_SCRATCH, /* NAME_with_scratch(void *scratch, int64_t bytes, as NAME...) */
    TN_ENTRY_PREPARE,
    TN_ENTRY_RUN,
    TN_ENTRY_RELEASE, /* the only one that returns nothing, rather than a tn_result as an int */
    TN_ENTRY_COUNT,
} tn_entry;

/* The name of one of a kernel's functions. */
const char *tn_entry_name(tn_context *c, const char *kernel, tn_entry entry);

typedef struct tn_function {
    const char *name;
    tn_entry entry;
    TN_LIST(tn_function_parameter) parameters;
    const tn_statement *body;
} tn_function;

typedef TN_LIST(const tn_function *) tn_functions;

/* LLVM's time to optimize a function grows with the square of its parameters. So a wide function
 * is not optimized, and leaves its loops to outlines. */
static inline bool tn_function_is_wide(const tn_function *function) {
    enum { MOST_OPTIMIZED_PARAMETERS = 64 };
    return function->parameters.count > MOST_OPTIMIZED_PARAMETERS;
}

/* These simplify what they make: an `if` on a constant gives one branch, a loop that never runs
 * gives nothing, and blocks are flattened. A null mask always holds. */
const tn_statement *tn_statement_new(tn_context *c, tn_statement form);
const tn_statement *tn_statement_block(tn_context *c, tn_statements statements);
const tn_statement *tn_statement_pair(tn_context *c, const tn_statement *first,
                                      const tn_statement *second);
const tn_statement *tn_statement_nothing(void);
const tn_statement *tn_statement_for(tn_context *c, const tn_var *var, const tn_index *begin,
                                     const tn_index *end, const tn_statement *body);
const tn_statement *tn_statement_if(tn_context *c, const tn_node *test, const tn_statement *body,
                                    const tn_statement *otherwise);
const tn_statement *tn_statement_let(tn_context *c, const tn_var *var, const tn_node *value,
                                     const tn_statement *body);
const tn_statement *tn_statement_allocate(tn_context *c, const tn_buffer *buffer,
                                          const tn_statement *body);
const tn_statement *tn_statement_view(tn_context *c, const tn_buffer *buffer,
                                      const tn_buffer *parent, const tn_index *offset,
                                      const tn_statement *body);
const tn_statement *tn_statement_store(tn_context *c, const tn_buffer *buffer,
                                       const tn_index *offset, const tn_node *value,
                                       const tn_node *mask);
const tn_statement *tn_statement_outline(tn_context *c, const char *name, const tn_statement *body);
const tn_statement *tn_statement_check(tn_context *c, const tn_node *test, tn_result result);

static inline bool tn_statement_is_nothing(const tn_statement *statement) {
    return !statement || (statement->kind == TN_BLOCK && !statement->block.count);
}

/* A copy of `statement` with `change` applied to each statement directly inside it. */
typedef const tn_statement *tn_statement_change(void *data, const tn_statement *statement);
const tn_statement *tn_statement_map(tn_context *c, const tn_statement *statement,
                                     tn_statement_change *change, void *data);

/* The indices and nodes in the statement itself, as opposed to those inside it, as nodes. */
tn_nodes tn_statement_nodes(tn_context *c, const tn_statement *statement);

/* Appends `statement` and all inside it, outer ones first. */
void tn_statement_collect(tn_context *c, const tn_statement *statement, tn_statements *all);

/* What a statement uses but does not bind, in order of first use. */
typedef struct tn_captures {
    tn_vars vars;
    TN_LIST(const tn_buffer *) buffers;
} tn_captures;
tn_captures tn_statement_captures(tn_context *c, const tn_statement *statement);

/* The variables in a node. */
tn_vars tn_node_vars(tn_context *c, const tn_node *node);

void tn_statement_print(tn_context *c, tn_text *text, const tn_statement *statement, int indent);

/* Fails if the function breaks a rule of this header or of node.h. */
void tn_function_verify(tn_context *c, const tn_function *function);

#endif
