#include "frontend/builder/literal.h"

#include <errno.h>
#include <fenv.h>
#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Exponents are as frexp gives them. */
static const struct {
    int digits, least_exponent, greatest_exponent;
} formats[] = {
    [TN_F16] = {11, -13, 16},
    [TN_BF16] = {8, FLT_MIN_EXP, FLT_MAX_EXP},
    [TN_F32] = {FLT_MANT_DIG, FLT_MIN_EXP, FLT_MAX_EXP},
    [TN_F64] = {DBL_MANT_DIG, DBL_MIN_EXP, DBL_MAX_EXP},
};

static locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t previous) {
    locale_t ours = uselocale(previous);
    if (ours != previous)
        freelocale(ours);
}

static double read_rounded(const char *text, int direction, char **end) {
    int previous = fegetround();
    fesetround(direction);
    double value = strtod(text, end);
    fesetround(previous);
    return value;
}

/* False if the number ends before the text does. */
static bool read_magnitude(const char *text, tn_literal *literal) {
    locale_t previous = enter_c_locale();
    char *end;
    double below = read_rounded(text, FE_DOWNWARD, NULL);
    double above = read_rounded(text, FE_UPWARD, NULL);
    literal->nearest = read_rounded(text, FE_TONEAREST, &end);
    leave_c_locale(previous);
    uint64_t bits;
    memcpy(&bits, &below, sizeof bits);
    literal->odd = bits & 1 ? below : above;
    return !*end;
}

tn_literal tn_literal_integer(uint64_t magnitude, bool is_negative) {
    tn_literal literal = {magnitude, (double)magnitude, (double)magnitude,
                          .is_negative = is_negative};
    if (magnitude >> DBL_MANT_DIG) {
        char text[24];
        snprintf(text, sizeof text, "%" PRIu64, magnitude);
        read_magnitude(text, &literal);
    }
    return literal;
}

tn_literal tn_literal_signed(int64_t value) {
    return tn_literal_integer(value < 0 ? -(uint64_t)value : (uint64_t)value, value < 0);
}

tn_literal tn_literal_real(double value) {
    double magnitude = isnan(value) ? (double)NAN : fabs(value);
    return (tn_literal){0, magnitude, magnitude, .is_negative = signbit(value), .is_real = true};
}

/* Leaves out the other forms that strtod reads: a sign, "infinity" and hexadecimal floats. */
static bool may_be_real(const char *text) {
    return !strcmp(text, "inf") || !strcmp(text, "nan") ||
           (strspn(text, "0123456789.") && !text[strspn(text, "0123456789.eE+-")]);
}

/* 10 or 16 for an integer, else 0. */
static int integer_base(const char *text) {
    if (text[0] == '0' && (text[1] == 'x' || text[1] == 'X') && text[2])
        return text[2 + strspn(text + 2, "0123456789abcdefABCDEF")] ? 0 : 16;
    return *text && !text[strspn(text, "0123456789")] ? 10 : 0;
}

bool tn_literal_parse(const char *text, tn_literal *literal) {
    *literal = (tn_literal){.is_negative = *text == '-'};
    text += literal->is_negative;
    int base = integer_base(text);
    literal->is_real = !base;
    if (!base)
        return may_be_real(text) && read_magnitude(text, literal);
    errno = 0;
    literal->magnitude = strtoull(text, NULL, base);
    literal->is_huge = errno == ERANGE;
    if (literal->is_huge)
        return read_magnitude(text, literal);
    *literal = tn_literal_integer(literal->magnitude, literal->is_negative);
    return true;
}

static double round_to(tn_type type, double magnitude) {
    if (!isfinite(magnitude))
        return magnitude;
    int exponent;
    frexp(magnitude, &exponent);
    exponent = exponent < formats[type].least_exponent ? formats[type].least_exponent : exponent;
    int scale = formats[type].digits - exponent;
    double rounded = ldexp(roundeven(ldexp(magnitude, scale)), -scale);
    return rounded < ldexp(1, formats[type].greatest_exponent) ? rounded : (double)INFINITY;
}

bool tn_literal_convert(const tn_literal *literal, tn_type type, tn_constant *constant) {
    if (tn_type_is_float(type)) {
        double magnitude = type == TN_F64 ? literal->nearest : round_to(type, literal->odd);
        constant->real = copysign(magnitude, literal->is_negative ? -1 : 1);
        return isinf(magnitude) == isinf(literal->odd);
    }
    uint64_t most =
        literal->is_negative ? -(uint64_t)tn_type_least(type) : (uint64_t)tn_type_greatest(type);
    constant->integer = (int64_t)(literal->is_negative ? -literal->magnitude : literal->magnitude);
    return !literal->is_real && !literal->is_huge && literal->magnitude <= most;
}

static bool reads_as(const char *text, tn_type type, double value) {
    tn_literal literal;
    tn_constant constant;
    return tn_literal_parse(text, &literal) && tn_literal_convert(&literal, type, &constant) &&
           constant.real == value;
}

static void print_real(tn_context *c, tn_text *text, tn_type type, double value) {
    char digits[32];
    locale_t previous = enter_c_locale();
    /* %g drops trailing zeros, so the search starts at as many digits as the type always keeps. */
    for (int precision = (formats[type].digits - 1) * 3 / 10; precision <= DBL_DECIMAL_DIG;
         precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (isnan(value) || reads_as(digits, type, value))
            break;
    }
    if (fabs(value) < 1e9 && value == floor(value))
        snprintf(digits, sizeof digits, "%.1f", value);
    leave_c_locale(previous);
    tn_append(c, text, "%s", digits);
}

void tn_constant_print(tn_context *c, tn_text *text, tn_type type, tn_constant constant) {
    if (tn_type_is_float(type))
        print_real(c, text, type, constant.real);
    else if (type == TN_U64)
        tn_append(c, text, "%" PRIu64, (uint64_t)constant.integer);
    else
        tn_append(c, text, "%" PRId64, constant.integer);
}

const char *tn_literal_text(tn_context *c, const tn_literal *literal) {
    if (isinf(literal->nearest) != isinf(literal->odd) || literal->is_huge)
        return "this number";
    tn_text text = {0};
    tn_append(c, &text, "%s", literal->is_negative ? "-" : "");
    if (literal->is_real)
        print_real(c, &text, TN_F64, literal->nearest);
    else
        tn_append(c, &text, "%" PRIu64, literal->magnitude);
    return text.items;
}
