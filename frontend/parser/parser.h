/* The parser's state, and what its parts share. It descends recursively, and calls the builder as
 * it goes. The grammar rule above each function uses [optional] and {repeated}. */
#ifndef TN_FRONTEND_PARSER_PARSER_H
#define TN_FRONTEND_PARSER_PARSER_H

#include "frontend/builder/builder.h"
#include "frontend/parser/lexer.h"

/* Each kernel, intrinsic and schedule gets a parser of its own, inside one edit of its kernel. */
typedef struct tn_parser {
    tn_context *c; /* the builder's; between those blocks, that of the whole text */
    tn_source *source;
    const tn_token *token;
    tn_builder *b;       /* null between blocks */
    tn_pool locals;      /* maps the tn_meaning of each axis and alias in scope to its term */
    tn_names scope;      /* their names, innermost last */
    bool declares_sizes; /* in a signature, where a new name is a size */
    int prefix_depth;
} tn_parser;

/* tokens.c */

tn_place tn_here(const tn_parser *p);
bool tn_looking_at(const tn_parser *p, const char *text);
bool tn_accept(tn_parser *p, const char *text);
void tn_expect(tn_parser *p, const char *text);
/* Fails with "expected WHAT, but found ...", suggesting any of the words that is close. */
_Noreturn void tn_expected(tn_parser *p, const char *what, const char *const *words, int count);
/* Whether another item of a list follows; else takes `closer`. Call it before each item. */
bool tn_list_continues(tn_parser *p, bool is_first, const char *closer);
#define TN_EACH_ITEM(p, closer)                                                                    \
    for (bool is_first = true; tn_list_continues(p, is_first, closer); is_first = false)
/* Takes an optional comma, and then a ')'. */
void tn_close_clause(tn_parser *p);
/* These take a token, or fail expecting `what`. Their results last as long as the parser. */
const char *tn_take(tn_parser *p, tn_token_kind kind, const char *what);
const char *tn_take_dotted(tn_parser *p, const char *what);
int64_t tn_take_integer(tn_parser *p);

/* expression.c */

const tn_term *tn_parse_expression(tn_parser *p);
/* Expressions up to `closer`, which it takes too. */
tn_terms tn_parse_list(tn_parser *p, const char *closer);
/* Declares an axis with its range, and brings it into scope. */
const tn_term *tn_parse_axis(tn_parser *p);
void tn_enter_scope(tn_parser *p, tn_place where, const char *name, const tn_term *value);
bool tn_is_in_scope(tn_parser *p, const char *name);
/* Forgets all but the first `height` names in scope. */
void tn_leave_scope(tn_parser *p, int height);
/* Fails if the kernel has no tensor of this name. */
const tn_array *tn_find_tensor(tn_parser *p, tn_place where, const char *name);

/* kernel.c */

tn_type tn_parse_type(tn_parser *p);
void tn_parse_kernel(tn_parser *p);

/* statement.c */

/* Statements up to a '}', which it takes too. */
void tn_parse_body(tn_parser *p);

/* table.c */

const tn_array *tn_parse_table(tn_parser *p);

/* schedule.c */

void tn_parse_schedule(tn_parser *p, tn_place where);
void tn_parse_steps(tn_parser *p);

#endif
