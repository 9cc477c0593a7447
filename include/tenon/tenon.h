/* All of Tenon, but for what needs the headers of other projects. */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/base.h>
#include <tenon/compile.h>
#include <tenon/convert.h>
#include <tenon/cxx.h>
#include <tenon/dsl.h>
#include <tenon/generator.h>
#include <tenon/layout.h>
#include <tenon/provider.h>
#include <tenon/schedule.h>
#include <tenon/text.h>
#include <tenon/tune.h>
#include <tenon/version.h>

#endif
