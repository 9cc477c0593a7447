#include "driver/refusal.h"

#include "ir/overlap.h"

#include <inttypes.h>

/* A tensor as a row of the table that the kernel's overlap search reads; see ir/overlap.h. */
typedef struct row {
    int64_t words[TN_ROW_WORDS + TN_MAX_STORED_RANK * TN_DIMENSION_WORDS];
} row;

static void describe(row *r, const DLTensor *tensor) {
    uint64_t width = tensor->dtype.bits / 8U, begin = (uintptr_t)tn_dlpack_address(tensor);
    uint64_t bytes = width;
    int64_t *dimension = r->words + TN_ROW_WORDS;
    for (int d = 0; d < tensor->ndim; d++, dimension += TN_DIMENSION_WORDS) {
        int64_t stride = tn_dlpack_stride(tensor, d), last = tensor->shape[d] - 1;
        uint64_t step = tn_stride_magnitude(stride) * width;
        dimension[TN_DIMENSION_STEP] = (int64_t)step;
        dimension[TN_DIMENSION_LAST] = last;
        begin -= stride < 0 ? step * (uint64_t)last : 0;
        bytes += step * (uint64_t)last;
    }
    r->words[TN_ROW_BEGIN] = (int64_t)begin;
    r->words[TN_ROW_END] = tn_dlpack_is_empty(tensor) ? 0 : (int64_t)(begin + bytes);
    r->words[TN_ROW_RANK] = tensor->ndim;
}

static bool begins_before_end(const row *a, const row *b) {
    return (uint64_t)a->words[TN_ROW_BEGIN] < (uint64_t)b->words[TN_ROW_END];
}

/* Tensors whose ranges of bytes meet may still interleave, if strides leave gaps. The module's own
 * search then decides. Any kernel with such a pair has one, so looking it up cannot fail. */
static bool overlap(const tn_module *module, const DLTensor *const *tensors, int p, int q) {
    row a, b;
    describe(&a, tensors[p]);
    describe(&b, tensors[q]);
    if (!begins_before_end(&a, &b) || !begins_before_end(&b, &a))
        return false;
    const tn_slot *slots = module->signature.slots.items;
    if (!slots[p].strides && !slots[q].strides)
        return true;
    tn_function_pointer search = tn_image_find(&(tn_context){0}, module->image, TN_ROWS_OVERLAP);
    return ((tn_rows_overlap *)search)(a.words, b.words);
}

/* Whether each dimension steps over all those with smaller strides. */
static bool is_nested(const DLTensor *tensor) {
    for (int d = 0; d < tensor->ndim; d++) {
        uint64_t step = tn_stride_magnitude(tn_dlpack_stride(tensor, d)), reach = 0;
        for (int e = 0; e < tensor->ndim; e++) {
            uint64_t other = tn_stride_magnitude(tn_dlpack_stride(tensor, e));
            if (e != d && other <= step)
                reach += other * (uint64_t)(tensor->shape[e] - 1);
        }
        if (tensor->shape[d] > 1 && reach >= step)
            return false;
    }
    return true;
}

void tn_explain_sizes(const tn_module *module, const tn_argument_check *check,
                      void *const *arguments, int result) {
    char text[sizeof check->error->text];
    tn_explain_result(&module->demands, &module->signature, arguments, result, text, sizeof text);
    tn_refuse_argument(check, -1, "%s", text);
}

void tn_explain_tensors(const tn_module *module, const tn_argument_check *check,
                        void *const *arguments, int result) {
    const tn_call_signature *s = check->signature;
    for (int p = 0; p < s->parameter_count; p++) {
        const tn_slot *slot = &s->slots.items[p];
        if (result == TN_ERROR_ALIGNMENT && slot->alignment &&
            (uintptr_t)tn_dlpack_address(check->tensors[p]) % (uintptr_t)slot->alignment) {
            tn_refuse_argument(check, p, "is not aligned to %" PRId64 " bytes", slot->alignment);
            return;
        }
        if (result != TN_ERROR_OVERLAP || slot->argument.kind != TN_ARGUMENT_OUTPUT ||
            tn_dlpack_is_empty(check->tensors[p]))
            continue;
        if (!is_nested(check->tensors[p])) {
            tn_refuse_argument(check, p, "has strides that make it overlap itself");
            return;
        }
        for (int q = 0; q < p; q++) {
            const tn_argument *other = &s->slots.items[q].argument;
            if (other->kind != TN_ARGUMENT_SCALAR && overlap(module, check->tensors, p, q)) {
                tn_refuse_argument(check, p, "overlaps '%s'", other->name);
                return;
            }
        }
    }
    tn_explain_sizes(module, check, arguments, result);
}
