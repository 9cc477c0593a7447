/* Arithmetic on i64 that C lacks. */
#ifndef TN_IR_INTEGER_H
#define TN_IR_INTEGER_H

#include <stdint.h>

static inline int64_t tn_smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}
static inline int64_t tn_larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* The divisor is positive in the next four. */
static inline int64_t tn_floor_div(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}
static inline int64_t tn_floor_mod(int64_t a, int64_t b) {
    return a % b + (a % b < 0 ? b : 0);
}
static inline int64_t tn_ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b > 0);
}
static inline int64_t tn_round_up(int64_t a, int64_t b) {
    return tn_ceil_div(a, b) * b;
}

/* `a` must not be negative, but `b` may be. The result never is. */
static inline int64_t tn_gcd(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = b == -1 ? 0 : a % b;
        a = b;
        b = rest;
    }
    return a == INT64_MIN ? 1 : a < 0 ? -a : a;
}

/* a * b, or the nearest that i64 holds. */
static inline int64_t tn_saturating_mul(int64_t a, int64_t b) {
    int64_t product;
    if (__builtin_mul_overflow(a, b, &product))
        return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
    return product;
}

/* The least power of two that is `count` or more. */
static inline int tn_power_of_two(int64_t count) {
    int power = 1;
    while (power < count)
        power *= 2;
    return power;
}

#endif
