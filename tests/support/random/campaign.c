#include "tests/support/random/campaign.h"

#include "codegen/codegen.h"
#include "tests/support/emulation.h"
#include "tests/support/text_file.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <tenon/runtime.h>
#include <unistd.h>

enum { TEXT_BYTES = 64 << 10, EMULATED_BATCH = 100, SECONDS_PER_CASE = 60 };
enum { POOL_THREADS = 3, THREADED_LOOPS = 12, MOST_HALVINGS = 6 };

#define REFUSAL "refused: "

/* Shared with the child, which notes here what it is about to run. */
typedef struct notebook {
    const campaign *options;
    long next; /* the seed of the first case that is not done */
    tally tally;
    outcome outcome;
    trial trial;
    char kernel[TEXT_BYTES], schedule[TEXT_BYTES], sizes[TEXT_BYTES];
} notebook;

typedef struct drawn_case {
    trial trial;
    const char *kernel; /* without the schedule's intrinsics */
    unsigned features;
    int steps_drawn;
    bool is_scheduled;
    bool is_mended;  /* something was refused, and has been dropped or changed */
    bool is_resized; /* its run-time sizes had to be fixed */
    bool has_arms;
    trial armed; /* the same trial with some steps under `when`s */
} drawn_case;

static notebook *notes;
static atomic_int loops_run;

typedef struct part {
    void (*work)(void *job, int i);
    void *job;
    int index;
} part;

static void *run_part(void *data) {
    const part *p = data;
    p->work(p->job, p->index);
    return NULL;
}

/* OpenMP is off in a child. A case's first loops get threads; the rest, to be cheap,
 * run backwards. */
static void run_in_pool(void *data, void (*work)(void *job, int i), void *job, int count) {
    (void)data;
    bool uses_threads = loops_run++ < THREADED_LOOPS;
    pthread_t threads[POOL_THREADS];
    part parts[POOL_THREADS];
    int started = 0;
    for (int i = count - 1; i >= 0; i--) {
        parts[i] = (part){work, job, i};
        if (uses_threads && i && !pthread_create(&threads[started], NULL, run_part, &parts[i]))
            started++;
        else
            work(job, i);
    }
    while (started)
        pthread_join(threads[--started], NULL);
}

/* Of the CPU, so that a busy machine is not taken for a hang. A deadlock takes none, and is caught
 * by the clock much later. 0 lifts the limit. */
static void limit_time(int seconds) {
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
    alarm(10 * (unsigned)seconds);
}

static void note_trial(const trial *t) {
    snprintf(notes->kernel, TEXT_BYTES, "%s", t->kernel);
    snprintf(notes->schedule, TEXT_BYTES, "%s", t->schedule ? t->schedule : "");
    snprintf(notes->sizes, TEXT_BYTES, "%s", t->sizes);
    notes->trial = *t;
    loops_run = 0;
    limit_time(SECONDS_PER_CASE);
}

static trial noted_trial(tn_context *c) {
    trial t = notes->trial;
    t.kernel = tn_format(c, "%s", notes->kernel);
    t.schedule = tn_format(c, "%s", notes->schedule);
    t.sizes = tn_format(c, "%s", notes->sizes);
    return t;
}

static outcome in_child(void (*job)(const trial *t), const trial *t) {
    static const tn_thread_pool pool = {run_in_pool, NULL, POOL_THREADS};
    notes->outcome = (outcome){.verdict = VERDICT_FAULTY, .message = "crash: an early exit"};
    fflush(NULL);
    pid_t child = fork();
    if (!child) {
        tn_set_thread_pool(&pool);
        /* cmocka would catch these, and go on with the next test. */
        int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
        for (int i = 0; i < TN_COUNT(crashes); i++)
            signal(crashes[i], SIG_DFL);
        job(t);
        fflush(NULL);
        _exit(0);
    }
    int status = 0;
    if (child > 0 && waitpid(child, &status, 0) == child && WIFSIGNALED(status))
        snprintf(notes->outcome.message, sizeof notes->outcome.message, "%s: %s",
                 WTERMSIG(status) == SIGALRM || WTERMSIG(status) == SIGPROF ? "hang" : "crash",
                 strsignal(WTERMSIG(status)));
    return notes->outcome;
}

static outcome run_one(const campaign *options, const trial *t) {
    if (!options->is_emulated)
        return trial_run(t);
    outcome o;
    emulation_run(t, 1, &o);
    return o;
}

static void run_and_note(const trial *t) {
    limit_time(SECONDS_PER_CASE);
    notes->outcome = run_one(notes->options, t);
}

static outcome run_isolated(const trial *t) {
    return in_child(run_and_note, t);
}

/* Each halving halves the points of the kernel. */
static drawn_case draw(tn_context *c, const campaign *options, long seed, int halvings) {
    enum { KERNELS_FOR_A_REWRITE = 150 };
    dice d = {.seed = (uint64_t)seed};
    bool is_automatic = dice_chance(&d, options->automatic_percent);
    bool is_program = dice_chance(&d, options->program_percent);
    /* The automatic scheduler blocks, packs and uses threads only for larger work. */
    int points = is_automatic && dice_chance(&d, 30)
                     ? options->points * 16
                     : options->points / DICE_INT(&d, 1, 4, 4, 16, 64);
    bool is_like_c =
        is_program && labs(seed) % options->like_c_period == 1 % options->like_c_period;
    /* The rewrites take turns, so that a short run has them all. */
    bool is_rewritten = !is_automatic && !is_like_c && seed % 4 == 0;
    tn_step_kind first = (tn_step_kind)(TN_STEP_COMPUTE_WITH +
                                        labs(seed) / 4 % (TN_STEP_EMBED - TN_STEP_COMPUTE_WITH));
    const tn_target *target = tn_target_find(c, options->target);
    drawn_case k = {0};
    trial t = {0};
    /* Few kernels suit any one rewrite. */
    for (int i = 0; i < (is_rewritten ? KERNELS_FOR_A_REWRITE : 1) && !t.schedule; i++) {
        is_program &= i < KERNELS_FOR_A_REWRITE / 10;
        /* A program goes over its tensors many times. */
        t = random_kernel(c, &d, (is_program ? points / 4 : points) >> halvings,
                          is_like_c    ? KERNEL_LIKE_C
                          : is_program ? KERNEL_PROGRAM
                                       : KERNEL_DEFINITIONS,
                          &k.features);
        k.kernel = t.kernel;
        t.target = options->target;
        t.threads = DICE_INT(&d, 0, 0, 0, 1, 2);
        note_trial(&t);
        if (is_rewritten)
            random_rewrites(c, &d, target, first, &t);
        else if (!is_automatic && is_like_c)
            random_edits(c, &d, target, &t);
        else if (!is_automatic)
            random_schedule(c, &d, target, &t);
    }
    k.trial = t;
    k.is_scheduled = t.schedule != NULL;
    k.steps_drawn = t.schedule ? count_lines(t.schedule) - 1 : 0;
    return k;
}

static outcome as_fault(outcome refusal) {
    outcome o = {.verdict = VERDICT_FAULTY};
    snprintf(o.message, sizeof o.message, REFUSAL "%.4000s", refusal.message);
    return o;
}

static outcome try_trial(tn_context *c, const trial *t) {
    const char *shown;
    note_trial(t);
    return notes->options->is_emulated ? trial_show(c, t, TN_SHOW_ASM, &shown) : trial_run(t);
}

/* Some cases that agree are tried again with arms, which may tie too many stages together. */
static outcome try_arms(tn_context *c, drawn_case *k, outcome plain) {
    dice d = {.seed = ~k->trial.seed};
    trial t = k->trial;
    t.schedule =
        plain.verdict == VERDICT_AGREES && dice_chance(&d, 40) ? random_arms(c, &d, &t) : NULL;
    outcome o = t.schedule ? try_trial(c, &t) : plain;
    if (!t.schedule || o.verdict == VERDICT_REFUSED)
        return plain;
    k->has_arms = strstr(t.schedule, "when(") != NULL;
    k->armed = t;
    return o;
}

/* Runs the case, or only compiles it if it is to be emulated, without the steps that are refused.
 * To refuse the kernel itself is a fault. */
static outcome attempt(tn_context *c, drawn_case *k) {
    for (;; k->is_mended = true) {
        outcome o = try_trial(c, &k->trial);
        bool has_steps = k->trial.schedule && *k->trial.schedule;
        if (o.verdict == VERDICT_REFUSED && notes->options->is_verbose &&
            (!k->is_mended || !has_steps))
            printf("seed %" PRIu64 " is refused: %s\n", k->trial.seed, o.message);
        if (o.verdict != VERDICT_REFUSED)
            return try_arms(c, k, o);
        if (has_steps)
            drop_refused_step(c, &k->trial, o.message);
        else if (k->trial.kernel != k->kernel)
            k->trial.kernel = k->kernel;
        else if (fix_sizes_if_refused(c, &k->trial, o.message))
            k->is_resized = true;
        else
            return as_fault(o);
    }
}

static void count_case(tn_context *c, const drawn_case *k) {
    tally *t = &notes->tally;
    const char *steps = k->trial.schedule ? k->trial.schedule : "";
    t->run++;
    t->armed += k->has_arms;
    t->resized += k->is_resized;
    t->programs += k->features != 0;
    for (int f = 0; f < FEATURE_COUNT; f++)
        t->features[f] += k->features >> f & 1;
    t->steps_drawn += k->steps_drawn;
    t->steps_kept += count_lines(steps) - 1;
    t->accepted += k->is_scheduled && !k->is_mended;
    for (int kind = 0; kind < TN_STEP_COUNT; kind++)
        t->steps[kind] += strstr(steps, tn_format(c, ".%s(", tn_step_forms[kind].name)) != NULL;
    t->externs += !k->is_mended && strstr(k->trial.kernel, "extern(");
    const tn_target *target = tn_target_find(c, k->trial.target);
    TN_EACH (instruction, target->instructions)
        t->instructions += strstr(steps, tn_format(c, " %s)", instruction->name)) != NULL;
}

/* False at a fault, which is left in the notes. */
static bool run_batch(tn_context *c, int count) {
    const campaign *options = notes->options;
    drawn_case *cases = TN_NEW(c, drawn_case, count);
    trial *trials = TN_NEW(c, trial, count);
    outcome *outcomes = TN_NEW(c, outcome, count);
    long first = notes->next;
    for (int i = 0; i < count; i++) {
        notes->next = first + i;
        /* A tensor over many loops may be more than a trial can hold. */
        for (int halvings = 0; halvings < MOST_HALVINGS; halvings++) {
            cases[i] = draw(c, options, notes->next, halvings);
            outcomes[i] = attempt(c, &cases[i]);
            if (!strstr(outcomes[i].message, TRIAL_TOO_LARGE))
                break;
        }
        trials[i] = cases[i].has_arms ? cases[i].armed : cases[i].trial;
    }
    limit_time(0);
    if (options->is_emulated)
        emulation_run(trials, count, outcomes);
    for (int i = 0; i < count; i++) {
        notes->next = first + i;
        notes->tally.scheduled += cases[i].is_scheduled;
        if (outcomes[i].verdict == VERDICT_AGREES)
            count_case(c, &cases[i]);
        if (outcomes[i].verdict == VERDICT_FAULTY) {
            note_trial(&trials[i]);
            notes->outcome = outcomes[i];
            return false;
        }
    }
    notes->next = first + count;
    return true;
}

static void run_until_fault(const trial *unused) {
    (void)unused;
    long end = notes->options->seed + notes->options->count;
    long most = notes->options->is_emulated ? EMULATED_BATCH : 1;
    while (notes->next < end) {
        tn_context c = {0};
        bool is_fine = run_batch(&c, (int)(end - notes->next < most ? end - notes->next : most));
        tn_context_release(&c);
        if (!is_fine)
            return;
    }
    notes->outcome.verdict = VERDICT_AGREES;
}

static void report(outcome fault) {
    tn_context c = {0};
    trial t = noted_trial(&c);
    /* Shrinking a refused kernel would only find one that deserves it. */
    if (strncmp(fault.message, REFUSAL, strlen(REFUSAL)) != 0)
        t = shrink(&c, t, run_isolated, &fault);
    const char *text = tn_format(&c,
                                 "# fault: %.*s\n# target: %s\n# seed: %" PRIu64 "\n# threads: %d\n"
                                 "# only copies: %d\n# sizes: %s\n%s\n",
                                 (int)strcspn(fault.message, "\n"), fault.message, t.target, t.seed,
                                 t.threads, t.only_copies, t.sizes, trial_text(&c, &t));
    printf("%s\n", text);
    const char *folder = notes->options->folder;
    if (folder && !text_file_write(tn_format(&c, "%s/%ld.tn", folder, notes->next), text))
        perror(folder);
    tn_context_release(&c);
}

static void run_share(notebook *own, const campaign *options) {
    notes = own;
    notes->options = options;
    for (notes->next = options->seed; notes->tally.faults < options->most_faults; notes->next++) {
        outcome o = in_child(run_until_fault, NULL);
        if (o.verdict != VERDICT_FAULTY)
            break;
        notes->tally.faults++;
        report(o);
    }
}

/* A tally is nothing but counts. */
static void add_tally(tally *total, const tally *part) {
    for (size_t i = 0; i < sizeof *total / sizeof(long); i++)
        ((long *)total)[i] += ((const long *)part)[i];
}

tally campaign_run(const campaign *options) {
    size_t bytes = (size_t)options->jobs * sizeof(notebook);
    notebook *all = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (all == MAP_FAILED)
        return (tally){.faults = 1};
    fflush(NULL);
    for (int job = 0; job < options->jobs; job++) {
        campaign share = *options;
        share.seed += options->count * job / options->jobs;
        share.count = options->seed + options->count * (job + 1) / options->jobs - share.seed;
        if (!fork()) {
            run_share(&all[job], &share);
            fflush(NULL);
            _exit(0);
        }
    }
    tally total = {0};
    for (int job = 0, status; job < options->jobs; job++)
        total.faults += wait(&status) < 0 || status;
    for (int job = 0; job < options->jobs; job++)
        add_tally(&total, &all[job].tally);
    munmap(all, bytes);
    return total;
}

static const char *field(tn_context *c, const char *text, const char *name) {
    const char *label = tn_format(c, "# %s: ", name), *at = strstr(text, label);
    return at ? tn_format(c, "%.*s", (int)strcspn(at + strlen(label), "\n"), at + strlen(label))
              : "";
}

outcome campaign_replay(const campaign *options, const char *path) {
    tn_context c = {0};
    const char *text = text_file_read(&c, path);
    outcome o = {.verdict = VERDICT_FAULTY, .message = "cannot read the file"};
    if (text) {
        const char *target = field(&c, text, "target");
        o = run_one(options, &(trial){.kernel = text,
                                      .sizes = field(&c, text, "sizes"),
                                      .seed = strtoull(field(&c, text, "seed"), NULL, 10),
                                      .threads = (int)strtol(field(&c, text, "threads"), NULL, 10),
                                      .only_copies = *field(&c, text, "only copies") == '1',
                                      .target = *target ? target : options->target});
    }
    tn_context_release(&c);
    return o;
}
