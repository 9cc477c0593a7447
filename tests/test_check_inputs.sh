#!/bin/bash
# `tenon check` finds faults that only some inputs show, and allows what the language allows.
# The seed comes from the name, so each intrinsic is checked under SEEDS names.
# shellcheck source=tests/support/command.sh
source "$TENON_SOURCE_DIR/tests/support/command.sh"
seeds=${SEEDS:-2}

cat >code.c <<'END'
#include <math.h>
#include <stdint.h>
#include <string.h>
#define EACH(i, n) for (int64_t i = 0; i < (n); i++)
#define MAP(name, from, to, value) \
    void name(const from *in, to *y) { EACH(i, 8) { from x = in[i]; y[i] = value; } }
#define LIMIT(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))
#define PAIR(name, value) void name(const uint8_t *a, const int8_t *b, int32_t *c) { \
    int64_t pair = a[0] * b[0] + a[1] * b[1]; *c = (int32_t)(value); }
#define TILE(name, depth, a_step, b_step, c_step) \
    void name(float *a, float *b, float *c, int64_t K, int64_t lda, int64_t ldb, int64_t ldc) { \
        EACH(k, depth) EACH(m, 2) EACH(n, 2) \
            c[m * c_step + n] = fmaf(a[m * a_step + k], b[k * b_step + n], c[m * c_step + n]); }
static uint32_t bits(float x) { uint32_t b; memcpy(&b, &x, 4); return b; }
#define ROUNDED(x) (uint16_t)((bits(x) + 0x7fff + (bits(x) >> 16 & 1)) >> 16)

PAIR(pair_right, *c + pair)
PAIR(pair_16_bits, *c + LIMIT(pair, -32768, 32767))
PAIR(pair_32_bits, LIMIT(*c + pair, INT32_MIN, INT32_MAX))
MAP(narrow_right, float, int8_t, x != x ? 0 : (int8_t)LIMIT(x * 3 + 1, -128, 127))
MAP(narrow_wraps, float, int8_t, x != x ? 0 : (int8_t)(int)LIMIT(x * 3 + 1, -1e9, 1e9))
MAP(narrow_via_i32, float, int8_t, x != x ? 0 : fabsf(x) > 2e9 ? -128 : (int8_t)LIMIT(x * 3 + 1, -128, 127))
MAP(relu_right, float, float, x <= 0 ? 0 : x)
MAP(relu_loses_nan, float, float, x > 0 ? x : 0)
MAP(relu_loses_inf, float, float, x <= 0 ? 0 : x > 3.4028235e38f ? 3.4028235e38f : x)
MAP(exp_right, float, float, expf(x))
MAP(exp_near_0, float, float, expf(LIMIT(x, -20, 20)))
MAP(half_right, float, uint16_t, x != x ? 0x7fc0 : ROUNDED(x))
MAP(half_carries_nan, float, uint16_t, ROUNDED(x))
MAP(half_ties_up, float, uint16_t, x != x ? 0x7fc0 : (uint16_t)((bits(x) + 0x8000) >> 16))
MAP(sign_right, float, float, x != x ? -1 : copysignf(1, fmaxf(x, 0)))
MAP(sign_flips, float, float, x > 0 ? -1 : 1)
MAP(slope_right, float, float, tanf(fmaf(x, 3, 1)))
MAP(slope_coarse, float, float, tanf(fmaf(x, 3, 1)) * 1.001f)
MAP(angle_right, float, float, atan2f(fmaf(x, x, -1), -1))
MAP(angle_folds, float, float, atanf(1 - x * x))
MAP(ones_right, float, uint32_t, (uint32_t)__builtin_popcount(bits(x)))
MAP(ones_skips_sign, float, uint32_t, (uint32_t)__builtin_popcount(bits(x) << 1))
TILE(tile_right, K, lda, ldb, ldc)
TILE(tile_swaps_b_c, K, lda, ldc, ldb)
TILE(tile_swaps_a_b, K, ldb, lda, ldc)
TILE(tile_caps_k, LIMIT(K, 0, 65536), lda, ldb, ldc)
void tile_crashes(float *a, float *b, float *c, int64_t K, int64_t lda, int64_t ldb, int64_t ldc) {
    tile_right(a, b, K > 1000 ? 0 : c, K, lda, ldb, ldc);
}
void top_right(float *x, float *y) { *y = *x; EACH(k, 16) if (x[k] > *y || x[k] != x[k]) *y = x[k]; }
void top_loses_last_nan(float *x, float *y) {
    *y = *x;
    EACH(k, 16) if (x[k] > *y || (k < 15 && x[k] != x[k])) *y = x[k];
}
void shift_right(int32_t *x, int32_t by, int32_t *y) { EACH(i, 8) y[i] = x[i] + by; }
void shift_short(int32_t *x, int32_t by, int32_t *y) { shift_right(x, (int16_t)by, y); }

/* Each takes a liberty that changes what overflows, cancels or underflows. */
void total_right(float *x, float *y) { *y = (x[3] + x[1]) + (x[2] + x[0]); }
void product_right(float *x, float *y) { *y = (x[3] * x[1]) * (x[2] * x[0]); }
void scaled_right(float *x, float s, float *y) { total_right(x, y); *y *= s; }
void spread_right(float *x, float *y) { *y = x[0] * x[2] + x[1] * x[2]; }
void fused_right(float *x, float *y) { *y = fmaf(x[0], x[1], x[2]); }
void zeros_right(float *x, float *y) { *y = 1 / (x[0] != x[0] || x[0] >= x[1] ? x[0] : x[1]); }
void flush_right(uint32_t *a, uint32_t *b, float *c) {
    EACH(k, 2) {
        uint32_t halves[] = {*a >> 16 * k << 16, *b >> 16 * k << 16};
        float f[2];
        EACH(i, 2) halves[i] &= halves[i] & 0x7f800000 ? ~0u : 0x80000000;
        memcpy(f, halves, 8);
        *c = fmaf(f[0], f[1], fpclassify(*c) == FP_SUBNORMAL ? 0 : *c);
    }
}
END
"$CC" -shared -fPIC -O1 -fwrapv -ffp-contract=off code.c -o code.so -lm

# declare_as SYMBOL: writes its intrinsic, once for each seed.
declare_as() {
    for ((seed = 0; seed < seeds; seed++)); do
        echo "intrinsic $1_$seed$signature extern($1) { $body }"
    done >"$1.tn"
}

# family NAME SIGNATURE BODY [FAULT TEXT]...: NAME_right passes. Each NAME_FAULT fails, with TEXT.
family() {
    local name=$1 signature=$2 body=$3
    declare_as "${name}_right"
    expect 0 ": ok" check "${name}_right.tn" --link code.so
    shift 3
    while (($#)); do
        declare_as "${name}_$1"
        expect 1 "$2" check "${name}_$1.tn" --link code.so
        lacks out ": ok"
        has err "on inputs of this kind: "
        shift 2
    done
}

family pair '(a: u8[2], b: i8[2]) -> (c: i32[1])' 'c[n] += sum(i32(a[k]) * i32(b[k]) for k in 2)' \
    16_bits "a[0] = " 32_bits "c[0] = "
family narrow '(x: f32[8]) -> (y: i8[8])' 'y[i] = sat_i8(x[i] * 3 + 1)' \
    wraps "  x[" via_i32 "is -128, but should be 127"
family relu '(x: f32[8]) -> (y: f32[8])' 'y[i] = max(x[i], 0)' loses_nan "nan" loses_inf "] = inf"
family exp '(x: f32[8]) -> (y: f32[8])' 'y[i] = exp(x[i])' near_0 "very different magnitudes"
family half '(x: f32[8]) -> (y: bf16[8])' 'y[i] = bf16(x[i])' carries_nan "nan" ties_up "  x["
family sign '(x: f32[8]) -> (y: f32[8])' 'y[i] = copysign(1, max(x[i], 0))' flips "  x["
family slope '(x: f32[8]) -> (y: f32[8])' 'y[i] = tan(x[i] * 3 + 1)' coarse "  x["
family angle '(x: f32[8]) -> (y: f32[8])' 'y[i] = atan2(x[i] * x[i] - 1, -1)' folds "  x["
family ones '(x: f32[8]) -> (y: u32[8])' 'y[i] = popcount(as_u32(x[i]))' skips_sign "  x["
family tile '(a: f32[2, K] strides(lda, 1), b: f32[K, 2] strides(ldb, 1)) -> (c: f32[2, 2] strides(ldc, 1))' \
    'c[m, n] += sum(a[m, k] * b[k, n] for k in K)' \
    swaps_b_c "ldb=" swaps_a_b "lda=" caps_k "with K=13" crashes "it crashed"
family top '(x: f32[16]) -> (y: f32[])' 'y[] = max(x[k] for k in 16)' loses_last_nan "x[15] = "
family shift '(x: i32[8], by: i32) -> (y: i32[8])' 'y[i] = x[i] + by' short "by = "

family total '(x: f32[4]) -> (y: f32[])' 'y[] = sum(x[k] for k in 4)'
family product '(x: f32[4]) -> (y: f32[])' 'y[] = prod(x[k] for k in 4)'
family scaled '(x: f32[4], s: f32) -> (y: f32[])' 'y[] = sum(s * x[k] for k in 4)'
family spread '(x: f32[3]) -> (y: f32[1])' 'y[i] = (x[i] + x[i + 1]) * x[i + 2]'
family fused '(x: f32[3]) -> (y: f32[1])' 'y[i] = x[i] * x[i + 1] + x[i + 2]'
family zeros '(x: f32[2]) -> (y: f32[1])' 'y[i] = 1 / max(x[i], x[i + 1])'
family flush '(a: bf16[2], b: bf16[2]) -> (c: f32[]) relaxed' 'c[] += sum(f32(a[k]) * f32(b[k]) for k in 2)'
