/* Expressions of stages and of the loop IR. Like indices, nodes are stored once, and never
 * change. */
#ifndef TN_IR_NODE_H
#define TN_IR_NODE_H

#include "ir/index.h"
#include "ir/operator.h"

typedef enum tn_storage {
    TN_STORAGE_ARGUMENT,
    TN_STORAGE_REGISTER, /* once vectorized, one variable of `lanes` elements, accessed whole */
    TN_STORAGE_SCRATCH,  /* a temporary, which ends up as a view of another buffer */
    TN_STORAGE_TABLE,    /* `values`, which are a part of the code */
    TN_STORAGE_STACK,    /* the next three are aligned to TN_BUFFER_ALIGNMENT */
    TN_STORAGE_HEAP,  /* freed after its scope; the function returns TN_ERROR_MEMORY without it */
    TN_STORAGE_STATE, /* likewise, but kept until a release statement */
} tn_storage;

enum { TN_BUFFER_ALIGNMENT = 64, TN_MOST_STACK_BYTES = 32 << 10 /* of a call's scratch memory */ };

typedef struct tn_buffer {
    const char *name;
    int id;
    tn_type type;
    tn_storage storage;
    int lanes;
    const tn_index *size;               /* in elements; an argument may have none */
    const tn_var *address;              /* of an argument: the pointer as a number */
    int64_t alignment;                  /* of its first element, in bytes */
    bool is_dense;                      /* whatever lies between two of its elements may be read */
    bool is_carried;                    /* of registers: they last from one tile to the next */
    const tn_constant *values;          /* of a table */
    const struct tn_buffer *stands_for; /* of registers: the buffer whose elements they keep */
} tn_buffer;

/* What a READ reads: the values that one stage gives a tensor, before they have been
 * given memory. */
typedef struct tn_tensor_version {
    const char *name;
    int id;
    bool is_in_loop; /* so it has other values in each iteration */
} tn_tensor_version;

/* A node has `lanes` elements of `type`: 1 for a scalar, else a power of two, which may be wider
 * than a register. The operators of definitions work lane by lane, on operands of as many lanes;
 * but the test of a select may be a scalar. The others are:
 *
 * | CONSTANT    | `constant` in every lane
 * | SYMBOL      | `var`, a scalar argument
 * | INDEX       | `index`, a scalar i64
 * | HOLDS       | The scalar test `index` >= 0
 * | FITS        | The scalar test that computing `index` overflows nowhere
 * | READ        | An element of `version`. Operands: a predicate, and an INDEX per dimension.
 * |             | It is gone once loops are built.
 * | LOAD        | `lanes` elements of `buffer` from `index` on. Operand: a mask, which is one test
 * |             | or one per lane. Where it fails, the lane is zero. Its memory is touched only if
 * |             | a second operand holds: the test that all the lanes lie in the buffer.
 * | GATHER      | A masked load from an i32 or i64 offset per lane, past any `index`. Operands: the
 * |             | mask, the offsets, and perhaps how many elements the buffer has, all readable.
 * |             | With no mask, a lane may be as wide as several elements.
 * | MUL_ADD     | a * b + c, fused if the target can
 * | LANES       | A vector of its scalar operands, or of its only one repeated
 * | FIRST       | A test that holds in the lanes below `index`, which may be any number
 * | SHUFFLE     | Lane i is lane picks[i] of its two operands joined, or anything for -1. They have
 * |             | equal lanes, and the result may have any number. Each may be 1.
 * | SPREAD      | Its first operand as a vector along the loops that the others count, the last
 * |             | fastest. It is gone once loops are vectorized.
 * | INSTRUCTION | A call of `intrinsic`'s LLVM instruction, with an operand for each of its own: an
 * |             | i64 constant for an immediate, else a value that is repeated to fill its register
 * |             | and bitcast. The result is bitcast to `type` and `lanes`. One that gives halves
 * |             | has a last operand more, to whose 16-bit lanes it adds.
 *
 * The lanes of PARTIAL_SUMS have no meaning apart. Together they add up to the products, or the
 * distances, that `instruction` makes of the two operands. It is gone once loops are vectorized. */
struct tn_node {
    tn_op op;
    tn_type type;
    int lanes;
    int count;
    const tn_index *index;
    union {
        tn_constant constant;
        const tn_var *var;
        const tn_buffer *buffer;
        const tn_tensor_version *version;
        const int *picks;
        const tn_kernel *intrinsic;
        const struct tn_instruction *instruction;
    };
    const tn_node *const *operands;
    /* The fields above are its key in the pool. */
    int id;
    int height;
    tn_uses uses;
    int visit; /* these two as in a tn_atom */
    const void *visited;
};

typedef TN_LIST(const tn_node *) tn_nodes;

tn_buffer *tn_buffer_new(tn_context *c, const char *name, tn_type type, tn_storage storage,
                         const tn_index *size);

/* Its size, if that is fixed, fits an i32, and every element may be read; otherwise 0. */
static inline int64_t tn_buffer_readable(const tn_buffer *buffer) {
    const tn_index *size = buffer->size;
    return buffer->is_dense && size && !size->count && size->constant <= INT32_MAX ? size->constant
                                                                                   : 0;
}

/* By how many elements the one at `offset` lies past a multiple of `bytes`, a power of two. Null if
 * that cannot be known even at run time. */
const tn_index *tn_buffer_misalignment(tn_context *c, const tn_buffer *buffer,
                                       const tn_index *offset, int64_t bytes);

/* The node with the fields of `form` and these operands, simplified. */
const tn_node *tn_node_make(tn_context *c, tn_node form, const tn_node *const *operands);

const tn_node *tn_node_integer(tn_context *c, tn_type type, int64_t value);
const tn_node *tn_node_real(tn_context *c, tn_type type, double value);
const tn_node *tn_node_zero(tn_context *c, tn_type type);
const tn_node *tn_node_symbol(tn_context *c, const tn_var *var);
const tn_node *tn_node_test(tn_context *c, bool value);
const tn_node *tn_node_index(tn_context *c, const tn_index *index);
const tn_node *tn_node_holds(tn_context *c, const tn_index *index);
const tn_node *tn_node_fits(tn_context *c, const tn_index *index);
const tn_node *tn_node_less(tn_context *c, const tn_index *a, const tn_index *b);
const tn_node *tn_node_equal(tn_context *c, const tn_index *a, const tn_index *b);
const tn_node *tn_node_binary(tn_context *c, tn_op op, const tn_node *a, const tn_node *b);
const tn_node *tn_node_and(tn_context *c, const tn_node *a, const tn_node *b);
const tn_node *tn_node_or(tn_context *c, const tn_node *a, const tn_node *b);
const tn_node *tn_node_not(tn_context *c, const tn_node *a);
const tn_node *tn_node_select(tn_context *c, const tn_node *test, const tn_node *a,
                              const tn_node *b);
const tn_node *tn_node_cast(tn_context *c, tn_type type, const tn_node *a);
const tn_node *tn_node_load(tn_context *c, const tn_buffer *buffer, const tn_index *offset,
                            int lanes, const tn_node *mask);
const tn_node *tn_node_broadcast(tn_context *c, const tn_node *scalar, int lanes);
const tn_node *tn_node_shuffle(tn_context *c, const tn_node *a, const tn_node *b, int lanes,
                               const int *picks);

static inline bool tn_node_is_true(const tn_node *node) {
    return node->op == TN_OP_CONSTANT && node->type == TN_BOOL && node->constant.integer;
}
static inline bool tn_node_is_false(const tn_node *node) {
    return node->op == TN_OP_CONSTANT && node->type == TN_BOOL && !node->constant.integer;
}

/* Appends the tests that `test` is the conjunction of. */
void tn_node_conjuncts(tn_context *c, const tn_node *test, tn_nodes *conjuncts);

/* Appends each distinct node under `root`, itself and those inside indices included, after its
 * operands. */
void tn_node_collect(tn_context *c, const tn_node *root, tn_nodes *nodes);
/* The same as a new list, which is empty for a null root. */
tn_nodes tn_node_parts(tn_context *c, const tn_node *root);

/* The time that the node's own operation takes, in additions. Reads and tests count for nothing. */
int tn_operation_cost(const tn_node *node);

/* Constant bounds of an integer node, as tn_index_least and tn_index_greatest give. */
int64_t tn_node_least(const tn_node *node);
int64_t tn_node_greatest(const tn_node *node);

bool tn_node_uses(tn_context *c, const tn_node *node, const tn_var *var);

const char *tn_node_text(tn_context *c, const tn_node *node);

/* The operator of an atom that has two operands. */
static inline tn_op tn_atom_op(const tn_atom *atom) {
    static const tn_op ops[] = {[TN_ATOM_MUL] = TN_OP_MUL,
                                [TN_ATOM_DIV] = TN_OP_DIV,
                                [TN_ATOM_MOD] = TN_OP_MOD,
                                [TN_ATOM_MIN] = TN_OP_MIN,
                                [TN_ATOM_MAX] = TN_OP_MAX};
    return ops[atom->kind];
}

#endif
