#include "driver/workload/limits.h"

#include "driver/module.h"
#include "ir/integer.h"

#include <string.h>

enum {
    PEAK_INSTRUCTIONS = 1200000,    /* in one task */
    SPARE_REGISTERS = 4,            /* that hold no sum, so that nothing spills */
    REGISTER_FILE_BYTES = 32 * 256, /* at least those of any target */
    LINE = 64,                      /* the bytes of a cache line */
};

static void free_image(void *image) {
    tn_image_free(image);
}

static tn_function_pointer load(tn_compilation *compilation, const tn_function *function) {
    tn_context *c = &compilation->context;
    tn_variant variant = {.target = tn_jit_target(compilation)};
    TN_PUSH(c, variant.functions, function);
    tn_unit unit = {function->name, .is_jit = true};
    TN_PUSH(c, unit.variants, variant);
    void **image = tn_hold(compilation, free_image);
    *image = tn_image_load(c, tn_emit(c, &unit, TN_EMIT_OBJECT), NULL, 0);
    return tn_image_find(c, *image, function->name);
}

static const tn_var *counter_below(tn_context *c, int64_t count) {
    return tn_var_new(c, "i", tn_index_constant(c, 0), tn_index_constant(c, count - 1), 1);
}

/* A dot instruction, or else the plain multiply-add of `type`. */
typedef struct multiplier {
    const tn_instruction *instruction;
    const tn_kernel *intrinsic;
    tn_type type;
    int lanes, products;
} multiplier;

/* An integer instruction also serves for narrower factors, of either sign. */
static multiplier widest_multiplier(tn_compilation *compilation, tn_type type) {
    const tn_target *target = tn_jit_target(compilation);
    multiplier best = {.type = type == TN_F64 ? TN_F64 : TN_F32};
    best.lanes = best.products = target->vector_bytes / tn_type_size(best.type);
    TN_EACH (i, target->instructions) {
        bool serves = i->a == type || (tn_type_is_integer(i->a) && tn_type_is_integer(type) &&
                                       tn_type_size(i->a) >= tn_type_size(type));
        int lanes = i->rows * i->columns;
        if (serves && !i->joiner && lanes * i->depth > best.products)
            best = (multiplier){i, tn_instruction_intrinsic(&compilation->context, i), i->c, lanes,
                                lanes * i->depth};
    }
    return best;
}

/* The sum is one operand, so that each step depends on the last, and cannot leave the loop. */
static const tn_node *multiply(tn_context *c, multiplier m, const tn_node *sum,
                               const tn_node *factor) {
    tn_node form = {TN_OP_MUL_ADD, m.type, m.lanes, .count = 3};
    if (!m.instruction)
        return tn_node_make(c, form, (const tn_node *[]){factor, factor, sum});
    form.op = TN_OP_INSTRUCTION;
    form.intrinsic = m.intrinsic;
    form.count = (int)strlen(m.instruction->operands); /* "cab", or "ab" if it does not add */
    return tn_node_make(c, form, (const tn_node *[]){sum, factor, factor});
}

/* for each round: for each r: sum[r] = multiply(sum[r], data[0]), with the sums loaded from `data`
 * and stored there, so that nothing can be folded away. */
static const tn_function *peak_function(tn_context *c, multiplier m, int sum_count, int rounds) {
    const tn_index *zero = tn_index_constant(c, 0), *width = tn_index_constant(c, m.lanes);
    const tn_node *always = tn_node_test(c, true);
    const tn_buffer *data = tn_buffer_new(c, "data", m.type, TN_STORAGE_ARGUMENT,
                                          tn_index_times(c, width, sum_count + 1));
    tn_buffer **registers = TN_NEW(c, tn_buffer *, sum_count + 1);
    tn_statements before = {0}, round = {0}, after = {0};
    for (int r = 0; r <= sum_count; r++) {
        registers[r] = tn_buffer_new(c, "sum", m.type, TN_STORAGE_REGISTER, width);
        registers[r]->lanes = m.lanes;
        const tn_index *offset = tn_index_times(c, width, r);
        const tn_node *sum = tn_node_load(c, registers[r], zero, m.lanes, always);
        const tn_node *next =
            multiply(c, m, sum, tn_node_load(c, registers[0], zero, m.lanes, always));
        TN_PUSH(c, before,
                tn_statement_store(c, registers[r], zero,
                                   tn_node_load(c, data, offset, m.lanes, always), always));
        if (r)
            TN_PUSH(c, round, tn_statement_store(c, registers[r], zero, next, always));
        TN_PUSH(c, after, tn_statement_store(c, data, offset, sum, always));
    }
    TN_PUSH(c, before,
            tn_statement_for(c, counter_below(c, rounds), zero, tn_index_constant(c, rounds),
                             tn_statement_block(c, round)));
    TN_PUSH(c, before, tn_statement_block(c, after));
    tn_function *function =
        TN_MAKE(c, tn_function, "tn_peak", .body = tn_statement_block(c, before));
    for (int r = 0; r <= sum_count; r++)
        function->body = tn_statement_allocate(c, registers[r], function->body);
    TN_PUSH(c, function->parameters, (tn_function_parameter){.buffer = data});
    return function;
}

static void run_peak(void *function, int64_t begin, int64_t end, int64_t worker) {
    (void)worker;
    double data[REGISTER_FILE_BYTES / sizeof(double)] = {0};
    for (int64_t i = begin; i < end; i++)
        ((int (*)(void *))function)(data);
}

tn_limit tn_peak_limit(tn_compilation *compilation, tn_type type, int tasks) {
    tn_context *c = &compilation->context;
    const tn_target *target = tn_jit_target(compilation);
    TN_ASSERT(c, target->vector_registers * target->vector_bytes <= REGISTER_FILE_BYTES);
    multiplier m = widest_multiplier(compilation, type);
    int sum_count = target->vector_registers - SPARE_REGISTERS;
    int rounds = PEAK_INSTRUCTIONS / sum_count;
    tn_function_pointer function = load(compilation, peak_function(c, m, sum_count, rounds));
    return (tn_limit){m.instruction ? m.instruction->name
                                    : tn_format(c, "FMA on %d x %s", m.lanes, tn_type_name(m.type)),
                      run_peak, (void *)function, 2.0 * rounds * sum_count * m.products * tasks};
}

static const tn_function *copy_function(tn_context *c, int64_t bytes, tn_streaming streaming) {
    const tn_index *size = tn_index_constant(c, bytes);
    const tn_buffer *to = tn_buffer_new(c, "to", TN_U8, TN_STORAGE_ARGUMENT, size);
    const tn_buffer *from = tn_buffer_new(c, "from", TN_U8, TN_STORAGE_ARGUMENT, size);
    const tn_var *line = counter_below(c, bytes / LINE);
    const tn_index *offset = tn_index_times(c, line->index, LINE);
    const tn_node *always = tn_node_test(c, true);
    const tn_statement *store = tn_statement_new(
        c,
        (tn_statement){TN_STORE, .store = {to, offset, tn_node_load(c, from, offset, LINE, always),
                                           always, streaming}});
    tn_function *function =
        TN_MAKE(c, tn_function, "tn_copy",
                .body = tn_statement_for(c, line, tn_index_constant(c, 0),
                                         tn_index_constant(c, bytes / LINE), store));
    TN_PUSH(c, function->parameters, (tn_function_parameter){.buffer = to});
    TN_PUSH(c, function->parameters, (tn_function_parameter){.buffer = from});
    return function;
}

/* Each task takes whole cache lines of the destination, and the first also what is left. */
typedef struct copy {
    char *to;
    const char *from;
    size_t head, share, end, bytes;
    int (*function)(char *to, const char *from); /* copies a share; null for libc */
} copy;

static void run_copy(void *closure, int64_t begin, int64_t end, int64_t worker) {
    (void)worker;
    const copy *job = closure;
    for (int64_t i = begin; i < end; i++) {
        size_t at = job->head + (size_t)i * job->share;
        if (job->function)
            job->function(job->to + at, job->from + at);
        else
            memcpy(job->to + at, job->from + at, job->share);
    }
    if (!begin) {
        memcpy(job->to, job->from, job->head);
        memcpy(job->to + job->end, job->from + job->end, job->bytes - job->end);
    }
}

tn_limit tn_copy_limit(tn_compilation *compilation, tn_copy_way way, char *to, const char *from,
                       int64_t bytes, int tasks) {
    static const char *const names[] = {"memcpy", "vector stores", "streaming stores"};
    tn_context *c = &compilation->context;
    int64_t head = tn_smaller((int64_t)(-(uintptr_t)to % LINE), bytes);
    int64_t share = (bytes - head) / tasks / LINE * LINE;
    copy *job = TN_MAKE(c, copy, to, from, (size_t)head, (size_t)share,
                        (size_t)(head + share * tasks), .bytes = (size_t)bytes);
    tn_streaming streaming = way == TN_COPY_STREAMED ? TN_STREAMED_ALIGNED : TN_CACHED;
    if (way != TN_COPY_LIBC && share)
        job->function =
            (int (*)(char *, const char *))load(compilation, copy_function(c, share, streaming));
    return (tn_limit){names[way], run_copy, job, (double)bytes};
}
