/* A kernel compiled into this process. */
#ifndef TN_DRIVER_MODULE_H
#define TN_DRIVER_MODULE_H

#include "driver/demands.h"
#include "driver/signature.h"
#include "driver/translation.h"

struct tn_module {
    tn_context arena; /* holds the signature and the demands */
    tn_call_signature signature;
    tn_demands demands;
    tn_image *image;
    /* Each entry twice: with its own C parameters, and taking an array of pointers to them. */
    tn_function_pointer typed[TN_ENTRY_COUNT];
    int (*packed[TN_ENTRY_COUNT])(void *const *arguments);
    bool is_cached;
    struct tn_specializer *specializer; /* null unless the options ask for one */
};

/* The options' target, which is the host by default. Fails if this CPU cannot run its code. */
const tn_target *tn_jit_target(tn_compilation *compilation);

/* Compiles and loads what `request` was lowered to. The caller frees the module. */
tn_module *tn_module_make(tn_compilation *compilation, const tn_request *request,
                          const tn_lowered *lowered);

/* tn_module_call, with the module's own code whatever the sizes. */
int tn_module_call_general(const tn_module *module, void *const *arguments);

/* A slot for a module that is freed with the compilation. */
tn_module **tn_hold_module(tn_compilation *compilation);

#endif
