/* The options that the `tenon` command and generator programs share. */
#ifndef TN_DRIVER_GENERATOR_COMMAND_LINE_H
#define TN_DRIVER_GENERATOR_COMMAND_LINE_H

#include "driver/workload/workload.h"

#include <getopt.h>

/* A program's further options, as getopt_long takes them. The letters "Ditjl" are taken. */
typedef struct tn_own_options {
    const char *letters;
    const struct option *table;
    bool (*take)(void *data, int letter, const char *value); /* false ends the parsing */
    void *data;
} tn_own_options;

/* Fills in `options`, and gives the words that are no options. Fails for wrong usage. */
tn_names tn_command_line_parse(tn_context *c, int count, char **words, tn_own_options own,
                               tn_options *options);

/* Fails unless the word is NAME=VALUE. */
tn_setting tn_setting_parse(tn_context *c, const char *word);

#endif
