#include "ir/operator.h"

static const struct {
    const char *name;
    int size;
    int64_t least, greatest;
} types[] = {
    [TN_NO_TYPE] = {"unknown", 0, 0, 0},
    [TN_F16] = {"f16", 2, 0, 0},
    [TN_BF16] = {"bf16", 2, 0, 0},
    [TN_F32] = {"f32", 4, 0, 0},
    [TN_F64] = {"f64", 8, 0, 0},
    [TN_I8] = {"i8", 1, INT8_MIN, INT8_MAX},
    [TN_I16] = {"i16", 2, INT16_MIN, INT16_MAX},
    [TN_I32] = {"i32", 4, INT32_MIN, INT32_MAX},
    [TN_I64] = {"i64", 8, INT64_MIN, INT64_MAX},
    [TN_U8] = {"u8", 1, 0, UINT8_MAX},
    [TN_U16] = {"u16", 2, 0, UINT16_MAX},
    [TN_U32] = {"u32", 4, 0, UINT32_MAX},
    [TN_U64] = {"u64", 8, 0, -1},
    [TN_BOOL] = {"test", 1, 0, 1},
};

static tn_type known(tn_type type) {
    return (unsigned)type <= TN_BOOL ? type : TN_NO_TYPE;
}

const char *tn_type_name(tn_type type) {
    return types[known(type)].name;
}

int tn_type_size(tn_type type) {
    return types[known(type)].size;
}

int64_t tn_type_least(tn_type type) {
    return types[type].least;
}

int64_t tn_type_greatest(tn_type type) {
    return types[type].greatest;
}

/* Each row begins with the name, the arity, what the operator takes and any precedence. */
const tn_operator tn_operators[TN_OP_COUNT] = {
    [TN_OP_OR] = {"or", 2, TN_TAKES_TESTS, 1, .gives_test = true, .commutes = true},
    [TN_OP_AND] = {"and", 2, TN_TAKES_TESTS, 2, .gives_test = true, .commutes = true},
    [TN_OP_NOT] = {"not", 1, TN_TAKES_TESTS, 3, .gives_test = true},
    [TN_OP_EQ] = {"==", 2, TN_TAKES_NUMBERS, 4, .gives_test = true, .commutes = true},
    [TN_OP_NE] = {"!=", 2, TN_TAKES_NUMBERS, 4, .gives_test = true, .commutes = true},
    [TN_OP_LT] = {"<", 2, TN_TAKES_NUMBERS, 4, .gives_test = true},
    [TN_OP_LE] = {"<=", 2, TN_TAKES_NUMBERS, 4, .gives_test = true},
    [TN_OP_GT] = {">", 2, TN_TAKES_NUMBERS, 4, .gives_test = true},
    [TN_OP_GE] = {">=", 2, TN_TAKES_NUMBERS, 4, .gives_test = true},
    [TN_OP_BIT_OR] = {"|", 2, TN_TAKES_INTEGERS, 5, .commutes = true},
    [TN_OP_BIT_XOR] = {"^", 2, TN_TAKES_INTEGERS, 6, .commutes = true},
    [TN_OP_BIT_AND] = {"&", 2, TN_TAKES_INTEGERS, 7, .commutes = true},
    [TN_OP_SHL] = {"<<", 2, TN_TAKES_INTEGERS, .precedence = 8},
    [TN_OP_SHR] = {">>", 2, TN_TAKES_INTEGERS, .precedence = 8},
    [TN_OP_ADD] = {"+", 2, TN_TAKES_NUMBERS, 9, .commutes = true},
    [TN_OP_SUB] = {"-", 2, TN_TAKES_NUMBERS, .precedence = 9},
    [TN_OP_MUL] = {"*", 2, TN_TAKES_NUMBERS, 10, .commutes = true},
    [TN_OP_DIV] = {"/", 2, TN_TAKES_NUMBERS, 10, .extra_cost = 5},
    [TN_OP_MOD] = {"%", 2, TN_TAKES_NUMBERS, 10, .extra_cost = 5},
    [TN_OP_NEG] = {"-", 1, TN_TAKES_NUMBERS, .precedence = 11},

    [TN_OP_MIN] = {"min", 2, TN_TAKES_NUMBERS, .commutes = true},
    [TN_OP_MAX] = {"max", 2, TN_TAKES_NUMBERS, .commutes = true},
    [TN_OP_ABS] = {"abs", 1, .takes = TN_TAKES_NUMBERS},
    [TN_OP_SELECT] = {"select", 3, .takes = TN_TAKES_ANY},
    [TN_OP_POPCOUNT] = {"popcount", 1, .takes = TN_TAKES_INTEGERS},
    [TN_OP_LEADING_ZEROS] = {"leading_zeros", 1, .takes = TN_TAKES_INTEGERS},
    [TN_OP_ISNAN] = {"isnan", 1, TN_TAKES_FLOATS, .gives_test = true},
    [TN_OP_COPYSIGN] = {"copysign", 2, .takes = TN_TAKES_FLOATS},
    [TN_OP_SQRT] = {"sqrt", 1, TN_TAKES_FLOATS, .extra_cost = 5},
    [TN_OP_FLOOR] = {"floor", 1, .takes = TN_TAKES_FLOATS},
    [TN_OP_CEIL] = {"ceil", 1, .takes = TN_TAKES_FLOATS},
    [TN_OP_ROUND] = {"round", 1, .takes = TN_TAKES_FLOATS},
    [TN_OP_TRUNC] = {"trunc", 1, .takes = TN_TAKES_FLOATS},
    [TN_OP_RSQRT] = {"rsqrt", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 5},
    [TN_OP_CBRT] = {"cbrt", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_EXP] = {"exp", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_EXP2] = {"exp2", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_EXPM1] = {"expm1", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_LOG] = {"log", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_LOG2] = {"log2", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_LOG10] = {"log10", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_LOG1P] = {"log1p", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_SIN] = {"sin", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_COS] = {"cos", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_TAN] = {"tan", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_ASIN] = {"asin", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_ACOS] = {"acos", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_ATAN] = {"atan", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_SINH] = {"sinh", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_COSH] = {"cosh", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_TANH] = {"tanh", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_ERF] = {"erf", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_ERFC] = {"erfc", 1, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 23},
    [TN_OP_ATAN2] = {"atan2", 2, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 11},
    [TN_OP_POW] = {"pow", 2, TN_TAKES_FLOATS, .is_approximate = true, .extra_cost = 23},
    [TN_OP_CAST] = {"cast", .arity = 1},
    [TN_OP_SATURATE] = {"saturate", .arity = 1},
    [TN_OP_BITCAST] = {"bitcast", .arity = 1},
    [TN_OP_HAS] = {"has", .gives_test = true},
    [TN_OP_ARGMAX] = {"argmax", 1, .takes = TN_TAKES_NUMBERS, .extra_cost = 3},
    [TN_OP_ARGMIN] = {"argmin", 1, .takes = TN_TAKES_NUMBERS, .extra_cost = 3},

    [TN_OP_SUM] = {.name = "inner_sum"},

    [TN_OP_FITS] = {"fits", .gives_test = true},
    [TN_OP_MUL_ADD] = {"mul_add", 3, .takes = TN_TAKES_FLOATS},
    [TN_OP_LANES] = {.name = "lanes"},
    [TN_OP_FIRST] = {"first", .gives_test = true},
    [TN_OP_SHUFFLE] = {.name = "shuffle"},
    [TN_OP_SPREAD] = {.name = "spread"},
    [TN_OP_PARTIAL_SUMS] = {.name = "partial_sums"},
    [TN_OP_GATHER] = {.name = "gather"},
};

const char *tn_conversion_prefix(tn_op op) {
    return op == TN_OP_CAST       ? ""
           : op == TN_OP_SATURATE ? "sat_"
           : op == TN_OP_BITCAST  ? "as_"
                                  : NULL;
}

const char *tn_reduction_name(tn_op op) {
    switch (op) {
    case TN_OP_ADD: return "sum";
    case TN_OP_MUL: return "prod";
    case TN_OP_MIN:
    case TN_OP_MAX:
    case TN_OP_ARGMAX:
    case TN_OP_ARGMIN: return tn_operators[op].name;
    default: return NULL;
    }
}
