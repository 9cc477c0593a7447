/* Calls the kernel of several/twice.tn, with enough work for threads. */
#include "twice.h"

enum { COUNT = 1 << 20 };
static int32_t x[COUNT], y[COUNT];

int main(void) {
    for (int n = 0; n < COUNT; n++)
        x[n] = n;
    int wrong = twice(x, y, COUNT);
    for (int n = 0; n < COUNT; n++)
        wrong |= y[n] != 2 * n;
    return wrong;
}
