/* Terms as text. One that is shared, or lies deep in brackets, is named: ($1 = x + y, $1 * $1). */
#include "frontend/builder/literal.h"
#include "frontend/printer/printer.h"
#include "ir/integer.h"

enum {
    DEEPEST = 64,   /* brackets; well within what the parser takes */
    TIGHTEST = 100, /* a precedence above that of any operator */
};

typedef struct printer {
    tn_context *c;
    tn_text *text;
    tn_pool notes;
    tn_terms named;
} printer;

typedef struct note {
    const tn_term *term;
    int uses;
    int depth;  /* of brackets, if it is written out */
    int number; /* of its name, or 0 */
    bool is_measured;
} note;

static void print_term(printer *p, const tn_term *term, tn_type implied, int precedence);

static const tn_term *fill_of(const tn_term *term) {
    return term->op == TN_OP_READ ? term->fill : NULL;
}

/* Null for a leaf, which is always written out. */
static note *note_of(printer *p, const tn_term *term) {
    if (!term || (!term->operands.count && !fill_of(term)))
        return NULL;
    return tn_intern(p->c, &p->notes, &(note){.term = term}, offsetof(note, uses), sizeof(note),
                     NULL);
}

static void count_uses(printer *p, const tn_term *term) {
    note *n = note_of(p, term);
    if (!n || n->uses++)
        return;
    TN_EACH (operand, term->operands)
        count_uses(p, operand);
    count_uses(p, fill_of(term));
}

/* Whether the first operand stands to the left without brackets, as in a + b + c. */
static bool continues_chain(const tn_term *term) {
    const tn_operator *op = &tn_operators[term->op];
    return op->arity == 2 && op->precedence &&
           tn_operators[term->operands.items[0]->op].precedence == op->precedence;
}

/* Names the terms that need it, operands first, and gives the depth that is left. */
static int choose_names(printer *p, const tn_term *term) {
    note *n = note_of(p, term);
    if (!n)
        return 0;
    if (!n->is_measured) {
        n->is_measured = true;
        TN_EACH (operand, term->operands) {
            int depth = choose_names(p, operand) + (operand_at || !continues_chain(term));
            n->depth = (int)tn_larger(n->depth, depth);
        }
        int fill_depth = choose_names(p, fill_of(term)) + 1;
        n->depth = (int)tn_larger(n->depth, fill_depth);
        if (n->uses > 1 || n->depth >= DEEPEST) {
            TN_PUSH(p->c, p->named, term);
            n->number = p->named.count;
        }
    }
    return n->number ? 0 : n->depth;
}

static void put(printer *p, const char *text) {
    tn_append(p->c, p->text, "%s", text);
}

static void print_constant(printer *p, const tn_term *term, tn_type implied) {
    if (term->type != implied)
        tn_append(p->c, p->text, "%s(", tn_type_name(term->type));
    tn_constant_print(p->c, p->text, term->type, term->constant);
    put(p, term->type != implied ? ")" : "");
}

static void print_read(printer *p, const tn_term *term) {
    tn_append(p->c, p->text, "%s%s[", term->fill ? "pad(" : "", term->array->name);
    TN_EACH (index, term->operands) {
        put(p, index_at ? ", " : "");
        print_term(p, index, TN_I64, 0);
    }
    put(p, "]");
    if (term->fill) {
        put(p, ", ");
        print_term(p, term->fill, term->type, 0);
        put(p, ")");
    }
}

/* Whether a literal among the operands would take its type from around the term. A minus would
 * become part of the literal instead. */
static bool passes_type_on(const tn_term *term) {
    return !tn_conversion_prefix(term->op) && term->op != TN_OP_NEG &&
           !tn_operators[term->op].gives_test;
}

/* One operand leads: it shows its type, unless that is implied, and the other takes it from there.
 * So a constant needs no cast in X[i] + 1, and only the first does in f64(1.0) / 3.0. */
static void print_operand(printer *p, const tn_term *term, int position, tn_type implied,
                          int precedence) {
    const tn_term *const *operands = term->operands.items;
    int first = term->op == TN_OP_SELECT, last = term->operands.count - 1;
    bool last_leads = operands[first]->op == TN_OP_CONSTANT && operands[last]->op != TN_OP_CONSTANT;
    bool is_implied =
        position != (last_leads ? last : first) || (implied == term->type && passes_type_on(term));
    print_term(p, operands[position], is_implied ? operands[position]->type : TN_NO_TYPE,
               precedence);
}

static void print_call(printer *p, const tn_term *term, tn_type implied) {
    const char *prefix = tn_conversion_prefix(term->op);
    tn_append(p->c, p->text, "%s%s(", prefix ? prefix : "",
              prefix ? tn_type_name(term->type) : tn_operators[term->op].name);
    for (int i = 0; i < term->operands.count; i++) {
        put(p, i ? ", " : "");
        print_operand(p, term, i, implied, 0);
    }
    put(p, ")");
}

static void print_operator(printer *p, const tn_term *term, tn_type implied, int precedence) {
    const tn_operator *op = &tn_operators[term->op];
    put(p, op->precedence < precedence ? "(" : "");
    if (op->arity == 1) {
        put(p, term->op == TN_OP_NOT ? "not " : op->name);
        print_operand(p, term, 0, implied, term->op == TN_OP_NOT ? op->precedence : TIGHTEST);
    } else {
        print_operand(p, term, 0, implied, op->precedence);
        tn_append(p->c, p->text, " %s ", op->name);
        print_operand(p, term, 1, implied, op->precedence + 1);
    }
    put(p, op->precedence < precedence ? ")" : "");
}

static void write_out(printer *p, const tn_term *term, tn_type implied, int precedence) {
    if (term->op == TN_OP_CONSTANT)
        print_constant(p, term, implied);
    else if (term->op == TN_OP_SYMBOL)
        put(p, term->symbol->name);
    else if (term->op == TN_OP_HAS)
        tn_append(p->c, p->text, "has(\"%s\")", term->feature);
    else if (term->op == TN_OP_READ)
        print_read(p, term);
    else if (tn_operators[term->op].precedence)
        print_operator(p, term, implied, precedence);
    else
        print_call(p, term, implied);
}

/* Brackets an operator that binds less tightly than `precedence`. */
static void print_term(printer *p, const tn_term *term, tn_type implied, int precedence) {
    const note *n = note_of(p, term);
    if (n && n->number)
        tn_append(p->c, p->text, "$%d", n->number);
    else
        write_out(p, term, implied, precedence);
}

void tn_expression_print(tn_context *c, tn_text *text, const tn_term *term, tn_type implied) {
    printer *p = &(printer){.c = c, .text = text};
    count_uses(p, term);
    choose_names(p, term);
    TN_EACH (named, p->named) {
        tn_append(p->c, p->text, "%s$%d = ", named_at ? "" : "(", named_at + 1);
        write_out(p, named, TN_NO_TYPE, 0);
        put(p, ", ");
    }
    print_term(p, term, implied, 0);
    put(p, p->named.count ? ")" : "");
}

void tn_term_print(tn_context *c, tn_text *text, const tn_term *term) {
    tn_expression_print(c, text, term, TN_I64);
}
