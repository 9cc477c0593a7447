/* Libraries that take over whole stages, through the step `partition(name)`. */
#ifndef TENON_PROVIDER_H
#define TENON_PROVIDER_H

#include <tenon/compile.h>

/* Any thread may call these functions, several at once. */
typedef struct tn_provider {
    const char *name;
    /* The text of its extern intrinsics. A stage goes to the first that matches all of it. */
    const char *(*intrinsics)(void);
    /* The address of a symbol that the text names. */
    tn_function_pointer (*find)(const char *symbol);
} tn_provider;

enum { TN_MAX_PROVIDERS = 64 };

/* Makes a provider known for the rest of the process, which its table must last. Returns null, or
 * why not. Any thread may call it, and registering a table again does nothing. */
TN_API const char *tn_provider_register(const tn_provider *provider);

/* A shared library that defines this function offers its provider, with no registration, to each
 * compilation that has it among its `libraries`, as `tenon --link` does. */
TN_API const tn_provider *tn_library_provider(void);

#endif
