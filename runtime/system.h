/* What the system and OpenMP allow the runtime to do, each part under the name of its file. */
#ifndef TN_RUNTIME_SYSTEM_H
#define TN_RUNTIME_SYSTEM_H

#include <stdbool.h>

/* cgroup.c: the tightest CPU quota of this process, rounded up to whole CPUs; INT_MAX if none. */
int tn_cgroup_cpus(void);

/* team.c: how many threads, up to `wanted`, OpenMP can give the calling thread, itself included. */
int tn_team_reserve(int wanted);

/* loading.c: both are for the runtime's constructor. */

/* Keeps OpenMP's library loaded for good, as its idle threads wait inside it. */
void tn_openmp_pin(void);
/* Whether this process may have got OpenMP from a fork, and so without its threads. */
bool tn_openmp_may_be_inherited(void);

#endif
