#include "tools/checker/tolerance_rules.h"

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

/* A multiple of 1/64 below 4096. Where the operands and the result are all such, a sum or a product
 * is exact, in any order and with or without fusing. */
static bool is_tame(double x) {
    return fabs(x) < 4096 && x * 64 == floor(x * 64);
}

static double greatest_float(tn_type type) {
    return type == TN_F64 ? DBL_MAX : FLT_MAX;
}

/* A NaN that arithmetic made, as from inf - inf, might not arise in another order. */
static bool is_surely_nan(tn_type type, tn_ball a) {
    return a.ceiling == 0 && !isinf(a.radius) && isnan(tn_word_to_real(type, a.value));
}

/* At least 1, so that the ceiling of a product also bounds the product of some of its factors. */
static double ceiling_of(tn_type type, tn_ball a) {
    return fmax(fmax(a.ceiling, 1), fabs(tn_word_to_real(type, a.value)) + a.radius);
}

/* What another order can do beyond rounding: overflow, or underflow in a partial product that the
 * other factors then magnify. */
static double reordering(tn_type type, tn_ball r) {
    if (r.ceiling > greatest_float(type) / 2)
        return INFINITY;
    return r.radius > 0 ? rounding(type, PLAIN_ROUNDINGS * r.ceiling, 0) : 0;
}

/* How far an integer can move down (-1) or up (1) within its type. */
static tn_word room(tn_type type, tn_word value, int side) {
    return side < 0 ? value - (tn_word)tn_type_least(type)
                    : (tn_word)tn_type_greatest(type) - value;
}

/* An integer that may move past an end of its type may come out anywhere. */
static double unless_it_wraps(tn_type type, tn_word value, double radius) {
    return radius > fmin((double)room(type, value, -1), (double)room(type, value, 1)) ? INFINITY
                                                                                      : radius;
}

/* The least or the greatest value that the ball allows. */
static tn_word end_of(tn_type type, tn_ball a, int side) {
    if (a.radius == 0)
        return a.value;
    if (!tn_type_is_float(type)) {
        tn_word most = room(type, a.value, side);
        tn_word step = a.radius < (double)most ? (tn_word)a.radius : most;
        return side < 0 ? a.value - step : a.value + step;
    }
    double middle = tn_word_to_real(type, a.value);
    /* Rounding to the type must not bring the end back inside. */
    double slack = tn_type_is_storage(type) ? 0 : rounding(type, 2, fabs(middle) + a.radius);
    return tn_word_from_real(type, isfinite(middle) ? middle + side * (a.radius + slack) : middle);
}

static bool spans_zero(tn_type type, tn_ball a) {
    return a.radius > 0 && fabs(tn_word_to_real(type, a.value)) <= a.radius;
}

/* For an operation that is monotonic in each operand. */
static double radius_at_corners(tn_op op, tn_type type, tn_ball a, tn_ball b, tn_word value) {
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

/* How far the operands' errors can move the result. */
static double inherited_radius(tn_op op, tn_type type, tn_ball a, tn_ball b, tn_word value) {
    if (a.radius == 0 && b.radius == 0)
        return 0;
    if (isinf(a.radius) || isinf(b.radius))
        return INFINITY;
    double x = fabs(tn_word_to_real(type, a.value)), y = fabs(tn_word_to_real(type, b.value));
    bool is_integer = tn_type_is_integer(type);
    bool is_linear = op == TN_OP_ADD || op == TN_OP_SUB || op == TN_OP_NEG || op == TN_OP_ABS;
    if ((is_linear || op == TN_OP_MUL) && isfinite(x) && isfinite(y)) {
        double radius =
            is_linear ? a.radius + b.radius : x * b.radius + y * a.radius + a.radius * b.radius;
        return is_integer ? unless_it_wraps(type, value, radius) : radius;
    }
    switch (op) {
    case TN_OP_SIN:
    case TN_OP_COS: return a.radius;
    case TN_OP_TAN: /* it rises, but for a fall at each pole */
        return a.radius > 1 || tan(tn_word_to_real(type, end_of(type, a, -1))) >
                                   tan(tn_word_to_real(type, end_of(type, a, 1)))
                   ? INFINITY
                   : radius_at_corners(op, type, a, b, value);
    case TN_OP_ATAN2: /* it jumps from pi to -pi across the negative axis */
        return (spans_zero(type, a) || x == 0) && tn_word_to_real(type, b.value) <= b.radius
                   ? INFINITY
                   : radius_at_corners(op, type, a, b, value);
    case TN_OP_COPYSIGN: return spans_zero(type, b) ? 2 * x + a.radius : a.radius;
    case TN_OP_EQ:
    case TN_OP_NE: return tn_distance(type, a.value, b.value) <= a.radius + b.radius;
    case TN_OP_NOT: return 1;
    case TN_OP_MOD: {
        double moved = a.radius + (x / y + 1) * b.radius, left = fabs(tn_word_to_real(type, value));
        return left > moved && left + moved < y ? moved : INFINITY;
    }
    case TN_OP_DIV:
        return spans_zero(type, b) ? INFINITY : radius_at_corners(op, type, a, b, value);
    case TN_OP_POW: /* of a negative base, it jumps about with the exponent */
        return spans_zero(type, a) || (b.radius > 0 && tn_word_to_real(type, a.value) < 0)
                   ? INFINITY
                   : radius_at_corners(op, type, a, b, value);
    case TN_OP_SHR: return b.radius > 0 ? INFINITY : radius_at_corners(op, type, a, b, value);
    case TN_OP_POPCOUNT:
    case TN_OP_LEADING_ZEROS:
    case TN_OP_SHL:
    case TN_OP_BIT_AND:
    case TN_OP_BIT_OR:
    case TN_OP_BIT_XOR: return INFINITY;
    default: return radius_at_corners(op, type, a, b, value);
    }
}

/* What the operation's own rounding adds, where the operands' errors have `moved` the result. */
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
    default:
        return tn_operators[op].is_approximate
                   ? rounding(type, MATH_ROUNDINGS, fabs(result) + moved)
                   : 0;
    }
}

/* min, max and reordering leave the sign of a zero open. */
static bool is_either_zero(tn_type type, tn_ball a) {
    return a.ceiling > 0 && tn_word_to_real(type, a.value) == 0;
}

/* Arithmetic may give any NaN. */
static bool has_open_bits(tn_type type, tn_ball a) {
    return is_either_zero(type, a) || isnan(tn_word_to_real(type, a.value));
}

/* Whether an operand whose sign is open decides the result, as in 1 / min(0.0, -0.0). */
static bool depends_on_open_sign(tn_op op, tn_type type, tn_ball a, tn_ball b) {
    switch (op) {
    case TN_OP_DIV: return is_either_zero(type, b);
    case TN_OP_POW:
    case TN_OP_RSQRT: return is_either_zero(type, a);
    case TN_OP_ATAN2: return is_either_zero(type, a) || is_either_zero(type, b);
    case TN_OP_COPYSIGN: return has_open_bits(type, b);
    default: return false;
    }
}

static double result_ceiling(tn_op op, tn_type type, tn_ball a, tn_ball b, double result) {
    switch (op) {
    case TN_OP_ADD:
    case TN_OP_SUB: return ceiling_of(type, a) + ceiling_of(type, b);
    case TN_OP_MUL: return ceiling_of(type, a) * ceiling_of(type, b);
    case TN_OP_DIV: return ceiling_of(type, a) * fmax(1, 1 / fabs(tn_word_to_real(type, b.value)));
    case TN_OP_NEG: return a.ceiling;
    default: /* 1 for a zero of either sign */
        return result == 0 && (op == TN_OP_MIN || op == TN_OP_MAX || a.ceiling > 0);
    }
}

/* Whether a factor could move into this operation's operands, or out of both. */
static bool may_move_factor(tn_op op, tn_ball a, tn_ball b) {
    if (op == TN_OP_ADD || op == TN_OP_SUB)
        return a.ceiling > 0 && b.ceiling > 0;
    return (op == TN_OP_MUL && b.ceiling > 0) ||
           ((op == TN_OP_MUL || op == TN_OP_DIV) && a.ceiling > 0);
}

tn_ball tn_ball_apply(tn_op op, tn_type type, tn_ball a, tn_ball b) {
    tn_ball r = {.value = tn_word_apply(op, type, a.value, b.value)};
    r.radius = inherited_radius(op, type, a, b, r.value);
    if (!tn_type_is_float(type) || tn_operators[op].gives_test)
        return r;
    double x = tn_word_to_real(type, a.value), y = tn_word_to_real(type, b.value);
    double result = tn_word_to_real(type, r.value);
    if (isnan(result) && op != TN_OP_POW && (is_surely_nan(type, a) || is_surely_nan(type, b)))
        return (tn_ball){.value = r.value};
    if (isfinite(result))
        r.radius += own_radius(op, type, x, y, result, r.radius);
    r.ceiling = result_ceiling(op, type, a, b, result);
    if (may_move_factor(op, a, b))
        r.radius += reordering(type, r);

    /* A product that overflows would not if it were fused. */
    bool may_overflow = isfinite(result)
                            ? r.radius > 0 && fabs(result) + r.radius >= greatest_float(type)
                            : isfinite(x) && isfinite(y) && (r.radius > 0 || op == TN_OP_MUL);
    if (may_overflow || depends_on_open_sign(op, type, a, b))
        r.radius = INFINITY;
    return r;
}

tn_ball tn_ball_cast(tn_op op, tn_type to, tn_type from, tn_ball a) {
    tn_ball r = {tn_word_convert(op, to, from, a.value), .radius = isinf(a.radius) ? INFINITY : 0};
    if (op == TN_OP_BITCAST) {
        bool is_open = a.radius > 0 || (tn_type_is_float(from) && has_open_bits(from, a));
        return (tn_ball){r.value, .radius = is_open ? INFINITY : 0};
    }
    if (tn_type_is_float(to) && a.ceiling > 0)
        r.ceiling = tn_word_to_real(to, r.value) == 0;
    if (from == TN_BOOL)
        r.radius = a.radius > 0;
    for (int side = -1; from != TN_BOOL && a.radius > 0 && side <= 1; side += 2) {
        tn_word end = end_of(from, a, side), converted = tn_word_convert(op, to, from, end);
        bool wraps = op == TN_OP_CAST && tn_type_is_integer(from) && tn_type_is_integer(to) &&
                     converted - r.value != end - a.value;
        r.radius = wraps ? INFINITY : fmax(r.radius, tn_distance(to, converted, r.value));
    }
    return r;
}

void tn_ball_add(tn_ball_sum *sum, tn_type type, tn_ball term) {
    double x = tn_word_to_real(type, term.value);
    sum->total.value = tn_word_apply(TN_OP_ADD, type, sum->total.value, term.value);
    sum->total.radius += term.radius;
    sum->total.ceiling += tn_type_is_float(type) ? ceiling_of(type, term) : 0;
    sum->magnitudes += isfinite(x) ? fabs(x) + term.radius : 0;
    sum->may_round |= term.radius > 0 || !is_tame(x) || !is_tame(sum->magnitudes);
    sum->has_nan |= is_surely_nan(type, term);
    sum->count++;
}

tn_ball tn_ball_total(const tn_ball_sum *sum, tn_type type) {
    tn_ball total = sum->total;
    if (sum->has_nan)
        return (tn_ball){.value = total.value};
    if (!tn_type_is_float(type))
        return (tn_ball){total.value, .radius = unless_it_wraps(type, total.value, total.radius)};
    if (sum->may_round)
        total.radius += rounding(type, PLAIN_ROUNDINGS * sum->count, sum->magnitudes);
    total.radius += reordering(type, total);
    return total;
}
