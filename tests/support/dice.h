/* Repeatable random numbers. */
#ifndef TESTS_SUPPORT_DICE_H
#define TESTS_SUPPORT_DICE_H

#include <stdbool.h>
#include <stdint.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct dice {
    uint64_t seed, throws;
} dice;

static inline uint64_t dice_bits(dice *d) {
    d->throws++;
    return XXH64(d, sizeof *d, 0);
}

/* Both ends are included. */
static inline int dice_between(dice *d, int least, int greatest) {
    return least + (int)(dice_bits(d) % (uint64_t)(greatest - least + 1));
}

static inline bool dice_chance(dice *d, int percent) {
    return dice_between(d, 0, 99) < percent;
}

#define DICE_PICK(d, type, ...)                                                                    \
    ((type[]){__VA_ARGS__})[dice_bits(d) % (sizeof((type[]){__VA_ARGS__}) / sizeof(type))]
#define DICE_INT(d, ...) DICE_PICK(d, int, __VA_ARGS__)
#define DICE_WORD(d, ...) DICE_PICK(d, const char *, __VA_ARGS__)
#define DICE_ITEM(d, list) ((list).items[dice_between(d, 0, (list).count - 1)])

static inline void dice_shuffle(dice *d, const char **words, int count) {
    for (int i = count - 1; i > 0; i--) {
        int other = dice_between(d, 0, i);
        const char *word = words[i];
        words[i] = words[other];
        words[other] = word;
    }
}

#endif
