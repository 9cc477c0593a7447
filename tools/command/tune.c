/* `tenon tune` */
#include "driver/tuner/tune.h"
#include "tools/command/command.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t is_interrupted;

static void interrupt(int number) {
    (void)number;
    is_interrupted = 1;
}

typedef struct display {
    tn_context *c;
    bool is_terminal;
    tn_tune_status latest, shown;
} display;

static void print_status(display *d, const char *end) {
    const tn_tune_status *s = &d->latest;
    fprintf(stderr, "%s%5.1f s: %d timed; best %s, default %s (%.2fx)%s",
            d->is_terminal ? "\r" : "", s->elapsed, s->timed,
            tn_seconds_text(d->c, s->best_seconds), tn_seconds_text(d->c, s->default_seconds),
            s->default_seconds / s->best_seconds, end);
    d->shown = *s;
}

/* A terminal gets one line that changes; a log gets a line for each gain, and one a second. */
static bool show_progress(void *data, const tn_tune_status *status) {
    display *d = data;
    d->latest = *status;
    if (d->is_terminal)
        print_status(d, "\033[K");
    else if (status->best_seconds != d->shown.best_seconds ||
             status->elapsed > d->shown.elapsed + 1)
        print_status(d, "\n");
    return !is_interrupted;
}

static void tune(tn_compilation *compilation, void *data) {
    tn_command *command = data;
    display d = {&compilation->context, .is_terminal = isatty(STDERR_FILENO)};
    tn_tuning tuning = {command->seconds, .progress = show_progress, .data = &d};
    const char *text = tn_search(compilation, &tuning, command->settings);
    if (d.is_terminal || d.shown.timed != d.latest.timed)
        print_status(&d, "\n");
    if (d.latest.wrong)
        fprintf(stderr,
                "tenon: warning: %d schedules were dropped because their results differed\n",
                d.latest.wrong);
    fputs(text, stdout);
}

void tn_command_tune(tn_command *command) {
    /* The second Ctrl-C ends the program at once. */
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = (int)SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    tn_command_compile(command, command->kernels.items[0], tune);
}
