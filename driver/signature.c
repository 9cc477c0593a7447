#include "driver/signature.h"

#include "driver/compilation.h"
#include "frontend/printer/printer.h"

#include <inttypes.h>

static tn_measure measure_of(tn_formula_builder *b, int cell, const char *text) {
    const tn_cell *found = &b->formulas.cells.items[cell];
    if (found->op == TN_OP_CONSTANT)
        return (tn_measure){-1, found->constant, tn_format(b->c, "%" PRId64, found->constant)};
    return (tn_measure){cell, .text = text};
}

static tn_measure measure_of_term(tn_formula_builder *b, const tn_term *term) {
    tn_text text = {0};
    tn_term_print(b->c, &text, term);
    return measure_of(b, tn_formula_term(b, term), text.items);
}

static tn_measure stored_extent(tn_formula_builder *b, const tn_array *array, int d) {
    tn_stored_dimension part =
        array->stored.count ? array->stored.items[d] : (tn_stored_dimension){d, 1, 0};
    if (part.block)
        return measure_of(b, tn_formula_constant(b, part.block), NULL);
    const tn_term *declared = array->extents.items[part.dimension];
    tn_measure whole = measure_of_term(b, declared);
    if (part.divisor == 1)
        return whole;
    int raised = tn_formula_apply(b, TN_OP_ADD, tn_formula_term(b, declared),
                                  tn_formula_constant(b, part.divisor - 1));
    const char *text = tn_format(b->c, declared->operands.count ? "(%s)" : "%s", whole.text);
    return measure_of(b,
                      tn_formula_apply(b, TN_OP_DIV, raised, tn_formula_constant(b, part.divisor)),
                      tn_format(b->c, "ceil(%s / %" PRId64 ")", text, part.divisor));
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
    int rank = array->stored.count ? array->stored.count : array->extents.count;
    int64_t *shape = TN_NEW(c, int64_t, rank);
    slot.extents = TN_NEW(c, tn_measure, rank);
    for (int d = 0; d < rank; d++) {
        slot.extents[d] = stored_extent(b, array, d);
        shape[d] = slot.extents[d].cell < 0 ? slot.extents[d].constant : -1;
    }
    if (array->strides.count)
        slot.strides = TN_NEW(c, tn_measure, rank);
    TN_EACH (stride, array->strides)
        slot.strides[stride_at] = measure_of_term(b, stride);
    slot.alignment = array->alignment;
    slot.argument.rank = rank;
    slot.argument.shape = shape;
    slot.argument.is_prepared = array->is_const;
    slot.argument.description = describe_tensor(c, &slot);
    return slot;
}

static void mark_measures(tn_call_signature *s, const tn_measure *measures, int count,
                          bool *flags) {
    for (int d = 0; measures && d < count; d++) {
        if (measures[d].cell >= 0)
            tn_formula_mark(&s->formulas, measures[d].cell, flags);
        s->has_compound_measures |= measures[d].cell >= s->formulas.size_count;
    }
}

static void add_sizes(tn_formula_builder *b, tn_call_signature *s) {
    tn_context *c = b->c;
    bool *is_in_extent = TN_NEW(c, bool, s->formulas.cells.count);
    bool *is_prepared = TN_NEW(c, bool, s->formulas.cells.count);
    bool *is_elsewhere = TN_NEW(c, bool, s->formulas.cells.count);
    TN_EACH (slot, s->slots) {
        bool *flags = slot.argument.is_prepared ? is_prepared : is_elsewhere;
        mark_measures(s, slot.extents, slot.argument.rank, is_in_extent);
        mark_measures(s, slot.extents, slot.argument.rank, flags);
        mark_measures(s, slot.strides, slot.argument.rank, flags);
    }
    TN_EACH (size, b->request->kernel->sizes) {
        int cell = b->symbol_cells[size->id] - 1;
        if (cell >= s->formulas.size_count)
            continue;
        tn_slot slot = slot_of_value(c, size->name, TN_ARGUMENT_SIZE, TN_I64);
        slot.is_in_extent = is_in_extent[cell];
        slot.argument.is_prepared = is_prepared[cell];
        TN_PUSH(c, s->slots, slot);
    }
}

/* The size that `cell` is a constant away from, or -1. */
static int size_behind(const tn_formulas *formulas, int cell, int64_t *offset) {
    if (cell < formulas->size_count)
        return cell;
    const tn_cell *sum = &formulas->cells.items[cell];
    const tn_cell *right = &formulas->cells.items[sum->operands[1]];
    if ((sum->op != TN_OP_ADD && sum->op != TN_OP_SUB) || right->op != TN_OP_CONSTANT ||
        (sum->op == TN_OP_ADD ? __builtin_add_overflow(*offset, right->constant, offset)
                              : __builtin_sub_overflow(*offset, right->constant, offset)))
        return -1;
    return size_behind(formulas, sum->operands[0], offset);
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
                int size = size_behind(&s->formulas, measures[d].cell, &source.offset);
                /* An idle stride says nothing of a size that an extent depends on. */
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
    TN_EACH (slot, s.slots) {
        s.prepared_count += slot.argument.is_prepared;
        s.has_strides |= slot.strides != NULL;
    }
    return s;
}
