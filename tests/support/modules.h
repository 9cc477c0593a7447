/* For tests that call the public API themselves, where a trial would not do. */
#ifndef TESTS_SUPPORT_MODULES_H
#define TESTS_SUPPORT_MODULES_H

#include "tests/support/expect.h"

/* Fails the test if the text does not compile. The kernel is gone by the time it returns. */
tn_module *compile_text(const char *text, const tn_options *options);

/* Compiling is refused, with `part` in the message. */
void expect_jit_refusal(const char *text, const tn_options *options, const char *part);

/* Y = X + 1 over `N` i32, and whether a module computes that. */
#define INCREMENT "kernel increment(X: i32[N]) -> (Y: i32[N]) { Y[i] = X[i] + 1 }\n"
bool increments(const tn_module *module);

/* An intrinsic that can stand for that kernel's loop, and a function for its extern symbol. */
#define STEP_INTRINSIC                                                                             \
    "intrinsic step(x: i32[L]) -> (y: i32[L]) extern(add_one) { y[i] = x[i] + 1 }\n"
void add_one(const int32_t *x, int32_t *y, int64_t count);

/* The program after a pass of the lowering, for x86-64-v4. `steps` may be null. */
const char *show_after(const char *pass, const char *text, const char *steps);

/* Zeros that take memory only where they are touched; munmap frees them. Skips the test if the
 * system refuses so many. */
void *reserve_memory(size_t bytes);

/* A new empty folder, which goes when the program ends. */
const char *temporary_folder(void);

#endif
