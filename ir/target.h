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
    /* Null, unless `llvm` gives each sum as two 16-bit halves, as pmaddubsw does, and so suits only
     * small products. This LLVM intrinsic then adds the halves, like pmaddwd by 1s. */
    const char *joiner;
} tn_instruction;

typedef TN_LIST(const tn_instruction *) tn_instructions;

/* The intrinsic that declares the instruction. Its operands are a[rows, depth], b[columns, depth]
 * and c[rows, columns], in order(m, n, k); with one row, it has no m. */
const tn_kernel *tn_instruction_intrinsic(tn_context *c, const tn_instruction *instruction);

/* Where data comes from if it is not in L1. */
enum { TN_L2, TN_L3, TN_MEMORY, TN_FAR_LEVELS };

/* What one core can do in a cycle, on whole vectors. The cost model knows no more of it. */
typedef struct tn_rates {
    double instructions;
    double operations, multiplies, shuffles; /* the last two count as operations too */
    double loads, stores;
    double gathering;              /* the instructions that each lane of a gather amounts to */
    double latency;                /* of a multiply-add, in cycles */
    double window;                 /* instructions that can be in flight */
    double streams;                /* runs of memory that the prefetchers follow at once */
    double bytes[TN_FAR_LEVELS];   /* that come from each level */
    double startup[TN_FAR_LEVELS]; /* cycles lost at the start of a run that nothing has fetched */
} tn_rates;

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
    tn_rates rates;
    tn_instructions instructions;       /* those that this CPU has, the best first */
    tn_instructions known_instructions; /* those of every CPU, which a schedule may name */
    /* Null, or the best for c[n] = sum(abs(a[n, k] - b[n, k]) for k in depth). */
    const tn_instruction *distance;
} tn_target;

bool tn_target_has(const tn_target *target, const char *feature);

#endif
