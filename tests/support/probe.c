#include "tests/support/probe.h"

#include "driver/toolchain.h"
#include "tests/codegen/record.h"
#include "tests/support/text_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *const probe_targets[5] = {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"};

probe *probe_new(batch *b, tn_type input, tn_type output) {
    tn_context *c = test_context();
    const tn_var *n = tn_var_new(c, "n", NULL, NULL, 0);
    probe *p = TN_MAKE(c, probe, .number = b->functions.count, .n = n->index,
                       .a = tn_buffer_new(c, "a", input, TN_STORAGE_ARGUMENT, NULL),
                       .b = tn_buffer_new(c, "b", input, TN_STORAGE_ARGUMENT, NULL),
                       .out = tn_buffer_new(c, "out", output, TN_STORAGE_ARGUMENT, NULL));
    p->function.name = test_format("probe%d", p->number);
    const tn_function_parameter parameters[] = {
        {.buffer = p->a}, {.buffer = p->b}, {.buffer = p->out}, {.var = n}};
    for (int i = 0; i < TN_COUNT(parameters); i++)
        TN_PUSH(c, p->function.parameters, parameters[i]);
    TN_PUSH(c, b->functions, &p->function);
    return p;
}

const probe_call *probe_call_later(batch *b, probe_call call) {
    if (call.out_bytes)
        call.first_out = tn_duplicate(test_context(), call.out, call.out_bytes);
    probe_call *copy = tn_duplicate(test_context(), &call, sizeof call);
    TN_PUSH(test_context(), b->calls, copy);
    return copy;
}

typedef struct request {
    const char *name;
    const tn_target *target;
    const tn_unit *unit;
    tn_format_kind format;
    tn_bytes bytes;
} request;

static void serve(void *data) {
    request *r = data;
    if (r->name)
        r->target = tn_target_find(test_context(), r->name);
    else
        r->bytes = tn_emit(test_context(), r->unit, r->format);
}

static request served(request r) {
    if (!tn_try(test_context(), serve, &r))
        fail_msg("%s", test_context()->error);
    return r;
}

const tn_target *probe_target(const char *name) {
    return served((request){.name = name}).target;
}

tn_bytes probe_emit(const tn_unit *unit, tn_format_kind format) {
    return served((request){.unit = unit, .format = format}).bytes;
}

static char folder[] = P_tmpdir "/tenon-probes-XXXXXX";

static bool succeeds(const char *command) {
    return !system(command); // NOLINT(cert-env33-c): the commands are the tests' own
}

static void remove_folder(void) {
    succeeds(test_format("rm -r %s", folder));
}

const char *probe_path(const char *name) {
    static bool exists;
    if (!exists) {
        assert_non_null(mkdtemp(folder));
        atexit(remove_folder);
        exists = true;
    }
    return test_format("%s/%s", folder, name);
}

const char *probe_shell(const char *command) {
    const char *log = probe_path("log");
    bool succeeded = succeeds(test_format("(%s) >%s 2>&1", command, log));
    const char *output = text_file_read(test_context(), log);
    if (!succeeded)
        fail_msg("%s\n%s", command, output);
    return output;
}

static FILE *opened(const char *path, const char *mode) {
    FILE *file = fopen(path, mode);
    if (!file) {
        fail_msg("cannot open %s", path);
        abort();
    }
    return file;
}

const char *probe_write(const tn_unit *unit, tn_format_kind format) {
    const char *path = probe_path(format == TN_EMIT_OBJECT ? "probes.o" : "probes.s");
    tn_bytes bytes = probe_emit(unit, format);
    FILE *file = opened(path, "w");
    assert_int_equal(fwrite(bytes.data, 1, bytes.size, file), bytes.size);
    assert_int_equal(fclose(file), 0);
    return path;
}

static void transfer(FILE *file, void *data, size_t bytes, bool reads) {
    char padding[8] = {0};
    size_t spare = record_padded(bytes) - bytes;
    if (bytes)
        assert_int_equal(reads ? fread(data, 1, bytes, file) : fwrite(data, 1, bytes, file), bytes);
    assert_int_equal(reads ? fread(padding, 1, spare, file) : fwrite(padding, 1, spare, file),
                     spare);
}

static void write_calls(const batch *b, const char *path) {
    FILE *file = opened(path, "w");
    TN_EACH (call, b->calls) {
        record r = {call->probe->number,
                    call->n,
                    call->guards_start,
                    {call->a_bytes, call->b_bytes, call->out_bytes},
                    RECORD_NOT_RUN};
        transfer(file, &r, sizeof r, false);
        transfer(file, (void *)call->a, call->a_bytes, false);
        transfer(file, (void *)call->b, call->b_bytes, false);
        transfer(file, (void *)call->first_out, call->out_bytes, false);
    }
    assert_int_equal(fclose(file), 0);
}

static void read_results(const batch *b, const char *path, const char *target) {
    FILE *file = opened(path, "r");
    TN_EACH (call, b->calls) {
        record r = {0};
        transfer(file, &r, sizeof r, true);
        if (r.result == RECORD_NOT_RUN)
            fail_msg("probe%d crashed on %s with n = %lld", call->probe->number, target,
                     (long long)call->n);
        call->result = (int)r.result;
        fseek(file, (long)(record_padded(call->a_bytes) + record_padded(call->b_bytes)), SEEK_CUR);
        transfer(file, call->out, call->out_bytes, true);
    }
    fclose(file);
}

void batch_run_object(const batch *b, const tn_unit *unit, const char *qemu_cpu) {
    const tn_target *target = unit->variants.items[0].target;
    const char *machine = tn_machine_name(test_context(), target);
    const char *compiler = test_format("%s-linux-gnu-gcc", machine);
    const char *emulator =
        qemu_cpu ? test_format("qemu-%s -L /usr/%s-linux-gnu -cpu %s", machine, machine, qemu_cpu)
                 : "";
    const char *runner = probe_path(test_format("runner-%s.o", machine));
    if (access(runner, R_OK))
        probe_shell(test_format("%s -D_GNU_SOURCE -I'%s' -c '%s/tests/codegen/runner.c' -o %s",
                                compiler, TENON_SOURCE_DIR, TENON_SOURCE_DIR, runner));
    const char *program = probe_path("runner"), *calls = probe_path("calls");
    probe_shell(test_format("%s -rdynamic -Wl,--fatal-warnings %s %s -lm -o %s", compiler, runner,
                            probe_write(unit, TN_EMIT_OBJECT), program));
    write_calls(b, calls);
    probe_shell(test_format("ulimit -c 0; %s %s %s || true", emulator, program, calls));
    read_results(b, calls, target->name);
}

tn_unit batch_unit(const batch *b, const char *target) {
    tn_unit unit = {.name = "probes"};
    TN_PUSH(test_context(), unit.variants, (tn_variant){probe_target(target), b->functions});
    return unit;
}

bool batch_run(const batch *b, const char *target) {
    tn_unit unit = batch_unit(b, target);
    bool runs_here = tn_target_runs_here(unit.variants.items[0].target);
    if (!runs_here && tn_target_has(unit.variants.items[0].target, "avx512f"))
        return false;
    batch_run_object(b, &unit, runs_here ? NULL : "max");
    return true;
}

const tn_node *probe_load(const tn_buffer *buffer, const tn_index *offset, int lanes) {
    return tn_node_load(test_context(), buffer, offset, lanes, tn_node_test(test_context(), true));
}

const tn_statement *probe_store(const tn_buffer *buffer, const tn_index *offset,
                                const tn_node *value) {
    return tn_statement_store(test_context(), buffer, offset, value,
                              tn_node_test(test_context(), true));
}

const tn_node *probe_apply(tn_op op, tn_type type, const tn_node *a, const tn_node *b) {
    return tn_node_make(test_context(),
                        (tn_node){.op = op, .type = type, .lanes = a->lanes, .count = b ? 2 : 1},
                        (const tn_node *[]){a, b});
}

const tn_var *probe_counter(const tn_index *end, int depth) {
    tn_context *c = test_context();
    return tn_var_new(c, "i", tn_index_constant(c, 0), tn_index_plus(c, end, -1), depth);
}

const tn_statement *probe_loop(const tn_var *counter, const tn_statement *body) {
    tn_context *c = test_context();
    return tn_statement_for(c, counter, counter->lower, tn_index_plus(c, counter->upper, 1), body);
}
