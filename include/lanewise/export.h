/* Marks what the library exports. Everything else has hidden visibility. */
#ifndef LANEWISE_EXPORT_H_
#define LANEWISE_EXPORT_H_

#define LANEWISE_API __attribute__((visibility("default")))

/* Numbers the layout of a C++ struct that has changed since release 0.1.0. The number is part of
 * each symbol that involves the struct, so a binary built for another layout does not link. */
#define LANEWISE_LAYOUT(number) __attribute__((abi_tag("v" #number)))

#endif /* LANEWISE_EXPORT_H_ */
