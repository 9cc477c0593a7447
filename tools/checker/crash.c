#include "tools/checker/crash.h"

#include "driver/files.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

/* A copy, since stray writes may have ruined the heap. */
static char last_words[4096];

static void report(int number) {
    (void)number;
    tn_write_all(STDERR_FILENO, (tn_bytes){last_words, strlen(last_words)});
    _exit(EXIT_FAILURE);
}

void tn_on_crash(const char *message) {
    static struct sigaction usual[TN_COUNT(signals)];
    if (message) {
        fflush(stdout);
        snprintf(last_words, sizeof last_words, "%s\n", message);
    }
    for (int i = 0; i < TN_COUNT(signals); i++)
        if (message)
            sigaction(signals[i], &(struct sigaction){.sa_handler = report}, &usual[i]);
        else
            sigaction(signals[i], &usual[i], NULL);
}
