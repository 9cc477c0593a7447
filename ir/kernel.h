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
    /* An axis runs from 0 up to `extent`, which is over literals and size names and must not be
     * negative; or else from `start` up to `end`, which are any i64 terms, and is empty if
     * end <= start. An axis of a temporary may have neither, and then takes every integer. */
    const tn_term *extent, *start, *end;
    int id; /* its position in the kernel's symbols */
    tn_place where;
} tn_symbol;

typedef TN_LIST(const tn_symbol *) tn_symbols;
typedef TN_LIST(const tn_term *) tn_terms;

/* What occurs anywhere in an expression. */
enum {
    TN_USES_SIZE = 1 << 0,
    TN_USES_AXIS = 1 << 1,
    TN_USES_SCALAR = 1 << 2,
    TN_USES_TENSOR = 1 << 3,
    TN_USES_OLD_VALUE = 1 << 4, /* a read of an output before its first statement */
    TN_USES_FEATURE = 1 << 5,
    TN_USES_OTHER_TYPE = 1 << 6, /* a type other than i64 and test */
    TN_USES_REDUCTION = 1 << 7,
    TN_USES_INTEGER_TEST = 1 << 8,
    TN_USES_RISKY_READ = 1 << 9,       /* one that is not plainly in bounds */
    TN_USES_RISKY_REDUCTION = 1 << 10, /* a reduction of such a read */
};

/* An expression, which never changes once it is made. Terms may be shared, so a walk remembers them
 * by id. A term as it is written may be untyped, as 1 / 3 is, and may hold reductions. A definition
 * holds instances of those, in which each term has a type and an id, and none is a reduction. */
struct tn_term {
    tn_op op;
    tn_type type;
    int id; /* below the kernel's term_count; -1 for those of size_terms.h */
    tn_place where;
    tn_terms operands; /* of a read: its indices, each of any integer type */
    union {
        tn_constant constant;
        const tn_symbol *symbol;
        const char *feature; /* has("...") */
        struct {
            const tn_array *array;
            const tn_term *fill; /* null unless the read is padded */
            bool is_in_range;    /* it is made by the compiler, and needs no bounds proof */
        };
    };

    /* What the builder keeps of the term as written, so that no check has to walk it. */
    const struct tn_literal *literal; /* of a constant: the number, not yet rounded to a type */
    tn_terms axes;                    /* those that it reduces over; empty for any other term */
    tn_terms free_axes;               /* those that it uses and does not reduce over */
    tn_type operand_type;             /* what untyped operands take, where that is not `type` */
    unsigned uses, needs;             /* TN_USES_ flags, and the builder's TN_NEEDS_ flags */
    int height;
};

/* One dimension of storage, whose index is (declared index / divisor) % block. The outermost part
 * of a dimension has a block of 0, takes no remainder, and has extent ceil(extent / divisor). */
typedef struct tn_stored_dimension {
    int dimension;
    int64_t divisor, block;
} tn_stored_dimension;

typedef enum tn_role { TN_ROLE_INPUT, TN_ROLE_OUTPUT, TN_ROLE_TEMPORARY, TN_ROLE_TABLE } tn_role;

/* A tensor of the kernel. */
struct tn_array {
    const char *name;
    tn_role role;
    tn_type type;
    tn_terms extents; /* of a temporary, one is null where its first statement's axis has none */
    const tn_constant *values;           /* of a table, in row-major order */
    TN_LIST(tn_stored_dimension) stored; /* outermost first; empty if it is stored as declared */
    tn_terms strides;                    /* one per stored dimension; empty if it is dense */
    const char *declared_layout, *stored_layout; /* as written; null if there is no layout */
    int64_t alignment;                           /* in bytes; 0 if none is promised */
    bool is_const;
    bool is_defined; /* it is an input or a table, or a statement has stored to it */
    int id;          /* its position in the kernel's arrays */
    tn_place where;
};

static inline int tn_stored_rank(const tn_array *array) {
    return array->stored.count ? array->stored.count : array->extents.count;
}

static inline tn_stored_dimension tn_stored_part(const tn_array *array, int d) {
    return array->stored.count ? array->stored.items[d] : (tn_stored_dimension){d, 1, 0};
}

/* A statement: array[indices] = body, or = reduction(body for reduction_axes), at each point of
 * `axes`. It reads all that it needs before it stores anything. */
typedef struct tn_definition {
    const tn_array *array;
    tn_symbols axes, reduction_axes;
    tn_op reduction;  /* NONE, ADD, MUL, MIN, MAX, ARGMAX or ARGMIN */
    bool accumulates; /* the sum is added to the old value; never set without a sum */
    const tn_term *body;
    tn_place where;
    /* Empty if it covers all of the tensor, with an axis for each dimension, as a temporary's first
     * statement does. Otherwise each is one of `axes`, or an integer term that uses none. */
    tn_terms indices;
    /* The variables of the `for`s around it, outermost first. Neighbouring statements are in one
     * `for` as far as they have the same symbols here; no other `for` has those symbols. */
    tn_symbols loops;
    const char *name; /* of its stage, such as Y.update; null if that is the array's */
} tn_definition;

/* One of the two is set. */
typedef struct tn_parameter {
    const tn_array *array;
    const tn_symbol *scalar;
} tn_parameter;

typedef TN_LIST(tn_parameter) tn_parameters;

/* `when(test) { }`, or an `else` after it, inside a schedule. Its steps have its number. */
typedef struct tn_arm {
    const tn_term *when; /* null for a last `else` */
    int block;           /* the same for all the arms of one chain, and counted from 1 */
} tn_arm;

typedef struct tn_schedule {
    const tn_term *when; /* a test over size names and has(); null if it always holds */
    tn_steps steps;
    tn_place where;
    TN_LIST(tn_arm) arms;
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
    const tn_kernel *joiner; /* of the halves that the instruction gives; see tn_instruction */
} tn_implementation;

struct tn_kernel {
    tn_context *context;
    const char *name;
    tn_place where;
    bool is_relaxed;          /* of an intrinsic: only a relaxed kernel may use it */
    tn_parameters parameters; /* inputs, then outputs, each in order of declaration */
    tn_symbols sizes;         /* in order of first appearance in the parameters */
    tn_symbols symbols;
    TN_LIST(const tn_array *) arrays;
    TN_LIST(const tn_definition *) definitions; /* in the order in which they run */
    int term_count;
    tn_schedules schedules;
    const tn_implementation *implementation; /* null unless this is an intrinsic */
};

#endif
