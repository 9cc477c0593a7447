/* The default number of threads under a CPU quota, on mocks of /proc and /sys. */
#include "runtime/system.h"
#include "tests/support/expect.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tenon/runtime.h>
#include <unistd.h>

typedef struct mock {
    const char *path, *text;
} mock;

static const mock *mocks;

FILE *__real_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode) {
    for (const mock *m = mocks; m && m->path; m++)
        if (!strcmp(m->path, path))
            return fmemopen((void *)m->text, strlen(m->text), "r");
    return mocks ? NULL : __real_fopen(path, mode);
}

/* OpenMP on a machine with 32 processors. */
static int openmp_threads = 32;

int __wrap_omp_get_num_procs(void);
int __wrap_omp_get_num_procs(void) {
    return 32;
}

int __wrap_omp_get_max_threads(void);
int __wrap_omp_get_max_threads(void) {
    return openmp_threads;
}

#define FILES(groups, mounts, ...)                                                                 \
    ((mock[]){{"/proc/self/cgroup", groups}, {"/proc/self/mountinfo", mounts}, __VA_ARGS__, {0}})
#define V2 "1 0 8:1 / / rw - ext4 /dev/a rw\n9 1 0:5 / /g rw shared:4 - cgroup2 cgroup2 rw\n"

static void expect_cpus(int cpus, const mock *files) {
    mocks = files;
    int found = tn_cgroup_cpus();
    mocks = NULL;
    assert_int_equal(found, cpus);
}

TEST(reads_version_2) {
    expect_cpus(3, FILES("0::/\n", V2, {"/g/cpu.max", "250000 100000\n"}));
    expect_cpus(1, FILES("0::/a\n", V2, {"/g/a/cpu.max", "1000 100000\n"}));
    expect_cpus(INT_MAX, FILES("0::/a\n", V2, {"/g/a/cpu.max", "max 100000\n"},
                               {"/g/b/cpu.max", "100 100\n"}, {"/a/cpu.max", "100 100\n"}));
    expect_cpus(2, FILES("0::/a/b:c\n", V2, {"/g/a/b:c/cpu.max", "400 100\n"},
                         {"/g/a/cpu.max", "200 100\n"}, {"/g/cpu.max", "max 100\n"}));
}

/* A container sees its own group, here "/x y", at the top of the mount. */
TEST(reads_version_1) {
    static const char groups[] = "4:cpuset:/other\n3:cpuacct,cpu:/x y/job\n0::/\n";
    static const char mounts[] = V2 "5 1 0:6 / /set rw - cgroup cgroup rw,cpuset\n"
                                    "6 1 0:7 /x /part rw - cgroup cgroup rw,cpuacct,cpu\n"
                                    "7 1 0:7 /x\\040y /cpu rw - cgroup cgroup rw,cpuacct,cpu\n";
    expect_cpus(4, FILES(groups, mounts, {"/cpu/job/cpu.cfs_quota_us", "-1\n"},
                         {"/cpu/job/cpu.cfs_period_us", "100\n"},
                         {"/cpu/cpu.cfs_quota_us", "200\n"}, {"/cpu/cpu.cfs_period_us", "50\n"},
                         {"/set/cpu.cfs_quota_us", "1\n"}, {"/set/cpu.cfs_period_us", "1\n"}));
}

TEST(takes_what_it_cannot_read_for_no_quota) {
    expect_cpus(INT_MAX, (mock[]){{0}});
    expect_cpus(INT_MAX, FILES("\n0\n0:\n0::/\n", "\n - \n1 2 3 4 5 6 - cgroup2\n1 - a b c d e\n",
                               {"/g/cpu.max", "1 1\n"}));
    expect_cpus(INT_MAX, FILES("0::/\n", V2, {"/g/cpu.max", "100\n"}));
    expect_cpus(INT_MAX, FILES("0::/\n", V2, {"/g/cpu.max", "100 0\n"}));
    expect_cpus(INT_MAX, FILES("0::/\n", V2, {"/g/cpu.max", "9000000000000 1\n"}));
}

/* The quota is read once, so each count is taken by a process of its own. */
static int threads_under_quota(const char *variable, const char *choice) {
    pid_t child = fork();
    if (!child) {
        execle("/proc/self/exe", "test_cgroup", choice, NULL, (const char *[]){variable, NULL});
        _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WEXITSTATUS(status);
}

static int count_threads(const char *choice) {
    mocks = FILES("0::/\n", V2, {"/g/cpu.max", "300 100\n"});
    tn_set_thread_count(strcmp(choice, "tenon") ? 0 : 40);
    openmp_threads = strcmp(choice, "openmp") ? 32 : 8;
    int threads = tn_thread_count();
    mocks = NULL;
    return threads;
}

TEST(the_quota_limits_only_the_default) {
    assert_int_equal(threads_under_quota(NULL, "none"), 3);
    assert_int_equal(threads_under_quota("OMP_NUM_THREADS=32", "none"), 32);
    assert_int_equal(threads_under_quota(NULL, "tenon"), 40);
    assert_int_equal(threads_under_quota(NULL, "openmp"), 8);
}

int main(int argc, char **argv) {
    if (argc > 1)
        return count_threads(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_version_2),
        cmocka_unit_test(reads_version_1),
        cmocka_unit_test(takes_what_it_cannot_read_for_no_quota),
        cmocka_unit_test(the_quota_limits_only_the_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
