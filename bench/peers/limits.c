/* The limits of this machine, as `tenon bench` has them. */
#include "driver/workload/limits.h"
#include "peer.h"

typedef struct state {
    tn_compilation compilation;
    const bench_problem *problem;
    int way, threads;
    tn_limit limit;
} state;

static void run(void *data) {
    const state *s = data;
    BENCH_SPREAD(s->threads, i, s->threads, s->limit.task(s->limit.closure, i, i + 1, i));
}

static void release(void *data) {
    tn_compilation_end(&((state *)data)->compilation);
}

/* "u8i8" has factors of type u8. */
static tn_type factor_type(const char *name) {
    for (tn_type type = TN_F16; type <= TN_U64; type++)
        if (!strncmp(name, tn_type_name(type), strlen(tn_type_name(type))))
            return type;
    return TN_F32;
}

static void make_limit(void *data) {
    state *s = data;
    const bench_problem *p = s->problem;
    s->limit = bench_is(p->operation, "peak")
                   ? tn_peak_limit(&s->compilation, factor_type(p->type), s->threads)
                   : tn_copy_limit(&s->compilation, (tn_copy_way)s->way, p->tensors[1],
                                   p->tensors[0], bench_size(p, "bytes"), s->threads);
}

/* With threads, a last way to copy is on a single one, which is the fastest at small sizes. */
bool bench_create(const bench_problem *problem, int way, bench_contender *contender) {
    if (way >= (bench_is(problem->operation, "peak") ? 1 : TN_COPY_WAYS + (problem->threads > 1)))
        return false;
    bool is_alone = way == TN_COPY_WAYS;
    state *s = bench_keep(&(state){.problem = problem,
                                   .way = is_alone ? TN_COPY_CACHED : way,
                                   .threads = is_alone ? 1 : problem->threads},
                          sizeof *s);
    s->compilation.options.target = bench_size(problem, "avx2_only") ? "x86-64-v3" : "host";
    if (!tn_try(&s->compilation.context, make_limit, s)) {
        fprintf(stderr, "bench: %s\n", s->compilation.context.error);
        exit(1);
    }
    *contender =
        (bench_contender){run, .release = release, .state = s, .operations = s->limit.work};
    BENCH_DESCRIBE(contender, "%s", is_alone ? "one thread" : s->limit.name);
    return true;
}
