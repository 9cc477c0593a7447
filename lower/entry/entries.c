/* NAME, its variants that take the caller's scratch memory, and prepare, run and release. */
#include "lower/entry/entry.h"

typedef struct builder {
    const tn_pipeline *pipeline;
    tn_context *c;
    tn_root_tasks tasks;
    tn_conditions conditions;
    tn_state state;
    const tn_buffer *scratch, *scratch_bytes, *state_out;
    const tn_var *given_bytes;
    tn_functions functions;
} builder;

static tn_function *new_function(builder *b, tn_entry entry) {
    const char *name = tn_entry_name(b->c, b->pipeline->kernel->name, entry);
    tn_function *f = TN_MAKE(b->c, tn_function, .name = name, .entry = entry);
    TN_PUSH(b->c, b->functions, f);
    return f;
}

static const tn_buffer *add_pointer(builder *b, tn_function *f, const char *name, tn_type type) {
    tn_buffer *buffer = tn_buffer_new(b->c, name, type, TN_STORAGE_ARGUMENT, NULL);
    buffer->address = tn_var_typed(b->c, tn_format(b->c, "%s.address", name), TN_I64);
    TN_PUSH(b->c, f->parameters, (tn_function_parameter){.buffer = buffer});
    return buffer;
}

/* Of a parameter or a task: prepare has the constant ones, run the others, and any other function
 * all. */
static bool belongs(builder *b, tn_entry entry, const void *thing) {
    if (entry != TN_ENTRY_PREPARE && entry != TN_ENTRY_RUN)
        return true;
    return tn_set_has(b->c, &b->state.constants, thing) == (entry == TN_ENTRY_PREPARE);
}

static void add_parameters(builder *b, tn_function *f) {
    const tn_pipeline *pipeline = b->pipeline;
    TN_EACH (parameter, pipeline->kernel->parameters) {
        const tn_node *scalar = parameter.scalar ? pipeline->symbols[parameter.scalar->id] : NULL;
        tn_function_parameter p = {
            parameter.array ? pipeline->tensors[parameter.array->id]->argument : NULL, NULL};
        if (scalar)
            p.var = scalar->op == TN_OP_SYMBOL ? scalar->var : tn_index_as_atom(scalar->index)->var;
        if (f->entry != TN_ENTRY_SCRATCH_SIZE && belongs(b, f->entry, p.buffer))
            TN_PUSH(b->c, f->parameters, p);
    }
    TN_EACH (size, pipeline->open_sizes)
        if (belongs(b, f->entry, size))
            TN_PUSH(b->c, f->parameters, (tn_function_parameter){.var = size});
}

/* A call with too little work for a second thread does not even ask how many there are. */
static const tn_statement *count_threads(builder *b, tn_root_tasks tasks,
                                         const tn_statement *body) {
    enum { MOST_TESTS = 12 };
    tn_context *c = b->c;
    const tn_var *threads = b->state.pool_threads;
    const tn_node *is_wanted = tn_node_test(c, false);
    bool is_used = false;
    TN_EACH (task, tasks) {
        is_wanted = task_at >= MOST_TESTS || b->state.constants.count
                        ? tn_node_test(c, true)
                        : tn_node_or(c, is_wanted,
                                     tn_node_and(c, tn_flag_is_set(c, task.guard->is_chosen),
                                                 task.wants_threads));
        TN_EACH (var, task.captures.vars)
            is_used |= var == threads;
    }
    return is_used
               ? tn_statement_new(c, (tn_statement){TN_LET, body,
                                                    .let = {threads, is_wanted, .asks_pool = true}})
               : body;
}

static const tn_statement *choose_cases(builder *b, tn_entry entry, tn_root_tasks tasks,
                                        const tn_statement *body) {
    tn_pool bound = {0};
    body = count_threads(b, tasks, body);
    TN_EACH (task, tasks)
        if (tn_set_add(b->c, &bound, task.guard))
            body = tn_guard_bind(task.guard, entry, body);
    return body;
}

/* Puts in front of the body the checks that the function has the arguments for. */
static const tn_statement *add_checks(builder *b, const tn_function *f, const tn_statement *body) {
    tn_context *c = b->c;
    tn_pool known = {0};
    TN_EACH (parameter, f->parameters)
        tn_set_add(c, &known, parameter.buffer ? parameter.buffer->address : parameter.var);
    TN_EACH (size, b->state.sizes)
        tn_set_add(c, &known, size);
    tn_statements all = {0};
    TN_EACH (condition, b->conditions) {
        bool is_known = true;
        TN_EACH_OF (var, tn_node_vars(c, condition.test))
            is_known &= tn_set_has(c, &known, var);
        if (is_known)
            TN_PUSH(c, all, tn_statement_check(c, condition.test, condition.result));
    }
    tn_tensor_descs tensors = {0};
    TN_EACH (parameter, b->pipeline->kernel->parameters) {
        const tn_tensor_desc *tensor =
            parameter.array ? b->pipeline->tensors[parameter.array->id] : NULL;
        if (tensor && tn_set_has(c, &known, tensor->argument->address))
            TN_PUSH(c, tensors, tensor);
    }
    TN_PUSH(c, all, tn_check_overlap(c, tensors));
    TN_PUSH(c, all, body);
    return tn_statement_block(c, all);
}

static const tn_statement *provide_scratch(builder *b, tn_entry entry, tn_block_layout *scratch,
                                           const tn_statement *body) {
    tn_context *c = b->c;
    const tn_index *bytes = scratch->bytes, *zero = tn_index_constant(c, 0);
    bool is_small = !bytes->count && bytes->constant <= TN_MOST_STACK_BYTES;
    const tn_index *asked = is_small ? zero : tn_index_plus(c, bytes, TN_BUFFER_ALIGNMENT);
    if (entry == TN_ENTRY_SCRATCH_SIZE)
        return tn_statement_store(c, b->scratch_bytes, zero,
                                  tn_node_binary(c, TN_OP_MAX, tn_node_index(c, asked),
                                                 tn_node_load(c, b->scratch_bytes, zero, 1, NULL)),
                                  NULL);
    if (is_small)
        scratch->block->storage = TN_STORAGE_STACK;
    if (is_small || entry != TN_ENTRY_WITH_SCRATCH)
        return scratch->has_buffers ? tn_statement_allocate(c, scratch->block, body) : body;
    const tn_node *is_enough =
        tn_node_binary(c, TN_OP_LE, tn_node_index(c, asked), tn_node_symbol(c, b->given_bytes));
    const tn_index *skipped = tn_index_mod(c, tn_index_times(c, b->scratch->address->index, -1),
                                           tn_index_constant(c, TN_BUFFER_ALIGNMENT));
    return tn_statement_pair(c, tn_statement_check(c, is_enough, TN_ERROR_MEMORY),
                             tn_statement_view(c, scratch->block, b->scratch, skipped, body));
}

/* Those of the tasks that belong in the function, with the memory that they need. */
static const tn_statement *run_tasks(builder *b, const tn_function *f, tn_root_tasks given) {
    tn_context *c = b->c;
    tn_root_tasks tasks = {0};
    TN_EACH (task, given)
        if (belongs(b, f->entry, task.statement))
            TN_PUSH(c, tasks, task);
    bool has_state = f->entry == TN_ENTRY_PREPARE || f->entry == TN_ENTRY_RUN;
    tn_block_layout scratch = tn_block_layout_new(c, "scratch", TN_STORAGE_HEAP);
    tn_block_share(&scratch, tasks, has_state ? &b->state.layout : NULL);
    tn_statements all = {0};
    TN_EACH (task, tasks) {
        const tn_statement *s = task.statement;
        if (tn_function_is_wide(f) && s->kind != TN_OUTLINE)
            s = tn_statement_outline(c, task.result->name, s);
        TN_EACH (buffer, task.captures.buffers)
            s = tn_block_view(&scratch, buffer, s);
        TN_EACH (buffer, task.captures.buffers)
            s = buffer->storage == TN_STORAGE_TABLE ? tn_statement_allocate(c, buffer, s) : s;
        TN_EACH (buffer, task.captures.buffers)
            if (has_state && (f->entry == TN_ENTRY_RUN || buffer->storage == TN_STORAGE_SCRATCH))
                s = tn_block_view(&b->state.layout, buffer, s);
        TN_PUSH(c, all, tn_statement_if(c, tn_flag_is_set(c, task.guard->is_chosen), s, NULL));
    }
    const tn_statement *body = tn_statement_block(c, all);
    if (f->entry == TN_ENTRY_PREPARE)
        body = tn_state_fill(&b->state, body, b->state_out);
    return tn_block_measure(&scratch, provide_scratch(b, f->entry, &scratch, body));
}

/* Whether each call runs the tasks of just one case, as it does unless some schedule has several
 * parts. The tasks are in the order of their schedules. */
static bool cases_exclude_each_other(tn_root_tasks tasks) {
    for (int i = 1; i < tasks.count; i++) {
        const tn_guard *a = tasks.items[i - 1].guard, *b = tasks.items[i].guard;
        if (a->schedule == b->schedule && a->pipeline->premises.part != b->pipeline->premises.part)
            return false;
    }
    return true;
}

static const tn_statement *run_together(builder *b, const tn_function *f, tn_root_tasks tasks) {
    return choose_cases(b, f->entry, tasks, run_tasks(b, f, tasks));
}

/* Where a call takes only one case, it branches there first, and works out the sizes, threads and
 * memory of no other. */
static const tn_statement *run_one_case(builder *b, const tn_function *f, tn_root_tasks tasks) {
    tn_root_tasks first = {0}, others = {0};
    TN_EACH (task, tasks) {
        tn_root_tasks *list = task.guard == tasks.items[0].guard ? &first : &others;
        TN_PUSH(b->c, *list, task);
    }
    const tn_statement *body = run_together(b, f, first);
    if (!others.count)
        return body;
    const tn_guard *guard = first.items[0].guard;
    const tn_statement *rest = run_one_case(b, f, others);
    /* NAME_scratch_size is given no scalars, so it takes the most that any case for the sizes
     * needs. */
    return f->entry == TN_ENTRY_SCRATCH_SIZE && guard->sizes_allow != guard->when
               ? tn_statement_pair(b->c, tn_statement_if(b->c, guard->sizes_allow, body, NULL),
                                   rest)
               : tn_statement_if(b->c, guard->when, body, rest);
}

/* The state's layout depends on all the cases that are possible. */
static const tn_statement *run_with_state(builder *b, const tn_function *f) {
    const tn_statement *body = tn_block_measure(&b->state.layout, run_tasks(b, f, b->tasks));
    return add_checks(b, f, choose_cases(b, f->entry, b->tasks, body));
}

static void add_plain_entry(builder *b, tn_entry entry) {
    tn_function *f = new_function(b, entry);
    if (entry == TN_ENTRY_SCRATCH_SIZE)
        b->scratch_bytes = add_pointer(b, f, "bytes", TN_I64);
    if (entry == TN_ENTRY_WITH_SCRATCH) {
        b->scratch = add_pointer(b, f, "scratch", TN_U8);
        b->given_bytes = tn_var_typed(b->c, "bytes", TN_I64);
        TN_PUSH(b->c, f->parameters, (tn_function_parameter){.var = b->given_bytes});
    }
    add_parameters(b, f);
    const tn_statement *body = cases_exclude_each_other(b->tasks) ? run_one_case(b, f, b->tasks)
                                                                  : run_together(b, f, b->tasks);
    if (entry == TN_ENTRY_SCRATCH_SIZE)
        body =
            tn_statement_pair(b->c,
                              tn_statement_store(b->c, b->scratch_bytes, tn_index_constant(b->c, 0),
                                                 tn_node_zero(b->c, TN_I64), NULL),
                              body);
    f->body = add_checks(b, f, body);
}

static void add_const_entries(builder *b) {
    tn_context *c = b->c;
    tn_function *f = new_function(b, TN_ENTRY_PREPARE);
    b->state_out = add_pointer(b, f, "state", TN_I64);
    add_parameters(b, f);
    f->body = run_with_state(b, f);

    f = new_function(b, TN_ENTRY_RUN);
    const tn_buffer *state = add_pointer(b, f, "state", TN_U8);
    add_parameters(b, f);
    b->state.layout.tests.count = 0;
    f->body = run_with_state(b, f);
    f->body = tn_state_open(&b->state, state, f->body);

    f = new_function(b, TN_ENTRY_RELEASE);
    f->body = tn_statement_new(
        c, (tn_statement){TN_RELEASE, .memory = {.buffer = add_pointer(b, f, "state", TN_U8)}});
}

tn_functions tn_make_entries(const tn_pipeline *general, tn_entry_options options,
                             tn_root_tasks tasks) {
    tn_context *c = general->c;
    builder b = {.pipeline = general,
                 .c = c,
                 .tasks = tasks,
                 .conditions = tn_entry_conditions(general),
                 .state = {general, options.pool_threads,
                           .layout = tn_block_layout_new(c, "state", TN_STORAGE_STATE)}};
    add_plain_entry(&b, TN_ENTRY_MAIN);
    if (options.wants_scratch_entries) {
        add_plain_entry(&b, TN_ENTRY_SCRATCH_SIZE);
        add_plain_entry(&b, TN_ENTRY_WITH_SCRATCH);
    }
    if (tn_state_lay_out(&b.state, tasks))
        add_const_entries(&b);
    return b.functions;
}
