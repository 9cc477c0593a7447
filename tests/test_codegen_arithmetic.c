/* Exact operators and casts as generated for each target, in scalars and in vectors, against the
 * interpreter's. */
#include "driver/workload/elements.h"
#include "tests/support/dice.h"
#include "tests/support/probe.h"

#include <math.h>

enum { LANES = 16, SAMPLES = 4096 };

/* One column of results. Its second operand is read from b, unless it is a constant. */
typedef struct formula {
    tn_op op;
    tn_type result;
    bool is_constant;
    int64_t constant;
} formula;

typedef TN_LIST(formula) formulas;

typedef struct table {
    tn_type type;
    formulas columns;
    int count;
    char *a, *b;
    const probe_call *scalar, *vector;
} table;

typedef TN_LIST(table) tables;

static tn_word word_at(tn_type type, const void *data, int64_t i) {
    return tn_word_load(type, (const char *)data + i * tn_type_size(type));
}

static tn_word constant_of(const table *t, formula f) {
    return tn_word_cast(t->type, TN_I64, (tn_word)f.constant);
}

static const tn_node *node_of(const table *t, formula f, const tn_node *a, const tn_node *b) {
    tn_context *c = test_context();
    if (f.is_constant)
        b = tn_node_broadcast(c,
                              tn_type_is_float(t->type)
                                  ? tn_node_real(c, t->type, (double)f.constant)
                                  : tn_node_integer(c, t->type, (int64_t)constant_of(t, f)),
                              a->lanes);
    b = tn_operators[f.op].arity == 2 ? b : NULL;
    if (!tn_operators[f.op].gives_test)
        return probe_apply(f.op, f.result, a, b);
    return tn_node_cast(c, f.result, probe_apply(f.op, TN_BOOL, a, b));
}

/* Each column has room for `count` of the widest elements. */
static size_t column_start(const table *t, int column) {
    return sizeof(tn_word) * (size_t)t->count * (size_t)column;
}

static const probe_call *tabulate(batch *b, const table *t, int lanes) {
    tn_context *c = test_context();
    probe *p = probe_new(b, t->type, TN_U8);
    const tn_var *i = probe_counter(p->n, 1);
    const tn_index *at = tn_index_times(c, i->index, lanes);
    const tn_statement *body = tn_statement_nothing();
    TN_EACH (f, t->columns) {
        const tn_buffer *column = tn_buffer_new(c, "column", f.result, TN_STORAGE_SCRATCH, NULL);
        const tn_node *value =
            node_of(t, f, probe_load(p->a, at, lanes), probe_load(p->b, at, lanes));
        const tn_index *start = tn_index_constant(c, (int64_t)column_start(t, f_at));
        body = tn_statement_pair(
            c, body,
            TN_MAKE(c, tn_statement, .kind = TN_ALLOCATE, .body = probe_store(column, at, value),
                    .memory = {.buffer = column, .parent = p->out, .offset = start}));
    }
    p->function.body = probe_loop(i, body);
    size_t bytes = (size_t)t->count * (size_t)tn_type_size(t->type),
           all = column_start(t, t->columns.count);
    return probe_call_later(b, (probe_call){p, t->a, t->b, tn_allocate(c, all), bytes, bytes, all,
                                            .n = t->count / lanes});
}

static tn_word expected_of(const table *t, formula f, tn_word a, tn_word b) {
    if (tn_conversion_prefix(f.op))
        return tn_word_convert(f.op, f.result, t->type, a);
    tn_word result = tn_word_apply(f.op, t->type, a, f.is_constant ? constant_of(t, f) : b);
    return tn_operators[f.op].gives_test ? tn_word_cast(f.result, TN_BOOL, result) : result;
}

static bool agrees(formula f, tn_word expected, tn_word got) {
    if (expected == got || !tn_type_is_float(f.result))
        return expected == got;
    double x = tn_word_to_real(f.result, expected), y = tn_word_to_real(f.result, got);
    if (isnan(x) || isnan(y) || f.op == TN_OP_MIN || f.op == TN_OP_MAX)
        return tn_distance(f.result, expected, got) == 0;
    return false;
}

static void judge(const table *t, const char *target) {
    TN_EACH (f, t->columns)
        for (int i = 0; i < t->count; i++) {
            tn_word a = word_at(t->type, t->a, i), b = word_at(t->type, t->b, i);
            tn_word scalar = word_at(f.result, (char *)t->scalar->out + column_start(t, f_at), i);
            tn_word vector = word_at(f.result, (char *)t->vector->out + column_start(t, f_at), i);
            tn_word expected = expected_of(t, f, a, b);
            bool is_nan = tn_type_is_float(f.result) && isnan(tn_word_to_real(f.result, expected));
            if (!agrees(f, expected, scalar) ||
                (is_nan ? !agrees(f, expected, vector) : scalar != vector))
                fail_msg("%s: %s to %s of %s %#lx, %#lx is %#lx, but a scalar gave %#lx and a "
                         "vector %#lx",
                         target, tn_operators[f.op].name, tn_type_name(f.result),
                         tn_type_name(t->type), a, f.is_constant ? constant_of(t, f) : b, expected,
                         scalar, vector);
        }
}

static void expect_tables(tables all) {
    batch b = {0};
    for (table *t = all.items; t < all.items + all.count; t++) {
        t->scalar = tabulate(&b, t, 1);
        t->vector = tabulate(&b, t, t->type == TN_F32 ? LANES : LANES / 4);
    }
    for (int i = 0; i < TN_COUNT(probe_targets); i++)
        if (batch_run(&b, probe_targets[i]))
            TN_EACH (t, all)
                judge(&t, probe_targets[i]);
}

/* A few set bits, give or take one, is where ranges end and where roundings tie. */
static tn_word awkward_integer(dice *d) {
    int top =
        dice_chance(d, 30) ? DICE_INT(d, 0, 7, 8, 15, 16, 31, 32, 63) : dice_between(d, 0, 63);
    tn_word value = (tn_word)1 << top;
    if (dice_chance(d, 50))
        value += value >> DICE_INT(d, 1, 7, 10) | value >> DICE_INT(d, 8, 11, 24, 53);
    value += (tn_word)dice_between(d, -1, 1);
    return dice_chance(d, 50) ? value : 0 - value;
}

static tn_word awkward(dice *d, tn_type type) {
    if (dice_chance(d, 15))
        return dice_bits(d);
    if (!tn_type_is_float(type))
        return dice_chance(d, 30) ? (tn_word)dice_between(d, -2, 65) : awkward_integer(d);
    if (dice_chance(d, 15))
        return tn_word_from_real(type,
                                 DICE_PICK(d, double, 0, -0.0, INFINITY, -INFINITY, NAN, 0.4999,
                                           -0.5, 2.5, 65519.99, 65520, 0x1p64, 0x1p63, 0x1p-149));
    int scale = dice_chance(d, 50) ? 0 : -dice_between(d, 0, DICE_INT(d, 4, 80, 200));
    return tn_word_from_real(type, ldexp((double)(int64_t)awkward_integer(d), scale)) +
           (tn_word)dice_between(d, -1, 1);
}

static table table_of(tn_type type, int count) {
    dice d = {.seed = type};
    size_t size = (size_t)tn_type_size(type);
    table t = {.type = type,
               .count = count,
               .a = tn_allocate(test_context(), size * (size_t)count),
               .b = tn_allocate(test_context(), size * (size_t)count)};
    for (size_t i = 0; i < SAMPLES; i++) {
        tn_word_store(type, t.a + i * size, awkward(&d, type));
        tn_word_store(type, t.b + i * size, awkward(&d, type));
    }
    return t;
}

static void add_columns(table *t, tn_op first, tn_op last) {
    for (tn_op op = first; op <= last; op++)
        TN_PUSH(test_context(), t->columns, (formula){.op = op, .result = t->type});
}

static void add_by_constant(table *t, tn_op op, int64_t constant) {
    TN_PUSH(test_context(), t->columns, (formula){op, t->type, true, constant});
}

TEST(casts_round_once_and_saturate) {
    tables all = {0};
    for (tn_type from = TN_F16; from <= TN_U64; from++) {
        table t = table_of(from, SAMPLES);
        for (tn_type to = TN_F16; to <= TN_U64; to++) {
            bool saturates = tn_type_is_integer(from) && tn_type_is_integer(to);
            TN_PUSH(test_context(), t.columns,
                    (formula){.op = saturates ? TN_OP_SATURATE : TN_OP_CAST, .result = to});
            if (from != to && tn_type_size(from) == tn_type_size(to))
                TN_PUSH(test_context(), t.columns, (formula){.op = TN_OP_BITCAST, .result = to});
        }
        TN_PUSH(test_context(), all, t);
    }
    expect_tables(all);
}

TEST(every_f16_converts_to_f32) {
    table t = table_of(TN_F16, 1 << 16);
    for (size_t i = 0; i < (size_t)t.count; i++)
        tn_word_store(TN_F16, t.a + 2 * i, i);
    TN_PUSH(test_context(), t.columns, (formula){.op = TN_OP_CAST, .result = TN_F32});
    expect_tables((tables){&t, 1, 1});
}

TEST(operators_are_total) {
    static const tn_type types[] = {TN_I8, TN_U16, TN_I32, TN_I64, TN_U64, TN_F32, TN_F64};
    tables all = {0};
    for (int i = 0; i < TN_COUNT(types); i++) {
        table t = table_of(types[i], SAMPLES);
        add_columns(&t, TN_OP_ADD, TN_OP_NEG);
        add_columns(&t, TN_OP_EQ, TN_OP_GE);
        add_columns(&t, TN_OP_MIN, TN_OP_ABS);
        add_by_constant(&t, TN_OP_MAX, 0);
        if (tn_type_is_float(t.type)) {
            add_columns(&t, TN_OP_ISNAN, TN_OP_TRUNC);
        } else {
            add_columns(&t, TN_OP_SHL, TN_OP_BIT_XOR);
            add_columns(&t, TN_OP_POPCOUNT, TN_OP_LEADING_ZEROS);
            add_by_constant(&t, TN_OP_SHL, 64);
            for (tn_op op = TN_OP_DIV; op <= TN_OP_MOD; op++)
                for (int64_t divisor = -1; divisor <= 4; divisor += divisor ? 1 : 3)
                    add_by_constant(&t, op, divisor);
        }
        TN_PUSH(test_context(), all, t);
    }
    expect_tables(all);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(casts_round_once_and_saturate),
        cmocka_unit_test(every_f16_converts_to_f32),
        cmocka_unit_test(operators_are_total),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
