/* The most that this machine can do, as measured now. */
#ifndef TN_FRONTEND_TUNER_LIMITS_H
#define TN_FRONTEND_TUNER_LIMITS_H

#include "frontend/driver/compilation.h"

/* Operations a second in f32 or f64, from multiply-adds on registers alone. Each of these measures
 * for `seconds`, on the compilation's target; the compilation needs no kernel. */
double tn_measure_peak(tn_compilation *compilation, tn_type type, int threads, double seconds);

/* Bytes a second, counted once, for the faster of libc's copy of `bytes` and Tenon's own. */
double tn_measure_copy(tn_compilation *compilation, int64_t bytes, int threads, double seconds);

#endif
