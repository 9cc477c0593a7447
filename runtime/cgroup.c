/* Reads the CPU quota of the process's control groups, of version 1 or 2. */
#include "runtime/system.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A line of /proc/self/mountinfo: the group `root` appears as the folder `point`. */
typedef struct mount {
    char *root, *point, *type, *options;
} mount;

static int fewer(int a, int b) {
    return a < b ? a : b;
}

/* The number that is word `index` of the file, or 0 if that is "max" or cannot be read. */
static long long read_number(const char *folder, const char *name, int index) {
    char *path, word[32] = "";
    if (asprintf(&path, "%s/%s", folder, name) < 0)
        return 0;
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return 0;
    while (index >= 0 && fscanf(file, "%31s", word) == 1)
        index--;
    fclose(file);
    return index < 0 ? strtoll(word, NULL, 10) : 0;
}

static int cpus_of(const char *folder, bool is_v2) {
    long long quota = read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota <= 0)
        return INT_MAX;
    long long period = read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_period_us", is_v2);
    return period > 0 && quota / period < INT_MAX ? (int)((quota - 1) / period + 1) : INT_MAX;
}

/* A group is also held to the quotas of those above it. */
static int cpus_under(mount m, const char *group, bool is_v2) {
    size_t hidden = strcmp(m.root, "/") ? strlen(m.root) : 0;
    char *folder;
    if (strncmp(group, m.root, hidden) != 0 || (group[hidden] && group[hidden] != '/') ||
        asprintf(&folder, "%s%s/", m.point, group + hidden) < 0)
        return INT_MAX;
    int cpus = INT_MAX;
    for (char *slash; (slash = strrchr(folder + strlen(m.point), '/'));) {
        *slash = 0;
        cpus = fewer(cpus, cpus_of(folder, is_v2));
    }
    free(folder);
    return cpus;
}

/* mountinfo writes a space or a backslash in a path as three octal digits: "\040". */
static char *unescape(char *path) {
    for (char *at = path; (at = strchr(at, '\\')) && strspn(at + 1, "01234567") >= 3; at++) {
        *at = (char)((at[1] - '0') * 64 + (at[2] - '0') * 8 + at[3] - '0');
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
    return path;
}

/* Cuts the text after its next `count` words, and gives the last of them. */
static char *take_words(char **text, int count) {
    char *word = NULL;
    while (count--)
        word = strsep(text, " \n");
    return word;
}

/* id parent device root point options [tags] - type source options */
static bool parse_mount(char *line, mount *m) {
    char *rest = strstr(line, " - ");
    m->root = take_words(&line, 4);
    m->point = take_words(&line, 1);
    if (!rest || !line || line > rest)
        return false;
    m->root = unescape(m->root);
    m->point = unescape(m->point);
    m->type = take_words(&rest, 3);
    m->options = take_words(&rest, 2);
    return m->options;
}

static bool lists_cpu(char *list) {
    for (const char *item; (item = strsep(&list, ","));)
        if (!strcmp(item, "cpu"))
            return true;
    return false;
}

static int cpus_of_group(const char *group, bool is_v2) {
    FILE *file = fopen("/proc/self/mountinfo", "re");
    if (!file)
        return INT_MAX;
    int cpus = INT_MAX;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        mount m;
        if (parse_mount(line, &m) && !strcmp(m.type, is_v2 ? "cgroup2" : "cgroup") &&
            (is_v2 || lists_cpu(m.options)))
            cpus = fewer(cpus, cpus_under(m, group, is_v2));
    }
    free(line);
    fclose(file);
    return cpus;
}

/* Each line is id:controllers:group, and that of version 2 names no controllers. */
int tn_cgroup_cpus(void) {
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return INT_MAX;
    int cpus = INT_MAX;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (group && (!*controllers || lists_cpu(controllers)))
            cpus = fewer(cpus, cpus_of_group(group, !*controllers));
    }
    free(line);
    fclose(file);
    return cpus;
}
