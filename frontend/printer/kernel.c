/* Kernels, intrinsics and schedules as text. */
#include "frontend/builder/builder.h"
#include "frontend/printer/printer.h"

#include <inttypes.h>

static void print_sizes(tn_context *c, tn_text *text, const char *before, tn_terms sizes,
                        const char *after) {
    tn_append(c, text, "%s", before);
    TN_EACH (size, sizes) {
        tn_append(c, text, "%s", size_at ? ", " : "");
        tn_term_print(c, text, size);
    }
    tn_append(c, text, "%s", after);
}

static void print_array(tn_context *c, tn_text *text, const tn_array *array) {
    tn_append(c, text, "%s: %s%s", array->name, array->is_const ? "const " : "",
              tn_type_name(array->type));
    print_sizes(c, text, "[", array->extents, "]");
    if (array->declared_layout)
        tn_append(c, text, " layout(%s -> %s)", array->declared_layout, array->stored_layout);
    if (array->strides.count)
        print_sizes(c, text, " strides(", array->strides, ")");
    if (array->alignment)
        tn_append(c, text, " align(%" PRId64 ")", array->alignment);
}

static void print_parameters(tn_context *c, tn_text *text, const tn_kernel *kernel,
                             bool are_outputs) {
    const char *comma = "";
    TN_EACH (parameter, kernel->parameters) {
        if ((parameter.array && parameter.array->role == TN_ROLE_OUTPUT) != are_outputs)
            continue;
        tn_append(c, text, "%s", comma);
        comma = ", ";
        if (parameter.array)
            print_array(c, text, parameter.array);
        else
            tn_append(c, text, "%s: %s", parameter.scalar->name,
                      tn_type_name(parameter.scalar->type));
    }
}

static void print_axis(tn_context *c, tn_text *text, const tn_symbol *axis, bool with_range) {
    tn_append(c, text, "%s", axis->name);
    if (!with_range || !tn_is_bounded(axis))
        return;
    tn_append(c, text, " in ");
    if (axis->start) {
        tn_term_print(c, text, axis->start);
        tn_append(c, text, "..");
    }
    tn_term_print(c, text, axis->start ? axis->end : axis->extent);
}

static void print_axes(tn_context *c, tn_text *text, tn_symbols axes, bool with_ranges) {
    TN_EACH (axis, axes) {
        tn_append(c, text, "%s", axis_at ? ", " : "");
        print_axis(c, text, axis, with_ranges);
    }
}

static void print_implementation(tn_context *c, tn_text *text,
                                 const tn_implementation *implementation) {
    if (implementation->order.count) {
        tn_append(c, text, " order(");
        print_axes(c, text, implementation->order, false);
        tn_append(c, text, ")");
    }
    if (implementation->symbol)
        tn_append(c, text, " extern(%s)", implementation->symbol);
    if (implementation->instruction) {
        tn_append(c, text, " llvm(\"%s\"", implementation->instruction);
        TN_EACH (operand, implementation->operands) {
            if (operand.array)
                tn_append(c, text, ", %s", operand.array->name);
            else
                tn_append(c, text, ", %" PRId64, operand.immediate);
        }
        tn_append(c, text, ")");
    }
    TN_EACH (feature, implementation->features)
        tn_append(c, text, " requires(\"%s\")", feature);
}

/* Prints the values from `*next` on that one index of this dimension leads to. */
static void print_values(tn_context *c, tn_text *text, const tn_array *table, int dimension,
                         const tn_constant **next) {
    if (dimension == table->extents.count) {
        tn_constant_print(c, text, table->type, *(*next)++);
        return;
    }
    tn_append(c, text, "[");
    for (int64_t i = 0; i < table->extents.items[dimension]->constant.integer; i++) {
        tn_append(c, text, "%s", i ? ", " : "");
        print_values(c, text, table, dimension + 1, next);
    }
    tn_append(c, text, "]");
}

static void print_table(tn_context *c, tn_text *text, const tn_array *table) {
    tn_append(c, text, "  ");
    print_array(c, text, table);
    tn_append(c, text, " = ");
    print_values(c, text, table, 0, &(const tn_constant *){table->values});
    tn_append(c, text, "\n");
}

static void print_indices(tn_context *c, tn_text *text, const tn_definition *definition) {
    const tn_array *array = definition->array;
    bool declares = array->role == TN_ROLE_TEMPORARY && !definition->name;
    int next = 0;
    TN_EACH (extent, array->extents) {
        tn_append(c, text, "%s", extent_at ? ", " : "");
        const tn_symbol *axis = next < definition->axes.count ? definition->axes.items[next] : NULL;
        const tn_term *index =
            definition->indices.count ? definition->indices.items[extent_at] : NULL;
        if (axis && (!index || (index->op == TN_OP_SYMBOL && index->symbol == axis))) {
            print_axis(c, text, axis, declares || !extent || axis->extent != extent);
            next++;
        } else {
            tn_term_print(c, text, index);
        }
    }
}

static void print_definition(tn_context *c, tn_text *text, const tn_definition *definition) {
    tn_append(c, text, "%*s%s[", 2 * definition->loops.count + 2, "", definition->array->name);
    print_indices(c, text, definition);
    tn_append(c, text, "] %s ", definition->accumulates ? "+=" : "=");
    if (definition->reduction)
        tn_append(c, text, "%s(", tn_reduction_name(definition->reduction));
    tn_expression_print(c, text, definition->body, TN_NO_TYPE);
    if (definition->reduction) {
        tn_append(c, text, " for ");
        print_axes(c, text, definition->reduction_axes, true);
        tn_append(c, text, ")");
    }
    tn_append(c, text, "\n");
}

/* Closes and opens `for`s, from those around one statement to those around the next. */
static void print_fors(tn_context *c, tn_text *text, tn_symbols before, tn_symbols after) {
    int shared = tn_common_for_count(before, after);
    for (int depth = before.count; depth > shared; depth--)
        tn_append(c, text, "%*s}\n", 2 * depth, "");
    for (int depth = shared; depth < after.count; depth++) {
        tn_append(c, text, "%*sfor ", 2 * depth + 2, "");
        print_axis(c, text, after.items[depth], true);
        tn_append(c, text, " {\n");
    }
}

static void print_body(tn_context *c, tn_text *text, const tn_kernel *kernel) {
    TN_EACH (array, kernel->arrays)
        if (array->role == TN_ROLE_TABLE)
            print_table(c, text, array);
    tn_symbols loops = {0};
    TN_EACH (definition, kernel->definitions) {
        print_fors(c, text, loops, definition->loops);
        print_definition(c, text, definition);
        loops = definition->loops;
    }
    print_fors(c, text, loops, (tn_symbols){0});
}

void tn_declaration_print(tn_context *c, tn_text *text, const tn_kernel *kernel) {
    tn_append(c, text, "%s %s(", kernel->implementation ? "intrinsic" : "kernel", kernel->name);
    print_parameters(c, text, kernel, false);
    tn_append(c, text, ") -> (");
    print_parameters(c, text, kernel, true);
    tn_append(c, text, ")%s", kernel->is_relaxed ? " relaxed" : "");
    if (kernel->implementation)
        print_implementation(c, text, kernel->implementation);
    tn_append(c, text, " {\n");
    print_body(c, text, kernel);
    tn_append(c, text, "}\n");
}

static void print_when(tn_context *c, tn_text *text, const tn_term *when) {
    if (when) {
        tn_append(c, text, "when(");
        tn_expression_print(c, text, when, TN_NO_TYPE);
        tn_append(c, text, ") ");
    }
    tn_append(c, text, "{\n");
}

/* How far the arms of a schedule have been printed. One with no steps is printed too. */
typedef struct arm_cursor {
    const tn_schedule *schedule;
    int started;
    bool is_open; /* the latest of those still lacks its '}' */
} arm_cursor;

static bool next_arm_is_else(const arm_cursor *at) {
    const tn_arm *arms = at->schedule->arms.items;
    return at->is_open && at->started < at->schedule->arms.count &&
           arms[at->started].block == arms[at->started - 1].block;
}

static void start_arm(tn_context *c, tn_text *text, arm_cursor *at) {
    tn_append(c, text, "%s", next_arm_is_else(at) ? "  } else " : at->is_open ? "  }\n  " : "  ");
    print_when(c, text, at->schedule->arms.items[at->started++].when);
    at->is_open = true;
}

static void end_arms(tn_context *c, tn_text *text, arm_cursor *at) {
    while (next_arm_is_else(at))
        start_arm(c, text, at);
    if (at->is_open)
        tn_append(c, text, "  }\n");
    at->is_open = false;
}

void tn_schedule_print(tn_context *c, tn_text *text, const tn_kernel *kernel,
                       const tn_schedule *schedule) {
    tn_append(c, text, "schedule %s ", kernel->name);
    print_when(c, text, schedule->when);
    arm_cursor at = {.schedule = schedule};
    TN_EACH (step, schedule->steps) {
        if (!step.arm)
            end_arms(c, text, &at);
        while (at.started < step.arm)
            start_arm(c, text, &at);
        tn_append(c, text, step.arm ? "    " : "  ");
        tn_step_print(c, text, &step);
        tn_append(c, text, "\n");
    }
    while (at.started < schedule->arms.count)
        start_arm(c, text, &at);
    end_arms(c, text, &at);
    tn_append(c, text, "}\n");
}

void tn_kernel_print(tn_context *c, tn_text *text, const tn_kernel *kernel) {
    TN_EACH (intrinsic, ((const tn_builder *)kernel)->used_intrinsics) {
        tn_declaration_print(c, text, intrinsic);
        tn_append(c, text, "\n");
    }
    tn_declaration_print(c, text, kernel);
    TN_EACH (schedule, kernel->schedules) {
        tn_append(c, text, "\n");
        tn_schedule_print(c, text, kernel, &schedule);
    }
}
