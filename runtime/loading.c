/* What follows from the runtime, or a library that holds it, being loaded by dlopen. */
#include "runtime/system.h"

#include <dlfcn.h>
#include <link.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The program or shared library that holds the address; null in a static program. */
static const struct link_map *holder_of(const void *address) {
    Dl_info info;
    void *holder = NULL;
    return dladdr1(address, &info, &holder, RTLD_DL_LINKMAP) ? holder : NULL;
}

void tn_openmp_pin(void) {
    const struct link_map *openmp = holder_of((const void *)omp_get_max_threads);
    if (openmp)
        dlopen(openmp->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static bool is_forked_without_exec(void) {
    enum { FORKNOEXEC_FLAG = 0x40 };
    char text[256], flags[16];
    FILE *file = fopen("/proc/self/stat", "re");
    if (!file)
        return false;
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    /* id (name) state parent group session terminal foreground flags */
    const char *name_end = strrchr(text, ')');
    return name_end && sscanf(name_end, ") %*s %*s %*s %*s %*s %*s %15s", flags) == 1 &&
           strtoul(flags, NULL, 10) & FORKNOEXEC_FLAG;
}

bool tn_openmp_may_be_inherited(void) {
    /* Libraries are listed in the order of loading. One that comes with the runtime is new. */
    const struct link_map *openmp = holder_of((const void *)omp_get_max_threads);
    for (const struct link_map *m = holder_of((const void *)holder_of); m; m = m->l_next)
        if (m == openmp)
            return false;
    return is_forked_without_exec();
}
