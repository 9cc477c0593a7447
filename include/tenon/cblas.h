/* The CBLAS provider, which is the separate library tenon-cblas. */
#ifndef TENON_CBLAS_H
#define TENON_CBLAS_H

#include <tenon/provider.h>

/* Once this is passed to tn_provider_register, `partition(cblas)` hands products of matrices and
 * vectors in f32 and f64 to the system's BLAS. */
TN_API const tn_provider *tn_cblas_provider(void);

#endif
