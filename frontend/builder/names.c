#include "frontend/builder/names.h"

#include <string.h>

#define NAME_CHARACTERS "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static const char reserved_words[] = "and or not in for inf nan";

static const char keywords[] =
    "alignas alignof and_eq asm auto bitand bitor bool break case catch char class co_await "
    "co_return co_yield compl concept const const_cast consteval constexpr constinit continue "
    "decltype default delete do double dynamic_cast else enum explicit export extern false float "
    "friend goto if inline int long mutable namespace new noexcept not_eq nullptr operator or_eq "
    "private protected public register reinterpret_cast requires restrict return short signed "
    "sizeof static static_assert static_cast struct switch template this thread_local throw true "
    "try typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile "
    "while xor xor_eq";

/* Macros, and library functions that compilers know or that compiled kernels rely on. */
static const char library_names[] =
    "main std NULL linux unix errno assert offsetof stdin stdout stderr EOF NAN INFINITY abort abs "
    "aligned_alloc alloca atexit bcmp bzero calloc exit fprintf fputc fputs free fwrite getenv "
    "getpid isinf isnan labs llabs longjmp madvise malloc memchr memcmp memcpy memmove memset mmap "
    "munmap posix_memalign printf putchar puts qsort rand realloc scanf setjmp snprintf sprintf "
    "strcat strchr strcmp strcpy strlen strncmp strncpy strstr sysconf";

/* Each also comes with the suffixes f and l. */
static const char math_names[] =
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 "
    "fabs fdim floor fma fmax fmin fmod frexp hypot ilogb ldexp lgamma llrint llround log log10 "
    "log1p log2 logb lrint lround modf nearbyint nextafter pow remainder remquo rint round "
    "roundeven scalbn sin sincos sinh sqrt tan tanh tgamma trunc";

static const char *const reserved_prefixes[] = {"_",        "tn_",   "TN_", "TENON_",
                                                "pthread_", "GOMP_", "omp_"};
static const char *const limit_prefixes[] = {"INT",    "UINT",  "SIZE_", "PTRDIFF_",
                                             "WCHAR_", "WINT_", "SIG_"};
static const char *const limit_suffixes[] = {"_MAX", "_MIN", "_WIDTH", "_C"};

static bool is_among(const char *words, const char *word, size_t length) {
    while (*words) {
        size_t size = strcspn(words, " ");
        if (size == length && !memcmp(words, word, length))
            return true;
        words += size + (words[size] == ' ');
    }
    return false;
}

static bool has_prefix(const char *name, const char *const *prefixes, int count) {
    for (int i = 0; i < count; i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

/* Whether the name may be a type or a limit in <stdint.h> or <stddef.h>. */
static bool is_standard_type_or_limit(const char *name) {
    static const char *const type_prefixes[] = {"int",      "uint",   "char",       "size_",
                                                "ptrdiff_", "wchar_", "max_align_", "nullptr_"};
    const char *suffix = strrchr(name, '_');
    if (!suffix)
        return false;
    if (!strcmp(suffix, "_t"))
        return has_prefix(name, type_prefixes, TN_COUNT(type_prefixes));
    return has_prefix(name, limit_prefixes, TN_COUNT(limit_prefixes)) &&
           has_prefix(suffix, limit_suffixes, TN_COUNT(limit_suffixes));
}

static bool is_taken_in_c(const char *name) {
    size_t length = strlen(name);
    return is_among(library_names, name, length) || is_among(math_names, name, length) ||
           (strchr("fl", name[length - 1]) && is_among(math_names, name, length - 1)) ||
           has_prefix(name, reserved_prefixes, TN_COUNT(reserved_prefixes)) || strstr(name, "__") ||
           is_standard_type_or_limit(name);
}

size_t tn_name_length(const char *text) {
    return strspn(text, NAME_CHARACTERS);
}

bool tn_is_reserved_word(const char *word, size_t length) {
    return length <= 3 && is_among(reserved_words, word, length);
}

/* Why the name is not one identifier, or several joined by dots; null if it is. */
static const char *find_flaw(const char *name, bool allows_dots) {
    for (;; name++) {
        size_t length = tn_name_length(name);
        if (tn_is_reserved_word(name, length))
            return "it is a reserved word";
        bool ends_well = !name[length] || (allows_dots && name[length] == '.');
        if (!length || (*name >= '0' && *name <= '9') || !ends_well)
            return "a name is letters, digits and '_', and does not start with a digit";
        name += length;
        if (!*name)
            return NULL;
    }
}

static const char *find_llvm_flaw(const char *name) {
    bool is_sound = *name && *name != '-' && !name[strspn(name, NAME_CHARACTERS ".-")];
    return is_sound ? NULL : "it must be letters, digits, '_', '.' and '-'";
}

void tn_check_name(tn_context *c, tn_place where, const char *name, tn_name_kind kind,
                   const char *what) {
    if (!name)
        tn_fail(c, where, "the name of %s is null", what);
    size_t most = kind == TN_NAME_DOTTED ? TN_MAX_WORD : TN_MAX_NAME;
    size_t length = strnlen(name, most + 1);
    if (length > most)
        tn_fail(c, where, "the name of %s is longer than %zu characters", what, most);
    const char *flaw =
        kind == TN_NAME_LLVM ? find_llvm_flaw(name) : find_flaw(name, kind == TN_NAME_DOTTED);
    if (!flaw && (kind == TN_NAME_SYMBOL || kind == TN_NAME_EXPORT) &&
        is_among(keywords, name, length))
        flaw = "it is a keyword of C or C++";
    if (!flaw && kind == TN_NAME_EXPORT && is_taken_in_c(name))
        flaw = "it is reserved in C";
    if (!flaw)
        return;
    char *shown = tn_format(c, "%s", name);
    for (char *at = shown; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    tn_fail(c, where, "'%s' cannot name %s: %s", shown, what, flaw);
}
