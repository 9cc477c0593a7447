/* The storage of buffers: registers, tables, the stack and the heap. A function that returns early
 * first frees what it holds. */
#include "codegen/emitter.h"

static void emit_with(tn_emitter *e, const tn_buffer *buffer, LLVMValueRef address,
                      const tn_statement *body) {
    tn_frame_open(e);
    tn_frame_bind(e, buffer, address);
    tn_emit_statement(e, body);
    tn_frame_close(e);
}

void tn_emit_free(tn_emitter *e, LLVMValueRef memory) {
    tn_llvm_library(e, e->unit->uses_runtime ? "tn_scratch_release" : "free", e->nothing, &memory,
                    1);
}

void tn_emit_return_if(tn_emitter *e, LLVMValueRef fails, tn_result result) {
    tn_fork fork = tn_llvm_if_rarely(e, fails);
    TN_EACH (memory, e->frame->allocations)
        tn_emit_free(e, memory);
    LLVMBuildRet(e->b, tn_llvm_i32(e, result));
    tn_llvm_end_if(e, fork);
}

static LLVMValueRef bytes_of(tn_emitter *e, const tn_buffer *buffer) {
    /* More than any machine has, and so refused, but not so much that the bytes could overflow. */
    const int64_t too_many = (int64_t)1 << 59;
    LLVMValueRef count = tn_emit_operator(
        e, TN_OP_MIN, TN_U64,
        (LLVMValueRef[]){tn_emit_index(e, buffer->size), tn_llvm_i64(e, too_many)});
    return tn_llvm_apply_to(e, LLVMMul, count, tn_type_size(buffer->type));
}

static LLVMValueRef acquire(tn_emitter *e, LLVMValueRef bytes) {
    if (e->unit->uses_runtime)
        return tn_llvm_library(e, "tn_scratch_acquire", e->pointer, &bytes, 1);
    /* aligned_alloc wants a multiple of the alignment, and may give null for 0. */
    bytes = tn_llvm_apply_to(e, LLVMAdd,
                             tn_llvm_apply_to(e, LLVMOr, bytes, TN_BUFFER_ALIGNMENT - 1), 1);
    return tn_llvm_library(e, "aligned_alloc", e->pointer,
                           TN_VALUES(tn_llvm_i64(e, TN_BUFFER_ALIGNMENT), bytes));
}

/* Takes whole lines from the function's one alloca, whose count grows to the most that are ever in
 * use. The caller gives the room back by restoring the frame's `stack_lines`. */
static LLVMValueRef take_stack(tn_emitter *e, int64_t bytes) {
    enum { LINE = TN_BUFFER_ALIGNMENT };
    tn_frame *frame = e->frame;
    int64_t start = frame->stack_lines;
    frame->stack_lines += (bytes - 1) / LINE + 1;
    if (!frame->stack) {
        frame->stack = tn_llvm_local(e, LLVMArrayType2(e->i8, LINE), "stack");
        LLVMSetAlignment(frame->stack, LINE);
    }
    if (frame->stack_lines > LLVMConstIntGetSExtValue(LLVMGetOperand(frame->stack, 0)))
        LLVMSetOperand(frame->stack, 0, tn_llvm_i32(e, frame->stack_lines));
    return tn_llvm_advance(e, frame->stack, start * LINE);
}

/* Scratch memory of run-time size comes from the stack in a call that needs little. */
static void emit_on_stack_or_heap(tn_emitter *e, const tn_buffer *buffer,
                                  const tn_statement *body) {
    int64_t used = e->frame->stack_lines;
    LLVMValueRef bytes = bytes_of(e, buffer), stack = take_stack(e, TN_MOST_STACK_BYTES);
    LLVMValueRef is_large = tn_llvm_compare_to(e, LLVMIntUGT, bytes, TN_MOST_STACK_BYTES);
    tn_fork fork = tn_llvm_if(e, is_large);
    LLVMValueRef heap = tn_llvm_end_if_with(e, fork, acquire(e, bytes), LLVMConstNull(e->pointer));
    LLVMValueRef memory = tn_llvm_select(e, is_large, heap, stack);
    tn_emit_return_if(e, LLVMBuildIsNull(e->b, memory, ""), TN_ERROR_MEMORY);
    TN_PUSH(e->c, e->frame->allocations, heap);
    emit_with(e, buffer, memory, body);
    e->frame->allocations.count--;
    e->frame->stack_lines = used;
    fork = tn_llvm_if(e, is_large);
    tn_emit_free(e, heap);
    tn_llvm_end_if(e, fork);
}

static void emit_on_heap(tn_emitter *e, const tn_buffer *buffer, const tn_statement *body) {
    LLVMValueRef memory = acquire(e, bytes_of(e, buffer));
    tn_emit_return_if(e, LLVMBuildIsNull(e->b, memory, ""), TN_ERROR_MEMORY);
    TN_PUSH(e->c, e->frame->allocations, memory);
    emit_with(e, buffer, memory, body);
    e->frame->allocations.count--;
    if (buffer->storage == TN_STORAGE_HEAP)
        tn_emit_free(e, memory);
}

static void emit_on_stack(tn_emitter *e, const tn_buffer *buffer, const tn_statement *body) {
    int64_t count = tn_index_greatest(e->c, buffer->size), used = e->frame->stack_lines;
    TN_ASSERT(e->c, count >= 0 && count <= INT32_MAX);
    emit_with(e, buffer, take_stack(e, count * tn_type_size(buffer->type)), body);
    e->frame->stack_lines = used;
}

/* Starts at zero, so that LLVM does not keep a value alive from an outer loop's last iteration. */
static void emit_in_register(tn_emitter *e, const tn_buffer *buffer, const tn_statement *body) {
    LLVMTypeRef type = tn_llvm_type(e, buffer->type, buffer->lanes);
    LLVMValueRef local = tn_llvm_local(e, type, buffer->name);
    LLVMBuildStore(e->b, LLVMConstNull(type), local);
    emit_with(e, buffer, local, body);
}

/* The values of a table, which all the functions of a module share. */
static LLVMValueRef define_table(tn_emitter *e, const tn_buffer *buffer) {
    const char *name = tn_format(e->c, "table.%d.data", buffer->id);
    LLVMValueRef global = LLVMGetNamedGlobal(e->module, name);
    if (global)
        return global;
    LLVMValueRef *values = TN_NEW(e->c, LLVMValueRef, buffer->size->constant);
    for (int64_t i = 0; i < buffer->size->constant; i++)
        values[i] = tn_emit_node(e, tn_node_integer(e->c, buffer->type, buffer->values[i].integer));
    LLVMValueRef array =
        LLVMConstArray2(tn_llvm_type(e, buffer->type, 1), values, (uint64_t)buffer->size->constant);
    global = tn_llvm_define_constant(e, name, array);
    LLVMSetAlignment(global, TN_BUFFER_ALIGNMENT);
    return global;
}

void tn_emit_allocation(tn_emitter *e, const tn_statement *allocation) {
    const tn_buffer *buffer = allocation->memory.buffer, *parent = allocation->memory.parent;
    if (parent) {
        LLVMValueRef offset = tn_emit_index(e, allocation->memory.offset);
        LLVMValueRef start = tn_emit_address(e, parent, NULL, false);
        emit_with(e, buffer, LLVMBuildGEP2(e->b, e->i8, start, &offset, 1, buffer->name),
                  allocation->body);
    } else if (buffer->storage == TN_STORAGE_REGISTER) {
        emit_in_register(e, buffer, allocation->body);
    } else if (buffer->storage == TN_STORAGE_TABLE) {
        emit_with(e, buffer, define_table(e, buffer), allocation->body);
    } else if (buffer->storage == TN_STORAGE_STACK) {
        emit_on_stack(e, buffer, allocation->body);
    } else if (buffer->storage == TN_STORAGE_HEAP && buffer->size->count) {
        emit_on_stack_or_heap(e, buffer, allocation->body);
    } else {
        TN_ASSERT(e->c, buffer->storage == TN_STORAGE_HEAP || buffer->storage == TN_STORAGE_STATE);
        emit_on_heap(e, buffer, allocation->body);
    }
}
