/* Runs a network as a chain of Tenon kernels.
 *
 *     bench-model FILE.tn WEIGHTS INPUTS LENGTH THREADS TARGET
 *
 * A kernel's X is the Y of the one before. Its const inputs are the raw files WEIGHTS/LAYER.NAME,
 * its other inputs INPUTS/NAME, and its open size is LENGTH. The program prints the seconds it took
 * to compile. Then, for each line of its input, it runs the network that many times and prints the
 * seconds. It loads the weights at the first line, and leaves that result in INPUTS/result. At the
 * end it prints the best seconds of each layer. */
#include "clock.h"
#include "compile.h"
#include "files.h"

#include <tenon/tenon.h>

#include <err.h>
#include <limits.h>
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ARGUMENTS = 24, MAX_DEFINES = 4, MAX_LAYERS = 16 };

/* A kernel with its sizes, and how many layers in a row use that one module. */
typedef struct part {
    const char *kernel;
    int repeats;
    tn_define defines[MAX_DEFINES + 1]; /* ended by one with no name */
} part;

static const struct model {
    const char *file;
    part parts[MAX_LAYERS];
} models[] = {
    {"minilm.tn",
     {{"embed", 1, {{"D", 384}, {"V", 30522}, {"P", 512}}},
      {"layer", 6, {{"D", 384}, {"A", 12}, {"E", 32}, {"F", 1536}}}}},
    {"resnet18.tn",
     {{"stem", 1, {{"H", 56}, {"C", 64}}},
      {"block", 2, {{"H", 56}, {"C", 64}}},
      {"shrink", 1, {{"H", 28}, {"C", 128}}},
      {"block", 1, {{"H", 28}, {"C", 128}}},
      {"shrink", 1, {{"H", 14}, {"C", 256}}},
      {"block", 1, {{"H", 14}, {"C", 256}}},
      {"shrink", 1, {{"H", 7}, {"C", 512}}},
      {"block", 1, {{"H", 7}, {"C", 512}}},
      {"head", 1, {{"H", 7}, {"C", 512}, {"N", 1000}}}}},
};

typedef struct layer {
    const tn_module *module;
    void *state;
    void *arguments[MAX_ARGUMENTS];
    double best_seconds;
} layer;

typedef struct network {
    const char *weights, *inputs;
    int64_t length;
    layer layers[MAX_LAYERS];
    int layer_count;
    void *activations[2]; /* layer i reads one and writes the other */
    size_t result_bytes;
} network;

static size_t bytes_of(const network *net, const tn_argument *argument) {
    int64_t bytes = tn_type_size(argument->type);
    for (int d = 0; d < argument->rank; d++)
        bytes *= argument->shape[d] < 0 ? net->length : argument->shape[d];
    return (size_t)bytes;
}

static void *read_tensor(const network *net, int layer_number, const tn_argument *argument) {
    char path[PATH_MAX];
    if (argument->is_prepared)
        snprintf(path, sizeof path, "%s/%d.%s", net->weights, layer_number, argument->name);
    else
        snprintf(path, sizeof path, "%s/%s", net->inputs, argument->name);
    size_t size;
    void *data = bench_read_file(path, &size);
    if (size != bytes_of(net, argument))
        errx(1, "%s has %zu bytes, which is not %s", path, size, argument->description);
    return data;
}

static const struct model *find_model(const char *path) {
    for (size_t i = 0; i < sizeof models / sizeof *models; i++)
        if (strcmp(basename(path), models[i].file) == 0)
            return &models[i];
    errx(2, "%s is not a known model", path);
}

static void compile(network *net, const char *path, tn_options options) {
    size_t size;
    char *text = bench_read_file(path, &size);
    tn_program *program = bench_parse(text, size, path);
    free(text);
    for (const part *p = find_model(path)->parts; p->kernel; p++) {
        const tn_module *module = bench_jit(program, p->kernel, options, p->defines);
        for (int i = 0; i < p->repeats; i++)
            net->layers[net->layer_count++] = (layer){.module = module, .best_seconds = INFINITY};
    }
    tn_program_free(program);
}

static void allocate_activations(network *net) {
    size_t most = 0;
    for (const layer *l = net->layers; l < net->layers + net->layer_count; l++) {
        for (int i = 0; i < tn_module_argument_count(l->module); i++)
            if (tn_module_argument(l->module, i)->kind == TN_ARGUMENT_OUTPUT)
                net->result_bytes = bytes_of(net, tn_module_argument(l->module, i));
        most = net->result_bytes > most ? net->result_bytes : most;
    }
    net->activations[0] = bench_allocate(most);
    net->activations[1] = bench_allocate(most);
}

static void require_success(int result, int layer_number) {
    if (result != TN_OK)
        errx(1, "layer %d: %s", layer_number, tn_result_text(result));
}

static void load_layer(network *net, int number) {
    layer *l = &net->layers[number];
    void *weights[MAX_ARGUMENTS];
    int weight_count = 0, count = 0;
    for (int i = 0; i < tn_module_argument_count(l->module); i++) {
        const tn_argument *argument = tn_module_argument(l->module, i);
        if (argument->is_prepared)
            weights[weight_count++] = read_tensor(net, number, argument);
        else if (argument->kind == TN_ARGUMENT_SIZE)
            l->arguments[count++] = &net->length;
        else if (argument->kind == TN_ARGUMENT_OUTPUT)
            l->arguments[count++] = net->activations[(number + 1) % 2];
        else if (strcmp(argument->name, "X") == 0)
            l->arguments[count++] = net->activations[number % 2];
        else
            l->arguments[count++] = read_tensor(net, number, argument);
    }
    require_success(tn_module_prepare(l->module, &l->state, weights), number);
    while (weight_count > 0)
        free(weights[--weight_count]);
}

static void run(network *net) {
    for (int i = 0; i < net->layer_count; i++) {
        layer *l = &net->layers[i];
        double start = bench_now();
        require_success(tn_module_run(l->module, l->state, l->arguments), i);
        l->best_seconds = fmin(l->best_seconds, bench_now() - start);
    }
}

static void load_and_try(network *net) {
    allocate_activations(net);
    for (int i = 0; i < net->layer_count; i++)
        load_layer(net, i);
    malloc_trim(0);
    run(net);
    bench_write_file(net->inputs, "result", net->activations[net->layer_count % 2],
                     net->result_bytes);
}

static void answer(double start) {
    printf("%.9f\n", bench_now() - start);
    fflush(stdout);
}

int main(int argc, char **argv) {
    if (argc != 7)
        errx(2, "usage: bench-model FILE.tn WEIGHTS INPUTS LENGTH THREADS TARGET");
    static network net;
    net = (network){.weights = argv[2], .inputs = argv[3], .length = strtol(argv[4], NULL, 10)};
    double start = bench_now();
    compile(&net, argv[1],
            (tn_options){.threads = (int)strtol(argv[5], NULL, 10), .target = argv[6]});
    malloc_trim(0); /* or the network could hide in what the compiler freed */
    answer(start);
    char line[32];
    while (fgets(line, sizeof line, stdin)) {
        if (!net.activations[0])
            load_and_try(&net);
        start = bench_now();
        for (long count = strtol(line, NULL, 10); count > 0; count--)
            run(&net);
        answer(start);
    }
    for (int i = 0; i < net.layer_count; i++)
        printf("%.9f\n", net.layers[i].best_seconds);
    return 0;
}
