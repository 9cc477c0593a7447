/* The version of these headers. The build takes the project's version from here. */
#ifndef TENON_VERSION_H
#define TENON_VERSION_H

#define TN_VERSION_MAJOR 0
#define TN_VERSION_MINOR 2
#define TN_VERSION_PATCH 0

/* One number for #if: 10203 is 1.2.3. */
#define TN_VERSION (TN_VERSION_MAJOR * 10000 + TN_VERSION_MINOR * 100 + TN_VERSION_PATCH)

#endif
