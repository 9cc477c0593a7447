/* Runs smollm2.tn on the weights of a GGUF file.
 *
 *     bench-decoder SOURCES MODEL.gguf FOLDER THREADS TARGET
 *
 * SOURCES holds formats.tn and smollm2.tn. The program prints the seconds that it took to compile,
 * and the bytes of the prepared model. For each line "P N" of its input, it then takes the first P
 * tokens of FOLDER/prompt at once, adds N more by greedy decoding, and prints the seconds of each.
 * It leaves the new tokens in FOLDER/tokens, and the last logits in FOLDER/logits. */
#include "clock.h"
#include "compile.h"
#include "files.h"
#include "gguf.h"

#include <tenon/tenon.h>

#include <err.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CONTEXT = 1024, MOST_WEIGHTS = 9, NAME_BYTES = 64, LINE_BYTES = 128 };

typedef struct layer {
    void *state;
    float *keys, *values;
} layer;

typedef struct decoder {
    gguf_file file;
    gguf_tensor words;
    int64_t width, cached_width, layer_count;
    float epsilon, base;
    tn_module *embed, *layer, *head;
    layer *layers;
    void *head_state;
    float *rows[2], *turn, *logits; /* a layer reads one of the rows, and writes the other */
} decoder;

static int64_t size_named(const decoder *d, const char *key) {
    double size = gguf_number(&d->file, key);
    if (!(size >= 1 && size <= 1 << 20))
        errx(1, "%s has a bad '%s'", d->file.path, key);
    return (int64_t)size;
}

static void append_file(FILE *text, const char *folder, const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    size_t size;
    void *data = bench_read_file(path, &size);
    fwrite(data, 1, size, text);
    free(data);
}

static void choose_product(FILE *text, const char *name, gguf_tensor weights) {
    fprintf(text,
            "function %s(X: f32[T, K], W: u8[N, R]) -> (Y: f32[T, N]) { Y = %s_product(X, W) }\n",
            name, weights.format);
}

static tn_program *parse(const decoder *d, const char *sources, gguf_tensor usual,
                         gguf_tensor down) {
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    append_file(stream, sources, "formats.tn");
    choose_product(stream, "product", usual);
    choose_product(stream, "down_product", down);
    choose_product(stream, "head_product", d->words);
    fprintf(stream,
            "function word_weights(W: u8[N, R]) -> (Y: f32[N, D]) {\n"
            "  word = %s_weights(W)\n  Y[n, d] = word[n, d]\n}\n",
            d->words.format);
    append_file(stream, sources, "smollm2.tn");
    fclose(stream);
    tn_program *program = bench_parse(text, size, "smollm2.tn");
    free(text);
    return program;
}

static void compile(decoder *d, const char *sources, tn_options options) {
    gguf_tensor usual = gguf_find(&d->file, "blk.0.attn_q.weight"),
                down = gguf_find(&d->file, "blk.0.ffn_down.weight");
    int64_t heads = size_named(d, "llama.attention.head_count"),
            groups = size_named(d, "llama.attention.head_count_kv");
    d->cached_width = groups * (d->width / heads);
    tn_define width = {"D", d->width}, head_width = {"E", d->width / heads},
              words = {"V", d->words.rows}, word_bytes = {"Rwords", d->words.row_bytes};
    tn_program *program = parse(d, sources, usual, down);
    d->embed = bench_jit(program, "embed", options,
                         (tn_define[]){width, head_width, words, word_bytes, {0}});
    d->layer = bench_jit(program, "layer", options,
                         (tn_define[]){width,
                                       head_width,
                                       {"G", groups},
                                       {"H", heads / groups},
                                       {"F", size_named(d, "llama.feed_forward_length")},
                                       {"C", CONTEXT},
                                       {"R", usual.row_bytes},
                                       {"Rdown", down.row_bytes},
                                       {0}});
    d->head = bench_jit(program, "head", options, (tn_define[]){width, words, word_bytes, {0}});
    tn_program_free(program);
}

static void require_success(int result) {
    if (result != TN_OK)
        errx(1, "%s", tn_result_text(result));
}

/* Each const input takes the file's tensor of its name. */
static void *prepare(const decoder *d, const tn_module *module, const char *prefix) {
    void *weights[MOST_WEIGHTS], *state;
    int count = 0;
    for (int i = 0; i < tn_module_argument_count(module); i++) {
        const tn_argument *argument = tn_module_argument(module, i);
        if (!argument->is_prepared)
            continue;
        char name[NAME_BYTES];
        snprintf(name, sizeof name, "%s%s.weight", prefix, argument->name);
        gguf_tensor tensor = gguf_find(&d->file, name);
        int64_t rows = argument->rank > 1 ? argument->shape[0] : 1;
        if (tensor.rows != rows ||
            tensor.row_bytes != argument->shape[argument->rank - 1] * tn_type_size(argument->type))
            errx(1, "'%s' in %s is not %s", name, d->file.path, argument->description);
        weights[count++] = (void *)tensor.data;
    }
    require_success(tn_module_prepare(module, &state, weights));
    return state;
}

static float *floats(int64_t count) {
    return bench_allocate_zeroed((size_t)count * sizeof(float));
}

/* Anonymous pages only, so the mapped GGUF file does not count. */
static size_t resident_bytes(void) {
    char line[LINE_BYTES];
    size_t kibibytes = 0;
    malloc_trim(0);
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        err(1, "/proc/self/status");
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "RssAnon:", strlen("RssAnon:")) == 0)
            kibibytes = strtoul(line + strlen("RssAnon:"), NULL, 10);
    fclose(status);
    return kibibytes << 10;
}

/* Gives the bytes that the weights take. */
static size_t load(decoder *d) {
    d->layers = bench_allocate((size_t)d->layer_count * sizeof *d->layers);
    for (int i = 0; i < d->layer_count; i++)
        d->layers[i] =
            (layer){NULL, floats(d->cached_width * CONTEXT), floats(d->cached_width * CONTEXT)};
    for (int i = 0; i < 2; i++)
        d->rows[i] = floats(CONTEXT * d->width);
    d->turn = floats(2 * d->width * CONTEXT);
    d->logits = floats(d->words.rows);
    size_t before = resident_bytes();
    for (int i = 0; i < d->layer_count; i++) {
        char prefix[NAME_BYTES];
        snprintf(prefix, sizeof prefix, "blk.%d.", i);
        d->layers[i].state = prepare(d, d->layer, prefix);
    }
    d->head_state = prepare(d, d->head, "");
    return resident_bytes() - before;
}

/* Takes in `count` tokens after the first `pos`, and gives the likeliest next one. */
static int64_t advance(decoder *d, int64_t *tokens, int64_t count, int64_t pos) {
    require_success(tn_module_call(d->embed, (void *[]){tokens, (void *)d->words.data, &pos,
                                                        &d->base, d->rows[0], d->turn, &count}));
    for (int i = 0; i < d->layer_count; i++) {
        const layer *l = &d->layers[i];
        require_success(tn_module_run(d->layer, l->state,
                                      (void *[]){d->rows[i % 2], d->turn, &pos, &d->epsilon,
                                                 l->keys, l->values, d->rows[!(i % 2)], &count}));
    }
    int64_t best;
    float *last = d->rows[d->layer_count % 2] + (count - 1) * d->width;
    require_success(
        tn_module_run(d->head, d->head_state, (void *[]){last, &d->epsilon, d->logits, &best}));
    return best;
}

static void serve(decoder *d, const char *folder, int64_t length, int64_t more) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/prompt", folder);
    size_t size;
    int64_t *prompt = bench_read_file(path, &size), tokens[CONTEXT];
    if (length < 1 || length > (int64_t)(size / sizeof *prompt) || more < 0 ||
        more > CONTEXT - length)
        errx(1, "%s has too few tokens, or there would be more than %d", path, CONTEXT);
    double start = bench_now();
    tokens[0] = advance(d, prompt, length, 0);
    double middle = bench_now();
    for (int64_t i = 0; i < more; i++)
        tokens[i + 1] = advance(d, &tokens[i], 1, length + i);
    double end = bench_now();
    free(prompt);
    bench_write_file(folder, "tokens", tokens, (size_t)(more + 1) * sizeof *tokens);
    bench_write_file(folder, "logits", d->logits, (size_t)d->words.rows * sizeof *d->logits);
    printf("%.9f %.9f\n", middle - start, end - middle);
    fflush(stdout);
}

int main(int argc, char **argv) {
    if (argc != 6)
        errx(2, "usage: bench-decoder SOURCES MODEL.gguf FOLDER THREADS TARGET");
    static decoder d;
    d.file = gguf_open(argv[2]);
    d.words = gguf_find(&d.file, "token_embd.weight");
    d.width = size_named(&d, "llama.embedding_length");
    d.layer_count = size_named(&d, "llama.block_count");
    d.epsilon = (float)gguf_number(&d.file, "llama.attention.layer_norm_rms_epsilon");
    d.base = (float)gguf_number(&d.file, "llama.rope.freq_base");
    double start = bench_now();
    compile(&d, argv[1],
            (tn_options){.threads = (int)strtol(argv[4], NULL, 10), .target = argv[5]});
    double seconds = bench_now() - start;
    printf("%.9f %zu\n", seconds, load(&d));
    fflush(stdout);
    char line[LINE_BYTES], *rest;
    while (fgets(line, sizeof line, stdin)) {
        int64_t length = strtol(line, &rest, 10);
        serve(&d, argv[3], length, strtol(rest, NULL, 10));
    }
    return 0;
}
