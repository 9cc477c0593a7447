/* The search behind tn_tune. */
#ifndef TN_DRIVER_TUNER_TUNE_H
#define TN_DRIVER_TUNER_TUNE_H

#include "driver/workload/workload.h"

#include <tenon/tune.h>

/* Tunes the compilation's kernel, with `settings` in place of the tuning's values. */
const char *tn_search(tn_compilation *compilation, const tn_tuning *tuning, tn_settings settings);

#endif
