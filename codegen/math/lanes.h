/* The steps that math functions are written in. They work lane by lane, on vectors of f32 or
 * f64, so a function is written once for both types and all targets. A result depends on its
 * own lane alone: not on its neighbours, nor on how many there are. */
#ifndef TN_CODEGEN_MATH_LANES_H
#define TN_CODEGEN_MATH_LANES_H

#include "codegen/emitter.h"

typedef LLVMValueRef value;

typedef struct tn_math {
    tn_emitter *e;
    tn_type type, bits_type;
    int lanes;
    bool is_f64;
    int fraction_bits, bias;
} tn_math;

tn_math tn_math_for(tn_emitter *e, tn_type type, int lanes);

typedef struct tn_numbers {
    int count;
    double items[20];
} tn_numbers;

/* A whole number as a float, and in the low bits of `bits`, where twice the bias is added. */
typedef struct tn_whole {
    value n, bits;
} tn_whole;

/* A number that is more precise than one float: head + tail. */
typedef struct tn_pair {
    value head, tail;
} tn_pair;

value tn_math_constant(const tn_math *m, double x);

static inline value tn_math_itself(const tn_math *m, value x) {
    (void)m;
    return x;
}

/* Each operand of the macros below is a value, or a C number for every lane. */
#define VALUE(m, x) _Generic((x), value: tn_math_itself, default: tn_math_constant)(m, x)

#define ADD(m, a, b) tn_llvm_apply((m)->e, LLVMFAdd, VALUE(m, a), VALUE(m, b))
#define SUB(m, a, b) tn_llvm_apply((m)->e, LLVMFSub, VALUE(m, a), VALUE(m, b))
#define MUL(m, a, b) tn_llvm_apply((m)->e, LLVMFMul, VALUE(m, a), VALUE(m, b))
#define DIV(m, a, b) tn_llvm_apply((m)->e, LLVMFDiv, VALUE(m, a), VALUE(m, b))
#define MUL_ADD(m, a, b, c) tn_emit_mul_add((m)->e, VALUE(m, a), VALUE(m, b), VALUE(m, c))
/* For a `c` that nearly cancels the product, which is as good as unrounded on every target. */
#define EXACT_MUL_ADD(m, a, b, c) tn_math_exact_mul_add(m, VALUE(m, a), VALUE(m, b), VALUE(m, c))
#define NEG(m, x) LLVMBuildFNeg((m)->e->b, x, "")
#define ABS(m, x) tn_llvm_operation((m)->e, "llvm.fabs", (value[]){x}, 1)
#define SQRT(m, x) tn_llvm_operation((m)->e, "llvm.sqrt", (value[]){x}, 1)
#define COPYSIGN(m, a, b) tn_llvm_operation((m)->e, "llvm.copysign", (value[]){VALUE(m, a), b}, 2)
/* These two keep a NaN. */
#define AT_MOST(m, x, limit) tn_emit_limit((m)->e, TN_OP_MIN, x, limit)
#define AT_LEAST(m, x, limit) tn_emit_limit((m)->e, TN_OP_MAX, x, limit)
/* `test` is one of LLVM's, such as OLT, which fails for a NaN, or ULT, which holds. */
#define IS(m, x, test, y) LLVMBuildFCmp((m)->e->b, LLVMReal##test, VALUE(m, x), VALUE(m, y), "")
#define BOTH(m, a, b) tn_llvm_apply((m)->e, LLVMAnd, a, b)
#define EITHER(m, a, b) tn_llvm_apply((m)->e, LLVMOr, a, b)
#define SELECT(m, test, a, b) tn_llvm_select((m)->e, test, VALUE(m, a), VALUE(m, b))
#define BITS(m, x) tn_llvm_cast((m)->e, LLVMBitCast, VALUE(m, x), (m)->bits_type)
#define FROM_BITS(m, bits) tn_llvm_cast((m)->e, LLVMBitCast, bits, (m)->type)

value tn_math_exact_mul_add(const tn_math *m, value a, value b, value c);

/* A table is a pair of lists, for f32 and f64. */
value tn_math_polynomial(const tn_math *m, value x, const tn_numbers table[2]);
/* P(x) / Q(x), with no division in a type whose Q is just 1. */
value tn_math_ratio(const tn_math *m, value x, const tn_numbers dividend[2],
                    const tn_numbers divisor[2]);
/* x + x^3 P(x^2), given the square. */
value tn_math_odd_polynomial(const tn_math *m, value x, value square, const tn_numbers table[2]);
/* The one of 16 entries that the low four bits of `index` pick. */
value tn_math_lookup(const tn_math *m, value index, const char *name, const tn_numbers table[2]);
/* The address of an array in the module, which holds it once under that name. */
value tn_math_array(tn_emitter *e, const char *name, value *items, int count);

/* Adding this to a small float rounds it, and leaves the whole number in the low bits. */
double tn_math_rounder(const tn_math *m);
/* The whole number nearest to x * factor. */
tn_whole tn_math_nearest(const tn_math *m, value x, double factor);
/* The power of two whose biased exponent is in the low bits. */
value tn_math_from_exponent(const tn_math *m, value bits);
/* 2^n, which must be a normal float. */
value tn_math_power_of_two(const tn_math *m, value n);
/* x * 2^n, which may overflow or underflow. */
value tn_math_scale(const tn_math *m, value x, tn_whole n);
/* As tn_backend's emit_split, on any target. */
tn_split tn_math_split(const tn_math *m, value x);

/* Gives `usual`, unless `is_rare` holds in some lane: then what `routine` makes of the operands
 * and `usual`, which it must keep in the other lanes. The module holds the routine once. */
typedef value tn_math_routine(const tn_math *m, const value *operands);
value tn_math_rarely(const tn_math *m, value is_rare, value usual, const char *name,
                     tn_math_routine *routine, const value *operands, int count);

/* Emits a loop that runs `step` on each lane of the operands, as scalars. Whatever the type of
 * the operands, `step` gets them as f64, and the results are f64. */
enum { TN_MATH_MOST_VALUES = 3 };
typedef void tn_math_step(const tn_math *scalar, const void *data, const value *operands,
                          value *results);
void tn_math_each_lane(const tn_math *m, tn_math_step *step, const void *data,
                       const value *operands, int count, value *results, int result_count);

#endif
