/* Random kernels under random schedules agree with the interpreter. With no options this runs a few
 * hundred fixed cases; see USAGE for longer runs. */
#include "tests/support/emulation.h"
#include "tests/support/expect.h"
#include "tests/support/random/campaign.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char USAGE[] = "usage: test_random [OPTION...] [FILE.tn...]\n"
                            "  --seed N       the first case's seed\n"
                            "  --count N      how many cases to run\n"
                            "  --target T     the target to compile for\n"
                            "  --qemu         run under qemu-user\n"
                            "  --points N     about how many points the largest stages have\n"
                            "  --automatic N  the percentage of cases with no schedule\n"
                            "  --programs N   the percentage with updates, ranges and the like\n"
                            "  --like-c N     one in N of those has loops in the manner of C\n"
                            "  --jobs N       how many processes share the cases\n"
                            "  --faults N     stop after so many faults\n"
                            "  --save DIR     write each fault there, shrunk, as SEED.tn\n"
                            "  --verbose      print why schedules are refused\n"
                            "Files that --save wrote are run again, in place of random cases.\n";

static const campaign DEFAULTS = {.seed = 1,
                                  .count = 1000,
                                  .target = "host",
                                  .points = 20000,
                                  .automatic_percent = 25,
                                  .program_percent = 67,
                                  .like_c_period = 8,
                                  .jobs = 1,
                                  .most_faults = 10};

static tally run_and_summarize(const campaign *options) {
    tally t = campaign_run(options);
    printf("%s%s: %ld of %ld cases ran and agreed; %ld faults; %ld of %ld schedules were accepted "
           "as drawn\n ",
           options->target, options->is_emulated ? " under qemu" : "", t.run, options->count,
           t.faults, t.accepted, t.scheduled);
    for (int kind = 0; kind < TN_STEP_COUNT; kind++)
        if (t.steps[kind])
            printf(" %s %ld,", tn_step_forms[kind].name, t.steps[kind]);
    printf(" extern %ld, instruction %ld, when %ld\n", t.externs, t.instructions, t.armed);
    printf("  %ld of %ld steps were kept; %ld cases had their sizes fixed; %ld were programs:\n ",
           t.steps_kept, t.steps_drawn, t.resized, t.programs);
    for (int f = 0; f < FEATURE_COUNT; f++)
        printf(" %s %ld%s", FEATURE_NAMES[f], t.features[f], f + 1 < FEATURE_COUNT ? "," : "\n");
    return t;
}

static bool is_mostly_accepted(const campaign *options, tally t) {
    return t.run >= options->count * 95 / 100 && t.steps_kept >= t.steps_drawn * 2 / 3 &&
           t.resized <= 1 + options->count / 100;
}

static tally expect_agreement(const char *target, bool is_emulated, long seed, long count) {
    if (is_emulated && !emulation_is_possible(target))
        skip();
    campaign options = DEFAULTS;
    options.seed = seed;
    options.count = count;
    options.target = target;
    options.is_emulated = is_emulated;
    options.most_faults = 2;
    tally t = run_and_summarize(&options);
    assert_int_equal(t.faults, 0);
    assert_true(is_mostly_accepted(&options, t));
    return t;
}

TEST(on_the_host_with_every_step) {
    tally t = expect_agreement("host", false, 1, 240);
    /* Providers and quantized products have tests of their own. */
    for (int kind = 0; kind < TN_STEP_EMBED; kind++)
        if (kind != TN_STEP_PARTITION && kind != TN_STEP_SIGN && kind != TN_STEP_UNBIAS)
            assert_in_range(t.steps[kind], 1, t.run);
    assert_in_range(t.externs, 2, t.run);
    assert_in_range(t.armed, 2, t.run);
    for (int f = 0; f < FEATURE_INDEPENDENT_FOR; f++)
        assert_in_range(t.features[f], 2, t.run);
}

TEST(with_every_step_on_whole_statements) {
    campaign options = DEFAULTS;
    options.seed = 501;
    options.count = 50;
    options.program_percent = 100;
    options.like_c_period = 1;
    tally t = run_and_summarize(&options);
    assert_int_equal(t.faults, 0);
    for (int kind = TN_STEP_DISTRIBUTE; kind < TN_STEP_COUNT; kind++)
        assert_in_range(t.steps[kind], 1, t.run);
    for (int f = FEATURE_INDEPENDENT_FOR; f < FEATURE_COUNT; f++)
        assert_in_range(t.features[f], 2, t.run);
}

TEST(on_sse2) {
    expect_agreement("x86-64", true, 1001, 25);
}

TEST(on_avx2) {
    expect_agreement("x86-64-v3", !target_runs_here("x86-64-v3"), 2001, 40);
}

TEST(on_aarch64) {
    expect_agreement("aarch64:neoverse-v2", true, 3001, 40);
}

static outcome fail_on_split_of_long_loop(const trial *t) {
    const char *shown;
    outcome o = trial_show(test_context(), t, TN_SHOW_LOOPS, &shown);
    if (o.verdict == VERDICT_AGREES && strstr(t->schedule, "split") && strstr(t->kernel, "A[i]") &&
        strtol(strrchr(t->sizes, '=') + 1, NULL, 10) > 4)
        return (outcome){VERDICT_FAULTY, "wrong value: as planted"};
    return o;
}

TEST(shrinking_leaves_only_what_a_fault_needs) {
    trial t = {.kernel =
                   "kernel f(\nA: f32[N] strides(2),\nB: f32[N, M],\n) -> (\nY: f32[N],\n) {\n"
                   "T[i in N] = B[i, 0]\nY[i] = max((A[i] * 3), T[i])\n}",
               .schedule = "o, n = Y.split(i, 8)\nY.vectorize(n)\nT.inline()\n",
               .sizes = "M=3 ?N=100"};
    outcome fault = fail_on_split_of_long_loop(&t);
    assert_int_equal(fault.verdict, VERDICT_FAULTY);
    t = shrink(test_context(), t, fail_on_split_of_long_loop, &fault);
    assert_string_equal(t.kernel, "kernel f(\nA: f32[N],\n) -> (\nY: f32[N],\n) {\nY[i] = A[i]\n}");
    assert_string_equal(t.schedule, "o, n = Y.split(i, 1)\n");
    assert_string_equal(t.sizes, "N=5 ");
}

static bool read_options(int argc, char **argv, campaign *options) {
    static const struct option known[] = {{"seed", 1, NULL, 's'},
                                          {"count", 1, NULL, 'n'},
                                          {"target", 1, NULL, 't'},
                                          {"qemu", 0, NULL, 'q'},
                                          {"points", 1, NULL, 'p'},
                                          {"faults", 1, NULL, 'f'},
                                          {"automatic", 1, NULL, 'a'},
                                          {"save", 1, NULL, 'o'},
                                          {"verbose", 0, NULL, 'v'},
                                          {"programs", 1, NULL, 'g'},
                                          {"jobs", 1, NULL, 'j'},
                                          {"like-c", 1, NULL, 'c'},
                                          {0}};
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        long number = optarg ? strtol(optarg, NULL, 10) : 0;
        switch (option) {
        case 's': options->seed = number; break;
        case 'n': options->count = number; break;
        case 't': options->target = optarg; break;
        case 'q': options->is_emulated = true; break;
        case 'p': options->points = (int)number; break;
        case 'a': options->automatic_percent = (int)number; break;
        case 'g': options->program_percent = (int)number; break;
        case 'c': options->like_c_period = (int)number; break;
        case 'j': options->jobs = (int)number; break;
        case 'f': options->most_faults = (int)number; break;
        case 'o': options->folder = optarg; break;
        case 'v': options->is_verbose = true; break;
        default: return false;
        }
    }
    return options->jobs > 0 && options->like_c_period > 0;
}

static int run_with_options(int argc, char **argv) {
    campaign options = DEFAULTS;
    if (!read_options(argc, argv, &options)) {
        fputs(USAGE, stderr);
        return 2;
    }
    if (!(options.is_emulated ? emulation_is_possible : target_runs_here)(options.target)) {
        fprintf(stderr, "cannot run '%s' %s qemu\n", options.target,
                options.is_emulated ? "under" : "without");
        return 2;
    }
    if (optind == argc) {
        tally t = run_and_summarize(&options);
        return t.faults || !is_mostly_accepted(&options, t);
    }
    int status = 0;
    for (int i = optind; i < argc; i++) {
        outcome o = campaign_replay(&options, argv[i]);
        printf("%s: %s\n", argv[i], o.verdict == VERDICT_AGREES ? "agrees" : o.message);
        status |= o.verdict != VERDICT_AGREES;
    }
    return status;
}

int main(int argc, char **argv) {
    if (argc > 1)
        return run_with_options(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_the_host_with_every_step),
        cmocka_unit_test(with_every_step_on_whole_statements),
        cmocka_unit_test(on_sse2),
        cmocka_unit_test(on_avx2),
        cmocka_unit_test(on_aarch64),
        cmocka_unit_test(shrinking_leaves_only_what_a_fault_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
