/* Calls with DLPack tensors. */
#include "frontend/driver/binding.h"
#include "frontend/driver/module.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The most arguments, and the most cells, that a call keeps on the stack. */
enum { MOST_ON_STACK = 2048 };

typedef struct span {
    uintptr_t start, end; /* equal if there is no element */
    bool is_solid;        /* every byte between them is an element's */
} span;

static span span_of(const DLTensor *tensor) {
    uintptr_t width = tensor->dtype.bits / 8U, at = (uintptr_t)tn_dlpack_address(tensor);
    span s = {at, at + width, true};
    uintptr_t bytes = width;
    for (int d = 0; d < tensor->ndim; d++) {
        if (!tensor->shape[d])
            return (span){0};
        int64_t stride = tn_dlpack_stride(tensor, d);
        *(stride < 0 ? &s.start : &s.end) +=
            (uintptr_t)(tensor->shape[d] - 1) * (uintptr_t)stride * width;
        bytes *= stride ? (uintptr_t)tensor->shape[d] : 1;
    }
    s.is_solid = s.end - s.start == bytes;
    return s;
}

/* Tensors with gaps may interleave, so only a shared first or outermost element counts for them. */
static bool surely_overlap(const DLTensor *a, const DLTensor *b) {
    span x = span_of(a), y = span_of(b);
    if (x.start == x.end || y.start == y.end || x.end <= y.start || y.end <= x.start)
        return false;
    return (x.is_solid && (y.is_solid || y.start >= x.start || y.end <= x.end)) ||
           (y.is_solid && (x.start >= y.start || x.end <= y.end)) || x.start == y.start ||
           x.end == y.end || tn_dlpack_address(a) == tn_dlpack_address(b);
}

static bool check_apart(const tn_binding *b) {
    const tn_signature *s = b->signature;
    for (int p = s->parameter_count - 1;
         p >= 0 && s->slots.items[p].argument.kind == TN_ARGUMENT_OUTPUT; p--)
        for (int q = 0; q < p; q++) {
            const tn_argument *other = &s->slots.items[q].argument;
            if (other->kind != TN_ARGUMENT_SCALAR && surely_overlap(b->tensors[p], b->tensors[q]))
                return tn_binding_refuse(b, p, "overlaps '%s'", other->name);
        }
    return true;
}

/* Whether each dimension steps over all those with smaller strides. */
static bool is_nested(const DLTensor *tensor) {
    for (int d = 0; d < tensor->ndim; d++) {
        uint64_t step = (uint64_t)imaxabs(tn_dlpack_stride(tensor, d)), reach = 0;
        for (int e = 0; e < tensor->ndim; e++) {
            uint64_t other = (uint64_t)imaxabs(tn_dlpack_stride(tensor, e));
            if (e != d && other <= step)
                reach += other * (uint64_t)(tensor->shape[e] - 1);
        }
        if (tensor->shape[d] > 1 && reach >= step)
            return false;
    }
    return true;
}

/* The kernel makes its own checks; this only finds the argument that it refused. */
__attribute__((cold)) static void explain(const tn_binding *b, int result) {
    const tn_signature *s = b->signature;
    if (result == TN_ERROR_OVERLAP && !check_apart(b))
        return;
    for (int p = 0; p < s->parameter_count; p++) {
        const tn_slot *slot = &s->slots.items[p];
        if (result == TN_ERROR_ALIGNMENT && slot->alignment &&
            (uintptr_t)tn_dlpack_address(b->tensors[p]) % (uintptr_t)slot->alignment) {
            tn_binding_refuse(b, p, "is not aligned to %" PRId64 " bytes", slot->alignment);
            return;
        }
        if (result == TN_ERROR_OVERLAP && slot->argument.kind == TN_ARGUMENT_OUTPUT &&
            !is_nested(b->tensors[p])) {
            tn_binding_refuse(b, p, "has strides that make it overlap itself");
            return;
        }
    }
    tn_binding_refuse(b, -1, "%s", tn_result_text(result));
}

/* `tensors` has one for each slot. */
static int call(const tn_module *module, const DLTensor *const *tensors, tn_call_error *error) {
    const tn_signature *s = &module->signature;
    size_t cells = (size_t)s->formulas.cells.count + 1;
    int64_t values[cells];
    bool is_known[cells];
    void *arguments[s->slots.count + 1];
    memset(is_known, 0, cells);
    tn_binding b = {s, tensors, values, is_known, .error = error};
    if (!tn_bind(&b))
        return TN_ERROR_ARGUMENT;
    for (int p = 0; p < s->slots.count; p++) {
        int size = p - s->parameter_count;
        if (size < 0 ? !tensors[p] : !is_known[size]) {
            tn_binding_refuse(&b, p, "is missing%s",
                              size < 0 ? "" : ", and the shapes do not determine it");
            return TN_ERROR_ARGUMENT;
        }
        arguments[p] = size < 0 ? (void *)tn_dlpack_address(tensors[p]) : &values[size];
    }
    if (s->has_strides && !check_apart(&b))
        return TN_ERROR_OVERLAP;
    int result = module->packed[TN_ENTRY_MAIN](arguments);
    if (result)
        explain(&b, result);
    return result;
}

static bool can_call(const tn_module *module, const void *tensors, int count,
                     tn_call_error *error) {
    const char *cause = NULL;
    if (!module)
        cause = "the module is null";
    else if (count < 0 || (count && !tensors))
        cause = "the list of tensors is null, or its count is negative";
    else if (module->signature.slots.count > MOST_ON_STACK ||
             module->signature.formulas.cells.count > MOST_ON_STACK)
        cause = "the signature is too large for a checked call; use tn_module_call";
    if (cause && error) {
        error->argument = -1;
        snprintf(error->text, sizeof error->text, "%s", cause);
    }
    return !cause;
}

int tn_call(const tn_module *module, const DLTensor *const *tensors, int count,
            tn_call_error *error) {
    if (!can_call(module, tensors, count, error))
        return TN_ERROR_ARGUMENT;
    const tn_signature *s = &module->signature;
    if (count > s->slots.count) {
        tn_binding_refuse(&(tn_binding){s, .error = error}, -1,
                          "takes %d arguments and %d sizes, but was given %d", s->parameter_count,
                          s->formulas.size_count, count);
        return TN_ERROR_ARGUMENT;
    }
    const DLTensor *all[s->slots.count + 1];
    for (int p = 0; p < s->slots.count; p++)
        all[p] = p < count ? tensors[p] : NULL;
    return call(module, all, error);
}

/* Names are short, so this beats a call of strcmp. */
static inline bool is_named(const tn_slot *slot, const char *name) {
    const char *own = slot->argument.name;
    while (*own && *own == *name)
        own++, name++;
    return *own == *name;
}

static bool place(const tn_binding *b, const DLTensor **all, tn_named_tensor given, int index) {
    const tn_signature *s = b->signature;
    if (!given.name || !given.tensor)
        return tn_binding_refuse(b, -1, "entry %d lacks a name or a tensor", index);
    int taken = -1;
    for (int p = 0; p < s->slots.count; p++) {
        if (!is_named(&s->slots.items[p], given.name))
            continue;
        if (!all[p]) {
            all[p] = given.tensor;
            return true;
        }
        taken = p;
    }
    return taken < 0 ? tn_binding_refuse(b, -1, "has no argument named '%.100s'", given.name)
                     : tn_binding_refuse(b, taken, "is given twice");
}

int tn_call_named(const tn_module *module, const tn_named_tensor *tensors, int count,
                  tn_call_error *error) {
    if (!can_call(module, tensors, count, error))
        return TN_ERROR_ARGUMENT;
    const tn_signature *s = &module->signature;
    const DLTensor *all[s->slots.count + 1];
    memset(all, 0, sizeof all);
    tn_binding b = {s, .error = error};
    for (int i = 0; i < count; i++)
        if (!place(&b, all, tensors[i], i))
            return TN_ERROR_ARGUMENT;
    return call(module, all, error);
}
