/* The search for a byte that two tensors share. It is generated, since code may have no runtime.
 *
 * Count up from A's lowest byte and down from B's highest. They share a byte if the distance
 * between those two is a sum of terms step * x with 0 <= x <= last: one for each dimension of
 * either tensor, and one of step 1 for the bytes within their elements. Terms that leave no gap
 * between them merge, and the rest are tried from the largest step down. Where the strides are
 * equal, and each steps over the smaller ones, no term has more than two values to try. */
#include "ir/overlap.h"
#include "codegen/emitter.h"
#include "ir/kernel.h"

/* After this many tries the tensors count as apart. It allows for two in each of 12 dimensions. */
enum { MOST_TRIES = 4 << TN_MAX_RANK };

/* A term has the words of a dimension. */
enum { STEP = TN_DIMENSION_STEP, LAST = TN_DIMENSION_LAST, TERM = TN_DIMENSION_WORDS };
enum { MOST_TERMS = 1 + 2 * TN_MAX_STORED_RANK };

static LLVMValueRef at(tn_emitter *e, LLVMValueRef words, int index) {
    return tn_llvm_advance(e, words, index * (int64_t)sizeof(int64_t));
}

static LLVMValueRef word(tn_emitter *e, LLVMValueRef words, int index) {
    return LLVMBuildLoad2(e->b, e->i64, at(e, words, index), "");
}

static LLVMValueRef variable(tn_emitter *e, LLVMValueRef initial) {
    LLVMValueRef local = tn_llvm_local(e, LLVMTypeOf(initial), "");
    LLVMBuildStore(e->b, initial, local);
    return local;
}

static LLVMValueRef get(tn_emitter *e, LLVMValueRef local) {
    return LLVMBuildLoad2(e->b, LLVMGetAllocatedType(local), local, "");
}

static void set(tn_emitter *e, LLVMValueRef address, LLVMValueRef value) {
    LLVMBuildStore(e->b, value, address);
}

static LLVMValueRef is_below(tn_emitter *e, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildICmp(e->b, LLVMIntULT, a, b, "");
}

/* a + or - step * x */
static LLVMValueRef apply_steps(tn_emitter *e, LLVMOpcode op, LLVMValueRef a, LLVMValueRef step,
                                LLVMValueRef x) {
    return tn_llvm_apply(e, op, a, tn_llvm_apply(e, LLVMMul, step, x));
}

static void copy_term(tn_emitter *e, LLVMValueRef to, LLVMValueRef from) {
    for (int i = 0; i < TERM; i++)
        set(e, at(e, to, i), word(e, from, i));
}

/* Leaves at once with a bool, which is a byte as in C. */
static void answer_if(tn_emitter *e, LLVMValueRef test, bool answer) {
    tn_fork fork = tn_llvm_if(e, test);
    LLVMBuildRet(e->b, LLVMConstInt(e->i8, answer, false));
    tn_llvm_end_if(e, fork);
}

static LLVMValueRef ask(tn_emitter *e, LLVMValueRef function, LLVMValueRef *arguments, int count) {
    return LLVMBuildIsNotNull(e->b, tn_llvm_call(e, function, arguments, count), "");
}

/* A loop over a pointer or a number. */
typedef struct loop {
    LLVMValueRef cursor, value;
    LLVMBasicBlockRef top, after;
} loop;

static loop open_loop(tn_emitter *e, LLVMValueRef first) {
    loop l = {variable(e, first), NULL, tn_llvm_block(e, "top"), tn_llvm_block(e, "after")};
    LLVMBuildBr(e->b, l.top);
    tn_llvm_enter(e, l.top);
    l.value = get(e, l.cursor);
    return l;
}

static void go_on_while(tn_emitter *e, loop l, LLVMValueRef test) {
    LLVMBasicBlockRef body = tn_llvm_block(e, "body");
    LLVMBuildCondBr(e->b, test, body, l.after);
    tn_llvm_enter(e, body);
}

static loop open_range(tn_emitter *e, LLVMValueRef first, LLVMValueRef end) {
    loop l = open_loop(e, first);
    go_on_while(e, l, is_below(e, l.value, end));
    return l;
}

static void close_loop(tn_emitter *e, loop l, LLVMValueRef next) {
    set(e, l.cursor, next);
    LLVMBuildBr(e->b, l.top);
    tn_llvm_enter(e, l.after);
}

static LLVMValueRef next_row(tn_emitter *e, LLVMValueRef row) {
    LLVMValueRef words = tn_llvm_apply_to(e, LLVMMul, word(e, row, TN_ROW_RANK), TERM);
    return LLVMBuildGEP2(e->b, e->i64, at(e, row, TN_ROW_WORDS), &words, 1, "");
}

/* These seldom run for long, and should add little to the time that a kernel takes to compile.
 * Each name starts with a dot, which tn_llvm_define puts back after the empty owner. */
static LLVMValueRef define(tn_emitter *e, const char *name, LLVMTypeRef result,
                           LLVMTypeRef *parameters, int count) {
    LLVMValueRef function =
        tn_llvm_define(e, name + 1, LLVMFunctionType(result, parameters, (unsigned)count, false));
    tn_llvm_mark_optnone(e, function);
    return function;
}

/* bool solve(term, distance, reach, tries): whether this term and those before it, whose greatest
 * sum is `reach`, can add up to a distance of at most that. The first term has step 1. */
static LLVMValueRef define_solve(tn_emitter *e) {
    LLVMValueRef solve =
        define(e, ".solve_overlap", e->i8, TN_TYPES(e->pointer, e->i64, e->i64, e->pointer));
    LLVMValueRef term = LLVMGetParam(solve, 0), distance = LLVMGetParam(solve, 1);
    LLVMValueRef tries = LLVMGetParam(solve, 3);
    LLVMValueRef step = word(e, term, STEP), last = word(e, term, LAST);
    answer_if(e, tn_llvm_compare_to(e, LLVMIntEQ, step, 1), true);
    LLVMValueRef reach = apply_steps(e, LLVMSub, LLVMGetParam(solve, 2), step, last);
    LLVMValueRef most = tn_llvm_apply(e, LLVMUDiv, distance, step);

    loop x = open_loop(e, tn_llvm_select(e, is_below(e, most, last), most, last));
    LLVMValueRef rest = apply_steps(e, LLVMSub, distance, step, x.value);
    go_on_while(e, x, tn_llvm_compare_to(e, LLVMIntSGE, x.value, 0));
    go_on_while(e, x, LLVMBuildICmp(e->b, LLVMIntULE, rest, reach, ""));
    go_on_while(e, x, tn_llvm_compare_to(e, LLVMIntULT, word(e, tries, 0), MOST_TRIES));
    set(e, tries, tn_llvm_apply_to(e, LLVMAdd, word(e, tries, 0), 1));
    answer_if(e, ask(e, solve, TN_VALUES(at(e, term, -TERM), rest, reach, tries)), true);
    close_loop(e, x, tn_llvm_apply_to(e, LLVMSub, x.value, 1));
    LLVMBuildRet(e->b, LLVMConstNull(e->i8));
    return solve;
}

/* Inserts the row's dimensions, in order of step, among the terms up to the variable `top`. What
 * they reach is taken from the first term, which is left with the bytes of an element. */
static void insert_terms(tn_emitter *e, LLVMValueRef row, LLVMValueRef terms, LLVMValueRef top) {
    loop dimension = open_range(e, at(e, row, TN_ROW_WORDS), next_row(e, row));
    LLVMValueRef step = word(e, dimension.value, STEP);
    LLVMValueRef reach = tn_llvm_apply(e, LLVMMul, step, word(e, dimension.value, LAST));
    tn_fork moves = tn_llvm_if(e, LLVMBuildIsNotNull(e->b, reach, ""));
    set(e, at(e, terms, LAST), tn_llvm_apply(e, LLVMSub, word(e, terms, LAST), reach));
    set(e, top, at(e, get(e, top), TERM));

    loop hole = open_loop(e, get(e, top));
    LLVMValueRef before = at(e, hole.value, -TERM);
    go_on_while(e, hole, is_below(e, step, word(e, before, STEP)));
    copy_term(e, hole.value, before);
    close_loop(e, hole, before);
    copy_term(e, hole.value, dimension.value);

    tn_llvm_end_if(e, moves);
    close_loop(e, dimension, at(e, dimension.value, TERM));
}

/* Merges each term into the one before, if that fills its gaps, and gives the last that is left.
 * For x <= 2 and y <= 5, 4 x + 12 y is just 4 z for z <= 17. */
static LLVMValueRef merge_terms(tn_emitter *e, LLVMValueRef terms, LLVMValueRef top) {
    LLVMValueRef kept = variable(e, terms);
    loop term = open_range(e, at(e, terms, TERM), at(e, top, TERM));
    LLVMValueRef small = get(e, kept), last = word(e, small, LAST);
    LLVMValueRef step = word(e, term.value, STEP), small_step = word(e, small, STEP);
    LLVMValueRef ratio = tn_llvm_apply(e, LLVMUDiv, step, small_step);
    LLVMValueRef divides =
        LLVMBuildIsNull(e->b, apply_steps(e, LLVMSub, step, small_step, ratio), "");
    LLVMValueRef fills = is_below(e, ratio, tn_llvm_apply_to(e, LLVMAdd, last, 2));
    tn_fork fork = tn_llvm_if(e, tn_llvm_apply(e, LLVMAnd, divides, fills));
    set(e, at(e, small, LAST), apply_steps(e, LLVMAdd, last, ratio, word(e, term.value, LAST)));
    fork = tn_llvm_else(e, fork);
    set(e, kept, at(e, small, TERM));
    copy_term(e, get(e, kept), term.value);
    tn_llvm_end_if(e, fork);
    close_loop(e, term, at(e, term.value, TERM));
    return get(e, kept);
}

/* From the lowest byte of one row to the highest of another. */
static LLVMValueRef distance(tn_emitter *e, LLVMValueRef from, LLVMValueRef to) {
    LLVMValueRef highest = tn_llvm_apply_to(e, LLVMSub, word(e, to, TN_ROW_END), 1);
    return tn_llvm_apply(e, LLVMSub, highest, word(e, from, TN_ROW_BEGIN));
}

/* A tn_rows_overlap, for rows whose ranges meet. */
static LLVMValueRef define_rows_overlap(tn_emitter *e) {
    LLVMValueRef solve = define_solve(e);
    LLVMValueRef function = define(e, TN_ROWS_OVERLAP, e->i8, TN_TYPES(e->pointer, e->pointer));
    LLVMValueRef a = LLVMGetParam(function, 0), b = LLVMGetParam(function, 1);
    LLVMValueRef terms = tn_llvm_local(e, LLVMArrayType2(e->i64, (uint64_t)MOST_TERMS * TERM), "");
    LLVMValueRef reach = tn_llvm_apply(e, LLVMAdd, distance(e, a, a), distance(e, b, b));
    set(e, at(e, terms, STEP), tn_llvm_i64(e, 1));
    set(e, at(e, terms, LAST), reach);
    LLVMValueRef top = variable(e, terms), tries = variable(e, tn_llvm_i64(e, 0));
    insert_terms(e, a, terms, top);
    insert_terms(e, b, terms, top);
    LLVMValueRef largest = merge_terms(e, terms, get(e, top));
    LLVMBuildRet(e->b, tn_llvm_call(e, solve, TN_VALUES(largest, distance(e, a, b), reach, tries)));
    if (e->unit->is_jit)
        tn_llvm_export(e, function, TN_ROWS_OVERLAP);
    return function;
}

static LLVMValueRef begins_before_end(tn_emitter *e, LLVMValueRef a, LLVMValueRef b) {
    return is_below(e, word(e, a, TN_ROW_BEGIN), word(e, b, TN_ROW_END));
}

/* Optimized, as every call of a kernel with many tensors runs it. */
static LLVMValueRef define_find_overlap(tn_emitter *e) {
    LLVMValueRef rows_overlap = define_rows_overlap(e), p[4];
    LLVMTypeRef type = LLVMFunctionType(
        e->nothing, TN_TYPES(e->pointer, e->pointer, e->pointer, e->pointer), false);
    LLVMValueRef function = tn_llvm_define(e, &TN_FIND_OVERLAP[1], type);
    LLVMGetParams(function, p);
    LLVMValueRef answer = p[0], first = p[1], first_output = p[2], end = p[3];
    set(e, answer, tn_llvm_i64(e, 0));
    loop output = open_range(e, first_output, end), other = open_range(e, first, output.value);
    tn_fork meet = tn_llvm_if_rarely(
        e, tn_llvm_apply(e, LLVMAnd, begins_before_end(e, output.value, other.value),
                         begins_before_end(e, other.value, output.value)));
    tn_fork found = tn_llvm_if(e, ask(e, rows_overlap, TN_VALUES(output.value, other.value)));
    set(e, answer, tn_llvm_i64(e, 1));
    LLVMBuildRetVoid(e->b);
    tn_llvm_end_if(e, found);
    tn_llvm_end_if(e, meet);
    close_loop(e, other, next_row(e, other.value));
    close_loop(e, output, next_row(e, output.value));
    LLVMBuildRetVoid(e->b);
    return function;
}

LLVMValueRef tn_emit_overlap_search(tn_emitter *e) {
    LLVMValueRef function = LLVMGetNamedFunction(e->module, TN_FIND_OVERLAP);
    if (function)
        return function;
    /* All variants share it, so it is for the baseline; and it belongs to no entry point. */
    const char *owner = e->owner;
    const tn_target *target = e->target;
    e->owner = "";
    if (!e->unit->is_jit)
        e->target = tn_baseline_target(e->c, e->target->backend);
    LLVMBasicBlockRef call_site = LLVMGetInsertBlock(e->b);
    function = define_find_overlap(e);
    e->owner = owner;
    e->target = target;
    LLVMPositionBuilderAtEnd(e->b, call_site);
    return function;
}
