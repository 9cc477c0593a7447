/* What the plain C form of a drawn kernel may call. */
#include <math.h>
#include <stdint.h>

#define DEFINE(name, type)                                                                         \
    typedef type name;                                                                             \
    static inline type min_##name(type a, type b) {                                                \
        return a < b ? a : b;                                                                      \
    }                                                                                              \
    static inline type max_##name(type a, type b) {                                                \
        return a > b ? a : b;                                                                      \
    }                                                                                              \
    static inline type clamp_##name(type x, type low, type high) {                                 \
        return min_##name(max_##name(x, low), high);                                               \
    }

DEFINE(f32, float)
DEFINE(f64, double)
DEFINE(i8, int8_t)
DEFINE(u8, uint8_t)
DEFINE(i16, int16_t)
DEFINE(u16, uint16_t)
DEFINE(i32, int32_t)
DEFINE(i64, int64_t)

/* Both are for an index that is less than `n` outside. */
static inline i64 reflect(i64 i, i64 n) {
    return i < 0 ? -i : i >= n ? 2 * n - 2 - i : i;
}

static inline i64 wrap(i64 i, i64 n) {
    return i < 0 ? i + n : i >= n ? i - n : i;
}
