/* Rebuilding indices, nodes and statements with some of their parts replaced. */
#ifndef TN_IR_REWRITE_H
#define TN_IR_REWRITE_H

#include "ir/statement.h"

typedef struct tn_binding {
    const tn_var *var;
    const tn_index *value;
} tn_binding;

typedef TN_LIST(tn_binding) tn_bindings;

/* Each part is rewritten once, however often it is shared. A hook gives a part's replacement, or
 * null to have it rebuilt from its own rewritten parts. Bindings replace variables. */
typedef struct tn_rewriter {
    tn_context *c;
    tn_bindings bindings;
    const tn_index *(*atom)(struct tn_rewriter *r, const tn_atom *atom);
    const tn_node *(*node)(struct tn_rewriter *r, const tn_node *node);
    void *data;
    int visit;      /* these two are set on first use */
    uint64_t bound; /* the mask of the variables in `bindings` */
} tn_rewriter;

const tn_index *tn_rewrite_index(tn_rewriter *r, const tn_index *index);
const tn_node *tn_rewrite_node(tn_rewriter *r, const tn_node *node);
/* Rebuilds a node without asking the hook about the node itself. */
const tn_node *tn_rewrite_parts(tn_rewriter *r, const tn_node *node);
const tn_statement *tn_rewrite_statement(tn_rewriter *r, const tn_statement *statement);

const tn_index *tn_index_substitute(tn_context *c, const tn_index *index, tn_bindings bindings);
const tn_node *tn_node_substitute(tn_context *c, const tn_node *node, tn_bindings bindings);

/* A list of one binding, which lasts until the end of the enclosing block. */
#define TN_BIND(var, value) ((tn_bindings){&(tn_binding){var, value}, 1, 1})

/* The statement with `replacement` wherever it had one of `old`. */
const tn_statement *tn_statement_replace(tn_context *c, const tn_statement *statement, tn_nodes old,
                                         const tn_node *replacement);

const tn_statement *tn_statement_substitute(tn_context *c, const tn_statement *statement,
                                            tn_bindings bindings);

#endif
