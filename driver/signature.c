#include "driver/signature.h"

#include "frontend/printer/printer.h"

#include <inttypes.h>

static tn_measure constant_measure(tn_context *c, int64_t value) {
    return (tn_measure){-1, value, tn_format(c, "%" PRId64, value)};
}

/* Of ceil(term / divisor). */
static tn_measure measure_of(tn_formula_builder *b, const tn_term *term, int64_t divisor) {
    const tn_term *formula =
        divisor == 1 ? tn_formula_of(b, term) : tn_formula_of_blocks(b, term, divisor);
    if (formula->op == TN_OP_CONSTANT)
        return constant_measure(b->c, formula->constant.integer);
    tn_text text = {0};
    tn_term_print(b->c, &text, term);
    if (divisor == 1)
        return (tn_measure){formula->id, .text = text.items};
    const char *whole = tn_format(b->c, term->operands.count ? "(%s)" : "%s", text.items);
    return (tn_measure){formula->id,
                        .text = tn_format(b->c, "ceil(%s / %" PRId64 ")", whole, divisor)};
}

static const char *measures_text(tn_context *c, const tn_measure *measures, int count) {
    tn_text text = {0};
    for (int d = 0; d < count; d++)
        tn_append(c, &text, "%s%s", d ? ", " : "", measures[d].text);
    return count ? text.items : "";
}

static const char *describe_tensor(tn_context *c, const tn_slot *slot) {
    const tn_argument *argument = &slot->argument;
    tn_text text = {0};
    tn_append(c, &text, "%s%s[%s]", argument->is_prepared ? "const " : "",
              tn_type_name(argument->type), measures_text(c, slot->extents, argument->rank));
    if (slot->strides)
        tn_append(c, &text, " strides(%s)", measures_text(c, slot->strides, argument->rank));
    if (slot->alignment)
        tn_append(c, &text, " align(%" PRId64 ")", slot->alignment);
    return text.items;
}

static tn_slot slot_of_value(tn_context *c, const char *name, tn_argument_kind kind, tn_type type) {
    uint8_t code = type == TN_BF16           ? kDLBfloat
                   : tn_type_is_float(type)  ? kDLFloat
                   : tn_type_is_signed(type) ? kDLInt
                                             : kDLUInt;
    return (tn_slot){{tn_format(c, "%s", name), kind, type, .description = tn_type_name(type)},
                     .element_bytes = tn_type_size(type),
                     .dtype = {code, (uint8_t)(8 * tn_type_size(type)), 1}};
}

static tn_slot slot_of_array(tn_formula_builder *b, const tn_array *array) {
    tn_context *c = b->c;
    tn_argument_kind kind = array->role == TN_ROLE_OUTPUT ? TN_ARGUMENT_OUTPUT : TN_ARGUMENT_INPUT;
    tn_slot slot = slot_of_value(c, array->name, kind, array->type);
    int rank = tn_stored_rank(array);
    int64_t *shape = TN_NEW(c, int64_t, rank);
    slot.extents = TN_NEW(c, tn_measure, rank);
    for (int d = 0; d < rank; d++) {
        tn_stored_dimension part = tn_stored_part(array, d);
        slot.extents[d] = part.block
                              ? constant_measure(c, part.block)
                              : measure_of(b, array->extents.items[part.dimension], part.divisor);
        shape[d] = slot.extents[d].id < 0 ? slot.extents[d].constant : -1;
    }
    if (array->strides.count)
        slot.strides = TN_NEW(c, tn_measure, rank);
    TN_EACH (stride, array->strides)
        slot.strides[stride_at] = measure_of(b, stride, 1);
    slot.alignment = array->alignment;
    slot.argument.rank = rank;
    slot.argument.shape = shape;
    slot.argument.is_prepared = array->is_const;
    slot.argument.description = describe_tensor(c, &slot);
    return slot;
}

/* Sets the flag of each formula that the measures depend on, and notes any compound one in `s`. */
static void mark_measures(tn_call_signature *s, const tn_measure *measures, int count,
                          bool *flags) {
    for (int d = 0; measures && d < count; d++) {
        if (measures[d].id >= 0)
            tn_formula_mark(s->formulas.terms.items[measures[d].id], flags);
        s->has_compound_measures |= measures[d].id >= s->formulas.size_count;
    }
}

/* Appends a slot for each open size. NAME_prepare takes those that a const input depends on. */
static void add_sizes(tn_formula_builder *b, tn_call_signature *s) {
    tn_context *c = b->c;
    bool *is_in_extent = TN_NEW(c, bool, s->formulas.terms.count);
    bool *is_prepared = TN_NEW(c, bool, s->formulas.terms.count);
    bool *is_elsewhere = TN_NEW(c, bool, s->formulas.terms.count);
    TN_EACH (slot, s->slots) {
        bool *flags = slot.argument.is_prepared ? is_prepared : is_elsewhere;
        mark_measures(s, slot.extents, slot.argument.rank, is_in_extent);
        mark_measures(s, slot.extents, slot.argument.rank, flags);
        mark_measures(s, slot.strides, slot.argument.rank, flags);
    }
    TN_EACH (size, b->request->kernel->sizes) {
        if (tn_fixed_size(b->request, size->name))
            continue;
        int id = s->slots.count - s->parameter_count;
        tn_slot slot = slot_of_value(c, size->name, TN_ARGUMENT_SIZE, TN_I64);
        slot.is_in_extent = is_in_extent[id];
        slot.argument.is_prepared = is_prepared[id];
        TN_PUSH(c, s->slots, slot);
    }
}

/* For N + 3 - 1, gives the id of N and adds 2 to the offset. -1 for a term of any other form. */
static int size_behind(const tn_term *term, int64_t *offset) {
    if (term->op != TN_OP_ADD && term->op != TN_OP_SUB)
        return term->op == TN_OP_SYMBOL ? term->id : -1;
    const tn_term *right = term->operands.items[1];
    if (right->op != TN_OP_CONSTANT ||
        (term->op == TN_OP_ADD ? __builtin_add_overflow(*offset, right->constant.integer, offset)
                               : __builtin_sub_overflow(*offset, right->constant.integer, offset)))
        return -1;
    return size_behind(term->operands.items[0], offset);
}

static const tn_source_of_size *find_sources(tn_context *c, const tn_call_signature *s) {
    int missing = s->formulas.size_count;
    tn_source_of_size *sources = TN_NEW(c, tn_source_of_size, missing);
    bool *is_found = TN_NEW(c, bool, missing);
    for (int is_stride = 0; is_stride <= 1; is_stride++)
        TN_EACH (slot, s->slots) {
            const tn_measure *measures = is_stride ? slot.strides : slot.extents;
            for (int d = 0; measures && d < slot.argument.rank; d++) {
                tn_source_of_size source = {slot_at, d, is_stride, 0};
                int id = measures[d].id;
                int size = id < 0 ? -1 : size_behind(s->formulas.terms.items[id], &source.offset);
                /* The stride of a dimension of extent 1 may be anything, so extents decide. */
                if (size < 0 || is_found[size] ||
                    (is_stride && s->slots.items[s->parameter_count + size].is_in_extent))
                    continue;
                sources[size] = source;
                is_found[size] = true;
                missing--;
            }
        }
    return missing ? NULL : sources;
}

tn_call_signature tn_signature_make(tn_context *c, const tn_request *request) {
    const tn_kernel *kernel = request->kernel;
    tn_formula_builder b = tn_formulas_begin(c, request);
    tn_call_signature s = {tn_format(c, "%s", kernel->name),
                           .parameter_count = kernel->parameters.count};
    TN_EACH (parameter, kernel->parameters) {
        const tn_symbol *scalar = parameter.scalar;
        TN_PUSH(c, s.slots,
                scalar ? slot_of_value(c, scalar->name, TN_ARGUMENT_SCALAR, scalar->type)
                       : slot_of_array(&b, parameter.array));
    }
    s.formulas = b.formulas;
    add_sizes(&b, &s);
    s.sources = find_sources(c, &s);
    TN_EACH (slot, s.slots)
        s.prepared_count += slot.argument.is_prepared;
    return s;
}
