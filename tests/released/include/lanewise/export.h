/* Marks what the library exports. Everything else has hidden visibility. */
#ifndef LANEWISE_EXPORT_H_
#define LANEWISE_EXPORT_H_

#define LANEWISE_API __attribute__((visibility("default")))

#endif /* LANEWISE_EXPORT_H_ */
