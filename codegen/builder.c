/* Types, constants and single instructions. */
#include "codegen/builder.h"

#include <string.h>

LLVMTypeRef tn_llvm_vector(LLVMTypeRef element, int lanes) {
    return lanes == 1 ? element : LLVMVectorType(element, (unsigned)lanes);
}

LLVMTypeRef tn_llvm_type(tn_emitter *e, tn_type type, int lanes) {
    if (type == TN_F32)
        return tn_llvm_vector(LLVMFloatTypeInContext(e->llvm), lanes);
    if (type == TN_F64)
        return tn_llvm_vector(LLVMDoubleTypeInContext(e->llvm), lanes);
    int bits = type == TN_BOOL ? 1 : 8 * tn_type_size(type);
    TN_ASSERT(e->c, bits > 0);
    return tn_llvm_vector(LLVMIntTypeInContext(e->llvm, (unsigned)bits), lanes);
}

LLVMTypeRef tn_llvm_number_type(tn_emitter *e, tn_type type, int lanes) {
    if (type == TN_F16)
        return tn_llvm_vector(LLVMHalfTypeInContext(e->llvm), lanes);
    if (type == TN_BF16)
        return tn_llvm_vector(LLVMBFloatTypeInContext(e->llvm), lanes);
    return tn_llvm_type(e, type, lanes);
}

static int lanes_of(LLVMTypeRef type) {
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? (int)LLVMGetVectorSize(type) : 1;
}

static bool is_vector(LLVMValueRef value) {
    return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind;
}

LLVMTypeRef tn_llvm_element(LLVMTypeRef type) {
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
}

int tn_llvm_lanes(LLVMValueRef value) {
    return lanes_of(LLVMTypeOf(value));
}

int tn_llvm_lane_bits(LLVMTypeRef type) {
    switch (LLVMGetTypeKind(tn_llvm_element(type))) {
    case LLVMIntegerTypeKind: return (int)LLVMGetIntTypeWidth(tn_llvm_element(type));
    case LLVMHalfTypeKind:
    case LLVMBFloatTypeKind: return 16;
    case LLVMFloatTypeKind: return 32;
    case LLVMDoubleTypeKind: return 64;
    default: return 0;
    }
}

int tn_llvm_bits(LLVMTypeRef type) {
    return lanes_of(type) * tn_llvm_lane_bits(type);
}

/* LLVM expects a constant to fit its type. */
static LLVMValueRef wrapped(LLVMTypeRef type, int64_t value) {
    return LLVMConstInt(type, (uint64_t)value & UINT64_MAX >> (64 - LLVMGetIntTypeWidth(type)), 0);
}

LLVMValueRef tn_llvm_i32(tn_emitter *e, int64_t value) {
    return wrapped(e->i32, value);
}

LLVMValueRef tn_llvm_i64(tn_emitter *e, int64_t value) {
    return wrapped(e->i64, value);
}

LLVMValueRef tn_llvm_integer(tn_emitter *e, LLVMValueRef like, int64_t value) {
    return tn_llvm_splat(e, wrapped(tn_llvm_element(LLVMTypeOf(like)), value), tn_llvm_lanes(like));
}

LLVMValueRef tn_llvm_real(tn_emitter *e, LLVMValueRef like, double value) {
    return tn_llvm_splat(e, LLVMConstReal(tn_llvm_element(LLVMTypeOf(like)), value),
                         tn_llvm_lanes(like));
}

LLVMValueRef tn_llvm_uniform_constant(LLVMValueRef value) {
    if (!LLVMIsConstant(value))
        return NULL;
    int lanes = tn_llvm_lanes(value);
    LLVMValueRef first = lanes == 1 ? value : LLVMGetAggregateElement(value, 0);
    for (int i = 1; i < lanes; i++)
        if (LLVMGetAggregateElement(value, (unsigned)i) != first)
            return NULL;
    return first && (LLVMIsAConstantInt(first) || LLVMIsAConstantFP(first)) ? first : NULL;
}

LLVMValueRef tn_llvm_apply(tn_emitter *e, LLVMOpcode op, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildBinOp(e->b, op, a, b, "");
}

LLVMValueRef tn_llvm_apply_to(tn_emitter *e, LLVMOpcode op, LLVMValueRef a, int64_t b) {
    return tn_llvm_apply(e, op, a, tn_llvm_integer(e, a, b));
}

LLVMValueRef tn_llvm_apply_to_real(tn_emitter *e, LLVMOpcode op, LLVMValueRef a, double b) {
    return tn_llvm_apply(e, op, a, tn_llvm_real(e, a, b));
}

LLVMValueRef tn_llvm_compare_to(tn_emitter *e, LLVMIntPredicate test, LLVMValueRef a, int64_t b) {
    return LLVMBuildICmp(e->b, test, a, tn_llvm_integer(e, a, b), "");
}

LLVMValueRef tn_llvm_compare_to_real(tn_emitter *e, LLVMRealPredicate test, LLVMValueRef a,
                                     double b) {
    return LLVMBuildFCmp(e->b, test, a, tn_llvm_real(e, a, b), "");
}

LLVMValueRef tn_llvm_select(tn_emitter *e, LLVMValueRef test, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildSelect(e->b, test, a, b, "");
}

LLVMValueRef tn_llvm_cast(tn_emitter *e, LLVMOpcode op, LLVMValueRef value, tn_type type) {
    return LLVMBuildCast(e->b, op, value, tn_llvm_type(e, type, tn_llvm_lanes(value)), "");
}

LLVMValueRef tn_llvm_lane(tn_emitter *e, LLVMValueRef vector, int lane) {
    return is_vector(vector) ? LLVMBuildExtractElement(e->b, vector, tn_llvm_i32(e, lane), "")
                             : vector;
}

LLVMValueRef tn_llvm_in_first_lane(tn_emitter *e, LLVMValueRef scalar, int lanes) {
    LLVMValueRef empty = LLVMGetUndef(LLVMVectorType(LLVMTypeOf(scalar), (unsigned)lanes));
    return LLVMBuildInsertElement(e->b, empty, scalar, tn_llvm_i32(e, 0), "");
}

LLVMValueRef tn_llvm_from_lanes(tn_emitter *e, const LLVMValueRef *scalars, int lanes) {
    LLVMValueRef vector = lanes == 1 ? scalars[0] : tn_llvm_in_first_lane(e, scalars[0], lanes);
    for (int i = 1; i < lanes; i++)
        vector = LLVMBuildInsertElement(e->b, vector, scalars[i], tn_llvm_i32(e, i), "");
    return vector;
}

LLVMValueRef tn_llvm_splat(tn_emitter *e, LLVMValueRef scalar, int lanes) {
    if (lanes == 1)
        return scalar;
    if (LLVMIsConstant(scalar)) {
        LLVMValueRef *copies = TN_NEW(e->c, LLVMValueRef, lanes);
        for (int i = 0; i < lanes; i++)
            copies[i] = scalar;
        return LLVMConstVector(copies, (unsigned)lanes);
    }
    LLVMValueRef first = tn_llvm_in_first_lane(e, scalar, lanes);
    /* A load into one lane, for a multiply to pick, is cheaper than a load that fills them all. */
    if (e->target->has_lane_fma && LLVMIsALoadInst(scalar))
        first = LLVMBuildFreeze(e->b, first, "");
    return LLVMBuildShuffleVector(e->b, first, LLVMGetPoison(LLVMTypeOf(first)),
                                  LLVMConstNull(tn_llvm_vector(e->i32, lanes)), "");
}

static LLVMValueRef shuffle(tn_emitter *e, LLVMValueRef a, LLVMValueRef b, const int *picks,
                            int lanes) {
    int given = tn_llvm_lanes(a);
    if (lanes == 1)
        return tn_llvm_lane(e, picks[0] < given ? a : b, picks[0] < 0 ? 0 : picks[0] % given);
    LLVMValueRef *mask = TN_NEW(e->c, LLVMValueRef, lanes);
    for (int i = 0; i < lanes; i++)
        mask[i] = picks[i] < 0 ? LLVMGetPoison(e->i32) : tn_llvm_i32(e, picks[i]);
    if (!is_vector(a)) {
        a = tn_llvm_in_first_lane(e, a, 1);
        b = tn_llvm_in_first_lane(e, b, 1);
    }
    return tn_llvm_hide_extension(
        e, LLVMBuildShuffleVector(e->b, a, b, LLVMConstVector(mask, (unsigned)lanes), ""));
}

static LLVMValueRef hide_computed_bytes(tn_emitter *e, LLVMValueRef value) {
    bool is_computed = LLVMIsABinaryOperator(value) || LLVMIsACallInst(value) ||
                       LLVMIsASelectInst(value) || LLVMIsATruncInst(value);
    return is_computed ? tn_llvm_hide_bytes(e, value) : value;
}

LLVMValueRef tn_llvm_shuffle(tn_emitter *e, LLVMValueRef a, LLVMValueRef b, const int *picks,
                             int lanes) {
    LLVMValueRef first = hide_computed_bytes(e, a);
    return shuffle(e, first, b == a ? first : hide_computed_bytes(e, b), picks, lanes);
}

static LLVMValueRef consecutive(tn_emitter *e, LLVMValueRef a, LLVMValueRef b, int first,
                                int lanes) {
    int *picks = TN_NEW(e->c, int, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = first + i;
    return shuffle(e, a, b, picks, lanes);
}

LLVMValueRef tn_llvm_slice(tn_emitter *e, LLVMValueRef vector, int first, int lanes) {
    return lanes == tn_llvm_lanes(vector)
               ? vector
               : consecutive(e, vector, LLVMGetPoison(LLVMTypeOf(vector)), first, lanes);
}

LLVMValueRef tn_llvm_join(tn_emitter *e, LLVMValueRef low, LLVMValueRef high) {
    return consecutive(e, low, high, 0, 2 * tn_llvm_lanes(low));
}

LLVMValueRef tn_llvm_load(tn_emitter *e, LLVMTypeRef type, LLVMValueRef address, int alignment) {
    LLVMValueRef load = LLVMBuildLoad2(e->b, type, address, "");
    LLVMSetAlignment(load, (unsigned)alignment);
    return load;
}

LLVMValueRef tn_llvm_store(tn_emitter *e, LLVMValueRef value, LLVMValueRef address, int alignment) {
    LLVMValueRef store = LLVMBuildStore(e->b, value, address);
    LLVMSetAlignment(store, (unsigned)alignment);
    return store;
}

LLVMValueRef tn_llvm_advance(tn_emitter *e, LLVMValueRef address, int64_t bytes) {
    LLVMValueRef offset = tn_llvm_i64(e, bytes);
    return bytes ? LLVMBuildGEP2(e->b, e->i8, address, &offset, 1, "") : address;
}

LLVMValueRef tn_llvm_call(tn_emitter *e, LLVMValueRef function, LLVMValueRef *arguments,
                          int count) {
    return LLVMBuildCall2(e->b, LLVMGlobalGetValueType(function), function, arguments,
                          (unsigned)count, "");
}

LLVMValueRef tn_llvm_intrinsic(tn_emitter *e, const char *name, LLVMTypeRef *overloads,
                               int overload_count, LLVMValueRef *arguments, int count) {
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    TN_ASSERT(e->c, id);
    return tn_llvm_call(
        e, LLVMGetIntrinsicDeclaration(e->module, id, overloads, (size_t)overload_count), arguments,
        count);
}

LLVMValueRef tn_llvm_operation(tn_emitter *e, const char *name, LLVMValueRef *arguments,
                               int count) {
    return tn_llvm_intrinsic(e, name, TN_TYPES(LLVMTypeOf(arguments[0])), arguments, count);
}

LLVMMetadataRef tn_llvm_annotate(tn_emitter *e, LLVMValueRef instruction, const char *kind,
                                 LLVMMetadataRef *items, int count) {
    LLVMMetadataRef list = LLVMMDNodeInContext2(e->llvm, items, (size_t)count);
    LLVMSetMetadata(instruction, LLVMGetMDKindIDInContext(e->llvm, kind, (unsigned)strlen(kind)),
                    LLVMMetadataAsValue(e->llvm, list));
    return list;
}
