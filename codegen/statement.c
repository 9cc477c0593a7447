/* Statements: blocks, loops, branches, lets and calls. */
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
    static const char name[] = "llvm.loop.align";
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
    LLVMMetadataRef list = tn_llvm_annotate(e, repeat, "llvm.loop", hints, TN_COUNT(hints));
    LLVMMetadataReplaceAllUsesWith(hints[0], list);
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
    if (e->frame->is_wide) {
        tn_frame_open(e); /* so that the body reuses none of the steps to the value */
        LLVMValueRef value = let_value(e, let);
        tn_frame_close(e);
        tn_frame_open(e);
        tn_frame_bind_stored(e, let->let.var, value);
    } else if (alias && alias->var) {
        /* Another name for a variable is as invariant as that is. */
        tn_frame_open(e);
        tn_frame_record(e, tn_frame_entry(e, let->let.var, NULL, NULL),
                        tn_frame_lookup(e, alias->var, alias->var->name), e->frame->scope);
    } else {
        LLVMValueRef value = let_value(e, let);
        tn_frame_open(e);
        tn_frame_bind(e, let->let.var, value);
    }
    tn_emit_statement(e, let->body);
    tn_frame_close(e);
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

/* Emits the first statement, with any that are better emitted together with it. Gives how many. */
static int emit_next(tn_emitter *e, const tn_statement *const *statements, int available) {
    int together = tn_emit_chains(e, statements, available);
    if (together)
        return together;
    tn_emit_statement(e, statements[0]);
    return 1;
}

static void emit_block(tn_emitter *e, const tn_statement *block) {
    if (e->target->has_lane_fma)
        block = tn_share_lane_loads(e->c, e->target, block);
    if (e->frame->is_wide) {
        TN_EACH (statement, block->block)
            emit_scoped(e, statement);
        return;
    }
    for (int at = 0; at < block->block.count;)
        at += emit_next(e, block->block.items + at, block->block.count - at);
}

void tn_emit_statement(tn_emitter *e, const tn_statement *s) {
    switch (s->kind) {
    case TN_BLOCK: emit_block(e, s); break;
    case TN_FOR: emit_loop(e, s); break;
    case TN_IF: emit_if(e, s); break;
    case TN_LET: emit_let(e, s); break;
    case TN_ALLOCATE: tn_emit_allocation(e, s); break;
    case TN_STORE: tn_emit_store(e, s, tn_emit_node(e, s->store.value)); break;
    case TN_PREFETCH: tn_emit_prefetch(e, s); break;
    case TN_CALL: emit_call(e, s); break;
    case TN_OUTLINE: tn_emit_outline(e, s); break;
    case TN_CHECK:
        tn_emit_return_if(e, LLVMBuildNot(e->b, tn_emit_node(e, s->check.test), ""),
                          s->check.result);
        break;
    case TN_KEEP:
        LLVMBuildStore(e->b, tn_emit_address(e, s->memory.buffer, NULL, false),
                       tn_emit_address(e, s->memory.to, NULL, false));
        break;
    case TN_RELEASE: tn_emit_free(e, tn_emit_address(e, s->memory.buffer, NULL, false)); break;
    }
}
