/* Modules from text, for the tests of the JIT. */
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

/* A new empty folder, which goes when the program ends. */
const char *temporary_folder(void);

#endif
