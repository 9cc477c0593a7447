#include "blur.h"
#include "scale.h"

#include <stdio.h>

enum { HEIGHT = 2, WIDTH = 6 };

int main(void) {
    const float image[HEIGHT * WIDTH] = {1, 2, 3, 4, 5, 6, 0, 0, 8, 0, 0, 0};
    const float expected[HEIGHT * WIDTH] = {6, 12, 18, 24, 30, 22, 0, 16, 16, 16, 0, 0};
    float blurred[HEIGHT * WIDTH], result[HEIGHT * WIDTH];
    if (blur(image, blurred, HEIGHT) || scale(blurred, 2, result, HEIGHT))
        return 1;

    int wrong = 0;
    for (int n = 0; n < HEIGHT * WIDTH; n++) {
        printf("%3g%s", result[n], n % WIDTH == WIDTH - 1 ? "\n" : "");
        wrong += result[n] != expected[n];
    }
    return wrong;
}
