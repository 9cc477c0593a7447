/* Parallel loops and scratch memory. */
#include "tests/support/expect.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <tenon/runtime.h>
#include <unistd.h>

enum { MOST = 40 };

typedef struct tally {
    int visits[MOST], owner[MOST], calls[MOST], empty_calls[MOST], inner_threads[MOST];
} tally;

static void count_visits(void *closure, int64_t begin, int64_t end, int64_t worker) {
    tally *t = closure;
    t->calls[worker]++;
    t->empty_calls[worker] += begin >= end;
    t->inner_threads[worker] = tn_thread_count();
    for (int64_t i = begin; i < end; i++) {
        t->visits[i]++;
        t->owner[i] = (int)worker;
    }
}

static tally covered(int begin, int end, int workers, int parts) {
    tally t = {0};
    tn_parallel_for(count_visits, &t, begin, end, workers, 0);
    for (int i = 0; i < MOST; i++) {
        assert_int_equal(t.visits[i], i >= begin && i < end);
        assert_int_equal(t.calls[i] > 0, i < parts);
        assert_int_equal(t.empty_calls[i], 0);
    }
    return t;
}

TEST(each_iteration_runs_once) {
    tn_set_thread_count(3);
    assert_int_equal(tn_thread_count(), 3);
    covered(5, 5, 3, 0);
    covered(7, 2, 3, 0);
    covered(4, 5, 3, 1);
    covered(0, 40, 1, 1);
    covered(3, 5, 8, 2);
    covered(1, 38, 2, 2);
    assert_int_equal(covered(2, 33, 8, 3).inner_threads[2], 1);
}

static void run_backwards(void *data, void (*work)(void *job, int i), void *job, int count) {
    ++*(int *)data;
    while (count--)
        work(job, count);
}

TEST(an_application_can_supply_the_pool) {
    int runs = 0;
    tn_thread_pool pool = {run_backwards, &runs, 5};
    tn_set_thread_count(0);
    tn_set_thread_pool(&pool);
    assert_int_equal(tn_thread_count(), 5);
    tally t = covered(0, 23, 9, 5);
    assert_int_equal(t.inner_threads[4], 1);
    for (int i = 0; i < 23; i++) {
        assert_int_equal(t.owner[i], i < 8 ? i / 4 : 2 + (i - 8) / 5);
        assert_int_equal(t.calls[t.owner[i]], 1);
    }
    tn_set_thread_count(2);
    covered(0, 23, 9, 2);
    tn_set_thread_pool(NULL);
    covered(0, 23, 9, 2);
    assert_int_equal(runs, 2);
}

typedef struct race {
    tally t;
    atomic_int done;
} race;

/* Worker 1 is stuck in its first piece until all the rest is done, or it has lost hope. */
static void stall_one_worker(void *closure, int64_t begin, int64_t end, int64_t worker) {
    race *r = closure;
    usleep(100);
    for (int tries = 0; worker == 1 && r->done + end - begin < MOST && tries < 5000; tries++)
        usleep(1000);
    count_visits(&r->t, begin, end, worker);
    r->done += (int)(end - begin);
}

TEST(free_threads_take_over_from_a_slow_one) {
    tn_set_thread_count(4);
    race r = {0};
    tn_parallel_for(stall_one_worker, &r, 0, MOST, 2, 0);
    for (int i = 0; i < MOST; i++) {
        assert_int_equal(r.t.visits[i], 1);
        assert_int_equal(r.t.owner[i], i == 20 || i == 21);
    }
}

TEST(a_forked_child_runs_serially) {
    tn_set_thread_count(2);
    covered(0, 9, 2, 2);
    pid_t child = fork();
    if (!child) {
        alarm(10);
        tally t = {0};
        tn_parallel_for(count_visits, &t, 0, 9, 2, 0);
        _exit(t.visits[8] == 1 && !t.calls[1] && tn_thread_count() == 1 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

static long page_faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

static void *use_scratch(size_t bytes) {
    void *memory = tn_scratch_acquire(bytes);
    assert_non_null(memory);
    assert_int_equal((uintptr_t)memory % 64, 0);
    tn_scratch_release(memset(memory, 1, bytes));
    return memory;
}

TEST(scratch_is_reused) {
    static const size_t sizes[] = {0, 1, 5000, 300000, 1 << 20, 5 << 20};
    void *first[TN_COUNT(sizes)];
    for (int i = 0; i < TN_COUNT(sizes); i++)
        first[i] = use_scratch(sizes[i]);
    long faults = page_faults();
    for (int i = 1; i < TN_COUNT(sizes); i++)
        assert_ptr_equal(use_scratch(sizes[i]), first[i]);
    assert_in_range(page_faults() - faults, 0, 16);
    assert_null(tn_scratch_acquire(SIZE_MAX - 8));
    tn_scratch_release(NULL);
    tn_scratch_trim();
}

static void *hold_blocks(void *mark) {
    enum { HELD = 30, BYTES = 200 };
    for (size_t round = 0; round < 200; round++) {
        char *blocks[HELD], *expected = memset((char[BYTES]){0}, *(char *)mark, BYTES);
        for (size_t i = 0; i < HELD; i++)
            blocks[i] = memcpy(tn_scratch_acquire(BYTES + (round * i) % 3000), expected, BYTES);
        for (size_t i = 0; i < HELD; i++) {
            if (memcmp(blocks[i], expected, BYTES) != 0)
                return NULL;
            tn_scratch_release(blocks[i]);
        }
    }
    return mark;
}

TEST(threads_never_share_a_block) {
    pthread_t threads[4];
    char marks[] = "abcd";
    for (int i = 0; i < TN_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, hold_blocks, &marks[i]), 0);
    for (int i = 0; i < TN_COUNT(threads); i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        assert_ptr_equal(result, &marks[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_iteration_runs_once),
        cmocka_unit_test(an_application_can_supply_the_pool),
        cmocka_unit_test(free_threads_take_over_from_a_slow_one),
        cmocka_unit_test(a_forked_child_runs_serially),
        cmocka_unit_test(scratch_is_reused),
        cmocka_unit_test(threads_never_share_a_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
