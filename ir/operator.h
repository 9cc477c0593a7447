/* Element types and operators, shared by definitions and the loop IR. */
#ifndef TN_IR_OPERATOR_H
#define TN_IR_OPERATOR_H

#include <tenon/base.h>

static inline bool tn_type_is_float(tn_type type) {
    return type >= TN_F16 && type <= TN_F64;
}
static inline bool tn_type_is_integer(tn_type type) {
    return type >= TN_I8 && type <= TN_U64;
}
static inline bool tn_type_is_signed(tn_type type) {
    return type >= TN_I8 && type <= TN_I64;
}
/* f16 and bf16, which can be moved but not computed with. */
static inline bool tn_type_is_storage(tn_type type) {
    return type == TN_F16 || type == TN_BF16;
}
/* The range of an integer type; the greatest u64 has all bits set, and so reads as -1. */
int64_t tn_type_least(tn_type type);
int64_t tn_type_greatest(tn_type type);

typedef enum tn_op {
    TN_OP_NONE,
    TN_OP_CONSTANT,
    TN_OP_SYMBOL,
    TN_OP_READ,

    TN_OP_ADD,
    TN_OP_SUB,
    TN_OP_MUL,
    TN_OP_DIV,
    TN_OP_MOD,
    TN_OP_NEG,
    TN_OP_SHL,
    TN_OP_SHR,
    TN_OP_BIT_AND,
    TN_OP_BIT_OR,
    TN_OP_BIT_XOR,
    TN_OP_EQ,
    TN_OP_NE,
    TN_OP_LT,
    TN_OP_LE,
    TN_OP_GT,
    TN_OP_GE,
    TN_OP_AND,
    TN_OP_OR,
    TN_OP_NOT,
    TN_OP_MIN,
    TN_OP_MAX,
    TN_OP_ABS,
    TN_OP_SELECT,
    TN_OP_POPCOUNT,
    TN_OP_LEADING_ZEROS,
    TN_OP_ISNAN,
    TN_OP_COPYSIGN,
    TN_OP_SQRT,
    TN_OP_FLOOR,
    TN_OP_CEIL,
    TN_OP_ROUND,
    TN_OP_TRUNC,
    TN_OP_RSQRT,
    TN_OP_CBRT,
    TN_OP_EXP,
    TN_OP_EXP2,
    TN_OP_EXPM1,
    TN_OP_LOG,
    TN_OP_LOG2,
    TN_OP_LOG10,
    TN_OP_LOG1P,
    TN_OP_SIN,
    TN_OP_COS,
    TN_OP_TAN,
    TN_OP_ASIN,
    TN_OP_ACOS,
    TN_OP_ATAN,
    TN_OP_SINH,
    TN_OP_COSH,
    TN_OP_TANH,
    TN_OP_ERF,
    TN_OP_ERFC,
    TN_OP_ATAN2,
    TN_OP_POW,
    TN_OP_CAST,
    TN_OP_SATURATE,
    TN_OP_BITCAST,

    /* Only in definitions. clamp(x, lo, hi) is stored as min(max(x, lo), hi). */
    TN_OP_HAS,

    /* In definitions, and as the body of a stage; see schedule/tracking.h. */
    TN_OP_ARGMAX,
    TN_OP_ARGMIN,

    /* Only in the term of a stage; see schedule/inner_sum.h. */
    TN_OP_SUM,

    /* Only in nodes, and never in definitions; see node.h. */
    TN_OP_INDEX,
    TN_OP_HOLDS,
    TN_OP_FITS,
    TN_OP_LOAD,
    TN_OP_MUL_ADD,
    TN_OP_LANES,
    TN_OP_FIRST,
    TN_OP_SHUFFLE,
    TN_OP_GATHER,
    TN_OP_SPREAD,
    TN_OP_PARTIAL_SUMS,
    TN_OP_INSTRUCTION,
    TN_OP_COUNT,
} tn_op;

/* What an operator takes. Its operands share one type, but for the test of a select. */
typedef enum tn_typing {
    TN_TAKES_ANY,
    TN_TAKES_NUMBERS,
    TN_TAKES_INTEGERS,
    TN_TAKES_FLOATS,
    TN_TAKES_TESTS,
} tn_typing;

typedef struct tn_operator {
    const char *name;
    int arity;
    tn_typing takes;
    int precedence; /* of a prefix or infix operator, higher binding tighter; 0 for a function */
    bool gives_test;
    bool commutes;
    bool is_approximate; /* within 4 ULP, where the others are exact or rounded once */
    int extra_cost;      /* the time that it takes beyond an addition's, in additions */
} tn_operator;

extern const tn_operator tn_operators[TN_OP_COUNT];

/* "sum", "prod", "max", ...; null for an operator that does not reduce. */
const char *tn_reduction_name(tn_op op);

/* What comes before the type in the name of a conversion, such as "sat_"; null for
 * other operators. */
const char *tn_conversion_prefix(tn_op op);

/* A constant. An integer or test is extended from its type to 64 bits; a float is one that its type
 * holds exactly. */
typedef union tn_constant {
    int64_t integer;
    double real;
} tn_constant;

/* Whether the reduction gives the place of an extreme, and not its value. */
static inline bool tn_op_gives_place(tn_op op) {
    return op == TN_OP_ARGMAX || op == TN_OP_ARGMIN;
}

#endif
