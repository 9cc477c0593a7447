/* Expanding a call: the callee's statements are built again, in the caller's terms. After
 * B = blur(X), blur's result is B, and its temporary V is B.V. */
#include "frontend/builder/call.h"

#include <string.h>

/* A call scans all of the callee's terms and symbols, used or not. This many count as one term. */
enum { SCANNED_PER_TERM = 4 };

/* The caller's copy of a place in the callee, which names this call; see tn_expansion. */
static tn_place move_place(tn_substitution *s, tn_place where) {
    const tn_call_site *call = (const tn_call_site *)s;
    if (!where.file)
        return call->where;
    const char *file = tn_substitution_find(s, where.file);
    if (!file) {
        file = tn_add_expansion(s->b, call->where, call->callee->kernel.name, where.file);
        tn_substitution_add(s, where.file, file);
    }
    return (tn_place){file, where.line, where.column};
}

/* Lets errors quote the callee's text, and name the calls that it makes. */
static void adopt_places(tn_call_site *call) {
    tn_substitution *s = &call->substitution;
    TN_EACH (source, call->callee->sources)
        tn_keep_source(s->b, source);
    TN_EACH (inner, call->callee->expansions)
        tn_substitution_add(
            s, inner.file,
            tn_add_expansion(s->b, move_place(s, inner.call), inner.function, inner.original));
}

/* The caller's name for one of the callee's tensors. The stage Y.sum of a result Y
 * becomes B.sum. */
static const char *name_inside(const tn_call_site *call, const char *name) {
    const char *prefix = call->results.items[0]->array->name;
    TN_EACH (output, call->callee->outputs) {
        size_t length = strlen(output.array->name);
        if (!strncmp(name, output.array->name, length) && name[length] == '.') {
            prefix = call->results.items[output_at]->array->name;
            name += length + 1;
            break;
        }
    }
    /* A name that is cut short must not end in a dot, or in a reserved word. */
    tn_context *c = &call->substitution.b->context;
    bool fits = strlen(prefix) + strlen(name) < TN_MAX_WORD / 2;
    return fits ? tn_format(c, "%s.%s", prefix, name) : tn_format(c, "%.*s_", TN_MAX_NAME, prefix);
}

/* A name for an axis that is not that of a `for` here, nor of any of `others`. */
static const char *name_axis(tn_builder *b, const char *name, tn_terms others) {
    const char *names[TN_MAX_FOR_DEPTH + 2 * TN_MAX_RANK];
    tn_names taken = {names, 0, 0};
    TN_EACH (loop, b->fors)
        names[taken.count++] = loop.symbol->name;
    TN_EACH (other, others)
        names[taken.count++] = other->symbol->name;
    return tn_free_axis_name(b, name, taken);
}

/* Adds the caller's copy of an axis to `axes`. */
static const tn_term *copy_axis(tn_substitution *s, const tn_symbol *axis, tn_terms *axes) {
    const tn_term *start = tn_substitute(s, axis->start);
    const tn_term *end = tn_substitute(s, axis->extent ? axis->extent : axis->end);
    const tn_term *copy = tn_declare_axis(s->b, move_place(s, axis->where),
                                          name_axis(s->b, axis->name, *axes), start, end);
    tn_substitution_add(s, axis, copy);
    TN_PUSH(&s->b->context, *axes, copy);
    return copy;
}

static void copy_statement(tn_call_site *call, const tn_definition *definition) {
    tn_substitution *s = &call->substitution;
    tn_builder *b = s->b;
    tn_place where = move_place(s, definition->where);
    tn_terms axes = {0}, reduction_axes = {0};
    TN_EACH (axis, definition->axes)
        copy_axis(s, axis, &axes);
    tn_terms indices = definition->indices.count ? tn_substitute_all(s, definition->indices) : axes;
    TN_EACH (axis, definition->reduction_axes)
        TN_PUSH(&b->context, reduction_axes, copy_axis(s, axis, &axes));
    const tn_term *value = tn_substitute(s, definition->body);
    if (definition->reduction)
        value = tn_term_reduction(b, where, definition->reduction, value, reduction_axes);
    const tn_array *original = definition->array;
    tn_array *tensor = (tn_array *)tn_substitution_find(s, original);
    if (!tensor) {
        tensor = tn_new_tensor(b, where, name_inside(call, original->name), TN_ROLE_TEMPORARY,
                               original->type, tn_extents_of(b, indices));
        tn_substitution_add(s, original, tensor);
    }
    if (definition->accumulates)
        value = tn_term_operation(b, where, TN_OP_ADD,
                                  TN_TERMS(tn_term_read(b, where, tensor, indices), value));
    tn_add_stage(b, where, tensor, indices, value);
}

/* Closes and opens `for`s, from those around one statement to those around the next. */
static void copy_fors(tn_call_site *call, tn_symbols before, tn_symbols after) {
    tn_substitution *s = &call->substitution;
    int common = tn_common_for_count(before, after);
    for (int depth = before.count; depth > common; depth--)
        tn_finish_for(s->b, call->where);
    for (int depth = common; depth < after.count; depth++) {
        const tn_term *axis = copy_axis(s, after.items[depth], &(tn_terms){0});
        tn_begin_for(s->b, axis->where, axis);
    }
}

static void copy_body(tn_call_site *call) {
    tn_substitution *s = &call->substitution;
    const tn_kernel *callee = &call->callee->kernel;
    TN_EACH (array, callee->arrays)
        if (array->role == TN_ROLE_TABLE)
            tn_substitution_add(s, array,
                                tn_import_table(s->b, move_place(s, array->where), array));
    tn_symbols loops = {0};
    TN_EACH (definition, callee->definitions) {
        copy_fors(call, loops, definition->loops);
        copy_statement(call, definition);
        loops = definition->loops;
    }
    copy_fors(call, loops, (tn_symbols){0});
}

/* Stores all of a tensor: the elements of `from`, or zeros if that is null. */
static void store_whole(tn_call_site *call, tn_array *tensor, const tn_array *from) {
    tn_builder *b = call->substitution.b;
    tn_terms axes = {0};
    TN_EACH (extent, tensor->extents) {
        const char *name = name_axis(b, tn_format(&b->context, "d%d", extent_at), axes);
        TN_PUSH(&b->context, axes, tn_declare_axis(b, call->where, name, NULL, extent));
    }
    tn_add_stage(b, call->where, tensor, axes,
                 from ? tn_term_read(b, call->where, from, axes)
                      : tn_term_number(b, call->where, "0"));
}

static bool reads_result(const tn_call_site *call, const tn_term *term) {
    TN_EACH_OF (read, tn_term_reads(&call->substitution.b->context, TN_TERMS(term)))
        TN_EACH (result, call->results)
            if (result->array == read->array)
                return true;
    return false;
}

/* Computes a scalar argument before the call, if it has a reduction or the call may change it. */
static void evaluate_scalar_early(tn_call_site *call, const tn_symbol *scalar) {
    tn_substitution *s = &call->substitution;
    const tn_term *value = tn_substitution_find(s, scalar);
    if (!(value->uses & TN_USES_REDUCTION) && !reads_result(call, value))
        return;
    tn_terms none = {0};
    tn_array *cell = tn_new_tensor(s->b, call->where, name_inside(call, scalar->name),
                                   TN_ROLE_TEMPORARY, scalar->type, none);
    tn_add_stage(s->b, call->where, cell, none, value);
    tn_substitution_add(s, scalar, tn_term_read(s->b, call->where, cell, none));
}

/* Whether storing this result straight to `tensor` would change an argument that is yet to
 * be read. */
static bool overwrites_argument(const tn_call_site *call, const tn_array *result,
                                const tn_array *tensor) {
    int first_store = call->uses[result->id].first_store;
    bool repeats = call->callee->kernel.definitions.items[first_store]->loops.count;
    TN_EACH (input, call->callee->inputs)
        if (input.array && call->arguments.items[input_at]->array == tensor &&
            (repeats || call->uses[input.array->id].last_read > first_store))
            return true;
    return false;
}

/* Chooses the tensor that the callee's statements store a result to: the one given, which may be
 * new, or else a temporary that is copied there afterwards, as X = transpose(X) needs. */
static void place_result(tn_call_site *call, const tn_array *result, tn_term *given) {
    tn_builder *b = call->substitution.b;
    const tn_array *existing = given->array->type ? given->array : NULL;
    bool starts_whole = tn_starts_whole(call, result);
    if (!starts_whole && (call->callee->is_function || !existing))
        tn_check_stores_all(call, result);
    tn_array *tensor = (tn_array *)existing;
    if (!existing)
        given->array = tensor =
            tn_declare_tensor(b, call->where, given->array->name, TN_ROLE_TEMPORARY, result->type,
                              tn_substitute_all(&call->substitution, result->extents));
    else if (overwrites_argument(call, result, existing))
        tensor = tn_new_tensor(b, call->where, name_inside(call, result->name), TN_ROLE_TEMPORARY,
                               result->type, existing->extents);
    if (tensor != existing && !starts_whole)
        store_whole(call, tensor, existing);
    tn_substitution_add(&call->substitution, result, tensor);
}

static void check_callee(tn_builder *b, tn_place where, tn_kernel *callee) {
    if (callee == &b->kernel)
        TN_BUILDER_FAIL(b, where, "'%s' calls itself, and there is no recursion", callee->name);
    if (!tn_kernel_finish(callee))
        TN_BUILDER_FAIL(b, TN_NOWHERE, "%s%s", tn_error(callee),
                        callee ? tn_call_note(&b->context, where, callee->name) : "");
    if (callee->implementation)
        TN_BUILDER_FAIL(b, where,
                        "'%s' is an intrinsic, and cannot be called\n  hint: use it with tensorize",
                        callee->name);
}

void tn_call_kernel(tn_builder *b, tn_place where, tn_kernel *callee, tn_terms results,
                    tn_terms arguments) {
    check_callee(b, where, callee);
    tn_call_site call = {{b, .move = move_place}, where, tn_builder_of(callee), .results = results};
    tn_substitution *s = &call.substitution;
    for (int i = 0; i < callee->term_count + callee->symbols.count; i += SCANNED_PER_TERM)
        tn_count_term(b, where);
    adopt_places(&call);
    tn_find_uses(&call);
    tn_bind_call(&call, arguments);
    TN_EACH (input, call.callee->inputs)
        if (input.scalar)
            evaluate_scalar_early(&call, input.scalar);
    TN_EACH (output, call.callee->outputs)
        place_result(&call, output.array, (tn_term *)results.items[output_at]);
    copy_body(&call);
    TN_EACH (output, call.callee->outputs) {
        const tn_array *stored = tn_substitution_find(s, output.array);
        if (stored != results.items[output_at]->array)
            store_whole(&call, (tn_array *)results.items[output_at]->array, stored);
    }
}
