/* Indices, nodes and single statements as text, for people. */
#include "ir/print_line.h"

#include "ir/integer.h"
#include "ir/kernel.h"

#include <inttypes.h>

enum {
    LONGEST_EXPRESSION = 4000, /* shared operands can make the text exponentially long */
    SHORTEST_NAMED = 16,       /* a part with fewer characters is not abbreviated */
    ATOMIC = 100,              /* a precedence above that of any operator */
};

/* A node or atom of a line that is too long. */
typedef struct part {
    const tn_node *node; /* these two are its key, and one is null */
    const tn_atom *atom;
    int uses, length;
    const char *name;
} part;

/* Such a line is printed once to count the uses of its parts, and again with names for those that
 * repeat. */
typedef struct abbreviations {
    tn_pool parts;
    bool is_counting;
    tn_names definitions;
} abbreviations;

typedef struct printer {
    tn_context *c;
    tn_text *text;
    int limit;
    abbreviations *short_forms; /* null to write everything out */
    const part *defined;        /* the one whose definition this is, and so is written out */
} printer;

static printer start(tn_context *c, tn_text *text, abbreviations *short_forms) {
    return (printer){c, text, text->count + LONGEST_EXPRESSION, short_forms, NULL};
}

static void put(printer *p, const char *words) {
    tn_append(p->c, p->text, "%s", words);
}

static bool is_cut_short(printer *p) {
    if (p->text->count <= p->limit)
        return false;
    put(p, "...");
    return true;
}

static void print_node(printer *p, const tn_node *node, int precedence);
static void print_index(printer *p, const tn_index *index, int precedence);
static void print_atom(printer *p, const tn_atom *atom, int precedence);

static tn_text write_out(const printer *p, const part *own) {
    tn_text text = {0};
    printer inner = start(p->c, &text, p->short_forms);
    inner.defined = own;
    if (own->node)
        print_node(&inner, own->node, 0);
    else
        print_atom(&inner, own->atom, 0);
    return text;
}

/* Blanks stand in for the part, so that the length of whatever holds it can be measured too. */
static void count_use(printer *p, part *own) {
    if (!own->uses++)
        own->length = write_out(p, own).count;
    tn_append(p->c, p->text, "%*s", (int)tn_smaller(own->length, SHORTEST_NAMED), "");
}

static void put_name(printer *p, part *own) {
    tn_names *definitions = &p->short_forms->definitions;
    if (!own->name) {
        tn_text text = write_out(p, own);
        own->name = tn_format(p->c, "$%d", definitions->count + 1);
        TN_PUSH(p->c, *definitions, tn_format(p->c, "%s = %s", own->name, text.items));
    }
    put(p, own->name);
}

/* Puts something shorter in place of the node or the atom. False if it is to be written out. */
static bool abbreviate(printer *p, const tn_node *node, const tn_atom *atom) {
    abbreviations *all = p->short_forms;
    if (!all)
        return false;
    part *own = tn_intern(p->c, &all->parts, &(part){.node = node, .atom = atom},
                          offsetof(part, uses), sizeof(part), NULL);
    if (own == p->defined)
        return false;
    if (all->is_counting)
        count_use(p, own);
    else if (own->uses > 1 && own->length >= SHORTEST_NAMED)
        put_name(p, own);
    else
        return false;
    return true;
}

static void print_atom(printer *p, const tn_atom *atom, int precedence) {
    if (atom->left && abbreviate(p, NULL, atom))
        return;
    const tn_operator *op = &tn_operators[tn_atom_op(atom)];
    if (atom->var) {
        put(p, atom->var->name);
    } else if (atom->value) {
        print_node(p, atom->value, precedence);
    } else if (!op->precedence) {
        tn_append(p->c, p->text, "%s(", op->name);
        print_index(p, atom->left, 0);
        put(p, ", ");
        print_index(p, atom->right, 0);
        put(p, ")");
    } else {
        bool needs_brackets =
            precedence == ATOMIC || (precedence > op->precedence && atom->kind != TN_ATOM_MUL);
        put(p, needs_brackets ? "(" : "");
        /* 2 * (i / 4) * j is not 2 * i / 4 * j. */
        bool follows_factor = atom->kind == TN_ATOM_MUL && precedence == op->precedence + 1;
        print_index(p, atom->left, op->precedence + follows_factor);
        tn_append(p->c, p->text, " %s ", op->name);
        print_index(p, atom->right, ATOMIC);
        put(p, needs_brackets ? ")" : "");
    }
}

static void print_summand(printer *p, int64_t factor, const tn_atom *atom, bool *is_first) {
    int product = tn_operators[TN_OP_MUL].precedence;
    uint64_t magnitude = factor < 0 ? -(uint64_t)factor : (uint64_t)factor;
    put(p, *is_first ? (factor < 0 ? "-" : "") : (factor < 0 ? " - " : " + "));
    if (!atom || magnitude != 1)
        tn_append(p->c, p->text, "%" PRIu64 "%s", magnitude, atom ? " * " : "");
    if (atom)
        print_atom(p, atom, magnitude != 1 || (*is_first && factor < 0) ? product + 1 : product);
    *is_first = false;
}

/* What is added comes before what is subtracted: N - i - 1, or 7 - i. */
static void print_index(printer *p, const tn_index *index, int precedence) {
    if (is_cut_short(p))
        return;
    if (tn_index_as_atom(index)) {
        print_atom(p, tn_index_as_atom(index), precedence);
        return;
    }
    bool needs_brackets = index->count && precedence > tn_operators[TN_OP_ADD].precedence;
    bool is_first = true;
    put(p, needs_brackets ? "(" : "");
    for (int i = 0; i < index->count; i++)
        if (index->summands[i].factor > 0)
            print_summand(p, index->summands[i].factor, index->summands[i].atom, &is_first);
    bool constant_leads = is_first && (index->constant > 0 || !index->count);
    if (constant_leads)
        print_summand(p, index->constant, NULL, &is_first);
    for (int i = 0; i < index->count; i++)
        if (index->summands[i].factor < 0)
            print_summand(p, index->summands[i].factor, index->summands[i].atom, &is_first);
    if (index->constant && !constant_leads)
        print_summand(p, index->constant, NULL, &is_first);
    put(p, needs_brackets ? ")" : "");
}

/* index >= 0, with each summand on the side where it is positive: N - i - 1 gives i < N. */
static void print_holds(printer *p, const tn_index *index) {
    tn_context *c = p->c;
    const tn_index *small = tn_index_constant(c, 0);
    for (int i = 0; i < index->count; i++)
        if (index->summands[i].factor < 0)
            small = tn_index_add_scaled(c, small, -index->summands[i].factor,
                                        tn_index_atom(c, index->summands[i].atom));
    print_index(p, small, 0);
    put(p, small->count ? " < " : " <= ");
    print_index(p, tn_index_plus(c, tn_index_add(c, index, small), small->count > 0), 0);
}

static void print_access(printer *p, const tn_buffer *buffer, const tn_index *offset, int lanes,
                         const tn_node *mask) {
    tn_append(p->c, p->text, "%s[", buffer->name);
    print_index(p, offset, 0);
    if (lanes > 1)
        tn_append(p->c, p->text, " : %d", lanes);
    if (mask && !tn_node_is_true(mask)) {
        put(p, " if ");
        print_node(p, mask, 0);
    }
    put(p, "]");
}

static void print_read(printer *p, const tn_node *read) {
    tn_append(p->c, p->text, "%s[", read->version->name);
    for (int i = 1; i < read->count; i++) {
        put(p, i > 1 ? ", " : "");
        print_node(p, read->operands[i], 0);
    }
    if (!tn_node_is_true(read->operands[0])) {
        put(p, " if ");
        print_node(p, read->operands[0], 0);
    }
    put(p, "]");
}

static void print_call(printer *p, const tn_node *node) {
    if (tn_conversion_prefix(node->op))
        tn_append(p->c, p->text, "%s%s(", tn_conversion_prefix(node->op), tn_type_name(node->type));
    else if (node->op == TN_OP_INSTRUCTION)
        tn_append(p->c, p->text, "%s(", node->intrinsic->name);
    else
        tn_append(p->c, p->text, "%s(", tn_operators[node->op].name);
    if (node->op == TN_OP_GATHER)
        tn_append(p->c, p->text, "%s%s", node->buffer->name, node->index ? " + " : ", ");
    if (node->index)
        print_index(p, node->index, 0);
    for (int i = 0; i < node->count; i++) {
        put(p, i || node->index ? ", " : "");
        print_node(p, node->operands[i], 0);
    }
    for (int i = 0; node->op == TN_OP_SHUFFLE && i < node->lanes; i++)
        tn_append(p->c, p->text, "%s%d", i ? " " : "; ", node->picks[i]);
    put(p, ")");
}

static void print_operator(printer *p, const tn_node *node, int precedence) {
    const tn_operator *op = &tn_operators[node->op == TN_OP_HOLDS ? TN_OP_LT : node->op];
    put(p, precedence > op->precedence ? "(" : "");
    if (node->op == TN_OP_HOLDS) {
        print_holds(p, node->index);
    } else if (node->count == 1) {
        tn_append(p->c, p->text, "%s%s", op->name, node->op == TN_OP_NOT ? " " : "");
        print_node(p, node->operands[0], op->precedence);
    } else {
        print_node(p, node->operands[0], op->precedence);
        tn_append(p->c, p->text, " %s ", op->name);
        print_node(p, node->operands[1], op->precedence + 1);
    }
    put(p, precedence > op->precedence ? ")" : "");
}

static void print_node(printer *p, const tn_node *node, int precedence) {
    if (is_cut_short(p) || ((node->count || node->index) && abbreviate(p, node, NULL)))
        return;
    if (node->op == TN_OP_CONSTANT && tn_type_is_float(node->type))
        tn_append(p->c, p->text, "%g", node->constant.real);
    else if (node->op == TN_OP_CONSTANT && node->type == TN_U64)
        tn_append(p->c, p->text, "%" PRIu64, (uint64_t)node->constant.integer);
    else if (node->op == TN_OP_CONSTANT)
        tn_append(p->c, p->text, "%" PRId64, node->constant.integer);
    else if (node->op == TN_OP_SYMBOL)
        put(p, node->var->name);
    else if (node->op == TN_OP_INDEX)
        print_index(p, node->index, precedence);
    else if (node->op == TN_OP_READ)
        print_read(p, node);
    else if (node->op == TN_OP_LOAD)
        print_access(p, node->buffer, node->index, node->lanes, node->operands[0]);
    else if (node->op == TN_OP_HOLDS || tn_operators[node->op].precedence)
        print_operator(p, node, precedence);
    else
        print_call(p, node);
}

const char *tn_node_text(tn_context *c, const tn_node *node) {
    tn_text text = {0};
    printer p = start(c, &text, NULL);
    print_node(&p, node, 0);
    return text.items;
}

const char *tn_index_text(tn_context *c, const tn_index *index) {
    return tn_node_text(c, tn_node_index(c, index));
}

static void print_loop(printer *p, const tn_statement *s) {
    static const char *const kinds[] = {"for", "parallel", "unrolled", "vector"};
    tn_append(p->c, p->text, "%s %s in ", kinds[s->loop.kind], s->loop.var->name);
    if (!tn_index_is(s->loop.begin, 0)) {
        print_index(p, s->loop.begin, 0);
        put(p, " .. ");
    }
    print_index(p, s->loop.end, 0);
}

static void print_extern_call(printer *p, const tn_statement *s) {
    tn_append(p->c, p->text, "%s(", s->call.symbol);
    TN_EACH (argument, s->call.arguments) {
        put(p, argument_at ? ", " : "");
        put(p, argument.buffer ? "&" : "");
        if (argument.buffer)
            print_access(p, argument.buffer, argument.offset, 1, NULL);
        else
            print_node(p, argument.value, 0);
    }
    put(p, ")");
}

static void print_line(printer *p, const tn_statement *s) {
    switch (s->kind) {
    case TN_FOR: print_loop(p, s); break;
    case TN_IF:
    case TN_CHECK:
        put(p, s->kind == TN_IF ? "if " : "check ");
        print_node(p, s->kind == TN_IF ? s->branch.test : s->check.test, 0);
        break;
    case TN_LET:
        tn_append(p->c, p->text, "%s = %s", s->let.var->name,
                  s->let.asks_pool ? "threads() if " : "");
        print_node(p, s->let.value, 0);
        break;
    case TN_ALLOCATE: {
        const tn_buffer *buffer = s->memory.buffer;
        tn_append(p->c, p->text, "%s %s: %s[%s]",
                  buffer->storage == TN_STORAGE_REGISTER ? "registers"
                  : buffer->values                       ? "table"
                                                         : "buffer",
                  buffer->name, tn_type_name(buffer->type),
                  buffer->size ? tn_index_text(p->c, buffer->size) : "");
        break;
    }
    case TN_STORE:
        put(p, s->store.streaming == TN_CACHED ? "" : "stream ");
        print_access(p, s->store.buffer, s->store.offset, s->store.value->lanes, s->store.mask);
        put(p, " = ");
        print_node(p, s->store.value, 0);
        break;
    case TN_PREFETCH:
        put(p, "prefetch ");
        print_access(p, s->store.buffer, s->store.offset, 1, NULL);
        break;
    case TN_CALL: print_extern_call(p, s); break;
    case TN_OUTLINE: tn_append(p->c, p->text, "function %s", s->outline); break;
    default:
        tn_append(p->c, p->text, "%s %s", s->kind == TN_KEEP ? "keep" : "release",
                  s->memory.buffer->name);
    }
}

static const char *line_of(tn_context *c, const tn_statement *s, abbreviations *short_forms) {
    tn_text text = {0};
    printer p = start(c, &text, short_forms);
    print_line(&p, s);
    put(&p, tn_indents_body(s) ? ":" : "");
    return text.items;
}

const char *tn_statement_line(tn_context *c, const tn_statement *statement) {
    return line_of(c, statement, NULL);
}

const char *tn_abbreviated_line(tn_context *c, const tn_statement *statement,
                                tn_names *definitions) {
    abbreviations short_forms = {.is_counting = true};
    line_of(c, statement, &short_forms);
    short_forms.is_counting = false;
    const char *text = line_of(c, statement, &short_forms);
    *definitions = short_forms.definitions;
    return text;
}
