// The drivers of Pack and Unpack. Along one axis, each `size` codes are the digits of one number in
// base `radix`, lowest digit first. Those numbers follow each other in a stream of bits, which each
// line starts anew, and which is cut into words of 8 or 32 bits.
#ifndef LANEWISE_DISPATCH_QUANTIZED_CODE_GROUPS_H_
#define LANEWISE_DISPATCH_QUANTIZED_CODE_GROUPS_H_

#include "dispatch/device.h"
#include "dispatch/line/lines.h"

namespace lanewise {

struct CodeGroups {
  uint64_t radix;
  size_t size;
  // The width of one group's number in the stream.
  size_t bits;

  // The words that `count` codes take, or -1 if that is beyond any tensor.
  int64_t WordsFor(int64_t count, ElementType word) const;
};

// `split` is that of the codes. Both throw Error for a code or a number that is out of range.
void PackGroups(Device& device, const CodeGroups& groups, const AxisSplit& split,
                const Tensor& codes, Tensor& words);
void UnpackGroups(Device& device, const CodeGroups& groups, const AxisSplit& split,
                  const Tensor& words, Tensor& codes);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_QUANTIZED_CODE_GROUPS_H_
