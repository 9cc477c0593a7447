/* A row of a back end's table of instructions, as the intrinsic that a user could have declared. */
#include "ir/kernel.h"
#include "ir/target.h"

#include <string.h>

static tn_term *new_term(tn_kernel *k, tn_op op, tn_type type) {
    return TN_MAKE(k->context, tn_term, op, type, .id = k->term_count++);
}

static const tn_symbol *add_axis(tn_kernel *k, const char *name, int extent) {
    tn_term *count = new_term(k, TN_OP_CONSTANT, TN_I64);
    count->constant.integer = extent;
    const tn_symbol *axis =
        TN_MAKE(k->context, tn_symbol, name, TN_SYMBOL_AXIS, TN_I64, count, .id = k->symbols.count);
    TN_PUSH(k->context, k->symbols, axis);
    return axis;
}

/* Declares a parameter over the two axes, of which the first may be null, and gives a read
 * of it. */
static const tn_term *add_operand(tn_kernel *k, const char *name, tn_role role, tn_type type,
                                  const tn_symbol *row, const tn_symbol *column) {
    tn_context *c = k->context;
    tn_array *array = TN_MAKE(c, tn_array, name, role, type, .id = k->arrays.count);
    TN_PUSH(c, k->arrays, array);
    TN_PUSH(c, k->parameters, (tn_parameter){.array = array});
    tn_term *read = new_term(k, TN_OP_READ, type);
    read->array = array;
    const tn_symbol *axes[] = {row, column};
    for (int d = !row; d < TN_COUNT(axes); d++) {
        tn_term *index = new_term(k, TN_OP_SYMBOL, TN_I64);
        index->symbol = axes[d];
        TN_PUSH(c, read->operands, index);
        TN_PUSH(c, array->extents, axes[d]->extent);
    }
    return read;
}

const tn_kernel *tn_instruction_intrinsic(tn_context *c, const tn_instruction *in) {
    tn_kernel *kernel = TN_MAKE(c, tn_kernel, c, in->name, .is_relaxed = in->is_relaxed);
    const tn_symbol *m = in->rows > 1 ? add_axis(kernel, "m", in->rows) : NULL;
    const tn_symbol *n = add_axis(kernel, "n", in->columns), *k = add_axis(kernel, "k", in->depth);

    tn_term *product = new_term(kernel, TN_OP_MUL, in->c);
    for (int is_b = 0; is_b < 2; is_b++) {
        tn_term *widened = new_term(kernel, TN_OP_CAST, in->c);
        TN_PUSH(c, widened->operands,
                add_operand(kernel, is_b ? "b" : "a", TN_ROLE_INPUT, is_b ? in->b : in->a,
                            is_b ? n : m, k));
        TN_PUSH(c, product->operands, widened);
    }
    const tn_array *output = add_operand(kernel, "c", TN_ROLE_OUTPUT, in->c, m, n)->array;
    tn_symbols axes = kernel->symbols;
    tn_symbols plain = {axes.items, axes.count - 1, 0}, summed = {axes.items + plain.count, 1, 0};
    TN_PUSH(c, kernel->definitions,
            TN_MAKE(c, tn_definition, .array = output, .axes = plain, .reduction_axes = summed,
                    .reduction = TN_OP_ADD, .accumulates = true, .body = product));

    tn_implementation *implementation =
        TN_MAKE(c, tn_implementation, axes, .instruction = in->llvm,
                .is_added = !strchr(in->operands, 'c'), .is_built_in = true);
    for (const char *operand = in->operands; *operand; operand++)
        TN_PUSH(c, implementation->operands,
                (tn_instruction_operand){.array = kernel->arrays.items[*operand - 'a']});
    TN_PUSH(c, implementation->features, in->feature);
    if (in->joiner) {
        tn_instruction joiner = {.name = "join_halves",
                                 .llvm = in->joiner,
                                 .operands = "ab",
                                 .feature = in->feature,
                                 .a = TN_I16,
                                 .b = TN_I16,
                                 .c = in->c,
                                 .rows = 1,
                                 .columns = in->columns,
                                 .depth = 2};
        implementation->joiner = tn_instruction_intrinsic(c, &joiner);
    }
    kernel->implementation = implementation;
    return kernel;
}
