#include "tools/checker/emulator.h"

#include "driver/build.h"
#include "driver/toolchain.h"
#include "ir/integer.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct tn_emulator {
    pid_t process; /* 0 until it has started */
    int socket;
    const char *log;
};

/* A call is a request, and a `block` with its bytes for each argument. The reply is those bytes
 * again, and the result. Both ends are little-endian. */
typedef struct request {
    int64_t argument_count, prepares;
} request;

typedef struct block {
    uint64_t bytes, origin, alignment, is_prepared;
} block;

/* The source of the other end, whose standard input is the socket. source_for defines `entries`
 * after it: the kernel's functions, by tn_entry. `early` and `late` are the arguments of
 * NAME_prepare and NAME_run. */
static const char server[] =
    "#include <stdint.h>\n"
    "#include <stdlib.h>\n"
    "#include <sys/resource.h>\n"
    "#include <unistd.h>\n"
    "static int (*const entries[ENTRY_COUNT])(void **);\n"
    "static void move(int is_reply, void *data, size_t bytes) {\n"
    "    for (ssize_t n; bytes; data = (char *)data + n, bytes -= n)\n"
    "        if ((n = is_reply ? write(0, data, bytes) : read(0, data, bytes)) <= 0)\n"
    "            _exit(0);\n"
    "}\n"
    "static void serve(int64_t count, int64_t prepares) {\n"
    "    struct { uint64_t bytes, origin, alignment, is_prepared; } blocks[count + 1], *b;\n"
    "    void *memory[count + 1], *all[count + 1], *early[count + 1], *late[count + 1], *state;\n"
    "    for (int i = 0, e = 1, l = 1; i < count; i++) {\n"
    "        move(0, b = &blocks[i], sizeof *b);\n"
    "        if (!(memory[i] = malloc(b->bytes + b->alignment)))\n"
    "            abort();\n"
    "        char *origin = (char *)memory[i] + b->origin;\n"
    "        all[i] = origin += -(uintptr_t)origin % b->alignment;\n"
    "        *(b->is_prepared ? &early[e++] : &late[l++]) = origin;\n"
    "        move(0, origin - b->origin, b->bytes);\n"
    "    }\n"
    "    early[0] = &state;\n"
    "    int32_t result = prepares ? entries[PREPARE](early) : entries[MAIN](all);\n"
    "    if (prepares && !result) {\n"
    "        late[0] = state;\n"
    "        result = entries[RUN](late);\n"
    "        entries[RELEASE](late);\n"
    "    }\n"
    "    for (int i = 0; i < count; i++) {\n"
    "        move(1, (char *)all[i] - blocks[i].origin, blocks[i].bytes);\n"
    "        free(memory[i]);\n"
    "    }\n"
    "    move(1, &result, sizeof result);\n"
    "}\n"
    "int main(void) {\n"
    "    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});\n"
    "    for (int64_t request[2];; serve(request[0], request[1]))\n"
    "        move(0, request, sizeof request);\n"
    "}\n";

/* Declares the function, and defines `callENTRY`, which takes its arguments as an array. */
static void append_thunk(tn_context *c, tn_text *text, const tn_function *f) {
    tn_text types = {0}, arguments = {0};
    TN_EACH (parameter, f->parameters) {
        const char *comma = parameter_at ? ", " : "";
        const char *type = parameter.buffer ? "void *" : tn_c_type(c, parameter.var->type, false);
        tn_append(c, &types, "%s%s", comma, type);
        tn_append(c, &arguments, "%s%sa[%d]", comma,
                  parameter.buffer ? "" : tn_format(c, "*(%s *)", type), parameter_at);
    }
    bool is_void = f->entry == TN_ENTRY_RELEASE;
    tn_append(c, text, "%s %s(%s);\nstatic int call%d(void **a) { return %s(%s)%s; }\n",
              is_void ? "void" : "int", f->name, types.count ? types.items : "void", f->entry,
              f->name, arguments.count ? arguments.items : "", is_void ? ", 0" : "");
}

static tn_bytes source_for(tn_context *c, tn_functions functions, const char *symbol) {
    tn_text text = {0};
    tn_append(
        c, &text, "enum { MAIN = %d, PREPARE = %d, RUN = %d, RELEASE = %d, ENTRY_COUNT = %d };\n%s",
        TN_ENTRY_MAIN, TN_ENTRY_PREPARE, TN_ENTRY_RUN, TN_ENTRY_RELEASE, TN_ENTRY_COUNT, server);
    TN_EACH (function, functions)
        append_thunk(c, &text, function);
    tn_append(c, &text, "static int (*const entries[ENTRY_COUNT])(void **) = {");
    TN_EACH (function, functions)
        tn_append(c, &text, "[%d] = call%d, ", function->entry, function->entry);
    tn_append(c, &text, "};\n");
    if (symbol)
        tn_append(c, &text,
                  "void tn_wanted(void) __asm__(\"%s\");\nvoid (*tn_kept)(void) = tn_wanted;\n",
                  symbol);
    return (tn_bytes){text.items, (size_t)text.count};
}

/* The program also refers to `symbol`, unless that is null. */
static tn_pending_file link_program(tn_compilation *compilation, const tn_target *target,
                                    tn_functions functions, const char *symbol) {
    tn_context *c = &compilation->context;
    /* A kernel that is only checked may have the name of a function of the C library. */
    tn_variant variant = {.target = target};
    TN_EACH (function, functions) {
        tn_function *renamed = tn_duplicate(c, function, sizeof *function);
        renamed->name = tn_entry_name(c, "tn_emulator", function->entry);
        TN_PUSH(c, variant.functions, renamed);
    }
    tn_unit unit = {.name = "tn_emulator"};
    TN_PUSH(c, unit.variants, variant);
    tn_pending_file program =
        tn_file_temporary(compilation, tn_format(c, "a program for target '%s'", target->name));
    tn_names inputs = {0};
    TN_PUSH(c, inputs,
            tn_file_write(c, &program, "emulator.c", source_for(c, variant.functions, symbol)));
    TN_PUSH(c, inputs, tn_file_write(c, &program, "kernel.o", tn_emit(c, &unit, TN_EMIT_OBJECT)));
    tn_make_program(compilation, &program, target, inputs);
    return program;
}

const char *tn_qemu_for(tn_context *c, const tn_target *target) {
    return tn_format(c, "qemu-%s", tn_machine_name(c, target));
}

/* Where the C library of another architecture lies. qemu takes its default from the environment. */
static const char *system_root(tn_context *c, const tn_target *target) {
    if (target->backend == tn_target_find(c, "host")->backend || getenv("QEMU_LD_PREFIX"))
        return NULL;
    return tn_format(c, "/usr/%s-linux-gnu", tn_machine_name(c, target));
}

static void stop(void *data) {
    const tn_emulator *emulator = data;
    close(emulator->socket);
    if (emulator->process) {
        kill(emulator->process, SIGKILL);
        tn_wait(emulator->process);
    }
}

const tn_emulator *tn_emulator_start(tn_compilation *compilation, const tn_target *target,
                                     tn_functions functions) {
    tn_context *c = &compilation->context;
    tn_pending_file program = link_program(compilation, target, functions, NULL);
    const char *qemu = tn_qemu_for(c, target), *root = system_root(c, target);
    const char *command[] = {qemu, "-cpu",       "max", root ? "-L" : program.file,
                             root, program.file, NULL};
    tn_emulator *emulator =
        TN_MAKE(c, tn_emulator, .log = tn_file_write(c, &program, "output", (tn_bytes){0}));
    void **held = tn_hold(compilation, stop);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        tn_fail(c, TN_NOWHERE, "cannot make a socket for '%s': %s", qemu, strerror(errno));
    emulator->socket = ends[0];
    *held = emulator;
    pid_t process;
    int cause = tn_spawn(&process, command, ends[1], emulator->log);
    close(ends[1]);
    if (cause)
        tn_fail(c, TN_NOWHERE,
                "code for target '%s' needs an emulator: cannot run '%s': %s\n"
                "  hint: install qemu-user",
                target->name, qemu, strerror(cause));
    emulator->process = process;
    return emulator;
}

/* False if the emulator is gone. */
static bool transfer(const tn_emulator *emulator, bool is_reply, void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        char *rest = (char *)data + done;
        ssize_t moved = is_reply ? recv(emulator->socket, rest, bytes - done, 0)
                                 : send(emulator->socket, rest, bytes - done, MSG_NOSIGNAL);
        if (!moved || (moved < 0 && errno != EINTR))
            return false;
        done += moved < 0 ? 0 : (size_t)moved;
    }
    return true;
}

static bool transfer_arguments(const tn_emulator *emulator, bool is_reply, const tn_workload *w) {
    TN_EACH (slot, w->signature.slots) {
        bool is_size = slot_at >= w->signature.parameter_count;
        char *origin = w->arguments[slot_at];
        char *start = is_size ? origin : w->operands[slot_at].storage;
        block b = {
            is_size ? sizeof(int64_t) : w->operands[slot_at].bytes, (uint64_t)(origin - start),
            (uint64_t)tn_larger(slot.alignment, TN_BUFFER_ALIGNMENT), slot.argument.is_prepared};
        if (!(is_reply || transfer(emulator, false, &b, sizeof b)) ||
            !transfer(emulator, is_reply, start, b.bytes))
            return false;
    }
    return true;
}

int tn_emulator_call(const tn_emulator *emulator, const tn_workload *w, bool prepares) {
    request r = {w->signature.slots.count, prepares};
    int32_t result;
    bool has_replied =
        transfer(emulator, false, &r, sizeof r) && transfer_arguments(emulator, false, w) &&
        transfer_arguments(emulator, true, w) && transfer(emulator, true, &result, sizeof result);
    return has_replied ? result : TN_EMULATOR_CRASHED;
}

/* A kernel that does nothing but check the CPU, as all built code does. */
static tn_functions empty_kernel(tn_context *c) {
    tn_functions functions = {0};
    TN_PUSH(c, functions, TN_MAKE(c, tn_function, .body = tn_statement_nothing()));
    return functions;
}

bool tn_emulator_can_run(tn_compilation *compilation, const tn_target *target) {
    tn_context *c = &compilation->context;
    const tn_emulator *emulator = tn_emulator_start(compilation, target, empty_kernel(c));
    int result = tn_emulator_call(emulator, &(tn_workload){0}, false);
    if (result == TN_EMULATOR_CRASHED)
        tn_fail(c, TN_NOWHERE, "'%s' cannot run a program for target '%s'%s",
                tn_qemu_for(c, target), target->name, tn_log_text(compilation, emulator->log));
    return result == TN_OK;
}

typedef struct linking {
    const tn_target *target;
    const char *symbol;
} linking;

static void link_with_symbol(tn_compilation *compilation, void *data) {
    const linking *l = data;
    link_program(compilation, l->target, empty_kernel(&compilation->context), l->symbol);
}

bool tn_emulator_can_link(tn_compilation *compilation, const tn_target *target,
                          const char *symbol) {
    return tn_compile_within(compilation, link_with_symbol, &(linking){target, symbol});
}
