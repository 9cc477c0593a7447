/* Random expressions. Each float stays whole, and small enough for its sums and products to be
 * exact; integers may wrap. */
#include "tests/support/random/draft.h"

#include <math.h>

enum { LARGEST_FACTOR = 2048, LARGEST_F16 = 60000 };

static double whole_range(tn_type type) {
    return tn_type_is_float(type) ? INFINITY : ldexp(1, 8 * tn_type_size(type));
}

value value_bounded(value v) {
    if (tn_type_is_integer(v.type) && v.bound > (double)(uint64_t)tn_type_greatest(v.type))
        v.bound = whole_range(v.type);
    return v;
}

value value_cast(draft *d, value v, tn_type type) {
    if (v.type == type)
        return v;
    d->computes = true;
    bool saturates = tn_type_is_integer(type) && dice_chance(d->dice, 20);
    bool may_wrap =
        tn_type_is_signed(v.type) && tn_type_is_integer(type) && !tn_type_is_signed(type);
    if ((may_wrap && !saturates) || (type == TN_F16 && v.bound > LARGEST_F16))
        v.bound = whole_range(type);
    else if (tn_type_is_storage(type))
        v.bound *= 1.01;
    return value_bounded((value){
        TEXT(d, "%s%s(%s)", saturates ? "sat_" : "", tn_type_name(type), v.text), type, v.bound});
}

value value_tamed(draft *d, value v, double limit) {
    if (!tn_type_is_float(v.type) || v.bound <= limit)
        return v;
    int bound = (int)fmin(limit, 100);
    return (value){TEXT(d, "clamp(%s, -%d, %d)", v.text, bound, bound), v.type, bound};
}

value value_binary(draft *d, value a, char op, value b) {
    double limit = op == '*' ? LARGEST_FACTOR : LARGEST_FACTOR * LARGEST_FACTOR;
    a = value_tamed(d, a, limit);
    b = value_tamed(d, b, limit);
    double bound = op == '*' ? a.bound * b.bound : a.bound + b.bound;
    if (op == '-' && tn_type_is_integer(a.type) && !tn_type_is_signed(a.type))
        bound = INFINITY;
    d->computes = true;
    return value_bounded((value){TEXT(d, "(%s %c %s)", a.text, op, b.text), a.type, bound});
}

value value_leaf(draft *d, tn_type type) {
    int choice = dice_between(d->dice, 0, 99);
    if (choice < 12 && d->scope.count) {
        axis a = DICE_ITEM(d->dice, d->scope);
        return value_cast(d, (value){a.name, TN_I64, a.is_wild ? INT32_MAX : a.extent.value}, type);
    }
    if (choice < 20)
        return draft_scalar(d, type);
    if (program_chance(d, 6))
        return read_table(d, type);
    if (choice < 45 && d->stages.count)
        return value_cast(d, read_somehow(d, DICE_ITEM(d->dice, d->stages), 15), type);
    if (choice < 55 && d->inputs.count)
        return value_cast(d, read_somehow(d, DICE_ITEM(d->dice, d->inputs), 25), type);
    return value_cast(d, read_new_input(d, dice_chance(d->dice, 75) ? type : draft_type(d)), type);
}

/* May be a bare literal, so it needs a neighbour. */
static value partner(draft *d, tn_type type, int depth) {
    if (dice_chance(d->dice, 30)) {
        int n = dice_between(d->dice, tn_type_is_signed(type) ? -4 : 0, 8);
        return (value){TEXT(d, "%d", n), type, 8};
    }
    return value_cast(d, value_around(d, value_leaf(d, type), depth - 1), type);
}

static const char *random_test(draft *d, tn_type type, int depth) {
    const char *compare = DICE_WORD(d->dice, "<", "<", "<=", ">", ">=", "==", "!=");
    if (dice_chance(d->dice, 20))
        return TEXT(d, "(%s%s %s %s)", DICE_WORD(d->dice, "", "not "), random_test(d, type, 0),
                    DICE_WORD(d->dice, "and", "or"), random_test(d, type, 0));
    if (dice_chance(d->dice, 50) || !d->scope.count)
        return TEXT(d, "(%s %s %s)", value_leaf(d, type).text, compare,
                    partner(d, type, depth).text);
    axis a = DICE_ITEM(d->dice, d->scope), b = DICE_ITEM(d->dice, d->scope);
    const char *right = DICE_WORD(d->dice, "1", "5", b.name, TEXT(d, "%s + 2", b.name),
                                  TEXT(d, "%s - 2", a.extent.text));
    return TEXT(d, "(%s%s %s %s)", a.name, DICE_WORD(d->dice, "", "", "", " % 3", " * 2"), compare,
                right);
}

/* Of a small whole number, none of these is so near a half that its error could change the
 * rounding. */
static value math_function(draft *d, value v) {
    const char *x = TEXT(d, "clamp(%s, -3, 3)", v.text), *name = NULL;
    switch (dice_between(d->dice, 0, 7)) {
    case 0:
        name = DICE_WORD(d->dice, "log", "log2", "log10", "log1p", "rsqrt");
        x = TEXT(d, "clamp(%s, 1, 3)", v.text);
        break;
    case 1:
        name = DICE_WORD(d->dice, "asin", "acos", "exp2");
        x = TEXT(d, "clamp(%s, 0, 1)", v.text);
        break;
    case 2:
        name = DICE_WORD(d->dice, "pow", "atan2");
        x = dice_chance(d->dice, 50)
                ? TEXT(d, "%s, %d", x, dice_between(d->dice, 1, 3))
                : TEXT(d, "%s, clamp(%s, 1, 3)", x, value_leaf(d, v.type).text);
        break;
    default:
        name = DICE_WORD(d->dice, "exp", "expm1", "cbrt", "sin", "cos", "tan", "atan", "sinh",
                         "cosh", "tanh", "erf", "erfc");
        break;
    }
    return (value){TEXT(d, "round(%s(%s))", name, x), v.type, 27};
}

/* None of these shows the sign of a zero, or the bits of a NaN. */
static value on_bits(draft *d, value v) {
    tn_type bits = v.type == TN_F32 ? TN_U32 : TN_I64;
    const char *type = tn_type_name(v.type), *word = tn_type_name(bits);
    switch (dice_between(d->dice, 0, 3)) {
    case 0: return (value){TEXT(d, "as_%s(abs(%s))", word, v.text), bits, whole_range(bits)};
    case 1: return (value){TEXT(d, "%s(isnan(sqrt(%s)))", type, v.text), v.type, 1};
    case 2: v.text = TEXT(d, "as_%s(as_%s(%s) ^ as_%s(-0.0))", type, word, v.text, word); return v;
    default:
        v.text = TEXT(d, "copysign(%s, %s - 0.5)", v.text, value_leaf(d, v.type).text);
        return v;
    }
}

static value float_operation(draft *d, value v) {
    v = value_tamed(d, v, LARGEST_FACTOR);
    const char *rounding = DICE_WORD(d->dice, "floor", "ceil", "round", "trunc");
    switch (dice_between(d->dice, 0, 6)) {
    case 0: v.text = TEXT(d, "%s(sqrt(abs(%s)))", rounding, v.text); return v;
    case 1: return (value){TEXT(d, "(%s %% %d)", v.text, DICE_INT(d->dice, 3, -4)), v.type, 4};
    case 2:
    case 3: return math_function(d, v);
    case 4: return on_bits(d, v);
    default: {
        value divisor = value_tamed(d, value_leaf(d, v.type), LARGEST_FACTOR);
        v.text = TEXT(d, "%s(%s / (abs(%s) + 1))", rounding, v.text, divisor.text);
        return v;
    }
    }
}

static value integer_operation(draft *d, value v, int depth) {
    if (dice_chance(d->dice, 15))
        return (value){TEXT(d, "%s(%s)", DICE_WORD(d->dice, "popcount", "leading_zeros"), v.text),
                       v.type, 64};
    const char *op = DICE_WORD(d->dice, "/", "/", "%", "%", "<<", ">>", "&", "|", "^");
    return (value){TEXT(d, "(%s %s %s)", v.text, op, partner(d, v.type, depth).text), v.type,
                   whole_range(v.type)};
}

static value operation(draft *d, value v, int depth) {
    int choice = dice_between(d->dice, 0, 99);
    if (choice < 8)
        return value_cast(d, v, draft_type(d));
    if (choice < 22)
        return tn_type_is_float(v.type) ? float_operation(d, v) : integer_operation(d, v, depth);
    if (choice < 28) {
        v.text = TEXT(d, "%s%s)", DICE_WORD(d->dice, "abs(", "(-"), v.text);
        v.bound = tn_type_is_float(v.type) ? v.bound : whole_range(v.type);
        return v;
    }
    value other = partner(d, v.type, depth);
    if (choice < 31)
        other =
            (value){TEXT(d, "%s%s", tn_type_name(v.type), random_test(d, v.type, 0)), v.type, 1};
    bool is_swapped = dice_chance(d->dice, 40);
    value a = is_swapped ? other : v, b = is_swapped ? v : other;
    if (program_chance(d, 8))
        return call_term_function(d, v, other);
    if (choice < 78)
        return value_binary(d, a, (char)DICE_INT(d->dice, '+', '+', '-', '*', '*'), b);
    const char *start = choice < 88 ? DICE_WORD(d->dice, "min(", "max(")
                                    : TEXT(d, "select(%s, ", random_test(d, v.type, depth));
    return (value){TEXT(d, "%s%s, %s)", start, a.text, b.text), v.type, fmax(a.bound, b.bound)};
}

static value computable(draft *d, value v) {
    return tn_type_is_storage(v.type) ? value_cast(d, v, TN_F32) : v;
}

value value_around(draft *d, value core, int depth) {
    core = computable(d, core);
    for (int count = depth > 0 ? dice_between(d->dice, 0, depth) : 0; count; count--) {
        d->computes = true;
        core = computable(d, operation(d, core, depth));
    }
    return core;
}
