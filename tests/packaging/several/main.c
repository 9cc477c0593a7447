/* Calls kernels from four objects. It is compiled as C and as C++. */
#include "cube.h"
#include "negate.h"
#include "square.h"
#include "twice.h"

enum { SIZE = 32 };
static float diagonal[SIZE * SIZE], squared[SIZE * SIZE], cubed[SIZE * SIZE];

int main(void) {
    const int32_t x[3] = {1, 2, 3};
    int32_t doubled[3], negated[3];
    for (int n = 0; n < SIZE * SIZE; n += SIZE + 1)
        diagonal[n] = 3;
    if (twice(x, doubled, 3) || negate(doubled, negated, 3) || square(diagonal, squared) ||
        cube(diagonal, cubed))
        return 1;

    int wrong = negated[0] != -2 || negated[2] != -6;
    for (int n = 0; n < SIZE * SIZE; n++)
        wrong |= squared[n] != 3 * diagonal[n] || cubed[n] != 9 * diagonal[n];
    return wrong;
}
