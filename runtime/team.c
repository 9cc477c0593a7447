/* libgomp ends the process if it cannot make a thread. So before a team grows, trial threads find
 * out how many the system allows. */
#include "runtime/system.h"

#include <ctype.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct trial {
    pthread_t thread;
    pid_t id;
    sem_t *dismissal;
} trial;

static void *await_dismissal(void *data) {
    trial *self = data;
    self->id = gettid();
    while (sem_wait(self->dismissal))
        continue;
    return NULL;
}

/* OMP_STACKSIZE is a number and a unit, which is K if it is left out. */
static void copy_stack_size(pthread_attr_t *attributes) {
    static const char units[] = "BKMG";
    char *text = getenv("OMP_STACKSIZE");
    if (!text)
        return;
    size_t number = strtoul(text, &text, 10);
    text += strspn(text, " \t");
    const char *unit = strchr(units, *text ? toupper((unsigned char)*text) : 'K');
    if (unit)
        pthread_attr_setstacksize(attributes, number << 10 * (unit - units));
}

/* How many more threads, up to `wanted`, can exist at once. */
static int count_possible(int wanted) {
    trial *trials = calloc((size_t)wanted, sizeof *trials);
    sem_t dismissal;
    sem_init(&dismissal, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    copy_stack_size(&attributes);
    int made = 0;
    for (; trials && made < wanted; made++) {
        trials[made].dismissal = &dismissal;
        if (pthread_create(&trials[made].thread, &attributes, await_dismissal, &trials[made]))
            break;
    }
    for (int i = 0; i < made; i++)
        sem_post(&dismissal);
    for (int i = 0; i < made; i++) {
        pthread_join(trials[i].thread, NULL);
        /* Linux counts a thread against its limits for a moment after the join. */
        while (!tgkill(getpid(), trials[i].id, 0))
            sched_yield();
    }
    pthread_attr_destroy(&attributes);
    sem_destroy(&dismissal);
    free(trials);
    return made;
}

int tn_team_reserve(int wanted) {
    /* Held until the team exists, so that two callers do not count on the same room. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static _Thread_local int size = 1;
    static _Thread_local bool is_at_limit;
    if (wanted > size && !is_at_limit) {
        pthread_mutex_lock(&lock);
        int possible = count_possible(wanted - size);
        is_at_limit = possible < wanted - size;
        /* Half of what is scarce is left for the rest of the program. */
        size += is_at_limit ? possible / 2 : possible;
#pragma omp parallel num_threads(size)
        sched_yield(); /* the compiler would drop an empty region */
        pthread_mutex_unlock(&lock);
    }
    return wanted < size ? wanted : size;
}
