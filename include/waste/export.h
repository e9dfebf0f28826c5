#ifndef WASTE_EXPORT_H
#define WASTE_EXPORT_H

/* Marks what the shared library exports; everything else is hidden. */
#ifdef _WIN32 /* where the linker is given a list */
#define WASTE_API
#define WASTE_LOCAL
#else
#define WASTE_API __attribute__((visibility("default")))
/* For nested types, which would otherwise inherit their class's visibility. */
#define WASTE_LOCAL __attribute__((visibility("hidden")))
#endif

#endif
