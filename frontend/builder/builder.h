/* The type-checking builder behind the C DSL and the parser.
 *
 * It makes terms bottom up, and checks each as it is made. A term of literals alone stays untyped.
 * Defining a stage instantiates its terms: in `f32(X[i]) * (1 / 3)`, the quotient becomes an f32.
 * The term as written is left as it was, so another use may give it another type.
 *
 * Functions that take a builder run inside tn_kernel_edit, and fail with tn_fail. */
#ifndef TN_FRONTEND_BUILDER_BUILDER_H
#define TN_FRONTEND_BUILDER_BUILDER_H

#include "frontend/builder/kernel.h"
#include "frontend/builder/literal.h"
#include "frontend/builder/names.h"
#include "frontend/builder/source.h"
#include "ir/kernel_reads.h"

#include <pthread.h>
#include <tenon/dsl.h>

enum {
    TN_MAX_PARAMETERS = 4096,
    TN_MAX_TERMS = 400000, /* as written, and their instances */
    TN_MAX_STEPS = 100000, /* with the schedules themselves */
    TN_MAX_STEP_LOOPS = 256,
    TN_MAX_FOR_DEPTH = 12,
    TN_MAX_TABLE = 65536, /* values */
    TN_MAX_INTRINSICS = 128,
    TN_MAX_INSTRUCTION_OPERANDS = 16,
};

/* What an expression that has no type yet asks of the type that it takes. */
enum {
    TN_NEEDS_FLOAT = 1 << 0,
    TN_NEEDS_INTEGER = 1 << 1,
    TN_NEEDS_ARITHMETIC = 1 << 2,
    TN_NEEDS_UNKNOWN = 1 << 3, /* it comes from tn_term_unknown; alone, it may be a test too */
};

/* All that one name stands for in a kernel. */
typedef struct tn_meaning {
    const char *name;
    tn_array *tensor;
    const tn_array *table; /* the latest that was copied in under this name */
    const tn_term *value;  /* a size name, a scalar, or the latest axis of this name */
    tn_kernel *intrinsic;
    bool is_tensor_name; /* of a tensor or a stage, which the author may know by another name */
    bool is_in_schedule;
    bool is_replaceable; /* only cleared schedules used its intrinsic, so another may take over */
    int last_number;     /* of the names generated from this one */
} tn_meaning;

/* A tensor, with what the rules on statements need to know of it. */
typedef struct tn_tensor_state {
    tn_array array;
    const tn_definition *first; /* its first statement */
    int last_update;            /* the number in the name of its latest stage */
    bool is_reduction;          /* it was made for a reduction inside an expression */
    bool has_ended;             /* with the `for` that it was defined in */
} tn_tensor_state;

static inline tn_tensor_state *tn_state_of(const tn_array *array) {
    return (tn_tensor_state *)array;
}

/* A `for` whose body is being built. */
typedef struct tn_open_for {
    const tn_term *axis;
    const tn_symbol *symbol; /* what the axis becomes in the body's statements */
    int array_count;         /* of the kernel, before the body */
    tn_place where;
} tn_open_for;

/* One call of a function. Each call gets its own copy of the name of the function's file, and the
 * places inside it point to that copy. So an error finds the call from its place alone, even while
 * the kernel is being lowered. */
typedef struct tn_expansion {
    const char *file, *original; /* the copy, and what it is a copy of */
    const char *function;
    tn_place call;
} tn_expansion;

typedef struct tn_builder {
    tn_kernel kernel; /* first, for tn_builder_of */
    tn_context context;
    atomic_int owners;
    pthread_mutex_t lock;
    bool is_finished;
    bool is_function;           /* it is only called, and never exported */
    int terms_left, steps_left; /* of TN_MAX_TERMS and TN_MAX_STEPS */

    /* An `error` in the definition is final. A `refusal` of a schedule or a compilation is shown
     * first, but goes away with tn_clear_schedules. Only the first of each is kept. */
    _Atomic(const char *) error, refusal;
    _Atomic(struct tn_message *) messages; /* all that it has had */
    TN_LIST(tn_expansion) expansions;      /* each after the one that its call lies in */
    TN_LIST(tn_source *) sources;

    /* Declarations */
    tn_pool names, meanings; /* see tn_meaning_of */
    tn_parameters inputs, outputs;
    tn_symbols sizes;
    tn_pool used_sizes;                        /* the set of those that have been instantiated */
    tn_pool canonical;                         /* see tn_same_extent */
    tn_pool size_indices;                      /* see tn_equal_sizes */
    const struct tn_parameter_info *signature; /* made when first asked for */

    /* Statements */
    TN_LIST(tn_open_for) fors; /* outermost first */
    tn_pool instances;         /* see instance_of in stage.c */
    tn_pool predicated_bounds; /* see tn_predicated_bound */
    int scope_count;
    int shared_scope;      /* holds the reductions whose stages later statements may still read */
    bool shares_old_value; /* one of them reads an output that is yet to be stored to */

    /* Schedules */
    TN_LIST(tn_kernel *) intrinsics, used_intrinsics;
    int open_arm; /* of the latest schedule, counted from 1; or 0 */
    tn_place arm_start;
    int schedule_terms; /* those that the schedules have used up, and clearing them gives back */

    /* Only in an intrinsic */
    tn_implementation *implementation;
    tn_terms order;
    tn_place order_place;
} tn_builder;

static inline tn_builder *tn_builder_of(tn_kernel *kernel) {
    return (tn_builder *)kernel;
}

#define TN_BUILDER_FAIL(b, where, ...) tn_fail(&(b)->context, where, __VA_ARGS__)

/* kernel.c */

/* Null if there is no memory. */
tn_kernel *tn_kernel_create(void);
typedef void tn_builder_job(tn_builder *b, void *data);
typedef enum tn_change {
    TN_CHANGES_DEFINITION, /* an error is final */
    TN_CHANGES_SCHEDULES,  /* an error is a refusal */
    TN_CHANGES_NOTHING,    /* likewise */
} tn_change;
/* Runs a job under the kernel's lock, unless it has an error, and makes the job's error stick. A
 * change runs in spite of a refusal, so that the definition lacks nothing once that is cleared. */
bool tn_kernel_edit(tn_kernel *kernel, tn_change change, tn_builder_job *job, void *data);
/* Likewise, for a job that changes nothing. */
bool tn_kernel_try(tn_kernel *kernel, tn_builder_job *job, void *data);
void tn_name_kernel(tn_builder *b, tn_place where, const char *name, bool is_intrinsic);
/* Charges one term against TN_MAX_TERMS. Other work that a short text can multiply, such as a call,
 * is charged in terms too, so that this one limit bounds the builder's time and memory. */
void tn_count_term(tn_builder *b, tn_place where);

/* error.c */

/* Sets the kernel's `error` if `is_final`, and else its `refusal`, unless it has one. */
void tn_record_error(tn_builder *b, tn_place where, const char *cause, bool is_final);
void tn_free_messages(tn_builder *b);
/* Lets errors quote the tn_source at `data`. */
void tn_keep_source(tn_builder *b, void *data);
/* The `file` for places in the expansion of a function that is written in the file `original`. */
const char *tn_add_expansion(tn_builder *b, tn_place call, const char *function,
                             const char *original);
/* A further line for an error, which names the call. */
const char *tn_call_note(tn_context *c, tn_place call, const char *function);

/* meaning.c */

/* The name's entry, which is made if it is new. Its `name` lasts as long as the kernel. */
tn_meaning *tn_meaning_of(tn_builder *b, const char *name);
/* `stem`, or else stem2, stem3, ...: the first that the kernel has no use for yet. */
const char *tn_fresh_name(tn_builder *b, const char *stem);
/* `name`, or else name2, name3, ...: the first that is no size or scalar, and not in `taken`. */
const char *tn_free_axis_name(tn_builder *b, const char *name, tn_names taken);

/* term.c */

tn_term *tn_term_new(tn_builder *b, tn_place where, tn_op op, tn_type type, tn_terms operands);
/* The number that `text` spells. */
const tn_term *tn_term_number(tn_builder *b, tn_place where, const char *text);
tn_term *tn_term_literal(tn_builder *b, tn_place where, tn_literal literal);
const tn_term *tn_term_operation(tn_builder *b, tn_place where, tn_op op, tn_terms operands);
/* Likewise, but errors call it `name`, as the max inside a clamp is called "clamp". */
const tn_term *tn_term_named_operation(tn_builder *b, tn_place where, tn_op op, const char *name,
                                       tn_terms operands);
/* `op` is TN_OP_CAST, TN_OP_SATURATE or TN_OP_BITCAST. */
const tn_term *tn_term_cast(tn_builder *b, tn_place where, tn_op op, tn_type type,
                            const tn_term *value);
const tn_term *tn_term_read(tn_builder *b, tn_place where, const tn_array *tensor,
                            tn_terms indices);
const tn_term *tn_term_pad(tn_builder *b, tn_place where, const tn_term *read, const tn_term *fill);
const tn_term *tn_term_reduction(tn_builder *b, tn_place where, tn_op op, const tn_term *value,
                                 tn_terms axes);
const tn_term *tn_term_has(tn_builder *b, tn_place where, const char *feature);
/* A value of any type, which stands for an argument while a function of terms is checked. */
const tn_term *tn_term_unknown(tn_builder *b, tn_place where);

/* These only name something, and have no value. A tensor's op is TN_OP_NONE. A loop of a
 * schedule is like an axis with no type. */
const tn_term *tn_term_tensor(tn_builder *b, tn_place where, const tn_array *tensor);
/* A tensor that has a name but no type: a stage that a schedule names, or a call's new result. */
tn_term *tn_term_name(tn_builder *b, tn_place where, const char *name);
const tn_term *tn_term_loop(tn_builder *b, tn_place where, const char *name);

static inline bool tn_is_axis(const tn_term *term) {
    return term->op == TN_OP_SYMBOL && term->symbol->kind == TN_SYMBOL_AXIS && term->type;
}

/* Whether the axis stops short of taking every integer. */
static inline bool tn_is_bounded(const tn_symbol *axis) {
    return axis->extent || axis->end;
}

#define TN_TERMS(...)                                                                              \
    ((tn_terms){(const tn_term *[]){__VA_ARGS__}, TN_COUNT(((const tn_term *[]){__VA_ARGS__})), 0})
/* The position of `term` in `list`, or -1. */
int tn_term_position(tn_terms list, const tn_term *term);

/* built_in.c */

/* Whether tn_term_call knows this name. */
bool tn_is_built_in(const char *name);
/* Fails, with the way to say it, for a function that other languages have, such as cumsum. */
void tn_check_not_foreign(tn_context *c, tn_place where, const char *name);
/* The operator or built-in function of this name, such as "+" or "clamp", applied to operands. */
const tn_term *tn_term_call(tn_builder *b, tn_place where, const char *name, tn_terms operands);
/* The operator of this name, and if it has two, as minus does, of this arity; or TN_OP_NONE. */
tn_op tn_find_operator(const char *name, int arity);

/* typing.c */

/* Its type; or if it has none, the one that it takes where nothing around it gives one. */
tn_type tn_default_type(const tn_term *term);
bool tn_can_take(const tn_term *term, tn_type type);
/* Says what type it has, as in "f32", "a test" or "a float literal". */
const char *tn_describe_type(const tn_term *term);
/* Sets the type of an operation or a reduction, called `name` in errors, from its operands. */
void tn_infer_type(tn_builder *b, tn_term *term, const char *name);
void tn_check_number_type(tn_builder *b, tn_place where, tn_type type);
/* Fails if no list may have this many items. */
void tn_check_list_length(tn_builder *b, tn_place where, int count);
void tn_check_arity(tn_builder *b, tn_place where, const char *function, int arity, int given);
/* Fails unless this is a list of distinct axes. */
void tn_check_axes(tn_builder *b, tn_place where, tn_terms axes);
void tn_check_index_type(tn_builder *b, tn_place where, const char *tensor, int dimension,
                         const tn_term *index);
/* Fails if the term uses has(). */
void tn_check_no_feature(tn_builder *b, tn_place where, const tn_term *term);
/* Fails unless `what`, such as "an extent", has this type and uses only size names and integers. */
void tn_check_sizes_only(tn_builder *b, tn_place where, const tn_term *term, tn_type type,
                         const char *what);
/* A cast that only gives its literals a type is no operation; this gives what is inside it. */
const tn_term *tn_without_typing_cast(const tn_term *term);
/* The operator that reduces under this name. Fails if there is none. */
tn_op tn_find_reduction(tn_context *c, tn_place where, const char *name);

/* extent.c */

/* Whether two extents, bounds or indices are the same expression. N + 1 and 1 + N are not. */
bool tn_same_extent(tn_builder *b, const tn_term *first, const tn_term *second);
/* Likewise, but terms over sizes alone are simplified first, so that N - 2 - 2 equals N - 4. */
bool tn_equal_sizes(tn_builder *b, const tn_term *first, const tn_term *second);
/* A term over sizes alone, simplified, for messages. */
const char *tn_size_text(tn_builder *b, const tn_term *term);
/* The value of a term over sizes alone, if each size is `sample`. False if that is unclear. */
bool tn_sample_size(tn_builder *b, const tn_term *term, int64_t sample, int64_t *value);

static inline bool tn_is_over_sizes(const tn_term *term) {
    return !(term->uses & (TN_USES_AXIS | TN_USES_SCALAR | TN_USES_TENSOR | TN_USES_REDUCTION));
}

/* declaration.c */

/* Where to report an error in a part of a declaration, such as an extent. In text that is the
 * part's own place. A symbol, or a handle in C, may have been made far away, and gets the
 * declaration's. */
tn_place tn_place_of(const tn_term *part, tn_place declaration);
tn_symbol *tn_symbol_new(tn_builder *b, tn_place where, const char *name, tn_symbol_kind kind,
                         tn_type type);
const tn_term *tn_declare_size(tn_builder *b, tn_place where, const char *name);
const tn_term *tn_declare_scalar(tn_builder *b, tn_place where, const char *name, tn_type type);
/* `name in start..end`; with no start, `name in end`; with neither, an axis over all integers. The
 * axis of `name in end` has an extent if `end` is over sizes alone, and else only an end. */
const tn_term *tn_declare_axis(tn_builder *b, tn_place where, const char *name,
                               const tn_term *start, const tn_term *end);
/* A tensor that the author cannot refer to by name. Its name gets a number if it is taken. */
tn_array *tn_new_tensor(tn_builder *b, tn_place where, const char *name, tn_role role, tn_type type,
                        tn_terms extents);
tn_array *tn_declare_tensor(tn_builder *b, tn_place where, const char *name, tn_role role,
                            tn_type type, tn_terms extents);
void tn_set_strides(tn_builder *b, tn_place where, tn_array *array, tn_terms strides);
void tn_set_layout(tn_builder *b, tn_place where, tn_array *array, const char *from,
                   const char *to);
void tn_set_alignment(tn_builder *b, tn_place where, tn_array *array, int64_t bytes);
void tn_set_const(tn_builder *b, tn_place where, tn_array *array);

/* stage.c */

/* An instance of a term that has passed tn_check_sizes_only. */
const tn_term *tn_instantiate_size(tn_builder *b, const tn_term *term);
/* An instance of a term of literals alone, which can take this type. */
const tn_term *tn_instantiate_constant(tn_builder *b, const tn_term *term, tn_type type);
/* A symbol for the axis, with instances of its bounds, for a `for` that starts here. */
const tn_symbol *tn_instantiate_loop(tn_builder *b, const tn_term *axis);
/* The extents of a tensor over these axes. */
tn_terms tn_extents_of(tn_builder *b, tn_terms axes);
/* From now on, a reduction that already has a stage gets a new one if it is used again. */
void tn_forget_reductions(tn_builder *b);
/* Adds a statement that has passed the checks of statement.c. */
void tn_add_stage(tn_builder *b, tn_place where, tn_array *tensor, tn_terms indices,
                  const tn_term *value);

/* statement.c */

/* A format that takes the name of the axis twice. */
#define TN_SCATTER_ERROR                                                                           \
    "an index on the left is a new axis alone, or an expression with none, but this uses '%s'\n"   \
    "  hint: to scatter, put the statement in 'for %s in n { ... }'; to shift, use 'in lo..hi'"

/* The `for` that has this axis as its variable, or null. */
const tn_open_for *tn_find_for(const tn_builder *b, const tn_term *axis);
/* Whether an index on the left of a statement declares an axis. */
static inline bool tn_is_new_axis(const tn_builder *b, const tn_term *index) {
    return tn_is_axis(index) && !tn_find_for(b, index);
}
/* How many `for`s are around both of two neighbouring statements, given the `loops` of each. */
int tn_common_for_count(tn_symbols first, tn_symbols second);
void tn_begin_for(tn_builder *b, tn_place where, const tn_term *axis);
void tn_finish_for(tn_builder *b, tn_place where);
/* Whether it is a temporary that has an axis over all integers. */
bool tn_is_unbounded(const tn_array *tensor);
/* Fails if the term uses an axis that is not the variable of a `for`, or has(). */
void tn_check_closed(tn_builder *b, tn_place where, const tn_term *term);
void tn_check_alive(tn_builder *b, tn_place where, const tn_array *tensor);
void tn_check_writable(tn_builder *b, tn_place where, const tn_array *tensor);
/* An axis over all of the dimension that follows the indices `before`. */
const tn_term *tn_declare_whole_axis(tn_builder *b, tn_place where, const char *name,
                                     const tn_array *tensor, tn_terms before);
/* Whether the index of this dimension is a new axis over all of it. */
bool tn_covers_dimension(tn_builder *b, const tn_array *tensor, tn_terms indices, int dimension);
/* Fails unless the last of `indices` may follow the others on the left of a statement.
 * `tensor` is null if the statement makes a new one. */
void tn_check_index(tn_builder *b, tn_place where, const char *name, const tn_array *tensor,
                    tn_terms indices);
void tn_store(tn_builder *b, tn_place where, tn_array *tensor, tn_terms indices,
              const tn_term *value);
/* Declares and defines a tensor that has the ranges of its axes and the type of its value. */
tn_array *tn_define_tensor(tn_builder *b, tn_place where, const char *name, tn_role role,
                           tn_terms axes, const tn_term *value);

/* substitution.c */

/* Turns instances back into terms as written, perhaps in another kernel. */
typedef struct tn_substitution {
    tn_builder *b;
    tn_pool map; /* from symbols to terms, from arrays to arrays, and from terms to their copies */
    /* Gives the place of each copy; null keeps the places. */
    tn_place (*move)(struct tn_substitution *s, tn_place where);
} tn_substitution;

void tn_substitution_add(tn_substitution *s, const void *from, const void *to);
/* Null if there is no replacement. */
const void *tn_substitution_find(tn_substitution *s, const void *from);
/* A symbol or an array that has no replacement stays. Null gives null. */
const tn_term *tn_substitute(tn_substitution *s, const tn_term *instance);
tn_terms tn_substitute_all(tn_substitution *s, tn_terms instances);

/* table.c */

/* The number of values that a table of these extents has. */
int tn_table_size(tn_builder *b, tn_place where, const char *name, tn_terms extents);
/* The value of one of a table's elements. */
tn_constant tn_table_value(tn_builder *b, tn_place where, tn_type type, const tn_term *value);
/* Likewise, from an element in memory. */
tn_constant tn_table_element(tn_type type, const void *element);
/* This kernel's copy of another's table. */
const tn_array *tn_import_table(tn_builder *b, tn_place where, const tn_array *table);

/* call.c and call_binding.c */

/* The argument `name = value`, which gives a size. */
const tn_term *tn_term_named_size(tn_builder *b, tn_place where, const char *name,
                                  const tn_term *value);
static inline bool tn_is_named_size(const tn_term *argument) {
    return argument->op == TN_OP_NONE && argument->operands.count;
}
/* Copies the statements of `callee` into this kernel. The results are tensors, and one made by
 * tn_term_name becomes a new temporary. An argument is a tensor, a value or a named size. */
void tn_call_kernel(tn_builder *b, tn_place where, tn_kernel *callee, tn_terms results,
                    tn_terms arguments);

/* intrinsic.c */

void tn_set_order(tn_builder *b, tn_place where, tn_terms axes);
void tn_set_extern(tn_builder *b, tn_place where, const char *symbol, tn_function_pointer address);
void tn_set_instruction(tn_builder *b, tn_place where, const char *name, tn_terms operands);
void tn_add_feature(tn_builder *b, tn_place where, const char *feature);
void tn_finish_intrinsic(tn_builder *b);

/* steps.c */

/* `when` may be null. */
void tn_start_schedule(tn_builder *b, tn_place where, const tn_term *when);
/* Starts `when(test) {` inside the latest schedule, or with `is_else` the next arm of that block,
 * whose test may be null. */
void tn_start_arm(tn_builder *b, tn_place where, const tn_term *when, bool is_else);
void tn_end_arms(tn_builder *b, tn_place where);
void tn_check_arms_ended(tn_builder *b);
void tn_remove_schedules(tn_builder *b);
/* Copies the step, with its names, to the end of the latest schedule. */
void tn_record_step(tn_builder *b, tn_step step);
/* Fails for an unknown name. */
tn_step_kind tn_find_step(tn_context *c, tn_place where, const char *name);
/* Makes an intrinsic known by its name. */
void tn_add_intrinsic(tn_builder *b, tn_place where, tn_kernel *intrinsic);
/* Gives each tensorize step its intrinsic, if that is known. */
void tn_resolve_intrinsics(tn_builder *b);

#endif
