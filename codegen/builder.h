/* The module under construction, and short ways to build LLVM IR in it. Nearly all of these take
 * scalars and vectors alike. */
#ifndef TN_CODEGEN_BUILDER_H
#define TN_CODEGEN_BUILDER_H

#include "codegen/backend.h"

struct tn_emitter {
    tn_context *c;
    const tn_unit *unit;
    LLVMContextRef llvm;
    LLVMModuleRef module;
    LLVMBuilderRef b;
    LLVMTypeRef nothing, i8, i32, i64, pointer;
    const char *owner;       /* the entry point that new functions are named after */
    const tn_target *target; /* of the variant that is being emitted */
    tn_abilities can;
    struct tn_frame *frame; /* of the function that is being emitted */
    bool streams;           /* the unit has a non-temporal store */
    bool hides_shuffles;    /* set for a second attempt, after LLVM has failed on the unit */
    tn_pool symbols, routines, math_routines, copiers, instructions;
};

/* An array and its length, as two arguments. */
#define TN_VALUES(...) (LLVMValueRef[]){__VA_ARGS__}, TN_COUNT(((LLVMValueRef[]){__VA_ARGS__}))
#define TN_TYPES(...) (LLVMTypeRef[]){__VA_ARGS__}, TN_COUNT(((LLVMTypeRef[]){__VA_ARGS__}))
#define TN_NO_TYPES NULL, 0

/* f16 and bf16 are carried as i16, so that no copy can change a bit. One lane is a scalar. */
LLVMTypeRef tn_llvm_type(tn_emitter *e, tn_type type, int lanes);
/* The same, but with LLVM's own half and bfloat. */
LLVMTypeRef tn_llvm_number_type(tn_emitter *e, tn_type type, int lanes);
LLVMTypeRef tn_llvm_vector(LLVMTypeRef element, int lanes);
LLVMTypeRef tn_llvm_element(LLVMTypeRef type);
int tn_llvm_lanes(LLVMValueRef value);
/* Of one lane, and of all; 0 for what is not a number. */
int tn_llvm_lane_bits(LLVMTypeRef type);
int tn_llvm_bits(LLVMTypeRef type);

LLVMValueRef tn_llvm_i32(tn_emitter *e, int64_t value);
LLVMValueRef tn_llvm_i64(tn_emitter *e, int64_t value);
/* A constant with the type of `like`. */
LLVMValueRef tn_llvm_integer(tn_emitter *e, LLVMValueRef like, int64_t value);
LLVMValueRef tn_llvm_real(tn_emitter *e, LLVMValueRef like, double value);
/* The constant in every lane of `value`, or null. */
LLVMValueRef tn_llvm_uniform_constant(LLVMValueRef value);

LLVMValueRef tn_llvm_apply(tn_emitter *e, LLVMOpcode op, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef tn_llvm_apply_to(tn_emitter *e, LLVMOpcode op, LLVMValueRef a, int64_t b);
LLVMValueRef tn_llvm_apply_to_real(tn_emitter *e, LLVMOpcode op, LLVMValueRef a, double b);
LLVMValueRef tn_llvm_compare_to(tn_emitter *e, LLVMIntPredicate test, LLVMValueRef a, int64_t b);
LLVMValueRef tn_llvm_compare_to_real(tn_emitter *e, LLVMRealPredicate test, LLVMValueRef a,
                                     double b);
LLVMValueRef tn_llvm_select(tn_emitter *e, LLVMValueRef test, LLVMValueRef a, LLVMValueRef b);
/* LLVM's cast `op`, to as many lanes of `type`. */
LLVMValueRef tn_llvm_cast(tn_emitter *e, LLVMOpcode op, LLVMValueRef value, tn_type type);

LLVMValueRef tn_llvm_lane(tn_emitter *e, LLVMValueRef vector, int lane);
LLVMValueRef tn_llvm_in_first_lane(tn_emitter *e, LLVMValueRef scalar, int lanes);
LLVMValueRef tn_llvm_from_lanes(tn_emitter *e, const LLVMValueRef *scalars, int lanes);
LLVMValueRef tn_llvm_splat(tn_emitter *e, LLVMValueRef scalar, int lanes);
/* As TN_OP_SHUFFLE. */
LLVMValueRef tn_llvm_shuffle(tn_emitter *e, LLVMValueRef a, LLVMValueRef b, const int *picks,
                             int lanes);
LLVMValueRef tn_llvm_slice(tn_emitter *e, LLVMValueRef vector, int first, int lanes);
LLVMValueRef tn_llvm_join(tn_emitter *e, LLVMValueRef low, LLVMValueRef high);

LLVMValueRef tn_llvm_load(tn_emitter *e, LLVMTypeRef type, LLVMValueRef address, int alignment);
LLVMValueRef tn_llvm_store(tn_emitter *e, LLVMValueRef value, LLVMValueRef address, int alignment);
LLVMValueRef tn_llvm_advance(tn_emitter *e, LLVMValueRef address, int64_t bytes);

LLVMValueRef tn_llvm_call(tn_emitter *e, LLVMValueRef function, LLVMValueRef *arguments, int count);
LLVMValueRef tn_llvm_intrinsic(tn_emitter *e, const char *name, LLVMTypeRef *overloads,
                               int overload_count, LLVMValueRef *arguments, int count);
/* Calls an intrinsic that is overloaded on the type of its first argument. */
LLVMValueRef tn_llvm_operation(tn_emitter *e, const char *name, LLVMValueRef *arguments, int count);

/* Attaches metadata, as in `!kind !{items}`, and gives that list. */
LLVMMetadataRef tn_llvm_annotate(tn_emitter *e, LLVMValueRef instruction, const char *kind,
                                 LLVMMetadataRef *items, int count);

/* branch.c */

/* Moves the builder to the top of the current function, and gives the block that it was in. */
LLVMBasicBlockRef tn_llvm_go_to_start(tn_emitter *e);
/* Room on the stack, for the whole of the current function. */
LLVMValueRef tn_llvm_local(tn_emitter *e, LLVMTypeRef type, const char *name);

/* A branch whose ways have not met again yet. They will in `join`, which the way that is not being
 * built reaches from `other`. */
typedef struct tn_fork {
    LLVMBasicBlockRef other, join;
} tn_fork;
LLVMBasicBlockRef tn_llvm_block(tn_emitter *e, const char *name);
/* Goes on in `block`, which moves to the end of the function. */
void tn_llvm_enter(tn_emitter *e, LLVMBasicBlockRef block);
tn_fork tn_llvm_if(tn_emitter *e, LLVMValueRef test);
tn_fork tn_llvm_if_rarely(tn_emitter *e, LLVMValueRef test);
tn_fork tn_llvm_else(tn_emitter *e, tn_fork fork);
void tn_llvm_end_if(tn_emitter *e, tn_fork fork);
/* Gives `value` if control comes from the block just built, else `otherwise`. */
LLVMValueRef tn_llvm_end_if_with(tn_emitter *e, tn_fork fork, LLVMValueRef value,
                                 LLVMValueRef otherwise);
/* Starts a loop that runs at least once. Each of `carried` goes in as a first value, and comes out
 * as the value in the current iteration. */
void tn_llvm_loop(tn_emitter *e, LLVMValueRef *carried, int count);
/* Ends that loop. `next` has the values for the iteration that follows if the test holds. */
void tn_llvm_repeat_if(tn_emitter *e, LLVMValueRef test, const LLVMValueRef *carried,
                       LLVMValueRef *next, int count);

/* barrier.c: each gives the same value, with LLVM unable to see how it was made. */

/* Only for AVX-512. */
LLVMValueRef tn_llvm_hide(tn_emitter *e, LLVMValueRef vector);
/* For an i64. */
LLVMValueRef tn_llvm_hide_word(tn_emitter *e, LLVMValueRef word);
/* The result, which then cannot have taken the register of `operand`, a vector of its type. */
LLVMValueRef tn_llvm_keep_alive(tn_emitter *e, LLVMValueRef result, LLVMValueRef operand);
/* These two hide only what would meet a fault in LLVM's code for AVX-512. The first is for each new
 * shuffle or integer cast, and the second for what passes between arithmetic and a shuffle. */
LLVMValueRef tn_llvm_hide_extension(tn_emitter *e, LLVMValueRef made);
LLVMValueRef tn_llvm_hide_bytes(tn_emitter *e, LLVMValueRef value);
/* For a running total, so that LLVM cannot regroup its additions into a tree that needs more
 * registers. With `keeps_order`, it cannot move the steps of other such sums past it either. */
LLVMValueRef tn_llvm_hide_sum(tn_emitter *e, LLVMValueRef sum, bool keeps_order);

/* symbol.c: the module's functions. Internal names have a dot, so no name of C's is among them. */

LLVMAttributeRef tn_llvm_attribute(tn_emitter *e, const char *name, uint64_t value);
/* An internal function for the current target, called OWNER.name. The builder moves into it. */
LLVMValueRef tn_llvm_define(tn_emitter *e, const char *name, LLVMTypeRef type);
/* For a function whose speed matters less than the time it takes to compile. */
void tn_llvm_mark_optnone(tn_emitter *e, LLVMValueRef function);
void tn_llvm_rename(LLVMValueRef function, const char *name);
void tn_llvm_export(tn_emitter *e, LLVMValueRef function, const char *name);
/* Private data of the module. */
LLVMValueRef tn_llvm_define_constant(tn_emitter *e, const char *name, LLVMValueRef contents);
/* Call a function of libc or the runtime; and one of the user's. */
LLVMValueRef tn_llvm_library(tn_emitter *e, const char *name, LLVMTypeRef result,
                             LLVMValueRef *arguments, int count);
LLVMValueRef tn_llvm_extern(tn_emitter *e, const char *name, LLVMValueRef *arguments, int count);

#endif
