/* Files for the programs that run networks. Each function ends the program if it fails. */
#ifndef BENCH_FILES_H
#define BENCH_FILES_H

#include "allocate.h"

#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static inline void *bench_read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END) != 0)
        err(1, "%s", path);
    *size = (size_t)ftell(file);
    void *data = bench_allocate(*size);
    if (fseek(file, 0, SEEK_SET) != 0 || fread(data, 1, *size, file) != *size)
        err(1, "%s", path);
    fclose(file);
    return data;
}

static inline void bench_write_file(const char *folder, const char *name, const void *data,
                                    size_t size) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, size, 1, file) != 1 || fclose(file) != 0)
        err(1, "%s", path);
}

#endif
