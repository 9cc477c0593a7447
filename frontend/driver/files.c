#include "frontend/driver/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool tn_is_folder(const char *path) {
    struct stat file;
    return !stat(path, &file) && S_ISDIR(file.st_mode);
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

static _Noreturn void fail_to_write(tn_context *c, const char *path, int cause) {
    tn_fail(c, TN_NOWHERE, "cannot write '%s': %s", path, strerror(cause));
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place) {
    (void)file, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void remove_folder(void *folder) {
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* Where a symbolic link leads, so that the link itself survives. */
static const char *final_path(tn_context *c, const char *path) {
    struct stat file;
    if (stat(path, &file))
        return path;
    if (!S_ISREG(file.st_mode))
        tn_fail(c, TN_NOWHERE, "cannot write '%s': it is not a regular file", path);
    const char *real = realpath(path, tn_allocate(c, PATH_MAX));
    return real ? real : path;
}

tn_file_draft tn_draft_begin(tn_compilation *compilation, const char *path) {
    tn_context *c = &compilation->context;
    const char *target = final_path(c, path), *slash = strrchr(target, '/');
    /* With "./" in front, no tool takes the folder's name for an option. */
    char *folder = tn_format(c, "%s%.*s.tenon-XXXXXX", *target == '/' ? "" : "./",
                             slash ? (int)(slash + 1 - target) : 0, target);
    void **held = tn_hold(compilation, remove_folder);
    if (!(*held = mkdtemp(folder)))
        fail_to_write(c, path, errno);
    return (tn_file_draft){target, folder, tn_format(c, "%s/draft", folder)};
}

const char *tn_draft_write(tn_context *c, const tn_file_draft *draft, const char *name,
                           tn_bytes bytes) {
    char *path = name ? tn_format(c, "%s/%s", draft->folder, name) : (char *)draft->file;
    for (char *slash = path + strlen(draft->folder); name && (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, 0700);
        *slash = '/';
    }
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        fail_to_write(c, draft->path, errno);
    int cause = tn_write_all(descriptor, bytes) ? 0 : errno;
    if (close(descriptor) || cause)
        fail_to_write(c, draft->path, cause ? cause : errno);
    return path;
}

void tn_drafts_commit(tn_context *c, const tn_file_draft *drafts, int count) {
    const char **backups = TN_NEW(c, const char *, count);
    bool *is_new = TN_NEW(c, bool, count);
    for (int i = 0; i < count; i++) {
        backups[i] = tn_format(c, "%s/old", drafts[i].folder);
        is_new[i] = link(drafts[i].path, backups[i]) && errno == ENOENT;
    }
    for (int i = 0; i < count; i++) {
        if (!rename(drafts[i].file, drafts[i].path))
            continue;
        int cause = errno;
        for (int moved = 0; moved < i; moved++)
            if (is_new[moved])
                unlink(drafts[moved].path);
            else
                rename(backups[moved], drafts[moved].path);
        fail_to_write(c, drafts[i].path, cause);
    }
}
