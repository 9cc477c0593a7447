/* How each operation passes on the errors of its operands, and what it adds to them. */
#include "frontend/command/tolerance.h"

#include <float.h>
#include <math.h>

/* In half ULPs: both sides round; and a math function is within 4 ULP of the rounded result. */
enum { PLAIN_ROUNDINGS = 2, MATH_ROUNDINGS = 10 };

static double unit_roundoff(tn_type type) {
    return type == TN_F64 ? DBL_EPSILON / 2 : FLT_EPSILON / 2;
}

/* Covers underflow, and the flushing of subnormals in a relaxed kernel. */
static double rounding(tn_type type, double roundings, double magnitude) {
    if (!tn_type_is_float(type))
        return 0;
    return roundings * (unit_roundoff(type) * magnitude + (type == TN_F64 ? DBL_MIN : FLT_MIN));
}

/* Sums and products of such numbers round in no order, and with or without fusing. */
static bool is_tame(double x) {
    return fabs(x) < 4096 && x * 64 == floor(x * 64);
}

static double gap(double a, double b) {
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

double tn_distance(tn_type type, tn_word a, tn_word b) {
    if (tn_type_is_float(type))
        return gap(tn_word_to_real(type, a), tn_word_to_real(type, b));
    return (double)(tn_word_apply(TN_OP_LT, type, a, b) ? b - a : a - b);
}

/* The least or the greatest value that the estimate allows. */
static tn_word end_of(tn_type type, tn_estimate a, int side) {
    if (a.radius == 0)
        return a.value;
    double middle = tn_word_to_real(type, a.value);
    /* Rounding to the type must not bring the end back inside. */
    double slack = tn_type_is_storage(type) ? 0 : rounding(type, 2, fabs(middle) + a.radius);
    return tn_word_from_real(type, isfinite(middle) ? middle + side * (a.radius + slack) : middle);
}

static bool spans_zero(tn_type type, tn_estimate a) {
    return a.radius > 0 && fabs(tn_word_to_real(type, a.value)) <= a.radius;
}

/* For an operation that is monotonic in each operand. */
static double radius_at_corners(tn_op op, tn_type type, tn_estimate a, tn_estimate b,
                                tn_word value) {
    tn_type result = tn_operators[op].gives_test ? TN_BOOL : type;
    double radius = 0;
    for (int i = -1; i <= (a.radius > 0 ? 1 : -1); i += 2)
        for (int j = -1; j <= (b.radius > 0 ? 1 : -1); j += 2) {
            tn_word corner = tn_word_apply(op, type, end_of(type, a, i), end_of(type, b, j));
            radius = fmax(radius,
                          result == TN_BOOL ? corner != value : tn_distance(type, corner, value));
        }
    return radius;
}

static double inherited_radius(tn_op op, tn_type type, tn_estimate a, tn_estimate b,
                               tn_word value) {
    if (a.radius == 0 && b.radius == 0)
        return 0;
    if (isinf(a.radius) || isinf(b.radius))
        return INFINITY;
    double x = fabs(tn_word_to_real(type, a.value)), y = fabs(tn_word_to_real(type, b.value));
    bool is_finite_float = tn_type_is_float(type) && isfinite(x + y);
    if (is_finite_float && (op == TN_OP_ADD || op == TN_OP_SUB))
        return a.radius + b.radius;
    if (is_finite_float && op == TN_OP_MUL)
        return x * b.radius + y * a.radius + a.radius * b.radius;
    switch (op) {
    case TN_OP_NEG:
    case TN_OP_ABS:
    case TN_OP_SIN:
    case TN_OP_COS: return a.radius;
    case TN_OP_EQ:
    case TN_OP_NE: return tn_distance(type, a.value, b.value) <= a.radius + b.radius;
    case TN_OP_NOT: return 1;
    case TN_OP_MOD: {
        double moved = a.radius + (x / y + 1) * b.radius, left = fabs(tn_word_to_real(type, value));
        return left > moved && left + moved < y ? moved : INFINITY;
    }
    case TN_OP_DIV:
    case TN_OP_POW:
        return spans_zero(type, op == TN_OP_DIV ? b : a) ? INFINITY
                                                         : radius_at_corners(op, type, a, b, value);
    case TN_OP_BIT_AND:
    case TN_OP_BIT_OR:
    case TN_OP_BIT_XOR: return INFINITY;
    default: return radius_at_corners(op, type, a, b, value);
    }
}

static double own_radius(tn_op op, tn_type type, double x, double y, double result, double moved) {
    switch (op) {
    case TN_OP_ADD:
    case TN_OP_SUB:
    case TN_OP_MUL:
        if (moved == 0 && is_tame(x) && is_tame(y) && is_tame(result))
            return 0;
        /* A factor that moves into a sum rounds each term, however they cancel. */
        return rounding(type, 2 * PLAIN_ROUNDINGS,
                        (op == TN_OP_MUL ? fabs(result) : fabs(x) + fabs(y)) + moved);
    case TN_OP_DIV:
    case TN_OP_MOD:
    case TN_OP_SQRT: return rounding(type, PLAIN_ROUNDINGS, fabs(result) + moved);
    case TN_OP_RSQRT:
    case TN_OP_EXP:
    case TN_OP_LOG:
    case TN_OP_TANH:
    case TN_OP_ERF:
    case TN_OP_SIN:
    case TN_OP_COS:
    case TN_OP_POW: return rounding(type, MATH_ROUNDINGS, fabs(result) + moved);
    default: return 0;
    }
}

tn_estimate tn_estimate_apply(tn_op op, tn_type type, tn_estimate a, tn_estimate b) {
    tn_estimate r = {.value = tn_word_apply(op, type, a.value, b.value)};
    r.radius = inherited_radius(op, type, a, b, r.value);
    if (!tn_type_is_float(type) || tn_operators[op].gives_test)
        return r;
    double result = tn_word_to_real(type, r.value);
    if (isfinite(result))
        r.radius += own_radius(op, type, tn_word_to_real(type, a.value),
                               tn_word_to_real(type, b.value), result, r.radius);
    return r;
}

tn_estimate tn_estimate_cast(tn_op op, tn_type to, tn_type from, tn_estimate a) {
    tn_word (*convert)(tn_type, tn_type, tn_word) =
        op == TN_OP_CAST ? tn_word_cast : tn_word_saturate;
    tn_estimate r = {convert(to, from, a.value), isinf(a.radius) ? INFINITY : 0};
    if (from == TN_BOOL)
        r.radius = a.radius > 0;
    for (int side = -1; from != TN_BOOL && a.radius > 0 && side <= 1; side += 2) {
        tn_word end = end_of(from, a, side), converted = convert(to, from, end);
        bool wraps = op == TN_OP_CAST && tn_type_is_integer(from) && tn_type_is_integer(to) &&
                     converted - r.value != end - a.value;
        r.radius = wraps ? INFINITY : fmax(r.radius, tn_distance(to, converted, r.value));
    }
    return r;
}

void tn_estimate_add(tn_sum_estimate *sum, tn_type type, tn_estimate term) {
    double x = tn_word_to_real(type, term.value);
    sum->total.value = tn_word_apply(TN_OP_ADD, type, sum->total.value, term.value);
    sum->total.radius += term.radius;
    sum->magnitudes += isfinite(x) ? fabs(x) + term.radius : 0;
    sum->may_round |= term.radius > 0 || !is_tame(x) || !is_tame(sum->magnitudes);
    sum->count++;
}

tn_estimate tn_estimate_total(const tn_sum_estimate *sum, tn_type type) {
    tn_estimate total = sum->total;
    if (sum->may_round)
        total.radius += rounding(type, PLAIN_ROUNDINGS * sum->count, sum->magnitudes);
    return total;
}
