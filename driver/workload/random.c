#include "driver/workload/random.h"

#include "ir/context.h"

#include <math.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t random_bits(tn_random *random) {
    random->draws++;
    return XXH3_64bits(random, sizeof *random);
}

int64_t tn_random_below(tn_random *random, int64_t bound) {
    return (int64_t)(random_bits(random) % (uint64_t)bound);
}

const char *tn_input_kind_text(tn_input_kind kind) {
    static const char *const texts[TN_INPUT_KIND_COUNT] = {
        [TN_INPUTS_COARSE] = "eighths from -1 to 1, and small integers",
        [TN_INPUTS_POSITIVE] = "floats from 1/2 to 3/2, and integers from 0 to 63",
        [TN_INPUTS_FINE] = "floats from -1 to 1, and any integers",
        [TN_INPUTS_WIDE] = "numbers of very different magnitudes",
        [TN_INPUTS_EXTREME] = "numbers at the limits of the types",
        [TN_INPUTS_SPECIAL] = "NaNs, infinities and zeros among ordinary numbers",
        [TN_INPUTS_UNIFORM] = "one extreme value throughout each tensor",
        [TN_INPUTS_LONE] = "one NaN among floats from -1 to 1, and any integers",
    };
    return texts[kind];
}

double tn_random_unit(tn_random *random) {
    return (double)(random_bits(random) >> 11) * 0x1p-53;
}

static double random_sign(tn_random *random) {
    return tn_random_below(random, 2) ? 1 : -1;
}

/* A power of two at which some integer type ends, or 0. */
static tn_word random_boundary(tn_random *random) {
    static const int powers[] = {7, 8, 15, 16, 31, 32, 63};
    int64_t choice = tn_random_below(random, TN_COUNT(powers) + 1);
    return choice < TN_COUNT(powers) ? (tn_word)1 << powers[choice] : 0;
}

static tn_word random_integer(tn_type type, tn_input_kind kind, tn_random *random) {
    tn_word bits = random_bits(random), sign = bits >> 8 & 1 ? 1 : ~(tn_word)0;
    switch (kind) {
    case TN_INPUTS_COARSE: return bits % 16 - (tn_type_is_signed(type) ? 4 : 0);
    case TN_INPUTS_POSITIVE: return bits % 64;
    case TN_INPUTS_FINE:
    case TN_INPUTS_LONE: return bits;
    case TN_INPUTS_WIDE:
        bits = random_bits(random);
        bits >>= 63 - tn_random_below(random, 8 * (int64_t)tn_type_size(type));
        return tn_type_is_signed(type) ? sign * bits : bits;
    case TN_INPUTS_EXTREME: return sign * random_boundary(random) + bits % 3 - 1;
    default: return (tn_word)(bits % 2 ? tn_type_greatest(type) : tn_type_least(type));
    }
}

/* A float's bits, read as an integer, count up from zero through the subnormals to infinity. */
static double extreme_magnitude(tn_type type, tn_random *random) {
    tn_word infinity = tn_word_from_real(type, INFINITY), least_normal = infinity & -infinity;
    const tn_word ends[] = {1, least_normal - 1, least_normal, infinity - 1};
    tn_word bits = random_bits(random);
    switch (tn_random_below(random, 4)) {
    case 0: return tn_word_to_real(type, ends[bits % TN_COUNT(ends)]);
    case 1: return tn_word_to_real(type, bits % infinity);
    case 2: return (double)random_boundary(random) + (double)(bits % 7) / 2 - 1.5;
    default: /* halfway between two f16 or two bf16, where roundings differ */
        return 1 + ldexp((double)(bits % 128) + 0.5, tn_random_below(random, 2) ? -10 : -7);
    }
}

/* A NaN is quiet. Some have all bits set, which a careless rounding carries into the sign. */
static tn_word special_float(tn_type type, tn_random *random) {
    static const double values[] = {NAN, NAN, INFINITY, 0};
    double value = values[tn_random_below(random, TN_COUNT(values))];
    tn_word word = tn_word_from_real(type, copysign(value, random_sign(random)));
    return isnan(value) && tn_random_below(random, 2) ? word | (word - 1) : word;
}

static double random_real(tn_type type, tn_input_kind kind, tn_random *random) {
    double unit = tn_random_unit(random);
    switch (kind) {
    case TN_INPUTS_COARSE: return floor(17 * unit - 8) / 8;
    case TN_INPUTS_POSITIVE: return unit + 0.5;
    case TN_INPUTS_WIDE: {
        /* Half of them lie from 1 to 256, where functions such as exp have most of their range. */
        int most = type == TN_F16 ? 15 : 40;
        int64_t exponent = tn_random_below(random, 2) ? tn_random_below(random, 8)
                                                      : tn_random_below(random, 2L * most) - most;
        return random_sign(random) * ldexp(1 + unit, (int)exponent);
    }
    case TN_INPUTS_EXTREME:
    case TN_INPUTS_UNIFORM: return copysign(extreme_magnitude(type, random), unit - 0.5);
    default: return 2 * unit - 1;
    }
}

tn_word tn_random_word(tn_type type, tn_input_kind kind, tn_random *random) {
    if (!tn_type_is_float(type))
        return tn_word_cast(type, TN_U64, random_integer(type, kind, random));
    bool may_be_special = kind == TN_INPUTS_SPECIAL || kind == TN_INPUTS_UNIFORM;
    if (may_be_special && !tn_random_below(random, 3))
        return special_float(type, random);
    return tn_word_from_real(type, random_real(type, kind, random));
}
