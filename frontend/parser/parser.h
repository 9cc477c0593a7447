/* The parser's state, and what its parts share. It builds kernels by calling the C DSL. */
#ifndef TN_FRONTEND_PARSER_PARSER_H
#define TN_FRONTEND_PARSER_PARSER_H

#include "frontend/parser/lexer.h"
#include "ir/definition/builder.h"

#include <tenon/schedule.h>

/* What a name stands for. A handle counts only while it belongs to the kernel being parsed. */
typedef struct tn_name_binding {
    const char *name;
    tn_kernel *declared; /* the kernel or intrinsic of this name */
    tn_tensor value;     /* a size name, scalar, axis or alias; a handle needs no more than this */
} tn_name_binding;

typedef struct tn_parser {
    tn_context *c;
    tn_source *source;
    const tn_token *token;
    tn_pool bindings;
    TN_LIST(tn_name_binding *) scope; /* the axes and aliases in scope, innermost last */
    TN_LIST(tn_expr) stack;           /* the items of the lists being parsed */
    tn_kernel *kernel;   /* the one being parsed; its error comes before the parser's own */
    bool declares_sizes; /* in a signature, where a new name is a size */
    int prefix_depth;
    int terms_left, steps_left; /* the limits hold for a whole text */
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
/* These take a token, or fail expecting `what`. Their results last as long as the parser. */
const char *tn_take(tn_parser *p, tn_token_kind kind, const char *what);
const char *tn_take_dotted(tn_parser *p, const char *what);
int64_t tn_take_integer(tn_parser *p);

tn_name_binding *tn_name_binding_of(tn_parser *p, const char *name);
/* Stops parsing if the kernel has an error. */
void tn_check_kernel(tn_parser *p);
/* The items pushed since the stack had this height, which it has again afterwards. */
tn_exprs tn_pop_list(tn_parser *p, int height);

/* expression.c */

tn_expr tn_parse_expression(tn_parser *p);
/* Expressions up to `closer`. The list lasts until the next one is parsed. */
tn_exprs tn_parse_list(tn_parser *p, const char *closer);
/* Declares an axis, brings it into scope, and adds it to the list that starts at `height`. */
void tn_push_axis(tn_parser *p, tn_place where, const char *name, tn_expr extent, int height);
void tn_leave_scope(tn_parser *p, int height);
/* A tensor of the kernel; the handle has no draft if there is none of this name. */
tn_tensor tn_find_tensor(tn_parser *p, const char *name);
_Noreturn void tn_refuse_tensor(tn_parser *p, tn_place where, const char *name);

/* kernel.c: all that follows the name of p->kernel. */
void tn_parse_kernel(tn_parser *p);

/* schedule.c: all that follows `schedule NAME`; and steps up to a '}' or the end. */
void tn_parse_schedule(tn_parser *p, tn_place where);
void tn_parse_steps(tn_parser *p);

#endif
