#include "dispatch/attention/rotary.h"

#include "dispatch/elementwise/block_caster.h"
#include "dispatch/interruption.h"
#include "dispatch/scratch.h"

namespace lanewise {

void RotateHeads(Device& device, const Rotary& rotary, const TokenPositions& positions,
                 const TokenHeads& from, const TokenHeads& to) {
  if (from.empty()) return;
  if (rotary.pairs == 0) return CopyHeads(device, from, to);
  const auto table_stride = static_cast<size_t>(rotary.cos.shape().back());
  const auto table_rows = static_cast<int64_t>(rotary.cos.size() / table_stride);
  const auto check = [&](int64_t position) {
    if (position < 0 || position >= table_rows)
      FailArgument("the position ", position, " is outside cos_cache, which has ",
                   Counted(static_cast<size_t>(table_rows), "row"));
    return position;
  };
  if (positions.list == nullptr) check(positions.first);
  const auto heads = static_cast<size_t>(from.heads);
  const auto size = static_cast<size_t>(from.size);
  const size_t pairs = rotary.pairs;
  const auto rotate = device.kernels().attention.rotate;
  const BlockCaster widen(device.kernels(), from.type, ElementType::kFloat32);
  const BlockCaster narrow(device.kernels(), ElementType::kFloat32, from.type);
  const auto rotate_tokens = [&](size_t begin, size_t end) {
    Scratch scratch(device);
    int64_t member = static_cast<int64_t>(begin) / from.tokens;
    int64_t token = static_cast<int64_t>(begin) % from.tokens;
    for (size_t i = begin; i < end; ++i) {
      const int64_t index = positions.first + member * positions.batch_step + token;
      const int64_t position = check(positions.list != nullptr ? positions.list[index] : index);
      const size_t offset = static_cast<size_t>(position) * table_stride * ElementSize(from.type);
      const void* cos = AddBytes(rotary.cos.data(), offset);
      const void* sin = AddBytes(rotary.sin.data(), offset);
      const MatrixView source{from.Part(member, token, 1).data, heads, size,
                              static_cast<size_t>(from.head_stride)};
      void* result = to.Part(member, token, 1).data;
      const auto result_stride = static_cast<size_t>(to.head_stride);
      if (from.type == ElementType::kFloat32) {
        rotate({source, pairs, rotary.interleaved, static_cast<const float*>(cos),
                static_cast<const float*>(sin), static_cast<float*>(result), result_stride});
      } else {
        auto* rows =
            static_cast<float*>(scratch.Reserve(ElementType::kFloat32, heads * size + 2 * pairs));
        float* angles = rows + heads * size;
        const MatrixView widened{rows, heads, size, size};
        widen(source, rows, size);
        widen(cos, pairs, angles);
        widen(sin, pairs, angles + pairs);
        rotate({widened, pairs, rotary.interleaved, angles, angles + pairs, rows, size});
        narrow(widened, result, result_stride);
      }
      if (++token == from.tokens) {
        token = 0;
        ++member;
      }
    }
  };
  const size_t elements = heads * (size + 16) + 64;
  ParallelForWithChecks(device, static_cast<size_t>(from.batch * from.tokens), 4 * elements,
                        kUncachedWork * elements, rotate_tokens);
}

}  // namespace lanewise
