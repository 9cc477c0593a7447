/* Compiles a module again, with fixed sizes, for the shapes that keep coming back. */
#ifndef TN_DRIVER_SPECIALIZER_H
#define TN_DRIVER_SPECIALIZER_H

#include "driver/links.h"
#include "driver/module.h"

/* Gives the module a specializer, and a typed function that goes through it. */
void tn_specializer_attach(tn_compilation *compilation, const tn_request *request, tn_links links,
                           tn_module *module);

/* Null is accepted. */
void tn_specializer_free(struct tn_specializer *s);

/* Calls the version for the sizes among the arguments, or else the general one. */
int tn_specializer_call(struct tn_specializer *s, void *const *arguments);

#endif
