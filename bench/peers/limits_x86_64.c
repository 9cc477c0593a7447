/* The limits of an x86-64 machine: multiplications that touch no memory, and plain copies. */
#include "peer.h"

#include <immintrin.h>

enum { ROUNDS = 100000, CHAINS = 12 };

/* Twelve independent chains hide the latency of any of these instructions. */
#define DEFINE_PEAK(function, instruction, r)                                                      \
    static void function(void) {                                                                   \
        int64_t count = ROUNDS;                                                                    \
        __asm__ volatile("vzeroall\n"                                                              \
                         "1:\n"                                                                    \
                         ".irp i,0,1,2,3,4,5,6,7,8,9,10,11\n" instruction " %%" r "14, %%" r       \
                         "15, %%" r "\\i\n"                                                        \
                         ".endr\n"                                                                 \
                         "dec %0\n"                                                                \
                         "jnz 1b\n"                                                                \
                         "vzeroupper"                                                              \
                         : "+r"(count)                                                             \
                         :                                                                         \
                         : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",   \
                           "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");  \
    }

DEFINE_PEAK(f32_512, "vfmadd231ps", "zmm")
DEFINE_PEAK(f64_512, "vfmadd231pd", "zmm")
DEFINE_PEAK(bf16_512, "vdpbf16ps", "zmm")
DEFINE_PEAK(i8_512, "vpdpbusd", "zmm")
DEFINE_PEAK(f32_256, "vfmadd231ps", "ymm")
DEFINE_PEAK(f64_256, "vfmadd231pd", "ymm")
DEFINE_PEAK(i8_256, "vpmaddwd", "ymm")

typedef struct peak {
    const char *types, *name;
    bool is_usable;
    void (*loop)(void);
    int products; /* in one instruction */
    int threads;
} peak;

static void run_peak(void *state) {
    const peak *p = state;
    BENCH_SPREAD(p->threads, i, p->threads, p->loop());
}

static bool create_peak(const bench_problem *problem, bool is_wide, bench_contender *contender) {
    int threads = problem->threads;
    const peak peaks[] = {
        {"bf16", "vdpbf16ps zmm", is_wide && __builtin_cpu_supports("avx512bf16"), bf16_512, 32,
         threads},
        {"u8i8 i8i8", "vpdpbusd zmm", is_wide && __builtin_cpu_supports("avx512vnni"), i8_512, 64,
         threads},
        {"f32 bf16", "vfmadd231ps zmm", is_wide, f32_512, 16, threads},
        {"f64", "vfmadd231pd zmm", is_wide, f64_512, 8, threads},
        {"u8i8 i8i8", "vpmaddwd ymm", true, i8_256, 16, threads},
        {"f32 bf16", "vfmadd231ps ymm", true, f32_256, 8, threads},
        {"f64", "vfmadd231pd ymm", true, f64_256, 4, threads},
    };
    const char *type = bench_is(problem->type, "f16") ? "f32" : problem->type;
    for (const peak *p = peaks; p < peaks + sizeof peaks / sizeof *peaks; p++) {
        if (p->is_usable && strstr(p->types, type)) {
            *contender =
                (bench_contender){.run = run_peak,
                                  .state = bench_keep(p, sizeof *p),
                                  .operations = 2.0 * ROUNDS * CHAINS * p->products * threads};
            BENCH_DESCRIBE(contender, "%s", p->name);
            return true;
        }
    }
    return false;
}

typedef void line_copier(char *to, const char *from, size_t bytes);

#define DEFINE_COPY(function, features, vector, load, store)                                       \
    __attribute__((target(features))) static void function(char *to, const char *from,             \
                                                           size_t bytes) {                         \
        for (size_t i = 0; i < bytes; i += sizeof(vector))                                         \
            store((vector *)(to + i), load((const vector *)(from + i)));                           \
    }

DEFINE_COPY(store_512, "avx512f", __m512i, _mm512_loadu_si512, _mm512_store_si512)
DEFINE_COPY(stream_512, "avx512f", __m512i, _mm512_loadu_si512, _mm512_stream_si512)
DEFINE_COPY(store_256, "avx2", __m256i, _mm256_loadu_si256, _mm256_store_si256)
DEFINE_COPY(stream_256, "avx2", __m256i, _mm256_loadu_si256, _mm256_stream_si256)

static void library_copy(char *to, const char *from, size_t bytes) {
    memcpy(to, from, bytes);
}

typedef struct copy {
    line_copier *lines;
    bool streams;
    char *to;
    const char *from;
    size_t bytes;
    int threads;
} copy;

static void copy_share(const copy *c, size_t start, size_t bytes) {
    c->lines(c->to + start, c->from + start, bytes);
    if (c->streams)
        _mm_sfence();
}

/* Each thread takes whole cache lines of the destination, and the caller what is left. */
static void run_copy(void *state) {
    const copy *c = state;
    size_t head = -(uintptr_t)c->to % 64;
    head = head < c->bytes ? head : c->bytes;
    size_t share = (c->bytes - head) / (size_t)c->threads / 64 * 64;
    size_t end = head + share * (size_t)c->threads;
    memcpy(c->to, c->from, head);
    BENCH_SPREAD(c->threads, i, c->threads, copy_share(c, head + (size_t)i * share, share));
    memcpy(c->to + end, c->from + end, c->bytes - end);
}

/* With threads, the last way is a single thread, which is the fastest at small sizes. */
static bool create_copy(const bench_problem *problem, int way, bool is_wide,
                        bench_contender *contender) {
    static const char *const names[] = {"memcpy", "vector stores", "streaming stores",
                                        "one thread"};
    if (way > (problem->threads > 1 ? 3 : 2))
        return false;
    line_copier *store = is_wide ? store_512 : store_256;
    line_copier *ways[] = {library_copy, store, is_wide ? stream_512 : stream_256, store};
    copy c = {ways[way],
              way == 2,
              problem->tensors[1],
              problem->tensors[0],
              (size_t)bench_size(problem, "bytes"),
              way == 3 ? 1 : problem->threads};
    *contender = (bench_contender){.run = run_copy, .state = bench_keep(&c, sizeof c)};
    BENCH_DESCRIBE(contender, "%s", names[way]);
    return true;
}

bool bench_create(const bench_problem *problem, int way, bench_contender *contender) {
    if (!__builtin_cpu_supports("avx2"))
        return false;
    bool is_wide = __builtin_cpu_supports("avx512f") && !bench_size(problem, "avx2_only");
    if (bench_is(problem->operation, "peak"))
        return way == 0 && create_peak(problem, is_wide, contender);
    return bench_is(problem->operation, "copy") && create_copy(problem, way, is_wide, contender);
}
