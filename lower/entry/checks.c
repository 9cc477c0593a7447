/* What a kernel checks of its arguments before it touches anything. */
#include "lower/entry/entry.h"

static void add(tn_context *c, tn_conditions *conditions, const tn_node *test, tn_result result) {
    if (!tn_node_is_true(test))
        TN_PUSH(c, *conditions, (tn_condition){test, .result = result});
}

const tn_node *tn_tensor_is_empty(tn_context *c, const tn_tensor_desc *tensor) {
    const tn_node *test = tn_node_test(c, false);
    TN_EACH (extent, tensor->shape)
        test = tn_node_or(c, test, tn_node_holds(c, tn_index_times(c, extent, -1)));
    return test;
}

static const tn_index *magnitude(tn_context *c, const tn_index *index) {
    return tn_index_max(c, index, tn_index_times(c, index, -1));
}

/* Each stride must step over all that the strides no greater than itself reach. */
static const tn_node *is_apart_from_itself(tn_context *c, const tn_tensor_desc *tensor) {
    const tn_node *test = tn_node_test(c, true);
    const tn_index *zero = tn_index_constant(c, 0), *one = tn_index_constant(c, 1);
    TN_EACH (stride, tensor->strides) {
        const tn_index *step = magnitude(c, stride), *reach = zero;
        TN_EACH (other, tensor->strides) {
            if (other_at == stride_at)
                continue;
            const tn_index *margin =
                tn_index_plus(c, tn_index_sub(c, step, magnitude(c, other)), 1);
            const tn_index *is_within = tn_index_max(c, tn_index_min(c, margin, one), zero);
            const tn_index *last = tn_index_plus(c, tensor->shape.items[other_at], -1);
            reach = tn_index_add(
                c, reach, tn_index_mul(c, is_within, tn_index_mul(c, last, magnitude(c, other))));
        }
        const tn_node *is_single =
            tn_node_holds(c, tn_index_sub(c, one, tensor->shape.items[stride_at]));
        test = tn_node_and(c, test, tn_node_or(c, is_single, tn_node_less(c, reach, step)));
    }
    return tn_node_or(c, tn_tensor_is_empty(c, tensor), test);
}

static void add_self_overlap(tn_context *c, tn_conditions *conditions,
                             const tn_tensor_desc *output) {
    const tn_node *test = is_apart_from_itself(c, output);
    if (tn_node_is_false(test))
        tn_fail(c, output->array->where, "the strides of output '%s' make it overlap itself",
                output->array->name);
    add(c, conditions, test, TN_ERROR_OVERLAP);
}

tn_conditions tn_entry_conditions(const tn_pipeline *pipeline) {
    tn_context *c = pipeline->c;
    tn_conditions conditions = {0};
    /* The algebra takes these bounds for granted, so they are tested outside it. */
    TN_EACH (size, pipeline->open_sizes) {
        if (!size->upper)
            continue;
        const tn_node *test =
            tn_node_binary(c, TN_OP_LE, tn_node_cast(c, TN_U64, tn_node_symbol(c, size)),
                           tn_node_integer(c, TN_U64, TN_MAX_SIZE));
        TN_PUSH(c, conditions,
                (tn_condition){test, TN_ERROR_SIZE, "a size in an extent", .demand = test,
                               .is_size_check = true});
    }
    TN_EACH (condition, pipeline->conditions)
        TN_PUSH(c, conditions, condition);
    TN_EACH (parameter, pipeline->kernel->parameters) {
        const tn_tensor_desc *tensor =
            parameter.array ? pipeline->tensors[parameter.array->id] : NULL;
        if (tensor && tensor->array->alignment) {
            const tn_index *rest = tn_index_mod(c, tensor->argument->address->index,
                                                tn_index_constant(c, tensor->array->alignment));
            add(c, &conditions, tn_node_holds(c, tn_index_times(c, rest, -1)), TN_ERROR_ALIGNMENT);
        }
        if (tensor && tensor->array->role == TN_ROLE_OUTPUT && tensor->array->strides.count)
            add_self_overlap(c, &conditions, tensor);
    }
    return conditions;
}
