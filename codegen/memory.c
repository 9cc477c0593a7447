/* Loads and stores. None assumes more than its element's alignment. LLVM's own expansion of a
 * masked access is long, so where the target has no fast instruction for it, it becomes whole
 * pieces or else a copy through the stack. Only a load that lies in its buffer may touch a lane
 * that is masked off.
 *
 * A masked instruction never faults for a lane that is off, so it does not bring that lane's page
 * in either. While the page stays out, each such access takes a microcode assist of some 400
 * cycles. So no instruction with all its lanes off is aimed at a buffer: a load reads zeros from a
 * page that is known to be in, and a store is skipped. Gathers take no such assist. A partial
 * vector that overhangs such a page still does; a test for that would slow every masked access. */
#include "codegen/emitter.h"
#include "codegen/version.h"

enum { MOST_MASK_BITS = 64, STREAMED_PIECE_BYTES = 16, SMALLEST_PAGE_BYTES = 4096 };

typedef struct access {
    LLVMValueRef address;
    tn_type type;
    tn_mask mask;
    /* Of a load: a test under which all its lanes may be read, or null. */
    const tn_node *lies_inside;
} access;

static int lane_bytes(access a) {
    return tn_type_size(a.type);
}

static int total_bytes(access a) {
    return lane_bytes(a) * a.mask.lanes;
}

static access half_of(tn_emitter *e, access a, bool is_high) {
    a.mask = tn_mask_half(e, a.mask, is_high);
    a.address = tn_llvm_advance(e, a.address, is_high ? total_bytes(a) : 0);
    return a;
}

/* Aligned so that they lie in one page. */
static LLVMValueRef define_zeros(tn_emitter *e, int bytes) {
    const char *name = tn_format(e->c, "zeros.%d.data", bytes);
    LLVMValueRef global = LLVMGetNamedGlobal(e->module, name);
    if (global)
        return global;
    global =
        tn_llvm_define_constant(e, name, LLVMConstNull(LLVMArrayType2(e->i8, (uint64_t)bytes)));
    LLVMSetAlignment(global, bytes < SMALLEST_PAGE_BYTES ? (unsigned)bytes : SMALLEST_PAGE_BYTES);
    return global;
}

/* What a load reads in place of memory that it must not touch. A function that may read them under
 * a mask starts with a plain read, which brings their page in. */
static LLVMValueRef zeros(tn_emitter *e, int bytes) {
    LLVMValueRef global = define_zeros(e, bytes);
    tn_placed *touch = &tn_frame_entry(e, global, global, global)->placed;
    if (e->can.least_masked_bytes && !touch->value) {
        LLVMBasicBlockRef here = tn_llvm_go_to_start(e);
        touch->value = tn_llvm_load(e, e->i8, global, 1);
        LLVMSetVolatile(touch->value, true);
        LLVMPositionBuilderAtEnd(e->b, here);
    }
    return global;
}

LLVMValueRef tn_emit_address_if(tn_emitter *e, LLVMValueRef test, LLVMValueRef address, int bytes) {
    return tn_llvm_select(e, test, address, zeros(e, bytes));
}

static LLVMValueRef staging(tn_emitter *e) {
    if (!e->frame->staging)
        e->frame->staging = tn_llvm_local(e, LLVMArrayType2(e->i64, MOST_MASK_BITS), "staging");
    return e->frame->staging;
}

static bool has_instruction(tn_emitter *e, access a) {
    return e->can.least_masked_bytes && lane_bytes(a) >= e->can.least_masked_bytes &&
           a.mask.lanes > 1;
}

/* Whether a count of lanes that is known now is better moved in pieces than under a mask. */
static bool prefers_pieces(tn_emitter *e, access a, int count, bool is_store) {
    if (count < 0)
        return false;
    return !(count & (count - 1)) || !has_instruction(e, a) || (is_store && !e->target->has_masks);
}

/* LLVM would make several instructions of it, and some of them might have no lane on. */
static bool spans_registers(tn_emitter *e, access a) {
    return total_bytes(a) > e->target->vector_bytes;
}

static LLVMValueRef load_under_mask(tn_emitter *e, access a) {
    if (spans_registers(e, a)) {
        LLVMValueRef low = load_under_mask(e, half_of(e, a, false));
        return tn_llvm_join(e, low, load_under_mask(e, half_of(e, a, true)));
    }
    LLVMValueRef tests = tn_mask_tests(e, a.mask, lane_bytes(a));
    LLVMValueRef is_any_on = tn_mask_is_any_on(e, a.mask, tests);
    if (is_any_on)
        a.address = tn_emit_address_if(e, is_any_on, a.address, total_bytes(a));
    LLVMValueRef value =
        tn_llvm_masked_load(e, tn_llvm_type(e, a.type, a.mask.lanes), a.address, tests);
    /* LLVM 22 folds a masked load into an operation under the same mask, and may then take it out
     * again with no mask at all, which reads past the tensor. */
    return e->target->has_masks ? tn_llvm_hide(e, value) : value;
}

static void store_under_mask(tn_emitter *e, access a, LLVMValueRef value) {
    if (spans_registers(e, a)) {
        int half = a.mask.lanes / 2;
        store_under_mask(e, half_of(e, a, false), tn_llvm_slice(e, value, 0, half));
        store_under_mask(e, half_of(e, a, true), tn_llvm_slice(e, value, half, half));
        return;
    }
    LLVMValueRef tests = tn_mask_tests(e, a.mask, lane_bytes(a));
    LLVMValueRef is_any_on = tn_mask_is_any_on(e, a.mask, tests);
    tn_fork fork = is_any_on ? tn_llvm_if(e, is_any_on) : (tn_fork){0};
    tn_llvm_masked_store(e, value, a.address, tests);
    if (is_any_on)
        tn_llvm_end_if(e, fork);
}

static LLVMValueRef load(tn_emitter *e, access a);

static LLVMValueRef load_halves(tn_emitter *e, access a) {
    LLVMValueRef low = load(e, half_of(e, a, false));
    return tn_llvm_join(e, low, load(e, half_of(e, a, true)));
}

static LLVMValueRef blend(tn_emitter *e, access a, LLVMValueRef on, LLVMValueRef off) {
    if (tn_mask_known_count(a.mask) != a.mask.lanes)
        return tn_llvm_select(e, tn_mask_tests(e, a.mask, lane_bytes(a)), on, off);
    return a.mask.scalar ? tn_llvm_select(e, a.mask.scalar, on, off) : on;
}

/* The whole vector; or if the test holds, a copy of the lanes that are on among zeros. */
static LLVMValueRef load_staged_if(tn_emitter *e, access a, LLVMValueRef test) {
    LLVMTypeRef type = tn_llvm_type(e, a.type, a.mask.lanes);
    if (LLVMIsNull(test))
        return tn_llvm_load(e, type, a.address, lane_bytes(a));
    tn_fork fork = tn_llvm_if_rarely(e, test);
    tn_llvm_store(e, LLVMConstNull(type), staging(e), lane_bytes(a));
    tn_emit_lane_copy(e, staging(e), a.address, lane_bytes(a), a.mask);
    return tn_llvm_load(e, type, tn_llvm_end_if_with(e, fork, staging(e), a.address),
                        lane_bytes(a));
}

static LLVMValueRef load(tn_emitter *e, access a) {
    LLVMTypeRef type = tn_llvm_type(e, a.type, a.mask.lanes);
    int count = tn_mask_known_count(a.mask);
    if (!count)
        return LLVMConstNull(type);
    if (count > 0 && a.mask.scalar) {
        a.address = tn_emit_address_if(e, a.mask.scalar, a.address, total_bytes(a));
        a.mask.scalar = NULL;
    }
    if (count == a.mask.lanes)
        return tn_llvm_load(e, type, a.address, lane_bytes(a));
    if (prefers_pieces(e, a, count, false) || a.mask.lanes > MOST_MASK_BITS)
        return load_halves(e, a);
    if (has_instruction(e, a))
        return load_under_mask(e, a);
    if (!a.lies_inside)
        return load_staged_if(e, a, tn_mask_is_partial(e, a.mask));
    LLVMValueRef overhangs = LLVMBuildNot(e->b, tn_emit_node(e, a.lies_inside), "");
    return blend(e, a, load_staged_if(e, a, overhangs), LLVMConstNull(type));
}

static access access_to(tn_emitter *e, const tn_buffer *buffer, const tn_index *offset,
                        const tn_node *mask, int lanes) {
    LLVMValueRef address = tn_emit_address(
        e, buffer, buffer->storage == TN_STORAGE_REGISTER ? NULL : offset, lanes > 1);
    return (access){address, buffer->type, .mask = tn_emit_mask(e, mask, lanes)};
}

static LLVMValueRef read_register(tn_emitter *e, access a) {
    LLVMTypeRef type = tn_llvm_type(e, a.type, a.mask.lanes);
    TN_ASSERT(e->c, type == LLVMGetAllocatedType(a.address));
    return LLVMBuildLoad2(e->b, type, a.address, "");
}

LLVMValueRef tn_emit_load(tn_emitter *e, const tn_node *node) {
    access a = access_to(e, node->buffer, node->index, node->operands[0], node->lanes);
    a.lies_inside = node->count > 1 ? node->operands[1] : NULL;
    if (node->buffer->storage != TN_STORAGE_REGISTER)
        return load(e, a);
    LLVMValueRef value = read_register(e, a);
    return blend(e, a, value, LLVMConstNull(LLVMTypeOf(value)));
}

LLVMValueRef tn_emit_load_from(tn_emitter *e, LLVMValueRef address, tn_type type, tn_mask mask) {
    return load(e, (access){address, type, .mask = mask});
}

static void stream_pieces(tn_emitter *e, access a, LLVMValueRef value, int piece_bytes) {
    LLVMMetadataRef one = LLVMValueAsMetadata(tn_llvm_i32(e, 1));
    int lanes = piece_bytes / lane_bytes(a);
    for (int first = 0; first < a.mask.lanes; first += lanes) {
        LLVMValueRef address = tn_llvm_advance(e, a.address, (int64_t)first * lane_bytes(a));
        LLVMValueRef store = tn_llvm_store(e, tn_llvm_slice(e, value, first, lanes), address,
                                           e->can.streams_unaligned ? lane_bytes(a) : piece_bytes);
        tn_llvm_annotate(e, store, "nontemporal", &one, 1);
    }
}

/* Streams in pieces of `bytes`, or of the least size, if the address allows. */
static void stream_if_aligned(tn_emitter *e, access a, LLVMValueRef value, int bytes) {
    LLVMValueRef excess =
        tn_llvm_apply_to(e, LLVMAnd, LLVMBuildPtrToInt(e->b, a.address, e->i64, ""), bytes - 1);
    tn_fork fork = tn_llvm_if(e, tn_llvm_compare_to(e, LLVMIntEQ, excess, 0));
    stream_pieces(e, a, value, bytes);
    fork = tn_llvm_else(e, fork);
    if (bytes > STREAMED_PIECE_BYTES)
        stream_if_aligned(e, a, value, STREAMED_PIECE_BYTES);
    else
        tn_llvm_store(e, value, a.address, lane_bytes(a));
    tn_llvm_end_if(e, fork);
}

static void store_whole(tn_emitter *e, access a, LLVMValueRef value, tn_streaming streaming) {
    int bytes = total_bytes(a);
    if (streaming == TN_CACHED || bytes < STREAMED_PIECE_BYTES) {
        tn_llvm_store(e, value, a.address, lane_bytes(a));
        return;
    }
    e->frame->streams = true;
    if (streaming == TN_STREAMED_ALIGNED || e->can.streams_unaligned)
        stream_pieces(e, a, value, bytes);
    else
        stream_if_aligned(e, a, value,
                          bytes < e->target->vector_bytes ? bytes : e->target->vector_bytes);
}

/* Without mask registers, some CPUs take longer for a masked store than for a copy in pieces. */
static void store_partly(tn_emitter *e, access a, LLVMValueRef value) {
    bool is_leading = !a.mask.vector && a.mask.lanes > 1;
    if (has_instruction(e, a) && (e->target->has_masks || !is_leading)) {
        store_under_mask(e, a, value);
        return;
    }
    tn_llvm_store(e, value, staging(e), lane_bytes(a));
    if (is_leading)
        tn_emit_leading_copy(e, a.address, staging(e), lane_bytes(a), a.mask);
    else
        tn_emit_lane_copy(e, a.address, staging(e), lane_bytes(a), a.mask);
}

static void store(tn_emitter *e, access a, LLVMValueRef value, tn_streaming streaming) {
    int count = tn_mask_known_count(a.mask), half = a.mask.lanes / 2;
    if (!count)
        return;
    if (a.mask.scalar) {
        tn_fork fork = tn_llvm_if(e, a.mask.scalar);
        a.mask.scalar = NULL;
        store(e, a, value, streaming);
        tn_llvm_end_if(e, fork);
    } else if (count == a.mask.lanes) {
        store_whole(e, a, value, streaming);
    } else if (prefers_pieces(e, a, count, true) || a.mask.lanes > MOST_MASK_BITS) {
        store(e, half_of(e, a, false), tn_llvm_slice(e, value, 0, half), TN_CACHED);
        store(e, half_of(e, a, true), tn_llvm_slice(e, value, half, half), TN_CACHED);
    } else if (has_instruction(e, a) && e->target->has_masks && streaming == TN_CACHED) {
        store_under_mask(e, a, value);
    } else {
        tn_fork fork = tn_llvm_if_rarely(e, tn_mask_is_partial(e, a.mask));
        store_partly(e, a, value);
        fork = tn_llvm_else(e, fork);
        store_whole(e, a, value, streaming);
        tn_llvm_end_if(e, fork);
    }
}

void tn_emit_store(tn_emitter *e, const tn_statement *s, LLVMValueRef value) {
    access a = access_to(e, s->store.buffer, s->store.offset, s->store.mask, s->store.value->lanes);
    if (s->store.buffer->storage == TN_STORAGE_REGISTER)
        LLVMBuildStore(e->b, blend(e, a, value, read_register(e, a)), a.address);
    else
        store(e, a, value, s->store.streaming);
    tn_frame_clobber(e, s->store.buffer);
}

void tn_emit_prefetch(tn_emitter *e, const tn_statement *s) {
    enum { FOR_READING = 0, INTO_EVERY_CACHE = 3, DATA = 1 };
    LLVMValueRef address = tn_emit_address(e, s->store.buffer, s->store.offset, false);
    tn_llvm_operation(e, "llvm.prefetch",
                      TN_VALUES(address, tn_llvm_i32(e, FOR_READING),
                                tn_llvm_i32(e, INTO_EVERY_CACHE), tn_llvm_i32(e, DATA)));
}

void tn_emit_fence(tn_emitter *e) {
    if (e->target->backend->emit_fence)
        e->target->backend->emit_fence(e);
}
