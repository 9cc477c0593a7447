/* The check that no output shares a byte with another tensor. A few pairs have their ranges of
 * bytes compared in line. Where that does not settle it, the tensors are written to a table for a
 * search, so that the code grows only with their number. */
#include "ir/overlap.h"
#include "lower/entry/entry.h"

enum { MOST_INLINE_PAIRS = 16 };

typedef struct footprint {
    const tn_tensor_desc *tensor;
    const tn_node *begin, *end, *is_empty;
} footprint;

typedef TN_LIST(footprint) footprints;

static footprint footprint_of(tn_context *c, const tn_tensor_desc *tensor) {
    const tn_index *before = tn_index_constant(c, 0), *from_first;
    if (tensor->array->strides.count) {
        before = tn_tensor_reach(c, tensor, -1);
        from_first = tn_index_plus(c, tn_tensor_reach(c, tensor, 1), 1);
    } else {
        tn_dense_strides(c, tensor->shape, &from_first);
    }
    const tn_index *address = tensor->argument->address->index;
    int64_t bytes = tn_type_size(tensor->array->type);
    return (footprint){tensor, tn_node_index(c, tn_index_add_scaled(c, address, -bytes, before)),
                       tn_node_index(c, tn_index_add_scaled(c, address, bytes, from_first)),
                       tn_tensor_is_empty(c, tensor)};
}

static const tn_node *ranges_are_apart(tn_context *c, footprint a, footprint b) {
    const tn_node *is_ordered = tn_node_or(c, tn_node_binary(c, TN_OP_LE, a.end, b.begin),
                                           tn_node_binary(c, TN_OP_LE, b.end, a.begin));
    return tn_node_or(c, is_ordered, tn_node_or(c, a.is_empty, b.is_empty));
}

static void append_row(tn_context *c, tn_nodes *words, footprint f) {
    const tn_tensor_desc *tensor = f.tensor;
    int rank = tensor->array->strides.count;
    TN_PUSH(c, *words, f.begin);
    TN_PUSH(c, *words, tn_node_select(c, f.is_empty, tn_node_zero(c, TN_I64), f.end));
    TN_PUSH(c, *words, tn_node_integer(c, TN_I64, rank));
    for (int d = 0; d < rank; d++) {
        /* An unused stride may be anything, so this is a product that may wrap, not an index. */
        const tn_node *stride = tn_node_index(c, tensor->strides.items[d]);
        const tn_node *size = tn_node_make(c, (tn_node){TN_OP_ABS, TN_I64, 1, .count = 1}, &stride);
        const tn_node *step =
            tn_node_binary(c, TN_OP_MUL, tn_node_cast(c, TN_U64, size),
                           tn_node_integer(c, TN_U64, tn_type_size(tensor->array->type)));
        TN_PUSH(c, *words, tn_node_cast(c, TN_I64, step));
        TN_PUSH(c, *words, tn_node_index(c, tn_index_plus(c, tensor->shape.items[d], -1)));
    }
}

/* The answer comes in the word before the first row. */
static const tn_statement *search(tn_context *c, footprints all, int inputs) {
    tn_nodes words = {0};
    int first_output = 0;
    TN_EACH (f, all) {
        first_output = f_at == inputs ? words.count : first_output;
        append_row(c, &words, f);
    }
    const tn_buffer *table = tn_buffer_new(c, "tensors", TN_I64, TN_STORAGE_STACK,
                                           tn_index_constant(c, 1 + words.count));
    tn_statements steps = {0};
    TN_EACH (word, words)
        TN_PUSH(c, steps,
                tn_statement_store(c, table, tn_index_constant(c, 1 + word_at), word, NULL));
    tn_statement call = {TN_CALL, .call = {.symbol = TN_FIND_OVERLAP, .is_overlap_search = true}};
    const int offsets[] = {0, 1, 1 + first_output, 1 + words.count};
    for (int i = 0; i < TN_COUNT(offsets); i++)
        TN_PUSH(c, call.call.arguments,
                (tn_call_argument){table, tn_index_constant(c, offsets[i]), NULL});
    TN_PUSH(c, steps, tn_statement_new(c, call));
    const tn_node *answer = tn_node_load(c, table, tn_index_constant(c, 0), 1, NULL);
    TN_PUSH(c, steps,
            tn_statement_check(c, tn_node_binary(c, TN_OP_EQ, answer, tn_node_zero(c, TN_I64)),
                               TN_ERROR_OVERLAP));
    return tn_statement_allocate(c, table, tn_statement_block(c, steps));
}

const tn_statement *tn_check_overlap(tn_context *c, tn_tensor_descs tensors) {
    footprints all = {0};
    int inputs = 0, pairs = 0;
    TN_EACH (tensor, tensors) {
        inputs += tensor->array->role != TN_ROLE_OUTPUT;
        pairs += tensor->array->role == TN_ROLE_OUTPUT ? all.count : 0;
        TN_PUSH(c, all, footprint_of(c, tensor));
    }
    if (pairs > MOST_INLINE_PAIRS)
        return search(c, all, inputs);
    tn_statements checks = {0};
    const tn_node *is_settled = tn_node_test(c, true);
    TN_EACH (output, all)
        for (int i = 0; output_at >= inputs && i < output_at; i++) {
            const tn_node *test = ranges_are_apart(c, output, all.items[i]);
            if (output.tensor->array->strides.count || all.items[i].tensor->array->strides.count)
                is_settled = tn_node_and(c, is_settled, test);
            else
                TN_PUSH(c, checks, tn_statement_check(c, test, TN_ERROR_OVERLAP));
        }
    if (!tn_node_is_true(is_settled))
        TN_PUSH(c, checks,
                tn_statement_if(c, tn_node_not(c, is_settled), search(c, all, inputs), NULL));
    return tn_statement_block(c, checks);
}
