#include "tests/support/emulation.h"

#include "codegen/codegen.h"

#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tenon/dsl.h>
#include <unistd.h>

typedef struct machine {
    const char *target, *architecture, *cpu;
} machine;

/* Each CPU has as little as qemu offers beyond what the target needs. */
static const machine machines[] = {
    {"x86-64", "x86_64", "Opteron_G1"},
    {"x86-64-v2", "x86_64", "Nehalem"},
    {"x86-64-v3", "x86_64", "Haswell"},
    {"aarch64", "aarch64", "cortex-a53"},
    {"aarch64:neoverse-n1", "aarch64", "neoverse-n1"},
    {"aarch64:neoverse-v2", "aarch64", "max"},
};

typedef struct guest {
    sample sample;
    struct batch *batch;
    outcome *outcome;
    snapshot *after[PLACEMENT_COUNT];
} guest;

typedef struct batch {
    tn_context context;
    const machine *machine;
    const char *folder;
    TN_LIST(guest *) guests; /* those that compiled */
    tn_names objects;
    tn_text thunks;
    int function_count;
} batch;

typedef struct target_query {
    tn_context context;
    const char *name;
    bool runs_here;
} target_query;

static void query_target(void *data) {
    target_query *q = data;
    q->runs_here = tn_target_runs_here(&q->context, tn_target_find(&q->context, q->name));
}

bool target_runs_here(const char *target) {
    target_query q = {.name = target};
    bool runs_here = tn_try(&q.context, query_target, &q) && q.runs_here;
    tn_context_release(&q.context);
    return runs_here;
}

static const machine *find_machine(const char *target) {
    for (int i = 0; i < TN_COUNT(machines); i++)
        if (!strcmp(machines[i].target, target))
            return &machines[i];
    return NULL;
}

/* Gives the wait status, or -1 if the program did not start. */
static int run_program(const char *const *arguments, bool is_quiet) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int stream = STDOUT_FILENO; is_quiet && stream <= STDERR_FILENO; stream++)
        posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_WRONLY, 0);
    pid_t child;
    int status = -1;
    if (!posix_spawnp(&child, arguments[0], &actions, NULL, (char *const *)arguments, environ))
        waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

static const char *compiler_of(tn_context *c, const machine *m) {
    return tn_format(c, "%s-linux-gnu-gcc", m->architecture);
}

static const char *qemu_of(tn_context *c, const machine *m) {
    return tn_format(c, "qemu-%s", m->architecture);
}

bool emulation_is_possible(const char *target) {
    const machine *m = find_machine(target);
    tn_context c = {0};
    bool is_possible =
        m && !run_program((const char *[]){compiler_of(&c, m), "--version", NULL}, true) &&
        !run_program((const char *[]){qemu_of(&c, m), "--version", NULL}, true);
    tn_context_release(&c);
    return is_possible;
}

static const char *path_of(batch *b, const char *name) {
    return tn_format(&b->context, "%s/%s", b->folder, name);
}

/* Renames the kernel, as one program holds many, and builds its object. */
static const char *build(guest *g, tn_kernel *kernel, tn_options options) {
    batch *b = g->batch;
    kernel->name = tn_format(&b->context, "guest%d", b->function_count++);
    const char *path = path_of(b, tn_format(&b->context, "%s.o", kernel->name));
    options.threads = 1;
    if (!tn_build(kernel, path, &options))
        sample_refuse(&g->sample, tn_error(kernel));
    TN_PUSH(&b->context, b->objects, path);
    return kernel->name;
}

/* Each is built while it passes for a plain kernel, and is then called by that kernel's name. */
static void build_externs(guest *g) {
    tn_program *program = g->sample.program;
    for (int i = 0; i < tn_program_intrinsic_count(program); i++) {
        tn_kernel *intrinsic = tn_program_intrinsic_at(program, i);
        tn_implementation *implementation = (tn_implementation *)intrinsic->implementation;
        const char *name = intrinsic->name;
        if (!implementation->symbol)
            continue;
        intrinsic->implementation = NULL;
        implementation->symbol =
            build(g, intrinsic, (tn_options){.target = g->sample.trial.target});
        intrinsic->implementation = implementation;
        intrinsic->name = name;
    }
}

static const char *c_type(tn_context *c, tn_type type) {
    if (type == TN_F32 || type == TN_F64)
        return type == TN_F32 ? "float" : "double";
    return tn_format(c, "%sint%d_t", tn_type_is_signed(type) ? "" : "u", 8 * tn_type_size(type));
}

/* The call goes through the kernel's own header. */
static void write_thunk(batch *b, const sample *s) {
    tn_context *c = &b->context;
    tn_append(c, &b->thunks, "#include \"%s.h\"\nstatic int call%d(void *data, void *const *a) {\n",
              s->kernel->name, b->guests.count);
    tn_append(c, &b->thunks, "    return %s(", s->kernel->name);
    for (int i = 0; i < s->before->count; i++) {
        const tn_parameter *p =
            i < s->kernel->parameters.count ? &s->kernel->parameters.items[i] : NULL;
        tn_append(c, &b->thunks, "%s", i ? ", " : "");
        if (!p || p->scalar)
            tn_append(c, &b->thunks, "*(%s *)", c_type(c, p ? p->scalar->type : TN_I64));
        tn_append(c, &b->thunks, "a[%d]", i);
    }
    tn_append(c, &b->thunks, ");\n}\n");
}

static void add_guest(void *data) {
    guest *g = data;
    sample_parse(&g->sample);
    build_externs(g);
    build(g, g->sample.kernel, g->sample.options);
    sample_fill(&g->sample);
    write_thunk(g->batch, &g->sample);
    TN_PUSH(&g->batch->context, g->batch->guests, g);
}

static FILE *open_file(batch *b, const char *name, const char *mode) {
    FILE *file = fopen(path_of(b, name), mode);
    if (!file)
        tn_fail(&b->context, TN_NOWHERE, "emulation: cannot open '%s'", name);
    return file;
}

static void write_files(batch *b) {
    FILE *source = open_file(b, "thunks.c", "w");
    fprintf(source, "%sint (*const guest_functions[])(void *, void *const *) = {", b->thunks.items);
    for (int i = 0; i < b->guests.count; i++)
        fprintf(source, "call%d, ", i);
    fprintf(source, "};\n");
    fclose(source);
    FILE *data = open_file(b, "before", "wb");
    TN_EACH (g, b->guests)
        fwrite(g->sample.before, g->sample.before->bytes, 1, data);
    fclose(data);
}

static void link_program(batch *b) {
    tn_context *c = &b->context;
    const char *start[] = {compiler_of(c, b->machine),
                           "-static",
                           "-pthread",
                           "-I" TENON_SOURCE_DIR,
                           TENON_SOURCE_DIR "/tests/support/guest/main.c",
                           TENON_SOURCE_DIR "/tests/support/snapshot.c",
                           path_of(b, "thunks.c"),
                           "-o",
                           path_of(b, "guest")};
    tn_names command = {0};
    for (int i = 0; i < TN_COUNT(start); i++)
        TN_PUSH(c, command, start[i]);
    TN_EACH (object, b->objects)
        TN_PUSH(c, command, object);
    TN_PUSH(c, command, "-lm");
    TN_PUSH(c, command, NULL);
    if (run_program(command.items, false))
        tn_fail(c, TN_NOWHERE, "emulation: the objects do not link");
}

static bool read_results(guest *g, FILE *file) {
    size_t bytes = g->sample.before->bytes;
    for (placement where = 0; where < PLACEMENT_COUNT; where++) {
        g->after[where] = tn_allocate(&g->batch->context, bytes);
        if (!fread(g->after[where], bytes, 1, file))
            return false;
    }
    return true;
}

static void judge(void *data) {
    guest *g = data;
    sample_judge(&g->sample, g->after);
}

/* Runs the guests from `next` on, and gives the one to go on with. */
static int run_until_crash(batch *b, int next) {
    tn_context *c = &b->context;
    int status = run_program((const char *[]){qemu_of(c, b->machine), "-cpu", b->machine->cpu,
                                              path_of(b, "guest"), path_of(b, "before"),
                                              path_of(b, "after"), tn_format(c, "%d", next), NULL},
                             true);
    FILE *results = open_file(b, "after", "rb");
    for (; next < b->guests.count && read_results(b->guests.items[next], results); next++)
        *b->guests.items[next]->outcome = sample_attempt(&b->guests.items[next]->sample, judge);
    fclose(results);
    if (next < b->guests.count) {
        outcome *o = b->guests.items[next]->outcome;
        o->verdict = VERDICT_FAULTY;
        snprintf(o->message, sizeof o->message, "crash: %s",
                 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "the program ended early");
    }
    return next + 1;
}

static void link_and_run(void *data) {
    batch *b = data;
    write_files(b);
    link_program(b);
    for (int next = 0; next < b->guests.count;)
        next = run_until_crash(b, next);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void emulation_run(const trial *trials, int count, outcome *outcomes) {
    batch b = {.machine = find_machine(trials->target)};
    const char *temporary = getenv("TMPDIR");
    b.folder = mkdtemp(tn_format(&b.context, "%s/tenon-XXXXXX", temporary ? temporary : "/tmp"));
    if (!b.folder || !b.machine) {
        fprintf(stderr, "cannot set up the emulation of %s\n", trials->target);
        abort();
    }
    guest *guests = TN_NEW(&b.context, guest, count);
    for (int i = 0; i < count; i++) {
        guests[i] = (guest){.sample.trial = trials[i], .batch = &b, .outcome = &outcomes[i]};
        outcomes[i] = sample_attempt(&guests[i].sample, add_guest);
    }
    if (b.guests.count && !tn_try(&b.context, link_and_run, &b))
        TN_EACH (g, b.guests) {
            g->outcome->verdict = VERDICT_FAULTY;
            snprintf(g->outcome->message, sizeof g->outcome->message, "%s", b.context.error);
        }
    for (int i = 0; i < count; i++)
        sample_release(&guests[i].sample);
    nftw(b.folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    tn_context_release(&b.context);
}
