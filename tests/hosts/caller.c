/* A program that links kernels and watches their threads, for test_hosts.sh: caller CASE.
 * It exits with 0 or the line at fault. */
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <fpu_control.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <tenon/runtime.h>
#include <unistd.h>

#define CHECK(test) ((test) ? (void)0 : _exit(__LINE__))

int halve(const float *from, float *to, int64_t count);
int halve_on_three(const float *from, float *to, int64_t count);

enum { N = 4096 };
static float x[N], y[N];

/* Counts threads, and refuses them as a limit on processes does. */
static atomic_int made, alive, most_alive = INT_MAX;

typedef struct start {
    void *(*routine)(void *data), *data;
} start;

static void *run_counted(void *data) {
    const start *s = data;
    void *result = s->routine(s->data);
    alive--;
    return result;
}

__attribute__((visibility("default"))) int
pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*routine)(void *), void *arg) {
    static start starts[1000];
    if (alive >= most_alive)
        return EAGAIN;
    alive++;
    CHECK(made < 1000);
    starts[made] = (start){routine, arg};
    return ((__typeof__(pthread_create) *)dlsym(RTLD_NEXT, "pthread_create"))(
        thread, attr, run_counted, &starts[made++]);
}

static void expect_halves(uint32_t bits, uint32_t half) {
    for (int i = 0; i < N; i++)
        memcpy(&x[i], &bits, sizeof bits);
    CHECK(halve(x, y, N) == TN_OK);
    for (int i = 0; i < N; i++) {
        memcpy(&bits, &y[i], sizeof bits);
        CHECK(bits == half);
    }
}

static void flush_to_zero(bool is_on) {
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr((__builtin_ia32_stmxcsr() & ~0x8040U) | (is_on ? 0x8040U : 0));
#else
    fpu_control_t control;
    _FPU_GETCW(control);
    _FPU_SETCW((control & ~(1U << 24)) | (is_on ? 1U << 24 : 0));
#endif
}

/* Half of the subnormal with the bits 5 is 2 or 3, or 0 if flushed. */
static void follow_modes(void) {
    expect_halves(5, 2);
    fesetround(FE_UPWARD);
    expect_halves(5, 3);
    fesetround(FE_TONEAREST);
    flush_to_zero(true);
    expect_halves(5, 0);
    flush_to_zero(false);
    expect_halves(5, 2);
}

/* A pool whose threads round downwards. */
static void run_rounding_down(void *data, void (*work)(void *job, int i), void *job, int count) {
    (void)data;
    fenv_t callers;
    fegetenv(&callers);
    for (int i = 0; i < count; i++) {
        flush_to_zero(false);
        fesetround(FE_DOWNWARD);
        work(job, i);
        CHECK(fegetround() == FE_DOWNWARD);
    }
    fesetenv(&callers);
}

static void check_modes(void) {
    tn_set_thread_count(3);
    follow_modes();
    fesetround(FE_UPWARD);
    expect_halves(5, 3);
    fesetround(FE_TONEAREST);
#pragma omp parallel num_threads(3)
    CHECK(fegetround() == FE_TONEAREST);
    static const tn_thread_pool pool = {run_rounding_down, NULL, 3};
    tn_set_thread_pool(&pool);
    follow_modes();
}

/* Loops with work for 2 to 8 threads use one team, and a kernel's own limit keeps that small. */
static void check_team(void) {
    tn_set_thread_count(8);
    CHECK(!halve_on_three(x, y, N) && alive == 2);
    CHECK(!halve(x, y, 32) && alive == 7);
    int before = made;
    for (int64_t i = 0; i < 30; i++)
        CHECK(!halve(x, y, 16 * (2 + i * 3 % 7)));
    CHECK(made == before);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    if (!strcmp(argv[1], "modes")) {
        check_modes();
    } else if (!strcmp(argv[1], "team")) {
        check_team();
    } else {
        if (!strcmp(argv[1], "few-threads"))
            most_alive = 6;
        else
            CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 256 << 20}));
        tn_set_thread_count(200);
        expect_halves(4, 2);
        CHECK(alive > 0 && alive < 199);
    }
    return 0;
}
