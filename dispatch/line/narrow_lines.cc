#include "dispatch/line/narrow_lines.h"

#include <algorithm>

#include "dispatch/interruption.h"
#include "dispatch/scratch.h"

namespace lanewise {

void WidenLines(Device& device, const Tensor& input, const AxisSplit& split,
                ElementType result_type, size_t result_length, void* output,
                const OnWideLines& compute) {
  constexpr size_t kPartElements = 8192;
  const size_t row = split.length * split.inner;
  const size_t result_row = result_length * split.inner;
  const size_t most = RoundUp(kPartElements / row, 16);
  const size_t size = ElementSize(input.type());
  const size_t result_size = ElementSize(result_type);
  const TransposeKernels& transpose = device.kernels().transpose;
  ParallelForWithChecks(
      device, split.outer, 6 * row, 4 * kUncachedWork * row, [&](size_t begin, size_t end) {
        Scratch lines(device);
        Scratch results(device);
        for (size_t first = begin; first < end; first += most) {
          const size_t count = std::min(most, end - first);
          Tensor wide = lines.ReserveTensor(input.type(), count * row);
          Tensor result = results.ReserveTensor(result_type, count * result_row);
          transpose[size]({AddBytes(input.data(), first * row * size), count, row, row},
                          wide.mutable_data(), count);
          compute(wide, {1, split.length, split.inner * count}, result);
          transpose[result_size]({result.data(), result_row, count, count},
                                 AddBytes(output, first * result_row * result_size), result_row);
        }
      });
}

}  // namespace lanewise
