/* LLVM functions for entry points, outlines and the bodies of parallel loops. Bodies of one shape
 * share a function, across variants too if the older variant's code is as good. */
#include "codegen/emitter.h"

#include <string.h>

typedef enum purpose { RETURNS_RESULT, RETURNS_NOTHING, OUTLINE, TASK } purpose;

/* The parameters of a tn_task. */
enum { TASK_CLOSURE, TASK_BEGIN, TASK_END, TASK_WORKER };

typedef struct request {
    purpose purpose;
    const char *name;
    tn_formals formals;
    const tn_statement *body; /* of a task: the loop */
    bool is_wide;
} request;

typedef struct routine {
    LLVMValueRef function;
    const tn_target *target;
    bool streams; /* and leaves the fence to its caller */
} routine;

static LLVMTypeRef *types_of(tn_emitter *e, tn_formals formals) {
    LLVMTypeRef *types = TN_NEW(e->c, LLVMTypeRef, formals.count);
    for (int i = 0; i < formals.count; i++)
        types[i] =
            formals.items[i].buffer ? e->pointer : tn_llvm_type(e, formals.items[i].var->type, 1);
    return types;
}

static LLVMTypeRef closure_type(tn_emitter *e, tn_formals formals) {
    return LLVMStructTypeInContext(e->llvm, types_of(e, formals), (unsigned)formals.count, false);
}

static LLVMTypeRef signature(tn_emitter *e, const request *r) {
    if (r->purpose == TASK)
        return LLVMFunctionType(e->nothing, TN_TYPES(e->pointer, e->i64, e->i64, e->i64), false);
    return LLVMFunctionType(r->purpose == RETURNS_RESULT ? e->i32 : e->nothing,
                            types_of(e, r->formals), (unsigned)r->formals.count, false);
}

static const void *thing_of(tn_formal formal) {
    return formal.buffer ? (const void *)formal.buffer : formal.var;
}

static void bind(tn_emitter *e, tn_formal formal, LLVMValueRef value) {
    tn_llvm_rename(value, formal.buffer ? formal.buffer->name : formal.var->name);
    tn_frame_bind(e, thing_of(formal), value);
    if (formal.buffer && formal.buffer->address)
        tn_frame_bind(e, formal.buffer->address, LLVMBuildPtrToInt(e->b, value, e->i64, ""));
}

static void emit_task_body(tn_emitter *e, const request *r, LLVMValueRef function) {
    LLVMTypeRef type = closure_type(e, r->formals);
    for (unsigned i = 0; i < (unsigned)r->formals.count; i++) {
        LLVMValueRef field =
            LLVMBuildStructGEP2(e->b, type, LLVMGetParam(function, TASK_CLOSURE), i, "");
        bind(e, r->formals.items[i],
             LLVMBuildLoad2(e->b, LLVMStructGetTypeAtIndex(type, i), field, ""));
    }
    if (r->body->loop.worker)
        tn_frame_bind(e, r->body->loop.worker, LLVMGetParam(function, TASK_WORKER));
    tn_emit_iterations(e, r->body, LLVMGetParam(function, TASK_BEGIN),
                       LLVMGetParam(function, TASK_END));
}

static void emit_plain_body(tn_emitter *e, const request *r, LLVMValueRef function) {
    for (unsigned i = 0; i < (unsigned)r->formals.count; i++) {
        bind(e, r->formals.items[i], LLVMGetParam(function, i));
        if (r->formals.items[i].is_unaliased)
            LLVMAddAttributeAtIndex(function, i + 1, tn_llvm_attribute(e, "noalias", 0));
    }
    tn_emit_statement(e, r->body);
}

/* Values that live through thousands of checks and calls take quadratic time to give registers,
 * so the parameters stay in memory. */
static void emit_wide_body(tn_emitter *e, const request *r, LLVMValueRef function) {
    tn_llvm_mark_optnone(e, function);
    e->frame->is_wide = true;
    TN_EACH (formal, r->formals) {
        tn_frame_bind_stored(e, thing_of(formal), LLVMGetParam(function, (unsigned)formal_at));
        if (formal.buffer)
            tn_frame_bind_stored_address(e, formal.buffer);
    }
    tn_emit_statement(e, r->body);
}

static routine define(tn_emitter *e, const request *r) {
    tn_frame *caller = e->frame;
    LLVMBasicBlockRef call_site = LLVMGetInsertBlock(e->b);
    e->frame = TN_NEW(e->c, tn_frame, 1);
    e->frame->name = r->name;
    tn_frame_open(e);
    LLVMValueRef function = tn_llvm_define(e, r->name, signature(e, r));
    if (r->purpose == TASK)
        emit_task_body(e, r, function);
    else if (r->is_wide)
        emit_wide_body(e, r, function);
    else
        emit_plain_body(e, r, function);
    if (e->frame->streams && r->purpose != OUTLINE)
        tn_emit_fence(e);
    if (r->purpose == RETURNS_RESULT)
        LLVMBuildRet(e->b, tn_llvm_i32(e, TN_OK));
    else
        LLVMBuildRetVoid(e->b);
    routine made = {function, e->target, e->frame->streams && r->purpose == OUTLINE};
    e->frame = caller;
    if (call_site)
        LLVMPositionBuilderAtEnd(e->b, call_site);
    return made;
}

/* Whether a body of this shape would gain nothing from being compiled again for this target. */
static bool is_as_good(tn_emitter *e, const tn_target *older, tn_code_shape shape) {
    const tn_target *target = e->target;
    if (older == target)
        return true;
    tn_abilities could = older->backend->abilities(older);
    return tn_cpu_bits_cover(tn_target_bits(target), tn_target_bits(older)) &&
           older->vector_bytes == target->vector_bytes && older->has_fma == target->has_fma &&
           could.rounds == e->can.rounds && could.converts_f16 == e->can.converts_f16 &&
           (could.permutes_bytes == e->can.permutes_bytes || !shape.shuffles_bytes);
}

/* A shared function is named after each of its uses, until the name grows unwieldy. */
static void add_name(tn_emitter *e, LLVMValueRef function, const char *name) {
    enum { LONGEST = 120 };
    size_t length = 0;
    const char *so_far = LLVMGetValueName2(function, &length);
    if (length < LONGEST && !strstr(so_far, name))
        tn_llvm_rename(function, tn_format(e->c, "%s.%s", so_far, name));
}

static routine find_or_define(tn_emitter *e, const request *r) {
    tn_code_shape shape = tn_code_shape_of(e->c, r->formals, r->body);
    struct family {
        uint64_t key[3];
        TN_LIST(routine) routines;
    } blank = {.key = {shape.hash[0], shape.hash[1], r->purpose}};
    struct family *family =
        tn_intern(e->c, &e->routines, &blank, sizeof blank.key, sizeof blank, NULL);
    TN_EACH (known, family->routines)
        if (is_as_good(e, known.target, shape)) {
            if (r->purpose == OUTLINE)
                add_name(e, known.function, r->name);
            return known;
        }
    routine made = define(e, r);
    TN_PUSH(e->c, family->routines, made);
    return made;
}

/* Inputs may alias only each other, and tensors that interleave share no element. Temporaries may
 * take turns in the same memory, and so may the views of one buffer. */
static void find_unaliased(tn_context *c, tn_formals formals, const tn_statement *body) {
    tn_statements all = {0};
    tn_statement_collect(c, body, &all);
    tn_pool viewed = {0};
    TN_EACH (s, all)
        if (s->kind == TN_ALLOCATE && s->memory.parent)
            tn_set_add(c, &viewed, s->memory.parent);
    for (tn_formal *f = formals.items; f < formals.items + formals.count; f++)
        f->is_unaliased =
            f->buffer && !tn_set_has(c, &viewed, f->buffer) &&
            (f->buffer->storage == TN_STORAGE_ARGUMENT || f->buffer->storage == TN_STORAGE_STACK);
}

/* What the body uses from outside, but for the counter and worker that a task is given anyway. */
static tn_formals captured(tn_context *c, const tn_statement *body, const tn_var *counter,
                           const tn_var *worker) {
    tn_captures captures = tn_statement_captures(c, body);
    tn_formals formals = {0};
    TN_EACH (buffer, captures.buffers)
        TN_PUSH(c, formals, (tn_formal){.buffer = buffer});
    TN_EACH (var, captures.vars)
        if (var != counter && var != worker)
            TN_PUSH(c, formals, (tn_formal){.var = var});
    return formals;
}

static LLVMValueRef *values_of(tn_emitter *e, tn_formals formals) {
    LLVMValueRef *values = TN_NEW(e->c, LLVMValueRef, formals.count);
    for (int i = 0; i < formals.count; i++) {
        tn_formal formal = formals.items[i];
        TN_ASSERT(e->c, !formal.buffer || formal.buffer->storage != TN_STORAGE_REGISTER);
        values[i] = formal.buffer ? tn_emit_address(e, formal.buffer, NULL, false)
                                  : tn_frame_lookup(e, formal.var, formal.var->name).value;
    }
    return values;
}

void tn_emit_outline(tn_emitter *e, const tn_statement *outline) {
    request r = {OUTLINE, outline->outline, captured(e->c, outline->body, NULL, NULL),
                 .body = outline->body};
    find_unaliased(e->c, r.formals, r.body);
    routine callee = find_or_define(e, &r);
    tn_llvm_call(e, callee.function, values_of(e, r.formals), r.formals.count);
    e->frame->streams |= callee.streams;
    tn_frame_clobber(e, NULL);
}

void tn_emit_parallel(tn_emitter *e, const tn_statement *loop) {
    request r = {TASK, tn_format(e->c, "%s.parallel", e->frame->name),
                 captured(e->c, loop->body, loop->loop.var, loop->loop.worker), .body = loop};
    LLVMValueRef task = find_or_define(e, &r).function;
    LLVMTypeRef type = closure_type(e, r.formals);
    LLVMValueRef closure = tn_llvm_local(e, type, "closure"), *values = values_of(e, r.formals);
    for (unsigned i = 0; i < (unsigned)r.formals.count; i++)
        LLVMBuildStore(e->b, values[i], LLVMBuildStructGEP2(e->b, type, closure, i, ""));
    LLVMValueRef begin = tn_emit_index(e, loop->loop.begin), end = tn_emit_index(e, loop->loop.end);
    LLVMValueRef workers = tn_emit_index(e, loop->loop.workers);
    if (e->streams)
        tn_emit_fence(e);
    tn_fork fork = tn_llvm_if(e, LLVMBuildICmp(e->b, LLVMIntSGT, workers, tn_llvm_i64(e, 1), ""));
    tn_llvm_library(
        e, "tn_parallel_for", e->nothing,
        TN_VALUES(task, closure, begin, end, workers, tn_llvm_i32(e, loop->loop.most_threads)));
    fork = tn_llvm_else(e, fork);
    tn_fork has_work = tn_llvm_if(e, LLVMBuildICmp(e->b, LLVMIntSLT, begin, end, ""));
    tn_llvm_call(e, task, TN_VALUES(closure, begin, end, tn_llvm_i64(e, 0)));
    tn_llvm_end_if(e, has_work);
    tn_llvm_end_if(e, fork);
    tn_frame_clobber(e, NULL);
}

LLVMValueRef tn_emit_function(tn_emitter *e, const tn_function *function) {
    request r = {.purpose = function->entry == TN_ENTRY_RELEASE ? RETURNS_NOTHING : RETURNS_RESULT,
                 .name = "body",
                 .body = function->body,
                 .is_wide = tn_function_is_wide(function)};
    TN_EACH (parameter, function->parameters)
        TN_PUSH(e->c, r.formals, (tn_formal){.buffer = parameter.buffer, .var = parameter.var});
    find_unaliased(e->c, r.formals, r.body);
    e->owner = function->name;
    return find_or_define(e, &r).function;
}
