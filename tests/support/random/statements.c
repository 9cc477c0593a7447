/* Random updates and `for`s. Floats must stay whole and small however often a statement runs. So a
 * `for` first fixes the bounds of the tensors that it carries; a total then adds terms that fit in
 * what is spare, and any other store is brought back within the base. */
#include "tests/support/random/draft.h"

#include <math.h>
#include <string.h>

enum { MOST_LOOPS = 5, LEAST_BASE = 100, SPARE = 1 << 20 };

static const char *const VARIABLES[MOST_LOOPS] = {"p", "q", "x", "y", "z"};

/* A statement's left side. An index that is still null will get a new axis. */
typedef struct store {
    draft *d;
    tensor *tensor;
    const char *indices[DRAFT_MAX_RANK];
    int margins[DRAFT_MAX_RANK]; /* how far each index stays from both ends */
    const char *text;
} store;

static bool is_storable(const draft *d, const tensor *t) {
    return !t->is_ragged && !t->has_no_extents && !tn_type_is_storage(t->type) &&
           (t->carried_by ||
            (t->depth == d->loops.count && (t->bound <= SPARE || !tn_type_is_float(t->type))));
}

/* An output that starts with the caller's values, or a tensor that starts as one number. */
static tensor *new_variable_of(draft *d, int rank, int fields) {
    tensor *t = new_tensor(d);
    t->type = tn_type_is_storage(d->type) ? TN_F32 : d->type;
    t->bound = draft_input_bound(t->type);
    d->scope = joined_axes(d, d->loops, (axis_list){0});
    for (int at = 0; at < rank; at++) {
        bool is_square = at == 1 && rank == 2 && dice_chance(d->dice, 40) &&
                         pow(t->axes.items[0].extent.value, 2) <= 2.0 * d->points;
        axis a = {OWN_AXES[at],
                  .extent = is_square ? t->axes.items[0].extent : draft_extent(d, rank - at)};
        TN_PUSH(d->c, t->axes, a);
        TN_PUSH(d->c, d->scope, a);
    }
    for (int at = rank; at < rank + fields; at++) {
        int count = dice_between(d->dice, 2, 5 - fields);
        TN_PUSH(d->c, t->axes, (axis){OWN_AXES[at], .extent = {TEXT(d, "%d", count), count}});
        TN_PUSH(d->c, d->scope, t->axes.items[at]);
    }
    t->is_output = !d->loops.count && dice_chance(d->dice, 50);
    if (!t->is_output) {
        value v = dice_chance(d->dice, 50)
                      ? read_new_input(d, t->type)
                      : (value){TEXT(d, "%s(0)", tn_type_name(t->type)), t->type, 0};
        t->bound = v.bound;
        t->assignment = TEXT(d, "= %s", v.text);
        add_line(d, NULL, t);
    }
    add_tensor(d, t);
    return t;
}

static tensor *new_variable(draft *d) {
    return new_variable_of(d, DICE_INT(d->dice, 0, 1, 1, 1, 2, 2, 2, 2, 3), 0);
}

static tensor *pick_target(draft *d) {
    if (!d->stages.count && dice_chance(d->dice, 35))
        add_stage(d);
    tensor_list storable = {0};
    TN_EACH (t, d->stages)
        if (is_storable(d, t))
            TN_PUSH(d->c, storable, t);
    return storable.count && (d->loops.count || dice_chance(d->dice, 75))
               ? DICE_ITEM(d->dice, storable)
               : new_variable(d);
}

/* For the `for` that is about to open. */
static void carry(draft *d, tensor *t) {
    if (t->carried_by)
        return;
    t->carried_by = d->loops.count + 1;
    t->base = fmax(t->bound, LEAST_BASE);
    t->spare = SPARE;
    t->bound = tn_type_is_float(t->type) ? t->base + SPARE : INFINITY;
}

static axis add_loop(draft *d, extent e, const char *range) {
    axis a = {VARIABLES[d->loops.count], e, .range = range};
    if (!range && dice_chance(d->dice, 20))
        narrow_axis(d, &a, d->loops);
    d->loops = joined_axes(d, d->loops, (axis_list){&a, 1, 1});
    return a;
}

/* Writes the head of a `for` over the loops from `first` on. */
static void open_for(draft *d, int first) {
    tn_names variables = {0};
    for (int at = first; at < d->loops.count; at++)
        TN_PUSH(d->c, variables, axis_text(d, d->loops.items[at]));
    add_line(d, TEXT(d, "for %s {", comma_list(d, variables)), NULL);
    if (d->blocks++)
        note_feature(d, FEATURE_NESTED_FOR);
}

static void close_for(draft *d, int first) {
    tensor_list visible = {0};
    TN_EACH (t, d->stages) {
        if (t->carried_by > first) {
            t->carried_by = 0;
            t->bound -= t->spare;
        }
        if (t->depth <= first)
            TN_PUSH(d->c, visible, t);
        else
            note_feature(d, FEATURE_LOCAL);
    }
    d->stages = visible;
    d->loops.count = first;
    d->blocks--;
    add_line(d, "}", NULL);
}

static store begin_store(draft *d, tensor *t) {
    d->scope = joined_axes(d, d->loops, (axis_list){0});
    return (store){.d = d, .tensor = t};
}

/* An index within `e`, which is not 0, that only the data decide. */
static const char *scattered_index(draft *d, extent e) {
    const char *index = element_index(d);
    return dice_chance(d->dice, 50) ? TEXT(d, "clamp(%s, 0, %s - 1)", index, e.text)
                                    : TEXT(d, "%s %% (%s)", index, e.text);
}

static const char *fixed_index(draft *d, extent e) {
    if (dice_chance(d->dice, 25))
        return TEXT(d, "%s %% (%s)", draft_scalar(d, TN_I64).text, e.text);
    return DICE_WORD(d->dice, "0", TEXT(d, "%s - 1", e.text), TEXT(d, "%s / 2", e.text));
}

/* Gives some dimensions a variable of a `for` around the statement, or a single index. */
static void choose_indices(store *s) {
    draft *d = s->d;
    TN_EACH (variable, d->loops) {
        if (!s->tensor->axes.count || variable.is_wild || dice_chance(d->dice, 20))
            continue;
        int at = dice_between(d->dice, 0, s->tensor->axes.count - 1);
        extent e = s->tensor->axes.items[at].extent;
        if (variable.extent.value <= e.value)
            s->indices[at] = dice_chance(d->dice, 85)
                                 ? variable.name
                                 : TEXT(d, "%s - 1 - %s", e.text, variable.name);
    }
    TN_EACH (a, s->tensor->axes)
        if (!s->indices[a_at] && a.extent.value && dice_chance(d->dice, 12))
            s->indices[a_at] =
                (dice_chance(d->dice, 70) ? fixed_index : scattered_index)(d, a.extent);
}

/* Gives new axes to the other dimensions; with that chance, each leaves a margin. */
static void add_axes(store *s, int margin_percent) {
    draft *d = s->d;
    const tensor *t = s->tensor;
    tn_names left = {0};
    TN_EACH (dimension, t->axes) {
        const char **index = &s->indices[dimension_at];
        axis a = {OWN_AXES[dimension_at], .extent = dimension.extent};
        if (*index) {
            TN_PUSH(d->c, left, *index);
            note_feature(d, FEATURE_PARTIAL_STORE);
            continue;
        }
        if (!t->is_ragged && dice_chance(d->dice, margin_percent)) {
            int margin = s->margins[dimension_at] = DICE_INT(d->dice, 1, 1, 2);
            a.range = TEXT(d, "%d..%s - %d", margin, a.extent.text, margin);
        } else if (!t->is_ragged && dice_chance(d->dice, 25)) {
            narrow_axis(d, &a, d->scope);
            if (!strstr(a.range, "..")) /* `in n` would have to be the whole extent */
                a.range = TEXT(d, "0..%s", a.range);
        }
        if (a.range)
            note_feature(d, FEATURE_PARTIAL_STORE);
        TN_PUSH(d->c, left, a.range ? axis_text(d, a) : a.name);
        TN_PUSH(d->c, d->scope, a);
        *index = a.name;
    }
    s->text = TEXT(d, "%s[%s]", t->name, comma_list(d, left));
}

/* The element that is stored to, or with a distance the one so far from it along a dimension. */
static value neighbour(const store *s, int along, int distance) {
    tn_names indices = {0};
    for (int at = 0; at < s->tensor->axes.count; at++)
        TN_PUSH(s->d->c, indices,
                at == along && distance ? TEXT(s->d, "%s + %d", s->indices[at], distance)
                                        : s->indices[at]);
    return read_at(s->d, s->tensor, indices, false);
}

/* Some value of the tensor's type, which mostly has a recent stage in it. */
static value operand(const store *s) {
    draft *d = s->d;
    tensor *source = dice_chance(d->dice, 50) ? d->stages.items[d->stages.count - 1]
                                              : DICE_ITEM(d->dice, d->stages);
    value v;
    if (dice_chance(d->dice, 18))
        v = reduction_of(d, source, dice_chance(d->dice, 60));
    else if (source != s->tensor && dice_chance(d->dice, 75))
        v = read_somehow(d, source, 10);
    else
        v = read_new_input(d, s->tensor->type);
    return value_cast(d, value_around(d, v, dice_chance(d->dice, 40)), s->tensor->type);
}

static void write_statement(const store *s, const char *assignment, const char *right) {
    note_feature(s->d, FEATURE_UPDATE);
    s->tensor->is_read = false;
    add_line(s->d, TEXT(s->d, "%s %s %s", s->text, assignment, right), NULL);
}

/* A remainder keeps more of a wrong value than a clamp does. */
static value within_base(const store *s, value v) {
    const tensor *t = s->tensor;
    if (!t->carried_by || !tn_type_is_float(v.type) || v.bound <= t->base)
        return v;
    if (isfinite(v.bound) && dice_chance(s->d->dice, 60))
        return (value){TEXT(s->d, "(%s %% 61)", v.text), v.type, 61};
    return value_tamed(s->d, v, t->base);
}

static void assign(const store *s, value v) {
    v = within_base(s, v);
    s->tensor->bound = fmax(s->tensor->bound, v.bound);
    write_statement(s, "=", v.text);
}

/* Stores `old`, which is an element of the tensor, with a term added. */
static void add_term(const store *s, value old, bool is_same_element, value term) {
    draft *d = s->d;
    tensor *t = s->tensor;
    double trips = 1;
    TN_EACH (variable, d->loops)
        trips *= fmax(variable.extent.value, 1);
    double room = t->carried_by ? t->spare / 2 / trips : SPARE;
    if (tn_type_is_float(t->type) && (room < 1 || t->bound > 4 * SPARE)) {
        assign(s, value_binary(d, old, '+', term));
        return;
    }
    term = value_tamed(d, term, room);
    if (!t->carried_by)
        t->bound += term.bound;
    else if (tn_type_is_float(t->type))
        t->spare -= term.bound * trips;
    t->bound = value_bounded((value){.type = t->type,
                                     .bound = tn_type_is_float(t->type) ? t->bound : INFINITY})
                   .bound;
    if (is_same_element && dice_chance(d->dice, 70))
        write_statement(s, "+=", term.text);
    else
        write_statement(s, "=",
                        DICE_WORD(d->dice, TEXT(d, "%s + %s", old.text, term.text),
                                  TEXT(d, "%s + %s", term.text, old.text),
                                  TEXT(d, "%s - %s", old.text, term.text)));
}

/* Joins a term to `old`, as a reduction or a first-order recurrence does. */
static void join(const store *s, value old, bool is_same_element) {
    draft *d = s->d;
    value term = operand(s);
    int choice = dice_between(d->dice, 0, 99);
    if (choice < 62) {
        add_term(s, old, is_same_element, term);
    } else if (choice < 80) {
        term = within_base(s, term);
        s->tensor->bound = fmax(s->tensor->bound, term.bound);
        write_statement(
            s, "=", TEXT(d, "%s(%s, %s)", DICE_WORD(d->dice, "min", "max"), old.text, term.text));
    } else if (choice < 86 && isfinite(old.bound) && tn_type_is_float(old.type)) {
        write_statement(s, "=", TEXT(d, "%s * %s", old.text, value_tamed(d, term, 1).text));
    } else {
        value v = value_binary(d, old, '*', choice < 93 ? term : (value){"3", old.type, 3});
        assign(s, choice < 90 ? v : value_binary(d, v, '+', term));
    }
}

/* Reads other elements of the tensor than the one that it overwrites. */
static value in_place(const store *s) {
    draft *d = s->d;
    note_feature(d, FEATURE_IN_PLACE);
    value v = dice_chance(d->dice, 50) ? neighbour(s, 0, 0) : operand(s);
    int taps = 0;
    for (int at = 0; at < s->tensor->axes.count; at++)
        for (int side = -1; side <= 1 && s->margins[at]; side += 2)
            if (dice_chance(d->dice, 75) && ++taps)
                v = value_binary(d, v, '+', neighbour(s, at, side * s->margins[at]));
    if (taps)
        return v;
    d->scope = shuffled_axes(d, d->scope);
    value other = dice_chance(d->dice, 35) ? reduction_of(d, s->tensor, true)
                                           : read_somehow(d, s->tensor, 50);
    return value_binary(d, v, '-', value_cast(d, other, v.type));
}

void add_update_of(draft *d, tensor *t) {
    store s = begin_store(d, t);
    int choice = dice_between(d->dice, 0, 99);
    if (!t->is_ragged)
        choose_indices(&s);
    add_axes(&s, choice < 35 ? 60 : 0);
    if (choice < 35)
        assign(&s, in_place(&s));
    else if (choice < 70)
        join(&s, neighbour(&s, 0, 0), true);
    else
        assign(&s, operand(&s));
}

/* A recurrence along one dimension, forwards or backwards. Other dimensions may be loops too. */
static void add_scan(draft *d, tensor *t) {
    note_feature(d, FEATURE_SCAN);
    int first = d->loops.count, along = dice_between(d->dice, 0, t->axes.count - 1);
    int distance = DICE_INT(d->dice, 1, 1, 1, 1, 2, 3, 4), across = -1;
    bool is_backward = dice_chance(d->dice, 25), is_first_loop = !t->carried_by;
    const char *indices[DRAFT_MAX_RANK] = {0};
    carry(d, t);
    TN_EACH (a, t->axes) {
        const char *n = a.extent.text;
        if (a_at == along) {
            const char *name = add_loop(d, a.extent, TEXT(d, "%d..%s", distance, n)).name;
            indices[a_at] = is_backward ? TEXT(d, "%s - 1 - %s", n, name) : name;
        } else if (d->loops.count + (a_at < along) < MOST_LOOPS && dice_chance(d->dice, 35)) {
            across = across < 0 && dice_chance(d->dice, 40) ? a_at : across;
            indices[a_at] =
                add_loop(d, a.extent, across == a_at ? TEXT(d, "1..%s - 1", n) : NULL).name;
        }
    }
    open_for(d, first);
    store s = begin_store(d, t);
    for (int at = 0; at < t->axes.count; at++)
        s.indices[at] = indices[at];
    add_axes(&s, 0);
    value earlier = neighbour(&s, along, is_backward ? distance : -distance);
    double growth = t->base * t->axes.items[along].extent.value;
    if (across >= 0) {
        assign(&s,
               value_binary(d, earlier, '+', neighbour(&s, across, DICE_INT(d->dice, -1, -1, 1))));
    } else if (is_first_loop && growth <= t->spare && dice_chance(d->dice, 30)) {
        t->spare -= growth;
        write_statement(&s, "+=", earlier.text);
    } else {
        join(&s, earlier, false);
    }
    close_for(d, first);
}

/* A total whose element is fixed, or chosen by the data. */
static void add_total(draft *d, tensor *t) {
    int first = d->loops.count;
    carry(d, t);
    for (int count = dice_between(d->dice, 1, 2); count; count--) {
        d->scope = d->loops;
        add_loop(d, draft_extent(d, count + 1), NULL);
    }
    open_for(d, first);
    store s = begin_store(d, t);
    bool is_scattered = false;
    TN_EACH (a, t->axes) {
        if (!a.extent.value || dice_chance(d->dice, a_at ? 40 : 10))
            continue;
        bool by_data = dice_chance(d->dice, 75);
        is_scattered |= by_data;
        s.indices[a_at] = (by_data ? scattered_index : fixed_index)(d, a.extent);
    }
    note_feature(d, is_scattered ? FEATURE_SCATTER : FEATURE_RUNNING_TOTAL);
    add_axes(&s, 0);
    if (is_scattered && dice_chance(d->dice, 15))
        assign(&s, operand(&s)); /* the last store wins */
    else
        join(&s, neighbour(&s, 0, 0), true);
    close_for(d, first);
}

/* Time steps, or a sweep along a dimension as in a factorization, around any statements. */
static void add_block(draft *d, tensor *t) {
    tensor *other = dice_chance(d->dice, 50) ? pick_target(d) : t;
    int first = d->loops.count;
    carry(d, t);
    carry(d, other);
    if (t->axes.count && dice_chance(d->dice, 45)) {
        note_feature(d, FEATURE_SWEEP);
        extent e = DICE_ITEM(d->dice, t->axes).extent;
        add_loop(d, first && e.value > 8 ? (extent){"2", 2} : e, NULL);
    } else if (dice_chance(d->dice, 75)) {
        note_feature(d, FEATURE_TIME_STEPS);
        add_loop(d, draft_size(d, DICE_INT(d->dice, 0, 1, 2, 2, 3, 3, 4, 5)), NULL);
    } else {
        note_feature(d, FEATURE_TIME_STEPS);
        add_loop(d, (extent){"6", 6}, TEXT(d, "%s / 3 + 3", draft_scalar(d, TN_I64).text));
        d->loops.items[first].is_wild = true;
    }
    open_for(d, first);
    add_statements(d, DICE_INT(d->dice, 0, 0, 1, 1, 1, 2));
    if (other != t)
        add_update_of(d, other);
    add_update_of(d, t);
    close_for(d, first);
}

/* Stores at the indices that are given, and along the other dimensions. */
static void update_at(draft *d, tensor *t, const char *const *indices) {
    store s = begin_store(d, t);
    for (int at = 0; at < t->axes.count; at++)
        s.indices[at] = indices[at];
    add_axes(&s, 0);
    if (dice_chance(d->dice, 50))
        join(&s, neighbour(&s, 0, 0), true);
    else
        assign(&s, operand(&s));
}

/* A statement for each value of the tensor's dimensions from `first` on, in some order. */
static void update_fields(draft *d, tensor *t, const char **indices, int first) {
    if (first == t->axes.count) {
        update_at(d, t, indices);
        return;
    }
    note_feature(d, FEATURE_FIELDS);
    int count = t->axes.items[first].extent.value, start = dice_between(d->dice, 0, count - 1);
    for (int i = 0; i < count; i++) {
        int field = (start + i) % count;
        bool takes_two = i + 1 < count && field + 1 < count && dice_chance(d->dice, 25);
        indices[first] = TEXT(d, "%d", field);
        if (takes_two && first + 1 == t->axes.count) {
            store s = begin_store(d, t);
            axis pair = t->axes.items[first];
            for (int at = 0; at < first; at++)
                s.indices[at] = indices[at];
            s.indices[first] = TEXT(d, "%s in %d..%d", pair.name, field, field + 2);
            add_axes(&s, 0);
            TN_PUSH(d->c, d->scope, pair);
            assign(&s, operand(&s));
            i++;
        } else {
            update_fields(d, t, indices, first + 1);
        }
    }
}

/* A `for` over the first dimensions of a tensor, whose other statements cannot read that. Some
 * add to a total. */
static void add_independent_for(draft *d, tensor *t, int rank) {
    note_feature(d, FEATURE_INDEPENDENT_FOR);
    tensor *total =
        dice_chance(d->dice, 40) ? new_variable_of(d, DICE_INT(d->dice, 0, 0, 1), 0) : NULL;
    const char *indices[DRAFT_MAX_RANK] = {0}, *no_indices[DRAFT_MAX_RANK] = {0};
    tensor_list hidden = {0}, visible = {0};
    TN_EACH (other, d->stages)
        TN_PUSH(d->c, *(other == t || other == total ? &hidden : &visible), other);
    TN_EACH (other, hidden)
        carry(d, other);
    d->stages = visible;
    for (int at = 0; at < rank && (!at || dice_chance(d->dice, 60)); at++) {
        extent e = t->axes.items[at].extent;
        const char *name = add_loop(d, e, NULL).name;
        indices[at] = dice_chance(d->dice, 90) ? name : TEXT(d, "%s - 1 - %s", e.text, name);
    }
    open_for(d, 0);
    tensor *local = new_variable_of(d, DICE_INT(d->dice, 0, 0, 0, 1), 0);
    if (dice_chance(d->dice, 50))
        (dice_chance(d->dice, 50) ? add_total : add_block)(d, local);
    add_statements(d, DICE_INT(d->dice, 0, 0, 1));
    for (int count = total ? DICE_INT(d->dice, 1, 1, 2) : 0; count; count--)
        update_at(d, total, no_indices);
    update_fields(d, t, indices, rank);
    TN_EACH (other, hidden)
        TN_PUSH(d->c, d->stages, other);
    close_for(d, 0);
}

void add_statements_like_c(draft *d) {
    int rank = DICE_INT(d->dice, 1, 1, 2);
    tensor *t = new_variable_of(d, rank, DICE_INT(d->dice, 0, 0, 0, 1, 1, 1, 1, 2));
    const char *indices[DRAFT_MAX_RANK] = {0};
    if (dice_chance(d->dice, 60)) {
        add_independent_for(d, t, rank);
        return;
    }
    update_fields(d, t, indices, rank);
    add_statements(d, DICE_INT(d->dice, 0, 1, 1, 2));
}

static tensor *pick_argument(draft *d) {
    tensor *t = d->stages.count ? DICE_ITEM(d->dice, d->stages) : NULL;
    bool is_defined = t && t->assignment && !t->is_ragged && !t->has_no_extents;
    return is_defined ? t : add_stage(d);
}

void add_statements(draft *d, int count) {
    for (; count; count--) {
        int choice = dice_between(d->dice, 0, 99);
        if (choice < (d->loops.count ? 40 : 20)) {
            add_stage(d);
        } else if (choice < (d->loops.count ? 44 : 28)) {
            add_call(d, pick_argument(d));
        } else {
            tensor *t = pick_target(d);
            if (choice < 50 || d->loops.count > 1)
                add_update_of(d, t);
            else if (choice < 66 && t->axes.count)
                add_scan(d, t);
            else
                (choice < 80 ? add_total : add_block)(d, t);
        }
    }
}
