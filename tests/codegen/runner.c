/* Linked with an object of probes, perhaps for another architecture. Makes the calls that a file
 * lists, with each buffer against a page that cannot be touched, and writes the results into it. */
#include "tests/codegen/record.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GUARD_BYTES = 1 << 16, ROOM_BYTES = 1 << 26 };

static char *guarded_room(void) {
    char *start =
        mmap(NULL, ROOM_BYTES + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start + GUARD_BYTES, ROOM_BYTES, PROT_READ | PROT_WRITE);
    return start + GUARD_BYTES;
}

static char *call(record *r, char *const rooms[RECORD_BUFFERS]) {
    char name[32], *buffers[RECORD_BUFFERS], *data = (char *)(r + 1);
    snprintf(name, sizeof name, "probe%d", (int)r->probe);
    int (*probe)(void *, void *, void *, int64_t) = NULL;
    *(void **)&probe = dlsym(RTLD_DEFAULT, name);
    for (int i = 0; i < RECORD_BUFFERS; i++) {
        buffers[i] = rooms[i] + (r->guards_start ? 0 : ROOM_BYTES - r->bytes[i]);
        memcpy(buffers[i], data, r->bytes[i]);
        data += record_padded(r->bytes[i]);
    }
    r->result = probe(buffers[0], buffers[1], buffers[2], r->n);
    memcpy(data - record_padded(r->bytes[2]), buffers[2], r->bytes[2]);
    return data;
}

int main(int count, char **words) {
    int file = open(words[count - 1], O_RDWR);
    if (file < 0)
        return 1;
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (start == MAP_FAILED)
        return 1;
    char *rooms[] = {guarded_room(), guarded_room(), guarded_room()};
    for (char *at = start; at < start + size;)
        at = call((record *)at, rooms);
    return 0;
}
