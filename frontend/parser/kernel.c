/* Parsing kernels, intrinsics and functions of tensors, up to their bodies. */
#include "frontend/parser/parser.h"

/* TYPE = "f16" | "bf16" | ... | "u64" */
tn_type tn_parse_type(tn_parser *p) {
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

static bool open_clause(tn_parser *p, const char *word) {
    if (!tn_accept(p, word))
        return false;
    tn_expect(p, "(");
    return true;
}

/* property = "strides" "(" expressions ")" | "layout" "(" LAYOUT "->" LAYOUT ")"
 *          | "align" "(" INTEGER ")" */
static void parse_property(tn_parser *p, tn_array *tensor) {
    static const char *const words[] = {"strides", "layout", "align"};
    tn_place where = tn_here(p);
    if (open_clause(p, "strides")) {
        tn_set_strides(p->b, where, tensor, tn_parse_list(p, ")"));
    } else if (open_clause(p, "layout")) {
        const char *from = take_layout(p);
        tn_expect(p, "->");
        tn_set_layout(p->b, where, tensor, from, take_layout(p));
        tn_close_clause(p);
    } else if (open_clause(p, "align")) {
        tn_set_alignment(p->b, where, tensor, tn_take_integer(p));
        tn_close_clause(p);
    } else {
        tn_expected(p, "',' or ')'", words, TN_COUNT(words));
    }
}

/* parameter = NAME ":" TYPE | NAME ":" ["const"] TYPE "[" expressions "]" {property} */
static void parse_parameter(tn_parser *p, bool is_output) {
    tn_place where = tn_here(p);
    const char *name = tn_take(p, TN_TOKEN_NAME, "a parameter");
    tn_expect(p, ":");
    bool is_const = tn_accept(p, "const");
    tn_type type = tn_parse_type(p);
    if (!tn_accept(p, "[")) {
        if (is_output || is_const)
            tn_fail(p->c, where, "%s cannot be passed by value\n  hint: %s[] is a tensor of rank 0",
                    is_output ? "an output" : "a const input", tn_type_name(type));
        tn_declare_scalar(p->b, where, name, type);
        return;
    }
    tn_terms extents = tn_parse_list(p, "]");
    tn_array *tensor = tn_declare_tensor(p->b, where, name,
                                         is_output ? TN_ROLE_OUTPUT : TN_ROLE_INPUT, type, extents);
    if (is_const)
        tn_set_const(p->b, where, tensor);
    while (p->token->kind == TN_TOKEN_NAME)
        parse_property(p, tensor);
}

/* parameters = "(" [parameter {"," parameter} [","]] ")" */
static void parse_parameters(tn_parser *p, bool are_outputs) {
    tn_expect(p, "(");
    TN_EACH_ITEM (p, ")")
        parse_parameter(p, are_outputs);
}

/* order = "order" "(" [NAME {"," NAME}] ")" */
static void parse_order(tn_parser *p, tn_place where) {
    tn_terms axes = {0};
    TN_EACH_ITEM (p, ")") {
        tn_place axis_place = tn_here(p);
        TN_PUSH(p->c, axes, tn_term_loop(p->b, axis_place, tn_take(p, TN_TOKEN_NAME, "an axis")));
    }
    tn_check_list_length(p->b, where, axes.count);
    tn_set_order(p->b, where, axes);
}

/* operand = NAME | expression */
static const tn_term *parse_instruction_operand(tn_parser *p) {
    tn_place where = tn_here(p);
    if (p->token->kind != TN_TOKEN_NAME)
        return tn_parse_expression(p);
    const char *name = tn_take(p, TN_TOKEN_NAME, "a tensor");
    return tn_term_tensor(p->b, where, tn_find_tensor(p, where, name));
}

/* instruction = "llvm" "(" STRING {"," operand} ")" */
static void parse_instruction(tn_parser *p, tn_place where) {
    const char *name = tn_take(p, TN_TOKEN_STRING, "the name of an LLVM intrinsic, in quotes");
    tn_terms operands = {0};
    while (tn_list_continues(p, false, ")")) {
        if (operands.count == TN_MAX_INSTRUCTION_OPERANDS)
            tn_fail(p->c, tn_here(p), "llvm: too many operands; the limit is %d",
                    TN_MAX_INSTRUCTION_OPERANDS);
        TN_PUSH(p->c, operands, parse_instruction_operand(p));
    }
    tn_set_instruction(p->b, where, name, operands);
}

/* clause = "relaxed" | order | instruction | "extern" "(" NAME ")"
 *        | "requires" "(" [STRING {"," STRING}] ")" */
static void parse_clause(tn_parser *p) {
    static const char *const words[] = {"relaxed", "order", "extern", "llvm", "requires"};
    tn_place where = tn_here(p);
    if (tn_accept(p, "relaxed")) {
        p->b->kernel.is_relaxed = true;
    } else if (open_clause(p, "order")) {
        parse_order(p, where);
    } else if (open_clause(p, "extern")) {
        tn_set_extern(p->b, where, tn_take(p, TN_TOKEN_NAME, "the name of a C function"), NULL);
        tn_close_clause(p);
    } else if (open_clause(p, "llvm")) {
        parse_instruction(p, where);
    } else if (open_clause(p, "requires")) {
        TN_EACH_ITEM (p, ")")
            tn_add_feature(p->b, where, tn_take(p, TN_TOKEN_STRING, "a feature in quotes"));
    } else {
        tn_expected(p, "'{'", words, TN_COUNT(words));
    }
}

/* kernel = ("kernel" | "intrinsic" | "function") NAME parameters "->" parameters {clause} "{" body
 * The name has been taken. */
void tn_parse_kernel(tn_parser *p) {
    p->declares_sizes = true;
    parse_parameters(p, false);
    tn_expect(p, "->");
    parse_parameters(p, true);
    p->declares_sizes = false;
    if (p->b->is_function && !tn_looking_at(p, "{"))
        tn_expected(p, "'{'", NULL, 0);
    while (!tn_accept(p, "{"))
        parse_clause(p);
    tn_parse_body(p);
}
