/* Outputs that are drafted in a folder of their own, and then replace their targets all or none. */
#include "driver/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

/* Whether both exist, and are one file. */
static bool is_same_file(const char *path, const char *other) {
    struct stat a, b;
    return !stat(path, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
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

static const char *folder_of(tn_context *c, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? tn_format(c, "%.*s", (int)(slash + 1 - path), path) : ".";
}

/* Follows symbolic links one at a time, since the last may lead to a file that is yet to be made,
 * or stand for a descriptor: /dev/stdout leads to /proc/self/fd/1. */
static void find_target(tn_context *c, tn_pending_file *pending) {
    const char *next = pending->path;
    for (int links = 0; links <= MOST_LINKS; links++) {
        const char *slash = strrchr(next, '/'), *name = slash ? slash + 1 : next;
        const char *folder = realpath(folder_of(c, next), tn_allocate(c, PATH_MAX));
        if (!folder)
            fail_to_write(c, pending->path, errno);
        pending->target = tn_format(c, "%s/%s", folder, name);
        char *link = tn_allocate(c, PATH_MAX + 1);
        if (readlink(pending->target, link, PATH_MAX) < 0)
            return;
        if (is_same_file(folder, "/proc/self/fd")) {
            pending->descriptor = (int)strtol(name, NULL, 10);
            return;
        }
        next = *link == '/' ? link : tn_format(c, "%s/%s", folder, link);
    }
    fail_to_write(c, pending->path, ELOOP);
}

void tn_protect_inputs(tn_compilation *compilation, const tn_kernel *kernel, const char *path) {
    tn_context *c = &compilation->context;
    if (kernel->where.file && is_same_file(path, kernel->where.file))
        tn_fail(c, TN_NOWHERE, "cannot write '%s': it is the source file '%s'", path,
                kernel->where.file);
    for (int i = 0; i < compilation->options.library_count; i++)
        if (is_same_file(path, compilation->options.libraries[i]))
            tn_fail(c, TN_NOWHERE, "cannot write '%s': it is the linked library '%s'", path,
                    compilation->options.libraries[i]);
}

static const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder == '/' ? folder : P_tmpdir;
}

static void make_folder(tn_compilation *compilation, tn_pending_file *pending, const char *parent) {
    tn_context *c = &compilation->context;
    char *folder = tn_format(c, "%s/.tenon-XXXXXX", parent);
    void **held = tn_hold(compilation, remove_folder);
    if (!(pending->folder = *held = mkdtemp(folder)))
        fail_to_write(c, pending->target ? pending->path : parent, errno);
    pending->file = tn_format(c, "%s/draft", folder);
}

tn_pending_file tn_file_begin(tn_compilation *compilation, const char *path) {
    tn_context *c = &compilation->context;
    tn_pending_file pending = {path, .descriptor = -1};
    find_target(c, &pending);
    struct stat old;
    bool exists = !stat(pending.target, &old);
    if (exists && (S_ISDIR(old.st_mode) || S_ISBLK(old.st_mode)))
        tn_fail(c, TN_NOWHERE, "cannot write '%s': it is not a regular file", path);
    pending.is_stream = pending.descriptor >= 0 || (exists && !S_ISREG(old.st_mode));

    /* A file can only be renamed within its file system. */
    make_folder(compilation, &pending,
                pending.is_stream ? temporary_folder() : folder_of(c, pending.target));
    return pending;
}

tn_pending_file tn_file_temporary(tn_compilation *compilation, const char *description) {
    tn_pending_file pending = {description, .descriptor = -1};
    make_folder(compilation, &pending, temporary_folder());
    return pending;
}

/* Gives 0 or an errno. Anything past the new bytes is cut off, if `truncates`. */
static int write_and_close(int descriptor, tn_bytes bytes, bool truncates) {
    if (descriptor < 0)
        return errno;
    bool is_written = tn_write_all(descriptor, bytes) &&
                      (!truncates || !ftruncate(descriptor, (off_t)bytes.size));
    int cause = is_written ? 0 : errno;
    return close(descriptor) && !cause ? errno : cause;
}

const char *tn_file_write(tn_context *c, const tn_pending_file *pending, const char *name,
                          tn_bytes bytes) {
    char *path = name ? tn_format(c, "%s/%s", pending->folder, name) : (char *)pending->file;
    if (name && strchr(name, '/'))
        tn_make_folders(c, folder_of(c, path));
    int cause =
        write_and_close(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), bytes, false);
    if (cause)
        fail_to_write(c, pending->path, cause);
    return path;
}

/* How a pending file reaches its target, and how that is undone. */
typedef struct replacement {
    enum {
        CREATE,    /* renamed to a target that does not exist */
        RENAME,    /* renamed over the old file */
        OVERWRITE, /* copied into the old file */
        SEND,      /* copied into a stream */
    } way;
    const char *backup;    /* for RENAME: another name of the old file */
    tn_bytes bytes, saved; /* for the last two: the new content, and for OVERWRITE the old */
} replacement;

/* Gives the pending file the old file's owner, mode and access control list, if that is allowed. */
static bool copy_permissions(tn_context *c, const tn_pending_file *pending,
                             const struct stat *old) {
    static const char acl_name[] = "system.posix_acl_access";
    char *acl = tn_allocate(c, XATTR_SIZE_MAX);
    ssize_t size = getxattr(pending->target, acl_name, acl, XATTR_SIZE_MAX);
    removexattr(pending->file, acl_name); /* the folder may have handed one down */
    return !chown(pending->file, old->st_uid, old->st_gid) &&
           (size < 0 || !setxattr(pending->file, acl_name, acl, (size_t)size, 0)) &&
           !chmod(pending->file, old->st_mode & ALLPERMS);
}

static tn_bytes read_whole(tn_compilation *compilation, const char *path) {
    return tn_read_file(compilation, path, SIZE_MAX / 4, "");
}

/* Renaming is best, as no reader sees half a file. But it would part a file from its hard links,
 * and from an owner to whom this user cannot give files. */
static replacement plan_replacement(tn_compilation *compilation, const tn_pending_file *pending) {
    tn_context *c = &compilation->context;
    struct stat old;
    if (stat(pending->target, &old))
        return (replacement){.way = CREATE};
    if (!pending->is_stream && old.st_nlink == 1 && copy_permissions(c, pending, &old)) {
        const char *backup = tn_format(c, "%s/old", pending->folder);
        if (!link(pending->target, backup))
            return (replacement){RENAME, .backup = backup};
    }
    replacement r = {pending->is_stream ? SEND : OVERWRITE,
                     .bytes = read_whole(compilation, pending->file)};
    if (r.way == OVERWRITE)
        r.saved = read_whole(compilation, pending->path);
    return r;
}

static int overwrite(const tn_pending_file *pending, tn_bytes bytes) {
    return write_and_close(open(pending->target, O_WRONLY | O_CLOEXEC), bytes, true);
}

/* A reader that has left gives an error, rather than a SIGPIPE that ends the caller's program. */
static int send_to_stream(const tn_pending_file *pending, tn_bytes bytes) {
    int descriptor = pending->descriptor < 0
                         ? open(pending->target, O_WRONLY | O_NOCTTY | O_CLOEXEC)
                         : fcntl(pending->descriptor, F_DUPFD_CLOEXEC, 0);
    sigset_t broken_pipe, before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    int cause = write_and_close(descriptor, bytes, false);
    if (cause == EPIPE)
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause;
}

/* Gives 0 or an errno. */
static int replace(const tn_pending_file *pending, const replacement *r) {
    switch (r->way) {
    case SEND: return 0;
    case OVERWRITE: return overwrite(pending, r->bytes);
    default: return rename(pending->file, pending->target) ? errno : 0;
    }
}

static void undo(const tn_pending_file *pending, const replacement *r) {
    if (r->way == CREATE)
        unlink(pending->target);
    else if (r->way == RENAME)
        rename(r->backup, pending->target);
    else if (r->way == OVERWRITE)
        overwrite(pending, r->saved);
}

/* A device such as /dev/null may take any number of outputs. */
static void check_distinct(tn_context *c, const tn_pending_file *a, const tn_pending_file *b) {
    struct stat file;
    if ((!strcmp(a->target, b->target) || is_same_file(a->target, b->target)) &&
        (stat(a->target, &file) || !S_ISCHR(file.st_mode)))
        tn_fail(c, TN_NOWHERE, "two outputs would be written to '%s'%s", a->path,
                strcmp(a->path, b->path) ? tn_format(c, ", which is also '%s'", b->path) : "");
}

void tn_files_commit(tn_compilation *compilation, const tn_pending_file *files, int count) {
    tn_context *c = &compilation->context;
    replacement *plans = TN_NEW(c, replacement, count);
    for (int i = 0; i < count; i++) {
        for (int earlier = 0; earlier < i; earlier++)
            check_distinct(c, &files[earlier], &files[i]);
        plans[i] = plan_replacement(compilation, &files[i]);
    }
    /* Streams go first: they may wait long for a reader, and cannot be taken back. */
    for (int i = 0; i < count; i++) {
        int cause = plans[i].way == SEND ? send_to_stream(&files[i], plans[i].bytes) : 0;
        if (cause)
            fail_to_write(c, files[i].path, cause);
    }
    for (int i = 0; i < count; i++) {
        int cause = replace(&files[i], &plans[i]);
        if (!cause)
            continue;
        int changed = i + (plans[i].way == OVERWRITE); /* that may have failed halfway */
        for (int done = 0; done < changed; done++)
            undo(&files[done], &plans[done]);
        fail_to_write(c, files[i].path, cause);
    }
}
