/* Puts a random kernel's text together. */
#include "tests/support/random/draft.h"

#include <string.h>

const char *const FEATURE_NAMES[FEATURE_COUNT] = {
    [FEATURE_AXIS_RANGE] = "range over axes",
    [FEATURE_SCALAR_RANGE] = "range over scalars",
    [FEATURE_ELEMENT_RANGE] = "range over elements",
    [FEATURE_RAGGED] = "temporary with ranges",
    [FEATURE_UPDATE] = "update",
    [FEATURE_PARTIAL_STORE] = "partial store",
    [FEATURE_IN_PLACE] = "in place",
    [FEATURE_SCAN] = "scan",
    [FEATURE_RUNNING_TOTAL] = "running total",
    [FEATURE_SCATTER] = "scatter",
    [FEATURE_TIME_STEPS] = "time steps",
    [FEATURE_SWEEP] = "sweep",
    [FEATURE_NESTED_FOR] = "nested for",
    [FEATURE_LOCAL] = "local temporary",
    [FEATURE_NO_EXTENTS] = "no extents",
    [FEATURE_REFLECT] = "reflect",
    [FEATURE_TABLE] = "table",
    [FEATURE_TERM_FUNCTION] = "function of terms",
    [FEATURE_TENSOR_FUNCTION] = "function of tensors",
    [FEATURE_INDEPENDENT_FOR] = "independent for",
    [FEATURE_FIELDS] = "field by field",
    [FEATURE_TRIANGLE] = "triangle",
};

const char *comma_list(draft *d, tn_names items) {
    tn_text text = {0};
    TN_EACH (item, items)
        tn_append(d->c, &text, "%s%s", item_at ? ", " : "", item);
    return text.items ? text.items : "";
}

axis_list joined_axes(draft *d, axis_list first, axis_list second) {
    axis_list all = {0};
    TN_EACH (a, first)
        TN_PUSH(d->c, all, a);
    TN_EACH (a, second)
        TN_PUSH(d->c, all, a);
    return all;
}

/* A, B, ... Z, AA, AB, ...: names with digits are those of inputs, and of what steps make. */
tensor *new_tensor(draft *d) {
    int n = d->name_count++;
    return TN_MAKE(d->c, tensor, TEXT(d, "%.*s%c", n / 26, "AAAAAAAA", 'A' + n % 26),
                   .depth = d->loops.count);
}

void add_tensor(draft *d, tensor *t) {
    TN_PUSH(d->c, d->stages, t);
    if (!t->is_ragged && !t->has_no_extents && !d->is_in_function)
        TN_PUSH(d->c, d->made, t);
}

void add_line(draft *d, const char *text, const tensor *defined) {
    TN_PUSH(d->c, d->lines, (line){TEXT(d, "%*s", 2 + 2 * d->blocks, ""), text, defined});
}

static const char *definition_of(draft *d, const tensor *t) {
    tn_names axes = {0};
    TN_EACH (a, t->axes)
        TN_PUSH(d->c, axes, t->is_output ? a.name : axis_text(d, a));
    return TEXT(d, "%s[%s] %s", t->name, comma_list(d, axes), t->assignment);
}

const char *body_text(draft *d) {
    tn_text body = {0};
    TN_EACH (l, d->lines)
        tn_append(d->c, &body, "%s%s\n", l.indent, l.text ? l.text : definition_of(d, l.defined));
    return body.items;
}

/* One parameter or statement to a line, which suits shrinking. */
static const char *text_of(draft *d) {
    const char *inputs = d->scalars.items ? d->scalars.items : "", *outputs = "";
    TN_EACH (t, d->inputs)
        inputs = TEXT(d, "%s%s", inputs, draft_declaration(d, t));
    TN_EACH (t, d->made) {
        t->is_output |= !t->is_read || (t_at == d->made.count - 1 && !*outputs);
        outputs = TEXT(d, "%s%s", outputs, t->is_output ? draft_declaration(d, t) : "");
    }
    TN_EACH (name, d->size_names)
        if (!strstr(inputs, name) && !strstr(outputs, name))
            inputs = TEXT(d, "%s  unused_%s: u8[%s],\n", inputs, name, name);
    return TEXT(d, "%skernel drawn(\n%s) -> (\n%s) %s{\n%s}",
                d->preamble.items ? d->preamble.items : "", inputs, outputs,
                strstr(inputs, "bf16") && dice_chance(d->dice, 70) ? "relaxed " : "", body_text(d));
}

static void add_body(draft *d, kernel_kind kind) {
    if (kind == KERNEL_LIKE_C && dice_chance(d->dice, 25)) {
        d->computes = true;
        add_triangle(d);
    } else if (kind == KERNEL_LIKE_C) {
        d->computes = true;
        for (int count = DICE_INT(d->dice, 1, 1, 2); count; count--)
            add_statements_like_c(d);
    } else if (kind == KERNEL_PROGRAM) {
        d->computes = true;
        add_statements(d, DICE_INT(d->dice, 1, 1, 1, 1, 2, 2, 3));
        if (dice_chance(d->dice, 30))
            add_stage(d);
    } else if (dice_chance(d->dice, 15)) {
        add_chain(d);
    } else {
        for (int count = DICE_INT(d->dice, 1, 1, 1, 2, 2, 2, 3, 3, 4); count; count--)
            add_stage(d);
    }
}

static bool fits_a_trial(const draft *d) {
    int scalars = 0;
    for (int at = 0; at < d->scalars.count; at++)
        scalars += d->scalars.items[at] == '\n';
    return scalars + d->inputs.count + d->made.count + 2 * d->size_names.count <=
           SNAPSHOT_MAX_ARGUMENTS;
}

trial random_kernel(tn_context *c, dice *dice, int points, kernel_kind kind, unsigned *features) {
    bool is_program = kind != KERNEL_DEFINITIONS;
    for (;;) {
        draft d = {.c = c, .dice = dice, .points = points, .is_program = is_program};
        d.open_percent = DICE_INT(dice, 0, 0, 0, 50, 100);
        d.odd_percent = DICE_INT(dice, 0, 0, 20, 50);
        d.type = dice_chance(dice, 50) ? TN_F32 : (tn_type)dice_between(dice, TN_F32, TN_U64);
        add_body(&d, kind);
        const char *text = text_of(&d);
        *features = d.features;
        if (fits_a_trial(&d) && (d.features || !is_program))
            return (trial){.kernel = text,
                           .sizes = d.sizes.items ? d.sizes.items : "",
                           .seed = dice->seed,
                           .only_copies = !d.computes && !strstr(text, "i64")};
    }
}
