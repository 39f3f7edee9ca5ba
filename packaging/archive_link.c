/* The whole of a library that only depends on libarchive. The command opens libarchive at run time,
 * which the tools that bundle a wheel's dependencies cannot see; they do see this. */
#include <archive.h>

int (*const fatinspect_needs_libarchive)(void) = archive_version_number;
