/* A load whose offsets follow no pattern. */
#include "lower/vector/lanes.h"

enum { WORD_BYTES = 4 };
/* From this many lanes on, dividing as division.c does is cheaper than dividing each offset. */
enum { FEWEST_DIVIDED = 4 };

const tn_index *tn_readable_elements(tn_context *c, const tn_buffer *buffer) {
    if (tn_buffer_readable(buffer))
        return tn_index_constant(c, tn_buffer_readable(buffer));
    return buffer->is_dense && buffer->storage == TN_STORAGE_ARGUMENT ? buffer->size : NULL;
}

static const tn_node *gather_node(tn_context *c, const tn_buffer *buffer, tn_type type,
                                  const tn_node *mask, const tn_index *base,
                                  const tn_node *offsets) {
    tn_node form = {
        .op = TN_OP_GATHER, .type = type, .lanes = offsets->lanes, .count = 2, .index = base};
    form.buffer = buffer;
    const tn_index *size = tn_readable_elements(c, buffer);
    form.count += size && size->count;
    return tn_node_make(c, form,
                        (const tn_node *[]){mask, offsets, size ? tn_node_index(c, size) : NULL});
}

static const tn_node *with_number(tn_context *c, tn_op op, const tn_node *a, int64_t b) {
    return tn_node_binary(c, op, a, tn_node_broadcast(c, tn_node_integer(c, a->type, b), a->lanes));
}

/* The elements of a buffer that is shorter than 32 bits, as one word; 0 for a longer buffer. */
static const tn_node *short_word(tn_context *c, const tn_buffer *buffer, const tn_index *elements,
                                 const tn_node *is_short) {
    int size = tn_type_size(buffer->type);
    const tn_node *word = tn_node_zero(c, TN_I32);
    for (int i = 0; i < WORD_BYTES / size - 1; i++) {
        const tn_index *at = tn_index_constant(c, i);
        const tn_node *element =
            tn_node_load(c, buffer, at, 1, tn_node_and(c, is_short, tn_node_less(c, at, elements)));
        element =
            with_number(c, TN_OP_BIT_AND, tn_node_cast(c, TN_I32, element), (1 << 8 * size) - 1);
        word = tn_node_binary(c, TN_OP_BIT_OR, word,
                              with_number(c, TN_OP_SHL, element, 8LL * size * i));
    }
    return word;
}

/* For narrow elements whose rows and columns both vary, as in a warp. Each lane loads the 32 bits
 * around its element, kept within the buffer, and the channels of a pixel share that load. */
static const tn_node *gather_words(const tn_lanes *lanes, const tn_node *load, const tn_node *mask,
                                   const tn_index *elements) {
    tn_context *c = lanes->tile->v->c;
    int size = tn_type_size(load->type), in_word = WORD_BYTES / size;
    int64_t position = load->index->constant & (in_word - 1);
    tn_type type = tn_index_fits_i32(c, elements) ? TN_I32 : TN_I64;
    const tn_index *last = tn_index_plus(c, elements, -in_word);
    const tn_node *has_word = tn_node_holds(c, last);
    const tn_node *wanted = tn_widen_index(lanes, tn_index_plus(c, load->index, -position), type);
    const tn_node *start = with_number(
        c, TN_OP_MAX,
        tn_node_binary(
            c, TN_OP_MIN, wanted,
            tn_node_broadcast(c, tn_node_cast(c, type, tn_node_index(c, last)), lanes->count)),
        0);
    const tn_node *words = gather_node(c, load->buffer, TN_I32, has_word, NULL, start);
    if (!tn_node_is_true(has_word))
        words = tn_node_binary(
            c, TN_OP_BIT_OR, words,
            tn_node_broadcast(c, short_word(c, load->buffer, elements, tn_node_not(c, has_word)),
                              lanes->count));
    const tn_node *bits = with_number(
        c, TN_OP_SHL, tn_node_cast(c, TN_I32, tn_node_binary(c, TN_OP_SUB, wanted, start)),
        size == 1 ? 3 : 4);
    bits = with_number(c, TN_OP_ADD, bits, position * 8 * size);
    const tn_node *none = tn_node_broadcast(c, tn_node_zero(c, TN_I32), lanes->count);
    return tn_node_cast(c, load->type,
                        tn_node_select(c, mask, tn_node_binary(c, TN_OP_SHR, words, bits), none));
}

const tn_node *tn_gather(const tn_lanes *lanes, const tn_node *load,
                         const tn_index *const *offsets) {
    tn_context *c = lanes->tile->v->c;
    if (offsets && !tn_tile_varies(lanes->tile, load->operands[0]) &&
        (lanes->count < FEWEST_DIVIDED || !tn_has_lane_division(lanes, load->index))) {
        tn_pick *picks = TN_NEW(c, tn_pick, lanes->count);
        for (int i = 0; i < lanes->count; i++)
            if (offsets[i])
                picks[i].vector = tn_node_load(c, load->buffer, offsets[i], 1,
                                               tn_scalar(lanes->tile->v, load->operands[0]));
        return tn_assemble(c, load->type, picks, lanes->count);
    }
    const tn_node *mask = tn_widen_mask(lanes, load->operands[0], false);
    if (lanes->count == 1)
        return tn_node_load(c, load->buffer,
                            tn_index_value(c, tn_widen_index(lanes, load->index, TN_I64)), 1, mask);
    const tn_index *base = load->index;
    int moving = 0;
    for (int i = 0; i < load->index->count; i++) {
        tn_summand x = load->index->summands[i];
        if (tn_tile_varies(lanes->tile, tn_node_index(c, tn_index_atom(c, x.atom)))) {
            base = tn_index_add_scaled(c, base, -x.factor, tn_index_atom(c, x.atom));
            moving += !x.atom->var;
        }
    }
    const tn_index *elements = tn_readable_elements(c, load->buffer);
    if (elements && tn_index_greatest(c, elements) >= WORD_BYTES && moving > 1 &&
        tn_type_size(load->type) < WORD_BYTES && tn_type_is_integer(load->type))
        return gather_words(lanes, load, mask, elements);
    /* Gathers from several rows at the same columns share their offsets. */
    const tn_index *own = tn_index_sub(c, load->index, base);
    /* The offset of a lane that is on lies in the buffer, so its low bits are all of it. */
    bool is_narrow =
        tn_index_fits_i32(c, own) || (tn_buffer_readable(load->buffer) &&
                                      tn_index_is_natural(c, base) && tn_index_fits_i32(c, base));
    return gather_node(c, load->buffer, load->type, mask,
                       tn_index_value(c, tn_scalar(lanes->tile->v, tn_node_index(c, base))),
                       tn_widen_index(lanes, own, is_narrow ? TN_I32 : TN_I64));
}
