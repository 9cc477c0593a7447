/* Reading and writing whole files, and making their folders. */
#include "driver/files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_folder(const char *path) {
    struct stat file;
    return !stat(path, &file) && S_ISDIR(file.st_mode);
}

bool tn_make_folders(tn_context *c, const char *folder) {
    if (is_folder(folder))
        return true;
    char *path = tn_format(c, "%s/", folder);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        if (mkdir(path, 0700) && errno != EEXIST)
            return false;
        *slash = '/';
    }
    bool is_made = is_folder(folder);
    errno = ENOTDIR;
    return is_made;
}

bool tn_write_all(int descriptor, tn_bytes bytes) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = write(descriptor, bytes.data + done, bytes.size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written < 0 ? 0 : (size_t)written;
    }
    return true;
}

static void close_file(void *file) {
    fclose(file);
}

tn_bytes tn_read_file(tn_compilation *compilation, const char *path, size_t limit,
                      const char *magic) {
    tn_context *c = &compilation->context;
    void **held_file = tn_hold(compilation, close_file), **held_bytes = tn_hold(compilation, free);
    FILE *file = *held_file = fopen(path, "rbe");
    size_t size = 0;
    for (size_t capacity = 1 << 16; file && size < limit && !feof(file) && !ferror(file);
         capacity *= 2) {
        capacity = capacity > limit ? limit : capacity;
        char *bytes = realloc(*held_bytes, capacity + 1);
        if (!bytes)
            tn_fail(c, TN_NOWHERE, "cannot read '%s': out of memory", path);
        *held_bytes = bytes;
        size += fread(bytes + size, 1, capacity - size, file);
        bytes[size] = 0;
        if (strncmp(bytes, magic, strlen(magic)) != 0)
            break;
    }
    if (!file || ferror(file))
        tn_fail(c, TN_NOWHERE, "cannot read '%s': %s", path, strerror(errno));
    fclose(file);
    *held_file = NULL;
    return (tn_bytes){*held_bytes, size};
}
