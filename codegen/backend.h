/* A back end: all that is particular to one architecture. To add one, fill in this table in a
 * folder of its own, and list it in target.c. */
#ifndef TN_CODEGEN_BACKEND_H
#define TN_CODEGEN_BACKEND_H

#include "codegen/codegen.h"

#include <llvm-c/Core.h>

typedef struct tn_emitter tn_emitter;

/* A CPU describes itself in a few words of bits, which each back end numbers in its own way. */
enum { TN_CPU_WORDS = 8 };
typedef struct tn_cpu_bits {
    uint32_t words[TN_CPU_WORDS];
} tn_cpu_bits;
#define TN_CPU_BIT(word, bit) {.words[word] = 1U << (bit)}

/* LLVM is given no feature but these, so the check of the CPU covers all that the code uses. Lists
 * of features are names joined by '+'. */
typedef struct tn_feature {
    const char *name;
    const char *implies;
    tn_cpu_bits bits; /* all of them are set on a CPU that has it */
} tn_feature;

typedef struct tn_cpu {
    const char *name; /* known to every supported LLVM, which tunes for it */
    const char *base; /* an earlier CPU whose features it has too, or null */
    const char *features;
    int l1_kib, l2_kib, l3_kib;
    const char *level; /* its name as a target, if it stands for a whole class of CPUs */
} tn_cpu;

/* What LLVM turns into good code for a target. The rest is spelled out in simpler operations. */
typedef struct tn_abilities {
    bool rounds;          /* floor, ceil and round */
    bool converts_f16;    /* to and from f32 */
    bool propagates_nan;  /* in min and max */
    bool saturates_casts; /* from floats to integers of the same width */
    bool gathers;         /* elements of 4 and 8 bytes */
    bool gathers_slowly;  /* so that it beats single loads only under a mask */
    bool permutes_bytes;  /* across a whole register */
    bool steps_pointers;  /* as part of a load or store, for a further micro-operation */
    bool streams_unaligned;
    int window_bytes;       /* that emit_permute picks from; 0 if it cannot */
    int least_masked_bytes; /* the smallest element of a masked access; 0 if there are none */
} tn_abilities;

typedef struct tn_attribute {
    const char *key, *value;
} tn_attribute;

/* How LLVM is asked to protect branches and returns, and to say so in the object. A linker marks
 * its output as protected only if every object is. Both lists end with a null. */
typedef struct tn_protection {
    const char *module_flags[4];
    tn_attribute function_attributes[5];
} tn_protection;

/* x = mantissa * 2^exponent, with the mantissa from 3/4 up to 3/2. Both are floats. The exponent is
 * -inf for a zero, inf for inf, and NaN for a NaN or a negative x. */
typedef struct tn_split {
    LLVMValueRef mantissa, exponent;
} tn_split;

enum { TN_LOOKUP_ENTRIES = 16 };

typedef struct tn_backend {
    const char *name;
    const char *triple;
    const char *intrinsic_prefix;
    const char *assembly_prologue; /* lets an assembler accept every feature */
    const char *vector_constraint; /* that asks inline assembly for a vector register */
    const char *tuning;          /* LLVM features that only steer its choices, each after a comma */
    const char *unused_features; /* real ones that no target has, which has() may still name */
    const tn_feature *features;  /* 64 at most */
    const tn_cpu *cpus;          /* the baseline first */
    const char *const *variants; /* the best first */
    const tn_instruction *instructions, *distances;
    int feature_count, cpu_count, variant_count, instruction_count, distance_count;
    tn_protection protection;

    void (*initialize_llvm)(void);
    /* Fills in what follows from the target's features. */
    void (*describe)(tn_target *target);
    tn_abilities (*abilities)(const tn_target *target);
    /* Optional. The CPU that LLVM should tune for in place of this one. */
    const char *(*tuned_as)(const char *cpu);

    /* Null unless this process runs on the architecture. */
    tn_cpu_bits (*read_cpu)(void);
    /* Emits the same for the baseline, leaving null in the words that it does not use. */
    void (*emit_read_cpu)(tn_emitter *e, LLVMValueRef words[TN_CPU_WORDS]);

    /* Optional. Orders streamed stores before later ones. */
    void (*emit_fence)(tn_emitter *e);

    /* The bytes of `window` that a register of bytes picks. A pick beyond it may give anything. */
    LLVMValueRef (*emit_permute)(tn_emitter *e, LLVMValueRef window, LLVMValueRef picks);

    /* Shortcuts for math functions, on vectors of f32 or f64. Each is optional, and may
     * give null. */
    /* x * 2^n, for a whole number n. */
    LLVMValueRef (*emit_scale)(tn_emitter *e, LLVMValueRef x, LLVMValueRef n);
    tn_split (*emit_split)(tn_emitter *e, LLVMValueRef x);
    /* 1 / sqrt(x) to 14 bits, and exactly where that is 0, infinite or NaN. */
    LLVMValueRef (*emit_rough_rsqrt)(tn_emitter *e, LLVMValueRef x);
    /* The lanes of `table`, which has TN_LOOKUP_ENTRIES, that the low bits of `index` pick. */
    LLVMValueRef (*emit_lookup)(tn_emitter *e, LLVMValueRef table, LLVMValueRef index);
} tn_backend;

extern const tn_backend tn_backend_x86, tn_backend_aarch64;

enum { TN_BACKEND_COUNT = 2 };
extern const tn_backend *const tn_backends[TN_BACKEND_COUNT];

/* The target that every CPU of the architecture runs. */
const tn_target *tn_baseline_target(tn_context *c, const tn_backend *backend);

/* The bits that a CPU must have to run the target's code: none for the baseline. */
tn_cpu_bits tn_target_bits(const tn_target *target);
bool tn_cpu_bits_cover(tn_cpu_bits bits, tn_cpu_bits needed);

#endif
