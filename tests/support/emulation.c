#include "tests/support/emulation.h"

#include "driver/build.h"
#include "driver/toolchain.h"
#include "tools/checker/emulator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tenon/dsl.h>

typedef struct machine {
    const char *target, *cpu;
} machine;

/* Each CPU has as little as qemu offers beyond what the target needs. */
static const machine machines[] = {
    {"x86-64", "Opteron_G1"},
    {"x86-64-v2", "Nehalem"},
    {"x86-64-v3", "Haswell"},
    {"aarch64", "cortex-a53"},
    {"aarch64:neoverse-n1", "neoverse-n1"},
    {"aarch64:neoverse-v2", "max"},
};

typedef struct guest {
    sample sample;
    struct batch *batch;
    outcome *outcome;
    snapshot *after[PLACEMENT_COUNT];
} guest;

typedef struct batch {
    tn_compilation compilation;
    const machine *machine;
    const tn_target *target;
    tn_pending_file program;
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
    q->runs_here = tn_target_runs_here(tn_target_find(&q->context, q->name));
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
static int run_quietly(const char *const *command) {
    pid_t child;
    return tn_spawn(&child, command, -1, "/dev/null") ? -1 : tn_wait(child);
}

static bool is_installed(const char *program) {
    return !run_quietly((const char *[]){program, "--version", NULL});
}

bool emulation_is_possible(const char *target) {
    if (!find_machine(target))
        return false;
    tn_compilation compilation = {0};
    const tn_target *found = tn_target_find(&compilation.context, target);
    bool is_possible = is_installed(tn_c_compiler_for(&compilation, found)) &&
                       is_installed(tn_qemu_for(&compilation.context, found));
    tn_compilation_end(&compilation);
    return is_possible;
}

static const char *path_of(batch *b, const char *name) {
    return tn_format(&b->compilation.context, "%s/%s", b->program.folder, name);
}

/* Renames the kernel, as one program holds many, and builds its object. */
static const char *build(guest *g, tn_kernel *kernel, tn_options options) {
    batch *b = g->batch;
    kernel->name = tn_format(&b->compilation.context, "guest%d", b->function_count++);
    const char *path = path_of(b, tn_format(&b->compilation.context, "%s.o", kernel->name));
    options.threads = 1;
    if (!tn_build(kernel, path, &options))
        sample_refuse(&g->sample, tn_error(kernel));
    TN_PUSH(&b->compilation.context, b->objects, path);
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

/* The call's arguments from `first` on, each after a comma. */
static const char *arguments_from(tn_context *c, const sample *s, int first) {
    const char *text = "";
    for (int i = first; i < s->before->count; i++) {
        const tn_parameter *p =
            i < s->kernel->parameters.count ? &s->kernel->parameters.items[i] : NULL;
        text = !p || p->scalar ? tn_format(c, "%s, *(%s *)a[%d]", text,
                                           tn_c_type(c, p ? p->scalar->type : TN_I64, false), i)
                               : tn_format(c, "%s, a[%d]", text, i);
    }
    return text;
}

/* The call goes through the kernel's own header. With an odd seed it brings its own scratch memory,
 * just as much as the kernel asks for. */
static void write_thunk(batch *b, const sample *s) {
    tn_context *c = &b->compilation.context;
    const char *name = s->kernel->name, *arguments = arguments_from(c, s, 0);
    tn_append(c, &b->thunks,
              "#include \"%s.h\"\n#include <stdlib.h>\n"
              "static int call%d(void *data, void *const *a) {\n",
              name, b->guests.count);
    if (s->trial.seed % 2)
        tn_append(c, &b->thunks,
                  "    int64_t bytes = 0;\n"
                  "    int result = %s_scratch_size(&bytes%s);\n"
                  "    void *scratch = malloc((size_t)bytes);\n"
                  "    result = result ? result : %s_with_scratch(scratch, bytes%s);\n"
                  "    free(scratch);\n"
                  "    return result;\n}\n",
                  name, arguments_from(c, s, s->kernel->parameters.count), name, arguments);
    else
        tn_append(c, &b->thunks, "    return %s(%s);\n}\n", name, arguments + strlen(", "));
}

static void add_guest(void *data) {
    guest *g = data;
    sample_parse(&g->sample);
    build_externs(g);
    build(g, g->sample.kernel, g->sample.options);
    sample_fill(&g->sample);
    write_thunk(g->batch, &g->sample);
    TN_PUSH(&g->batch->compilation.context, g->batch->guests, g);
}

static FILE *open_file(batch *b, const char *name, const char *mode) {
    FILE *file = fopen(path_of(b, name), mode);
    if (!file)
        tn_fail(&b->compilation.context, TN_NOWHERE, "emulation: cannot open '%s'", name);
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
    tn_context *c = &b->compilation.context;
    const char *start[] = {"-static",
                           "-pthread",
                           "-I" TENON_SOURCE_DIR,
                           TENON_SOURCE_DIR "/tests/support/guest/main.c",
                           TENON_SOURCE_DIR "/tests/support/snapshot.c",
                           path_of(b, "thunks.c")};
    tn_names inputs = {0};
    for (int i = 0; i < TN_COUNT(start); i++)
        TN_PUSH(c, inputs, start[i]);
    TN_EACH (object, b->objects)
        TN_PUSH(c, inputs, object);
    tn_make_program(&b->compilation, &b->program, b->target, inputs);
}

static bool read_results(guest *g, FILE *file) {
    size_t bytes = g->sample.before->bytes;
    for (placement where = 0; where < PLACEMENT_COUNT; where++) {
        g->after[where] = tn_allocate(&g->batch->compilation.context, bytes);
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
    tn_context *c = &b->compilation.context;
    int status = run_quietly((const char *[]){tn_qemu_for(c, b->target), "-cpu", b->machine->cpu,
                                              b->program.file, path_of(b, "before"),
                                              path_of(b, "after"), tn_format(c, "%d", next), NULL});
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

static void set_up(void *data) {
    batch *b = data;
    b->target = tn_target_find(&b->compilation.context, b->machine->target);
    b->program = tn_file_temporary(&b->compilation, "the emulated program");
}

void emulation_run(const trial *trials, int count, outcome *outcomes) {
    batch b = {.machine = find_machine(trials->target)};
    if (!b.machine || !tn_try(&b.compilation.context, set_up, &b)) {
        fprintf(stderr, "cannot set up the emulation of %s\n", trials->target);
        abort();
    }
    guest *guests = TN_NEW(&b.compilation.context, guest, count);
    for (int i = 0; i < count; i++) {
        guests[i] = (guest){.sample.trial = trials[i], .batch = &b, .outcome = &outcomes[i]};
        outcomes[i] = sample_attempt(&guests[i].sample, add_guest);
    }
    if (b.guests.count && !tn_try(&b.compilation.context, link_and_run, &b))
        TN_EACH (g, b.guests) {
            g->outcome->verdict = VERDICT_FAULTY;
            snprintf(g->outcome->message, sizeof g->outcome->message, "%s",
                     b.compilation.context.error);
        }
    for (int i = 0; i < count; i++)
        sample_release(&guests[i].sample);
    tn_compilation_end(&b.compilation);
}
