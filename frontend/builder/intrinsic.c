/* What makes a kernel an intrinsic: the order of its axes, and its implementation. */
#include "frontend/builder/builder.h"

#include <string.h>

static tn_implementation *implementation_of(tn_builder *b, tn_place where, const char *clause) {
    if (!b->implementation)
        TN_BUILDER_FAIL(b, where, "%s: '%s' is a kernel, not an intrinsic", clause, b->kernel.name);
    return b->implementation;
}

static _Noreturn void refuse_second(tn_builder *b, tn_place where) {
    TN_BUILDER_FAIL(b, where, "'%s' already has an implementation", b->kernel.name);
}

void tn_set_order(tn_builder *b, tn_place where, tn_terms axes) {
    implementation_of(b, where, "order");
    if (b->order.count)
        TN_BUILDER_FAIL(b, where, "order is given twice for '%s'", b->kernel.name);
    b->order = axes;
    b->order_place = where;
}

void tn_set_extern(tn_builder *b, tn_place where, const char *symbol, tn_function_pointer address) {
    tn_implementation *implementation = implementation_of(b, where, "extern");
    tn_check_name(&b->context, where, symbol, TN_NAME_SYMBOL, "a C function");
    /* A parsed intrinsic may still be given the address of its symbol. */
    if (implementation->instruction || implementation->address ||
        (implementation->symbol && (!address || strcmp(implementation->symbol, symbol) != 0)))
        refuse_second(b, where);
    implementation->symbol = tn_meaning_of(b, symbol)->name;
    implementation->address = address;
}

static tn_instruction_operand make_operand(tn_builder *b, tn_place where, const tn_term *operand) {
    if (operand->op == TN_OP_NONE && operand->array->role != TN_ROLE_TEMPORARY)
        return (tn_instruction_operand){.array = operand->array};
    tn_constant constant;
    if (operand->op != TN_OP_CONSTANT || !tn_literal_convert(operand->literal, TN_I64, &constant))
        TN_BUILDER_FAIL(b, where, "llvm: an operand must be a tensor of '%s', or an integer",
                        b->kernel.name);
    return (tn_instruction_operand){.immediate = constant.integer};
}

void tn_set_instruction(tn_builder *b, tn_place where, const char *name, tn_terms operands) {
    tn_implementation *implementation = implementation_of(b, where, "llvm");
    tn_check_name(&b->context, where, name, TN_NAME_LLVM, "an LLVM intrinsic");
    if (implementation->instruction || implementation->symbol)
        refuse_second(b, where);
    if (operands.count > TN_MAX_INSTRUCTION_OPERANDS)
        TN_BUILDER_FAIL(b, where, "llvm: too many operands; the limit is %d",
                        TN_MAX_INSTRUCTION_OPERANDS);
    implementation->instruction = tn_meaning_of(b, name)->name;
    TN_EACH (operand, operands)
        TN_PUSH(&b->context, implementation->operands, make_operand(b, where, operand));
}

void tn_add_feature(tn_builder *b, tn_place where, const char *feature) {
    tn_implementation *implementation = implementation_of(b, where, "requires");
    tn_check_name(&b->context, where, feature, TN_NAME_LLVM, "a feature");
    tn_count_term(b, where);
    TN_PUSH(&b->context, implementation->features, tn_meaning_of(b, feature)->name);
}

static tn_symbols put_in_order(tn_builder *b, tn_symbols axes) {
    tn_context *c = &b->context;
    const char *names[2 * TN_MAX_RANK];
    bool is_placed[2 * TN_MAX_RANK] = {0};
    TN_EACH (axis, axes)
        names[axis_at] = axis->name;
    tn_symbols order = {0};
    TN_EACH (wanted, b->order) {
        tn_place where = b->order_place.column ? wanted->where : b->order_place;
        int at = 0;
        while (at < axes.count && strcmp(names[at], wanted->symbol->name) != 0)
            at++;
        if (at == axes.count)
            TN_BUILDER_FAIL(b, where, "order: '%s' has no axis '%s'%s", b->kernel.name,
                            wanted->symbol->name,
                            tn_suggest(c, wanted->symbol->name, names, axes.count));
        if (is_placed[at])
            TN_BUILDER_FAIL(b, where, "order: axis '%s' is named twice", wanted->symbol->name);
        is_placed[at] = true;
        TN_PUSH(c, order, axes.items[at]);
    }
    TN_EACH (axis, axes)
        if (!is_placed[axis_at])
            TN_BUILDER_FAIL(b, b->order_place, "order: axis '%s' is missing", axis->name);
    return order;
}

/* Whether an instruction that adds to its output is not handed that output. */
static bool is_added(const tn_implementation *implementation, const tn_definition *definition) {
    TN_EACH (operand, implementation->operands)
        if (operand.array == definition->array)
            return false;
    return implementation->instruction && definition->accumulates;
}

static void check_reads(tn_builder *b, const tn_definition *definition) {
    TN_EACH_OF (read, tn_term_reads(&b->context, TN_TERMS(definition->body)))
        if (read->array == definition->array &&
            (definition->reduction || !tn_reads_own_element(definition, read)))
            TN_BUILDER_FAIL(b, read->where,
                            "an intrinsic can read the old value of '%s' only at the element being "
                            "written, and outside a reduction",
                            read->array->name);
}

/* An intrinsic is matched against a box of a stage's loops. */
static void check_box(tn_builder *b, const tn_definition *definition, tn_symbols axes) {
    if (definition->loops.count)
        TN_BUILDER_FAIL(b, definition->loops.items[0]->where,
                        "an intrinsic is one definition over a box, so it cannot have a 'for'");
    if (definition->indices.count)
        TN_BUILDER_FAIL(b, definition->where,
                        "an intrinsic is one definition over a box, so it must store all of '%s'",
                        definition->array->name);
    TN_EACH (axis, axes)
        if (!axis->extent)
            TN_BUILDER_FAIL(b, axis->where,
                            "an intrinsic is one definition over a box, so axis '%s' needs an "
                            "extent, not a range",
                            axis->name);
    TN_EACH (array, b->kernel.arrays)
        if (array->role == TN_ROLE_TABLE)
            TN_BUILDER_FAIL(b, array->where,
                            "an intrinsic cannot have a table\n  hint: make '%s' an input",
                            array->name);
    check_reads(b, definition);
}

static const char *stage_name(const tn_definition *definition) {
    return definition->name ? definition->name : definition->array->name;
}

void tn_finish_intrinsic(tn_builder *b) {
    const tn_kernel *kernel = &b->kernel;
    const tn_definition *definition = kernel->definitions.items[0];
    if (kernel->definitions.count > 1)
        TN_BUILDER_FAIL(b, definition->where,
                        "an intrinsic has one stage, but '%s' has '%s' and '%s'", kernel->name,
                        stage_name(definition), stage_name(kernel->definitions.items[1]));
    tn_symbols axes = tn_definition_axes(&b->context, definition);
    check_box(b, definition, axes);
    b->implementation->order = b->order.count ? put_in_order(b, axes) : axes;
    b->implementation->is_added = is_added(b->implementation, definition);
}
