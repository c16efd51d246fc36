// Marks what the shared library exports. Everything else has hidden visibility.
#ifndef LANEWISE_EXPORT_H_
#define LANEWISE_EXPORT_H_

#ifdef LANEWISE_STATIC
// A host's own shared library should not re-export the lanewise that it embeds.
#define LANEWISE_API
#else
#define LANEWISE_API __attribute__((visibility("default")))
#endif

#endif  // LANEWISE_EXPORT_H_
