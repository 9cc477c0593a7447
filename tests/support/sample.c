/* A trial's data: filling the inputs, and judging the outputs. */
#include "driver/workload/elements.h"
#include "tests/support/dice.h"
#include "tests/support/listing.h"
#include "tests/support/trial.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A NaN in every float type. It fills padding, and the gaps that strides leave. */
enum { POISON = 0xff, LARGEST_TENSOR_BYTES = 1 << 28 };

static tn_array_shape shape_of(sample *s, const tn_array *array) {
    tn_array_shape shape;
    if (tn_shape_find(s->sizes, array, &shape) &&
        (shape.end - shape.start) * tn_type_size(array->type) <= LARGEST_TENSOR_BYTES)
        return shape;
    if (s->trial.result == TN_OK)
        sample_refuse(s, tn_format(&s->context, "'%s' " TRIAL_TOO_LARGE, array->name));
    return (tn_array_shape){0};
}

static void add_argument(snapshot *header, tn_type type, int64_t start, int64_t end) {
    size_t size = (size_t)tn_type_size(type), bytes = (size_t)(end - start) * size;
    header->arguments[header->count++] = (snapshot_argument){
        .at = header->bytes, .bytes = bytes, .origin = (size_t)-start * size, .alignment = size};
    header->bytes += (bytes + 7) / 8 * 8;
}

static snapshot *lay_out(sample *s) {
    snapshot header = {.bytes = sizeof header};
    if (s->kernel->parameters.count + s->kernel->sizes.count > SNAPSHOT_MAX_ARGUMENTS)
        sample_refuse(s, "a trial cannot have so many arguments");
    TN_EACH (parameter, s->kernel->parameters) {
        if (parameter.scalar) {
            add_argument(&header, parameter.scalar->type, 0, 1);
            continue;
        }
        tn_array_shape shape = shape_of(s, parameter.array);
        add_argument(&header, parameter.array->type, shape.start, shape.end);
        header.arguments[parameter_at].is_written = parameter.array->role == TN_ROLE_OUTPUT;
        if (parameter.array->alignment)
            header.arguments[parameter_at].alignment = (size_t)parameter.array->alignment;
    }
    for (int i = 0; i < s->open_sizes.count; i++)
        add_argument(&header, TN_I64, 0, 1);
    snapshot *whole = memset(tn_allocate(&s->context, header.bytes), POISON, header.bytes);
    *whole = header;
    return whole;
}

/* Floats are at most 4 in size, and integers 9; but a byte may be anything. */
static void store_random(const sample *s, dice *d, tn_type type, void *address) {
    if (s->trial.only_copies || (tn_type_size(type) == 1 && dice_chance(d, 50)))
        tn_word_store(type, address, dice_bits(d));
    else if (tn_type_is_float(type))
        tn_element_set(type, address, dice_between(d, -4, 4));
    else
        tn_element_set(type, address, dice_between(d, tn_type_is_signed(type) ? -9 : 0, 9));
}

static char *nth_element(const snapshot *in, int index, tn_type type, const tn_array_shape *shape,
                         int64_t n) {
    return (char *)snapshot_pointer(in, index) + tn_shape_nth_offset(shape, n) * tn_type_size(type);
}

static void fill_parameter(sample *s, int index, listing inputs) {
    const tn_array *array = s->kernel->parameters.items[index].array;
    const tn_symbol *scalar = s->kernel->parameters.items[index].scalar;
    const char *name = array ? array->name : scalar->name;
    tn_type type = array ? array->type : scalar->type;
    tn_array_shape shape = array ? shape_of(s, array) : (tn_array_shape){.count = 1};
    const listed *given = listing_find(inputs, name);
    /* Seeded by name, so that a tensor keeps its values when another is taken away. */
    dice d = {.seed = XXH64(name, strlen(name), s->trial.seed)};
    for (int64_t n = 0; n < shape.count; n++) {
        char *element = nth_element(s->before, index, type, &shape, n);
        if (given)
            listed_store(&s->context, given, n, type, element);
        else if (!array || !tn_shape_nth_is_padding(array, &shape, n))
            store_random(s, &d, type, element);
    }
}

static int parameter_index(sample *s, const char *name) {
    TN_EACH (parameter, s->kernel->parameters)
        if (!strcmp(name, parameter.array ? parameter.array->name : parameter.scalar->name))
            return parameter_at;
    tn_fail(&s->context, TN_NOWHERE, "the test lists '%s', which is no parameter", name);
}

static double last_place(tn_type type, double value) {
    tn_word bits = tn_word_from_real(type, fabs(value));
    return fabs(tn_word_to_real(type, bits ? bits - 1 : 1) - fabs(value));
}

static bool is_close(const trial *t, tn_type type, const void *found, const void *wanted) {
    if (!memcmp(found, wanted, (size_t)tn_type_size(type)))
        return true;
    if (!tn_type_is_float(type) || t->only_copies)
        return false;
    double distance = tn_distance(type, tn_word_load(type, found), tn_word_load(type, wanted));
    double y = tn_element_get(type, wanted);
    return distance <= (isfinite(y) ? t->tolerance + t->ulps * last_place(type, y) : 0);
}

static const char *element_text(tn_context *c, tn_type type, const void *address) {
    tn_word word = tn_word_load(type, address);
    const char *text = tn_word_text(c, type, word);
    return tn_type_is_float(type) ? tn_format(c, "%s (#%" PRIx64 ")", text, word) : text;
}

/* Fails at the first wrong element, and at any other byte that differs. */
static void compare_output(sample *s, int index, const char *whose, const snapshot *found,
                           const snapshot *wanted) {
    tn_context *c = &s->context;
    const tn_array *array = s->kernel->parameters.items[index].array;
    const snapshot_argument *a = &wanted->arguments[index];
    if (!memcmp((const char *)found + a->at, (const char *)wanted + a->at, a->bytes))
        return;
    snapshot *rest = tn_duplicate(c, found, found->bytes);
    tn_array_shape shape = shape_of(s, array);
    size_t size = (size_t)tn_type_size(array->type);
    for (int64_t n = 0; n < shape.count; n++) {
        char *x = nth_element(rest, index, array->type, &shape, n);
        const char *y = nth_element(wanted, index, array->type, &shape, n);
        bool is_padding = tn_shape_nth_is_padding(array, &shape, n);
        if (is_padding ? memcmp(x, y, size) != 0 : !is_close(&s->trial, array->type, x, y))
            tn_fail(c, TN_NOWHERE, "wrong %s: %s has %s[%s] = %s, not %s",
                    is_padding ? "padding" : "value", whose, array->name,
                    tn_indices_text(c, shape.extents, shape.rank, n),
                    element_text(c, array->type, x), element_text(c, array->type, y));
        memcpy(x, y, size);
    }
    if (memcmp((const char *)rest + a->at, (const char *)wanted + a->at, a->bytes) != 0)
        tn_fail(c, TN_NOWHERE, "stray write: between the elements of '%s'", array->name);
}

static void check_listed_outputs(sample *s) {
    listing outputs = listing_parse(&s->context, s->trial.outputs);
    TN_EACH (output, outputs) {
        int index = parameter_index(s, output.name);
        const tn_array *array = s->kernel->parameters.items[index].array;
        tn_array_shape shape = shape_of(s, array);
        if (output.values.count > shape.count || !output.values.count)
            tn_fail(&s->context, TN_NOWHERE, "the test lists %d values for '%s'",
                    output.values.count, output.name);
        snapshot *wanted = tn_duplicate(&s->context, s->expected, s->expected->bytes);
        for (int64_t n = 0; n < shape.count; n++)
            listed_store(&s->context, &output, n, array->type,
                         nth_element(wanted, index, array->type, &shape, n));
        compare_output(s, index, "the interpreter", s->expected, wanted);
    }
}

static void interpret(sample *s) {
    void *arguments[SNAPSHOT_MAX_ARGUMENTS];
    int count = 0;
    for (; count < s->kernel->parameters.count; count++)
        arguments[count] = snapshot_pointer(s->expected, count);
    TN_EACH (size, s->kernel->sizes)
        arguments[count++] = &s->sizes->values[size->id];
    s->expected->result = (int)tn_interpret(&s->context, s->kernel, arguments);
    if (s->expected->result != (int)s->trial.result)
        sample_refuse(s, tn_format(&s->context, "the interpreter returns %d", s->expected->result));
}

void sample_fill(sample *s) {
    listing inputs = listing_parse(&s->context, s->trial.inputs);
    TN_EACH (input, inputs)
        parameter_index(s, input.name);
    s->before = lay_out(s);
    for (int i = 0; i < s->kernel->parameters.count; i++)
        fill_parameter(s, i, inputs);
    TN_EACH (size, s->open_sizes)
        memcpy(snapshot_pointer(s->before, s->kernel->parameters.count + size_at),
               &s->sizes->values[size->id], sizeof(int64_t));

    s->expected = tn_duplicate(&s->context, s->before, s->before->bytes);
    if (s->trial.result == TN_OK || s->trial.result == TN_ERROR_BOUNDS)
        interpret(s);
    if (s->trial.result != TN_OK)
        memcpy(s->expected, s->before, s->before->bytes);
    check_listed_outputs(s);
}

void sample_judge(sample *s, snapshot *const *after) {
    tn_context *c = &s->context;
    for (placement where = 0; where < PLACEMENT_COUNT; where++) {
        if (after[where]->result != (int)s->trial.result)
            tn_fail(c, TN_NOWHERE, "wrong result: the kernel returns %d, not %d",
                    after[where]->result, (int)s->trial.result);
        if (after[where]->has_strayed)
            tn_fail(c, TN_NOWHERE, "stray write: beside an output");
        TN_EACH (parameter, s->kernel->parameters)
            if (parameter.array && parameter.array->role == TN_ROLE_OUTPUT)
                compare_output(s, parameter_at, "the kernel", after[where], s->expected);
        if (memcmp(after[where] + 1, after[0] + 1, s->before->bytes - sizeof(snapshot)) != 0)
            tn_fail(c, TN_NOWHERE, "unsteady bits: they differ from one call to the next");
    }
}
