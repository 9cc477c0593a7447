/* Control flow and allocation. */
#include "codegen/emitter.h"

#include <llvm-c/DebugInfo.h>

static void emit_scoped(tn_emitter *e, const tn_statement *statement) {
    tn_frame_open(e);
    tn_emit_statement(e, statement);
    tn_frame_close(e);
}

/* A core fetches one cache line of code in a cycle, so a loop of a few instructions takes twice as
 * long if it lies in two. `repeat` is the branch that ends its one block. */
static void align_if_short(tn_emitter *e, LLVMValueRef repeat) {
    enum { SHORT = 32 };
    static const char name[] = "llvm.loop.align", kind[] = "llvm.loop";
    LLVMValueRef earlier = repeat;
    for (int i = 0; earlier && i < SHORT; i++)
        earlier = LLVMGetPreviousInstruction(earlier);
    if (earlier)
        return;
    LLVMMetadataRef hint[] = {LLVMMDStringInContext2(e->llvm, name, sizeof name - 1),
                              LLVMValueAsMetadata(tn_llvm_i32(e, e->target->line_bytes))};
    /* A loop's list of hints starts with itself. */
    LLVMMetadataRef hints[] = {LLVMTemporaryMDNode(e->llvm, NULL, 0),
                               LLVMMDNodeInContext2(e->llvm, hint, TN_COUNT(hint))};
    LLVMValueRef list =
        LLVMMetadataAsValue(e->llvm, LLVMMDNodeInContext2(e->llvm, hints, TN_COUNT(hints)));
    LLVMSetMetadata(repeat, LLVMGetMDKindIDInContext(e->llvm, kind, sizeof kind - 1), list);
    LLVMMetadataReplaceAllUsesWith(hints[0], LLVMValueAsMetadata(list));
}

void tn_emit_iterations(tn_emitter *e, const tn_statement *loop, LLVMValueRef begin,
                        LLVMValueRef end) {
    tn_frame *frame = e->frame;
    const tn_var *var = loop->loop.var;
    tn_frame_open(e);
    tn_hoist_invariants(e, loop);
    LLVMBasicBlockRef before = LLVMGetInsertBlock(e->b);
    LLVMBasicBlockRef body = tn_llvm_block(e, tn_format(e->c, "for.%s", var->name));
    TN_PUSH(e->c, frame->loops, (tn_preheader){LLVMBuildBr(e->b, body), frame->scope});
    tn_frame_open(e);
    tn_frame_clobber(e, NULL);
    tn_llvm_enter(e, body);
    LLVMValueRef value = LLVMBuildPhi(e->b, e->i64, var->name);
    tn_frame_bind(e, var, value);
    tn_emit_statement(e, loop->body);

    LLVMValueRef next = LLVMBuildNSWAdd(e->b, value, tn_llvm_i64(e, 1), "");
    LLVMBasicBlockRef sources[] = {before, LLVMGetInsertBlock(e->b)};
    LLVMAddIncoming(value, (LLVMValueRef[]){begin, next}, sources, 2);
    LLVMBasicBlockRef after = tn_llvm_block(e, "after");
    LLVMValueRef repeat =
        LLVMBuildCondBr(e->b, LLVMBuildICmp(e->b, LLVMIntNE, next, end, ""), body, after);
    if (sources[1] == body)
        align_if_short(e, repeat);
    tn_llvm_enter(e, after);
    frame->loops.count--;
    tn_frame_close(e);
    tn_frame_close(e);
}

static void emit_loop(tn_emitter *e, const tn_statement *loop) {
    if (loop->loop.kind == TN_LOOP_PARALLEL && e->unit->uses_runtime) {
        tn_emit_parallel(e, loop);
        return;
    }
    LLVMValueRef begin = tn_emit_index(e, loop->loop.begin), end = tn_emit_index(e, loop->loop.end);
    bool is_entered = tn_loop_is_entered(e->c, loop);
    tn_fork guard = {0};
    if (!is_entered)
        guard = tn_llvm_if(e, LLVMBuildICmp(e->b, LLVMIntSLT, begin, end, ""));
    tn_frame_open(e);
    if (loop->loop.worker)
        tn_frame_bind(e, loop->loop.worker, tn_llvm_i64(e, 0));
    tn_emit_iterations(e, loop, begin, end);
    tn_frame_close(e);
    if (!is_entered)
        tn_llvm_end_if(e, guard);
}

static void emit_if(tn_emitter *e, const tn_statement *branch) {
    tn_fork fork = tn_llvm_if(e, tn_emit_node(e, branch->branch.test));
    emit_scoped(e, branch->body);
    if (!tn_statement_is_nothing(branch->branch.otherwise)) {
        fork = tn_llvm_else(e, fork);
        emit_scoped(e, branch->branch.otherwise);
    }
    tn_llvm_end_if(e, fork);
}

static void emit_with(tn_emitter *e, const void *thing, LLVMValueRef value,
                      const tn_statement *body) {
    tn_frame_open(e);
    tn_frame_bind(e, thing, value);
    tn_emit_statement(e, body);
    tn_frame_close(e);
}

static LLVMValueRef let_value(tn_emitter *e, const tn_statement *let) {
    if (!let->let.asks_pool)
        return tn_emit_node(e, let->let.value);
    LLVMValueRef one = tn_llvm_i64(e, 1);
    if (!e->unit->uses_runtime)
        return one;
    tn_fork fork = tn_llvm_if(e, tn_emit_node(e, let->let.value));
    LLVMValueRef count = tn_llvm_library(e, "tn_thread_count", e->i32, NULL, 0);
    return tn_llvm_end_if_with(e, fork, LLVMBuildSExt(e->b, count, e->i64, ""), one);
}

static void emit_let(tn_emitter *e, const tn_statement *let) {
    const tn_node *given = let->let.value;
    const tn_atom *alias = given->op == TN_OP_INDEX ? tn_index_as_atom(given->index) : NULL;
    /* Another name for a variable is as invariant as that is. */
    if (alias && alias->var && !e->frame->is_wide) {
        tn_frame_open(e);
        tn_frame_record(e, tn_frame_entry(e, let->let.var, NULL, NULL),
                        tn_frame_lookup(e, alias->var, alias->var->name), e->frame->scope);
        tn_emit_statement(e, let->body);
        tn_frame_close(e);
        return;
    }
    if (!e->frame->is_wide) {
        emit_with(e, let->let.var, let_value(e, let), let->body);
        return;
    }
    tn_frame_open(e); /* so that the body reuses none of the steps to the value */
    LLVMValueRef value = let_value(e, let);
    tn_frame_close(e);
    tn_frame_open(e);
    tn_frame_bind_stored(e, let->let.var, value);
    tn_emit_statement(e, let->body);
    tn_frame_close(e);
}

static void emit_free(tn_emitter *e, LLVMValueRef memory) {
    tn_llvm_library(e, e->unit->uses_runtime ? "tn_scratch_release" : "free", e->nothing, &memory,
                    1);
}

static void return_if(tn_emitter *e, LLVMValueRef fails, tn_result result) {
    tn_fork fork = tn_llvm_if_rarely(e, fails);
    TN_EACH (memory, e->frame->allocations)
        emit_free(e, memory);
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

/* The caller gives the room back by restoring the frame's `stack_lines`. */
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
    return_if(e, LLVMBuildIsNull(e->b, memory, ""), TN_ERROR_MEMORY);
    TN_PUSH(e->c, e->frame->allocations, heap);
    emit_with(e, buffer, memory, body);
    e->frame->allocations.count--;
    e->frame->stack_lines = used;
    fork = tn_llvm_if(e, is_large);
    emit_free(e, heap);
    tn_llvm_end_if(e, fork);
}

static void emit_on_heap(tn_emitter *e, const tn_buffer *buffer, const tn_statement *body) {
    LLVMValueRef memory = acquire(e, bytes_of(e, buffer));
    return_if(e, LLVMBuildIsNull(e->b, memory, ""), TN_ERROR_MEMORY);
    TN_PUSH(e->c, e->frame->allocations, memory);
    emit_with(e, buffer, memory, body);
    e->frame->allocations.count--;
    if (buffer->storage == TN_STORAGE_HEAP)
        emit_free(e, memory);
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

static void emit_allocation(tn_emitter *e, const tn_statement *allocation) {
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

static void emit_call(tn_emitter *e, const tn_statement *call) {
    tn_call_arguments given = call->call.arguments;
    LLVMValueRef *values = TN_NEW(e->c, LLVMValueRef, given.count);
    for (int i = 0; i < given.count; i++) {
        tn_call_argument argument = given.items[i];
        values[i] = argument.buffer ? tn_emit_address(e, argument.buffer, argument.offset, false)
                                    : tn_emit_node(e, argument.value);
        /* C's calling conventions widen what is narrower than an int. */
        if (!argument.buffer && tn_type_size(argument.value->type) < 4)
            values[i] = LLVMBuildIntCast2(e->b, values[i], e->i32,
                                          tn_type_is_signed(argument.value->type), "");
    }
    if (call->call.is_overlap_search)
        tn_llvm_call(e, tn_emit_overlap_search(e), values, given.count);
    else
        tn_llvm_extern(e, call->call.symbol, values, given.count);
    tn_frame_clobber(e, NULL);
}

static void emit_block(tn_emitter *e, const tn_statement *block) {
    if (e->target->has_lane_fma)
        block = tn_share_lane_loads(e->c, e->target, block);
    if (e->frame->is_wide) {
        TN_EACH (statement, block->block)
            emit_scoped(e, statement);
        return;
    }
    for (int at = 0; at < block->block.count;) {
        int together = tn_emit_chains(e, block->block.items + at, block->block.count - at);
        if (together)
            at += together;
        else
            tn_emit_statement(e, block->block.items[at++]);
    }
}

void tn_emit_statement(tn_emitter *e, const tn_statement *s) {
    switch (s->kind) {
    case TN_BLOCK: emit_block(e, s); break;
    case TN_FOR: emit_loop(e, s); break;
    case TN_IF: emit_if(e, s); break;
    case TN_LET: emit_let(e, s); break;
    case TN_ALLOCATE: emit_allocation(e, s); break;
    case TN_STORE: tn_emit_store(e, s, tn_emit_node(e, s->store.value)); break;
    case TN_PREFETCH: tn_emit_prefetch(e, s); break;
    case TN_CALL: emit_call(e, s); break;
    case TN_OUTLINE: tn_emit_outline(e, s); break;
    case TN_CHECK:
        return_if(e, LLVMBuildNot(e->b, tn_emit_node(e, s->check.test), ""), s->check.result);
        break;
    case TN_KEEP:
        LLVMBuildStore(e->b, tn_emit_address(e, s->memory.buffer, NULL, false),
                       tn_emit_address(e, s->memory.to, NULL, false));
        break;
    case TN_RELEASE: emit_free(e, tn_emit_address(e, s->memory.buffer, NULL, false)); break;
    }
}
