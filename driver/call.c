/* The checked calls of a module: with DLPack tensors, in order or by name, or with named sizes. */
#include "driver/arguments.h"
#include "driver/module.h"
#include "driver/refusal.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The most arguments, and the most formulas, that a call keeps on the stack. */
enum { MOST_ON_STACK = 2048 };

enum { KNOWN_MAJOR_VERSION = 1 };

/* Headers before DLPack 1.0 lack this part of its ABI. */
#ifndef DLPACK_FLAG_BITMASK_READ_ONLY
#define DLPACK_FLAG_BITMASK_READ_ONLY 1U
struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
};
#endif

/* The full check, which says what is wrong. Out of line, so that the quick path stays small. */
__attribute__((noinline)) static bool check_carefully(tn_argument_check check, int count) {
    const tn_call_signature *s = check.signature;
    const DLTensor *all[s->slots.count + 1];
    for (int p = 0; p < s->slots.count; p++)
        all[p] = p < count ? check.tensors[p] : NULL;
    bool is_known[s->formulas.terms.count + 1];
    memset(is_known, 0, sizeof is_known);
    check.tensors = all;
    check.is_known = is_known;
    if (!tn_check_arguments(&check))
        return false;
    for (int p = 0; p < s->slots.count; p++) {
        int size = p - s->parameter_count;
        if (size < 0 ? !all[p] : !is_known[size])
            return tn_refuse_argument(&check, p, "is missing%s",
                                      size < 0 ? "" : ", and the shapes do not determine it");
    }
    return true;
}

static int call(const tn_module *module, const DLTensor *const *tensors, int count,
                tn_call_error *error) {
    const tn_call_signature *s = &module->signature;
    int64_t values[s->formulas.terms.count + 1];
    tn_argument_check check = {s, tensors, values, .error = error};
    if (!(count == s->parameter_count && tn_check_arguments_quickly(s, tensors, values)) &&
        !check_carefully(check, count))
        return TN_ERROR_ARGUMENT;
    void *arguments[s->slots.count + 1];
    for (int p = 0; p < s->parameter_count; p++)
        arguments[p] = tn_dlpack_address(tensors[p]);
    for (int i = 0; i < s->formulas.size_count; i++)
        arguments[s->parameter_count + i] = &values[i];
    int result = module->specializer ? tn_module_call(module, arguments)
                                     : module->packed[TN_ENTRY_MAIN](arguments);
    if (result && error)
        tn_explain_tensors(module, &check, arguments, result);
    return result;
}

static inline bool can_call(const tn_module *module, const void *tensors, int count,
                            tn_call_error *error) {
    const char *cause = NULL;
    if (!module)
        cause = "the module is null";
    else if (count < 0 || (count && !tensors))
        cause = "the list of tensors is null, or its count is negative";
    else if (module->signature.slots.count > MOST_ON_STACK ||
             module->signature.formulas.terms.count > MOST_ON_STACK)
        cause = "the signature is too large for a checked call; use tn_module_call";
    if (cause && error) {
        error->argument = -1;
        snprintf(error->text, sizeof error->text, "%s", cause);
    }
    return !cause;
}

static inline bool can_call_in_order(const tn_module *module, const void *tensors, int count,
                                     tn_call_error *error) {
    if (!can_call(module, tensors, count, error))
        return false;
    const tn_call_signature *s = &module->signature;
    return count <= s->slots.count ||
           tn_refuse_argument(&(tn_argument_check){s, .error = error}, -1,
                              "takes %d arguments and %d sizes, but was given %d",
                              s->parameter_count, s->formulas.size_count, count);
}

int tn_call(const tn_module *module, const DLTensor *const *tensors, int count,
            tn_call_error *error) {
    if (!can_call_in_order(module, tensors, count, error))
        return TN_ERROR_ARGUMENT;
    return call(module, tensors, count, error);
}

/* The tensor inside the one given for that position; null, with the error written, if refused. */
static const DLTensor *unwrap(const tn_call_signature *s, int position,
                              const struct DLManagedTensorVersioned *managed,
                              tn_call_error *error) {
    const tn_argument_check check = {s, .error = error};
    if (managed->version.major != KNOWN_MAJOR_VERSION)
        tn_refuse_argument(&check, position,
                           "must have DLPack version %d, but has %" PRIu32 ".%" PRIu32,
                           KNOWN_MAJOR_VERSION, managed->version.major, managed->version.minor);
    else if (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY &&
             s->slots.items[position].argument.kind == TN_ARGUMENT_OUTPUT)
        tn_refuse_argument(&check, position, "is an output, but is read-only");
    else
        return &managed->dl_tensor;
    return NULL;
}

int tn_call_versioned(const tn_module *module,
                      const struct DLManagedTensorVersioned *const *tensors, int count,
                      tn_call_error *error) {
    if (!can_call_in_order(module, tensors, count, error))
        return TN_ERROR_ARGUMENT;
    const DLTensor *all[count + 1];
    memset(all, 0, sizeof all);
    for (int p = 0; p < count; p++)
        if (tensors[p] && !(all[p] = unwrap(&module->signature, p, tensors[p], error)))
            return TN_ERROR_ARGUMENT;
    return call(module, all, count, error);
}

/* Names are short, so this beats a call of strcmp. */
static inline bool is_named(const tn_slot *slot, const char *name) {
    const char *own = slot->argument.name;
    while (*own && *own == *name)
        own++, name++;
    return *own == *name;
}

/* The position of the first slot from `first` on that has the name, or -1. */
static int find_slot(const tn_call_signature *s, int first, const char *name) {
    for (int p = first; p < s->slots.count; p++)
        if (is_named(&s->slots.items[p], name))
            return p;
    return -1;
}

__attribute__((cold)) static void refuse_name(const tn_argument_check *check, const char *name,
                                              const void *tensor, int index) {
    int p = name ? find_slot(check->signature, 0, name) : -1;
    if (!name || !tensor)
        tn_refuse_argument(check, -1, "entry %d lacks a name or a tensor", index);
    else if (p >= 0)
        tn_refuse_argument(check, p, "is given twice");
    else
        tn_refuse_argument(check, -1, "has no argument named '%.100s'", name);
}

/* Takes its tensors from whichever list is not null. Inlined, it spares plain calls that choice. */
__attribute__((always_inline)) static inline int
call_named(const tn_module *module, const tn_named_tensor *plain,
           const tn_named_versioned_tensor *versioned, int count, tn_call_error *error) {
    if (!can_call(module, versioned ? (const void *)versioned : plain, count, error))
        return TN_ERROR_ARGUMENT;
    const tn_call_signature *s = &module->signature;
    const DLTensor *all[s->slots.count + 1];
    memset(all, 0, sizeof all);
    int used = s->parameter_count;
    /* Each search starts at the first free slot, so names that come in order are found at once. */
    for (int i = 0, first_free = 0; i < count; i++) {
        const char *name = versioned ? versioned[i].name : plain[i].name;
        const void *tensor = versioned ? (const void *)versioned[i].tensor : plain[i].tensor;
        int p = name && tensor ? first_free : s->slots.count;
        while (p < s->slots.count && (all[p] || !is_named(&s->slots.items[p], name)))
            p++;
        if (p == s->slots.count) {
            refuse_name(&(tn_argument_check){s, .error = error}, name, tensor, i);
            return TN_ERROR_ARGUMENT;
        }
        all[p] = versioned ? unwrap(s, p, tensor, error) : tensor;
        if (!all[p])
            return TN_ERROR_ARGUMENT;
        first_free += p == first_free;
        used = p < used ? used : p + 1;
    }
    return call(module, all, used, error);
}

int tn_call_named(const tn_module *module, const tn_named_tensor *tensors, int count,
                  tn_call_error *error) {
    return call_named(module, tensors, NULL, count, error);
}

int tn_call_versioned_named(const tn_module *module, const tn_named_versioned_tensor *tensors,
                            int count, tn_call_error *error) {
    return call_named(module, NULL, tensors, count, error);
}

/* Points each size's argument at its value. False, with the error written, unless each has one. */
static bool place_sizes(const tn_argument_check *check, const tn_define *sizes, int count,
                        void **arguments) {
    const tn_call_signature *s = check->signature;
    if (count < 0 || (count && !sizes))
        return tn_refuse_argument(check, -1, "the list of sizes is null, or its count is negative");
    for (int i = 0; i < count; i++) {
        if (!sizes[i].name)
            return tn_refuse_argument(check, -1, "size %d lacks a name", i);
        int p = find_slot(s, s->parameter_count, sizes[i].name);
        if (p < 0)
            return tn_refuse_argument(check, -1, "has no run-time size named '%.100s'",
                                      sizes[i].name);
        if (arguments[p])
            return tn_refuse_argument(check, p, "is given twice");
        arguments[p] = (void *)&sizes[i].value;
    }
    for (int p = s->parameter_count; p < s->slots.count; p++)
        if (!arguments[p])
            return tn_refuse_argument(check, p, "is missing");
    return true;
}

int tn_call_with_sizes(const tn_module *module, void *const *parameters, const tn_define *sizes,
                       int size_count, tn_call_error *error) {
    if (!can_call(module, NULL, 0, error))
        return TN_ERROR_ARGUMENT;
    const tn_call_signature *s = &module->signature;
    const tn_argument_check check = {s, .error = error};
    if (!parameters) {
        tn_refuse_argument(&check, -1, "the list of parameters is null");
        return TN_ERROR_ARGUMENT;
    }
    void *arguments[s->slots.count + 1];
    memset(arguments, 0, sizeof arguments);
    for (int p = 0; p < s->parameter_count; p++)
        arguments[p] = parameters[p];
    if (!place_sizes(&check, sizes, size_count, arguments))
        return TN_ERROR_ARGUMENT;
    int result = tn_module_call(module, arguments);
    if (result && error)
        tn_explain_sizes(module, &check, arguments, result);
    return result;
}
