/* Kernels, intrinsics and schedules as text. */
#include "frontend/builder/builder.h"
#include "frontend/printer/printer.h"

#include <inttypes.h>

#define PUT(p, ...) tn_append((p)->c, (p)->text, __VA_ARGS__)

static void print_sizes(tn_term_printer *p, const char *before, tn_terms sizes, const char *after) {
    PUT(p, "%s", before);
    TN_EACH (size, sizes) {
        PUT(p, "%s", size_at ? ", " : "");
        tn_print_expression(p, size, TN_I64);
    }
    PUT(p, "%s", after);
}

static void print_array(tn_term_printer *p, const tn_array *array) {
    PUT(p, "%s: %s%s", array->name, array->is_const ? "const " : "", tn_type_name(array->type));
    print_sizes(p, "[", array->extents, "]");
    if (array->declared_layout)
        PUT(p, " layout(%s -> %s)", array->declared_layout, array->stored_layout);
    if (array->strides.count)
        print_sizes(p, " strides(", array->strides, ")");
    if (array->alignment)
        PUT(p, " align(%" PRId64 ")", array->alignment);
}

static void print_parameters(tn_term_printer *p, const tn_kernel *kernel, bool are_outputs) {
    const char *comma = "";
    TN_EACH (parameter, kernel->parameters) {
        if ((parameter.array && parameter.array->role == TN_ROLE_OUTPUT) != are_outputs)
            continue;
        PUT(p, "%s", comma);
        comma = ", ";
        if (parameter.array)
            print_array(p, parameter.array);
        else
            PUT(p, "%s: %s", parameter.scalar->name, tn_type_name(parameter.scalar->type));
    }
}

static void print_axis(tn_term_printer *p, const tn_symbol *axis, bool with_range) {
    PUT(p, "%s", axis->name);
    if (!with_range || !tn_is_bounded(axis))
        return;
    PUT(p, " in ");
    if (axis->start) {
        tn_print_expression(p, axis->start, TN_I64);
        PUT(p, "..");
    }
    tn_print_expression(p, axis->start ? axis->end : axis->extent, TN_I64);
}

static void print_axes(tn_term_printer *p, tn_symbols axes, bool with_ranges) {
    TN_EACH (axis, axes) {
        PUT(p, "%s", axis_at ? ", " : "");
        print_axis(p, axis, with_ranges);
    }
}

static void print_implementation(tn_term_printer *p, const tn_implementation *implementation) {
    if (implementation->order.count) {
        PUT(p, " order(");
        print_axes(p, implementation->order, false);
        PUT(p, ")");
    }
    if (implementation->symbol)
        PUT(p, " extern(%s)", implementation->symbol);
    if (implementation->instruction) {
        PUT(p, " llvm(\"%s\"", implementation->instruction);
        TN_EACH (operand, implementation->operands) {
            if (operand.array)
                PUT(p, ", %s", operand.array->name);
            else
                PUT(p, ", %" PRId64, operand.immediate);
        }
        PUT(p, ")");
    }
    TN_EACH (feature, implementation->features)
        PUT(p, " requires(\"%s\")", feature);
}

/* Prints the values from `*next` on that one index of this dimension leads to. */
static void print_values(tn_term_printer *p, const tn_array *table, int dimension,
                         const tn_constant **next) {
    if (dimension == table->extents.count) {
        tn_constant_print(p->c, p->text, table->type, *(*next)++);
        return;
    }
    PUT(p, "[");
    for (int64_t i = 0; i < table->extents.items[dimension]->constant.integer; i++) {
        PUT(p, "%s", i ? ", " : "");
        print_values(p, table, dimension + 1, next);
    }
    PUT(p, "]");
}

static void print_table(tn_term_printer *p, const tn_array *table) {
    PUT(p, "  ");
    print_array(p, table);
    PUT(p, " = ");
    print_values(p, table, 0, &(const tn_constant *){table->values});
    PUT(p, "\n");
}

static void print_indices(tn_term_printer *p, const tn_definition *definition) {
    const tn_array *array = definition->array;
    bool declares = array->role == TN_ROLE_TEMPORARY && !definition->name;
    int next = 0;
    TN_EACH (extent, array->extents) {
        PUT(p, "%s", extent_at ? ", " : "");
        const tn_symbol *axis = next < definition->axes.count ? definition->axes.items[next] : NULL;
        const tn_term *index =
            definition->indices.count ? definition->indices.items[extent_at] : NULL;
        if (axis && (!index || (index->op == TN_OP_SYMBOL && index->symbol == axis))) {
            print_axis(p, axis, declares || !extent || axis->extent != extent);
            next++;
        } else {
            tn_print_expression(p, index, TN_I64);
        }
    }
}

static void print_definition(tn_term_printer *p, const tn_definition *definition) {
    PUT(p, "%*s%s[", 2 * definition->loops.count + 2, "", definition->array->name);
    print_indices(p, definition);
    PUT(p, "] %s ", definition->accumulates ? "+=" : "=");
    if (definition->reduction)
        PUT(p, "%s(", tn_reduction_name(definition->reduction));
    tn_print_expression(p, definition->body, TN_NO_TYPE);
    if (definition->reduction) {
        PUT(p, " for ");
        print_axes(p, definition->reduction_axes, true);
        PUT(p, ")");
    }
    PUT(p, "\n");
}

/* Closes and opens `for`s, from those around one statement to those around the next. */
static void print_fors(tn_term_printer *p, tn_symbols before, tn_symbols after) {
    int shared = tn_common_for_count(before, after);
    for (int depth = before.count; depth > shared; depth--)
        PUT(p, "%*s}\n", 2 * depth, "");
    for (int depth = shared; depth < after.count; depth++) {
        PUT(p, "%*sfor ", 2 * depth + 2, "");
        print_axis(p, after.items[depth], true);
        PUT(p, " {\n");
    }
}

static void print_body(tn_term_printer *p, const tn_kernel *kernel) {
    TN_EACH (array, kernel->arrays)
        if (array->role == TN_ROLE_TABLE)
            print_table(p, array);
    tn_symbols loops = {0};
    TN_EACH (definition, kernel->definitions) {
        print_fors(p, loops, definition->loops);
        print_definition(p, definition);
        loops = definition->loops;
    }
    print_fors(p, loops, (tn_symbols){0});
}

static void print_declaration(tn_term_printer *p, const tn_kernel *kernel) {
    PUT(p, "%s %s(", kernel->implementation ? "intrinsic" : "kernel", kernel->name);
    print_parameters(p, kernel, false);
    PUT(p, ") -> (");
    print_parameters(p, kernel, true);
    PUT(p, ")%s", kernel->is_relaxed ? " relaxed" : "");
    if (kernel->implementation)
        print_implementation(p, kernel->implementation);
    PUT(p, " {\n");
    print_body(p, kernel);
    PUT(p, "}\n");
}

static void print_schedule(tn_term_printer *p, const tn_kernel *kernel,
                           const tn_schedule *schedule) {
    PUT(p, "schedule %s ", kernel->name);
    if (schedule->when) {
        PUT(p, "when(");
        tn_print_expression(p, schedule->when, TN_NO_TYPE);
        PUT(p, ") ");
    }
    PUT(p, "{\n");
    TN_EACH (step, schedule->steps) {
        PUT(p, "  ");
        tn_step_print(p->c, p->text, &step);
        PUT(p, "\n");
    }
    PUT(p, "}\n");
}

void tn_schedule_print(tn_context *c, tn_text *text, const tn_kernel *kernel,
                       const tn_schedule *schedule) {
    print_schedule(&(tn_term_printer){.c = c, .text = text}, kernel, schedule);
}

void tn_declaration_print(tn_context *c, tn_text *text, const tn_kernel *kernel) {
    print_declaration(&(tn_term_printer){.c = c, .text = text}, kernel);
}

void tn_kernel_print(tn_context *c, tn_text *text, const tn_kernel *kernel) {
    tn_term_printer p = {.c = c, .text = text};
    TN_EACH (intrinsic, ((const tn_builder *)kernel)->used_intrinsics) {
        print_declaration(&p, intrinsic);
        PUT(&p, "\n");
    }
    print_declaration(&p, kernel);
    TN_EACH (schedule, kernel->schedules) {
        PUT(&p, "\n");
        print_schedule(&p, kernel, &schedule);
    }
}
