/* Random stages of several kinds, each built on the one before it. */
#include "tests/support/random/draft.h"

#include <math.h>
#include <string.h>

enum { EXACT_IN_F32 = 1 << 23 };

static const char *const OWN_AXES[DRAFT_MAX_RANK] = {"i", "j", "k", "l", "m"};
static const char *const REDUCED_AXES[DRAFT_MAX_RANK] = {"r", "s", "t", "u", "w"};

typedef struct stage {
    draft *d;
    tensor *tensor, *previous;
    axis_list reduced;
    bool accumulates;
} stage;

static axis add_axis(stage *s, bool is_reduced, extent e) {
    axis_list *list = is_reduced ? &s->reduced : &s->tensor->axes;
    axis a = {(is_reduced ? REDUCED_AXES : OWN_AXES)[list->count], e};
    TN_PUSH(s->d->c, *list, a);
    TN_PUSH(s->d->c, s->d->scope, a);
    return a;
}

static axis_list joined(draft *d, axis_list first, axis_list second) {
    axis_list all = {0};
    TN_EACH (a, first)
        TN_PUSH(d->c, all, a);
    TN_EACH (a, second)
        TN_PUSH(d->c, all, a);
    return all;
}

static axis_list add_axes(stage *s, bool is_reduced, int count, int still_to_come) {
    axis_list axes = {0};
    for (; count; count--)
        TN_PUSH(s->d->c, axes, add_axis(s, is_reduced, draft_extent(s->d, count + still_to_come)));
    return axes;
}

static value old_value(stage *s, tn_type type) {
    s->tensor->is_output = true;
    s->tensor->type = type;
    s->tensor->bound = draft_input_bound(type);
    return read_plainly(s->d, s->tensor, s->tensor->axes);
}

/* Ends the scope of the reduced axes. */
static value reduce(stage *s, const char *name, value v) {
    draft *d = s->d;
    tn_text axes = {0};
    double count = 1;
    TN_EACH (a, s->reduced) {
        tn_append(d->c, &axes, "%s%s in %s", a_at ? ", " : "", a.name, a.extent.text);
        count *= a.extent.value;
    }
    v = value_around(d, v, 0);
    if (!strcmp(name, "sum")) {
        v = value_tamed(d, v, EXACT_IN_F32 / (count + 1));
        v.bound *= count + 1;
    } else if (!strcmp(name, "prod")) {
        v = value_tamed(d, v, count < 20 ? 2 : 1);
        v.bound = pow(fmax(v.bound, 1), count);
    } else if (!strncmp(name, "arg", 3)) {
        v = (value){v.text, TN_I64, count};
    } else if (count == 0) {
        v.bound = INFINITY;
    }
    d->computes = true;
    d->scope = joined(d, s->tensor->axes, (axis_list){0});
    v.text = TEXT(d, "%s(%s for %s)", name, v.text, axes.items);
    s->accumulates = !strcmp(name, "sum") && dice_chance(d->dice, 15);
    return value_bounded(v);
}

static value reduce_somehow(stage *s, value v) {
    dice *dice = s->d->dice;
    if (s->reduced.count == 1 && dice_chance(dice, 18))
        return reduce(s, DICE_WORD(dice, "argmax", "argmin"), v);
    return reduce(s, DICE_WORD(dice, "sum", "sum", "sum", "sum", "max", "max", "min", "prod"), v);
}

static value general_stage(stage *s) {
    draft *d = s->d;
    int reduced = DICE_INT(d->dice, 0, 0, 0, 1, 1, 2);
    add_axes(s, false, DICE_INT(d->dice, 0, 1, 1, 1, 2, 2, 2, 2, 3, 3), reduced);
    add_axes(s, true, reduced, 0);
    value core = s->previous ? read_somehow(d, s->previous, 20) : read_new_input(d, draft_type(d));
    value v = value_around(d, core, 2);
    return reduced ? reduce_somehow(s, v) : v;
}

static value elementwise_stage(stage *s) {
    TN_EACH (a, s->previous->axes)
        add_axis(s, false, a.extent);
    return value_around(s->d, read_plainly(s->d, s->previous, s->tensor->axes), 2);
}

/* Combines an earlier stage with what was made of it, as softmax does. */
static value rejoining_stage(stage *s) {
    draft *d = s->d;
    bool is_recent = d->stages.count > 1 && dice_chance(d->dice, 70);
    tensor *earlier =
        is_recent ? d->stages.items[d->stages.count - 2] : DICE_ITEM(d->dice, d->stages);
    TN_EACH (a, earlier->axes)
        add_axis(s, false, a.extent);
    value v = value_around(d, read_plainly(d, earlier, s->tensor->axes), 0);
    return value_binary(d, v, '-', value_cast(d, read_somehow(d, s->previous, 0), v.type));
}

static value stencil_stage(stage *s) {
    draft *d = s->d;
    TN_EACH (a, s->previous->axes) {
        extent inner = {TEXT(d, "(%s - 2)", a.extent.text), a.extent.value - 2};
        add_axis(s, false, inner.value >= 0 && dice_chance(d->dice, 60) ? inner : a.extent);
    }
    if (dice_chance(d->dice, 30)) {
        add_axis(s, true, (extent){"3", 3});
        return reduce_somehow(s, read_somehow(d, s->previous, 40));
    }
    value v = value_around(d, read_somehow(d, s->previous, 0), 0);
    for (int taps = dice_between(d->dice, 1, 2); taps; taps--)
        v = value_binary(d, v, '+', value_cast(d, read_somehow(d, s->previous, 25), v.type));
    return v;
}

static value reducing_stage(stage *s) {
    draft *d = s->d;
    axis_list axes = {0};
    TN_EACH (a, s->previous->axes) {
        bool is_last_chance = !s->reduced.count && a_at == s->previous->axes.count - 1;
        TN_PUSH(d->c, axes, add_axis(s, is_last_chance || dice_chance(d->dice, 20), a.extent));
    }
    value v = value_around(d, read_plainly(d, s->previous, axes), 1);
    return s->reduced.count ? reduce_somehow(s, v) : v;
}

static value moving_stage(stage *s) {
    draft *d = s->d;
    tensor *source = s->previous;
    if (!source) {
        source = draft_input(d, (tn_type)dice_between(d->dice, TN_F16, TN_U64),
                             add_axes(s, false, DICE_INT(d->dice, 1, 2, 2, 2, 2, 3, 3, 4), 0));
        s->tensor->axes = d->scope = (axis_list){0};
        d->odd_percent = DICE_INT(d->dice, 0, 50);
    }
    axis_list order = shuffled_axes(d, source->axes);
    TN_EACH (a, order)
        add_axis(s, false, a.extent);
    value v = read_somehow(d, source, 4);
    return dice_chance(d->dice, 20) ? value_cast(d, v, draft_type(d)) : v;
}

/* The types of the two operands, and of their product. */
static const tn_type *product_types(draft *d) {
    static const tn_type types[][3] = {
        {TN_F32, TN_F32, TN_F32},   {TN_F32, TN_F32, TN_F32}, {TN_F32, TN_F32, TN_F32},
        {TN_F64, TN_F64, TN_F64},   {TN_U8, TN_I8, TN_I32},   {TN_U8, TN_I8, TN_I32},
        {TN_I8, TN_I8, TN_I32},     {TN_I8, TN_U8, TN_I32},   {TN_U8, TN_U8, TN_U32},
        {TN_BF16, TN_BF16, TN_F32}, {TN_F16, TN_F16, TN_F32}, {TN_I16, TN_I16, TN_I32}};
    if (dice_chance(d->dice, 25) && !tn_type_is_storage(d->type))
        return tn_duplicate(d->c, (tn_type[]){d->type, d->type, d->type}, sizeof *types);
    return types[dice_between(d->dice, 0, TN_COUNT(types) - 1)];
}

static value new_operand(draft *d, tn_type type, axis_list axes) {
    if (dice_chance(d->dice, 40))
        axes = shuffled_axes(d, axes);
    return read_plainly(d, draft_input(d, type, axes), axes);
}

static value widened(draft *d, value v, tn_type type) {
    if (tn_type_size(v.type) >= tn_type_size(type) || (tn_type_is_signed(v.type) && type != TN_I32))
        return value_cast(d, v, type);
    return value_bounded((value){TEXT(d, "%s(%s)", tn_type_name(type), v.text), type, v.bound});
}

static value sum_of_products(stage *s, value a, value b, tn_type type) {
    a = widened(s->d, a, type);
    b = widened(s->d, b, type);
    bool is_swapped = dice_chance(s->d->dice, 25);
    return reduce(s, "sum", value_binary(s->d, is_swapped ? b : a, '*', is_swapped ? a : b));
}

static value contracting_stage(stage *s) {
    draft *d = s->d;
    const tn_type *types = product_types(d);
    axis_list batch = {0}, left = {0};
    value a;
    if (s->previous && s->previous->axes.count) {
        TN_EACH (each, s->previous->axes)
            TN_PUSH(d->c, left, add_axis(s, each_at == s->previous->axes.count - 1, each.extent));
        a = read_plainly(d, s->previous, left);
    } else {
        batch = add_axes(s, false, DICE_INT(d->dice, 0, 0, 0, 0, 0, 1), 5);
        left = joined(d, batch, add_axes(s, false, DICE_INT(d->dice, 0, 1, 1, 1, 1, 1, 2), 2));
        left = joined(d, left, add_axes(s, true, DICE_INT(d->dice, 1, 1, 1, 1, 2), 1));
        a = new_operand(d, types[0], left);
    }
    axis_list columns = add_axes(s, false, dice_chance(d->dice, 90) ? 1 : 0, 0);
    value b = new_operand(d, types[1], joined(d, joined(d, batch, s->reduced), columns));
    return sum_of_products(s, a, b, types[2]);
}

/* Adds an output axis and its window, and gives the input's dimension with the index as its name.
 */
static axis sliding_dimension(stage *s, bool is_padded, axis_list *weight_axes) {
    draft *d = s->d;
    int stride = DICE_INT(d->dice, 1, 1, 2), dilation = DICE_INT(d->dice, 1, 1, 1, 2);
    axis out = add_axis(s, false, draft_extent(d, 4));
    axis window = add_axis(s, true, draft_size(d, DICE_INT(d->dice, 1, 2, 3, 3, 3)));
    TN_PUSH(d->c, *weight_axes, window);
    extent e = {TEXT(d, "%d * %s", stride, out.extent.text), stride * out.extent.value};
    if (!is_padded)
        e = (extent){TEXT(d, "%s + %d * (%s - 1)", e.text, dilation, window.extent.text),
                     e.value + dilation * (window.extent.value - 1)};
    return (axis){TEXT(d, "%d * %s + %d * %s - %d", stride, out.name, dilation, window.name,
                       is_padded * dilation),
                  {TEXT(d, "(%s)", e.text), e.value}};
}

static value convolving_stage(stage *s) {
    draft *d = s->d;
    const tn_type *types = product_types(d);
    bool is_padded = dice_chance(d->dice, 60), is_depthwise = dice_chance(d->dice, 25);
    bool has_channels_first = dice_chance(d->dice, 35);
    axis_list filters = add_axes(s, false, has_channels_first ? 1 : 0, 2), image = {0},
              weights = {0};
    for (int count = dice_between(d->dice, 1, 2); count; count--)
        TN_PUSH(d->c, image, sliding_dimension(s, is_padded, &weights));
    if (!has_channels_first)
        filters = add_axes(s, false, 1, 1);
    axis_list channels = is_depthwise ? filters : add_axes(s, true, 1, 0);
    image = has_channels_first ? joined(d, channels, image) : joined(d, image, channels);
    weights = joined(d, is_depthwise ? weights : joined(d, weights, channels), filters);

    tn_names indices = {0};
    TN_EACH (dimension, image)
        TN_PUSH(d->c, indices, dimension.name);
    value a = read_at(d, draft_input(d, types[0], image), indices, is_padded);
    return sum_of_products(s, a, new_operand(d, types[1], weights), types[2]);
}

typedef value stage_kind(stage *s);

static stage_kind *pick_kind(draft *d, const tensor *previous) {
    if (!previous)
        return DICE_PICK(d->dice, stage_kind *, general_stage, general_stage, general_stage,
                         contracting_stage, contracting_stage, contracting_stage, convolving_stage,
                         moving_stage);
    if (previous->axes.count == DRAFT_MAX_RANK)
        return elementwise_stage;
    return DICE_PICK(d->dice, stage_kind *, elementwise_stage, elementwise_stage, elementwise_stage,
                     stencil_stage, stencil_stage, stencil_stage, reducing_stage, reducing_stage,
                     rejoining_stage, contracting_stage, moving_stage, general_stage);
}

/* Chains that the automatic scheduler fuses: a linear layer, softmax, layer norm and attention. */
static stage_kind *const CHAINS[][6] = {
    {contracting_stage, elementwise_stage},
    {convolving_stage, elementwise_stage},
    {moving_stage, reducing_stage, rejoining_stage},
    {general_stage, reducing_stage, rejoining_stage, reducing_stage, rejoining_stage},
    {contracting_stage, reducing_stage, rejoining_stage, contracting_stage, elementwise_stage},
};

/* A null kind is any that suits. */
static void add_stage(draft *d, stage_kind *kind) {
    tensor *t = TN_MAKE(d->c, tensor, .name = TEXT(d, "%c", 'A' + d->stages.count),
                        .is_output = dice_chance(d->dice, 10));
    stage s = {d, t, .previous = d->stages.count ? d->stages.items[d->stages.count - 1] : NULL};
    d->scope = (axis_list){0};
    value v = (kind ? kind : pick_kind(d, s.previous))(&s);
    if (s.accumulates) {
        v.bound += old_value(&s, v.type).bound;
    } else if (s.reduced.count && dice_chance(d->dice, 15)) {
        v = value_around(d, v, 2);
    } else if (!s.reduced.count && d->computes && dice_chance(d->dice, 20)) {
        v = value_around(d, v, 0);
        v = dice_chance(d->dice, 50) ? value_cast(d, v, draft_type(d))
                                     : value_binary(d, v, '+', old_value(&s, v.type));
    }
    t->type = v.type;
    t->bound = value_bounded(v).bound;
    t->assignment = TEXT(d, "%s %s", s.accumulates ? "+=" : "=", v.text);
    t->is_read = false;
    TN_PUSH(d->c, d->stages, t);
}

static const char *definition_of(draft *d, const tensor *t) {
    tn_text axes = {0};
    tn_append(d->c, &axes, "%s[", t->name);
    TN_EACH (a, t->axes)
        tn_append(d->c, &axes, "%s%s%s%s", a_at ? ", " : "", a.name, t->is_output ? "" : " in ",
                  t->is_output ? "" : a.extent.text);
    return TEXT(d, "  %s] %s\n", axes.items, t->assignment);
}

/* One parameter or definition to a line, which suits shrinking. */
static const char *text_of(draft *d) {
    const char *inputs = d->scalars.items ? d->scalars.items : "", *outputs = "", *body = "";
    TN_EACH (t, d->inputs)
        inputs = TEXT(d, "%s%s", inputs, draft_declaration(d, t));
    TN_EACH (t, d->stages) {
        t->is_output |= !t->is_read;
        outputs = TEXT(d, "%s%s", outputs, t->is_output ? draft_declaration(d, t) : "");
        body = TEXT(d, "%s%s", body, definition_of(d, t));
    }
    TN_EACH (name, d->size_names)
        if (!strstr(inputs, name) && !strstr(outputs, name))
            inputs = TEXT(d, "%s  unused_%s: u8[%s],\n", inputs, name, name);
    return TEXT(d, "kernel drawn(\n%s) -> (\n%s) %s{\n%s}", inputs, outputs,
                strstr(inputs, "bf16") && dice_chance(d->dice, 70) ? "relaxed " : "", body);
}

trial random_kernel(tn_context *c, dice *dice, int points) {
    draft d = {.c = c, .dice = dice, .points = points};
    d.open_percent = DICE_INT(dice, 0, 0, 0, 50, 100);
    d.odd_percent = DICE_INT(dice, 0, 0, 20, 50);
    d.type = dice_chance(dice, 50) ? TN_F32 : (tn_type)dice_between(dice, TN_F32, TN_U64);
    if (dice_chance(dice, 15))
        for (stage_kind *const *kind = CHAINS[dice_between(dice, 0, TN_COUNT(CHAINS) - 1)]; *kind;
             kind++)
            add_stage(&d, *kind);
    else
        for (int count = DICE_INT(dice, 1, 1, 1, 2, 2, 2, 3, 3, 4); count; count--)
            add_stage(&d, NULL);
    const char *text = text_of(&d);
    return (trial){.kernel = text,
                   .sizes = d.sizes.items ? d.sizes.items : "",
                   .seed = dice->seed,
                   .only_copies = !d.computes && !strstr(text, "i64")};
}
