/* C++ names, as people read them. */
#ifndef FATBIN_BASE_DEMANGLE_H
#define FATBIN_BASE_DEMANGLE_H

#include "base/arena.h"

/* A copy of the demangled name; `name` itself if it is no C++ name, or beyond the limits (8 KiB
 * mangled, 256 KiB demangled). NULL if memory ran out. */
const char *demangle(arena *a, const char *name);
/* The name that a static kernel has without -rdc, which adds a prefix made from the source's path.
 */
const char *without_static_prefix(const char *name);

/* The qualified name inside a demangled one, without return type and parameters:
 * "demo::fill<double, 3>" of "void demo::fill<double, 3>(double*)". */
span demangled_without_signature(const char *demangled);
/* The same without the function's template arguments: "demo::fill". */
span demangled_without_template(const char *demangled);

#endif
