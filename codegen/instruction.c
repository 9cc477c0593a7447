/* Calls of LLVM intrinsics. LLVM ends the process on one that it cannot select, and has no way to
 * ask beforehand, so a user's instruction is first compiled alone in the sandbox. */
#include "codegen/emitter.h"
#include "codegen/sandbox/sandbox.h"
#include "codegen/version.h"
#include "ir/kernel.h"

#include <stdlib.h>
#include <string.h>

/* More types than any intrinsic's name has. */
enum { MOST_OVERLOADS = 16, MOST_LANES = 4096 };

typedef struct instruction {
    tn_emitter *e;
    const tn_node *node;
    const char *name;
    unsigned id;
} instruction;

static _Noreturn void refuse(const instruction *i, const char *reason) {
    const tn_kernel *intrinsic = i->node->intrinsic;
    tn_fail(i->e->c, intrinsic->where, "intrinsic '%s': '%s' %s", intrinsic->name, i->name, reason);
}

/* The type that a part of a name such as "v4i32" stands for, or null. */
static LLVMTypeRef type_in_name(tn_emitter *e, const char *part) {
    char *element = (char *)part;
    long lanes = *part == 'v' ? strtol(part + 1, &element, 10) : 0;
    size_t length = strcspn(element, ".");
    for (tn_type type = TN_F16; lanes >= 0 && lanes <= MOST_LANES && type <= TN_I64; type++) {
        if (strlen(tn_type_name(type)) != length ||
            strncmp(tn_type_name(type), element, length) != 0)
            continue;
        LLVMTypeRef scalar = tn_llvm_number_type(e, type, 1);
        return lanes ? LLVMVectorType(scalar, (unsigned)lanes) : scalar;
    }
    return NULL;
}

/* Fills `overloads` with the types that end the name. Gives 0 if the intrinsic takes none. */
static unsigned find_overloads(const instruction *i, LLVMTypeRef overloads[MOST_OVERLOADS]) {
    if (!LLVMIntrinsicIsOverloaded(i->id))
        return 0;
    unsigned count = 0;
    size_t base_length = 0;
    LLVMIntrinsicGetName(i->id, &base_length);
    for (const char *dot = i->name + base_length; *dot; dot += 1 + strcspn(dot + 1, ".")) {
        LLVMTypeRef type = count < MOST_OVERLOADS ? type_in_name(i->e, dot + 1) : NULL;
        if (!type)
            refuse(i, "ends in something that is not a type of numbers");
        overloads[count++] = type;
    }
    if (!count)
        refuse(i, "is overloaded; end its name with the types, as in '.v4f32'");
    /* LLVM reads as many as it needs. If the name has too few, the verifier says so. */
    for (unsigned rest = count; rest < MOST_OVERLOADS; rest++)
        overloads[rest] = overloads[count - 1];
    return count;
}

static LLVMValueRef immediate(const instruction *i, int position, LLVMTypeRef wanted) {
    int64_t value = i->node->operands[position]->constant.integer;
    int bits = tn_llvm_bits(wanted);
    if (LLVMGetTypeKind(wanted) != LLVMIntegerTypeKind)
        refuse(i, tn_format(i->e->c, "does not take an integer as operand %d", position + 1));
    if (bits < 63 && (value < -((int64_t)1 << (bits - 1)) || value >= (int64_t)1 << bits))
        refuse(i, tn_format(i->e->c, "takes %d bits as operand %d, and %lld does not fit", bits,
                            position + 1, (long long)value));
    return tn_llvm_integer(i->e, LLVMConstNull(wanted), value);
}

/* A short vector that is only wanted as a scalar is best loaded as one. */
static LLVMValueRef as_scalar(tn_emitter *e, const tn_node *node, LLVMValueRef value,
                              LLVMTypeRef type) {
    if (node->op != TN_OP_LOAD || node->buffer->storage == TN_STORAGE_REGISTER ||
        !LLVMIsALoadInst(value))
        return LLVMBuildBitCast(e->b, value, type, "");
    LLVMBasicBlockRef here = LLVMGetInsertBlock(e->b);
    LLVMPositionBuilderBefore(e->b, value);
    value = tn_llvm_load(e, type, LLVMGetOperand(value, 0), (int)LLVMGetAlignment(value));
    LLVMPositionBuilderAtEnd(e->b, here);
    return value;
}

/* The position of the node's 32 bits among those of its first operand, if it is part of that. */
static int word_picked(const tn_node *node) {
    if (node->op != TN_OP_SHUFFLE || node->picks[0] < 0 || node->picks[0] % node->lanes ||
        node->picks[0] + node->lanes > node->operands[0]->lanes)
        return -1;
    for (int i = 1; i < node->lanes; i++)
        if (node->picks[i] != node->picks[0] + i)
            return -1;
    return node->picks[0] / node->lanes;
}

/* Repeats 32 bits in the one form that LLVM turns into a lane operand: a shuffle of a whole
 * register that it cannot see into. */
static LLVMValueRef repeat_lane(tn_emitter *e, const tn_node *node, LLVMValueRef value,
                                LLVMTypeRef wanted) {
    int word = word_picked(node), words = e->target->vector_bytes / 4,
        times = tn_llvm_bits(wanted) / 32;
    LLVMValueRef source = word < 0 ? NULL : tn_emit_node(e, node->operands[0]);
    int given = source ? tn_llvm_bits(LLVMTypeOf(source)) / 32 : 0;
    if (given >= words) {
        source = LLVMBuildBitCast(e->b, source, tn_llvm_type(e, TN_F32, given), "");
        source = tn_llvm_slice(e, source, word / words * words, words);
    } else {
        word = 0;
        source =
            tn_llvm_in_first_lane(e, as_scalar(e, node, value, tn_llvm_type(e, TN_F32, 1)), words);
    }
    LLVMTypeRef element = tn_llvm_lane_operand_element(e, tn_llvm_element(wanted));
    int group = 32 / tn_llvm_bits(element);
    LLVMTypeRef whole = tn_llvm_vector(element, words * group);
    if (element != e->i32) /* the fence takes only floats */
        source = LLVMBuildBitCast(e->b, source, whole, "");
    source = tn_llvm_operation(e, "llvm.arithmetic.fence", &source, 1);
    source = LLVMBuildBitCast(e->b, source, whole, "");
    int *picks = TN_NEW(e->c, int, times *group);
    for (int i = 0; i < times * group; i++)
        picks[i] = word % words * group + i % group;
    return tn_llvm_shuffle(e, source, source, picks, times * group);
}

static LLVMValueRef repeat(tn_emitter *e, const tn_node *node, LLVMValueRef value,
                           LLVMTypeRef wanted) {
    int bits = tn_llvm_bits(LLVMTypeOf(value)), times = tn_llvm_bits(wanted) / bits;
    if (times > 1 && bits == 32 && e->target->has_lane_fma)
        return repeat_lane(e, node, value, wanted);
    if (times > 1 && bits <= 64) {
        LLVMTypeRef scalar = LLVMIntTypeInContext(e->llvm, (unsigned)bits);
        return tn_llvm_splat(e, as_scalar(e, node, value, scalar), times);
    }
    for (; times > 1; times /= 2)
        value = tn_llvm_join(e, value, value);
    return value;
}

static LLVMValueRef argument(const instruction *i, int position, LLVMValueRef value,
                             LLVMTypeRef wanted) {
    if (!i->node->intrinsic->implementation->operands.items[position].array)
        return immediate(i, position, wanted);
    int given = tn_llvm_bits(LLVMTypeOf(value)), bits = tn_llvm_bits(wanted), times = bits / given;
    if (!times || bits % given || times & (times - 1))
        refuse(i, tn_format(i->e->c,
                            "takes %d bits of numbers as operand %d, which %d bits do not fill",
                            bits, position + 1, given));
    return LLVMBuildBitCast(i->e->b, repeat(i->e, i->node->operands[position], value, wanted),
                            wanted, "");
}

static LLVMValueRef call(const instruction *i, LLVMValueRef *operands) {
    tn_emitter *e = i->e;
    LLVMTypeRef overloads[MOST_OVERLOADS];
    unsigned overload_count = find_overloads(i, overloads);
    LLVMValueRef callee = LLVMGetIntrinsicDeclaration(e->module, i->id, overloads, overload_count);
    int count = (int)LLVMCountParams(callee);
    bool adds_halves = i->node->intrinsic->implementation->joiner;
    if (count + adds_halves != i->node->count)
        refuse(i, tn_format(e->c, "takes %d operands, not %d", count, i->node->count));
    LLVMValueRef *arguments = TN_NEW(e->c, LLVMValueRef, count);
    for (int k = 0; k < count; k++)
        arguments[k] = argument(i, k, operands[k], LLVMTypeOf(LLVMGetParam(callee, (unsigned)k)));
    LLVMTypeRef wanted = tn_llvm_type(e, i->node->type, i->node->lanes);
    int bits = tn_llvm_bits(LLVMGetReturnType(LLVMGlobalGetValueType(callee)));
    if (bits != tn_llvm_bits(wanted))
        refuse(i, tn_format(e->c, "gives %d bits of numbers, but the output has %d", bits,
                            tn_llvm_bits(wanted)));
    LLVMValueRef result = tn_llvm_call(e, callee, arguments, count);
    if (adds_halves) {
        LLVMValueRef halves = LLVMBuildBitCast(e->b, operands[count], LLVMTypeOf(result), "");
        /* The sum of a block is straight code, which LLVM would do total by total, and so spill. */
        result = tn_llvm_hide_sum(e, tn_llvm_apply(e, LLVMAdd, halves, result), true);
    }
    return LLVMBuildBitCast(e->b, result, wanted, "");
}

static void refuse_on_failure(const instruction *i, const char *failure) {
    if (failure)
        refuse(i,
               tn_format(i->e->c,
                         "cannot be compiled for the target '%s': %s\n"
                         "  hint: check the operands, and that the target has the feature it needs",
                         i->e->target->name, failure));
}

/* Even declaring can crash, as when LLVM asks a scalar overload for its lanes. */
static void try_declaration(const instruction *i) {
    tn_emitter *e = i->e;
    LLVMTypeRef overloads[MOST_OVERLOADS];
    unsigned count = find_overloads(i, overloads);
    if (!count)
        return;
    LLVMValueRef holder =
        LLVMAddFunction(e->module, "overloads", LLVMFunctionType(e->nothing, overloads, count, 0));
    refuse_on_failure(i, tn_sandbox_try(e->c, e->module, i->name));
    LLVMDeleteFunction(holder);
}

/* A function that loads the operands, calls the intrinsic and stores the result. */
static void try_call(void *data) {
    const instruction *i = data;
    tn_emitter *e = i->e;
    try_declaration(i);
    LLVMValueRef function =
        tn_llvm_define(e, "call", LLVMFunctionType(e->nothing, &e->pointer, 1, false));
    LLVMValueRef memory = LLVMGetParam(function, 0);
    LLVMValueRef *operands = TN_NEW(e->c, LLVMValueRef, i->node->count);
    for (int k = 0; k < i->node->count; k++) {
        const tn_node *operand = i->node->operands[k];
        operands[k] = tn_llvm_load(e, tn_llvm_type(e, operand->type, operand->lanes),
                                   tn_llvm_advance(e, memory, k), 1);
    }
    tn_llvm_store(e, call(i, operands), memory, 1);
    LLVMBuildRetVoid(e->b);
    refuse_on_failure(i, tn_sandbox_try(e->c, e->module, NULL));
}

/* In a module of its own, so that the same trial is the same bytes whatever the kernel. */
static void try_alone(instruction i) {
    tn_emitter e = *i.e;
    e.module = LLVMModuleCreateWithNameInContext("trial", e.llvm);
    e.b = LLVMCreateBuilderInContext(e.llvm);
    e.owner = "trial";
    LLVMSetTarget(e.module, e.target->backend->triple);
    i.e = &e;
    bool succeeded = tn_try(e.c, try_call, &i);
    LLVMDisposeBuilder(e.b);
    LLVMDisposeModule(e.module);
    if (!succeeded)
        tn_rethrow(e.c);
}

static bool is_built_in(const instruction *i) {
    TN_EACH (known, i->e->target->instructions)
        if (!strcmp(known->llvm, i->name))
            return true;
    return i->node->intrinsic->implementation->is_built_in;
}

static void vet(const instruction *i) {
    tn_context *c = i->e->c;
    const tn_target *target = i->e->target;
    const tn_kernel *intrinsic = i->node->intrinsic;
    if (!i->id)
        refuse(i, tn_format(c, "is not an intrinsic of LLVM %s", tn_llvm_version(c)));
    for (int b = 0; b < TN_BACKEND_COUNT; b++) {
        const char *prefix = tn_backends[b]->intrinsic_prefix;
        if (tn_backends[b] != target->backend && !strncmp(i->name, prefix, strlen(prefix)))
            refuse(i, tn_format(c, "is for %s, but the target is '%s'", tn_backends[b]->name,
                                target->name));
    }
    TN_EACH (feature, intrinsic->implementation->features)
        if (!tn_target_has(target, feature))
            refuse(i, tn_format(c, "requires '%s', which the target '%s' lacks", feature,
                                target->name));
    if (!is_built_in(i))
        try_alone(*i);
}

LLVMValueRef tn_emit_instruction(tn_emitter *e, const tn_node *node, LLVMValueRef *operands) {
    const char *name = node->intrinsic->implementation->instruction;
    instruction i = {e, node, name, LLVMLookupIntrinsicID(name, strlen(name))};
    const void **vetted = tn_map_slot(e->c, &e->instructions, node->intrinsic, e->target);
    if (!*vetted)
        vet(&i);
    *vetted = name;
    return call(&i, operands);
}
