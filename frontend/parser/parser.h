/* The parser's state, and what its parts share. It descends recursively, and calls the builder as
 * it goes. The grammar rule above each function uses [optional] and {repeated}. */
#ifndef TN_FRONTEND_PARSER_PARSER_H
#define TN_FRONTEND_PARSER_PARSER_H

#include "frontend/builder/builder.h"
#include "frontend/parser/lexer.h"

enum { TN_MAX_KERNELS = 1024 }; /* in a text; also its functions and tables together */

typedef enum tn_item_kind {
    TN_ITEM_KERNEL,
    TN_ITEM_INTRINSIC,
    TN_ITEM_TENSOR_FUNCTION,
    TN_ITEM_TERM_FUNCTION,
    TN_ITEM_TABLE,
} tn_item_kind;

/* Something that a text declares. */
typedef struct tn_item {
    const char *name;
    tn_item_kind kind;
    tn_place where;
    const tn_token *start, *end; /* its name, and the token after its last */
    tn_kernel *kernel;           /* what it is built in */
    enum { TN_ITEM_WAITING, TN_ITEM_BUILDING, TN_ITEM_BUILT } state;
    const tn_array *table;
    const tn_builder *reader; /* the latest kernel to read the table, and its copy of that */
    const tn_array *copy;
} tn_item;

/* Whether it is a kernel or an intrinsic, which a tn_program lists. */
static inline bool tn_item_is_exported(const tn_item *item) {
    return item->kind == TN_ITEM_KERNEL || item->kind == TN_ITEM_INTRINSIC;
}

static inline bool tn_item_has_statements(const tn_item *item) {
    return tn_item_is_exported(item) || item->kind == TN_ITEM_TENSOR_FUNCTION;
}

/* The table of contents of one text, which all its parsers share. */
typedef struct tn_contents {
    tn_source *source;
    TN_LIST(tn_item *) items, sorted;    /* as written, and by name */
    TN_LIST(const tn_token *) schedules; /* where each starts */
    int terms_left, steps_left;          /* the limits hold for the whole text */
    int tokens_left;                     /* for expansions of functions of terms */
} tn_contents;

/* Each item and schedule gets a parser of its own, inside one edit of its kernel. So does each call
 * of a function of terms, which reads the function's text again. */
typedef struct tn_parser {
    tn_context *c; /* the builder's; between those blocks, that of the whole text */
    tn_contents *contents;
    const char *file; /* for places */
    const tn_token *token;
    tn_builder *b;  /* null between blocks */
    tn_pool locals; /* maps the tn_meaning of each axis, alias and argument in scope to its term */
    tn_names scope; /* their names, innermost last */
    tn_names axes;  /* the kernel's names for the axes in scope, here and in the callers */
    const tn_item *function; /* of terms, if this is inside one */
    const struct tn_parser *caller;
    bool declares_sizes;  /* in a signature, where a new name is a size */
    bool is_on_left;      /* in an index of a store, where a new name is a misplaced axis */
    const char *defining; /* the new temporary whose value this is, or null */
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
/* Takes the brackets that open here, with all that is in them; or else one token. */
void tn_skip_brackets(tn_parser *p);
/* These take a token, or fail expecting `what`. Their results last as long as the parser. */
const char *tn_take(tn_parser *p, tn_token_kind kind, const char *what);
const char *tn_take_dotted(tn_parser *p, const char *what);
int64_t tn_take_integer(tn_parser *p);

/* scope.c */

void tn_enter_scope(tn_parser *p, tn_place where, const char *name, const tn_term *value);
bool tn_is_in_scope(tn_parser *p, const char *name);
/* Forgets all but the first `height` names in scope. */
void tn_leave_scope(tn_parser *p, int height);
/* The kernel's tensor of this name, or else the file's table, or null. */
const tn_array *tn_lookup_tensor(tn_parser *p, tn_place where, const char *name);
/* Likewise, but it fails if there is none. */
const tn_array *tn_find_tensor(tn_parser *p, tn_place where, const char *name);
/* Fails for an unknown name, except in a signature, where that declares a size. */
const tn_term *tn_find_value(tn_parser *p, tn_place where, const char *name);

/* expression.c */

const tn_term *tn_parse_expression(tn_parser *p);
/* Expressions up to `closer`, which it takes too. */
tn_terms tn_parse_list(tn_parser *p, const char *closer);
/* Takes an expression without building it, and stops early if it is malformed. */
void tn_skip_expression(tn_parser *p);
/* Declares an axis with its range, and brings it into scope. */
const tn_term *tn_parse_axis(tn_parser *p);

/* kernel.c */

tn_type tn_parse_type(tn_parser *p);
void tn_parse_kernel(tn_parser *p);

/* statement.c */

/* Statements up to a '}', which it takes too. */
void tn_parse_body(tn_parser *p);
_Noreturn void tn_refuse_local(tn_parser *p, tn_place where, const char *name);

/* function.c */

/* Checks a function of terms for what is wrong whatever its arguments are. */
void tn_check_function(tn_parser *p, const tn_item *function);
const tn_term *tn_expand_function(tn_parser *p, tn_place where, const tn_item *function,
                                  tn_terms arguments);
_Noreturn void tn_refuse_recursion(tn_parser *p, tn_place where, const tn_item *item);
/* The statement `results = function(arguments)`. */
void tn_parse_call(tn_parser *p);
/* "; did you mean 'x'?" for an item of these kinds, or "". */
const char *tn_suggest_item(tn_parser *p, const char *name, tn_item_kind kind, tn_item_kind other);

/* item.c */

/* Lists the items and schedules of the text, without building any. */
void tn_list_contents(tn_parser *p, bool only_schedules);
/* Null if there is none. */
tn_item *tn_find_item(const tn_contents *contents, const char *name);
/* Builds the item, unless that has been done. Inside another item, `where` is the use. */
void tn_build_item(tn_parser *p, tn_place where, tn_item *item);
/* Runs `parse` with a new parser at `token`, inside an edit of the kernel. */
void tn_parse_block(tn_contents *contents, const tn_token *token, tn_kernel *kernel,
                    tn_change change, void (*parse)(tn_parser *p));

/* table.c */

const tn_array *tn_parse_table(tn_parser *p);

/* schedule.c */

void tn_parse_schedule(tn_parser *p);
void tn_parse_steps(tn_parser *p);

#endif
