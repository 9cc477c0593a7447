/* What scheduling needs to know about a CPU. A back end fills it in. */
#ifndef TN_IR_TARGET_H
#define TN_IR_TARGET_H

#include "ir/context.h"

/* An instruction for c[m, n] += sum(c_type(a[m, k]) * c_type(b[n, k]) for k in depth). */
typedef struct tn_instruction {
    const char *name;     /* as a schedule names it */
    const char *llvm;     /* the LLVM intrinsic */
    const char *operands; /* its arguments in order, such as "cab"; with no c, it gives the sum */
    const char *feature;  /* which the CPU needs, from its back end's table of features */
    tn_type a, b, c;
    int rows, columns, depth;
    bool is_relaxed; /* it rounds in its own way, so only a `relaxed` kernel may use it */
} tn_instruction;

typedef TN_LIST(const tn_instruction *) tn_instructions;

/* The intrinsic that declares the instruction. Its operands are a[rows, depth], b[columns, depth]
 * and c[rows, columns], in order(m, n, k); with one row, it has no m. */
const tn_kernel *tn_instruction_intrinsic(tn_context *c, const tn_instruction *instruction);

typedef struct tn_target {
    const char *name;
    const struct tn_backend *backend;
    const char *cpu;      /* as LLVM names it */
    const char *features; /* "+avx2,+fma,...", with every feature that the CPU implies */
    int vector_bytes, vector_registers;
    bool has_fma;
    bool has_masks;    /* masked loads and stores of any element cost about as much as plain ones */
    bool has_lane_fma; /* a multiply can take one operand from a single lane of a register */
    int cores;         /* of the machine, whatever this process may use; 0 if unknown */
    int line_bytes;
    int64_t l1_bytes, l2_bytes, l3_bytes;
    tn_instructions instructions;       /* those that this CPU has, the best first */
    tn_instructions known_instructions; /* those of every CPU, which a schedule may name */
} tn_target;

bool tn_target_has(const tn_target *target, const char *feature);

#endif
