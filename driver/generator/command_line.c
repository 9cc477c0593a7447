#include "driver/generator/command_line.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* What getopt_long gives for a word that is no option, if its letters begin with "-". */
enum { WORD = 1 };

static const struct option shared_options[] = {
    {"define", required_argument, NULL, 'D'}, {"ignore-unknown-sizes", no_argument, NULL, 'i'},
    {"target", required_argument, NULL, 't'}, {"threads", required_argument, NULL, 'j'},
    {"link", required_argument, NULL, 'l'},
};

static int64_t whole_number(tn_context *c, const char *option, const char *text) {
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (errno || end == text || *end)
        tn_fail(c, TN_NOWHERE, "%s takes a whole number of at most 64 bits, not '%s'", option,
                text);
    return number;
}

tn_setting tn_setting_parse(tn_context *c, const char *word) {
    const char *equals = strchr(word, '=');
    if (!equals || equals == word || !equals[1])
        tn_fail(c, TN_NOWHERE, "expected NAME=VALUE, not '%s'", word);
    return (tn_setting){tn_format(c, "%.*s", (int)(equals - word), word), equals + 1};
}

static int thread_count(tn_context *c, const char *text) {
    int64_t count = whole_number(c, "--threads", text);
    if (count < 0 || count > INT_MAX)
        tn_fail(c, TN_NOWHERE, "--threads takes a number from 0 to %d, not '%s'", INT_MAX, text);
    return (int)count;
}

static _Noreturn void refuse_option(tn_context *c, const struct option *table, const char *word) {
    if (strncmp(word, "--", 2) != 0)
        tn_fail(c, TN_NOWHERE, "unknown option '-%c'", optopt);
    tn_names names = {0};
    for (const struct option *option = table; option->name; option++)
        TN_PUSH(c, names, tn_format(c, "--%s", option->name));
    const char *name = tn_format(c, "%.*s", (int)strcspn(word, "="), word);
    if (optopt)
        tn_fail(c, TN_NOWHERE, "%s takes no value", name);
    tn_fail(c, TN_NOWHERE, "unknown option '%s'%s", name,
            tn_suggest(c, name, names.items, names.count));
}

static const struct option *all_options(tn_context *c, const struct option *own) {
    TN_LIST(struct option) all = {0};
    for (int i = 0; i < TN_COUNT(shared_options); i++)
        TN_PUSH(c, all, shared_options[i]);
    for (; own && own->name; own++)
        TN_PUSH(c, all, *own);
    TN_PUSH(c, all, (struct option){0});
    return all.items;
}

tn_names tn_command_line_parse(tn_context *c, int count, char **words, tn_own_options own,
                               tn_options *options) {
    const struct option *table = all_options(c, own.table);
    const char *letters = tn_format(c, "-:D:%s", own.letters ? own.letters : "");
    tn_define *defines = TN_NEW(c, tn_define, count);
    const char **libraries = TN_NEW(c, const char *, count);
    *options = (tn_options){.defines = defines, .libraries = libraries};
    tn_names plain = {0};
    optind = 0; /* starts afresh, even if the program has used getopt */
    for (int letter; (letter = getopt_long(count, words, letters, table, NULL)) != -1;) {
        if (letter == ':' || (optarg && !*optarg && letter != WORD)) {
            const char *last = words[optind - 1]; /* the option, or an empty value after it */
            tn_fail(c, TN_NOWHERE, "%s needs a value", *last ? last : words[optind - 2]);
        }
        switch (letter) {
        case '?': refuse_option(c, table, words[optind - 1]);
        case WORD: TN_PUSH(c, plain, optarg); break;
        case 'i': options->ignores_unknown_defines = true; break;
        case 't': options->target = optarg; break;
        case 'j': options->threads = thread_count(c, optarg); break;
        case 'l': libraries[options->library_count++] = optarg; break;
        case 'D': {
            tn_setting define = tn_setting_parse(c, optarg);
            defines[options->define_count++] =
                (tn_define){define.name, whole_number(c, "-D", define.value)};
            break;
        }
        default:
            if (!own.take(own.data, letter, optarg))
                return plain;
        }
    }
    while (optind < count)
        TN_PUSH(c, plain, words[optind++]);
    return plain;
}
