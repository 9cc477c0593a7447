/* The type-checking builder behind the C DSL and the parser.
 *
 * An expression starts as a draft, which may hold reductions, and literals that have no type yet.
 * Defining a stage turns drafts into the terms of ir/kernel.h. Functions that take a builder run
 * inside tn_kernel_edit, and fail with tn_fail. */
#ifndef TN_IR_DEFINITION_BUILDER_H
#define TN_IR_DEFINITION_BUILDER_H

#include "ir/definition/definition.h"
#include "ir/definition/literal.h"
#include "ir/definition/names.h"
#include "ir/definition/source.h"

#include <pthread.h>

enum {
    TN_MAX_PARAMETERS = 4096,
    TN_MAX_TERMS = 400000, /* drafts and terms together */
    TN_MAX_STEPS = 100000, /* with the schedules themselves */
    TN_MAX_STEP_LOOPS = 256,
    TN_MAX_INTRINSICS = 128,
    TN_MAX_INSTRUCTION_OPERANDS = 16,
};

typedef struct tn_draft tn_draft;
typedef TN_LIST(tn_draft *) tn_drafts;

typedef enum tn_draft_kind {
    TN_DRAFT_LITERAL,
    TN_DRAFT_SYMBOL,    /* a size name or a scalar */
    TN_DRAFT_AXIS,      /* its operand is its extent */
    TN_DRAFT_READ,      /* its operands are its indices, and then any fill */
    TN_DRAFT_OPERATION, /* including casts and has() */
    TN_DRAFT_REDUCTION,
    TN_DRAFT_TENSOR, /* not an expression; its operands are its extents */
    TN_DRAFT_LOOP,   /* not an expression */
} tn_draft_kind;

/* What occurs anywhere in an expression. */
enum {
    TN_USES_AXIS = 1 << 0,
    TN_USES_SCALAR = 1 << 1,
    TN_USES_TENSOR = 1 << 2,
    TN_USES_OLD_VALUE = 1 << 3,
    TN_USES_FEATURE = 1 << 4,
    TN_USES_OTHER_TYPE = 1 << 5, /* than i64 and tests */
    TN_USES_REDUCTION = 1 << 6,
    TN_USES_INTEGER_TEST = 1 << 7,
    TN_USES_RISKY_READ = 1 << 8, /* one that is not plainly in bounds */
    TN_USES_RISKY_REDUCTION = 1 << 9,
    TN_USES_SIZE = 1 << 10,
};

/* What an expression that has no type yet asks of the type that it takes. */
enum { TN_NEEDS_FLOAT = 1 << 0, TN_NEEDS_INTEGER = 1 << 1, TN_NEEDS_ARITHMETIC = 1 << 2 };

struct tn_draft {
    tn_draft_kind kind;
    tn_op op;
    tn_type type;         /* TN_NO_TYPE if it is made of literals, and takes one from outside */
    tn_type operand_type; /* what such operands take, where that is not `type` */
    unsigned uses, needs;
    int height;
    tn_place where;
    const char *name;
    tn_drafts operands;
    tn_drafts free_axes; /* the axes that it uses and does not reduce over */
    const void *form;    /* of an extent; see tn_same_extent */
    union {
        tn_literal literal;
        struct {
            tn_symbol *symbol;
            bool is_used;
        };
        struct {
            tn_draft *tensor;
            bool is_padded, reads_old_value;
        };
        tn_drafts axes; /* of a reduction */
        struct {
            tn_array *array; /* null for a stage that only a schedule knows */
            bool is_defined;
        };
    };
};

/* All that one name stands for in a kernel. */
typedef struct tn_meaning {
    const char *name;
    tn_draft *tensor, *value; /* the value is a size name, a scalar, or the first such axis */
    tn_kernel *intrinsic;
    bool is_in_schedule;
    bool is_left_over; /* its intrinsic has not been used since the schedules were cleared */
    int last_number;   /* of the names generated from this one */
} tn_meaning;

typedef struct tn_builder {
    tn_kernel kernel;
    tn_context context;
    atomic_int owners;
    /* The first error of the definition, which is final; and the first one of a schedule or a
     * compilation, which comes before that and goes with the schedules. */
    _Atomic(struct tn_message *) error, refusal;
    struct tn_message *cleared; /* earlier refusals, whose text the user may still hold */
    bool reads_schedules;       /* every edit is then part of a schedule */
    pthread_mutex_t lock;
    bool is_finished;
    TN_LIST(tn_source *) sources;
    TN_LIST(tn_kernel *) intrinsics, used_intrinsics;
    tn_pool names, forms, visits;
    tn_drafts inputs, outputs, sizes;
    int scope_count;
    int terms_left, steps_left;
    int schedule_terms; /* those that the schedules have used up */
    tn_implementation *implementation;
    tn_drafts order;
    tn_place order_place;
    const struct tn_parameter_info *signature; /* made when first asked for */
} tn_builder;

static inline tn_builder *tn_builder_of(tn_kernel *kernel) {
    return (tn_builder *)kernel;
}

#define TN_BUILDER_FAIL(b, where, ...) tn_fail(&(b)->context, where, __VA_ARGS__)

/* kernel.c */

/* Null if there is no memory. */
tn_kernel *tn_kernel_create(void);
void tn_kernel_release(tn_kernel *kernel);
const char *tn_kernel_error(const tn_kernel *kernel);
typedef void tn_builder_job(tn_builder *b, void *data);
/* Runs a job under the kernel's lock, unless it has an error, and makes the job's error stick. */
bool tn_kernel_try(tn_kernel *kernel, tn_builder_job *job, void *data);
/* Likewise, for a job that changes the definition. Its error is final. It runs in spite of a
 * refusal, so that the definition lacks nothing once that is cleared. */
bool tn_kernel_edit(tn_kernel *kernel, tn_builder_job *job, void *data);
/* Likewise, for a job that changes only the schedules. Its error is a refusal. */
bool tn_kernel_edit_schedules(tn_kernel *kernel, tn_builder_job *job, void *data);
void tn_kernel_clear_refusal(tn_kernel *kernel);
/* Lets errors quote this source. */
bool tn_kernel_add_source(tn_kernel *kernel, tn_source *source);
void tn_name_kernel(tn_builder *b, tn_place where, const char *name, bool is_intrinsic);
tn_meaning *tn_meaning_of(tn_builder *b, const char *name);
/* `stem`, or else stem2, stem3, ...: the first that the kernel has no use for yet. */
const char *tn_fresh_name(tn_builder *b, const char *stem);
void tn_count_term(tn_builder *b, tn_place where);

/* draft.c */

tn_draft *tn_draft_new(tn_builder *b, tn_place where, tn_draft_kind kind, tn_type type,
                       tn_drafts operands);
tn_draft *tn_draft_literal(tn_builder *b, tn_place where, tn_literal literal);
tn_draft *tn_draft_operation(tn_builder *b, tn_place where, tn_op op, tn_drafts operands);
tn_draft *tn_draft_clamp(tn_builder *b, tn_place where, tn_draft *value, tn_draft *low,
                         tn_draft *high);
/* `op` is TN_OP_CAST or TN_OP_SATURATE. */
tn_draft *tn_draft_cast(tn_builder *b, tn_place where, tn_op op, tn_type type, tn_draft *value);
tn_draft *tn_draft_read(tn_builder *b, tn_place where, tn_draft *tensor, tn_drafts indices);
tn_draft *tn_draft_pad(tn_builder *b, tn_place where, tn_draft *read, tn_draft *fill);
tn_draft *tn_draft_reduction(tn_builder *b, tn_place where, tn_op op, tn_draft *value,
                             tn_drafts axes);
tn_draft *tn_draft_has(tn_builder *b, tn_place where, const char *feature);
#define TN_DRAFTS(...)                                                                             \
    ((tn_drafts){(tn_draft *[]){__VA_ARGS__}, TN_COUNT(((tn_draft *[]){__VA_ARGS__})), 0})
/* The position of `draft` in `list`, or -1. */
int tn_draft_position(tn_drafts list, const tn_draft *draft);

/* typing.c */

/* Its type; or if it has none, the one that it takes where nothing around it gives one. */
tn_type tn_default_type(const tn_draft *draft);
bool tn_can_take(const tn_draft *draft, tn_type type);
/* Says what type it has, as in "f32", "a test" or "a float literal". */
const char *tn_describe_type(const tn_draft *draft);
/* Sets the type of an operation or a reduction, called `name` in errors, from its operands. */
void tn_infer_type(tn_builder *b, tn_draft *draft, const char *name);
void tn_check_number_type(tn_builder *b, tn_place where, tn_type type);
/* Fails unless this is a list of distinct axes. */
void tn_check_axes(tn_builder *b, tn_place where, tn_drafts axes);
/* Fails unless `what`, such as "an extent", has this type and uses only size names and integers. */
void tn_check_sizes_only(tn_builder *b, tn_place where, const tn_draft *draft, tn_type type,
                         const char *what);
/* A cast that only gives its literals a type is no operation; this gives what is inside it. */
tn_draft *tn_without_typing_cast(tn_draft *draft);
/* Whether two extents are the same expression. */
bool tn_same_extent(tn_builder *b, tn_draft *first, tn_draft *second);
/* "sum", "prod", "max", ...; null for an operator that does not reduce. */
const char *tn_reduction_name(tn_op op);

/* declaration.c */

tn_symbol *tn_symbol_new(tn_builder *b, tn_place where, const char *name, tn_symbol_kind kind,
                         tn_type type);
tn_draft *tn_declare_size(tn_builder *b, tn_place where, const char *name);
tn_draft *tn_declare_scalar(tn_builder *b, tn_place where, const char *name, tn_type type);
tn_draft *tn_declare_axis(tn_builder *b, tn_place where, const char *name, tn_draft *extent);
tn_draft *tn_declare_tensor(tn_builder *b, tn_place where, const char *name, tn_role role,
                            tn_type type, tn_drafts extents);
void tn_set_strides(tn_builder *b, tn_place where, tn_draft *tensor, tn_drafts strides);
void tn_set_layout(tn_builder *b, tn_place where, tn_draft *tensor, const char *from,
                   const char *to);
void tn_set_alignment(tn_builder *b, tn_place where, tn_draft *tensor, int64_t bytes);
void tn_set_const(tn_builder *b, tn_place where, tn_draft *tensor);

/* stage.c */

/* The term of a draft that has passed tn_check_sizes_only. */
const tn_term *tn_size_term(tn_builder *b, tn_draft *draft);
void tn_define_output(tn_builder *b, tn_place where, tn_draft *output, tn_drafts axes,
                      tn_draft *value);
/* Declares and defines a tensor that has the extents of its axes and the type of its value. */
tn_draft *tn_define_tensor(tn_builder *b, tn_place where, const char *name, tn_role role,
                           tn_drafts axes, tn_draft *value);

/* intrinsic.c */

void tn_set_order(tn_builder *b, tn_place where, tn_drafts axes);
void tn_set_extern(tn_builder *b, tn_place where, const char *symbol, tn_function_pointer address);
void tn_set_instruction(tn_builder *b, tn_place where, const char *name, tn_drafts operands);
void tn_add_feature(tn_builder *b, tn_place where, const char *feature);
void tn_finish_intrinsic(tn_builder *b);

/* steps.c */

/* `when` may be null. */
void tn_start_schedule(tn_builder *b, tn_place where, tn_draft *when);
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
