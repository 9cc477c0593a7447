/* Tests of code generation alone. A probe is a function `int probeN(a, b, out, n)`, written
 * directly in the loop IR. A batch of them becomes one object, which runs in a process of its own,
 * under qemu if need be. */
#ifndef TESTS_SUPPORT_PROBE_H
#define TESTS_SUPPORT_PROBE_H

#include "codegen/codegen.h"
#include "tests/support/expect.h"

typedef struct probe {
    tn_function function;
    int number;
    const tn_buffer *a, *b, *out;
    const tn_index *n;
} probe;

typedef struct probe_call {
    const probe *probe;
    const void *a, *b;
    void *out;
    size_t a_bytes, b_bytes, out_bytes;
    int64_t n;
    bool guards_start; /* the guard pages come before the buffers, not after */
    int result;
    const void *first_out; /* what `out` held at first, which each run starts from */
} probe_call;

typedef struct batch {
    tn_functions functions;
    TN_LIST(probe_call *) calls;
} batch;

/* One target for each way of generating code. */
extern const char *const probe_targets[5];

/* The caller gives it a body. All memory is the test context's. */
probe *probe_new(batch *b, tn_type input, tn_type output);
const probe_call *probe_call_later(batch *b, probe_call call);

/* Makes the calls. False for AVX-512 on a CPU without it, as qemu has none either. */
bool batch_run(const batch *b, const char *target);
/* Likewise with any object, on this machine's CPU if `qemu_cpu` is null. */
void batch_run_object(const batch *b, const tn_unit *unit, const char *qemu_cpu);
tn_unit batch_unit(const batch *b, const char *target);

/* These fail the test on an error. */
const tn_target *probe_target(const char *name);
tn_bytes probe_emit(const tn_unit *unit, tn_format_kind format);
/* These give a path in a folder that is removed at exit. */
const char *probe_path(const char *name);
const char *probe_write(const tn_unit *unit, tn_format_kind format);
/* Gives what the command prints. */
const char *probe_shell(const char *command);

const tn_node *probe_load(const tn_buffer *buffer, const tn_index *offset, int lanes);
const tn_statement *probe_store(const tn_buffer *buffer, const tn_index *offset,
                                const tn_node *value);
const tn_node *probe_apply(tn_op op, tn_type type, const tn_node *a, const tn_node *b);
/* A variable for a loop from 0 up to `end`, and that loop. */
const tn_var *probe_counter(const tn_index *end, int depth);
const tn_statement *probe_loop(const tn_var *counter, const tn_statement *body);

#endif
