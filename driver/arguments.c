#include "driver/arguments.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool tn_refuse_argument(const tn_argument_check *check, int position, const char *format, ...) {
    tn_call_error *error = check->error;
    if (!error)
        return false;
    const tn_call_signature *s = check->signature;
    error->argument = position;
    int at = position < 0 ? snprintf(error->text, sizeof error->text, "%.60s: ", s->name)
                          : snprintf(error->text, sizeof error->text, "%.60s: argument '%.60s' ",
                                     s->name, s->slots.items[position].argument.name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text + at, sizeof error->text - (size_t)at, format, arguments);
    va_end(arguments);
    return false;
}

/* A stride that no address depends on may be anything, and producers differ in what they give. */
static bool stride_matters(const DLTensor *tensor, int d) {
    return tensor->shape[d] > 1 && !tn_dlpack_is_empty(tensor);
}

__attribute__((cold)) static bool refuse_type(const tn_argument_check *check, int position) {
    static const char *const prefixes[] = {
        [kDLInt] = "i", [kDLUInt] = "u", [kDLFloat] = "f", [kDLBfloat] = "bf"};
    DLDataType found = check->tensors[position]->dtype;
    const char *wanted = tn_type_name(check->signature->slots.items[position].argument.type);
    if (found.code >= TN_COUNT(prefixes) || !prefixes[found.code] || found.lanes != 1)
        return tn_refuse_argument(check, position,
                                  "must have type %s, but has code %d, %d bits and %d lanes",
                                  wanted, found.code, found.bits, found.lanes);
    return tn_refuse_argument(check, position, "must have type %s, but has %s%d", wanted,
                              prefixes[found.code], found.bits);
}

/* Host memory that a GPU's driver has pinned or manages is still the CPU's to read. */
static bool is_on_cpu(DLDeviceType device) {
    return device == kDLCPU || device == kDLCUDAHost || device == kDLROCMHost ||
           device == kDLCUDAManaged;
}

static inline bool has_type(const tn_slot *slot, const DLTensor *tensor) {
    return !memcmp(&tensor->dtype, &slot->dtype, sizeof slot->dtype);
}

static inline bool is_aligned(const tn_slot *slot, const DLTensor *tensor) {
    return !(((uintptr_t)tensor->data + tensor->byte_offset) &
             (uintptr_t)(slot->element_bytes - 1));
}

static bool check_form(const tn_argument_check *check, int position, const tn_slot *slot,
                       const DLTensor *tensor) {
    if (!is_on_cpu(tensor->device.device_type))
        return tn_refuse_argument(check, position, "must be on the CPU, but is on device type %d",
                                  (int)tensor->device.device_type);
    if (!has_type(slot, tensor))
        return refuse_type(check, position);
    if (tensor->ndim != slot->argument.rank)
        return tn_refuse_argument(check, position, "must have rank %d, as %s, but has rank %d",
                                  slot->argument.rank, slot->argument.description, tensor->ndim);
    if (tensor->ndim && !tensor->shape)
        return tn_refuse_argument(check, position, "has no shape");
    if (!tensor->data && !tn_dlpack_is_empty(tensor))
        return tn_refuse_argument(check, position, "has no data");
    if (!is_aligned(slot, tensor))
        return tn_refuse_argument(check, position, "is not aligned to its elements' %d bytes",
                                  slot->element_bytes);
    return true;
}

/* The earlier argument that has this size as an extent or a stride, or null. */
static const char *source_of(const tn_argument_check *check, int id, int position) {
    for (int p = 0; p <= position; p++) {
        const tn_slot *slot = &check->signature->slots.items[p];
        const DLTensor *tensor = check->tensors[p];
        for (int d = 0; tensor && d < slot->argument.rank; d++)
            if ((slot->extents[d].id == id && tensor->shape[d] == check->values[id]) ||
                (slot->strides && slot->strides[d].id == id && !check->ignores_strides &&
                 tn_dlpack_stride(tensor, d) == check->values[id]))
                return slot->argument.name;
    }
    return NULL;
}

__attribute__((cold)) static bool refuse_measure(const tn_argument_check *check, int position,
                                                 const char *what, int d, tn_measure measure,
                                                 int64_t found) {
    int64_t wanted = tn_measure_value(measure, check->values);
    if (measure.id < 0)
        return tn_refuse_argument(check, position,
                                  "has %s %" PRId64 " in dimension %d, but must have %" PRId64,
                                  what, found, d, wanted);
    const char *source = source_of(check, measure.id, position);
    return tn_refuse_argument(check, position,
                              "has %s %" PRId64 " in dimension %d, but %s is %" PRId64 "%s%s%s",
                              what, found, d, measure.text, wanted, source ? " (from '" : "",
                              source ? source : "", source ? "')" : "");
}

/* Takes `found` as the measure's value if it has none yet; false if it has another. */
static bool agrees(const tn_argument_check *check, const tn_measure *measure, int64_t found) {
    int id = measure->id;
    if (id < 0)
        return measure->constant == found;
    if (check->is_known[id])
        return check->values[id] == found;
    check->is_known[id] = true;
    check->values[id] = found;
    return true;
}

static bool check_shape(const tn_argument_check *check, int position, const tn_slot *slot,
                        const DLTensor *tensor) {
    for (int d = 0; d < tensor->ndim; d++) {
        if (tensor->shape[d] < 0)
            return tn_refuse_argument(check, position, "has a negative extent in dimension %d", d);
        if (!agrees(check, &slot->extents[d], tensor->shape[d]))
            return refuse_measure(check, position, "extent", d, slot->extents[d], tensor->shape[d]);
    }
    if (check->ignores_strides || (!tensor->strides && !slot->strides))
        return true;
    uint64_t dense = 1;
    for (int d = tensor->ndim - 1; d >= 0; dense *= (uint64_t)tensor->shape[d--]) {
        int64_t found = tensor->strides ? tensor->strides[d] : (int64_t)dense;
        if (!slot->strides && found != (int64_t)dense && stride_matters(tensor, d))
            return tn_refuse_argument(check, position,
                                      "must be dense and row-major, but has stride %" PRId64
                                      " in dimension %d, not %" PRIu64,
                                      found, d, dense);
        if (slot->strides && stride_matters(tensor, d) && !agrees(check, &slot->strides[d], found))
            return refuse_measure(check, position, "stride", d, slot->strides[d], found);
    }
    return true;
}

/* A size may stand only in strides that do not matter, as ld does in f32[1, N] strides(ld, 1). It
 * still needs a value, and gets the stride that the tensor has. */
static void settle_unused_strides(const tn_argument_check *check) {
    const tn_call_signature *s = check->signature;
    int unknown = 0, in_extents = 0;
    for (int i = 0; i < s->formulas.size_count; i++) {
        unknown += !check->is_known[i];
        in_extents += !check->is_known[i] && s->slots.items[s->parameter_count + i].is_in_extent;
    }
    if (!unknown || in_extents)
        return;
    for (int p = 0; p < s->parameter_count; p++) {
        const tn_slot *slot = &s->slots.items[p];
        for (int d = 0; slot->strides && check->tensors[p] && d < slot->argument.rank; d++)
            agrees(check, &slot->strides[d], tn_dlpack_stride(check->tensors[p], d));
    }
    tn_formulas_solve(&s->formulas, check->values, check->is_known);
}

bool tn_check_arguments(const tn_argument_check *check) {
    const tn_call_signature *s = check->signature;
    for (int i = 0; i < s->formulas.size_count; i++) {
        int position = s->parameter_count + i;
        const DLTensor *size = check->tensors[position];
        if (!size)
            continue;
        if (!check_form(check, position, &s->slots.items[position], size))
            return false;
        memcpy(&check->values[i], tn_dlpack_address(size), sizeof *check->values);
        check->is_known[i] = true;
    }
    for (int p = 0; p < s->parameter_count; p++) {
        const tn_slot *slot = &s->slots.items[p];
        const DLTensor *tensor = check->tensors[p];
        if (tensor && (!check_form(check, p, slot, tensor) || !check_shape(check, p, slot, tensor)))
            return false;
    }
    if (s->has_compound_measures)
        tn_formulas_solve(&s->formulas, check->values, check->is_known);
    if (!check->ignores_strides)
        settle_unused_strides(check);
    /* The first round took a compound measure, such as 2 * N, to be whatever the tensor had.
     * Solving has given it its true value, so an odd extent is refused only now. */
    for (int p = 0; s->has_compound_measures && p < s->parameter_count; p++)
        if (check->tensors[p] && !check_shape(check, p, &s->slots.items[p], check->tensors[p]))
            return false;
    return true;
}

/* Zero if every extent and stride is exactly as declared, whether it matters or not. */
static inline int64_t misfit(const tn_slot *slot, const DLTensor *tensor, const int64_t *values) {
    int64_t differences = 0;
    uint64_t dense = 1;
    for (int d = tensor->ndim - 1; d >= 0; d--) {
        int64_t extent = tensor->shape[d];
        int64_t stride = tensor->strides ? tensor->strides[d] : (int64_t)dense;
        int64_t wanted =
            slot->strides ? tn_measure_value(slot->strides[d], values) : (int64_t)dense;
        differences |= (extent ^ tn_measure_value(slot->extents[d], values)) | (extent < 0) |
                       (stride ^ wanted);
        dense *= (uint64_t)extent;
    }
    return differences;
}

bool tn_check_arguments_quickly(const tn_call_signature *s, const DLTensor *const *tensors,
                                int64_t *values) {
    const tn_slot *slots = s->slots.items;
    int count = s->parameter_count, size_count = s->formulas.size_count;
    if (!s->sources)
        return false;
    for (int p = 0; p < count; p++) {
        const DLTensor *tensor = tensors[p];
        if (!tensor || tensor->device.device_type != kDLCPU || !has_type(&slots[p], tensor) ||
            tensor->ndim != slots[p].argument.rank || (!tensor->shape && tensor->ndim) ||
            !tensor->data || !is_aligned(&slots[p], tensor))
            return false;
    }
    for (int i = 0; i < size_count; i++) {
        tn_source_of_size source = s->sources[i];
        const DLTensor *tensor = tensors[source.parameter];
        int64_t measure = source.is_stride ? tn_dlpack_stride(tensor, source.dimension)
                                           : tensor->shape[source.dimension];
        values[i] = (int64_t)((uint64_t)measure - (uint64_t)source.offset);
    }
    if (s->has_compound_measures)
        tn_formulas_evaluate(&s->formulas, values);
    int64_t differences = 0;
    for (int p = 0; p < count; p++)
        differences |= misfit(&slots[p], tensors[p], values);
    return !differences;
}
