/* Parsing kernels and intrinsics. */
#include "frontend/parser/parser.h"

static tn_type parse_type(tn_parser *p) {
    const char *names[TN_BOOL];
    int count = 0;
    for (tn_type type = TN_F16; type <= TN_U64; type++)
        if (tn_accept(p, names[count++] = tn_type_name(type)))
            return type;
    tn_expected(p, "a type", names, count);
}

/* A layout may start with a digit, as 16cNCHW does. */
static const char *take_layout(tn_parser *p) {
    return tn_take(p, p->token->kind == TN_TOKEN_NUMBER ? TN_TOKEN_NUMBER : TN_TOKEN_NAME,
                   "a layout");
}

static void close_clause(tn_parser *p) {
    tn_accept(p, ",");
    tn_expect(p, ")");
}

static bool open_clause(tn_parser *p, const char *word) {
    if (!tn_accept(p, word))
        return false;
    tn_expect(p, "(");
    return true;
}

/* property = "strides" "(" expressions ")" | "layout" "(" LAYOUT "->" LAYOUT ")"
 *          | "align" "(" INTEGER ")" */
static void parse_property(tn_parser *p, tn_tensor tensor) {
    static const char *const words[] = {"strides", "layout", "align"};
    tn_place where = tn_here(p);
    if (open_clause(p, "strides")) {
        tn_dsl_strides(where, tensor, tn_parse_list(p, ")"));
    } else if (open_clause(p, "layout")) {
        const char *from = take_layout(p);
        tn_expect(p, "->");
        tn_dsl_stored_as(where, tensor, from, take_layout(p));
        close_clause(p);
    } else if (open_clause(p, "align")) {
        tn_dsl_align(where, tensor, tn_take_integer(p));
        close_clause(p);
    } else {
        tn_expected(p, "',' or ')'", words, TN_COUNT(words));
    }
    tn_check_kernel(p);
}

/* parameter = NAME ":" TYPE | NAME ":" ["const"] TYPE "[" expressions "]" {property} */
static void parse_parameter(tn_parser *p, bool is_output) {
    tn_place where = tn_here(p);
    const char *name = tn_take(p, TN_TOKEN_NAME, "a parameter");
    tn_expect(p, ":");
    bool is_const = tn_accept(p, "const");
    tn_type type = parse_type(p);
    if (!tn_accept(p, "[")) {
        if (is_output || is_const)
            tn_fail(p->c, where, "%s cannot be passed by value\n  hint: %s[] is a tensor of rank 0",
                    is_output ? "an output" : "a const input", tn_type_name(type));
        tn_dsl_scalar(where, p->kernel, name, type);
        return;
    }
    tn_exprs extents = tn_parse_list(p, "]");
    tn_tensor tensor =
        (is_output ? tn_dsl_declare_output : tn_dsl_input)(where, p->kernel, name, type, extents);
    if (is_const)
        tn_dsl_const(where, tensor);
    while (p->token->kind == TN_TOKEN_NAME)
        parse_property(p, tensor);
}

static void parse_parameters(tn_parser *p, bool are_outputs) {
    tn_expect(p, "(");
    TN_EACH_ITEM (p, ")") {
        parse_parameter(p, are_outputs);
        tn_check_kernel(p);
    }
}

static void push(tn_parser *p, tn_expr item) {
    tn_check_kernel(p);
    TN_PUSH(p->c, p->stack, item);
}

static void parse_order(tn_parser *p, tn_place where) {
    int height = p->stack.count;
    TN_EACH_ITEM (p, ")") {
        tn_place axis_place = tn_here(p);
        push(p, tn_dsl_loop_named(axis_place, p->kernel, tn_take(p, TN_TOKEN_NAME, "an axis")));
    }
    tn_dsl_order(where, p->kernel, tn_pop_list(p, height));
}

static tn_expr parse_instruction_operand(tn_parser *p) {
    tn_place where = tn_here(p);
    if (p->token->kind != TN_TOKEN_NAME)
        return tn_parse_expression(p);
    const char *name = tn_take(p, TN_TOKEN_NAME, "a tensor");
    tn_tensor tensor = tn_find_tensor(p, name);
    if (!tensor.draft)
        tn_refuse_tensor(p, where, name);
    return tn_dsl_tensor(tensor);
}

static void parse_instruction(tn_parser *p, tn_place where) {
    int height = p->stack.count;
    const char *name = tn_take(p, TN_TOKEN_STRING, "the name of an LLVM intrinsic, in quotes");
    while (tn_list_continues(p, false, ")")) {
        if (p->stack.count - height == TN_MAX_INSTRUCTION_OPERANDS)
            tn_fail(p->c, tn_here(p), "llvm: too many operands; the limit is %d",
                    TN_MAX_INSTRUCTION_OPERANDS);
        push(p, parse_instruction_operand(p));
    }
    tn_dsl_llvm(where, p->kernel, name, tn_pop_list(p, height));
}

/* clause = "relaxed" | "order" "(" NAMEs ")" | "extern" "(" NAME ")" | "requires" "(" STRINGs ")"
 *        | "llvm" "(" STRING {"," (NAME | INTEGER)} ")" */
static void parse_clause(tn_parser *p) {
    static const char *const words[] = {"relaxed", "order", "extern", "llvm", "requires"};
    tn_place where = tn_here(p);
    if (tn_accept(p, "relaxed")) {
        tn_dsl_relaxed(where, p->kernel);
    } else if (open_clause(p, "order")) {
        parse_order(p, where);
    } else if (open_clause(p, "extern")) {
        tn_dsl_extern(where, p->kernel, tn_take(p, TN_TOKEN_NAME, "the name of a C function"),
                      NULL);
        close_clause(p);
    } else if (open_clause(p, "llvm")) {
        parse_instruction(p, where);
    } else if (open_clause(p, "requires")) {
        TN_EACH_ITEM (p, ")")
            tn_dsl_requires(where, p->kernel, tn_take(p, TN_TOKEN_STRING, "a feature in quotes"));
    } else {
        tn_expected(p, "'{'", words, TN_COUNT(words));
    }
    tn_check_kernel(p);
}

/* Most often this is a misspelt output. */
static _Noreturn void refuse_temporary(tn_parser *p, tn_place where, const char *name,
                                       const char *why) {
    tn_names outputs = {0};
    TN_EACH (output, tn_builder_of(p->kernel)->outputs)
        TN_PUSH(p->c, outputs, output->name);
    tn_fail(p->c, where, "'%s' is not an output, so %s%s", name, why,
            tn_suggest(p->c, name, outputs.items, outputs.count));
}

/* axis = NAME ["in" expression] */
static void parse_axis(tn_parser *p, const char *stage, tn_tensor output, int dimension) {
    tn_place where = tn_here(p);
    const char *name = tn_take(p, TN_TOKEN_NAME, "the name of an axis");
    if (tn_accept(p, "in"))
        tn_push_axis(p, where, name, tn_parse_expression(p), 0);
    else if (!tn_looking_at(p, ",") && !tn_looking_at(p, "]"))
        tn_expected(p, "'in', ',' or ']'", NULL, 0);
    else if (!output.draft)
        refuse_temporary(p, where, stage,
                         tn_format(p->c, "its axis needs an extent, as in '%s in N'", name));
    else if (dimension >= output.draft->operands.count)
        tn_fail(p->c, where, "'%s' has rank %d, but is defined with more axes", stage, dimension);
    else
        tn_push_axis(p, where, name, tn_dsl_extent(where, output, dimension), 0);
}

static void check_writable(tn_parser *p, tn_place where, const tn_draft *tensor) {
    if (tensor && tensor->array->role == TN_ROLE_INPUT)
        tn_fail(p->c, where, "'%s' is an input, and cannot be written", tensor->name);
    if (tensor && tensor->is_defined)
        tn_fail(p->c, where, "'%s' is already defined", tensor->name);
}

/* definition = NAME "[" axes "]" ("=" | "+=") expression */
static void parse_definition(tn_parser *p) {
    tn_place where = tn_here(p);
    const char *name = tn_take_dotted(p, "a definition or '}'");
    tn_tensor output = tn_find_tensor(p, name);
    check_writable(p, where, output.draft);
    tn_expect(p, "[");
    TN_EACH_ITEM (p, "]")
        parse_axis(p, name, output, p->stack.count);
    bool accumulates = tn_accept(p, "+=");
    if (accumulates && !output.draft)
        refuse_temporary(p, where, name, "it has no old value for '+=' to add to");
    if (!accumulates)
        tn_expect(p, "=");
    tn_expr value = tn_parse_expression(p);
    tn_exprs axes = tn_pop_list(p, 0);
    if (output.draft)
        (accumulates ? tn_dsl_accumulate : tn_dsl_assign)(where, output, axes, value);
    else
        tn_dsl_temporary(where, p->kernel, name, axes, value);
    tn_check_kernel(p);
    tn_leave_scope(p, 0);
}

/* kernel = ("kernel" | "intrinsic") NAME "(" parameters ")" "->" "(" parameters ")" {clause}
 *          "{" {definition | ";"} "}" */
void tn_parse_kernel(tn_parser *p) {
    p->declares_sizes = true;
    parse_parameters(p, false);
    tn_expect(p, "->");
    parse_parameters(p, true);
    p->declares_sizes = false;
    while (!tn_accept(p, "{"))
        parse_clause(p);
    while (!tn_accept(p, "}"))
        if (!tn_accept(p, ";"))
            parse_definition(p);
    tn_kernel_finish(p->kernel);
    tn_check_kernel(p);
}
