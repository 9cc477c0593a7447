/* Random stages of several kinds, each built on the one before it. */
#include "tests/support/random/draft.h"

#include <math.h>
#include <string.h>

enum { EXACT_IN_F32 = 1 << 23 };

const char *const OWN_AXES[DRAFT_MAX_RANK] = {"i", "j", "k", "l", "m"};
static const char *const REDUCED_AXES[DRAFT_MAX_RANK] = {"r", "s", "t", "u", "w"};

typedef struct stage {
    draft *d;
    tensor *tensor, *previous;
    axis_list reduced;
    bool accumulates, may_be_ragged;
} stage;

static axis add_axis(stage *s, bool is_reduced, extent e) {
    axis_list *list = is_reduced ? &s->reduced : &s->tensor->axes;
    axis a = {(is_reduced ? REDUCED_AXES : OWN_AXES)[list->count], .extent = e};
    draft *d = s->d;
    if (is_reduced ? program_chance(d, 35) : s->may_be_ragged && dice_chance(d->dice, 60)) {
        narrow_axis(d, &a, is_reduced ? d->scope : joined_axes(d, d->loops, s->tensor->axes));
        s->tensor->is_ragged |= !is_reduced;
    }
    TN_PUSH(s->d->c, *list, a);
    TN_PUSH(s->d->c, s->d->scope, a);
    return a;
}

static axis_list add_axes(stage *s, bool is_reduced, int count, int still_to_come) {
    axis_list axes = {0};
    for (; count; count--)
        TN_PUSH(s->d->c, axes, add_axis(s, is_reduced, draft_extent(s->d, count + still_to_come)));
    return axes;
}

/* In a `for`, the old value would have no bound. */
static bool may_read_old_value(const stage *s) {
    return !s->d->loops.count && !s->d->is_in_function && !s->may_be_ragged;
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
    bool has_range = false;
    TN_EACH (a, s->reduced) {
        tn_append(d->c, &axes, "%s%s", a_at ? ", " : "", axis_text(d, a));
        has_range |= a.range != NULL;
        count *= a.extent.value;
    }
    v = value_around(d, v, 0);
    if (!strcmp(name, "sum") && dice_chance(d->dice, 12))
        v.text = TEXT(d, "select(%s <= %s + %d, %s, 0)", DICE_ITEM(d->dice, s->reduced).name,
                      DICE_ITEM(d->dice, d->scope).name, dice_between(d->dice, 0, 2), v.text);
    if (!strcmp(name, "sum")) {
        v = value_tamed(d, v, EXACT_IN_F32 / (count + 1));
        v.bound *= count + 1;
    } else if (!strcmp(name, "prod")) {
        v = value_tamed(d, v, count < 20 ? 2 : 1);
        v.bound = pow(fmax(v.bound, 1), count);
    } else if (!strncmp(name, "arg", 3)) {
        v = (value){v.text, TN_I64, has_range ? INT32_MAX : count};
    } else if (count == 0 || has_range) {
        v.bound = INFINITY;
    }
    d->computes = true;
    d->scope = joined_axes(d, d->loops, s->tensor->axes);
    v.text = TEXT(d, "%s(%s for %s)", name, v.text, axes.items);
    s->accumulates = !strcmp(name, "sum") && dice_chance(d->dice, 15) && may_read_old_value(s);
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
    if (earlier->is_ragged || earlier->has_no_extents)
        earlier = s->previous;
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

/* Reduces the last axis of the stage before, or of the one before that, as its sibling does. */
static value folding_stage(stage *s) {
    draft *d = s->d;
    tensor *source = s->previous;
    if (source->folded && dice_chance(d->dice, 60))
        source = source->folded;
    axis_list axes = {0};
    TN_EACH (a, source->axes)
        TN_PUSH(d->c, axes, add_axis(s, a_at == source->axes.count - 1, a.extent));
    value v = read_plainly(d, source, axes);
    s->tensor->folded = source;
    v = dice_chance(d->dice, 30) ? value_around(d, v, 1) : v;
    if (dice_chance(d->dice, 40) && !tn_type_is_storage(v.type))
        v = value_binary(d, v, '+', v);
    return s->reduced.count ? reduce(s, DICE_WORD(d->dice, "sum", "sum", "sum", "max", "min"), v)
                            : v;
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
        left = joined_axes(d, batch, add_axes(s, false, DICE_INT(d->dice, 0, 1, 1, 1, 1, 1, 2), 2));
        left = joined_axes(d, left, add_axes(s, true, DICE_INT(d->dice, 1, 1, 1, 1, 2), 1));
        a = new_operand(d, types[0], left);
    }
    axis_list columns = add_axes(s, false, dice_chance(d->dice, 90) ? 1 : 0, 0);
    value b = new_operand(d, types[1], joined_axes(d, joined_axes(d, batch, s->reduced), columns));
    return sum_of_products(s, a, b, types[2]);
}

/* Adds an output axis and its window, and gives the input's dimension with the index as
 * its name. */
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
                  .extent = {TEXT(d, "(%s)", e.text), e.value}};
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
    image = has_channels_first ? joined_axes(d, channels, image) : joined_axes(d, image, channels);
    weights = joined_axes(d, is_depthwise ? weights : joined_axes(d, weights, channels), filters);

    tn_names indices = {0};
    TN_EACH (dimension, image)
        TN_PUSH(d->c, indices, dimension.name);
    value a = read_at(d, draft_input(d, types[0], image), indices, is_padded);
    return sum_of_products(s, a, new_operand(d, types[1], weights), types[2]);
}

typedef value stage_kind(stage *s);

static stage_kind *pick_kind(draft *d, const tensor *previous) {
    if (d->loops.count || d->is_in_function) /* these kinds need no new inputs and little time */
        return !previous || d->loops.count > 1 || dice_chance(d->dice, 50)
                   ? general_stage
                   : DICE_PICK(d->dice, stage_kind *, elementwise_stage, stencil_stage,
                               reducing_stage);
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

/* Chains that the automatic scheduler fuses: a linear layer, sums of sums, moments, softmax, layer
 * norm and attention. */
static stage_kind *const CHAINS[][6] = {
    {contracting_stage, elementwise_stage},
    {convolving_stage, elementwise_stage},
    {contracting_stage, folding_stage, folding_stage},
    {moving_stage, folding_stage, folding_stage, folding_stage},
    {moving_stage, reducing_stage, rejoining_stage},
    {general_stage, reducing_stage, rejoining_stage, reducing_stage, rejoining_stage},
    {contracting_stage, reducing_stage, rejoining_stage, contracting_stage, elementwise_stage},
};

static void define(draft *d, tensor *t, const char *assignment, value v) {
    t->type = v.type;
    t->bound = value_bounded(v).bound;
    t->assignment = TEXT(d, "%s %s", assignment, v.text);
    t->is_read = false;
    add_line(d, NULL, t);
}

static stage begin_stage(draft *d) {
    stage s = {.d = d, .tensor = new_tensor(d)};
    TN_EACH (t, d->stages)
        if (!t->is_ragged && !t->has_no_extents)
            s.previous = t;
    d->scope = joined_axes(d, d->loops, (axis_list){0});
    return s;
}

static tensor *finish_stage(stage *s, value v) {
    draft *d = s->d;
    if (s->accumulates) {
        v.bound += old_value(s, v.type).bound;
    } else if (s->reduced.count && dice_chance(d->dice, 15)) {
        v = value_around(d, v, 2);
    } else if (!s->reduced.count && d->computes && dice_chance(d->dice, 20)) {
        v = value_around(d, v, 0);
        v = dice_chance(d->dice, 50) || !may_read_old_value(s)
                ? value_cast(d, v, draft_type(d))
                : value_binary(d, v, '+', old_value(s, v.type));
    }
    s->tensor->is_output |= !s->tensor->is_ragged && dice_chance(d->dice, 10) && !d->is_in_function;
    define(d, s->tensor, s->accumulates ? "+=" : "=", v);
    add_tensor(d, s->tensor);
    return s->tensor;
}

void add_chain(draft *d) {
    for (stage_kind *const *kind = CHAINS[dice_between(d->dice, 0, TN_COUNT(CHAINS) - 1)]; *kind;
         kind++) {
        stage s = begin_stage(d);
        finish_stage(&s, (*kind)(&s));
    }
}

/* Reads a ragged tensor within its own ranges if they allow a proof, and else through `pad`. */
static tensor *add_reader_of_ragged(draft *d, tensor *ragged) {
    bool is_affine = true;
    TN_EACH (a, ragged->axes)
        is_affine &= !a.range || a.is_affine;
    if (is_affine && !tn_type_is_storage(ragged->type) && dice_chance(d->dice, 30))
        add_update_of(d, ragged);
    stage s = begin_stage(d);
    if (!is_affine || dice_chance(d->dice, 40)) {
        TN_EACH (a, ragged->axes)
            add_axis(&s, false, a.extent);
        return finish_stage(&s, value_around(d, read_somehow(d, ragged, 15), 1));
    }
    TN_EACH (a, ragged->axes) {
        axis_list *list = a.range || s.reduced.count ? &s.reduced : &s.tensor->axes;
        TN_PUSH(d->c, *list, a);
        TN_PUSH(d->c, d->scope, a);
    }
    value v = value_around(d, read_plainly(d, ragged, ragged->axes), 1);
    return finish_stage(&s, reduce_somehow(&s, v));
}

/* Two or three taps, or a window that reaches to both sides. */
static value blur(stage *s, tensor *source) {
    draft *d = s->d;
    if (source->has_no_extents && source->axes.items[0].is_wild && dice_chance(d->dice, 40)) {
        axis window = {
            "r", {"5", 5}, DICE_WORD(d->dice, "-2..3", "-1..2", "-3..0"), .is_wild = true};
        tn_names indices = {0};
        int along = dice_between(d->dice, 0, source->axes.count - 1);
        along = source->axes.items[along].is_wild ? along : 0;
        TN_EACH (a, s->tensor->axes)
            TN_PUSH(d->c, indices, a_at == along ? TEXT(d, "%s + r", a.name) : a.name);
        TN_PUSH(d->c, s->reduced, window);
        TN_PUSH(d->c, d->scope, window);
        value v = value_around(d, read_at(d, source, indices, false), 0);
        if (dice_chance(d->dice, 50))
            v = value_binary(d, v, '*', read_table(d, v.type));
        v = reduce_somehow(s, v);
        s->accumulates = false;
        return v;
    }
    value v = value_around(d, read_somehow(d, source, 10), 1);
    for (int taps = dice_between(d->dice, 0, 2); taps; taps--)
        v = value_binary(d, v, '+', value_cast(d, read_somehow(d, source, 30), v.type));
    return v;
}

/* A chain of temporaries with a value at every integer, and a stage that reads the last. */
static tensor *add_unbounded_chain(draft *d, tensor *source) {
    tensor *first = source;
    unsigned bounded = (unsigned)DICE_INT(d->dice, 0, 0, 0, 2, 4, 6);
    for (int count = dice_between(d->dice, 1, 3); count; count--) {
        stage s = begin_stage(d);
        TN_EACH (dimension, first->axes) {
            bool is_wild = !(bounded >> dimension_at & 1);
            axis a = {OWN_AXES[dimension_at], dimension.extent, is_wild ? "" : NULL,
                      .is_wild = is_wild};
            TN_PUSH(d->c, s.tensor->axes, a);
            TN_PUSH(d->c, d->scope, a);
        }
        s.tensor->has_no_extents = true;
        define(d, s.tensor, "=", blur(&s, source));
        add_tensor(d, s.tensor);
        source = s.tensor;
    }
    if (first->depth == d->loops.count && !tn_type_is_storage(first->type) && first->assignment &&
        dice_chance(d->dice, 25))
        add_update_of(d, first); /* which the chain must not see */
    stage s = begin_stage(d);
    TN_EACH (a, first->axes)
        add_axis(&s, false, a.extent);
    return finish_stage(&s, blur(&s, source));
}

/* A temporary with no extents whose reads are in bounds only where its reader needs it. */
static tensor *add_inferred_pair(draft *d, tensor *source) {
    stage inner = begin_stage(d);
    inner.previous = source;
    define(d, inner.tensor, "=", elementwise_stage(&inner));
    stage s = begin_stage(d);
    tn_names near = {0}, far = {0};
    TN_EACH (a, source->axes) {
        int halo = a.extent.value >= 2 ? dice_between(d->dice, 0, 2) : 0;
        extent e = {TEXT(d, "(%s - %d)", a.extent.text, halo), a.extent.value - halo};
        inner.tensor->axes.items[a_at].range = "";
        TN_PUSH(d->c, near, add_axis(&s, false, e).name);
        TN_PUSH(d->c, far, TEXT(d, "%s + %d", near.items[a_at], halo));
    }
    return finish_stage(&s, value_binary(d, read_at(d, inner.tensor, near, false), '+',
                                         read_at(d, inner.tensor, far, false)));
}

tensor *add_stage(draft *d) {
    stage s = begin_stage(d);
    if (s.previous && s.previous->axes.count && d->loops.count < 2 && program_chance(d, 20)) {
        note_feature(d, FEATURE_NO_EXTENTS);
        return (dice_chance(d->dice, 75) ? add_unbounded_chain : add_inferred_pair)(d, s.previous);
    }
    s.may_be_ragged = s.previous && program_chance(d, 15);
    tensor *t = finish_stage(&s, pick_kind(d, s.previous)(&s));
    if (!t->is_ragged)
        return t;
    note_feature(d, FEATURE_RAGGED);
    return add_reader_of_ragged(d, t);
}

value reduction_of(draft *d, tensor *source, bool is_sum) {
    axis_list outer = d->scope;
    double points = 1;
    TN_EACH (a, outer)
        points *= a.extent.value;
    extent e = source->axes.count ? DICE_ITEM(d->dice, source->axes).extent : draft_extent(d, 1);
    stage s = {.d = d, .tensor = new_tensor(d)};
    d->scope = joined_axes(d, outer, (axis_list){0});
    add_axis(&s, true, points * e.value > 16.0 * d->points ? (extent){"3", 3} : e);
    d->scope = shuffled_axes(d, d->scope);
    value v = value_around(d, read_somehow(d, source, 10), 0);
    if (dice_chance(d->dice, 60))
        v = value_binary(d, v, '*', value_leaf(d, v.type));
    v = is_sum ? reduce(&s, "sum", v) : reduce_somehow(&s, v);
    d->scope = outer;
    return v;
}
