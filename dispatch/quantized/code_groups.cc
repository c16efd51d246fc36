#include "dispatch/quantized/code_groups.h"

#include <algorithm>
#include <span>

#include "core/bit_stream.h"
#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"
#include "kernels/quantized/quantize_kernels.h"

namespace lanewise {

namespace {

// Calls convert(from, to) on the bytes of each line, once its elements have been brought together.
template <class Convert>
void ConvertLines(Device& device, const AxisSplit& split, const Tensor& input, Tensor& output,
                  const Convert& convert) {
  if (output.size() == 0) return;
  const size_t lines = split.line_count();
  Tensor from = input;
  Tensor to = output;
  if (split.inner != 1) {
    device.cache().Allocate(from, input.type(), input.shape());
    device.cache().Allocate(to, output.type(), output.shape());
    TransposeMatrices(device, input, input.size() / lines, split.inner, from);
  }
  auto* results = static_cast<uint8_t*>(to.mutable_data());
  const size_t from_bytes = from.byte_size() / lines;
  const size_t to_bytes = to.byte_size() / lines;
  device.ParallelFor(lines, 100 + 10 * split.length, [&](size_t begin, size_t end) {
    for (size_t line = begin; line < end; ++line)
      convert(static_cast<const uint8_t*>(from.data()) + line * from_bytes,
              std::span(results + line * to_bytes, to_bytes));
  });
  if (split.inner != 1) TransposeMatrices(device, to, split.inner, output.size() / lines, output);
}

// Whether the kernels for narrow types serve.
bool IsLikeNarrowType(const CodeGroups& groups) {
  return groups.size == 1 && (groups.radix == 4 || groups.radix == 16 || groups.radix == 64);
}

}  // namespace

int64_t CodeGroups::WordsFor(int64_t count, ElementType word) const {
  const auto codes = static_cast<size_t>(count);
  return codes > kMaxTensorBytes
             ? -1
             : static_cast<int64_t>(DivideUp(DivideUp(codes, size) * bits, ElementBits(word)));
}

void PackGroups(Device& device, const CodeGroups& groups, const AxisSplit& split,
                const Tensor& codes, Tensor& words) {
  const size_t count = split.length;
  ConvertLines(device, split, codes, words, [&](const uint8_t* line, std::span<uint8_t> stream) {
    uint8_t highest = 0;
    device.kernels()
        .reduce.For(Reduction::kMax, ElementType::kUint8)
        .each_row({line, 1, count, count}, &highest);
    if (highest >= groups.radix)
      FailArgument("the code ", highest, " is not below the radix, ", groups.radix);
    std::ranges::fill(stream.last(std::min<size_t>(stream.size(), 4)), 0);
    if (IsLikeNarrowType(groups))
      return device.kernels().narrow.pack(line, groups.bits, count, stream.data());
    BitWriter writer(stream.data());
    ForEachWithChecks(DivideUp(count, groups.size), [&](size_t group) {
      uint64_t number = 0;
      for (size_t i = std::min((group + 1) * groups.size, count); i-- > group * groups.size;)
        number = number * groups.radix + line[i];
      writer.Write(number, groups.bits);
    });
    writer.Finish();
  });
}

void UnpackGroups(Device& device, const CodeGroups& groups, const AxisSplit& split,
                  const Tensor& words, Tensor& codes) {
  uint64_t limit = 1;
  for (size_t i = 0; i < groups.size; ++i) limit *= groups.radix;
  ConvertLines(device, split, words, codes, [&](const uint8_t* stream, std::span<uint8_t> line) {
    if (IsLikeNarrowType(groups))
      return device.kernels().narrow.unpack(stream, groups.bits, line.size(), line.data());
    BitReader reader(stream);
    ForEachWithChecks(DivideUp(line.size(), groups.size), [&](size_t group) {
      uint64_t number = reader.Read(groups.bits);
      if (number >= limit)
        FailArgument("a group holds ", number, ", which is not below ", groups.radix,
                     " to the power of ", groups.size);
      const size_t last = std::min((group + 1) * groups.size, line.size());
      for (size_t i = group * groups.size; i < last; ++i) {
        line[i] = static_cast<uint8_t>(groups.size == 1 ? number : number % groups.radix);
        if (i + 1 < last) number /= groups.radix;
      }
    });
  });
}

}  // namespace lanewise
