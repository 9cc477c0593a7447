/* The main function of a program that a kernel is linked into, as a user would link it.
 *
 *     PROGRAM BYTES+OFFSET...
 *
 * It reads the tensors from its input, the output last, and puts each at its offset in a page.
 * Then each 64-bit count that it reads is answered with the seconds of so many calls, as a double,
 * and a count of 0 with the output. */
#include "allocate.h"
#include "clock.h"

#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

enum { MAX_TENSORS = 32, PAGE_BYTES = 4096 };

/* Written for each kernel by harness/linked.py. */
int bench_call(void *const *tensors);

/* NumPy, which holds the other contenders' tensors, asks for huge pages from 4 MiB on. */
static char *allocate_like_numpy(size_t bytes) {
    char *memory = bench_allocate(bytes);
    size_t lead = -(uintptr_t)memory % PAGE_BYTES;
    if (bytes >= (size_t)4 << 20)
        madvise(memory + lead, bytes - lead, MADV_HUGEPAGE);
    return memory;
}

static double time_calls(void *const *tensors, int64_t count) {
    int result = 0;
    double begin = bench_now();
    for (int64_t i = 0; i < count; i++)
        result |= bench_call(tensors);
    double seconds = bench_now() - begin;
    if (result)
        errx(1, "the kernel failed with %d", result);
    return seconds;
}

int main(int argc, char **argv) {
    static void *tensors[MAX_TENSORS];
    int last = argc - 2;
    if (last < 0 || last >= MAX_TENSORS)
        errx(2, "give the bytes of 1 to %d tensors", MAX_TENSORS);
    size_t bytes = 0;
    for (int i = 0; i <= last; i++) {
        char *rest = NULL;
        bytes = strtoull(argv[i + 1], &rest, 10);
        char *memory = allocate_like_numpy(bytes + PAGE_BYTES);
        tensors[i] = memory + (strtoull(rest, NULL, 10) - (uintptr_t)memory) % PAGE_BYTES;
        if (fread(tensors[i], 1, bytes, stdin) != bytes)
            errx(1, "tensor %d is cut short", i);
    }
    for (int64_t count; fread(&count, sizeof count, 1, stdin) == 1; fflush(stdout))
        if (count)
            fwrite(&(double){time_calls(tensors, count)}, sizeof(double), 1, stdout);
        else
            fwrite(tensors[last], 1, bytes, stdout);
    return 0;
}
