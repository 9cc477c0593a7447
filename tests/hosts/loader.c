/* A program that loads kernels with dlopen, for test_hosts.sh: loader CASE LIBRARY [LIBRARY].
 * It does not link OpenMP, which would keep that loaded. It exits with 0 or the line at fault. */
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>
#include <sys/wait.h>
#include <tenon/tenon.h>
#include <unistd.h>

#define CHECK(test) ((test) ? (void)0 : _exit(__LINE__))
#define FIND(library, function) ((__typeof__(function) *)dlsym(library, #function))

enum { N = 4096 };
static float x[N] = {[N - 1] = 6}, y[N];

int halve(const float *from, float *to, int64_t count);
int count_threads(void);

static void *call_halve(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    y[N - 1] = 0;
    CHECK(!FIND(library, halve)(x, y, N) && y[N - 1] == 3);
    return library;
}

static void *compile_halve(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    tn_kernel *kernel =
        FIND(library, tn_kernel_parse)("kernel f(X: f32[4096]) -> (Y: f32[4096]) { Y[i] = X[i] / 2 "
                                       "} schedule f { Y.parallel(i) }");
    tn_module *module = FIND(library, tn_jit)(kernel, NULL);
    y[N - 1] = 0;
    CHECK(module && !FIND(library, tn_module_call)(module, (void *[]){x, y}) && y[N - 1] == 3);
    FIND(library, tn_module_free)(module);
    FIND(library, tn_kernel_free)(kernel);
    return library;
}

/* OpenMP's idle threads run its code, so it must stay when the library goes. */
static void unload(void *(*use)(const char *path), const char *path) {
    for (int round = 0; round < 2; round++) {
        CHECK(!dlclose(use(path)));
        CHECK(!dlopen(path, RTLD_NOW | RTLD_NOLOAD));
        CHECK(dlopen("libgomp.so.1", RTLD_NOW | RTLD_NOLOAD) ||
              dlopen("libomp.so.5", RTLD_NOW | RTLD_NOLOAD));
    }
}

/* The child has threads unless its parent has used OpenMP, through `first`. */
static void load_after_fork(const char *path, const char *first) {
    if (first)
        call_halve(first);
    if (!fork()) {
        alarm(20);
        CHECK(FIND(call_halve(path), count_threads)() == (first ? 1 : 2));
        _exit(0);
    }
    int status = -1;
    wait(&status);
    CHECK(status == 0);
    CHECK(FIND(call_halve(path), count_threads)() == 2);
}

int main(int argc, char **argv) {
    CHECK(argc >= 3);
    if (!strcmp(argv[1], "fork"))
        load_after_fork(argv[2], argv[3]);
    else
        unload(strcmp(argv[1], "jit") ? call_halve : compile_halve, argv[2]);
    return 0;
}
