/* A load from an offset for each lane. Offsets that come from a table or from resampling lie close
 * together, so a window of the bytes around them is loaded whole and permuted. Any others take the
 * target's gather, or one load each. */
#include "codegen/emitter.h"
#include "codegen/version.h"

enum { FEWEST_LANES = 8 };

typedef struct gather {
    LLVMValueRef base, offsets;
    tn_type type; /* of a lane */
    int step;     /* the bytes of an element, which is what offsets count */
    tn_mask mask;
} gather;

static LLVMValueRef address_of(tn_emitter *e, const gather *g, LLVMValueRef offset) {
    return LLVMBuildGEP2(e->b, LLVMIntTypeInContext(e->llvm, 8 * (unsigned)g->step), g->base,
                         &offset, 1, "");
}

static bool is_masked(const gather *g) {
    return g->mask.scalar || tn_mask_known_count(g->mask) != g->mask.lanes;
}

/* Two 32-bit offsets leave the vector at once. Unless the pair is hidden, LLVM splits it again; and
 * if it knows most bits of the low half, it may use the whole pair in place of that. */
static LLVMValueRef *take_apart(tn_emitter *e, LLVMValueRef vector) {
    int lanes = tn_llvm_lanes(vector);
    LLVMValueRef *scalars = TN_NEW(e->c, LLVMValueRef, lanes);
    bool has_pairs = lanes >= FEWEST_LANES && !LLVMIsConstant(vector) &&
                     LLVMGetIntTypeWidth(tn_llvm_element(LLVMTypeOf(vector))) == 32;
    if (has_pairs)
        vector = LLVMBuildBitCast(e->b, vector, tn_llvm_type(e, TN_I64, lanes / 2), "");
    for (int i = 0; i < lanes; i += 1 + has_pairs) {
        scalars[i] = tn_llvm_lane(e, vector, i >> has_pairs);
        if (!has_pairs)
            continue;
        LLVMValueRef pair = tn_llvm_hide_word(e, scalars[i]);
        scalars[i] = tn_llvm_cast(e, LLVMTrunc, pair, TN_I32);
        scalars[i + 1] = tn_llvm_apply_to(e, LLVMAShr, pair, 32);
    }
    return scalars;
}

static LLVMValueRef load_each(tn_emitter *e, const gather *g) {
    int lanes = g->mask.lanes, size = tn_type_size(g->type);
    if (e->can.gathers && (is_masked(g) || !e->can.gathers_slowly) && size >= 4 &&
        lanes >= FEWEST_LANES)
        return tn_llvm_masked_gather(e, tn_llvm_type(e, g->type, lanes),
                                     address_of(e, g, g->offsets), tn_mask_tests(e, g->mask, size));
    LLVMValueRef *elements = TN_NEW(e->c, LLVMValueRef, lanes),
                 *offsets = take_apart(e, g->offsets);
    for (int i = 0; i < lanes; i++) {
        LLVMValueRef address = address_of(e, g, offsets[i]);
        elements[i] = size > g->step
                          ? tn_llvm_load(e, tn_llvm_type(e, g->type, 1), address, g->step)
                          : tn_emit_load_from(e, address, g->type, tn_mask_lane(e, g->mask, i));
    }
    return tn_llvm_from_lanes(e, elements, lanes);
}

/* Loads the window at `address`, of which `bytes` exist, and picks its elements at `distances`. */
static LLVMValueRef permute(tn_emitter *e, const gather *g, LLVMValueRef address, int64_t bytes,
                            LLVMValueRef distances) {
    int lanes = g->mask.lanes, size = tn_type_size(g->type), window = e->can.window_bytes;
    LLVMValueRef table = tn_emit_load_from(
        e, address, TN_U8,
        (tn_mask){window, .count = bytes < window ? tn_llvm_i64(e, bytes) : NULL});
    LLVMTypeRef lane = LLVMIntTypeInContext(e->llvm, 8 * (unsigned)size);
    LLVMValueRef picks = LLVMBuildIntCast2(e->b, distances, tn_llvm_vector(lane, lanes), true, "");
    /* Each byte of a lane gets its own pick: element 3 of an i32 is the bytes 12, 13, 14, 15. */
    picks = tn_llvm_apply_to(e, LLVMMul, picks, 0x0101010101010101 * g->step);
    picks = tn_llvm_apply_to(e, LLVMAdd, picks, 0x0706050403020100);
    picks = LLVMBuildBitCast(e->b, picks, tn_llvm_type(e, TN_U8, lanes * size), "");
    while (tn_llvm_lanes(picks) < e->target->vector_bytes)
        picks = tn_llvm_join(e, picks, picks);
    LLVMValueRef found = e->target->backend->emit_permute(e, table, picks);
    return LLVMBuildBitCast(e->b, tn_llvm_slice(e, found, 0, lanes * size),
                            tn_llvm_type(e, g->type, lanes), "");
}

static LLVMValueRef zero_where_off(tn_emitter *e, const gather *g, LLVMValueRef value) {
    if (!is_masked(g))
        return value;
    return tn_llvm_select(e, tn_mask_tests(e, g->mask, tn_type_size(g->type)), value,
                          LLVMConstNull(LLVMTypeOf(value)));
}

/* From a buffer of that many bytes, which one or two windows cover. */
static LLVMValueRef look_up(tn_emitter *e, const gather *g, int64_t bytes) {
    int window = e->can.window_bytes;
    LLVMValueRef low = permute(e, g, g->base, bytes, g->offsets);
    if (bytes <= window)
        return zero_where_off(e, g, low);
    /* Two windows have at most 256 bytes, so a lane's low bits tell which. */
    LLVMValueRef offsets = tn_llvm_cast(e, LLVMTrunc, g->offsets, TN_U8);
    LLVMValueRef high = permute(e, g, tn_llvm_advance(e, g->base, window), bytes - window,
                                tn_llvm_apply_to(e, LLVMAnd, offsets, window / g->step - 1));
    LLVMValueRef is_low = tn_llvm_compare_to(e, LLVMIntULT, offsets, window / g->step);
    return zero_where_off(e, g, tn_llvm_select(e, is_low, low, high));
}

/* The lesser of the first and last offsets, each offset's distance from it, and whether all of
 * those fit in a window. */
enum { START, DISTANCES, FITS, SPREAD_PARTS };

/* Gathers from several rows at the same offsets measure them once. */
static void measure_spread(tn_emitter *e, const gather *g, LLVMValueRef spread[SPREAD_PARTS]) {
    /* Only their addresses matter: one key for each element size and part. */
    static const char keys[sizeof(int64_t) + 1][SPREAD_PARTS];
    tn_known *known[SPREAD_PARTS];
    for (int i = 0; i < SPREAD_PARTS; i++) {
        known[i] = tn_frame_entry(e, &keys[g->step][i], g->offsets, NULL);
        spread[i] = known[i]->placed.value;
    }
    if (tn_frame_holds(e, known[START], 0))
        return;
    int lanes = g->mask.lanes;
    LLVMValueRef start = tn_llvm_operation(
        e, "llvm.smin",
        TN_VALUES(tn_llvm_lane(e, g->offsets, 0), tn_llvm_lane(e, g->offsets, lanes - 1)));
    spread[DISTANCES] = tn_llvm_apply(e, LLVMSub, g->offsets, tn_llvm_splat(e, start, lanes));
    LLVMValueRef is_far =
        tn_llvm_compare_to(e, LLVMIntUGE, spread[DISTANCES], e->can.window_bytes / g->step);
    spread[FITS] =
        LLVMBuildNot(e->b, tn_llvm_operation(e, "llvm.vector.reduce.or", &is_far, 1), "");
    spread[START] = LLVMBuildIntCast2(e->b, start, e->i64, true, "");
    for (int i = 0; i < SPREAD_PARTS; i++)
        tn_frame_record(e, known[i], (tn_placed){spread[i], 0}, e->frame->scope);
}

/* From a window, if all the offsets lie in that, and it in the buffer. `first` is the element at
 * `base`, and `ends` the first one at which no window can start. */
static LLVMValueRef load_if_close(tn_emitter *e, const gather *g, LLVMValueRef first,
                                  LLVMValueRef ends) {
    LLVMValueRef spread[SPREAD_PARTS];
    measure_spread(e, g, spread);
    LLVMValueRef is_close = tn_llvm_apply(
        e, LLVMAnd, spread[FITS],
        LLVMBuildICmp(e->b, LLVMIntULT, tn_llvm_apply(e, LLVMAdd, first, spread[START]), ends, ""));
    tn_fork fork = tn_llvm_if(e, is_close);
    LLVMValueRef values[2] = {zero_where_off(
        e, g,
        permute(e, g, address_of(e, g, spread[START]), e->can.window_bytes, spread[DISTANCES]))};
    LLVMBasicBlockRef blocks[2] = {LLVMGetInsertBlock(e->b)};
    fork = tn_llvm_else(e, fork);
    values[1] = load_each(e, g);
    blocks[1] = LLVMGetInsertBlock(e->b);
    tn_llvm_end_if(e, fork);
    LLVMValueRef value = LLVMBuildPhi(e->b, LLVMTypeOf(values[0]), "");
    LLVMAddIncoming(value, values, blocks, 2);
    return value;
}

/* Indices that the caller passes, as those of a sparse matrix, are seldom close. */
static bool are_given(tn_emitter *e, const tn_node *offsets) {
    TN_EACH_OF (node, tn_node_parts(e->c, offsets))
        if (node->op == TN_OP_LOAD && node->lanes > 1 &&
            node->buffer->storage == TN_STORAGE_ARGUMENT && tn_type_is_integer(node->type))
            return true;
    return false;
}

/* A window must be known to lie in the buffer, and the lanes must be elements, in one register. */
static bool can_permute(tn_emitter *e, const tn_node *node) {
    bool has_size = tn_buffer_readable(node->buffer) || node->count > 2;
    return e->can.window_bytes && has_size && node->type == node->buffer->type &&
           node->lanes >= FEWEST_LANES / 2 &&
           node->lanes * tn_type_size(node->type) <= e->target->vector_bytes;
}

LLVMValueRef tn_emit_gather(tn_emitter *e, const tn_node *node) {
    gather g = {tn_emit_address(e, node->buffer, node->index, true),
                tn_emit_node(e, node->operands[1]), node->type, tn_type_size(node->buffer->type),
                tn_emit_mask(e, node->operands[0], node->lanes)};
    /* Where a lane is several elements wide, the mask is off only for a buffer that is shorter than
     * a lane, and all the offsets are then 0. */
    if (node->type != node->buffer->type && g.mask.scalar) {
        g.base = tn_emit_address_if(e, g.mask.scalar, g.base, tn_type_size(node->type));
        g.mask.scalar = NULL;
    }
    if (!can_permute(e, node))
        return load_each(e, &g);
    int64_t elements = tn_buffer_readable(node->buffer), window = e->can.window_bytes / g.step;
    const tn_index *first = node->index ? node->index : tn_index_constant(e->c, 0);
    bool is_small_table = elements && elements <= 2 * window;
    if (!is_small_table) {
        if (are_given(e, node->operands[1]))
            return load_each(e, &g);
        const tn_index *ends = tn_index_plus(
            e->c, elements ? node->buffer->size : tn_index_value(e->c, node->operands[2]),
            1 - window);
        return load_if_close(
            e, &g, tn_emit_index(e, first),
            tn_emit_index(e, tn_index_max(e->c, ends, tn_index_constant(e->c, 0))));
    }
    LLVMValueRef before = LLVMBuildIntCast2(e->b, tn_emit_index(e, first),
                                            tn_llvm_element(LLVMTypeOf(g.offsets)), true, "");
    if (!tn_index_is(first, 0))
        g.offsets = tn_llvm_apply(e, LLVMAdd, g.offsets, tn_llvm_splat(e, before, node->lanes));
    g.base = tn_emit_address(e, node->buffer, NULL, true);
    return look_up(e, &g, elements * g.step);
}
