/* Indices and tests as numbers. They are doubles so that NaN can stand for what is not known. */
#include "driver/report/measure.h"
#include "ir/interpreter/arithmetic.h"
#include "schedule/premises.h"

#include <math.h>

typedef struct result {
    int64_t epoch;
    double value;
} result;

static result *result_in(tn_context *c, tn_pool *pool, const void *key) {
    const void **slot = tn_map_slot(c, pool, key, NULL);
    *slot = *slot ? *slot : TN_NEW(c, result, 1);
    return (result *)*slot;
}

void tn_set_value(tn_values *v, const tn_var *var, double value) {
    *result_in(v->c, &v->variables, var) = (result){++v->epoch, value};
}

tn_values tn_values_new(const tn_pipeline *pipeline, const int64_t *sizes) {
    tn_values v = {pipeline->c, .epoch = 1};
    TN_EACH_OF (size, tn_bind_sizes(pipeline, sizes))
        tn_set_value(&v, size.var, (double)size.value->constant);
    return v;
}

static double variable_number(tn_values *v, const tn_var *var) {
    const result *known = result_in(v->c, &v->variables, var);
    if (known->epoch)
        return known->value;
    return var->is_scalar ? NAN : var->lower ? fmax(tn_index_number(v, var->lower), 0) : 0;
}

static double apply(tn_op op, double a, double b) {
    if ((op == TN_OP_AND && (a == 0 || b == 0)) || (op == TN_OP_OR && (a == 1 || b == 1)))
        return op == TN_OP_OR;
    bool is_known = fabs(a) < 0x1p63 && fabs(b) < 0x1p63 && op >= TN_OP_ADD && op <= TN_OP_MAX;
    if (op == TN_OP_AND || op == TN_OP_OR)
        return is_known ? (double)(op == TN_OP_AND) : NAN;
    return is_known ? (double)(int64_t)tn_word_apply(op, TN_I64, (tn_word)(int64_t)a,
                                                     (tn_word)(int64_t)b)
                    : NAN;
}

static double atom_number(tn_values *v, const tn_atom *atom) {
    if (atom->var)
        return variable_number(v, atom->var);
    result *known = result_in(v->c, &v->results, atom);
    if (known->epoch != v->epoch)
        *known =
            (result){v->epoch, atom->value ? tn_node_number(v, atom->value)
                                           : apply(tn_atom_op(atom), tn_index_number(v, atom->left),
                                                   tn_index_number(v, atom->right))};
    return known->value;
}

double tn_index_number(tn_values *v, const tn_index *index) {
    double sum = (double)index->constant;
    for (int i = 0; i < index->count; i++)
        sum += (double)index->summands[i].factor * atom_number(v, index->summands[i].atom);
    return sum;
}

static double evaluate(tn_values *v, const tn_node *node) {
    double first = node->count ? tn_node_number(v, node->operands[0]) : NAN;
    switch (node->op) {
    case TN_OP_CONSTANT: return (double)node->constant.integer;
    case TN_OP_SYMBOL: return variable_number(v, node->var);
    case TN_OP_INDEX: return tn_index_number(v, node->index);
    case TN_OP_HOLDS: return apply(TN_OP_GE, tn_index_number(v, node->index), 0);
    case TN_OP_FITS: return 1;
    case TN_OP_NOT: return 1 - first;
    case TN_OP_SELECT:
        return isnan(first) ? NAN : tn_node_number(v, node->operands[first == 0 ? 2 : 1]);
    default:
        return node->count == 2 ? apply(node->op, first, tn_node_number(v, node->operands[1]))
                                : NAN;
    }
}

double tn_node_number(tn_values *v, const tn_node *node) {
    if (node->lanes > 1 || tn_type_is_float(node->type))
        return NAN;
    result *known = result_in(v->c, &v->results, node);
    if (known->epoch != v->epoch)
        *known = (result){v->epoch, evaluate(v, node)};
    return known->value;
}

double tn_extent_number(tn_values *v, const tn_index *extent) {
    double number = extent ? tn_index_number(v, extent) : NAN;
    bool is_known = number < (double)TN_MAX_SIZE;
    v->has_assumed |= !is_known;
    return is_known ? fmax(number, 0) : TN_ASSUMED_RANGE;
}
