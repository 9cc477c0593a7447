/* Remembers values for as long as they dominate and the memory that they read is unchanged. */
#include "codegen/emitter.h"

#include <limits.h>

void tn_frame_open(tn_emitter *e) {
    e->frame->scope = TN_MAKE(e->c, tn_scope, .outer = e->frame->scope);
}

void tn_frame_close(tn_emitter *e) {
    e->frame->scope->is_closed = true;
    e->frame->scope = e->frame->scope->outer;
}

tn_known *tn_frame_entry(tn_emitter *e, const void *first, const void *second, const void *third) {
    tn_known blank = {.key = {first, second, third}};
    return tn_intern(e->c, &e->frame->known, &blank, sizeof blank.key, sizeof blank, NULL);
}

bool tn_frame_holds(tn_emitter *e, const tn_known *known, uint64_t buffers) {
    if (!known->scope || known->scope->is_closed)
        return false;
    for (; buffers; buffers &= buffers - 1)
        if (e->frame->stored_at[__builtin_ctzll(buffers)] > known->time)
            return false;
    return true;
}

void tn_frame_record(tn_emitter *e, tn_known *known, tn_placed placed, const tn_scope *scope) {
    known->placed = placed;
    known->scope = scope;
    known->stored = NULL;
    known->time = e->frame->clock;
}

void tn_frame_bind(tn_emitter *e, const void *thing, LLVMValueRef value) {
    tn_frame_record(e, tn_frame_entry(e, thing, NULL, NULL),
                    (tn_placed){value, e->frame->loops.count}, e->frame->scope);
}

void tn_frame_bind_stored(tn_emitter *e, const void *thing, LLVMValueRef value) {
    LLVMValueRef home = tn_llvm_local(e, LLVMTypeOf(value), "");
    LLVMBuildStore(e->b, value, home);
    tn_frame_bind(e, thing, home);
    tn_frame_entry(e, thing, NULL, NULL)->stored = LLVMTypeOf(value);
}

void tn_frame_bind_stored_address(tn_emitter *e, const tn_buffer *buffer) {
    tn_frame_bind(e, buffer->address, tn_frame_entry(e, buffer, NULL, NULL)->placed.value);
    tn_frame_entry(e, buffer->address, NULL, NULL)->stored = e->i64;
}

void tn_frame_pin(tn_emitter *e, const void *thing, LLVMValueRef value) {
    tn_frame_bind(e, thing, value);
    tn_frame_entry(e, thing, NULL, NULL)->time = INT_MAX;
}

tn_placed tn_frame_lookup(tn_emitter *e, const void *thing, const char *name) {
    const tn_known *known = tn_frame_entry(e, thing, NULL, NULL);
    if (!tn_frame_holds(e, known, 0))
        tn_fail(e->c, TN_NOWHERE, "internal error: '%s' is used outside its scope", name);
    if (!known->stored)
        return known->placed;
    return (tn_placed){LLVMBuildLoad2(e->b, known->stored, known->placed.value, name),
                       e->frame->loops.count};
}

void tn_frame_clobber(tn_emitter *e, const tn_buffer *buffer) {
    tn_frame *frame = e->frame;
    frame->clock++;
    for (int bit = 0; !buffer && bit < TN_COUNT(frame->stored_at); bit++)
        frame->stored_at[bit] = frame->clock;
    if (buffer)
        frame->stored_at[buffer->id % TN_COUNT(frame->stored_at)] = frame->clock;
}
