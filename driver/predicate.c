#include "driver/predicate.h"

#include "ir/stack.h"

/* The most operations whose values go on the caller's stack. */
enum { FEW_OPERATIONS = 512 };

typedef struct tn_predicate_operation {
    tn_op op;
    tn_type type, operand_type;
    int operands[3]; /* positions in the list; for a SYMBOL, among the arguments */
    tn_word constant;
    bool is_index; /* so that FITS sees its overflow, where a node's arithmetic wraps */
} operation;

typedef struct builder {
    tn_context *c;
    tn_vars arguments;
    tn_predicate list;
    tn_pool positions; /* by node or atom */
} builder;

static int append(builder *b, operation o) {
    TN_PUSH(b->c, b->list, o);
    return b->list.count - 1;
}

static int add_constant(builder *b, tn_word value) {
    return append(b, (operation){TN_OP_CONSTANT, .constant = value});
}

static int add_arithmetic(builder *b, tn_op op, int left, int right) {
    return append(b, (operation){op, TN_I64, TN_I64, {left, right}, .is_index = true});
}

static int add_var(builder *b, const tn_var *var) {
    int position = 0;
    while (position < b->arguments.count && b->arguments.items[position] != var)
        position++;
    TN_ASSERT(b->c, position < b->arguments.count);
    return append(b, (operation){TN_OP_SYMBOL, var->type, .operands = {position}});
}

static int add_node(builder *b, const tn_node *node);
static int add_index(builder *b, const tn_index *index);

static int add_atom(builder *b, const tn_atom *atom) {
    if (atom->value)
        return add_node(b, atom->value);
    const void **known = tn_map_slot(b->c, &b->positions, atom, NULL);
    if (!*known) {
        int position = atom->var ? add_var(b, atom->var) : add_index(b, atom->left);
        if (!atom->var)
            position = add_arithmetic(b, tn_atom_op(atom), position, add_index(b, atom->right));
        *known = TN_MAKE(b->c, int, position);
    }
    return *(const int *)*known;
}

/* In the order of the generated code, so that the same sums overflow. */
static int add_index(builder *b, const tn_index *index) {
    int sum = add_constant(b, 0);
    for (int i = 0; i < index->count; i++) {
        int atom = add_atom(b, index->summands[i].atom);
        int factor = add_constant(b, (tn_word)index->summands[i].factor);
        sum = add_arithmetic(b, TN_OP_ADD, sum, add_arithmetic(b, TN_OP_MUL, atom, factor));
    }
    return add_arithmetic(b, TN_OP_ADD, sum, add_constant(b, (tn_word)index->constant));
}

static int add_new_node(builder *b, const tn_node *node) {
    switch (node->op) {
    case TN_OP_CONSTANT: return add_constant(b, tn_word_from_constant(node->type, node->constant));
    case TN_OP_SYMBOL: return add_var(b, node->var);
    case TN_OP_INDEX: return add_index(b, node->index);
    case TN_OP_HOLDS:
    case TN_OP_FITS:
        return append(b, (operation){node->op, .operands = {add_index(b, node->index)}});
    default: break;
    }
    operation o = {node->op, .type = node->type};
    TN_ASSERT(b->c, !node->uses.buffers && node->count > 0 && node->count <= TN_COUNT(o.operands));
    o.operand_type = node->operands[0]->type;
    for (int i = 0; i < TN_COUNT(o.operands); i++)
        o.operands[i] = add_node(b, node->operands[i < node->count ? i : 0]);
    return append(b, o);
}

static int add_node(builder *b, const tn_node *node) {
    const void **known = tn_map_slot(b->c, &b->positions, node, NULL);
    if (!*known)
        *known = TN_MAKE(b->c, int, add_new_node(b, node));
    return *(const int *)*known;
}

tn_predicate tn_predicate_make(tn_context *c, const tn_node *test, tn_vars arguments) {
    builder b = {c, .arguments = arguments};
    add_node(&b, test);
    return b.list;
}

tn_predicate tn_predicate_copy(tn_context *c, tn_predicate predicate) {
    return (tn_predicate){
        tn_duplicate(c, predicate.items, (size_t)predicate.count * sizeof(operation)),
        predicate.count, predicate.count};
}

typedef struct value {
    tn_word word;
    bool has_overflowed;
} value;

static bool overflows(tn_op op, int64_t a, int64_t b) {
    int64_t result;
    switch (op) {
    case TN_OP_ADD: return __builtin_add_overflow(a, b, &result);
    case TN_OP_MUL: return __builtin_mul_overflow(a, b, &result);
    default: return op == TN_OP_DIV && a == INT64_MIN && b == -1;
    }
}

static value compute(const operation *o, const value *values, void *const *arguments) {
    if (o->op == TN_OP_CONSTANT)
        return (value){.word = o->constant};
    if (o->op == TN_OP_SYMBOL)
        return (value){.word = tn_word_load(o->type, arguments[o->operands[0]])};
    value a = values[o->operands[0]], b = values[o->operands[1]];
    switch (o->op) {
    case TN_OP_HOLDS: return (value){.word = (int64_t)a.word >= 0};
    case TN_OP_FITS: return (value){.word = !a.has_overflowed};
    case TN_OP_SELECT: return (value){.word = a.word ? b.word : values[o->operands[2]].word};
    case TN_OP_CAST:
    case TN_OP_SATURATE:
    case TN_OP_BITCAST:
        return (value){.word = tn_word_convert(o->op, o->type, o->operand_type, a.word)};
    default:
        return (value){tn_word_apply(o->op, o->operand_type, a.word, b.word),
                       o->is_index && (a.has_overflowed || b.has_overflowed ||
                                       overflows(o->op, (int64_t)a.word, (int64_t)b.word))};
    }
}

typedef struct evaluation {
    tn_predicate predicate;
    void *const *arguments;
    tn_verdict verdict;
} evaluation;

static void evaluate(void *data) {
    evaluation *e = data;
    value values[e->predicate.count], last = {0};
    tn_verdict failure = TN_VERDICT_FAILS;
    TN_EACH (o, e->predicate) {
        values[o_at] = last = compute(&o, values, e->arguments);
        if (o.op == TN_OP_FITS && !last.word)
            failure = TN_VERDICT_OVERFLOWS;
    }
    e->verdict = last.word ? TN_VERDICT_HOLDS : failure;
}

tn_verdict tn_predicate_test(tn_predicate predicate, void *const *arguments) {
    evaluation e = {predicate, arguments, TN_VERDICT_HOLDS};
    if (predicate.count > FEW_OPERATIONS)
        tn_on_large_stack(evaluate, &e);
    else
        evaluate(&e);
    return e.verdict;
}
