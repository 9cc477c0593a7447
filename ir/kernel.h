/* A kernel as its author defined it: typed, and unchanged by scheduling or compiling. */
#ifndef TN_IR_KERNEL_H
#define TN_IR_KERNEL_H

#include "ir/context.h"
#include "ir/operator.h"
#include "ir/step.h"

#include <tenon/compile.h>

enum {
    TN_MAX_RANK = 12,        /* declared dimensions; also the axes of one reduction */
    TN_MAX_STORED_RANK = 24, /* dimensions and their blocks */
    TN_MAX_NESTING = 2048,   /* the height of an expression */
    TN_MAX_STAGES = 4096,
};

typedef struct tn_term tn_term;
typedef struct tn_array tn_array;

typedef enum tn_symbol_kind { TN_SYMBOL_SIZE, TN_SYMBOL_SCALAR, TN_SYMBOL_AXIS } tn_symbol_kind;

typedef struct tn_symbol {
    const char *name;
    tn_symbol_kind kind;
    tn_type type;
    const tn_term *extent; /* of an axis: an expression over literals and size names */
    int id;                /* its position in the kernel's symbols */
    tn_place where;
} tn_symbol;

typedef TN_LIST(const tn_symbol *) tn_symbols;
typedef TN_LIST(const tn_term *) tn_terms;

/* An expression. Terms may be shared, so a walk remembers them by id. In a finished definition each
 * term has its type, and none is a reduction. */
struct tn_term {
    tn_op op;
    tn_type type;
    int id; /* below the kernel's term_count */
    tn_place where;
    tn_terms operands; /* of a read: its indices, each of any integer type */
    union {
        tn_constant constant;
        const tn_symbol *symbol;
        const char *feature; /* has("...") */
        struct {
            const tn_array *array;
            const tn_term *fill; /* null unless the read is padded */
        };
    };
};

/* One dimension of storage, whose index is (declared index / divisor) % block. The outermost part
 * of a dimension has a block of 0, takes no remainder, and has extent ceil(extent / divisor). */
typedef struct tn_stored_dimension {
    int dimension;
    int64_t divisor, block;
} tn_stored_dimension;

typedef enum tn_role { TN_ROLE_INPUT, TN_ROLE_OUTPUT, TN_ROLE_TEMPORARY } tn_role;

/* A tensor of the kernel. */
struct tn_array {
    const char *name;
    tn_role role;
    tn_type type;
    tn_terms extents;
    TN_LIST(tn_stored_dimension) stored; /* outermost first; empty if it is stored as declared */
    tn_terms strides;                    /* one per stored dimension; empty if it is dense */
    const char *declared_layout, *stored_layout; /* as written; null if there is no layout */
    int64_t alignment;                           /* in bytes; 0 if none is promised */
    bool is_const;
    int id; /* its position in the kernel's arrays */
    tn_place where;
};

/* array[axes] = body, or array[axes] = reduction(body for reduction_axes). Axis d has the extent of
 * dimension d. The body may read array[axes], its old value, if the array is an output. */
typedef struct tn_definition {
    const tn_array *array;
    tn_symbols axes, reduction_axes;
    tn_op reduction;  /* NONE, ADD, MUL, MIN, MAX, ARGMAX or ARGMIN */
    bool accumulates; /* the sum is added to the old value; never set without a sum */
    const tn_term *body;
    tn_place where;
} tn_definition;

/* One of the two is set. */
typedef struct tn_parameter {
    const tn_array *array;
    const tn_symbol *scalar;
} tn_parameter;

typedef struct tn_schedule {
    const tn_term *when; /* a test over size names and has(); null if it always holds */
    tn_steps steps;
    tn_place where;
} tn_schedule;

typedef TN_LIST(tn_schedule) tn_schedules;

/* One argument of an LLVM instruction: a parameter of the intrinsic, or else an immediate. */
typedef struct tn_instruction_operand {
    const tn_array *array;
    int64_t immediate;
} tn_instruction_operand;

/* What makes a kernel an intrinsic. Such a kernel has one definition. */
typedef struct tn_implementation {
    tn_symbols order; /* all the definition's axes, outermost first */
    const char *symbol;
    tn_function_pointer address; /* of `symbol`, if it was given in C */
    const char *instruction;     /* with neither this nor a symbol, Tenon generates the code */
    TN_LIST(tn_instruction_operand) operands;
    TN_LIST(const char *) features;
    bool is_added;    /* the instruction gives only the sum, which is then added to the output */
    bool is_built_in; /* one of a target's instructions, which takes operands of any strides */
} tn_implementation;

struct tn_kernel {
    tn_context *context;
    const char *name;
    tn_place where;
    bool is_relaxed;                  /* of an intrinsic: only a relaxed kernel may use it */
    TN_LIST(tn_parameter) parameters; /* inputs, then outputs, each in order of declaration */
    tn_symbols sizes;                 /* in order of first appearance in the parameters */
    tn_symbols symbols;
    TN_LIST(const tn_array *) arrays;
    TN_LIST(const tn_definition *) definitions; /* each after those it reads */
    int term_count;
    tn_schedules schedules;
    const tn_implementation *implementation; /* null unless this is an intrinsic */
};

#endif
