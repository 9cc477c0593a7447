/* The program that runs under qemu: `guest BEFORE AFTER FIRST`. It reads one snapshot for each of
 * the functions it was linked with, and from the FIRST on writes what each placement made of it. */
#include "tests/support/snapshot.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SECONDS_PER_CALL = 60 };

extern snapshot_function *const guest_functions[];

static bool run(const snapshot *before, snapshot_function *function, FILE *output) {
    snapshot *after = malloc(before->bytes);
    bool is_fine = after != NULL;
    for (placement where = 0; is_fine && where < PLACEMENT_COUNT; where++) {
        memcpy(after, before, before->bytes);
        alarm(SECONDS_PER_CALL);
        snapshot_call(after, where, function, NULL);
        is_fine = fwrite(after, before->bytes, 1, output) && !fflush(output);
    }
    free(after);
    return is_fine;
}

static bool run_all(FILE *input, FILE *output, long first) {
    bool is_fine = true;
    snapshot header;
    for (long n = 0; is_fine && fread(&header, sizeof header, 1, input); n++) {
        snapshot *before = malloc(header.bytes);
        if (!before)
            return false;
        *before = header;
        size_t rest = header.bytes - sizeof header;
        is_fine = fread(before + 1, 1, rest, input) == rest &&
                  (n < first || run(before, guest_functions[n], output));
        free(before);
    }
    return is_fine;
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    FILE *input = fopen(argv[1], "rb"), *output = fopen(argv[2], "wb");
    bool is_fine = input && output && run_all(input, output, strtol(argv[3], NULL, 10));
    if (input)
        fclose(input);
    if (output)
        fclose(output);
    return !is_fine;
}
